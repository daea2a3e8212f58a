"""The laws of removed elements given many rows of the remaining variables."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, factorial, log_expit, sici

from bayescheck.analytic.distributions import Univariate
from bayescheck.analytic.distributions.numerical import Delegating, over_leading_axes
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NoUniqueMode
from bayescheck.validation.marginalised.sparsity import Integers
from bayescheck.validation.marginalised.trapezoid import Grid

_EDGE = 1e-9  # the last node's share of a moment
_SETTLED = 1e-5  # cells: a Newton step this short leaves its square
_STENCIL = np.arange(12)
_BARYCENTRIC = (-1.0) ** (_STENCIL + 1) / (factorial(_STENCIL) * factorial(_STENCIL[::-1]))


class Interval:
    """The map from the line onto each element's interval, along the last axis."""

    def __init__(self, lower: Floats, upper: Floats) -> None:
        self.lower, self.upper = lower, upper
        self._above, self._below = np.isfinite(lower), np.isfinite(upper)
        self._is_line = not (self._above | self._below).any()

    def _by_kind(self, line: Any, above: Any, below: Any, between: Any) -> Floats:
        return np.where(
            self._above, np.where(self._below, between, above), np.where(self._below, below, line)
        )

    def at(self, z: Floats) -> Floats:
        if self._is_line:
            return z
        a, b = self.lower, self.upper
        return self._by_kind(z, a + np.exp(z), b - np.exp(-z), a + (b - a) * expit(z))

    def place(self, x: Floats) -> Floats:
        above, below = np.log(x - self.lower), -np.log(self.upper - x)
        return self._by_kind(x, above, below, above + below)

    def log_stretch(self, z: Floats) -> Floats | float:
        if self._is_line:
            return 0.0
        between = np.log(self.upper - self.lower) + log_expit(z) + log_expit(-z)
        return self._by_kind(0.0, z, -z, between)


class ByRows(Delegating):
    """Laws of flat elements, each for some of the rows, as one law of the variable's `shape`."""

    def __init__(self, parts: Sequence[tuple[Integers, Marginal]], shape: tuple[int, ...]) -> None:
        self.parts, self.discrete = parts, parts[0][1].discrete
        self.shape = (sum(len(rows) for rows, _ in parts), *shape)

    def _at(self, method: str, *x: ArrayLike) -> Floats:
        shape = np.broadcast_shapes(*map(np.shape, x), self.shape)
        flat = (*shape[: -len(self.shape)], self.shape[0], prod(self.shape[1:]))
        given = [np.broadcast_to(np.asarray(v, float), shape).reshape(flat) for v in x]
        result = np.empty(flat)
        with np.errstate(all="ignore"):
            for rows, law in self.parts:
                result[..., rows, :] = getattr(law, method)(*(v[..., rows, :] for v in given))
        return result.reshape(shape)


class Tabulated(Univariate):
    """The laws of a grid's integrands. Their CDF is the integral of the sinc interpolant."""

    def __init__(self, grid: Grid, interval: Interval, logpdf: Callable[[Floats], Floats]) -> None:
        self.grid, self.interval_map, self._exact = grid, interval, logpdf

    def support(self) -> tuple[Any, Any]:
        return self.interval_map.lower, self.interval_map.upper

    def centre(self) -> Floats:
        return self.interval_map.at(self.grid.centre)

    def mode(self) -> Floats:
        raise NoUniqueMode("the mode of an element that was integrated out is not known")

    def nodes(self) -> tuple[Floats, Floats]:
        """Values and their weights, along a new first axis."""
        return self.interval_map.at(self.grid.z(self.grid.t[:, None, None])), self.grid.weights

    def mean(self) -> Floats:
        return moments(*self.nodes())[0]

    def sd(self) -> Floats:
        return moments(*self.nodes())[1]

    def _logpdf(self, x: Floats) -> Floats:
        return over_leading_axes(self._exact, x, self.grid.centre.shape)

    @cached_property
    def _cumulative(self) -> Floats:
        k = np.arange(len(self.grid.t))
        return np.tensordot(0.5 + sici(np.pi * (k[:, None] - k))[0] / np.pi, self.grid.weights, 1)

    def _interpolated(self, table: Floats, k: Floats) -> Floats:
        """A polynomial through the nearest nodes, at fractional places `k` among them."""
        first = (np.nan_to_num(k).astype(int) - 5).clip(0, len(table) - len(_STENCIL))
        flat = first * table[0].size + np.arange(table[0].size).reshape(table.shape[1:])
        offset, total, product = k - first, np.zeros(k.shape), np.ones(k.shape)
        for i, weight in enumerate(_BARYCENTRIC):
            total *= (distance := offset - i)
            total += product * weight * table.take(flat + i * table[0].size)
            product *= distance
        return total

    def _cdf(self, x: Floats) -> Floats:
        t = self.grid.t
        k = (self.grid.place(self.interval_map.place(x)) - t[0]) / self.grid.step
        inside = self._interpolated(self._cumulative, k.clip(0, len(t) - 1))
        return np.where(k <= 0, 0, np.where(k >= len(t) - 1, 1, inside))

    def _ppf(self, q: Floats) -> Floats:
        """Newton's method, within the cell where the CDF passes q."""
        cell = sum((row <= q for row in self._cumulative[1:-1]), np.zeros(self.grid.centre.shape))
        k = cell + 0.5
        for _ in range(6):
            excess = self._interpolated(self._cumulative, k) - q
            slope = np.fmax(self._interpolated(self.grid.weights, k), 1e-300)
            k = (k - excess / slope).clip(cell, cell + 1)
            if not (abs(excess) > _SETTLED * slope).any():
                break
        z = self.grid.z(self.grid.t[0] + k * self.grid.step)
        return self.interval_map.at(np.select([q == 0, q == 1], [-np.inf, np.inf], z))


def moments(x: Floats, weights: Floats) -> Floats:
    """The mean and sd over the first axis; infinite if the outermost nodes still add to them."""
    x = np.where(weights > 0, x, 0)
    mean = np.einsum("i...,i...", weights, x)
    distances = abs(x - mean)
    sizes = weights * distances
    squares = sizes * distances
    (low, high), wide = (~(s[[0, -1]] <= _EDGE * s.sum(axis=0)) for s in (sizes, squares))
    rising = np.sign(x[-1] - x[0])
    mean = np.select([low & high, low, high], [np.nan, -rising * np.inf, rising * np.inf], mean)
    return np.array([mean, np.where(wide.any(axis=0), np.inf, np.sqrt(squares.sum(axis=0)))])
