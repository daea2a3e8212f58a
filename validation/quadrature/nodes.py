"""Weighted nodes that know their own error, and the moments that they give."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse, stats

from bayescheck.inputs.arrays import Floats

WORST_ERROR = 0.02  # in sds: what is known less well than this counts as not known
_MISS = 1e-3  # the chance that one average is further off than its replicates allow
_HEAVY = 14  # times a mean's standard error: the bound on an sd whose kurtosis is 50
_REMOTE = 1e6  # times its own average, past which a function's values are too rare to be trusted


@dataclass(frozen=True)
class Nodes:
    """Rows of `z` and `state`, with `weights` that sum to 1.

    Each row of `contrasts` is a difference between two estimates of the same average. They are
    scaled so that their root sum of squares bounds its error.
    """

    z: Floats
    state: Floats
    weights: Floats
    contrasts: Any
    random: bool = False

    @classmethod
    def of_two_rules(cls, fine: tuple[Floats, ...], coarse: tuple[Floats, ...]) -> Self:
        """Each is `z`, `state` and weights. The coarse one only measures the error."""
        z, state = (np.vstack([fine[i], coarse[i]]) for i in (0, 1))
        used, other = (rule[2] / rule[2].sum() for rule in (fine, coarse))
        return cls(z, state, np.append(used, 0 * other), np.append(used, -other)[None])

    @classmethod
    def of_replicates(cls, z: Floats, state: Floats, weights: Floats, count: int) -> Self:
        """Row `i` belongs to the independent replicate `i % count`."""
        rows, weights = np.arange(len(weights)), weights / weights.sum()
        factor = stats.t.isf(_MISS / 2, count - 1) * np.sqrt(count / (count - 1))
        contrasts = sparse.csc_array((factor * weights, (rows % count, rows)))
        return cls(z, state, weights, contrasts, random=True)

    def error(self, values: Floats) -> Floats:
        """A bound on the error in the average of each column."""
        return np.linalg.norm(self.contrasts @ (values - self.weights @ values), axis=0)


class Moments(NamedTuple):
    """NaN where a tail is too heavy for the nodes. `error`, in sds, covers those that are known."""

    mean: Floats
    sd: Floats
    error: Floats
    random: bool


def moments(nodes: Nodes, means: Floats, sds: Floats | float = 0.0, unit: float = 0) -> Moments:
    """Of columns with these `means` and `sds` given each node. No sd counts as less than `unit`."""
    weights = nodes.weights
    mean = weights @ means
    deviations = means - mean
    squares = sds**2 + deviations**2
    variance, sizes = weights @ squares, np.sqrt(np.where(np.isinf(sds), deviations**2, squares))
    constant = variance <= (1e-13 * mean) ** 2  # whose sd is only rounding
    least = np.where(constant, 1 + abs(mean), unit)

    def remote_part(values: Floats, average: Floats) -> Floats:
        return np.asarray(weights @ np.where(values > _REMOTE * average, values, 0))

    # A few thousand plain draws know no sd to `WORST_ERROR`, however light its tails.
    worst = np.clip(_HEAVY * np.sqrt(weights @ weights) * nodes.random, WORST_ERROR, 0.25)
    scale = np.maximum(variance, least**2)
    of_sd = (nodes.error(squares) / 2 + remote_part(squares, scale)) / scale
    typical = np.maximum(weights @ sizes, least)
    spread = np.where(of_sd < worst, np.sqrt(scale), typical)
    of_mean = (nodes.error(deviations) + remote_part(sizes, typical)) / spread
    has_mean, has_sd = of_mean < worst, (of_mean < worst) & (of_sd < worst)
    infinite = np.isinf(mean) | np.isinf(sds + np.zeros_like(means)).any(axis=0)
    return Moments(
        np.where(has_mean | np.isinf(mean), mean, np.nan),
        np.select([has_sd, infinite], [np.sqrt(variance), np.inf], np.nan),
        np.maximum(np.where(has_mean, of_mean, 0), np.where(has_sd, of_sd, 0)),
        nodes.random,
    )
