"""Signs of infinite mass that need no integral."""

import numpy as np

from bayescheck.validation.density.density import Density
from bayescheck.validation.density.peaks import Peak

_DISTANCES = np.array([3, 30, 1e3, 1e6])  # in sds


def is_ridge(density: Density, peak: Peak) -> bool:
    """Whether the density stays level along a slanting line, as with collinear columns."""
    if density.dimension < 2:
        return False
    rows = peak.axes / np.linalg.norm(peak.axes, axis=1, keepdims=True)
    if np.isfinite(rows).all() and np.linalg.cond(rows) > 1e7:
        return True
    slanting = np.sum(abs(rows) > 0.01, axis=0) > 1
    return _stays_level(density, peak, peak.axes.T[slanting])


def is_shelf(density: Density, peak: Peak) -> bool:
    """Whether it stays level along an axis or away from 0, as when data separate two classes."""
    outwards = [peak.centre] * bool(np.any(abs(peak.centre) > 1e-3 * abs(peak.axes).sum(axis=1)))
    ways = np.vstack([peak.axes.T, -peak.axes.T, *outwards])
    return _stays_level(density, peak, ways)


def _stays_level(density: Density, peak: Peak, ways: np.ndarray) -> bool:
    heights = [density.logp_at(peak.centre + far * ways, peak.state) for far in _DISTANCES]
    return bool((np.min(heights, axis=0) > peak.height - 1).any())
