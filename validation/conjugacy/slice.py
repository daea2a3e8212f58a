"""Slices of a log density, a model's or a claim's: a few elements move and the rest are held."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayescheck.analytic.bisection import Brackets, cuts_by_rank, find_edge
from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.search import Mode
from bayescheck.validation.tolerances import EPSILON

type Columns = Any  # integer indices into a flattened point

_ELEMENTS_AT_ONCE = 2**20


@dataclass(frozen=True)
class LogDensitySlice:
    """`logp` over the variables of `density`. Points are flat rows, as in `points.flatten`.

    It is evaluated by moving a few elements away from `origin`. `nearby` holds valid points
    around it, which set each element's scale.
    """

    density: LogDensity
    logp: Callable[[Point], Floats]
    origin: Floats
    nearby: Floats

    @classmethod
    def around(cls, density: LogDensity, mode: Mode, logp: Callable[[Point], Floats]) -> Self:
        offsets = np.random.default_rng(0).standard_normal((24, density.dimension))
        offsets = np.vstack([np.zeros(density.dimension), offsets])
        x = points.flatten(density.constrain(mode.at(offsets), mode.state), density.shapes)
        return cls(density, logp, x[0], x[1:])

    def moved(self, columns: Columns, values: Floats) -> Self:
        origin = self.origin.copy()
        origin[columns] = values
        return replace(self, origin=origin)

    def at(self, x: Floats) -> Floats:
        """The log density at each row; NaN counts as outside the support."""
        return np.fmax(self.logp(points.unflatten(x, self.density.shapes)), -np.inf)

    def varying(self, columns: Columns, values: Floats) -> Floats:
        """Values of shape (groups, count), when each group's `columns` alone take `values`.

        `columns` has shape (groups, width), and `values` (groups, count, width).
        """
        groups, count, width = values.shape
        columns, values = np.repeat(columns, count, axis=0), values.reshape(-1, width)
        step, logp = max(1, _ELEMENTS_AT_ONCE // len(self.origin)), []
        for rows in (slice(start, start + step) for start in range(0, len(values), step)):
            x = np.tile(self.origin, (len(values[rows]), 1))
            np.put_along_axis(x, columns[rows], values[rows], axis=1)
            logp.append(self.at(x))
        return np.concatenate(logp).reshape(groups, count)

    def along(self, columns: Columns, values: Floats) -> Floats:
        """`varying` one element at a time; `values` has a row for each."""
        return self.varying(columns[:, None], values[..., None])

    def columns(self, names: Sequence[str]) -> Columns:
        return np.concatenate([np.flatnonzero(self.owners == name) for name in names])

    @cached_property
    def owners(self) -> Any:
        return points.owners(self.density.shapes)

    @property
    def point(self) -> Point:
        """The origin by name."""
        return points.take(points.unflatten(self.origin[None], self.density.shapes), 0)

    @cached_property
    def origin_logp(self) -> float:
        return float(self.at(self.origin[None])[0])

    @cached_property
    def scale(self) -> Floats:
        """A low quantile, since half the draws of a vague positive variable can be astronomical."""
        spread = 2 * np.nanquantile(abs(self.nearby - self.origin), 0.25, axis=0)
        return np.fmax(spread, 16 * np.spacing(abs(self.origin)))

    @cached_property
    def neighbours(self) -> Floats:
        """Points of positive density within a few `scale`s of the origin."""
        tied = np.isin(self.owners, [*filter(self.density.is_tied, self.density.shapes)])
        reach = np.where(tied, np.inf, 4 * self.scale)
        x = np.clip(self.nearby, self.origin - reach, self.origin + reach)
        return x[np.isfinite(self.at(x))]

    @property
    def other(self) -> Floats:
        """A second point, which differs from `origin` in every continuous element."""
        return self.neighbours[0] if len(self.neighbours) else self.origin

    @cached_property
    def noise(self) -> float:
        """Rounding near the origin: what sixth differences leave of a short run of values."""
        steps = 0.5 + 1e-3 * np.arange(24)[:, None]
        logp = self.at(self.origin + steps * (self.other - self.origin))
        roughness = np.nan_to_num(np.std(np.diff(logp, 6)) / np.sqrt(924), posinf=0)
        return float(roughness + EPSILON * (1 + abs(self.origin_logp)))

    def noise_at(self, logp: Floats) -> Floats:
        return self.noise + EPSILON * abs(logp)


_FAR = 1e40  # times the point's size. Even this far off, an end can decide if a mean is finite.
_SLIVER = 1e-12
_CUTS_AT_ONCE = 512


def support(target: LogDensitySlice, columns: Columns) -> tuple[Floats, Floats]:
    """The least and the greatest value that each element can take, the others being held."""
    return _end(target, columns, -1), _end(target, columns, 1)


def _end(target: LogDensitySlice, columns: Columns, side: int) -> Floats:
    """The usual ends are tried first: next to them a formula may fail by rounding alone."""
    x, rows = target.origin[columns][:, None], np.arange(len(columns))
    usual = side * np.sort(side * np.array([0, 1, -np.pi, np.pi]))
    usual = usual[(side * (usual - x) >= 0).any(axis=0)]
    margin = side * (_SLIVER * abs(usual - x) + 4 * EPSILON * abs(usual))
    pairs = np.stack([usual - margin, usual + margin], axis=-1).reshape(len(x), -1)
    far = x + side * _FAR * (abs(x) + target.scale[columns][:, None])
    marks = np.hstack([x, pairs, far])
    marks = np.where(side * (marks - x) > 0, marks, x)
    marks[:, :-1] = np.where(side * (marks - far) < 0, marks, far)[:, :-1]

    outside = target.along(columns, marks) == -np.inf
    first = outside.argmax(axis=1)
    ends = np.full(len(x), side * np.inf)
    at_usual = (first > 0) & (first % 2 == 0)
    ends[at_usual] = usual[first[at_usual] // 2 - 1]
    if (between := first % 2 == 1).any():
        inside, outside = marks[rows, first - 1][between], marks[rows, first][between]
        halvings = int(np.clip(np.log2(_CUTS_AT_ONCE / len(inside)), 1, 6))
        ends[between] = find_edge(
            lambda rows, x: target.along(columns[between][rows], x),
            Brackets(inside, outside, np.zeros(len(inside))),
            lambda _, inside, outside: cuts_by_rank(inside, outside, halvings),
        ).inside
    return ends
