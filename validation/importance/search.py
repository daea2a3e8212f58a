"""The modes that a proposal must cover: multistart until nothing is new, and the mirror images."""

from itertools import combinations

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NotConverged
from bayescheck.validation import costs, points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.modes.constants import missed_modes
from bayescheck.validation.modes.scans import with_scanned_modes
from bayescheck.validation.modes.search import (
    Mode,
    at_constants,
    constants,
    with_modes_above,
)
from bayescheck.validation.tolerances import LIGHTEST_MODE

MOST_MODES = 32
_MOST_LABELS, _MOST_SEARCHES = 8, 8
_RELEVANT = 50  # nats under the top, for a place to be worth a look


def modes_to_cover(bulk: Bulk) -> list[Mode]:
    """The heaviest first. The first may stand in for a funnel."""
    density, rng = bulk.density, bulk.rng("further modes")
    stand_in = [mode for mode in bulk.modes if mode.draws is not None]
    modes = [mode for mode in bulk.modes if mode.draws is None]
    if stand_in:
        return stand_in + _heavy(modes)
    modes = _with_images(density, with_scanned_modes(density, modes, rng))
    starts, fruitless = costs.affordable(costs.QUICK_STEP, costs.newton_step(density), 4, 64), 0
    for _ in range(_MOST_SEARCHES):
        known, z = len(_heavy(modes)), density.unconstrain(density.prior_points(starts, rng))[0]
        z = z + rng.standard_normal(z.shape)  # a flat prior's draws are all its start
        if len(z := z[np.isfinite(density.logp_at(z))]):
            modes = with_modes_above(density, modes, z, modes[0].state)
        if len(_heavy(modes)) > known:
            modes, fruitless = _with_images(density, modes), 0
        elif (fruitless := fruitless + 1) >= min(known, 2):  # several modes hint at more
            break
    return _heavy(modes)


def _heavy(modes: list[Mode]) -> list[Mode]:
    heavy = [mode for mode in modes if mode.log_mass > modes[0].log_mass - LIGHTEST_MODE]
    if len(heavy) > MOST_MODES:
        raise NotConverged(
            f"the density has over {MOST_MODES} modes that hold mass: if its labels can be "
            "switched, order them"
        )
    return heavy


def _with_images(density: LogDensity, modes: list[Mode]) -> list[Mode]:
    """`modes`, and those on the model's constants or that mirror one of them."""
    seen: list[Mode] = []
    while fresh := [mode for mode in _heavy(modes) if not any(mode is old for old in seen)]:
        seen += fresh
        z = np.vstack([_images(density, mode) for mode in fresh])
        z = z[np.isfinite(z).all(axis=1)]
        logp = density.logp_at(z)
        rows = np.argsort(-logp)[: np.sum(logp > modes[0].logp - _RELEVANT)]
        modes = missed_modes(density, modes, z[rows], logp[rows])
    return modes


def _images(density: LogDensity, mode: Mode) -> Floats:
    """With a variable on a constant, with signs changed, and with two labels switched."""
    point, z = mode.point(density), mode.centre
    numbers = np.union1d(constants(density), density.component_centres(point))
    whole = [np.equal(density.coordinates, name) for name in density.shapes]
    flips = [*np.eye(len(z), dtype=bool), *whole, *(a | b for a, b in combinations(whole, 2))]
    lengths = {n for shape in density.shapes.values() for n in shape if 1 < n <= _MOST_LABELS}
    switched = [_switched(point, n, pair) for n in lengths for pair in combinations(range(n), 2)]
    return np.vstack(
        [
            at_constants(density, point, numbers)[0],
            np.where([*flips, np.ones(len(z), bool)], -z, z),
            density.unconstrain(points.join([point, *switched]))[0],
        ]
    )


def _switched(point: Point, length: int, pair: tuple[int, int]) -> Point:
    order = np.arange(length)
    order[[*pair]] = pair[::-1]
    return {
        name: x[np.ix_(*(order if n == length else np.arange(n) for n in x.shape))]
        for name, x in point.items()
    }
