"""One formula checked many times, as rules and conditionals are."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import OUT_OF_RANGE
from bayescheck.inputs.quiet import aloud
from bayescheck.validation.checks.posterior import Witnesses, examine
from bayescheck.validation.checks.report import Report
from bayescheck.validation.claims.claim import Claim
from bayescheck.validation.claims.functions import NoAnswer
from bayescheck.validation.compare.rounding import floating_point_events
from bayescheck.validation.model.density import Density
from bayescheck.validation.reference.reference import Reference
from bayescheck.validation.results.display import Block, Heading, Result, Table, cell, plain
from bayescheck.validation.results.verdict import Verdict, worst
from bayescheck.validation.results.wording import listed
from bayescheck.validation.witnesses.witness import Inquiry

_MOST_VALUES = 8


@dataclass(frozen=True)
class Trial:
    """The check at one set of `values`: its `report`, or the `error` that the formula met.

    An error is `numerical` if a value overflowed or underflowed on the way to it.
    """

    group: str
    values: Mapping[str, Any]
    report: Report | None = None
    error: Exception | None = None
    numerical: bool = False

    @property
    def verdict(self) -> Verdict:
        if self.report is None:
            return Verdict.INCONCLUSIVE if self.numerical else Verdict.DISAGREES
        return self.report.verdict

    @property
    def where(self) -> str:
        shown = [f"{name} = {cell(value)}" for name, value in self.values.items()]
        return listed(shown, _MOST_VALUES)

    def messages(self) -> list[str]:
        if self.report is None:
            return [f"the formula gives no answer: {self.error}"]
        diagnosis = self.report.diagnosis
        return (diagnosis.messages if diagnosis else []) or [self.report.reason]


def run_trial(
    group: str,
    values: Mapping[str, Any],
    density: Density,
    claimed: Callable[[], Mapping[str, Any]],
    witnesses: Witnesses,
    seed: int,
    tolerance: float,
) -> Trial:
    """`claimed()` runs the user's formulas, and gives the arguments that `check` would take.

    By default nothing is sampled, and quadrature runs only where the density is not enough.
    """
    try:
        with floating_point_events() as events, aloud():
            arguments = claimed()
        claim = Claim.read(density, **arguments)
    except OUT_OF_RANGE as error:
        numerical = isinstance(error, OverflowError) or bool(events & {"overflow", "underflow"})
        return Trial(group, values, error=error, numerical=numerical)
    inquiry = Inquiry(density, Reference(density, seed), claim, tolerance)
    exact = ["density", "map"] if claim.mode else ["density"]
    try:
        report = examine(inquiry, exact if witnesses is None else witnesses)
        if witnesses is None and report.verdict is Verdict.INCONCLUSIVE:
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
    """The verdict on `subject` over all its `trials`. `failure` is the one to look at, if any."""

    subject: str
    trials: Sequence[Trial]
    failure: Trial | None
    introduction: str
    notes: Sequence[str] = ()

    @property
    def verdict(self) -> Verdict:
        return worst(trial.verdict for trial in self.trials)

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """How many trials of each group got each verdict."""
        found = Counter((trial.group, trial.verdict) for trial in self.trials)
        return {group: {v.value: found[group, v] for v in Verdict} for group, _ in found}

    def blocks(self) -> Sequence[Block]:
        rows = [[group, *counts.values()] for group, counts in self.counts.items()]
        table = Table(["cases", *(verdict.value for verdict in Verdict)], rows)
        if self.failure is None:
            heading = f"{self.subject} holds in all {len(self.trials)} cases"
            return [Heading(heading, self.verdict), *self.notes, table]
        first, *rest = self.failure.messages()
        case = f"{self.introduction} {self.failure.where}."
        return [Heading(first, self.verdict), *rest, case, *self.notes, table]

    def to_dict(self) -> dict[str, Any]:
        failure = self.failure and {
            "values": self.failure.values,
            "messages": self.failure.messages(),
            "report": None if self.failure.report is None else self.failure.report.to_dict(),
        }
        return plain(
            {"verdict": self.verdict, "cases": self.counts, "failure": failure, "notes": self.notes}
        )


def first_failure(trials: Sequence[Trial]) -> Trial | None:
    verdict = worst(trial.verdict for trial in trials)
    return None if verdict is Verdict.AGREES else next(t for t in trials if t.verdict is verdict)
