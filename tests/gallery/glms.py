"""Generalised linear models."""

import numpy as np
import pymc as pm
from scipy import special, stats

import bayescheck as bc


def _bioassay(prior, log_prior, slip):
    """Racine et al. (1986), as in Bayesian Data Analysis, 3.7. Slip: n for n - y survivors."""
    x, n, y = np.array([-0.86, -0.3, -0.05, 0.73]), np.full(4, 5), np.array([0, 1, 3, 5])
    with pm.Model() as model:
        alpha, beta = prior("alpha"), prior("beta")
        pm.Deterministic("ld50", -alpha / beta)
        pm.Binomial("deaths", n, pm.math.invlogit(alpha + beta * x), observed=y)

    def claim(alpha, beta):
        p = 1 / (1 + np.exp(-(alpha + beta * x)))
        deaths = np.sum(y * np.log(p) + (n if slip else n - y) * np.log(1 - p))
        return log_prior(alpha) + log_prior(beta) + deaths

    return model, bc.unnormalised(claim)


def bioassay(rng, slip):
    """The formula is 0 × log(0) at the top dose on 1e-8 of the posterior's mass."""
    return _bioassay(lambda name: pm.Normal(name, 0, 10), lambda x: -(x**2) / 200, slip)


def bioassay_flat(rng, slip):
    """With the book's flat prior, that is 2e-4 of the mass."""
    return _bioassay(pm.Flat, lambda x: 0, slip)


def logistic(rng, slip):
    """Slip: the prior's sd for its variance."""
    X = np.column_stack([np.ones(150), rng.normal(size=(150, 4))])
    y = rng.binomial(1, special.expit(X @ [-0.5, 1.2, -0.8, 0, 2]))
    coords = {"term": ["intercept", "age", "bmi", "sex", "glucose"], "patient": range(150)}
    with pm.Model(coords=coords) as model:
        design = pm.Data("X", X, dims=("patient", "term"))
        beta = pm.Normal("beta", 0, 2.5, dims="term")
        p = pm.Deterministic("p", pm.math.sigmoid(design @ beta), dims="patient")
        pm.Bernoulli("y", p, observed=y, dims="patient")

    def claim(beta):
        p = 1 / (1 + np.exp(-X @ beta))
        prior = -beta @ beta / (2 * (2.5 if slip else 2.5**2))
        return prior + np.sum(y * np.log(p) + (1 - y) * np.log(1 - p))

    return model, bc.unnormalised(claim)


def probit(rng, slip):
    """Slip: the logistic approximation to the normal CDF."""
    x = rng.normal(size=100)
    y = rng.binomial(1, stats.norm.cdf(0.3 + 1.1 * x))
    with pm.Model() as model:
        eta = pm.Normal("a", 0, 3) + pm.Normal("b", 0, 3) * x
        pm.Bernoulli("y", pm.math.invprobit(eta), observed=y)

    def claim(a, b):
        p = 1 / (1 + np.exp(-1.702 * (a + b * x))) if slip else stats.norm.cdf(a + b * x)
        return -(a**2 + b**2) / 18 + np.sum(y * np.log(p) + (1 - y) * np.log(1 - p))

    return model, bc.unnormalised(claim)


def poisson_rate(rng, slip):
    """The exact posterior of one rate. Slip: the number of counts for their total exposure."""
    exposure = rng.uniform(0.5, 3, 12)
    y = rng.poisson(2.4 * exposure)
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 3, 5) * pm.Data("exposure", exposure), observed=y)
    return model, stats.gamma(3 + y.sum(), scale=1 / (5 + (12 if slip else exposure.sum())))


def poisson_offset(rng, slip):
    """Slip: the offset left out."""
    x, years = rng.normal(size=50), rng.uniform(200, 5000, 50)
    y = rng.poisson(years * np.exp(-5 + 0.4 * x))
    with pm.Model() as model:
        eta = pm.Normal("a", -4, 3) + pm.Normal("b", 0, 2) * x + np.log(years)
        pm.Poisson("y", pm.math.exp(eta), observed=y)

    def claim(a, b):
        mu = (1 if slip else years) * np.exp(a + b * x)
        return -((a + 4) ** 2) / 18 - b**2 / 8 + np.sum(y * np.log(mu) - mu)

    return model, bc.unnormalised(claim)


def negative_binomial(rng, slip):
    """Slip: the gamma functions dropped as if they were constant."""
    x = rng.normal(size=90)
    y = rng.poisson(np.exp(1.5 + 0.6 * x) * rng.gamma(2.5, 1 / 2.5, 90))
    with pm.Model() as model:
        mu = pm.math.exp(pm.Normal("a", 1, 2) + pm.Normal("b", 0, 2) * x)
        pm.NegativeBinomial("y", mu=mu, alpha=pm.Gamma("r", 2, 0.5), observed=y)

    def claim(a, b, r):
        p = r / (r + np.exp(a + b * x))
        ways = 0 if slip else special.gammaln(y + r) - special.gammaln(r)
        prior = -((a - 1) ** 2 + b**2) / 8 + np.log(r) - 0.5 * r
        return prior + np.sum(ways + r * np.log(p) + y * np.log(1 - p))

    return model, bc.unnormalised(claim)


def ordinal(rng, slip):
    """Slip: the sign of the linear predictor."""
    x, centres = rng.normal(size=120), np.array([-1.0, 0.2, 1.5])
    y = np.digitize(0.9 * x + rng.logistic(size=120), centres)
    with pm.Model() as model:
        cuts = pm.Normal("cuts", centres, 2, transform=pm.distributions.transforms.ordered)
        pm.OrderedLogistic("y", eta=pm.Normal("b", 0, 2) * x, cutpoints=cuts, observed=y)

    def claim(cuts, b):
        edges, eta = np.concatenate([[-np.inf], cuts, [np.inf]]), (-b if slip else b) * x
        p = 1 / (1 + np.exp(eta - edges[y + 1])) - 1 / (1 + np.exp(eta - edges[y]))
        return -(np.sum((cuts - centres) ** 2) + b**2) / 8 + np.sum(np.log(p))

    return model, bc.unnormalised(claim)


def zero_inflated(rng, slip):
    """Slip: every zero taken for a structural one."""
    x = rng.normal(size=100)
    y = rng.binomial(1, 0.7, 100) * rng.poisson(np.exp(0.8 + 0.5 * x))
    with pm.Model() as model:
        mu = pm.math.exp(pm.Normal("a", 0, 2) + pm.Normal("b", 0, 2) * x)
        pm.ZeroInflatedPoisson("y", psi=pm.Beta("psi", 3, 2), mu=mu, observed=y)

    def claim(a, b, psi):
        counted = psi * stats.poisson.pmf(y, np.exp(a + b * x))
        p = np.where(y == 0, 1 - psi + (0 if slip else counted), counted)
        return -(a**2 + b**2) / 8 + 2 * np.log(psi) + np.log(1 - psi) + np.sum(np.log(p))

    return model, bc.unnormalised(claim)


def softmax(rng, slip):
    """Slip: the reference class left out of the denominator."""
    X, y = rng.normal(size=(90, 3)), rng.integers(3, size=90)
    X[:, 0] += y
    with pm.Model(coords={"feature": list("uvw"), "brand": ["second", "third"]}) as model:
        W = pm.Normal("W", 0, 1.5, dims=("feature", "brand"))
        scores = pm.math.concatenate([np.zeros((90, 1)), X @ W], axis=1)
        pm.Categorical("y", pm.math.softmax(scores, axis=1), observed=y)

    def claim(W):
        odds = np.column_stack([np.ones(90), np.exp(X @ W)])
        total = odds[:, 1:].sum(axis=1) if slip else odds.sum(axis=1)
        return -np.sum(W**2) / 4.5 + np.sum(np.log(odds[np.arange(90), y] / total))

    return model, bc.unnormalised(claim)


ROWS = [
    bioassay,
    bioassay_flat,
    logistic,
    probit,
    poisson_rate,
    poisson_offset,
    negative_binomial,
    ordinal,
    zero_inflated,
    softmax,
]
