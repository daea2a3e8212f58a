"""Models whose posterior, mode or mean can be worked out without bayescheck.

Each gives a model and all that is known of it, as arguments for `check`. Every one of those is
wrong by about `error` posterior sds.
"""

import numpy as np
import pymc as pm
from scipy import integrate, special, stats

from random_models.composed import pick


def _independent(laws, modes):
    means = {name: law.mean() for name, law in laws.items()}
    return {"claim": laws, "marginals": laws, "mean": means, "mode": modes}


def _regression(rng, n, size):
    """A design, responses, and a prior mean and sd."""
    X, tau = rng.normal(size=(n, size)), rng.uniform(0.5, 4)
    m0 = rng.normal(pick(rng, [0, 20]), 1, size)
    return X, X @ rng.normal(m0, tau) + rng.normal(0, 1.5, n), m0, tau


def known_noise(plan, rng, n, error):
    size, sigma = pick(plan, [2, 4, 10, 50, 200]), rng.uniform(1.1, 2)
    X, y, m0, tau = _regression(rng, n, size)
    with pm.Model() as model:
        pm.Normal("y", X @ pm.Normal("beta", m0, tau), sigma, observed=y)
    V = np.linalg.inv(X.T @ X / sigma**2 + np.eye(size) / tau**2)
    sd = np.sqrt(np.diag(V))
    m = V @ (X.T @ y / sigma**2 + m0 / tau**2) + error * sd
    known = _independent({"beta": stats.norm(m, sd)}, {"beta": m})
    return model, known | {"claim": stats.multivariate_normal(m, V)}


def unknown_noise(plan, rng, n, error):
    size, a0, b0 = pick(plan, [2, 3, 8, 30]), rng.uniform(2, 6), rng.uniform(2, 9)
    X, y, m0, tau = _regression(rng, n, size)
    with pm.Model() as model:
        sigma = pm.math.sqrt(pm.InverseGamma("s2", a0, b0))
        pm.Normal("y", X @ pm.Normal("beta", m0, tau * sigma), sigma, observed=y)
    V = np.linalg.inv(X.T @ X + np.eye(size) / tau**2)
    m, a = V @ (X.T @ y + m0 / tau**2), a0 + n / 2
    b = b0 + (np.sum((y - X @ m) ** 2) + np.sum((m - m0) ** 2) / tau**2) / 2
    scale = np.sqrt(b / a * np.diag(V))
    m = m + error * scale
    laws = {"s2": stats.invgamma(a, scale=b), "beta": stats.t(2 * a, m, scale)}
    joint = laws | {"beta": lambda s2: stats.multivariate_normal(m, s2 * V)}
    return model, _independent(laws, {"s2": b / (a + 1 + size / 2), "beta": m}) | {"claim": joint}


def rates_by_group(plan, rng, n, error):
    size, a0, b0 = pick(plan, [2, 6, 40, 250]), rng.uniform(1.5, 6), rng.uniform(0.2, 3)
    group, t = rng.integers(size, size=n), rng.uniform(0.5, 4, n)
    y = rng.poisson(rng.gamma(a0, 1 / b0, size)[group] * t)
    with pm.Model(coords={"site": range(size)}) as model:
        pm.Poisson("y", pm.Gamma("rate", a0, b0, dims="site")[group] * t, observed=y)
    a, b = a0 + np.bincount(group, y, size), b0 + np.bincount(group, t, size)
    a = a + error * np.sqrt(a)
    return model, _independent({"rate": stats.gamma(a, scale=1 / b)}, {"rate": (a - 1) / b})


def separate_arms(plan, rng, n, error):
    """A scalar and an observed variable for each arm of a trial. Only the first is made wrong."""
    laws, modes = {}, {}
    with pm.Model() as model:
        for arm in range(pick(plan, [1, 2, 5, 15, 30])):
            a, b = rng.uniform(1.5, 8, 2)
            name, y = f"p{arm}", rng.binomial(n, rng.beta(a, b))
            pm.Binomial(f"y{arm}", n, pm.Beta(name, a, b), observed=y)
            a, b = a + y, b + n - y
            a += error * np.sqrt(a) if arm == 0 else 0
            laws[name], modes[name] = stats.beta(a, b), (a - 1) / (a + b - 2)
    return model, _independent(laws, modes)


def logistic_mode(plan, rng, n, error):
    """The log density is concave, so Newton's method finds the only mode."""
    size, tau = pick(plan, [2, 5, 25]), rng.uniform(0.5, 3)
    X = rng.normal(size=(n, size)) / np.sqrt(size)
    y = rng.binomial(1, special.expit(X @ rng.normal(size=size)))
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=X @ pm.Normal("beta", 0, tau, shape=size), observed=y)
    beta = np.zeros(size)
    for _ in range(30):
        p = special.expit(X @ beta)
        V = np.linalg.inv(X.T * (p * (1 - p)) @ X + np.eye(size) / tau**2)
        beta = beta + V @ (X.T @ (y - p) - beta / tau**2)
    return model, {"mode": {"beta": beta + error * np.sqrt(np.diag(V))}}


def robust_mean(plan, rng, n, error):
    """A Cauchy prior on a normal mean, by Simpson's rule."""
    centre, scale, sigma = pick(rng, [-2.0, 500.0]), rng.uniform(0.7, 3), rng.uniform(0.5, 3)
    y = rng.normal(centre + rng.normal(0, 4), sigma, n)
    with pm.Model() as model:
        pm.Normal("y", pm.Cauchy("mu", centre, scale), sigma, observed=y)
    z = np.linspace(-15, 15, 6001)
    mu = y.mean() + z * sigma / np.sqrt(n)
    density = stats.norm.pdf(z) * stats.cauchy.pdf(mu, centre, scale)
    density /= integrate.simpson(density, x=z)
    mean = integrate.simpson(mu * density, x=z)
    sd = np.sqrt(integrate.simpson((mu - mean) ** 2 * density, x=z))
    return model, {"mean": {"mu": mean + error * sd}}


def two_peaks(plan, rng, n, error):
    """Each element has a mixture prior, and data that leave both of its peaks standing."""
    size, w, tau = pick(plan, [1, 2, 4, 6]), rng.dirichlet([3, 3]), rng.uniform(0.2, 0.8, 2)
    centres, noise = rng.uniform(2, 5, 2) * [-1, 1], rng.uniform(2, 5)
    y = rng.normal(0, noise * np.sqrt(n), (n, size))
    with pm.Model() as model:
        theta = pm.NormalMixture("theta", w, centres, tau, shape=size)
        pm.Normal("y", theta, noise * np.sqrt(n), observed=y)
    average, variance = y.mean(axis=0)[:, None], 1 / (1 / tau**2 + 1 / noise**2)
    means = variance * (centres / tau**2 + average / noise**2)
    weights = w * stats.norm.pdf(average, centres, np.hypot(tau, noise))
    weights /= weights.sum(axis=1, keepdims=True)
    mean = np.sum(weights * means, axis=1)
    sd = np.sqrt(np.sum(weights * (variance + means**2), axis=1) - mean**2)
    return model, {"mean": {"theta": mean + error * sd}}


CONJUGATE = [known_noise, unknown_noise, rates_by_group, separate_arms]
STORIES = [*CONJUGATE, logistic_mode, robust_mean, two_peaks, *CONJUGATE]


def solve(story, plan, rng, n, slip):
    """A description, a model, and arguments for `check`: the joint claim, or else one summary."""
    size = pick(rng, [0.3, 1e-4])
    model, known = story(plan, rng, n, size if slip else 0)
    form = "claim" if "claim" in known and rng.random() < 0.4 else pick(rng, known)
    what = f"off by {size:g} sd" if slip else "right"
    return f"{story.__name__}, {form}; {what}", model, {form: known[form]}
