"""Summaries of a marginal from its quantiles, and arrays of marginals."""

from abc import abstractmethod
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

_SETTLED = 1e-11  # in sds; well inside what any witness allows
_ONE_SIGMA = 0.6827  # a normal's mass within one sd of its mean


def tanh_sinh(step: float, count: int) -> tuple[Floats, Floats, Floats]:
    """The tanh-sinh rule on (0, 1) of Takahasi and Mori, with `count` steps to each side.

    Gives the nodes, one minus the nodes to full precision, and weights that sum to 1.
    """
    t = step * np.arange(-count, count + 1)
    below, above = expit(np.pi * np.sinh(t)), expit(-np.pi * np.sinh(t))
    weights = np.cosh(t) * below * above
    return below, above, weights / weights.sum()


_LEVELS, _, _WEIGHTS = tanh_sinh(1 / 32, 98)  # out to the last node that can be told from 1


def centre_and_spread(marginal: Marginal, robust: bool) -> tuple[Floats, Floats]:
    """The mean and sd or, if `robust`, the median and half the central 68% interval."""
    if not robust:
        return marginal.mean(), marginal.sd()
    lower, upper = marginal.interval(_ONE_SIGMA)
    return marginal.median(), (upper - lower) / 2


def sd_or_spread(marginal: Marginal) -> Floats:
    """The sd, or the robust spread of the elements that have none."""
    sd = marginal.sd()
    if np.isfinite(sd).all():
        return sd
    return np.where(np.isfinite(sd), sd, centre_and_spread(marginal, robust=True)[1])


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


class Delegating(Marginal):
    """A marginal that answers every question by putting it to other marginals."""

    @abstractmethod
    def _at(self, method: str, *x: ArrayLike) -> Floats: ...

    def mean(self) -> Floats:
        return self._at("mean")

    def sd(self) -> Floats:
        return self._at("sd")

    def mode(self) -> Floats:
        return self._at("mode")

    def ppf(self, q: ArrayLike) -> Floats:
        return self._at("ppf", q)

    def cdf(self, x: ArrayLike) -> Floats:
        return self._at("cdf", x)

    def logpdf(self, x: ArrayLike) -> Floats:
        return self._at("logpdf", x)


class Stacked(Delegating):
    """One marginal for each row of a variable of this `shape`."""

    def __init__(self, rows: Sequence[Marginal], shape: tuple[int, ...]) -> None:
        self.rows, self.shape = rows, shape
        self.discrete = all(row.discrete for row in rows)

    def _at(self, method: str, *x: ArrayLike) -> Floats:
        if not x:
            return np.reshape([getattr(row, method)() for row in self.rows], self.shape)

        def by_row(batch: Floats) -> Any:
            values = [getattr(row, method)(batch[:, i]) for i, row in enumerate(self.rows)]
            return np.stack(values, axis=1)

        return over_leading_axes(by_row, x[0], self.shape)


class _Element(Delegating):
    """One element of a marginal that works on whole arrays."""

    def __init__(self, whole: Marginal, index: tuple[int, ...]) -> None:
        self.whole, self._index, self.discrete = whole, index, whole.discrete

    def _at(self, method: str, *x: ArrayLike) -> Floats:
        spread = (np.reshape(v, np.shape(v) + (1,) * len(self._index)) for v in x)
        return getattr(self.whole, method)(*spread)[..., *self._index][()]


def whole_of(marginal: Marginal) -> Marginal:
    """The array that it is an element of, or else itself."""
    return marginal.whole if isinstance(marginal, _Element) else marginal


def element_of(marginal: Marginal, index: tuple[int, ...]) -> Marginal:
    if index and isinstance(marginal, Stacked):
        return element_of(marginal.rows[index[0]], index[1:])
    return _Element(marginal, index) if index else marginal
