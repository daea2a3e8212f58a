"""Symbols for the leaves of a model's graph: its variables, data, constants and lengths."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import sympy as sp
from pytensor.compile import SharedVariable
from pytensor.graph import Constant
from sympy import Expr, S

from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.expressions import At, Delta
from bayescheck.validation.algebra.tensors import (
    Lengths,
    Tensor,
    Unreadable,
    exact,
)
from bayescheck.validation.model.structure import Variable

FREE, OBSERVED, DATA, NAMED, UNNAMED = "free", "observed", "data", "named", "unnamed"


@dataclass
class Leaf:
    """A variable, data or an array of constants. Its `symbol` has no axis for a length of 1."""

    name: str
    role: str
    symbol: sp.Symbol
    lengths: tuple[Expr, ...]
    value: Any = None
    variables: list[Variable] = field(default_factory=list)

    @property
    def axes(self) -> tuple[Expr, ...]:
        return tuple(length for length in self.lengths if length != 1)

    @property
    def tensor(self) -> Tensor:
        def at(*indices: Expr) -> Expr:
            return At(
                self.symbol, *(i for i, n in zip(indices, self.lengths, strict=True) if n != 1)
            )

        return Tensor(self.lengths, at)


class Symbols:
    """Those met so far, as a graph is read."""

    def __init__(self, model: pm.Model) -> None:
        self.model, self.lengths = model, Lengths()
        self.leaves: dict[str, Leaf] = {}
        self.filled: dict[Variable, tuple[Expr, ...]] = {}  # arrays that follow their lengths
        self.sizing: set[str] = set()  # data that give a length
        self.dims: dict[str, Expr] = {}
        self._read: dict[Variable, Tensor] = {}
        for dim, variable in model.dim_lengths.items():
            if isinstance(variable, SharedVariable | Constant):
                self.dims[dim] = self.lengths.new(int(_stored(variable)))
                self._read[variable] = Tensor.of(self.dims[dim])
                self.filled[variable] = (self.dims[dim],)

    def _leaf(
        self, name: str, role: str, shape: Sequence[Any], value: Any, whole: bool, *same: Variable
    ) -> Tensor:
        broadcasts = role not in (OBSERVED, DATA)
        lengths = tuple(S.One if broadcasts and n == 1 else self.lengths.new(n) for n in shape)
        for variable in same:
            dims = self.model.named_vars_to_dims.get(variable.name, ())
            for length, dim in zip(lengths, dims, strict=False):
                self.lengths.same(length, self.dims.get(dim, length))
        while name in self.leaves or (role in (NAMED, UNNAMED) and name in self.model.named_vars):
            name += "_0"
        symbol = sp.Symbol(name, integer=True) if whole else sp.Symbol(name, real=True)
        leaf = self.leaves[name] = Leaf(name, role, symbol, lengths, value, [*same])
        self._read |= dict.fromkeys(same, leaf.tensor)
        return leaf.tensor

    def _constant(self, variable: Variable) -> Tensor:
        if not isinstance(variable, SharedVariable | Constant) or not hasattr(variable, "dtype"):
            raise Unreadable("it uses a random number that is not a variable of the model")
        value = np.asarray(_stored(variable))
        whole, name = value.dtype.kind in "biu" and value.ndim > 0, variable.name
        if name:
            role = DATA if isinstance(variable, SharedVariable) else NAMED
            return self._leaf(name, role, value.shape, value, whole, variable)
        if value.size and (first := value.flat[0].item()) == first:
            if (value == first).all():
                return self._fill(variable, value.shape, lambda *_: exact(first))
            if value.shape == (len(value),) * 2 and (value == first * np.eye(len(value))).all():
                return self._identity(variable, S(len(value)), exact(first))
        unnamed = [leaf for leaf in self.leaves.values() if leaf.role == UNNAMED]
        for leaf in unnamed:
            if np.array_equal(leaf.value, value):
                leaf.variables.append(variable)
                return leaf.tensor
        return self._leaf(f"c{len(unnamed) + 1}", UNNAMED, value.shape, value, whole, variable)

    def _fill(self, variable: Variable, shape: Sequence[Any], at: Callable[..., Expr]) -> Tensor:
        lengths = [*map(self._length, map(S, shape))]
        if lengths:
            self.filled[variable] = tuple(lengths)
        return Tensor(tuple(lengths), at)

    def _length(self, stated: Expr) -> Expr:
        """A length that is given as a number becomes a symbol too."""
        if not ex.leaves(stated) <= stated.atoms(sp.Dummy):  # it is data: what it meets will tell
            self.sizing |= set(map(str, ex.leaves(stated))) & set(self.leaves)
            self.lengths.fixed.add(length := self.lengths.new())
            return length
        # PyTensor stops a slice at the array's end, by comparisons that are settled as they stand.
        stated = stated.xreplace(
            {c: S(c.xreplace(self.lengths.values)) for c in stated.atoms(ex.Indicator)}
        )
        return self.lengths.new(int(stated)) if stated.is_Integer and stated != 1 else stated

    def _identity(self, variable: Variable, side: Expr, scale: Expr = S.One) -> Tensor:
        matrix = self._fill(variable, [side, side], lambda i, j: scale * Delta(i, j))
        return self.lengths.square(matrix)


def _stored(variable: Variable) -> Any:
    return variable.data if isinstance(variable, Constant) else variable.get_value(borrow=True)
