"""How far a claimed distribution is from the posterior, where the user allows it to differ.

Draws from both are pooled, and weighted into each side as in bridge sampling. The two sides then
share their Monte Carlo error, so that even a small difference is known to a few percent of itself.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logsumexp, stdtrit

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.claims.parts import Part
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.tolerances import FALSE_ALARM_BUDGET, LEAST_WEIGHTED_ESS, SURELY

POOLED, _BATCHES = 8000, 20
_CUTS = np.array([-2, -1, 0, 1, 2])  # in sds, at which the CDFs are compared


def bridge_weights(log_ratio: Floats, from_model: int) -> tuple[Floats, Floats, float]:
    """Weights of pooled draws under the claim and under the posterior (Meng and Wong, 1996).

    `log_ratio` is log claim − log joint at each draw. The first `from_model` are the posterior's,
    and any others the claim's. The last result is the log of the ratio of the two total masses.
    """
    log_ratio = np.nan_to_num(log_ratio, nan=0, posinf=1e12, neginf=-1e12)
    from_claim = len(log_ratio) - from_model
    if not from_claim:
        shift = logsumexp(log_ratio) - np.log(from_model)
        return np.exp(log_ratio - shift) + 1e-300, np.ones(from_model), shift
    margin = np.log(len(log_ratio))
    ends = log_ratio.min() - margin, log_ratio.max() + margin
    shift = brentq(lambda c: expit(log_ratio - c).sum() - from_claim, *ends, maxiter=500)
    of_claim, of_model = expit(log_ratio - shift), expit(shift - log_ratio)
    return of_claim, of_model, shift + np.log(from_claim / from_model)


def approximation(
    tolerance: float, part: Part, labels: list[str], x: Floats, log_ratio: Floats
) -> tuple[Finding[Part], float]:
    """The finding on every mean, sd, CDF and correlation, and log joint − log claim on average.

    `x` has `POOLED` rows from the posterior, and then perhaps as many from the claim.
    """
    of_claim, of_model, shift = bridge_weights(log_ratio, POOLED)
    u = (x - x[:POOLED].mean(axis=0)) / np.where(np.ptp(x[:POOLED], 0), x[:POOLED].std(axis=0), 1)

    batch = np.arange(len(x)) % POOLED * _BATCHES // POOLED
    total, squares = np.zeros((2, 1))
    for rows in (batch == b for b in range(_BATCHES)):
        gaps = _summaries(u[rows], of_claim[rows]) - _summaries(u[rows], of_model[rows])
        total, squares = total + gaps, squares + gaps**2
    gap = abs(total) / _BATCHES
    error = np.sqrt(np.maximum(squares / _BATCHES - gap**2, 0) / (_BATCHES - 1))

    worst = int(np.argmax(gap))
    name = next(n for i, n in enumerate(_names(labels)) if i == worst)
    message = f"{name} is off by {gap[worst]:.2g}"
    threshold = -stdtrit(_BATCHES - 1, FALSE_ALARM_BUDGET / 2 / len(gap))
    effective = of_claim.sum() ** 2 / np.sum(of_claim**2) / POOLED
    trusted = effective > LEAST_WEIGHTED_ESS
    if np.max(gap - threshold * error) > tolerance and (trusted or len(labels) <= 3):
        verdict, message = Verdict.DISAGREES, f"{message}, more than the {tolerance:g} allowed"
    elif np.max(gap + SURELY * error) <= tolerance and trusted:
        verdict, message = Verdict.AGREES, f"at worst, {message}"
    else:
        verdict, message = Verdict.INCONCLUSIVE, f"{message}, too near {tolerance:g} to tell"
    numbers = float(gap[worst]), tolerance, threshold * float(error[worst])
    veto = verdict is Verdict.INCONCLUSIVE
    return Finding(part, verdict, message, *numbers, "sd", veto=veto), -float(shift)


def _summaries(u: Floats, weights: Floats) -> Floats:
    weights = weights / weights.sum()
    mean = weights @ u
    covariance = (u - mean).T * weights @ (u - mean)
    sd = np.sqrt(np.diag(covariance))
    correlation = np.nan_to_num(covariance / np.outer(sd, sd))[np.triu_indices(len(sd), 1)]
    return np.concatenate([mean, sd, *(weights @ (u <= cut) for cut in _CUTS), correlation])


def _names(labels: list[str]) -> Iterator[str]:
    """Those of the `_summaries`."""
    for statistic in ("the mean of {}, in sds,", "the sd of {}, in sds,"):
        yield from map(statistic.format, labels)
    for _ in _CUTS:
        yield from map("the CDF of {}".format, labels)
    for i, label in enumerate(labels):
        yield from (f"the correlation of {label} and {other}" for other in labels[i + 1 :])
