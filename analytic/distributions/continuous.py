"""The standard continuous distributions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayescheck.analytic.distributions.base import Distribution, ratio_or_inf, refuse_ties
from bayescheck.analytic.record import Positive, Real, record
from bayescheck.analytic.special import (
    beta_tail,
    gamma_tail,
    log_binomial,
    log_gamma_ratio,
    log_normal,
    log_poisson,
)
from bayescheck.inputs.arrays import Floats

# SciPy squares a t, so its tails stop at 1e153. A vague prior's predictive reaches further.
_FAR = 1e100


def _at_zero(shape: Floats, factor: Floats) -> Floats:
    """The limit of log(factor · x^(shape − 1)) as x goes to 0."""
    return special.xlogy(shape - 1, 0) + np.log(factor)


@record
class Beta(Distribution):
    """Density ∝ x^(alpha − 1) (1 − x)^(beta − 1)."""

    alpha: Positive
    beta: Positive

    def support(self) -> tuple[Any, Any]:
        return 0.0, 1.0

    def centre(self) -> Floats:
        return np.minimum(self.mean(), np.nextafter(1, 0))

    def mean(self) -> Floats:
        return self.alpha / (self.alpha + self.beta)

    def sd(self) -> Floats:
        total = self.alpha + self.beta
        return np.sqrt(self.alpha * self.beta / (total + 1)) / total

    def mode(self) -> Floats:
        a, b = self.alpha, self.beta
        refuse_ties(((a < 1) & (b < 1)) | ((a == 1) & (b == 1)), self)
        return np.where((a > 1) & (b > 1), ratio_or_inf(a - 1, (a - 1) + (b - 1)), a > b)[()]

    def _logpdf(self, x: Floats) -> Floats:
        a, b = self.alpha, self.beta
        inside = log_binomial(a, b, x) + np.log(a / (a + b) * b) - np.log(x) - np.log1p(-x)
        if np.all((x > 0) & (x < 1)):
            return inside
        return np.where(x == 0, _at_zero(a, b), np.where(x == 1, _at_zero(b, a), inside))

    def _cdf(self, x: Floats) -> Floats:
        return beta_tail(self.alpha, self.beta, x)

    def _sf(self, x: Floats) -> Floats:
        return beta_tail(self.alpha, self.beta, x, upper=True)

    def _ppf(self, q: Floats) -> Floats:
        return self._confirmed(special.betaincinv(self.alpha, self.beta, q), q)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> ArrayLike:
        return rng.beta(self.alpha, self.beta, shape)


class OnHalfLine(Distribution):
    def support(self) -> tuple[Any, Any]:
        return 0.0, np.inf


@record
class Gamma(OnHalfLine):
    """Density ∝ x^(shape − 1) exp(−rate x)."""

    shape: Positive
    rate: Positive

    def mean(self) -> Floats:
        return self.shape / self.rate

    def sd(self) -> Floats:
        return np.sqrt(self.shape) / self.rate

    def mode(self) -> Floats:
        return np.maximum(self.shape - 1, 0) / self.rate

    def _logpdf(self, x: Floats) -> Floats:
        inside = log_poisson(self.shape, self.rate * x) + np.log(self.shape) - np.log(x)
        return np.where(x == 0, _at_zero(self.shape, self.rate), inside)

    def _cdf(self, x: Floats) -> Floats:
        return gamma_tail(self.shape, self.rate * x)

    def _sf(self, x: Floats) -> Floats:
        return gamma_tail(self.shape, self.rate * x, upper=True)

    def _ppf(self, q: Floats) -> Floats:
        return self._confirmed(special.gammaincinv(self.shape, q) / self.rate, q)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> ArrayLike:
        return rng.standard_gamma(self.shape, shape) / self.rate


@record
class InverseGamma(OnHalfLine):
    """Density ∝ x^(−shape − 1) exp(−scale / x)."""

    shape: Positive
    scale: Positive

    def centre(self) -> Floats:
        return self.mode()

    def mean(self) -> Floats:
        return ratio_or_inf(self.scale, self.shape - 1)

    def sd(self) -> Floats:
        return self.mean() * np.sqrt(ratio_or_inf(1, self.shape - 2))

    def mode(self) -> Floats:
        return self.scale / (self.shape + 1)

    def _logpdf(self, x: Floats) -> Floats:
        inside = log_poisson(self.shape, self.scale / x) + np.log(self.shape) - np.log(x)
        return np.where(x == 0, -np.inf, inside)

    def _cdf(self, x: Floats) -> Floats:
        return gamma_tail(self.shape, self.scale / x, upper=True)

    def _sf(self, x: Floats) -> Floats:
        return gamma_tail(self.shape, self.scale / x)

    def _ppf(self, q: Floats) -> Floats:
        return self._confirmed(ratio_or_inf(self.scale, special.gammainccinv(self.shape, q)), q)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> ArrayLike:
        return self.scale / rng.standard_gamma(self.shape, shape)


@record
class BetaPrime(OnHalfLine):
    """scale · B / (1 − B) for B ~ Beta(alpha, beta). With alpha = 1, the Lomax distribution."""

    alpha: Positive
    beta: Positive
    scale: Positive

    def centre(self) -> Floats:
        return self.scale * self.alpha / self.beta

    def mean(self) -> Floats:
        return ratio_or_inf(self.scale * self.alpha, self.beta - 1)

    def sd(self) -> Floats:
        a, b = self.alpha, self.beta
        return self.mean() * np.sqrt(ratio_or_inf(a + b - 1, a * (b - 2)))

    def mode(self) -> Floats:
        return self.scale * np.maximum(self.alpha - 1, 0) / (self.beta + 1)

    def _folded(self, x: Floats) -> tuple[Any, Beta, Floats]:
        """Whichever of B and 1 − B is the smaller at x, and so keeps its digits, with its law."""
        low, a, b = x < self.scale, self.alpha, self.beta
        law = Beta.unchecked(alpha=np.where(low, a, b), beta=np.where(low, b, a))
        return low, law, np.minimum(x, self.scale) / (x + self.scale)

    def _logpdf(self, x: Floats) -> Floats:
        _, law, share = self._folded(x)
        return law.logpdf(share) - 2 * np.log1p(x / self.scale) - np.log(self.scale)

    def _cdf(self, x: Floats) -> Floats:
        low, law, share = self._folded(x)
        return np.where(low, law.cdf(share), law._sf(share))

    def _sf(self, x: Floats) -> Floats:
        low, law, share = self._folded(x)
        return np.where(low, law._sf(share), law.cdf(share))

    def _ppf(self, q: Floats) -> Floats:
        a, b = self.alpha, self.beta
        odds = ratio_or_inf(special.betaincinv(a, b, q), special.betainccinv(b, a, q))
        return self._confirmed(self.scale * odds, q)


@record
class Normal(Distribution):
    """Mean mu, standard deviation sigma."""

    mu: Real
    sigma: Positive

    def mean(self) -> Floats:
        return self.mu

    def sd(self) -> Floats:
        return self.sigma

    def mode(self) -> Floats:
        return self.mu

    def _logpdf(self, x: Floats) -> Floats:
        return log_normal(x, self.mu, self.sigma)

    def _cdf(self, x: Floats) -> Floats:
        return special.ndtr((x - self.mu) / self.sigma)

    def _ppf(self, q: Floats) -> Floats:
        return self.mu + self.sigma * special.ndtri(q)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> ArrayLike:
        return rng.normal(self.mu, self.sigma, shape)


@record
class StudentT(Distribution):
    """mu + scale · t, with df degrees of freedom. The mean is NaN (undefined) unless df > 1."""

    df: Positive
    mu: Real
    scale: Positive

    def centre(self) -> Floats:
        return self.mu

    def mean(self) -> Floats:
        return np.where(self.df > 1, self.mu, np.nan)[()]

    def sd(self) -> Floats:
        return self.scale * np.sqrt(ratio_or_inf(self.df, self.df - 2))

    def mode(self) -> Floats:
        return self.mu

    def _logpdf(self, x: Floats) -> Floats:
        df, z = self.df, (x - self.mu) / self.scale
        log_constant = log_gamma_ratio(df / 2, 0.5) - np.log(df * np.pi) / 2 - np.log(self.scale)
        return log_constant - (df + 1) / 2 * np.logaddexp(0, 2 * np.log(abs(z) / np.sqrt(df)))

    def _cdf(self, x: Floats) -> Floats:
        z = (x - self.mu) / self.scale
        tail = np.exp(self._log_tail_constant() - self.df * np.log(abs(z)))
        return np.where(abs(z) > _FAR, np.where(z < 0, tail, 1 - tail), special.stdtr(self.df, z))

    def _ppf(self, q: Floats) -> Floats:
        z = abs(special.stdtrit(self.df, q))
        if np.any(z > _FAR):
            log_far = (self._log_tail_constant() - np.log(np.minimum(q, 1 - q))) / self.df
            z = np.where(z > _FAR, np.exp(log_far), z)
        return self.mu + self.scale * np.copysign(z, q - 0.5)

    def _log_tail_constant(self) -> Floats:
        """log c, where P(t > z) tends to c z^−df."""
        half = self.df / 2
        return log_gamma_ratio(half, 0.5) + (half - 1) * np.log(self.df) - np.log(np.pi) / 2

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> ArrayLike:
        return self.mu + self.scale * rng.standard_t(self.df, shape)
