"""Compile a graph once for all the models that differ only in their constants.

Data and constants are lifted out of the graph into inputs. Whatever stays (every operation, type
and literal) is the cache key, so two models can share code but never an answer.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import batched
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile import Mode, SharedVariable, get_mode
from pytensor.graph import Apply, Constant
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.traversal import toposort
from pytensor.tensor.basic import ScalarFromTensor
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.random.type import RandomType

from bayescheck.inputs.quiet import quiet
from bayescheck.validation.model import private, store
from bayescheck.validation.model.linker import NumPyLinker
from bayescheck.validation.model.structure import Graph, Variable, graph_of, structure_of

type GraphBuilder = Callable[["Template"], Graph]

_MOST_OPERANDS = 31  # that PyTensor's Python mode takes in one elementwise operation


@node_rewriter([Elemwise])
def _in_groups(_: Any, node: Any) -> list[Variable] | None:
    """A long sum or product as one of shorter ones."""
    if len(node.inputs) <= _MOST_OPERANDS or node.op not in (pt.add, pt.mul):
        return None
    parts = [part.astype(node.out.dtype) for part in node.inputs]
    while len(parts) > 1:
        parts = [node.op(*group) for group in batched(parts, _MOST_OPERANDS)]
    return parts


_LAST_REWRITE = in2out(_in_groups), 100
# NumPy compiles at once; Numba takes seconds and then runs about ten times as fast.
# Left as it is, `second` (in the gradient of every sum) would run in Python, element by element.
NUMPY = Mode(NumPyLinker(), "fast_compile").including("local_second_to_alloc")
NUMPY = NUMPY.register(_LAST_REWRITE)
# For a graph that runs only a few times.
AS_WRITTEN = Mode("py", "minimum_compile").register(_LAST_REWRITE)
# For the builders in `SELDOM_RUN`, whose graphs take longer to simplify than they will ever run.
_UNSIMPLIFIED = Mode(NumPyLinker(), "minimum_compile").including("local_second_to_alloc")
_UNSIMPLIFIED = _UNSIMPLIFIED.register(_LAST_REWRITE)
SELDOM_RUN: set[GraphBuilder] = set()
# PyTensor's stabilising rewrites, such as log(1 + x) to log1p(x), match on these.
_ALGEBRAIC = (0, 1, -1, 2, -2, 0.5, -0.5)
_LONGEST_SHAPE = 8
# Simplifying products takes minutes on the gradient of a long unrolled recursion.
_DEEPEST_TO_SIMPLIFY = 200


@contextmanager
def building() -> Iterator[None]:
    """For work on graphs. PyTensor would note the call stack in each new variable, and whatever
    the mode it would spend seconds in g++ on an op with an inner graph, such as logsumexp.
    """
    with quiet(), pytensor.config.change_flags(traceback__limit=0, cxx=""):
        yield


@dataclass(frozen=True)
class Kernel:
    """A compiled function. What depends on the constants alone is computed once, by `prepare`."""

    prepare: Callable[..., list[Any]]
    run: Any

    @cached_property
    def has_a_matrix_for_each_point(self) -> bool:
        shapes = (getattr(v.type, "shape", ()) for v in self.run.maker.fgraph.variables)
        return any(len(shape) - shape.count(1) > 2 for shape in shapes)


@dataclass(unsafe_hash=True)
class Template:
    """`outputs` as a function of `inputs` and of the lifted `constants`."""

    key: Hashable = field(repr=False)
    inputs: list[Variable] = field(compare=False)
    constants: list[Variable] = field(compare=False)
    outputs: list[Variable] = field(compare=False)
    audited: bool = field(default=False, compare=False)  # held to PyMC's own log density
    results: dict[Hashable, Any] = field(default_factory=dict, compare=False)  # see `per_template`

    def __reduce__(self) -> tuple[Any, ...]:
        """Compiled code does not travel."""
        return _template_of, (self.inputs, self.constants, self.outputs)

    def with_graph(self, inputs: list[Variable], outputs: list[Variable]) -> "Template":
        """Another graph over the same constants."""
        return _template_of(inputs, self.constants, outputs)

    def graph(self, builder: GraphBuilder) -> Graph:
        """What `builder` makes, kept for the several kernels that build on it."""
        return per_template(builder)(self)

    def kernel(self, builder: GraphBuilder, numba: bool = False) -> Kernel:
        """The compiled form of the inputs and outputs that `builder` makes from this template."""
        return _compiled(self, builder, numba)


def replaced(outputs: Sequence[Variable], twins: dict[Variable, Variable]) -> list[Variable]:
    """As `graph_replace`, whose time grows with the square of the number of variables."""
    twins = {old: old.type.filter_variable(new) for old, new in twins.items()}
    for node in toposort(outputs, blockers=[*twins]):
        if any(v in twins for v in node.inputs):
            new = node.clone()
            new.inputs = [twins.get(v, v) for v in node.inputs]
            for old, result in zip(node.outputs, new.outputs, strict=True):
                twins.setdefault(old, result)
    return [twins.get(v, v) for v in outputs]


def per_template[*Arguments, Result](
    function: Callable[[Template, *Arguments], Result],
) -> Callable[[Template, *Arguments], Result]:
    """Cache on the template itself. An equal one, made once this is dropped, has new variables."""

    def cached(template: Template, *arguments: *Arguments) -> Result:
        if (key := (function, *arguments)) not in template.results:
            template.results[key] = function(template, *arguments)
        return template.results[key]

    return cached


@per_template
@building()
def _compiled(template: Template, builder: GraphBuilder, numba: bool) -> Kernel:
    key, mode = (template.key, builder, numba), get_mode("NUMBA") if numba else NUMPY
    mode = _UNSIMPLIFIED if builder in SELDOM_RUN else mode
    if stored := store.load(key):
        return Kernel(*map(private.without_rewriting, map(graph_of, stored), (NUMPY, mode)))
    inputs, outputs = builder(template)
    fixed = _fixed_parts(inputs, template.constants, outputs)
    slots = [part.type() for part in fixed]
    outputs = replaced(outputs, dict(zip(fixed, slots, strict=True)))
    prepare = compile_graph(template.constants, fixed)
    run = compile_graph([*inputs, *slots], outputs, mode)
    rewritten = prepare.maker.fgraph, run.maker.fgraph
    store.save(key, [structure_of(graph.inputs, graph.outputs) for graph in rewritten])
    return Kernel(prepare, run)


def compile_graph(inputs: list[Variable], outputs: list[Variable], mode: Mode = NUMPY) -> Any:
    if _depth(outputs) > _DEEPEST_TO_SIMPLIFY:
        mode = mode.excluding("local_greedy_distributor", "local_mul_canonizer")
    with building():
        return pytensor.function(
            inputs, outputs, mode=mode, on_unused_input="ignore", trust_input=True
        )


def _depth(outputs: list[Variable]) -> int:
    depths: dict[Any, int] = {}
    for node in toposort(outputs):
        depths[node] = 1 + max((depths.get(v.owner, 0) for v in node.inputs), default=0)
    return max(depths.values(), default=0)


def _fixed_parts(
    inputs: list[Variable], constants: list[Variable], outputs: list[Variable]
) -> list[Variable]:
    """The largest subgraphs that `inputs` do not reach. Integers stay, since they may be shapes."""
    live, lifted, read = set(inputs), set(constants), []
    nodes = list(toposort(outputs))
    for node in nodes:
        if live.intersection(node.inputs):
            live.update(node.outputs)
    for node in reversed(nodes):
        if live.intersection(node.outputs):
            read += node.inputs
            live.update(v for v in node.inputs if v.owner and not _is_value(v))
    wanted = (v for v in [*read, *outputs] if v not in live and (v.owner or v in lifted))
    return [part for part in dict.fromkeys(wanted) if not _is_literal(part)]


def _is_literal(variable: Variable) -> bool:
    """A constant with axes added stays too: x ** 2 is a product only if the 2 can be seen."""
    while variable.owner and isinstance(variable.owner.op, DimShuffle):
        variable = variable.owner.inputs[0]
    return isinstance(variable, Constant)


def _is_value(variable: Variable) -> bool:
    return isinstance(variable.type, pt.TensorType) and variable.dtype.startswith(("float", "bool"))


def lift(
    inputs: Sequence[Variable],
    outputs: Sequence[Variable],
    data: dict[Variable, Any],
    parameters: Collection[Variable] = (),
    any_length: bool = True,
) -> tuple[Template, list[Any]]:
    """The template of a graph and the values of its constants, those of `data` first.

    Constants among `parameters` are lifted even when they equal 1 or 2. With `any_length` the
    lengths of arrays are forgotten too, so that new data of another size reuse the code.
    """
    twins = {variable: variable.type() for variable in inputs}
    values = {}

    def lifted(variable: Variable, value: Any) -> Variable:
        shape = [None if any_length and n != 1 else n for n in variable.type.shape]
        twins[variable] = slot = pt.tensor(dtype=variable.dtype, shape=shape)
        values[slot] = np.array(value, dtype=variable.dtype, order="C")
        return slot

    def twin(variable: Variable) -> Variable:
        if variable in twins:
            return twins[variable]
        if isinstance(variable, SharedVariable) and not isinstance(variable.type, RandomType):
            if isinstance(variable.type, pt.TensorType):
                return lifted(variable, variable.get_value(borrow=True))
            return variable.type.make_constant(variable.get_value())
        if isinstance(variable, pt.TensorConstant) and _is_liftable(variable, parameters):
            return lifted(variable, variable.data)
        return variable

    for variable, value in data.items():
        lifted(variable, value)
    for node in toposort(outputs, blockers=twins):
        results = _rebuilt(node, [*map(twin, node.inputs)], any_length)
        twins.update(zip(node.outputs, results, strict=True))
    new_outputs = [*map(twin, outputs)]  # an output may itself be a number to lift
    return _template_of([twins[v] for v in inputs], [*values], new_outputs), [*values.values()]


def _template_of(
    inputs: list[Variable], constants: list[Variable], outputs: list[Variable]
) -> Template:
    key = structure_of([*inputs, *constants], outputs), len(inputs)
    return _first_seen(Template(key, inputs, constants, outputs))


def _is_liftable(constant: Variable, parameters: Collection[Variable]) -> bool:
    data = constant.data
    if data.size == 1 and not np.isfinite(data).all():
        return False
    if constant in parameters:
        return True
    if data.dtype.kind != "f":
        return data.size > _LONGEST_SHAPE
    return data.size != 1 or data.item() not in _ALGEBRAIC


def _as_tensor(condition: Variable) -> Variable:
    """A round trip through a scalar would keep like terms from being stacked."""
    node = condition.owner
    return node.inputs[0] if node and isinstance(node.op, ScalarFromTensor) else condition


def _rebuilt(node: Any, inputs: list[Variable], any_length: bool) -> list[Variable]:
    if isinstance(node.op, CheckParameterValue):
        # PyMC makes this a switch only when compiling: in a batch one bad point would spoil all.
        logp, *conditions = inputs
        conditions = [*map(_as_tensor, conditions)]
        return [pt.switch(pt.all(conditions), logp, np.array(-np.inf, logp.dtype))]
    if not any_length:  # no type changes, and those of a draw are slow to work out again
        return Apply(node.op, inputs, [v.type() for v in node.outputs]).outputs
    outputs = node.clone_with_new_inputs(inputs, strict=False).outputs
    for i, (old, new) in enumerate(zip(node.outputs, outputs, strict=True)):
        if isinstance(old.type, pt.TensorType) and old.broadcastable != new.broadcastable:
            ones = np.flatnonzero(old.broadcastable).tolist()
            outputs = [*outputs[:i], pt.specify_broadcastable(new, *ones), *outputs[i + 1 :]]
    return outputs


@lru_cache(maxsize=96)
def _first_seen(template: Template) -> Template:
    """The earliest equal template, which holds the compiled kernels."""
    return template
