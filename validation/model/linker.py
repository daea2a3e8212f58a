"""Running a graph on NumPy, with the commonest operations called directly.

On small arrays, PyTensor's Python mode spends ten times as long on its checks as on the arithmetic.
The audit of each new graph runs with those checks.
"""

from collections.abc import Callable
from copy import copy
from functools import partial, reduce
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.compile import SharedVariable
from pytensor.tensor.basic import Alloc
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from bayescheck.validation.model.private import PerformLinker, gc_helper
from bayescheck.validation.model.ragged import Ragged, sizing

_LARGE = 4096  # elements


class NumPyLinker(PerformLinker):
    def make_all(self, *storage: Any, **options: Any) -> tuple[Any, ...]:
        checked, inputs, outputs, thunks, nodes = super().make_all(*storage, **options)
        cells, (computed, last_user) = checked.storage_map, gc_helper(nodes)
        temporary = computed - set(self.fgraph.outputs)
        steps = [
            (
                _unless_ragged(node, thunk.inputs, _step(node, thunk, self.fgraph)),
                [cells[v] for v in node.inputs if v in temporary and last_user[v] is node],
            )
            for node, thunk in zip(nodes, thunks, strict=True)
        ]

        @np.errstate(all="ignore")
        def run() -> None:
            for step, spent in steps:
                step()
                for cell in spent:
                    cell[0] = None

        vars(run).update(allow_gc=True, storage_map=cells)
        return run, inputs, outputs, thunks, nodes


def _unless_ragged(node: Any, cells: list[Any], step: Callable[[], None]) -> Callable[[], None]:
    if not isinstance(node.op, Blockwise) or not (places := sizing(node.op.core_op, node.inputs)):
        return step
    first = (slice(1),) * node.op.batch_ndim(node)

    def guarded() -> None:
        for lengths in (np.asarray(cells[place][0]) for place in places):
            if (lengths != lengths[first]).any():
                raise Ragged(lengths)
        step()

    return guarded


def _step(node: Any, thunk: Any, graph: Any) -> Callable[[], None]:
    if isinstance(node.op, RandomVariable) and _has_one_use(node.inputs[0], graph):
        # Each call gets new generators, and to copy one takes ten times as long as a draw.
        op = copy(node.op)
        op.inplace = True
        return lambda: op.perform(node, [cell[0] for cell in thunk.inputs], thunk.outputs)
    function = _in_numpy(node) if len(node.outputs) == 1 else None
    if function is None:
        return thunk
    inputs, (output,), dtype = thunk.inputs, thunk.outputs, np.dtype(node.outputs[0].dtype)

    def step() -> None:
        output[0] = np.asarray(function(*[cell[0] for cell in inputs]), dtype)

    return step


def _has_one_use(generator: Any, graph: Any) -> bool:
    return len(graph.clients[generator]) == 1 and not isinstance(generator, SharedVariable)


def _in_numpy(node: Any) -> Callable[..., Any] | None:
    op = node.op
    if type(op) is DimShuffle and not op.drop:
        axes = tuple(None if axis == "x" else slice(None) for axis in op.new_order)
        return lambda x: np.asarray(x).transpose(op.shuffle)[(*axes, ...)]
    if type(op) is Alloc:
        return lambda x, *shape: np.full(shape, x)
    if isinstance(op, CAReduce) and type(op).perform is CAReduce.perform:
        return partial(op.ufunc.reduce, axis=op.axis, dtype=op.acc_dtype or node.outputs[0].dtype)
    if isinstance(op, Blockwise):
        return _batched_in_numpy(op.core_op, op.batch_ndim(node), node)
    if type(op) is not Elemwise or op.inplace_pattern:
        return None
    if isinstance(op.scalar_op, ps.Cast):
        return np.array
    if isinstance(op.scalar_op, ps.Clip):
        return lambda x, lower, upper: np.where(x < lower, lower, np.minimum(x, upper))
    if isinstance(op.scalar_op, ps.Switch):
        return _switch
    if op.nfunc and len(node.inputs) == op.nfunc_spec[1]:
        # A signature keeps NumPy from turning small integers into float16.
        return partial(op.nfunc, sig=node.tag.sig) if hasattr(node.tag, "sig") else op.nfunc
    if isinstance(op.scalar_op, ps.Add | ps.Mul):
        return lambda *operands: reduce(op.nfunc, operands)
    return None


def _switch(condition: Any, yes: Any, no: Any) -> Any:
    """Most guard a support, and take one branch throughout. A large array is then not copied."""
    large = yes if yes.size > no.size else no
    fills = large.size > _LARGE and large.shape == np.broadcast(condition, yes, no).shape
    if fills and (condition.all() if large is yes else not condition.any()):
        return large
    return np.where(condition, yes, no)


def _batched_in_numpy(op: Any, batch: int, node: Any) -> Callable[..., Any] | None:
    """Those that labels bring, and that PyTensor would run one point at a time."""
    if type(op) is Alloc:
        return partial(_filled, batch)
    indices = node.inputs[1:]
    picks = type(op) in (Subtensor, AdvancedSubtensor) and op.idx_list == (*range(len(indices)),)
    if picks and all(index.dtype != "bool" for index in indices):
        return partial(_gathered, batch)
    return None


def _with_axes(x: Any, batch: int, ndim: int) -> Any:
    """New axes after the `batch` ones, to make `ndim` in all."""
    return np.expand_dims(x, tuple(range(batch, batch + ndim - x.ndim)))


def _filled(batch: int, x: Any, *lengths: Any) -> Any:
    leading = np.broadcast_shapes(x.shape[:batch], *(length.shape for length in lengths))
    shape = *leading, *(length.flat[0] for length in lengths)
    return np.full(shape, _with_axes(x, batch, len(shape)))


def _gathered(batch: int, x: Any, *indices: Any) -> Any:
    ndim = max(index.ndim for index in indices)
    rows = np.indices(x.shape[:batch], sparse=True)
    return x[tuple(_with_axes(index, batch, ndim) for index in (*rows, *indices))]
