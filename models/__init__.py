"""Plain PyMC models, written from the generative story. Nothing here imports `analytic`."""

from bayescheck.models.counts import bernoulli, binomial, geometric, negative_binomial, poisson
from bayescheck.models.gaussian import coupled, lognormal, normal, normal_mean
from bayescheck.models.hypotheses import hypotheses
from bayescheck.models.improper import haldane, is_improper, power_law, reciprocal
from bayescheck.models.magnitudes import exponential, uniform

__all__ = [
    "bernoulli",
    "binomial",
    "coupled",
    "exponential",
    "geometric",
    "haldane",
    "hypotheses",
    "is_improper",
    "lognormal",
    "negative_binomial",
    "normal",
    "normal_mean",
    "poisson",
    "power_law",
    "reciprocal",
    "uniform",
]
