"""Which q each function is tried at, and the verdict on all of them.

Half are *reached*: sweeps of the user's updates made them, from starts far apart. The others have
every parameter varied. A formula may have been simplified by what the updates make true, so one
that fails only at the others is in doubt, and not refuted.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bayescheck.inputs.errors import InputError, NotConverged
from bayescheck.validation import points
from bayescheck.validation.compare.rounding import excuse
from bayescheck.validation.results.verdict import Verdict
from bayescheck.validation.tolerances import GROSS
from bayescheck.validation.variational import bound
from bayescheck.validation.variational.algorithm import Algorithm, Call, CallFailed, Q
from bayescheck.validation.variational.expectation import Terms
from bayescheck.validation.variational.factors import QFactor
from bayescheck.validation.variational.judging import Judgement, unknown
from bayescheck.validation.variational.maxima import check_maximum
from bayescheck.validation.variational.updates import check_update


@dataclass
class Runs:
    """`cases` holds what was found of each function, by its subject."""

    joint: Terms
    algorithm: Algorithm
    tolerance: float
    cases: dict[str, list[Judgement]] = field(default_factory=dict)
    constant: float | None = None  # by which the ELBO is too high

    def run(self, starts: int, anywhere: bool) -> None:
        """A fault on the way from the user's own start is theirs to mend, so it is raised."""
        algorithm, reached, others = self.algorithm, list[Q](), list[Q]()
        first = algorithm.sweep(algorithm.start)[1]
        self._require_the_whole_support(first)
        midway = dict[str, list[Q]]()  # by the update that has just been made
        self.cases = {update.subject: [] for update in algorithm.updates}
        for run in range(starts):
            try:
                swept = algorithm.sweep(algorithm.varied(first))[1] if run else first
                steps, _ = algorithm.sweep(swept)
            except (CallFailed, NotConverged):
                if not run:
                    raise
            else:
                reached.append(swept)
                for subject, q in {s.update.subject: s.after for s in steps}.items():
                    midway.setdefault(subject, []).append(q)
                for step in steps:
                    self._add(step.update.subject, True, partial(self._of_step, step))
            others += [algorithm.varied(first)] if anywhere else []
        for q in others:
            for update in algorithm.updates:
                try:
                    for step in algorithm.steps(update, q):
                        self._add(update.subject, False, partial(self._of_step, step))
                except (CallFailed, NotConverged) as error:
                    self.cases[update.subject].append(_unanswered(update.subject, False, error))
        if algorithm.bound:
            algorithm.elbo(first)
            self._of_bound([(q, q in reached or not algorithm.updates) for q in reached + others])
            for subject in [*midway][:-1]:
                self._spare_the_bound(subject, midway[subject])

    def _require_the_whole_support(self, q: Q) -> None:
        density, x = self.joint.density, self.joint.typical([*q.factors.values()])
        point = points.unflatten(x, density.shapes)
        is_allowed = np.isfinite(sum(density.terms(point).values()))
        if np.any(is_allowed & (density.logp(point) == -np.inf)):
            raise InputError(
                "a transform, such as an ordering, rules out values to which q gives mass: leave "
                "it out of the model"
            )

    def _add(self, subject: str, reached: bool, check: Callable[[], Judgement]) -> None:
        """Once a function is refuted where it is used, nothing more can change its verdict."""
        cases = self.cases[subject]
        if not any(case.reached and case.verdict is Verdict.DISAGREES for case in cases):
            cases.append(replace(check(), reached=reached))

    def _of_step(self, step: Call) -> Judgement:
        check = check_maximum if step.answer.is_point_mass else check_update
        outcome = check(step, self.joint, self.tolerance, self.algorithm.rng)
        outcome = replace(outcome, q=step.before.laws)
        return self._doubted(outcome, [step.answer, *step.others], of_constant=False)

    def _of_bound(self, places: Sequence[tuple[Q, bool]]) -> None:
        answered, claimed, failed = [], [], []
        for q, reached in places:
            try:
                claimed.append(self.algorithm.elbo(q))
                answered.append((q, reached))
            except CallFailed as error:
                failed.append(_unanswered(bound.SUBJECT, reached, error))
        check = self._bound_check([q for q, _ in answered], claimed)
        self.constant, self.cases[bound.SUBJECT] = check.constant, failed
        for (q, reached), outcome in zip(answered, check.outcomes(), strict=True):
            doubted = partial(self._doubted, outcome, [*q.factors.values()], of_constant=True)
            self._add(bound.SUBJECT, reached, doubted)

    def _bound_check(self, places: Sequence[Q], claimed: Sequence[float]) -> bound.BoundCheck:
        true = [bound.Bound(self.joint, self.algorithm, q) for q in places]
        return bound.BoundCheck(self.joint, self.algorithm, claimed, true, self.tolerance)

    def _spare_the_bound(self, update: str, places: Sequence[Q]) -> None:
        """A bound may be meant for the middle of a sweep, as EM's log likelihood is."""
        outcome, up_to_constant = weigh(self.cases[bound.SUBJECT]), self.algorithm.up_to_constant
        if outcome.verdict is not Verdict.DISAGREES:
            return
        try:
            check = self._bound_check(places, [*map(self.algorithm.elbo, places)])
        except CallFailed:
            return
        is_telling = not up_to_constant or np.ptp(check.claimed) > GROSS
        if is_telling and all(f.verdict is Verdict.AGREES for f in check.findings(up_to_constant)):
            why = (
                f"{bound.SUBJECT} holds just after {update}, but not after a whole sweep "
                f"({outcome.finding.message}). If it is meant for that place, put that update "
                "last and pass anywhere=False"
            )
            self.cases[bound.SUBJECT] = [outcome.in_doubt(why, veto=True)]

    def _doubted(self, outcome: Judgement, factors: list[QFactor], of_constant: bool) -> Judgement:
        """A refutation is withdrawn if a right formula could have lost that many digits."""
        finding, density = outcome.finding, self.joint.density
        is_small = finding.measured < GROSS and not self.tolerance
        if finding.verdict is not Verdict.DISAGREES or not is_small:
            return outcome
        typical = points.unflatten(self.joint.typical(factors), density.shapes)
        inversion = max((b.inversion_error for factor in factors for b in factor.blocks), default=0)
        cause = excuse(finding.measured, density, typical, inversion, of_constant, [])
        return outcome.in_doubt(f"{cause}: {finding.message}", veto=True) if cause else outcome


def _unanswered(subject: str, reached: bool, error: Exception) -> Judgement:
    excused = not isinstance(error, CallFailed) or error.numerical
    finding = unknown(subject, f"at a q of our making, {error}", veto=not excused)
    return Judgement(finding, reached=reached)


def weigh(cases: Sequence[Judgement]) -> Judgement:
    """The outcome that speaks for all the cases of one function."""
    reached = {case.verdict for case in cases if case.reached}
    refuted = [case for case in cases if case.verdict is Verdict.DISAGREES]
    if refuted and (Verdict.DISAGREES in reached or Verdict.AGREES not in reached):
        return max(refuted, key=lambda case: case.reached)
    if vetoed := [case for case in cases if case.finding.veto]:
        return vetoed[0]
    if refuted:
        finding = refuted[0].finding
        return refuted[0].in_doubt(
            f"{finding.part} holds after a sweep of the updates, but not at every q "
            f"({finding.message}). If it was simplified for that use, pass anywhere=False"
        )
    # The rest were too extreme to be worked out, or gave mass to values that the model rules out.
    agreeing = [case for case in cases if case.verdict is Verdict.AGREES]
    if 2 * len(agreeing) > len(cases) or reached == {Verdict.AGREES}:
        return max(agreeing, key=lambda case: case.finding.measured)
    doubts = (case for case in cases if case.verdict is Verdict.INCONCLUSIVE)
    return max(doubts, key=lambda case: np.nan_to_num(case.finding.resolution))
