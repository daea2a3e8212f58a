"""The evidence, which elimination leaves, and the predictive: the same for one more datum."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from sympy import Expr

from bayescheck.inputs.arrays import finite
from bayescheck.inputs.errors import InputError, NotConjugate
from bayescheck.inputs.seeds import stream
from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.evaluate import Evaluation
from bayescheck.validation.algebra.expressions import At, Index, Sum
from bayescheck.validation.algebra.notations import Box, equation
from bayescheck.validation.algebra.simplify import rewrite, substituted, total
from bayescheck.validation.algebra.terms import TooHard
from bayescheck.validation.algebra.tidy import tidy
from bayescheck.validation.model.symbols import OBSERVED
from bayescheck.validation.model.variables import is_normalised
from bayescheck.validation.results.display import Block, Displayable
from bayescheck.validation.symbolic import arguments, laws, writing
from bayescheck.validation.symbolic.cases import Instances
from bayescheck.validation.symbolic.elimination import Derivation, derive, log_density
from bayescheck.validation.symbolic.joint import LogJoint
from bayescheck.validation.symbolic.writing import Formula
from bayescheck.validation.tolerances import FORMULA_GAP


@dataclass(frozen=True, repr=False, eq=False)
class LogProbability(Displayable):
    """A log probability as a formula. Call it for a number, as a rule is called.

    `new` has the symbol of each value that belongs to a further observation, such as `y_new`.
    """

    joint: LogJoint
    of: Box
    value: Expr
    definitions: Mapping[Expr, Expr]
    new: Mapping[str, Expr] = field(default_factory=dict)
    conditions: Sequence[Expr] = ()
    axes: Mapping[Expr, Sequence[Expr]] = field(default_factory=dict)  # of the new values

    @property
    def lines(self) -> list[Formula]:
        first = equation(writing.log_p(self.of), self.joint.layout.formula(self.value))
        named = laws.needed([self.value], self.definitions)
        return [Formula(first), *writing.definitions(self.joint, named)]

    def __call__(self, /, **given: ArrayLike) -> float:
        formulas = [self.value, *laws.needed([self.value], self.definitions).values()]
        used = set().union(*map(ex.leaves, [*formulas, *self.conditions]))
        if missing := [name for name, s in self.new.items() if s in used and name not in given]:
            raise InputError(f"the predictive needs a value of {', '.join(missing)}")
        new = {s: finite(given.pop(name), name) for name, s in self.new.items() if name in given}
        values = arguments.read(self.joint, given, self.joint.used(formulas))
        evaluate = Evaluation(values | new, self.definitions)
        for symbol, x in new.items():
            if x.shape != (shape := tuple(int(evaluate(n)) for n in self.axes[symbol])):
                raise InputError(f"{symbol} has shape {x.shape}, but one observation has {shape}")
        needs = [holds for pair in new.items() for holds, _ in arguments.requirements(*pair)]
        needs += [evaluate(c, ex.free_indices(c)) for c in self.conditions]
        if not all(map(np.all, needs)):
            return -np.inf
        if np.isnan(value := float(evaluate(self.value))):
            raise InputError("the formula is 0/0, or has no value, at these numbers")
        return value

    def at_or_nan(self, given: Mapping[str, ArrayLike]) -> float:
        """NaN if it has no value, or needs data that the posterior did not."""
        try:
            return self(**given)
        except InputError:
            return np.nan

    def latex(self) -> str:
        return writing.aligned([line.latex() for line in self.lines])

    def blocks(self) -> Iterator[Block]:
        return (line.block for line in self.lines)

    def to_dict(self) -> dict[str, Any]:
        return {"text": [*map(repr, self.lines)], "latex": self.latex()}


def log_evidence(derivation: Derivation) -> LogProbability | None:
    joint, model = derivation.joint, derivation.joint.model
    has_mass_one = not model.potentials and all(is_normalised(model, rv) for rv in model.basic_RVs)
    if derivation.rest is None or not has_mass_one or not model.observed_RVs:
        return None
    of = writing.names(joint.with_role(OBSERVED) or ["data"])
    return LogProbability(joint, of, tidy(derivation.rest), derivation.definitions)


def predictive(derivation: Derivation) -> LogProbability | None:
    """The posterior is the prior, and one addend of the likelihood is the likelihood."""
    joint, model = derivation.joint, derivation.joint.model
    names = [rv.name for rv in model.observed_RVs]
    if derivation.rest is None or len(names) != 1 or not joint.observations or model.potentials:
        return None
    n = joint.observations[0]
    arrays = [name for name in joint.leaves if n in joint.axes(name)]
    if set(arrays) & set(joint.free) or not is_normalised(model, model[names[0]]):
        return None
    symbols = map(joint.symbol, arrays)
    new = {s: type(s)(joint.unused_name([f"{s}_new"]), **s.assumptions0) for s in symbols}
    i = Index.over(n)

    def renamed(part: Expr) -> Expr:
        if isinstance(part, At) and part.base in new and i in part.indices:
            return At(new[part.base], *(index for index in part.indices if index != i))
        return part

    def one(x: Expr) -> Expr:
        """What one observation adds to `x`."""
        if x.is_Add:
            return sp.Add(*map(one, x.args))
        sums = [f for f in sp.Mul.make_args(x) if f.has(n)]
        if sums == [n]:
            return x / n
        if len(sums) != 1 or not (sums[0].is_Add or isinstance(sums[0], Sum)):
            raise NotConjugate("the observations are not independent")
        if sums[0].is_Add:
            return x / sums[0] * one(sums[0])
        body, bound = sums[0].opened()
        own = [index for index in bound if index.length == n]
        inner = body.xreplace({own[0]: i}) if own else one(body)
        return x / sums[0] * total(inner, *(index for index in bound if index not in own[:1]))

    try:
        likelihood = rewrite(one(joint.terms[names[0]]), renamed)
        if likelihood.has(n):
            return None
        conditions = [
            rewrite(c.xreplace({j: i for j in ex.free_indices(c) if j.length == n}), renamed)
            for c in joint.conditions
        ]
        conditions = [*joint.conditions, *(c for c in conditions if ex.involves(c, new.values()))]
        prior = sp.Add(*(log_density(joint, stage.named) for stage in derivation.stages))
        variables = [*map(joint.symbol, joint.free)]
        named = derivation.definitions.items()
        varying = {s: x for s, x in named if ex.involves(derivation.inlined(x), variables)}
        prior = substituted(prior, varying)
        start = Derivation(joint, prior + likelihood, conditions, (), derivation.definitions, "new")
        after = derive(start, [[stage.factor.variable] for stage in derivation.stages])
    except (NotConjugate, TooHard):
        return None
    if after.rest is None:
        return None
    observed = joint.with_role(OBSERVED)
    further = writing.names([str(new[joint.symbol(name)]) for name in observed] or ["new"])
    of = equation(further, writing.names(observed or ["data"]), "|")
    own = [c for c in after.conditions if ex.involves(c, new.values())]
    axes = {s: [length for length in joint.axes(str(old)) if length != n] for old, s in new.items()}
    by_name = {str(s): s for s in new.values()}
    found = LogProbability(joint, of, tidy(after.rest), after.definitions, by_name, own, axes)
    return found if _is_a_ratio(found, derivation.rest, new) else None


def _is_a_ratio(predictive: LogProbability, rest: Expr, new: Mapping[Expr, Expr]) -> bool:
    """Confirm it as the evidence of some data, less that of all but the last of them."""
    joint, named, n = predictive.joint, predictive.definitions, predictive.joint.observations[0]
    varied = {n} & joint.free_lengths()
    for case in Instances(joint, [*joint.terms], varied, [], stream(0, "predictive")).take(6):
        whole = case.evaluation(named)
        fewer = {**whole.values, n: case.sizes[n] - 1}
        for old, symbol in new.items():
            axis = joint.axes(str(old)).index(n)
            fewer[old], fewer[symbol] = np.delete(fewer[old], -1, axis), fewer[old].take(-1, axis)
        with suppress(np.linalg.LinAlgError):
            before = Evaluation(fewer, named)
            if case.sizes[n] > 2 and np.isfinite(ratio := whole(rest) - before(rest)):
                return bool(abs(before(predictive.value) - ratio) < FORMULA_GAP)
    return False
