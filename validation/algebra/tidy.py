"""Choosing the shortest way to write a formula."""

from contextlib import suppress
from functools import lru_cache

import sympy as sp
from sympy import Expr

from bayescheck.validation.algebra.expressions import At, Index, Sum, split
from bayescheck.validation.algebra.simplify import rewrite, total
from bayescheck.validation.algebra.terms import TooHard, as_polynomial, factored

_LONGEST = 150  # a longer formula is not worth the search


@lru_cache(5000)
def size(x: Expr) -> float:
    """About how many symbols it takes on paper."""
    if isinstance(x, At) and not x.base.args:
        return 1
    if isinstance(x, Sum):
        return 1 + size(x.args[0])
    if isinstance(x, Index) or not x.args:
        return 0.1 if x == -1 else 0.5 if x.is_Number else 1
    if x.is_Pow and x.exp.is_negative and any(p.exp.is_negative for p in x.base.atoms(sp.Pow)):
        return 1 + sum(map(size, x.args))  # a fraction within a fraction
    return sum(map(size, x.args)) + (0.6 if x.is_Add else 0 if x.is_Mul or x.is_Pow else 1)


def tidy(x: Expr) -> Expr:
    return rewrite(x, _shortest)


def _shortest(x: Expr) -> Expr:
    if not (x.is_Add or (x.is_Mul and x.has(sp.Add))) or size(x) > _LONGEST:
        return x
    forms = [x]
    with suppress(TooHard):
        forms.append(spread := as_polynomial(_distributed, x))
        forms.append(_gathered(spread))
        # A fraction over one line must earn its place: a + n/2 reads better than (2a + n)/2.
        if size(whole := factored(x)) <= min(map(size, forms)) - (1.5 if x.is_Add else 0.1):
            return whole
    return min(forms, key=size)


def _distributed(x: Expr) -> Expr:
    """Products over sums, but for powers and denominators."""
    if x.is_Add:
        return sp.Add(*map(_distributed, x.args))
    if x.is_Mul:
        parts = [sp.S.One]
        for factor in x.args:
            parts = [p * term for p in parts for term in sp.Add.make_args(_distributed(factor))]
        return sp.Add(*parts)
    return x


def _gathered(x: Expr) -> Expr:
    """With the sums over one length as one sum, where that is shorter."""
    lengths = {s.lengths[0] for s in x.atoms(Sum) if len(s.lengths) == 1}
    for length in sorted(lengths, key=str):
        index, inside, outside = Index.over(length), [], []
        for term in sp.Add.make_args(x):
            factors = sp.Mul.make_args(term)
            sums = [f for f in factors if isinstance(f, Sum) and f.lengths == (length,)]
            if len(sums) == 1:
                inside.append(term / sums[0] * sums[0].at(index))
            elif length in factors:
                inside.append(term / length)
            else:
                outside.append(term)
        if len(inside) > 1:
            body = factored(sp.Add(*inside))
            if not split(body, [index])[1].is_Add:
                x = min(x, sp.Add(*outside, total(body, index)), key=size)
    return x
