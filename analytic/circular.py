"""The mean direction of angles."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.family import DataOnly, Value, each, require_information, total
from bayescheck.analytic.record import NonNegative, Positive, Real, record
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.observations import angles


@record
class VonMisesVonMises(DataOnly):
    """mu ~ VonMises(mu, kappa); y ~ VonMises(mu, noise_kappa), in radians from −π to π.

    kappa·exp(i·mu) += noise_kappa · Σexp(i·y).

    >>> analytic.VonMisesVonMises(0.5, 2, noise_kappa=3).update([0.5])
    VonMisesVonMises(mu=0.5, kappa=5, noise_kappa=3)
    """

    mu: Real
    kappa: NonNegative
    noise_kappa: Positive
    names = ("mu",)

    @classmethod
    def flat(cls, noise_kappa: ArrayLike) -> Self:
        return cls(0, 0, noise_kappa)

    jeffreys = flat

    def update(self, data: ArrayLike) -> Self:
        y = self.observations(angles(data))
        if not y.shape[-1]:
            return self
        resultant = self.kappa * np.exp(1j * self.mu) + self.noise_kappa * total(np.exp(1j * y))
        return self.replace(mu=np.angle(resultant), kappa=abs(resultant))

    def log_likelihood(self, data: ArrayLike, *, mu: Value) -> Floats:
        return total(laws.VonMises(each(mu), each(self.noise_kappa)).logpdf(angles(data)))

    def predictive(self) -> laws.VonMisesSum:
        return laws.VonMisesSum(**self.parameters)

    def mle(self, data: ArrayLike) -> Floats:
        y = self.observations(angles(data))
        resultant = total(np.exp(1j * y))
        require_information(abs(resultant) > 1e-15 * y.shape[-1])
        return np.angle(resultant)

    def _distribution(self) -> laws.VonMises:
        return laws.VonMises.unchecked(mu=self.mu, kappa=self.kappa)
