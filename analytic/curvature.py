"""The shape of a log density around a point: by finite differences, or by random walks.

A function takes a matrix with a point in each row. The columns of `axes` are about one sd long.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from bayescheck.inputs.arrays import Floats

type OnRows = Callable[[Floats], Floats]

_STRETCHES = [2.0 ** np.arange(-40, 41)]
_STRETCHES_IN_TWO_STEPS = [2.0 ** np.arange(-40, 41, 8), 2.0 ** np.arange(-7, 1)]
_FEW = 32  # dimensions, in which a full Hessian costs little
_SIGN_PATTERNS = 12
_WALKERS, _ROUNDS, _STEPS = 48, 10, 8


def gradient_and_hessian(
    logp: OnRows, x: Floats, steps: Floats, gradient: OnRows | None = None
) -> tuple[Floats, Floats]:
    """At each row of `x`, by central differences of the `gradient`, or else of `logp`.

    Both are in units of that row's `steps`, so they cannot overflow. The function is called once,
    with equally many points for each row, in the order of the rows.
    """
    count, d = x.shape
    if gradient is not None and d > _FEW and (found := _if_diagonal(gradient, x, steps)):
        return found
    moves = np.eye(d)
    if gradient is None:
        first, second = np.triu_indices(d, 1)
        moves = np.vstack([moves, moves[first] + moves[second]])
    stencil = np.vstack([np.zeros(d), moves, -moves])
    values = (gradient or logp)((x[:, None] + steps[:, None] * stencil).reshape(-1, d))
    centre, up, down = np.split(values.reshape(count, len(stencil), -1), [1, 1 + len(moves)], 1)
    if gradient is not None:
        hessian = (up - down) * steps[:, None] / 2
        return centre[:, 0] * steps, (hessian + hessian.mT) / 2
    bends = ((up - centre) + (down - centre))[..., 0]
    hessian = np.empty((count, d, d))
    hessian[:, range(d), range(d)] = bends[:, :d]
    mixed = (bends[:, d:] - bends[:, first] - bends[:, second]) / 2
    hessian[:, first, second] = hessian[:, second, first] = mixed
    return (up - down)[:, :d, 0] / 2, hessian


def richardson(values: Floats) -> tuple[Floats, Floats]:
    """The limit of central differences at steps that halve, one in each row, and its error."""
    error = np.zeros(values.shape[1:])
    for power in 4.0 ** np.arange(1, len(values)):
        error = abs(values[-1] - values[-2])
        values = (power * values[1:] - values[:-1]) / (power - 1)
    return values[0], error


class Derivatives(NamedTuple):
    """The gradient and the negated Hessian, with an estimate of each entry's error."""

    slope: Floats
    slope_error: Floats
    precision: Floats
    precision_error: Floats

    @property
    def error(self) -> float:
        """The largest, or inf if some difference could not be taken."""
        return float(np.nan_to_num(self.slope_error.max() + self.precision_error.max(), nan=np.inf))


def derivatives(
    logp: OnRows, x: Floats, axes: Floats, steps: Floats, gradient: OnRows | None = None
) -> Derivatives:
    """At `x` along `axes`, by Richardson's extrapolation over `steps` that halve."""
    h = np.outer(steps, np.ones(axes.shape[1]))
    slope, hessian = gradient_and_hessian(
        lambda u: logp(x + u @ axes.T),
        0 * h,
        h,
        None if gradient is None else lambda u: gradient(x + u @ axes.T) @ axes,
    )
    return Derivatives(*richardson(slope / h), *richardson(-hessian / h[..., None] ** 2))


def _if_diagonal(gradient: OnRows, x: Floats, steps: Floats) -> tuple[Floats, Floats] | None:
    """Of independent coordinates, from a few gradients. Each is then blind to the others' moves."""
    count, d = x.shape
    signs = np.random.default_rng(0).choice([-1.0, 1], (_SIGN_PATTERNS, d))
    stencil = np.vstack([np.zeros(d), np.ones(d), -np.ones(d), signs])
    values = gradient((x[:, None] + steps[:, None] * stencil).reshape(-1, d)).reshape(count, -1, d)
    centre, up, down, mixed = np.split(values * steps[:, None], [1, 2, 3], axis=1)
    if not np.all(abs(mixed - np.where(signs > 0, up, down)) <= 1e-9 * abs(up - down)):
        return None
    return centre[:, 0], (up - down) / 2 * np.eye(d)


def is_diagonal(matrices: Floats) -> bool:
    return np.count_nonzero(matrices) == np.count_nonzero(np.diagonal(matrices, 0, -2, -1))


def eigh(matrices: Floats) -> tuple[Floats, Floats]:
    """NumPy's, but at once for large diagonal matrices, whose values are left unsorted."""
    d = matrices.shape[-1]
    if d > _FEW and is_diagonal(matrices):
        return np.diagonal(matrices, 0, -2, -1), np.broadcast_to(np.eye(d), matrices.shape)
    return np.linalg.eigh(matrices)


def laplace_axes(logp: OnRows, x: Floats, hessian: Floats, scale: Floats) -> tuple[Floats, bool]:
    """The axes of Laplace's approximation, from a Hessian in units of `scale`, and whether it fits.

    An axis along which `logp` does not fall by about the promised half is stretched until it does.
    """
    values, vectors = eigh(-hessian)
    axes = scale[:, None] * vectors / np.sqrt(np.where(values > 1e-14, values, 1))

    def falls(offsets: Floats) -> Floats:
        both = logp(np.vstack([x, x + offsets, x - offsets]))
        return both[0] - both[1:].reshape(2, -1)

    least, most = np.sort(falls(axes.T), axis=0)
    fits = (least > 0.15) & (least < 1) & (most < 10)
    for i in np.flatnonzero(~fits):
        for stretches in _STRETCHES if len(x) <= _FEW else _STRETCHES_IN_TWO_STEPS:
            fallen = falls(np.outer(stretches, axes[:, i])).min(axis=0) > 0.3
            if not fallen.any():
                break
            axes[:, i] *= stretches[fallen.argmax()]
    return axes, bool(fits.all())


def widths(logp: OnRows, x: Floats, scale: Floats) -> Floats:
    """For each coordinate, the first distance from `x` at which density × distance stops growing.

    Distances under a thousandth of `scale` are not tried.
    """
    d = len(x)
    steps = np.maximum(abs(x), 1)[:, None] * 3.0 ** np.arange(-100, 30)
    tried = steps > scale.clip(max=1)[:, None] / 1e3
    offsets = (np.eye(d)[:, None] * steps[..., None])[tried]
    masses = np.log(steps, where=tried, out=np.full(steps.shape, np.nan))
    masses[tried] += logp(np.vstack([x - offsets, x + offsets])).reshape(2, -1).max(axis=0)
    falls = masses < np.fmax.accumulate(masses, axis=1) - 1
    best = np.argmax(np.where(np.cumsum(falls, axis=1) | np.isnan(masses), -np.inf, masses), axis=1)
    return np.where(falls.any(axis=1), steps[np.arange(d), best], 1)


def metropolis(
    logp: OnRows, x: Floats, moves: Iterable[Floats], rng: np.random.Generator
) -> Floats:
    """Random-walk Metropolis from each row of `x`: a step for each layer of symmetric `moves`."""
    x, current = x.copy(), np.array(logp(x))
    for move in moves:
        proposed = logp(x + move)
        accepted = (proposed < np.inf) & (proposed - current > -rng.exponential(size=len(x)))
        x[accepted], current[accepted] = (x + move)[accepted], proposed[accepted]
    return x


def sampled_axes(
    logp: OnRows, x: Floats, axes: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A centre and axes by adaptive Metropolis from `x`, for a wall or a kink has no Hessian."""
    walkers = np.tile(x, (_WALKERS, 1))
    for _ in range(_ROUNDS):
        lengths = np.exp(rng.uniform(-3, 1.5, (_STEPS, _WALKERS, 1)))
        moves = lengths * rng.standard_normal((_STEPS, *walkers.shape)) @ axes.T
        walkers = metropolis(logp, walkers, moves, rng)
        offsets = walkers - walkers.mean(axis=0)
        # A little of the old axes keeps the new ones independent if no walker has moved.
        axes = np.linalg.qr(np.vstack([offsets / np.sqrt(_WALKERS), axes.T / 30]), mode="r").T
    # The mean of a curved support can lie outside it.
    nearest = np.argmin(np.linalg.norm(np.linalg.solve(axes, offsets.T), axis=0))
    centres = np.array([walkers.mean(axis=0), walkers[nearest]])
    return centres[logp(centres).argmax()], axes
