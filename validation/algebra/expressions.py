"""Index notation on SymPy: every array is written as a formula for one of its elements.

Binders are locally nameless. A bound index is numbered by the depth of what it binds, so equal sums
are equal trees, and `opened` swaps in fresh indices before anything looks inside.
"""

from collections.abc import Callable, Iterable, Mapping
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
        if isinstance(base, Symmetric | Inverse) and len(indices) > 1:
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
    """Build it with `total`."""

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


def split(product: Expr, some: Iterable[Expr]) -> tuple[Expr, Expr]:
    """The factors that are free of `some`, and the rest."""
    some, factors = set(some), sp.Mul.make_args(product)
    inside = [f for f in factors if involves(f, some)]
    return sp.Mul(*(f for f in factors if f not in inside)), sp.Mul(*inside)


def total(body: Expr, *indices: Index) -> Expr:
    """The sum of `body`, with constants taken out and Kronecker deltas contracted."""
    if not indices or body == 0:
        return body
    factors = sp.Mul.make_args(body)
    for delta in factors:
        if isinstance(delta, Delta):
            for index, value in (delta.args, delta.args[::-1]):
                if index in indices and _is_value_of(value, index):
                    rest = rewrite(body.xreplace({index: value}))
                    return total(rest, *(i for i in indices if i != index))
    outside, inside = split(body, indices)
    if unused := [i for i in indices if i not in leaves(inside)]:
        count = sp.Mul(*(i.length for i in unused))
        return count * total(body, *(i for i in indices if i not in unused))
    if inside.is_Add and any(
        set(indices) - leaves(term) or any(isinstance(f, Delta) for f in sp.Mul.make_args(term))
        for term in inside.args
    ):
        alone = [t for t in inside.args if set(indices) - leaves(t) or t.has(Delta)]
        rest = total(sp.Add(*(t for t in inside.args if t not in alone)), *indices)
        return outside * sp.Add(rest, *(total(term, *indices) for term in alone))
    linked = {indices[0]}
    for _ in indices:
        linked |= leaves(split(inside, linked)[1]) & set(indices)
    if len(linked) < len(indices):
        others, own = split(inside, linked)
        first = total(own, *(i for i in indices if i in linked))
        return outside * first * total(others, *(i for i in indices if i not in linked))
    if isinstance(inside, Other) and len(indices) == 1:
        return outside * (indices[0].length - 1)
    return outside * Sum.of(inside, *indices)


def _is_value_of(value: Expr, index: Index) -> bool:
    if isinstance(value, Index):
        return bool(value.length == index.length)
    in_range = base_of(value).assumptions0.get(f"below {index.length}")
    return bool(value.is_Integer or (in_range and index not in leaves(value)))


def as_labels(symbol: Symbol, length: Expr) -> Symbol:
    """The same symbol, known to hold indices into an axis of this length."""
    return type(symbol)(symbol.name, **symbol.assumptions0, **{f"below {length}": True})


def greatest(body: Expr, *indices: Index) -> Expr:
    used = [i for i in indices if i in leaves(body)]
    outside, inside = split(body, used)
    if used and outside.is_positive:
        return outside * Greatest.of(inside, *used)
    return Greatest.of(body, *used) if used else body


def _scaled(matrix: Array) -> tuple[Expr, Expr, Index, Index]:
    body, (i, j) = matrix.opened()
    scale, rest = split(body, (i, j))
    return scale, rest, i, j


def _diagonal(body: Expr, i: Index, j: Index) -> Expr | None:
    if all(Delta(i, j) in sp.Mul.make_args(term) for term in sp.Add.make_args(body)):
        return body.xreplace({j: i})
    return None


def inverse_at(matrix: Array, a: Expr, b: Expr) -> Expr:
    scale, rest, i, j = _scaled(matrix)
    if (diagonal := _diagonal(rest, i, j)) is not None:
        return Delta(a, b) / scale / diagonal.xreplace({i: a})
    if isinstance(base_of(rest), Inverse) and set(rest.indices) == {i, j}:
        return rest.base.args[0].at(a, b) / scale
    if isinstance(base_of(rest), Root) and set(rest.indices) == {i, j}:
        return (
            At(InverseRoot(*rest.base.args), *((a, b) if rest.indices[0] == i else (b, a))) / scale
        )
    off = sp.Add(*(t for t in sp.Add.make_args(rest) if _diagonal(t, i, j) is None))
    kind = Inverse if off.xreplace({i: j, j: i}) == off else GeneralInverse
    return At(kind(Array.of(rest, i, j)), a, b) / scale


def log_det(matrix: Array) -> Expr:
    scale, rest, i, j = _scaled(matrix)
    if (diagonal := _diagonal(rest, i, j)) is not None:
        inner = total(sp.log(diagonal), i)
    elif isinstance(base_of(rest), Inverse) and set(rest.indices) == {i, j}:
        inner = -LogDet(*rest.base.args)
    else:
        inner = LogDet(Array.of(rest, i, j))
    return i.length * sp.log(scale) + inner


def rewrite(x: Expr, step: Callable[[Expr], Expr] = lambda x: x) -> Expr:
    """Rebuild from the leaves up, simplifying, with `step` applied to each part."""
    if isinstance(x, Index) or not x.args:
        return step(x)
    if isinstance(x, Binder):
        body, indices = x.opened()
        build: Any = {Sum: total, Greatest: greatest, Array: Array.of}[type(x)]
        return step(build(rewrite(body, step), *indices))
    if isinstance(x, At):
        indices = tuple(rewrite(index, step) for index in x.indices)
        if not x.base.args:
            return step(At(x.base, *indices))
        matrix = rewrite(x.base.args[0], step)
        if isinstance(x.base, Inverse | GeneralInverse):
            return step(inverse_at(matrix, *indices))
        return step(At(x.base.func(matrix), *indices))
    args = [rewrite(arg, step) for arg in x.args]
    return step(log_det(*args) if isinstance(x, LogDet) else x.func(*args))


def substituted(x: Expr, values: Mapping[Symbol, Expr]) -> Expr:
    """With each symbol's formula in its place. An array's formula is an `Array`."""

    def step(part: Expr) -> Expr:
        if (value := values.get(base_of(part))) is None:
            return part
        value = value.at(*part.indices) if isinstance(part, At) else value
        return rewrite(value, step)

    return rewrite(x, step) if involves(x, values) else x


def array(body: Expr, *indices: Index) -> Expr:
    return Array.of(body, *indices) if indices else body
