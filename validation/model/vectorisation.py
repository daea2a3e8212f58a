"""Rewrites that turn loops into array operations.

`stacked` joins like terms, so that a model written as a loop compiles as fast as its array form.
`without_loops` replaces the operations that PyTensor would batch with a Python loop.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import Apply, Op, vectorize_graph
from pytensor.graph.traversal import toposort
from pytensor.tensor.basic import Join, MakeVector
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.linalg.decomposition.cholesky import Cholesky
from pytensor.tensor.linalg.inverse import MatrixInverse
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.math import Dot
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.subtensor import Subtensor

from bayescheck.validation.model.structure import Variable

_FEWEST = 8  # like terms, below which stacking saves nothing
_STACKABLE = Elemwise | CAReduce | DimShuffle | MakeVector | SpecifyShape


def stacked(terms: Sequence[Variable]) -> dict[tuple[int, ...], Variable]:
    """By their places among `terms`: those alike along a new first axis, and the others alone."""

    @cache
    def together(column: tuple[Variable, ...]) -> Variable:
        """One variable if all are the same; otherwise it has an axis more."""
        if _is_shared(column):
            return column[0]
        nodes = [v.owner for v in column]
        if all(node and node.op == nodes[0].op for node in nodes):
            op, columns = nodes[0].op, [*zip(*(node.inputs for node in nodes), strict=True)]
            if isinstance(op, _STACKABLE) and all(
                _is_shared(c) or _is_sized(c[0]) for c in columns
            ):
                stacks = {c[0].type(): together(c) for c in columns}
                return vectorize_graph(op.make_node(*stacks).outputs[column[0].index], stacks)
            if isinstance(op, Subtensor) and op.idx_list == (0,) and _is_shared(columns[0]):
                return columns[0][0][pt.stack(columns[1])]
        return pt.stack(column)

    result = {}
    for places in _alike(terms):
        column = tuple(terms[place] for place in places)
        if len(places) >= _FEWEST and _is_sized(column[0]) and not _is_shared(column):
            result[tuple(places)] = together(column)
        else:
            result |= {(place,): terms[place] for place in places}
    return result


def _alike(terms: Sequence[Variable]) -> list[list[int]]:
    """The places of the terms that take the same steps from inputs of the same types."""
    histories: dict[Variable, int] = {}
    numbering: dict[Hashable, int] = {}
    for node in toposort(terms):
        steps = node.op, *(histories.get(v, _origin(v)) for v in node.inputs)
        for v in node.outputs:
            histories[v] = numbering.setdefault((steps, v.index, v.type), len(numbering))
    places = defaultdict(list)
    for place, term in enumerate(terms):
        places[histories.get(term, term)].append(place)
    return [*places.values()]


def _origin(variable: Variable) -> Hashable:
    """Like terms have equal constants, since PyTensor's stabilising rewrites match on them."""
    return variable.signature() if isinstance(variable, pt.TensorConstant) else variable.type


def _is_shared(column: Sequence[Variable]) -> bool:
    return len(set(column)) == 1 or isinstance(column[0], pt.TensorConstant)


def _is_sized(variable: Variable) -> bool:
    """Arrays of data are not, since a template serves data of any length."""
    return isinstance(variable.type, pt.TensorType) and None not in variable.type.shape


def without_loops(outputs: Sequence[Variable], done: Sequence[Variable] = ()) -> list[Variable]:
    """The same outputs. Mixtures, simplices and multivariate Gaussians run ten times as fast.

    It takes one pass, since each `graph_replace` would copy everything upstream of its change.
    """
    twins: dict[Variable, Variable] = {}
    for old in toposort(outputs, blockers=done):
        inputs = [twins.get(v, v) for v in old.inputs]
        node = old if inputs == old.inputs else old.clone_with_new_inputs(inputs, strict=False)
        results = node.outputs
        if arrays := _as_arrays(node):
            pairs = zip(without_loops(arrays, inputs), results, strict=True)
            results = [pt.specify_shape(new, result.type.shape) for new, result in pairs]
        twins.update(zip(old.outputs, results, strict=True))
    return [twins.get(v, v) for v in outputs]


def _as_arrays(node: Apply) -> list[Variable] | None:
    if node.op == pt.softplus:
        x = node.inputs[0]
        return [(pt.maximum(x, 0) + pt.log1p(pt.exp(-abs(x)))).astype(node.outputs[0].dtype)]
    if node.op == pt.log1mexp:
        x = node.inputs[0]
        halves = pt.switch(x < np.log(0.5), pt.log1p(-pt.exp(x)), pt.log(-pt.expm1(x)))
        return [halves.astype(node.outputs[0].dtype)]
    if not isinstance(node.op, Blockwise):
        return None
    op, batch = node.op.core_op, node.op.batch_ndim(node)
    if isinstance(op, OpFromGraph) and batch:
        inner = op.fgraph.unfreeze()
        return vectorize_graph(inner.outputs, dict(zip(inner.inputs, node.inputs, strict=True)))
    if isinstance(op, Dot) and node.inputs[0].type.shape[-1] == 2:
        left, right = node.inputs
        return [sum(left[..., k][..., None] * right[..., k, :][..., None, :] for k in (0, 1))]
    if isinstance(op, Join):
        zeros = sum(
            pt.zeros_like(x.sum(tuple(range(batch, x.ndim)), keepdims=True)) for x in node.inputs
        )
        joined = pt.concatenate([x + zeros for x in node.inputs], op.axis + batch)
        return [joined.astype(node.outputs[0].dtype)]
    small = batch and node.inputs[0].type.shape[-2:] == (2, 2)
    if small and (result := _two_by_two(op, *node.inputs)):
        return result
    if isinstance(op, SolveTriangular) and op.b_ndim == 1 and batch:
        matrix, vectors = node.inputs
        options = {"lower": op.lower, "unit_diagonal": op.unit_diagonal, "check_finite": False}
        if all(matrix.broadcastable[:batch]):
            columns = vectors.reshape((-1, vectors.shape[-1])).T
            solved = pt.linalg.solve_triangular(matrix[(0,) * batch], columns, b_ndim=2, **options)
            return [solved.T.reshape(vectors.shape)]
        shared = [k for k in range(batch) if matrix.broadcastable[k] > vectors.broadcastable[k]]
        # The vectors of each matrix are solved for together.
        if (
            shared
            and np.greater_equal(matrix.broadcastable, (*vectors.broadcastable, 0))[:batch].all()
        ):
            last = [*range(batch + 1 - len(shared), batch + 1)]
            moved = pt.moveaxis(vectors, shared, last)
            columns = moved.flatten(moved.ndim - len(shared) + 1)
            solved = pt.linalg.solve_triangular(
                matrix.squeeze(shared), columns, b_ndim=2, **options
            )
            return [pt.moveaxis(solved.reshape(moved.shape), last, shared)]
    return None


def _two_by_two(op: Op, matrix: Variable, *rest: Variable) -> list[Variable] | None:
    """The linear algebra of a 2×2 covariance, the largest that quadrature reaches, written out."""
    (a, b), (c, d) = ([matrix[..., i, j] for j in (0, 1)] for i in (0, 1))

    def square(*elements: Variable) -> list[Variable]:
        return [pt.stack([pt.stack(elements[:2], -1), pt.stack(elements[2:], -1)], -2)]

    if isinstance(op, Cholesky) and op.lower:
        return square(pt.sqrt(a), pt.zeros_like(a), c / pt.sqrt(a), pt.sqrt(d - c**2 / a))
    if isinstance(op, MatrixInverse):
        return square(*(x / (a * d - b * c) for x in (d, -b, -c, a)))
    if isinstance(op, SolveTriangular) and not op.unit_diagonal:
        sides = rest[0] if op.b_ndim == 2 else rest[0][..., None]
        a, b, c, d = (v[..., None] for v in (a, b, c, d))
        x, y = sides[..., 0, :], sides[..., 1, :]
        pair = (x / a, (y - c * x / a) / d) if op.lower else ((x - b * y / d) / a, y / d)
        solved = pt.stack(pair, -2)
        return [solved if op.b_ndim == 2 else solved[..., 0]]
    return None
