"""Power laws: the posteriors of a uniform's upper end, and the uniform that they predict."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayescheck.analytic.distributions.base import Distribution, ratio_or_inf, refuse_ties
from bayescheck.analytic.record import NonNegative, Positive, PositiveOrInfinite, Real, record
from bayescheck.inputs.arrays import Floats, require


@record
class Pareto(Distribution):
    """Density ∝ x^(−shape − 1) above the minimum."""

    shape: Positive
    minimum: Positive

    def support(self) -> tuple[Any, Any]:
        return self.minimum, np.inf

    def centre(self) -> Floats:
        return self.minimum

    def mean(self) -> Floats:
        return ratio_or_inf(self.shape * self.minimum, self.shape - 1)

    def sd(self) -> Floats:
        return self.mean() * np.sqrt(ratio_or_inf(1, self.shape * (self.shape - 2)))

    def mode(self) -> Floats:
        return self.minimum

    def _logpdf(self, x: Floats) -> Floats:
        return np.log(self.shape / x) - self.shape * _log_ratio(x, self.minimum)

    def _cdf(self, x: Floats) -> Floats:
        return -np.expm1(-self.shape * _log_ratio(x, self.minimum))

    def _ppf(self, q: Floats) -> Floats:
        return self.minimum * np.exp(-np.log1p(-q) / self.shape)


@record
class PowerLaw(Distribution):
    """Density ∝ x^−exponent between lower and upper.

    The formulas are in t = |log(x / anchor)|, an exponential variable cut off at
    log(upper / lower). The anchor is the end at which t is densest.
    """

    exponent: Real
    lower: NonNegative
    upper: PositiveOrInfinite

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.lower < self.upper, self.upper, "upper", "above lower")
        has_mass = finite_mass(self.exponent, self.lower, self.upper)
        require(has_mass, self.exponent, "exponent", "such that the mass is finite")

    @cached_property
    def _frame(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The anchor, the sign of log(x / anchor), and the rate and the cut-off of t."""
        rising = self.exponent < 1
        anchor, sign = np.where(rising, self.upper, self.lower), np.where(rising, -1.0, 1.0)
        return anchor, sign, abs(self.exponent - 1), _log_ratio(self.upper, self.lower)

    def _moment(self, power: int) -> Floats:
        """E (x / anchor)^power."""
        _, sign, rate, span = self._frame
        return _decay_integral(rate - sign * power, span) / _decay_integral(rate, span)

    def support(self) -> tuple[Any, Any]:
        return self.lower, self.upper

    def centre(self) -> Floats:
        return self._frame[0][()]

    def mean(self) -> Floats:
        return self.centre() * self._moment(1)

    def sd(self) -> Floats:
        anchor, sign, rate, span = self._frame
        with np.errstate(all="ignore"):
            first, second = self._moment(1), self._moment(2)
            wide = np.where(np.isinf(second), np.inf, second - first**2)
            # That difference cancels for a narrow law, which a Gauss rule integrates exactly.
            nodes, weights = special.roots_sh_legendre(48)
            t = np.minimum(span, 60 / rate)[..., None] * nodes
            weights = weights * np.exp(-rate[..., None] * t)
            weights /= weights.sum(-1, keepdims=True)
            excess = np.expm1(sign[..., None] * t)
            excess -= (weights * excess).sum(-1, keepdims=True)
            narrow = (weights * excess**2).sum(-1)
            return anchor * np.sqrt(np.where(wide < 1e-3 * first**2, narrow, wide))

    def mode(self) -> Floats:
        refuse_ties(self.exponent == 0, self)
        return np.where(self.exponent > 0, self.lower, self.upper)[()]

    def _logpdf(self, x: Floats) -> Floats:
        anchor, _, rate, span = self._frame
        decline = np.where(self.exponent == 0, 0, self.exponent * _log_ratio(x, anchor))
        return -decline - np.log(anchor * _decay_integral(rate, span))

    def _cdf(self, x: Floats) -> Floats:
        anchor, sign, rate, span = self._frame
        from_lower = _decay_integral(rate, _log_ratio(x, self.lower)) / _decay_integral(rate, span)
        return from_lower * np.where(sign > 0, 1, np.exp(rate * _log_ratio(x, anchor)))

    def _ppf(self, q: Floats) -> Floats:
        anchor, sign, rate, span = self._frame
        near, far = np.where(sign > 0, q, 1 - q), np.where(sign > 0, 1 - q, q)
        with np.errstate(all="ignore"):
            lost = near * np.expm1(-rate * span)
            decay = np.where(lost > -0.5, np.log1p(lost), np.log(far + near * np.exp(-rate * span)))
            t = np.where(rate > 0, -decay / rate, near * span)
        return np.clip(anchor * np.exp(sign * t), self.lower, self.upper)


@record
class UniformBelowPowerLaw(Distribution):
    """Uniform(0, θ), averaged over θ ~ PowerLaw(exponent, lower, upper)."""

    exponent: Real
    lower: NonNegative
    upper: PositiveOrInfinite

    @cached_property
    def _end(self) -> PowerLaw:
        return PowerLaw(self.exponent, self.lower, self.upper)

    def support(self) -> tuple[Any, Any]:
        return 0.0, self.upper

    def centre(self) -> Floats:
        return self._end.centre() / 2

    def mean(self) -> Floats:
        return self._end.mean() / 2

    def sd(self) -> Floats:
        return np.sqrt(self._end.sd() ** 2 / 3 + self._end.mean() ** 2 / 12)

    def mode(self) -> Floats:
        refuse_ties(self.lower > 0, self)
        return self.lower

    def _logpdf(self, x: Floats) -> Floats:
        """log E[1/θ; θ > x]."""
        start = np.maximum(x, self.lower)
        beyond = _decay_integral(self.exponent, _log_ratio(self.upper, start))
        at_zero = ratio_or_inf(1 - self.exponent, -self.exponent * self.upper)
        return np.where(start == 0, np.log(at_zero), self._end.logpdf(start) + np.log(beyond))

    def _cdf(self, x: Floats) -> Floats:
        return self._end.cdf(x) + x * np.exp(self._logpdf(x))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> ArrayLike:
        return self._end.ppf(rng.random(shape)) * rng.random(shape)


def finite_mass(exponent: Floats, lower: Floats, upper: Floats) -> Any:
    return ((lower > 0) | (exponent < 1)) & ((upper < np.inf) | (exponent > 1))


def _log_ratio(x: Floats, origin: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(x > origin / 2, np.log1p((x - origin) / origin), np.log(x / origin))


def _decay_integral(rate: Floats, span: Floats) -> Floats:
    """The integral of exp(−rate t) from 0 to span."""
    with np.errstate(all="ignore"):
        return np.where(np.isinf(span), ratio_or_inf(1, rate), span * special.exprel(-rate * span))
