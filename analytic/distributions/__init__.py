"""Distributions: what a family's posterior and predictive are. They know nothing of data.

One that would share its name with a conjugate family ends in `Distribution`.
"""

from bayescheck.analytic.distributions.base import Distribution, Joint, Univariate
from bayescheck.analytic.distributions.categorical import Categorical
from bayescheck.analytic.distributions.circular import VonMises, VonMisesSum
from bayescheck.analytic.distributions.continuous import (
    Beta,
    BetaPrime,
    Gamma,
    InverseGamma,
    Normal,
    StudentT,
)
from bayescheck.analytic.distributions.discrete import (
    BetaBinomialDistribution,
    BetaNegativeBinomialDistribution,
    NegativeBinomial,
)
from bayescheck.analytic.distributions.gaussian import (
    NormalGammaDistribution,
    NormalInverseGammaDistribution,
)
from bayescheck.analytic.distributions.matrices import (
    InverseWishart,
    NormalInverseWishartDistribution,
    NormalWishart,
    Wishart,
)
from bayescheck.analytic.distributions.mixed import MixedLaw, MixedPosterior
from bayescheck.analytic.distributions.power import Pareto, PowerLaw, UniformBelowPowerLaw
from bayescheck.analytic.distributions.simplex import Dirichlet, DirichletMultinomialDistribution
from bayescheck.analytic.distributions.transformed import Burr, LogLomax, LogStudentT
from bayescheck.analytic.distributions.vectors import (
    MvNormal,
    MvNormalGamma,
    MvNormalInverseGamma,
    MvStudentT,
)

__all__ = [
    "Beta",
    "BetaBinomialDistribution",
    "BetaNegativeBinomialDistribution",
    "BetaPrime",
    "Burr",
    "Categorical",
    "Dirichlet",
    "DirichletMultinomialDistribution",
    "Distribution",
    "Gamma",
    "InverseGamma",
    "InverseWishart",
    "Joint",
    "LogLomax",
    "LogStudentT",
    "MixedLaw",
    "MixedPosterior",
    "MvNormal",
    "MvNormalGamma",
    "MvNormalInverseGamma",
    "MvStudentT",
    "NegativeBinomial",
    "Normal",
    "NormalGammaDistribution",
    "NormalInverseGammaDistribution",
    "NormalInverseWishartDistribution",
    "NormalWishart",
    "Pareto",
    "PowerLaw",
    "StudentT",
    "UniformBelowPowerLaw",
    "Univariate",
    "VonMises",
    "VonMisesSum",
    "Wishart",
]
