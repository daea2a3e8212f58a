"""The conjugate-exponential families, each as a function from its parameters to a block."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bayescheck.analytic import distributions as laws
from bayescheck.inputs.arrays import Floats
from bayescheck.validation.variational import blocks, matrices


def _gaussian(mu: Floats, covariance: Floats) -> tuple[blocks.Gaussian, list[int]]:
    root = np.linalg.cholesky(np.atleast_2d(covariance))
    return blocks.Gaussian(np.broadcast_to(mu, len(root)), root), [len(root)]


def _wishart(kind: Any, df: Floats, scale: Floats) -> tuple[matrices.Wishart, list[int]]:
    scale = np.atleast_2d(scale)
    return matrices.Wishart(kind(df, (scale + scale.T) / 2)), [scale.size]


def _gamma(shape: Floats, rate: Floats) -> tuple[matrices.Wishart, list[int]]:
    return matrices.Wishart(laws.Wishart.unchecked(df=2 * shape, scale=np.eye(1) / (2 * rate))), [1]


def _inverse_gamma(shape: Floats, scale: Floats) -> tuple[matrices.Wishart, list[int]]:
    law = laws.InverseWishart.unchecked(df=2 * shape, scale=2 * scale * np.eye(1))
    return matrices.Wishart(law), [1]


def _joint(spread: Callable[..., tuple[matrices.Wishart, list[int]]]) -> Callable[..., Any]:
    """Its second parameter is kappa, or a covariance for the spread to multiply."""

    def make(mu: Floats, second: Floats, *rest: Floats) -> tuple[blocks.Block, list[int]]:
        covariance = second if np.ndim(second) else np.eye(np.size(mu)) / second
        (given, widths), (matrix, more) = _gaussian(mu, covariance), spread(*rest)
        return matrices.NormalWishart(given, matrix), widths + more

    return make


# How to make a block, with the sizes of its parts; and the axes that each parameter has of its own.
FAMILIES: dict[str, tuple[Callable[..., Any], tuple[int, ...]]] = {
    "Normal": (lambda mu, sd: (blocks.Gaussian(np.ravel(mu), sd * np.eye(1)), [1]), (0, 0)),
    "MvNormal": (_gaussian, (1, 2)),
    "Gamma": (_gamma, (0, 0)),
    "InverseGamma": (_inverse_gamma, (0, 0)),
    "Beta": (lambda a, b: (blocks.Dirichlet(np.array([a, b]), first=True), [1]), (0, 0)),
    "Dirichlet": (lambda alpha: (blocks.Dirichlet(alpha), [len(alpha)]), (1,)),
    "Wishart": (partial(_wishart, laws.Wishart), (0, 2)),
    "InverseWishart": (partial(_wishart, laws.InverseWishart), (0, 2)),
    "NormalGamma": (_joint(_gamma), (0, 0, 0, 0)),
    "NormalInverseGamma": (_joint(_inverse_gamma), (0, 0, 0, 0)),
    "MvNormalGamma": (_joint(_gamma), (1, 2, 0, 0)),
    "MvNormalInverseGamma": (_joint(_inverse_gamma), (1, 2, 0, 0)),
    "NormalWishart": (_joint(partial(_wishart, laws.Wishart)), (1, 0, 0, 2)),
    "NormalInverseWishart": (_joint(partial(_wishart, laws.InverseWishart)), (1, 0, 0, 2)),
}
