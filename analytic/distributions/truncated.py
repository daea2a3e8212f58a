"""The log-normal, and any of five families kept between two bounds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special, stats

from bayescheck.analytic.distributions import (
    Beta,
    Distribution,
    Gamma,
    InverseGamma,
    Normal,
    Univariate,
)
from bayescheck.analytic.distributions.numerical import tanh_sinh
from bayescheck.analytic.record import Positive, Real, record
from bayescheck.analytic.special import log_normal
from bayescheck.inputs.arrays import Floats


@record
class LogNormal(Distribution):
    """The exponential of a Normal(mu, sigma)."""

    mu: Real
    sigma: Positive

    def support(self) -> tuple[Any, Any]:
        return 0.0, np.inf

    def mean(self) -> Floats:
        return np.exp(self.mu + self.sigma**2 / 2)

    def sd(self) -> Floats:
        return self.mean() * np.sqrt(np.expm1(self.sigma**2))

    def mode(self) -> Floats:
        return np.exp(self.mu - self.sigma**2)

    def _logpdf(self, x: Floats) -> Floats:
        return np.where(x == 0, -np.inf, log_normal(np.log(x), self.mu, self.sigma) - np.log(x))

    def _cdf(self, x: Floats) -> Floats:
        return special.ndtr((np.log(x) - self.mu) / self.sigma)

    def _ppf(self, q: Floats) -> Floats:
        return np.exp(self.mu + self.sigma * special.ndtri(q))


# SciPy has the upper tails, which 1 − cdf would lose.
_IN_SCIPY: dict[type, Any] = {
    Beta: lambda law: stats.beta(law.alpha, law.beta),
    Gamma: lambda law: stats.gamma(law.shape, scale=1 / law.rate),
    InverseGamma: lambda law: stats.invgamma(law.shape, scale=law.scale),
    LogNormal: lambda law: stats.lognorm(law.sigma, scale=np.exp(law.mu)),
    Normal: lambda law: stats.norm(law.mu, law.sigma),
}


@dataclass(frozen=True, eq=False)
class Truncated(Univariate):
    """`whole`, kept between `lower` and `upper`."""

    whole: Any
    lower: Floats
    upper: Floats

    @property
    def parameters(self) -> dict[str, Any]:
        return self.whole.parameters | {"lower": self.lower, "upper": self.upper}

    @cached_property
    def _tails(self) -> tuple[Any, Floats, Floats]:
        """The whole law in SciPy, and its mass below `lower` and above `upper`."""
        law = _IN_SCIPY[type(self.whole)](self.whole)
        return law, law.cdf(self.lower), law.sf(self.upper)

    def _mass_up_to(self, x: Floats) -> Floats:
        law, below, _ = self._tails
        return np.where(below < 0.5, law.cdf(x) - below, law.sf(self.lower) - law.sf(x))

    @cached_property
    def mass(self) -> Floats:
        """How much of the whole law is kept."""
        return self._mass_up_to(self.upper)

    def support(self) -> tuple[Any, Any]:
        return self.lower, self.upper

    def centre(self) -> Floats:
        return self.median()

    def mean(self) -> Floats:
        nodes, weights = self._nodes
        return self._finite_unless(self.whole.mean(), np.sum(weights * nodes, axis=0))

    def sd(self) -> Floats:
        nodes, weights = self._nodes
        squares = (np.sqrt(weights) * (nodes - np.sum(weights * nodes, axis=0))) ** 2
        return self._finite_unless(self.whole.sd(), np.sqrt(squares.sum(axis=0)))

    def mode(self) -> Floats:
        return np.clip(self.whole.mode(), self.lower, self.upper)

    def _logpdf(self, x: Floats) -> Floats:
        return self.whole.logpdf(x) - np.log(self.mass)

    def _cdf(self, x: Floats) -> Floats:
        return self._mass_up_to(x) / self.mass

    def _ppf(self, q: Floats) -> Floats:
        return self._between(q, 1 - q)

    def _between(self, share_below: Floats, share_above: Floats) -> Floats:
        law, below, above = self._tails
        below, above = below + share_below * self.mass, above + share_above * self.mass
        x = np.where(below < 0.5, law.ppf(below), law.isf(above))
        return np.clip(x, self.lower, self.upper)[()]

    @cached_property
    def _nodes(self) -> tuple[Floats, Floats]:
        """A tanh-sinh rule over the quantiles."""
        shape = (-1, *[1] * np.ndim(self.mass))
        below, above, weights = (x.reshape(shape) for x in tanh_sinh(1 / 16, 88))
        nodes = self._between(below, above)
        return np.where(np.isfinite(nodes), nodes, 0), weights

    def _finite_unless(self, whole_moment: Floats, moment: Floats) -> Floats:
        return np.where(np.isinf(whole_moment) & np.isinf(self.upper), np.inf, moment)[()]
