"""`check_conditional`: a Gibbs sampler's full conditional, at many values of the others.

Each case first gets the quick test of `steps/identity.py`, and goes to the witnesses if it fails.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import pymc as pm

from bayescheck.inputs.errors import InputError, NotConverged
from bayescheck.inputs.functions import OUT_OF_RANGE, UserFunction
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.checks import repeated
from bayescheck.validation.checks.posterior import Witnesses, read_tolerance
from bayescheck.validation.checks.repeated import Trial, Trials, is_numerical, run_trial
from bayescheck.validation.claims.claim import Claim
from bayescheck.validation.claims.distribution import mistake
from bayescheck.validation.claims.functions import Unnormalised, is_function
from bayescheck.validation.claims.parts import DISTRIBUTION
from bayescheck.validation.model.density import Density
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.results.wording import listed
from bayescheck.validation.steps.block import Indices
from bayescheck.validation.steps.identity import holds_everywhere
from bayescheck.validation.steps.places import Place
from bayescheck.validation.steps.setting import Setting
from bayescheck.validation.steps.step import Step, StepCase
from bayescheck.validation.tolerances import FLOOR

_HOLDS = Finding(DISTRIBUTION, Verdict.AGREES, "log joint − log claim is constant at every point")
_THOROUGH_CASES, _HINT_CASES = 2, 6


@quiet()
def check_conditional(
    model: pm.Model,
    variable: str | Sequence[str],
    claim: Any,
    *,
    integrate_out: str | Sequence[str] | None = None,
    at: Any = None,
    cases: int = 20,
    tolerance: float | None = None,
    witnesses: Witnesses = None,
    seed: int = 0,
) -> Trials:
    """Is `claim` the distribution of `variable` in `model`, given all the others?

    `variable` is a name, a part such as "x[0]" or "B[:, 1]", or a list of these. A letter, as in
    "z[i]", stands for each element or row in turn. A one-to-one Deterministic can be named too.

    `claim` is a function whose arguments name what it needs: variables, letters, Deterministics
    and data. It returns any claim that `check` takes. Or it is text, as for `check`. For a
    collapsed conditional, `integrate_out` names the variables that are not held.

    It is tried in `cases` places, near the posterior and from the prior, or else `at` your own:
    a dict by name, a list of them, or draws, which are thinned to `cases`. `tolerance`, `witnesses`
    and `seed` are as for `check`.

    >>> model = models.normal([1, 3], mu=models.coupled(2, 7), sd=pm.HalfNormal.dist(2))
    >>> bc.check_conditional(model, "mu", lambda sd: stats.norm(2, sd / 3), cases=2).verdict
    'agrees'
    """

    def numerically(model: pm.Model, claim: Any) -> Trials:
        step = Step(Setting(model, cases, at, seed), variable, integrate_out)
        return ClaimedConditional(step, claim, tolerance, witnesses).check()

    if not isinstance(claim, str):
        return numerically(model, claim)
    from bayescheck.validation.checks.typed import check_typed  # SymPy is slow to load

    typed = check_typed(model, claim, numerically, variable, integrate_out, bool(tolerance), seed)
    return cast(Trials, typed)


class ClaimedConditional:
    """The user's `claim` about the target of one `step`."""

    def __init__(
        self, step: Step, claim: Any, tolerance: float | None = None, witnesses: Witnesses = None
    ) -> None:
        self.step, self.claim, self.tolerance = step, claim, read_tolerance(tolerance)
        self.witnesses = witnesses if isinstance(witnesses, str | None) else [*witnesses]
        self.subject = f"the conditional of {step.block}"
        if not step.held and not step.removed:
            problem = "a conditional is of some variables given others; for all, use check"
            raise mistake(step.whole, problem)
        self.function = self._read(claim)

    def _read(self, claim: Any) -> UserFunction:
        step = self.step
        if not isinstance(claim, Unnormalised):
            written = claim if is_function(claim) else lambda: claim
            function = step.function(written, self.subject, step.held)
            if not set(step.reads(function)) & set(step.block.whole):
                return function
        names = ", ".join(piece.name for piece in step.block.pieces)
        raise InputError(
            f"the claim must be a function of variables other than {step.block}; to claim a "
            f"log density, return it: lambda others: lambda {names}: ..."
        )

    def check(self) -> Trials:
        """It stops at the first case that refutes the formula."""
        step, setting = self.step, self.step.setting
        (cases, notes), places = step.cases(), [*setting.places]
        trials, spoilt, refuted = list[Trial](), list[Trial](), False
        cases = cases if step.held else cases[:1]
        for k, case in enumerate(cases):
            thorough = k < _THOROUGH_CASES or case.indices != cases[k - 1].indices
            trial = self._trial(places[case.number], case.indices, k, thorough)
            while _is_spoilt_by_rounding(trial):
                if len(spoilt) >= setting.cases or not (spare := setting.spare(len(spoilt))):
                    trial = replace(trial, numerical=True)
                    break
                spoilt.append(trial)
                places[case.number] = spare
                trial = self._trial(spare, case.indices, k, thorough)
            trials.append(trial)
            refuted = refuted or trial.verdict is Verdict.DISAGREES
            if refuted and not all(trial.error for trial in trials):
                break
        try:
            repeated.require_an_answer(trials + spoilt)
        except InputError as error:
            raise InputError(f"for {self.subject}, {error}") from error

        if len(trials) < len(cases):
            notes.append(f"The check stopped there, at case {len(trials)} of {len(cases)}.")
        if spoilt:
            notes.append(
                f"Cases too extreme for floating point were replaced ({len(spoilt)} of them): "
                f"{spoilt[0].reason}"
            )
        subject = self.subject
        if step.removed:
            subject += f", with {listed(step.removed)} integrated out,"
        introduction = f"This is {subject} given" if step.held else ""
        failure, hints = repeated.first_failure(trials), partial(self._hints, cases, places)
        return Trials(subject, trials, failure, introduction, setting.notes + notes, hints)

    def _answer(self, place: Place, indices: Indices) -> Any:
        if (answer := self.step.call(self.function, place.point, indices)) is None:
            raise InputError("the function returned None, not a distribution")
        return self.step.as_claim(answer, indices)

    def _trial(self, place: Place, indices: Indices, k: int, thorough: bool = False) -> Trial:
        values, target = {**indices, **self.step.shown(place)}, self.step.target(place, indices)
        # The quick test could miss a narrow mode, so where an integral is cheap it is taken once.
        integrate = target.may_hide_modes and target.dimension == 1
        quick = self.witnesses is None and not (integrate and k == 0)
        if quick and self._holds(place, indices, k, thorough):
            return Trial(place.source, values, finding=_HOLDS)
        density, answer = self._density(place, indices), partial(self._answer, place, indices)
        options = self.witnesses, self.step.setting.seed + k, self.tolerance, integrate
        return run_trial(place.source, values, density, lambda: {"claim": answer()}, *options)

    def _holds(self, place: Place, indices: Indices, k: int, thorough: bool = False) -> bool:
        """The quick test. Any fault of the formula shows again before the witnesses."""
        target = self.step.target(place, indices)
        with suppress(*OUT_OF_RANGE):
            law = Claim.read(cast(Density, target), self._answer(place, indices)).laws[DISTRIBUTION]
            if law.up_to_constant and target.has_flat_prior and thorough and k == 0:
                return False  # the witnesses see whether its mass is finite
            return holds_everywhere(target, law, self.step.setting.seed + k, thorough)
        return False

    def _density(self, place: Place, indices: Indices) -> Density:
        """PyMC's sampler and optimiser, and claims about Deterministics, need a model's graph."""
        step, target = self.step, self.step.target(place, indices)
        needs_graph = self.witnesses is not None or bool(self.tolerance)
        with suppress(*OUT_OF_RANGE):
            answer = self._answer(place, indices)
            derived = step.whole.deterministics.keys() - target.shapes
            needs_graph |= isinstance(answer, dict) and not derived.isdisjoint(answer)
        if needs_graph and not step.removed and [*target.shapes] == step.block.whole:
            return Density(step.whole.model, given=target.given)
        return cast(Density, target)

    # What else can be said of a wrong formula. None of it is worked out until it is printed.

    @quiet()
    def _hints(self, cases: Sequence[StepCase], places: Sequence[Place]) -> list[str]:
        return [*self._ignored(cases, places), *self._elements(cases, places)]

    def _ignored(self, cases: Sequence[StepCase], places: Sequence[Place]) -> Iterator[str]:
        """Would the formula be right if what it does not take were integrated out?"""
        step, own = self.step, [piece.free for piece in self.step.block.pieces]
        ignored = [n for n in step.held if n not in (*step.reads(self.function), *own)]
        if not (needed := [n for n in ignored if _depends_on(step, n, cases[0].indices, places)]):
            return
        sample = [*enumerate(cases[:: len(cases) // _HINT_CASES | 1])]  # odd, for both sources
        for names in dict.fromkeys([tuple(needed), tuple(ignored)]):
            removed, texts = [*step.removed, *names], [piece.text for piece in step.block.pieces]
            with suppress(InputError, NotConverged):
                collapsed = ClaimedConditional(Step(step.setting, texts, removed), self.claim)
                trials = (collapsed._trial(places[c.number], c.indices, k) for k, c in sample)
                if all(trial.verdict is Verdict.AGREES for trial in trials):
                    yield (
                        f"The formula is right with {listed(names)} integrated out. If the step is "
                        f"meant to be collapsed, pass integrate_out={removed}."
                    )
                    return
        yield f"The true conditional depends on {listed(needed)}, which the formula does not take."

    def _elements(self, cases: Sequence[StepCase], places: Sequence[Place]) -> Iterator[str]:
        """A slip at the ends of a chain, say, leaves most elements right."""
        holds: dict[str, bool] = {}
        for case in cases if self.step.block.letters else ():
            label = " and ".join(f"{letter} = {value}" for letter, value in case.indices.items())
            if holds.get(label, True):
                holds[label] = self._holds(places[case.number], case.indices, 0)
        failing = [label for label in holds if not holds[label]]
        if 0 < len(failing) <= len(holds) / 2:
            yield f"It held for every element that was tried, except at {listed(failing)}."


def _depends_on(step: Step, name: str, indices: Indices, places: Sequence[Place]) -> bool:
    """Whether the target's shape changes when `name` alone takes its value in another place."""
    target = step.target(places[0], indices)
    probes = points.join([target.start, target.prior_points(8, stream(0, "dependence"))])
    probes = points.join([probes, *(target.picked(place.point) for place in places[1:8])])
    logp = target.logp(probes)
    for other in places[1:4]:
        change = target.with_data({name: other.point[name][0]}).logp(probes) - logp
        mild = np.isfinite(change) & (abs(logp) < abs(logp[0]) + 1e4)
        if mild.any() and np.ptp(change[mild]) > FLOOR * (1 + abs(change[mild]).max()):
            return True
    return False


def _is_spoilt_by_rounding(trial: Trial) -> bool:
    if trial.report is None:
        return trial.numerical or is_numerical(trial.error)
    findings = trial.report.hearing.findings
    return trial.verdict is Verdict.INCONCLUSIVE and any(finding.veto for finding in findings)
