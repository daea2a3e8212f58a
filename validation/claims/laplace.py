"""A claimed Laplace approximation: a mode, and the curvature of the log density there."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayescheck.inputs.arrays import Floats, finite, positive
from bayescheck.inputs.errors import InputError
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import mistake
from bayescheck.validation.claims.parameters import parametric
from bayescheck.validation.model.density import Density

_ASYMMETRY = 1e-3  # as a correlation; differences of a gradient leave less


@dataclass(frozen=True)
class Laplace:
    """`mode` has the variables' elements in the model's order. `matrix` is what it is `called`."""

    mode: Floats
    matrix: Floats
    called: str
    log_evidence: float | None = None  # Laplace's estimate of it

    @classmethod
    def read(cls, density: Density, claim: Any, log_evidence: float | None) -> Self:
        if density.discrete:
            raise InputError(
                f"{density.discrete[0]} is discrete, so there is no Laplace approximation"
            )
        mode, matrix, called = _numbers(density, claim)
        sizes = {len(points.labels(density.shapes)), density.dimension}
        if len(mode) not in sizes or matrix.shape != (len(mode), len(mode)):
            wanted = " or ".join(map(str, sorted(sizes)))
            problem = (
                f"laplace has a mode of length {len(mode)} and a {called} of shape {matrix.shape}"
            )
            raise mistake(density, f"{problem}, but must be in {wanted} dimensions")
        if np.any(abs(matrix - matrix.T) > _ASYMMETRY * matrix_units(matrix)):
            raise InputError(f"the {called} in laplace is not symmetric")
        return cls(mode, matrix, called, log_evidence)

    @property
    def precision(self) -> Floats:
        return -self.matrix if self.called == "Hessian" else np.linalg.inv(self.matrix)


def matrix_units(matrix: Floats) -> Floats:
    """√|aᵢᵢ aⱼⱼ|, in which a covariance's entries are correlations."""
    return np.sqrt(abs(np.outer(np.diag(matrix), np.diag(matrix))))


def _numbers(density: Density, claim: Any) -> tuple[Floats, Floats, str]:
    if isinstance(claim, tuple | list) and len(claim) == 2:
        mode, hessian = claim
        if isinstance(mode, Mapping):
            if [*mode] != [*density.shapes]:  # or it is unclear which order the Hessian follows
                named = f"the mode in laplace names {', '.join(map(str, mode))}"
                raise mistake(
                    density, f"{named}, but it and the Hessian must be in the model's order"
                )
            mode = np.hstack([np.ravel(finite(x, f"the mode of {n}")) for n, x in mode.items()])
        matrix = np.atleast_2d(finite(hessian, "the Hessian"))
        return np.ravel(finite(mode, "the mode")), matrix, "Hessian"
    law = parametric(claim, density)
    if law and law.family == "Normal":
        mean, sd = map(np.ravel, np.broadcast_arrays(*law.parameters.values()))
        covariance = np.diag(positive(sd, "the sd in laplace") ** 2)
        return finite(mean, "the mode"), covariance, "covariance"
    if law and law.family == "MvNormal":
        mean, covariance = (finite(x, f"laplace's {name}") for name, x in law.parameters.items())
        if np.any(np.linalg.eigvalsh(covariance) <= 0):
            raise InputError("the covariance in laplace is not positive definite")
        return np.ravel(mean), covariance, "covariance"
    raise InputError(
        f"laplace is a {type(claim).__name__}, but must be a Gaussian, such as "
        "stats.multivariate_normal(mode, covariance), or a pair (mode, hessian)"
    )
