"""Multistart Newton's method again, to see whether a mode that was found is the only one.

It starts from the prior, in every discrete state if they are few, and from far down each
variable's scale with the others following, where a funnel may lie. The models that need these are
in tests/validation/modes/test_search.py.
"""

from functools import partial

import numpy as np

from bayescheck.analytic.optimize import dips
from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import costs, points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.map import MapEstimate, polished
from bayescheck.validation.modes.search import better_state, climb, mode_at
from bayescheck.validation.tolerances import LEAST_DIP

_FEWEST_STARTS, _MOST_STARTS = 6, 32
_DOWN_A_POLE = 1e9  # a log density so high has no digits left to place the other coordinates
_PUSHES = (-20.0, 20, -6, 6)  # on the unconstrained scale


def search_for_rivals(
    density: LogDensity, best: MapEstimate, rng: np.random.Generator
) -> tuple[MapEstimate, Point | None]:
    """The highest mode found, and another at which some start ended, unless none did."""
    affordable = int(costs.THOROUGH_STEP / costs.newton_step(density))
    count = int(np.clip(affordable, _FEWEST_STARTS, _MOST_STARTS))
    z0, state0 = density.unconstrain({name: value[None] for name, value in best.point.items()})
    z, state = density.unconstrain(density.prior_points(count, rng))
    z0, z = (np.nan_to_num(values, posinf=30, neginf=-30) for values in (z0, z))
    z += rng.standard_normal(z.shape)
    pushed = _pushed(density, z0, state0, count)
    z, state = np.vstack([z0, z, pushed]), np.vstack([state0, state, *[state0] * len(pushed)])

    states = density.all_states(min(affordable, 4096) if z.size else min(100 * affordable, 2**19))
    if states is not None:
        z, state = np.vstack([z, np.repeat(z0, len(states), axis=0)]), np.vstack([state, states])
    allowed = np.isfinite(density.logp_at(z, state, jacobian=False))
    z, state = z[allowed], state[allowed]
    if not len(z):
        return best, None
    for _ in range(2 if states is not None else 8):
        if states is None:
            state = np.array([better_state(density, *row) for row in zip(z, state, strict=True)])
        z, logp, scale = climb(density, z, state, jacobian=False)

    order = np.argsort(-logp)
    top = order[0]
    if logp[top] > best.logp + 1e-3 and density.rounding_at(z[[top]], state[top])[0] < 1e-3:
        mode = mode_at(density, z[top], state[top], logp[top], scale[top])
        best = polished(density, mode, np.zeros(density.dimension))
        if best.logp > _DOWN_A_POLE:
            return best, best.point
    if states is not None and not density.dimension:  # every point has been tried
        return best, None
    highest: dict[bytes, int] = {}
    for i in order:
        own = highest.setdefault(state[i].tobytes(), i)
        in_state = partial(density.logp_at, state=state[i], jacobian=False)
        fall = dips(in_state, z[[i]], z[own])[0] if own != i else 0
        stuck = states is None and own != top
        if stuck or (fall > LEAST_DIP and fall > 100 * density.rounding_at(z[[i]], state[i])[0]):
            return best, points.take(density.constrain(z[[i]], state[i]), 0)
    return best, None


def _pushed(density: LogDensity, z: Floats, state: Floats, count: int) -> Floats:
    """`z` with one coordinate pushed far out and held there while the others find their best."""
    owners = density.coordinates
    first = [k for k, name in enumerate(owners) if k < 2 or owners[k - 2] != name]
    first = sorted(first, key=lambda k: density.sizes[owners[k]])[: count // 2]
    pushes = np.reshape([push * np.eye(z.size)[first] for push in _PUSHES], (-1, z.size or 1))
    pushes = pushes[: 2 * count, : z.size]
    states = np.repeat(state, len(pushes), axis=0)
    return climb(density, z + pushes, states, jacobian=False, held=pushes != 0)[0]
