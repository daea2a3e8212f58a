"""Which variables a graph is affine in, or a sum of squares of affine functions of.

It is read from the operations alone, so it holds at every point: no tail can hide a departure.
Sets of variables are bit masks, with bit i for the graph's i-th input.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import combinations
from operator import or_
from typing import Any

import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.compile.ops import TypeCastingOp
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import basic, extra_ops, math, subtensor
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.linalg.solvers.core import SolveBase
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape

from bayescheck.validation.model.structure import Variable

_IN_ALL = ps.Add | ps.Sub | ps.Neg | ps.Identity | basic.Join | basic.MakeVector
_IN_FIRST = (
    *(ps.TrueDiv, DimShuffle, math.Sum, basic.Alloc, basic.Split, basic.ExtractDiag),
    *(Reshape, SpecifyShape, subtensor.Subtensor, subtensor.AdvancedSubtensor),
    *(extra_ops.Repeat, TypeCastingOp, CheckAndRaise),
)


def core(node: Any) -> Any:
    """A node's operation, without the wrapper that broadcasts it."""
    return getattr(node.op, "scalar_op", None) if _is_elementwise(node) else _unblocked(node.op)


def _is_elementwise(node: Any) -> bool:
    return isinstance(node.op, pt.elemwise.Elemwise)


def _unblocked(op: Any) -> Any:
    return getattr(op, "core_op", op)


def is_cumsum(node: Any) -> bool:
    return isinstance(node.op, extra_ops.CumOp) and node.op.mode == "add"


def linear_in(node: Any) -> list[tuple[int, ...]]:
    """The sets of inputs in which a node is linear, while its other inputs are held."""
    op, places = core(node), range(len(node.inputs))
    if isinstance(op, _IN_ALL):
        return [tuple(places)]
    if isinstance(op, ps.Mul | math.Dot):
        return [(i,) for i in places]
    widens = isinstance(op, ps.Cast) and node.outputs[0].dtype == "float64"
    if isinstance(op, _IN_FIRST) or widens or is_cumsum(node):
        return [(0,)]
    if isinstance(op, subtensor.IncSubtensor | subtensor.AdvancedIncSubtensor):
        return [(0, 1)]
    if isinstance(op, ps.Switch):
        return [(1, 2)]
    return [(1,)] if isinstance(op, SolveBase | ps.Second) else []


def literal(variable: Variable) -> Any:
    """The one number that fills `variable`, or None."""
    try:
        return basic.get_underlying_scalar_constant_value(variable)
    except pt.exceptions.NotScalarConstantError:
        return None


def is_square(node: Any) -> bool:
    """Of its first input."""
    op, inputs = core(node), node.inputs
    if isinstance(op, ps.Mul):
        return len(inputs) == 2 and inputs[0] is inputs[1]
    return isinstance(op, ps.Sqr) or (isinstance(op, ps.Pow) and bool(literal(inputs[1]) == 2))


def _read(node: Any) -> Iterable[int]:
    """The inputs whose values count, and not just their shapes."""
    only_shape = isinstance(core(node), Shape | Shape_i | ps.Second)
    return range(int(only_shape), len(node.inputs))


def mask(places: Iterable[int]) -> int:
    return union(1 << place for place in places)


def union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)


class Degrees:
    """How each of `inputs` reaches each variable on the way to `outputs`."""

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        self.plainly: dict[Variable, int] = defaultdict(int)  # through no square
        self.squared: dict[Variable, int] = defaultdict(int)
        self.nonlinear = 0  # the inputs that meet any other function, or a second square
        self.products: set[tuple[int, int]] = set()
        self.plainly.update({v: 1 << i for i, v in enumerate(inputs)})
        for node in toposort(outputs, blockers=inputs):
            self._follow(node)

    def reach(self, variable: Variable) -> int:
        return self.plainly[variable] | self.squared[variable]

    def _follow(self, node: Any) -> None:
        read = {i: node.inputs[i] for i in _read(node) if self.reach(node.inputs[i])}
        if not read:
            return
        plainly = union(self.plainly[v] for v in read.values())
        squared = union(self.squared[v] for v in read.values())
        if is_square(node):
            self.nonlinear |= squared
            plainly, squared = 0, plainly | squared
        else:
            sets = [union(self.reach(read.pop(i)) for i in s if i in read) for s in linear_in(node)]
            self.products.update(combinations(filter(None, sets), 2))
            self.nonlinear |= union(map(self.reach, read.values()))
        for output in node.outputs:
            self.plainly[output], self.squared[output] = plainly, squared

    def allows(self, block: int) -> bool:
        """Whether these inputs meet only linear operations and one square, and never each other."""
        multiplied = any(block & left and block & right for left, right in self.products)
        return not (block & self.nonlinear or multiplied)
