"""Closed forms. Nothing here imports PyMC."""

from bayescheck.analytic.beta import (
    BetaBernoulli,
    BetaBinomial,
    BetaGeometric,
    BetaNegativeBinomial,
    BetaPrior,
)
from bayescheck.analytic.estimators import (
    Estimator,
    ExponentialRate,
    FirstObservation,
    GaussianPosteriorMean,
    GaussianVariance,
    Proportion,
    SampleMean,
    UniformMaximum,
    UniformPosteriorMean,
)
from bayescheck.analytic.family import Family
from bayescheck.analytic.gamma import GammaExponential, GammaPoisson, GammaPrior
from bayescheck.analytic.hypotheses import Hypotheses
from bayescheck.analytic.information import cramer_rao_bound, fisher_information, mle_limit
from bayescheck.analytic.losses import bayes_estimate, expected_loss
from bayescheck.analytic.normal import NormalInverseGamma, NormalNormal, NormalStatistics
from bayescheck.analytic.ratio_test import RatioTest
from bayescheck.analytic.uniform import ParetoUniform, UniformUniform

__all__ = [
    "BetaBernoulli",
    "BetaBinomial",
    "BetaGeometric",
    "BetaNegativeBinomial",
    "BetaPrior",
    "Estimator",
    "ExponentialRate",
    "Family",
    "FirstObservation",
    "GammaExponential",
    "GammaPoisson",
    "GammaPrior",
    "GaussianPosteriorMean",
    "GaussianVariance",
    "Hypotheses",
    "NormalInverseGamma",
    "NormalNormal",
    "NormalStatistics",
    "ParetoUniform",
    "Proportion",
    "RatioTest",
    "SampleMean",
    "UniformMaximum",
    "UniformPosteriorMean",
    "UniformUniform",
    "bayes_estimate",
    "cramer_rao_bound",
    "expected_loss",
    "fisher_information",
    "mle_limit",
]


def __getattr__(name: str) -> type:
    if name == "BayesianGaussianNB":  # on first use, since it loads scikit-learn
        from bayescheck.analytic.naive_bayes import BayesianGaussianNB

        return BayesianGaussianNB
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
