"""Many integrals over the line at once, by the trapezoid rule around each integrand's peak.

With z = peak + width × 3 sinh(t / 3) the rule converges geometrically on a smooth integrand,
whatever its tails (Trefethen and Weideman, 2014). Its error is the integrand's spectrum at the
frequency of the nodes, which is extrapolated from two lower frequencies.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.marginalised.sparsity import Flags, Integers
from bayescheck.validation.tolerances import EPSILON

# Of some rows, at z with axes for nodes, rows and integrals
type LogIntegrand = Callable[[Integers, Floats], Floats]

TOLERANCE = 1e-9  # of one integral
_BEND = 3.0
_FIRST_NODES = np.arange(-18, 19) / 3  # enough for a nearly Gaussian integrand
_MOST_NODES, _MOST_STEPS, _BLIND_STEPS = 700, 40, 8
_EDGE = 1e-12  # the last node's share of the mass
_FREQUENCIES = np.pi * np.array([[7 / 16], [7 / 8]])


def peaks(f: LogIntegrand, centre: Floats, width: Floats) -> tuple[Floats, Floats, Flags]:
    """Each integrand's peak and width, by parabolas from these, and whether it was found."""
    rows, found = np.arange(len(centre)), np.zeros(centre.shape, bool)
    centre, width, fits = centre.copy(), width.copy(), np.array([centre, width])
    top = f(rows, centre[None])[0]
    for step in range(_MOST_STEPS):
        z, s, middle = centre[rows], width[rows], top[rows]
        left, right = f(rows, np.array([z - s, z + s]))
        bend, between = 2 * middle - left - right, (middle >= left) & (middle >= right)
        between &= middle > -np.inf
        # Where the integrand is coarser than a float, there is no more to find.
        blurred = (s < 4 * EPSILON * abs(z)) | (abs(bend) < 16 * EPSILON * abs(middle) - 4)
        parabolic = between & (bend > 0.3) & (bend < 4)
        found[rows] |= parabolic | (between & blurred)
        vertex = np.where(bend > 0, (right - left) / (2 * bend), 8 * np.sign(right - left))
        fits[:, rows] = np.where(parabolic, [z + s * vertex, s / np.sqrt(bend)], [z, s])
        # One integrand that is nil wherever we look makes its whole row nil.
        nil = (middle == -np.inf).any(axis=1, keepdims=True) & (step > _BLIND_STEPS)
        done = found[rows] | nil
        if done.all():
            break
        leap = z + s * np.nan_to_num(vertex).clip(-1e4, 1e4)
        values = [middle, left, right, f(rows, leap[None])[0]]
        best = np.where(done, 0, np.argmax(values, axis=0))
        centre[rows], top[rows] = best.choose([z, z - s, z + s, leap]), best.choose(values)
        # Slower changes of width end a cycle at a steep wall.
        fitted = s * np.fmax(bend, 0).clip(1e-6, 1e6) ** (-0.5 if step < 6 else -1 / (2 + step % 5))
        onward = np.where(best == 3, abs(centre[rows] - z).clip(s, None), 2 * s)
        width[rows] = np.select([done, between, top[rows] == -np.inf], [s, fitted, 8 * s], onward)
        rows = rows[~done.all(axis=1)]
    return fits[0], fits[1], found


def aliasing(weights: Floats) -> Floats:
    """A generous estimate of the rule's error, from its terms along the first axis."""
    angles = _FREQUENCIES * np.arange(len(weights))
    low, high = np.hypot(*np.tensordot([np.cos(angles), np.sin(angles)], weights, 1))
    return high * np.fmin(high / low, 1)


@dataclass(frozen=True)
class Grid:
    """`logs` is each log integrand times dz/dt, at the nodes `t` along its first axis."""

    rows: Integers
    centre: Floats
    width: Floats
    t: Floats
    logs: Floats

    @classmethod
    def on(cls, f: LogIntegrand, t: Floats, centre: Floats, width: Floats) -> "Grid":
        bare = cls(np.arange(len(centre)), centre, width, t, np.empty(0))
        return replace(bare, logs=bare._logs_at(f, t))

    @property
    def step(self) -> float:
        return float(self.t[1] - self.t[0])

    def z(self, t: Floats) -> Floats:
        return self.centre + self.width * (_BEND * np.sinh(t / _BEND))

    def place(self, z: Floats) -> Floats:
        return _BEND * np.arcsinh((z - self.centre) / (_BEND * self.width))

    def spacing(self, t: Floats) -> Floats:
        return self.step * self.width * np.cosh(t / _BEND)

    @cached_property
    def _normalised(self) -> tuple[Floats, Floats]:
        top = np.nan_to_num(self.logs.max(axis=0), neginf=0)
        total = (masses := np.exp(self.logs - top)).sum(axis=0)
        masses /= np.maximum(total, 1)  # which is less only if they are all zero
        return top + np.log(self.step * total), masses

    @property
    def log_integral(self) -> Floats:
        return self._normalised[0]

    @property
    def weights(self) -> Floats:
        return self._normalised[1]

    @cached_property
    def noise(self) -> Floats:
        return 16 * EPSILON * (abs(self.centre) / self.width + abs(self.log_integral))

    @cached_property
    def cut_error(self) -> Floats:
        return self.weights[[0, -1]].sum(axis=0) / self.step

    @cached_property
    def step_error(self) -> Floats:
        return aliasing(self.weights)

    def take(self, chosen: Flags) -> "Grid":
        parts = self.rows[chosen], self.centre[chosen], self.width[chosen]
        return Grid(*parts, self.t, self.logs[:, chosen])

    def _logs_at(self, f: LogIntegrand, t: Floats) -> Floats:
        nodes = t[:, None, None]
        return f(self.rows, self.z(nodes)) + np.log(self.width) + np.log(np.cosh(nodes / _BEND))

    def with_nodes(self, f: LogIntegrand, t: Floats) -> "Grid":
        order = np.argsort(every := np.append(self.t, t))
        logs = np.concatenate([self.logs, self._logs_at(f, t)])
        return replace(self, t=every[order], logs=logs[order])

    def halved(self, f: LogIntegrand) -> "Grid":
        return self.with_nodes(f, self.t[1:] - self.step / 2)

    def widened(self, f: LogIntegrand) -> "Grid":
        further = self.t[-1] + self.step * np.arange(1, len(self.t) // 5 + 1)
        return self.with_nodes(f, np.append(-further, further))


def grids(f: LogIntegrand, centre: Floats, width: Floats, floor: Floats) -> Iterator[Grid]:
    """Grids that share out the rows, each as wide and as fine as its rows need.

    A row whose log integrals add up to less than its `floor` needs no more than the first.
    """
    pending = [Grid.on(f, _FIRST_NODES, centre, width)]
    while pending:
        grid = pending.pop()
        may_grow = (len(grid.t) < _MOST_NODES) & (grid.log_integral.sum(axis=1) > floor[grid.rows])
        narrow = may_grow & (grid.cut_error > _EDGE + grid.noise).any(axis=1)
        coarse = may_grow & ~narrow & (grid.step_error > TOLERANCE + grid.noise).any(axis=1)
        if narrow.any():
            pending.append(grid.take(narrow).widened(f))
        if coarse.any():
            pending.append(grid.take(coarse).halved(f))
        if (settled := ~(narrow | coarse)).any():
            yield grid if settled.all() else grid.take(settled)
