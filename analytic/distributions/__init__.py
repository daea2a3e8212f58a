"""Distributions: what a family's posterior and predictive are. They know nothing of data."""

from bayescheck.analytic.distributions.base import Distribution, Joint, Univariate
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
    BetaBinomial,
    BetaNegativeBinomial,
    NegativeBinomial,
)
from bayescheck.analytic.distributions.gaussian import NormalGamma, NormalInverseGamma
from bayescheck.analytic.distributions.matrices import (
    InverseWishart,
    NormalInverseWishart,
    NormalWishart,
    Wishart,
)
from bayescheck.analytic.distributions.mixed import MixedLaw, MixedPosterior
from bayescheck.analytic.distributions.power import Pareto, PowerLaw, UniformBelowPowerLaw
from bayescheck.analytic.distributions.simplex import Dirichlet, DirichletMultinomial
from bayescheck.analytic.distributions.transformed import Burr, LogLomax, LogStudentT
from bayescheck.analytic.distributions.vectors import (
    MvNormal,
    MvNormalGamma,
    MvNormalInverseGamma,
    MvStudentT,
)

__all__ = [
    "Beta",
    "BetaBinomial",
    "BetaNegativeBinomial",
    "BetaPrime",
    "Burr",
    "Dirichlet",
    "DirichletMultinomial",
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
    "NormalGamma",
    "NormalInverseGamma",
    "NormalInverseWishart",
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
