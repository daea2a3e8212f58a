"""Collecting terms: a formula as a sum of coefficients times statistics of chosen symbols.

Only what involves those symbols is multiplied out, so a coefficient such as Σ(yᵢ − μ)² stays whole.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import sympy as sp
from sympy import Expr, S

from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.expressions import At, Index, Root, Sum, base_of, leaves
from bayescheck.validation.algebra.simplify import inverse_at, log_det, total

MOST_TERMS = 2000
_HIGHEST_POWER = 8

type Test = Callable[[Expr], bool]


class TooHard(ArithmeticError):
    """The algebra would take more than `MOST_TERMS` terms."""


@dataclass(frozen=True)
class Term:
    """The sum over `bound` of `coefficient` times `statistic`."""

    coefficient: Expr
    statistic: Expr = S.One
    bound: tuple[Index, ...] = ()

    @property
    def whole(self) -> Expr:
        return total(self.coefficient * self.statistic, *self.bound)


def terms_in(x: Expr, symbols: Iterable[Expr]) -> list[Term]:
    symbols = frozenset(symbols)
    return terms(x, lambda part: ex.involves(part, symbols))


def terms(x: Expr, chosen: Test) -> list[Term]:
    """`chosen` says which parts belong in statistics."""
    if not chosen(x):
        return [Term(x)]
    if x.is_Add:
        return _merged([term for part in x.args for term in terms(part, chosen)])
    if x.is_Mul:
        return reduce(_product, (terms(part, chosen) for part in x.args))
    if isinstance(x, Sum):
        body, indices = x.opened()
        return _merged(_summed(term, indices) for term in terms(body, chosen))
    if x.is_Pow and x.exp.is_Integer and 1 < x.exp <= _HIGHEST_POWER:
        return reduce(_product, (terms(x.base, chosen) for _ in range(x.exp)))
    opened = _opened(x, chosen)
    if opened == x:
        return [Term(S.One, x)]
    return terms(opened, chosen)


def _summed(term: Term, indices: Sequence[Index]) -> Term:
    """An index that the statistic does not have is summed within the coefficient."""
    kept = tuple(index for index in indices if index in leaves(term.statistic))
    coefficient = total(term.coefficient, *(index for index in indices if index not in kept))
    return Term(coefficient, term.statistic, kept + term.bound)


def _switches(x: Expr) -> list[Expr]:
    """The factors of its terms that are 0 or 1."""
    if x.is_Add or x.is_Mul:
        return [switch for part in x.args for switch in _switches(part)]
    return [x] if isinstance(x, ex.Indicator) or isinstance(base_of(x), ex.Binary) else []


def _cases(x: Expr) -> dict[Expr, Expr]:
    """An entry of a list, [z = 0] a + [z = 1] b, as its value under each test. Otherwise empty."""
    found: dict[Expr, Expr] = {}
    for term in x.args:
        tests = [delta for delta in ex.deltas(term) if delta.args[0].is_Integer]
        if len(tests) != 1:
            return {}
        found[tests[0]] = found.get(tests[0], S.Zero) + term / tests[0]
    return found if len({test.args[1] for test in found}) == 1 < len(found) else {}


def _opened(x: Expr, chosen: Test) -> Expr:
    """A function of a product, or of a sum, as a product or a sum of functions."""
    if (x.is_Pow or isinstance(x, sp.log)) and x.args[0].is_Add:
        if cases := _cases(x.args[0]):
            return sp.Add(*(test * x.func(value, *x.args[1:]) for test, value in cases.items()))
        for switch in (s for s in _switches(x.args[0]) if not chosen(s)):
            on, off = (x.xreplace({switch: value}) for value in (S.One, S.Zero))
            if not (on + off).has(S.ComplexInfinity, S.NaN):
                return switch * on + (1 - switch) * off
    if isinstance(x, sp.log):
        return split_log(x.args[0])
    if x.is_Pow:
        factors = sp.Mul.make_args(factored(x.base) if x.base.is_Add else x.base)
        apart = [f for f in factors if is_positive(f) or x.exp.is_Integer]
        if apart and sum(not f.is_Number for f in factors) > (1 if x.base.is_Add else 0):
            rest = sp.Mul(*(f for f in factors if f not in apart))
            return sp.Mul(*(f**x.exp for f in apart)) * rest**x.exp
    if isinstance(x, sp.cos | sp.sin | sp.exp) and x.args[0].is_Add:
        a = sp.Add(*filter(chosen, x.args[0].args))
        b = x.args[0] - a
        if isinstance(x, sp.exp):
            return sp.exp(a) * sp.exp(b)
        turned = -sp.sin(a) if isinstance(x, sp.cos) else sp.cos(a)
        return x.func(a) * sp.cos(b) + turned * sp.sin(b)
    return x


def is_positive(x: Expr) -> bool:
    if x.is_Pow:
        return is_positive(x.base) or bool(x.is_positive)
    return bool(x.is_positive) or isinstance(base_of(1 - x), ex.Unit)


def has_square_root(x: Expr) -> bool:
    return any(power.exp.is_Rational and power.exp.q == 2 for power in x.atoms(sp.Pow))


def split_log(x: Expr) -> Expr:
    """log x, with each positive factor in a log of its own."""
    if x.is_number and x.is_positive:  # log √(2π) is ½ log 2π
        return sp.log(x**2) / 2 if has_square_root(x) else sp.log(x)
    scale, primitive = x.as_content_primitive() if x.is_Add else (S.One, x)
    if scale != 1 and isinstance(base_of(1 - primitive), ex.Unit):  # SymPy multiplies ¾(1 − p) out
        return sp.log(scale) + sp.log(primitive)
    sign, parts, rest = S.One, [], []
    for factor in sp.Mul.make_args(factored(x) if x.is_Add else x):
        base, power = factor.as_base_exp()
        if power.is_Integer and not base.is_Number and is_positive(-base):
            sign, base = sign * (-1) ** power, -base
        if is_positive(base) or isinstance(base_of(base), Root):
            whole = base.is_Mul or (base.is_Add and base != x and not x.is_Add)
            parts.append(power * (split_log(base) if whole else sp.log(base)))
        else:
            rest.append(factor)
    return sp.Add(*parts, sp.log(sign * sp.Mul(*rest))) if parts else sp.log(x)


def _product(left: Sequence[Term], right: Sequence[Term]) -> list[Term]:
    if len(left) * len(right) > MOST_TERMS:
        raise TooHard
    return _merged(
        Term(a.coefficient * b.coefficient, a.statistic * b.statistic, a.bound + b.bound)
        for a in left
        for b in right
    )


def _merged(some: Iterable[Term]) -> list[Term]:
    like: dict[tuple[Expr, tuple[Index, ...]], list[Expr]] = {}
    for term in some:
        like.setdefault((term.statistic, term.bound), []).append(term.coefficient)
    return [Term(sp.Add(*coefficients), *key) for key, coefficients in like.items()]


def as_polynomial(function: Callable[[Expr], Expr], x: Expr) -> Expr:
    """Apply one of SymPy's methods for rational functions, which must not look inside a sum."""
    masks: dict[Expr, Expr] = {}

    def masked(part: Expr) -> Expr:
        if part.is_Add or part.is_Mul:
            return part.func(*map(masked, part.args))
        if part.is_Pow and part.exp.is_Integer:
            return masked(part.base) ** part.exp
        if part.is_Pow and part.exp.is_Rational and part.exp.p != 1:
            return masked(part.base ** sp.Rational(1, part.exp.q)) ** part.exp.p
        return part if part.is_Rational else masks.setdefault(part, sp.Symbol(f"x{len(masks)}"))

    plain = masked(x)
    if max(_spread(plain)) > MOST_TERMS:
        raise TooHard
    return function(plain).xreplace({mask: part for part, mask in masks.items()})


def _spread(x: Expr) -> tuple[int, int]:
    """Roughly how many terms its numerator and denominator have once multiplied out."""
    if x.is_Pow:
        above, below = (int(sp.binomial(n - 1 + abs(x.exp), n - 1)) for n in _spread(x.base))
        return (above, below) if x.exp > 0 else (below, above)
    parts = [*map(_spread, x.args)]
    if x.is_Mul:
        return sp.prod(a for a, _ in parts), sp.prod(b for _, b in parts)
    if x.is_Add:
        below = sp.prod({b for _, b in parts})
        return sum(a * below // b for a, b in parts), below
    return 1, 1


def factored(x: Expr) -> Expr:
    try:
        return as_polynomial(sp.factor, x)
    except TooHard:
        return x


def without_roots(x: Expr) -> Expr:
    """Cholesky factors, by which PyMC writes every matrix density, as inverses and determinants."""
    found = terms(x, lambda part: part.has(Root, ex.InverseRoot))
    return sp.Add(*(_contracted(term).whole for term in found))


def _contracted(term: Term) -> Term:
    statistic, coefficient = term.statistic, term.coefficient
    if isinstance(statistic, sp.log) and isinstance(base_of(root := statistic.args[0]), Root):
        i, j = root.indices
        if i == j and i in term.bound and i not in leaves(coefficient):
            others = tuple(index for index in term.bound if index != i)
            return Term(coefficient * log_det(*root.base.args) / 2, S.One, others)
    factors = [
        base
        for base, power in (f.as_base_exp() for f in sp.Mul.make_args(statistic))
        for _ in range(power if power.is_Integer else 0)
    ]
    for a, b in combinations(factors, 2):
        if isinstance(a, At) and isinstance(b, At) and a.base == b.base:
            inner = int(isinstance(a.base, Root))  # L Lᵀ is the matrix, and L⁻ᵀ L⁻¹ its inverse
            shared, rest = a.indices[inner], statistic / a / b
            alone = shared in term.bound and shared not in leaves(rest * coefficient)
            if alone and b.indices[inner] == shared:
                matrix, outer = a.base.args[0], (a.indices[1 - inner], b.indices[1 - inner])
                value = matrix.at(*outer) if inner else inverse_at(matrix, *outer)
                others = tuple(index for index in term.bound if index != shared)
                return _contracted(Term(coefficient * value, rest, others))
    return term
