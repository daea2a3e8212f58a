"""The quick test of a conditional: log joint − log claim is one constant at every point tried.

It excuses nothing for lying far out in a tail, so it needs no search for where the mass is. That
makes it stricter than the density witness: it can confirm a claim, but a claim that fails it may
only have lost digits, and goes to the witnesses.
"""

from itertools import batched

import numpy as np
from scipy.special import logsumexp

from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.compare.probes import MOST_RAYS, Probed, Prober
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.modes.search import at_constants, constants
from bayescheck.validation.tolerances import DEEPEST_EDGE, EXTREME, FLOOR, TWO_ROUTES

_NEAR, _FROM_THE_PRIOR, _MOST_STATES = 24, 12, 1024
_FEW_RAYS, _MOST_CENTRES = 4, 64
_RAY_ELEMENTS = 800_000  # rays at once times their length, which bounds the memory


def holds_everywhere(density: LogDensity, law: Law, seed: int, thorough: bool) -> bool:
    """Unless `thorough`, it looks for no spikes, and for edges along a few elements only."""
    bulk = Bulk(density, seed)
    prober = Prober(bulk, law)
    if not density.dimension and (states := density.all_states(_MOST_STATES)) is not None:
        return _same_masses(prober.at(states), law)
    if density.point_masses or (law.is_function and not law.up_to_constant):
        return False  # its mass must be measured

    rng = bulk.rng("identity")
    bulk.typical = law.sample(_NEAR, rng) or _around_the_start(density, rng)
    near = prober.at(_ordinary(points.flatten(bulk.typical, density.shapes)))
    usual = near[near.shared]
    if len(usual.x) < _NEAR // 2:
        return False
    middle = np.argsort(usual.logp)[len(usual.x) // 2]
    top, constant = usual.logp[middle], np.median(usual.logp - usual.logq)

    def holds(at: Probed) -> bool:
        logp, logq = np.fmax(at.logp, -np.inf), np.fmax(at.logq + constant, -np.inf)
        depth = top - np.maximum(logp, logq)
        error = abs(logp - logq)
        if not density.dimension:  # each state stands only for its own mass
            error = np.minimum(error, 1) * np.exp(-np.maximum(depth, 0))
        fine = (error <= FLOOR + TWO_ROUTES * abs(depth)) & (depth > -np.inf) | (depth == np.inf)
        if law.is_function:  # it may overflow far out, and is read on the prior's support
            fine |= ~np.isfinite(logq) & (top - logp > DEEPEST_EDGE) & (logp > -np.inf)
            if (outside := ~fine & (logp == -np.inf)).any():
                fine[outside] = ~(density.log_prior(prober.point(at.x[outside])) > -np.inf)
        return bool(fine.all())

    if not holds(near) or not holds(prober.at(_far_afield(prober, usual.x, rng, thorough))):
        return False
    count = MOST_RAYS if thorough else _FEW_RAYS
    batches = batched(range(count), max(1, _RAY_ELEMENTS // len(prober.tied)))
    return all(
        holds(prober.along_axes(usual.x[middle], lambda at: at.shared, len(batch)))
        for batch in batches
    )


def _same_masses(states: Probed, law: Law) -> bool:
    logp, logq = np.fmax(states.logp, -np.inf), np.fmax(states.logq, -np.inf)
    claimed = np.exp(logq - logsumexp(logq) if law.up_to_constant else logq)
    return bool(np.sum(abs(np.exp(logp - logsumexp(logp)) - claimed)) <= FLOOR)


def _around_the_start(density: LogDensity, rng: np.random.Generator) -> dict[str, Floats]:
    z, state = density.unconstrain(density.start)
    offsets = np.geomspace(1e-3, 1, _NEAR)[:, None] * rng.standard_normal((_NEAR, z.shape[1]))
    others = density.unconstrain(density.prior_points(_NEAR, rng))[1]
    share = np.linspace(0, 1, _NEAR)[:, None] ** 2
    return density.constrain(z + offsets, np.where(rng.random(others.shape) < share, others, state))


def _far_afield(prober: Prober, usual: Floats, rng: np.random.Generator, thorough: bool) -> Floats:
    """The tails; and places that owe nothing to the claim, where it may have missed a mode."""
    density = prober.density
    z, state = density.unconstrain(prober.point(usual))
    stretched = z + np.geomspace(0.5, 6, len(z))[:, None] * (z - np.roll(z, 1, axis=0))
    sides = [density.constrain(stretched, state), density.prior_points(_FROM_THE_PRIOR, rng)]
    if thorough:  # a spike sits on one of the model's numbers
        typical = prober.point(usual[:1])
        numbers = np.union1d(constants(density), density.component_centres(typical)[:_MOST_CENTRES])
        sides.append(density.constrain(*at_constants(density, typical, numbers)))
    rows = [points.flatten(side, density.shapes) for side in (*sides, density.start)]
    mirrored = np.where(prober.discrete | prober.tied, usual[:2], -usual[:2])
    x = _ordinary(np.vstack([*rows, mirrored, *prober.claimed_tails(usual[:1])]))
    x += prober.nudge(x)  # a bound may be open or closed
    return x[~np.any(x[:, prober.tied] == 0, axis=1)]  # a simplex cannot be nudged off its bound


def _ordinary(x: Floats) -> Floats:
    return x[np.all((abs(x) < EXTREME) & ((abs(x) > 1 / EXTREME) | (x == 0)), axis=1)]
