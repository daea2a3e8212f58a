"""A typed claim: proved or refuted in general, and then checked on the model's own data."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter, Signature
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.inputs.arrays import whole_number
from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConjugate
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.algebra.evaluate import Evaluation
from bayescheck.validation.model.graphs import snapshot
from bayescheck.validation.results.display import Block, Heading, Result, plain
from bayescheck.validation.results.verdict import Verdict
from bayescheck.validation.results.wording import listed
from bayescheck.validation.symbolic import laws, slips
from bayescheck.validation.symbolic.families import RuleFactor
from bayescheck.validation.symbolic.joint import LogJoint
from bayescheck.validation.symbolic.proof import Proof, Tested
from bayescheck.validation.symbolic.question import Names, Question
from bayescheck.validation.symbolic.rule import Rule

type NumericalCheck = Callable[[pm.Model, Any], Result]


@quiet()
def check_typed(
    model: pm.Model,
    text: str,
    numerically: NumericalCheck,
    variable: Names = None,
    integrate_out: Names = None,
    approximate: bool = False,
    seed: int = 0,
) -> "FormulaReport":
    """`numerically(model, claim)` checks a distribution. An `approximate` formula has only that."""
    try:
        joint = LogJoint(snapshot(model))
    except NotConjugate as error:
        raise InputError(f"{error}. Claim a distribution in place of text") from None
    proof = Proof(Question.read(joint, variable, integrate_out), text, whole_number(seed, "seed"))
    evidence = proof.evidence
    if approximate and evidence.counterexample:
        evidence = Tested()
    report = FormulaReport(proof, evidence, numerically, variable is not None)
    report.verdict  # noqa: B018, so that bad input is raised here
    return report


@dataclass(frozen=True, repr=False, eq=False)
class FormulaReport(Result):
    """The verdict on a typed claim. It also has whatever the report on the model's own data has."""

    proof: Proof
    evidence: Tested
    numerically: NumericalCheck
    is_conditional: bool

    @cached_property
    def verdict(self) -> Verdict:
        if self.evidence.counterexample or isinstance(self._own, str):
            return Verdict.DISAGREES
        return self._own.verdict or Verdict.INCONCLUSIVE

    @property
    def proved(self) -> bool:
        """Whether algebra shows that it is the model's rule, for all sizes and values."""
        return bool(self) and self._is_the_rule

    @property
    def rule(self) -> Rule | None:
        return self.proof.rule

    @property
    def counterexample(self) -> dict[str, Any] | None:
        """Data and hyperparameters, by name, at which it is wrong."""
        case = self.evidence.counterexample
        own = self.proof.question.removed + self.proof.question.drawn
        return {n: x for n, x in case.values.items() if n not in own} if case else None

    @property
    def reason(self) -> str:
        return str(self._lines[0])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in vars(type(self)) or isinstance(self._own, str):
            raise AttributeError(name)
        return getattr(self._own, name)

    @property
    def _is_the_rule(self) -> bool:
        return not self.evidence.counterexample and self.proof.by_algebra

    @cached_property
    @quiet()
    def _own(self) -> Result | str:
        """The report on the model's own data, or why the claim gives no distribution there."""
        try:
            report = self._checked(self.proof.factors, {})
        except InputError as problem:
            if self.evidence.counterexample:
                return str(problem)
            if not isinstance(problem, laws.Invalid):
                raise
            of_rule = self._of_rule() if self.rule else None  # the model may have no posterior
            if of_rule is not None and self._is_the_rule:
                return of_rule
            if self.rule and not isinstance(problem, laws.Undefined):
                return str(problem)
            raise InputError(f"with the model's data, {problem}") from None
        return self._of_rule() if not report and self._is_the_rule else report

    def _of_rule(self) -> Result:
        """The rule's own form loses fewer digits, and has no 0/0 for an empty group."""
        assert self.rule
        try:
            return self._checked(self.rule.factors, self.rule.derivation.definitions)
        except laws.Invalid as why:
            raise ImproperPosterior(f"with the model's data there is no posterior: {why}") from None

    def _checked(self, factors: Sequence[RuleFactor], definitions: Mapping[Any, Any]) -> Result:
        question = self.proof.question
        joint, letter, own = question.joint, question.letter, question.drawn
        above = laws.parents(joint, factors, definitions)
        at_data = Evaluation(joint.own_values({*above} - {*joint.free}), definitions)

        def law(factor: RuleFactor, given: Mapping[str, Any]) -> Any:
            shapes = {name: joint.shape(name, joint.sizes) for name in given if name != letter}
            values = {joint.symbol(n): np.reshape(given[n], shape) for n, shape in shapes.items()}
            index = {question.element: given[letter]} if letter else {}
            return laws.distribution(factor, at_data.given(values | index))

        def claim(**held: Any) -> Any:
            found = {}
            for factor in factors:
                earlier = [n for n in laws.parents(joint, [factor], definitions) if n in own]
                given = _taking(earlier, lambda f=factor, **values: law(f, held | values))
                found[factor.variable] = given if earlier else given()
            return found if len(found) > 1 else found.popitem()[1]

        if not self.is_conditional:
            return self.numerically(joint.model, claim())
        held = [name for name in above if name in joint.free and name not in own]
        return self.numerically(joint.model, _taking([*held, letter] if letter else held, claim))

    @cached_property
    @quiet()
    def _lines(self) -> list[Block]:
        if self.evidence.counterexample:
            return [*self._refutation()]
        own, proof = self._own, self.proof
        if isinstance(own, str):
            return [f"with the model's data, {own}", *self._implied()]
        if not self:
            return [getattr(own, "reason", ""), *self._implied()]
        joint = proof.joint
        varied = [*map(str, (n for n in joint.sizes if n in proof.varied))]
        names = proof.used + (self.rule.symbols if self.rule else [])
        varied += [name for name in joint.leaves if name in names and name not in proof.held]
        varied = [name for name in varied if name not in proof.question.variables]
        scope = f" for all {listed(varied, 10)}" if varied else ""
        kept = [f"{n} = {size}" for n, size in proof.kept.items()]
        only = f", with {listed(kept)} only" if kept else ""
        if self.proved:
            return [f"proved{scope}{only}", *self._implied()]
        if self.evidence.passed:
            cases = f"{self.evidence.passed} other cases{only}"
            return [f"it holds here and in {cases}: tested, not proved", *self._implied()]
        why = f", since the density does not use {listed(proof.outside)}" if proof.outside else ""
        return [f"it holds for these data; no other case was tried{why}", *self._implied()]

    def _implied(self) -> list[Block]:
        return ["The model's rule is", *self.rule.blocks()] if self.rule else []

    def _refutation(self) -> Iterator[Block]:
        case = self.evidence.counterexample
        assert case
        found = [*slips.slips(self.proof, case)]
        yield from [symbols for symbols, _ in found] or ["it is not the model's posterior"]
        numbers = next((n for _, n in found if n), self.evidence.problem)
        where = slips.where(self.proof, case)
        at = f"with {where}" if where else "as it stands"
        yield f"For example, {at}: {numbers or 'its density is not proportional to the model’s'}."
        yield from self._implied()
        if isinstance(self._own, str):
            yield f"With the model's data, {self._own}."
        elif self._own:
            yield "It holds for the model's own data, but not in general."

    def details(self) -> list[Block]:
        """The lines below the heading."""
        return self._lines[1:]

    def blocks(self) -> Iterator[Block]:
        yield Heading(self.reason, self.verdict)
        yield from self.details()
        if not isinstance(self._own, str):
            heading, *details = self._own.blocks()
            yield f"With the model's own data: {getattr(heading, 'text', heading)}."
            yield from details

    def to_dict(self) -> dict[str, Any]:
        own = {} if isinstance(self._own, str) else self._own.to_dict()
        general = {
            "verdict": self.verdict,
            "reason": self.reason,
            "proved": self.proved,
            "messages": [str(line).strip() for line in self._lines],
            "cases_passed": self.evidence.passed,
            "counterexample": self.counterexample,
            "rule": self.rule and self.rule.to_dict(),
        }
        return own | plain(general) | {"verdict_on_own_data": own.get("verdict", "disagrees")}


def _taking(names: Sequence[str], function: Callable[..., Any]) -> Callable[..., Any]:
    """A claim's function is given what its arguments name."""

    def named(*values: Any, **more: Any) -> Any:
        return function(**dict(zip(names, values, strict=False)), **more)

    own = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    named.__signature__ = Signature(own)  # type: ignore[attr-defined]
    return named
