"""Is a typed claim the model's rule? Algebra can prove it; only a counterexample can refute it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp
from sympy import Expr, S

from bayescheck.inputs.errors import NotConjugate
from bayescheck.inputs.seeds import stream
from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.evaluate import Evaluation
from bayescheck.validation.algebra.normal_form import equal
from bayescheck.validation.algebra.tensors import exact
from bayescheck.validation.model.symbols import DATA, NAMED
from bayescheck.validation.symbolic import families as fam
from bayescheck.validation.symbolic import laws
from bayescheck.validation.symbolic.cases import Case, Cases, compare, fixed_lengths, unnamed
from bayescheck.validation.symbolic.elimination import Derivation, derive, log_joint
from bayescheck.validation.symbolic.families import Factor
from bayescheck.validation.symbolic.question import Question
from bayescheck.validation.symbolic.rule import Rule
from bayescheck.validation.symbolic.typed import Statement, read
from bayescheck.validation.tolerances import FORMULA_NOISE

_CASES_IF_PROVED, _CASES = 4, 32
_INVERSES = {"Gamma": fam.INVERSE_GAMMA, "InverseGamma": fam.GAMMA}


@dataclass(frozen=True)
class Evidence:
    """How many cases the claim `passed`, and the first that it failed, with what went wrong."""

    passed: int = 0
    counterexample: Case | None = None
    problem: str = ""


class Proof:
    """The typed claim `text`, as an answer to `question`."""

    def __init__(self, question: Question, text: str, seed: int) -> None:
        self.question, self.joint, self.seed = question, question.joint, seed
        in_density = set(self.joint.leaves)
        self.statements: list[Statement] = read(question, text)
        self.factors = [statement.factor for statement in self.statements]
        self.used = self.joint.used(x for f in self.factors for x in f.parameters.values())
        leaves = self.joint.leaves
        # How such data follow from the rest is not in the model, so no other case can be made.
        self.outside = [n for n in self.used if n not in in_density and leaves[n].role == DATA]
        unmentioned = [n for n, leaf in leaves.items() if leaf.role == NAMED and n not in self.used]
        self.held = [*unnamed(self.joint), *(n for n in unmentioned if not self._is_data(n))]
        self.held += sorted(self.joint.reading.sizing - set(self.held))
        along = {
            n for axis in self.joint.reading.data_axes for n in self.joint.length(axis).free_symbols
        }
        self.varied = (along & set(self.joint.sizes)) - fixed_lengths(self.joint, self.held)
        self.kept = {n: size for n, size in self.joint.sizes.items() if n in along - self.varied}

    @property
    def is_numbers(self) -> bool:
        """Text such as "Beta(8, 4)" is about the model's own data, as a distribution is."""
        parameters = (x for factor in self.factors for x in factor.parameters.values())
        about = {*self.question.variables, *self.held}
        return {str(s) for x in parameters for s in ex.leaves(x) if s.is_Symbol} <= about

    def _is_data(self, name: str) -> bool:
        return bool(set(self.joint.axes(name)) & set(self.joint.observations))

    @cached_property
    def rule(self) -> Rule | None:
        """The model's, factorised as the claim is if that can be done."""
        for order in ([f.variable for f in self.factors], None)[: len(self.factors)]:
            with suppress(NotConjugate):
                rule = Rule(self.question, self.question.derivation(order))
                rule.confirm(self.seed)
                return rule
        return None

    def pairs(self) -> Iterator[tuple[Statement, Factor | None]]:
        """Each statement beside the model's factor, if that is in the same family."""
        true = {factor.variable: factor for factor in self.rule.factors} if self.rule else {}
        for statement in self.statements:
            found = true.get(statement.factor.variable)
            yield statement, found and _written_as(statement.factor, found)

    @cached_property
    def by_algebra(self) -> bool:
        return all(
            true is not None
            and set(true.parameters) == set(said.factor.parameters)
            and all(self._same(said, true, name) for name in true.parameters)
            for said, true in self.pairs()
        )

    def _same(self, said: Statement, true: Factor, name: str) -> bool:
        assert self.rule
        ours = self.rule.derivation.inlined(true.parameters[name])
        theirs = said.factor.parameters[name]
        if isinstance(ours, ex.Array):
            ours, indices = ours.opened()
            theirs = theirs.at(*indices)
            if true.family is fam.CATEGORICAL:  # weights are equal if their ratios are
                other = {indices[0]: ex.Index.over(indices[0].length)}
                ours, theirs = (x - x.xreplace(other) for x in (ours, theirs))
        return equal(ours, theirs) or equal(self._pinned(ours), self._pinned(theirs))

    def _pinned(self, x: Expr) -> Expr:
        """With numbers for whatever stays as the model has it."""
        joint = self.joint
        values = {s: v for s, v in joint.own_values(self.held).items() if s not in self.varied}
        evaluate = Evaluation(values)

        def number(part: Expr) -> Expr:
            is_array = part.is_Symbol and np.ndim(values.get(part, 0))
            fixed = part.free_symbols and part.free_symbols <= set(values)
            if (
                fixed
                and not is_array
                and not ex.free_indices(part)
                and not isinstance(part, ex.Array)
            ):
                return exact(float(evaluate(part)))
            return part

        return ex.rewrite(x, number)

    @cached_property
    def evidence(self) -> Evidence:
        question, joint, rule = self.question, self.joint, self.rule
        if self.outside or self.is_numbers or not set(question.terms) <= set(joint.reading.graphs):
            return Evidence()
        try:
            start = Derivation(joint, log_joint(joint, question.terms), joint.conditions)
            removed = derive(start, [question.removed])
        except NotConjugate:
            if question.removed:
                return Evidence()
            removed = Derivation(joint, None, [])
        is_read = all(not isinstance(joint.terms[name], str) for name in question.terms)
        rng, passed = stream(self.seed, "formula"), 0
        varied = self.varied if is_read else ()
        # Only the rule can tell that a wide case is unfair, as one with 0.7 trials is.
        cases = Cases(joint, question.terms, varied, self.held, rng, wide=bool(rule))
        for case in cases.take(_CASES_IF_PROVED if self.by_algebra else _CASES):
            problem = ""
            try:
                found = compare(cases, case, [*self.factors, *removed.factors], removed.definitions)
            except laws.Undefined:
                continue
            except laws.Invalid as error:
                found, problem = None, str(error)
            if found and found.holds:
                passed += 1
            elif (found or (problem and rule)) and self._is_fair(cases, case):
                return Evidence(passed, case, problem)
        return Evidence(passed)

    def _is_stable(self, factor: Factor, case: Case, rng: np.random.Generator) -> bool:
        """Whether its parameters keep their digits there, as raw sums of squares may not."""
        plain = case.evaluation({}, factor)
        jittered = Evaluation(plain.values, jitter=rng)
        with suppress(laws.Undefined), np.errstate(invalid="ignore"):
            pairs = zip(*(laws.numbers(factor, e).values() for e in (plain, jittered)), strict=True)
            return not any(np.any(abs(a - b) > FORMULA_NOISE * np.max(abs(a))) for a, b in pairs)
        return False

    def _is_fair(self, cases: Cases, case: Case) -> bool:
        """A case counts against the claim only if rounding is no cause, and the rule passes it."""
        if not all(self._is_stable(factor, case, cases.rng) for factor in self.factors):
            return False
        if not self.rule:
            return True
        derivation = self.rule.derivation
        with suppress(laws.Invalid):
            found = compare(cases, case, derivation.factors, derivation.definitions)
            return bool(found and found.holds)
        return False


def _written_as(said: Factor, true: Factor) -> Factor | None:
    """The model's factor in the claim's family and indices, if it can be put so."""
    values: Sequence[Expr] = [*true.parameters.values()]
    family, power = true.family, true.power
    if family is fam.WALD and said.family is fam.GIG:
        mu, lam = values
        family, values = fam.GIG, [-S.Half, lam / mu**2, lam]
    if said.power == -power and not true.is_truncated:
        if family is fam.GIG:
            values, power = [-values[0], values[2], values[1]], -power
        elif family.name in _INVERSES:
            family, power = _INVERSES[family.name], -power
    if family is not said.family or not equal(sp.S(power), said.power):
        return None
    names = [*family.parameters, *[*true.parameters][len(true.family.parameters) :]]
    renamed = dict(zip(true.batch, said.batch, strict=True))
    parameters = {n: x.xreplace(renamed) for n, x in zip(names, values, strict=True)}
    return replace(said, parameters=parameters)
