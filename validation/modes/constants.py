"""A second search for peaks, at the places that the model itself names.

No quadrature can see a narrow peak that nothing hints at. But such a peak nearly always sits on one
of the model's constants, on a mixture's component, or at a mirror image of another peak.
"""

from itertools import permutations, product
from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation import costs, points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.search import Mode, climb, constants, distinct

_RELEVANT = 50  # nats under the top: a hill a billion times as wide would still be negligible
_PATH = np.array([1e-5, 1e-3, 0.01, 0.05, 0.2, 0.35, 0.5, 0.8, 0.95])


def landmarks(density: LogDensity, top: Mode) -> tuple[Floats, Floats]:
    """The `z` and the height of each place worth a look, highest first."""
    centre, d = top.point(density), density.dimension
    marks = np.union1d(constants(density), density.component_centres(centre))

    # Each number goes to each mark: in all combinations if that is cheap, or else one at a time.
    row = points.flatten(centre, density.shapes)[0]
    fixed = [
        n in density.discrete for n, shape in density.shapes.items() for _ in np.ndindex(shape)
    ]
    choices = [np.array([x] if stays else [x, *marks]) for x, stays in zip(row, fixed, strict=True)]
    if np.prod([float(len(c)) for c in choices]) * (density.size + 10) < costs.CONSTANTS_GRID:
        rows = np.array(np.meshgrid(*choices)).reshape(len(row), -1).T
    else:
        columns = np.arange(len(row))
        rows = np.vstack([np.where(columns == k, c[:, None], row) for k, c in enumerate(choices)])
    z = density.unconstrain(points.unflatten(rows, density.shapes))[0]
    mirrors = np.array([*permutations(top.centre)])[:, None] * [*product([1, -1], repeat=d)]
    z = np.unique(np.vstack([z[np.isfinite(z).all(axis=1)], *mirrors]), axis=0)
    height = density.logp_at(z, top.state)
    order = np.argsort(-height)
    order = order[(height[order] > top.height - _RELEVANT) & (height[order] < np.inf)]
    return z[order], height[order]


def missed_peaks(density: LogDensity, peaks: list[Mode], z: Floats, height: Floats) -> list[Mode]:
    """`peaks`, and those above any landmark from which every known peak lies beyond a dip."""
    state, checked = peaks[0].state, list[Mode]()
    z, height = z[:2000], height[:2000]
    for _ in range(8):
        for peak in peaks:
            if np.array_equal(peak.state, state) and not any(peak is old for old in checked):
                path = z[:, None] + _PATH[:, None] * (peak.centre - z)[:, None]
                along = density.logp_at(path.reshape(-1, z.shape[1]), state).reshape(path.shape[:2])
                dips = (
                    np.maximum.accumulate(np.column_stack([height, along]), axis=1)[:, 1:] - along
                )
                apart = dips.max(axis=1, initial=0) > 1e-3 + 1e-12 * abs(height)
                z, height = z[apart], height[apart]
        if not len(z):
            break
        states, checked = np.tile(state, (len(z[:12]), 1)), peaks
        summits, heights, scales = climb(density, z[:12], states)
        # A climb can end in the noise that cancellation leaves far out.
        real = density.rounding_at(summits, states) < 0.01
        peaks = distinct(density, peaks, summits[real], states[real], heights[real], scales[real])
        z, height = z[12:], height[12:]
    return peaks


def spikes(density: LogDensity, peaks: list[Mode], z: Floats, height: Floats) -> list[Mode]:
    """Narrow features at landmarks, even those too low to make a peak."""
    d, state = density.dimension, peaks[0].state
    sds = np.array([np.linalg.norm(peak.axes, axis=1) for peak in peaks])
    z, height = z[: 400 // d**2], height[: 400 // d**2]
    steps = sds.max(axis=0)[:, None] * 10.0 ** np.arange(-10, 2)
    offsets = (np.eye(d)[:, None] * steps[..., None]).reshape(-1, d)
    moved = z[:, None, None] + np.reshape([-1, 1], (2, 1, 1)) * offsets
    around = density.logp_at(moved.reshape(-1, d), state).reshape(len(z), 2, *steps.shape)
    bend = height[:, None, None] - around.mean(axis=1)
    # Less its parabola, a smooth bend grows 10,000-fold with each step and a kink's tenfold.
    # A spike's levels off.
    bend = bend[..., :-1] - bend[..., 1:] / 100
    seen = abs(bend[..., :-1]) > 1e-6 + 1e-12 * abs(peaks[0].height)
    levels_off = seen & (abs(bend[..., 1:] / bend[..., :-1] - 3) < 2.5)

    found = list(peaks)
    for i in np.flatnonzero(levels_off.any(axis=(1, 2))):
        narrow = levels_off[i].any(axis=1)
        widths = np.where(narrow, steps[np.arange(d), levels_off[i].argmax(axis=1)] / 2, sds[0])
        if not any(_covers(peak, z[i], widths, narrow) for peak in found):
            found.append(Mode(z[i], state, height[i], np.diag(widths), smooth=False))
    return found[len(peaks) :][:8]


def _covers(peak: Mode, z: Floats, widths: Floats, narrow: Any) -> bool:
    """Whether `peak` already draws panels of about these widths to this place."""
    sds = np.linalg.norm(peak.axes, axis=1)
    return bool(((abs(z - peak.centre) < 8 * sds) & (sds < 5 * widths))[narrow].all())
