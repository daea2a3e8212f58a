"""PyMC's own log density at other sizes, by running its graph one operation at a time.

A compiled graph is tied to its shapes, and compiling costs more than the few points needed here.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from pymc.logprob.utils import ParameterValueError
from pytensor.compile import SharedVariable
from pytensor.graph import Apply, Constant
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.random.op import RandomVariable
from scipy import special
from sympy import Expr

from bayescheck.validation.model.formulas import Reading
from bayescheck.validation.model.operations import name_of
from bayescheck.validation.model.structure import Variable


class Interpreter:
    """The model with `values` for its leaves, by name, and axes as long as `length` says."""

    def __init__(
        self, reading: Reading, values: Mapping[str, Any], length: Callable[[Expr], int]
    ) -> None:
        self.reading, self.length = reading, length
        self.rng: np.random.Generator | None = None
        self.batch: tuple[int, ...] = ()
        self.known: dict[Variable, Any] = {
            variable: np.asarray(values[name], variable.dtype).reshape([*map(length, leaf.lengths)])
            for name, leaf in reading.leaves.items()
            if name in values
            for variable in leaf.variables
        }

    def logp(self, terms: Iterable[str]) -> float:
        try:
            with np.errstate(all="ignore"):
                return float(sum(np.sum(self.value(self.reading.graphs[name])) for name in terms))
        except (ParameterValueError, np.linalg.LinAlgError):
            return -np.inf

    def draw(self, name: str, rng: np.random.Generator) -> Any:
        """A variable, or observations, given the values of their parents."""
        leaf, self.rng = self.reading.leaves[name], rng
        rv: Any = self.reading.given_parents.get(leaf.variables[0], leaf.variables[0])
        shape = [*map(self.length, leaf.lengths)]
        self.batch = tuple(shape[: rv.ndim - (rv.owner.op.ndim_supp or 0)])
        return np.reshape(self._run(rv.owner, rv.index, self.batch), shape)

    def value(self, variable: Variable) -> Any:
        if variable not in self.known:
            self.known[variable] = self._computed(variable)
        return self.known[variable]

    def _computed(self, variable: Variable) -> Any:
        node = variable.owner
        shape = [*map(self.length, self.reading.filled.get(variable, ()))]
        if node and hasattr(node.op, "ndim_supp"):  # one distribution within another
            if self.rng is None:
                return np.zeros(shape, variable.dtype)
        elif node and shape:
            match name_of(node.op):
                case "Alloc":
                    return np.broadcast_to(self.value(node.inputs[0]), shape)
                case "ARange":
                    return self.value(node.inputs[0]) + np.arange(*shape, dtype=variable.dtype)
            return np.eye(shape[0], dtype=variable.dtype)
        if node:
            return self._run(node, variable.index)
        if not isinstance(variable, Constant | SharedVariable):
            raise NotImplementedError(f"{variable} has no value")
        data = variable.data if isinstance(variable, Constant) else variable.get_value(borrow=True)
        if not shape:
            return data
        if not np.ndim(data):
            return np.asarray(shape[0], variable.dtype)  # the length of a named dimension
        pattern = np.ones(shape) if (data == data.flat[0]).all() else np.eye(shape[0])
        return (data.flat[0] * pattern).astype(data.dtype)

    def _run(self, node: Apply, output: int, size: tuple[int, ...] | None = None) -> Any:
        op, kind = node.op, name_of(node.op)
        if kind == "SpecifyShape":
            return self.value(node.inputs[0])
        if isinstance(op, RandomVariable):
            if node.outputs[output] is not node.default_output():
                return None
            # One that is wrapped, as by pm.Censored, has the size of what wraps it.
            stated = self.value(node.inputs[1]) if size is None else size
            if isinstance(node.inputs[1], Constant) and np.shape(stated) == (len(self.batch),):
                stated = self.batch
            parameters = map(self.value, op.dist_params(node))
            return op.rng_fn(self.rng, *parameters, None if stated is None else tuple(stated))
        inputs = [*map(self.value, node.inputs)]
        if hasattr(op, "inner_outputs") and kind != "Scan":
            if size is not None and (stated := op.size_param(node)) is not None:
                inputs[node.inputs.index(stated)] = np.array(size, int)
            outer, self.known = self.known, dict(zip(op.inner_inputs, inputs, strict=True))
            try:
                return self.value(op.inner_outputs[output])
            finally:
                self.known = outer
        spec = getattr(getattr(op, "scalar_op", None), "nfunc_spec", None)
        if isinstance(op, Elemwise) and spec and node.out.dtype.startswith("float"):
            # PyTensor would take 1/3 in single precision, and counts on a rewrite to undo that.
            module, _, function = spec[0].rpartition(".")
            if len(inputs) == spec[1]:
                run = getattr(special if module else np, function)
                return np.asarray(run(*(np.asarray(x, float) for x in inputs)))
        if hasattr(op, "core_op"):
            cores = zip(node.inputs, op.inputs_sig, strict=True)
            core = op.core_op.make_node(*(x.type.clone(shape=[None] * len(s))() for x, s in cores))
            run = np.vectorize(lambda *x: _performed(core, x, output), signature=op.signature)
            return run(*inputs)
        return _performed(node, inputs, output)


def _performed(node: Apply, inputs: Iterable[Any], output: int) -> Any:
    cells: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, [*inputs], cells)
    return cells[output][0]
