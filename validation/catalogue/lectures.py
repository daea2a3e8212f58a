"""The lectures' models, on the lectures' priors and sample sizes. The measurements are made up.

Where the lectures leave a choice, no hyperparameter is 0 or 1: those hide a swapped rate and
scale, or a dropped term.
"""

from math import sqrt

import pymc as pm
from scipy import stats

from bayescheck import analytic, models
from bayescheck.validation.catalogue.case import Case

WAITS = [0.8, 2.1, 0.35, 1.4, 0.6]
COUNTS = [2, 0, 3, 1, 4, 2]
# As if from θ = 0.8 with noise variance ν = 0.1.
READINGS = [0.95, 0.42, 1.13, 0.77, 0.58, 1.21, 0.69, 0.88, 0.31, 1.02]
NOISE = sqrt(0.1)
FRACTIONS = [0.5, 0.12, 0.61, 0.33, 0.07, 0.45, 0.68, 0.29, 0.55, 0.21]


def outcomes(successes: int, trials: int) -> list[int]:
    return [1] * successes + [0] * (trials - successes)


def drug_trial(name: str, alpha: int, beta: int, successes: int, trials: int) -> Case:
    return Case(
        name,
        f"{successes} successes in {trials}, Beta({alpha}, {beta}) prior",
        outcomes(successes, trials),
        analytic.BetaBernoulli(alpha, beta),
        lambda y: models.bernoulli(y, prior=pm.Beta.dist(alpha, beta)),
    )


LECTURES = [
    drug_trial("drug-trial-3", 7, 2, 2, 3),
    drug_trial("drug-trial-15", 7, 2, 11, 15),
    drug_trial("drug-trial-50", 7, 2, 35, 50),
    drug_trial("strong-prior-3", 100, 16, 1, 3),
    drug_trial("strong-prior-15", 100, 16, 5, 15),
    drug_trial("strong-prior-50", 100, 16, 15, 50),
    drug_trial("no-heads", 1, 1, 0, 3),
    Case(
        "beta-binomial",
        "successes in three batches, Beta(7, 2) prior",
        [7, 9, 19],
        analytic.BetaBinomial(7, 2),
        lambda y, trials: models.binomial(y, trials=trials, prior=pm.Beta.dist(7, 2)),
        {"trials": [10, 15, 25]},
    ),
    Case(
        "gamma-exponential",
        "waiting times, Gamma prior on the rate",
        WAITS,
        analytic.GammaExponential(shape=2, rate=1.5),
        lambda y: models.exponential(y, prior=pm.Gamma.dist(alpha=2, beta=1.5)),
    ),
    Case(
        "gamma-poisson",
        "counts, Gamma prior on the rate",
        COUNTS,
        analytic.GammaPoisson(shape=2.5, rate=0.7),
        lambda y: models.poisson(y, prior=pm.Gamma.dist(alpha=2.5, beta=0.7)),
    ),
    Case(
        "normal-mean",
        "Gaussian mean, θ = 0.8, known variance ν = 0.1",
        READINGS,
        analytic.NormalNormal(mu=0.2, sigma=0.5, noise_sigma=NOISE),
        lambda y: models.normal_mean(y, noise_sigma=NOISE, prior=pm.Normal.dist(0.2, 0.5)),
    ),
    Case(
        "normal",
        "Gaussian mean and variance, coupled prior",
        READINGS,
        analytic.NormalInverseGamma(mu=0.2, kappa=1.5, shape=3, scale=0.4),
        lambda y: models.normal(
            y, mu=models.coupled(0.2, kappa=1.5), variance=pm.InverseGamma.dist(3, 0.4)
        ),
    ),
    Case(
        "uniform-1",
        "Uniform(0, θ), one observation, Uniform(0, 1) prior",
        FRACTIONS[:1],
        analytic.UniformUniform(0, 1),
        lambda y: models.uniform(y, prior=pm.Uniform.dist(0, 1)),
    ),
    Case(
        "uniform-10",
        "Uniform(0, θ), ten observations, Uniform(0, 1) prior",
        FRACTIONS,
        analytic.UniformUniform(0, 1),
        lambda y: models.uniform(y, prior=pm.Uniform.dist(0, 1)),
    ),
    Case(
        "pareto-uniform",
        "Uniform(0, θ), Pareto prior",
        FRACTIONS,
        analytic.ParetoUniform(shape=3, minimum=0.4),
        lambda y: models.uniform(y, prior=pm.Pareto.dist(alpha=3, m=0.4)),
    ),
    Case(
        "submarine",
        "stand by or launch? P(H1) = 0.2, one noisy signal",
        [1.0],
        analytic.Hypotheses([stats.norm(0, 1), stats.norm(1, 1)], prior=0.2),
        lambda y: models.hypotheses(
            y, laws=[pm.Normal.dist(0, 1), pm.Normal.dist(1, 1)], prior=pm.Bernoulli.dist(0.2)
        ),
    ),
    # Priors that are not conjugate
    Case(
        "drug-trial-logit-normal",
        "11 successes in 15, logit-normal prior",
        outcomes(11, 15),
        None,
        lambda y: models.bernoulli(y, prior=pm.LogitNormal.dist(1, 0.75)),
    ),
    Case(
        "normal-mean-student-t",
        "Gaussian mean, Student-t prior",
        READINGS,
        None,
        lambda y: models.normal_mean(
            y, noise_sigma=NOISE, prior=pm.StudentT.dist(nu=3, mu=0.2, sigma=0.5)
        ),
    ),
    Case(
        "normal-mean-laplace",
        "Gaussian mean, Laplace prior",
        READINGS,
        None,
        lambda y: models.normal_mean(y, noise_sigma=NOISE, prior=pm.Laplace.dist(0.2, 0.5)),
    ),
    Case(
        "normal-half-cauchy",
        "Gaussian mean and sd, half-Cauchy prior on the sd",
        READINGS,
        None,
        lambda y: models.normal(y, mu=pm.Normal.dist(0.2, 0.5), sd=pm.HalfCauchy.dist(0.7)),
    ),
    Case(
        "exponential-log-normal",
        "waiting times, log-normal prior on the rate",
        WAITS,
        None,
        lambda y: models.exponential(y, prior=pm.LogNormal.dist(0.5, 0.75)),
    ),
]
