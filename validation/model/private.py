"""Every use of something that PyMC, PyTensor or nutpie does not promise to keep.

Each has a test, so an upgrade that breaks one names it. What only the fast sampler needs is
imported on use: if that fails, `nuts` falls back on `pm.sample`.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import NDArray
from pymc.distributions.custom import CustomSymbolicDistRV
from pymc.distributions.distribution import PartialObservedRV
from pymc.distributions.mixture import _HurdleRV
from pymc.distributions.multivariate import _LKJCholeskyCovRV
from pymc.distributions.transforms import _default_transform
from pytensor.compile import In, Mode, SharedVariable
from pytensor.compile.maker import FunctionMaker
from pytensor.compile.ops import ViewOp
from pytensor.graph import Variable, clone_replace
from pytensor.graph.basic import clone_get_equiv
from pytensor.graph.traversal import graph_inputs
from pytensor.link import basic as linking
from pytensor.link import utils as link_utils
from pytensor.tensor import TensorConstant

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.model.structure import Graph

HurdleRV, LKJCholeskyCovRV = _HurdleRV, _LKJCholeskyCovRV
PerformLinker, gc_helper = linking.PerformLinker, link_utils.gc_helper


def default_transform(rv: Variable) -> Any:
    return _default_transform(rv.owner.op, rv)


def sources(rv: Variable) -> list[Variable]:
    """The variables that a wrapping distribution takes its values from; none for any other."""
    op, inputs = rv.owner.op, rv.owner.inputs
    if isinstance(op, pm.Truncated):
        return [op.base_rv_op.make_node(*inputs[:-2]).default_output()]
    if isinstance(op, pm.Mixture | HurdleRV):
        return inputs[2:]
    if isinstance(op, pm.Censored):
        return inputs[:3]
    if isinstance(op, PartialObservedRV):
        return [inputs[0]]
    if isinstance(op, pm.DiracDelta):
        return [inputs[-1]]
    if isinstance(op, CustomSymbolicDistRV):
        inner = op.fgraph.unfreeze()
        outer = dict(zip(inner.inputs, inputs, strict=True))
        return [clone_replace(inner.outputs[rv.index], outer)]
    return []


def limits(rv: Variable) -> list[Variable]:
    """The lower and upper bound of a `pm.Truncated` or a `pm.Censored`."""
    return rv.owner.inputs[-2:]


def unviewed(deterministic: Variable) -> Variable:
    """Its expression. PyMC names a view of that, except in a model that it has copied."""
    node = deterministic.owner
    return node.inputs[0] if node and isinstance(node.op, ViewOp) else deterministic


def _with_attributes(model: pm.Model, **changed: Any) -> pm.Model:
    twin = object.__new__(type(model))
    vars(twin).update(vars(model), **changed)
    return twin


def without_initial_values(model: pm.Model) -> pm.Model:
    """A shallow copy, for `pm.do` and `pm.observe`, which refuse a model with initial values."""
    return _with_attributes(model, rvs_to_initial_values=dict.fromkeys(model.free_RVs))


def deep_copy(model: pm.Model) -> pm.Model:
    """A copy that no later change to the model, or to its data, can reach.

    `model.copy()` refuses initial values, and shares arrays with the original.
    """
    tables = {name: t for name, t in vars(model).items() if isinstance(t, list | dict)}
    entries = [x for t in tables.values() for x in (t.values() if isinstance(t, dict) else t)]
    variables, twins = [x for x in entries if isinstance(x, Variable)], {}
    for root in graph_inputs(variables):
        if isinstance(root, SharedVariable):
            twins[root] = root.clone()
            twins[root].container = deepcopy(root.container)
        elif isinstance(root, TensorConstant) and root.data.ndim:
            twins[root] = TensorConstant(root.type, root.data.copy(), root.name)
    twins = clone_get_equiv([], variables, copy_inputs=False, copy_orphans=False, memo=twins)

    def twin(x: Any) -> Any:
        if isinstance(x, dict):
            return type(x)({twin(key): twin(value) for key, value in x.items()})
        if isinstance(x, list):
            return type(x)([*map(twin, x)])
        return twins.get(x, x) if isinstance(x, Variable) else x

    return _with_attributes(model, **twin(tables))


def without_rewriting(graph: Graph, mode: Mode) -> Any:
    """`pytensor.function`, for a graph that has been through it before."""
    inputs, outputs = graph
    options = {"accept_inplace": True, "on_unused_input": "ignore", "trust_input": True}
    return FunctionMaker([*map(In, inputs)], outputs, mode, no_fgraph_prep=True, **options).create()


# For the fast sampler only


def jitted(function: Any) -> Any:
    """The Numba function within one that PyTensor has compiled."""
    return function.vm.jit_fn


def cache_key(kernel: Any) -> str | None:
    """Under which PyTensor keeps a `jitted` function on disk, if it does."""
    from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS

    return CACHED_SRC_FUNCTIONS.get(kernel.py_func)


def from_source(source: str, names: dict[str, Any], key: str | None) -> Any:
    """The `function` in `source`, which Numba can cache. It may call `pointer(address)`."""
    from nutpie.compile_pymc import address_as_void_pointer
    from pytensor.link.numba.cache import compile_numba_function_src

    names = names | {"pointer": address_as_void_pointer}
    return compile_numba_function_src(source, "function", names, cache_key=key)


def nutpie_model(
    logp: Any,
    expand: Any,
    start: Callable[[int], Floats],
    table: NDArray[np.intp],
    arrays: Sequence[NDArray[Any]],
    dimension: int,
) -> Any:
    """What `nutpie.sample` takes, from C functions of one vector `u` that are handed `table`."""
    from nutpie.compile_pymc import CompiledPyMCModel

    return CompiledPyMCModel(
        compiled_logp_func=logp,
        compiled_expand_func=expand,
        initial_point_func=start,
        user_data=table,
        shared_data=dict(enumerate(arrays)),  # keeps them alive for as long as the sampler runs
        shared_var_keys={},
        shape_info=(["u"], [slice(dimension)], [(dimension,)]),
        n_expanded=dimension,
        _n_dim=dimension,
        _shapes={"u": (dimension,)},
        _coords=None,
        dims=None,
        logp_func=None,
        expand_func=None,
    )
