"""Joint distributions of a Gaussian's mean and spread."""

from abc import abstractmethod
from dataclasses import field
from typing import Any

import numpy as np

from bayescheck.analytic.distributions.base import Joint, refuse_ties
from bayescheck.analytic.distributions.continuous import Gamma, InverseGamma, StudentT
from bayescheck.analytic.posterior import Marginal
from bayescheck.analytic.record import Positive, Real, record
from bayescheck.analytic.special import log_normal
from bayescheck.inputs.arrays import Floats


class OnVariance:
    """The spread is a variance."""

    shape: Any
    scale: Any

    def _spread(self) -> InverseGamma:
        return InverseGamma.unchecked(shape=self.shape, scale=self.scale)

    def _variance(self, spread: Floats) -> Floats:
        return spread


class OnPrecision:
    """The spread is a precision."""

    shape: Any
    rate: Any

    def _spread(self) -> Gamma:
        return Gamma.unchecked(shape=self.shape, rate=self.rate)

    def _variance(self, spread: Floats) -> Floats:
        return 1 / spread


@record
class _MeanAndSpread(Joint):
    mu: Real
    kappa: Positive
    shape: Positive

    @abstractmethod
    def _spread(self) -> Gamma | InverseGamma: ...

    @abstractmethod
    def _variance(self, spread: Floats) -> Floats: ...

    def _marginals(self) -> tuple[Marginal, ...]:
        _, scale = self._spread().parameters.values()
        width = np.sqrt(scale / (self.shape * self.kappa))
        return StudentT.unchecked(df=2 * self.shape, mu=self.mu, scale=width), self._spread()

    def _centre(self) -> tuple[Floats, ...]:
        return self.mu, self._spread().centre()

    def _logpdf(self, mu: Floats, spread: Floats) -> Floats:
        given_spread = log_normal(mu, self.mu, np.sqrt(self._variance(spread) / self.kappa))
        outside = (spread <= 0) | np.isinf(spread)
        return np.where(outside, -np.inf, self._spread().logpdf(spread) + given_spread)

    def _draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> tuple[Floats, ...]:
        spread = self._spread().sample(size, rng)
        return rng.normal(self.mu, np.sqrt(self._variance(spread) / self.kappa)), spread


@record
class NormalInverseGammaDistribution(OnVariance, _MeanAndSpread):
    """variance ~ InverseGamma(shape, scale); the mean ~ Normal(mu, variance / kappa)."""

    scale: Positive
    labels: tuple[str, ...] = field(default=("mu", "variance"), kw_only=True)
    printed_name = "NormalInverseGamma"

    def _mode(self) -> tuple[Floats, ...]:
        return self.mu, self.scale / (self.shape + 3 / 2)


@record
class NormalGammaDistribution(OnPrecision, _MeanAndSpread):
    """precision ~ Gamma(shape, rate); the mean ~ Normal(mu, 1 / (kappa · precision))."""

    rate: Positive
    labels: tuple[str, ...] = field(default=("mu", "precision"), kw_only=True)
    printed_name = "NormalGamma"

    def _mode(self) -> tuple[Floats, ...]:
        refuse_ties(self.shape <= 1 / 2, self)  # at precision 0, every mean is as good
        return self.mu, (self.shape - 1 / 2) / self.rate
