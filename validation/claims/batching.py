"""Running a function of one point on many points."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points

# What arithmetic raises at an absurd point. LinAlgError and SciPy's refusals are ValueErrors.
OUT_OF_RANGE = (ValueError, ArithmeticError, IndexError)
_SPOT_CHECKS = 4


def batch_or_loop(
    many: Callable[[Point], Floats], singly: Callable[[Point], Floats], point: Point
) -> Floats:
    """`singly(point)`, by way of `many` where that gives the same numbers."""
    values = verified_batch(many, singly, point)
    return singly(point) if values is None else values


def verified_batch(
    many: Callable[[Point], Floats], singly: Callable[[Point], Floats], point: Point
) -> Floats | None:
    """`many(point)`, or None if it fails or mixes the points up, as a sum over them would.

    Each point must get the same value in another batch, of another size and order. A few, among
    them the highest and the lowest, must also get it alone.
    """
    count = points.count(point)
    if count <= 2 * _SPOT_CHECKS:
        return None
    values, again = np.full((2, count), np.nan)
    with suppress(Exception):  # Written for one point. A real fault shows again in the loop.
        whole = many(point)
        for rows in np.split(np.random.default_rng(0).permutation(count), [count // 3]):
            again[rows] = many(points.take(point, rows))
        values = whole
    finite = np.isfinite(values)
    if not finite.any() or not _same(values, again):
        return None
    ranked = np.flatnonzero(finite)[np.argsort(values[finite])]
    spots = ranked[np.linspace(0, len(ranked) - 1, _SPOT_CHECKS).astype(int)]
    spots = np.append(spots, np.flatnonzero(~finite)[:1])
    return values if _same(values[spots], singly(points.take(point, spots))) else None


def _same(first: Floats, second: Floats) -> bool:
    """NaN and -inf both mean that a point is ruled out."""
    return np.allclose(np.fmax(first, -np.inf), np.fmax(second, -np.inf), 1e-12, 1e-12)
