"""Population Monte Carlo (Cappé et al. 2008): refit each part of a proposal to its weighted points.

While a few points hold all the weight, the weights are tempered, so the proposal moves in steps.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NotConverged
from bayescheck.validation.importance.proposal import LEAST_DEFENCE, Batch, Proposal, Sequences
from bayescheck.validation.importance.transport import Transport
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.search import Mode

_MOST_ROUNDS = 14
_EFFICIENT = 0.8  # the share of its points that count, at which a proposal is left as it is
_LEAST_SHARE = 3e-3
_CHECKED = 16  # of the heaviest points, for rounding


def log_weights(density: LogDensity, batch: Batch) -> Floats:
    """Far out, cancellation can raise a density by hundreds of nats. Such points get no weight."""
    logw = np.fmax(density.logp_at(batch.z) - batch.logq + batch.log_share, -np.inf)
    while True:
        rows = np.argsort(-logw)[:_CHECKED]
        rows = rows[logw[rows] > -np.inf]
        if not len(rows):
            raise NotConverged("no point of the proposal has a density that can be computed")
        noisy = ~(density.rounding_at(batch.z[rows]) < 1) | (logw[rows] == np.inf)
        if not noisy.any():
            return logw
        logw[rows[noisy]] = -np.inf


def effective_size(logw: Floats) -> float:
    weights = softmax(logw)
    return float(1 / (weights @ weights))


def around(modes: list[Mode]) -> Proposal:
    shares = softmax([mode.log_mass for mode in modes]).clip(min=0.1 / len(modes))
    transports = [Transport.around(m.centre, m.axes * (1 if m.smooth else 2)) for m in modes]
    return Proposal(transports, shares / shares.sum())


def adapted(
    density: LogDensity, proposal: Proposal, rng: np.random.Generator
) -> tuple[Proposal, int]:
    """The most efficient of a run of refitted proposals, and the evaluations that they took."""
    count = 2 ** int(np.ceil(np.log2(200 * density.dimension)))
    best, most, evaluations, stalled = proposal, 0.0, 0, 0
    fewest_steps = 1 if len(proposal.transports) == 1 else 3  # a light part is slow to show
    for step in range(_MOST_ROUNDS):
        batch = Sequences(proposal, 1, rng, fewest=1 / 2).next(count)
        logw, evaluations = log_weights(density, batch), evaluations + len(batch.z)
        log_mass = logsumexp(logw) - np.log(count)
        efficiency = float(1 / (softmax(logw) @ np.exp(logw - batch.log_share - log_mass)))
        stalled = 0 if efficiency > 1.1 * most or most < 0.05 else stalled + 1
        if efficiency > 0.9 * most:
            best, most = proposal, max(most, efficiency)
        if step >= fewest_steps and (stalled > 1 or most > _EFFICIENT):
            break
        proposal = refitted(proposal, batch, logw)
    return best, evaluations


def for_the_underrated(z: Floats, log_ratios: Floats) -> Transport | None:
    """A new part, for the points that a proposal most underrates: a shoulder, or a side valley."""
    rows = np.argsort(-log_ratios)[: 2 * _fewest(z)]
    return _tempered_fit(z[rows], np.zeros(len(rows)), 2 * log_ratios[rows])


def _fewest(z: Floats) -> int:
    """The points that must count, for a transport to be fitted."""
    return int(12 * z.shape[1] + 50)


def refitted(proposal: Proposal, batch: Batch, logw: Floats) -> Proposal:
    """One step of expectation and maximisation."""
    rows = np.flatnonzero(logw > -np.inf)
    z, logw, terms = batch.z[rows], logw[rows], proposal.log_terms(batch.z[rows])
    terms, needed = terms[:-1], float(softmax(logw) @ np.exp(terms[-1] - batch.logq[rows]))
    defence = (
        needed * min(needed / proposal.defence, 2) ** 2
    )  # a longer step, since it starts small
    owned = np.fmax(logw + terms - logsumexp(terms, axis=0), -np.inf)
    as_drawn = terms - batch.logq[rows] + batch.log_share[rows]
    transports = [
        _tempered_fit(z, start, goal) or part
        for part, start, goal in zip(proposal.transports, as_drawn, owned, strict=True)
    ]
    shares = softmax(logsumexp(owned, axis=1)).clip(min=_LEAST_SHARE)
    return Proposal(transports, shares / shares.sum(), min(max(defence, LEAST_DEFENCE), 1 / 8))


def _tempered_fit(z: Floats, start: Floats, goal: Floats) -> Transport | None:
    """To log weights as far from `start` towards `goal` as leaves enough points that count."""
    rows = np.isfinite(start + goal)
    z, start, goal, least = z[rows], start[rows], goal[rows], _fewest(z)

    def spare(log_power: float) -> float:
        return effective_size(start + np.exp(log_power) * (goal - start)) - least

    if len(z) < least or (spare(0) < 0 and spare(-30) < 0):
        return None
    power = 1 if spare(0) >= 0 else np.exp(brentq(spare, -30, 0, xtol=0.05))
    weights = softmax(start + power * (goal - start))
    rows = weights > 1e-6 * weights.max()
    return Transport.fit(z[rows], weights[rows])
