"""A distribution on finitely many values, kept in log space."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats, numbers, probabilities
from bayescheck.inputs.errors import NoUniqueMode

TIE = 1e-12  # log probabilities closer than this are equal but for rounding


@dataclass(frozen=True, eq=False)
class Categorical(Marginal):
    """The last axis of `log_masses` runs over the increasing `values`, by default 0, 1, ….

    Log masses within `slack` of each other are tied. A refusal calls the mode `mode_name`.
    """

    log_masses: Floats
    values: Floats | None = None
    slack: float = field(default=TIE, repr=False)
    mode_name: str = field(default="the mode", repr=False)
    discrete = True

    @cached_property
    def _values(self) -> Floats:
        count = self.log_masses.shape[-1]
        return np.arange(count, dtype=float) if self.values is None else self.values

    @cached_property
    def _masses(self) -> Floats:
        return softmax(self.log_masses, axis=-1)

    @property
    def p(self) -> Floats:
        """The probabilities, along the last axis."""
        return self._masses.copy()

    @cached_property
    def _cumulative(self) -> Floats:
        sums = np.cumsum(self._masses, axis=-1)
        return sums / sums[..., -1:]

    def mean(self) -> Floats:
        return self._masses @ self._values

    def sd(self) -> Floats:
        return np.sqrt(np.vecdot(self._masses, (self._values - self.mean()[..., None]) ** 2))

    def mode(self) -> Floats:
        best = self.log_masses >= self.log_masses.max(axis=-1, keepdims=True) - self.slack
        if len(ties := best[best.sum(axis=-1) > 1]):
            first, second, *_ = self._values[ties[0]]
            raise NoUniqueMode(f"{self.mode_name} is not unique: {first:g} and {second:g} are tied")
        return self._values[best.argmax(axis=-1)]

    def ppf(self, q: ArrayLike) -> Floats:
        q, possible = probabilities(q, "q"), self.log_masses > -np.inf
        if self.log_masses.ndim == 1:  # which may have too many values to compare with each q
            index = np.searchsorted(self._cumulative, q)
        else:
            index = np.sum(self._cumulative < q[..., None], axis=-1)
        first, last = possible.argmax(axis=-1), -1 - possible[..., ::-1].argmax(axis=-1)
        return self._values[np.where(q == 1, last, np.maximum(index, first))]

    def cdf(self, x: ArrayLike) -> Floats:
        index = np.searchsorted(self._values, numbers(x, "x"), side="right") - 1
        return np.where(index < 0, 0.0, _take(self._cumulative, index))[()]

    def logpdf(self, x: ArrayLike) -> Floats:
        x = numbers(x, "x")
        index = np.searchsorted(self._values, x, side="right") - 1
        return np.where(self._values[index] == x, _take(self.log_masses, index), -np.inf)[()]


def _take(table: Floats, index: Any) -> Floats:
    """Entries along the last axis. `index` broadcasts against the other axes."""
    return table[*np.indices(table.shape[:-1], sparse=True), index]
