"""Are the ranks uniform? Exact binomial bands on their ECDF, with a Bonferroni correction.

The bands that ArviZ draws are for one quantity whose ranks are all known. Ours must hold one small
false-alarm budget over all quantities, and allow for fits that gave no rank and for the
autocorrelation that thinning leaves.

A shifted or scaled Gaussian posterior gives the size of an error that is found, and of the smallest
that a run could find.

For each quantity, 23 counts of ranks below a level and 23 in a central interval are tested. For
chains each chance p may be off by 2.5 √(p(1 − p)) / effective size, about twice the bend that
thinning was measured to cause on autoregressive chains.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special, stats

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.calibration.quantities import LOG_LIKELIHOOD
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.tolerances import FALSE_ALARM_BUDGET

LEVELS = np.array([0.01, 0.025, *np.linspace(0.05, 0.95, 19), 0.975, 0.99])
# Each test counts the ranks in an interval of known probability: those below a level, which shows
# bias, and then those in a central interval, which shows a wrong width sooner.
STARTS = np.concatenate([0 * LEVELS, (1 - LEVELS) / 2])
ENDS = np.concatenate([LEVELS, (1 + LEVELS) / 2])
CHANCES = np.tile(LEVELS, 2)


def counts(ranks: Floats) -> Floats:
    """From simulations by quantities, to tests by quantities."""
    return np.array(
        [((ranks >= a) & (ranks <= b)).sum(0) for a, b in zip(STARTS, ENDS, strict=True)]
    )


@dataclass(frozen=True)
class Bands:
    """Each count is binomial, and the false-alarm budget is split evenly over all their tails.

    So the budget holds, however the quantities depend on each other. A count leaves its band only
    if it would do so wherever `unknown` further ranks fell, and with its chance p moved by up to
    `slack` × √(p (1 − p)).
    """

    ranks: int
    quantities: int
    unknown: int = 0
    slack: float = 0.0

    @property
    def tail(self) -> float:
        return FALSE_ALARM_BUDGET / (2 * len(CHANCES) * self.quantities)

    @property
    def limits(self) -> tuple[Floats, Floats]:
        """The least and the greatest count that each test allows."""
        low, high = self._extremes(CHANCES)
        return low.ppf(self.tail) - self.unknown, high.isf(self.tail)

    def smallest_tail(self, counts: Floats) -> Floats:
        """For each quantity. It is below `tail` when the quantity leaves the bands."""
        low, high = self._extremes(CHANCES[:, None])
        return np.minimum(low.cdf(counts + self.unknown), high.sf(counts - 1)).min(axis=0)

    def surely_hold(self, counts: Floats) -> bool:
        """Whether every count stays in its band wherever the unknown ranks fall."""
        least, most = self.limits
        known = counts.T
        return bool(np.all((known >= least + self.unknown) & (known <= most - self.unknown)))

    def power(self, chances: Floats) -> Floats:
        """The best single test's chance of an alarm, if the intervals really had these chances."""
        count, (least, most) = stats.binom(self.ranks, chances), self.limits
        return (count.cdf(least - 1) + count.sf(most)).max(axis=-1)

    def _extremes(self, chances: Floats) -> list[Any]:
        """The laws of a count at its lowest and its highest chance."""
        margin = self.slack * np.sqrt(chances * (1 - chances))
        return [stats.binom(self.ranks + self.unknown, chances + m) for m in (-margin, margin)]


_POWER = 0.9
_EDGES = np.array([0, *LEVELS, 1])
_PLACES = np.linspace(-5, 5, 201)  # of the truth, in the draws' sds from their mean
_CUTS = np.array([-np.inf, *(_PLACES[1:] + _PLACES[:-1]) / 2, np.inf])
_SIZES = np.geomspace(0.002, 5, 400)
_BIASES, _WIDTHS = np.meshgrid(np.sinh(np.arange(-45, 46) / 10) / 10, 1.05 ** np.arange(-45, 46))
_CLEARLY = 9.0  # twice a log likelihood ratio: three standard errors


@dataclass(frozen=True)
class DetectableErrors:
    """The smallest errors that one quantity could have for the run to catch it 9 times in 10.

    `bias` is in posterior sds; `narrow` and `wide` multiply the sd. NaN if no size would do.
    """

    bias: float
    narrow: float
    wide: float


class Distortion:
    """Draws from N(bias, width²) for a true posterior N(0, 1), `kept` of them in each fit."""

    def __init__(self, kept: Floats) -> None:
        self._kept = np.quantile(kept, [0.1, 0.3, 0.5, 0.7, 0.9], method="lower").astype(int)

    def resolution(self, bands: Bands) -> DetectableErrors:
        within = self._below(ENDS) - self._below(STARTS)

        def smallest(errors: Floats, places: Floats) -> float:
            seen = bands.power((places @ within).clip(0, 1)) >= _POWER
            return float(errors[seen.argmax()]) if seen.any() else np.nan

        narrow, wide = np.exp(-_SIZES), np.exp(_SIZES)
        return DetectableErrors(
            smallest(_SIZES, _places(_SIZES, np.ones(1))),
            smallest(narrow, _places(np.zeros(1), narrow)),
            smallest(wide, _places(np.zeros(1), wide)),
        )

    def fit(self, ranks: Floats) -> tuple[float, float]:
        """The likeliest bias and width. One that the ranks do not clearly need is 0, or 1."""
        deviance = -2 * self._log_chances @ np.histogram(ranks, _EDGES)[0]
        allowed = np.ones(deviance.shape, bool)
        for simpler in (_WIDTHS == 1, _BIASES == 0):
            if deviance[allowed & simpler].min() < deviance[allowed].min() + _CLEARLY:
                allowed &= simpler
        best = deviance[allowed].argmin()
        return float(_BIASES[allowed][best]), float(_WIDTHS[allowed][best])

    @cached_property
    def _log_chances(self) -> Floats:
        return np.log((_places(_BIASES, _WIDTHS) @ np.diff(self._below(_EDGES))).clip(min=1e-12))

    def _below(self, levels: Floats) -> Floats:
        """P(rank ≤ level) by the truth's place and by level."""
        kept, share = self._kept[:, None, None], special.ndtr(_PLACES)[:, None]
        whole, part = np.divmod(levels * (kept + 1), 1)
        before, through = (stats.binom.cdf(k, kept, share) for k in (whole - 1, whole))
        return (before + part * (through - before)).mean(axis=0)


def _places(bias: Floats, width: Floats) -> Floats:
    """The truth's chance of each of `_PLACES`, along a last axis."""
    return np.diff(special.ndtr(bias[..., None] + width[..., None] * _CUTS))


@dataclass(frozen=True, kw_only=True)
class RankFinding(Finding[str]):
    """How often the truth fell below the median, and inside the central 90% interval.

    Outside the bands, `bias` (in posterior sds) and `width` (times the right sd) size the error.
    """

    below_median: float
    coverage_90: float
    bias: float
    width: float


def judge(
    ranks: dict[str, Floats], bands: Bands, distortion: Distortion, within: Verdict
) -> dict[str, RankFinding]:
    """`within` is the verdict on a quantity that stays in the bands."""
    tails = bands.smallest_tail(counts(np.column_stack([*ranks.values()])))
    findings = {}
    for (label, column), tail in zip(ranks.items(), tails, strict=True):
        verdict, message, bias, width = within, "within the bands", 0.0, 1.0
        if tail < bands.tail:
            bias, width = distortion.fit(column)
            verdict, message = Verdict.DISAGREES, _fault(label, bias, width)
        findings[label] = RankFinding(
            label,
            verdict,
            message,
            measured=max(0.0, float(-special.ndtri(tail))),
            tolerance=float(-special.ndtri(bands.tail)),
            unit="standard errors",
            below_median=float(np.mean(column < 0.5)),
            coverage_90=float(np.mean(abs(column - 0.5) < 0.45)),
            bias=bias,
            width=width,
        )
    return findings


def _fault(label: str, bias: float, width: float) -> str:
    if label.startswith(LOG_LIKELIHOOD) and bias < 0:
        return "the draws fit the data worse than the truth does, as when data are ignored"
    if label.startswith(LOG_LIKELIHOOD) and bias > 0:
        return "the draws fit the data better than the truth does, as when they are too narrow"
    faults = []
    if bias:
        faults.append(f"biased {'high' if bias > 0 else 'low'} by about {abs(bias):.2g} sd")
    if width != 1:
        faults.append(f"too {'wide' if width > 1 else 'narrow'}, about {width:.2g}× the right sd")
    return "; ".join(faults) or "the wrong shape, with about the right centre and width"
