"""Where to integrate: the hills that hold mass, and how far the density can be trusted."""

from dataclasses import replace

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.constants import landmarks, missed_peaks, spikes
from bayescheck.validation.modes.scans import among_ripples
from bayescheck.validation.modes.search import Mode
from bayescheck.validation.quadrature.coordinates import LARGEST_LOG, Frame, Solved
from bayescheck.validation.quadrature.tails import SIDES, Axis, Tail

FIRST_PANEL = 8.0  # sds on each side of a peak that its first panel covers
_HORIZON = 60.0  # in w: a factor of 1e26
_TRUSTED_NOISE = 1e-7


def hills(density: LogDensity, peaks: list[Mode], rng: np.random.Generator) -> list[Mode]:
    """The peaks that may matter, each with axes that describe its mass, and any spikes."""
    peaks = among_ripples(density, peaks, rng)
    marks = landmarks(density, peaks[0])
    peaks = missed_peaks(density, peaks, *marks)
    least = max(peak.log_mass for peak in peaks if peak.smooth or peak is peaks[0]) - 100
    found = [peak for peak in peaks if peak.log_mass > least] or peaks[:1]
    found = [peak if peak.smooth else _spread(density, peak, rng) for peak in found]
    return found + spikes(density, found, *marks)


def stir(
    density: LogDensity, z: Floats, state: Floats, leaps: Floats, rng: np.random.Generator
) -> Floats:
    """Metropolis's steps from each row of `z`, one for each layer of the symmetric `leaps`."""
    z, height = z.copy(), density.logp_at(z, state)
    for leap in leaps:
        proposed = density.logp_at(z + leap, state)
        moves = (proposed < np.inf) & (proposed - height > -rng.exponential(size=len(z)))
        z[moves], height[moves] = (z + leap)[moves], proposed[moves]
    return z


def _widths(density: LogDensity, peak: Mode) -> Floats:
    """For each coordinate, the first distance from the peak at which mass stops growing."""
    d, distances = density.dimension, 3.0 ** np.arange(-100, 30)
    steps = np.maximum(abs(peak.centre), 1)[:, None] * distances
    offsets = (np.eye(d)[:, None] * steps[..., None]).reshape(-1, d)
    near = (steps > np.linalg.norm(peak.axes, axis=1, keepdims=True).clip(max=1) / 1e3).ravel()
    heights = np.full((2, len(offsets)), np.nan)
    moved = peak.centre + SIDES[:, None, None] * offsets[near]
    heights[:, near] = density.logp_at(moved.reshape(-1, d), peak.state).reshape(2, -1)
    masses = heights.max(axis=0).reshape(steps.shape) + np.log(steps)
    falls = masses < np.fmax.accumulate(masses, axis=1) - 1
    best = np.argmax(np.where(np.cumsum(falls, axis=1) | np.isnan(masses), -np.inf, masses), axis=1)
    return np.where(falls.any(axis=1), steps[np.arange(d), best], 1)


def _spread(density: LogDensity, peak: Mode, rng: np.random.Generator) -> Mode:
    """A peak at a wall or kink has no curvature to go by, so a cloud of walkers finds its shape."""
    axes = np.diag(_widths(density, peak))
    if density.dimension == 1:
        height = density.logp_at(peak.centre + axes * SIDES[:, None], peak.state).max()
        return replace(peak, axes=axes / 4, height=height if height > -np.inf else peak.height)
    z = np.tile(peak.centre, (48, 1))
    for _ in range(10):
        lengths = np.exp(rng.uniform(-3, 1.5, (8, len(z), 1)))
        z = stir(density, z, peak.state, lengths * rng.standard_normal((8, *z.shape)) @ axes.T, rng)
        cloud = np.vstack([(z - z.mean(axis=0)) / np.sqrt(len(z)), axes.T / 30])
        axes = np.linalg.qr(cloud, mode="r").T
    heights = density.logp_at(z, peak.state)
    middle = np.argmin(np.linalg.norm(np.linalg.solve(axes, (z - z.mean(axis=0)).T), axis=0))
    at_mean = density.logp_at(z.mean(axis=0)[None], peak.state)[0]
    centre, height = (
        (z.mean(axis=0), at_mean) if at_mean >= heights[middle] else (z[middle], heights[middle])
    )
    return replace(peak, centre=centre, height=height, axes=axes / 1.5)


def in_frame(frame: Frame | Solved, peak: Mode) -> Mode:
    """The same peak in a frame's coordinates."""
    if isinstance(frame, Frame) and not frame.sticks:
        signs = np.array(frame.signs)
        return replace(peak, centre=signs * peak.centre, axes=signs[:, None] * peak.axes)
    step = 1e-3
    z = peak.centre + step * np.vstack([0 * peak.centre, peak.axes.T])
    y = frame.from_z(z, np.tile(peak.state, (len(z), 1)))
    return replace(peak, centre=y[0], axes=(y[1:] - y[0]).T / step)


def horizons(density: LogDensity, frame: Frame | Solved, peaks: list[Mode]) -> list[Axis]:
    """Walk along each coordinate from the first of `peaks` until rounding takes over."""
    top, rungs = peaks[0], 0.88 ** np.arange(32)[::-1]
    extents = [
        abs(p.centre - top.centre) + FIRST_PANEL * np.linalg.norm(p.axes, axis=1) for p in peaks
    ]
    axes = []
    for origin, extent, transformed in zip(
        top.centre, np.max(extents, axis=0), frame.transformed, strict=True
    ):
        far = np.full(2, _HORIZON)
        if transformed:
            far = np.maximum(1, np.minimum(max(_HORIZON, 4 * extent), LARGEST_LOG - SIDES * origin))
        axes.append(Axis(origin, None if transformed else extent, far, np.zeros(1), np.zeros(1)))

    d = len(axes)
    w = np.array([axis.cutoff[:, None] * rungs for axis in axes])
    places = np.array([axis.at(w[k]) for k, axis in enumerate(axes)])
    y = np.where(np.eye(d, dtype=bool)[:, None, None], places[..., None], top.centre).reshape(-1, d)
    others = np.reshape([peak.centre for peak in peaks[1:]], (-1, d))
    y = np.vstack([y, top.at(np.vstack([np.eye(d), -np.eye(d), np.zeros(d)])), others])
    state = np.array([top.state] * (len(y) - len(others)) + [peak.state for peak in peaks[1:]])
    z, log_jacobian = frame.to_z(y, state)
    heights = density.logp_at(z, state) + log_jacobian
    fall = abs(top.height - heights)
    # On much data the rounding bound is dear, so it is not asked for where the density is nil.
    asked = fall < (np.inf if density.size < 10_000 else 1000)
    noise: Floats = np.zeros(len(y))
    noise[asked] = density.rounding_at(z[asked], state[asked]) / (1 + fall[asked])
    # Each lesser peak adds its own rounding, by its share of the mass.
    shares = np.exp([min(peak.log_mass - top.log_mass, 0) for peak in peaks[1:]])
    noise[len(y) - len(others) :] *= shares * (1 + fall[len(y) - len(others) :]).clip(max=1000)
    base, noise = noise[w.size :].max(), noise[: w.size].reshape(w.shape)

    trusted = np.cumprod(noise <= max(_TRUSTED_NOISE, 1e3 * base), axis=2).sum(axis=2)
    for k, axis in enumerate(axes):
        at = np.concatenate([places[k, 0, ::-1], [axis.origin], places[k, 1]])
        along = np.concatenate([noise[k, 0, ::-1], [0], noise[k, 1]]).clip(base, 1)
        last = k, [[0], [1]], np.maximum(trusted[k], 3)[:, None] + [-3, -2, -1]
        errors = (noise * (1 + fall[: w.size].reshape(w.shape)))[last]
        ray = heights[: w.size].reshape(w.shape)[last] + axis.log_stretch(w[last])
        tail = Tail.through(w[last], ray, errors)
        axes[k] = replace(axis, cutoff=tail.w, noise_at=at, noise=along, ray=tail)
    return axes
