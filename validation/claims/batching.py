"""Running a user's function of one point on many points."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.validation import points


def totals(values: Any, point: Point) -> Floats:
    return np.asarray(values, float).reshape(points.count(point), -1).sum(axis=1)


def on_batches(function: Callable[..., Any], names: tuple[str, ...]) -> Callable[[Point], Floats]:
    """A log-density function of one point, run on many: at once if that gives the same numbers."""

    def one(point: Point, row: int) -> float:
        try:
            value = function(**{name: point[name][row].copy() for name in names})
        except (ValueError, ArithmeticError, IndexError):  # such as math.log outside its domain
            return np.nan
        if hasattr(value, "owner") or np.asarray(value).dtype.kind not in "iuf":
            raise InputError(
                f"the claim's function returned {value!r}, not a log density in numbers"
            )
        return float(np.sum(value))

    def many(point: Point) -> Floats:
        return totals(function(**{name: point[name].copy() for name in names}), point)

    return lambda point: batch_or_loop(many, one, point)


def batch_or_loop(
    many: Callable[[Point], Floats], one: Callable[[Point, int], float], point: Point
) -> Floats:
    count = points.count(point)
    try:
        values = many(point)
    except Exception:  # Written for one point. A real fault shows again in the loop.
        values = np.full(count, np.nan)
    finite, other = np.flatnonzero(np.isfinite(values)), np.flatnonzero(~np.isfinite(values))
    trials = [*finite[:: len(finite) // 3 + 1], *other[:1]]
    singly = [one(point, row) for row in trials]
    if finite.size and np.allclose(singly, values[trials], 1e-12, 1e-12, equal_nan=True):
        return values
    return np.array([one(point, row) for row in range(count)])
