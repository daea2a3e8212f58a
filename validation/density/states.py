"""The joint values of a model's discrete variables."""

from math import prod

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.custom import CustomSymbolicDistRV
from pytensor.graph.traversal import ancestors

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.density.density import Density
from bayescheck.validation.density.graphs import sources
from bayescheck.validation.density.template import Variable


def _bounds(rv: Variable) -> tuple[Variable, Variable]:
    op = rv.owner.op if rv.owner else None
    if isinstance(op, pm.Truncated | pm.Censored):
        lower, upper = rv.owner.inputs[-2:]
        ends = _bounds(sources(rv)[0])
        return tuple(pt.clip(end, pt.ceil(lower), pt.floor(upper)) for end in ends)
    if isinstance(op, pm.DiracDelta):
        return sources(rv)[0], sources(rv)[0]
    if op and (parts := sources(rv)):
        lowers, uppers = zip(*map(_bounds, parts), strict=True)
        if isinstance(op, CustomSymbolicDistRV):
            return lowers[0], uppers[0]
        # Their elements do not line up with those of `rv`, so all share the widest bounds.
        return pt.min([*map(pt.min, lowers)]), pt.max([*map(pt.max, uppers)])
    if isinstance(op, pm.Poisson | pm.NegativeBinomial | pm.Geometric | pm.DiscreteWeibull):
        return int(isinstance(op, pm.Geometric)), np.inf
    if isinstance(op, pm.Bernoulli):
        return 0, 1
    if isinstance(op, pm.Categorical):
        p = op.dist_params(rv.owner)[0]
        return 0, (p.type.shape[-1] or p.shape[-1]) - 1
    if isinstance(op, pm.Binomial | pm.BetaBinomial | pm.HyperGeometric):
        return 0, op.dist_params(rv.owner)[2 if isinstance(op, pm.HyperGeometric) else 0]
    if isinstance(op, pm.DiscreteUniform):
        return tuple(op.dist_params(rv.owner))
    return -np.inf, np.inf


def bounds(density: Density, name: str) -> tuple[Floats, Floats] | None:
    """Each element's least and greatest value, or None if they depend on other free variables."""
    rv = density.variables[name]
    ends = [pt.as_tensor(end) for end in _bounds(rv)]
    depends = set(ancestors(ends)) & set(density.variables.values())
    if depends and not isinstance(rv.owner.op, pm.Categorical):
        return None
    lower, upper = (
        np.broadcast_to(end[0], density.shapes[name]).ravel().astype(float)
        for end in density.evaluator(ends)(density.start)
    )
    return lower, upper


def state_bounds(density: Density) -> Floats:
    """Two rows: the least and greatest value of each column of `state`, infinite if unknown."""
    unknown = np.array([[-np.inf], [np.inf]])
    ends = [bounds(density, n) or unknown.repeat(density.sizes[n], 1) for n in density.discrete]
    return np.hstack([np.empty((2, 0)), *ends])


def all_states(density: Density, most: int) -> Floats | None:
    """Every joint value as a row, or None if they are unbounded or more than `most`.

    A model with no discrete variable has one, empty, state.
    """
    lower, upper = state_bounds(density)
    if (total := prod((upper - lower + 1).tolist())) > most:
        return None
    counts = (upper - lower + 1).astype(int)
    strides = int(total) // np.cumprod(counts)
    return lower + np.arange(int(total))[:, None] // strides % counts
