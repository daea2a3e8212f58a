"""Mixtures, change points and unknown population sizes."""

import numpy as np
import pymc as pm
from scipy import special, stats

import bayescheck as bc


def _two_clusters(rng, n):
    return rng.normal(np.where(rng.random(n) < 0.35, -2, 2.5), 0.9)


def marginalised_mixture(rng, slip):
    """Its labels can switch. Slip: the Dirichlet's powers as alpha, not alpha - 1."""
    y = _two_clusters(rng, 100)
    with pm.Model(coords={"cluster": ["one", "two"]}) as model:
        w = pm.Dirichlet("w", [2, 2], dims="cluster")
        mu, sigma = pm.Normal("mu", 0, 5, dims="cluster"), pm.Gamma("sigma", 4, 3, dims="cluster")
        pm.NormalMixture("y", w, mu, sigma, observed=y)

    def claim(w, mu, sigma):
        prior = np.sum((2 if slip else 1) * np.log(w) - mu**2 / 50 + 3 * np.log(sigma) - 3 * sigma)
        return prior + np.sum(np.log(np.sum(w * stats.norm.pdf(y[:, None], mu, sigma), axis=1)))

    return model, bc.unnormalised(claim)


def ordered_mixture(rng, slip):
    """Slip: the weights swapped."""
    y, ordered = _two_clusters(rng, 120), pm.distributions.transforms.ordered
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 4, shape=2, transform=ordered, initval=[-1, 1])
        p = pm.Beta("p", 3, 3)
        pm.NormalMixture("y", pm.math.stack([p, 1 - p]), mu, pm.HalfNormal("sigma", 2), observed=y)

    def claim(mu, p, sigma):
        if mu[0] > mu[1]:
            return -np.inf
        w = 1 - p if slip else p
        f = w * stats.norm.pdf(y, mu[0], sigma) + (1 - w) * stats.norm.pdf(y, mu[1], sigma)
        return -mu @ mu / 32 + 2 * np.log(p * (1 - p)) - sigma**2 / 8 + np.sum(np.log(f))

    return model, bc.unnormalised(claim)


def labelled_mixture(rng, slip):
    """Slip: the labels' own probabilities left out."""
    y = _two_clusters(rng, 30)
    with pm.Model() as model:
        w, mu = pm.Dirichlet("w", [2, 3]), pm.Normal("mu", [-1, 1], 3)
        pm.Normal("y", mu[pm.Categorical("z", w, shape=30)], 0.9, observed=y)

    def claim(w, mu, z):
        prior = np.log(w[0]) + 2 * np.log(w[1]) - np.sum((mu - [-1, 1]) ** 2) / 18
        labels = 0 if slip else np.sum(np.log(w[z]))
        return prior + labels - np.sum((y - mu[z]) ** 2) / (2 * 0.9**2)

    return model, bc.unnormalised(claim)


def spike_and_slab(rng, slip):
    """Slip: the prior odds of inclusion upside down."""
    X = rng.normal(size=(40, 5))
    y = rng.normal(X @ [1.5, 0, 0, -0.6, 0], 1.2)
    with pm.Model() as model:
        included, beta = pm.Bernoulli("included", 0.3, shape=5), pm.Normal("beta", 0, 2, shape=5)
        pm.Normal("y", X @ (included * beta), 1.2, observed=y)

    def claim(included, beta):
        prior = np.sum(included) * np.log(7 / 3 if slip else 3 / 7) - beta @ beta / 8
        return prior - np.sum((y - X @ (included * beta)) ** 2) / (2 * 1.2**2)

    return model, bc.unnormalised(claim)


def change_point(rng, slip):
    """As for the coal-mining disasters. Slip: the year of the change on the wrong side."""
    years = np.arange(1851, 1962)
    y = rng.poisson(np.where(years <= 1890, 3.1, 0.9))
    with pm.Model(coords={"year": years}) as model:
        switch = pm.DiscreteUniform("switch", 1851, 1961)
        early, late = pm.Exponential("early", 0.5), pm.Exponential("late", 0.5)
        pm.Poisson("y", pm.math.switch(switch >= years, early, late), observed=y, dims="year")

    def claim(switch, early, late):
        rate = np.where(years < switch if slip else years <= switch, early, late)
        return -0.5 * (early + late) + np.sum(y * np.log(rate) - rate)

    return model, bc.unnormalised(claim)


def capture_recapture(rng, slip):
    """A closed population, caught on five nights. Slip: N! / (N - seen)! left out."""
    caught = rng.binomial(5, 0.25, 120)
    seen, captures = np.count_nonzero(caught), caught.sum()
    with pm.Model() as model:
        N, p = pm.DiscreteUniform("N", seen, 400), pm.Beta("p", 2, 4)
        histories = pm.math.gammaln(N + 1) - pm.math.gammaln(N - seen + 1)
        nights = captures * pm.math.log(p) + (5 * N - captures) * pm.math.log1p(-p)
        pm.Potential("likelihood", histories + nights)

    def claim(N, p):
        ways = 0 if slip else np.log(special.comb(N, seen))
        return ways + (captures + 1) * np.log(p) + (5 * N - captures + 3) * np.log(1 - p)

    return model, bc.unnormalised(claim)


ROWS = [
    marginalised_mixture,
    ordered_mixture,
    labelled_mixture,
    spike_and_slab,
    change_point,
    capture_recapture,
]
