"""Chebyshev interpolation of the log of an integrand, on short intervals called panels.

A log density is far smoother than the density: a Gaussian's is a parabola. So 17 values describe a
whole mode, even one that falls between them, and the exponential is then integrated at no cost in
evaluations. Within a panel, t runs from 0 to 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import exprel, roots_sh_legendre

from bayescheck.inputs.arrays import Floats

DEGREE = 16
NODES = (1 + np.sin(np.pi * np.linspace(-0.5, 0.5, DEGREE + 1))) / 2
GAPS = np.diff(NODES)
TO_SERIES = np.linalg.inv(chebyshev.chebvander(2 * NODES - 1, DEGREE)).T


def gauss_rule(order: int) -> tuple[Floats, Floats, Floats]:
    """Gauss's nodes and weights, and the matrix that carries a panel's values to those nodes."""
    t, weights = roots_sh_legendre(order)
    return t, weights, TO_SERIES @ chebyshev.chebvander(2 * t - 1, DEGREE).T


@dataclass(frozen=True)
class Panels:
    """Intervals from `lower` to `upper`, each on its `line`, with dy/dt ∝ exp(growth × t).

    Growth spaces the nodes geometrically, which makes a power-law tail nearly straight.
    """

    line: Any
    lower: Floats
    upper: Floats
    growth: Floats

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def at(self, t: Floats) -> Floats:
        """The positions of `t`, a row for each panel. Both ends keep their full precision."""
        lower, upper, growth = self.lower[:, None], self.upper[:, None], self.growth[:, None]
        if not growth.any():
            return np.where(t < 0.5, lower + (upper - lower) * t, upper - (upper - lower) * (1 - t))
        done = t * exprel(growth * t) / exprel(growth)
        left = (1 - t) * exprel(growth * (t - 1)) / exprel(-growth)
        return np.where(done < 0.5, lower + (upper - lower) * done, upper - (upper - lower) * left)

    @cached_property
    def nodes(self) -> Floats:
        return self.at(NODES)

    def place(self, y: Floats) -> Floats:
        """The t of one position in each panel."""
        width, growth = self.upper - self.lower, self.growth
        done, left = (y - self.lower) / width, (self.upper - y) / width
        from_lower = np.log1p(done * np.expm1(growth)) / growth
        from_upper = 1 + np.log1p(left * np.expm1(-growth)) / growth
        return np.select([growth > 0, growth < 0], [from_lower, from_upper], done)

    def log_stretch(self, t: Floats) -> Floats:
        """log dy/dt."""
        at_zero = np.log((self.upper - self.lower) / exprel(self.growth))
        return at_zero[:, None] + self.growth[:, None] * t


@dataclass(frozen=True)
class FittedPanels(Panels):
    """Panels with `values`, the log of the integrand in t at the nodes."""

    values: Floats
    log_mass: Floats
    log_error: Floats

    @property
    def error(self) -> Floats:
        """The relative error."""
        return np.exp(self.log_error - self.log_mass)


def upper_bounds(values: Floats, gaps: Floats) -> Floats:
    """How high a log integrand may rise in each gap between its nodes.

    A concave function stays under the secants of both neighbouring gaps. A cusp or a narrow mode
    on a convex slope does not, so the gaps beside a local maximum get a wide margin.
    """
    left, right = values[:, :-1], values[:, 1:]
    slopes = np.pad((right - left) / gaps, ((0, 0), (1, 1)), constant_values=np.nan)
    secants = np.fmin(left + slopes[:, :-2] * gaps, right - slopes[:, 2:] * gaps)
    ends = np.maximum(left, right)
    bound = np.where(np.isnan(secants), np.inf, np.maximum(ends, secants))
    is_maximum = (slopes[:, :-1] > 0) & (slopes[:, 1:] < 0)
    margin = np.where(is_maximum[:, :-1] | is_maximum[:, 1:], 25 + 10 * (bound - ends), 0)
    return np.where(ends > -np.inf, bound + margin, -np.inf)


def lower_bounds(values: Floats, gaps: Floats) -> Floats:
    """How low the mean of an integrand may be in each gap, as a log.

    Where the nodes look concave it lies above the chord. Elsewhere the higher end may be a pole.
    """
    rises = np.diff(values)
    slopes = np.pad(rises / gaps, ((0, 0), (1, 1)), constant_values=np.nan)
    before, own, after = slopes[:, :-2], slopes[:, 1:-1], slopes[:, 2:]
    concave = np.where(rises > 0, before >= own, after <= own)
    left, right = values[:, :-1], values[:, 1:]
    chord = np.maximum(left, right) - np.log1p(abs(rises))
    return np.fmax(np.minimum(left, right), np.where(concave, chord, np.nan))


def log_sum(logs: Floats, axis: int = -1) -> Floats:
    """log Σ exp along an axis, without SciPy's overhead on small arrays."""
    top = logs.max(axis, initial=-np.inf, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    return top.squeeze(axis) + np.log(np.exp(logs - top).sum(axis))


def log_sum_by(line: Any, logs: Floats, count: int) -> Floats:
    """log Σ exp over the entries of each of `count` lines."""
    top = np.full(count, -np.inf)
    np.maximum.at(top, line, logs)
    top = np.where(np.isfinite(top), top, 0)
    return top + np.log(np.bincount(line, np.exp(logs - top[line]), count))
