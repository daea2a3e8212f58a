"""Uniform(0, theta) data. Each observation multiplies by 1/theta and rules out all below it."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.distributions.power import finite_mass
from bayescheck.analytic.family import DataOnly, Value, each, require_information, total
from bayescheck.analytic.record import NonNegative, PositiveOrInfinite, Real, record
from bayescheck.inputs.arrays import Floats, nonnegative, require


class _UpperEnd(DataOnly):
    names = ("theta",)

    def log_likelihood(self, data: ArrayLike, *, theta: Value) -> Floats:
        return total(np.where(nonnegative(data) <= each(theta), -np.log(each(theta)), -np.inf))

    def mle(self, data: ArrayLike) -> Floats:
        y = self.observations(nonnegative(data))
        require_information(y.shape[-1] > 0)
        return y.max(-1)


@record
class UniformUniform(_UpperEnd):
    """theta ~ Uniform(lower, upper), times theta^−exponent after data; y ~ Uniform(0, theta).

    lower ← max(lower, max y); exponent += n.

    >>> analytic.UniformUniform(2, 10).update([1.5, 4])
    UniformUniform(lower=4, upper=10, exponent=2)
    """

    lower: NonNegative
    upper: PositiveOrInfinite
    exponent: Real = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.lower < self.upper, self.upper, "upper", "above lower")

    @classmethod
    def flat(cls) -> Self:
        return cls(0, np.inf)

    @classmethod
    def jeffreys(cls) -> Self:
        """The improper prior 1 / theta."""
        return cls(0, np.inf, 1)

    def update(self, data: ArrayLike) -> Self:
        y = self.observations(nonnegative(data))
        require(y < each(self.upper), y, "data", "below the largest theta that the prior allows")
        lower = np.maximum(self.lower, y.max(-1, initial=0))
        return self.replace(lower=lower, exponent=self.exponent + y.shape[-1])

    def predictive(self) -> laws.UniformBelowPowerLaw:
        return laws.UniformBelowPowerLaw(**self.distribution.parameters)

    def _has_mass(self) -> Any:
        return finite_mass(**self.parameters)

    def _distribution(self) -> laws.PowerLaw:
        return laws.PowerLaw.unchecked(**self.parameters)


@record
class ParetoUniform(_UpperEnd):
    """theta ~ Pareto(shape, minimum); y ~ Uniform(0, theta).

    shape += n; minimum ← max(minimum, max y).

    >>> analytic.ParetoUniform(3, 2).update([1.5, 4])
    ParetoUniform(shape=5, minimum=4)
    """

    shape: Real
    minimum: NonNegative

    def __post_init__(self) -> None:
        super().__post_init__()
        require((self.shape >= 0) | (self.minimum == 0), self.shape, "shape", "zero or more")

    @classmethod
    def flat(cls) -> Self:
        return cls(-1, 0)

    @classmethod
    def jeffreys(cls) -> Self:
        """The improper prior 1 / theta."""
        return cls(0, 0)

    def update(self, data: ArrayLike) -> Self:
        y = self.observations(nonnegative(data))
        minimum = np.maximum(self.minimum, y.max(-1, initial=0))
        return self.replace(shape=self.shape + y.shape[-1], minimum=minimum)

    def predictive(self) -> laws.UniformBelowPowerLaw:
        shape, minimum = self.distribution.parameters.values()
        return laws.UniformBelowPowerLaw(shape + 1, minimum, np.inf)

    def _has_mass(self) -> Any:
        return (self.shape > 0) & (self.minimum > 0)

    def _distribution(self) -> laws.Pareto:
        return laws.Pareto.unchecked(**self.parameters)
