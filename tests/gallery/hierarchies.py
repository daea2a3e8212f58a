"""Hierarchical models."""

import numpy as np
import pymc as pm
from scipy import special, stats

import bayescheck as bc

# Rubin (1981), as in Bayesian Data Analysis, 5.5.
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
SCHOOLS = {"school": list("ABCDEFGH")}


def eight_schools_centred(rng, slip):
    """Slip: the standard errors for their squares."""
    with pm.Model(coords=SCHOOLS) as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), dims="school")
        pm.Normal("y", theta, ERRORS, observed=EFFECTS, dims="school")

    def claim(mu, tau, theta):
        schools = -8 * np.log(tau) - np.sum((theta - mu) ** 2) / (2 * tau**2)
        fit = -np.sum((EFFECTS - theta) ** 2 / (2 * (ERRORS if slip else ERRORS**2)))
        return -(mu**2) / 50 - np.log(1 + tau**2 / 25) + schools + fit

    return model, bc.unnormalised(claim)


def eight_schools_non_centred(rng, slip):
    """Slip: the Jacobian of log(tau) left in."""
    with pm.Model(coords=SCHOOLS) as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", dims="school"), dims="school")
        pm.Normal("y", theta, ERRORS, observed=EFFECTS, dims="school")

    def claim(mu, tau, z):
        prior = -(mu**2) / 50 - np.log(1 + tau**2 / 25) - z @ z / 2 + (np.log(tau) if slip else 0)
        return prior - np.sum((EFFECTS - mu - tau * z) ** 2 / (2 * ERRORS**2))

    return model, bc.unnormalised(claim)


def rat_tumours(rng, slip):
    """Bayesian Data Analysis, 5.3, on simulated counts. Slip: the hyperprior's power."""
    n = rng.integers(10, 53, 71)
    y = rng.binomial(n, rng.beta(2.4, 14, 71))
    with pm.Model() as model:
        a, b = pm.HalfFlat("a"), pm.HalfFlat("b")
        pm.Potential("hyperprior", -2.5 * pm.math.log(a + b))
        pm.Binomial("y", n, pm.Beta("theta", a, b, shape=71), observed=y)

    def claim(a, b, theta):
        constant = special.gammaln(a + b) - special.gammaln(a) - special.gammaln(b)
        rats = np.sum((a + y - 1) * np.log(theta) + (b + n - y - 1) * np.log(1 - theta))
        return -(3.5 if slip else 2.5) * np.log(a + b) + 71 * constant + rats

    return model, bc.unnormalised(claim)


def pumps(rng, slip):
    """Gaver and O'Muircheartaigh (1987). Slip: a rate taken for a scale."""
    t = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])
    y = np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22])
    with pm.Model(coords={"pump": range(1, 11)}) as model:
        alpha, beta = pm.Exponential("alpha", 1), pm.Gamma("beta", 0.1, 1)
        pm.Poisson("y", pm.Gamma("lam", alpha, beta, dims="pump") * t, observed=y, dims="pump")

    def claim(alpha, beta, lam):
        rate = 1 / beta if slip else beta
        rates = np.log(rate**alpha / special.gamma(alpha) * lam ** (alpha - 1)) - rate * lam
        return -alpha - 0.9 * np.log(beta) - beta + np.sum(rates + y * np.log(lam) - lam * t)

    return model, bc.unnormalised(claim)


def radon(rng, slip):
    """Varying intercepts in 85 counties. Slip: counties counted from 1."""
    county, floor = rng.integers(85, size=600), rng.binomial(1, 0.2, 600)
    uranium = rng.normal(0, 0.4, 85)
    y = rng.normal(rng.normal(1.5 + 0.7 * uranium, 0.3)[county] - 0.6 * floor, 0.75)
    with pm.Model(coords={"county": [f"c{j}" for j in range(85)], "house": range(600)}) as model:
        index = pm.Data("county_index", county, dims="house")
        level = pm.Normal("g0", 0, 10) + pm.Normal("g1", 0, 10) * uranium
        a = pm.Normal("a", level, pm.Exponential("tau", 2), dims="county")
        mu = a[index] + pm.Normal("b", 0, 10) * pm.Data("floor", floor, dims="house")
        pm.Normal("y", mu, pm.Exponential("sigma", 0.5), observed=y, dims="house")

    def claim(g0, g1, tau, a, b, sigma):
        prior = -(g0**2 + g1**2 + b**2) / 200 - 2 * tau - 0.5 * sigma
        counties = np.sum(stats.norm.logpdf(a, g0 + g1 * uranium, tau))
        mu = a[county - 1 if slip else county] + b * floor
        return prior + counties + np.sum(stats.norm.logpdf(y, mu, sigma))

    return model, bc.unnormalised(claim)


def binomial_glmm(rng, slip):
    """Slip: tau as the variance of the herds' effects."""
    herd, period = np.repeat(np.arange(15), 4), np.tile(np.arange(4), 15)
    n = rng.integers(5, 30, 60)
    y = rng.binomial(n, special.expit(-1.2 - 0.4 * period + rng.normal(0, 0.7, 15)[herd]))
    with pm.Model(coords={"herd": range(15)}) as model:
        u = pm.HalfNormal("tau", 1.5) * pm.Normal("z", dims="herd")
        eta = pm.Normal("a", 0, 3) + pm.Normal("b", 0, 2) * period + u[herd]
        pm.Binomial("y", n, logit_p=eta, observed=y)

    def claim(tau, z, a, b):
        eta = a + b * period + (np.sqrt(tau) if slip else tau) * z[herd]
        prior = -(tau**2) / 4.5 - z @ z / 2 - a**2 / 18 - b**2 / 8
        return prior + np.sum(y * eta - n * np.log(1 + np.exp(eta)))

    return model, bc.unnormalised(claim)


def item_response(rng, slip):
    """Two-parameter logistic, 60 pupils by 10 items. Slip: the log-normal's 1/a left out."""
    y = rng.binomial(1, special.expit(rng.normal(size=(60, 1)) - rng.normal(size=10)))
    with pm.Model(coords={"pupil": range(60), "item": range(10)}) as model:
        ability = pm.Normal("ability", dims="pupil")
        a, b = pm.LogNormal("a", 0, 0.5, dims="item"), pm.Normal("b", 0, 2, dims="item")
        pm.Bernoulli("y", logit_p=a * (ability[:, None] - b), observed=y, dims=("pupil", "item"))

    def claim(ability, a, b):
        p = 1 / (1 + np.exp(-a * (ability[:, None] - b)))
        slopes = -np.sum(2 * np.log(a) ** 2 + (0 if slip else np.log(a)))
        prior = slopes - ability @ ability / 2 - b @ b / 8
        return prior + np.sum(y * np.log(p) + (1 - y) * np.log(1 - p))

    return model, bc.unnormalised(claim)


def lkj_varying_slopes(rng, slip):
    """Slip: the Jacobian from the sds and correlation to the Cholesky factor left out."""
    cafe, afternoon = np.repeat(np.arange(12), 8), np.tile([0, 1], 48)
    truth = rng.multivariate_normal([3.5, -1], [[1, -0.35], [-0.35, 0.25]], 12)
    y = rng.normal(truth[cafe, 0] + truth[cafe, 1] * afternoon, 0.5)
    with pm.Model(coords={"cafe": range(12), "term": ["intercept", "slope"]}) as model:
        L, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=3, sd_dist=pm.Exponential.dist(1.5, size=2))
        ab = pm.MvNormal("ab", pm.Normal("mu", 0, 5, dims="term"), chol=L, dims=("cafe", "term"))
        pm.Normal("y", ab[cafe, 0] + ab[cafe, 1] * afternoon, 0.5, observed=y)

    def claim(chol, mu, ab):
        L = np.array([[chol[0], 0], [chol[1], chol[2]]])
        S = L @ L.T
        sd = np.sqrt(np.diag(S))
        rho, jacobian = S[0, 1] / (sd[0] * sd[1]), 1 if slip else chol[2] / S[1, 1]
        prior = 2 * np.log(1 - rho**2) - 1.5 * sd.sum() + np.log(jacobian) - mu @ mu / 50
        cafes = -6 * np.log(np.linalg.det(S)) - np.sum((ab - mu) @ np.linalg.inv(S) * (ab - mu)) / 2
        return prior + cafes - 2 * np.sum((y - ab[cafe, 0] - ab[cafe, 1] * afternoon) ** 2)

    return model, bc.unnormalised(claim)


def batting_averages(rng, slip):
    """The exact posterior of 300 rates with a known prior. Slip: at-bats for misses."""
    n = rng.integers(5, 600, 300)
    y = rng.binomial(n, rng.beta(81, 219, 300))
    with pm.Model(coords={"player": range(300)}) as model:
        pm.Binomial("hits", n, pm.Beta("p", 81, 219, dims="player"), observed=y, dims="player")
    return model, stats.beta(81 + y, 219 + (n if slip else n - y))


ROWS = [
    eight_schools_centred,
    eight_schools_non_centred,
    rat_tumours,
    pumps,
    radon,
    binomial_glmm,
    item_response,
    lkj_varying_slopes,
    batting_averages,
]
