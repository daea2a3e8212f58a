"""Hamiltonian Monte Carlo for the typical set, where the highest mode holds little mass.

The density of a centred hierarchical model rises, often without bound, down a funnel. Short chains,
run side by side, find the mass instead. Each sign of a funnel has its model in
`test_each_sign_of_a_funnel`; the test of the log density's spread has
`test_a_smooth_mode_at_the_foot_of_a_funnel_is_not_taken_for_the_bulk`.
"""

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.search import BLURRED, Mode, scattered, unconstrained

_CHAINS, _ITERATIONS, _LEAPFROGS = 32, 60, 6
_NON_GAUSSIAN = 10  # times √d; the middle 80% of a Gaussian's log densities span 1.8 √d


def outside_funnels(density: LogDensity, modes: list[Mode], rng: np.random.Generator) -> list[Mode]:
    """`modes`, led by a stand-in with the chains' last draws if the first has little mass."""
    sound = [mode for mode in modes if not _is_in_a_funnel(density, mode, rng)]
    state, least = modes[0].state, -np.inf
    if sound and sound[0] is modes[0]:
        falls = _falls(density, sound[0], rng)
        lower, upper = np.quantile(falls, [0.1, 0.9], method="nearest")
        d = density.dimension
        if d <= 3 or upper - lower < _NON_GAUSSIAN * (1 + np.sqrt(d)):
            return sound
        least = sound[0].log_mass - np.median(falls) + d / 2
    z = typical_draws(density, _starts(density, state, rng), state, rng)
    logp, spread = density.logp_at(z, state), _spread(z)
    if np.median(logp) + np.sum(np.log(spread) + (1 + np.log(2 * np.pi)) / 2) < least:
        return sound
    middle = np.argsort(logp)[len(z) // 2]
    return [Mode(z[middle], state, logp[middle], np.diag(spread / 2), False, draws=z), *sound]


def _starts(density: LogDensity, state: Floats, rng: np.random.Generator) -> Floats:
    """Around the model's start, and not at the highest points: those are in the funnel."""
    start = unconstrained(density, density.start)[0]
    z = start + rng.standard_normal((2 * _CHAINS, density.dimension)) / 2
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
            trial_logp, slope = evaluate(trial)
            momentum = momentum + lengths * slope / 2
        rise = np.sum(momentum**2, axis=1) / 2 - trial_logp - energy
        moves = np.isfinite(rise) & (rise < rng.exponential(size=len(z)))
        z[moves], logp[moves], gradient[moves] = trial[moves], trial_logp[moves], slope[moves]
        step *= np.where(moves, 1.25, 0.5)[:, None]
    return z


def _spread(z: Floats) -> Floats:
    lower, upper = np.quantile(z, [0.16, 0.84], axis=0)
    return np.maximum(upper - lower, 1e-9) / 2


def _falls(density: LogDensity, mode: Mode, rng: np.random.Generator) -> Floats:
    """How far the log density drops at draws from the mode's Gaussian: about d/2, if that fits."""
    z = mode.at(rng.standard_normal((32, density.dimension)))
    return density.logp_at(mode.centre[None], mode.state) - density.logp_at(z, mode.state)


def _is_in_a_funnel(density: LogDensity, mode: Mode, rng: np.random.Generator) -> bool:
    if density.dimension < 2:
        return False
    if np.quantile(_falls(density, mode, rng), 0.25) > 20 * density.dimension:  # a thin, bent ridge
        return True
    if mode.smooth:
        return False
    # A funnel around a free mean ends in rounding. One around zero has no end.
    blurred = density.rounding(mode.point(density))[0] > BLURRED * density.size
    return bool(blurred or np.linalg.cond(mode.axes) > 1e12)
