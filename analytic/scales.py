"""Further families whose parameter is a rate, a precision or a scale."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.family import (
    Additive,
    AdditiveDataOnly,
    Value,
    each,
    require_information,
    total,
)
from bayescheck.analytic.gamma import GammaPrior
from bayescheck.analytic.record import NonNegative, Positive, Real, record
from bayescheck.analytic.special import log_normal
from bayescheck.inputs.arrays import Floats, finite, positive, require
from bayescheck.inputs.observations import at_least, squarable


@record
class GammaGamma(AdditiveDataOnly, GammaPrior):
    """lam ~ Gamma(shape, rate); y ~ Gamma(data_shape, lam).

    shape += n · data_shape; rate += Σy.

    >>> analytic.GammaGamma(2, 3, data_shape=4).update([1.5, 2])
    GammaGamma(shape=10, rate=6.5, data_shape=4)
    """

    data_shape: Positive

    def statistics(self, data: ArrayLike) -> tuple[Floats, Floats]:
        y = self.observations(positive(data))
        return y.shape[-1] * self.data_shape, total(y)

    def log_likelihood(self, data: ArrayLike, *, lam: Value) -> Floats:
        return total(laws.Gamma(each(self.data_shape), each(lam)).logpdf(data))

    def predictive(self) -> laws.BetaPrime:
        return laws.BetaPrime(self.data_shape, *self.distribution.parameters.values())


@record
class GammaInverseGamma(AdditiveDataOnly, GammaPrior):
    """scale ~ Gamma(shape, rate); y ~ InverseGamma(data_shape, scale).

    shape += n · data_shape; rate += Σ1/y.

    >>> analytic.GammaInverseGamma(2, 3, data_shape=4).update([0.5, 2])
    GammaInverseGamma(shape=10, rate=5.5, data_shape=4)
    """

    data_shape: Positive
    names = ("scale",)

    def statistics(self, data: ArrayLike) -> tuple[Floats, Floats]:
        y = self.observations(positive(data))
        return y.shape[-1] * self.data_shape, total(1 / y)

    def log_likelihood(self, data: ArrayLike, *, scale: Value) -> Floats:
        return total(laws.InverseGamma(each(self.data_shape), each(scale)).logpdf(data))

    def predictive(self) -> laws.BetaPrime:
        shape, rate = self.distribution.parameters.values()
        return laws.BetaPrime(shape, self.data_shape, 1 / rate)


@record
class GammaPareto(AdditiveDataOnly, GammaPrior):
    """alpha ~ Gamma(shape, rate); y ~ Pareto(alpha, minimum).

    shape += n; rate += Σlog(y/minimum).

    >>> analytic.GammaPareto(2, 3, minimum=5).update([10])
    GammaPareto(shape=3, rate=3.693..., minimum=5)
    """

    minimum: Positive
    names = ("alpha",)

    def statistics(self, data: ArrayLike) -> tuple[Any, Floats]:
        minimum = each(self.minimum)
        y = at_least(self.observations(finite(data)), minimum)
        return y.shape[-1], total(np.log1p((y - minimum) / minimum))

    def log_likelihood(self, data: ArrayLike, *, alpha: Value) -> Floats:
        return total(laws.Pareto(each(alpha), each(self.minimum)).logpdf(data))

    def predictive(self) -> laws.LogLomax:
        return laws.LogLomax(**self.distribution.parameters, minimum=self.minimum)


class _KnownMean(AdditiveDataOnly):
    mu: Any

    def statistics(self, data: ArrayLike) -> tuple[Any, Floats]:
        y = self.observations(squarable(data))
        return y.shape[-1] / 2, total((y - each(self.mu)) ** 2) / 2

    def predictive(self) -> laws.StudentT:
        shape, half_squares = self.distribution.parameters.values()
        return laws.StudentT(2 * shape, self.mu, np.sqrt(half_squares / shape))


@record
class GammaNormal(_KnownMean, GammaPrior):
    """precision ~ Gamma(shape, rate); y ~ Normal(mu, 1/precision), with mu known.

    shape += n/2; rate += Σ(y − mu)²/2.

    >>> analytic.GammaNormal(2, 3, mu=1).update([2, 4])
    GammaNormal(shape=3, rate=8, mu=1)
    """

    mu: Real
    names = ("precision",)

    def log_likelihood(self, data: ArrayLike, *, precision: Value) -> Floats:
        return total(log_normal(finite(data), each(self.mu), each(precision) ** -0.5))


@record
class InverseGammaPrior(Additive):
    """x ~ InverseGamma(shape, scale), for any likelihood ∝ x^−a exp(−b / x).

    A subclass gives `statistics`, `log_likelihood` and `predictive`, as `InverseGammaNormal` does.

    >>> print(*analytic.InverseGammaNormal(3, 2, mu=1).statistics([2, 4]))
    1.0 5.0
    """

    shape: Real
    scale: NonNegative

    def __post_init__(self) -> None:
        super().__post_init__()
        require((self.shape >= 0) | (self.scale == 0), self.shape, "shape", "zero or more")

    @classmethod
    def flat(cls, **known: Any) -> Self:
        return cls(-1, 0, **known)

    @classmethod
    def jeffreys(cls, **known: Any) -> Self:
        """The improper prior 1 / x."""
        return cls(0, 0, **known)

    def _add(self, statistics: tuple[Floats, Floats]) -> Self:
        a, b = statistics
        return self.replace(shape=self.shape + a, scale=self.scale + b)

    def _mle(self, statistics: tuple[Floats, Floats]) -> Floats:
        a, b = statistics
        require_information(a > 0)
        return b / a

    def _has_mass(self) -> Any:
        return (self.shape > 0) & (self.scale > 0)

    def _distribution(self) -> laws.InverseGamma:
        return laws.InverseGamma.unchecked(shape=self.shape, scale=self.scale)


@record
class InverseGammaNormal(_KnownMean, InverseGammaPrior):
    """variance ~ InverseGamma(shape, scale); y ~ Normal(mu, variance), with mu known.

    shape += n/2; scale += Σ(y − mu)²/2.

    >>> analytic.InverseGammaNormal(3, 2, mu=1).update([2, 4])
    InverseGammaNormal(shape=4, scale=7, mu=1)
    """

    mu: Real
    names = ("variance",)

    def log_likelihood(self, data: ArrayLike, *, variance: Value) -> Floats:
        return total(log_normal(finite(data), each(self.mu), np.sqrt(each(variance))))


@record
class InverseGammaWeibull(AdditiveDataOnly, InverseGammaPrior):
    """theta ~ InverseGamma(shape, scale); y ~ Weibull(power, with scale theta^(1/power)).

    shape += n; scale += Σy^power.

    >>> analytic.InverseGammaWeibull(3, 4, power=2).update([2, 3])
    InverseGammaWeibull(shape=5, scale=17, power=2)
    """

    power: Positive
    names = ("theta",)

    def statistics(self, data: ArrayLike) -> tuple[Any, Floats]:
        y = self.observations(positive(data))
        fits = each(self.power) * np.log10(y) < 300
        require(fits, y, "data", "small enough to raise to this power: change the units")
        return y.shape[-1], total(y ** each(self.power))

    def log_likelihood(self, data: ArrayLike, *, theta: Value) -> Floats:
        y, k, theta = positive(data), each(self.power), each(theta)
        return total(np.log(k / theta) + (k - 1) * np.log(y) - y**k / theta)

    def predictive(self) -> laws.Burr:
        return laws.Burr(**self.distribution.parameters, power=self.power)
