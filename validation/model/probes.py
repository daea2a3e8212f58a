"""Expressions as functions of a block of variables: affine ones, and elementwise ones of those."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.ops import TypeCastingOp
from pytensor.graph import graph_replace
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.shape import SpecifyShape

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.model import kernels
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.factors import Sized, rebuilt
from bayescheck.validation.model.linearity import Degrees, core, is_cumsum, mask
from bayescheck.validation.model.program import Program
from bayescheck.validation.model.smoothness import ROUGH
from bayescheck.validation.model.structure import Graph, Variable
from bayescheck.validation.model.template import Template, per_template

STIFFNESS = 2.0**150  # the weight of a residual that must be zero
_LONG = 48  # steps, from which a cumulative sum is worth rewriting


@dataclass(frozen=True)
class _Crossed:
    """Builds a graph for many values of its last inputs at each point of the first `others`."""

    others: int

    def __call__(self, template: Template) -> Graph:
        """What only the others decide is batched apart, or PyTensor forgets that it is shared."""
        others, unknowns = template.inputs[: self.others], template.inputs[self.others :]
        degrees = Degrees(template.inputs, template.outputs)
        moving = (
            n for n in toposort(template.outputs) if degrees.reach(n.outputs[0]) >> self.others
        )
        read = [*(v for node in moving for v in node.inputs), *template.outputs]
        shared = [v for v in dict.fromkeys(read) if 0 < degrees.reach(v) < 1 << self.others]
        slots = {v: v.type() if v.owner else v for v in [*others, *shared]}
        shapes_only = {v: pt.zeros(v.type.shape, v.dtype) for v in unknowns}
        held = graph_replace([*slots], shapes_only, strict=False) if slots else []
        batches, values = kernels.batched(others, held) if slots else ([], [])
        outputs = graph_replace(
            template.outputs, {v: s for v, s in slots.items() if v.owner}, strict=False
        )
        axes = [(None, 1)] * len(slots) + [(None, None)] * len(unknowns)
        inputs, outputs = kernels.batched([*slots.values(), *unknowns], outputs, axes)
        pairs = zip(inputs, values, strict=False)
        twins = {v: pt.specify_shape(pt.expand_dims(x, 1), v.type.shape) for v, x in pairs}
        return batches + inputs[len(slots) :], graph_replace(outputs, twins, strict=False)


class Probe:
    """Arrays as functions of `width` unknowns: a block's elements, then any cumulative sums.

    `template` takes the `others` and then the unknowns, and has the constants of `program`.
    """

    def __init__(self, program: Program, template: Template, others: Sequence[str]) -> None:
        self._program, self._others = Program(template, program.constants), others
        self._shapes = {str(i): v.type.shape for i, v in enumerate(template.inputs[len(others) :])}
        self.width = sum(map(prod, self._shapes.values()))

    def __call__(self, point: Point, x: Floats) -> list[Floats]:
        """Each array at each row of `point` (first axis) and of `x` (second, if it matters)."""
        unknowns = points.unflatten(x, self._shapes).values()
        return self.at(
            point, [np.broadcast_to(v, (points.count(point), *v.shape)) for v in unknowns]
        )

    def at(self, point: Point, unknowns: Sequence[Floats]) -> list[Floats]:
        """The same, where each row of `point` has values of its own."""
        typed = zip(self._others, self._program.template.inputs, strict=False)
        inputs = [np.asarray(point[name], v.dtype) for name, v in typed]
        return self._program(_Crossed(len(inputs)), [*inputs, *unknowns])


def split(density: Density, names: Collection[str]) -> tuple[tuple[int, ...], list[str]]:
    places = tuple(i for i, name in enumerate(density.shapes) if name in names)
    return places, [name for name in density.shapes if name not in names]


def with_sums_unknown(
    values: Sequence[Variable], block: int, outputs: Sequence[Variable]
) -> tuple[list[Variable], list[Variable], list[Variable]]:
    """Each long cumulative sum as a further unknown, so that a non-centred walk is sparse too.

    It gives the new unknowns, `outputs` over them, and the residuals that tie them to their steps.
    """
    degrees = Degrees(values, outputs)
    sums = [
        node.out
        for node in toposort(outputs)
        if is_cumsum(node) and None not in node.out.type.shape
        if degrees.plainly[node.out] & block and not degrees.squared[node.out] & block
        if node.out.type.shape[node.op.axis] >= _LONG
    ]
    unknowns, ties = {v: v.type() for v in sums}, []
    for v, unknown in unknowns.items():
        gaps = v.owner.inputs[0].swapaxes(v.owner.op.axis, -1)
        path = unknown.swapaxes(v.owner.op.axis, -1)
        ties += [path[..., :1] - gaps[..., :1], path[..., 1:] - path[..., :-1] - gaps[..., 1:]]
    new = rebuilt([*outputs, *(STIFFNESS * tie for tie in ties)], unknowns)
    return [*unknowns.values()], new[: len(outputs)], new[len(outputs) :]


def _bottlenecks(output: Variable, degrees: Degrees, block: int) -> Iterator[Variable]:
    """`output`, then each earlier array of which it is a smooth, elementwise function."""
    frontier = {output}
    for node in reversed([*toposort([output])]):
        if frontier & set(node.outputs):
            if len(frontier) == 1:
                yield from frontier
            smooth = node.outputs[0].dtype == "float64" and not isinstance(core(node), ROUGH)
            if not (smooth and isinstance(node.op, Elemwise | TypeCastingOp | SpecifyShape)):
                return
            frontier = frontier - {node.out} | {v for v in node.inputs if degrees.reach(v) & block}
    if len(frontier) == 1:
        yield from frontier


def _outer(
    template: Template, others: list[Variable], inner: Variable, output: Variable
) -> Template:
    slot = pt.tensor(dtype=inner.dtype, shape=output.type.shape)
    return template.with_graph([*others, slot], rebuilt([output], {inner: slot}))


@per_template
def _through_affine(
    template: Template, sized: Sized, places: tuple[int, ...]
) -> tuple[Template, Template | None] | None:
    values, (output,) = template.graph(sized)
    others, block = [v for i, v in enumerate(values) if i not in places], mask(places)
    for inner in _bottlenecks(output, Degrees(values, [output]), block):
        degrees = Degrees(values, [inner])
        if degrees.allows(block) and not degrees.squared[inner] & block:
            if inner is not output and None in output.type.shape:
                return None
            spread = inner if inner is output else pt.broadcast_to(inner, output.type.shape)
            sums, outputs, ties = with_sums_unknown(values, block, [spread])
            unknowns = [values[i] for i in places] + sums
            affine = template.with_graph(others + unknowns, outputs + ties)
            return affine, None if inner is output else _outer(template, others, inner, output)
    return None


@per_template
def _through_one(
    template: Template, sized: Sized, places: tuple[int, ...]
) -> tuple[int, Template] | None:
    values, (output,) = template.graph(sized)
    *_, inner = _bottlenecks(output, Degrees(values, [output]), mask(places))
    if inner not in values or inner.type.shape != output.type.shape:
        return None
    others = [v for i, v in enumerate(values) if i not in places]
    return values.index(inner), _outer(template, others, inner, output)


@quiet()
def through_affine(
    density: Density, names: Collection[str], expression: Variable
) -> tuple[Probe, Probe | None] | None:
    """`expression` as h(a), if a is affine in `names` and h is smooth and elementwise, or absent.

    The first map gives a, and then the ties of its cumulative sums.
    """
    program, (places, others) = density.program([expression]), split(density, names)
    if not (found := _through_affine(program.template, Sized.of(program), places)):
        return None
    inner, outer = found
    return Probe(program, inner, others), Probe(program, outer, others) if outer else None


@quiet()
def through_one(
    density: Density, names: Collection[str], expression: Variable
) -> tuple[str, Probe] | None:
    """`expression` as h(x), if x is one of `names` and h is smooth and elementwise."""
    program, (places, others) = density.program([expression]), split(density, names)
    found = _through_one(program.template, Sized.of(program), places)
    if not found:
        return None
    return [*density.shapes][found[0]], Probe(program, found[1], others)
