"""What a witness is, what it is given, and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal, get_args

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.errors import InputError
from bayescheck.validation.claims.claim import Claim
from bayescheck.validation.claims.parts import Part
from bayescheck.validation.compare.residuals import Residuals
from bayescheck.validation.reference.collapsed import Modelled
from bayescheck.validation.reference.draws import Draws
from bayescheck.validation.reference.integral import Integral
from bayescheck.validation.reference.reference import Reference
from bayescheck.validation.results.verdict import Finding, Verdict, worst
from bayescheck.validation.tolerances import FALSE_ALARM_BUDGET

type WitnessKind = Literal["exact", "search", "draws"]
type Findings = Iterator[Finding[Part]]


class Skipped(Exception):
    """A witness has nothing to say here. The message says why."""


@dataclass(frozen=True)
class Inquiry:
    """One claim about one model.

    The user allows an error of `tolerance` posterior sds. A witness that relies on draws may raise
    a false alarm with the chance `false_alarms`.
    """

    density: Modelled
    reference: Reference
    claim: Claim
    tolerance: float = 0
    false_alarms: float = FALSE_ALARM_BUDGET


@dataclass(frozen=True)
class WitnessResult:
    """The findings, of which the worst speaks for all, and whatever was computed on the way."""

    findings: Sequence[Finding[Part]]
    mode: Point | None = field(default=None, repr=False)
    draws: Draws | None = field(default=None, repr=False)
    integral: Integral | None = field(default=None, repr=False)
    residuals: Residuals | None = field(default=None, repr=False)

    @property
    def verdict(self) -> Verdict:
        return worst(finding.verdict for finding in self.findings)

    @property
    def worst(self) -> Finding[Part]:
        return next(finding for finding in self.findings if finding.verdict is self.verdict)

    message = property(attrgetter("worst.message"))
    measured = property(attrgetter("worst.measured"))
    tolerance = property(attrgetter("worst.tolerance"))
    resolution = property(attrgetter("worst.resolution"))
    unit = property(attrgetter("worst.unit"))


@dataclass(frozen=True)
class Witness:
    """A way to test a claim. Messages call its `method` by name.

    An "exact" one can confirm a formula, a "search" only a mode, and "draws" nothing unless the
    user asks for no more. Those of the last kind share the false-alarm budget.

    `can_overturn` says whether it could refute what another exact witness has confirmed. If not,
    the verdict does not wait for it.
    """

    name: str
    run: Callable[[Inquiry], WitnessResult]
    kind: WitnessKind
    method: str
    can_overturn: Callable[[Inquiry], bool] = lambda _: True

    def __post_init__(self) -> None:
        if self.kind not in (kinds := get_args(WitnessKind.__value__)):
            raise InputError(f"kind is {self.kind!r}, but must be one of {', '.join(kinds)}")
