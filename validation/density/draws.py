"""Posterior draws of a model, with ArviZ's diagnostics."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.analytic.posterior import Point
from bayescheck.validation.density.density import Density
from bayescheck.validation.density.nuts import nuts
from bayescheck.validation.density.peaks import Peak

CHAINS, TUNE = 4, 400
# Over hundreds of healthy variables the largest R-hat passes the usual 1.01 by chance.
RHAT_LIMIT, LEAST_ESS = 1.02, 200
_LARGEST_DETERMINISTIC = 1000


@dataclass(frozen=True)
class Draws:
    """`point` has the chains end to end."""

    point: Point
    idata: Any
    summary: Any

    @property
    def trouble(self) -> str:
        """Why these draws cannot be trusted; empty if they can."""
        statistics = self.idata["sample_stats"]
        divergences = int(statistics["diverging"].sum()) if "diverging" in statistics else 0
        moving = self.summary[self.summary["sd"] != 0]  # a correlation matrix's diagonal is fixed
        r_hat = np.max(moving["r_hat"].to_numpy(), initial=1)
        ess = np.min(moving[["ess_bulk", "ess_tail"]].to_numpy(), initial=np.inf)
        faults = {
            f"{divergences} divergences": divergences > 0,
            f"R-hat {r_hat:.3g}": not r_hat < RHAT_LIMIT,
            f"an effective sample size of {ess:.0f}": not ess > LEAST_ESS,
            "chains that never moved": moving.empty,
        }
        return ", ".join(fault for fault, found in faults.items() if found)


def draw(
    density: Density, peaks: list[Peak], rng: np.random.Generator, draws: int, target_accept: float
) -> Draws:
    import arviz as az

    model = density.model
    sampler = _compound if density.discrete else _by_nuts
    point, statistics = sampler(density, peaks, rng, draws, target_accept)
    values = point | _deterministics(density, point)
    posterior = {name: x.reshape(CHAINS, draws, *x.shape[1:]) for name, x in values.items()}
    dims = {name: list(d) for name, d in model.named_vars_to_dims.items() if d and all(d)}
    coords = {name: list(labels) for name, labels in model.coords.items() if labels is not None}
    idata = az.from_dict(
        {"posterior": posterior, "sample_stats": statistics, "observed_data": density.data},
        dims=dims,
        coords=coords,
    )
    summary = az.summary(idata, var_names=[*point], ci_prob=0.95, round_to="none")
    return Draws(point, idata, summary)


def _deterministics(density: Density, point: Point) -> Point:
    variables = density.model.deterministics
    if variables:
        examples = density.evaluator(variables)(density.start)
        sizes = zip(variables, examples, strict=True)
        variables = [v for v, example in sizes if example.size <= _LARGEST_DETERMINISTIC]
    values = density.evaluator(variables)(point) if variables else []
    return {v.name: value for v, value in zip(variables, values, strict=True)}


def _by_nuts(
    density: Density, peaks: list[Peak], rng: np.random.Generator, draws: int, target_accept: float
) -> tuple[Point, dict[str, Any]]:
    d, starts = density.dimension, []
    for chain in range(CHAINS):  # Chains that start on different peaks let R-hat see a barrier.
        peak = peaks[chain % len(peaks)]
        z = peak.at(np.vstack([rng.standard_normal((16, d)), np.zeros(d)]))
        starts.append(z[np.argmax(density.logp_at(z) > density.logp_at(z[-1:]) - 10 * d - 50)])
    axes = peaks[0].axes
    if len(peaks) > 1 or not peaks[0].smooth or d > 300:
        axes = np.diag(np.linalg.norm(axes, axis=1))
    chains = nuts(
        density, starts, rng, axes=axes, draws=draws, tune=TUNE, target_accept=target_accept
    )
    return density.constrain(chains.z.reshape(-1, d)), chains.statistics


def _compound(
    density: Density, peaks: list[Peak], rng: np.random.Generator, draws: int, target_accept: float
) -> tuple[Point, dict[str, Any]]:
    """PyMC's own steps, since NUTS cannot move a discrete variable."""
    starts = [peaks[chain % len(peaks)] for chain in range(CHAINS)]
    points = [density.constrain(peak.centre[None], peak.state) for peak in starts]
    # With no gradient to compute, compiling would cost more than it saves.
    options = (
        {"nuts": {"target_accept": target_accept}}
        if density.dimension
        else {"compile_kwargs": {"mode": "FAST_COMPILE"}}
    )
    trace = pm.sample(
        draws,
        tune=TUNE,
        chains=CHAINS,
        cores=1,
        model=density.model,
        initvals=[{name: x[0] for name, x in point.items()} for point in points],
        var_names=[*density.variables],
        nuts_sampler="pymc",
        random_seed=rng,
        progressbar=False,
        compute_convergence_checks=False,
        return_inferencedata=False,
        **options,
    )
    statistics = {}
    if "diverging" in trace.stat_names:
        statistics["diverging"] = np.reshape(trace.get_sampler_stats("diverging"), (CHAINS, draws))
    return {name: trace[name] for name in density.variables}, statistics
