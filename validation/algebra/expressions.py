"""Index notation on SymPy: every array is written as a formula for one of its elements.

Binders are locally nameless. A bound index is numbered by the depth of what it binds, so equal sums
are equal trees, and `opened` swaps in fresh indices before anything looks inside.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import count
from time import time_ns
from typing import Any, Self

import sympy as sp
from sympy import Expr, S, Symbol

_TAGS = count(time_ns())  # past those of any formula that an earlier process pickled


class Symmetric(Symbol):
    """A symmetric matrix."""


class Binary(Symbol):
    """Zeros and ones."""


class Unit(Symbol):
    """Numbers between 0 and 1."""


class Node(Expr):
    is_commutative = is_real = True
    is_number = False

    def _sympystr(self, printer: Any) -> str:
        """SymPy's printer goes by a class's name, and has a Sum of its own."""
        return f"{type(self).__name__}({', '.join(map(printer.doprint, self.args))})"


class Index(Node):
    """A whole number from 0 up to, but not including, its `length`."""

    is_integer = is_nonnegative = True

    @classmethod
    def over(cls, length: Expr) -> Self:
        return cls(length, sp.Integer(next(_TAGS)))

    @property
    def length(self) -> Expr:
        return self.args[0]

    @property
    def tag(self) -> int:
        return int(self.args[1])


class At(Node):
    """An element of a named array, or of a matrix function."""

    def __new__(cls, base: Expr, *indices: Expr) -> Any:
        if is_symmetric(base) and len(indices) > 1:
            indices = (*indices[:-2], *sorted(indices[-2:], key=sp.default_sort_key))
        return super().__new__(cls, base, *indices) if indices else base

    @property
    def base(self) -> Expr:
        return self.args[0]

    @property
    def indices(self) -> tuple[Expr, ...]:
        return self.args[1:]

    def _eval_is_extended_positive(self) -> bool | None:
        return self.base.is_positive or None

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return self.base.is_nonnegative or None

    def _eval_is_integer(self) -> bool | None:
        return self.base.is_integer or None

    def _eval_power(self, power: Expr) -> Expr | None:
        return self if isinstance(self.base, Binary) and power.is_positive else None


class Binder(Node):
    @classmethod
    def of(cls, body: Expr, *indices: Expr) -> Self:
        depth = max((-index.tag for index in _indices(body) if index.tag < 0), default=0)
        bound = [Index(i.length, sp.Integer(-depth - k)) for k, i in enumerate(indices, 1)]
        return cls(body.xreplace(dict(zip(indices, bound, strict=True))), *bound)

    @property
    def lengths(self) -> tuple[Expr, ...]:
        return tuple(index.length for index in self.args[1:])

    def at(self, *indices: Expr) -> Expr:
        return self.args[0].xreplace(dict(zip(self.args[1:], indices, strict=True)))

    def opened(self) -> tuple[Expr, tuple[Index, ...]]:
        indices = fresh(self.lengths)
        return self.at(*indices), indices


class Sum(Binder):
    """Build it with `simplify.total`."""

    def _eval_is_extended_positive(self) -> bool | None:
        return self.args[0].is_positive or None

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return self.args[0].is_nonnegative or None


class Greatest(Binder):
    def _eval_is_extended_positive(self) -> bool | None:
        return self.args[0].is_positive or None


class Array(Binder):
    """The array whose element at the bound indices is the body."""


class Inverse(Node):
    """Of a symmetric `Array`."""


class GeneralInverse(Node):
    """Of any other."""


class Root(Node):
    """The lower Cholesky factor of an `Array`."""


class InverseRoot(Node):
    """The inverse of that factor."""


class LogDet(Node):
    """The log of an `Array`'s determinant."""


class LogGamma(sp.Function):
    """Unlike SymPy's own, it never works out a factorial."""

    is_real = True

    @classmethod
    def eval(cls, x: Expr) -> Expr | None:
        return S.Zero if x in (1, 2) else None


class Indicator(Node):
    """1 where a condition holds, and 0 elsewhere."""

    is_integer = is_nonnegative = True

    def _eval_power(self, power: Expr) -> Expr | None:
        return self if power.is_positive else None


class Delta(Indicator):
    """Whether two things are equal."""

    def __new__(cls, a: Any, b: Any) -> Any:
        a, b = sorted(map(S, (a, b)), key=sp.default_sort_key)
        if a == b or a.is_infinite or b.is_infinite:
            return S(int(a == b))
        if a.is_Number and isinstance(base_of(b), Binary):
            return b if a == 1 else 1 - b if a == 0 else S.Zero
        if not isinstance(a, Index) and (a - b).is_zero is False:
            return S.Zero
        return super().__new__(cls, a, b)


class Other(Indicator):
    """Whether two indices differ."""

    def __new__(cls, a: Expr, b: Expr) -> Any:
        return S.Zero if a == b else super().__new__(cls, a, b)


class Above(Indicator):
    """Whether a number is above 0."""

    def __new__(cls, x: Expr) -> Any:
        if isinstance(base_of(x), Binary):
            return x
        known = x.is_extended_positive
        return super().__new__(cls, x) if known is None else S(int(known))


class AtLeast(Indicator):
    """Whether a number is 0 or more."""

    def __new__(cls, x: Expr) -> Any:
        known = x.is_extended_nonnegative
        return super().__new__(cls, x) if known is None else S(int(known))


def negated(condition: Expr) -> Expr:
    if isinstance(condition, Above | AtLeast):
        return (AtLeast if isinstance(condition, Above) else Above)(-condition.args[0])
    return 1 - condition


def is_symmetric(matrix: Expr) -> bool:
    return isinstance(matrix, Symmetric | Inverse)


def base_of(x: Expr) -> Expr:
    return x.base if isinstance(x, At) else x


def fresh(lengths: Iterable[Expr]) -> tuple[Index, ...]:
    return tuple(map(Index.over, lengths))


@lru_cache(20_000)
def _indices(x: Expr) -> frozenset[Index]:
    return frozenset([x]) if isinstance(x, Index) else frozenset().union(*map(_indices, x.args))


@lru_cache(20_000)
def leaves(x: Expr) -> frozenset[Expr]:
    """Its symbols and its free indices."""
    if isinstance(x, Index | Symbol):
        return frozenset([x])
    if isinstance(x, Binder):
        return leaves(x.args[0]) - set(x.args[1:])
    return frozenset().union(*map(leaves, x.args))


def involves(x: Expr, some: Iterable[Expr]) -> bool:
    return not leaves(x).isdisjoint(some)


def free_indices(x: Expr) -> list[Index]:
    return sorted((i for i in leaves(x) if isinstance(i, Index)), key=lambda i: i.tag)


def deltas(product: Expr) -> list[Delta]:
    return [factor for factor in sp.Mul.make_args(product) if isinstance(factor, Delta)]


def split(product: Expr, some: Iterable[Expr]) -> tuple[Expr, Expr]:
    """The factors that are free of `some`, and the rest."""
    some, factors = set(some), sp.Mul.make_args(product)
    inside = [f for f in factors if involves(f, some)]
    return sp.Mul(*(f for f in factors if f not in inside)), sp.Mul(*inside)


def as_labels(symbol: Symbol, length: Expr) -> Symbol:
    """The same symbol, known to hold indices into an axis of this length."""
    return type(symbol)(symbol.name, **symbol.assumptions0, **{f"below {length}": True})


def array(body: Expr, *indices: Index) -> Expr:
    return Array.of(body, *indices) if indices else body


def opened(x: Expr) -> tuple[Expr, tuple[Index, ...]]:
    """The inverse of `array`."""
    return x.opened() if isinstance(x, Array) else (x, ())


def is_negated(x: Expr) -> bool:
    """Whether it is written with a minus sign in front."""
    return bool(x.as_coeff_Mul()[0].is_negative)
