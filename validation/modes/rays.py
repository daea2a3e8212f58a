"""Which moments exist, as far as rays from the mode can tell.

A rule that follows the mass stops where the density is negligible. Far beyond, a likelihood may
level off under a heavy prior, as a beta-binomial's does, and a mean is then infinite all the same.
"""

from itertools import combinations

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.search import Mode

# Pairs of distances: for a coordinate that is a logarithm, and for one that is not
_DISTANCES = (18.0, 24.0), (1e6, 1e8)
_LEVEL = 0.05  # nats: a smaller fall from one distance to the other is none
_MOST_PAIRED = 8  # coordinates


def finite_orders(density: LogDensity, mode: Mode) -> Floats:
    """For each element: 2 if it seems to have an sd, 1 if only a mean, 0 if neither.

    All are −1 if the mass itself seems infinite.
    """
    axes = np.eye(density.dimension)
    pairs = [a + b for a, b in combinations(axes, 2)] if len(axes) <= _MOST_PAIRED else []
    ways = np.vstack([axes, *pairs])
    ways = np.vstack([ways, -ways]) * np.maximum(mode.scale * (mode.scale > 10), 1)
    centre = points.flatten(mode.point(density), density.shapes)
    orders = np.full(centre.size, 2.0)
    for near, far in _DISTANCES:
        z = mode.centre + np.vstack([near * ways, far * ways])
        x = points.flatten(density.constrain(z), density.shapes)
        logp = density.logp_at(z)
        rise = np.diff(logp.reshape(2, -1), axis=0)[0] + np.log(far / near) * (near > 1e3)
        growth = np.diff(np.log(abs(x - centre)).reshape(2, len(ways), -1), axis=0)[0]
        growth = np.nan_to_num(growth, posinf=0).clip(min=0)
        rays = np.flatnonzero(np.isfinite(rise) & (rise + 2 * growth.max(axis=1) > -_LEVEL))
        if len(rays):  # far out, cancellation can raise a density too
            rays = rays[density.rounding_at(z[len(ways) + rays]) < 1]
        for ray in rays:
            falls = rise[ray] + np.arange(3)[:, None] * growth[ray] < -_LEVEL
            orders = np.minimum(orders, falls.sum(axis=0) - 1)
    return orders
