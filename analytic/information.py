"""Fisher information, the Cramér–Rao bound and the MLE's normal limit, for any SciPy family.

A `family` maps parameters to the law of one observation: `lambda rate: stats.expon(scale=1/rate)`.
With several parameters, `theta` is a list of its arguments and the results are matrices.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic.frozen import Frozen, frozen, one_number, subdivided
from bayescheck.inputs.arrays import Floats, finite, whole_number
from bayescheck.inputs.errors import InputError, NotConverged

type Parametrised = Callable[..., Any]

# The change in log density over one step, which balances truncation against rounding.
_CHANGE = 1e-5


def fisher_information(family: Parametrised, theta: ArrayLike, n: int = 1) -> Floats:
    """The covariance of the score of n observations, by quadrature.

    `family` maps the parameter `theta` to the SciPy distribution of one observation. With several
    parameters, `theta` lists its arguments and the result is a matrix.

    >>> print(analytic.fisher_information(stats.poisson, 4, n=10).round(6))
    2.5
    """
    theta, n = finite(theta, "theta"), whole_number(n, "n", 1)
    if theta.ndim > 1 or not theta.size:
        raise InputError(f"theta has shape {theta.shape}, but must be a number or a list of them")
    point = np.atleast_1d(theta)
    law = frozen(family(*point), "family(theta)")
    x, masses = law.atoms() if law.discrete else law.nodes(subdivided(law.landmarks(), 64))
    scores = np.array([_score(family, point, i, law, x, masses) for i in range(point.size)])
    information = scores * masses @ scores.T
    drift = np.abs(scores @ masses)
    if not np.all(drift <= 1e-4 * np.sqrt(np.diag(information))):
        raise NotConverged(
            f"the score averages {drift.max():.2g}, not 0: "
            "the family is not smooth at theta, or its tails are beyond floating point"
        )
    return n * information.reshape(theta.shape * 2)


def cramer_rao_bound(
    family: Parametrised, theta: ArrayLike, n: int = 1, *, bias_slope: float = 0
) -> Floats:
    """The least variance of an unbiased estimator, or of one whose bias has this slope in θ.

    That slope is `bias_slope`. `family`, `theta` and `n` are as for `fisher_information`.

    >>> print(analytic.cramer_rao_bound(stats.poisson, 4, n=10).round(6))
    0.4
    """
    information = fisher_information(family, theta, n)
    slope = 1 + one_number(bias_slope, "bias_slope")
    matrix = np.atleast_2d(information)
    scale = np.sqrt(np.diag(matrix))
    if not scale.all() or np.linalg.eigvalsh(matrix / np.outer(scale, scale))[0] < 1e-8:
        raise InputError("the information is singular: the data cannot tell these parameters apart")
    return slope**2 * np.linalg.inv(matrix).reshape(np.shape(information))


def mle_limit(family: Parametrised, theta: ArrayLike) -> Any:
    """The normal law that √n (MLE − θ) tends to, provided that the MLE is consistent.

    `family` and `theta` are as for `fisher_information`.

    >>> print(analytic.mle_limit(stats.poisson, 4).std().round(6))
    2.0
    """
    from scipy import stats

    covariance = cramer_rao_bound(family, theta)
    if np.ndim(covariance):
        return stats.multivariate_normal(cov=covariance)
    return stats.norm(0, np.sqrt(covariance))


def _score(
    family: Parametrised, theta: Floats, i: int, law: Frozen, x: Floats, masses: Floats
) -> Floats:
    """∂ log p(x)/∂θᵢ, by central differences with a step fitted to the law's own scale."""
    step = _CHANGE * float(abs(theta[i]) or 1)
    for _ in range(40):
        shift = np.where(np.arange(theta.size) == i, step, 0)
        low, high = theta - shift, theta + shift
        try:
            below, above = frozen(family(*low), "family"), frozen(family(*high), "family")
        except InputError:
            step /= 16
            continue
        if not np.array_equal(above.source.support(), law.source.support()):
            raise InputError(
                "the support moves with theta, so there is no Fisher information "
                "and the Cramér–Rao bound does not apply"
            )
        with np.errstate(all="ignore"):
            change = above.logpdf(x) - below.logpdf(x)
            typical = np.sqrt(masses @ change**4 / (masses @ change**2))
        if not change.any() and step >= _CHANGE:
            return change
        if high[i] > low[i] and _CHANGE / 10 < typical < _CHANGE * 10:
            return change / (high[i] - low[i])
        step *= float(np.clip(_CHANGE / typical, 1e-3, 1e3)) if change.any() else 1e3
        if np.isnan(step):
            break
    raise NotConverged(
        f"the log density has no derivative at {theta[i]:g}: is that on the parameter's boundary?"
    )
