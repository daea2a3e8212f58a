"""The joint mode by `pm.find_MAP`, from several starts.

`find_MAP` compiles the model afresh on each call and stalls on badly scaled variables. So it is
handed a one-variable model whose potential is the compiled `model.logp(jacobian=False)`, with the
coordinates measured in sds from a mode. Bounds are also tried, for a pole
(`test_a_pole_with_little_mass_is_still_the_mode`), and neighbouring states for a better one
(`test_a_switch_that_pays_only_once_its_coefficient_has_moved`).
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayescheck.analytic.curvature import OnRows
from bayescheck.analytic.optimize import newton, simplex_options
from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import costs, points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.model.find_map import find_map
from bayescheck.validation.modes.search import Mode, climb, coordinate_ascent, mode_at
from bayescheck.validation.tolerances import LEAST_DIP

_MOST_FOR_NELDER_MEAD = 10  # dimensions
_FINE_STEPS = np.geomspace(1, 3e-12, 30)  # in sds
_RELEVANT = 50  # nats under the highest mode, beyond which `find_MAP` is not started


@dataclass(frozen=True)
class MapEstimate:
    """`located` says that it is a smooth mode within 1e-8 sd; not a bound, kink or plateau."""

    point: Point
    logp: float
    located: bool


def _logp(density: LogDensity, mode: Mode) -> OnRows:
    return partial(density.logp_at, state=mode.state, jacobian=False)


def _estimate(density: LogDensity, mode: Mode, z: Floats, located: bool) -> MapEstimate:
    point = points.take(density.constrain(z[None], mode.state), 0)
    return MapEstimate(point, float(_logp(density, mode)(z[None])[0]), located)


def _by_gradient(density: LogDensity, mode: Mode, starts: Floats, tolerance: float) -> Floats:
    """Each row of `starts` climbs its own copy of the density, all in one call."""
    base = _logp(density, mode)(mode.at(starts)).sum()

    def with_gradient(u: Floats) -> tuple[float, Floats]:
        z = mode.at(u.reshape(starts.shape))
        logp, gradient = density.gradient_at(z, mode.state, jacobian=False)
        # A search steps back from a finite cliff, but stops dead at an infinite one.
        if not (np.isfinite(logp).all() and np.isfinite(gradient).all()):
            return base - 1e10, np.zeros(u.size)
        return logp.sum(), (gradient @ mode.axes).ravel()

    method = "BFGS" if starts.size <= 100 else "L-BFGS-B"
    ends = find_map(with_gradient, starts.ravel(), method=method, tol=tolerance, maxiter=200)
    return ends.reshape(starts.shape)


def polished(density: LogDensity, mode: Mode, u: Floats) -> MapEstimate:
    """The maximum near the point `u` sds from `mode`, by ever more patient methods."""
    d, logp = density.dimension, _logp(density, mode)

    def gradient(z: Floats) -> Floats:
        return density.gradient_at(z, mode.state, jacobian=False)[1]

    if not d:
        return _estimate(density, mode, mode.centre, located=True)
    if density.differentiable:
        locate = partial(newton, logp, axes=mode.axes, gradient=gradient, most_steps=3)
        if (z := locate(mode.at(u))) is None:
            u = _by_gradient(density, mode, u[None], 1e-12)[0]
            z = locate(mode.at(u))
        if z is not None:
            return _estimate(density, mode, z, located=True)
    if d <= _MOST_FOR_NELDER_MEAD:
        options = simplex_options(u, 0.1, xatol=1e-10, maxiter=200 * d)
        u = find_map(lambda u: (logp(mode.at(u[None]))[0], u), u, method="Nelder-Mead", **options)
    # A simplex collapses along a lasso's kinks, which single coordinates can follow.
    z = coordinate_ascent(density, logp, mode.at(u), mode.scale, _FINE_STEPS)
    return _estimate(density, mode, z, located=False)


def _at_a_bound(density: LogDensity, mode: Mode, best: MapEstimate) -> MapEstimate:
    """`best`, or a higher point at a bound: a pole can hold too little mass to make a mode.

    An optimiser that runs down a pole neglects the other coordinates, so they are climbed afresh.
    """
    logp, lengths = _logp(density, mode), np.array([16.0, 32, 128, 600])
    z = coordinate_ascent(density, logp, mode.centre, 1, lengths, sweeps=1)
    if np.isfinite(density.logp({name: x[None] for name, x in best.point.items()})[0]):
        gain = logp(z[None])[0] - best.logp
        if gain < 1e-3 or gain <= 100 * density.rounding_at(z[None], mode.state)[0]:
            return best
    push = z - mode.centre
    z = coordinate_ascent(density, logp, z, mode.scale * (push == 0), _FINE_STEPS)
    bound = _estimate(density, mode, z, located=False)
    return replace(bound, logp=np.inf) if logp(z[None] + push / 10)[0] > bound.logp + 1 else bound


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
def joint_maximum(density: LogDensity, modes: list[Mode], rng: np.random.Generator) -> MapEstimate:
    """The best that `find_MAP` reaches from either side of each of the highest modes."""
    if density.discrete and density.dimension:
        modes = _with_neighbouring_states(density, modes)
    logp = [_logp(density, mode)(mode.centre[None])[0] for mode in modes]
    found: list[MapEstimate] = []
    for i in np.argsort(logp)[::-1][:4]:
        if found and not logp[i] > max(logp) - _RELEVANT:
            continue
        mode, offset = modes[i], rng.standard_normal(density.dimension)
        starts = np.array([offset, -offset]) / np.linalg.norm(offset)
        starts[~np.isfinite(_logp(density, mode)(mode.at(starts)))] = 0
        if density.dimension and density.differentiable and mode.smooth:
            starts = _by_gradient(density, mode, starts, 1e-4)
        found += [polished(density, mode, u) for u in starts]
    best = max(found, key=lambda maximum: round(maximum.logp, 9) + 1e-9 * maximum.located)
    return _at_a_bound(density, modes[np.argmax(logp)], best) if density.dimension else best
