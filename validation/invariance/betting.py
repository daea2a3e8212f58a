"""A sequential test that many bounded means are all zero, by betting against each.

Stake a share λ of one's wealth on each of a series of independent D from −1 to 1. If their mean is
zero the wealth is a martingale, and by Ville's inequality it *ever* reaches 1/α with chance at most
α. That needs no large sample and no independence between the series, and allows any stopping rule.

Since log(1 + λD) ≥ λD − ψ(λ)D², where ψ(λ) = −log(1 − λ) − λ, the sums of D and D² are enough.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.tolerances import FALSE_ALARM_BUDGET, POWER

_STAKES = np.array([0.8, 0.55, 0.3, 0.15, 0.07, 0.03, 0.01])[:, None]
_NAMED = 0.005  # the chance in each tail of naming a series that is not at fault
_PSI = -np.log1p(-_STAKES) - _STAKES


@dataclass(frozen=True)
class Bets:
    """Each series has its share of the false alarms, split over the stakes and the two signs.

    Every bet loses its stake on each of `unknown` further values, which could be anything.
    """

    shares: Floats
    sums: Floats
    squares: Floats
    unknown: float = 0

    @property
    def excess(self) -> Floats:
        """The log of each series' best wealth over what refutes a mean of zero."""
        return (_STAKES * abs(self.sums) - self._hurdle).max(axis=0)

    @property
    def signs(self) -> Floats:
        """Each sum in standard errors, or 0 if chance could give it. It only describes a fault."""
        z = self.sums / np.sqrt(self.squares + 1)
        return np.where((abs(z) > -special.ndtri(_NAMED * self.shares)) | (self.excess >= 0), z, 0)

    @property
    def detectable(self) -> Floats:
        """The expected sum with which each series would be refuted nine times in ten."""
        return (self._hurdle / _STAKES).min(axis=0) + POWER * np.sqrt(self.squares)

    @property
    def _hurdle(self) -> Floats:
        goal = np.log(2 * len(_STAKES) / (FALSE_ALARM_BUDGET * self.shares))
        return goal + _PSI * self.squares - self.unknown * np.log1p(-_STAKES)
