"""One variable's terms in a log density, by sufficient statistic, and the ends of its support.

A term in θ[gᵢ] counts towards θₖ with the weight [gᵢ = k]. That gives every sum over a group.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr, S, Symbol, oo

from bayescheck.inputs.errors import NotConjugate
from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.evaluate import Evaluation
from bayescheck.validation.algebra.expressions import At, Delta, Index, Sum, base_of
from bayescheck.validation.algebra.notations import text
from bayescheck.validation.algebra.simplify import greatest, rewrite, total
from bayescheck.validation.algebra.tensors import exact
from bayescheck.validation.algebra.terms import Term, terms_in
from bayescheck.validation.algebra.tidy import tidy
from bayescheck.validation.symbolic.joint import LogJoint

_LONGEST_SHOWN = 160


@dataclass(frozen=True)
class Target:
    """The variable `name`, written as `symbol` with the indices `axes`."""

    joint: LogJoint
    name: str
    symbol: Symbol
    axes: tuple[Index, ...]

    @property
    def element(self) -> Expr:
        return At(self.symbol, *self.axes)

    def uses(self, x: Expr) -> set[Expr]:
        """The elements of the variable that `x` has."""
        if not self.axes:
            return {self.symbol} & ex.leaves(x)
        return {element for element in x.atoms(At) if element.base == self.symbol}

    def only_use(self, x: Expr) -> Expr | None:
        found = self.uses(x)
        bound = any(index.tag < 0 for use in found for index in ex.free_indices(use))
        return None if bound or len(found) != 1 else found.pop()

    def weight(self, use: Expr, axes: Sequence[Index]) -> Expr:
        """1 where `use` is the element at `axes`."""
        return sp.Mul(*map(Delta, use.args[1:], axes))

    def in_the_way(self, x: Expr, why: str = "fits no family") -> NotConjugate:
        shown = text(self.joint.layout.formula(tidy(x)))
        shown = shown if len(shown) < _LONGEST_SHOWN else shown[:_LONGEST_SHOWN] + "…"
        return self.no_rule(f"the term {shown} {why}")

    def no_rule(self, why: str) -> NotConjugate:
        return NotConjugate(f"{self.name} has no rule: {why}")

    def coefficient(self, term: Term, use: Expr, axes: Sequence[Index]) -> Expr:
        labels = {at: k for at, k in zip(use.args[1:], axes, strict=True) if isinstance(at, At)}
        within = rewrite(term.coefficient.xreplace(labels))
        return total(within * self.weight(use, axes), *term.bound)


def summands(x: Expr, symbol: Symbol, bound: tuple[Index, ...] = ()) -> Iterator[Term]:
    """The addends that have `symbol`, with no power multiplied out."""
    outside, inside = ex.split(x, [symbol])
    if inside.is_Add:
        for part in inside.args:
            yield from summands(outside * part, symbol, bound)
    elif isinstance(inside, Sum):
        body, indices = inside.opened()
        yield from summands(outside * body, symbol, bound + indices)
    elif inside != 1:
        yield Term(outside, inside, bound)


def isolated(x: Expr, array: Symbol, i: Index, single: Symbol, done: frozenset[Expr]) -> Expr:
    """With `single` for `array[i]`, and each sum over the array split into i and the others."""
    if not ex.involves(x, [array]):
        return x
    if isinstance(x, At) and x.base == array:
        (index,) = x.indices
        return x if index in done else Delta(index, i) * single + ex.Other(index, i) * x
    if not isinstance(x, ex.Binder):
        return x.func(*(isolated(part, array, i, single, done) for part in x.args))
    body, indices = x.opened()
    if not isinstance(x, Sum):
        return x.of(isolated(body, array, i, single, done), *indices)

    def split(body: Expr, indices: Sequence[Index], done: frozenset[Expr]) -> Expr:
        j = next((j for j in indices if j not in done and body.has(At(array, j))), None)
        if j is None:
            return total(isolated(body, array, i, single, done), *indices)
        own = split(body.xreplace({j: i}), [index for index in indices if index != j], done)
        return own + split(ex.Other(j, i) * body, indices, done | {j})

    return split(body, indices, done)


def support(
    target: Target, conditions: Sequence[Expr], checks: Sequence[Expr]
) -> tuple[Expr, Expr]:
    """The ends between which each element lies. A check that is no such bound is passed over."""
    lowers = [S.Zero] if target.symbol.is_nonnegative else []
    negated_uppers: list[Expr] = []
    for condition in (c for c in (*conditions, *checks) if ex.involves(c, [target.symbol])):
        if found := _bound(target, condition):
            (lowers if found[0] else negated_uppers).append(found[1])
        elif condition in conditions:
            raise target.in_the_way(sp.log(condition), "is not a bound on it")
    ends = [sp.Max(-oo, *lowers), sp.Min(oo, *(-upper for upper in negated_uppers))]
    if (confined := target.joint.confined[target.name]) is None:
        raise target.no_rule("its transform ties its elements together")
    for side, sign, pick, bounds in (0, 1, sp.Max, lowers), (1, -1, sp.Min, negated_uppers):
        implied = reduce(np.maximum, (_as_it_is(target, bound) for bound in bounds), -np.inf)
        if np.any(sign * confined[side] > implied):
            if np.ndim(confined[side]):
                raise target.no_rule("its transform narrows its support")
            ends[side] = pick(ends[side], exact(float(confined[side])))
    return ends[0], ends[1]


def _as_it_is(target: Target, bound: Expr) -> Any:
    """Its value with the model's data; −∞ if that depends on a variable."""
    joint = target.joint
    used = [name for name in joint.used([bound]) if name not in joint.free]
    if ex.leaves(bound) - {*map(joint.symbol, used), *joint.sizes, *target.axes}:
        return -np.inf
    return Evaluation(joint.own_values(used))(bound, target.axes)


def _bound(target: Target, condition: Expr) -> tuple[bool, Expr] | None:
    """For ±x ≥ b: whether the sign is +, and the greatest b."""
    use = target.only_use(condition)
    if not isinstance(condition, ex.Above | ex.AtLeast) or use is None:
        return None
    found = {t.statistic: t.coefficient for t in terms_in(condition.args[0], [target.symbol])}
    slope, rest = found.pop(use, S.Zero), found.pop(S.One, S.Zero)
    if found or not (slope.is_positive or slope.is_negative):
        return None
    bound = -rest / abs(slope)
    if target.symbol.is_integer and isinstance(condition, ex.Above):
        bound = sp.floor(bound) + 1
    own = dict(zip(use.args[1:], target.axes, strict=True))
    if all(isinstance(index, Index) for index in own):
        bound = bound.xreplace(own)
    elif ex.free_indices(bound) and slope.is_positive and base_of(use).is_positive:
        bound *= target.weight(use, target.axes)  # the greatest in each group
    elif ex.free_indices(bound):
        return None
    others = [index for index in ex.free_indices(bound) if index not in target.axes]
    return bool(slope.is_positive), greatest(bound, *others)
