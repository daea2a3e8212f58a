"""Models of positive measurements. Each observes `y`; leading axes are independent groups."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from bayescheck.inputs.arrays import nonnegative, positive, require
from bayescheck.inputs.observations import at_least, censored_waits
from bayescheck.models.priors import Prior, known, new_model, observed, parameter, shape_of, support


def exponential(data: ArrayLike, *, prior: Prior, censored: ArrayLike = False) -> pm.Model:
    """lam ~ prior; y ~ Exponential(lam). A censored wait is known only to exceed its y.

    `data` holds the waits. `censored` is true for each one that was cut short.

    >>> models.exponential([1.5, 4], prior=pm.Gamma.dist(2, 3), censored=[0, 1]).free_RVs
    [lam]
    """
    y, cut_short = censored_waits(data, censored)
    with new_model() as model:
        lam = parameter("lam", prior, y, 0)
        if cut_short.any():
            limit = pt.constant(np.where(cut_short, y, np.inf), "limit")
            pm.Censored("y", pm.Exponential.dist(lam), upper=limit, observed=observed(y, lam))
        else:
            pm.Exponential("y", lam, observed=observed(y, lam))
    return model


def uniform(data: ArrayLike, *, prior: Prior) -> pm.Model:
    """theta ~ prior; y ~ Uniform(0, theta).

    theta is sampled above the largest observation, since NUTS diverges at a cliff in the density.

    `data` holds the observations y.

    >>> models.uniform([1.5, 4], prior=pm.Pareto.dist(3, 2)).free_RVs
    [theta]
    """
    y = np.atleast_1d(nonnegative(data))
    shape_of(prior, "theta")
    largest = np.expand_dims(support(prior)[1], -1)
    require(y < largest, y, "data", "below the largest theta that the prior allows")
    with new_model() as model:
        theta = parameter("theta", prior, y, y.max(-1, initial=0))
        pm.Uniform("y", 0.0, theta, observed=observed(y, theta))
    return model


def gamma(data: ArrayLike, *, data_shape: ArrayLike, prior: Prior) -> pm.Model:
    """lam ~ prior; y ~ Gamma(data_shape, rate lam).

    `data` holds positive numbers.

    >>> models.gamma([1.5, 2], data_shape=4, prior=pm.Gamma.dist(2, 3)).free_RVs
    [lam]
    """
    y, shape = positive(data), known(positive(data_shape, "data_shape"), "data_shape")
    with new_model() as model:
        lam = parameter("lam", prior, observed(y, shape), 0)
        pm.Gamma("y", shape, lam, observed=observed(y, lam))
    return model


def inverse_gamma(data: ArrayLike, *, data_shape: ArrayLike, prior: Prior) -> pm.Model:
    """scale ~ prior; y ~ InverseGamma(data_shape, scale).

    `data` holds positive numbers.

    >>> models.inverse_gamma([0.5, 2], data_shape=4, prior=pm.Gamma.dist(2, 3)).free_RVs
    [scale]
    """
    y, shape = positive(data), known(positive(data_shape, "data_shape"), "data_shape")
    with new_model() as model:
        scale = parameter("scale", prior, observed(y, shape), 0)
        pm.InverseGamma("y", shape, scale, observed=observed(y, scale))
    return model


def pareto(data: ArrayLike, *, minimum: ArrayLike, prior: Prior) -> pm.Model:
    """alpha ~ prior; y ~ Pareto(alpha, minimum).

    `data` holds numbers no smaller than `minimum`.

    >>> models.pareto([6, 10], minimum=5, prior=pm.Gamma.dist(2, 3)).free_RVs
    [alpha]
    """
    least = known(positive(minimum, "minimum"), "minimum")
    y = at_least(data, least.data)
    with new_model() as model:
        alpha = parameter("alpha", prior, observed(y, least), 0)
        pm.Pareto("y", alpha, least, observed=observed(y, alpha))
    return model


def weibull(data: ArrayLike, *, power: ArrayLike, prior: Prior) -> pm.Model:
    """theta ~ prior; y ~ Weibull(power, with scale theta^(1/power)).

    `data` holds positive numbers.

    >>> models.weibull([2, 3], power=2, prior=pm.InverseGamma.dist(3, 4)).free_RVs
    [theta]
    """
    y, k = positive(data), known(positive(power, "power"), "power")
    with new_model() as model:
        theta = parameter("theta", prior, observed(y, k), 0)
        pm.Weibull("y", k, theta ** (1 / k), observed=observed(y, theta))
    return model
