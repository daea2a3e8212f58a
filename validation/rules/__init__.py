"""A derivation is a rule: it must hold for every prior and every data set."""

from bayescheck.validation.rules.check import check_rule

__all__ = ["check_rule"]
