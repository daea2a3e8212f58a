"""Gaussian vectors, one to a row, with an unknown mean, an unknown covariance or both."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.family import DataOnly, require_information, total
from bayescheck.analytic.normal import NormalStatistics
from bayescheck.analytic.posterior import Point
from bayescheck.analytic.record import Covariance, Number, Semidefinite, Vector, record
from bayescheck.analytic.regression import GaussianPrior, least_squares
from bayescheck.inputs.arrays import Floats, require, whole_number
from bayescheck.inputs.observations import least_eigenvalue, same_dimension, square, table, vector


def _log_likelihood(data: ArrayLike, mu: Floats, covariance: Floats) -> Floats:
    return total(laws.MvNormal(mu, covariance).logpdf(table(data, len(mu))))


def _mean(y: Floats) -> Floats:
    require_information(len(y) > 0)
    return NormalStatistics.of(y.T).mean


def _scatter(y: Floats, centre: Floats) -> Floats:
    deviations = y - centre
    return deviations.T @ deviations


def _likeliest_covariance(y: Floats, centre: Floats) -> Floats:
    scatter = _scatter(y, centre)
    require_information(least_eigenvalue(scatter) > 0)
    return scatter / len(y)


@record
class MvNormalMvNormal(DataOnly, GaussianPrior):
    """mu ~ MvNormal(mu, precision⁻¹); y ~ MvNormal(mu, noise_covariance).

    precision += n · noise_covariance⁻¹; precision·mu += noise_covariance⁻¹ Σy.

    >>> prior = analytic.MvNormalMvNormal([1, 1], np.eye(2), noise_covariance=np.eye(2))
    >>> print(prior.update([[3, 5]]).mean())
    [2. 3.]
    """

    noise_covariance: Covariance
    names = ("mu",)

    @classmethod
    def flat(cls, noise_covariance: ArrayLike) -> Self:
        noise = square(noise_covariance, "noise_covariance")
        return cls(np.zeros(len(noise)), 0 * noise, noise)

    jeffreys = flat

    def update(self, data: ArrayLike) -> Self:
        y = table(data, len(self.mu))
        if not len(y):
            return self
        mean = _mean(y)
        design = np.sqrt(len(y)) * laws.MvNormal(mean, self.noise_covariance).root
        root, shift, _ = least_squares(self.root, self.mu - mean, design, 0 * mean)
        return self._with_root(root, mu=mean + shift)

    def log_likelihood(self, data: ArrayLike, *, mu: Floats) -> Floats:
        return _log_likelihood(data, mu, self.noise_covariance)

    def predictive(self) -> laws.MvNormal:
        mu, covariance = self.distribution.parameters.values()
        return laws.MvNormal(mu, covariance + self.noise_covariance, labels=("y",))

    def mle(self, data: ArrayLike) -> Floats:
        return _mean(table(data, len(self.mu)))

    def _distribution(self) -> laws.MvNormal:
        return laws.MvNormal.from_root(self.root, mu=self.mu, labels=self.names)


class _UnknownCovariance(DataOnly):
    elementwise = False
    mu: Any
    df: Any
    scale: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        same_dimension(**self.parameters)

    def _has_mass(self) -> Any:
        return (self.df > len(self.mu) - 1) & (least_eigenvalue(self.scale) > 0)

    def _student(self, stretch: float = 1) -> laws.MvStudentT:
        df = self.distribution.parameters["df"] - len(self.mu) + 1
        return laws.MvStudentT(df, self.mu, self.scale * stretch / df, labels=("y",))


@record
class InverseWishartMvNormal(_UnknownCovariance):
    """covariance ~ InverseWishart(df, scale); y ~ MvNormal(mu, covariance), with mu known.

    df += n; scale += Σ(y − mu)(y − mu)ᵀ.

    >>> analytic.InverseWishartMvNormal(4, 2 * np.eye(2), mu=[1, 1]).update([[2, 3]])
    InverseWishartMvNormal(df=5, scale=[[3, 2], [2, 6]], mu=[1, 1])
    """

    df: Number
    scale: Semidefinite
    mu: Vector
    names = ("covariance",)

    @classmethod
    def jeffreys(cls, mu: ArrayLike) -> Self:
        """The improper prior |covariance|^(−(p + 1)/2)."""
        p = len(vector(mu, "mu"))
        return cls(0, np.zeros((p, p)), mu)

    def update(self, data: ArrayLike) -> Self:
        y = table(data, len(self.mu))
        return self.replace(df=self.df + len(y), scale=self.scale + _scatter(y, self.mu))

    def log_likelihood(self, data: ArrayLike, *, covariance: Floats) -> Floats:
        return _log_likelihood(data, self.mu, covariance)

    def predictive(self) -> laws.MvStudentT:
        return self._student()

    def mle(self, data: ArrayLike) -> Floats:
        return _likeliest_covariance(table(data, len(self.mu)), self.mu)

    def _distribution(self) -> laws.InverseWishart:
        return laws.InverseWishart.unchecked(df=self.df, scale=self.scale, labels=self.names)


@record
class NormalInverseWishart(_UnknownCovariance):
    """covariance ~ InverseWishart(df, scale); mu ~ MvNormal(mu, covariance/kappa);
    y ~ MvNormal(mu, covariance).

    scale += Σ(y − ȳ)(y − ȳ)ᵀ + kappa·n·(ȳ − mu)(ȳ − mu)ᵀ/(kappa + n);
    mu ← (kappa·mu + n·ȳ)/(kappa + n); kappa += n; df += n.

    >>> analytic.NormalInverseWishart([1, 1], 1, 4, 2 * np.eye(2)).update([[3, 5]])
    NormalInverseWishart(mu=[2, 3], kappa=2, df=5, scale=[[4, 4], [4, 10]])
    """

    mu: Vector
    kappa: Number
    df: Number
    scale: Semidefinite
    names = ("mu", "covariance")

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.kappa >= 0, self.kappa, "kappa", "zero or more")

    @classmethod
    def jeffreys(cls, dimension: int) -> Self:
        """The reference prior |covariance|^(−(p + 1)/2), flat in the mean."""
        p = whole_number(dimension, "dimension", 1)
        return cls(np.zeros(p), 0, -1, np.zeros((p, p)))

    def update(self, data: ArrayLike) -> Self:
        y = table(data, len(self.mu))
        if not (n := len(y)):
            return self
        # The scatter about the new mean is least there, so rounding that mean costs no digits.
        mu = NormalStatistics(self.kappa, self.mu, 0).merge(NormalStatistics.of(y.T)).mean
        scale = self.scale + _scatter(y, mu) + self.kappa * _scatter(self.mu[None], mu)
        return self.replace(mu=mu, kappa=self.kappa + n, df=self.df + n, scale=scale)

    def log_likelihood(self, data: ArrayLike, *, mu: Floats, covariance: Floats) -> Floats:
        return _log_likelihood(data, mu, covariance)

    def predictive(self) -> laws.MvStudentT:
        return self._student(stretch=1 + 1 / self.distribution.parameters["kappa"])

    def mle(self, data: ArrayLike) -> Point:
        y = table(data, len(self.mu))
        return {"mu": _mean(y), "covariance": _likeliest_covariance(y, _mean(y))}

    def _has_mass(self) -> Any:
        return super()._has_mass() & (self.kappa > 0)

    def _distribution(self) -> laws.NormalInverseWishartDistribution:
        return laws.NormalInverseWishartDistribution.unchecked(**self.parameters)
