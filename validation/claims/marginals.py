"""A claimed marginal: the law of each element and, if it is multivariate, their dependence."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayescheck.inputs.errors import InputError
from bayescheck.validation.claims.changes import Variables
from bayescheck.validation.claims.factors import of_free, read_factor, subject_of
from bayescheck.validation.claims.forms import elementwise, of_elements
from bayescheck.validation.claims.functions import is_function
from bayescheck.validation.claims.laws import Law


def read_marginal(variables: Variables, name: str, claim: Any) -> dict[str, Law]:
    """Laws by the name of their part. Right elements must not vouch for a wrong correlation."""
    subject, part = subject_of(variables, (name,)), f"marginal of {name}"
    law, given = read_factor(variables, (name,), claim)
    if given:
        raise InputError(
            f"the {part} takes {', '.join(given)}, but can depend on no other variable"
        )
    marginal = None if law.is_function or is_function(claim) else of_elements(subject, claim)
    if marginal is None:
        return {part: law}
    apart = elementwise(subject, marginal, claim)
    apart = of_free(variables, apart, apart)
    if np.prod(subject.shapes[name]) == 1 or (law.marginals and _are_alike(law, apart)):
        return {part: apart}
    return {part: apart, f"dependence within {name}": replace(law, marginals={})}


def _are_alike(law: Law, other: Law) -> bool:
    draws = law.sample(2, np.random.default_rng(0)) or {}
    return np.allclose(law.logpdf(draws), other.logpdf(draws), 1e-12, 1e-12, equal_nan=True)
