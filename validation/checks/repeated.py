"""One formula checked many times, as rules and conditionals are."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import OUT_OF_RANGE
from bayescheck.inputs.quiet import aloud
from bayescheck.validation.checks.posterior import Witnesses, examine
from bayescheck.validation.checks.report import Report
from bayescheck.validation.claims.claim import Claim
from bayescheck.validation.claims.functions import NoAnswer
from bayescheck.validation.compare.rounding import LOST_DIGITS, floating_point_events
from bayescheck.validation.model.density import Density
from bayescheck.validation.reference.reference import Reference
from bayescheck.validation.results.display import Block, Heading, Result, Table, cell, plain
from bayescheck.validation.results.verdict import Finding, Verdict, worst
from bayescheck.validation.results.wording import listed
from bayescheck.validation.witnesses.witness import Inquiry

_MOST_VALUES = 8


@dataclass(frozen=True)
class Trial:
    """The check at one set of `values`: its `report`, or the `error` that the formula met.

    An error is `numerical` if a value overflowed or underflowed on the way to it. A test that needs
    no witnesses leaves only its `finding`.
    """

    group: str
    values: Mapping[str, Any]
    report: Report | None = None
    error: Exception | None = None
    numerical: bool = False
    finding: Finding[Any] | None = None

    @property
    def verdict(self) -> Verdict:
        if self.finding:
            return self.finding.verdict
        if self.report is None:
            return Verdict.INCONCLUSIVE if self.numerical else Verdict.DISAGREES
        return self.report.verdict

    @property
    def where(self) -> str:
        shown = [f"{name} = {cell(value)}" for name, value in self.values.items()]
        return listed(shown, _MOST_VALUES)

    @property
    def reason(self) -> str:
        if self.report is not None:
            return self.report.reason
        return (
            self.finding.message if self.finding else f"the formula gives no answer: {self.error}"
        )

    def messages(self) -> list[str]:
        diagnosis = None if self.report is None else self.report.diagnosis
        return (diagnosis.messages if diagnosis else []) or [self.reason]


def run_trial(
    group: str,
    values: Mapping[str, Any],
    density: Density,
    claimed: Callable[[], Mapping[str, Any]],
    witnesses: Witnesses,
    seed: int,
    tolerance: float,
    integrate: bool = False,
) -> Trial:
    """`claimed()` runs the user's formulas, and gives the arguments that `check` would take.

    By default nothing is sampled, and quadrature runs only where the density is not enough, or
    if we are to `integrate`.
    """
    try:
        with floating_point_events() as events, aloud():
            arguments = claimed()
        claim = Claim.read(density, **arguments)
    except OUT_OF_RANGE as error:
        numerical = isinstance(error, OverflowError) or bool(events & LOST_DIGITS)
        return Trial(group, values, error=error, numerical=numerical)
    inquiry = Inquiry(density, Reference(density, seed), claim, tolerance)
    exact = ["density", "map"] if claim.mode else ["density"]
    try:
        report = examine(inquiry, exact if witnesses is None else witnesses)
        if witnesses is None and (report.verdict is Verdict.INCONCLUSIVE or (report and integrate)):
            report = examine(inquiry, [*exact, "quadrature"])
    except NoAnswer as error:
        return Trial(group, values, error=error, numerical=is_numerical(error.__cause__))
    return Trial(group, values, report)


def is_numerical(error: BaseException | None) -> bool:
    """Whether it is an overflow, or a matrix that may have rounded to a singular one."""
    return isinstance(error, OverflowError | np.linalg.LinAlgError) or "definite" in str(error)


def require_an_answer(trials: Sequence[Trial]) -> None:
    """A formula that never gives an answer is misused rather than wrong."""
    if all(trial.error for trial in trials):
        last = trials[-1]
        raise InputError(f"{last.error} (at {last.where}, as in every case)") from last.error


@dataclass(frozen=True, repr=False, eq=False)
class Trials(Result):
    """The verdict on `subject` over all its `trials`. `failure` is the one to look at, if any.

    `explain` says more of a wrong formula, and is called only when that is to be shown.
    """

    subject: str
    trials: Sequence[Trial]
    failure: Trial | None
    introduction: str
    notes: Sequence[str] = ()
    explain: Callable[[], list[str]] = list
    proved = False  # only a typed formula can be

    @property
    def verdict(self) -> Verdict:
        return worst(trial.verdict for trial in self.trials)

    @property
    def reason(self) -> str:
        """The verdict's reason in a line."""
        if self.failure is None:
            cases = f"all {len(self.trials)} cases" if len(self.trials) > 1 else "its one case"
            return f"{self.subject} holds in {cases}"
        return self.failure.reason

    @cached_property
    def hints(self) -> list[str]:
        return self.explain() if self.verdict is Verdict.DISAGREES else []

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """How many trials of each group got each verdict."""
        found = Counter((trial.group, trial.verdict) for trial in self.trials)
        return {group: {v.value: found[group, v] for v in Verdict} for group, _ in found}

    def blocks(self) -> Sequence[Block]:
        rows = [[group, *counts.values()] for group, counts in self.counts.items()]
        table = Table(["cases", *(verdict.value for verdict in Verdict)], rows)
        heading = self.failure.messages()[0] if self.failure else self.reason
        return [Heading(heading, self.verdict), *self.details(), table]

    def details(self) -> list[str]:
        """The lines below the heading."""
        if self.failure is None:
            return [*self.notes]
        case = f"{self.introduction} {self.failure.where}".rstrip() + "."
        cases = [case] if self.introduction else []
        return [*self.failure.messages()[1:], *self.hints, *cases, *self.notes]

    def to_dict(self) -> dict[str, Any]:
        failure = self.failure and {
            "values": self.failure.values,
            "messages": self.failure.messages(),
            "report": None if self.failure.report is None else self.failure.report.to_dict(),
        }
        head = {"verdict": self.verdict, "reason": self.reason, "cases": self.counts}
        return plain(head | {"failure": failure, "hints": self.hints, "notes": self.notes})


def first_failure(trials: Sequence[Trial]) -> Trial | None:
    verdict = worst(trial.verdict for trial in trials)
    return None if verdict is Verdict.AGREES else next(t for t in trials if t.verdict is verdict)
