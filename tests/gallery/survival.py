"""Censored and truncated observations."""

import numpy as np
import pymc as pm
from scipy import stats

import bayescheck as bc


def censored_exponential(rng, slip):
    """The exact posterior. Slip: censored patients counted as deaths."""
    t = np.minimum(rng.exponential(8, 40), 10)
    with pm.Model() as model:
        lifetime = pm.Exponential.dist(pm.Gamma("hazard", 2, 9))
        pm.Censored("t", lifetime, lower=None, upper=10, observed=t)
    return model, stats.gamma(2 + (40 if slip else np.sum(t < 10)), scale=1 / (9 + t.sum()))


def censored_weibull(rng, slip):
    """Slip: the CDF for the survival function."""
    treated, end = np.repeat([0, 1], 35), rng.uniform(8, 25, 70)
    t = np.minimum(np.exp(2.2 + 0.5 * treated) * rng.weibull(1.6, 70), end)
    with pm.Model() as model:
        scale = pm.math.exp(pm.Normal("a", 2, 2) + pm.Normal("b", 0, 1.5) * treated)
        lifetime = pm.Weibull.dist(pm.Gamma("k", 3, 2), scale)
        pm.Censored("t", lifetime, lower=None, upper=end, observed=t)

    def claim(a, b, k):
        scale = np.exp(a + b * treated)
        S = np.exp(-((t / scale) ** k))
        f = k / scale * (t / scale) ** (k - 1) * S
        prior = -((a - 2) ** 2) / 8 - b**2 / 4.5 + 2 * np.log(k) - 2 * k
        return prior + np.sum(np.log(np.where(t < end, f, 1 - S if slip else S)))

    return model, bc.unnormalised(claim)


def tobit(rng, slip):
    """Slip: the censored observations dropped."""
    x = rng.normal(size=80)
    y = np.minimum(rng.normal(3 + 1.2 * x, 1.1), 4)
    with pm.Model() as model:
        mu = pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * x
        latent = pm.Normal.dist(mu, pm.HalfNormal("sigma", 3))
        pm.Censored("y", latent, lower=None, upper=4, observed=y)

    def claim(a, b, sigma):
        z = (y - a - b * x) / sigma
        censored = 0 if slip else np.sum(np.log(1 - stats.norm.cdf(z[y == 4])))
        exact = np.sum(np.log(stats.norm.pdf(z[y < 4]) / sigma))
        return -(a**2 + b**2) / 50 - sigma**2 / 18 + censored + exact

    return model, bc.unnormalised(claim)


def truncated_normal(rng, slip):
    """Only recruits above 165 cm were measured. Slip: the truncation ignored."""
    y = rng.normal(170, 7, 150)
    y = y[y > 165]
    with pm.Model() as model:
        mu, sigma = pm.Normal("mu", 172, 6), pm.Gamma("sigma", 14, 2)
        pm.TruncatedNormal("y", mu, sigma, lower=165, observed=y)

    def claim(mu, sigma):
        kept = 1 if slip else 1 - stats.norm.cdf(165, mu, sigma)
        prior = -((mu - 172) ** 2) / 72 + 13 * np.log(sigma) - 2 * sigma
        return prior + np.sum(np.log(stats.norm.pdf(y, mu, sigma) / kept))

    return model, bc.unnormalised(claim)


ROWS = [censored_exponential, censored_weibull, tobit, truncated_normal]
