"""Small models, written as users write them, whose posteriors are known."""

import numpy as np
import pymc as pm
from scipy import stats


def coin(alpha=7.0, beta=2.0, data=(1, 0, 1)):
    """Beta(9, 3) by default."""
    with pm.Model() as model:
        pm.Bernoulli("y", pm.Beta("p", alpha, beta), observed=np.array(data))
    return model


def gaussian():
    """Normal-inverse-gamma with mean 2, kappa 6, shape 5 and scale 13."""
    with pm.Model() as model:
        s2 = pm.InverseGamma("s2", 3, 2)
        mu = pm.Normal("mu", 0, pm.math.sqrt(s2 / 2))
        pm.Normal("y", mu, pm.math.sqrt(s2), observed=[1.0, 2, 4, 5])
    return model


def gaussian_factors(scale=13.0):
    return {"s2": stats.invgamma(5, scale=scale), "mu": lambda s2: stats.norm(2, np.sqrt(s2 / 6))}


def walled():
    """Pareto(6, 2.5), with the wall at the sample maximum left for the tool to find."""
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.Pareto("theta", 3, 1), observed=[0.7, 2.5, 1.9])
    return model


def two_modes(weight=0.3, far=-4.0, width=0.2):
    with pm.Model() as model:
        pm.NormalMixture("x", [weight, 1 - weight], [far, 4.0], [width, 1.0])
    parts = [stats.Normal(mu=far, sigma=width), stats.Normal(mu=4.0, sigma=1.0)]
    return model, stats.Mixture(parts, weights=[weight, 1 - weight])


def regression(columns):
    """The model, and the mean and covariance of its coefficients."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(3 * columns, columns)), rng.normal(size=3 * columns)
    with pm.Model() as model:
        pm.Normal("y", pm.Data("x", x) @ pm.Normal("b", shape=columns), 1, observed=y)
    covariance = np.linalg.inv(x.T @ x + np.eye(columns))
    return model, covariance @ x.T @ y, covariance


def eight_schools_centred():
    """Rubin's (1981) coaching effects."""
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
        sigma = [15, 10, 16, 11, 9, 11, 10, 18]
        pm.Normal("y", theta, sigma, observed=[28, 8, -3, 7, -1, 1, 18, 12])
    return model
