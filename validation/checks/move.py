"""`check_move`: a Metropolis–Hastings acceptance ratio, tested exactly on proposed moves.

The test is detailed balance, α(x → x′) / α(x′ → x) = r, with α = min(1, exp(claimed log ratio)).
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import OUT_OF_RANGE, summary
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points, tolerances
from bayescheck.validation.checks import repeated
from bayescheck.validation.checks.posterior import read_tolerance
from bayescheck.validation.checks.repeated import Trial, Trials, is_numerical
from bayescheck.validation.compare.rounding import LOST_DIGITS, excuse, floating_point_events
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.results.wording import contrast
from bayescheck.validation.steps.block import Indices
from bayescheck.validation.steps.conditional import Conditional
from bayescheck.validation.steps.factors import Miss, factors, named_slip
from bayescheck.validation.steps.involution import Involution
from bayescheck.validation.steps.jump import BrokenMove, Jump, Move
from bayescheck.validation.steps.places import Place
from bayescheck.validation.steps.setting import Setting
from bayescheck.validation.steps.step import Step, StepCase
from bayescheck.validation.tolerances import DEEPEST_EDGE, FLOOR, HIGHEST_FLOOR

_TRIES = 5  # proposals from one place, until one tests the ratio
_ENOUGH_FAILURES = 12  # to name the slip
_SLUGGISH = "It accepts less often than it could, but keeps detailed balance."
_NEVER_ACCEPTED = "the move would never be accepted"
_UNGUARDED = (
    "log_ratio is finite for some proposals that the prior rules out. Those were not tested, and "
    "the sampler must reject them itself."
)


@quiet()
def check_move(
    model: pm.Model,
    variable: str | Sequence[str],
    proposal: Any,
    log_ratio: Callable[..., Any],
    *,
    involution: Callable[..., Any] | None = None,
    active: Callable[..., Any] | None = None,
    integrate_out: str | Sequence[str] | None = None,
    at: Any = None,
    cases: int = 100,
    tolerance: float | None = None,
    seed: int = 0,
) -> Trials:
    """Is `log_ratio` the log acceptance ratio of this Metropolis–Hastings move in `model`?

    `proposal` gives the distribution of the new value of `variable`. `log_ratio` takes that value
    as `new`, which is a dict if several variables move. Their other arguments name the current
    values that they need.

    With an `involution`, `proposal` gives the distribution of auxiliary variables `u` instead: one,
    or a dict of them, or None. `involution(u, ...)` returns `new, u_new`, and `log_ratio` can take
    `u` and `u_new` too. For reversible jump, `active` gives a dict that says, by name, which
    variables or elements exist in the current model.

    `tolerance` is the error to allow in the log ratio. `variable`, `integrate_out`, `at`, `cases`
    and `seed` are as for `check_conditional`.

    >>> model = models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2))
    >>> ratio = lambda new, p: 2 * np.log(new / p) + np.log((1 - new) / (1 - p))
    >>> bc.check_move(model, "p", stats.beta(7, 2), ratio, cases=4).verdict
    'agrees'
    """
    step = Step(Setting(model, cases, at, seed), variable, integrate_out)
    if involution is None and active is not None:
        raise InputError("active= is for a jump between models, which needs an involution")
    move = Involution(step, proposal, involution, active) if involution else Move(step, proposal)
    return _Ratio(move, log_ratio, read_tolerance(tolerance)).check()


class _Untested(Exception):
    """This proposal says nothing of the formula. The message says why."""


class _Ratio:
    def __init__(self, move: Move, log_ratio: Callable[..., Any], tolerance: float) -> None:
        self.move, self.step, self.tolerance = move, move.step, tolerance
        self.function = move.function(log_ratio, "log_ratio", "new")
        self.misses: list[Miss] = []
        self.notes: list[str] = []

    def check(self) -> Trials:
        setting = self.step.setting
        cases, notes = self.step.cases(setting.cases)
        trials, untested = list[Trial](), Counter[str]()
        for k, case in enumerate(cases):
            try:
                trials.append(self._tried(case, stream(setting.seed, "move", k)))
            except _Untested as reason:
                untested[str(reason)] += 1
            failures = [trial for trial in trials if trial.verdict is Verdict.DISAGREES]
            if len(failures) >= _ENOUGH_FAILURES and not all(trial.error for trial in trials):
                notes.append(f"The check stopped at case {k + 1} of {len(cases)}.")
                break
        if trials:
            repeated.require_an_answer(trials)
        if not failures:
            notes += [f"{count} cases tested nothing: {why}." for why, count in untested.items()]
        if not failures and len(trials) < tolerances.LEAST_TESTED * len(cases):
            message = f"too few moves tested the ratio: {untested.most_common(1)[0][0]}"
            doubt = Finding(None, Verdict.INCONCLUSIVE, message)
            trials.append(Trial("untested", {}, finding=doubt))

        failure = repeated.first_failure(trials)
        if failure and failure.finding and (slip := named_slip(self.misses)):
            message = f"log_ratio {slip}: {failure.reason}"
            failure = replace(failure, finding=replace(failure.finding, message=message))
        subject = f"the acceptance ratio for {self.step.block}"
        introduction = "This is the move from" if failures else ""
        notes = [*setting.notes, *notes, *dict.fromkeys(self.notes)]
        return Trials(subject, trials, failure, introduction, notes)

    def _tried(self, case: StepCase, rng: np.random.Generator) -> Trial:
        place = self.step.setting.places[case.number]
        for _ in range(_TRIES - 1):
            with suppress(_Untested):
                return self._trial(place, case.indices, rng)
        return self._trial(place, case.indices, rng)

    def _trial(self, place: Place, indices: Indices, rng: np.random.Generator) -> Trial:
        step, target = self.step, self.step.target(place, indices)
        old, held = points.take(target.start, 0), step.shown(place)
        trial = Trial(place.source, {**indices, **old, **held})
        try:
            with floating_point_events() as events:
                jump = self.move.jump(target, indices, rng)
                new = {f"new {name}": x[1] for name, x in jump.values.items()}
                trial = replace(trial, values={**indices, **old, **new, **held})
                if all(np.array_equal(*ends) for ends in jump.values.values()):
                    raise _Untested("the proposal was the current value")
                events.clear()
                return replace(trial, finding=self._judged(jump, target, indices, events))
        except BrokenMove as reason:
            return replace(trial, finding=Finding(None, Verdict.DISAGREES, str(reason)))
        except OUT_OF_RANGE as error:
            if is_numerical(error) or events & LOST_DIGITS:
                raise _Untested(f"floating point failed, with {summary(error)}") from None
            if isinstance(error, InputError):
                raise InputError(f"{error} (at {trial.where})") from error
            return replace(trial, error=InputError(f"a function raised {summary(error)}"))

    def _claimed(self, jump: Jump, start: int, indices: Indices) -> float:
        """For the move from one end to the other. NaN is a rejection, as `u < NaN` is false."""
        point, new = points.take(jump.ends, [start]), self.move.as_given(jump.values, 1 - start)
        answer = self.step.call(self.function, point, indices, new=new, **jump.extras[start])
        if np.size(answer) != 1 or np.asarray(answer).dtype.kind not in "iuf":
            found = f"shape {np.shape(answer)}" if np.ndim(answer) else repr(answer)
            hint, whole = "", self.step.block.whole
            if len(whole) == 1 and np.shape(answer) == self.step.whole.shapes[whole[0]][:1] != ():
                hint = f'; if each element is accepted by itself, check "{whole[0]}[i]"'
            raise InputError(f"log_ratio returned {found}, but must return one number{hint}")
        return float(np.fmax(np.asarray(answer).item(), -np.inf))

    def _judged(
        self, jump: Jump, target: Conditional, indices: Indices, events: set[str]
    ) -> Finding[None]:
        """`events` collects what floating point signals while the formula runs."""
        if (true := jump.log_ratio) == -np.inf:
            return self._impossible(jump, target, indices)
        claimed = np.array([self._claimed(jump, start, indices) for start in (0, 1)])
        accepted, wanted = np.minimum(claimed, 0), np.minimum([true, -true], 0)
        error = abs(accepted[0] - accepted[1] - true) if accepted.max() > -np.inf else np.inf
        allowed = FLOOR + self.tolerance + tolerances.MARGIN * jump.error
        # One refutation is enough, so after it no small error needs a second look.
        in_doubt = FLOOR < error < tolerances.GROSS and not self.misses
        if in_doubt or abs(true) * FLOOR > 1:
            allowed += tolerances.SAFETY * target.rounding(jump.values).sum()
        if true == np.inf or (error <= allowed and allowed > self.tolerance + HIGHEST_FLOOR):
            raise _Untested("rounding would have hidden a slip")
        if error <= allowed:
            if accepted.max() < -allowed:
                self.notes.append(_SLUGGISH)
            return Finding(None, Verdict.AGREES, "the move is in detailed balance")

        # A formula may saturate, or lose its digits as 1 − p does, where no run could tell.
        misses, chances = abs(accepted - wanted), abs(np.exp(accepted) - np.exp(wanted))
        if np.all((misses <= allowed) | (chances < np.exp(-DEEPEST_EDGE))):
            raise _Untested(_NEVER_ACCEPTED)
        logs = np.array([*jump.terms.values(), sum(jump.terms.values())])
        lowest, highest = tolerances.SUBNORMAL
        blurred = np.any((lowest < logs) & (logs < highest))
        if events & LOST_DIGITS and (blurred or not np.isfinite(claimed).all()):
            raise _Untested("log_ratio overflows or underflows, so write it in logs")
        may_be_excused = in_doubt and not self.tolerance
        if may_be_excused and (cause := excuse(error, target, jump.values, 0, True, [])):
            raise _Untested(f"log_ratio is slightly off, and {cause}")

        parts = factors(jump, target)
        for sign, value in zip((1, -1), claimed, strict=True):
            if value not in (0, -np.inf) and abs(value - sign * true) > allowed:  # 0 is min(0, ·)
                signed = {name: sign * part for name, part in parts.items()}
                self.misses.append(Miss(value - sign * true, signed))
        if misses[1] > misses[0]:
            message = contrast("the log ratio of the reverse move", claimed[1], -true)
        else:
            message = contrast("the log ratio", claimed[0], true)
        return Finding(None, Verdict.DISAGREES, message)

    def _impossible(self, jump: Jump, target: Conditional, indices: Indices) -> Finding[None]:
        """A formula is read on the prior's support, and beyond it may even raise an error."""
        claimed = -np.inf
        with suppress(*OUT_OF_RANGE):
            claimed = self._claimed(jump, 0, indices)
        if claimed <= -DEEPEST_EDGE:
            raise _Untested(_NEVER_ACCEPTED)
        if not target.log_prior(jump.values)[1] > -np.inf:
            self.notes.append(_UNGUARDED)
            raise _Untested(_NEVER_ACCEPTED)
        cause = "the model rules out the new value"
        if jump.log_target_ratio > -np.inf:
            cause = "the reverse move could never be proposed"
        return Finding(None, Verdict.DISAGREES, f"the log ratio is {claimed:.6g}, but {cause}")
