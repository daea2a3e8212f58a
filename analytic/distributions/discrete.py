"""Distributions of counts: the predictives of the Beta, Gamma and Dirichlet families."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayescheck.analytic.distributions.base import Distribution, ratio_or_inf, refuse_ties
from bayescheck.analytic.distributions.continuous import Beta, Gamma
from bayescheck.analytic.record import Count, Positive, record
from bayescheck.analytic.special import beta_tail, log_binomial, log_negative_binomial, log_poisson
from bayescheck.inputs.arrays import Floats

# Each mass below is likelihood × prior / posterior, which holds at any value of the parameter.
# Taken at the posterior's centre, no term is larger than it has to be.


@record
class BetaBinomialDistribution(Distribution):
    """start + Binomial(trials, p), averaged over p ~ Beta(alpha, beta)."""

    trials: Count
    alpha: Positive
    beta: Positive
    start: Count = 0
    discrete = True
    printed_name = "BetaBinomial"

    def support(self) -> tuple[Any, Any]:
        return self.start, self.start + self.trials

    def centre(self) -> Floats:
        return np.round(self.mean())

    def mean(self) -> Floats:
        return self.start + self.trials * self.alpha / (self.alpha + self.beta)

    def sd(self) -> Floats:
        n, a, b = self.trials, self.alpha, self.beta
        return np.sqrt(n * (n + a + b)) * Beta.unchecked(alpha=a, beta=b).sd()

    def mode(self) -> Floats:
        n, a, b = self.trials, self.alpha, self.beta
        at_an_end = np.where(a == b, n, np.where(a > b, np.inf, 0))
        turn = np.where(a + b > 2, ratio_or_inf((n + 1) * (a - 1), a + b - 2), at_an_end)
        return self.start + last_rise(turn, n, self)

    def _logpdf(self, x: Floats) -> Floats:
        k = x - self.start
        p, log_ratio = _prior_over_posterior(self.alpha, self.beta, k, self.trials - k)
        return log_binomial(k, self.trials - k, p) + log_ratio

    def _cdf(self, x: Floats) -> Floats:
        k = x - self.start
        return _beta_below(self.alpha, self.beta, k + 1, self.trials - k)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> ArrayLike:
        p = rng.beta(self.alpha, self.beta, shape)
        return self.start + rng.binomial(np.asarray(self.trials, int), p)


@record
class BetaNegativeBinomialDistribution(Distribution):
    """start + the failures before so many successes, averaged over p ~ Beta(alpha, beta)."""

    successes: Positive
    alpha: Positive
    beta: Positive
    start: Count = 0
    discrete = True
    printed_name = "BetaNegativeBinomial"

    def support(self) -> tuple[Any, Any]:
        return self.start, np.inf

    def centre(self) -> Floats:
        return self.start + np.round(self.successes * self.beta / self.alpha)

    def mean(self) -> Floats:
        return self.start + ratio_or_inf(self.successes * self.beta, self.alpha - 1)

    def sd(self) -> Floats:
        r, a, b = self.successes, self.alpha, self.beta
        return np.sqrt(ratio_or_inf(r * b * (r + a - 1) * (b + a - 1), (a - 2) * (a - 1) ** 2))

    def mode(self) -> Floats:
        turn = (self.successes - 1) * (self.beta - 1) / (self.alpha + 1)
        return self.start + last_rise(turn, np.inf, self)

    def _logpdf(self, x: Floats) -> Floats:
        k = x - self.start
        p, log_ratio = _prior_over_posterior(self.alpha, self.beta, self.successes, k)
        return log_negative_binomial(k, self.successes, p) + log_ratio

    def _cdf(self, x: Floats) -> Floats:
        k = np.minimum(x - self.start, 1e100)
        return _beta_below(self.successes, k + 1, self.alpha, self.beta)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> ArrayLike:
        odds = rng.standard_gamma(self.beta, shape) / rng.standard_gamma(self.alpha, shape)
        return self.start + _poisson(rng, odds * rng.standard_gamma(self.successes, shape))


@record
class NegativeBinomial(Distribution):
    """Poisson(lam), averaged over lam ~ Gamma(shape, rate)."""

    shape: Positive
    rate: Positive
    discrete = True

    def support(self) -> tuple[Any, Any]:
        return 0.0, np.inf

    def centre(self) -> Floats:
        return np.round(self.mean())

    def mean(self) -> Floats:
        return self.shape / self.rate

    def sd(self) -> Floats:
        return np.sqrt(self.shape * (self.rate + 1)) / self.rate

    def mode(self) -> Floats:
        return last_rise((self.shape - 1) / self.rate, np.inf, self)

    def _logpdf(self, x: Floats) -> Floats:
        prior = Gamma.unchecked(shape=self.shape, rate=self.rate)
        posterior = prior.replace(shape=self.shape + x, rate=self.rate + 1)
        lam = posterior.centre()
        return log_poisson(x, lam) + prior.logpdf(lam) - posterior.logpdf(lam)

    def _cdf(self, x: Floats) -> Floats:
        a, b, x = self.shape, self.rate, np.minimum(x, 1e100)
        slow = beta_tail(a, x + 1, b / (b + 1))
        return np.where(b < 1, slow, beta_tail(x + 1, a, 1 / (b + 1), upper=True))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> ArrayLike:
        return _poisson(rng, rng.standard_gamma(self.shape, shape) / self.rate)


def _poisson(rng: np.random.Generator, mean: Floats) -> Floats:
    """NumPy refuses a mean beyond the integers, where the noise is nine digits down anyway."""
    return np.where(mean < 1e18, rng.poisson(np.minimum(mean, 1e18)), np.round(mean))


def last_rise(turn: Floats, most: Floats | float, owner: object) -> Floats:
    """The mode of a mass that rises from k − 1 to k when k < turn, and is level when k = turn."""
    nearest = np.clip(np.round(turn), 0, most)
    refuse_ties((nearest > 0) & np.isclose(turn, nearest, rtol=1e-15, atol=0), owner)
    return np.clip(np.floor(turn), 0, most)[()]


def _prior_over_posterior(
    alpha: Floats, beta: Floats, successes: Floats, failures: Floats
) -> tuple[Floats, Floats]:
    prior = Beta.unchecked(alpha=alpha, beta=beta)
    posterior = prior.replace(alpha=alpha + successes, beta=beta + failures)
    p = posterior.centre()
    return p, prior.logpdf(p) - posterior.logpdf(p)


def _beta_below(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    """P(X < Y) for X ~ Beta(a, b) and Y ~ Beta(c, d), at a cost that does not grow with them.

    The wider one's CDF is averaged over the narrower one, by the trapezoid rule in log odds.
    """
    a, b, c, d = (v[..., None] for v in np.broadcast_arrays(a, b, c, d))
    # X < Y is also 1 − Y < 1 − X, so the narrower one can always be called Y.
    swap = 1 / a + 1 / b < 1 / c + 1 / d
    a, b, c, d = (np.where(swap, new, old) for new, old in [(d, a), (c, b), (b, c), (a, d)])
    t = np.linspace(-5, 5, 201)
    log_odds = np.log(c / d) + np.sqrt(1 / c + 1 / d) * np.sinh(t)
    low, share = log_odds < 0, special.expit(-abs(log_odds))
    weights = np.cosh(t) * np.exp(log_binomial(np.where(low, c, d), np.where(low, d, c), share))
    tail = beta_tail(np.where(low, a, b), np.where(low, b, a), share)
    return (weights * np.where(low, tail, 1 - tail)).sum(-1) / weights.sum(-1)
