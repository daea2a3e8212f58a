"""A claimed marginal: the law of each element and, if it is multivariate, their dependence."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bayescheck.analytic import distributions
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.errors import InputError
from bayescheck.validation.claims.laws import Law, elementwise, read_law
from bayescheck.validation.density import Density

# By the name of SciPy's class. Its multivariate laws do not know their elements' own.
_IN_ANALYTIC: dict[str, Any] = {
    "multivariate_normal_frozen": lambda law: distributions.MvNormal(law.mean, law.cov),
    "multivariate_t_frozen": lambda law: distributions.MvStudentT(law.df, law.loc, law.shape),
    "dirichlet_frozen": lambda law: distributions.Dirichlet(law.alpha),
    "wishart_frozen": lambda law: distributions.Wishart(law.df, law.scale),
    "invwishart_frozen": lambda law: distributions.InverseWishart(law.df, law.scale),
}


def read_marginal(density: Density, name: str, distribution: Any) -> dict[str, Law]:
    """Laws by the name of their part. Right elements must not vouch for a wrong correlation."""
    law, part = read_law(density, (name,), distribution), f"marginal of {name}"
    marginal = law.marginals.get(name) or _of_elements(distribution, density.shapes[name])
    if marginal is None:
        return {part: law}
    apart = elementwise(density, name, marginal, distribution)
    if np.prod(density.shapes[name]) == 1 or (law.marginals and _are_alike(law, apart)):
        return {part: apart}
    return {part: apart, f"dependence within {name}": replace(law, marginals={})}


def _of_elements(distribution: Any, shape: tuple[int, ...]) -> Marginal | None:
    with suppress(KeyError, InputError):  # another family, or a singular matrix
        marginal = _IN_ANALYTIC[type(distribution).__name__](distribution)["x"]
        return marginal if np.shape(marginal.mean()) == shape else None
    return None


def _are_alike(law: Law, other: Law) -> bool:
    draws = law.sample(2, np.random.default_rng(0)) or {}
    return np.allclose(law.logpdf(draws), other.logpdf(draws), 1e-12, 1e-12, equal_nan=True)
