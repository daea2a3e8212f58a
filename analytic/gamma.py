"""A Gamma prior on a rate, and the inverse-gamma prior on its reciprocal."""

from abc import abstractmethod
from typing import Any, Self

from numpy.typing import ArrayLike
from scipy.special import xlogy

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.distributions.base import ratio_or_inf
from bayescheck.analytic.family import Family, Value, each, require_information, total
from bayescheck.analytic.record import NonNegative, record
from bayescheck.analytic.special import log_poisson
from bayescheck.inputs.arrays import Floats, positive
from bayescheck.inputs.observations import censored_waits, counts_in_exposure, refuse_one_each


@record
class GammaPrior(Family):
    """x ~ Gamma(shape, rate), for any likelihood ∝ x^a exp(−b x)."""

    shape: NonNegative
    rate: NonNegative
    names = ("lam",)

    @classmethod
    def flat(cls, **known: Any) -> Self:
        return cls(1, 0, **known)

    @classmethod
    def jeffreys(cls, **known: Any) -> Self:
        """The improper prior 1 / x."""
        return cls(0, 0, **known)

    @abstractmethod
    def statistics(self, *data: Any, **given: Any) -> tuple[Floats, Floats]:
        """a and b, over all the observations."""

    def update(self, *data: Any, **given: Any) -> Self:
        a, b = self.statistics(*data, **given)
        return self.replace(shape=self.shape + a, rate=self.rate + b)

    def mle(self, *data: Any, **given: Any) -> Floats:
        a, b = self.statistics(*data, **given)
        require_information(a + b > 0)
        return ratio_or_inf(a, b)

    def _has_mass(self) -> Any:
        return (self.shape > 0) & (self.rate > 0)

    def _distribution(self) -> laws.Gamma:
        return laws.Gamma.unchecked(shape=self.shape, rate=self.rate)


class GammaExponential(GammaPrior):
    """lam ~ Gamma(shape, rate); y ~ Exponential(lam). A censored wait is known only to exceed y.

    shape += the number of waits not censored; rate += Σy.
    """

    def statistics(self, data: ArrayLike, *, censored: ArrayLike = False) -> tuple[Floats, Floats]:
        y, cut_short = censored_waits(data, censored)
        return total(1 - cut_short), total(self.observations(y))

    def log_likelihood(self, data: ArrayLike, *, lam: Value, **given: Any) -> Floats:
        events, time = self.statistics(data, **given)
        return xlogy(events, lam) - time * lam

    def predictive(self) -> laws.BetaPrime:
        return laws.BetaPrime(1, *self.distribution.parameters.values())


class GammaPoisson(GammaPrior):
    """lam ~ Gamma(shape, rate); y ~ Poisson(lam · exposure), with exposure 1 unless given.

    shape += Σy; rate += Σexposure.
    """

    @classmethod
    def jeffreys(cls, **known: Any) -> Self:
        """The improper prior 1 / √lam."""
        return cls(1 / 2, 0, **known)

    def statistics(self, data: ArrayLike, *, exposure: ArrayLike = 1) -> tuple[Floats, Floats]:
        y, t = counts_in_exposure(data, exposure)
        refuse_one_each(y, self.groups)
        return total(self.observations(y)), total(t)

    def log_likelihood(self, data: ArrayLike, *, lam: Value, exposure: ArrayLike = 1) -> Floats:
        y, t = counts_in_exposure(data, exposure)
        return total(log_poisson(y, each(lam) * t))

    def predictive(self, exposure: ArrayLike = 1) -> laws.NegativeBinomial:
        shape, rate = self.distribution.parameters.values()
        return laws.NegativeBinomial(shape, rate / positive(exposure, "exposure"))
