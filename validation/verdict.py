"""The three verdicts, and what one witness says."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from math import nan
from typing import Any

# How often chance alone may call a right claim wrong, over all the tests of one report.
FALSE_ALARM_BUDGET = 1e-3


class Verdict(StrEnum):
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
    """

    part: str
    verdict: Verdict
    message: str
    measured: float = nan
    tolerance: float = nan
    resolution: float = nan
    unit: str = ""
    details: dict[str, Any] = field(default_factory=dict, repr=False)
