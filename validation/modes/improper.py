"""Signs of an improper posterior that need no integral: a ridge, a plateau, or a funnel.

A funnel holds infinite mass when identical data let a scale shrink to nothing. It is soon narrower
than a double, but looks the same at every depth, and so does a geometric grid around it. Sums over
that grid are crude, yet wrong by one factor at every depth, which leaves their slope exact.
"""

import numpy as np
from scipy.special import logsumexp

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior
from bayescheck.validation import costs
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.search import Mode

_FAR = np.array([3, 30, 1e3, 1e6])  # in sds


def is_ridge(density: LogDensity, mode: Mode) -> bool:
    """Whether the density stays level along a slanting line, as with collinear columns."""
    if density.dimension < 2:
        return False
    rows = mode.axes / mode.scale[:, None]
    if np.isfinite(rows).all() and np.linalg.cond(rows) > 1e7:
        return True
    slanting = np.sum(abs(rows) > 0.01, axis=0) > 1
    return _stays_level(density, mode, mode.axes.T[slanting])


def is_flat_ridge(density: LogDensity, mode: Mode) -> bool:
    """Whether it stays level along an axis on which no prior changes at all, however vague."""
    if mode.smooth or density.dimension < 2 or not density.has_flat_prior:
        return False
    ways = np.vstack([0 * mode.centre, mode.axes.T])
    priors = density.log_prior(density.constrain(mode.centre + _FAR[-1] * ways, mode.state))
    flat = mode.axes.T[priors[1:] == priors[0]]
    return not density.has_potentials and _stays_level(density, mode, flat)


def is_plateau(density: LogDensity, mode: Mode) -> bool:
    """Whether it stays level along an axis or away from 0, as when data separate two classes."""
    ways = np.vstack([mode.axes.T, -mode.axes.T])
    if np.any(abs(mode.centre) > 1e-3 * abs(mode.axes).sum(axis=1)):
        ways = np.vstack([ways, mode.centre])
    return _stays_level(density, mode, ways)


def _stays_level(density: LogDensity, mode: Mode, ways: Floats) -> bool:
    logp = [density.logp_at(mode.centre + far * ways, mode.state) for far in _FAR]
    return bool((np.min(logp, axis=0) > mode.logp - 1).any())


_RATIO = 2.0
_DISTANCES = _RATIO ** np.arange(-42, 2)  # in units of a coordinate's own size
_SPACING = 4 * np.log(_RATIO)  # whole steps of the grid, for an sd as for a variance
_STRAIGHT = 2e-3  # nats from slice to slice
_UNBOUNDED = 0.01  # nats of likelihood between two places


def can_diverge(density: LogDensity, mode: Mode, k: int, places: Floats) -> bool:
    """Under proper priors only an unbounded likelihood can give infinite mass.

    It then grows as a power of some scale, so it rises evenly over three even `places` on that
    coordinate, `k`.
    """
    if density.has_flat_prior or density.has_potentials:
        return True
    z = np.tile(mode.centre, (len(places), 1))
    z[:, k] = places
    terms = density.terms(density.constrain(z, mode.state))
    near, far = np.diff(sum((terms[name] for name in density.data), np.zeros(len(z))))
    return bool(far > _UNBOUNDED and abs(far - near) < far / 2)


def require_finite_funnels(density: LogDensity, modes: list[Mode]) -> None:
    """Raise if the highest of `modes` lies down a funnel whose slices never lose mass."""
    top = max(modes, key=lambda mode: mode.logp)
    z, state = top.centre, top.state
    slice_work = density.size * (2 * len(_DISTANCES)) ** (density.dimension - 1)
    if top.smooth or density.dimension < 2 or 20 * slice_work > costs.FUNNEL_GRID:
        return
    start = density.unconstrain(density.start)[0][0]
    for k in np.flatnonzero(abs(z - start) > 4 * _SPACING).tolist():
        depths = np.arange(min(abs(z[k] - start[k]) / _SPACING, 40))
        places = start[k] + np.sign(z[k] - start[k]) * _SPACING * depths
        masses = _slices(density, z, state, k, places)
        rises = np.diff(masses[-3:])
        level = len(rises) == 2 and rises.min() > -_STRAIGHT and np.ptp(rises) < _STRAIGHT
        if level and can_diverge(density, top, k, places[: len(masses)][-3:]):
            name = density.coordinates[k]
            raise ImproperPosterior(
                f"the posterior is improper: it has infinite mass where {name} lets the model fit "
                f"some of the data exactly, as when values are identical. Give {name} a prior "
                "that rules this out, such as an inverse gamma on a scale"
            )


def _slices(density: LogDensity, z: Floats, state: Floats, k: int, places: Floats) -> Floats:
    """The log mass at each place on coordinate `k`, until the funnel is too narrow for the grid.

    There are none if it never is, since it is then no funnel.
    """
    others = np.delete(np.arange(len(z)), k)
    steps = np.concatenate([-_DISTANCES, _DISTANCES])
    grid = np.reshape(np.meshgrid(*[steps] * len(others)), (len(others), -1)).T
    innermost = abs(grid).min(axis=1) == _DISTANCES[0]
    # Unrelated units, so that no diagonal of the grid lies along a ridge.
    offsets = grid * np.maximum(abs(z[others]), 1) * np.sqrt([0.7, 0.3][: len(others)])
    rows, masses = np.tile(z, (len(grid), 1)), list[float]()
    rows[:, others] += offsets
    for place in places:
        rows[:, k] = place
        cells = density.logp_at(rows, state) + np.log(abs(offsets)).sum(axis=1)
        if logsumexp(cells[innermost]) > logsumexp(cells) + np.log(_STRAIGHT / 20):
            return np.array(masses)
        masses.append(float(logsumexp(cells)))
    return np.empty(0)
