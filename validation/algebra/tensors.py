"""NumPy's array operations, on formulas. Both a graph and a typed claim are read with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayescheck.validation.algebra.expressions import Array, At, Delta, Index, fresh
from bayescheck.validation.algebra.simplify import inverse_at, total


class Unreadable(ValueError):
    """An operation that has no formula here."""


def remembered(at: Callable[..., Expr]) -> Callable[..., Expr]:
    """As `functools.cache`, which cannot be pickled."""
    known: dict[tuple[Expr, ...], Expr] = {}
    return lambda *i: known[i] if i in known else known.setdefault(i, at(*i))


@dataclass(frozen=True)
class Tensor:
    """`at(*indices)` is an element. An axis whose length is the number 1 broadcasts."""

    lengths: tuple[Expr, ...]
    at: Callable[..., Expr]

    @classmethod
    def of(cls, symbol: Expr, lengths: Sequence[Expr] = ()) -> "Tensor":
        return cls(tuple(lengths), lambda *indices: At(symbol, *indices))

    @property
    def ndim(self) -> int:
        return len(self.lengths)

    def opened(self) -> tuple[Expr, tuple[Index, ...]]:
        indices = [S.Zero if length == 1 else Index.over(length) for length in self.lengths]
        return self.at(*indices), tuple(i for i in indices if i != 0)

    def broadcast_at(self, indices: Sequence[Expr]) -> Expr:
        own = zip(indices[len(indices) - self.ndim :], self.lengths, strict=True)
        return self.at(*(S.Zero if length == 1 else i for i, length in own))

    def shuffled(self, order: Sequence[int | str]) -> "Tensor":
        """Its axes in this order, with a new one for each "x"."""

        def at(*indices: Expr) -> Expr:
            own = dict(zip(order, indices, strict=True))
            return self.at(*(own.get(axis, S.Zero) for axis in range(self.ndim)))

        return Tensor(tuple(S.One if isinstance(a, str) else self.lengths[a] for a in order), at)

    def reduced(self, axes: Sequence[int] | None, how: Callable[..., Expr] = total) -> "Tensor":
        gone = range(self.ndim) if axes is None else [axis % self.ndim for axis in axes]

        def at(*indices: Expr) -> Expr:
            kept = iter(indices)
            bound = {a: Index.over(self.lengths[a]) for a in gone if self.lengths[a] != 1}
            whole = [bound.get(a, S.Zero) if a in gone else next(kept) for a in range(self.ndim)]
            return how(self.at(*whole), *bound.values())

        lengths = tuple(n for axis, n in enumerate(self.lengths) if axis not in gone)
        return Tensor(lengths, remembered(at))

    def matrix_at(self, *leading: Expr) -> Array:
        i, j = fresh(self.lengths[-2:])
        return Array.of(self.at(*leading, i, j), i, j)


@dataclass
class Lengths:
    """Which axes must be equally long, found by unification, and how long each is just now."""

    values: dict[Expr, int] = field(default_factory=dict)
    equal: dict[Expr, Expr] = field(default_factory=dict)
    fixed: set[Expr] = field(default_factory=set)  # those that an operation needs as they are
    labels: list[tuple[Tensor, Expr]] = field(default_factory=list)  # indices, with their range

    def new(self, value: int | None = None) -> Expr:
        length = sp.Dummy(integer=True, positive=True)
        if value is not None:
            self.values[length] = value
        return length

    def find(self, x: Expr) -> Expr:
        while (simpler := x.xreplace(self.equal)) != x:
            x = simpler
        return x

    def value(self, length: Expr) -> int | None:
        value = S(self.find(length).xreplace(self.values))
        return int(value) if value.is_Integer else None

    def same(self, a: Expr, b: Expr) -> Expr:
        """The length that two axes share, or that the one which does not broadcast has."""
        a, b = sorted((self.find(a), self.find(b)), key=lambda n: not isinstance(n, sp.Dummy))
        if a == b or 1 in (a, b):
            return b if a == 1 else a
        ours, theirs = self.value(a), self.value(b)
        if None not in (ours, theirs) and ours != theirs:
            if 1 not in (ours, theirs):
                raise Unreadable(f"arrays of lengths {ours} and {theirs} do not fit together")
            raise Unreadable("an array of length 1 stands for a longer one: give it as a number")
        if not isinstance(a, sp.Dummy) or b.has(a):
            self.fixed |= a.free_symbols | b.free_symbols
            return a
        self.equal[a] = b
        if theirs is None and ours is not None and b.is_Symbol:
            self.values[b] = ours
        return b

    def common(self, tensors: Sequence[Tensor]) -> tuple[Expr, ...]:
        lengths = [S.One] * max((t.ndim for t in tensors), default=0)
        for tensor in tensors:
            for axis in range(-tensor.ndim, 0):
                lengths[axis] = self.same(lengths[axis], tensor.lengths[axis])
        return tuple(lengths)

    def elementwise(self, function: Callable[..., Expr], *tensors: Tensor) -> Tensor:
        def at(*indices: Expr) -> Expr:
            return function(*(tensor.broadcast_at(indices) for tensor in tensors))

        return Tensor(self.common(tensors), remembered(at))

    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        if not a.ndim or not b.ndim:
            return self.elementwise(sp.Mul, a, b)
        if b.ndim == 1:
            return self.elementwise(sp.Mul, a, b).reduced([-1])
        left = a.shuffled([*range(a.ndim), "x"])
        if a.ndim > 1:
            b = b.shuffled([*range(b.ndim - 2), "x", b.ndim - 2, b.ndim - 1])
        return self.elementwise(sp.Mul, left, b).reduced([-2])

    def softmax(self, x: Tensor) -> Tensor:
        weights = self.elementwise(sp.exp, x)
        whole = weights.reduced([-1]).shuffled([*range(x.ndim - 1), "x"])
        return self.elementwise(lambda weight, sum: weight / sum, weights, whole)

    def square(self, matrix: Tensor) -> Tensor:
        if matrix.ndim < 2:
            raise Unreadable("a matrix is needed")
        side = self.same(*matrix.lengths[-2:])
        return Tensor((*matrix.lengths[:-2], side, side), matrix.at)

    def of_matrix(self, function: Callable[..., Expr], matrix: Tensor, ndim: int) -> Tensor:
        """`function(array, *indices)` gives an element of a result with `ndim` axes."""
        matrix = self.square(matrix)
        lead = matrix.ndim - 2

        def at(*indices: Expr) -> Expr:
            return function(matrix.matrix_at(*indices[:lead]), *indices[lead:])

        return Tensor(matrix.lengths[: lead + ndim], remembered(at))

    def inverse(self, matrix: Tensor) -> Tensor:
        return self.of_matrix(inverse_at, matrix, 2)

    def diagonal(self, matrix: Tensor) -> Tensor:
        square = self.square(matrix)
        return Tensor(square.lengths[:-1], lambda *at: square.at(*at, at[-1]))

    def indexed(self, tensor: Tensor, keys: Sequence[Any]) -> Tensor:
        """`tensor[keys]`, where a key is a `Tensor` of indices, or a slice of whole numbers."""
        if len(keys) > tensor.ndim:
            raise Unreadable(f"an array with {tensor.ndim} axes is given {len(keys)} indices")
        keys = [*keys, *[slice(None)] * (tensor.ndim - len(keys))]
        fancy = [axis for axis, key in enumerate(keys) if isinstance(key, Tensor)]
        picked = self.common([keys[axis] for axis in fancy])
        self.labels += [(keys[axis], tensor.lengths[axis]) for axis in fancy]
        starts, lengths = {}, []
        for axis, (key, length) in enumerate(zip(keys, tensor.lengths, strict=True)):
            if isinstance(key, slice):
                if key.step not in (None, 1):
                    raise Unreadable("a slice has a step")
                stop = length if key.stop is None else wrapped(S(key.stop), length)
                starts[axis] = wrapped(S(key.start or 0), length)
                lengths.append(stop - starts[axis])
                if lengths[-1].is_Integer:
                    self.fixed |= length.free_symbols
        first = fancy[0] if fancy and fancy[-1] - fancy[0] < len(fancy) else 0

        def at(*indices: Expr) -> Expr:
            chosen = indices[first : first + len(picked)]
            sliced = iter(indices[:first] + indices[first + len(picked) :])
            whole = [
                starts[axis] + next(sliced)
                if axis in starts
                else wrapped(key.broadcast_at(chosen), tensor.lengths[axis])
                for axis, key in enumerate(keys)
            ]
            return tensor.at(*whole)

        return Tensor((*lengths[:first], *picked, *lengths[first:]), at)

    def stacked(self, items: Sequence[Tensor]) -> Tensor:
        """Along a new first axis."""

        def at(k: Expr, *indices: Expr) -> Expr:
            chosen = [(Delta(k, place), item) for place, item in enumerate(items)]
            return sp.Add(*(is_it * item.broadcast_at(indices) for is_it, item in chosen if is_it))

        return Tensor((S(len(items)), *self.common(items)), at)


def wrapped(index: Expr, length: Expr) -> Expr:
    """An index below 0 counts from the end."""
    return index + length if index.is_Integer and index < 0 else index


def diagonal_matrix(vector: Tensor) -> Tensor:
    lengths = *vector.lengths, vector.lengths[-1]
    return Tensor(lengths, lambda *at: Delta(*at[-2:]) * vector.at(*at[:-1]))


def exact(number: float) -> Expr:
    """The simplest number that rounds to it: 1/3, 2π and √0.1 are read as they were meant."""
    if not abs(number) < float("inf") or number == round(number):
        return S(number) if not abs(number) < float("inf") else sp.Integer(round(number))
    written = sp.Rational(repr(float(number)))
    if len(repr(float(number))) < 12:
        return written
    forms: list[tuple[float, Callable[[Expr], Expr]]] = [
        (number, lambda r: r),
        (number / float(sp.pi), lambda r: r * sp.pi),
        (number * float(sp.pi), lambda r: r / sp.pi),
        (number * abs(number), lambda r: sp.sign(r) * sp.sqrt(abs(r))),
    ]
    for value, form in forms:
        ratio = sp.Rational(value).limit_denominator(10_000)
        if abs(ratio.p) < 10**6 and abs(float(form(ratio)) - number) <= 5e-16 * abs(number):
            return form(ratio)
    return written
