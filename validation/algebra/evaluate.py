"""The value of a formula, by NumPy, with one axis for each free index."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from numpy.linalg import cholesky, inv, slogdet
from scipy import special
from sympy import Expr

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.expressions import At, Delta, Index, Sum, free_indices, leaves
from bayescheck.validation.algebra.tensors import Unreadable
from bayescheck.validation.tolerances import JITTER

# Each function's name in NumPy or SciPy.
FUNCTIONS = {
    sp.log: "np.log",
    sp.exp: "np.exp",
    sp.Abs: "np.abs",
    sp.sign: "np.sign",
    sp.cos: "np.cos",
    sp.sin: "np.sin",
    sp.tanh: "np.tanh",
    sp.floor: "np.floor",
    sp.atan2: "np.arctan2",
    sp.Max: "np.maximum",
    sp.Min: "np.minimum",
    ex.LogGamma: "special.gammaln",
    sp.erf: "special.erf",
    sp.erfc: "special.erfc",
    sp.besseli: "special.iv",
    sp.besselk: "special.kv",
}
_OPERATIONS: dict[type, Callable[..., Any]] = {
    kind: getattr({"np": np, "special": special}[name.split(".")[0]], name.split(".")[1])
    for kind, name in FUNCTIONS.items()
} | {
    sp.Add: np.add,
    sp.Mul: np.multiply,
    sp.Pow: np.power,
    Delta: lambda a, b: 1.0 * (a == b),
    ex.Other: lambda a, b: 1.0 * (a != b),
    ex.Above: lambda x: 1.0 * (x > 0),
    ex.AtLeast: lambda x: 1.0 * (x >= 0),
}
# Each function of a matrix, and its source.
OF_MATRICES: dict[type, tuple[Callable[[Floats], Floats], str]] = {
    ex.Inverse: (inv, "np.linalg.inv({})"),
    ex.GeneralInverse: (inv, "np.linalg.inv({})"),
    ex.Root: (cholesky, "np.linalg.cholesky({})"),
    ex.InverseRoot: (lambda x: inv(cholesky(x)), "np.linalg.inv(np.linalg.cholesky({}))"),
    ex.LogDet: (lambda x: slogdet(x).logabsdet, "np.linalg.slogdet({}).logabsdet"),
}


def grouping(x: Sum) -> tuple[Expr, Index, Expr] | None:
    """For a sum over each group, Σᵢ [gᵢ = k] wᵢ: the labels g, the index k and the weights w."""
    body, *bound = x.args
    for delta in ex.deltas(body):
        for labels, group in (delta.args, delta.args[::-1]):
            by_label = isinstance(labels, At) and free_indices(x) == [group]
            if by_label and free_indices(labels) == bound and labels.is_integer:
                return None if group in leaves(body / delta) else (labels, group, body / delta)
    return None


@dataclass
class Evaluation:
    """`values` has the arrays and the lengths, and may fix indices. `definitions` name formulas."""

    values: Mapping[Expr, Any]
    definitions: Mapping[Expr, Expr] = field(default_factory=dict)
    _known: dict[Expr, Floats] = field(default_factory=dict)
    _shared: "tuple[Evaluation, set[Expr]] | None" = None
    jitter: np.random.Generator | None = None  # stochastic arithmetic, which shows cancellation

    def given(self, more: Mapping[Expr, Any]) -> "Evaluation":
        """With `more` values. What does not depend on them is worked out once, for all such."""
        changed = {*more, *self.definitions}
        return Evaluation({**self.values, **more}, self.definitions, {}, (self, changed))

    def __call__(self, x: Expr, axes: Sequence[Index] = ()) -> Floats:
        """The whole array of `x`, along `axes` and then those of an `Array`."""
        if isinstance(x, ex.Array):
            x, axes = x.args[0], [*axes, *x.args[1:]]
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._along(x, axes), [self._length(i) for i in axes])[()]

    def _length(self, index: Index) -> int:
        return int(self._value(index.length))

    def _axes(self, x: Expr) -> list[Index]:
        return [index for index in free_indices(x) if index not in self.values]

    def _along(self, x: Expr, axes: Sequence[Index]) -> Floats:
        own, value = self._axes(x), self._value(x)
        order = [own.index(axis) for axis in axes if axis in own]
        shape = [value.shape[own.index(axis)] if axis in own else 1 for axis in axes]
        return value.transpose(order).reshape(shape)

    def _value(self, x: Expr) -> Floats:
        if self._shared and not ex.involves(x, self._shared[1]):
            return self._shared[0]._value(x)
        if x not in self._known:
            self._known[x] = np.asarray(self._computed(x, self._axes(x)), float)
        return self._known[x]

    def _computed(self, x: Expr, axes: list[Index]) -> Any:
        if x in self.values:
            return self.values[x]
        if x in self.definitions:
            return self(self.definitions[x])
        if isinstance(x, Index):
            return np.arange(self._length(x))
        if x.is_Number or x.is_NumberSymbol:
            return float(x)
        if isinstance(x, At):
            at = [self._along(i, axes).astype(int) for i in (*self._axes(x.base), *x.indices)]
            return self._value(x.base)[tuple(at)]
        if isinstance(x, Sum):
            return self._sum(x, axes)
        if isinstance(x, ex.Greatest):
            whole = self(x.args[0], [*axes, *x.args[1:]])
            return np.max(whole, tuple(range(len(axes), whole.ndim)), initial=-np.inf)
        if type(x) in OF_MATRICES:
            return OF_MATRICES[type(x)][0](self(x.args[0], axes))
        if isinstance(x, sp.log) and x.has(sp.exp, sp.besseli):
            logs = self._log(x.args[0], axes)  # which is NaN where a part is negative
            return np.where(np.isnan(logs), np.log(self._along(x.args[0], axes)), logs)
        if type(x) not in _OPERATIONS:
            raise Unreadable(f"{x.func.__name__} has no value here")
        args = [self._along(arg, axes) for arg in x.args]
        if self.jitter and x.is_Add:
            args = [a * (1 + JITTER * self.jitter.standard_normal(a.shape)) for a in args]
        return reduce(_OPERATIONS[type(x)], args) if len(args) > 1 else _OPERATIONS[type(x)](*args)

    def _log(self, x: Expr, axes: Sequence[Index]) -> Floats:
        """Part by part, since the log of an evidence is in range where the evidence is not."""
        if isinstance(x, sp.exp):
            return self._along(x.args[0], axes)
        if isinstance(x, sp.besseli):
            order, z = (self._along(arg, axes) for arg in x.args)
            return np.log(special.ive(order, z)) + z
        if isinstance(x, Sum):
            logs = self._log(x.args[0], [*axes, *x.args[1:]])
            return special.logsumexp(logs, tuple(range(len(axes), logs.ndim)))
        if not (x.is_Add or x.is_Mul):
            return np.log(self._along(x, axes))
        logs = np.array(np.broadcast_arrays(*(self._log(part, axes) for part in x.args)))
        if x.is_Add:
            return special.logsumexp(logs, axis=0)
        return np.where((logs == -np.inf).any(axis=0), -np.inf, logs.sum(axis=0))

    def _sum(self, x: Sum, axes: list[Index]) -> Any:
        body, *bound = x.args
        if axes and (found := grouping(x)):
            labels, weights = self(found[0], bound), self(found[2], bound)
            count = self._length(*axes)
            within = (labels >= 0) & (labels < count)
            return np.bincount(labels[within].astype(int), weights[within], count)
        every, factors = [*axes, *bound], sp.Mul.make_args(body)
        if not axes and len(bound) == 1:
            return np.sum(self(body, bound))  # pairwise, which keeps more digits
        operands: list[Any] = []
        for factor in factors:
            operands += [self._value(factor), [*map(every.index, self._axes(factor))]]
        return np.einsum(*operands, [*range(len(axes))], optimize=len(factors) > 2)
