"""How much a slip matters: how far it moves a mean or an sd, in posterior sds.

Medians and quantiles stand in where moments are infinite, and the 95% interval if the slip is in
the tails. Without marginals on both sides, up to 2,000 draws of each are pooled and reweighted;
with no reference, the Gaussian at the model's mode stands in for the posterior.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayescheck.analytic.curvature import metropolis
from bayescheck.analytic.distributions.numerical import centre_and_spread
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import costs, points
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.compare.approximation import bridge_weights
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.search import logp_by_state
from bayescheck.validation.results.wording import brief
from bayescheck.validation.witnesses.witness import Inquiry

_LEAST_DRAWS, _MOST_DRAWS = 200, 2000
_LEAST_ESS = 0.1  # as a share of the draws, for weights to give an sd
_METROPOLIS_STEPS = 40
_CERTAIN = 1e-13  # an sd below this share of the mean is rounding

type Moments = tuple[Floats, Floats]


class Shift(NamedTuple):
    size: float
    message: str


def comparable_moments(one: Marginal, other: Marginal) -> tuple[tuple[str, str], Moments, Moments]:
    """The names and values of a centre and a spread that both have."""
    robust = not all(np.isfinite(law.sd()).all() for law in (one, other))
    words = ("median", "spread") if robust else ("mean", "sd")
    return words, centre_and_spread(one, robust), centre_and_spread(other, robust)


def between_marginals(claimed: Mapping[str, Marginal], implied: Any) -> Shift:
    shifts = []
    for name, law in claimed.items():
        true = implied[name]
        labels = points.labels({name: np.shape(true.mean())})
        words, of_claim, of_model = comparable_moments(law, true)
        shift = _shift(labels, of_claim, of_model, words)
        if len(claimed) < 3 and np.ndim(true.mean()) < 2 and not true.discrete:  # else too costly
            ends = abs(np.subtract(law.interval(), true.interval()) / of_model[1])
            if ends.max() > max(5 * shift.size, 1e-9):  # the slip is in the tails
                label, size = labels[ends.argmax() % len(labels)], float(ends.max())
                moved = f"an end of the 95% interval of {label} by {brief(size)} posterior sds"
                shift = Shift(size, f"The slip moves {moved}.")
        shifts.append(shift)
    return max(shifts)


def by_reweighting(inquiry: Inquiry, law: Law, implied: Any) -> Shift | None:
    """From draws of both sides, pooled and weighted into each, so that a small shift has digits.

    With no exact posterior, the normal approximation at the model's mode stands in for it.
    """
    density, rng, mode = inquiry.density, inquiry.reference.rng("shift"), inquiry.reference.modes[0]
    count = costs.affordable(costs.REWEIGHTING, density.size, _LEAST_DRAWS, _MOST_DRAWS)
    if implied:
        draws = implied.joint_sample(count, rng)
    else:
        z = mode.at(rng.standard_normal((count, density.dimension)))
        draws = density.constrain(z, _varied_states(density, z, mode.state, rng))
    draws = points.take(draws, np.isfinite(density.logp(draws)))  # the stand-in may cross a bound
    if not (count := points.count(draws)):
        return None
    pooled = points.join(filter(None, [draws, law.sample(count, rng)]))
    log_ratio = np.fmax(law.logpdf(pooled), -np.inf) - density.logp(pooled)
    of_claim, of_model, _ = bridge_weights(log_ratio, count)

    x = points.flatten(pooled, density.shapes)
    claimed, true, hedge = _moments(x, of_claim), _moments(x, of_model), "about "
    if len(x) == count and of_claim.sum() ** 2 < _LEAST_ESS * count * np.sum(of_claim**2):
        # The claim lies beyond the draws, so its mean is only bounded and its sd is unknown.
        claimed, hedge = (claimed[0], true[1]), "at least "
    found = _shift(points.labels(density.shapes), claimed, true, ("mean", "sd"), hedge)
    return found if found.size else None  # the draws may all have missed the slip


def _moments(x: Floats, weights: Floats) -> Moments:
    mean = np.average(x, axis=0, weights=weights)
    return mean, np.sqrt(np.average((x - mean) ** 2, axis=0, weights=weights))


def _varied_states(
    density: LogDensity, z: Floats, state: Floats, rng: np.random.Generator
) -> Floats:
    """Discrete values for each row of `z`, by a few Metropolis steps from the mode's own."""
    states = np.tile(state, (len(z), 1))
    if not state.size:
        return states
    steps = np.vstack([np.eye(state.size), -np.eye(state.size)])
    moves = (rng.choice(steps, len(z)) for _ in range(_METROPOLIS_STEPS))
    return metropolis(partial(logp_by_state, density, z), states, moves, rng)


def _shift(
    labels: list[str], claimed: Moments, implied: Moments, words: tuple[str, str], hedge: str = ""
) -> Shift:
    # A discrete variable with no sd is measured in steps. Moments that overflowed are ignored.
    unit = np.where(implied[1] > _CERTAIN * abs(implied[0]), implied[1], 1)
    moved, widened = (
        np.nan_to_num(np.ravel((mine - true) / unit), posinf=0, neginf=0)
        for mine, true in zip(claimed, implied, strict=True)
    )
    i = np.argmax(np.maximum(abs(moved), abs(widened)))
    size, (centre, spread) = max(abs(moved[i]), abs(widened[i])), words
    effects = [
        f"moves the {centre} of {labels[i]} by {hedge}{brief(abs(moved[i]))} posterior sds",
        f"makes its {spread} {hedge}{brief(100 * abs(widened[i]))}% too "
        + ("large" if widened[i] > 0 else "small"),
    ]
    if size < 1e-11:
        return Shift(0.0, "The slip leaves every mean and sd as it should be.")
    negligible = size * (0.1 if hedge else 1e-3)
    if abs(widened[i]) < negligible:
        effects.pop()
    elif abs(moved[i]) < negligible:
        effects[0] = f"leaves the {centre} of {labels[i]} about right"
    return Shift(float(size), f"The slip {' and '.join(effects)}.")
