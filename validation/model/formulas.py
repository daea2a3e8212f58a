"""A model's log-density graph, read operation by operation into index notation.

A branch that gives -inf, and a check of parameters, become `conditions` that hold at every index.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import sympy as sp
from pymc.logprob.utils import CheckParameterValue
from pymc.pytensorf import extract_obs_data
from pytensor.graph import Apply, Constant, graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor.subtensor import unflatten_index_variables
from sympy import Expr, S

from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.expressions import At, Delta
from bayescheck.validation.algebra.simplify import greatest, log_det
from bayescheck.validation.algebra.tensors import (
    Tensor,
    Unreadable,
    diagonal_matrix,
    exact,
    remembered,
)
from bayescheck.validation.model.operations import ELEMENTWISE, inner_graph, name_of
from bayescheck.validation.model.structure import Variable
from bayescheck.validation.model.symbols import FREE, OBSERVED, Symbols
from bayescheck.validation.model.variables import is_discrete

_UNCHANGED = (
    *("ViewOp", "SpecifyShape", "ScalarFromTensor", "TensorFromScalar", "SpecifyAssumptions"),
    *("CheckAndRaise", "Assert", "DeepCopyOp"),
)


class Reading(Symbols):
    """`terms` has each variable's and potential's log density, or why it could not be read."""

    def __init__(self, model: pm.Model) -> None:
        super().__init__(model)
        self.conditions: list[Expr] = []
        self.checks: list[Tensor] = []
        self.graphs: dict[str, Variable] = {}
        self.given_parents: dict[Variable, Variable] = {}
        self.data_axes: set[Expr] = set()  # those along which observations are independent
        values = {rv: self._declare(rv) for rv in model.basic_RVs}
        self.terms: dict[str, Tensor | str] = {}
        for term in model.basic_RVs + model.potentials:
            try:
                # With values for its parents, or PyMC may take them for part of the distribution.
                parents = {rv: value for rv, value in values.items() if rv is not term}
                (graph,) = graph_replace([term], parents, strict=False)
                if term in values:
                    self.given_parents[term] = graph
                    graph = pm.logp(graph, values[term], warn_rvs=False)
                self.graphs[term.name] = graph
                self.terms[term.name] = self.read(graph)
                if term in values:
                    self._read_size(term)
            except (Unreadable, NotImplementedError, RecursionError) as error:
                self.terms[term.name] = str(error)

    def parents(self, term: str) -> set[str]:
        """The free variables in a term."""
        own = self.model[term]
        found = ancestors([own], [rv for rv in self.model.basic_RVs if rv is not own])
        return {rv.name for rv in set(found) & set(self.model.free_RVs)}

    def _declare(self, rv: Variable) -> Variable:
        """The value at which its log density is taken."""
        if not isinstance(rv.type, pt.TensorType):
            raise Unreadable(f"{rv.name} comes from pymc.dims")
        value, whole = rv.type(), is_discrete(rv)
        if rv in self.model.free_RVs:
            self._leaf(rv.name, FREE, rv.type.shape, None, whole, rv, value)
            return value
        source = given = self.model.rvs_to_values[rv]
        while source.owner and name_of(source.owner.op) in ("Cast", *_UNCHANGED):
            source = source.owner.inputs[0]
        if source.owner or source in self._read:
            self._read[rv], value = self.read(given), given
        else:
            data = np.asarray(extract_obs_data(given))
            name = min([rv.name, source.name or rv.name], key=len)
            self._leaf(name, OBSERVED, data.shape, data, whole, rv, value, source)
        self.data_axes |= set(self._read[rv].lengths[: rv.ndim - (rv.owner.op.ndim_supp or 0)])
        return value

    def _read_size(self, rv: Variable) -> None:
        size = rv.owner.op.size_param(rv.owner) if hasattr(rv.owner.op, "size_param") else None
        if size is not None and isinstance(size.type, pt.TensorType):
            with suppress(Unreadable):
                for ours, stated in zip(self._read[rv].lengths, self._numbers(size), strict=False):
                    self.lengths.same(ours, self._length(stated))

    def _numbers(self, vector: Variable) -> list[Expr]:
        if isinstance(vector, Constant):
            return [*map(S, vector.data.tolist())]
        return [self.read(vector).at(S(k)) for k in range(pt.get_vector_length(vector))]

    def read(self, variable: Variable) -> Tensor:
        if variable not in self._read:
            node = variable.owner
            self._read[variable] = self._apply(node) if node else self._constant(variable)
        return self._read[variable]

    def literal(self, array: Any) -> Tensor:
        """An array of numbers from outside the model, whose lengths are as they are."""
        tensor = self.read(pt.constant(array))
        self.lengths.fixed |= set(tensor.lengths)
        return tensor

    def _apply(self, node: Apply) -> Tensor:
        op, kind, lengths = getattr(node.op, "core_op", node.op), name_of(node.op), self.lengths
        first, *rest = node.inputs or [None]
        if isinstance(op, CheckParameterValue):
            for condition in rest:
                self._check(condition)
        if isinstance(op, CheckParameterValue) or kind in _UNCHANGED:
            return self.read(first)
        if (
            kind == "Subtensor"
            and isinstance(first, Constant)
            and not (first.name or node.out.ndim)
        ):
            at = [self.read(key).at() for key in rest]
            if all(index.is_Integer for index in at):  # such as a length, from a stated shape
                return Tensor.of(exact(first.data[tuple(map(int, at))].item()))
        if kind in ("Subtensor", "AdvancedSubtensor"):
            keys = unflatten_index_variables([*map(self.read, rest)], op.idx_list)
            return lengths.indexed(self.read(first), [*map(_key, keys)])
        if kind == "Reshape":
            return self._reshaped(self.read(first), self._numbers(rest[0]))
        if hasattr(op, "ndim_supp"):
            return self._wrapped(node.default_output())
        if hasattr(op, "inner_outputs") and kind not in ("AllocDiag", "Softmax", "LogSumExp"):
            return self.read(inner_graph(node))
        args = [*map(self.read, node.inputs)]
        x = args[0] if args else Tensor.of(S.Zero)
        match kind:
            case "Switch":
                return self._switch(*args)
            case "Second":
                return Tensor(lengths.common(args), lambda *at: args[1].broadcast_at(at))
            case "Clip" if node.out.dtype.startswith("int") and self._is_range(*rest):
                return x
            case "EQ":
                return lengths.elementwise(self._equality, *args)
            case _ if kind in ELEMENTWISE:
                return lengths.elementwise(ELEMENTWISE[kind], *args)
            case "DimShuffle":
                return x.shuffled(op.new_order)
            case "Sum":
                return x.reduced(op.axis)
            case "Max":
                return x.reduced(op.axis, greatest)
            case "Any" | "All":  # in a condition, whose free indices range over everything
                return x.reduced(op.axis, lambda body, *_: body)
            case "LogSumExp":
                return lengths.elementwise(sp.log, lengths.elementwise(sp.exp, x).reduced(op.axis))
            case "Softmax" if op.axis == (x.ndim - 1,):
                return lengths.softmax(x)
            case "Join" if op.axis == x.ndim - 1 and all(a.lengths[-1] == 1 for a in args):
                stacked = lengths.stacked([a.shuffled(range(x.ndim - 1)) for a in args])
                return stacked.shuffled([*range(1, x.ndim), 0])
            case "Shape":
                return lengths.stacked([*map(Tensor.of, x.lengths)])
            case "Shape_i":
                return Tensor.of(x.lengths[op.i])
            case "MakeVector":
                return lengths.stacked(args)
            case "Alloc":
                shape = [length.at() for length in args[1:]]
                filled = self._fill(node.out, shape, lambda *at: x.broadcast_at(at))
                self.filled[node.out] = lengths.common([filled, x])
                return Tensor(self.filled[node.out], filled.at)
            case "ARange" if args[2].at() == 1:
                return self._fill(node.out, [args[1].at() - x.at()], lambda i: x.at() + i)
            case "Eye" if x.at() == args[1].at() and args[2].at() == 0:
                return self._identity(node.out, x.at())
            case "Dot":
                return lengths.matmul(*args)
            case "AllocDiag" if not op.offset and op.axis2 == x.ndim:
                return diagonal_matrix(x)
            case "ExtractDiag" if not op.offset and op.axis1 == x.ndim - 2:
                return lengths.diagonal(x)
            case "Cholesky":
                root = lengths.of_matrix(_root, x, 2)
                return (
                    root
                    if op.lower
                    else root.shuffled([*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])
                )
            case "MatrixInverse":
                return lengths.inverse(x)
            case "Det":
                return lengths.of_matrix(lambda matrix: sp.exp(log_det(matrix)), x, 0)
            case "Solve" | "SolveTriangular" if op.b_ndim == 2:
                return lengths.matmul(lengths.inverse(x), args[1])
            case "Solve" | "SolveTriangular":
                row = args[1].shuffled([*range(args[1].ndim - 1), "x", args[1].ndim - 1])
                return lengths.elementwise(sp.Mul, lengths.inverse(x), row).reduced([-1])
        raise Unreadable(f"it uses the operation {kind}")

    def _wrapped(self, rv: Variable) -> Tensor:
        """A distribution within another, as in `pm.Censored`, of which only the shape is needed."""

        for leaf in self.leaves.values():
            if rv.name and leaf.variables[0].name == rv.name:  # PyMC has copied the graph
                leaf.variables.append(rv)
                return leaf.tensor

        def at(*_: Expr) -> Expr:
            raise Unreadable("it uses a random number that is not a variable of the model")

        lengths = tuple(S.One if n == 1 else self.lengths.new(n) for n in rv.type.shape)
        self._read[rv], self.filled[rv] = Tensor(lengths, at), lengths
        self._read_size(rv)
        return self._read[rv]

    def _equality(self, a: Expr, b: Expr) -> Expr:
        """A continuous variable never equals a number."""
        free = (leaf.symbol for leaf in self.leaves.values() if leaf.role == FREE)
        never = b.is_Number and ex.involves(a, (s for s in free if not s.is_integer))
        return S.Zero if never else Delta(a, b)

    def _is_range(self, lower: Variable, upper: Variable) -> bool:
        """PyMC clips a label to its range before it looks it up."""
        is_shape = any(v.owner and name_of(v.owner.op) == "Shape" for v in ancestors([upper]))
        return is_shape and self.read(lower).opened()[0] == 0

    def _reshaped(self, x: Tensor, shape: Sequence[Expr]) -> Tensor:
        axes = [axis for axis, length in enumerate(x.lengths) if length != 1]
        if not axes:
            return x.shuffled(["x"] * len(shape))
        if len(axes) != sum(length != 1 for length in shape) or (len(axes) > 1 and -1 not in shape):
            raise Unreadable("it reshapes an array")
        return x.shuffled(["x" if length == 1 else axes.pop(0) for length in shape])

    def _check(self, condition: Variable) -> None:
        node = condition.owner
        if node and name_of(node.op) in ("All", "MakeVector", "AND", "DimShuffle", *_UNCHANGED):
            for part in node.inputs:
                self._check(part)
        elif node and name_of(node.op) in ("GT", "GE", "LT", "LE"):
            with suppress(Unreadable):
                self.checks.append(self.read(condition))

    def _switch(self, condition: Tensor, yes: Tensor, no: Tensor) -> Tensor:
        def at(*indices: Expr) -> Expr:
            test = condition.broadcast_at(indices)
            if test.is_Number:
                return (yes if test else no).broadcast_at(indices)
            a, b = yes.broadcast_at(indices), no.broadcast_at(indices)
            if S.NegativeInfinity in (a, b):
                self.conditions.append(test if b.is_infinite else ex.negated(test))
                return a if b.is_infinite else b
            if isinstance(test, Delta) and (b - a).xreplace({test.args[1]: test.args[0]}) == 0:
                return b  # the branch only spares 0 · log 0
            if isinstance(ex.base_of(test), sp.Symbol):
                self.conditions += [ex.AtLeast(test), ex.AtLeast(1 - test)]
            return test * a + (1 - test) * b

        return Tensor(self.lengths.common([condition, yes, no]), remembered(at))


def _root(matrix: ex.Array, a: Expr, b: Expr) -> Expr:
    return At(ex.Root(matrix), a, b)


def _key(key: Any) -> Any:
    if not isinstance(key, slice):
        return key
    return slice(*(end and end.at() for end in (key.start, key.stop, key.step)))
