"""Where to integrate: the modes that hold mass, kinks, and the cutoffs where rounding rules."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayescheck.analytic.curvature import sampled_axes, widths
from bayescheck.inputs.arrays import Floats
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.constants import candidates, missed_modes, spikes
from bayescheck.validation.modes.scans import with_scanned_modes
from bayescheck.validation.modes.search import Mode
from bayescheck.validation.quadrature.coordinates import LARGEST_LOG, Frame, Solved
from bayescheck.validation.quadrature.tails import SIDES, Axis, Tail

FIRST_PANEL = 8.0  # sds on each side of a mode that its first panel covers
_CUTOFF = 60.0  # in w: a factor of 1e26
_TRUSTED_NOISE = 1e-7


def modes_to_integrate(
    density: LogDensity, modes: list[Mode], rng: np.random.Generator
) -> list[Mode]:
    """The modes that may matter, each with axes that describe its mass, and any spikes."""
    modes = with_scanned_modes(density, modes, rng)
    places = candidates(density, modes[0])
    modes = missed_modes(density, modes, *places)
    least = max(mode.log_mass for mode in modes if mode.smooth or mode is modes[0]) - 100
    found = [mode for mode in modes if mode.log_mass > least] or modes[:1]
    found = [mode if mode.smooth else _reshaped(density, mode, rng) for mode in found]
    return found + spikes(density, found, *places)


def _reshaped(density: LogDensity, mode: Mode, rng: np.random.Generator) -> Mode:
    """A mode at a wall or a kink, with a centre and axes that describe its mass."""
    logp = partial(density.logp_at, state=mode.state)
    axes = np.diag(widths(logp, mode.centre, mode.scale))
    if density.dimension == 1:
        beside = logp(mode.centre + axes * SIDES[:, None]).max()
        return replace(mode, axes=axes / 4, logp=beside if beside > -np.inf else mode.logp)
    centre, axes = sampled_axes(logp, mode.centre, axes, rng)
    return replace(mode, centre=centre, logp=logp(centre[None])[0], axes=axes / 1.5)


def in_frame(frame: Frame | Solved, mode: Mode) -> Mode:
    """The same mode in a frame's coordinates."""
    if isinstance(frame, Frame) and not frame.sticks:
        signs = np.array(frame.signs)
        return replace(mode, centre=signs * mode.centre, axes=signs[:, None] * mode.axes)
    step = 1e-3
    z = mode.centre + step * np.vstack([0 * mode.centre, mode.axes.T])
    y = frame.from_z(z, np.tile(mode.state, (len(z), 1)))
    return replace(mode, centre=y[0], axes=(y[1:] - y[0]).T / step)


def cutoffs(density: LogDensity, frame: Frame | Solved, modes: list[Mode]) -> list[Axis]:
    """Walk along each coordinate from the first of `modes` until rounding takes over."""
    top, shares_of_cutoff = modes[0], 0.88 ** np.arange(32)[::-1]
    extents = np.max([abs(m.centre - top.centre) + FIRST_PANEL * m.scale for m in modes], axis=0)
    axes = []
    for origin, extent, transformed in zip(top.centre, extents, frame.transformed, strict=True):
        far = np.full(2, _CUTOFF)
        if transformed:
            far = np.maximum(1, np.minimum(max(_CUTOFF, 4 * extent), LARGEST_LOG - SIDES * origin))
        axes.append(Axis(origin, None if transformed else extent, far, np.zeros(1), np.zeros(1)))

    d = len(axes)
    w = np.array([axis.cutoff[:, None] * shares_of_cutoff for axis in axes])
    places = np.array([axis.at(w[k]) for k, axis in enumerate(axes)])
    y = np.where(np.eye(d, dtype=bool)[:, None, None], places[..., None], top.centre).reshape(-1, d)
    others = np.reshape([mode.centre for mode in modes[1:]], (-1, d))
    y = np.vstack([y, top.at(np.vstack([np.eye(d), -np.eye(d), np.zeros(d)])), others])
    state = np.array([top.state] * (len(y) - len(others)) + [mode.state for mode in modes[1:]])
    z, log_jacobian = frame.to_z(y, state)
    logp = density.logp_at(z, state) + log_jacobian
    fall = abs(top.logp - logp)
    # On much data the rounding bound is dear, so it is not asked for where the density is nil.
    asked = fall < (np.inf if density.size < 10_000 else 1000)
    noise: Floats = np.zeros(len(y))
    noise[asked] = density.rounding_at(z[asked], state[asked]) / (1 + fall[asked])
    # Each lesser mode adds its own rounding, by its share of the mass.
    shares = np.exp([min(mode.log_mass - top.log_mass, 0) for mode in modes[1:]])
    noise[len(y) - len(others) :] *= shares * (1 + fall[len(y) - len(others) :]).clip(max=1000)
    base, noise = noise[w.size :].max(), noise[: w.size].reshape(w.shape)

    trusted = np.cumprod(noise <= max(_TRUSTED_NOISE, 1e3 * base), axis=2).sum(axis=2)
    # Fewer dimensions are quick enough without them.
    fixed = kinks(density, frame, top) if d > 2 else np.full(d, np.nan)
    for k, axis in enumerate(axes):
        at = np.concatenate([places[k, 0, ::-1], [axis.origin], places[k, 1]])
        along = np.concatenate([noise[k, 0, ::-1], [0], noise[k, 1]]).clip(base, 1)
        last = k, [[0], [1]], np.maximum(trusted[k], 3)[:, None] + [-3, -2, -1]
        errors = (noise * (1 + fall[: w.size].reshape(w.shape)))[last]
        ray = logp[: w.size].reshape(w.shape)[last] + axis.log_stretch(w[last])
        tail = Tail.through(w[last], ray, errors)
        axes[k] = replace(axis, cutoff=tail.w, noise_at=at, noise=along, ray=tail, kink=fixed[k])
    return axes


def kinks(density: LogDensity, frame: Frame | Solved, top: Mode) -> Floats:
    """On each coordinate, a kink or wall that stays put as the others move; or NaN.

    A Laplace prior has one, which every line would otherwise find anew by subdivision. Two lines
    along each coordinate close in on their largest fourth difference.
    """
    d = density.dimension
    along = np.tile(np.diag(top.scale), (2, 1))
    through = top.centre + np.repeat([0.3 * top.scale, -0.2 * top.scale], d, axis=0) * (along == 0)
    place = np.zeros(2 * d)
    for step in FIRST_PANEL / 16 / 8.0 ** np.arange(8):
        t = place + step * np.arange(-16, 17)[:, None]
        y = (through + t[..., None] * along).reshape(-1, d)
        z, log_jacobian = frame.to_z(y, state := np.tile(top.state, (len(y), 1)))
        logp = (density.logp_at(z, state) + log_jacobian).reshape(t.shape)
        # Weighted by the density, so that a steep tail does not draw the search.
        bends = abs(np.diff(np.exp(logp - logp.max(axis=0)), 4, axis=0))
        place = t[bends.argmax(axis=0) + 2, range(2 * d)]
    (one, other), sharp = place.reshape(2, d), bends.max(axis=0).reshape(2, d) > 0.01 * step
    found = sharp.all(axis=0) & (abs(one - other) < 3 * step)
    return np.where(found, top.centre + one * top.scale, np.nan)
