"""A grid scan for the modes of a density that has very many, as that of a frequency has.

A search there ends on the nearest mode, however low. So each coordinate is scanned across its
prior, ever more finely until the grid resolves them (`test_the_one_frequency_that_fits_is_found`).
"""

from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NotConverged
from bayescheck.validation import costs
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.search import Mode, with_modes_above

_DRAWS, _KNOTS, _FIRST_SCAN = 64, 9, 64
_BEYOND = (2, 6)  # further knots, in lengths of the last interval between those of the draws
_POINTS_PER_MODE = 16
_MOST_POINTS = 2**20
_MOST_MODES = 192
_RELEVANT = 40  # nats under the top
_DEEP = 5  # nats: the integral finds shallower modes for itself


def with_scanned_modes(
    density: LogDensity, modes: list[Mode], rng: np.random.Generator
) -> list[Mode]:
    """`modes`, and those that scans through the top one reveal."""
    drawn = density.unconstrain(density.prior_points(_DRAWS, rng))[0]
    for _ in range(4):
        top = modes[0]
        z = np.vstack([_scan(density, top, k, column) for k, column in enumerate(drawn.T)])
        if not len(z):
            break
        modes = with_modes_above(density, modes, z, top.state)
        if modes[0] is top or density.dimension == 1:
            break
    return modes


def _scan(density: LogDensity, top: Mode, k: int, drawn: Floats) -> Floats:
    """The `z` of each local maximum along coordinate `k` that is worth a climb."""
    drawn = drawn[np.isfinite(drawn)]
    if not (len(drawn) and np.ptp(drawn)):  # a flat prior has no range to scan
        return np.empty((0, density.dimension))
    knots = np.quantile(drawn, np.linspace(0, 1, _KNOTS))
    below, above = (knots[[0, -1]] + np.outer(_BEYOND, knots[[0, -1]] - knots[[1, -2]])).T
    knots, count = np.concatenate([below[::-1], knots, above]), _FIRST_SCAN
    while count <= costs.affordable(costs.SCAN, density.size, _FIRST_SCAN, _MOST_POINTS):
        z = np.tile(top.centre, (count, 1))
        z[:, k] = np.interp(np.linspace(0, len(knots) - 1, count), range(len(knots)), knots)
        logp = density.logp_at(z, top.state)
        rows, sharpness = _maxima(density, z, top.state, logp)
        if len(rows) < 2:
            return z[:0]
        if len(rows) * _POINTS_PER_MODE <= count:
            tops, valleys = logp[rows], np.minimum.reduceat(logp, [0, *rows])
            deep = tops - np.minimum(valleys[:-1], valleys[1:]) > _DEEP
            wanted = deep & (tops + sharpness > tops.max(initial=top.logp) - _RELEVANT)
            wanted[np.argsort(-tops)[:4]] = True
            if wanted.sum() > _MOST_MODES:
                break
            return z[rows[wanted]]
        count *= 4
    raise NotConverged(
        "the density has too many modes to be sure of finding those that hold its mass: "
        "narrow the prior of any frequency, period or position"
    )


def _maxima(density: LogDensity, z: Floats, state: Floats, logp: Floats) -> tuple[Any, Floats]:
    """The rows higher than both neighbours, and by how much each is above the lower one."""
    rises = logp[1:-1] - [logp[:-2], logp[2:]]
    rows = np.flatnonzero((rises > 0).all(axis=0) & (logp[1:-1] < np.inf))
    rows, sharpness = rows + 1, rises.max(axis=0)[rows]
    real = sharpness > 1e-6
    if real.sum() > 1:  # cancellation makes maxima of its own, far out
        real &= density.rounding_at(z[rows], state) < sharpness / 10
    return rows[real], sharpness[real]
