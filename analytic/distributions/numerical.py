"""Marginals known only by their CDF, and arrays of marginals."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from bayescheck.analytic.distributions import base
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NoUniqueMode

# The tanh-sinh rule on (0, 1), out to the last level that can be told from 1.
_STEPS = np.arange(-98, 99) / 32
_LEVELS = expit(np.pi * np.sinh(_STEPS))
_WEIGHTS = np.cosh(_STEPS) * _LEVELS * (1 - _LEVELS)
_SETTLED = 1e-11  # in sds; well inside what any witness allows


class Numerical(base.Univariate):
    """A law known by its CDF. A moment is NaN unless its integral over the quantiles settles."""

    shape: tuple[int, ...]

    def centre(self) -> Floats:
        return np.zeros(self.shape)

    def mode(self) -> Floats:
        raise NoUniqueMode("the mode of this claim is not known")

    def mean(self) -> Floats:
        return self._moments[0]

    def sd(self) -> Floats:
        return self._moments[1]

    @cached_property
    def _moments(self) -> Floats:
        def by_rule(rows: slice) -> Floats:
            mean = np.average(x[rows], 0, _WEIGHTS[rows])
            return np.array([mean, np.sqrt(np.average((x[rows] - mean) ** 2, 0, _WEIGHTS[rows]))])

        with np.errstate(all="ignore"):
            x = self.ppf(_LEVELS.reshape(-1, *[1] * len(self.shape)))
            fine, coarse = by_rule(slice(None)), by_rule(slice(2, -2, 2))
            return np.where(abs(fine - coarse) < _SETTLED * fine[1], fine, np.nan)


def over_leading_axes(
    function: Callable[[Floats], Floats], x: ArrayLike, shape: tuple[int, ...]
) -> Floats:
    """An elementwise `function` of arrays of shape `(count, *shape)`, on any that broadcasts."""
    full = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), shape))
    return function(full.reshape(-1, *shape)).reshape(full.shape)


class Stacked(Marginal):
    """One marginal for each row of a variable of this `shape`."""

    def __init__(self, rows: Sequence[Marginal], shape: tuple[int, ...]) -> None:
        self.rows, self.shape, self.discrete = rows, shape, rows[0].discrete

    def _summary(self, method: str) -> Floats:
        return np.reshape([getattr(row, method)() for row in self.rows], self.shape)

    def _at(self, method: str, x: ArrayLike) -> Floats:
        def by_row(batch: Floats) -> Any:
            values = [getattr(row, method)(batch[:, i]) for i, row in enumerate(self.rows)]
            return np.stack(values, axis=1)

        return over_leading_axes(by_row, x, self.shape)

    def mean(self) -> Floats:
        return self._summary("mean")

    def sd(self) -> Floats:
        return self._summary("sd")

    def mode(self) -> Floats:
        return self._summary("mode")

    def ppf(self, q: ArrayLike) -> Floats:
        return self._at("ppf", q)

    def cdf(self, x: ArrayLike) -> Floats:
        return self._at("cdf", x)

    def logpdf(self, x: ArrayLike) -> Floats:
        return self._at("logpdf", x)
