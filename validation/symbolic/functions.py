"""The functions that a typed formula may call, with NumPy's names and meanings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import sympy as sp
from sympy import Expr, S

from bayescheck.inputs.errors import InputError
from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.expressions import Delta
from bayescheck.validation.algebra.simplify import greatest, log_det
from bayescheck.validation.algebra.tensors import Lengths, Tensor, diagonal_matrix, wrapped


def truth(x: Expr) -> Expr:
    """1 where Python takes `x` for true, and 0 elsewhere."""
    return x if _is_zero_or_one(x) else 1 - Delta(x, 0)


def _is_zero_or_one(x: Expr) -> bool:
    if x.is_Add and not (1 - x).is_Add:
        return _is_zero_or_one(1 - x)
    return all(map(_is_zero_or_one, x.args)) if x.is_Mul else isinstance(x, ex.Indicator)


ELEMENTWISE: dict[str, Callable[..., Expr]] = {
    "sqrt": lambda x: sp.sqrt(x),
    "square": lambda x: x**2,
    "exp": lambda x: sp.exp(x),
    "log": lambda x: sp.log(x),
    "log1p": lambda x: sp.log(1 + x),
    "abs": lambda x: sp.Abs(x),
    "cos": lambda x: sp.cos(x),
    "sin": lambda x: sp.sin(x),
    "gammaln": lambda x: ex.LogGamma(x),
    "hypot": lambda x, y: sp.sqrt(x**2 + y**2),
    "maximum": lambda x, y: sp.Max(x, y),
    "minimum": lambda x, y: sp.Min(x, y),
    "where": lambda condition, x, y: truth(condition) * x + (1 - truth(condition)) * y,
    **dict.fromkeys(["arctan2", "atan2"], lambda y, x: sp.atan2(y, x, evaluate=False)),
    **dict.fromkeys(["expit", "sigmoid", "invlogit"], lambda x: 1 / (1 + sp.exp(-x))),
    **dict.fromkeys(["array", "asarray", "float"], lambda x: x),
}
OF_WHOLE_ARRAYS = "softmax", "inv", "solve", "det", "diag", "trace", "outer"


@dataclass(frozen=True)
class Masked(Tensor):
    """The rows of an array at which `mask` is 1, as in `y[g == k]`."""

    mask: Tensor


def number(x: Any) -> Tensor:
    return Tensor.of(S(x))


@dataclass(frozen=True)
class Arrays:
    """What the functions and the operators share."""

    lengths: Lengths

    def map(self, function: Callable[..., Expr], *tensors: Tensor) -> Tensor:
        found = self.lengths.elementwise(function, *tensors)
        masked = [t for t in tensors if isinstance(t, Masked)]
        if not masked:
            return found
        if any(t.ndim == found.ndim and not isinstance(t, Masked) for t in tensors):
            raise InputError("a selection such as y[g == k] meets an array that is not selected")
        i = ex.Index.over(masked[0].lengths[0])
        if len({t.mask.at(i) for t in masked}) > 1 or masked[0].ndim < found.ndim:
            raise InputError("two different selections meet")
        return Masked(found.lengths, found.at, masked[0].mask)

    def select(self, x: Tensor, mask: Tensor) -> Tensor:
        if mask.ndim != 1 or not x.ndim or isinstance(x, Masked):
            raise InputError("a selection picks rows of an array, by one condition for each")
        self.lengths.same(x.lengths[0], mask.lengths[0])
        return Masked(x.lengths, x.at, mask)

    def zeroed(self, x: Tensor) -> Tensor:
        if not isinstance(x, Masked):
            return x
        return Tensor(x.lengths, lambda *at: x.mask.at(at[0]) * x.at(*at))

    def axes(self, x: Tensor, axis: Tensor | None) -> list[int] | None:
        if axis is None:
            return None
        if not (at := self.scalar(axis)).is_Integer or not -x.ndim <= at < x.ndim:
            raise InputError(f"axis is {at}, but the array has {x.ndim} axes")
        if isinstance(x, Masked) and at % x.ndim:
            raise InputError("a selection is summed along its first axis")
        return [int(at)]

    def scalar(self, x: Tensor) -> Expr:
        if x.ndim:
            raise InputError("an array stands where one number must")
        return x.at()

    def between(self, x: Tensor, start: Expr | None, stop: Expr | None) -> Tensor:
        """`x[start:stop]`, for ends that vary. One below 0 counts from the end."""

        def before(i: Expr, end: Expr) -> Expr:
            return ex.Above(end + ex.Above(-end) * x.lengths[0] - i)

        def at(i: Expr) -> Expr:
            early = S.Zero if start is None else before(i, start)
            return ex.negated(early) * (1 if stop is None else before(i, stop))

        return self.select(x, Tensor(x.lengths[:1], at))

    def is_length(self, x: Expr) -> bool:
        return bool(x.is_integer) and ex.leaves(x) <= {*self.lengths.values, *self.lengths.equal}

    def length(self, x: Tensor) -> Expr:
        if not self.is_length(length := self.scalar(x)):
            raise InputError(f"{length} is not a length; a slice such as y[:k] may end anywhere")
        if length.is_Integer and not 0 < length <= 10_000:
            raise InputError(f"a length is {length}, but must be from 1 to 10,000")
        if not length.is_Integer or length == 1:
            return length
        self.lengths.fixed.add(fixed := self.lengths.new(int(length)))
        return fixed


class Functions(Arrays):
    """Each method is one of them."""

    def sum(self, x: Tensor, axis: Tensor | None = None) -> Tensor:
        return self.zeroed(x).reduced(self.axes(x, axis))

    def size(self, x: Tensor, axis: Tensor | None = None) -> Tensor:
        return self.sum(self.map(lambda _: S.One, x), axis)

    def len(self, x: Tensor) -> Tensor:
        if not x.ndim:
            raise InputError("one number has no length")
        return self.sum(x.mask) if isinstance(x, Masked) else number(x.lengths[0])

    def mean(self, x: Tensor, axis: Tensor | None = None) -> Tensor:
        return self.map(lambda a, b: a / b, self.sum(x, axis), self.size(x, axis))

    def var(self, x: Tensor, axis: Tensor | None = None, *, ddof: Tensor | None = None) -> Tensor:
        gone, centre = self.axes(x, axis) or [0], self.mean(x, axis)
        if at := gone[0] % max(x.ndim, 1):
            centre = centre.shuffled([*range(at), "x", *range(at, centre.ndim)])
        squares = self.sum(self.map(lambda a, m: (a - m) ** 2, x, centre), axis)
        return self.map(lambda s, n, d: s / (n - d), squares, self.size(x, axis), ddof or number(0))

    def std(self, x: Tensor, axis: Tensor | None = None, *, ddof: Tensor | None = None) -> Tensor:
        return self.map(sp.sqrt, self.var(x, axis, ddof=ddof))

    def prod(self, x: Tensor, axis: Tensor | None = None) -> Tensor:
        return self.map(sp.exp, self.sum(self.map(sp.log, x), axis))

    def max(self, x: Tensor, *others: Tensor, axis: Tensor | None = None) -> Tensor:
        if others:
            return reduce(partial(self.map, sp.Max), others, x)
        if isinstance(x, Masked) and not x.opened()[0].is_positive:
            raise InputError("the greatest of a selection is known only for positive numbers")
        return self.zeroed(x).reduced(self.axes(x, axis), greatest)

    def min(self, x: Tensor, *others: Tensor, axis: Tensor | None = None) -> Tensor:
        if others:
            return reduce(partial(self.map, sp.Min), others, x)
        return self.map(lambda a: -a, self.max(self.map(lambda a: -a, x), axis=axis))

    def norm(self, x: Tensor) -> Tensor:
        return self.map(sp.sqrt, self.sum(self.map(lambda a: a**2, x)))

    def softmax(self, x: Tensor) -> Tensor:
        return self.lengths.softmax(x)

    def bincount(
        self, x: Tensor, weights: Tensor | None = None, minlength: Tensor | None = None
    ) -> Tensor:
        """As long as `minlength`, or else as the array that the labels point into."""
        label = ex.base_of(x.opened()[0])
        known = [n for key, n in self.lengths.labels if ex.base_of(key.opened()[0]) == label]
        if x.ndim != 1 or not (known or minlength):
            raise InputError("bincount takes a vector of labels; for other data, give minlength=")
        length = self.length(minlength) if minlength else known[0]

        def at(k: Expr) -> Expr:
            return self.sum(self.map(lambda g, w: Delta(g, k) * w, x, weights or number(1))).at()

        return Tensor((length,), at)

    def delete(self, x: Tensor, index: Tensor) -> Tensor:
        gone = wrapped(self.scalar(index), self.scalar(self.len(x)))
        return self.select(x, Tensor(x.lengths[:1], lambda j: ex.Other(j, gone)))

    def dot(self, a: Tensor, b: Tensor) -> Tensor:
        if isinstance(a, Masked) and (a.ndim > 1 or not isinstance(b, Masked)):
            raise InputError("write a product of selected rows as a sum over i")
        return self.lengths.matmul(a, self.zeroed(b))

    def outer(self, a: Tensor, b: Tensor) -> Tensor:
        if (a.ndim, b.ndim) != (1, 1):
            raise InputError("outer takes two vectors")
        return self.map(sp.Mul, a.shuffled([0, "x"]), b)

    def transpose(self, x: Tensor) -> Tensor:
        return x if x.ndim < 2 else self.zeroed(x).shuffled(range(x.ndim)[::-1])

    def inv(self, x: Tensor) -> Tensor:
        return self.lengths.inverse(x)

    def solve(self, a: Tensor, b: Tensor) -> Tensor:
        return self.dot(self.inv(a), b)

    def det(self, x: Tensor) -> Tensor:
        return self.lengths.of_matrix(lambda matrix: sp.exp(log_det(matrix)), x, 0)

    def diag(self, x: Tensor) -> Tensor:
        return diagonal_matrix(x) if x.ndim == 1 else self.lengths.diagonal(x)

    def trace(self, x: Tensor) -> Tensor:
        return self.lengths.diagonal(x).reduced([-1])

    def eye(self, n: Tensor) -> Tensor:
        return diagonal_matrix(self.ones(n))

    def ones(self, n: Tensor) -> Tensor:
        return Tensor((self.length(n),), lambda _: S.One)

    def zeros(self, n: Tensor) -> Tensor:
        return Tensor((self.length(n),), lambda _: S.Zero)

    def arange(self, start: Tensor, stop: Tensor | None = None) -> Tensor:
        first, end = (self.scalar(start), stop) if stop else (S.Zero, start)
        if not first.is_integer:
            raise InputError("a range runs between whole numbers")
        if self.is_length(first):
            return Tensor((self.length(number(self.scalar(end) - first)),), lambda i: first + i)
        return self.between(self.arange(end), first, None)


NAMES = sorted([*ELEMENTWISE, *(name for name in vars(Functions) if not name.startswith("_"))])
