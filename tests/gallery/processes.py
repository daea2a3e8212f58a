"""Time series and Gaussian processes."""

import numpy as np
import pymc as pm
import pytensor
from scipy import signal, stats

import bayescheck as bc

JITTER = 1e-6  # what pm.gp adds to the diagonal


def autoregression(rng, slip):
    """Slip: the two lags swapped."""
    y = signal.lfilter([1], [1, -0.6, 0.25], rng.normal(0.4, 0.8, 150))
    with pm.Model() as model:
        rho, sigma = pm.Normal("rho", 0, 0.7, shape=3), pm.HalfNormal("sigma", 2)
        start = pm.Normal.dist(0, 10, shape=2)
        pm.AR("y", rho, sigma=sigma, constant=True, init_dist=start, observed=y)

    def claim(rho, sigma):
        first, second = (y[:-2], y[1:-1]) if slip else (y[1:-1], y[:-2])
        squares = np.sum((y[2:] - rho[0] - rho[1] * first - rho[2] * second) ** 2)
        return -rho @ rho / 0.98 - sigma**2 / 8 - 148 * np.log(sigma) - squares / (2 * sigma**2)

    return model, bc.unnormalised(claim)


def garch(rng, slip):
    """GARCH(1, 1), by scan. Slip: today's shock for yesterday's."""
    y = rng.normal(0, np.exp(0.6 * np.sin(np.arange(40) / 4)))
    with pm.Model() as model:
        omega, a, b = pm.HalfNormal("omega", 0.8), pm.Beta("a", 2, 5), pm.Beta("b", 4, 3)
        variance = pytensor.scan(
            lambda shock, last, omega, a, b: omega + a * shock**2 + b * last,
            sequences=pm.math.as_tensor(y[:-1]),
            outputs_info=np.float64(1.3),
            non_sequences=[omega, a, b],
            return_updates=False,
        )
        pm.Normal("y", 0, pm.math.sqrt(variance), observed=y[1:])

    def claim(omega, a, b):
        total = -(omega**2) / 1.28 + np.log(a * (1 - a) ** 4) + np.log(b**3 * (1 - b) ** 2)
        variance = 1.3
        for t in range(1, len(y)):
            variance = omega + a * y[t if slip else t - 1] ** 2 + b * variance
            total = total - np.log(variance) / 2 - y[t] ** 2 / (2 * variance)
        return total

    return model, bc.unnormalised(claim)


def local_level(rng, slip):
    """The exact smoother, by one matrix inverse. Slip: the first level's prior left out."""
    y = np.cumsum(rng.normal(0, 0.4, 100)) + rng.normal(5, 1.2, 100)
    with pm.Model(coords={"year": range(1871, 1971)}) as model:
        level = pm.GaussianRandomWalk("level", 0, 0.4, init_dist=pm.Normal.dist(0, 3), dims="year")
        pm.Normal("y", level, 1.2, observed=y, dims="year")
    D = np.diff(np.eye(100), axis=0)
    precision = D.T @ D / 0.4**2 + np.eye(100) / 1.2**2
    precision[0, 0] += 0 if slip else 1 / 9
    covariance = np.linalg.inv(precision)
    return model, stats.multivariate_normal(covariance @ y / 1.2**2, covariance)


def stochastic_volatility(rng, slip):
    """Slip: exp(h) as the sd, not the variance."""
    y = rng.normal(0, np.exp(np.cumsum(rng.normal(0, 0.25, 200)) / 2))
    with pm.Model(coords={"day": range(200)}) as model:
        step = pm.Gamma("step", 5, 20)
        h = pm.GaussianRandomWalk("h", sigma=step, init_dist=pm.Normal.dist(0, 2), dims="day")
        pm.Normal("y", 0, pm.math.exp(h / 2), observed=y, dims="day")

    def claim(step, h):
        walk = -(h[0] ** 2) / 8 - 199 * np.log(step) - np.sum(np.diff(h) ** 2) / (2 * step**2)
        variance = np.exp(2 * h if slip else h)
        return 4 * np.log(step) - 20 * step + walk - np.sum(np.log(variance) + y**2 / variance) / 2

    return model, bc.unnormalised(claim)


def gp_marginal(rng, slip):
    """Slip: the half in the kernel's exponent left out."""
    x = np.sort(rng.uniform(0, 10, 30))
    y = 1.5 * np.sin(x) + rng.normal(0, 0.3, 30)
    with pm.Model() as model:
        ell, eta = pm.Gamma("ell", 4, 2), pm.HalfNormal("eta", 2)
        gp = pm.gp.Marginal(cov_func=eta**2 * pm.gp.cov.ExpQuad(1, ell))
        gp.marginal_likelihood("y", x[:, None], y, sigma=pm.HalfNormal("sigma", 0.5))

    def claim(ell, eta, sigma):
        K = eta**2 * np.exp(-((x[:, None] - x) ** 2) / ((1 if slip else 2) * ell**2))
        K = K + (sigma**2 + JITTER) * np.eye(30)
        prior = 3 * np.log(ell) - 2 * ell - eta**2 / 8 - 2 * sigma**2
        return prior - np.log(np.linalg.det(K)) / 2 - y @ np.linalg.inv(K) @ y / 2

    return model, bc.unnormalised(claim)


def gp_latent(rng, slip):
    """Counts with a latent log rate. Slip: the upper Cholesky factor for the lower."""
    x = np.linspace(0, 10, 20)
    y = rng.poisson(np.exp(1 + np.sin(x)))
    with pm.Model() as model:
        ell, eta = pm.Gamma("ell", 4, 2), pm.HalfNormal("eta", 2)
        f = pm.gp.Latent(cov_func=eta**2 * pm.gp.cov.ExpQuad(1, ell)).prior("f", x[:, None])
        pm.Poisson("y", pm.math.exp(f), observed=y)

    def claim(ell, eta, f_rotated_):
        K = eta**2 * np.exp(-((x[:, None] - x) ** 2) / (2 * ell**2)) + JITTER * np.eye(20)
        f = np.linalg.cholesky(K, upper=slip) @ f_rotated_
        prior = 3 * np.log(ell) - 2 * ell - eta**2 / 8 - f_rotated_ @ f_rotated_ / 2
        return prior + np.sum(y * f - np.exp(f))

    return model, bc.unnormalised(claim)


ROWS = [autoregression, garch, local_level, stochastic_volatility, gp_marginal, gp_latent]
