"""The joint mode by `pm.find_MAP`, from several starts.

`find_MAP` compiles the model afresh on each call and stalls on badly scaled variables. So it is
handed a one-variable model whose potential is the compiled `model.logp(jacobian=False)`, with the
coordinates measured in sds from a peak.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import costs, points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.model.find_map import find_map
from bayescheck.validation.modes.coordinates import ascend_by_coordinates
from bayescheck.validation.modes.search import Mode, climb, distinct, slope_and_curvature


@dataclass(frozen=True)
class Maximum:
    """`located` says that it is a smooth peak within 1e-8 sd; not a bound, kink or plateau."""

    point: Point
    height: float
    located: bool


def _by_gradient(density: LogDensity, peak: Mode, starts: Floats, tolerance: float) -> Floats:
    """Each row of `starts` climbs its own copy of the density, all in one call."""
    base = _heights(density, peak, starts).sum()

    def with_gradient(u: Floats) -> tuple[float, Floats]:
        z = peak.at(u.reshape(starts.shape))
        logp, gradient = density.gradient_at(z, peak.state, jacobian=False)
        # A search steps back from a finite cliff, but stops dead at an infinite one.
        if not (np.isfinite(logp).all() and np.isfinite(gradient).all()):
            return base - 1e10, np.zeros(u.size)
        return logp.sum(), (gradient @ peak.axes).ravel()

    method = "BFGS" if starts.size <= 100 else "L-BFGS-B"
    ends = find_map(with_gradient, starts.ravel(), method=method, tol=tolerance, maxiter=200)
    return ends.reshape(starts.shape)


def _heights(density: LogDensity, peak: Mode, u: Floats) -> Floats:
    return density.logp_at(peak.at(u), peak.state, jacobian=False)


def _ascents(density: LogDensity, peak: Mode, starts: Floats) -> list[Maximum]:
    starts = np.where(np.isfinite(_heights(density, peak, starts))[:, None], starts, 0)
    if density.dimension and density.differentiable and peak.smooth:
        starts = _by_gradient(density, peak, starts, 1e-4)
    return [_finished(density, peak, u) for u in starts]


def _finished(density: LogDensity, peak: Mode, u: Floats) -> Maximum:
    """Ever more patient methods, until one has located the top."""
    d = density.dimension

    def height(u: Floats) -> float:
        return float(_heights(density, peak, u[None])[0])

    located = not d
    if d and density.differentiable:
        u, located = _polished(density, peak, u)
        if not located:
            u, located = _polished(density, peak, _by_gradient(density, peak, u[None], 1e-12)[0])
    if not located and d <= 10:
        simplex = np.vstack([u, u + 0.1 * np.eye(d)])
        options = {"initial_simplex": simplex, "xatol": 1e-10, "fatol": np.inf, "maxiter": 200 * d}
        u = find_map(lambda u: (height(u), u), u, method="Nelder-Mead", **options)
    z = peak.at(u)
    if not located and d > 10:  # as at a lasso's kinks
        steps = np.outer(np.linalg.norm(peak.axes, axis=1), 0.4 ** np.arange(30))
        z = ascend_by_coordinates(_height(density, peak), z, steps, density.size)
    return _maximum(density, peak, z, located)


def polished_at(density: LogDensity, z: Floats, state: Floats, scale: Floats) -> Maximum:
    """The maximum at which a climb has all but arrived."""
    z, state = z[None], state[None]
    (peak,) = distinct(density, [], z, state, density.logp_at(z, state), scale[None])
    return _finished(density, peak, np.zeros(density.dimension))


def _height(density: LogDensity, peak: Mode) -> Callable[[Floats], Floats]:
    return partial(density.logp_at, state=peak.state, jacobian=False)


def _maximum(density: LogDensity, peak: Mode, z: Floats, located: bool) -> Maximum:
    point = points.take(density.constrain(z[None], peak.state), 0)
    return Maximum(point, float(_height(density, peak)(z[None])[0]), located)


def _at_a_bound(density: LogDensity, peak: Mode, best: Maximum) -> Maximum:
    """`best`, or a higher point at a bound: a pole can hold too little mass to make a peak."""
    steps = np.tile([16.0, 32, 128, 600], (density.dimension, 1))
    z = ascend_by_coordinates(_height(density, peak), peak.centre, steps, density.size, sweeps=1)
    bound = _maximum(density, peak, z, located=False)
    if bound.height < best.height + 1e-3:
        return best
    rounding = density.rounding_at(z[None], peak.state)[0]
    return bound if bound.height > best.height + 100 * rounding else best


def _polished(density: LogDensity, peak: Mode, u: Floats) -> tuple[Floats, bool]:
    """Newton steps on the gradient, which sees further than a line search on rounded heights."""
    scale = np.linalg.norm(peak.axes, axis=1)
    to_sds = peak.axes / scale[:, None]
    for _ in range(3):
        z = peak.at(u[None])
        slope, curvature = slope_and_curvature(density, z, peak.state[None], scale[None], False)
        curvature = to_sds.T @ curvature[0] @ to_sds
        bends = np.linalg.eigvalsh(curvature)
        if not 1e-2 < bends[0] <= bends[-1] < 1e2:
            break
        step = np.linalg.solve(curvature, slope[0] @ to_sds)
        if abs(step).max() > 1e-2:
            break
        u = u + step
        if abs(step).max() < 1e-8 + np.max(4 * np.spacing(abs(z)) / scale):
            return u, True
    return u, False


def _with_neighbouring_states(density: LogDensity, peaks: list[Mode]) -> list[Mode]:
    """A better state may show only once the continuous variables have followed it."""
    top = max(peaks, key=lambda peak: peak.height)
    steps = np.vstack([np.eye(len(top.state)), -np.eye(len(top.state))])
    work = len(steps) * density.dimension * (density.size + density.dimension**2 / 20)
    for _ in range(min(64, int(costs.NEIGHBOURING_STATES / work))):
        z, states = np.tile(top.centre, (len(steps), 1)), top.state + steps
        allowed = np.isfinite(density.logp_at(z, states))
        if not allowed.any():
            break
        z, heights, scales = climb(density, z[allowed], states[allowed])
        if heights.max() < top.height + 1e-4:
            break
        best = [heights.argmax()]
        (top,) = distinct(density, [], z[best], states[allowed][best], heights[best], scales[best])
        peaks = [*peaks, top]
    return peaks


@quiet()
def joint_maximum(density: LogDensity, peaks: list[Mode], rng: np.random.Generator) -> Maximum:
    """The best that `find_MAP` reaches from either side of each of the highest peaks."""
    if density.discrete and density.dimension:
        peaks = _with_neighbouring_states(density, peaks)
    heights = [density.logp_at(p.centre[None], p.state, jacobian=False)[0] for p in peaks]
    found: list[Maximum] = []
    for i in np.argsort(heights)[::-1][:4]:
        if not found or heights[i] > max(heights) - 50:
            offset = rng.standard_normal(density.dimension)
            offset /= np.linalg.norm(offset)
            found += _ascents(density, peaks[i], np.array([offset, -offset]))
    best = max(found, key=lambda maximum: round(maximum.height, 9) + 1e-9 * maximum.located)
    return _at_a_bound(density, peaks[np.argmax(heights)], best) if density.dimension else best
