"""Marginals made of atoms, and arrays of marginals."""

from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats, numbers, probabilities
from bayescheck.inputs.errors import NotConverged, NoUniqueMode
from bayescheck.validation.quadrature.panels import log_sum_by


class Atoms(Marginal):
    """The law that puts `log_masses` on `values`. Masses within `slack` in the log are tied."""

    discrete = True

    def __init__(self, values: Floats, log_masses: Floats, label: str, slack: float) -> None:
        possible = log_masses > -np.inf
        self._values, index = np.unique(values[possible].astype(float), return_inverse=True)
        self._log_masses = log_sum_by(index, log_masses[possible], len(self._values))
        self._masses, self._label, self._slack = np.exp(self._log_masses), label, slack
        self._masses /= self._masses.sum()
        self._cumulative = np.append(np.cumsum([0, *self._masses[:-1]]).clip(max=1), 1)

    def mean(self) -> Floats:
        return self._masses @ self._values

    def sd(self) -> Floats:
        return np.sqrt(self._masses @ (self._values - self.mean()) ** 2)

    def mode(self) -> Floats:
        ties = self._values[self._log_masses >= self._log_masses.max() - self._slack]
        if len(ties) > 1:
            raise NoUniqueMode(
                f"the mode is not unique: {self._label} ties at {ties[0]:g} and {ties[1]:g}"
            )
        return ties[0]

    def ppf(self, q: ArrayLike) -> Floats:
        q = probabilities(q, "q")
        return self._values[np.where(q == 1, -1, np.searchsorted(self._cumulative[1:], q))]

    def cdf(self, x: ArrayLike) -> Floats:
        return self._cumulative[np.searchsorted(self._values, numbers(x, "x"), side="right")]

    def logpdf(self, x: ArrayLike) -> Floats:
        x = numbers(x, "x")
        index = np.searchsorted(self._values, x).clip(max=len(self._values) - 1)
        return np.where(self._values[index] == x, self._log_masses[index], -np.inf)[()]


class MomentsOnly(Atoms):
    """A number that rises and falls along every coordinate, known only at the nodes."""

    discrete = False

    def _refuse(self, *_: object) -> NoReturn:
        raise NotConverged(f"only the mean and sd of {self._label} are known: use .sample()")

    mode = ppf = cdf = logpdf = _refuse  # type: ignore[assignment]


class Elementwise(Marginal):
    """An array of one-number laws. Arguments broadcast against its shape."""

    def __init__(self, laws: Sequence[Marginal], shape: tuple[int, ...]) -> None:
        self._laws, self._shape = laws, shape
        self.discrete = all(law.discrete for law in laws)

    def mean(self) -> Floats:
        return np.reshape([law.mean() for law in self._laws], self._shape)

    def sd(self) -> Floats:
        return np.reshape([law.sd() for law in self._laws], self._shape)

    def mode(self) -> Floats:
        return np.reshape([law.mode() for law in self._laws], self._shape)

    def ppf(self, q: ArrayLike) -> Floats:
        return self._each(lambda law, q: law.ppf(q), probabilities(q, "q"))

    def cdf(self, x: ArrayLike) -> Floats:
        return self._each(lambda law, x: law.cdf(x), numbers(x, "x"))

    def logpdf(self, x: ArrayLike) -> Floats:
        return self._each(lambda law, x: law.logpdf(x), numbers(x, "x"))

    def _each(self, method: Callable[[Marginal, Floats], Floats], x: Floats) -> Floats:
        x, owner = np.broadcast_arrays(x, np.arange(len(self._laws)).reshape(self._shape))
        result = np.empty(x.shape)
        for k, law in enumerate(self._laws):
            result[owner == k] = method(law, x[owner == k])
        return result
