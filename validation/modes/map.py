"""The joint mode by `pm.find_MAP`, from several starts.

`find_MAP` compiles the model afresh on each call and stalls on badly scaled variables. So it is
handed a one-variable model whose potential is the compiled `model.logp(jacobian=False)`, with the
coordinates measured in sds from a mode. Newton's method then places a smooth mode. Each further
stage is there for a kind of model, here with its test:

- Nelder-Mead, for a kink or a bound: `test_find_map_where_its_defaults_fail`
- differential evolution, where the simplex stalls: `test_a_mode_on_a_slanted_wall`
- coordinate ascent, for kinks in many dimensions: `test_the_mode_of_a_lasso`
- a start at the bounds: `test_a_pole_with_little_mass_is_still_the_mode`
- neighbouring states: `test_a_switch_that_pays_only_once_its_coefficient_has_moved`

The modes that these functions return have a `logp` without the Jacobian. They are `smooth` only if
Newton's method has placed them, to 1e-8 sd.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from bayescheck.analytic.optimize import differential_evolution, newton, simplex_options
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import costs
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.model.find_map import find_map
from bayescheck.validation.modes.search import Mode, climb, coordinate_ascent, mode_at, objective
from bayescheck.validation.tolerances import CLEAR, DEEPEST_START, LEAST_DIP, LEAST_RISE

_MOST_FOR_NELDER_MEAD = 10  # dimensions
_FINE_STEPS = np.geomspace(1, 3e-12, 30)  # in sds
_TO_A_BOUND = np.array([16.0, 32, 128, 600])  # on the unconstrained scale


def _moved(density: LogDensity, mode: Mode, z: Floats, smooth: bool) -> Mode:
    return Mode(z, mode.state, objective(density, z[None], mode.state)[0], mode.axes, smooth)


def _by_gradient(density: LogDensity, mode: Mode, starts: Floats, tolerance: float) -> Floats:
    """The highest end. Each row of `starts` climbs its own copy of the density, all in one call."""
    logp = partial(objective, density, state=mode.state)
    base = logp(mode.at(starts)).sum()

    def with_gradient(u: Floats) -> tuple[float, Floats]:
        z = mode.at(u.reshape(starts.shape))
        total, gradient = logp(z).sum(), density.gradient_at(z, mode.state, jacobian=False)[1]
        # A search steps back from a finite cliff, but stops dead at an infinite one.
        if not (np.isfinite(total) and np.isfinite(gradient).all()):
            return base - 1e10, np.zeros(u.size)
        return total, (gradient @ mode.axes).ravel()

    method = "BFGS" if starts.size <= 100 else "L-BFGS-B"
    u = find_map(with_gradient, starts.ravel(), method=method, tol=tolerance, maxiter=200)
    ends = mode.at(np.vstack([u.reshape(starts.shape), starts]))  # it may have gone over the cliff
    return ends[logp(ends).argmax()]


def polished(density: LogDensity, mode: Mode) -> Mode:
    """The maximum near `mode`, by ever more patient methods."""
    d, z, logp = density.dimension, mode.centre, partial(objective, density, state=mode.state)

    def gradient(z: Floats) -> Floats:
        return density.gradient_at(z, mode.state, jacobian=False)[1]

    if not d:
        return _moved(density, mode, z, smooth=True)
    if density.differentiable:
        locate = partial(newton, logp, axes=mode.axes, gradient=gradient, most_steps=3)
        if (located := locate(z)) is None:
            located = locate(z := _by_gradient(density, mode, np.zeros((1, d)), 1e-12))
        if located is not None:
            return _moved(density, mode, located, smooth=True)
    if d <= _MOST_FOR_NELDER_MEAD and logp(z[None])[0] > -np.inf:
        near, u = replace(mode, centre=z), np.zeros(d)
        options = simplex_options(u, 0.1, xatol=1e-10, maxiter=200 * d)
        u = find_map(lambda u: (logp(near.at(u[None]))[0], u), u, method="Nelder-Mead", **options)
        affordable = costs.COORDINATE_ASCENT / density.size
        z = differential_evolution(logp, near.at(u), mode.axes, most_trials=affordable)
    # A simplex collapses along a lasso's kinks, which single coordinates can follow.
    return _moved(
        density, mode, coordinate_ascent(density, logp, z, mode.scale, _FINE_STEPS), False
    )


def _with_neighbouring_states(density: LogDensity, modes: list[Mode]) -> list[Mode]:
    """A better state may show only once the continuous variables have followed it."""
    top = max(modes, key=lambda mode: mode.logp)
    steps = np.vstack([np.eye(len(top.state)), -np.eye(len(top.state))])
    work = len(steps) * density.dimension * (density.size + density.dimension**2 / 20)
    for _ in range(min(64, int(costs.NEIGHBOURING_STATES / work))):
        z, states = np.tile(top.centre, (len(steps), 1)), top.state + steps
        allowed = np.isfinite(density.logp_at(z, states))
        if not allowed.any():
            break
        z, logp, scale = climb(density, z[allowed], states[allowed])
        i = logp.argmax()
        if logp[i] < top.logp + LEAST_DIP:
            break
        top = mode_at(density, z[i], states[allowed][i], logp[i], scale[i])
        modes = [*modes, top]
    return modes


@quiet()
def joint_maximum(density: LogDensity, modes: list[Mode], rng: np.random.Generator) -> Mode:
    """The best that `find_MAP` reaches from either side of each of the highest modes."""
    if density.discrete and density.dimension:
        modes = _with_neighbouring_states(density, modes)
    modes = [_moved(density, mode, mode.centre, mode.smooth) for mode in modes]
    top, *others = sorted(modes, key=lambda mode: -mode.logp)[:4]
    found = []
    for mode in [top, *(mode for mode in others if mode.logp > top.logp - DEEPEST_START)]:
        if density.dimension and density.differentiable and mode.smooth:
            offset = rng.standard_normal(density.dimension)
            starts = np.array([offset, -offset]) / np.linalg.norm(offset)
            starts[objective(density, mode.at(starts), mode.state) == -np.inf] = 0
            mode = replace(mode, centre=_by_gradient(density, mode, starts, 1e-4))
        found.append(polished(density, mode))
    best = max(found, key=lambda mode: round(mode.logp, 9) + 1e-9 * mode.smooth)
    if not density.dimension:
        return best
    # A pole can hold too little mass to make a mode.
    logp = partial(objective, density, state=top.state)
    z = coordinate_ascent(density, logp, top.centre, 1, _TO_A_BOUND, sweeps=1)
    rise = logp(z[None])[0] - best.logp
    if rise > LEAST_RISE and rise > CLEAR * density.rounding_at(z[None], top.state)[0]:
        return polished(density, replace(top, centre=z))
    return best
