"""Plain PyMC models, written from the generative story. Nothing here imports `analytic`."""

from bayescheck.models.circular import von_mises
from bayescheck.models.counts import (
    bernoulli,
    binomial,
    categorical,
    geometric,
    hypergeometric,
    multinomial,
    negative_binomial,
    poisson,
)
from bayescheck.models.gaussian import coupled, lognormal, normal, normal_mean
from bayescheck.models.hypotheses import hypotheses
from bayescheck.models.improper import haldane, is_improper, power_law, reciprocal
from bayescheck.models.magnitudes import exponential, gamma, inverse_gamma, pareto, uniform, weibull
from bayescheck.models.multivariate import inverse_wishart, linear_regression, mv_normal
from bayescheck.models.naive_bayes import naive_bayes

__all__ = [
    "bernoulli",
    "binomial",
    "categorical",
    "coupled",
    "exponential",
    "gamma",
    "geometric",
    "haldane",
    "hypergeometric",
    "hypotheses",
    "inverse_gamma",
    "inverse_wishart",
    "is_improper",
    "linear_regression",
    "lognormal",
    "multinomial",
    "mv_normal",
    "naive_bayes",
    "negative_binomial",
    "normal",
    "normal_mean",
    "pareto",
    "poisson",
    "power_law",
    "reciprocal",
    "uniform",
    "von_mises",
    "weibull",
]
