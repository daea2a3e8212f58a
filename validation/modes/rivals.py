"""Multistart Newton's method again, to see whether a mode that was found is the only one.

It starts from:

- the prior: `test_among_many_modes_none_is_confirmed_and_the_highest_is_not_refuted`
- every discrete state, if they are few: `test_the_mode_of_a_spike_and_slab`
- far down each variable's scale: `test_a_funnel_is_found_however_far_the_data_keep_it`
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from bayescheck.analytic.optimize import dips
from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import costs, points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.map import polished
from bayescheck.validation.modes.search import (
    Mode,
    better_state,
    climb,
    mode_at,
    objective,
    unconstrained,
)
from bayescheck.validation.tolerances import CLEAR, LEAST_DIP, LEAST_RISE

_FEWEST_STARTS, _MOST_STARTS = 6, 32
_PUSHES = (-20.0, 20, -6, 6)  # on the unconstrained scale


def search_for_rivals(
    density: LogDensity, best: Mode, rng: np.random.Generator
) -> tuple[Mode, Point | None]:
    """The highest mode found, and another at which some start ended, unless none did."""
    affordable = int(costs.THOROUGH_STEP / costs.newton_step(density))
    count = int(np.clip(affordable, _FEWEST_STARTS, _MOST_STARTS))
    z0, state0 = unconstrained(density, best.point(density))
    z, state = unconstrained(density, density.prior_points(count, rng))
    z += rng.standard_normal(z.shape)
    pushed = _pushed(density, z0, state0, count)
    z, state = np.vstack([z0, z, pushed]), np.vstack([state0, state, *[state0] * len(pushed)])

    states = density.all_states(min(affordable, 4096) if z.size else min(100 * affordable, 2**19))
    if states is not None:
        z, state = np.vstack([z, np.repeat(z0, len(states), axis=0)]), np.vstack([state, states])
    allowed = objective(density, z, state) > -np.inf
    z, state = z[allowed], state[allowed]
    if not len(z):
        return best, None
    for _ in range(2 if states is not None else 8):
        if states is None:
            state = np.array([better_state(density, *row) for row in zip(z, state, strict=True)])
        z, logp, scale = climb(density, z, state, jacobian=False)

    order = np.argsort(-logp)
    top = order[0]
    if (
        logp[top] > best.logp + LEAST_RISE
        and density.rounding_at(z[[top]], state[top]) < LEAST_RISE
    ):
        best = polished(density, mode_at(density, z[top], state[top], logp[top], scale[top]))
    if states is not None and not density.dimension:  # every point has been tried
        return best, None
    highest: dict[bytes, int] = {}
    for i in order:
        own = highest.setdefault(state[i].tobytes(), i)
        stuck = states is None and own != top
        if stuck or (own != i and are_apart(density, z[[i]], z[own], state[i], jacobian=False)):
            return best, points.take(density.constrain(z[[i]], state[i]), 0)
    return best, None


def are_apart(
    density: LogDensity, z: Floats, end: Floats, state: Floats, jacobian: bool
) -> NDArray[np.bool_]:
    """The rows of `z` that a valley parts from `end`, and not just the lower one's rounding."""
    logp = partial(density.logp_at, state=state, jacobian=jacobian)
    falls = dips(logp, z, end)
    if (apart := falls > LEAST_DIP).any():
        lower = np.where((logp(z) <= logp(end[None]))[:, None], z, end)
        apart &= falls > CLEAR * density.rounding_at(lower, state)
    return apart


def _pushed(density: LogDensity, z: Floats, state: Floats, count: int) -> Floats:
    """`z` with one coordinate pushed far out and held there while the others find their best."""
    owners = density.coordinates
    first = [k for k, name in enumerate(owners) if k < 2 or owners[k - 2] != name]
    first = sorted(first, key=lambda k: density.sizes[owners[k]])[: count // 2]
    pushes = np.reshape([push * np.eye(z.size)[first] for push in _PUSHES], (-1, z.size or 1))
    pushes = pushes[: 2 * count, : z.size]
    states = np.repeat(state, len(pushes), axis=0)
    return climb(density, z + pushes, states, jacobian=False, held=pushes != 0)[0]
