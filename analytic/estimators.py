"""Estimators whose bias, variance and mean squared error are known exactly.

`theta` is the fixed true value and `n` the sample size; both broadcast.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel, roots_laguerre

from bayescheck.analytic.frozen import one_number
from bayescheck.inputs import arrays
from bayescheck.inputs.arrays import Floats, require, whole_number
from bayescheck.inputs.errors import InputError


class Properties(NamedTuple):
    """Each is true if it holds for every true value."""

    unbiased: bool
    asymptotically_unbiased: bool = True
    consistent: bool = True


class Estimator(ABC):
    """Call it on samples along the last axis to get the estimates.

    >>> estimator = analytic.SampleMean(sigma=2)
    >>> print(estimator([2, 4]), estimator.bias(3, n=8), estimator.mse(3, n=8))
    3.0 0.0 0.5
    """

    @property
    @abstractmethod
    def properties(self) -> Properties: ...

    @abstractmethod
    def _estimate(self, samples: Floats) -> Floats: ...

    @abstractmethod
    def _bias_and_variance(self, theta: Floats, n: Floats) -> tuple[ArrayLike, ArrayLike]: ...

    @abstractmethod
    def _population(self, stats: Any, theta: Floats) -> Any: ...

    def _truth(self, theta: ArrayLike) -> Floats:
        return arrays.finite(theta, "theta")

    def _observations(self, samples: ArrayLike) -> Floats:
        return arrays.finite(samples)

    def __call__(self, samples: ArrayLike) -> Floats:
        checked = np.atleast_1d(self._observations(samples))
        if not checked.shape[-1]:
            raise InputError("data is empty, but an estimate needs an observation")
        return self._estimate(checked)

    def population(self, theta: ArrayLike) -> Any:
        """A SciPy distribution of one observation, for which the formulas hold."""
        from scipy import stats

        return self._population(stats, self._truth(theta))

    def bias(self, theta: ArrayLike, n: ArrayLike) -> Floats:
        return self._moments(theta, n)[0]

    def variance(self, theta: ArrayLike, n: ArrayLike) -> Floats:
        return self._moments(theta, n)[1]

    def mse(self, theta: ArrayLike, n: ArrayLike) -> Floats:
        bias, variance = self._moments(theta, n)
        return bias**2 + variance

    def _moments(self, theta: ArrayLike, n: ArrayLike) -> tuple[Floats, Floats]:
        theta, n = self._truth(theta), arrays.counts(n, "n")
        require(n >= 1, n, "n", "1 or more")
        with np.errstate(divide="ignore"):
            bias, variance = self._bias_and_variance(theta, n)
        zero = np.zeros_like(theta * n)
        return np.add(bias, zero), np.add(variance, zero)


@dataclass(frozen=True)
class SampleMean(Estimator):
    """x̄ + offset/n, for the mean of any law with standard deviation `sigma`.

    >>> print(analytic.SampleMean(offset=1)([2, 4]))
    3.5
    """

    sigma: float = 1
    offset: float = 0

    def __post_init__(self) -> None:
        one_number(self.sigma, "sigma", arrays.nonnegative)
        one_number(self.offset, "offset")

    @property
    def properties(self) -> Properties:
        return Properties(unbiased=self.offset == 0)

    def _estimate(self, samples: Floats) -> Floats:
        return samples.mean(axis=-1) + self.offset / samples.shape[-1]

    def _bias_and_variance(self, theta: Floats, n: Floats) -> tuple[ArrayLike, ArrayLike]:
        return self.offset / n, self.sigma**2 / n

    def _population(self, stats: Any, theta: Floats) -> Any:
        return stats.norm(theta, self.sigma)


@dataclass(frozen=True)
class FirstObservation(Estimator):
    """x₁, for the mean of any law with standard deviation `sigma`.

    >>> print(analytic.FirstObservation(sigma=2)([4, 7]))
    4.0
    """

    sigma: float = 1

    def __post_init__(self) -> None:
        one_number(self.sigma, "sigma", arrays.nonnegative)

    @property
    def properties(self) -> Properties:
        return Properties(unbiased=True, consistent=self.sigma == 0)

    def _estimate(self, samples: Floats) -> Floats:
        return samples[..., 0][()]

    def _bias_and_variance(self, theta: Floats, n: Floats) -> tuple[ArrayLike, ArrayLike]:
        return 0, self.sigma**2

    def _population(self, stats: Any, theta: Floats) -> Any:
        return stats.norm(theta, self.sigma)


@dataclass(frozen=True)
class Proportion(Estimator):
    """(k + successes)/(n + trials), for k successes in n Bernoulli trials.

    With nothing added it is the maximum-likelihood estimate k/n.

    >>> print(analytic.Proportion(successes=1, trials=2)([1, 0, 1]))
    0.6
    """

    successes: float = 0
    trials: float = 0

    def __post_init__(self) -> None:
        added = one_number(self.successes, "successes", arrays.nonnegative)
        require(one_number(self.trials, "trials") >= added, self.trials, "trials", "≥ successes")

    @classmethod
    def beta_map(cls, alpha: float, beta: float) -> Self:
        """The posterior mode under a Beta(alpha, beta) prior."""
        for name, value in ("alpha", alpha), ("beta", beta):
            require(one_number(value, name) >= 1, value, name, "1 or more, or the mode has poles")
        return cls(alpha - 1, alpha + beta - 2)

    @classmethod
    def beta_mean(cls, alpha: float, beta: float) -> Self:
        """The posterior mean under a Beta(alpha, beta) prior."""
        alpha = one_number(alpha, "alpha", arrays.positive)
        return cls(alpha, alpha + one_number(beta, "beta", arrays.positive))

    @property
    def properties(self) -> Properties:
        return Properties(unbiased=self.trials == 0)

    def distribution(self, theta: float, n: int) -> tuple[Floats, Floats]:
        """The n + 1 values that the estimate can take, and their probabilities."""
        from scipy.stats import binom

        k = np.arange(whole_number(n, "n", 1) + 1)
        return (k + self.successes) / (n + self.trials), binom.pmf(k, n, self._truth(theta))

    def beats_mle(self, n: ArrayLike) -> tuple[Floats, Floats]:
        """The interval of true values where the MSE is below that of k/n. `n` may be `inf`."""
        n, c, m = arrays.numbers(n, "n"), self.successes, self.trials
        require(n >= 1, n, "n", "1 or more")
        if m == 0:
            raise InputError("this estimator is the maximum-likelihood estimate itself")
        # The roots of (c − mθ)² = gain·θ(1 − θ).
        gain = 2 * m + m**2 / n
        upper = (2 * c * m + gain + np.sqrt(gain * (gain + 4 * c * (m - c)))) / (2 * (m**2 + gain))
        return c**2 / ((m**2 + gain) * upper), upper

    def _truth(self, theta: ArrayLike) -> Floats:
        return arrays.probabilities(theta, "theta")

    def _observations(self, samples: ArrayLike) -> Floats:
        return arrays.binary(samples)

    def _estimate(self, samples: Floats) -> Floats:
        return (samples.sum(axis=-1) + self.successes) / (samples.shape[-1] + self.trials)

    def _bias_and_variance(self, theta: Floats, n: Floats) -> tuple[ArrayLike, ArrayLike]:
        c, m = self.successes, self.trials
        return (c - m * theta) / (n + m), n * theta * (1 - theta) / (n + m) ** 2

    def _population(self, stats: Any, theta: Floats) -> Any:
        return stats.bernoulli(theta)


@dataclass(frozen=True)
class ExponentialRate(Estimator):
    """1/x̄. Its mean is infinite at n = 1, and its variance up to n = 2.

    >>> print(analytic.ExponentialRate()([1, 3]))
    0.5
    """

    properties = Properties(unbiased=False)

    def _truth(self, theta: ArrayLike) -> Floats:
        return arrays.positive(theta, "theta")

    def _observations(self, samples: ArrayLike) -> Floats:
        return arrays.nonnegative(samples)

    def _estimate(self, samples: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return 1 / samples.mean(axis=-1)

    def _bias_and_variance(self, theta: Floats, n: Floats) -> tuple[ArrayLike, ArrayLike]:
        return theta / (n - 1), (n * theta / (n - 1)) ** 2 / np.maximum(n - 2, 0)

    def _population(self, stats: Any, theta: Floats) -> Any:
        return stats.expon(scale=1 / theta)


@dataclass(frozen=True)
class GaussianVariance(Estimator):
    """Σ(xᵢ − x̄)²/n, for the variance `theta` of a normal law.

    >>> print(analytic.GaussianVariance()([2, 6]))
    4.0
    """

    properties = Properties(unbiased=False)

    def _truth(self, theta: ArrayLike) -> Floats:
        return arrays.positive(theta, "theta")

    def _estimate(self, samples: Floats) -> Floats:
        return samples.var(axis=-1)

    def _bias_and_variance(self, theta: Floats, n: Floats) -> tuple[ArrayLike, ArrayLike]:
        return -theta / n, 2 * (n - 1) * (theta / n) ** 2

    def _population(self, stats: Any, theta: Floats) -> Any:
        return stats.norm(0, np.sqrt(theta))


@dataclass(frozen=True)
class GaussianPosteriorMean(Estimator):
    """The posterior mean, mode and median of a normal mean under a Normal(mu, sigma) prior.

    `noise_sigma` is the known sd of one observation.

    >>> print(analytic.GaussianPosteriorMean(1, 2, noise_sigma=2)([2, 4, 5]))
    3.0
    """

    mu: float
    sigma: float
    noise_sigma: float
    properties = Properties(unbiased=False)

    def __post_init__(self) -> None:
        one_number(self.mu, "mu")
        one_number(self.sigma, "sigma", arrays.positive)
        one_number(self.noise_sigma, "noise_sigma", arrays.positive)

    @property
    def _prior_weight(self) -> float:
        """How many observations the prior is worth."""
        return (self.noise_sigma / self.sigma) ** 2

    def _estimate(self, samples: Floats) -> Floats:
        n = samples.shape[-1]
        return self.mu + n / (n + self._prior_weight) * (samples.mean(axis=-1) - self.mu)

    def _bias_and_variance(self, theta: Floats, n: Floats) -> tuple[ArrayLike, ArrayLike]:
        m = self._prior_weight
        return m * (self.mu - theta) / (n + m), n * (self.noise_sigma / (n + m)) ** 2

    def _population(self, stats: Any, theta: Floats) -> Any:
        return stats.norm(theta, self.noise_sigma)


class _OfUniform(Estimator):
    def _truth(self, theta: ArrayLike) -> Floats:
        return arrays.positive(theta, "theta")

    def _observations(self, samples: ArrayLike) -> Floats:
        return arrays.nonnegative(samples)

    def _population(self, stats: Any, theta: Floats) -> Any:
        return stats.uniform(0, theta)


@dataclass(frozen=True)
class UniformMaximum(_OfUniform):
    """The sample maximum M of Uniform(0, θ), or (n + 1)M/n if `corrected`.

    >>> print(analytic.UniformMaximum(corrected=True)([1, 4]))
    6.0
    """

    corrected: bool = False

    @property
    def properties(self) -> Properties:
        return Properties(unbiased=self.corrected)

    def limit(self, theta: float) -> Any:
        """The law that n(θ − estimate) tends to: exponential, not normal."""
        from scipy.stats import expon

        scale = self._truth(theta)
        return expon(-scale if self.corrected else 0, scale)

    def _estimate(self, samples: Floats) -> Floats:
        factor = 1 + 1 / samples.shape[-1] if self.corrected else 1
        return samples.max(axis=-1) * factor

    def _bias_and_variance(self, theta: Floats, n: Floats) -> tuple[ArrayLike, ArrayLike]:
        if self.corrected:
            return 0, theta**2 / (n * (n + 2))
        return -theta / (n + 1), n * theta**2 / ((n + 1) ** 2 * (n + 2))


@dataclass(frozen=True)
class UniformPosteriorMean(_OfUniform):
    """The posterior mean of θ in Uniform(0, θ), under a Uniform(0, upper) prior.

    Its moments are one-dimensional integrals, and need θ ≤ upper.

    >>> print(analytic.UniformPosteriorMean(upper=1)([0.2, 0.5]).round(4))
    0.6931
    """

    upper: float = 1
    properties = Properties(unbiased=False)

    def __post_init__(self) -> None:
        one_number(self.upper, "upper", arrays.positive)

    def _truth(self, theta: ArrayLike) -> Floats:
        return self._allowed(super()._truth(theta), "theta")

    def _observations(self, samples: ArrayLike) -> Floats:
        return self._allowed(arrays.positive(samples), "data")

    def _allowed(self, values: Floats, name: str) -> Floats:
        require(values <= self.upper, values, name, f"at most {self.upper}, the prior's upper end")
        return values

    def _given(self, maximum: Floats, n: ArrayLike) -> Floats:
        room = np.log(self.upper / maximum)
        return maximum * exprel(np.subtract(2, n) * room) / exprel(np.subtract(1, n) * room)

    def _estimate(self, samples: Floats) -> Floats:
        return self._given(samples.max(axis=-1), samples.shape[-1])

    def _bias_and_variance(self, theta: Floats, n: Floats) -> tuple[ArrayLike, ArrayLike]:
        # M = θ·exp(−E/n) for a standard exponential E, which is Gauss–Laguerre's weight.
        e, weights = roots_laguerre(80)
        theta, n = theta[..., None], n[..., None]
        errors = self._given(theta * np.exp(-e / n), n) - theta
        bias = errors @ weights
        return bias, (errors - bias[..., None]) ** 2 @ weights
