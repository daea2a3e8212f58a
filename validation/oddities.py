"""Priors whose draws and whose density tell different stories.

One has a point mass, where PyMC's log density is a log probability. Another has a transform that
leaves part of it out, as `ordered` does: PyMC neither renormalises it nor heeds that in its draws.
"""

from collections.abc import Mapping

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike, NDArray
from pymc.distributions.distribution import DiracDeltaRV
from pymc.distributions.mixture import _HurdleRV
from pymc.logprob.transforms import SimplexTransform

from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.density import Density
from bayescheck.validation.density.template import Variable

_DRAWS, _TRIED = 1000, 200


def has_point_mass(rv: Variable) -> bool:
    op = rv.owner.op
    if isinstance(op, pm.Mixture):
        return any(map(has_point_mass, rv.owner.inputs[2:]))
    return isinstance(op, pm.Censored | DiracDeltaRV | _HurdleRV)


def is_simplex(model: pm.Model, rv: Variable) -> bool:
    return isinstance(model.rvs_to_transforms[rv], SimplexTransform)


def left_out(density: Density, point: Mapping[str, ArrayLike]) -> dict[str, NDArray[np.bool_]]:
    """For each variable with a transform, the rows of `point` that no coordinates lead to."""
    z, rows, start = density.unconstrain(point)[0], {}, 0
    for name, rv in density.variables.items():
        if name not in density.discrete:
            own, start = z[:, start : start + density.sizes[name]], start + density.sizes[name]
            # A simplex's coordinates are NaN where a weight underflows.
            if density.model.rvs_to_transforms[rv] and not is_simplex(density.model, rv):
                rows[name] = np.isnan(own).any(axis=1)
    return rows


@quiet()
def narrowed(density: Density) -> dict[str, bool]:
    """The variables whose transform leaves out prior draws, and whether the data allow any such.

    If they allow none, the transform only marks where the likelihood of these data ends.
    """
    if not left_out(density, density.start):
        return {}
    drawn, found = density.prior_points(_DRAWS, stream(0, "narrowing")), {}
    for name, outside in left_out(density, drawn).items():
        if outside.any():
            terms = density.terms(points.take(drawn, np.flatnonzero(outside)[:_TRIED]))
            found[name] = bool(np.isfinite([*terms.values()]).all(axis=0).any())
    return found
