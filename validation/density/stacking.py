"""Like terms as one array, so that a model written as a loop compiles as fast as its array form."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache

import pytensor.tensor as pt
from pytensor.graph import vectorize_graph
from pytensor.graph.traversal import toposort
from pytensor.tensor.basic import MakeVector
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.subtensor import Subtensor

from bayescheck.validation.density.template import Variable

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
