"""Standing in for a peak that says nothing of where the mass is.

The density of a centred hierarchical model rises without bound into a funnel's neck. Short chains
of Hamiltonian Monte Carlo, run side by side, find the typical set instead.
"""

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.search import Mode, scattered

_CHAINS, _ITERATIONS, _LEAPFROGS = 32, 60, 6


def without_necks(density: LogDensity, peaks: list[Mode], rng: np.random.Generator) -> list[Mode]:
    """`peaks`, with any necks replaced by one broad hill that holds the chains' last draws."""
    sound = [peak for peak in peaks if not _is_neck(density, peak, rng)]
    if len(sound) == len(peaks) or (sound and sound[0] is peaks[0]):
        return sound
    state = peaks[0].state
    z = typical_draws(density, _starts(density, sound, state, rng), state, rng)
    height = density.logp_at(z, state)
    typical = np.argsort(height)[len(z) // 2]
    axes = np.diag(_spread(z) / 2)
    return [Mode(z[typical], state, height[typical], axes, smooth=False, draws=z), *sound]


def _starts(
    density: LogDensity, sound: list[Mode], state: Floats, rng: np.random.Generator
) -> Floats:
    """Around the best true peak or PyMC's start, and not at the highest points: those are necks."""
    offsets = rng.standard_normal((2 * _CHAINS, density.dimension))
    start = np.nan_to_num(density.unconstrain(density.start)[0], posinf=30, neginf=-30)
    z = sound[0].at(offsets) if sound else start + offsets / 2
    z = np.vstack([z, scattered(density, rng, _CHAINS)[0]])
    return np.resize(z[np.isfinite(density.logp_at(z, state))], (_CHAINS, density.dimension))


def typical_draws(
    density: LogDensity, z: Floats, state: Floats, rng: np.random.Generator
) -> Floats:
    """Each chain tunes its own step, in units of the spread between the chains.

    With no gradient this is random-walk Metropolis.
    """

    def evaluate(z: Floats) -> tuple[Floats, Floats]:
        if density.differentiable:
            return density.gradient_at(z, state)
        return density.logp_at(z, state), np.zeros(z.shape)

    z, step = z.copy(), np.full((len(z), 1), 0.05)
    logp, gradient = map(np.array, evaluate(z))
    for _ in range(_ITERATIONS):
        lengths, momentum = step * _spread(z), rng.standard_normal(z.shape)
        energy = np.sum(momentum**2, axis=1) / 2 - logp
        trial, slope = z, gradient
        for _ in range(_LEAPFROGS):
            momentum = momentum + lengths * slope / 2
            trial = trial + lengths * momentum
            height, slope = evaluate(trial)
            momentum = momentum + lengths * slope / 2
        rise = np.sum(momentum**2, axis=1) / 2 - height - energy
        moves = np.isfinite(rise) & (rise < rng.exponential(size=len(z)))
        z[moves], logp[moves], gradient[moves] = trial[moves], height[moves], slope[moves]
        step *= np.where(moves, 1.25, 0.5)[:, None]
    return z


def _spread(z: Floats) -> Floats:
    lower, upper = np.quantile(z, [0.16, 0.84], axis=0)
    return np.maximum(upper - lower, 1e-9) / 2


def _is_neck(density: LogDensity, peak: Mode, rng: np.random.Generator) -> bool:
    """Whether points one sd away on every axis at once fall far further than in a Gaussian."""
    if density.dimension < 2:
        return False
    around = peak.at(rng.standard_normal((32, density.dimension)))
    falls = peak.height - density.logp_at(around, peak.state)
    too_steep = np.quantile(falls, 0.25) > 20 * density.dimension
    if peak.smooth:
        return bool(too_steep)
    rounding = density.rounding(peak.point(density))[0]
    blurred = rounding > 1e-8 * density.size
    return bool(too_steep or blurred or np.linalg.cond(peak.axes) > 1e12)
