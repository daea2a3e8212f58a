"""The Jacobian of a black-box function, by Richardson's extrapolation of central differences."""

from collections.abc import Callable

import numpy as np

from bayescheck.inputs.arrays import Floats

_SHRINK, _MOST_STEPS, _ENOUGH = 4, 14, 1e-11


def jacobian(function: Callable[[Floats], Floats], x: Floats) -> tuple[Floats, Floats]:
    """The matrix at `x`, and an estimate of each entry's error.

    The function may be NaN, or jump, nearby: for each column, the step shrinks until two
    extrapolations agree, and the closest pair is kept.
    """
    columns = [_column(function, x, j) for j in range(len(x))]
    values, errors = (np.transpose(side) for side in zip(*columns, strict=True))
    return values, errors


def _column(function: Callable[[Floats], Floats], x: Floats, j: int) -> tuple[Floats, Floats]:
    def difference(step: float) -> Floats:
        move = ((x[j] + step) - x[j]) * (np.arange(len(x)) == j)  # so that x + move is exact
        return (function(x + move) - function(x - move)) / (2 * move[j])

    step = 0.01 * max(abs(x[j]), 1)
    coarse = difference(step)
    previous = best = np.full(len(coarse), np.nan)
    least = np.full(len(coarse), np.inf)
    for _ in range(_MOST_STEPS):
        step /= _SHRINK
        fine = difference(step)
        estimate = fine + (fine - coarse) / (_SHRINK**2 - 1)
        error = abs(estimate - previous)
        if error.max() < least.max():
            best, least = estimate, error
        elif least.max() < np.sqrt(_ENOUGH) * abs(best).max():
            break  # rounding has taken over
        if least.max() <= _ENOUGH * abs(best).max():
            break
        coarse, previous = fine, estimate
    return best, least
