"""Gibbs samplers for labels, factors and states."""

import numpy as np
import pymc as pm
from scipy import stats

import bayescheck as bc
from algorithms.regressions import gaussian


def change_point(rng, slip):
    """Carlin, Gelfand and Smith (1992). Slip: the year of the change on the wrong side."""
    y, years = rng.poisson(np.repeat([3.1, 1.0], 20)), np.arange(1, 41)
    with pm.Model() as model:
        k, early = pm.DiscreteUniform("k", 1, 40), pm.Gamma("early", 2.5, 0.7)
        pm.Poisson("y", pm.math.switch(years <= k, early, pm.Gamma("late", 1.5, 0.8)), observed=y)

    def change(early, late):
        before = np.cumsum(y) - (y if slip else 0)
        return bc.categorical(
            logits=years * (late - early) + before * np.log(early / late), values=years
        )

    conditionals = {
        "early": lambda k: stats.gamma(2.5 + y[:k].sum(), scale=1 / (0.7 + k)),
        "late": lambda k: stats.gamma(1.5 + y[k:].sum(), scale=1 / (0.8 + 40 - k)),
        "k": change,
    }
    return model, {"conditionals": conditionals}, "k"


ALPHA = np.array([1.5, 2, 2.5])


def _clusters(rng):
    return rng.normal(np.repeat([-3, 0, 4], [8, 6, 6]), 1)


def mixture(rng, slip):
    """Diebolt and Robert (1994). Slip: each component's √precision left out of the labels' odds."""
    x = _clusters(rng)
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0.5, 3, shape=3), pm.Gamma("tau", 2, 1.5, shape=3)
        z = pm.Categorical("z", pm.Dirichlet("w", ALPHA), shape=20)
        pm.Normal("x", mu[z], tau=tau[z], observed=x)

    def means(z, tau):
        precision = 1 / 9 + tau * np.bincount(z, minlength=3)
        return stats.norm((0.5 / 9 + tau * np.bincount(z, x, 3)) / precision, precision**-0.5)

    def precisions(z, mu):
        squares = np.bincount(z, (x - mu[z]) ** 2, 3)
        return stats.gamma(2 + np.bincount(z, minlength=3) / 2, scale=1 / (1.5 + squares / 2))

    conditionals = {
        "w": lambda z: stats.dirichlet(ALPHA + np.bincount(z, minlength=3)),
        "mu": means,
        "tau": precisions,
        "z": lambda w, mu, tau: bc.categorical(
            w * (1 if slip else tau**0.5) * np.exp(-tau * (x[:, None] - mu) ** 2 / 2)
        ),
    }
    return model, {"conditionals": conditionals}, "z"


def collapsed_mixture(rng, slip):
    """Neal (2000). Slip: the predictive's variance without that of the component's mean."""
    x = _clusters(rng)
    with pm.Model() as model:
        z = pm.Categorical("z", pm.Dirichlet("w", ALPHA), shape=20)
        pm.Normal("x", pm.Normal("mu", 0.5, 3, shape=3)[z], 1.2, observed=x)

    def label(i, z):
        others, rest = np.delete(z, i), np.delete(x, i)
        counts = np.bincount(others, minlength=3)
        variance = 1 / (1 / 9 + counts / 1.44)
        mean = variance * (0.5 / 9 + np.bincount(others, rest, 3) / 1.44)
        sd = np.sqrt(1.44 + (0 if slip else variance))
        return bc.categorical((ALPHA + counts) * stats.norm.pdf(x[i], mean, sd))

    return model, {"conditionals": {"z[i]": label}, "integrate_out": ["w", "mu"]}, "z[i]"


def collapsed_lda(rng, slip):
    """Griffiths and Steyvers (2004). Slip: the token left in its own counts."""
    documents, words = np.repeat(range(4), 6), rng.integers(6, size=24)
    with pm.Model() as model:
        theta = pm.Dirichlet("theta", np.full((4, 3), 0.7))
        phi = pm.Dirichlet("phi", np.full((3, 6), 0.4))
        pm.Categorical("w", phi[pm.Categorical("z", theta[documents])], observed=words)

    def topic(i, z, w):
        counted = np.eye(3)[z] * (slip | (np.arange(24) != i))[:, None]
        in_document, of_word = counted[documents == documents[i]], counted[w == w[i]]
        return bc.categorical(
            (in_document.sum(0) + 0.7) * (of_word.sum(0) + 0.4) / (counted.sum(0) + 6 * 0.4)
        )

    return model, {"conditionals": {"z[i]": topic}, "integrate_out": ["theta", "phi"]}, "z[i]"


def matrix_factorisation(rng, slip):
    """Salakhutdinov and Mnih (2008). Slip: a user's precision summed over unrated items too."""
    users, items = np.nonzero(rng.random((6, 5)) < 0.7)
    ratings = rng.normal(0.4, 1.5, len(users))
    with pm.Model() as model:
        U, V = pm.Normal("U", 0, 1.5, shape=(6, 2)), pm.Normal("V", 0, 0.8, shape=(5, 2))
        tau = pm.Gamma("tau", 3, 2)
        pm.Normal("ratings", (U[users] * V[items]).sum(axis=1), tau=tau, observed=ratings)

    def user(i, V, tau):
        rated = V[items[users == i]]
        squares = V.T @ V if slip else rated.T @ rated
        return gaussian(np.eye(2) / 1.5**2 + tau * squares, tau * rated.T @ ratings[users == i])

    def item(j, U, tau):
        raters = U[users[items == j]]
        precision = np.eye(2) / 0.8**2 + tau * raters.T @ raters
        return gaussian(precision, tau * raters.T @ ratings[items == j])

    def noise(U, V):
        squares = np.sum((ratings - np.sum(U[users] * V[items], axis=1)) ** 2)
        return stats.gamma(3 + len(users) / 2, scale=1 / (2 + squares / 2))

    return model, {"conditionals": {"U[i]": user, "V[j]": item, "tau": noise}}, "U[i]"


def ffbs(rng, slip):
    """Carter and Kohn (1994). Slip: the backward step with the filter's variance, unreduced."""
    y = rng.normal(size=12).cumsum() / 2 + rng.normal(size=12)
    with pm.Model() as model:
        q, r = pm.InverseGamma("q", 3, 1.5), pm.InverseGamma("r", 2.5, 2)
        x = pm.AR("x", [0.8], q**0.5, init_dist=pm.Normal.dist(0.3, 2), shape=12)
        pm.Normal("y", x, r**0.5, observed=y)

    def path(q, r):
        means, variances, (a, R) = np.empty(12), np.empty(12), (0.3, 4)
        for t in range(12):
            means[t], variances[t] = a + R / (R + r) * (y[t] - a), R * r / (R + r)
            a, R = 0.8 * means[t], 0.64 * variances[t] + q
        gain = np.append(0.8 * variances[:-1] / (0.64 * variances[:-1] + q), 0)
        sd = np.sqrt(variances if slip else variances * (1 - 0.8 * gain))
        return bc.unnormalised(
            lambda x: stats.norm.logpdf(x, means + gain * (np.roll(x, -1, -1) - 0.8 * means), sd)
        )

    conditionals = {
        "x": path,
        "q": lambda x: stats.invgamma(8.5, scale=1.5 + np.sum((x[1:] - 0.8 * x[:-1]) ** 2) / 2),
        "r": lambda x: stats.invgamma(8.5, scale=2 + np.sum((y - x) ** 2) / 2),
    }
    return model, {"conditionals": conditionals}, "x"


ROWS = change_point, mixture, collapsed_mixture, collapsed_lda, matrix_factorisation, ffbs
