"""Linear regressions."""

import numpy as np
import pymc as pm
from scipy import stats

import bayescheck as bc


def _linear_data(rng, n, coefficients, noise):
    X = rng.normal(size=(n, len(coefficients)))
    return X, X @ coefficients + rng.normal(0, noise, n)


def seven_scalars(rng, slip):
    """Slip: n - 1 for n in the power of sigma."""
    X, y = _linear_data(rng, 80, [1.5, -0.7, 0.3, 0, 2.2], 1.3)
    y, (x1, x2, x3, x4, x5) = y + 4, X.T
    with pm.Model() as model:
        a = pm.Normal("a", 2, 10)
        b1, b2, b3, b4, b5 = (pm.Normal(f"b{j}", 0, 2.5) for j in range(1, 6))
        mu = a + b1 * x1 + b2 * x2 + b3 * x3 + b4 * x4 + b5 * x5
        pm.Normal("y", mu, pm.HalfNormal("sigma", 3), observed=y)

    def claim(a, b1, b2, b3, b4, b5, sigma):
        residual = y - a - b1 * x1 - b2 * x2 - b3 * x3 - b4 * x4 - b5 * x5
        prior = -((a - 2) ** 2) / 200 - (b1**2 + b2**2 + b3**2 + b4**2 + b5**2) / 12.5
        n = len(y) - 1 if slip else len(y)
        return prior - sigma**2 / 18 - n * np.log(sigma) - np.sum(residual**2) / (2 * sigma**2)

    return model, bc.unnormalised(claim)


def normal_inverse_gamma(rng, slip):
    """The exact posterior, by raw sums of squares. Slip: the prior's term left out of the scale."""
    X, y = _linear_data(rng, 50, [3.0, -1.0, 0.5], 2)
    m0, V0 = np.array([1.0, -0.5, 0.2]), 4 * np.eye(3)
    with pm.Model(coords={"predictor": ["age", "dose", "weight"]}) as model:
        s2 = pm.InverseGamma("s2", 3, 5)
        beta = pm.Normal("beta", m0, 2 * pm.math.sqrt(s2), dims="predictor")
        pm.Normal("y", pm.Data("X", X) @ beta, pm.math.sqrt(s2), observed=y)
    V = np.linalg.inv(np.linalg.inv(V0) + X.T @ X)
    m = V @ (np.linalg.inv(V0) @ m0 + X.T @ y)
    from_prior = 0 if slip else m0 @ np.linalg.inv(V0) @ m0
    scale = 5 + (from_prior + y @ y - m @ np.linalg.inv(V) @ m) / 2
    return model, {
        "s2": stats.invgamma(3 + len(y) / 2, scale=scale),
        "beta": lambda s2: stats.multivariate_normal(m, s2 * V),
    }


def raw_sums_of_squares(rng, slip):
    """Heights in cm, from their sum and sum of squares. Slip: a variance of 20 for an sd of 20."""
    y = rng.normal(171, 7, 200)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 178, 20), pm.Uniform("sigma", 0, 50), observed=y)

    def claim(mu, sigma):
        squares = np.sum(y**2) - 2 * mu * np.sum(y) + len(y) * mu**2
        prior = -((mu - 178) ** 2) / (2 * (20 if slip else 400))
        return prior - len(y) * np.log(sigma) - squares / (2 * sigma**2)

    return model, bc.unnormalised(claim)


def robust(rng, slip):
    """Slip: the Student-t's 1/sigma left out."""
    x = rng.uniform(0, 10, 60)
    y = 1 + 2 * x + 0.8 * rng.standard_t(3, 60)
    with pm.Model() as model:
        a, b = pm.Normal("a", 0, 10), pm.Normal("b", 0, 5)
        nu, sigma = pm.Gamma("nu", 2, 0.1), pm.HalfCauchy("sigma", 2)
        pm.StudentT("y", nu=nu, mu=pm.Deterministic("mu", a + b * x), sigma=sigma, observed=y)

    def claim(a, b, nu, sigma):
        density = stats.t.pdf((y - a - b * x) / sigma, nu) / (1 if slip else sigma)
        prior = -(a**2) / 200 - b**2 / 50 + np.log(nu) - 0.1 * nu - np.log(1 + sigma**2 / 4)
        return prior + np.sum(np.log(density))

    return model, bc.unnormalised(claim)


def lasso(rng, slip):
    """Slip: the Laplace prior's normalising constant counted once, not for each coefficient."""
    X, y = _linear_data(rng, 60, [2, 0, 0, -1.5, 0, 0, 0, 0.7], 1.2)
    with pm.Model() as model:
        lam, sigma = pm.Gamma("lam", 3, 2), pm.Exponential("sigma", 0.5)
        pm.Normal("y", X @ pm.Laplace("beta", 0, 1 / lam, shape=8), sigma, observed=y)

    def claim(lam, sigma, beta):
        penalty = (1 if slip else 8) * np.log(lam) - lam * np.sum(np.abs(beta))
        fit = -60 * np.log(sigma) - np.sum((y - X @ beta) ** 2) / (2 * sigma**2)
        return 2 * np.log(lam) - 2 * lam - 0.5 * sigma + penalty + fit

    return model, bc.unnormalised(claim)


def horseshoe(rng, slip):
    """Slip: a half-normal for the half-Cauchy on the local scales."""
    X, y = _linear_data(rng, 70, [3, -2] + [0] * 10, 1.1)
    with pm.Model(coords={"gene": [f"g{j}" for j in range(12)]}) as model:
        tau, lam = pm.HalfCauchy("tau", 0.3), pm.HalfCauchy("lam", 1, dims="gene")
        beta = pm.Deterministic("beta", pm.Normal("z", dims="gene") * tau * lam, dims="gene")
        pm.Normal("y", pm.math.dot(X, beta), pm.HalfNormal("sigma", 2.5), observed=y)

    def claim(tau, lam, z, sigma):
        local = -np.sum(lam**2 / 2 if slip else np.log(1 + lam**2))
        prior = local - np.log(1 + (tau / 0.3) ** 2) - z @ z / 2 - sigma**2 / 12.5
        return prior + np.sum(stats.norm.logpdf(y, X @ (z * tau * lam), sigma))

    return model, bc.unnormalised(claim)


def ridge_500(rng, slip):
    """The exact posterior of 500 coefficients. Slip: the noise's sd for its variance."""
    X, y = _linear_data(rng, 200, rng.normal(0, 0.3, 500), 1.5)
    with pm.Model() as model:
        pm.Normal("y", pm.Data("X", X) @ pm.Normal("beta", 0, 0.3, shape=500), 1.5, observed=y)
    noise = 1.5 if slip else 1.5**2
    covariance = np.linalg.inv(X.T @ X / noise + np.eye(500) / 0.3**2)
    return model, stats.multivariate_normal(covariance @ X.T @ y / noise, covariance)


def missing_covariate(rng, slip):
    """Slip: the imputed values left out of the covariate's own model."""
    x = rng.normal(3, 1.5, 40)
    y = 1 + 0.8 * x + rng.normal(0, 0.6, 40)
    missing = np.arange(40) % 8 == 3
    x[missing] = np.nan
    with pm.Model(coords={"case": range(40)}) as model:
        filled = pm.Normal("x", pm.Normal("m", 2, 5), 1.5, observed=x, dims="case")
        mu = pm.Normal("a", 0, 4) + pm.Normal("b", 0, 3) * filled
        pm.Normal("y", mu, pm.HalfNormal("sigma", 2), observed=y, dims="case")

    def claim(m, x_unobserved, a, b, sigma):
        full = x.copy()
        full[missing] = x_unobserved
        covariate = -np.sum(((x[~missing] if slip else full) - m) ** 2) / 4.5
        prior = -((m - 2) ** 2) / 50 - a**2 / 32 - b**2 / 18 - sigma**2 / 8
        return prior + covariate + np.sum(stats.norm.logpdf(y, a + b * full, sigma))

    return model, bc.unnormalised(claim)


def zero_sum_anova(rng, slip):
    """Slip: five effects that sum to zero have four degrees of freedom, not five."""
    group = np.repeat(np.arange(5), 8)
    y = rng.normal(10 + np.array([-2, -0.5, 0, 1, 1.5])[group], 1.2)
    with pm.Model(coords={"diet": list("ABCDE")}) as model:
        effect = pm.ZeroSumNormal("effect", pm.HalfNormal("tau", 3), dims="diet")
        mu = pm.Normal("grand", 8, 10) + effect[group]
        pm.Normal("y", mu, pm.HalfNormal("sigma", 2), observed=y)

    def claim(tau, effect, grand, sigma):
        effects = -(5 if slip else 4) * np.log(tau) - np.sum(effect**2) / (2 * tau**2)
        prior = effects - tau**2 / 18 - (grand - 8) ** 2 / 200 - sigma**2 / 8
        return prior + np.sum(stats.norm.logpdf(y, grand + effect[group], sigma))

    return model, bc.unnormalised(claim)


ROWS = [
    seven_scalars,
    normal_inverse_gamma,
    raw_sums_of_squares,
    robust,
    lasso,
    horseshoe,
    ridge_500,
    missing_covariate,
    zero_sum_anova,
]
