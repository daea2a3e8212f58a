"""How many members of a finite population are marked, from draws without replacement."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.distributions.discrete import last_rise
from bayescheck.analytic.family import Family, Value, each, require_information, total
from bayescheck.analytic.record import Count, Positive, record
from bayescheck.analytic.special import log_binomial
from bayescheck.inputs.arrays import Floats, counts, require
from bayescheck.inputs.observations import draws_from_population


@record
class BetaHypergeometric(Family):
    """marked ~ found + BetaBinomial(population − drawn, alpha, beta); y ~ Hypergeometric(trials).

    alpha += Σy; beta += Σ(trials − y); found += Σy; drawn += Σtrials. Nothing drawn is put back.

    >>> analytic.BetaHypergeometric(7, 2, population=50).update(3, trials=10)
    BetaHypergeometric(alpha=10, beta=9, population=50, found=3, drawn=10)
    """

    alpha: Positive
    beta: Positive
    population: Count
    found: Count = 0
    drawn: Count = 0
    names = ("marked",)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.found <= self.drawn, self.found, "found", "at most drawn")
        require(self.drawn <= self.population, self.drawn, "drawn", "at most the population")

    @classmethod
    def flat(cls, population: ArrayLike) -> Self:
        return cls(1, 1, population)

    @property
    def _left(self) -> Floats:
        return self.population - self.drawn

    def _checked(self, successes: ArrayLike, trials: ArrayLike) -> tuple[Floats, Floats]:
        self.observations(counts(successes, "successes"))
        return draws_from_population(successes, trials, each(self._left))

    def update(self, successes: ArrayLike, trials: ArrayLike) -> Self:
        k, n = map(total, self._checked(successes, trials))
        alpha, beta = self.alpha + k, self.beta + (n - k)
        return self.replace(alpha=alpha, beta=beta, found=self.found + k, drawn=self.drawn + n)

    def log_evidence(self, successes: ArrayLike, trials: ArrayLike) -> Floats:
        return super().log_evidence(successes, trials)

    def log_likelihood(self, successes: ArrayLike, trials: ArrayLike, *, marked: Value) -> Floats:
        k, n = self._checked(successes, trials)
        marked_after = each(marked - self.found) - k.cumsum(-1)
        after = each(self._left) - n.cumsum(-1)
        # Two binomial counts given their sum, whatever p is; this one keeps the terms small.
        p = (n + 0.5) / (n + after + 1)
        with np.errstate(all="ignore"):
            both = log_binomial(k, marked_after, p) + log_binomial(n - k, after - marked_after, p)
        impossible = (marked_after < 0) | (marked_after > after)
        return total(np.where(impossible, -np.inf, both - log_binomial(n, after, p)))

    def predictive(self, trials: ArrayLike = 1) -> laws.BetaBinomialDistribution:
        """The marked ones among the next `trials` draws."""
        _, n = draws_from_population(0, each(counts(trials, "trials")), each(self._left))
        return laws.BetaBinomialDistribution(n[..., 0], self.alpha, self.beta)

    def mle(self, successes: ArrayLike, trials: ArrayLike) -> Floats:
        k, n = map(total, self._checked(successes, trials))
        require_information(n > 0)
        return self.found + last_rise((self._left + 1) * k / n, self._left, "the likelihood")

    def _distribution(self) -> Any:
        return laws.BetaBinomialDistribution(self._left, self.alpha, self.beta, start=self.found)
