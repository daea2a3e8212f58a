"""A model's log density taken apart: which variables each term reads, and some terms alone."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import graph_replace
from pytensor.graph.traversal import toposort

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.model import kernels
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.linearity import Degrees
from bayescheck.validation.model.program import Program
from bayescheck.validation.model.template import Graph, Template, Variable
from bayescheck.validation.model.variables import is_normalised, transform_of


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
        self._readers = {name: set[str]() for name in self.names}
        for term, names in self.reads.items():
            for name in names:
                self._readers[name].add(term)

    def _named(self, bits: int) -> set[str]:
        return {name for i, name in enumerate(self.names) if bits >> i & 1}

    def terms_of(self, names: Collection[str], among: Collection[str]) -> tuple[str, ...]:
        """Those of `among` that read any of these variables, or are their priors."""
        found = set(names).union(*(self._readers[name] for name in names))
        return tuple(term for term in among if term in found)

    def is_transformed(self, name: str) -> bool:
        return transform_of(self.density.model, self.density.variables[name]) is not None

    def has_mass_one(self, name: str) -> bool:
        """Given its parents."""
        rv = self.density.variables[name]
        return is_normalised(self.density.model, rv) and name not in self.density.unknown_mass


class Factors:
    """Some `terms` of a density, as a function of the only variables that they read, `names`."""

    def __init__(self, density: Density, names: Sequence[str], terms: Sequence[str]) -> None:
        self.dtypes = {name: density.dtypes[name] for name in names}
        self.term_names = terms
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
        outputs = graph_replace(outputs, others, strict=False)
        template = density.joint.template.with_graph(inputs, outputs)
        self._program = Program(template, density.joint.constants)

    def with_data_of(self, density: Density) -> "Factors":
        twin = object.__new__(Factors)
        vars(twin).update(vars(self), _program=self._program.with_leading(density.joint.constants))
        return twin

    def terms(self, point: Point, summed: bool = True) -> dict[str, Floats]:
        if not self.term_names:
            return {}
        values = self._program(kernels.terms, self._of(point), summed=summed)
        return dict(zip(self.term_names, values, strict=True))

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
