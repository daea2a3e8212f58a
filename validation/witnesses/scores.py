"""Draws against a distribution, in Monte Carlo standard errors.

Draws pass through the distribution's CDF, which makes them uniform if they come from it. Bounded
functions of uniforms have z-scores that stay normal however heavy the posterior's tails are. These
are the first four cosines, as in Neyman's smooth test.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri, stdtrit

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.tolerances import DRAWS_A_DEGREE, FALSE_ALARM_BUDGET, GAIN, POWER, STUCK

FEATURES = ("location", "spread", "skew", "tails")
_ORDERS = np.arange(1.0, len(FEATURES) + 1)
_LEVELS = np.linspace(0, 1, 101)
_BATCHES = 32
_TIED = 1e-12
_SLOPE = 0.948  # of the first cosine's mean in a Gaussian's shift: E[√2 π sin(πΦ) φ]


@dataclass(frozen=True)
class Score:
    """A statistic that is zero but for chance, and moves by about 1 for an error of one sd.

    `bias` bounds what the error of the distribution itself could add to it.
    """

    label: str
    error: float
    standard_error: float
    bias: float = 0

    @property
    def z(self) -> float:
        return float(np.maximum(abs(self.error) - self.bias, 0) / self.standard_error)

    def allowed(self, level: float) -> float:
        """The error that chance passes so often: Student's, as the standard error is estimated."""
        freedom = self.standard_error**-2 / DRAWS_A_DEGREE
        return float(self.bias - stdtrit(max(freedom, 1), level / 2) * self.standard_error)

    def resolution(self, level: float) -> float:
        return (self.allowed(level) + self.bias + POWER * self.standard_error) / _SLOPE


def weigh_scores[P](part: P, scores: list[Score], level: float, tolerance: float) -> Finding[P]:
    """Each score is tested at this `level`. The message names the worst."""
    worst = max(scores, key=lambda score: abs(score.error) / score.allowed(level))
    excess = max(abs(score.error) - score.allowed(level) for score in scores)
    resolution = max(score.resolution(level) for score in scores)
    message = f"the draws are {worst.z:.1f} standard errors off in {worst.label}"
    if excess <= 0:
        verdict, message = Verdict.AGREES, f"the draws match within {worst.z:.1f} standard errors"
    elif excess > GAIN * tolerance:
        verdict = Verdict.DISAGREES
    else:
        resolution += max(abs(score.error) for score in scores)
        verdict = Verdict.AGREES if resolution <= tolerance else Verdict.INCONCLUSIVE
    numbers = abs(worst.error), worst.allowed(level) + tolerance, resolution
    return Finding(part, verdict, message, *numbers, "sd")


def correlation_time(series: Floats, method: str = "mean") -> float:
    """How many draws of these chains (rows) are worth one independent draw; at least 1.

    Geyer's estimate stops at the first lags with no correlation. Batch means see a weak, slow part
    beyond those, and count if they are larger than chance could make them.
    """
    from arviz_stats.base import array_stats

    if not np.ptp(series) > _TIED * abs(series).max():
        return 1.0
    time = np.fmax(series.size / array_stats.ess(series, method=method), 1)
    if method == "mean" and (length := series.size // _BATCHES):
        means = series.ravel()[: length * _BATCHES].reshape(_BATCHES, length).mean(axis=1)
        by_batches = length * means.var(ddof=1) / series.var()
        if by_batches > time * chdtri(_BATCHES - 1, FALSE_ALARM_BUDGET) / (_BATCHES - 1):
            return float(by_batches)
    return float(time)


@dataclass(frozen=True)
class Ranks:
    """Where the `values` of one number (chains × draws) fall in a distribution.

    Each rank is spread evenly from `lower` to `upper`, which differ on a step of the CDF. The CDF
    is that of so many `others`, if it is not known exactly; `error` bounds that of its moments.
    `least_time` is what is known beforehand of the correlation time.
    """

    values: Floats
    lower: Floats
    upper: Floats
    others: float = np.inf
    error: float = 0
    least_time: float = 1

    def _cosines(self, orders: Floats) -> Floats:
        """Each rank's average of cos(π k u)."""
        k, middle = orders[:, None, None], (self.lower + self.upper) / 2
        return np.cos(np.pi * k * middle) * np.sinc(k * (self.upper - self.lower) / 2)

    @property
    def waves(self) -> Floats:
        """For a uniform rank each has mean 0 and variance 1."""
        return np.sqrt(2) * self._cosines(_ORDERS)

    @cached_property
    def time(self) -> float:
        """The correlation time of the values, which their ranks hide if they are far off."""
        elsewhere = self.values.size * (1 - np.max(self.upper - self.lower))
        if not np.ptp(self.values) and elsewhere > STUCK:
            return self.values.size
        return max(correlation_time(self.values, "bulk"), self.least_time)

    @cached_property
    def variances(self) -> Floats:
        """Of each wave's mean. The part that lies within a step has no autocorrelation."""
        waves = self.waves
        within = (1 + self._cosines(2 * _ORDERS) - waves**2).mean(axis=(1, 2)).clip(0, 1)
        times = np.maximum([correlation_time(wave) for wave in waves], self.time)
        return (within + (1 - within) * times) / self.values.size

    def scores(self, label: str) -> list[Score]:
        errors, variances = self.waves.mean(axis=(1, 2)), self.variances + 1 / self.others
        biases = _ORDERS * self.error  # a shorter wave is harder to integrate
        rows = zip(FEATURES, errors, np.sqrt(variances), biases, strict=True)
        return [Score(f"the {feature} of {label}", *numbers) for feature, *numbers in rows]


def edges(others: Floats, least_gap: float = 0) -> Floats:
    """Of about 100 cells that share draws (rows) evenly, and one beyond each end.

    They lie between the draws' values, so that rounding moves no atom to another cell.
    """
    marks = np.quantile(others, _LEVELS, axis=0, method="nearest")
    apart = np.diff(marks, axis=0) > np.maximum(_TIED * abs(marks[1:]), least_gap)
    margin = np.maximum(1e-6 * abs(marks[[0, -1]]), least_gap) + np.finfo(float).tiny
    lowest, highest = marks[:1] - margin[:1], marks[-1:] + margin[1:]
    between = np.where(apart, (marks[1:] + marks[:-1]) / 2, lowest)
    return np.maximum.accumulate(np.concatenate([lowest, between, highest]))


def in_cells(values: Floats, edges: Floats, cdf: Floats) -> tuple[Floats, Floats]:
    """The `lower` and `upper` ranks of values, from the `cdf` at the `edges` of their cells."""
    cdf, cell = np.concatenate([[0], cdf, [1]]), np.searchsorted(edges, values)
    return cdf[cell], cdf[cell + 1]


def among(values: Floats, others: Floats) -> Ranks:
    """Ranks among independent draws."""
    ordered = np.sort(others)
    below, through = (ordered.searchsorted(values, side) for side in ("left", "right"))
    count = len(others) + 1
    return Ranks(values, below / count, (through + 1) / count, len(others))


def dependence(
    ranks: Mapping[str, Ranks], others: Mapping[str, Ranks], most: int = 12
) -> tuple[list[Score], int]:
    """The covariances of pairs of first and second waves, against those of independent `others`.

    Gives the scores of the `most` that seem furthest off, and how many there were in all.
    """
    labels, owner = [*ranks], np.repeat(np.arange(len(ranks)), 2)
    own, exact = (np.concatenate([r.waves[:2] for r in side.values()]) for side in (ranks, others))
    shape, own, exact = own.shape[1:], own.reshape(len(own), -1), exact.reshape(len(exact), -1)
    own, exact = (waves - waves.mean(axis=1, keepdims=True) for waves in (own, exact))
    errors = own @ own.T / own.shape[1] - exact @ exact.T / exact.shape[1]
    pairs = np.argwhere(owner[:, None] < owner)
    bias = 4 * max(r.error for r in ranks.values())
    scores = []
    for i, j in pairs[np.argsort(-abs(errors[*pairs.T]))[:most]]:
        product, pair = own[i] * own[j], (labels[owner[i]], labels[owner[j]])
        slower = max(ranks[label].variances[:2].max() for label in pair)
        of_mean = max(correlation_time(product.reshape(shape)) / product.size, slower)
        variance = max(1, np.var(exact[i] * exact[j])) * (of_mean + 1 / exact.shape[1])
        label = f"the dependence between {' and '.join(pair)}"
        scores.append(Score(label, errors[i, j], np.sqrt(variance), bias))
    return scores, len(pairs)
