"""`check_rule`: try a derivation on many cases, and shrink the first that fails."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.inputs.arrays import whole_number
from bayescheck.inputs.errors import ImproperPosterior, InputError
from bayescheck.inputs.functions import UserFunction
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.seeds import stream
from bayescheck.validation.checks.posterior import Witnesses, read_tolerance
from bayescheck.validation.checks.repeated import (
    Trial,
    Trials,
    first_failure,
    require_an_answer,
    run_trial,
)
from bayescheck.validation.checks.rule_cases import DATA, Cases, Values, apply
from bayescheck.validation.model import graphs
from bayescheck.validation.model.density import Density
from bayescheck.validation.reference.reference import Reference
from bayescheck.validation.results.verdict import Verdict

type Formula = Callable[..., Any]


@quiet()
def check_rule(
    model: Callable[..., pm.Model],
    claim: Formula | None = None,
    hyperparameters: Mapping[str, Any] | None = None,
    *,
    marginals: Formula | None = None,
    mode: Formula | None = None,
    mean: Formula | None = None,
    log_evidence: Formula | None = None,
    data: Formula | None = None,
    sizes: Iterable[int] = (0, 1, 2, 3, 5, 10, 30, 100),
    cases: int = 100,
    tolerance: float | None = None,
    witnesses: Witnesses = None,
    seed: int = 0,
) -> Trials:
    """Is `claim(data, **values)` always the posterior of `model(data, **values)`?

    `marginals`, `mode`, `mean` and `log_evidence` are functions of the same kind. Each value in
    `hyperparameters` is a range `(low, high)`, a list to choose from, a SciPy distribution, a
    function of `n` and `rng`, or a constant. Data sets of each of the `sizes` are simulated from
    the model, or made by `data(n, rng)`. The result's `.failure` is the smallest case that fails.

    `cases` is how many to try in all. `tolerance`, `witnesses` and `seed` are as for `check`.

    >>> model = lambda data, a: models.bernoulli(data, prior=pm.Beta.dist(a, 2))
    >>> rule = lambda data, a: stats.beta(a + sum(data), 2 + len(data) - sum(data))
    >>> bc.check_rule(model, rule, {"a": (2, 9)}, sizes=[3], cases=2).verdict
    'agrees'
    """
    given = {"claim": claim, "marginals": marginals, "mode": mode, "mean": mean}
    given["log_evidence"] = log_evidence
    drawn = Cases(model, {} if hyperparameters is None else hyperparameters, data)
    formulas = {part: drawn.formula(f, part) for part, f in given.items() if f is not None}
    drawn.require_all_taken(formulas.values())
    if not formulas:
        raise InputError("a rule needs a claim, marginals, a mode, a mean or a log evidence")
    sizes = sorted({whole_number(n, "sizes") for n in sizes})
    if not 0 < len(sizes) <= whole_number(cases, "cases"):
        raise InputError(
            f"cases is {cases} and sizes is {sizes}: each size needs at least one case"
        )

    rule = _Rule(drawn, formulas, witnesses, seed, read_tolerance(tolerance))
    plan = sorted((sizes[i % len(sizes)], i) for i in range(cases))
    tried = {(n, i): trial for n, i in plan if (trial := rule.attempt(n, i))}
    if not tried:
        raise ImproperPosterior("the posterior has infinite mass in every case: try larger sizes")
    trials = [*tried.values()]
    require_an_answer(trials)

    notes = []
    if left_out := sorted({n for n, i in plan if (n, i) not in tried}):
        at = ", ".join(map(str, left_out))
        notes.append(f"Cases with no proper posterior were left out, at n = {at}.")
    failure = first_failure(trials)
    if failure and failure.verdict is Verdict.DISAGREES:
        n, i = next(key for key, trial in tried.items() if trial is failure)
        failure = rule.simplest(rule.shortest(failure, i, max([-1, *sizes[: sizes.index(n)]]), n))
        notes += rule.escapes(failure)
    introduction = f"The smallest such case has {failure.group}:" if failure else ""
    explain = partial(rule.general_formula, failure.values) if failure else list
    return Trials("the rule", trials, failure, introduction, notes, explain)


@dataclass(frozen=True)
class _Rule:
    cases: Cases
    formulas: Mapping[str, UserFunction]
    witnesses: Witnesses
    seed: int
    tolerance: float

    def attempt(self, n: int, index: int) -> Trial | None:
        return self.at(f"n = {n}", self.cases.draw(n, stream(self.seed, "rule", index)))

    def at(self, group: str, values: Values) -> Trial | None:
        """None where there is no posterior to be right about."""
        density = Density(apply(self.cases.model, values))

        def claimed() -> dict[str, Any]:
            answers = {part: apply(formula, values) for part, formula in self.formulas.items()}
            if silent := [part for part, answer in answers.items() if answer is None]:
                raise InputError(f"the function for {silent[0]} returned None")
            return answers

        try:
            trial = run_trial(
                group, values, density, claimed, self.witnesses, self.seed, self.tolerance
            )
            if trial.error and density.has_flat_prior and not Reference(density).closed_form:
                return None
        except ImproperPosterior:
            return None
        return trial

    def shortest(self, failure: Trial, index: int, holds_at: int, fails_at: int) -> Trial:
        """Bisect the sizes between one that held and one that failed."""
        while 0 <= holds_at < fails_at - 1:
            n = (holds_at + fails_at) // 2
            trial = self.attempt(n, index)
            if trial and trial.verdict is Verdict.DISAGREES:
                failure, fails_at = trial, n
            else:
                holds_at = n
        return failure

    def simplest(self, failure: Trial) -> Trial:
        """Give each value the fewest digits with which it fails in the same way."""
        for name in [*self.cases.ranges, DATA]:
            for simpler in self._simpler(name, failure.values[name]):
                trial = self._varied(failure, name, simpler)
                same = trial and (trial.error is None) == (failure.error is None)
                if trial and same and trial.verdict is Verdict.DISAGREES:
                    failure = trial
                    break
        return failure

    @quiet()
    def general_formula(self, values: Mapping[str, Any]) -> list[str]:
        """The model's rule, with the hyperparameters by name if the model takes symbols."""
        from bayescheck.validation.symbolic.rule import derive_rule  # SymPy is slow to load

        named = {n: x if n == DATA else graphs.named_constant(x, n) for n, x in values.items()}
        for given, lead in (named, "In general"), ({**values}, "With that case's hyperparameters"):
            with suppress(Exception):  # the verdict stands without its explanation
                rule = derive_rule(apply(self.cases.model, given), seed=self.seed)
                return [f"{lead}, the model's rule is", *map(str, rule.blocks())]
        return []

    def escapes(self, failure: Trial) -> Iterator[str]:
        """The special values that would have hidden the slip."""
        for name in self.cases.ranges:
            for special in (0.0, 1.0):
                trial = self.cases.allows(name, special) and self._varied(failure, name, special)
                if trial and trial.verdict is Verdict.AGREES:
                    yield f"This case passes if {name} is {special:g}."

    def _simpler(self, name: str, value: Any) -> Iterator[Any]:
        if name != DATA and isinstance(self.cases.ranges[name], tuple):
            candidates = [0.0, 1.0, 2.0, *(float(f"{value:.{digits}g}") for digits in (1, 2, 3))]
            yield from (c for c in candidates if self.cases.allows(name, c))
        elif name == DATA and isinstance(value, np.ndarray) and value.dtype.kind == "f":
            for digits in (1, 2, 3):
                yield np.reshape([float(f"{x:.{digits}g}") for x in value.flat], value.shape)

    def _varied(self, trial: Trial, name: str, value: Any) -> Trial | None:
        try:
            return self.at(trial.group, {**trial.values, name: value})
        except (ValueError, ArithmeticError):  # the model does not allow the simpler value
            return None
