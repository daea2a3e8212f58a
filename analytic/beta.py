"""A Beta prior on a probability."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlog1py, xlogy

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.family import (
    Additive,
    AdditiveDataOnly,
    Value,
    each,
    require_information,
    total,
)
from bayescheck.analytic.record import NonNegative, Positive, record
from bayescheck.analytic.special import log_binomial, log_negative_binomial
from bayescheck.inputs.arrays import Floats, binary, counts
from bayescheck.inputs.observations import refuse_one_each, successes_in_trials, trials_to_success


@record
class BetaPrior(Additive):
    """p ~ Beta(alpha, beta), for any likelihood ∝ p^a (1 − p)^b: a successes and b failures.

    A subclass gives `statistics`, `log_likelihood` and `predictive`, as `BetaBernoulli` does.

    >>> print(*analytic.BetaBernoulli(7, 2).statistics([1, 0, 1]))
    2.0 1.0
    """

    alpha: NonNegative
    beta: NonNegative
    names = ("p",)

    @classmethod
    def flat(cls, **known: Any) -> Self:
        return cls(1, 1, **known)

    @classmethod
    def haldane(cls, **known: Any) -> Self:
        """The improper prior 1 / (p (1 − p))."""
        return cls(0, 0, **known)

    def _add(self, statistics: tuple[Floats, Floats]) -> Self:
        successes, failures = statistics
        return self.replace(alpha=self.alpha + successes, beta=self.beta + failures)

    def log_likelihood(self, *data: Any, **given: Any) -> Floats:
        """Of the trials in their order. A likelihood that forgets the order overrides this."""
        p = given.pop("p")
        successes, failures = self.statistics(*data, **given)
        return xlogy(successes, p) + xlog1py(failures, np.negative(p))

    def _mle(self, statistics: tuple[Floats, Floats]) -> Floats:
        successes, failures = statistics
        require_information(successes + failures > 0)
        return successes / (successes + failures)

    def _has_mass(self) -> Any:
        return (self.alpha > 0) & (self.beta > 0)

    def _distribution(self) -> laws.Beta:
        return laws.Beta.unchecked(alpha=self.alpha, beta=self.beta)


class _FixedTrials(BetaPrior):
    @classmethod
    def jeffreys(cls) -> Self:
        return cls(1 / 2, 1 / 2)

    def predictive(self, trials: ArrayLike = 1) -> laws.BetaBinomialDistribution:
        """The successes in the next `trials` trials."""
        return laws.BetaBinomialDistribution(trials, **self.distribution.parameters)


class BetaBernoulli(AdditiveDataOnly, _FixedTrials):
    """p ~ Beta(alpha, beta); y ~ Bernoulli(p).

    alpha += Σy; beta += n − Σy.

    >>> analytic.BetaBernoulli(7, 2).update([1, 0, 1])
    BetaBernoulli(alpha=9, beta=3)
    """

    def statistics(self, data: ArrayLike) -> tuple[Floats, Floats]:
        y = self.observations(binary(data))
        successes = total(y)
        return successes, y.shape[-1] - successes


class BetaBinomial(_FixedTrials):
    """p ~ Beta(alpha, beta); y ~ Binomial(trials, p).

    alpha += Σy; beta += Σ(trials − y).

    >>> analytic.BetaBinomial(7, 2).update([3, 5], trials=10)
    BetaBinomial(alpha=15, beta=14)
    """

    def statistics(self, successes: ArrayLike, trials: ArrayLike) -> tuple[Floats, Floats]:
        k, n = successes_in_trials(successes, trials)
        refuse_one_each(k, self.groups)
        return total(self.observations(k)), total(n - k)

    def update(self, successes: ArrayLike, trials: ArrayLike) -> Self:
        """The posterior after `successes` in `trials`: one number, or one for each count."""
        return self._add(self.statistics(successes, trials))

    def mle(self, successes: ArrayLike, trials: ArrayLike) -> Floats:
        return self._mle(self.statistics(successes, trials))

    def log_evidence(self, successes: ArrayLike, trials: ArrayLike) -> Floats:
        return super().log_evidence(successes, trials)

    def log_likelihood(self, successes: ArrayLike, trials: ArrayLike, *, p: Value) -> Floats:
        k, n = successes_in_trials(successes, trials)
        return total(log_binomial(k, n - k, each(p)))


class _FixedSuccesses(BetaPrior):
    @classmethod
    def jeffreys(cls, **known: Any) -> Self:
        return cls(0, 1 / 2, **known)


class BetaGeometric(AdditiveDataOnly, _FixedSuccesses):
    """p ~ Beta(alpha, beta); y ~ Geometric(p), the trials up to and including the first success.

    alpha += n; beta += Σ(y − 1).

    >>> analytic.BetaGeometric(7, 2).update([3, 5])
    BetaGeometric(alpha=9, beta=8)
    """

    def statistics(self, data: ArrayLike) -> tuple[Floats, Floats]:
        y = self.observations(trials_to_success(data))
        return total(np.ones_like(y)), total(y - 1)

    def predictive(self) -> laws.BetaNegativeBinomialDistribution:
        return laws.BetaNegativeBinomialDistribution(1, **self.distribution.parameters, start=1)


@record
class BetaNegativeBinomial(AdditiveDataOnly, _FixedSuccesses):
    """p ~ Beta(alpha, beta); y ~ NegativeBinomial(successes, p), the failures on the way.

    alpha += n · successes; beta += Σy.

    >>> analytic.BetaNegativeBinomial(7, 2, successes=3).update([4, 5])
    BetaNegativeBinomial(alpha=13, beta=11, successes=3)
    """

    successes: Positive

    def statistics(self, data: ArrayLike) -> tuple[Floats, Floats]:
        y = self.observations(counts(data))
        return y.shape[-1] * self.successes, total(y)

    def log_likelihood(self, data: ArrayLike, *, p: Value) -> Floats:
        return total(log_negative_binomial(counts(data), each(self.successes), each(p)))

    def predictive(self) -> laws.BetaNegativeBinomialDistribution:
        return laws.BetaNegativeBinomialDistribution(self.successes, **self.distribution.parameters)
