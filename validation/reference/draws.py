"""Posterior draws of a model, with ArviZ's diagnostics."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.nuts import nuts, sample_by_pymc
from bayescheck.validation.modes.search import Mode
from bayescheck.validation.results.labels import datatree
from bayescheck.validation.tolerances import LEAST_ESS, RHAT_LIMIT

if TYPE_CHECKING:
    from pandas import DataFrame
    from xarray import DataTree

CHAINS, TUNE = 4, 400
_LARGEST_DETERMINISTIC = 1000
_CANDIDATES = 16  # for a start
# From further below the mode than this, in log density, a chain may not arrive while it tunes.
_LONGEST_CLIMB = 1e6


@dataclass(frozen=True)
class Draws:
    """`point` has the chains end to end."""

    point: Point
    idata: "DataTree"
    summary: "DataFrame"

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
    density: Density, modes: list[Mode], rng: np.random.Generator, draws: int, target_accept: float
) -> Draws:
    sampler = _compound if density.discrete else _by_nuts
    point, statistics = sampler(density, modes, rng, draws, target_accept)
    values = point | _deterministics(density, point)
    posterior = {name: x.reshape(CHAINS, draws, *x.shape[1:]) for name, x in values.items()}
    return Draws(
        point,
        datatree(density.coords, posterior, statistics, density.data),
        _summary(density, point),
    )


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
    examples = density.evaluator([*density.deterministics.values()])(density.start)
    sizes = zip(density.deterministics, examples, strict=True)
    names = [name for name, example in sizes if example.size <= _LARGEST_DETERMINISTIC]
    values = density.evaluator([density.deterministics[name] for name in names])(point)
    return dict(zip(names, values, strict=True))


def _starts(density: Density, modes: list[Mode], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """`z` and `state` for each chain: half on the modes, and half where no search has led.

    Chains that start apart let R-hat see a barrier, even one to a mode that was never found.
    """
    d, near = density.dimension, [modes[chain % len(modes)] for chain in range(CHAINS)]
    z, state = np.empty((CHAINS, d)), np.array([mode.state for mode in near])
    for chain, mode in enumerate(near):
        around = mode.at(np.vstack([rng.standard_normal((_CANDIDATES, d)), np.zeros(d)]))
        logp = density.logp_at(around, mode.state)
        z[chain] = around[np.argmax(logp > logp[-1] - 10 * d - 50)]

    # Prior draws first, then PyMC's jittered start. A flat variable's "draw" is its start.
    candidates = [density.prior_points(_CANDIDATES, rng), points.take(density.start, [0] * CHAINS)]
    far, far_state = density.unconstrain(points.join(candidates))
    far += rng.uniform(-1, 1, far.shape) * (far == far[-1])
    usable = density.logp_at(far, far_state) > modes[0].logp - _LONGEST_CLIMB
    if d and density.differentiable:
        usable &= np.isfinite(density.gradient_at(far, far_state)[1]).all(axis=1)
    chosen = np.flatnonzero(usable)[: CHAINS // 2]
    chains = slice(CHAINS - len(chosen), CHAINS)
    z[chains], state[chains] = far[chosen], far_state[chosen]
    return z, state


def _by_nuts(
    density: Density, modes: list[Mode], rng: np.random.Generator, draws: int, target_accept: float
) -> tuple[Point, dict[str, Any]]:
    d, axes = density.dimension, modes[0].axes
    if len(modes) > 1 or not modes[0].smooth or d > 300:
        axes = np.diag(np.linalg.norm(axes, axis=1))
    starts = [*_starts(density, modes, rng)[0]]
    chains = nuts(
        density, starts, rng, axes=axes, draws=draws, tune=TUNE, target_accept=target_accept
    )
    return density.constrain(chains.z.reshape(-1, d)), chains.statistics


def _compound(
    density: Density, modes: list[Mode], rng: np.random.Generator, draws: int, target_accept: float
) -> tuple[Point, dict[str, Any]]:
    """PyMC's own steps, since NUTS cannot move a discrete variable."""
    starts = density.constrain(*_starts(density, modes, rng))
    return sample_by_pymc(density, starts, rng, draws=draws, tune=TUNE, target_accept=target_accept)
