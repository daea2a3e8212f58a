"""The conjugate-exponential families, each as a function from its parameters to a block."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bayescheck.analytic import distributions as laws
from bayescheck.inputs.arrays import Floats
from bayescheck.validation.variational import blocks, matrices

type Made = tuple[Any, list[int]]  # a block, and the sizes of its parts


def _gaussian(mu: Floats, covariance: Floats) -> Made:
    root = np.linalg.cholesky(np.atleast_2d(covariance))
    return blocks.NormalBlock(np.broadcast_to(mu, len(root)), root), [len(root)]


def _wishart(kind: Any, df: Floats, scale: Floats) -> Made:
    scale = np.atleast_2d(scale)
    return matrices.WishartBlock(kind(df, (scale + scale.T) / 2)), [scale.size]


def _gamma(shape: Floats, rate: Floats) -> Made:
    return matrices.WishartBlock(
        laws.Wishart.unchecked(df=2 * shape, scale=np.eye(1) / (2 * rate))
    ), [1]


def _inverse_gamma(shape: Floats, scale: Floats) -> Made:
    law = laws.InverseWishart.unchecked(df=2 * shape, scale=2 * scale * np.eye(1))
    return matrices.WishartBlock(law), [1]


def _joint(spread: Callable[..., Made], mu: Floats, second: Floats, *rest: Floats) -> Made:
    """`second` is kappa, or a covariance for the spread to multiply."""
    covariance = second if np.ndim(second) else np.eye(np.size(mu)) / second
    (given, widths), (matrix, more) = _gaussian(mu, covariance), spread(*rest)
    return matrices.NormalWishartBlock(given, matrix), widths + more


# How to make a block, and the axes that each parameter has of its own.
FAMILIES: dict[str, tuple[Callable[..., Made], tuple[int, ...]]] = {
    "Normal": (lambda mu, sd: (blocks.NormalBlock(np.ravel(mu), sd * np.eye(1)), [1]), (0, 0)),
    "MvNormal": (_gaussian, (1, 2)),
    "Gamma": (_gamma, (0, 0)),
    "InverseGamma": (_inverse_gamma, (0, 0)),
    "Beta": (lambda a, b: (blocks.DirichletBlock(np.array([a, b]), first=True), [1]), (0, 0)),
    "Dirichlet": (lambda alpha: (blocks.DirichletBlock(alpha), [len(alpha)]), (1,)),
    "Wishart": (partial(_wishart, laws.Wishart), (0, 2)),
    "InverseWishart": (partial(_wishart, laws.InverseWishart), (0, 2)),
    "NormalGamma": (partial(_joint, _gamma), (0, 0, 0, 0)),
    "NormalInverseGamma": (partial(_joint, _inverse_gamma), (0, 0, 0, 0)),
    "MvNormalGamma": (partial(_joint, _gamma), (1, 2, 0, 0)),
    "MvNormalInverseGamma": (partial(_joint, _inverse_gamma), (1, 2, 0, 0)),
    "NormalWishart": (partial(_joint, partial(_wishart, laws.Wishart)), (1, 0, 0, 2)),
    "NormalInverseWishart": (partial(_joint, partial(_wishart, laws.InverseWishart)), (1, 0, 0, 2)),
}
