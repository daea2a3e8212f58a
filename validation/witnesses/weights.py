"""How far an error in a log density at one point can move a mean, an sd or a probability."""

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.inquiry import Inquiry

_FARTHEST = 1e3  # in sds: an sd that is decided further out than this is as good as infinite


def log_cell_mass(inquiry: Inquiry, point: Point, logp: Floats) -> Floats:
    """The log density times the volume that each point stands for, up to a constant.

    On each unconstrained coordinate a point's cell is as long as its distance from the nearest
    peak, and at least an sd. So a heavy tail or a broad, low mode keeps its mass.
    """
    z, state = inquiry.density.unconstrain(point)
    volumes = [
        np.log(np.hypot(z - peak.centre, np.linalg.norm(peak.axes, axis=1))).sum(axis=1)
        + np.log1p(abs(state - peak.state)).sum(axis=1)
        for peak in inquiry.peaks[:16]
    ]
    volume = np.min(volumes, axis=0) + inquiry.density.log_jacobian(z, state)
    # Outside the model's support there are no coordinates, and on its edge there is no volume.
    volume[np.isinf(z).any(axis=1)] = -np.inf
    usual = np.median(volume[np.isfinite(volume)]) if np.isfinite(volume).any() else 0
    return logp + np.where(np.isnan(volume), usual, volume)


def weights(inquiry: Inquiry, x: Floats, depth: Floats) -> Floats:
    """From 1 in the bulk down to 0, for rows whose cells hold exp(−depth) of a typical one's mass.

    A tail that has fallen that far has about 1/(1 + depth) of the cell's length, and its mass
    moves an sd by half its squared distance in sds.
    """
    centre = np.nanmedian(points.flatten(inquiry.bulk, inquiry.density.shapes), axis=0)
    distance = np.max(abs(x - centre) / inquiry.scale, axis=1).clip(max=_FARTHEST)
    depth = np.maximum(depth, 0)
    return np.nan_to_num(np.exp(-depth) / (1 + depth) * (1 + distance**2 / 2)).clip(max=1)
