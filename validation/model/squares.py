"""Terms of a log density rewritten as c − ½ |r|², where the residuals r are affine in a block.

Many rows of data that depend on few numbers u, as in a regression, are given as M u with a
constant M, which the caller can shorten once and for all.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import permutations
from math import prod
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.shape import SpecifyShape

from bayescheck.inputs.quiet import quiet
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.factors import Sized, rebuilt
from bayescheck.validation.model.linearity import (
    Degrees,
    core,
    is_square,
    linear_in,
    literal,
    mask,
    union,
)
from bayescheck.validation.model.probes import STIFFNESS, Probe, split, with_sums_unknown
from bayescheck.validation.model.structure import Graph, Variable
from bayescheck.validation.model.template import Template, per_template
from bayescheck.validation.model.variables import sums_to_zero
from bayescheck.validation.model.vectorisation import stacked

type Places = tuple[int, ...]

_LONG = 48  # rows, from which a data set is worth shortening


def quadratic_block(
    density: Density, candidates: Sequence[str], terms: Collection[str]
) -> list[str]:
    """Each of `candidates` in turn, if `terms` are sums of squares in it and those before it."""
    program = density.joint
    values, chosen = _sized_terms(
        program.template, Sized.of(program), _zero_sums(density, candidates)
    )
    chosen = [v for name, v in zip(density.term_names, chosen, strict=True) if name in terms]
    degrees, block, names = Degrees(values, chosen), 0, []
    unsquared = union(degrees.plainly[term] for term in chosen)
    bits = {name: 1 << i for i, name in enumerate(density.shapes)}
    for name in candidates:
        if not bits[name] & unsquared and degrees.allows(block | bits[name]):
            block |= bits[name]
            names.append(name)
    return names


@per_template
def _sized_terms(template: Template, sized: Sized, unchecked: tuple[int, ...]) -> Graph:
    """The `unchecked` terms lose their test that a sum is zero, which a tie will enforce."""
    inputs, outputs = template.graph(sized)
    terms = outputs[len(inputs) :]
    for i in unchecked:
        while isinstance(core(terms[i].owner), ps.Switch | SpecifyShape):
            terms[i] = terms[i].owner.inputs[isinstance(core(terms[i].owner), ps.Switch)]
    forms = {node.out: form for node in toposort(terms) for form in _quadratic_form(node)}
    return inputs[: len(inputs) // 2], rebuilt(terms, forms)


def _quadratic_form(node: Any) -> list[Variable]:
    """dᵀ T d, as in a Gaussian with a precision matrix, as a sum of squares."""
    if not isinstance(core(node), Dot):
        return []
    for product, d in permutations(map(_unshuffled, node.inputs)):
        if product.owner and isinstance(core(product.owner), Dot) and node.out.type.shape == (1, 1):
            for t, same in permutations(product.owner.inputs):
                if _unshuffled(same) is d and not any(t.type.broadcastable):
                    root = pt.linalg.cholesky((t + t.T) / 2)
                    return [pt.sqr(d.squeeze() @ root).sum()[None, None]]
    return []


def _unshuffled(v: Variable) -> Variable:
    while v.owner and isinstance(v.owner.op, DimShuffle):
        v = v.owner.inputs[0]
    return v


def _zero_sums(density: Density, names: Collection[str]) -> tuple[int, ...]:
    """The places of the priors of those that sum to zero."""
    zero = (name for name in names if sums_to_zero(density.model, density.variables[name]))
    return tuple(sorted(map(density.term_names.index, zero)))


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


class _Liveness:
    """Whether a variable, which may be newly made, depends on some of `inputs`."""

    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        self.degrees = Degrees(inputs, outputs)

    def __call__(self, v: Variable) -> bool:
        if v not in self.degrees.plainly and v.owner:
            return any(map(self, v.owner.inputs))
        return bool(self.degrees.reach(v))


@per_template
def _squares(
    template: Template,
    sized: Sized,
    places: Places,
    chosen: Places,
    zero_sums: tuple[Places, Places],
) -> tuple[Template, Template]:
    """To c, the plain residuals and u; and from u to the other residuals."""
    values, terms = _sized_terms(template, sized, zero_sums[1])
    terms = [*stacked([terms[i] for i in chosen]).values()]
    sums, terms, residuals = with_sums_unknown(values, mask(places), terms)
    residuals += [
        STIFFNESS * (v := values[i]).sum(-1) / np.sqrt(v.type.shape[-1]) for i in zero_sums[0]
    ]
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
    return template.with_graph(others + unknowns, outputs), template.with_graph([*sources], long)


@quiet()
def squares(
    density: Density, names: Collection[str], terms: Collection[str]
) -> tuple[Probe, Probe]:
    """For a `quadratic_block`: the map to c, the plain residuals and u; and the map u ↦ M u."""
    program, (places, others) = density.joint, split(density, names)
    chosen = tuple(i for i, name in enumerate(density.term_names) if name in terms)
    priors = _zero_sums(density, names)
    zero_sums = split(density, [density.term_names[i] for i in priors])[0], priors
    short, long = _squares(program.template, Sized.of(program), places, chosen, zero_sums)
    return Probe(program, short, others), Probe(program, long, [])
