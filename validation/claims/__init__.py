"""What a user claims about a posterior, in every form that `check` takes."""

from bayescheck.validation.claims.claim import DISTRIBUTION, EVIDENCE, MODE, NORMALISATION, Claim
from bayescheck.validation.claims.functions import NoAnswer, Unnormalised, unnormalised
from bayescheck.validation.claims.laws import Law

__all__ = [
    "DISTRIBUTION",
    "EVIDENCE",
    "MODE",
    "NORMALISATION",
    "Claim",
    "Law",
    "NoAnswer",
    "Unnormalised",
    "unnormalised",
]
