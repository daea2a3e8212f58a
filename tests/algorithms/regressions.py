"""Gibbs samplers for regressions."""

import numpy as np
import pymc as pm
from scipy import special, stats

import bayescheck as bc

N, P = 30, 5
TRUTH = np.array([1.5, 0, -0.8, 0, 0.3])


def gaussian(precision, shift):
    covariance = np.linalg.inv(precision)
    return stats.multivariate_normal(covariance @ shift, covariance)


def _data(rng):
    X = rng.normal(size=(N, P))
    return X, X @ TRUTH + rng.normal(0, 1.3, N)


def lasso(rng, slip):
    """Park and Casella (2008). Slip: the coefficients' share of the variance's shape left out."""
    X, y = _data(rng)
    with pm.Model() as model:
        lam2, sigma2 = pm.Gamma("lam2", 1.5, 1.8), pm.InverseGamma("sigma2", 2.5, 1.5)
        tau2 = pm.Exponential("tau2", lam2 / 2, shape=P)
        pm.Deterministic("inverse_tau2", 1 / tau2)
        beta = pm.Normal("beta", 0, (sigma2 * tau2) ** 0.5)
        pm.Normal("y", X @ beta, sigma2**0.5, observed=y)

    def variance(beta, tau2):
        squares = np.sum((y - X @ beta) ** 2) + np.sum(beta**2 / tau2)
        return stats.invgamma(2.5 + (N if slip else N + P) / 2, scale=1.5 + squares / 2)

    def precisions(beta, sigma2, lam2):
        return stats.invgauss(np.sqrt(lam2 * sigma2 / beta**2) / lam2, scale=lam2)

    conditionals = {
        "beta": lambda sigma2, tau2: gaussian(
            (X.T @ X + np.diag(1 / tau2)) / sigma2, X.T @ y / sigma2
        ),
        "sigma2": variance,
        "inverse_tau2": precisions,
        "lam2": lambda tau2: stats.gamma(1.5 + P, scale=1 / (1.8 + tau2.sum() / 2)),
    }
    return model, {"conditionals": conditionals}, "sigma2"


def horseshoe(rng, slip):
    """Makalic and Schmidt (2016). Slip: the global scale's shape as p/2, not (p + 1)/2."""
    X, y = _data(rng)
    with pm.Model() as model:
        nu, xi = pm.InverseGamma("nu", 0.5, 1, shape=P), pm.InverseGamma("xi", 0.5, 1)
        lam2, tau2 = pm.InverseGamma("lam2", 0.5, 1 / nu), pm.InverseGamma("tau2", 0.5, 1 / xi)
        sigma2 = pm.InverseGamma("sigma2", 0.001, 0.001)
        beta = pm.Normal("beta", 0, (lam2 * tau2 * sigma2) ** 0.5)
        pm.Normal("y", X @ beta, sigma2**0.5, observed=y)

    def variance(beta, lam2, tau2):
        squares = np.sum((y - X @ beta) ** 2) + np.sum(beta**2 / lam2) / tau2
        return stats.invgamma(0.001 + (N + P) / 2, scale=0.001 + squares / 2)

    conditionals = {
        "beta": lambda lam2, tau2, sigma2: gaussian(
            (X.T @ X + np.diag(1 / (tau2 * lam2))) / sigma2, X.T @ y / sigma2
        ),
        "sigma2": variance,
        "lam2[j]": lambda j, nu, beta, tau2, sigma2: stats.invgamma(
            1, scale=1 / nu[j] + beta[j] ** 2 / (2 * tau2 * sigma2)
        ),
        "tau2": lambda xi, beta, lam2, sigma2: stats.invgamma(
            (P if slip else P + 1) / 2, scale=1 / xi + np.sum(beta**2 / lam2) / (2 * sigma2)
        ),
        "nu": lambda lam2: stats.invgamma(1, scale=1 + 1 / lam2),
        "xi": lambda tau2: stats.invgamma(1, scale=1 + 1 / tau2),
    }
    return model, {"conditionals": conditionals}, "tau2"


def albert_chib(rng, slip):
    """Albert and Chib (1993). Slip: SciPy's truncation points not standardised."""
    X, y = _data(rng)
    y = (y > 0).astype(int)
    with pm.Model() as model:
        z = pm.Normal("z", X @ pm.Normal("beta", 0.2, 2, shape=P), 1)
        pm.Bernoulli("y", pm.math.switch(z > 0, 1.0, 0.0), observed=y)

    def scores(beta):
        cut = 0 if slip else -X @ beta
        return stats.truncnorm(np.where(y, cut, -np.inf), np.where(y, np.inf, cut), loc=X @ beta)

    conditionals = {
        "beta": lambda z: gaussian(X.T @ X + np.eye(P) / 4, X.T @ z + 0.2 / 4),
        "z": scores,
    }
    return model, {"conditionals": conditionals}, "z"


def _log_polya_gamma(omega, math):
    """The density of PG(1, 0), by the two alternating series of Polson, Scott and Windle."""
    n, w = np.arange(6), omega[..., None]
    signed = (-1.0) ** n * (2 * n + 1)
    small = math.log((signed * math.exp(-n * (n + 1) / (2 * w))).sum(-1))
    small += -1 / (8 * omega) - 1.5 * math.log(omega) - np.log(2 * np.pi) / 2
    large = math.log((signed * math.exp(-2 * np.pi**2 * n * (n + 1) * w)).sum(-1))
    large += np.log(2 * np.pi) - np.pi**2 * omega / 2
    return math.where(omega < 0.16, small, large)


def polya_gamma(rng, slip):
    """Polson, Scott and Windle (2013). Slip: y for kappa = y - 1/2."""
    X, y = (x[:12] for x in _data(rng))
    y = (y > 0).astype(int)
    with pm.Model() as model:
        psi, omega = X @ pm.Normal("beta", 0.2, 2, shape=P), pm.HalfFlat("omega", shape=12)
        pm.Potential("prior", _log_polya_gamma(omega, pm.math))
        pm.Potential("likelihood", (y - 0.5) * psi - omega * psi**2 / 2)

    def tilted(i, beta):
        c = X[i] @ beta
        return bc.unnormalised(lambda w: _log_polya_gamma(np.asarray(w), np) - c**2 * w / 2)

    conditionals = {
        "beta": lambda omega: gaussian(
            X.T * omega @ X + np.eye(P) / 4, X.T @ (y if slip else y - 0.5) + 0.2 / 4
        ),
        "omega[i]": tilted,
    }
    return model, {"conditionals": conditionals}, "beta"


def ssvs(rng, slip):
    """George and McCulloch (1993). Slip: the 1/sd of spike and slab left out of the odds."""
    X, y = _data(rng)
    with pm.Model() as model:
        gamma = pm.Bernoulli("gamma", pm.Beta("w", 2, 3), shape=P)
        sigma2 = pm.InverseGamma("sigma2", 2.5, 1.5)
        beta = pm.Normal("beta", 0, pm.math.switch(gamma, 3, 0.1))
        pm.Normal("y", X @ beta, sigma2**0.5, observed=y)

    def included(j, beta, w):
        slab, spike = (stats.norm.pdf(beta[j], 0, sd) * (sd if slip else 1) for sd in (3, 0.1))
        return stats.bernoulli(w * slab / (w * slab + (1 - w) * spike))

    conditionals = {
        "beta": lambda gamma, sigma2: gaussian(
            X.T @ X / sigma2 + np.diag(np.where(gamma, 3, 0.1) ** -2), X.T @ y / sigma2
        ),
        "gamma[j]": included,
        "w": lambda gamma: stats.beta(2 + gamma.sum(), 3 + P - gamma.sum()),
        "sigma2": lambda beta: stats.invgamma(
            2.5 + N / 2, scale=1.5 + np.sum((y - X @ beta) ** 2) / 2
        ),
    }
    return model, {"conditionals": conditionals}, "gamma[j]"


def triangular_var(rng, slip):
    """Carriero, Clark and Marcellino (2019), corrected in 2022.

    Slip, as published: an equation's coefficients ignore what the later equations say of them.
    """
    series = rng.normal(size=(21, 3)).cumsum(axis=0) / 2
    X, Y, places = series[:-1], series[1:], np.tril_indices(3, -1)
    spread = np.zeros((3, 3, 3))
    spread[*places, range(3)] = 1
    with pm.Model() as model:
        A = np.eye(3) + (spread * pm.Normal("a", 0, 0.7, shape=3)).sum(axis=-1)
        errors = Y - X @ pm.Normal("Pi", 0.1, 0.5, shape=(3, 3)).T
        variances = pm.InverseGamma("variances", 3, 1.5, shape=3)
        pm.Potential("Y", pm.logp(pm.Normal.dist(0, variances**0.5), errors @ A.T))

    def equation(j, a, Pi, variances):
        A, rows = np.eye(3) + spread @ a, [j] if slip else range(j, 3)
        Pi[j] = 0
        partial = (Y - X @ Pi.T) @ A.T
        precision = sum(A[r, j] ** 2 / variances[r] for r in rows) * X.T @ X
        shift = sum(A[r, j] / variances[r] * X.T @ partial[:, r] for r in rows)
        return gaussian(precision + 4 * np.eye(3), shift + 0.4)

    return model, {"conditionals": {"Pi[j]": equation}}, "Pi[j]"


def normal_wishart(rng, slip):
    """Slip, from Murphy's notes (2007): the scatter added to the scale, and not to its inverse."""
    y, m = rng.multivariate_normal([1, -2], [[2, 0.7], [0.7, 1]], 12), np.array([0.5, -1])
    T = np.array([[0.6, 0.1], [0.1, 0.4]])
    with pm.Model() as model:
        precision = pm.Wishart("precision", 5, T)
        mu = pm.MvNormal("mu", m, tau=1.7 * precision)
        pm.MvNormal("y", mu, tau=precision, observed=y)

    def precision_given(mu):
        scatter = (y - mu).T @ (y - mu) + 1.7 * np.outer(mu - m, mu - m)
        return stats.wishart(
            5 + 13, T + scatter if slip else np.linalg.inv(np.linalg.inv(T) + scatter)
        )

    conditionals = {
        "mu": lambda precision: gaussian(13.7 * precision, precision @ (1.7 * m + y.sum(axis=0))),
        "precision": precision_given,
    }
    return model, {"conditionals": conditionals}, "precision"


def logistic_target(rng, slip):
    """A Metropolis target for each coefficient. Slip: the prior sd taken as its variance."""
    X, y = _data(rng)
    y = (y > 0).astype(int)
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, pm.HalfNormal("scale", 2), shape=P)
        pm.Bernoulli("y", logit_p=X @ beta, observed=y)

    def target(j, beta, scale):
        def log_density(b):
            eta = X @ beta + X[:, j] * (b - beta[j])
            prior = -(b**2) / (2 * (scale if slip else scale**2))
            return prior + np.sum(special.log_expit((2 * y - 1) * eta))

        return bc.unnormalised(log_density)

    return model, {"conditionals": {"beta[j]": target}}, "beta[j]"


ROWS = (
    *(lasso, horseshoe, albert_chib, polya_gamma, ssvs),
    *(triangular_var, normal_wishart, logistic_target),
)
