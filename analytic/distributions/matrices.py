"""Distributions of a covariance or a precision matrix. Densities are over one triangle."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, multigammaln

from bayescheck.analytic.distributions.base import Joint, Univariate, ratio_or_inf, refuse_ties
from bayescheck.analytic.distributions.continuous import Gamma, InverseGamma, Normal, StudentT
from bayescheck.analytic.distributions.modes import elementwise_mode
from bayescheck.analytic.posterior import Marginal
from bayescheck.analytic.record import Covariance, Number, PositiveNumber, Vector, record
from bayescheck.analytic.special import LOG_2PI
from bayescheck.inputs.arrays import Floats, require
from bayescheck.inputs.observations import same_dimension


@record
class _Matrix(Joint):
    df: Number
    scale: Covariance
    elementwise = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.df > self.size - 1, self.df, "df", f"above {self.size - 1}")

    @property
    def size(self) -> int:
        return len(self.scale)

    @abstractmethod
    def _moments(self) -> tuple[Floats, Floats]:
        """The mean and the variance of each entry."""

    @abstractmethod
    def _diagonal(self, scale: Floats) -> Univariate:
        """The law of a diagonal entry, from the same entry of the scale."""

    @abstractmethod
    def _beside(self, diagonal: Floats, own: Floats, slope: Floats, residual: Floats) -> Univariate:
        """The law of X[i, j] given X[i, i], from the regression of j on i in the scale."""

    def _marginals(self) -> tuple[Marginal, ...]:
        return (_Entries(self),)

    @abstractmethod
    def _roots(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        """Draws R for which R Rᵀ has this distribution."""

    def _draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> tuple[Floats, ...]:
        root = self._roots(rng, size)
        return (root @ root.mT,)

    def _log_wishart(self, x: Floats, scale: Floats) -> Floats:
        """The Wishart density against the measure that inverting the matrix leaves alone."""
        ratio = np.linalg.solve(scale, x)
        kernel = self.df * np.linalg.slogdet(ratio / 2)[1] - np.trace(ratio, axis1=-2, axis2=-1)
        return kernel / 2 - multigammaln(self.df / 2, self.size)

    def _log_measure(self, x: Floats) -> Floats:
        return -(self.size + 1) / 2 * np.linalg.slogdet(x)[1]

    def _bartlett(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        """A triangular A with A Aᵀ ~ Wishart(df, I)."""
        p = self.size
        diagonal = np.sqrt(rng.chisquare(self.df - np.arange(p), (*size, p)))
        return np.tril(rng.standard_normal((*size, p, p)), -1) + diagonal[..., None] * np.eye(p)


class Wishart(_Matrix):
    """Density ∝ |X|^((df − p − 1)/2) exp(−tr(scale⁻¹ X)/2)."""

    def _mode(self) -> tuple[Floats, ...]:
        refuse_ties(self.size > 1 and self.df < self.size + 1, self)
        return (np.maximum(self.df - self.size - 1, 0) * self.scale,)

    def _centre(self) -> tuple[Floats, ...]:
        return (self.df * self.scale,)

    def _moments(self) -> tuple[Floats, Floats]:
        own = np.diag(self.scale)
        return self.df * self.scale, self.df * (self.scale**2 + np.outer(own, own))

    def _diagonal(self, scale: Floats) -> Univariate:
        return Gamma.unchecked(shape=self.df / 2, rate=1 / (2 * scale))

    def _beside(self, diagonal: Floats, own: Floats, slope: Floats, residual: Floats) -> Univariate:
        return Normal.unchecked(mu=diagonal * slope, sigma=np.sqrt(diagonal * residual))

    def _logpdf(self, x: Floats) -> Floats:
        valid, x = _definite_or_identity(x)
        return np.where(valid, self._log_wishart(x, self.scale) + self._log_measure(x), -np.inf)

    def _roots(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        return np.linalg.cholesky(self.scale) @ self._bartlett(rng, size)


class InverseWishart(_Matrix):
    """Density ∝ |X|^(−(df + p + 1)/2) exp(−tr(scale X⁻¹)/2)."""

    def _mode(self) -> tuple[Floats, ...]:
        return (self.scale / (self.df + self.size + 1),)

    def _moments(self) -> tuple[Floats, Floats]:
        m, own = self.df - self.size, np.diag(self.scale)
        mean = self.scale / (m - 1) if m > 1 else np.where(np.eye(self.size), np.inf, np.nan)
        spread = (m + 1) * self.scale**2 + (m - 1) * np.outer(own, own)
        return mean, ratio_or_inf(spread, m * (m - 1) ** 2 * np.maximum(m - 3, 0))

    def _diagonal(self, scale: Floats) -> Univariate:
        return InverseGamma.unchecked(shape=(self.df - self.size + 1) / 2, scale=scale / 2)

    def _beside(self, diagonal: Floats, own: Floats, slope: Floats, residual: Floats) -> Univariate:
        df = self.df - self.size + 2
        width = diagonal * np.sqrt(residual / (own * df))
        return StudentT.unchecked(df=df, mu=diagonal * slope, scale=width)

    def _logpdf(self, x: Floats) -> Floats:
        valid, x = _definite_or_identity(x)
        return np.where(valid, self._log_wishart(self.scale, x) + self._log_measure(x), -np.inf)

    def _roots(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        return np.linalg.cholesky(self.scale) @ np.linalg.inv(self._bartlett(rng, size)).mT


@record
class _MeanAndMatrix(Joint):
    mu: Vector
    kappa: PositiveNumber
    df: Number
    scale: Covariance
    elementwise = False

    def __post_init__(self) -> None:
        super().__post_init__()
        same_dimension(**self.parameters)
        self._spread().__post_init__()

    @abstractmethod
    def _spread(self) -> _Matrix: ...

    @abstractmethod
    def _covariance(self, spread: Floats) -> Floats:
        """The spread or its inverse. Given a root of the spread, it gives a covariance's root."""

    def _marginals(self) -> tuple[Marginal, ...]:
        df = self.df - len(self.mu) + 1
        widths = np.sqrt(np.diag(self._covariance(self.scale)) / (self.kappa * df))
        return StudentT.unchecked(df=df, mu=self.mu, scale=widths), *self._spread()._marginals()

    def _centre(self) -> tuple[Floats, ...]:
        return self.mu, *self._spread()._centre()

    def _logpdf(self, mu: Floats, spread: Floats) -> Floats:
        covariance = self._covariance(_definite_or_identity(spread)[1]) / self.kappa
        gap = (mu - self.mu)[..., None]
        distance = (gap * np.linalg.solve(covariance, gap)).sum((-2, -1))
        given_spread = -(len(self.mu) * LOG_2PI + np.linalg.slogdet(covariance)[1] + distance) / 2
        return self._spread()._logpdf(spread) + given_spread

    def _draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> tuple[Floats, ...]:
        root = self._spread()._roots(rng, size)
        noise = np.matvec(self._covariance(root), rng.standard_normal((*size, len(self.mu))))
        return self.mu + noise / np.sqrt(self.kappa), root @ root.mT


@record
class NormalInverseWishartDistribution(_MeanAndMatrix):
    """covariance ~ InverseWishart(df, scale); the mean ~ MvNormal(mu, covariance / kappa)."""

    labels: tuple[str, ...] = field(default=("mu", "covariance"), kw_only=True)
    printed_name = "NormalInverseWishart"

    def _spread(self) -> InverseWishart:
        return InverseWishart.unchecked(df=self.df, scale=self.scale)

    def _covariance(self, spread: Floats) -> Floats:
        return spread

    def _mode(self) -> tuple[Floats, ...]:
        return self.mu, self.scale / (self.df + len(self.mu) + 2)


@record
class NormalWishart(_MeanAndMatrix):
    """precision ~ Wishart(df, scale); the mean ~ MvNormal(mu, (kappa · precision)⁻¹)."""

    labels: tuple[str, ...] = field(default=("mu", "precision"), kw_only=True)

    def _spread(self) -> Wishart:
        return Wishart.unchecked(df=self.df, scale=self.scale)

    def _covariance(self, spread: Floats) -> Floats:
        return np.linalg.inv(spread).mT

    def _mode(self) -> tuple[Floats, ...]:
        refuse_ties(self.df <= len(self.mu), self)
        return self.mu, (self.df - len(self.mu)) * self.scale


@dataclass(frozen=True)
class _Entries(Univariate):
    """Each entry of a matrix on its own. Off the diagonal, this takes one numerical integral."""

    matrix: _Matrix

    def support(self) -> tuple[Any, Any]:
        return np.where(np.eye(self.matrix.size), 0, -np.inf), np.inf

    def centre(self) -> Floats:
        return self.matrix._centre()[0]

    def mean(self) -> Floats:
        return self.matrix._moments()[0]

    def sd(self) -> Floats:
        return np.sqrt(self.matrix._moments()[1])

    def mode(self) -> Floats:
        return elementwise_mode(self, [self], [self.centre(), 0 * self.centre()])

    def _logpdf(self, x: Floats) -> Floats:
        return np.log(self._averaged(x, lambda law, x: np.exp(law.logpdf(x))))

    def _cdf(self, x: Floats) -> Floats:
        return self._averaged(x, Univariate.cdf)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> ArrayLike:
        return self.matrix._draw(rng, shape[:-2])[0]

    def _averaged(self, x: Floats, function: Any) -> Floats:
        x, scale = np.broadcast_arrays(x, self.matrix.scale)[0], self.matrix.scale
        result = np.empty(x.shape)
        for i, j in np.ndindex(scale.shape):
            diagonal, at = self.matrix._diagonal(scale[i, i]), x[..., i, j, None]
            if i == j:
                result[..., i, j] = function(diagonal, at[..., 0])
                continue
            if j < i and np.array_equal(x[..., i, j], x[..., j, i]):
                result[..., i, j] = result[..., j, i]
                continue
            slope = scale[i, j] / scale[i, i]
            # Under strong correlation the integrand steps where the entry's centre passes x.
            nodes, weights = _rule(diagonal, split=np.nan_to_num(abs(at / slope)))
            law = self.matrix._beside(nodes, scale[i, i], slope, scale[j, j] - slope * scale[i, j])
            result[..., i, j] = (weights * function(law, at)).sum(-1)
        return result


def _rule(law: Univariate, split: Floats) -> tuple[Floats, Floats]:
    """Nodes and masses for a positive law: a tanh-sinh rule in logs, on each side of `split`."""
    first, last = np.log(np.clip(law.ppf([1e-16, 1 - 1e-16]), 1e-150, 1e150))
    middle = np.clip(np.log(split), first, last)
    t = np.linspace(-3, 3, 161)
    share = expit(np.pi * np.sinh(t))
    spans = middle - first, last - middle
    nodes = np.exp(np.concatenate([first + spans[0] * share, middle + spans[1] * share], -1))
    steps = np.concatenate([span * np.cosh(t) * share * share[::-1] for span in spans], -1)
    masses = steps * nodes * np.exp(law.logpdf(nodes))
    return nodes, masses / masses.sum(-1, keepdims=True)


def _definite_or_identity(x: Floats) -> tuple[Any, Floats]:
    """Which matrices are symmetric and positive definite, and all with the others replaced."""
    identity, spread = np.eye(x.shape[-1]), np.sqrt(np.diagonal(x, axis1=-2, axis2=-1))
    unit = x / spread[..., None] / spread[..., None, :]
    valid = (abs(unit - unit.mT) < 1e-8).all((-2, -1))
    valid &= np.linalg.eigvalsh(np.where(valid[..., None, None], unit, identity))[..., 0] > 1e-15
    return valid, np.where(valid[..., None, None], x, identity)
