"""The highest point of a density that is known in closed form, where its mode is not."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NoUniqueMode

type OnRows = Callable[[Floats], Floats]  # of each row


def highest(logpdf: OnRows, starts: Sequence[tuple[Floats, Floats]], whole: bool) -> Floats:
    """The best of the peaks above the starts, among whole numbers if `whole`.

    A start is a point and a matrix whose rows are steps of about one sd.
    """
    peaks = np.array([_climb(logpdf, point, steps, whole) for point, steps in starts])
    heights = np.nan_to_num(logpdf(peaks), nan=-np.inf, posinf=np.inf, neginf=-np.inf)
    best = int(heights.argmax())
    rivals = peaks[np.isclose(heights, heights[best], rtol=1e-14, atol=1e-13)]
    if whole:
        rivals = np.concatenate([rivals, _level_neighbours(logpdf, peaks[best], starts[best][1])])
    if np.any(abs(rivals - peaks[best]) > 1e-4 * abs(starts[best][1]).max(0)):
        raise NoUniqueMode("the density is highest at more than one point")
    return peaks[best]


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


def _moves(steps: Floats, whole: bool) -> Floats:
    moves = np.concatenate([steps, -steps])
    return np.sign(moves) * np.ceil(abs(moves)) if whole else moves


def _level_neighbours(logpdf: OnRows, point: Floats, steps: Floats) -> Floats:
    neighbours = point + np.sign(_moves(steps, True))
    return neighbours[abs(logpdf(neighbours) - logpdf(point[None])) < 1e-13]


def _climb(logpdf: OnRows, point: Floats, steps: Floats, whole: bool) -> Floats:
    """A compass search over many step lengths at once, which copes with edges and poles."""
    lengths = 2.0 ** -np.arange(24)
    moves = _moves(np.concatenate(np.multiply.outer(lengths, steps)), whole)
    height, tries = logpdf(point[None])[0], moves
    while (heights := np.fmax(logpdf(point + tries), -np.inf)).max() > height:
        move = tries[heights.argmax()]
        point, height = point + move, heights.max()
        tries = np.vstack([moves, _moves(np.outer(4 * lengths, move), whole)])  # gathering speed
    return point if whole else _polished(logpdf, point, steps / 1000, height)


def _polished(logpdf: OnRows, point: Floats, steps: Floats, height: float) -> Floats:
    """Heights place a smooth peak to only half the digits; a Newton step finds the rest."""

    def slope(at: Floats) -> Floats:
        near, far = (logpdf(at + k * steps) - logpdf(at - k * steps) for k in (1, 2))
        return (8 * near - far) / 12

    with np.errstate(invalid="ignore"):
        curvature = np.array([(slope(point + step) - slope(point - step)) / 2 for step in steps])
    if not np.isfinite(curvature).all():
        return point
    better = point - np.linalg.lstsq(curvature, slope(point))[0] @ steps
    return better if logpdf(better[None])[0] >= height - 1e-13 * (1 + abs(height)) else point
