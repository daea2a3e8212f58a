"""A graph as a flat tuple of its operations, which can be compared, hashed and pickled.

A variable is named by its place among the inputs and results, and a constant by its value.
"""

from collections.abc import Hashable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Constant
from pytensor.graph.traversal import toposort

type Variable = Any
type Graph = tuple[list[Variable], list[Variable]]  # inputs and outputs


class Structure(NamedTuple):
    input_types: tuple[Any, ...]
    steps: tuple[tuple[Any, tuple[Hashable, ...], tuple[Any, ...]], ...]  # op, inputs, output types
    outputs: tuple[Hashable, ...]


def structure_of(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Structure:
    places = {variable: i for i, variable in enumerate(inputs)}

    def label(variable: Variable) -> Hashable:
        if isinstance(variable, pt.TensorConstant):
            return variable.type, variable.data.shape, variable.data.tobytes()
        if isinstance(variable, Constant):
            return (variable.type, None) if variable.data is None else variable.signature()
        return places.get(variable, variable)

    steps = []
    for node in toposort(outputs):
        steps.append((node.op, (*map(label, node.inputs),), (*(v.type for v in node.outputs),)))
        places.update({v: len(places) + i for i, v in enumerate(node.outputs)})
    return Structure((*(v.type for v in inputs),), (*steps,), (*map(label, outputs),))


def graph_of(structure: Structure) -> Graph:
    inputs = [kind() for kind in structure.input_types]
    variables = [*inputs]

    @cache
    def variable(label: Any) -> Variable:
        if isinstance(label, int):
            return variables[label]
        kind, *value = label
        if isinstance(kind, pt.TensorType):
            shape, data = value
            return kind.make_constant(np.frombuffer(data, kind.dtype).reshape(shape).copy())
        return kind.make_constant(*value)

    for op, labels, kinds in structure.steps:
        variables += Apply(op, [*map(variable, labels)], [kind() for kind in kinds]).outputs
    return inputs, [*map(variable, structure.outputs)]
