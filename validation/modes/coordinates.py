"""Climbing one coordinate at a time, where a gradient is no guide: kinks, poles and counts."""

from collections.abc import Callable

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation import costs


def ascend_by_coordinates(
    height: Callable[[Floats], Floats], x: Floats, steps: Floats, size: int, sweeps: int = 200
) -> Floats:
    """Where moves of each coordinate by ± its row of `steps` lead from `x`.

    A sweep finds each coordinate's best move, then takes as many of them together as is best.
    `size` is the work in one value of `height`, and limits the sweeps.
    """
    steps = np.hstack([steps, -steps])
    top, eye = height(x[None])[0], np.eye(len(x))

    def finite_height(places: Floats) -> Floats:
        return np.nan_to_num(height(places), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)

    for _ in range(min(sweeps, int(costs.COORDINATE_ASCENT / steps.size / (size + len(x))))):
        blocks = np.array_split(range(len(x)), min(len(x), 1 + steps.size * len(x) // 2**20))
        trials = (x + steps[rows, :, None] * eye[rows, None] for rows in blocks)
        heights = np.concatenate([finite_height(t.reshape(-1, len(x))) for t in trials])
        heights = heights.reshape(steps.shape)
        order = np.argsort(-heights.max(axis=1))[: np.sum(heights.max(axis=1) > top)]
        if not order.size:
            break
        moves = steps[order, heights[order].argmax(axis=1), None] * eye[order]
        together = x + np.cumsum(moves, axis=0)
        heights = finite_height(together)
        x, top = together[heights.argmax()], heights.max()
    return x
