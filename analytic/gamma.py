"""A Gamma prior on a rate, and the inverse-gamma prior on its reciprocal."""

from typing import Any, Self

from numpy.typing import ArrayLike
from scipy.special import xlogy

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.distributions.base import ratio_or_inf
from bayescheck.analytic.family import (
    Additive,
    Value,
    each,
    require_information,
    total,
)
from bayescheck.analytic.record import NonNegative, record
from bayescheck.analytic.special import log_poisson
from bayescheck.inputs.arrays import Floats, positive
from bayescheck.inputs.observations import censored_waits, counts_in_exposure, refuse_one_each


@record
class GammaPrior(Additive):
    """x ~ Gamma(shape, rate), for any likelihood ∝ x^a exp(−b x).

    A subclass gives `statistics`, `log_likelihood` and `predictive`, as `GammaPoisson` does.

    >>> print(*analytic.GammaPoisson(2, 3).statistics([4, 5]))
    9.0 2.0
    """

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

    def _add(self, statistics: tuple[Floats, Floats]) -> Self:
        a, b = statistics
        return self.replace(shape=self.shape + a, rate=self.rate + b)

    def _mle(self, statistics: tuple[Floats, Floats]) -> Floats:
        a, b = statistics
        require_information(a + b > 0)
        return ratio_or_inf(a, b)

    def _has_mass(self) -> Any:
        return (self.shape > 0) & (self.rate > 0)

    def _distribution(self) -> laws.Gamma:
        return laws.Gamma.unchecked(shape=self.shape, rate=self.rate)


class GammaExponential(GammaPrior):
    """lam ~ Gamma(shape, rate); y ~ Exponential(lam). A censored wait is known only to exceed y.

    shape += the number of waits not censored; rate += Σy.

    >>> analytic.GammaExponential(2, 3).update([1.5, 4], censored=[False, True])
    GammaExponential(shape=3, rate=8.5)
    """

    def statistics(self, data: ArrayLike, *, censored: ArrayLike = False) -> tuple[Floats, Floats]:
        y, cut_short = censored_waits(data, censored)
        return total(1 - cut_short), total(self.observations(y))

    def update(self, data: ArrayLike, *, censored: ArrayLike = False) -> Self:
        """The posterior after these waits. `censored` is true for each one that was cut short."""
        return self._add(self.statistics(data, censored=censored))

    def mle(self, data: ArrayLike, *, censored: ArrayLike = False) -> Floats:
        return self._mle(self.statistics(data, censored=censored))

    def log_evidence(self, data: ArrayLike, *, censored: ArrayLike = False) -> Floats:
        return super().log_evidence(data, censored=censored)

    def log_likelihood(self, data: ArrayLike, *, lam: Value, censored: ArrayLike = False) -> Floats:
        events, time = self.statistics(data, censored=censored)
        return xlogy(events, lam) - time * lam

    def predictive(self) -> laws.BetaPrime:
        return laws.BetaPrime(1, *self.distribution.parameters.values())


class GammaPoisson(GammaPrior):
    """lam ~ Gamma(shape, rate); y ~ Poisson(lam · exposure), with exposure 1 unless given.

    shape += Σy; rate += Σexposure.

    >>> analytic.GammaPoisson(2, 3).update([4, 5], exposure=[1.5, 2])
    GammaPoisson(shape=11, rate=6.5)
    """

    @classmethod
    def jeffreys(cls, **known: Any) -> Self:
        """The improper prior 1 / √lam."""
        return cls(1 / 2, 0, **known)

    def statistics(self, data: ArrayLike, *, exposure: ArrayLike = 1) -> tuple[Floats, Floats]:
        y, t = counts_in_exposure(data, exposure)
        refuse_one_each(y, self.groups)
        return total(self.observations(y)), total(t)

    def update(self, data: ArrayLike, *, exposure: ArrayLike = 1) -> Self:
        """The posterior after these counts. `exposure` is one number, or one for each count."""
        return self._add(self.statistics(data, exposure=exposure))

    def mle(self, data: ArrayLike, *, exposure: ArrayLike = 1) -> Floats:
        return self._mle(self.statistics(data, exposure=exposure))

    def log_evidence(self, data: ArrayLike, *, exposure: ArrayLike = 1) -> Floats:
        return super().log_evidence(data, exposure=exposure)

    def log_likelihood(self, data: ArrayLike, *, lam: Value, exposure: ArrayLike = 1) -> Floats:
        y, t = counts_in_exposure(data, exposure)
        return total(log_poisson(y, each(lam) * t))

    def predictive(self, exposure: ArrayLike = 1) -> laws.NegativeBinomial:
        shape, rate = self.distribution.parameters.values()
        return laws.NegativeBinomial(shape, rate / positive(exposure, "exposure"))
