"""`derive_rule`: a model's posterior as a formula, for all sizes, data and hyperparameters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike

from bayescheck.inputs.arrays import whole_number
from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConjugate
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.seeds import stream
from bayescheck.validation.conjugacy.closed_form import ClosedForm
from bayescheck.validation.model.symbols import UNNAMED
from bayescheck.validation.results.display import Block, Displayable, cell, plain
from bayescheck.validation.results.labels import Coords
from bayescheck.validation.symbolic import arguments, evidence, laws, source, writing
from bayescheck.validation.symbolic.cases import Instances, compare
from bayescheck.validation.symbolic.elimination import Derivation
from bayescheck.validation.symbolic.evidence import LogProbability
from bayescheck.validation.symbolic.families import RuleFactor
from bayescheck.validation.symbolic.joint import LogJoint
from bayescheck.validation.symbolic.question import Names, Question
from bayescheck.validation.symbolic.writing import Formula, Steps

_CONFIRMATIONS, _MOST_CASES = 3, 8


@quiet()
def derive_rule(
    model: pm.Model, variable: Names = None, *, integrate_out: Names = None, seed: int = 0
) -> "Rule":
    """The posterior of `model` as a formula, or `NotConjugate`, naming the term in the way.

    Its symbols are the model's variables, its `pm.Data` and observed names, and its lengths.
    With `variable`, a name or a list, it is a full conditional; "z[i]" is one element given the
    others. `integrate_out` names variables to collapse. Before it is returned, the rule is held
    to PyMC's log density at other sizes and values, which `seed` chooses.

    >>> print(bc.derive_rule(models.poisson([4, 5], prior=pm.Gamma.dist(2, 3))))
    lam ~ Gamma(shape = shape + Σᵢ yᵢ, rate = rate + n)
    """
    question = Question.read(LogJoint(model), variable, integrate_out)
    rule = Rule(question, question.derivation())
    rule.confirm(whole_number(seed, "seed"))
    return rule


@dataclass(frozen=True, repr=False, eq=False)
class Rule(Displayable):
    """A posterior as a formula. Call it with other data or hyperparameters for numbers.

    >>> rule = bc.derive_rule(models.poisson([4, 5], prior=pm.Gamma.dist(2, 3)))
    >>> rule.family, rule.parameters["rate"]
    ('Gamma', rate + n)
    >>> print(rule(y=[1, 0, 6], rate=1.5).mean())
    2.0
    """

    question: Question
    derivation: Derivation

    @property
    def factors(self) -> list[RuleFactor]:
        return self.derivation.factors[: len(self.question.variables)]

    @property
    def family(self) -> Any:
        """The family's name; for several variables, a dict by variable."""
        return self._by_variable(lambda factor: factor.family_name)

    @property
    def parameters(self) -> dict[str, Any]:
        """A `Formula` for each; for several variables, a dict of those by variable."""
        return self._by_variable(self._parameters)

    @property
    def symbols(self) -> list[str]:
        """The data, hyperparameters and other variables that it depends on."""
        used = laws.parents(self._joint, self.factors, self.derivation.definitions)
        return [name for name in used if name not in self.question.drawn]

    @cached_property
    def steps(self) -> Steps:
        """The log joint, the terms in each variable, and the family that they match."""
        return writing.steps(self.derivation, self.question.terms, self.question.is_whole)

    @cached_property
    def log_evidence(self) -> LogProbability | None:
        """log p(data), if it has a closed form."""
        return evidence.log_evidence(self.derivation) if self.question.is_whole else None

    @cached_property
    @quiet()
    def predictive(self) -> LogProbability | None:
        """log p(one more observation | data), if it has a closed form."""
        return evidence.predictive(self.derivation) if self.question.is_whole else None

    def latex(self) -> str:
        """The rule and its helper quantities, as an `aligned` environment."""
        return writing.aligned([line.latex() for line in self._lines])

    def code(self) -> str:
        """The source of a NumPy and SciPy function that gives the distribution."""
        return source.function(self.derivation, self.factors)

    @quiet()
    def __call__(self, /, **given: ArrayLike) -> ClosedForm:
        """The posterior at these values. What is not given keeps the model's value."""
        joint, named, letter = self._joint, self.derivation.definitions, self.question.letter
        factors = [f for f in self.factors if f.variable not in given or letter]
        if not factors:
            raise InputError("every variable of the rule is given: leave out the one that you want")
        own = {f.variable for f in factors if not letter}
        wanted = [name for name in laws.parents(joint, factors, named) if name not in own]
        index = given.pop(letter, None) if letter else None
        values = arguments.read(joint, given, wanted)
        if letter:
            (count,) = joint.shape(factors[0].variable, values)
            if index is None or whole_number(index, letter) >= count:
                raise InputError(f"the rule needs {letter}, a whole number below {count}")
            values[factors[0].element] = index
        product = laws.FactorsAt(joint, factors, named, values)
        try:
            blocks = product.blocks()
        except laws.Invalid as error:
            raise ImproperPosterior(f"at these values there is no posterior: {error}") from None
        evidence = self.log_evidence if len(factors) == len(self.factors) else None
        log_evidence = evidence.at_or_nan(given) if evidence else np.nan
        caveat = "the rule gives no evidence at these values" if np.isnan(log_evidence) else ""
        shapes = {factor.variable: product.shape(factor) for factor in factors}
        return ClosedForm(blocks, shapes, log_evidence, Coords({}, {}), caveat)

    def confirm(self, seed: int) -> None:
        """Raises `NotConjugate` unless the rule matches PyMC's log density in other cases."""
        joint, derivation = self._joint, self.derivation
        varied, rest = joint.free_lengths(), derivation.rest if self.question.is_whole else None
        passed, problem = 0, "no valid cases could be made"
        for lengths in (varied, varied & set(joint.observations), set()):
            cases = Instances(joint, self.question.terms, lengths, [], stream(seed, "rule"))
            for case in cases.take(_MOST_CASES):
                try:
                    found = compare(cases, case, derivation.factors, derivation.definitions)
                except InputError as error:  # as with a flat prior and too few data
                    problem = str(error)
                    continue
                if not found:
                    continue
                evaluate = case.evaluation(derivation.definitions)
                gap = 0 if rest is None else abs(evaluate(rest) - found.constant)  # in the evidence
                if not found.holds or gap > found.allowed:
                    raise self._unconfirmed("PyMC's log density does not")
                if (passed := passed + 1) == _CONFIRMATIONS:
                    return
        if not passed:
            raise self._unconfirmed(problem)

    def _unconfirmed(self, problem: str) -> NotConjugate:
        return NotConjugate(f"the terms matched {self._lines[0]}, but {problem}")

    def _parameters(self, factor: RuleFactor) -> dict[str, Formula]:
        layout = self._joint.layout.within(factor.indices)
        return {n: Formula(writing.value_box(layout, x)) for n, x in factor.parameters.items()}

    @property
    def _joint(self) -> LogJoint:
        return self.question.joint

    @cached_property
    def _lines(self) -> list[Formula]:
        return writing.result(self.derivation, self.factors)

    def _by_variable(self, what: Callable[[RuleFactor], Any]) -> Any:
        found = {factor.variable: what(factor) for factor in self.factors}
        return found if len(found) > 1 else found.popitem()[1]

    def blocks(self) -> Iterator[Block]:
        yield from (line.block for line in self._lines)
        if unnamed := [name for name in self._joint.with_role(UNNAMED) if name in self.symbols]:
            listed = "; ".join(f"{n} is {cell(self._joint.own_value(n), 3)}" for n in unnamed)
            yield f"Here {listed}. To name an array, put it in a pm.Data."

    def __repr__(self) -> str:
        return super().__repr__().replace("\n    ", "\n")  # its first line is not indented either

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def to_dict(self) -> dict[str, Any]:
        factors = [
            {
                "variable": factor.variable,
                "power": str(factor.power),
                "family": factor.family_name,
                "parameters": {name: repr(x) for name, x in self._parameters(factor).items()},
            }
            for factor in self.factors
        ]
        quantities = {"log_evidence": self.log_evidence, "predictive": self.predictive}
        return plain(
            {"text": [*map(repr, self._lines)], "factors": factors, "latex": self.latex()}
            | {name: q and [*map(repr, q.lines)] for name, q in quantities.items()}
            | {"code": self.code(), **self.steps.to_dict()}
        )
