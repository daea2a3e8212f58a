"""Standing in for a peak that says nothing of where the mass is.

The density of a centred hierarchical model rises without bound into a funnel's neck.
"""

import numpy as np

from bayescheck.validation.density.density import Density
from bayescheck.validation.density.peaks import Peak, scattered

_WALKERS, _STEPS = 48, 150


def without_necks(density: Density, peaks: list[Peak], rng: np.random.Generator) -> list[Peak]:
    """`peaks`, with any necks replaced by one broad hill that a short random walk finds."""
    sound = [peak for peak in peaks if not _is_neck(density, peak, rng)]
    if len(sound) == len(peaks):
        return peaks
    z, _ = scattered(density, rng, 2 * _WALKERS)
    state = peaks[0].state
    height = density.logp_at(z, state)
    best = np.argsort(-height)[:_WALKERS]
    z, height = z[best], height[best]
    for _ in range(_STEPS):  # Metropolis, with steps scaled by the walkers' own spread
        steps = (rng.permutation(z) - rng.permutation(z)) * rng.standard_normal(z.shape)
        trial = z + steps * 10 ** rng.uniform(-2, 0, (len(z), 1))
        trial_height = density.logp_at(trial, state)
        accepted = trial_height - height > -rng.exponential(size=len(z))
        z[accepted], height[accepted] = trial[accepted], trial_height[accepted]
    lower, upper = np.quantile(z, [0.25, 0.75], axis=0)
    typical = np.argsort(height)[len(z) // 2]
    axes = np.diag(np.maximum(upper - lower, 1e-9) / 4)
    return [Peak(z[typical], state, height[typical], axes, smooth=False), *sound]


def _is_neck(density: Density, peak: Peak, rng: np.random.Generator) -> bool:
    """Whether it is no Gaussian, and points one sd away on every axis at once fall far too far."""
    if peak.smooth or density.dimension < 2:
        return False
    around = peak.at(rng.standard_normal((32, density.dimension)))
    falls = peak.height - density.logp_at(around, peak.state)
    too_steep = np.quantile(falls, 0.25) > 20 * density.dimension
    return bool(too_steep or np.linalg.cond(peak.axes) > 1e12)
