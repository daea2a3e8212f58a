"""Variable elimination in symbols: match one variable, integrate it out, and go on to the next.

Read backwards, the conditionals that this finds are a factorised posterior, and what is left at the
end is the log evidence.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import sympy as sp
from sympy import Expr, S, Symbol

from bayescheck.inputs.errors import NotConjugate
from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.expressions import Array, At, Index
from bayescheck.validation.algebra.simplify import inverse_at, log_det, rewrite, substituted, total
from bayescheck.validation.algebra.terms import Term, TooHard, factored, terms_in
from bayescheck.validation.algebra.tidy import size, tidy
from bayescheck.validation.symbolic import families as fam
from bayescheck.validation.symbolic import matching
from bayescheck.validation.symbolic.families import RuleFactor
from bayescheck.validation.symbolic.joint import LogJoint
from bayescheck.validation.symbolic.statistics import Target, isolated, summands, support

MOST_VARIABLES = 12
_MOST_TRIES = 40
_GAUSSIAN = fam.Normal, fam.LogNormal, fam.MvNormal


@dataclass(frozen=True)
class Stage:
    """One variable's `kernel` of terms, and the `factor` that they match."""

    factor: RuleFactor
    kernel: Sequence[Term]
    named: RuleFactor  # the same, with a name for each parameter that can have one


@dataclass(frozen=True)
class Derivation:
    """`rest` is the log density with the variables of `stages` integrated out, if it is known."""

    joint: LogJoint
    rest: Expr | None
    conditions: Sequence[Expr]
    stages: Sequence[Stage] = ()
    definitions: Mapping[Expr, Expr] = field(default_factory=dict)
    suffix: str = "n"  # of the helper quantities' names

    @property
    def factors(self) -> list[RuleFactor]:
        """Each depends only on those before it."""
        return [stage.factor for stage in reversed(self.stages)]

    def inlined(self, x: Expr) -> Expr:
        return substituted(x, self.definitions)


def beginning(joint: LogJoint, names: Sequence[str]) -> Derivation:
    """The sum of these terms of the log joint, with nothing integrated out yet."""
    for name in names:
        if isinstance(why := joint.terms[name], str):
            raise NotConjugate(f"the log density of {name} has no formula here: {why}")
    return Derivation(joint, sp.Add(*(joint.terms[name] for name in names)), joint.conditions)


def derive(
    start: Derivation, groups: Sequence[Sequence[str]], element: Index | None = None
) -> Derivation:
    """Eliminate the variables of each group in turn, in whatever order works within a group.

    With `element`, the last group is one vector, of which that element is wanted given the others.
    """
    joint = start.joint
    if sum(map(len, groups)) > MOST_VARIABLES:
        raise NotConjugate(f"a rule can be for at most {MOST_VARIABLES} variables: use a vector")
    failures: list[NotConjugate] = []

    def search(state: Derivation, groups: Sequence[Sequence[str]]) -> Derivation | None:
        if not (groups := [group for group in groups if group]):
            return state
        children_first = groups[0][::-1]
        for name in sorted(children_first, key=lambda n: bool(joint.symbol(n).is_integer)):
            later = [[other for other in group if other != name] for group in groups]
            remaining = [joint.symbol(other) for group in later for other in group]
            if len(failures) > _MOST_TRIES:
                break
            try:
                after = _eliminate(state, name, remaining, None if remaining else element)
            except TooHard:
                failures.append(NotConjugate(f"{name} has no rule: its terms are too many"))
            except NotConjugate as error:
                gone = ", ".join(stage.factor.variable for stage in state.stages)
                lead = f"with {gone} integrated out, " if gone else ""
                failures.append(NotConjugate(f"{lead}{error}"))
            else:
                if found := search(after, later):
                    return found
        return None

    if found := search(start, groups):
        return found
    raise failures[0]


def _eliminate(
    state: Derivation, name: str, remaining: list[Symbol], element: Index | None
) -> Derivation:
    joint = state.joint
    if (rest := state.rest) is None:
        raise NotConjugate("what is left has no closed form, since that variable is truncated")
    axes = (element,) if element else ex.fresh(joint.axes(name))
    target = Target(joint, name, joint.symbol(name), axes)
    gone = [joint.symbol(stage.factor.variable) for stage in state.stages]
    checks = [check for check in joint.checks if not ex.involves(check, gone)]
    ends = partial(support, target, state.conditions, checks)
    match = (_one_element if element else _match)(target, rest, ends)
    names = _Names(joint, dict(state.definitions), remaining, state.suffix)
    if match.factor.family in _GAUSSIAN:
        factor, after = _gaussian(target, match.factor, rest, names)
        named = factor
    else:
        factor, named = match.factor, names.of_parameters(match.factor)
        after = None if element else _constant(target, rest - log_density(joint, named), ends)
    conditions = [c for c in state.conditions if not ex.involves(c, [target.symbol])]
    stages = [*state.stages, Stage(factor, match.kernel, named)]
    after = None if factor.is_truncated or element else after
    return Derivation(joint, after, conditions, stages, names.definitions, state.suffix)


def _match(target: Target, rest: Expr, ends: partial[matching.Ends]) -> matching.Match:
    if target.symbol.is_integer:
        return matching.discrete(target, rest, ends)
    own = sp.Add(*(term.whole for term in summands(rest, target.symbol)))
    terms = [term for term in terms_in(own, [target.symbol]) if term.statistic != 1]
    return matching.continuous(target, [t for t in terms if t.coefficient != 0], ends)


def _one_element(target: Target, rest: Expr, ends: partial[matching.Ends]) -> matching.Match:
    (i,), symbol = target.axes, target.symbol
    try:
        match = _match(target, rest, ends)
    except NotConjugate:
        match = None
    if match is None or match.factor.family == fam.MvNormal:
        single = type(symbol)(f"{symbol}[]", **symbol.assumptions0)
        apart = rewrite(isolated(rest, symbol, i, single, frozenset()))
        match = _match(replace(target, symbol=single, axes=()), apart, ends)
        back = {single: target.element}
        kernel = [Term((t.coefficient * t.statistic).xreplace(back)) for t in match.kernel]
    else:
        kernel = [replace(term, bound=()) for term in match.kernel]
    if match.factor.family.ndim:
        raise NotConjugate(f"one element of {target.name} is fixed by the others")
    return matching.Match(replace(match.factor, batch=(), element=i), kernel)


def log_density(joint: LogJoint, factor: RuleFactor) -> Expr:
    """Of the variable itself, before any truncation."""
    own = ex.fresh(joint.axes(factor.variable)[len(factor.batch) :])
    x, power = At(joint.symbol(factor.variable), *factor.batch, *own), factor.power
    parameters = {name: factor.parameters[name] for name in factor.family.parameters}
    jacobian = sp.log(abs(power)) + (power - 1) * sp.log(x) if power != 1 else 0
    value = factor.family.log_density(ex.array(x**power, *own), **parameters)
    return total(value + jacobian, *factor.batch)


def _free_of(symbol: Symbol, x: Expr) -> Expr:
    """The terms of `x` that do not have the variable."""
    return sp.Add(*(term.whole for term in terms_in(x, [symbol]) if term.statistic == 1))


def _constant(target: Target, x: Expr, ends: partial[matching.Ends]) -> Expr:
    """The value of `x`, which is the same all over the variable's support."""
    if not target.symbol.is_integer:
        return _free_of(target.symbol, x)
    lower, upper = ends()
    allowed = lower if lower.is_Number else upper
    return rewrite(x, lambda part: allowed if ex.base_of(part) == target.symbol else part)


def _gaussian(
    target: Target, natural: RuleFactor, rest: Expr, names: "_Names"
) -> tuple[RuleFactor, Expr]:
    """The mean and precision from the natural parameters, and `rest` with the variable gone."""
    vector = natural.family == fam.MvNormal
    own = ex.fresh(natural.parameters["precision"].lengths) if vector else ()
    batch = natural.batch
    precision, linear = natural.parameters["precision"], natural.parameters["mu"]
    precision, linear = (precision.at(*own), linear.at(own[1])) if vector else (precision, linear)
    # In a joint prior, a spread scales the whole precision: κₙ/σ², or κₙ Σ⁻¹.
    weight, spread = ex.split(factored(precision), names.remaining)
    if any(part.is_Add for part in sp.Mul.make_args(spread)) or spread == 1:
        weight, spread = precision, S.One
    matrix_spread = ex.involves(spread, own)
    stem = "Lambda" if vector and not matrix_spread else "tau" if spread == 1 else "kappa"
    stem = "P" if stem == "tau" and stem in target.joint.leaves else stem
    suffix = target.name if spread == 1 and names.remaining else ""  # another may follow
    named = names.define(stem, tidy(weight), (*batch, *own), stem != "Lambda", suffix)

    def solved(weight: Expr) -> Expr:
        if not vector:
            return tidy(linear / spread) / weight
        if matrix_spread:
            return _cancelled(linear, spread, own) / weight
        return total(inverse_at(Array.of(weight, *own), *own) * tidy(linear / spread), own[1])

    def factor(mean: Expr, weight: Expr) -> RuleFactor:
        values = {"mu": ex.array(mean, *own[:1]), "precision": ex.array(weight * spread, *own)}
        return replace(natural, parameters={**natural.parameters, **values})

    value = solved(named)
    mean = names.define(target.name, value, (*batch, *own[:1]), positive=False)
    found = factor(mean, named)
    if natural.element is not None:
        return found, rest
    is_settled = not ex.involves(substituted(value, names.definitions), names.remaining)
    if is_settled and natural.family != fam.LogNormal:
        # At the mean, the squares stay sums of squares: Σ(yᵢ − μₙ)² + κ(μₙ − μ₀)².
        at_mean = {target.symbol: ex.array(mean, *batch, *own[:1])}
        return found, substituted(rest - log_density(target.joint, found), at_mean)
    weight = named if not batch and not ex.involves(weight, names.remaining) else weight
    if vector:
        whole = Array.of(weight * spread, *own)
        square = total(linear.xreplace({own[1]: own[0]}) * solved(weight), own[0])
        volume = own[0].length * sp.log(2 * sp.pi) - log_det(whole)
    else:
        square, volume = linear**2 / (weight * spread), sp.log(2 * sp.pi) - sp.log(weight * spread)
    return found, _free_of(target.symbol, rest) + total((square + volume) / 2, *batch)


def _cancelled(linear: Expr, spread: Expr, own: Sequence[Index]) -> Expr:
    """v, where `linear` is the matrix `spread` times v."""
    i, j = own
    found = S.Zero
    for term in terms_in(linear, {s for s in ex.leaves(spread) if isinstance(s, ex.Symmetric)}):
        inner = [k for k in term.bound if term.statistic == spread.xreplace({i: k})]
        if not inner:
            return total(inverse_at(Array.of(spread, i, j), i, j) * linear, j)
        found += total(term.coefficient * ex.Delta(inner[0], i), *term.bound)
    return tidy(found)


@dataclass
class _Names:
    """Names for helper quantities, as a book gives them: κₙ, μₙ."""

    joint: LogJoint
    definitions: dict[Expr, Expr]
    remaining: Sequence[Symbol]
    suffix: str

    def define(
        self, stem: str, value: Expr, axes: Sequence[Index], positive: bool, suffix: str = ""
    ) -> Expr:
        if size(value) <= 1.1:
            return value
        axes = [axis for axis in axes if axis in ex.leaves(value)]
        name = self.joint.unused_name([f"{stem}_{suffix or self.suffix}"], self.definitions)
        symmetric = stem in ("Lambda", "Psi") and len(axes) > 1
        symbol = (ex.Symmetric if symmetric else Symbol)(name, real=True, positive=positive or None)
        self.definitions[symbol] = ex.array(value, *axes)
        return At(symbol, *axes)

    def of_parameters(self, factor: RuleFactor) -> RuleFactor:
        if factor.family in (fam.Categorical, fam.Bernoulli):
            return factor
        named = {}
        for name, value in factor.parameters.items():
            body, own = ex.opened(value)
            if not ex.involves(body, self.remaining):
                signed = name in ("mu", "p", "lower", "upper", "exponent") or len(own) == 2
                stem = "Psi" if len(own) == 2 else name
                body = self.define(stem, body, (*factor.batch, *own), positive=not signed)
            named[name] = ex.array(body, *own)
        return replace(factor, parameters=named)
