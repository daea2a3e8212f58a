"""The builders that turn a model's template into functions to compile."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op, clone_replace, graph_replace, vectorize_graph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.shape import Shape

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.model.structure import Graph, Variable
from bayescheck.validation.model.template import SELDOM_RUN, Template, replaced
from bayescheck.validation.model.vectorisation import stacked, without_loops


class JointParts:
    """The parts of the template that `Graphs.joint` makes."""

    def __init__(self, template: Template) -> None:
        n = len(template.inputs) // 2
        self.values, self.zs = template.inputs[:n], template.inputs[n:]
        self.backward, self.log_jacobians = template.outputs[:n], template.outputs[n : 2 * n]
        self.terms = template.outputs[2 * n :]

    def unconstrained(self, outputs: Sequence[Variable]) -> Graph:
        """`outputs` over two flat vectors: unconstrained coordinates, and the discrete values."""
        z, state, pieces = pt.dvector(), pt.dvector(), {}
        used = {z: 0, state: 0}
        for piece in self.zs:
            flat = z if piece.dtype.startswith("float") else state
            start, shape = used[flat], piece.type.shape
            used[flat] += int(np.prod(shape))
            part = flat[start : used[flat]].reshape(shape) if shape else flat[start]
            pieces[piece] = pt.specify_shape(part.astype(piece.dtype), shape)
        # Parents come first, and a child's bounds may depend on their values.
        for value, backward in zip(self.values, self.backward, strict=True):
            known = {v: pieces[v] for v in ancestors([backward]) if v in pieces}
            (pieces[value],) = replaced([backward.astype(value.dtype)], known)
        return [z, state], replaced(outputs, pieces)


def stabilised(outputs: Sequence[Variable]) -> list[Variable]:
    """Rewritten as PyMC does. It works in place, and no kernel may depend on those made before."""
    return rewrite_pregrad(clone_replace(list(outputs)))


def sum_of(terms: Sequence[Variable]) -> Variable:
    return pt.add(pt.zeros(()), *(stack.sum() for stack in stacked(terms).values()))


def batched(
    inputs: list[Variable], outputs: list[Variable], axes: Sequence[tuple[int | None, ...]] = ()
) -> Graph:
    """With one leading axis, or with the leading `axes` given for each input."""
    axes = axes or [(None,)] * len(inputs)
    pairs = zip(inputs, axes, strict=True)
    batches = [pt.tensor(dtype=v.dtype, shape=(*leading, *v.type.shape)) for v, leading in pairs]
    twins = dict(zip(inputs, batches, strict=True))
    # A known shape is the same for every point. Batched, it would cost seconds to simplify again.
    for node in toposort(outputs):
        if isinstance(node.op, Shape) and None not in (shape := node.inputs[0].type.shape):
            twins[node.outputs[0]] = pt.constant(np.array(shape, "int64"))
    results = without_loops(vectorize_graph(outputs, twins))
    # An output that no input reaches is left without the batch axis.
    ranks = (v.ndim + len(axes[0]) for v in outputs)
    return batches, [pt.atleast_Nd(r, n=n) for r, n in zip(results, ranks, strict=True)]


def as_written(template: Template) -> Graph:
    return template.inputs, template.outputs


def in_batches(template: Template) -> Graph:
    return batched(template.inputs, template.outputs)


def terms(template: Template) -> Graph:
    return batched(*_terms(template))


@dataclass(frozen=True)
class TermsWithData:
    """`terms`, with the data, which have these `shapes`, as further inputs."""

    shapes: tuple[tuple[int, ...], ...]

    def __call__(self, template: Template) -> Graph:
        values, outputs = _terms(template)
        slots = zip(template.constants, self.shapes, strict=False)
        data = {slot: pt.tensor(dtype=slot.dtype, shape=shape) for slot, shape in slots}
        return batched([*values, *data.values()], graph_replace(outputs, data, strict=False))


def _terms(template: Template) -> Graph:
    joint = JointParts(template)
    stacks = stacked(joint.terms)
    parts: dict[int, Variable] = {}
    for places, stack in zip(stacks, stabilised([*stacks.values()]), strict=True):
        parts |= {place: stack[i] if len(places) > 1 else stack for i, place in enumerate(places)}
    return joint.values, [parts[place] for place in sorted(parts)]


def constrain(template: Template) -> Graph:
    joint = JointParts(template)
    inputs, outputs = joint.unconstrained([*joint.values, *joint.log_jacobians])
    n = len(joint.values)
    return batched(inputs, stabilised([*outputs[:n], sum_of(outputs[n:])]))


def _unconstrained_terms(template: Template) -> Graph:
    joint = JointParts(template)
    inputs, outputs = joint.unconstrained([*joint.terms, *joint.log_jacobians])
    n = len(joint.terms)
    return inputs, stabilised([*stacked(outputs[:n]).values(), sum_of(outputs[n:])])


def logp(template: Template) -> Graph:
    return batched(*template.graph(_unconstrained_terms))


def _with_gradient(template: Template) -> Graph:
    """Its last input is the weight of the log Jacobian."""
    (z, state), (*terms, log_jacobian) = template.graph(_unconstrained_terms)
    weight = pt.dscalar()
    total = pt.add(weight * log_jacobian, *(term.sum() for term in terms))
    return [z, state, weight], [total, pytensor.grad(total, z, disconnected_inputs="ignore")]


def gradient(template: Template) -> Graph:
    return batched(*template.graph(_with_gradient))


def single_gradient(template: Template) -> Graph:
    (*inputs, weight), outputs = template.graph(_with_gradient)
    return inputs, graph_replace(outputs, {weight: pt.constant(1, dtype="float64")})


def rounding(template: Template) -> Graph:
    """A first-order bound on the rounding error of the log density: Σ ε |v ∂logp/∂v|.

    The sum runs over every input and intermediate value v, so it sees cancellation anywhere.
    """
    joint = JointParts(template)
    (total,) = stabilised([sum_of(joint.terms)])
    slopes = {total: pt.ones(())}
    for node in reversed(list(toposort([total]))):
        if not slopes.keys() & set(node.outputs):
            continue
        known = [slopes.get(v, DisconnectedType()()) for v in node.outputs]
        try:
            pulled = node.op.pullback(node.inputs, node.outputs, known)
        except NotImplementedError:
            continue
        for v, slope in zip(node.inputs, pulled, strict=True):
            if _is_float(v) and _is_float(slope):
                slopes[v] = slopes[v] + slope if v in slopes else slope
    rounded = [v for v in slopes if not _is_copy(v)]
    inputs, outputs = batched(joint.values, rounded + [slopes[v] for v in rounded])
    epsilons = tuple(float(np.finfo(v.dtype if v.owner else float).eps) for v in rounded)
    return inputs, [_SumOfErrors(epsilons)(*outputs)]


SELDOM_RUN.add(rounding)


class _SumOfErrors(Op):
    """Σ ε |value × slope| for each point, as one node because a graph of it compiles slowly."""

    __props__ = ("epsilons",)

    def __init__(self, epsilons: tuple[float, ...]) -> None:
        self.epsilons = epsilons

    def make_node(self, *values_then_slopes: Variable) -> Apply:
        return Apply(self, values_then_slopes, [pt.dvector()])

    def perform(self, node: Apply, arrays: list[Floats], output: list[list[Floats]]) -> None:
        n, total = len(self.epsilons), np.zeros(1)
        for epsilon, value, slope in zip(self.epsilons, arrays[:n], arrays[n:], strict=True):
            error = abs(value * slope)  # NaN on the branch that a switch does not take
            within = tuple(range(1, error.ndim))
            total = total + epsilon * error.sum(within, float, where=error < np.inf)
        output[0][0] = total


def _is_float(variable: Variable) -> bool:
    return isinstance(variable.type, pt.TensorType) and variable.dtype.startswith("float")


def _is_copy(variable: Variable) -> bool:
    op = variable.owner.op if variable.owner else None
    return bool(op and (op.view_map or op == pt.switch))
