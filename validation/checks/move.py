"""`check_move`: a Metropolis–Hastings acceptance ratio, tested exactly on proposed moves.

The test is detailed balance, α(x → x′) / α(x′ → x) = r, with α = min(1, exp(claimed log ratio)).
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import OUT_OF_RANGE, summary
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.checks.posterior import read_tolerance
from bayescheck.validation.checks.repeated import Trial, Trials, first_failure, is_numerical
from bayescheck.validation.compare.rounding import explainable_errors, floating_point_events
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.results.wording import contrast
from bayescheck.validation.steps.block import Indices
from bayescheck.validation.steps.conditional import Conditional
from bayescheck.validation.steps.factors import Miss, factors, named_slip
from bayescheck.validation.steps.involution import Involution
from bayescheck.validation.steps.jump import BrokenMove, Jump, Proposal
from bayescheck.validation.steps.places import Place
from bayescheck.validation.steps.setting import Setting
from bayescheck.validation.steps.step import Step
from bayescheck.validation.tolerances import (
    DEEPEST_EDGE,
    FLOOR,
    GROSS,
    HIGHEST_FLOOR,
    MARGIN,
    SAFETY,
)

_TRIES = 5  # proposals from one place, until one tests the ratio
_ENOUGH_FAILURES = 12  # to name the slip
_LEAST_TESTED = 0.25  # of the cases
_SUBNORMAL = -760, -690  # the logs of densities that keep only some of their digits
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
    move = (
        Involution(step, proposal, involution, active) if involution else Proposal(step, proposal)
    )
    return _Ratio(move, log_ratio, read_tolerance(tolerance)).check()


class _Untested(Exception):
    """This proposal says nothing of the formula. The message says why."""


class _Ratio:
    def __init__(self, move: Proposal, log_ratio: Callable[..., Any], tolerance: float) -> None:
        self.move, self.step, self.tolerance = move, move.step, tolerance
        self.function = move.function(log_ratio, "log_ratio", "new")
        self.misses: list[Miss] = []
        self.notes: list[str] = []

    def check(self) -> Trials:
        setting = self.step.setting
        (cases, notes), trials, untested = (
            self.step.cases(setting.cases),
            list[Trial](),
            Counter[str](),
        )
        for k, case in enumerate(cases):
            rng = stream(setting.seed, "move", k)
            for _ in range(_TRIES):
                try:
                    trials.append(self._trial(setting.places[case.number], case.indices, rng))
                    break
                except _Untested as reason:
                    why = str(reason)
            else:
                untested[why] += 1
            failures = [trial for trial in trials if trial.verdict is Verdict.DISAGREES]
            if len(failures) >= _ENOUGH_FAILURES and not all(trial.error for trial in trials):
                notes.append(f"The check stopped at case {k + 1} of {len(cases)}.")
                break
        if trials and all(trial.error for trial in trials):
            error = trials[-1].error
            raise InputError(f"{error} (at {trials[-1].where}, as in every case)") from error

        notes += [f"{count} cases tested nothing: {why}." for why, count in untested.items()]
        if not failures and len(trials) < _LEAST_TESTED * len(cases):
            message = f"too few moves tested the ratio: {untested.most_common(1)[0][0]}"
            trials.append(Trial("untested", {}, finding=_finding(Verdict.INCONCLUSIVE, message)))
        failure = first_failure(trials)
        if failure and failure.finding and self.misses and (slip := named_slip(self.misses)):
            message = f"log_ratio {slip}: {failure.reason}"
            failure = replace(failure, finding=replace(failure.finding, message=message))
        subject = f"the acceptance ratio for {self.step.block}"
        introduction = "This is the move from" if failure and failure.values else ""
        notes = [*setting.notes, *notes, *dict.fromkeys(self.notes)]
        return Trials(subject, trials, failure, introduction, notes)

    def _trial(self, place: Place, indices: Indices, rng: np.random.Generator) -> Trial:
        step, target = self.step, self.step.target(place, indices)
        moving = [piece.free for piece in step.block.pieces]
        values = step.shown(place, indices, [*moving, *step.held])
        try:
            with floating_point_events() as events:
                jump = self.move.jump(target, indices, rng)
            values = {**indices, **points.take(jump.values, 0)}
            values |= {f"new {name}": x[1] for name, x in jump.values.items()}
            values |= {
                n: x for n, x in step.shown(place, indices, step.held).items() if n not in values
            }
            return Trial(place.source, values, finding=self._judged(jump, target, indices))
        except BrokenMove as reason:
            return Trial(place.source, values, finding=_finding(Verdict.DISAGREES, str(reason)))
        except OUT_OF_RANGE as error:
            if is_numerical(error) or (not isinstance(error, InputError) and "overflow" in events):
                raise _Untested(f"floating point failed, with {summary(error)}") from None
            return Trial(place.source, values, error=error)

    def _claimed(self, jump: Jump, start: int, indices: Indices) -> float:
        """For the move from one end to the other. NaN is a rejection, as `u < NaN` is false."""
        point, new = points.take(jump.ends, [start]), self.move.as_given(jump.values, 1 - start)
        answer = self.step.call(self.function, point, indices, new=new, **jump.extras[start])
        if np.size(answer) != 1 or np.asarray(answer).dtype.kind not in "iuf":
            found = f"shape {np.shape(answer)}" if np.ndim(answer) else repr(answer)
            raise InputError(f"log_ratio returned {found}, but must return one number")
        return float(np.fmax(np.asarray(answer).item(), -np.inf))

    def _judged(self, jump: Jump, target: Conditional, indices: Indices) -> Finding[None]:
        if (true := jump.log_ratio) == -np.inf:
            return self._judged_impossible(jump, target, indices)
        with floating_point_events() as events:
            claimed = np.array([self._claimed(jump, start, indices) for start in (0, 1)])
        accepted, wanted = np.minimum(claimed, 0), np.minimum([true, -true], 0)
        error = float(
            np.nan_to_num(abs(accepted[0] - accepted[1] - true), nan=np.inf, posinf=np.inf)
        )
        allowed = FLOOR + self.tolerance + MARGIN * jump.error
        in_doubt = FLOOR < error < GROSS and not self.misses  # it takes one refutation only
        if in_doubt or abs(true) * FLOOR > 1:
            allowed += SAFETY * target.rounding(jump.values).sum()
        if not np.isfinite(true) or (error <= allowed and allowed > self.tolerance + HIGHEST_FLOOR):
            raise _Untested("rounding would have hidden a slip")
        if error <= allowed:
            if accepted.max() < -allowed:
                self.notes.append(
                    "It accepts less often than it could, but keeps detailed balance."
                )
            return _finding(Verdict.AGREES, "the move is in detailed balance")

        # A formula may saturate where nothing would be accepted, or lose its digits.
        if np.all(
            (abs(accepted - wanted) <= allowed) | (np.maximum(accepted, wanted) < -DEEPEST_EDGE)
        ):
            raise _Untested(_NEVER_ACCEPTED)
        logs = np.array([*jump.terms.values(), sum(jump.terms.values())])
        blurred = np.any((_SUBNORMAL[0] < logs) & (logs < _SUBNORMAL[1]))
        if events & {"overflow", "underflow"} and (blurred or not np.isfinite(claimed).all()):
            raise _Untested("log_ratio overflows or underflows, so write it in logs")
        if in_doubt and not self.tolerance:
            for cause, most in explainable_errors(target, jump.values, 0, True, []).items():
                if error <= most:
                    raise _Untested(f"log_ratio is off by {error:.2g}, and {cause}")

        logs_of = factors(jump, target)
        for sign, value in zip((1, -1), claimed, strict=True):
            if value not in (0, -np.inf) and abs(value - sign * true) > allowed:  # 0 is min(0, ·)
                self.misses.append(
                    Miss(value - sign * true, {n: sign * x for n, x in logs_of.items()})
                )
        back = bool(abs(accepted[1] - wanted[1]) > abs(accepted[0] - wanted[0]))
        what = "the log ratio" + back * " of the reverse move"
        return _finding(
            Verdict.DISAGREES, contrast(what, claimed[int(back)], -true if back else true)
        )

    def _judged_impossible(
        self, jump: Jump, target: Conditional, indices: Indices
    ) -> Finding[None]:
        """A formula is read on the prior's support, and beyond it may even raise an error."""
        priors = (term for name, term in jump.terms.items() if name in target.shapes)
        in_prior = target.log_prior(jump.values)[1] > -np.inf and all(
            t[1] > -np.inf for t in priors
        )
        try:
            claimed = self._claimed(jump, 0, indices)
        except OUT_OF_RANGE as error:
            if isinstance(error, InputError):
                raise
            claimed = -np.inf
        if claimed > -DEEPEST_EDGE and in_prior:
            cause = "the model rules out the new value"
            if jump.log_target_ratio > -np.inf:
                cause = "the reverse move could never be proposed"
            return _finding(Verdict.DISAGREES, f"the log ratio is {claimed:.6g}, but {cause}")
        self.notes += [_UNGUARDED] * (claimed > -DEEPEST_EDGE)
        raise _Untested(_NEVER_ACCEPTED)


def _finding(verdict: Verdict, message: str) -> Finding[None]:
    return Finding(None, verdict, message)
