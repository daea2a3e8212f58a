"""Models with random numbers and known answers. Those of one kind share compiled code."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from hard_models import Known, Mixed, normals
from scipy import stats
from scipy.special import betaln, gammaln


def spread(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def successes(rng):
    (a, b), n = spread(rng, 0.3, 300, 2), int(spread(rng, 2, 1e5))
    k = rng.binomial(n, rng.beta(0.4, 0.4))
    pm.Binomial("y", n, pm.Beta("p", a, b), observed=k)
    ways = -np.log(n + 1) - betaln(k + 1, n - k + 1)
    return Known(
        {"p": stats.beta(a + k, b + n - k)}, ways + betaln(a + k, b + n - k) - betaln(a, b)
    )


def waits(rng):
    a, b = spread(rng, 0.05, 50), spread(rng, 1e-6, 1e6)
    y = rng.exponential(spread(rng, 1e-6, 1e6), rng.integers(2, 30))
    pm.Exponential("y", pm.Gamma("rate", a, b), observed=y)
    shape, rate = a + len(y), b + y.sum()
    evidence = a * np.log(b) - gammaln(a) + gammaln(shape) - shape * np.log(rate)
    return Known({"rate": stats.gamma(shape, scale=1 / rate)}, evidence)


def heavy_tails(rng):
    nu, mu, sigma = spread(rng, 0.3, 8), rng.normal(0, 100), spread(rng, 0.01, 1e4)
    pm.StudentT("x", nu=nu, mu=mu, sigma=sigma)
    return Known({"x": stats.t(nu, mu, sigma)})


def wall(rng):
    a, m, y = spread(rng, 0.05, 9), spread(rng, 0.1, 10), spread(rng, 0.1, 100, 2)
    pm.Uniform("y", 0, pm.Pareto("theta", a, m), observed=y)
    least = max(m, *y)
    evidence = np.log(a / (a + 2)) + a * np.log(m) - (a + 2) * np.log(least)
    return Known({"theta": stats.pareto(a + 2, scale=least)}, evidence)


def kinks(rng):
    weights, means, scales = rng.dirichlet([1] * 3), rng.normal(0, 3, 3), spread(rng, 0.03, 3, 3)
    pm.Mixture("x", weights, pm.Laplace.dist(means, scales))
    return Known({"x": Mixed(weights, map(stats.laplace, means, scales))})


def modes(rng):
    weights, means, sds = rng.dirichlet([0.3] * 4), rng.normal(0, 30, 4), spread(rng, 1e-4, 10, 4)
    pm.NormalMixture("x", weights, means, sds)
    return Known({"x": normals(weights, means, sds)})


def funnel(rng):
    a, b, mu, kappa = (
        spread(rng, 0.4, 30),
        spread(rng, 1e-3, 1e3),
        rng.normal(0, 10),
        spread(rng, 0.01, 100),
    )
    variance = pm.InverseGamma("variance", a, b)
    pm.Normal("mu", mu, pt.sqrt(variance / kappa))
    marginal = stats.t(2 * a, mu, np.sqrt(b / a / kappa))
    return Known({"variance": stats.invgamma(a, scale=b), "mu": marginal})


def slanted_kink(rng):
    mu, wide = rng.normal(0, 10), spread(rng, 0.01, 100)
    narrow = wide * rng.uniform(0.02, 0.8)
    pm.Laplace("b", pm.Laplace("a", mu, wide), narrow)
    weights = np.array([wide**2, -(narrow**2)]) / (wide**2 - narrow**2)
    sum_of_two = Mixed(weights, [stats.laplace(mu, wide), stats.laplace(mu, narrow)])
    return Known({"a": stats.laplace(mu, wide), "b": sum_of_two})


def half_space(rng, d=2):
    normal, sds = rng.normal(size=d), spread(rng, 0.01, 100, d)
    x = pm.Normal("x", 0, sds)
    pm.Potential("half", pt.switch((x * (normal / sds)).sum() > 0, 0, -np.inf))
    slants = normal / np.sqrt(normal @ normal - normal**2)
    return Known({("x", i): stats.skewnorm(slants[i], 0, sds[i]) for i in range(d)}, np.log(0.5))


def modes_in_the_plane(rng):
    weights, means, sds = (
        rng.dirichlet([1] * 3),
        rng.normal(0, 10, (3, 2)),
        spread(rng, 0.03, 3, (3, 2)),
    )
    pm.Mixture(
        "x",
        weights,
        [pm.MvNormal.dist(m, chol=np.diag(s)) for m, s in zip(means, sds, strict=True)],
    )
    return Known({("x", i): normals(weights, means[:, i], sds[:, i]) for i in range(2)})


def regression(rng):
    X = rng.normal(rng.normal(0, 30, 3), spread(rng, 0.1, 10, 3), (8, 3))
    sd, noise = spread(rng, 0.1, 100, 2)
    y = rng.normal(X @ rng.normal(0, sd, 3), noise)
    pm.Normal("y", X @ pm.Normal("b", 0, sd, shape=3), noise, observed=y)
    covariance = np.linalg.inv(X.T @ X / noise**2 + np.eye(3) / sd**2)
    mean = covariance @ X.T @ y / noise**2
    joint = stats.norm(X @ mean, noise).logpdf(y).sum() + stats.norm(0, sd).logpdf(mean).sum()
    laws = {("b", i): stats.norm(mean[i], np.sqrt(covariance[i, i])) for i in range(3)}
    return Known(laws, joint + np.linalg.slogdet(2 * np.pi * covariance)[1] / 2)


def skewed_in_space(rng):
    shapes, rates = spread(rng, 2, 50, 3), spread(rng, 1e-3, 1e3, 3)
    pm.Gamma("x", shapes, rates)
    return Known({("x", i): stats.gamma(shapes[i], scale=1 / rates[i]) for i in range(3)})


# Each kind with its dimensions, and how many of it the tests run.
KINDS = {
    successes: (1, 40),
    waits: (1, 25),
    heavy_tails: (1, 30),
    wall: (1, 25),
    kinks: (1, 20),
    modes: (1, 25),
    funnel: (2, 14),
    slanted_kink: (2, 5),
    half_space: (2, 10),
    modes_in_the_plane: (2, 2),
    regression: (3, 5),
    skewed_in_space: (3, 2),
}


def random_model(kind, seed):
    with pm.Model() as model:
        return model, kind(np.random.default_rng(seed))
