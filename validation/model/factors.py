"""A model's log density taken apart: which variables each term reads, and some terms alone."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions.custom import CustomDistRV
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import ViewOp
from pytensor.gradient import NullTypeGradError
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.random.op import RandomVariable

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.model import kernels
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.linearity import Degrees
from bayescheck.validation.model.program import BAD_POINT, Program
from bayescheck.validation.model.structure import Graph, Variable
from bayescheck.validation.model.template import Template, replaced
from bayescheck.validation.model.variables import (
    is_discrete,
    is_normalised,
    sums_to_zero,
    transform_of,
)


@dataclass(frozen=True)
class Sized:
    """Builds a template's graph with the `shapes` of its constants known, and no inner graphs."""

    shapes: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, program: Program) -> "Sized":
        return cls(tuple(constant.shape for constant in program.constants))

    def __call__(self, template: Template) -> Graph:
        pairs = zip(template.constants, self.shapes, strict=True)
        sized = {constant: pt.specify_shape(constant, shape) for constant, shape in pairs}
        return template.inputs, rebuilt(template.outputs, sized)


def rebuilt(outputs: Sequence[Variable], twins: Mapping[Variable, Variable]) -> list[Variable]:
    """With `twins` in place, each shape worked out anew, and inner graphs written out."""
    twins = dict(twins)
    for node in toposort(outputs, blockers=[*twins]):
        inputs = [twins.get(v, v) for v in node.inputs]
        if isinstance(node.op, OpFromGraph):
            inner = node.op.fgraph.unfreeze()
            results = rebuilt(inner.outputs, dict(zip(inner.inputs, inputs, strict=True)))
        elif (
            isinstance(node.op, Elemwise | DimShuffle | ViewOp)
            and None in node.outputs[0].type.shape
        ):
            results = node.op.make_node(*inputs).outputs
        elif inputs != node.inputs:
            results = node.clone_with_new_inputs(inputs, strict=False).outputs
        else:
            continue
        twins.update(zip(node.outputs, results, strict=True))
    return [twins.get(v, v) for v in outputs]


class FactorGraph:
    """`reads` has the free variables on which each term depends."""

    def __init__(self, density: Density) -> None:
        self.density, self.names = density, [*density.shapes]
        joint = kernels.JointParts(density.joint.template)
        degrees = Degrees(joint.values, [*joint.terms, *joint.backward])
        terms = zip(density.term_names, joint.terms, strict=True)
        self.reads = {name: self._named(degrees.reach(term)) for name, term in terms}
        # A variable on which another's bounds depend
        self.bounding = set().union(*(self._named(degrees.reach(v)) for v in joint.backward))
        self.readers = {name: set[str]() for name in self.names}
        for term, names in self.reads.items():
            for name in names:
                self.readers[name].add(term)

    def _named(self, bits: int) -> set[str]:
        return {name for i, name in enumerate(self.names) if bits >> i & 1}

    def terms_of(self, names: Collection[str], among: Collection[str]) -> tuple[str, ...]:
        """Those of `among` that read any of these variables, or are their priors."""
        found = set(names).union(*(self.readers[name] for name in names))
        return tuple(term for term in among if term in found)

    def _transform(self, name: str) -> Any:
        return transform_of(self.density.model, self.density.variables[name])

    def is_on_a_plane(self, name: str) -> bool:
        """Whether nothing confines it, but perhaps a sum of zero."""
        rv = self.density.variables[name]
        return self._transform(name) is None or sums_to_zero(self.density.model, rv)

    def is_elementwise(self, name: str) -> bool:
        """Whether its transform, if any, takes each element alone to an interval."""
        transform = self._transform(name)
        kind = type(transform).__name__.removesuffix("Transform")  # `pymc.dims` has its own
        return transform is None or kind in ("Log", "LogOdds", "Interval", "LogExpM1")

    def is_mixed(self, term: str) -> bool:
        """Whether it is a continuous mixture, whose components can make narrow peaks anywhere."""
        rv = self.density.model[term]
        return isinstance(getattr(rv.owner, "op", None), pm.Mixture) and not is_discrete(rv)

    def has_mass_one(self, name: str) -> bool:
        """Given its parents."""
        rv = self.density.variables[name]
        return is_normalised(self.density.model, rv) and name not in self.density.unknown_mass


@dataclass(frozen=True)
class _Gradient:
    places: tuple[int, ...]

    def __call__(self, template: Template) -> Graph:
        joint = kernels.JointParts(template)
        (total,) = kernels.stabilised([kernels.sum_of(joint.terms)])
        wanted = [joint.values[place] for place in self.places]
        return kernels.batched(joint.values, pt.grad(total, wanted, disconnected_inputs="ignore"))


def forward_draws(density: Density, name: str) -> Callable[[Point, np.random.Generator], Floats]:
    """Draws of one variable given its parents in each row; NaN where its parameters are invalid."""
    run, fixed = (program := density.sampler(name)).bind(kernels.as_written)
    generators = len(program.template.inputs) - len(density.shapes)

    def row_by_row(point: Point, rng: np.random.Generator) -> Floats:
        values = density.typed(point).values()
        result = np.full((points.count(point), *density.shapes[name]), np.nan)
        for row in range(len(result)):
            with suppress(ValueError, *BAD_POINT):
                parents = (np.array(x[row]) for x in values)
                result[row] = run(*parents, *rng.spawn(generators), *fixed)[0]
        return result

    node = density.variables[name].owner
    if not _broadcasts(node.op):
        return row_by_row
    parameters = density.evaluator(node.op.dist_params(node))

    def at_once(point: Point, rng: np.random.Generator) -> Floats:
        shape = points.count(point), *density.shapes[name]
        try:
            drawn = node.op.rng_fn(rng, *parameters(point), shape[: len(shape) - node.op.ndim_supp])
        except (ValueError, *BAD_POINT):  # which one row can cause
            return row_by_row(point, rng)
        return np.asarray(drawn, float)

    return at_once


def _broadcasts(op: Any) -> bool:
    """Whether its sampler can be trusted with an axis more in each parameter."""
    if not isinstance(op, RandomVariable) or isinstance(op, CustomDistRV):
        return False
    return isinstance(op, pm.Categorical) or not any([op.ndim_supp, *op.ndims_params])


class Factors:
    """Some `terms` of a density, as a function of the only variables that they read, `names`."""

    def __init__(self, density: Density, names: Sequence[str], terms: Sequence[str]) -> None:
        self.dtypes = {name: density.dtypes[name] for name in names}
        self.term_names = terms
        self._reported: Collection[str] = terms
        joint = kernels.JointParts(density.joint.template)
        places = [i for i, name in enumerate(density.shapes) if name in self.dtypes]
        by_name = dict(zip(density.term_names, joint.terms, strict=True))
        inputs = [part[i] for part in (joint.values, joint.zs) for i in places]
        outputs = [part[i] for part in (joint.backward, joint.log_jacobians) for i in places]
        outputs += [by_name[term] for term in terms]
        # The others may still lend their shapes.
        others = {v: pt.zeros(v.type.shape, v.dtype) for v in set(joint.values) - set(inputs)}
        # With no variable at all, this one gives the number of rows.
        self._is_constant = not names
        if self._is_constant:
            z = pt.dscalar()
            inputs, outputs = [pt.dscalar(), z], [z, pt.zeros(()), *outputs]
        outputs = replaced(outputs, others)
        template = density.joint.template.with_graph(inputs, outputs)
        self._program = Program(template, density.joint.constants)

    def with_data_of(self, density: Density) -> "Factors":
        twin = copy(self)
        twin._program = self._program.with_leading(density.joint.constants)
        return twin

    def without_repeats(self, length: int) -> "tuple[Factors, Any, Any]":
        """One whose arrays of this `length` keep only distinct rows; their places and counts.

        It is the same density only if the terms treat those rows alike, which the caller confirms.
        """
        arrays = self._program.constants
        rows = [a.reshape(length, -1) for a in arrays if a.shape[:1] == (length,)]
        table = np.hstack([np.zeros((length, 1)), *rows])
        _, kept, counts = np.unique(table, axis=0, return_index=True, return_counts=True)
        twin = copy(self)
        twin._program = self._program.with_leading(
            [a[kept] if a.shape[:1] == (length,) else a for a in arrays]
        )
        return twin, kept, counts

    def only(self, terms: Collection[str]) -> "Factors":
        """One that reports fewer terms. It still evaluates all, and so needs no compiling."""
        twin = copy(self)
        twin._reported = terms
        return twin

    def terms(self, point: Point, summed: bool = True) -> dict[str, Floats]:
        if not self.term_names:
            return {}
        values = self._program(kernels.terms, self._of(point), summed=summed)
        by_name = dict(zip(self.term_names, values, strict=True))
        return {name: by_name[name] for name in self._reported}

    def elements(self, point: Point) -> dict[str, Floats]:
        return self.terms(point, summed=False)

    def _gradient(self, names: Sequence[str]) -> _Gradient:
        return _Gradient(tuple(map([*self.dtypes].index, names)))

    def is_differentiable(self, names: Sequence[str]) -> bool:
        try:
            self._program.bind(self._gradient(names))
        except (NotImplementedError, NullTypeGradError):
            return False
        return True

    def gradient(self, point: Point, names: Sequence[str]) -> Point:
        """Of the terms' sum, in these variables on their own scale."""
        return dict(zip(names, self._program(self._gradient(names), self._of(point)), strict=True))

    def rounding(self, point: Point) -> Any:
        return self._program(kernels.rounding, self._of(point))[0] if self.term_names else 0.0

    def constrain(self, z: Floats, state: ArrayLike) -> tuple[Point, Floats]:
        """The point, and the log Jacobian."""
        if self._is_constant:
            return {}, z.sum(axis=1)
        *values, log_jacobian = self._program(kernels.constrain, Density.rows(z, state))
        return dict(zip(self.dtypes, values, strict=True)), log_jacobian

    def _of(self, point: Point) -> list[Floats]:
        if self._is_constant:
            return [np.zeros(points.count(point))]
        return [np.asarray(point[name], dtype) for name, dtype in self.dtypes.items()]
