"""Gaussian and Student-t vectors."""

from abc import abstractmethod
from dataclasses import field
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular

from bayescheck.analytic.distributions.base import Joint, refuse_ties
from bayescheck.analytic.distributions.continuous import Gamma, InverseGamma, Normal, StudentT
from bayescheck.analytic.distributions.gaussian import OnPrecision, OnVariance
from bayescheck.analytic.posterior import Marginal
from bayescheck.analytic.record import Covariance, PositiveNumber, Vector, record
from bayescheck.analytic.special import LOG_2PI, log_gamma_ratio
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.observations import same_dimension


class _Elliptical(Joint):
    """A law with a centre `mu` and a positive definite matrix, read through a triangular root."""

    elementwise = False
    mu: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        same_dimension(**self.parameters)

    @classmethod
    def from_root(cls, root: Floats, **others: Any) -> Self:
        """With covariance (rootᵀ root)⁻¹, which may be too ill-conditioned to factor again."""
        inverse = solve_triangular(root, np.eye(len(root)))
        new = cls.unchecked(covariance=inverse @ inverse.T, **others)
        new.__dict__["root"] = root
        return new

    @property
    def _matrix(self) -> Floats:
        return self.parameters["covariance"]

    @cached_property
    def root(self) -> Floats:
        """Upper triangular, with rootᵀ root the matrix's inverse."""
        upper = np.linalg.cholesky(self._matrix[::-1, ::-1])[::-1, ::-1]
        return solve_triangular(upper, np.eye(len(upper)))

    @property
    def _widths(self) -> Floats:
        return np.sqrt(np.diag(self._matrix))

    def _mode(self) -> tuple[Floats, ...]:
        return (self.mu,)

    def _log_constant_and_distance(self, x: Floats) -> tuple[Floats, Floats]:
        """The Gaussian's log density at mu, and the squared Mahalanobis distance of x."""
        log_constant = np.log(abs(np.diag(self.root))).sum() - len(self.mu) * LOG_2PI / 2
        return log_constant, (((x - self.mu) @ self.root.T) ** 2).sum(-1)

    def _noise(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        inverse = solve_triangular(self.root, np.eye(len(self.mu)))
        return rng.standard_normal((*size, len(self.mu))) @ inverse.T


@record
class MvNormal(_Elliptical):
    """The multivariate Gaussian."""

    mu: Vector
    covariance: Covariance

    def _marginals(self) -> tuple[Marginal, ...]:
        return (Normal.unchecked(mu=self.mu, sigma=self._widths),)

    def _logpdf(self, x: Floats) -> Floats:
        log_constant, distance = self._log_constant_and_distance(x)
        return log_constant - distance / 2

    def _draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> tuple[Floats, ...]:
        return (self.mu + self._noise(rng, size),)


@record
class MvStudentT(_Elliptical):
    """The multivariate t. `scale` is a matrix in squared units, like a covariance."""

    df: PositiveNumber
    mu: Vector
    scale: Covariance

    @property
    def _matrix(self) -> Floats:
        return self.scale

    def _marginals(self) -> tuple[Marginal, ...]:
        return (StudentT.unchecked(df=self.df, mu=self.mu, scale=self._widths),)

    def _logpdf(self, x: Floats) -> Floats:
        (log_constant, distance), a, b = (
            self._log_constant_and_distance(x),
            self.df / 2,
            len(self.mu) / 2,
        )
        return (
            log_constant
            + log_gamma_ratio(a, b)
            - b * np.log(a)
            - (a + b) * np.log1p(distance / self.df)
        )

    def _draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> tuple[Floats, ...]:
        stretch = np.sqrt(self.df / rng.chisquare(self.df, (*size, 1)))
        return (self.mu + stretch * self._noise(rng, size),)


@record
class _VectorAndSpread(_Elliptical):
    mu: Vector
    covariance: Covariance
    shape: PositiveNumber

    @abstractmethod
    def _spread(self) -> Gamma | InverseGamma: ...

    @abstractmethod
    def _variance(self, spread: Floats) -> Floats: ...

    def _marginals(self) -> tuple[Marginal, ...]:
        _, scale = self._spread().parameters.values()
        widths = self._widths * np.sqrt(scale / self.shape)
        return StudentT.unchecked(df=2 * self.shape, mu=self.mu, scale=widths), self._spread()

    def _centre(self) -> tuple[Floats, ...]:
        return self.mu, self._spread().centre()

    def _logpdf(self, x: Floats, spread: Floats) -> Floats:
        (log_constant, distance), variance = (
            self._log_constant_and_distance(x),
            self._variance(spread),
        )
        given_spread = log_constant - (len(self.mu) * np.log(variance) + distance / variance) / 2
        outside = (spread <= 0) | np.isinf(spread)
        return np.where(outside, -np.inf, self._spread().logpdf(spread) + given_spread)

    def _draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> tuple[Floats, ...]:
        spread = self._spread().sample(size, rng)
        return self.mu + np.sqrt(self._variance(spread))[..., None] * self._noise(rng, size), spread


@record
class MvNormalInverseGamma(OnVariance, _VectorAndSpread):
    """variance ~ InverseGamma(shape, scale); coefficients ~ MvNormal(mu, variance · covariance)."""

    scale: PositiveNumber
    labels: tuple[str, ...] = field(default=("coefficients", "variance"), kw_only=True)

    def _mode(self) -> tuple[Floats, ...]:
        return self.mu, self.scale / (self.shape + 1 + len(self.mu) / 2)


@record
class MvNormalGamma(OnPrecision, _VectorAndSpread):
    """precision ~ Gamma(shape, rate); coefficients ~ MvNormal(mu, covariance / precision)."""

    rate: PositiveNumber
    labels: tuple[str, ...] = field(default=("coefficients", "precision"), kw_only=True)

    def _mode(self) -> tuple[Floats, ...]:
        power = self.shape - 1 + len(self.mu) / 2
        refuse_ties(power <= 0, self)  # at precision 0, all coefficients are as good
        return self.mu, power / self.rate
