"""A smooth maximum and its curvature to the last digits: Newton's method with Richardson's rule.

Differences are taken along the axes of the Laplace approximation, where every sd is 1.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bayescheck.analytic import curvature
from bayescheck.analytic.optimize import dips
from bayescheck.inputs.arrays import Floats
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.search import climb
from bayescheck.validation.tolerances import FITTED, HIGHEST_FLOOR, LEAST_DIP

HALVINGS = 0.5 ** np.arange(4)
_NEWTON_STEPS = 8


@dataclass(frozen=True)
class Peak:
    """The inverse of the negated Hessian at `z` is axes axesᵀ.

    `error` estimates that of `z` in sds, and `hessian_error` the Hessian's as a share of itself.
    """

    z: Floats
    logp: float
    axes: Floats
    error: float
    hessian_error: float

    @property
    def sd(self) -> Floats:
        return np.linalg.norm(self.axes, axis=1)


def extrapolated(values: Floats) -> tuple[Floats, float]:
    """The limit of central differences at steps that halve, one in each row, and its error."""
    for power in (4, 16):
        values = (power * values[1:] - values[:-1]) / (power - 1)
    return values[-1], float(np.max(abs(values[-1] - values[-2])))


def polished(density: LogDensity, z: Floats, scale: Floats, jacobian: bool) -> Peak | None:
    """From the end of a climb. None where that is a kink, a bound or a ridge."""
    logp, axes = partial(density.logp_at, jacobian=jacobian), np.diag(scale)

    def derivatives(step: float) -> tuple[tuple[Floats, float], tuple[Floats, float]]:
        def gradient(u: Floats) -> Floats:
            return density.gradient_at(z + u @ axes.T, jacobian=jacobian)[1] @ axes

        steps = np.outer(step * HALVINGS, np.ones(len(z)))
        slope, bend = curvature.gradient_and_hessian(
            lambda u: logp(z + u @ axes.T),
            0 * steps,
            steps,
            gradient if density.differentiable else None,
        )
        return extrapolated(slope / steps), extrapolated(bend / steps[..., None] ** 2)

    for _ in range(_NEWTON_STEPS):
        (slope, slope_error), (bend, bend_error) = found = derivatives(0.2)
        if not max(slope_error, bend_error) < 10 * FITTED:  # far from a Gaussian within an sd
            (slope, slope_error), (bend, bend_error) = min(
                found, derivatives(0.02), key=lambda d: np.nan_to_num(d[0][1] + d[1][1], nan=np.inf)
            )
        values, vectors = np.linalg.eigh(-np.nan_to_num(bend, posinf=0, neginf=0))
        if not values[0] > 10 * bend_error or not np.isfinite(slope).all():
            return None
        whitening = vectors / np.sqrt(values)
        axes, step = axes @ whitening, slope @ whitening
        z, length = z + axes @ step, float(np.linalg.norm(step))
        spacing = float(np.max(np.spacing(abs(z)) / np.linalg.norm(axes, axis=1)))
        if length < FITTED + 10 * (slope_error + spacing) and values[-1] < 2 and values[0] > 0.5:
            error = slope_error + spacing
            if error > 100 * HIGHEST_FLOOR:
                return None
            return Peak(z, float(logp(z[None])[0]), axes, error, bend_error + length)
    return None


def peak_and_rival(
    density: LogDensity, z: Floats, starts: Floats, jacobian: bool
) -> tuple[Peak | None, Floats, Floats | None]:
    """The peak above `z` and the end of the climb to it; and the highest other that `starts` reach.

    If `z` has no density, the highest of `starts` takes its place.
    """
    logp = partial(density.logp_at, jacobian=jacobian)
    rows = np.vstack([z, starts[np.argsort(-logp(starts))]])
    rows = rows[np.isfinite(rows).all(axis=1) & np.isfinite(logp(rows))]
    if not len(rows):
        return None, z, None
    ends, heights, scales = climb(density, rows, np.empty((len(rows), 0)), jacobian=jacobian)
    peak = polished(density, ends[0], scales[0], jacobian)
    apart = np.flatnonzero(dips(logp, ends, ends[0]) > LEAST_DIP)
    return peak, ends[0], ends[apart[np.argmax(heights[apart])]] if len(apart) else None
