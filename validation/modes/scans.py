"""A search for peaks in a density that has very many, as that of a frequency has.

A climb there ends on the nearest ripple, however far the highest one towers over it. So each
coordinate is scanned across its prior, ever more finely until the scan resolves the ripples.
"""

from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NotConverged
from bayescheck.validation import costs
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.search import Mode, climb, distinct

_DRAWS, _KNOTS, _FIRST_SCAN = 64, 9, 64
_BEYOND = (2, 6)  # further knots, in lengths of the last interval between those of the draws
_POINTS_PER_RIPPLE = 16
_MOST_POINTS = 2**20
_MOST_PEAKS = 192
_RELEVANT_CREST = 40  # nats under the top
_DEEP = 5  # nats: the integral finds shallower ripples for itself


def among_ripples(density: LogDensity, peaks: list[Mode], rng: np.random.Generator) -> list[Mode]:
    """`peaks`, and those that scans through the top one reveal."""
    drawn = density.unconstrain(density.prior_points(_DRAWS, rng))[0]
    for _ in range(4):
        top = peaks[0]
        z = np.vstack([_crests(density, top, k, column) for k, column in enumerate(drawn.T)])
        if not len(z):
            break
        states = np.tile(top.state, (len(z), 1))
        summits, heights, scales = climb(density, z, states)
        real = density.rounding_at(summits, states) < 0.01
        peaks = distinct(density, peaks, summits[real], states[real], heights[real], scales[real])
        if peaks[0] is top or density.dimension == 1:
            break
    return peaks


def _crests(density: LogDensity, top: Mode, k: int, drawn: Floats) -> Floats:
    """The `z` of each ripple along coordinate `k` that is worth a climb."""
    drawn = drawn[np.isfinite(drawn)]
    if not (len(drawn) and np.ptp(drawn)):  # a flat prior has no range to scan
        return np.empty((0, density.dimension))
    knots = np.quantile(drawn, np.linspace(0, 1, _KNOTS))
    below, above = (knots[[0, -1]] + np.outer(_BEYOND, knots[[0, -1]] - knots[[1, -2]])).T
    knots, count = np.concatenate([below[::-1], knots, above]), _FIRST_SCAN
    while count <= costs.affordable(costs.SCAN, density.size, _FIRST_SCAN, _MOST_POINTS):
        z = np.tile(top.centre, (count, 1))
        z[:, k] = np.interp(np.linspace(0, len(knots) - 1, count), range(len(knots)), knots)
        heights = density.logp_at(z, top.state)
        rows, sharpness = _maxima(density, z, top.state, heights)
        if len(rows) < 2:
            return z[:0]
        if len(rows) * _POINTS_PER_RIPPLE <= count:
            height, valleys = heights[rows], np.minimum.reduceat(heights, [0, *rows])
            deep = height - np.minimum(valleys[:-1], valleys[1:]) > _DEEP
            wanted = deep & (height + sharpness > height.max(initial=top.height) - _RELEVANT_CREST)
            wanted[np.argsort(-height)[:4]] = True
            if wanted.sum() > _MOST_PEAKS:
                break
            return z[rows[wanted]]
        count *= 4
    raise NotConverged(
        "the density has too many peaks to be sure of finding those that hold its mass: "
        "narrow the prior of any frequency, period or position"
    )


def _maxima(density: LogDensity, z: Floats, state: Floats, heights: Floats) -> tuple[Any, Floats]:
    """The rows higher than both neighbours, and by how much each is above the lower one."""
    rises = heights[1:-1] - [heights[:-2], heights[2:]]
    rows = np.flatnonzero((rises > 0).all(axis=0) & (heights[1:-1] < np.inf))
    rows, sharpness = rows + 1, rises.max(axis=0)[rows]
    real = sharpness > 1e-6
    if real.sum() > 1:  # cancellation makes ripples of its own, far out
        real &= density.rounding_at(z[rows], state) < sharpness / 10
    return rows[real], sharpness[real]
