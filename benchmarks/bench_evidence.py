"""The log evidence by `bc.integrate`, nautilus and PyMC's SMC, each at its defaults.

The true values are worked out by hand. Times are processor seconds in a running process, with
compiling. nautilus gets a vectorised NumPy likelihood, and SMC one chain for each run. Arguments
pick problems by name.
"""

import sys
from dataclasses import dataclass
from itertools import product
from time import process_time

import nautilus
import numpy as np
import pymc as pm
from scipy import integrate, special, stats
from timing import show_figure, show_ratio

import bayescheck as bc

RUNS = 3  # of SMC, and of ours; nautilus runs once, as it is slow


@dataclass
class Problem:
    """`transform` takes rows of the unit cube to the prior, and `log_likelihood` takes those."""

    model: pm.Model
    dimension: int
    transform: object
    log_likelihood: object
    truth: float


def eight_schools():
    """Rubin's (1981) data. Given τ they are Gaussian."""
    y, s = np.array([[28.0, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])
    with pm.Model() as model:
        theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=8)
        pm.Normal("y", theta, s, observed=y)

    def transform(u):
        return np.column_stack([5 * np.tan(np.pi / 2 * u[:, 0]), special.ndtri(u[:, 1:])])

    def log_likelihood(x):
        return stats.norm.logpdf(y, 5 * x[:, 1:2] + x[:, :1] * x[:, 2:], s).sum(axis=1)

    def joint(tau):
        law = stats.multivariate_normal(np.zeros(8), 25 + np.diag(s**2 + tau**2))
        return stats.halfcauchy.pdf(tau, 0, 5) * law.pdf(y)

    truth = np.log(integrate.quad(joint, 0, np.inf, epsabs=0, epsrel=1e-12)[0])
    return Problem(model, 10, transform, log_likelihood, truth)


def logistic():
    """Four coefficients on 100 rows. The truth is a Gauss-Hermite rule about the mode."""
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(100), rng.normal(size=(100, 3))])
    y = rng.random(100) < special.expit(X @ [-0.5, 1, 0.3, -0.8])
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=X @ pm.Normal("b", 0, 2.5, shape=4), observed=y)

    def log_likelihood(b):
        return special.log_expit((2 * y - 1) * (b @ X.T)).sum(axis=1)

    b = np.zeros(4)
    for _ in range(20):
        p = special.expit(X @ b)
        precision = X.T * p * (1 - p) @ X + np.eye(4) / 2.5**2
        b += np.linalg.solve(precision, X.T @ (y - p) - b / 2.5**2)
    nodes, weights = (np.array([*product(x, repeat=4)]) for x in special.roots_hermitenorm(14))
    root = np.linalg.cholesky(np.linalg.inv(precision))
    x = b + nodes @ root.T
    logs = log_likelihood(x) + (stats.norm.logpdf(x, 0, 2.5) + nodes**2 / 2).sum(axis=1)
    truth = special.logsumexp(logs, b=weights.prod(axis=1)) + np.log(np.diag(root)).sum()
    return Problem(model, 4, lambda u: 2.5 * special.ndtri(u), log_likelihood, truth)


def regression():
    """Three coefficients and a variance on 40 rows, which are a multivariate t."""
    rng = np.random.default_rng(1)
    X = np.column_stack([np.ones(40), rng.normal(size=(40, 2))])
    y = X @ [1, -2, 0.5] + rng.normal(size=40)
    with pm.Model() as model:
        sd = pm.math.sqrt(pm.InverseGamma("variance", 3, 2))
        pm.Normal("y", X @ pm.Normal("b", 0, 3 * sd, shape=3), sd, observed=y)

    def transform(u):
        sd = np.sqrt(2 / special.gammainccinv(3, u[:, :1]))
        return np.hstack([sd, 3 * sd * special.ndtri(u[:, 1:])])

    def log_likelihood(x):
        return stats.norm.logpdf(y, x[:, 1:] @ X.T, x[:, :1]).sum(axis=1)

    truth = stats.multivariate_t(np.zeros(40), 2 / 3 * (np.eye(40) + 9 * X @ X.T), 6).logpdf(y)
    return Problem(model, 4, transform, log_likelihood, truth)


def ours(problem, seed):
    return bc.integrate(problem.model, seed=seed).log_evidence


def by_nautilus(problem, seed):
    sampler = nautilus.Sampler(
        problem.transform, problem.log_likelihood, problem.dimension, vectorized=True, seed=seed
    )
    sampler.run(discard_exploration=True)
    return sampler.log_z


def by_smc(problem, seed):
    options = {"chains": 1, "cores": 1, "progressbar": False, "compute_convergence_checks": False}
    tree = pm.sample_smc(model=problem.model, random_seed=seed, **options)
    stages = np.hstack([*tree["sample_stats"]["log_marginal_likelihood"].values.flat]).astype(float)
    return stages[np.isfinite(stages)][-1]


def measured(method, problem, runs):
    """The root mean squared error, and the time of the first run."""
    errors, times = [], []
    for seed in range(runs):
        start = process_time()
        errors.append(method(problem, seed) - problem.truth)
        times.append(process_time() - start)
    return np.sqrt(np.mean(np.square(errors))), times[0]


def main(wanted):
    with pm.Model() as model:  # so that nobody's first run pays for imports
        pm.Normal("y", pm.Laplace("x", 0, 1), 1, observed=0.3)
    for method in ours, by_smc:
        method(Problem(model, 1, None, None, 0), 0)
    for make in eight_schools, logistic, regression:
        if wanted and make.__name__ not in wanted:
            continue
        problem = make()
        error, time = measured(ours, problem, RUNS)
        show_figure(f"{make.__name__}: our error", error)
        for name, method, runs in ("nautilus", by_nautilus, 1), ("SMC", by_smc, RUNS):
            theirs, taken = measured(method, problem, runs)
            show_figure(f"{make.__name__}: the error of {name}", theirs)
            show_figure(f"{make.__name__}: ours over that", error / theirs, 0.1)
            show_ratio(f"{make.__name__}: time against {name}", time, taken, 10)


if __name__ == "__main__":
    main(sys.argv[1:])
