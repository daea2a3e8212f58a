"""Proving two formulas equal, by a normal form.

Every sum is multiplied out into sums of monomials, with bound indices in a fixed order. That leaves
a rational function of those sums, which is zero or is not. The method is sound but not complete:
where it finds no proof, nothing follows.
"""

from contextlib import suppress
from functools import lru_cache
from itertools import combinations, groupby, permutations, product
from math import factorial, prod

import sympy as sp
from sympy import Expr, S

from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra import simplify
from bayescheck.validation.algebra.expressions import At, Delta, Index, Sum, base_of, leaves, split
from bayescheck.validation.algebra.simplify import greatest, inverse_at, log_det, rewrite, total
from bayescheck.validation.algebra.terms import (
    TooHard,
    as_polynomial,
    factored,
    has_square_root,
    is_positive,
    split_log,
    terms,
)

_MOST_ORDERS = 120


def equal(a: Expr, b: Expr) -> bool:
    """True only if they are equal for all values."""
    with suppress(TooHard):
        if a == b or _is_zero(normal(a - b)):
            return True
        if has_square_root(a - b):
            return is_positive(a) and is_positive(b) and _is_zero(normal(a**2 - b**2))
    return False


def _is_zero(x: Expr) -> bool:
    def numerator(y: Expr) -> Expr:
        return sp.expand(sp.together(y).as_numer_denom()[0])

    # Unmasking can bring like terms together, as √x · √x and x.
    return as_polynomial(numerator, as_polynomial(numerator, x)) == 0


@lru_cache(5000)
def normal(x: Expr) -> Expr:
    found = terms(_inner(x), lambda part: not part.is_Number)
    return sp.Add(*(_monomial(t.coefficient * t.statistic, t.bound) for t in found))


def _inner(x: Expr) -> Expr:
    """With the argument of each function in normal form."""
    if isinstance(x, Index) or not x.args:
        return x
    if x.is_Add or x.is_Mul:
        return x.func(*map(_inner, x.args))
    if x.is_Pow and x.exp.is_Integer and x.exp > 0:
        return _inner(x.base) ** x.exp
    if x.is_Pow:
        return _power(factored(normal(x.base)), normal(x.exp))
    if isinstance(x, Sum):
        body, indices = x.opened()
        return Sum.of(_inner(body), *indices)
    if isinstance(x, ex.Greatest):
        body, indices = x.opened()
        return greatest(normal(body), *indices)
    if isinstance(x, ex.Other):
        return 1 - Delta(*x.args)
    if isinstance(x, ex.AtLeast):
        return 1 - ex.Above(normal(-x.args[0]))
    if isinstance(x, ex.LogDet):
        scale, matrix = _matrix(x.args[0])
        return matrix.lengths[0] * split_log(scale) + log_det(matrix)
    if isinstance(base_of(x), ex.Inverse | ex.GeneralInverse):
        scale, matrix = _matrix(x.base.args[0])
        return inverse_at(matrix, *x.indices) / scale
    if isinstance(x, sp.log):
        return split_log(factored(normal(x.args[0])))
    if isinstance(x, sp.Abs):
        return sp.Abs(factored(normal(x.args[0])))
    return x if isinstance(x, At) else x.func(*map(normal, x.args))


def _power(base: Expr, exponent: Expr) -> Expr:
    apart = [f for f in sp.Mul.make_args(base) if exponent.is_Integer or is_positive(f)]
    return sp.Mul(*(f**exponent for f in apart)) * (base / sp.Mul(*apart)) ** exponent


def _matrix(matrix: ex.Array) -> tuple[Expr, ex.Array]:
    """The coefficient of its first term, and the matrix divided by that."""
    body, indices = matrix.opened()
    like: dict[Expr, Expr] = {}
    for term in sp.Add.make_args(normal(body)):
        scale, rest = split(term, indices)
        like[rest] = like.get(rest, S.Zero) + scale
    first = factored(like[min(like, key=sp.default_sort_key)])
    inner = sp.Add(*(factored(scale / first) * rest for rest, scale in like.items()))
    return first, ex.Array.of(inner, *indices)


def _monomial(x: Expr, bound: tuple[Index, ...]) -> Expr:
    """The normal form of a sum of one product."""
    if (simpler := _cancelled(x, bound)) is not None:
        return normal(simpler)
    for delta in ex.deltas(x):
        # Under [g = k], write k for g. Under [j = k], write the earlier index for the later.
        kept, gone = sorted(delta.args, key=lambda a: (not isinstance(a, Index), _tags(a)))
        if isinstance(kept, Index) and kept not in bound and gone in (x / delta).atoms(At, Index):
            return normal(total(delta * rewrite((x / delta).xreplace({gone: kept})), *bound))
    summed = total(x, *bound)
    if not bound or summed == 0:
        return summed
    if simplify.contraction(x, bound):
        return normal(summed)
    sums = [f.as_base_exp()[0] for f in sp.Mul.make_args(summed)]
    return summed.xreplace({s: _ordered(s) for s in sums if isinstance(s, Sum)})


def _tags(x: Expr) -> list[int]:
    return [index.tag for index in ex.free_indices(x)]


def _ordered(x: Sum) -> Expr:
    """Colour refinement tells most indices apart, and every order of the others is tried."""
    body, indices = x.opened()
    colours: dict[Index, Expr] = {i: sp.Symbol(f"#{i.length}") for i in indices}
    for _ in range(len(indices) // 2 + (len(indices) > 1)):
        seen = {
            i: sp.default_sort_key(split(body, [i])[1].xreplace(colours | {i: colours[i] + 1}))
            for i in indices
        }
        ranks = sorted(set(seen.values()))
        colours = {i: sp.Symbol(f"#{i.length} {ranks.index(seen[i])}") for i in indices}
    alike = groupby(sorted(indices, key=lambda i: str(colours[i])), key=colours.get)
    groups = [list(group) for _, group in alike]
    if prod(factorial(len(group)) for group in groups) > _MOST_ORDERS:
        raise TooHard
    orders = product(*map(permutations, groups))
    return min((Sum.of(body, *sum(order, ())) for order in orders), key=sp.default_sort_key)


def _cancelled(x: Expr, bound: tuple[Index, ...]) -> Expr | None:
    """Where M = cA + B meets its inverse, A M⁻¹ becomes (I − B M⁻¹)/c. A is M's simplest term."""
    factors = sp.Mul.make_args(x)
    for inverse in (f for f in factors if isinstance(base_of(f), ex.Inverse)):
        others = [f for f in factors if f != inverse]
        candidates = [*others, *(a * b for a, b in combinations(others, 2))]
        for (shared, far), part in product([inverse.indices, inverse.indices[::-1]], candidates):
            rest = x / inverse / part
            if shared not in bound or shared == far or shared not in leaves(part) - leaves(rest):
                continue
            # `part` must be a matrix from `shared` to one other index, once its own are summed.
            inner = [i for i in ex.free_indices(part) if i in bound and i not in leaves(x / part)]
            outer = [i for i in ex.free_indices(part) if i not in inner and i != shared]
            if [i.length for i in outer] != [shared.length]:
                continue
            lead, scale, remainder = _simplest_term(inverse.base.args[0], outer[0], shared)
            if lead == normal(total(part, *inner)):
                value = Delta(outer[0], far) - total(remainder * inverse, shared)
                return total(rest * value / scale, *(i for i in bound if i not in (shared, *inner)))
    return None


def _simplest_term(matrix: ex.Array, i: Index, j: Index) -> tuple[Expr, Expr, Expr]:
    """A, c and B, where the matrix is cA + B at i, j."""
    parts = [split(term, (i, j)) for term in sp.Add.make_args(normal(matrix.at(i, j)))]
    full = (p for _, p in parts if not p.has(Delta))
    lead = min(full, key=lambda p: (p.has(Sum), str(p.xreplace({i: S.Zero, j: S.Zero}))))
    scale = sp.Add(*(c for c, p in parts if p == lead))
    return lead, scale, sp.Add(*(c * p for c, p in parts if p != lead))
