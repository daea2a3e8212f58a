"""The mode of a density that is known in closed form, by compass search and Newton's method."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayescheck.analytic.curvature import OnRows
from bayescheck.analytic.optimize import Maximum, compass_search, newton, ranked, ties
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NoUniqueMode

_LENGTHS = np.exp2(-np.arange(24.0))


def highest(logpdf: OnRows, starts: Sequence[tuple[Floats, Floats]], whole: bool) -> Floats:
    """The best of the local maxima above the starts, among whole numbers if `whole`.

    A start is a point and a matrix whose rows are steps of about one sd.
    """
    maxima = ranked(_maximum(logpdf, point, steps, whole) for point, steps in starts)
    if not maxima or len(ties(maxima)) > 1 or maxima[0].flat:
        raise NoUniqueMode("the density is highest at more than one point")
    return maxima[0].centre


def elementwise_mode(law: Marginal, parts: Sequence[Marginal], points: Sequence[Any]) -> Floats:
    """Of each element of a law, climbing from `points` and from the quantiles of its `parts`."""
    quantiles = np.array([[part.ppf(q) for q in (0.25, 0.5, 0.75)] for part in parts])
    widths = quantiles[:, 2] - quantiles[:, 0]
    shape = widths.shape[1:]
    modes = np.empty(shape)
    for index in np.ndindex(shape):

        def logpdf(x: Floats, index: tuple[int, ...] = index) -> Floats:
            return np.moveaxis(law.logpdf(x.reshape(-1, *[1] * len(shape))), 0, -1)[index]

        steps = np.maximum(widths[:, *index], 1 if law.discrete else 1e-300)
        starts = [(x, s) for xs, s in zip(quantiles[..., *index], steps, strict=True) for x in xs]
        starts += [(np.broadcast_to(point, shape)[index], steps.min()) for point in points]
        framed = [(np.array([x]), np.array([[step]])) for x, step in starts if np.isfinite(x)]
        (modes[index],) = highest(logpdf, framed, law.discrete)
    return modes[()]


def _maximum(logpdf: OnRows, start: Floats, steps: Floats, whole: bool) -> Maximum:
    x = compass_search(logpdf, start, steps, _LENGTHS, whole=whole)
    logp = float(np.fmax(logpdf(x[None])[0], -np.inf))
    slack = 1e-13 + 1e-14 * abs(logp) if np.isfinite(logp) else 0
    if whole:
        neighbours = x + np.sign(np.vstack([steps, -steps]))
        flat = bool((logpdf(neighbours) > logp - 1e-13).any())
        return Maximum(x, np.empty(0), logp, np.eye(len(x)), False, slack, flat)
    with np.errstate(invalid="ignore"):
        polished = newton(logpdf, x, steps.T / 2)
    smooth = polished is not None and logpdf(polished[None])[0] >= logp - 1e-13 * (1 + abs(logp))
    centre = x if polished is None or not smooth else polished
    return Maximum(centre, np.empty(0), logp, steps.T, bool(smooth), slack)
