"""Simultaneous bands for the empirical distribution function of uniform ranks."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.verdict import FALSE_ALARM_BUDGET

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

    So the budget holds exactly, however the quantities depend on each other.
    """

    simulations: int
    quantities: int

    @property
    def tail(self) -> float:
        return FALSE_ALARM_BUDGET / (2 * len(CHANCES) * self.quantities)

    @property
    def limits(self) -> tuple[Floats, Floats]:
        """The least and the greatest count that each test allows."""
        n = self.simulations
        return stats.binom.ppf(self.tail, n, CHANCES), stats.binom.isf(self.tail, n, CHANCES)

    def smallest_tail(self, counts: Floats) -> Floats:
        """For each quantity. It is below `tail` when the quantity leaves the bands."""
        n, p = self.simulations, CHANCES[:, None]
        tails = np.minimum(stats.binom.cdf(counts, n, p), stats.binom.sf(counts - 1, n, p))
        return tails.min(axis=0)

    def hold_whatever(self, counts: Floats, unknown: int) -> bool:
        """Whether every count stays in its band wherever `unknown` more ranks fall."""
        least, most = self.limits
        return bool((least <= counts.T).all() and (counts.T + unknown <= most).all())

    def power(self, chances: Floats) -> Floats:
        """The best single test's chance of an alarm, if the intervals really had these chances."""
        n, (least, most) = self.simulations, self.limits
        alarms = stats.binom.cdf(least - 1, n, chances) + stats.binom.sf(most, n, chances)
        return alarms.max(axis=-1)
