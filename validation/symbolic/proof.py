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
from bayescheck.validation.algebra.simplify import rewrite
from bayescheck.validation.algebra.tensors import exact
from bayescheck.validation.model.symbols import DATA, NAMED, UNNAMED
from bayescheck.validation.symbolic import families as fam
from bayescheck.validation.symbolic import laws
from bayescheck.validation.symbolic.cases import Instance, Instances, compare
from bayescheck.validation.symbolic.elimination import Derivation, beginning, derive
from bayescheck.validation.symbolic.families import RuleFactor
from bayescheck.validation.symbolic.question import Question
from bayescheck.validation.symbolic.rule import Rule
from bayescheck.validation.symbolic.typed import TypedLine, read
from bayescheck.validation.tolerances import FORMULA_NOISE

_CASES_IF_PROVED, _CASES = 4, 32
_INVERSES = {"Gamma": fam.InverseGamma, "InverseGamma": fam.Gamma}


@dataclass(frozen=True)
class Tested:
    """How many cases the claim `passed`, and the first that it failed, with what went wrong."""

    passed: int = 0
    counterexample: Instance | None = None
    problem: str = ""


class Proof:
    """The typed claim `text`, as an answer to `question`."""

    def __init__(self, question: Question, text: str, seed: int) -> None:
        self.question, self.joint, self.seed = question, question.joint, seed
        joint, in_density = self.joint, set(self.joint.leaves)
        self.statements: list[TypedLine] = read(question, text)  # which may add leaves
        self.factors = [statement.factor for statement in self.statements]
        self.used = joint.used(x for f in self.factors for x in f.parameters.values())
        # How such data follow from the rest is not in the model, so no other case can be made.
        self.outside = [n for n in joint.with_role(DATA) if n in self.used and n not in in_density]
        unmentioned = [n for n in joint.with_role(NAMED) if n not in self.used]
        constants = [n for n in unmentioned if set(joint.axes(n)).isdisjoint(joint.observations)]
        self.held = {*joint.with_role(UNNAMED), *constants, *joint.reading.sizing}
        along = {n for axis in joint.reading.data_axes for n in joint.length(axis).free_symbols}
        self.varied = along & joint.free_lengths(self.held)
        self.kept = {n: size for n, size in joint.sizes.items() if n in along - self.varied}

    @property
    def is_numbers(self) -> bool:
        """Text such as "Beta(8, 4)" is about the model's own data, as a distribution is."""
        parameters = (x for factor in self.factors for x in factor.parameters.values())
        about = {*self.question.variables, *self.held}
        return {str(s) for x in parameters for s in ex.leaves(x) if s.is_Symbol} <= about

    @cached_property
    def rule(self) -> Rule | None:
        """The model's, factorised as the claim is if that can be done."""
        claimed = [factor.variable for factor in self.factors]
        for order in [claimed, None] if claimed[1:] else [claimed]:
            with suppress(NotConjugate):
                rule = Rule(self.question, self.question.derivation(order))
                rule.confirm(self.seed)
                return rule
        return None

    def pairs(self) -> Iterator[tuple[TypedLine, RuleFactor | None]]:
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

    def _same(self, said: TypedLine, true: RuleFactor, name: str) -> bool:
        assert self.rule
        ours = self.rule.derivation.inlined(true.parameters[name])
        theirs = said.factor.parameters[name]
        if isinstance(ours, ex.Array):
            ours, indices = ours.opened()
            theirs = theirs.at(*indices)
            if true.family == fam.Categorical:  # weights are equal if their ratios are
                other = {indices[0]: ex.Index.over(indices[0].length)}
                ours, theirs = (x - x.xreplace(other) for x in (ours, theirs))
        return equal(ours, theirs) or equal(self._pinned(ours), self._pinned(theirs))

    def _pinned(self, x: Expr) -> Expr:
        """With numbers for whatever stays as the model has it."""
        joint = self.joint
        values = {s: v for s, v in joint.own_values(self.held).items() if s not in self.varied}
        evaluate = Evaluation(values)

        def number(part: Expr) -> Expr:
            is_array = isinstance(part, ex.Array) or np.ndim(values.get(part, 0))
            fixed = part.free_symbols and part.free_symbols <= set(values)
            is_number = fixed and not is_array and not ex.free_indices(part)
            return exact(float(evaluate(part))) if is_number else part

        return rewrite(x, number)

    @cached_property
    def evidence(self) -> Tested:
        question, joint, rule = self.question, self.joint, self.rule
        if self.outside or self.is_numbers or not set(question.terms) <= set(joint.reading.graphs):
            return Tested()
        try:
            removed = derive(beginning(joint, question.terms), [question.removed])
        except NotConjugate:
            if question.removed:
                return Tested()
            removed = Derivation(joint, None, [])
        is_read = all(not isinstance(joint.terms[name], str) for name in question.terms)
        rng, passed = stream(self.seed, "formula"), 0
        varied = self.varied if is_read else ()
        # Only the rule can tell that a wide case is unfair, as one with 0.7 trials is.
        cases = Instances(joint, question.terms, varied, self.held, rng, wide=bool(rule))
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
                return Tested(passed, case, problem)
        return Tested(passed)

    def _is_stable(self, factor: RuleFactor, case: Instance, rng: np.random.Generator) -> bool:
        """Whether its parameters keep their digits there, as raw sums of squares may not."""
        plain = case.evaluation({}, factor)
        jittered = Evaluation(plain.values, jitter=rng)
        with suppress(laws.Undefined), np.errstate(invalid="ignore"):
            pairs = zip(*(laws.numbers(factor, e).values() for e in (plain, jittered)), strict=True)
            return not any(np.any(abs(a - b) > FORMULA_NOISE * np.max(abs(a))) for a, b in pairs)
        return False

    def _is_fair(self, cases: Instances, case: Instance) -> bool:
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


def _written_as(said: RuleFactor, true: RuleFactor) -> RuleFactor | None:
    """The model's factor in the claim's family and indices, if it can be put so."""
    values: Sequence[Expr] = [*true.parameters.values()]
    family, power = true.family, true.power
    if family == fam.Wald and said.family == fam.GIG:
        mu, lam = values
        family, values = fam.GIG, [-S.Half, lam / mu**2, lam]
    if said.power == -power and not true.is_truncated:
        if family == fam.GIG:
            values, power = [-values[0], values[2], values[1]], -power
        elif family.name in _INVERSES:
            family, power = _INVERSES[family.name], -power
    if family != said.family or not equal(sp.S(power), said.power):
        return None
    names = [*family.parameters, *[*true.parameters][len(true.family.parameters) :]]
    renamed = dict(zip(true.batch, said.batch, strict=True))
    parameters = {n: x.xreplace(renamed) for n, x in zip(names, values, strict=True)}
    return replace(said, parameters=parameters)
