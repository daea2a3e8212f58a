"""Closed forms. Nothing here imports PyMC."""

from typing import TYPE_CHECKING

from bayescheck.analytic.beta import (
    BetaBernoulli,
    BetaBinomial,
    BetaGeometric,
    BetaNegativeBinomial,
    BetaPrior,
)
from bayescheck.analytic.circular import VonMisesVonMises
from bayescheck.analytic.dirichlet import DirichletCategorical, DirichletMultinomial, DirichletPrior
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
from bayescheck.analytic.hypergeometric import BetaHypergeometric
from bayescheck.analytic.hypotheses import Hypotheses
from bayescheck.analytic.information import cramer_rao_bound, fisher_information, mle_limit
from bayescheck.analytic.losses import bayes_estimate, expected_loss
from bayescheck.analytic.mixture import Mixture, robust
from bayescheck.analytic.multivariate import (
    InverseWishartMvNormal,
    MvNormalMvNormal,
    NormalInverseWishart,
)
from bayescheck.analytic.normal import (
    NormalGamma,
    NormalInverseGamma,
    NormalInverseGammaLogNormal,
    NormalNormal,
    NormalStatistics,
)
from bayescheck.analytic.ratio_test import RatioTest
from bayescheck.analytic.regression import NormalInverseGammaRegression, NormalRegression
from bayescheck.analytic.scales import (
    GammaGamma,
    GammaInverseGamma,
    GammaNormal,
    GammaPareto,
    InverseGammaNormal,
    InverseGammaPrior,
    InverseGammaWeibull,
)
from bayescheck.analytic.uniform import ParetoUniform, UniformUniform

__all__ = [
    "BetaBernoulli",
    "BetaBinomial",
    "BetaGeometric",
    "BetaHypergeometric",
    "BetaNegativeBinomial",
    "BetaPrior",
    "DirichletCategorical",
    "DirichletMultinomial",
    "DirichletPrior",
    "Estimator",
    "ExponentialRate",
    "Family",
    "FirstObservation",
    "GammaExponential",
    "GammaGamma",
    "GammaInverseGamma",
    "GammaNormal",
    "GammaPareto",
    "GammaPoisson",
    "GammaPrior",
    "GaussianPosteriorMean",
    "GaussianVariance",
    "Hypotheses",
    "InverseGammaNormal",
    "InverseGammaPrior",
    "InverseGammaWeibull",
    "InverseWishartMvNormal",
    "Mixture",
    "MvNormalMvNormal",
    "NormalGamma",
    "NormalInverseGamma",
    "NormalInverseGammaLogNormal",
    "NormalInverseGammaRegression",
    "NormalInverseWishart",
    "NormalNormal",
    "NormalRegression",
    "NormalStatistics",
    "ParetoUniform",
    "Proportion",
    "RatioTest",
    "SampleMean",
    "UniformMaximum",
    "UniformPosteriorMean",
    "UniformUniform",
    "VonMisesVonMises",
    "bayes_estimate",
    "cramer_rao_bound",
    "expected_loss",
    "fisher_information",
    "mle_limit",
    "robust",
]

if TYPE_CHECKING:
    from bayescheck.analytic.naive_bayes import BayesianGaussianNB as BayesianGaussianNB
else:

    def __getattr__(name: str) -> type:
        if name == "BayesianGaussianNB":  # on first use, since it loads scikit-learn
            from bayescheck.analytic.naive_bayes import BayesianGaussianNB

            return BayesianGaussianNB
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
