"""What naive Bayes keeps of its training data, and the default prior that follows from it.

For feature d of every class, variance ~ InverseGamma(a, a v_d) and mean ~ Normal(m_d, variance/κ).
m_d is the feature's overall mean. v_d is its pooled variance within classes, with the overall
variance as one more degree of freedom; the two are averaged geometrically, so that distant classes
do not inflate it. κ and a maximise the evidence under Normal(0, 2²) priors on ln κ and ln(a − 1).

a stays above 1, because tied values such as blank pixels would drive it to 0, and below 1 +
examples/2, because v_d is known no better than that.
"""

from functools import reduce
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, gammaln

from bayescheck.analytic.normal import NormalInverseGamma, NormalStatistics
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.labels import Codes
from bayescheck.inputs.threads import turn

# The sd of a normal prior on each log strength. It keeps the maximum finite where the evidence
# is flat or rises for ever, as it does with one example a class.
LOG_STRENGTH_SD = 2.0


def class_statistics(X: Floats, y: Codes, classes: int, weights: Floats) -> NormalStatistics:
    """A row for each class and a column for each feature; the weight is one column."""
    from bayescheck.analytic.naive_bayes_kernels import running_moments

    weight, mean, squares = running_moments(X, y, classes, np.array(weights))
    return NormalStatistics(weight[:, None], mean, squares)


def pooled(by_class: NormalStatistics) -> NormalStatistics:
    """The statistics of each feature over all classes."""
    overall = reduce(
        NormalStatistics.merge, map(NormalStatistics._make, zip(*by_class, strict=True))
    )
    level = abs(by_class.mean).max(0)
    underflows = (level > 0) & (level < 1e-125) & (overall.squares < 1e-290)
    lost = underflows | ~np.isfinite(overall.squares)
    if lost.any():
        raise InputError(
            f"the variance of column {lost.argmax()} of X is beyond floating point: "
            "rescale it to a spread between 1e-140 and 1e140"
        )
    return overall


def varies(statistics: NormalStatistics) -> Any:
    """Whether the values differ by more than their rounding."""
    weight, mean, squares = statistics
    return np.sqrt(squares) > 2 * np.finfo(float).eps * abs(mean) * np.sqrt(weight)


def default_prior(by_class: NormalStatistics, overall: NormalStatistics) -> NormalInverseGamma:
    """Centred on each feature's own mean and spread, and as strong as the evidence favours.

    A constant feature has no spread: it is given variance 1, and no say in the strengths.
    """
    used = varies(overall)
    typical = _typical_variance(by_class, overall, used)
    n, mean, squares = by_class
    gaps = np.where(n > 0, mean - overall.mean, 0)
    kappa, shape = _strengths(
        n[:, 0],
        half_squares=(squares / (2 * typical)).compress(used, axis=1),
        half_gaps=(gaps**2 / (2 * typical)).compress(used, axis=1),
    )
    return NormalInverseGamma(overall.mean, kappa, shape, shape * typical)


def _typical_variance(by_class: NormalStatistics, overall: NormalStatistics, used: Any) -> Floats:
    """The variance within classes, with the overall variance counted as one more degree of freedom.

    Their mean is geometric, so that classes which lie far apart do not inflate it.
    """
    df = np.maximum(by_class.weight - 1, 0).sum()
    total = np.where(used, overall.squares / overall.weight, 1)
    within = np.where(varies(by_class), by_class.squares, 0).sum(0) / (df or 1)
    share = np.where(within > 0, within / total, 1 / (df + 1))
    return np.where(used, total * share ** (df / (df + 1)), 1)


@turn()
def _strengths(n: Floats, half_squares: Floats, half_gaps: Floats) -> tuple[float, float]:
    """The kappa and shape, shared by all classes and features, that maximise the evidence.

    The statistics are in units of the typical variance, so the prior's scale equals its shape.
    Shape stays above 1. Tied values, such as blank pixels, would otherwise drive it to 0, and
    their class's density to a spike. It exceeds 1 by at most half the number of examples, because
    the typical variance is known no better than that.
    """
    from bayescheck.analytic.naive_bayes_kernels import sums_of_scales

    features = half_squares.shape[1]
    cells = max(np.count_nonzero(n) * features, 1)

    def loss_and_slope(logs: Floats) -> tuple[float, Floats]:
        kappa, a = np.exp(logs[0]), 1 + np.exp(logs[1])
        learnt, a_n = n / (kappa + n), a + n / 2
        # The posterior's scale is a·b.
        log_b, inverse_b, gaps_over_b = sums_of_scales(half_squares, half_gaps, kappa * learnt, a)

        constant = gammaln(a_n) - gammaln(a) - n / 2 * np.log(a) - np.log1p(n / kappa) / 2
        evidence = features * constant - a_n * log_b
        by_kappa = features * learnt / (2 * kappa) - a_n / a * learnt**2 * gaps_over_b
        by_a = features * (digamma(a_n) - digamma(a) + 1) - log_b - a_n / a * inverse_b

        slope = np.array([by_kappa.sum(), by_a.sum()]) * np.exp(logs) - logs / LOG_STRENGTH_SD**2
        return (logs @ logs / (2 * LOG_STRENGTH_SD**2) - evidence.sum()) / cells, -slope / cells

    best = minimize(
        loss_and_slope,
        np.zeros(2),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-100, 25), (-25, np.log(max(n.sum() / 2, 1)))],
        options={"ftol": 0, "gtol": 1e-6},
    )
    return np.exp(best.x[0]), 1 + np.exp(best.x[1])
