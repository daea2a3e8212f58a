"""Posterior draws of a model, with ArviZ's diagnostics."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.validation import points
from bayescheck.validation.density.compound import sample_by_pymc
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
        divergences = int(self.idata["sample_stats"]["diverging"].sum())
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
    sampler = _compound if density.discrete else _by_nuts
    point, statistics = sampler(density, peaks, rng, draws, target_accept)
    values = point | _deterministics(density, point)
    posterior = {name: x.reshape(CHAINS, draws, *x.shape[1:]) for name, x in values.items()}
    return Draws(point, density.datatree(posterior, statistics), _summary(density, point))


def _summary(density: Density, point: Point) -> Any:
    """The columns of `az.summary`, whose own rows would follow xarray's order of the dims."""
    import pandas as pd
    from arviz_base import rcParams
    from arviz_stats.base import array_stats

    flat = points.flatten(point, density.shapes).T
    chains = flat.reshape(len(flat), CHAINS, -1)
    lower, upper = np.quantile(flat, [0.025, 0.975], axis=1)
    columns = {
        "mean": flat.mean(axis=1),
        "sd": flat.std(axis=1, ddof=1),
        "eti95_lb": lower,
        "eti95_ub": upper,
        "ess_bulk": array_stats.ess(chains, method="bulk"),
        "ess_tail": array_stats.ess(chains, method="tail", prob=rcParams["stats.ci_prob"]),
        "r_hat": array_stats.rhat(chains),
        "mcse_mean": array_stats.mcse(chains, method="mean"),
        "mcse_sd": array_stats.mcse(chains, method="sd"),
    }
    return pd.DataFrame(columns, index=density.labels)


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
    places = [density.constrain(peak.centre[None], peak.state) for peak in starts]
    return sample_by_pymc(
        density, points.join(places), rng, draws=draws, tune=TUNE, target_accept=target_accept
    )
