"""Laplace's approximation to the last digits: Newton's method, and then Richardson's rule."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayescheck.analytic.curvature import derivatives
from bayescheck.analytic.optimize import Maximum, newton
from bayescheck.inputs.arrays import Floats
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.rivals import are_apart
from bayescheck.validation.modes.search import climb, mode_at, objective
from bayescheck.validation.tolerances import FITTED, MARGIN, ROUGHEST_MODE

HALVINGS = 0.5 ** np.arange(4)


@dataclass(frozen=True)
class LaplaceFit(Maximum):
    """Where a climb ended. If that is `smooth`, the inverse of the negated Hessian is axes axesᵀ.

    `error` estimates that of `centre` in sds, and `hessian_error` the Hessian's as a share of
    itself. `rival` is the highest other mode that was found.
    """

    error: float = np.inf
    hessian_error: float = np.inf
    rival: Floats | None = None


def laplace_fit(density: LogDensity, z: Floats, starts: Floats, jacobian: bool) -> LaplaceFit:
    """At the mode above `z`. If `z` has no density, the highest of `starts` takes its place."""
    state = np.empty(0)
    logp = partial(objective, density, state=state, jacobian=jacobian)
    rows = np.vstack([z, starts[np.argsort(-logp(starts))]])
    rows = rows[np.isfinite(rows).all(axis=1) & np.isfinite(logp(rows))]
    if not len(rows):
        return LaplaceFit(z, state, -np.inf, np.eye(len(z)), smooth=False)
    ends, logps, scales = climb(density, rows, rows[:, :0], jacobian=jacobian)
    apart = are_apart(density, ends, ends[0], state, jacobian)
    rival = ends[apart][logps[apart].argmax()] if apart.any() else None
    axes = mode_at(density, ends[0], state, logps[0], scales[0], jacobian).axes
    rough = LaplaceFit(ends[0], state, logps[0], axes, smooth=False, rival=rival)

    def exact(z: Floats) -> Floats:
        return density.gradient_at(z, jacobian=jacobian)[1]

    gradient = exact if density.differentiable else None
    if (centre := newton(logp, ends[0], axes, density.rounding_at(ends[:1])[0], gradient)) is None:
        return rough
    # Long steps lose less to rounding, but need a density that is near Gaussian within an sd.
    found = [derivatives(logp, centre, axes, 0.2 * HALVINGS, gradient)]
    if not found[0].error < MARGIN * FITTED:
        found.append(derivatives(logp, centre, axes, 0.02 * HALVINGS, gradient))
    slope, slope_error, precision, precision_error = min(found, key=lambda each: each.error)
    values, vectors = np.linalg.eigh(np.nan_to_num(precision, posinf=0, neginf=0))
    if not values[0] > MARGIN * precision_error.max():
        return rough
    axes, step = axes @ vectors / np.sqrt(values), slope @ vectors / np.sqrt(values)
    spacing = np.max(np.spacing(abs(centre)) / np.linalg.norm(axes, axis=1))
    error = slope_error.max() / np.sqrt(values[0]) + spacing
    if not error <= ROUGHEST_MODE:
        return rough
    of_hessian = precision_error.max() / values[0] + np.linalg.norm(step)
    centre = centre + axes @ step
    fit = LaplaceFit(centre, state, logp(centre[None])[0], axes, smooth=True, rival=rival)
    return replace(fit, error=error, hessian_error=of_hessian)
