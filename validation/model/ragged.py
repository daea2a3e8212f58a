"""Arrays whose length depends on the point, as in `x[x > 0]` or `y[:k]`.

A batch cannot hold them: PyTensor would fail, or silently give every point the first one's length.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.basic import Alloc, ARange, Nonzero
from pytensor.tensor.extra_ops import Repeat, Unique
from pytensor.tensor.shape import Reshape, Shape, Shape_i
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor


class Ragged(ValueError):
    """The points of a batch differ in `lengths`, so it must be split by their `groups`."""

    def __init__(self, lengths: Any) -> None:
        super().__init__("an array's length depends on the values of the variables")
        _, self.groups = np.unique(lengths.reshape(len(lengths), -1), axis=0, return_inverse=True)


def sizing(op: Any, inputs: Sequence[Any]) -> Sequence[int]:
    """The places of the inputs whose values set the length of the result."""
    if isinstance(op, Subtensor | AdvancedSubtensor):
        slices = [index for index in op.idx_list if isinstance(index, slice)]
        ends = [end for s in slices for end in (s.start, s.stop, s.step) if end is not None]
        return [1 + i for i, x in enumerate(inputs[1:]) if i in ends or x.dtype == "bool"]
    if isinstance(op, Alloc | Repeat | Reshape):
        return range(1, len(inputs))
    return range(len(inputs)) if isinstance(op, ARange | Nonzero | Unique) else []


def is_ragged(expression: Variable, free: Collection[Variable]) -> bool:
    """Whether its own shape may depend on the values of the `free` variables."""
    steps = {v for v in ancestors([expression], free) if v.owner} - {*free}
    unsized = {v for v in steps if None in getattr(v.type, "shape", ())}
    last = unsized.intersection(ancestors([expression], {*free, *steps} - unsized))
    return _follow([v.owner for v in last], free)


def has_ragged_step(outputs: Sequence[Variable], free: Collection[Variable]) -> bool:
    """Whether any length on the way to `outputs` does."""
    return _follow([v.owner for v in ancestors(outputs, free) if v.owner], free)


def _follow(nodes: Sequence[Any], free: Collection[Variable]) -> bool:
    lengths = [node.inputs[i] for node in nodes for i in sizing(node.op, node.inputs)]
    steps = (v for v in ancestors(lengths, free) if v.owner)
    shapes = [v for v in steps if isinstance(v.owner.op, Shape | Shape_i)]
    return any(v in free for v in ancestors(lengths, [*free, *shapes]))
