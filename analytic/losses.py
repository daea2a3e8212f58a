"""Bayes estimators: the value of least posterior expected loss."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

from bayescheck.analytic.frozen import one_number
from bayescheck.analytic.posterior import Marginal, Posterior
from bayescheck.inputs.arrays import Floats, nonnegative
from bayescheck.inputs.errors import InputError, NotConverged

type Loss = str | Callable[[Floats, Floats], Floats]

_MINIMISERS = {"squared": "mean", "absolute": "median", "zero-one": "mode"}


def bayes_estimate(posterior: Posterior | Marginal, loss: Loss = "squared") -> Any:
    """The mean for "squared" loss, the median for "absolute" and the mode for "zero-one".

    For a function `loss(estimate, theta)`, the minimum is searched for numerically.

    `posterior` is a whole posterior or one of its marginals.

    >>> print(analytic.bayes_estimate(analytic.BetaBernoulli(9, 3), "zero-one"))
    0.8
    """
    from scipy.optimize import minimize_scalar

    if not callable(loss):
        return getattr(posterior, _MINIMISERS[_known(loss)])()
    law = _one_law(posterior)
    grid = np.unique(law.ppf(expit(np.linspace(-16, 16, 65))))
    best = int(np.argmin([expected_loss(law, estimate, loss) for estimate in grid]))
    if best in (0, grid.size - 1):
        raise NotConverged(f"the expected loss is still falling at {grid[best]:g}, in the far tail")
    low, high = grid[best - 1], grid[best + 1]
    found = minimize_scalar(
        lambda share: expected_loss(law, low + share * (high - low), loss),
        bounds=(0, 1),
        options={"xatol": 1e-8},
    )
    return float(low + found.x * (high - low))


def expected_loss(
    posterior: Posterior | Marginal, estimate: float, loss: Loss = "squared", *, within: float = 0
) -> float:
    """The posterior average of the loss. "zero-one" forgives errors up to `within`.

    `estimate` is the value chosen. `posterior` and `loss` are as for `bayes_estimate`.

    >>> print(round(analytic.expected_loss(analytic.GammaPoisson(8, 2), 3), 6))
    3.0
    """
    from scipy.integrate import tanhsinh

    law, estimate = _one_law(posterior), one_number(estimate, "estimate")
    if not callable(loss) and _known(loss) == "zero-one":
        within = one_number(within, "within", nonnegative)
        return float(1 - law.cdf(estimate + within) + law.cdf(estimate - within))
    if loss == "squared":
        return float(law.sd() ** 2 + (law.mean() - estimate) ** 2)
    if loss == "absolute" and np.isinf(law.mean()):
        return np.inf

    cost = loss if callable(loss) else lambda estimate, theta: np.abs(estimate - theta)
    # Losses have their kink where θ meets the estimate, so each side is its own integral.
    kink = float(np.clip(law.cdf(estimate), 1e-9, 1 - 1e-9))
    sides = tanhsinh(lambda u: cost(np.asarray(estimate), law.ppf(u)), [0, kink], [kink, 1])
    total = float(sides.integral.sum())
    if not sides.error.sum() <= 1e-6 * np.abs(sides.integral).sum():
        raise NotConverged("the expected loss is infinite, or the loss jumps away from θ")
    return total


def _known(loss: str) -> str:
    if loss not in _MINIMISERS:
        raise InputError(f"loss is {loss!r}, but must be {', '.join(_MINIMISERS)} or a function")
    return loss


def _one_law(posterior: Posterior | Marginal) -> Marginal:
    laws = list(posterior.marginals.values()) if isinstance(posterior, Posterior) else [posterior]
    law = laws[0]
    if len(laws) > 1 or not isinstance(law, Marginal) or law.discrete or np.ndim(law.median()):
        raise InputError("this needs the posterior of one continuous number, as in posterior[name]")
    return law
