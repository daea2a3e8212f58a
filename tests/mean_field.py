"""Variational algorithms as their textbooks write them. Each can be asked to make one slip."""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats
from scipy.special import digamma, expit, gammaln, multigammaln, xlogy

import bayescheck as bc
from bayescheck.analytic.distributions import NormalWishart

LOG_2PI = np.log(2 * np.pi)


class Algorithm(NamedTuple):
    model: pm.Model
    updates: dict
    q: dict
    elbo: Any = None

    def check(self, **options):
        return bc.check_variational(
            self.model, self.updates, **{"q": self.q, "elbo": self.elbo} | options
        )


def mean_log(gamma):
    shape = gamma.mean() ** 2 / gamma.var()
    return digamma(shape) - np.log(shape / gamma.mean())


def gamma_term(a, b, mean, log):
    return a * np.log(b) - gammaln(a) + (a - 1) * log - b * mean


def gaussian(slip=None, n=12, offset=0.0):
    """Bishop (2006), section 10.1.3."""
    y = np.random.default_rng(1).normal(1.7, 0.8, n) + offset
    m0, k0, a0, b0 = 0.6 + offset, 1.4, 2.5, 1.8
    with pm.Model() as model:
        tau = pm.Gamma("tau", a0, b0)
        mu = pm.Normal("mu", m0, tau=k0 * tau)
        pm.Normal("y", mu, tau=tau, observed=y)

    def squares(q, variance=True):
        m, v = q["mu"].mean(), q["mu"].var() * variance
        return np.sum((y - m) ** 2) + n * v + k0 * ((m - m0) ** 2 + v)

    def update_mu(q):
        precision = (k0 + n) * q["tau"].mean()
        sd = 1 / precision if slip == "variance for sd" else precision**-0.5
        return stats.norm((k0 * m0 + y.sum()) / (k0 + n), sd)

    def update_tau(q):
        shape = a0 + (n + (slip != "N/2")) / 2
        rate = (b0 + squares(q, slip != "square") / 2) * (1 + 1e-6 * (slip == "millionth"))
        return stats.gamma(shape, scale=rate if slip == "rate for scale" else 1 / rate)

    def elbo(q):
        tau = q["tau"].mean()
        log_tau = np.log(tau) if slip == "log E" else mean_log(q["tau"])
        value = ((n + 1) * (log_tau - LOG_2PI * (slip != "constant")) + np.log(k0)) / 2
        value += gamma_term(a0, b0, tau, log_tau) - tau * squares(q) / 2 * (
            tau if slip == "extra E" else 1
        )
        value += q["tau"].entropy() + q["mu"].entropy() * (slip != "entropy")
        return value + 1e-6 * tau * (slip == "millionth in the bound")

    start = {"mu": stats.norm(0, 1), "tau": stats.gamma(1)}
    return Algorithm(model, {"mu": update_mu, "tau": update_tau}, start, elbo)


def regression(slip=None, n=25, d=3):
    """Bishop (2006), section 10.3, with a factor for the noise's precision too."""
    rng = np.random.default_rng(2)
    X = rng.normal(0.4, 1, (n, d))
    y = X @ rng.normal(0, 1.5, d) + rng.normal(0, 0.7, n)
    a0, b0, c0, d0 = 1.5, 0.8, 2.2, 1.3
    with pm.Model() as model:
        alpha, beta = pm.Gamma("alpha", a0, b0), pm.Gamma("beta", c0, d0)
        w = pm.Normal("w", 0, tau=alpha, shape=d)
        pm.Normal("y", X @ w, tau=beta, observed=y)

    def residual(w):
        cov = np.diag(np.diag(w.cov)) if slip == "diagonal" else w.cov
        return np.sum((y - X @ w.mean) ** 2) + np.trace(X.T @ X @ cov) * (slip != "trace")

    def update_w(alpha, beta):
        cov = np.linalg.inv(alpha.mean() * np.eye(d) + beta.mean() * X.T @ X)
        return stats.multivariate_normal(
            cov @ X.T @ y * (1 if slip == "no beta" else beta.mean()), cov
        )

    def elbo(w, alpha, beta):
        a, log_a, b, log_b = alpha.mean(), mean_log(alpha), beta.mean(), mean_log(beta)
        value = n * (log_b - LOG_2PI) - b * residual(w)
        value += d * (log_a - LOG_2PI) - a * (w.mean @ w.mean + np.trace(w.cov))
        value = value / 2 + gamma_term(a0, b0, a, log_a) + gamma_term(c0, d0, b, log_b)
        return value + w.entropy() + alpha.entropy() + beta.entropy()

    updates = {
        "w": update_w,
        "alpha": lambda w: stats.gamma(
            a0 + d / 2, scale=1 / (b0 + (w.mean @ w.mean + np.trace(w.cov)) / 2)
        ),
        "beta": lambda w: stats.gamma(c0 + n / 2, scale=1 / (d0 + residual(w) / 2)),
    }
    return Algorithm(model, updates, {"alpha": stats.gamma(1), "beta": stats.gamma(1)}, elbo)


def mixture(slip=None, n=20, k=3):
    """Bishop (2006), section 10.2: a Gaussian mixture with normal-Wishart priors."""
    rng, d = np.random.default_rng(3), 2
    y = rng.normal(0, 2.5, (k, d))[rng.integers(k, size=n)] + rng.normal(0, 0.8, (n, d))
    alpha0, m0, beta0, nu0 = 1.3, np.array([0.4, -0.3]), 0.7, 4
    W0 = np.array([[0.6, 0.1], [0.1, 0.4]])
    with pm.Model() as model:
        pi = pm.Dirichlet("pi", np.full(k, alpha0))
        Lambda = pm.Wishart("Lambda", nu0, W0, shape=(k, d, d))
        Sigma = pt.linalg.inv(Lambda)  # PyMC takes tau= for one matrix only
        mu = pm.MvNormal("mu", m0, Sigma / beta0, shape=(k, d))
        z = pm.Categorical("z", pi, shape=n)
        pm.MvNormal("y", mu[z], Sigma[z], observed=y)

    def log_det(c):
        if slip == "log det":
            return np.linalg.slogdet(c.df * c.scale)[1]
        return digamma((c.df - np.arange(d)) / 2).sum() + np.linalg.slogdet(2 * c.scale)[1]

    def distance(c, x):
        spread = 0 if slip == "d/beta" else d / c.kappa
        return spread + c.df * np.einsum("...i,ij,...j", x - c.mu, c.scale, x - c.mu)

    def log_pi(q):
        alpha = q["pi"].alpha
        return (
            np.log(alpha / alpha.sum())
            if slip == "log pi"
            else digamma(alpha) - digamma(alpha.sum())
        )

    def log_rho(q):
        columns = [log_det(c) - d * LOG_2PI - distance(c, y) for c in q["mu", "Lambda"]]
        return log_pi(q) + np.transpose(columns) / 2

    def component(r):
        count, beta = r.sum(), beta0 + r.sum()
        mean = r @ y / count
        scatter = (r * (y - mean).T) @ (y - mean) + beta0 * count / beta * np.outer(
            mean - m0, mean - m0
        )
        W = W0 + scatter if slip == "scale" else np.linalg.inv(np.linalg.inv(W0) + scatter)
        return NormalWishart((beta0 * m0 + count * mean) / beta, beta, nu0 + count, (W + W.T) / 2)

    def elbo(q):
        r = q["z"].p
        value = np.sum(r * log_rho(q)) - xlogy(r, r).sum() * (slip != "entropy") + q["pi"].entropy()
        value += gammaln(k * alpha0) - k * gammaln(alpha0) + (alpha0 - 1) * log_pi(q).sum()
        for c in q["mu", "Lambda"]:
            value += (d * np.log(beta0 / c.kappa) + d - beta0 * distance(c, m0)) / 2
            value += (
                (nu0 - d - 1) * log_det(c) - c.df * np.trace(np.linalg.solve(W0, c.scale))
            ) / 2
            value -= nu0 / 2 * np.linalg.slogdet(2 * W0)[1] + multigammaln(nu0 / 2, d)
            value += stats.wishart(c.df, c.scale).entropy()
        return value

    updates = {
        "pi": lambda z: stats.dirichlet(alpha0 + z.p.sum(axis=0)),
        ("mu", "Lambda"): lambda z: [component(r) for r in z.p.T],
        "z": lambda q: bc.categorical(logits=log_rho(q)),
    }
    return Algorithm(model, updates, {"z": bc.categorical(rng.dirichlet(np.ones(k), n))}, elbo)


def variances(slip=None):
    """A mean with an unknown variance in its prior and another in its likelihood."""
    y, m0 = np.array([2.1, 3.4, 1.2, 2.8, 4.0]), 0.7
    with pm.Model() as model:
        u, v = pm.InverseGamma("u", 3.5, 4), pm.InverseGamma("v", 2.5, 1.6)
        mu = pm.Normal("mu", m0, pt.sqrt(u))
        pm.Normal("y", mu, pt.sqrt(v), observed=y)

    def inverse(law):
        return 1 / law.mean() if slip == "reciprocal" else law.args[0] / law.kwds["scale"]

    def update_mu(u, v):
        precision = inverse(u) + len(y) * inverse(v)
        return stats.norm((m0 * inverse(u) + y.sum() * inverse(v)) / precision, precision**-0.5)

    def update_v(mu):
        return stats.invgamma(
            2.5 + len(y) / 2, scale=1.6 + np.sum((y - mu.mean()) ** 2 + mu.var()) / 2
        )

    def update_u(mu):
        centre = y.mean() if slip == "pasted" else m0
        return stats.invgamma(4, scale=4 + ((mu.mean() - centre) ** 2 + mu.var()) / 2)

    return Algorithm(model, {"u": update_u, "v": update_v, "mu": update_mu}, {"mu": stats.norm()})


def em(slip=None, n=30):
    """EM for the mode of a mixture of two Gaussians, with priors on all but the labels."""
    rng = np.random.default_rng(4)
    y = rng.normal(rng.choice([-1.0, 2.0], n), 0.9)
    with pm.Model() as model:
        w, mu = pm.Dirichlet("w", [2.5, 3.0]), pm.Normal("mu", 0.5, 3, shape=2)
        v = pm.InverseGamma("v", 2.5, 1.5)
        z = pm.Categorical("z", w, shape=n)
        pm.Normal("y", mu[z], pt.sqrt(v), observed=y)

    def log_rho(w, mu, v):
        return np.log(w) + stats.norm.logpdf(y[:, None], mu, np.sqrt(v))

    def update_w(z):
        counts = z.p.sum(axis=0) + np.array([2.5, 3.0]) - (slip != "mean for mode")
        return counts / counts.sum()

    def update_mu(z, v):
        prior = 0 if slip == "no prior" else 1 / 9
        return (0.5 * prior + y @ z.p / v) / (prior + z.p.sum(axis=0) / v)

    def elbo(z, w, mu, v):
        priors = stats.dirichlet.logpdf(w, [2.5, 3]) + stats.norm.logpdf(mu, 0.5, 3).sum()
        priors += stats.invgamma.logpdf(v, 2.5, scale=1.5)
        return priors + np.sum(z.p * log_rho(w, mu, v) - xlogy(z.p, z.p))

    updates = {
        "z": lambda w, mu, v: bc.categorical(
            logits=log_rho(1 if slip == "no weights" else w, mu, v)
        ),
        "w": update_w,
        "mu": update_mu,
        "v": lambda z, mu: (
            (1.5 + np.sum(z.p * (y[:, None] - mu) ** 2) / 2)
            / (3.5 + n / 2)
            * (1 + 1e-6 * (slip == "millionth"))
        ),
    }
    return Algorithm(model, updates, {"w": [0.5, 0.5], "mu": np.array([-1.0, 1.0]), "v": 1.0}, elbo)


def factorisation(slip=None):
    """Probabilistic matrix factorisation, with a Gaussian for each row of each factor."""
    y, rank, noise = np.random.default_rng(5).normal(0.5, 1.5, (4, 3)), 2, 1.7
    with pm.Model() as model:
        U, V = pm.Normal("U", 0, 1.3, shape=(4, rank)), pm.Normal("V", 0, 1.3, shape=(3, rank))
        pm.Normal("y", U @ V.T, tau=noise, observed=y)

    def rows(others, data):
        means = np.array([row.mean for row in others])
        second = means.T @ means + sum(row.cov for row in others) * (slip != "square")
        cov = np.linalg.inv(np.eye(rank) / 1.3**2 + noise * second)
        return [stats.multivariate_normal(mean, cov) for mean in noise * data @ means @ cov]

    start = {"V": [stats.multivariate_normal([i, 1], np.eye(2)) for i in range(3)]}
    return Algorithm(model, {"U": lambda V: rows(V, y), "V": lambda U: rows(U, y.T)}, start)


def ising(slip=None, n=9):
    """Denoising a ring of spins, with a factor and an update for each."""
    y, coupling = np.random.default_rng(6).normal(0.3, 1, n), 0.6
    with pm.Model() as model:
        s = 2 * pm.Bernoulli("s", 0.5, shape=n) - 1
        pm.Potential("ring", coupling * pt.sum(s * s[np.arange(n) - 1]))
        pm.Normal("y", s, 1.2, observed=y)

    def update(s, i):
        right = 0 if slip == "open ring" and i == n - 1 else 2 * s[(i + 1) % n].mean() - 1
        return stats.bernoulli(
            expit(2 * (coupling * (2 * s[i - 1].mean() - 1 + right) + y[i] / 1.44))
        )

    def elbo(s):
        m = np.array([2 * spin.mean() - 1 for spin in s])
        fit = -np.sum(y**2 - 2 * y * m + 1) / 2.88 - n * (LOG_2PI / 2 + np.log(1.2 * 2))
        return fit + coupling * m @ np.roll(m, 1) + sum(spin.entropy() for spin in s)

    return Algorithm(model, {"s[i]": update}, {"s": [stats.bernoulli(0.5)] * n}, elbo)


def probit(slip=None, n=8):
    """Albert and Chib's latent variables, whose factors are truncated Gaussians."""
    rng = np.random.default_rng(7)
    X = rng.normal(0.3, 1, (n, 2))
    sign = np.sign(X @ [1, -0.5] + rng.normal(size=n))
    with pm.Model() as model:
        w = pm.Normal("w", 0, 1.5, shape=2)
        z = pm.Normal("z", X @ w, 1, shape=n, initval=sign)
        pm.Potential("y", pt.switch(sign * z > 0, 0, -np.inf))
    cov = np.linalg.inv(X.T @ X + np.eye(2) / 1.5**2)

    def update_z(w):
        m = X @ w.mean
        edge = -m + (0.1 * sign if slip == "edge" else 0)
        return stats.truncnorm(
            np.where(sign > 0, edge, -np.inf), np.where(sign > 0, np.inf, edge), m
        )

    def update_w(z):
        return stats.multivariate_normal(
            cov @ X.T @ (z.args[2] if slip == "location" else z.mean()), cov
        )

    return Algorithm(
        model, {"z": update_z, "w": update_w}, {"w": stats.multivariate_normal([0, 0])}
    )


def poisson_effects(slip=None):
    """Log-normal rates: no conjugate factor for them, but a bound in closed form."""
    y = np.array([3, 0, 5, 2, 8, 1])
    with pm.Model() as model:
        mu = pm.Normal("mu", 0.3, 2)
        theta = pm.Normal("theta", mu, 0.8, shape=len(y))
        pm.Poisson("y", pt.exp(theta), observed=y)

    def update_mu(theta):
        precision = 1 / 4 + len(y) / 0.64
        return stats.norm((0.3 / 4 + theta.mean().sum() / 0.64) / precision, precision**-0.5)

    def elbo(mu, theta):
        m, v = theta.mean(), theta.var()
        rate = np.exp(m + v * (1 if slip == "half" else 0.5))
        value = np.sum(y * m - rate - gammaln(y + 1)) + theta.entropy().sum() + mu.entropy()
        value += np.sum(stats.norm.logpdf(m, mu.mean(), 0.8) - (v + mu.var()) / 1.28)
        return value + stats.norm.logpdf(mu.mean(), 0.3, 2) - mu.var() / 8

    start = {"theta": stats.norm(np.log(y + 0.5), np.full(len(y), 0.5))}
    return Algorithm(model, {"mu": update_mu}, start, elbo)


def logistic(slip=None, n=20, d=5):
    """A Gaussian q for logistic regression, with the bound by Gauss-Hermite quadrature."""
    rng = np.random.default_rng(8)
    X, y = rng.normal(0, 0.7, (n, d)), rng.integers(2, size=n)
    with pm.Model() as model:
        w = pm.Normal("w", 0, 1.5, shape=d)
        pm.Bernoulli("y", logit_p=X @ w, observed=y)
    nodes, weights = np.polynomial.hermite_e.hermegauss(150)

    def elbo(w):
        sd = np.sqrt(np.einsum("ni,ij,nj->n", X, w.cov, X)) * (slip != "square")
        eta = (2 * y - 1)[:, None] * ((X @ w.mean)[:, None] + sd[:, None] * nodes)
        fit = -np.sum(np.logaddexp(0, -eta) @ weights) / weights.sum()
        return fit + stats.norm.logpdf(w.mean, 0, 1.5).sum() - np.trace(w.cov) / 4.5 + w.entropy()

    return Algorithm(
        model, {}, {"w": stats.multivariate_normal(np.zeros(d), 0.2 * np.eye(d))}, elbo
    )


# Each slip, the function that is at fault, and words that the report must have.
SLIPS = {
    (gaussian, "square"): ("the update of tau", "E[mu]² taken for E[mu²]"),
    (gaussian, "N/2"): ("the update of tau", "shape is 8.5, the model implies 9"),
    (gaussian, "millionth"): ("the update of tau", "rate is"),
    (gaussian, "rate for scale"): ("the update of tau", "a rate taken for a scale"),
    (gaussian, "variance for sd"): ("the update of mu", "a variance taken for an sd"),
    (gaussian, "log E"): ("the ELBO", "log E[tau] taken for E[log tau]"),
    (gaussian, "entropy"): ("the ELBO", "the entropy of q(mu) left out"),
    (gaussian, "constant"): ("the ELBO", "13 × ½ log 2π"),
    (gaussian, "extra E"): ("the ELBO", "The error changes with"),
    (gaussian, "millionth in the bound"): ("the ELBO", "The error changes with q(tau)."),
    (regression, "trace"): ("the update of beta", "E[w]² taken for E[w²]"),
    (regression, "diagonal"): ("the update of beta", "the covariances within w dropped"),
    (regression, "no beta"): ("the update of w", "mu["),
    (mixture, "log pi"): ("the update of z", "log E[pi] taken for E[log pi]"),
    (mixture, "log det"): ("the update of z", "log E[Lambda] taken for E[log Lambda]"),
    (mixture, "d/beta"): ("the update of z", "E[mu]² taken for E[mu²]"),
    (mixture, "scale"): ("the update of (mu, Lambda)", "scale["),
    (mixture, "entropy"): ("the ELBO", "the entropy of q(z) left out"),
    (variances, "reciprocal"): ("the update of mu", "1/E[v] taken for E[1/v]"),
    (variances, "pasted"): ("the update of u", "scale is"),
    (em, "mean for mode"): ("the update of w", "the model implies"),
    (em, "no prior"): ("the update of mu", "the term of mu left out"),
    (em, "no weights"): ("the update of z", "the term of z left out"),
    (em, "millionth"): ("the update of v", "v is"),
    (factorisation, "square"): ("the update of U", "E[V]² taken for E[V²]"),
    (ising, "open ring"): ("the update of s[i]", "P(s[8] ="),
    (probit, "location"): ("the update of w", "mu["),
    (probit, "edge"): ("the update of z", "wrong support"),
    (poisson_effects, "half"): ("the ELBO", "The error changes with q(theta)."),
    (logistic, "square"): ("the ELBO", "the model implies"),
}
EXACT = [
    gaussian,
    regression,
    mixture,
    variances,
    em,
    factorisation,
    ising,
    probit,
    poisson_effects,
]
