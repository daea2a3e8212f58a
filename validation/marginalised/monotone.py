"""Deterministics that are monotone, element by element, in something whose law is known.

Quantiles pass straight through the function, and the CDF through its inverse. Moments come from a
trapezoid rule over the inner law.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np

from bayescheck.analytic.distributions import Distribution, Univariate
from bayescheck.analytic.distributions.numerical import over_leading_axes
from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NoUniqueMode
from bayescheck.validation import points
from bayescheck.validation.marginalised.laws import ByRows, Interval, Tabulated, moments
from bayescheck.validation.marginalised.sparsity import Integers, chunks
from bayescheck.validation.marginalised.trapezoid import Grid
from bayescheck.validation.model.probes import Probe

_FIRST_NODES = np.arange(-30, 31) / 3  # out to 42 sds
_HALVINGS = 3
_SETTLED = 1e-9
_MOST_STEPS = 60


def transformed(law: Marginal, function: Probe, point: Point) -> Marginal:
    """The law of `function` of something with this `law`, given each row of `point`."""
    shape = law.shape[1:] if isinstance(law, ByRows) else np.shape(law.mean())[1:]

    def at(rows: Integers, x: Floats) -> Floats:
        values = x.swapaxes(0, 1).reshape(len(rows), len(x), *shape)
        y = function.at(points.take(point, rows), [values])[0]
        return y.reshape(len(rows), len(x), -1).swapaxes(0, 1)

    return ByRows(
        [(r, MonotoneImage(part, partial(at, r))) for r, part in _parts(law, shape)], shape
    )


def is_monotone(law: Marginal) -> bool:
    """Whether a `transformed` law is so in every row."""
    assert isinstance(law, ByRows)
    with np.errstate(all="ignore"):
        return all(
            isinstance(p, MonotoneImage) and np.isfinite(p.direction).all() for _, p in law.parts
        )


def _parts(law: Marginal, shape: tuple[int, ...]) -> Iterator[tuple[Integers, Any]]:
    if isinstance(law, ByRows):
        yield from law.parts
        return
    assert isinstance(law, Distribution)
    flat = {name: x.reshape(len(x), -1) for name, x in law.parameters.items()}
    every = np.arange(points.count(flat))
    for rows in chunks(len(every), prod(shape) * len(_FIRST_NODES) * 2):
        yield every[rows], law.unchecked(**points.take(flat, rows))


class MonotoneImage(Univariate):
    """`function` takes arrays with one axis more than the `inner` law has."""

    def __init__(self, inner: Univariate, function: Callable[[Floats], Floats]) -> None:
        self._inner, self._function = inner, function
        self._shape = np.shape(inner.centre())

    def _at(self, x: Floats) -> Floats:
        return over_leading_axes(self._function, x, self._shape)

    def _rules(self) -> Iterator[tuple[Floats, Floats]]:
        """Values of the inner law with their weights, ever finer."""
        if isinstance(inner := self._inner, Tabulated):
            yield inner.nodes()
            return
        interval = Interval(*map(np.asarray, inner.support()))
        centre = interval.place(inner.centre())
        width = np.fmax(inner.sd(), 0) / np.exp(interval.log_stretch(centre))
        fixed, width = width == 0, np.where(np.isfinite(width), width, 1)

        def f(_: Integers, z: Floats) -> Floats:
            logs = inner.logpdf(interval.at(z)) + interval.log_stretch(z)
            return np.where(logs < np.inf, logs, -np.inf)

        grid = Grid.on(f, _FIRST_NODES, centre, width)
        for _ in range(_HALVINGS + 1):
            weights = np.where(fixed, grid.t[:, None, None] == 0, grid.weights)
            yield interval.at(grid.z(grid.t[:, None, None])), weights
            grid = grid.halved(f)

    @cached_property
    def _moments(self) -> Floats:
        before = np.full((2, *self._shape), np.inf)
        for x, weights in self._rules():
            found = moments(self._function(x), weights)
            room = _SETTLED * found[1] + 1e-14 * abs(found[0])
            if not (abs(found - before) > room).any():
                break
            before = found
        return found

    def mean(self) -> Floats:
        return self._moments[0]

    def sd(self) -> Floats:
        return self._moments[1]

    def mode(self) -> Floats:
        raise NoUniqueMode("the mode of a Deterministic of what was integrated out is not known")

    def _table(self) -> tuple[Floats, Floats]:
        x = next(self._rules())[0]
        return x, self._function(x)

    @cached_property
    def direction(self) -> Floats:
        """1 where it rises or is level, −1 where it falls, and NaN where it turns."""
        y = self._table()[1]
        steps, room = np.diff(y, axis=0), 1e-12 * abs(y[1:])
        rises, falls = (steps > room).any(axis=0), (steps < -room).any(axis=0)
        return np.where(falls, np.where(rises, np.nan, -1), 1)

    def _inverse(self, y: Floats) -> tuple[Floats, Floats]:
        """By the Illinois method, within the table's cell. Also the width of that cell."""
        x, table = self._table()
        y, table = self.direction * y, self.direction * table
        below = sum((row <= y for row in table), np.zeros(y.shape, int))
        cell = (below - 1).clip(0, len(x) - 2) + np.arange(2).reshape(2, *[1] * y.ndim)
        (a, b), (fa, fb) = (v[cell, *np.indices(self._shape)] for v in (x, table))
        fa, fb, width, outside = fa - y, fb - y, b - a, (below == 0) | (below == len(x))
        for _ in range(_MOST_STEPS):
            step = np.where(np.isfinite(fa - fb), (b - a) * fb / (fa - fb), (a - b) / 2)
            step = np.where(outside | np.isnan(step), 0, step)
            if not (abs(step) > 1e-11 * width + 4 * np.spacing(abs(b))).any():
                break
            new = self.direction * self._at(b + step) - y
            crossed = np.sign(new) != np.sign(fb)
            a, fa, b, fb = np.where(crossed, b, a), np.where(crossed, fb, fa / 2), b + step, new
        return np.where(outside, np.where(below == 0, -np.inf, np.inf), b), width

    def _cdf(self, x: Floats) -> Floats:
        cdf = self._inner.cdf(self._inverse(x)[0])
        return (1 - self.direction) / 2 + self.direction * cdf

    def _logpdf(self, x: Floats) -> Floats:
        inner, width = self._inverse(x)
        above, below = inner + 1e-4 * width, inner - 1e-4 * width
        slope = self.direction * (self._at(above) - self._at(below)) / (above - below)
        return np.where(slope > 0, self._inner.logpdf(inner) - np.log(slope), -np.inf)

    def _ppf(self, q: Floats) -> Floats:
        y = self._at(self._inner.ppf(np.where(self.direction < 0, 1 - q, q)))
        return y + 0 * self.direction
