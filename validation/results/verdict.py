"""The three verdicts, and what one witness says."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from math import nan
from typing import Any

# How often chance alone may call a right claim wrong, over all the tests of one report.
FALSE_ALARM_BUDGET = 1e-3


class Verdict(StrEnum):
    """Each is equal to its plain string."""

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
class Finding:
    """What one witness says about one part of a claim.

    `measured`, `tolerance` and `resolution` (the smallest error it could have seen) are in `unit`.
    A finding that is not `exact` comes from draws or from one point. An inconclusive one is a
    `veto` if it saw a difference that it could not explain away, and then nothing can confirm it.
    """

    part: str
    verdict: Verdict
    message: str
    measured: float = nan
    tolerance: float = nan
    resolution: float = nan
    unit: str = ""
    exact: bool = True
    veto: bool = False


@dataclass(frozen=True)
class Testimony:
    """One witness's findings, and what it computed on the way. The gravest speaks for them all.

    A witness that must find the posterior's mass gives the points that it `explored`.
    """

    findings: Sequence[Finding]
    work: Any = field(default=None, repr=False)
    explored: Callable[[], dict[str, Any]] | None = field(default=None, repr=False)

    @property
    def verdict(self) -> Verdict:
        return worst(finding.verdict for finding in self.findings)

    @property
    def gravest(self) -> Finding:
        return next(finding for finding in self.findings if finding.verdict is self.verdict)

    @property
    def message(self) -> str:
        return self.gravest.message

    @property
    def measured(self) -> float:
        return self.gravest.measured

    @property
    def tolerance(self) -> float:
        return self.gravest.tolerance

    @property
    def resolution(self) -> float:
        return self.gravest.resolution

    @property
    def unit(self) -> str:
        return self.gravest.unit
