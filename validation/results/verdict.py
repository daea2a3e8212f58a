"""The three verdicts, and what one test finds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from math import nan
from typing import Self

from bayescheck.validation.tolerances import COARSEST


class Verdict(StrEnum):
    """Each is equal to its plain string.

    >>> bc.Verdict.AGREES == "agrees"
    True
    """

    AGREES = "agrees"
    DISAGREES = "disagrees"
    INCONCLUSIVE = "inconclusive"

    def __repr__(self) -> str:
        return repr(self.value)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict on several claims that must all hold."""
    found = set(verdicts)
    if Verdict.DISAGREES in found:
        return Verdict.DISAGREES
    return Verdict.AGREES if found == {Verdict.AGREES} else Verdict.INCONCLUSIVE


@dataclass(frozen=True)
class Finding[P]:
    """What one test says about one `part` of a claim.

    `measured`, `tolerance` and `resolution` (the smallest error it could have seen) are in `unit`.
    A finding that is not `exact` comes from draws or from one point. An inconclusive one is a
    `veto` if it saw a difference that it could not explain away, and then nothing can confirm it.
    """

    part: P
    verdict: Verdict
    message: str
    measured: float = nan
    tolerance: float = nan
    resolution: float = nan
    unit: str = ""
    exact: bool = True
    veto: bool = False

    def in_doubt(self, message: str, veto: bool = False) -> Self:
        return replace(self, verdict=Verdict.INCONCLUSIVE, message=message, veto=veto)

    def within(self, tolerance: float) -> Self:
        """The same, where the user allows an error of `tolerance` on top of the method's."""
        if not tolerance or (self.verdict is Verdict.INCONCLUSIVE and not self.veto):
            return self
        wider = replace(self, tolerance=self.tolerance + tolerance)
        if self.verdict is Verdict.AGREES or not self.measured <= wider.tolerance:
            return wider
        message = f"within the tolerance, {self.message}"
        return replace(wider, verdict=Verdict.AGREES, message=message, veto=False)


def judged[P](
    part: P, error: float, tolerance: float, unit: str, good: str, bad: str
) -> Finding[P]:
    """The finding of a test with no chance in it."""
    if error > tolerance:
        verdict, message = Verdict.DISAGREES, bad
    elif error <= tolerance < COARSEST:
        verdict, message = Verdict.AGREES, good
    else:
        verdict, message = Verdict.INCONCLUSIVE, f"rounding hides any error below {tolerance:.1g}"
    return Finding(part, verdict, message, float(error), float(tolerance), float(tolerance), unit)
