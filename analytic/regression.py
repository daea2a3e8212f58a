"""Linear regression. A design has one row for each observation; an intercept is a column of ones.

The prior acts as extra rows of a least-squares problem, which is solved by QR. The design's
condition number is therefore never squared.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack, solve_triangular

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.family import Family, require_information
from bayescheck.analytic.posterior import Point
from bayescheck.analytic.record import Number, PositiveNumber, Semidefinite, Vector, record
from bayescheck.analytic.special import log_normal
from bayescheck.inputs.arrays import Floats, require, whole_number
from bayescheck.inputs.observations import responses, same_dimension, table

# Columns of unit length count as dependent beyond this condition number.
_MOST_CONDITION = 1e13
# A block of this many numbers stays in the processor's cache.
_BLOCK = 2**15


@record
class GaussianPrior(Family):
    """A Gaussian prior on a vector. It is given by its precision, which is 0 for a flat prior."""

    mu: Vector
    precision: Semidefinite
    elementwise = False

    def __post_init__(self) -> None:
        super().__post_init__()
        same_dimension(**self.parameters)

    @cached_property
    def root(self) -> Floats:
        """Upper triangular, with rootᵀ root = precision. Updates carry it, for its extra digits."""
        unit = np.sqrt(np.diag(self.precision))
        unit[unit == 0] = 1
        values, vectors = np.linalg.eigh(self.precision / np.outer(unit, unit))
        values[values <= 4 * len(values) * np.finfo(float).eps] = 0
        return np.linalg.qr(np.sqrt(values)[:, None] * vectors.T * unit, mode="r")

    def _has_mass(self) -> Any:
        return np.bool_(_full_rank(self.root))

    def _with_root(self, root: Floats, **changes: Any) -> Self:
        new = self.replace(precision=root.T @ root, **changes)
        new.__dict__["root"] = root
        return new


def least_squares(root: Floats, mu: Floats, x: Floats, y: Floats) -> tuple[Floats, Floats, Any]:
    """For |root (b − mu)|² + |x b − y|²: the new root, a minimiser b and the minimum."""
    k = len(mu)
    triangle = np.zeros((k + 1, k + 1), order="F")
    triangle[:k] = np.column_stack([root, root @ mu])
    block_rows = max(_BLOCK // (k + 1), 4 * k)
    for start in range(0, len(y), block_rows):
        part = slice(start, start + block_rows)
        block = np.empty((len(y[part]), k + 1), order="F")
        block[:, :k], block[:, k] = x[part], y[part]
        triangle, *_ = lapack.dtpqrt(0, min(8, k), triangle, block, True, True)
    root, target, residual = triangle[:k, :k], triangle[:k, k], triangle[k, k]
    if _full_rank(root):
        best = solve_triangular(root, target)
    else:
        unit = _column_lengths(root)
        best = np.linalg.lstsq(root / unit, target, rcond=1 / _MOST_CONDITION)[0] / unit
        residual = np.hypot(residual, np.linalg.norm(root @ best - target))
    exact_fit = abs(residual) <= 4 * np.finfo(float).eps * np.linalg.norm(target)
    return root, best, np.float64(0 if exact_fit else residual**2)


def _column_lengths(root: Floats) -> Floats:
    lengths = np.linalg.norm(root, axis=0)
    return np.where(lengths > 0, lengths, 1)


def _full_rank(root: Floats) -> bool:
    return np.linalg.svdvals(root / _column_lengths(root))[-1] > 1 / _MOST_CONDITION


class _Regression(GaussianPrior):
    def log_evidence(self, data: ArrayLike, design: ArrayLike) -> Floats:
        return super().log_evidence(data, design)

    def _checked(self, data: ArrayLike, design: ArrayLike) -> tuple[Floats, Floats]:
        x = table(design, len(self.mu), "design")
        return x, responses(data, x)

    def _ordinary_fit(self, data: ArrayLike, design: ArrayLike) -> tuple[Floats, Any]:
        x, y = self._checked(data, design)
        root, best, squares = least_squares(0 * self.root, 0 * self.mu, x, y)
        require_information(_full_rank(root))
        return best, squares / len(y)

    def _log_likelihood(self, data: Any, design: Any, coefficients: Floats, sd: Floats) -> Floats:
        x, y = self._checked(data, design)
        return log_normal(y, coefficients @ x.T, np.expand_dims(sd, -1)).sum(-1)

    def _line(self, design: ArrayLike) -> tuple[Floats, Floats]:
        """At each row x of the design: x · mu, and xᵀ precision⁻¹ x."""
        x, shape = table(design, len(self.mu), "design"), np.shape(design)[:-1]
        mu = self.distribution.parameters["mu"]
        leverage = (solve_triangular(self.root, x.T, trans="T") ** 2).sum(0)
        return (x @ mu).reshape(shape), leverage.reshape(shape)


@record
class NormalRegression(_Regression):
    """coefficients ~ MvNormal(mu, precision⁻¹); y ~ Normal(design · coefficients, noise_sigma²).

    precision += XᵀX/noise_sigma²; precision·mu += Xᵀy/noise_sigma², for the design X.

    >>> prior = analytic.NormalRegression.flat(columns=2, noise_sigma=0.5)
    >>> print(prior.update([3, 5, 7], design=[[1, 0], [1, 1], [1, 2]]).mean())
    [3. 2.]
    """

    noise_sigma: PositiveNumber
    names = ("coefficients",)

    @classmethod
    def flat(cls, columns: int, noise_sigma: float) -> Self:
        k = whole_number(columns, "columns", 1)
        return cls(np.zeros(k), np.zeros((k, k)), noise_sigma)

    jeffreys = flat

    def update(self, data: ArrayLike, design: ArrayLike) -> Self:
        x, y = self._checked(data, design)
        root, mu, _ = least_squares(self.root * self.noise_sigma, self.mu, x, y)
        return self._with_root(root / self.noise_sigma, mu=mu) if y.size else self

    def log_likelihood(self, data: ArrayLike, design: ArrayLike, *, coefficients: Floats) -> Floats:
        return self._log_likelihood(data, design, coefficients, self.noise_sigma)

    def predictive(self, design: ArrayLike) -> laws.Normal:
        """The response at one row, or at each of several rows on its own."""
        centre, variance = self._line(design)
        return laws.Normal(centre, np.sqrt(variance + self.noise_sigma**2))

    def mle(self, data: ArrayLike, design: ArrayLike) -> Floats:
        return self._ordinary_fit(data, design)[0]

    def _distribution(self) -> laws.MvNormal:
        return laws.MvNormal.from_root(self.root, mu=self.mu, labels=self.names)


@record
class NormalInverseGammaRegression(_Regression):
    """variance ~ InverseGamma(shape, scale); coefficients ~ MvNormal(mu, variance · precision⁻¹);
    y ~ Normal(design · coefficients, variance).

    mu becomes the b that minimises |y − X·b|² + (b − mu)ᵀ precision (b − mu), for the design X;
    scale += half that minimum; precision += XᵀX; shape += n/2.

    >>> prior = analytic.NormalInverseGammaRegression([0, 0], np.eye(2), shape=3, scale=2)
    >>> print(prior.update([3, 5, 7], design=[[1, 0], [1, 1], [1, 2]]).mu.round(3))
    [2.2   2.067]
    """

    shape: Number
    scale: Number
    names = ("coefficients", "variance")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.scale >= 0, self.scale, "scale", "zero or more")
        improper = self.scale == 0 or not _full_rank(self.root)
        require(self.shape >= 0 or improper, self.shape, "shape", "zero or more")

    @classmethod
    def flat(cls, columns: int) -> Self:
        """Flat in the coefficients and in the variance."""
        reference = cls.jeffreys(columns)
        return reference.replace(shape=reference.shape - 1)

    @classmethod
    def jeffreys(cls, columns: int) -> Self:
        """The reference prior 1 / variance."""
        k = whole_number(columns, "columns", 1)
        return cls(np.zeros(k), np.zeros((k, k)), -k / 2, 0)

    def update(self, data: ArrayLike, design: ArrayLike) -> Self:
        x, y = self._checked(data, design)
        root, mu, squares = least_squares(self.root, self.mu, x, y)
        shape, scale = self.shape + y.size / 2, self.scale + squares / 2
        return self._with_root(root, mu=mu, shape=shape, scale=scale) if y.size else self

    def log_likelihood(
        self, data: ArrayLike, design: ArrayLike, *, coefficients: Floats, variance: Floats
    ) -> Floats:
        return self._log_likelihood(data, design, coefficients, np.sqrt(variance))

    def predictive(self, design: ArrayLike) -> laws.StudentT:
        """The response at one row, or at each of several rows on its own."""
        centre, leverage = self._line(design)
        width = np.sqrt(self.scale / self.shape * (1 + leverage))
        return laws.StudentT(2 * self.shape, centre, width)

    def mle(self, data: ArrayLike, design: ArrayLike) -> Point:
        return dict(zip(self.names, self._ordinary_fit(data, design), strict=True))

    def _has_mass(self) -> Any:
        return super()._has_mass() & (self.shape > 0) & (self.scale > 0)

    def _distribution(self) -> laws.MvNormalInverseGamma:
        known = {"mu": self.mu, "shape": self.shape, "scale": self.scale}
        return laws.MvNormalInverseGamma.from_root(self.root, **known)
