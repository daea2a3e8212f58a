"""Terms of a log density rewritten as c − ½ |r|², where the residuals r are affine in a block.

Many rows of data that depend on few numbers u, as in a regression, are given as M u with a
constant M, which the caller can shorten once and for all.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from math import prod
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.traversal import toposort
from pytensor.tensor.math import Sum

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.model import kernels
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.factors import Sized, rebuilt
from bayescheck.validation.model.linearity import (
    Degrees,
    core,
    is_cumsum,
    is_square,
    linear_in,
    literal,
    mask,
    union,
)
from bayescheck.validation.model.program import Program
from bayescheck.validation.model.template import Graph, Template, Variable
from bayescheck.validation.model.vectorisation import stacked

STIFFNESS = 2.0**150  # the weight of a residual that must be zero
_LONG = 48  # elements, from which a cumulative sum or a data set is worth rewriting


def quadratic_block(
    density: Density, candidates: Sequence[str], terms: Collection[str]
) -> list[str]:
    """Each of `candidates` in turn, if `terms` are sums of squares in it and those before it."""
    values, chosen = _sized_terms(density.joint.template, Sized.of(density.joint))
    chosen = [v for name, v in zip(density.term_names, chosen, strict=True) if name in terms]
    degrees, block, names = Degrees(values, chosen), 0, []
    unsquared = union(degrees.plainly[term] for term in chosen)
    bits = {name: 1 << i for i, name in enumerate(density.shapes)}
    for name in candidates:
        if not bits[name] & unsquared and degrees.allows(block | bits[name]):
            block |= bits[name]
            names.append(name)
    return names


def _sized_terms(template: Template, sized: Sized) -> Graph:
    inputs, outputs = template.graph(sized)
    return inputs[: len(inputs) // 2], outputs[len(inputs) :]


def _size(variable: Variable) -> Any:
    shape = variable.type.shape
    return variable.size if None in shape else prod(shape)


def _is_one_number(variable: Variable) -> bool:
    return all(variable.type.broadcastable)


def _mean(variable: Variable) -> Variable:
    return variable.sum() / _size(variable)


def _applied(node: Any, inputs: Sequence[Variable], index: int) -> Variable:
    return node.op.make_node(*inputs).outputs[index]


def _expanded(
    v: Variable, weight: Variable, is_live: Any
) -> Iterator[tuple[Variable, Variable | None]]:
    """mean(weight × v) as a sum of constants (c, None) and of means of weighted squares (w, r)."""
    if not is_live(v):
        yield _mean(weight * v), None
        return
    node, op = v.owner, core(v.owner)
    live = [i for group in linear_in(node) for i in group if is_live(node.inputs[i])]
    if is_square(node):
        yield weight, node.inputs[0]
    elif isinstance(op, ps.Add | ps.Sub | ps.Neg):
        for i, part in enumerate(node.inputs):
            negated = isinstance(op, ps.Neg) or (isinstance(op, ps.Sub) and i == 1)
            yield from _expanded(part, -weight if negated else weight, is_live)
    elif isinstance(op, ps.Mul | ps.TrueDiv):
        weight = node.op(*(weight if i in live else x for i, x in enumerate(node.inputs)))
        yield from _expanded(node.inputs[live[0]], weight, is_live)
    elif isinstance(op, ps.Switch) and literal(node.inputs[3 - live[0]]) == -np.inf:
        holds = pt.neq(node.inputs[0], 0) if live == [1] else pt.eq(node.inputs[0], 0)
        yield pt.switch(holds.all(), np.float64(0), -np.inf), None
        yield from _expanded(node.inputs[live[0]], weight, is_live)
    elif isinstance(op, Sum) and _is_one_number(weight):
        part = node.inputs[0]
        yield from _expanded(part, weight.sum() * (_size(part) / _size(v)), is_live)
    else:  # any other linear operation, by its transpose
        zeros = {i: _zeros_like(node.inputs[i]) for i in live}
        inputs = [zeros.get(i, x) for i, x in enumerate(node.inputs)]
        constant = _mean(weight * _applied(node, inputs, v.index))
        yield constant, None
        for i, zero in zeros.items():
            slope = pt.grad(constant, zero, consider_constant=[weight])
            yield from _expanded(node.inputs[i], slope * _size(zero), is_live)


def _zeros_like(v: Variable) -> Variable:
    return pt.zeros_like(v) if None in v.type.shape else pt.zeros(v.type.shape)


class _NotLinear(Exception):
    pass


def _through_few(residual: Variable, is_live: Any) -> tuple[Variable, dict[Variable, Variable]]:
    """`residual` as a constant linear map of new inputs, and the arrays that they stand for."""
    sources: dict[Variable, Variable] = {}

    def source(value: Variable) -> Variable:
        sources[slot := pt.tensor(dtype="float64", shape=value.type.shape)] = value
        return slot

    @cache
    def slot_of(factor: Variable) -> Variable:
        return source(factor)

    @cache
    def scaled(v: Variable, factor: Variable) -> Variable:
        if not is_live(v):
            return slot_of(factor) * v
        if None not in v.type.shape and 2 * _size(v) <= _size(residual):
            return source(factor * v)
        if not (node := v.owner):
            raise _NotLinear
        live = {i for i, x in enumerate(node.inputs) if is_live(x)}
        if isinstance(core(node), ps.Mul | ps.TrueDiv):
            numbers = [i for i in sorted(live) if _is_one_number(node.inputs[i])]
            if numbers and (isinstance(core(node), ps.Mul) or numbers == [1]):
                factor = node.op(factor, *(node.inputs[i].squeeze() for i in numbers))
                rest = [x for i, x in enumerate(node.inputs) if i not in numbers]
                return scaled(pt.mul(*rest) if len(rest) > 1 else rest[0], factor)
        for group in linear_in(node):
            if live <= set(group):
                parts = [scaled(x, factor) if i in group else x for i, x in enumerate(node.inputs)]
                return _applied(node, parts, v.index)
        raise _NotLinear

    result = scaled(residual, pt.constant(np.float64(1)))
    if 4 * sum(map(_size, sources)) > 3 * _size(residual):
        raise _NotLinear
    return result, sources


def _with_sums_unknown(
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


class _Liveness:
    """Whether a variable, which may be newly made, depends on some of `inputs`."""

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        self.degrees = Degrees(inputs, outputs)

    def __call__(self, v: Variable) -> bool:
        if v not in self.degrees.plainly and v.owner:
            return any(map(self, v.owner.inputs))
        return bool(self.degrees.reach(v))


@dataclass(frozen=True, eq=False)
class _Probed:
    """Builds `outputs` for many values of the `unknowns` at each point of the `others`."""

    others: list[Variable]
    unknowns: list[Variable]
    outputs: list[Variable]

    def __call__(self, _: Template) -> Graph:
        axes = [(None, 1)] * len(self.others) + [(None, None)] * len(self.unknowns)
        return kernels.batched(self.others + self.unknowns, self.outputs, axes)


@lru_cache(maxsize=32)
def _squares(
    template: Template, sized: Sized, places: tuple[int, ...], chosen: tuple[int, ...]
) -> tuple[_Probed, _Probed]:
    """To c, the plain residuals and u; and from u to the other residuals."""
    values, terms = _sized_terms(template, sized)
    terms = [*stacked([terms[i] for i in chosen]).values()]
    sums, terms, residuals = _with_sums_unknown(values, mask(places), terms)
    unknowns, constants = [values[i] for i in places] + sums, [pt.zeros(())]
    in_block, is_live = _Liveness(unknowns, terms), _Liveness(values + sums, terms)
    long, sources = [], dict[Variable, Variable]()
    for term in terms:
        for weight, base in _expanded(term, pt.cast(_size(term), "float64"), in_block):
            if base is None:
                constants.append(weight)
                continue
            residual = pt.sqrt(-2 * weight / _size(weight * base)) * base
            try:
                if None in residual.type.shape or _size(residual) < _LONG:
                    raise _NotLinear
                linear, more = _through_few(residual, is_live)
                long.append(linear)
                sources |= more
            except _NotLinear:
                residuals.append(residual)
    others = [v for i, v in enumerate(values) if i not in places]
    outputs = [pt.add(*constants), *residuals, *sources.values()]
    return _Probed(others, unknowns, outputs), _Probed([], [*sources], long)


@lru_cache(maxsize=64)
def _affine(template: Template, sized: Sized, places: tuple[int, ...]) -> _Probed | None:
    values, (output,) = template.graph(sized)
    degrees, block = Degrees(values, [output]), mask(places)
    if not degrees.allows(block) or degrees.squared[output] & block:
        return None
    sums, outputs, ties = _with_sums_unknown(values, block, [output])
    others = [v for i, v in enumerate(values) if i not in places]
    return _Probed(others, [values[i] for i in places] + sums, outputs + ties)


class Probe:
    """Arrays that are affine in `width` unknowns: a block's elements, then any cumulative sums."""

    def __init__(self, program: Program, builder: _Probed, others: Sequence[str]) -> None:
        self._program, self._builder, self._others = program, builder, others
        self._shapes = {str(i): v.type.shape for i, v in enumerate(builder.unknowns)}
        self.width = sum(map(prod, self._shapes.values()))

    def __call__(self, point: Point, x: Floats) -> list[Floats]:
        """Each array at each row of `point` (first axis) and of `x` (second, if it matters)."""
        typed = zip(self._others, self._builder.others, strict=True)
        inputs = [np.asarray(point[name], v.dtype)[:, None] for name, v in typed]
        unknowns = points.unflatten(x, self._shapes).values()
        inputs += [np.broadcast_to(v, (points.count(point), *v.shape)) for v in unknowns]
        return self._program(self._builder, inputs)


def _split(density: Density, names: Collection[str]) -> tuple[tuple[int, ...], list[str]]:
    places = tuple(i for i, name in enumerate(density.shapes) if name in names)
    return places, [name for name in density.shapes if name not in names]


@quiet()
def squares(
    density: Density, names: Collection[str], terms: Collection[str]
) -> tuple[Probe, Probe]:
    """For a `quadratic_block`: the map to c, the plain residuals and u; and the map u ↦ M u."""
    program, (places, others) = density.joint, _split(density, names)
    chosen = tuple(i for i, name in enumerate(density.term_names) if name in terms)
    short, long = _squares(program.template, Sized.of(program), places, chosen)
    return Probe(program, short, others), Probe(program, long, [])


@quiet()
def affine(density: Density, names: Collection[str], expression: Variable) -> Probe | None:
    """If `expression` is affine in `names`: the map to it, and to the ties of its sums."""
    program, (places, others) = density.program([expression]), _split(density, names)
    builder = _affine(program.template, Sized.of(program), places)
    return Probe(program, builder, others) if builder else None
