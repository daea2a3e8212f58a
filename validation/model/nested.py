"""A model nested in another: some of its elements pinned, or linear contrasts of them.

The variables concerned take their prior given those values. Their parents keep their own.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.custom import CustomSymbolicDistRV
from pymc.distributions.distribution import support_point
from pymc.distributions.shape_utils import change_dist_size
from pymc.model.fgraph import fgraph_from_model, model_from_fgraph
from pymc.pytensorf import constant_fold, toposort_replace
from pytensor.graph import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable
from scipy.linalg import qr

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.model.graphs import forward_sampler, with_fixed
from bayescheck.validation.model.private import without_initial_values
from bayescheck.validation.model.structure import Variable
from bayescheck.validation.model.template import NUMPY
from bayescheck.validation.model.variables import is_discrete, is_normalised

_NEARLY_ZERO, _NO_SPREAD = 1e-100, 1e-40  # a variance of the first has an sd below the second


@dataclass(frozen=True)
class Contrasts:
    """`matrix @ x = values`, where x is the variables of `shapes`, flattened end to end."""

    shapes: points.Shapes
    matrix: Floats
    values: Floats

    def block(self, name: str) -> Floats:
        return self.matrix[:, points.owners(self.shapes) == name]


def descendants(model: pm.Model, names: Iterable[str]) -> list[str]:
    """The variables and potentials that depend on one of `names`."""
    sources = {model[name] for name in names}
    others = [*model.basic_RVs, *model.potentials]
    return [v.name for v in others if v.owner and sources & {*ancestors(v.owner.inputs)}]


def has_independent_elements(model: pm.Model, name: str) -> bool:
    """Given its parents."""
    op = (rv := model[name]).owner.op
    plain = isinstance(rv.type, pt.TensorType) and not isinstance(op, CustomSymbolicDistRV)
    return plain and getattr(op, "ndim_supp", None) == 0 and is_normalised(model, rv)


def is_gaussian(model: pm.Model, name: str) -> bool:
    op = (rv := model[name]).owner.op
    is_vector = rv.ndim == 1 and isinstance(op, pm.MvNormal | pm.ZeroSumNormal)
    return isinstance(op, pm.Normal) or is_vector


def sums_to_zero(model: pm.Model, name: str) -> bool:
    return isinstance(model[name].owner.op, pm.ZeroSumNormal)


def with_pinned(model: pm.Model, pinned: Point) -> pm.Model:
    """`pinned` is NaN at the elements that stay free, which must be independent of the others."""
    for name, values in pinned.items():
        if np.isnan(values).any():
            model = _with_elements(model, name, ~np.isnan(values), values)
        else:
            model = with_fixed(model, {name: values.astype(model[name].dtype)})
    return model


def without_spread(model: pm.Model, pinned: Point) -> pm.Model:
    """`with_pinned`, where each variable that a scale of zero leaves no spread is its centre."""
    nested = with_pinned(model, pinned)
    below = descendants(model, [name for name, values in pinned.items() if (values == 0).any()])
    free = {rv.name: rv for rv in nested.free_RVs if not is_discrete(rv)}
    if not (names := [n for n in below if n in free and is_normalised(nested, free[n])]):
        return nested
    nearly = with_pinned(model, {n: np.where(x == 0, _NEARLY_ZERO, x) for n, x in pinned.items()})
    pairs = [x for name in names for x in (nearly[name], support_point(nearly[name]))]
    try:
        drawn = forward_sampler(nearly, pairs).draw(np.random.default_rng(0), 8)
    except (ArithmeticError, ValueError, RuntimeError):  # a parent has no sampler
        return nested
    for name, x, centre in zip(names, drawn[::2], drawn[1::2], strict=True):
        if (still := np.isclose(x, centre, 1e-14, _NO_SPREAD).all(axis=0)).all():
            nested = _at_centre(nested, name)
        elif still.any() and has_independent_elements(nested, name):
            nested = _with_elements(nested, name, still)
    return nested


def given_gaussian(model: pm.Model, contrasts: Contrasts) -> pm.Model:
    """By Matheron's rule: x + Σ Aᵀ (A Σ Aᵀ)⁻¹ (c − A x) has the law of x given A x = c."""

    def conditioned(twin: pm.Model) -> dict[str, Variable]:
        A = {name: contrasts.block(name) for name in contrasts.shapes}
        x = {n: _free_part(twin, n, np.ones(shape, bool)) for n, shape in contrasts.shapes.items()}
        gain = {
            n: _times_covariance(twin[n], shape, A[n].T) for n, shape in contrasts.shapes.items()
        }
        gap = contrasts.values - sum(A[n] @ x[n] for n in A)
        step = pt.linalg.solve(sum(A[n] @ gain[n] for n in A), gap)
        return {n: (x[n] + gain[n] @ step).reshape(shape) for n, shape in contrasts.shapes.items()}

    return _replaced(model, conditioned)


def given_independent(model: pm.Model, contrasts: Contrasts) -> tuple[pm.Model, pm.Model]:
    """For independent elements with no parents: some are solved for, and keep their density.

    The integral of the second model is the mass of that prior, by which it must be divided.
    """
    A, owners = contrasts.matrix, points.owners(contrasts.shapes)
    solved = np.isin(np.arange(A.shape[1]), qr(A, pivoting=True, mode="r")[1][: len(A)])
    inverse = np.linalg.inv(A[:, solved])

    def eliminated(source: pm.Model, target: pm.Model) -> dict[str, Variable]:
        free = {n: ~solved[owners == n].reshape(s) for n, s in contrasts.shapes.items()}
        parts = [_free_part(source, n, kept, target) for n, kept in free.items() if kept.any()]
        rest = pt.concatenate(parts) if parts else np.empty(0)
        both = pt.concatenate([rest, inverse @ (contrasts.values - A[:, ~solved] @ rest)])
        x = both[np.argsort(np.argsort(solved, stable=True))]
        whole = {n: x[np.flatnonzero(owners == n)].reshape(kept.shape) for n, kept in free.items()}
        for name, value in whole.items():
            logp = pm.logp(source[name], value).ravel()[np.flatnonzero(~free[name])]
            pm.Potential(f"{name} (solved)", logp.sum(), model=target)
        return whole

    eliminated(model, prior := pm.Model(model=None))
    return _replaced(model, lambda twin: eliminated(twin, twin)), prior


def without_idle(model: pm.Model, original: pm.Model, of_unknown_mass: Collection[str]) -> pm.Model:
    """Less the variables that integrate to one, as nothing depends on them; with initial values."""
    doubtful = [rv for rv in model.free_RVs if rv.name in of_unknown_mass]
    used = {*ancestors([*model.observed_RVs, *model.potentials, *doubtful])}
    for name in [rv.name for rv in model.free_RVs if rv not in used]:
        model = _at_centre(model, name)
    for rv, start in original.rvs_to_initial_values.items():
        if rv.name in {v.name for v in model.free_RVs} and not isinstance(start, pt.TensorVariable):
            model.set_initval(model[rv.name], start)
    return model


@quiet()
def log_density_of_constants(model: pm.Model) -> float:
    """For a model that has no free variable left."""
    return float(np.fmax(model.compile_logp(mode=NUMPY)({}), -np.inf))


@quiet()
def _replaced(model: pm.Model, by: Callable[[pm.Model], Mapping[str, Variable]]) -> pm.Model:
    """`by` may add variables to the copy that it is given.

    `pm.do` never returns if a value depends on `pm.Data`, or on what an earlier call fixed.
    """
    twin, pairs = without_initial_values(model).copy(), []
    for name, value in by(twin).items():
        like = twin[name].type.filter_variable(value.astype(twin[name].dtype))
        pairs.append((twin[name], pm.Deterministic(f"{name} (given)", like, model=twin)))
    graph, memo = fgraph_from_model(twin, inlined_views=True)
    toposort_replace(graph, [(memo[old], memo[new]) for old, new in pairs])
    return model_from_fgraph(graph)


def _centre(rv: Variable) -> Variable:
    """PyMC's can be `zeros_like(rv)`, and a graph in which that replaced `rv` would be a cycle."""
    centre = support_point(rv)
    if rv not in ancestors([centre]):
        return centre
    shape = constant_fold([*rv.shape], raise_not_constant=False)
    return graph_replace(centre, {rv: pt.zeros(shape, rv.dtype)})


def _at_centre(model: pm.Model, name: str) -> pm.Model:
    return _replaced(model, lambda twin: {name: _centre(twin[name])})


def _with_elements(model: pm.Model, name: str, held: Any, values: Floats | None = None) -> pm.Model:
    """The elements that are `held` take those of `values`, or else of the variable's centre."""

    def filled(twin: pm.Model) -> dict[str, Variable]:
        whole = _centre(twin[name]) if values is None else values
        kept = whole.ravel()[np.flatnonzero(held)]
        both = pt.concatenate([_free_part(twin, name, ~held), kept])
        return {name: both[np.argsort(np.argsort(held.ravel(), stable=True))].reshape(held.shape)}

    return _replaced(model, filled)


def _free_part(model: pm.Model, name: str, kept: Any, target: pm.Model | None = None) -> Variable:
    """A new variable of `target` with the law of these elements, as a vector."""
    rv, places, target = model[name], np.flatnonzero(kept), model if target is None else target
    node, op, label = rv.owner, rv.owner.op, f"{name} (free)"
    if isinstance(op, RandomVariable) and not any([op.ndim_supp, *op.ndims_params]):
        own = (pt.broadcast_to(p, kept.shape).ravel()[places] for p in op.dist_params(node))
        part = op.make_node(op.rng_param(node).clone(), places.shape, *own).outputs[1]
        return target.register_rv(part, label)
    # The elements that go unused integrate to one.
    whole = change_dist_size(rv, kept.shape[: kept.ndim - op.ndim_supp])
    return target.register_rv(whole, label).ravel()[places]


def _times_covariance(rv: Variable, shape: Sequence[int], matrix: Floats) -> Variable:
    """The `matrix` of a zero-sum variable must have centred columns."""
    parameters = rv.owner.op.dist_params(rv.owner)
    if isinstance(rv.owner.op, pm.MvNormal):
        return parameters[1] @ matrix
    sd = parameters[1 if isinstance(rv.owner.op, pm.Normal) else 0]
    return pt.broadcast_to(sd, shape).reshape((prod(shape), 1)) ** 2 * matrix
