"""Multistart Newton's method from the model's constants, for narrow modes that quadrature misses.

Such a mode nearly always sits on the model's constants or on a mixture's components
(`test_spikes_in_two_variables_at_once`), or mirrors another one
(`test_all_six_labellings_of_three_means`). Second differences at the same places show what is
narrow but no local maximum (`test_a_bump_too_low_to_be_a_mode`).
"""

from functools import partial
from itertools import permutations, product
from math import prod

import numpy as np

from bayescheck.analytic.optimize import dips
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import costs, points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.search import Mode, at_constants, constants, with_modes_above
from bayescheck.validation.tolerances import DEEPEST_START


def candidates(density: LogDensity, top: Mode) -> tuple[Floats, Floats]:
    """The `z` and `logp` of each place worth a look, highest first."""
    centre, d = top.point(density), density.dimension
    numbers = np.union1d(constants(density), density.component_centres(centre))
    z = at_constants(density, centre, numbers)[0]

    # Where it is cheap, the elements also take the numbers in all combinations.
    row = zip(points.flatten(centre, density.shapes)[0], points.owners(density.shapes), strict=True)
    choices = [[x] if name in density.discrete else [x, *numbers] for x, name in row]
    if prod(map(len, choices)) * (density.size + 10) < costs.CONSTANTS_GRID:
        grid = np.reshape(np.meshgrid(*choices), (len(choices), -1)).T
        z = np.vstack([z, density.unconstrain(points.unflatten(grid, density.shapes))[0]])
    mirrors = np.array([*permutations(top.centre)])[:, None] * [*product([1, -1], repeat=d)]
    z = np.unique(np.vstack([z[np.isfinite(z).all(axis=1)], *mirrors]), axis=0)
    logp = density.logp_at(z, top.state)
    order = np.argsort(-logp)
    order = order[(logp[order] > top.logp - DEEPEST_START) & (logp[order] < np.inf)]
    return z[order], logp[order]


def missed_modes(density: LogDensity, modes: list[Mode], z: Floats, logp: Floats) -> list[Mode]:
    """`modes`, and those above any candidate from which every known mode lies beyond a dip."""
    state, checked = modes[0].state, list[Mode]()
    z, logp = z[:2000], logp[:2000]
    for _ in range(8):
        for mode in modes:
            if np.array_equal(mode.state, state) and not any(mode is old for old in checked):
                falls = dips(partial(density.logp_at, state=state), z, mode.centre)
                apart = falls > 1e-3 + 1e-12 * abs(logp)
                z, logp = z[apart], logp[apart]
        if not len(z):
            break
        checked, modes = modes, with_modes_above(density, modes, z[:12], state)
        z, logp = z[12:], logp[12:]
    return modes


def spikes(density: LogDensity, modes: list[Mode], z: Floats, logp: Floats) -> list[Mode]:
    """Narrow features at the candidates, even those too low to make a mode."""
    d, state = density.dimension, modes[0].state
    sds = np.array([mode.scale for mode in modes])
    z, logp = z[: 400 // d**2], logp[: 400 // d**2]
    steps = sds.max(axis=0)[:, None] * 10.0 ** np.arange(-10, 2)
    offsets = (np.eye(d)[:, None] * steps[..., None]).reshape(-1, d)
    moved = z[:, None, None] + np.reshape([-1, 1], (2, 1, 1)) * offsets
    around = density.logp_at(moved.reshape(-1, d), state).reshape(len(z), 2, *steps.shape)
    bend = logp[:, None, None] - around.mean(axis=1)
    # With its quadratic part removed, the second difference grows 10,000-fold with each tenfold
    # step where the density is smooth, tenfold at a kink, and hardly at all beyond a spike.
    bend = bend[..., :-1] - bend[..., 1:] / 100
    seen = abs(bend[..., :-1]) > 1e-6 + 1e-12 * abs(modes[0].logp)
    levels_off = seen & (abs(bend[..., 1:] / bend[..., :-1] - 3) < 2.5)

    found = list(modes)
    for i in np.flatnonzero(levels_off.any(axis=(1, 2))):
        narrow = levels_off[i].any(axis=1)
        widths = np.where(narrow, steps[np.arange(d), levels_off[i].argmax(axis=1)] / 2, sds[0])
        # A mode nearby, and about as narrow, already draws panels to this place.
        covers = ((abs(z[i] - m.centre) < 8 * m.scale) & (m.scale < 5 * widths) for m in found)
        if not any(covered[narrow].all() for covered in covers):
            found.append(Mode(z[i], state, logp[i], np.diag(widths), smooth=False))
    return found[len(modes) :][:8]
