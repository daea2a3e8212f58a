"""Gaussian data with an unknown mean."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.distributions.base import ratio_or_inf
from bayescheck.analytic.family import DataOnly, Value, each, require_information, total
from bayescheck.analytic.posterior import Point
from bayescheck.analytic.record import NonNegative, Positive, PositiveOrInfinite, Real, record
from bayescheck.analytic.special import log_normal
from bayescheck.inputs.arrays import Floats, finite, nonnegative, positive, require
from bayescheck.inputs.observations import aligned, squarable


class NormalStatistics(NamedTuple):
    """All that Gaussian data say: their (weighted) count, mean and centred sum of squares.

    They are the fields `weight`, `mean` and `squares`.

    >>> print(*analytic.NormalStatistics.of([2, 4, 6]))
    3.0 4.0 8.0
    """

    weight: Any
    mean: Any
    squares: Any

    @classmethod
    def of(cls, data: ArrayLike, weights: ArrayLike = 1) -> Self:
        """Along the last axis. With no weight, the mean is 0."""
        y, w = aligned(data=np.atleast_1d(squarable(data)), weights=nonnegative(weights, "weights"))
        weight = total(w)
        divisor = np.where(weight > 0, weight, 1)
        rough = total(w * y) / divisor
        mean = rough + total(w * (y - each(rough))) / divisor  # exact if the data are all equal
        return cls(weight, mean, total(w * (y - each(mean)) ** 2))

    def merge(self, other: "NormalStatistics") -> "NormalStatistics":
        """The statistics of both sets of data together."""
        weight, gap = self.weight + other.weight, other.mean - self.mean
        lighter = np.minimum(self.weight, other.weight)
        share = lighter / np.where(weight > 0, weight, 1)
        # Stepping from the heavier mean keeps its digits, however far away the lighter one is.
        mean = np.where(
            self.weight >= other.weight, self.mean + share * gap, other.mean - share * gap
        )
        between = lighter * (1 - share) * gap * gap
        return NormalStatistics(weight, mean[()], self.squares + other.squares + between)


@record
class NormalNormal(DataOnly):
    """mu ~ Normal(mu, sigma²); y ~ Normal(mu, noise_sigma²).

    1/sigma² += n/noise_sigma²; mu becomes the precision-weighted mean of mu and ȳ.

    >>> analytic.NormalNormal(1, 2, noise_sigma=2).update([2, 4, 5])
    NormalNormal(mu=3, sigma=1, noise_sigma=2)
    """

    mu: Real
    sigma: PositiveOrInfinite
    noise_sigma: Positive
    names = ("mu",)

    @classmethod
    def flat(cls, noise_sigma: ArrayLike) -> Self:
        return cls(0, np.inf, noise_sigma)

    jeffreys = flat

    def update(self, data: ArrayLike) -> Self:
        y = self.observations(squarable(data))
        if not y.shape[-1]:
            return self
        prior = NormalStatistics((self.noise_sigma / self.sigma) ** 2, self.mu, 0)
        both = prior.merge(NormalStatistics.of(y))
        return self.replace(mu=both.mean, sigma=self.noise_sigma / np.sqrt(both.weight))

    def log_likelihood(self, data: ArrayLike, *, mu: Value) -> Floats:
        return total(log_normal(self.observations(finite(data)), each(mu), each(self.noise_sigma)))

    def predictive(self) -> laws.Normal:
        return laws.Normal(self.mean(), np.hypot(self.sd(), self.noise_sigma))

    def mle(self, data: ArrayLike) -> Floats:
        n, mean, _ = NormalStatistics.of(self.observations(finite(data)))
        require_information(n > 0)
        return mean

    def _has_mass(self) -> Any:
        return self.sigma < np.inf

    def _distribution(self) -> laws.Normal:
        return laws.Normal.unchecked(mu=self.mu, sigma=self.sigma)


@record
class NormalInverseGamma(DataOnly):
    """variance ~ InverseGamma(shape, scale); mu ~ Normal(mu, variance/kappa);
    y ~ Normal(mu, variance).

    scale += Σ(y − ȳ)²/2 + kappa·n·(ȳ − mu)²/(2(kappa + n)); mu ← (kappa·mu + n·ȳ)/(kappa + n);
    kappa += n; shape += n/2.

    >>> analytic.NormalInverseGamma(1, 2, 3, 4).update([2, 4])
    NormalInverseGamma(mu=2, kappa=4, shape=4, scale=7)
    """

    mu: Real
    kappa: NonNegative
    shape: Real
    scale: NonNegative
    names = ("mu", "variance")

    def __post_init__(self) -> None:
        super().__post_init__()
        improper = (self.kappa == 0) | (self.scale == 0)
        require((self.shape >= 0) | improper, self.shape, "shape", "zero or more")

    @classmethod
    def flat(cls) -> Self:
        """Flat in the mean and in the variance."""
        return cls(0, 0, -3 / 2, 0)

    @classmethod
    def jeffreys(cls) -> Self:
        """The reference prior 1 / variance: Jeffreys' rule for each parameter on its own."""
        return cls(0, 0, -1 / 2, 0)

    def update(self, data: ArrayLike) -> Self:
        y = self.observations(squarable(data))
        if not y.shape[-1]:
            return self
        # Measured from the data's own level, a mean near 1e9 loses no digits before it is squared.
        origin = y.mean(-1)
        shifted = self.replace(mu=self.mu - origin)
        posterior = shifted.update_from(NormalStatistics.of(y - each(origin)))
        return posterior.replace(mu=posterior.mu + origin)

    def update_from(self, statistics: NormalStatistics) -> Self:
        """The update from sufficient statistics. The prior acts as `kappa` earlier observations."""
        kappa, mu, squares = NormalStatistics(self.kappa, self.mu, 2 * self.scale).merge(statistics)
        shape = self.shape + statistics.weight / 2
        return self.replace(mu=mu, kappa=kappa, shape=shape, scale=squares / 2)

    def log_likelihood(self, data: ArrayLike, *, mu: Value, variance: Value) -> Floats:
        return total(log_normal(self.observations(finite(data)), each(mu), np.sqrt(each(variance))))

    def predictive(self) -> Any:
        mu, kappa, shape, scale = self.distribution.parameters.values()
        return laws.StudentT(2 * shape, mu, np.sqrt(scale / shape * (1 + 1 / kappa)))

    def mle(self, data: ArrayLike) -> Point:
        n, mean, squares = NormalStatistics.of(self.observations(finite(data)))
        require_information(n > 0)
        return {"mu": mean, "variance": squares / n}

    def _has_mass(self) -> Any:
        return (self.kappa > 0) & (self.shape > 0) & (self.scale > 0)

    def _distribution(self) -> laws.NormalInverseGammaDistribution:
        return laws.NormalInverseGammaDistribution.unchecked(**self.parameters)


class NormalInverseGammaLogNormal(NormalInverseGamma):
    """(mu, variance) ~ NormalInverseGamma(mu, kappa, shape, scale); log y ~ Normal(mu, variance).

    The update of NormalInverseGamma, on log y.

    >>> analytic.NormalInverseGammaLogNormal(1, 2, 3, 4).update(np.exp([2, 4]))
    NormalInverseGammaLogNormal(mu=2, kappa=4, shape=4, scale=7)
    """

    def update(self, data: ArrayLike) -> Self:
        return super().update(np.log(positive(data)))

    def log_likelihood(self, data: ArrayLike, *, mu: Value, variance: Value) -> Floats:
        logs = np.log(positive(data))
        return super().log_likelihood(logs, mu=mu, variance=variance) - total(logs)

    def predictive(self) -> laws.LogStudentT:
        return laws.LogStudentT(**super().predictive().parameters)

    def mle(self, data: ArrayLike) -> Point:
        return super().mle(np.log(positive(data)))


@record
class NormalGamma(DataOnly):
    """precision ~ Gamma(shape, rate); mu ~ Normal(mu, 1/(kappa · precision));
    y ~ Normal(mu, 1/precision).

    The update of NormalInverseGamma, with rate in the place of scale.

    >>> analytic.NormalGamma(1, 2, 3, 4).update([2, 4])
    NormalGamma(mu=2, kappa=4, shape=4, rate=7)
    """

    mu: Real
    kappa: NonNegative
    shape: Real
    rate: NonNegative
    names = ("mu", "precision")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._on_variance.__post_init__()

    @classmethod
    def flat(cls) -> Self:
        """Flat in the mean and in the precision."""
        return cls(0, 0, 1 / 2, 0)

    @classmethod
    def jeffreys(cls) -> Self:
        """The reference prior 1 / precision."""
        return cls(0, 0, -1 / 2, 0)

    @property
    def _on_variance(self) -> NormalInverseGamma:
        mu, kappa, shape, rate = self.parameters.values()
        return NormalInverseGamma.unchecked(mu=mu, kappa=kappa, shape=shape, scale=rate)

    def update(self, data: ArrayLike) -> Self:
        mu, kappa, shape, scale = self._on_variance.update(data).parameters.values()
        return self.replace(mu=mu, kappa=kappa, shape=shape, rate=scale)

    def log_likelihood(self, data: ArrayLike, *, mu: Value, precision: Value) -> Floats:
        return self._on_variance.log_likelihood(data, mu=mu, variance=1 / precision)

    def predictive(self) -> laws.StudentT:
        return self._on_variance.predictive()

    def mle(self, data: ArrayLike) -> Point:
        mu, variance = self._on_variance.mle(data).values()
        return {"mu": mu, "precision": ratio_or_inf(1, variance)}

    def _has_mass(self) -> Any:
        return self._on_variance._has_mass()

    def _distribution(self) -> laws.NormalGammaDistribution:
        return laws.NormalGammaDistribution.unchecked(**self.parameters)
