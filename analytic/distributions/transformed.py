"""Increasing functions of simpler laws: the predictives for Pareto, Weibull and log-normal data."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from bayescheck.analytic.distributions.base import Distribution, Univariate
from bayescheck.analytic.distributions.continuous import BetaPrime, StudentT
from bayescheck.analytic.record import Positive, Real, record
from bayescheck.analytic.special import log_gamma_ratio
from bayescheck.inputs.arrays import Floats


class _Exponentiated(Distribution):
    """unit · exp(X) for an X with a power-law tail, so that no moment is finite."""

    @abstractmethod
    def _unit_and_log(self) -> tuple[Floats | float, Univariate]: ...

    def support(self) -> tuple[Any, Any]:
        unit, log = self._unit_and_log()
        return unit * np.exp(log.support()[0]), np.inf

    def centre(self) -> Floats:
        return self.median()

    def mean(self) -> Floats:
        return np.full_like(self.median(), np.inf)[()]

    sd = mean

    def mode(self) -> Floats:
        return np.full_like(self.median(), self.support()[0])[()]

    def _logpdf(self, x: Floats) -> Floats:
        unit, log = self._unit_and_log()
        return np.where(x == 0, np.inf, log.logpdf(np.log(x / unit)) - np.log(x))

    def _cdf(self, x: Floats) -> Floats:
        unit, log = self._unit_and_log()
        return log.cdf(np.log(x / unit))

    def _ppf(self, q: Floats) -> Floats:
        unit, log = self._unit_and_log()
        return unit * np.exp(log.ppf(q))


@record
class LogLomax(_Exponentiated):
    """Pareto(alpha, minimum), averaged over alpha ~ Gamma(shape, rate)."""

    shape: Positive
    rate: Positive
    minimum: Positive

    def _unit_and_log(self) -> tuple[Floats, Univariate]:
        return self.minimum, BetaPrime(1, self.shape, self.rate)


@record
class LogStudentT(_Exponentiated):
    """exp(StudentT(df, mu, scale)). Its density has a pole at 0, which is the mode."""

    df: Positive
    mu: Real
    scale: Positive

    def _unit_and_log(self) -> tuple[float, Univariate]:
        return 1.0, StudentT.unchecked(**self.parameters)


@record
class Burr(Distribution):
    """P(X > x) = (1 + x^power / scale)^−shape."""

    shape: Positive
    scale: Positive
    power: Positive

    def support(self) -> tuple[Any, Any]:
        return 0.0, np.inf

    def centre(self) -> Floats:
        return self.median()

    def _moment(self, order: int) -> Floats:
        r = order / self.power
        with np.errstate(all="ignore"):
            log = r * np.log(self.scale) + gammaln(1 + r) + log_gamma_ratio(self.shape, -r)
            return np.where(self.shape > r, np.exp(log), np.inf)[()]

    def mean(self) -> Floats:
        return self._moment(1)

    def sd(self) -> Floats:
        return np.sqrt(self._moment(2) - np.nan_to_num(self.mean(), posinf=0) ** 2)

    def mode(self) -> Floats:
        k = self.power
        return (self.scale * np.maximum(k - 1, 0) / (k * self.shape + 1)) ** (1 / k)

    def _logpdf(self, x: Floats) -> Floats:
        a, k = self.shape, self.power
        decline = (a + 1) * np.logaddexp(0, k * np.log(x) - np.log(self.scale))
        return np.log(a * k / self.scale) + xlogy(k - 1, x) - decline

    def _cdf(self, x: Floats) -> Floats:
        return -np.expm1(-self.shape * np.log1p(x**self.power / self.scale))

    def _ppf(self, q: Floats) -> Floats:
        return (self.scale * np.expm1(-np.log1p(-q) / self.shape)) ** (1 / self.power)
