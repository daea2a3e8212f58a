"""What simulated errors measure, how precisely, and whether that precision can be trusted."""

from dataclasses import dataclass, replace
from math import hypot, isfinite, nan, sqrt

import numpy as np

from bayescheck.analytic.hypotheses import proportion_error
from bayescheck.inputs.arrays import Floats
from bayescheck.validation.tolerances import MOST_SKEW


@dataclass(frozen=True)
class Measure:
    """A simulated value and its Monte Carlo standard error.

    It is not `reliable` when a few replications dominate it, as they do if a moment is infinite.
    A long tail may still hide some of it, so a gap must be `slack` times wider to convict.
    """

    value: float
    error: float
    reliable: bool = True
    skew: float = 0.0
    slack: float = 1.0

    def z(self, claimed: float) -> float:
        """The distance from `claimed` in standard errors, with Hall's correction for skewness."""
        t = np.clip((self.value - claimed) / self.error, -1e50, 1e50)
        return float(t + self.skew * (2 * t**2 + 1) / 6 + self.skew**2 * t**3 / 27)


@dataclass(frozen=True)
class Row:
    """The measures at one sample size.

    `miss` is P(|error| > ε). `typical` and `rare` are the 90% and 99% quantiles of |error|.
    `failures` counts estimates that were not finite; they count as misses.
    """

    n: int
    bias: Measure
    variance: Measure
    mse: Measure
    miss: Measure
    typical: Measure
    rare: Measure
    failures: int


def measure(n: int, errors: Floats, epsilon: float) -> Row:
    count = errors.size
    distances = np.sort(np.where(np.isnan(errors), np.inf, np.abs(errors)))
    failures = count - int(np.searchsorted(distances, np.inf))
    misses = count - int(np.searchsorted(distances, epsilon, side="right"))
    miss = Measure(misses / count, float(proportion_error(misses, count)))
    quantiles = _quantile(distances, 0.9), _quantile(distances, 0.99)
    if failures:
        unknown = Measure(nan, nan, reliable=False)
        return Row(n, unknown, unknown, unknown, miss, *quantiles, failures)

    with np.errstate(all="ignore"):
        shape = _tail_shape(distances)
        bias, mse = _average(errors, shape), _average(errors**2, 2 * shape)
        variance = _average((errors - bias.value) ** 2 * (count / (count - 1)), 2 * shape)
    # Estimating the mean adds a second-order error, which is all there is for a fair coin.
    variance = replace(variance, error=hypot(variance.error, sqrt(2) * variance.value / count))
    return Row(n, bias, variance, mse, miss, *quantiles, 0)


def _average(terms: Floats, tail_shape: float) -> Measure:
    """It has a standard error if the terms have a variance, that is a tail shape below ½."""
    mean, sd = float(terms.mean()), float(terms.std(ddof=1))
    if terms.min() == terms.max():  # nothing varied, but a rare event may have gone unseen
        return Measure(float(terms[0]), 0.0, reliable=False)
    z = (terms - mean) / sd
    skew = float(np.mean(z * z * z) / np.sqrt(terms.size))
    reliable = tail_shape < 0.5 and isfinite(sd) and abs(skew) < MOST_SKEW
    return Measure(mean, sd / terms.size**0.5, reliable, skew, 1 + 3 * max(tail_shape + 0.2, 0))


def _tail_shape(ascending: Floats) -> float:
    """The generalised Pareto shape of the largest values, by probability-weighted moments."""
    top = ascending[-int(min(ascending.size / 5, 3 * np.sqrt(ascending.size))) - 1 :]
    excesses = top[top > top[0] * (1 + 1e-9)] - top[0]
    if excesses.size < 2:
        return -np.inf
    weighted = excesses @ np.linspace(1, 0, excesses.size) / excesses.size
    spread = excesses.mean() - 2 * weighted
    return float(2 - excesses.mean() / spread) if spread > 0 else -np.inf


def _quantile(ascending: Floats, level: float) -> Measure:
    """Its error is a quarter of the range of the order statistics within two standard errors."""
    count = ascending.size
    ranks = count * level + 2 * np.sqrt(count * level * (1 - level)) * np.array([-1, 0, 1])
    low, middle, high = map(float, ascending[np.clip(ranks, 0, count - 1).astype(int)])
    return Measure(middle, (high - low) / 4, reliable=isfinite(high) and ranks[-1] < count)
