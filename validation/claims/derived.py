"""Claims about one element, or about a Deterministic that stands for no one free variable.

These say nothing about the model's density that can be tested point by point, so only the integral
can speak on them.
"""

from typing import Any

from bayescheck.analytic.from_scipy import as_marginal
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.errors import InputError
from bayescheck.validation.claims.deterministics import Variables
from bayescheck.validation.claims.distribution import Shape, require_shape
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.elements import Elements


def derived_shape(density: Density, label: Any) -> Shape | None:
    """That of a Deterministic, or of an element such as "beta[age]". None for any other name."""
    if label in density.shapes:
        return None
    if label in density.deterministics:
        return Elements(density).shapes[label]
    if not any(str(label).startswith(f"{n}[") for n in [*density.shapes, *density.deterministics]):
        return None
    Elements(density).find(label, "the claim")
    return ()


def derived_marginal(variables: Variables, label: str, claim: Any) -> Marginal | None:
    """None if the claim is one about a free variable, perhaps through a one-to-one change."""
    density = variables.density
    if (shape := derived_shape(density, label)) is None:
        return None
    marginal = as_marginal(claim)
    if label in density.deterministics:
        try:
            variables.free(label)
            return None
        except InputError:
            if marginal is None:
                raise
    if marginal is None:
        raise InputError(
            f"the marginal of {label} must be a univariate distribution, such as stats.norm(0, 2)"
        )
    require_shape(density, label, marginal.cdf(0.5).shape, shape, f"marginals[{label!r}]")
    return marginal
