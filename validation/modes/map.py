"""The joint mode by `pm.find_MAP`, from several starts.

`find_MAP` compiles the model afresh on each call and stalls on badly scaled variables. So it is
handed a one-variable model whose potential is the compiled `model.logp(jacobian=False)`, with the
coordinates measured in sds from a mode. It runs BFGS, or Nelder-Mead if there is no gradient.
Newton's method then places a smooth mode. Each further stage is there for a kind of model:

- differential evolution, for a wall or a kink: `test_a_mode_on_a_slanted_wall`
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

_FEW = 10  # dimensions, in which a direct search can find its way
_FINE_STEPS = np.geomspace(1, 3e-12, 30)  # in sds
_TO_A_BOUND = np.array([16.0, 32, 128, 600])  # on the unconstrained scale


def _moved(density: LogDensity, mode: Mode, z: Floats, smooth: bool) -> Mode:
    return Mode(z, mode.state, objective(density, z[None], mode.state)[0], mode.axes, smooth)


def _by_gradient(density: LogDensity, mode: Mode) -> Floats:
    """From either side of a smooth mode. Each start climbs its own copy of the density."""
    d, logp = density.dimension, partial(objective, density, state=mode.state)
    starts = np.outer([1, -1] if mode.smooth else [0], np.full(d, d**-0.5))
    starts[logp(mode.at(starts)) == -np.inf] = 0
    base = logp(mode.at(starts)).sum()

    def with_gradient(u: Floats) -> tuple[float, Floats]:
        z = mode.at(u.reshape(starts.shape))
        total, gradient = logp(z).sum(), density.gradient_at(z, mode.state, jacobian=False)[1]
        # A search steps back from a finite cliff, but stops dead at an infinite one.
        if not (np.isfinite(total) and np.isfinite(gradient).all()):
            return base - 1e10, np.zeros(u.size)
        return total, (gradient @ mode.axes).ravel()

    method = "BFGS" if starts.size <= 100 else "L-BFGS-B"
    u = find_map(with_gradient, starts.ravel(), method=method, tol=1e-12, maxiter=200)
    # It may have ended over the cliff.
    ends = np.vstack([mode.at(u.reshape(starts.shape)), mode.centre])
    return ends[logp(ends).argmax()]


def polished(density: LogDensity, mode: Mode) -> Mode:
    """The maximum near `mode`, by ever more patient methods."""
    d, z, logp = density.dimension, mode.centre, partial(objective, density, state=mode.state)

    def gradient(z: Floats) -> Floats:
        return density.gradient_at(z, mode.state, jacobian=False)[1]

    if not d or logp(z[None])[0] == -np.inf:
        return _moved(density, mode, z, smooth=not d)
    if density.differentiable:
        z = _by_gradient(density, mode)
        if (located := newton(logp, z, mode.axes, gradient=gradient, most_steps=3)) is not None:
            return _moved(density, mode, located, smooth=True)
    elif d <= _FEW:
        options = simplex_options(u := np.zeros(d), 0.1, xatol=1e-10, maxiter=200 * d)
        u = find_map(lambda u: (logp(mode.at(u[None]))[0], u), u, method="Nelder-Mead", **options)
        z = mode.at(u)
    if d <= _FEW:
        affordable = costs.COORDINATE_ASCENT / density.size
        z = differential_evolution(logp, z, mode.axes, most_trials=affordable)
    z = coordinate_ascent(density, logp, z, mode.scale, _FINE_STEPS)
    return _moved(density, mode, z, smooth=False)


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
def joint_maximum(density: LogDensity, modes: list[Mode]) -> Mode:
    """The best that `find_MAP` reaches from each of the highest modes."""
    if density.discrete and density.dimension:
        modes = _with_neighbouring_states(density, modes)
    modes = [_moved(density, mode, mode.centre, mode.smooth) for mode in modes]
    top, *others = sorted(modes, key=lambda mode: -mode.logp)[:4]
    rivals = (mode for mode in others if mode.logp > top.logp - DEEPEST_START)
    found = [polished(density, mode) for mode in [top, *rivals]]
    best = max(found, key=lambda mode: round(mode.logp, 9) + 1e-9 * mode.smooth)
    if not density.dimension:
        return best
    # A pole can hold too little mass to make a mode.
    logp = partial(objective, density, state=top.state)
    z = coordinate_ascent(density, logp, top.centre, 1, _TO_A_BOUND, sweeps=1)
    rise = logp(z[None])[0] - best.logp
    if rise > LEAST_RISE and rise > CLEAR * density.rounding_at(z[None], top.state)[0]:
        return polished(density, replace(top, centre=z, smooth=False))
    return best
