"""The joint values of a model's discrete variables."""

from math import prod

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.variables import symbolic_bounds


def bounds(density: Density, name: str) -> tuple[Floats, Floats] | None:
    """Each element's least and greatest value, or None if they depend on other free variables."""
    rv = density.variables[name]
    ends = [pt.as_tensor(end) for end in symbolic_bounds(rv)]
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
