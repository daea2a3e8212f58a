"""Hierarchical models, each with a reference that is worked out here in NumPy and nothing else.

Each is reduced on paper to a few variables, which a trapezoid rule then takes. A case returns the
model, the log evidence, and the mean and sd of some variables.
"""

from typing import NamedTuple

import numpy as np
import pymc as pm
from scipy import optimize, stats
from scipy.special import expit, gammaln, log_expit, logsumexp, softmax


class Case(NamedTuple):
    model: pm.Model
    reference: object  # () -> the log evidence, and (mean, sd) by name


def trapezoid(f, start, step, reach, stretch=4.0):
    """`f(rows)` gives a log density, and by name the mean and variance of a variable given each.

    The grid is even in asinh of the sds from the mode, where the rule converges geometrically.
    """
    d = len(start)
    top = optimize.minimize(lambda x: -f(x[None])[0][0], start, method="BFGS")
    steps = 1e-3 * np.eye(d)
    plus, minus = (top.x + steps[:, None] + sign * steps for sign in (1, -1))
    corners = [f(x.reshape(-1, d))[0] for x in (plus, 2 * top.x - plus, minus, 2 * top.x - minus)]
    hessian = np.reshape([1, 1, -1, -1] @ np.array(corners), (d, d)) / 4e-6
    root = np.linalg.cholesky(np.linalg.inv(-hessian))
    line = step * np.arange(-round(reach / step), round(reach / step) + 1)
    t = np.reshape(np.meshgrid(*[line] * d), (d, -1)).T
    t = t[np.linalg.norm(t, axis=1) <= reach]
    rows = top.x + stretch * np.sinh(t / stretch) @ root.T
    parts = [f(chunk) for chunk in np.array_split(rows, 1 + len(rows) // 2000)]
    logs = np.concatenate([logp for logp, _ in parts]) + np.log(step * np.cosh(t / stretch)).sum(1)
    weights, found = softmax(logs), {}
    for name in parts[0][1]:
        pairs = (np.broadcast_arrays(*given[name]) for _, given in parts)
        means, variances = map(np.concatenate, zip(*pairs, strict=True))
        mean = weights @ means
        found[name] = mean, np.sqrt(weights @ (variances + (means - mean) ** 2))
    return logsumexp(logs) + np.log(np.diag(root)).sum(), found


def true_error(posterior, reference):
    """The largest, in the log evidence and in sds."""
    log_evidence, found = reference
    errors = [abs(posterior.log_evidence - log_evidence)]
    for name, (mean, sd) in found.items():
        law = posterior[name]
        errors += [np.max(abs(law.mean() - mean) / sd), np.max(abs(law.sd() / sd - 1))]
    return float(np.max(errors))


def gaussian_block(design, y, noise, covariance):
    """For y ~ N(design x, noise) and x ~ N(0, covariance): log p(y), and x's mean and variances."""
    precision = np.linalg.inv(covariance) + (design.T / noise) @ design
    shift, spread = design.T @ (y / noise), np.linalg.inv(precision)
    volumes = np.linalg.slogdet(precision)[1] + np.linalg.slogdet(covariance)[1]
    squares = y @ (y / noise) - shift @ spread @ shift
    logp = -(squares + volumes + np.log(2 * np.pi * noise).sum()) / 2
    return logp, spread @ shift, np.diag(spread)


EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def eight_schools(y=EFFECTS, errors=ERRORS, wide=5.0, scale=5.0, centred=False):
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, wide), pm.HalfCauchy("tau", scale)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=len(y))
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("eta", shape=len(y)))
        pm.Normal("y", theta, errors, observed=y)

    def f(rows):
        tau = np.exp(rows)
        total = tau**2 + errors**2
        variance = 1 / (wide**-2 + np.sum(1 / total, axis=1, keepdims=True))
        mu, kept = variance * np.sum(y / total, axis=1, keepdims=True), tau**2 / total
        logp = stats.norm.logpdf(y, mu, np.sqrt(total)).sum(axis=1, keepdims=True)
        logp += stats.norm.logpdf(mu, 0, wide) + np.log(2 * np.pi * variance) / 2
        logp += stats.halfcauchy.logpdf(tau, 0, scale) + rows
        theta = mu + kept * (y - mu), kept * errors**2 + (1 - kept) ** 2 * variance
        given = {"mu": (mu[:, 0], variance[:, 0]), "tau": (tau[:, 0], 0), "theta": theta}
        return logp[:, 0], given

    return Case(model, lambda: trapezoid(f, [np.log(scale)], 0.05, 16))


def rats(groups=71):
    """Bayesian Data Analysis, 5.3, on simulated counts."""
    rng = np.random.default_rng(1)
    n = rng.integers(10, 53, groups)
    y = rng.binomial(n, rng.beta(2.4, 14, groups))
    with pm.Model() as model:
        a, b = pm.HalfFlat("a"), pm.HalfFlat("b")
        pm.Potential("hyperprior", -2.5 * pm.math.log(a + b))
        pm.Binomial("y", n, pm.Beta("theta", a, b, shape=groups), observed=y)
        pm.Deterministic("rate", a / (a + b))

    def log_rising(x, counts):
        """Σ log x (x + 1) … (x + count − 1), term by term, so that nothing cancels."""
        steps = np.arange(counts.max())
        return np.log(x + steps) @ np.sum(counts[:, None] > steps, axis=0)

    def f(rows):
        rate, size = expit(rows[:, :1]), np.exp(rows[:, 1:].clip(-300, 300))
        a, b = rate * size, expit(-rows[:, :1]) * size
        logp = log_rising(a, y) + log_rising(b, n - y) - log_rising(size, n)
        logp += np.sum(gammaln(n + 1) - gammaln(y + 1) - gammaln(n - y + 1))
        logp += (np.log(a) + np.log(b) - 2.5 * np.log(size))[:, 0]
        mean = (a + y) / (size + n)
        return logp, {"rate": (rate[:, 0], 0), "theta": (mean, mean * (1 - mean) / (size + n + 1))}

    return Case(model, lambda: trapezoid(f, [-1.8, 2.7], 0.25, 14))


def radon(counties=85, homes=919):
    rng = np.random.default_rng(2)
    county, floor = rng.integers(counties, size=homes), rng.random(homes) < 0.2
    y = rng.normal(rng.normal(1.5, 0.3, counties)[county] - 0.7 * floor, 0.75)
    with pm.Model() as model:
        mu, slope = pm.Normal("mu", 0, 10), pm.Normal("slope", 0, 10)
        alpha = pm.Normal("alpha", mu, pm.HalfNormal("tau", 2), shape=counties)
        pm.Normal("y", alpha[county] + slope * floor, pm.HalfNormal("sigma", 2), observed=y)

    def given(tau, sigma):
        design = np.column_stack([floor, county[:, None] == np.arange(counties)]).astype(float)
        covariance = np.diag([100.0, *[tau**2] * counties])
        covariance[1:, 1:] += 100
        return gaussian_block(design, y, np.full(homes, sigma**2), covariance)

    def f(rows):
        scales = np.exp(rows)
        logp, mean, variance = map(np.array, zip(*(given(*row) for row in scales), strict=True))
        logp += np.sum(stats.halfnorm.logpdf(scales, 0, 2) + rows, axis=1)
        found = {"tau": (scales[:, 0], 0), "sigma": (scales[:, 1], 0)}
        found |= {"slope": (mean[:, 0], variance[:, 0]), "alpha": (mean[:, 1:], variance[:, 1:])}
        return logp, found

    return Case(model, lambda: trapezoid(f, [-1.2, -0.3], 0.6, 8))


def state_space(steps=100):
    """A local level, seen through noise."""
    rng = np.random.default_rng(3)
    y = rng.normal(rng.normal(0, 0.5, steps).cumsum(), 1)
    with pm.Model() as model:
        drift, noise = pm.Gamma("drift", 3, 5), pm.Gamma("noise", 3, 3)
        level = pm.GaussianRandomWalk(
            "level", sigma=drift, init_dist=pm.Normal.dist(0, 3), shape=steps
        )
        pm.Normal("y", level, noise, observed=y)

    def f(rows):
        """Kalman's filter, and then the smoother of Rauch, Tung and Striebel."""
        (q, r), (mean, variance) = np.exp(2 * rows).T, np.zeros((2, len(rows), steps))
        logp = np.sum(stats.gamma.logpdf(np.exp(rows), 3, 0, [1 / 5, 1 / 3]) + rows, axis=1)
        for t in range(steps):
            m, p = (mean[:, t - 1], variance[:, t - 1] + q) if t else (0, 9)
            logp -= ((y[t] - m) ** 2 / (p + r) + np.log(2 * np.pi * (p + r))) / 2
            mean[:, t], variance[:, t] = m + p / (p + r) * (y[t] - m), p * r / (p + r)
        for t in reversed(range(steps - 1)):
            gain = variance[:, t] / (variance[:, t] + q)
            mean[:, t] += gain * (mean[:, t + 1] - mean[:, t])
            variance[:, t] += gain**2 * (variance[:, t + 1] - variance[:, t] - q)
        return logp, {"drift": (q**0.5, 0), "noise": (r**0.5, 0), "level": (mean, variance)}

    return Case(model, lambda: trapezoid(f, [-0.7, 0.0], 0.25, 12))


def glmm(groups=30):
    """Binomial counts with a covariate and a random intercept."""
    rng = np.random.default_rng(4)
    x, n = rng.normal(size=groups), rng.integers(10, 40, groups)
    y = rng.binomial(n, expit(-0.4 + 0.6 * x + rng.normal(0, 0.6, groups)))
    with pm.Model() as model:
        beta, tau = pm.Normal("beta", 0, 2, shape=2), pm.LogNormal("tau", -0.5, 0.4)
        u = pm.Normal("u", 0, tau, shape=groups)
        pm.Binomial("y", n, logit_p=beta[0] + beta[1] * x + u, observed=y)
    eta = np.arange(-8, 8, 0.05)  # each group's own log odds
    likelihood = stats.binom.pmf(y[:, None], n[:, None], expit(eta)) * 0.05

    def f(rows):
        tau = np.exp(rows[:, 2])
        u = eta - (rows[:, :1] + rows[:, 1:2] * x)[..., None]
        terms = likelihood * np.exp(-((u / tau[:, None, None]) ** 2) / 2) + 1e-300
        masses = terms.sum(axis=2)
        mean, square = np.vecdot(terms, u) / masses, np.vecdot(terms, u**2) / masses
        logp = np.log(masses / (np.sqrt(2 * np.pi) * tau[:, None])).sum(axis=1)
        logp += stats.norm.logpdf(rows, [0, 0, -0.5], [2, 2, 0.4]).sum(axis=1)
        return logp, {"beta": (rows[:, :2], 0), "tau": (tau, 0), "u": (mean, square - mean**2)}

    return Case(model, lambda: trapezoid(f, [-0.4, 0.6, -0.5], 0.6, 8))


def labelled_mixture(count=80):
    rng = np.random.default_rng(5)
    y = rng.normal(np.where(rng.random(count) < 0.35, 2, -1.5), 1)
    with pm.Model() as model:
        w, mu = pm.Beta("w", 2, 3), pm.Normal("mu", [-2, 2], 0.7)
        pm.Normal("y", mu[pm.Bernoulli("z", w, shape=count)], 1, observed=y)

    def f(rows):
        mu, logit = rows[:, :2], rows[:, 2:]
        first = log_expit(-logit) + stats.norm.logpdf(y, mu[:, :1])
        second = log_expit(logit) + stats.norm.logpdf(y, mu[:, 1:])
        logp = np.logaddexp(first, second).sum(axis=1) + stats.norm.logpdf(mu, [-2, 2], 0.7).sum(1)
        logp += (np.log(12) + 2 * log_expit(logit) + 3 * log_expit(-logit))[:, 0]
        return logp, {"mu": (mu, 0), "w": (expit(logit[:, 0]), 0)}

    return Case(model, lambda: trapezoid(f, [-1.5, 2, -0.5], 0.5, 8))


def logistic(columns=5, rows=200):
    rng = np.random.default_rng(6)
    x = np.column_stack([np.ones(rows), rng.normal(size=(rows, columns - 1))])
    y = rng.random(rows) < expit(x @ rng.normal(0, 0.6, columns))
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=x @ pm.Normal("beta", 0, 2.5, shape=columns), observed=y)
    signed = x.T * np.where(y, 1, -1)

    def f(beta):
        logp = log_expit(beta @ signed).sum(axis=1) + stats.norm.logpdf(beta, 0, 2.5).sum(axis=1)
        return logp, {"beta": (beta, 0)}

    return Case(model, lambda: trapezoid(f, np.zeros(columns), 0.85, 6.8))


GALLERY = eight_schools, rats, radon, glmm, state_space, labelled_mixture, logistic
