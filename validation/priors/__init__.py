"""Does my prior matter? Several priors on the same data, and Bayes factors."""

from bayescheck.validation.priors.comparison import PriorComparison, PriorResult, compare_priors
from bayescheck.validation.priors.point_null import BayesFactor, bayes_factor

__all__ = ["BayesFactor", "PriorComparison", "PriorResult", "bayes_factor", "compare_priors"]
