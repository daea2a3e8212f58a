"""Simultaneous bands for the empirical distribution function of uniform ranks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from bayescheck.inputs.arrays import Floats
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
