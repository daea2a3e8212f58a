"""Local maximisation by Newton's method and by direct search; and telling modes apart.

A function takes a matrix with a point in each row. The columns of `axes` are about one sd long.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from typing import Any

import numpy as np
from scipy.optimize import minimize

from bayescheck.analytic.curvature import OnRows, derivatives, is_diagonal
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.seeds import stream

_LEAST_CURVATURE, _MOST_CURVATURE = 1e-3, 1e2  # along `axes`; beyond them lie a plateau and a kink
_POPULATION, _TRIALS, _MOST_GENERATIONS = 24, 96, 300
_LONGEST_MOVE = 3  # times a difference; at half this, the population shrinks too soon
_PATH = np.array([0, 1e-5, 1e-3, 0.01, 0.05, 0.2, 0.35, 0.5, 0.8, 0.95])
_BLOCK = 2**20  # numbers in one batch of trial points


@dataclass(frozen=True)
class Maximum:
    """A local maximum at `centre`, with any discrete variables at `state`.

    `smooth` says that a Gaussian fits it; otherwise it may be a kink, a wall or a funnel, or be
    `flat`. Its `logp` is known to within `slack`.
    """

    centre: Floats
    state: Floats
    logp: float
    axes: Floats
    smooth: bool
    slack: float = 0
    flat: bool = False

    def at(self, offsets: Floats) -> Floats:
        """The coordinates that lie `offsets` sds away."""
        return self.centre + offsets @ self.axes.T

    def offsets(self, z: Floats) -> Floats:
        """The inverse of `at`."""
        if is_diagonal(self.axes):
            return (z - self.centre) / np.diag(self.axes)
        return np.linalg.lstsq(self.axes, (z - self.centre).T)[0].T

    @property
    def scale(self) -> Floats:
        """The sd of each coordinate."""
        return np.linalg.norm(self.axes, axis=1)

    @cached_property
    def log_mass(self) -> float:
        """Laplace's approximation."""
        log_volume = np.linalg.slogdet(np.sqrt(2 * np.pi) * self.axes).logabsdet
        return float(self.logp + log_volume)


def newton(
    logp: OnRows,
    x: Floats,
    axes: Floats,
    noise: float = 1e-15,
    gradient: OnRows | None = None,
    most_steps: int = 20,
) -> Floats | None:
    """The maximum near `x`, or None unless it is smooth and curved.

    Comparing values of `logp`, which rounding moves by `noise`, would place it to only half the
    digits. With a `gradient` it is placed to 1e-8 sd, or as finely as doubles are spaced there.
    """
    for _ in range(most_steps):
        if gradient is None:
            h = max(2e-3, noise**0.2)  # which balances noise against an error of order h⁴
            steps, tolerance = [2 * h, h], 1e-6 + 10 * noise / h
        else:
            grain = float(np.max(np.spacing(abs(x)) / np.linalg.norm(axes, axis=1)))
            steps, tolerance = [max(1e-3, 64 * grain)], 1e-8 + 4 * grain
        slope, _, precision, error = derivatives(logp, x, axes, np.array(steps), gradient)
        # At a kink the curvature depends on the step, and is vast at a short one.
        diagonal = np.diag(precision)
        steady = (error**2 < 0.02**2 * np.outer(diagonal, diagonal)).all()
        if not steady or (gradient and not abs(precision).max() < _MOST_CURVATURE):
            return None
        if not np.linalg.eigvalsh(precision)[0] > _LEAST_CURVATURE:
            return None
        step = np.linalg.solve(precision, slope)
        x = x + axes @ step / max(1, np.linalg.norm(step))
        if abs(step).max() < tolerance:
            return x if logp(x[None])[0] > -np.inf else None  # a gradient does not see a wall
    return None


def simplex_options(start: Floats, size: float, **options: float) -> dict[str, Any]:
    """SciPy's options for a Nelder-Mead search that ends only when its simplex has shrunk."""
    simplex = start + size * np.vstack([np.zeros(len(start)), np.eye(len(start))])
    return {"initial_simplex": simplex, "xatol": 1e-14, "fatol": np.inf} | options


def nelder_mead(logp: OnRows, x: Floats, axes: Floats, size: float, **options: float) -> Floats:
    """From a simplex of `size` sds. It can stall against a wall or a kink that slants."""
    origin = np.zeros(axes.shape[1])

    def loss(u: Floats) -> float:
        return -min(logp((x + axes @ u)[None])[0], 1e300)

    settings = simplex_options(origin, size, maxfev=150 * len(origin), **options)
    return x + axes @ minimize(loss, origin, method="Nelder-Mead", options=settings).x


def differential_evolution(
    logp: OnRows, x: Floats, axes: Floats, noise: float = 1e-15, most_trials: float = np.inf
) -> Floats:
    """The maximum near `x`, on a wall, a corner or a kink too (Storn and Price, 1997).

    Each trial moves one of the best points so far along the difference of two others. Those points
    fill a level set, so the moves take its shape however thin and slanted it becomes. The search
    ends when their values differ only by `noise`. SciPy's version would need bounds.
    """
    rng = stream(0, "differential evolution")
    best, values = x[None], logp(x[None])
    trials = x + 0.05 * rng.standard_normal((_TRIALS, axes.shape[1])) @ axes.T
    for _ in range(int(min(_MOST_GENERATIONS, most_trials / _TRIALS))):
        best, values = np.vstack([best, trials]), np.append(values, logp(trials))
        order = np.argsort(-values, kind="stable")[:_POPULATION]
        best, values = best[order], values[order]
        if values[0] == np.inf or values[-1] >= values[0] - noise - 4 * np.spacing(abs(values[0])):
            break
        base, one = rng.integers(_POPULATION, size=(2, _TRIALS))
        other = (one + rng.integers(1, _POPULATION, _TRIALS)) % _POPULATION  # never the same one
        trials = best[base] + rng.uniform(0, _LONGEST_MOVE, (_TRIALS, 1)) * (
            best[one] - best[other]
        )
    return best[0]


def compass_search(
    logp: OnRows,
    x: Floats,
    directions: Floats,
    lengths: Floats,
    sweeps: int | None = None,
    whole: bool = False,
) -> Floats:
    """Where moves of ± each length along the rows of `directions` lead: for kinks, poles, counts.

    A sweep finds the best move in each direction, and takes as many of them together as is best.
    The next one also searches along that step, to gather speed. Moves are rounded up if `whole`.
    """
    lengths, top, ways = np.concatenate([lengths, -lengths]), logp(x[None])[0], directions

    def rounded(moves: Floats) -> Floats:
        return np.sign(moves) * np.ceil(abs(moves)) if whole else moves

    for _ in islice(count(), sweeps):
        blocks = np.array_split(ways, min(len(ways), 1 + ways.size * len(lengths) // _BLOCK))
        trials = (x + rounded(lengths[:, None] * block[:, None]) for block in blocks)
        values = np.concatenate([logp(rows.reshape(-1, len(x))) for rows in trials])
        values = np.fmax(values, -np.inf).reshape(len(ways), -1)
        best = values.max(axis=1)
        order = np.argsort(-best)[: min(len(directions), np.sum(best > top))]
        if not order.size:
            break
        steps = np.cumsum(rounded(lengths[values[order].argmax(axis=1), None] * ways[order]), 0)
        together = np.fmax(logp(x + steps), -np.inf) if len(order) > 1 else best[order]
        step, top = steps[together.argmax()], together.max()
        x, ways = x + step, np.vstack([directions, 4 * step])
    return x


def dips(logp: OnRows, starts: Floats, end: Floats) -> Floats:
    """The deepest fall of `logp` on the line from each start to `end`: none within one mode."""
    path = starts[:, None] + _PATH[:, None] * (end - starts)[:, None]
    values = logp(path.reshape(len(starts) * len(_PATH), len(end))).reshape(path.shape[:2])
    return np.max(np.maximum.accumulate(values, axis=1) - values, axis=1)


def ranked(maxima: Iterable[Maximum]) -> list[Maximum]:
    """The distinct ones of maxima that have been located, highest first."""
    kept: list[Maximum] = []
    # Within its slack a smooth one comes first, since Newton's method has placed it better.
    for maximum in sorted(maxima, key=lambda m: -m.logp - m.slack * m.smooth):
        if maximum.logp > -np.inf and not any(_coincide(maximum, other) for other in kept):
            kept.append(maximum)
    return kept


def _coincide(one: Maximum, other: Maximum) -> bool:
    near = np.minimum(one.scale, other.scale) * max(0.01, 10 * np.sqrt(one.slack))
    same_place = (abs(one.centre - other.centre) <= near).all()
    return bool(same_place) and np.array_equal(one.state, other.state)


def ties(maxima: Sequence[Maximum]) -> list[Maximum]:
    """The first of `ranked` maxima, and any that are as high."""
    return [other for other in maxima if other.logp >= maxima[0].logp - maxima[0].slack]
