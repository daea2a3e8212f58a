"""How much a slip matters: how far it moves a mean or an sd, in posterior sds."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from bayescheck.analytic.distributions.numerical import centre_and_spread
from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import costs, points
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.model.density import Density
from bayescheck.validation.results.wording import brief
from bayescheck.validation.witnesses.witness import Inquiry

_DRAWS = 2000
_METROPOLIS_STEPS = 40
_CERTAIN = 1e-13  # an sd below this share of the mean is rounding

type Moments = tuple[Floats, Floats]


class Shift(NamedTuple):
    size: float
    message: str


def lacks_moments(*marginals: Marginal) -> bool:
    return not all(np.isfinite(law.sd()).all() for law in marginals)


def between_marginals(claimed: Mapping[str, Marginal], implied: Any) -> Shift:
    shifts = []
    for name, law in claimed.items():
        robust, true = lacks_moments(law, implied[name]), implied[name]
        labels = points.labels({name: np.shape(true.mean())})
        moments = centre_and_spread(law, robust), centre_and_spread(true, robust)
        shift = _shift(labels, *moments, words=("median", "spread") if robust else None)
        if len(claimed) < 3 and np.ndim(true.mean()) < 2 and not true.discrete:  # else too dear
            ends = abs(np.subtract(law.interval(), true.interval()) / moments[1][1])
            if ends.max() > max(5 * shift.size, 1e-9):  # the slip is in the tails
                label, size = labels[ends.argmax() % len(labels)], float(ends.max())
                moved = f"an end of the 95% interval of {label} by {brief(size)} posterior sds"
                shift = Shift(size, f"The slip moves {moved}.")
        shifts.append(shift)
    return max(shifts)


def by_reweighting(inquiry: Inquiry, law: Law, implied: Any) -> Shift | None:
    """From draws of one side, weighted into the other. Sharing them keeps a small shift's digits.

    With no exact posterior, the Gaussian at the model's peak stands in for it.
    """
    density, rng, mode = inquiry.density, inquiry.reference.rng("shift"), inquiry.reference.modes[0]
    count = costs.affordable(costs.REWEIGHTING, density.size, 200, _DRAWS)
    if implied:
        of_model = implied.joint_sample(count, rng)
    else:
        offsets = rng.standard_normal((count, density.dimension))
        z = mode.at(offsets)
        of_model = density.constrain(z, _varied_states(density, z, mode.state, rng))
    of_claim, labels = law.sample(count, rng), points.labels(density.shapes)

    def moments(draws: Point, weights: Floats | None = None) -> Moments:
        x = points.flatten(draws, density.shapes)
        mean = np.average(x, axis=0, weights=weights)
        return mean, np.sqrt(np.average((x - mean) ** 2, axis=0, weights=weights))

    def weights(draws: Point, sign: int) -> Floats:
        log_ratio = sign * (law.logpdf(draws) - density.logp(draws))
        return softmax(np.nan_to_num(log_ratio, nan=-1e300, posinf=-1e300, neginf=-1e300))

    def enough(weights: Floats) -> bool:
        return bool(0.1 * count < 1 / np.sum(weights**2) and weights.max() > 1 / count)

    to_claim = weights(of_model, 1)

    def estimates() -> Iterator[tuple[Moments, Moments]]:
        if of_claim and enough(to_model := weights(of_claim, -1)):
            yield moments(of_claim), moments(of_claim, to_model)
            if not implied:
                return
        if enough(to_claim):
            yield moments(of_model, to_claim), moments(of_model)

    if found := [_shift(labels, *pair, hedge="about ") for pair in estimates()]:
        return max(found) if max(found).size else None  # the draws may all have missed the slip
    if of_claim:
        return _shift(labels, moments(of_claim), moments(of_model), hedge="about ")
    if to_claim.max() == to_claim.min():  # the claim rules out every draw
        return None
    mean, (_, sd) = moments(of_model, to_claim)[0], moments(of_model)
    return _shift(labels, (mean, sd), moments(of_model), hedge="at least ")


def _varied_states(density: Density, z: Floats, state: Floats, rng: np.random.Generator) -> Floats:
    """Discrete values for each row of `z`, by a few Metropolis steps from the peak's own."""
    states, rows = np.tile(state, (len(z), 1)), np.arange(len(z))
    if not state.size:
        return states
    seen = np.vstack([state, density.unconstrain(density.prior_points(64, rng))[1]])
    logp = density.logp_at(z, states)
    for _ in range(_METROPOLIS_STEPS):
        moved = states.copy()
        moved[rows, rng.integers(state.size, size=len(z))] += rng.choice([-1, 1], len(z))
        moved = moved.clip(seen.min(axis=0), seen.max(axis=0))
        proposed = density.logp_at(z, moved)
        accepted = np.log(rng.random(len(z))) < proposed - logp
        states[accepted], logp[accepted] = moved[accepted], proposed[accepted]
    return states


def _shift(
    labels: list[str],
    claimed: Moments,
    implied: Moments,
    words: tuple[str, str] | None = None,
    hedge: str = "",
) -> Shift:
    # A label that is certain has no sd, so it is measured in steps. A moment that overflowed
    # measures nothing.
    unit = np.where(implied[1] > _CERTAIN * abs(implied[0]), implied[1], 1)
    moved, widened = (
        np.nan_to_num(np.ravel((mine - true) / unit), posinf=0, neginf=0)
        for mine, true in zip(claimed, implied, strict=True)
    )
    i = np.argmax(np.maximum(abs(moved), abs(widened)))
    size, (centre, spread) = max(abs(moved[i]), abs(widened[i])), words or ("mean", "sd")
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
