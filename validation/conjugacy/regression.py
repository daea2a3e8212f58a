"""Weighted least squares of a log density on a family's sufficient statistics.

If nothing but rounding is left over, the density is in that family, and the coefficients are its
natural parameters.
"""

from typing import NamedTuple

import numpy as np

from bayescheck.inputs.arrays import Floats

# In units of rounding. It only sorts out the candidates: fresh points have the last word.
MOST_MISFIT = 1e6


class Regression(NamedTuple):
    """`coefficients` has a row for each statistic and a column for each group."""

    coefficients: Floats
    misfit: float


def regress(statistics: Floats, logp: Floats, noise: Floats) -> Regression:
    """Fit each group's `logp` (groups, points) by a constant and `statistics` (…, terms).

    Points are weighted by their `noise`, so those far out in a tail fix a coefficient to full
    precision, however narrow the density is. A point with infinite noise is ignored.
    """
    used = np.isfinite(noise)
    terms = np.concatenate([statistics, np.ones((*logp.shape, 1))], axis=-1)
    design = np.where(used[..., None], terms / noise[..., None], 0)
    target = np.where(used, logp / noise, 0)
    lengths = np.linalg.norm(design, axis=1)
    if not (np.isfinite(target).all() and np.isfinite(lengths).all() and lengths.all()):
        return Regression(np.full(statistics.shape[::-2], np.nan), np.inf)

    solver = np.linalg.pinv(design / lengths[:, None]) / lengths[..., None]
    solution = np.matvec(solver, target)
    solution += np.matvec(solver, target - np.matvec(design, solution))  # wins back lost digits
    misfit = abs(target - np.matvec(design, solution)).max()

    # Whether a mean is finite, or a mode unique, turns on a shape being exactly 1 or 2.
    halves = np.round(2 * solution) / 2
    close = abs(solution - halves) < 4 * np.linalg.norm(solver, axis=-1)
    return Regression(np.where(close, halves, solution)[:, :-1].T, float(misfit))
