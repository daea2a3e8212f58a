"""Distributions of an angle.

As in PyMC, the angle is a number from −π to π. The mode is the mean direction; the mean, sd and
quantiles are that number's, so they say little about a law that straddles the cut at ±π.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import i0e, roots_sh_legendre

from bayescheck.analytic.distributions.base import Distribution, ratio_or_inf, refuse_ties
from bayescheck.analytic.record import NonNegative, Positive, Real, record
from bayescheck.analytic.special import LOG_2PI
from bayescheck.inputs.arrays import Floats


def wrapped(angle: Floats) -> Floats:
    return angle - 2 * np.pi * np.round(angle / (2 * np.pi))


@record
class _Circular(Distribution):
    mu: Real
    kappa: NonNegative

    @abstractmethod
    def _reach(self) -> Floats:
        """How far from mu the density is worth integrating."""

    @abstractmethod
    def _log_density_at(self, offset: Floats) -> Floats: ...

    def support(self) -> tuple[Any, Any]:
        return -np.pi, np.pi

    def centre(self) -> Floats:
        return wrapped(self.mu)

    def mode(self) -> Floats:
        refuse_ties(self.kappa == 0, self)
        return self.centre()

    def mean(self) -> Floats:
        return self.centre() + self._integral(np.pi, lambda offset: offset)

    def sd(self) -> Floats:
        shift = self._integral(np.pi, lambda offset: offset)
        return np.sqrt(self._integral(np.pi, lambda offset: (offset - shift) ** 2))

    def _logpdf(self, x: Floats) -> Floats:
        return self._log_density_at(x - self.mu)

    def _cdf(self, x: Floats) -> Floats:
        return self._integral(x, np.ones_like)

    def _integral(self, x: Floats | float, function: Callable[[Floats], Floats]) -> Floats:
        """Of function(angle − centre) × density from −π to x, by a Gauss rule on each peak.

        The second peak is the first one's image on the far side of the cut.
        """
        centre, reach = self.centre(), self._reach()
        nodes, weights = roots_sh_legendre(80)
        result = 0.0 * centre
        for turn in 0, -np.copysign(2 * np.pi, centre):
            start, stop = (np.clip(end - centre - turn, -reach, reach) for end in (-np.pi, x))
            offset = start + np.multiply.outer(nodes, stop - start)
            values = function(offset + turn) * np.exp(self._log_density_at(offset))
            result = result + (stop - start) * np.tensordot(weights, values, 1)
        return result


class VonMises(_Circular):
    """Density ∝ exp(kappa cos(x − mu))."""

    def _reach(self) -> Floats:
        return _reach(self.kappa)

    def _log_density_at(self, offset: Floats) -> Floats:
        return -2 * self.kappa * np.sin(offset / 2) ** 2 - np.log(i0e(self.kappa)) - LOG_2PI

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> ArrayLike:
        return rng.vonmises(self.mu, self.kappa, shape)


@record
class VonMisesSum(_Circular):
    """VonMises(m, noise_kappa), averaged over m ~ VonMises(mu, kappa)."""

    noise_kappa: Positive

    def _reach(self) -> Floats:
        return np.minimum(np.hypot(_reach(self.kappa), _reach(self.noise_kappa)), np.pi)

    def _log_density_at(self, offset: Floats) -> Floats:
        a, b = self.kappa, self.noise_kappa
        resultant = abs(a + b * np.exp(1j * offset))
        shortfall = 4 * a * b * np.sin(offset / 2) ** 2 / (a + b + resultant)  # a + b − resultant
        return np.log(i0e(resultant) / (i0e(a) * i0e(b))) - shortfall - LOG_2PI

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> ArrayLike:
        return rng.vonmises(rng.vonmises(self.mu, self.kappa, shape), self.noise_kappa)


def _reach(kappa: Floats) -> Floats:
    """The offset at which a von Mises density has fallen by a factor of e^50, or else π."""
    return 2 * np.arcsin(np.sqrt(np.minimum(ratio_or_inf(25, kappa), 1)))
