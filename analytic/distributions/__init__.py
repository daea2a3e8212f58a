"""Distributions: what a family's posterior and predictive are. They know nothing of data."""

from bayescheck.analytic.distributions.base import Distribution, Joint, Law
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
from bayescheck.analytic.distributions.power import Pareto, PowerLaw, UniformBelowPowerLaw

__all__ = [
    "Beta",
    "BetaBinomial",
    "BetaNegativeBinomial",
    "BetaPrime",
    "Distribution",
    "Gamma",
    "InverseGamma",
    "Joint",
    "Law",
    "NegativeBinomial",
    "Normal",
    "NormalGamma",
    "NormalInverseGamma",
    "Pareto",
    "PowerLaw",
    "StudentT",
    "UniformBelowPowerLaw",
]
