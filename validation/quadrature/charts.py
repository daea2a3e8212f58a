"""Coordinates in which a chosen number of the model comes first.

Integrating out the rest then leaves that number's marginal density, as a function of one variable.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import expit, log_expit

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.density import Density
from bayescheck.validation.quadrature.panels import log_sum

FARTHEST = 300.0  # for a transformed coordinate: the square of exp(300) is still a double


@dataclass(frozen=True)
class Link:
    """The rising map from the real line onto (lower, upper): logistic, exponential or identity."""

    lower: float = -np.inf
    upper: float = np.inf

    @property
    def bounded(self) -> tuple[bool, bool]:
        return bool(self.lower > -np.inf), bool(self.upper < np.inf)

    def value(self, y: Floats) -> Floats:
        match self.bounded:
            case True, True:
                inside = (self.upper - self.lower) * expit(-abs(y))
                return np.where(y < 0, self.lower + inside, self.upper - inside)
            case True, False:
                return self.lower + np.exp(y)
            case False, True:
                return self.upper - np.exp(-y)
        return y

    def coordinate(self, x: Floats) -> Floats:
        """The inverse of `value`: infinite at a bound and beyond it."""
        if not any(self.bounded):
            return x
        above, below = np.log(np.maximum([x - self.lower, self.upper - x], 0))
        return np.where(self.bounded[0], above, 0) - np.where(self.bounded[1], below, 0)

    def log_slope(self, y: Floats) -> Floats:
        if all(self.bounded):
            return np.log(self.upper - self.lower) + log_expit(y) + log_expit(-y)
        return y * (self.bounded[0] - self.bounded[1])


@dataclass(frozen=True)
class Frame:
    """PyMC's coordinates, some with their sign changed and each simplex as a broken stick.

    A stick is its columns, and the order in which its parts break off.
    """

    signs: tuple[float, ...]
    transformed: tuple[bool, ...]
    sticks: tuple[tuple[tuple[int, ...], tuple[int, ...]], ...]

    def to_z(self, y: Floats, state: Floats) -> tuple[Floats, Floats]:
        """`z`, and the log of the Jacobian."""
        z = y * self.signs
        for columns, order in self.sticks:
            logs = np.zeros((len(y), len(order)))
            for k in reversed(range(len(columns))):
                logs[:, order[k]] = y[:, columns[k]] + log_sum(logs[:, order[k + 1 :]])
            z[:, columns] = (logs - logs.mean(axis=1, keepdims=True))[:, :-1]
        return z, np.full(len(y), -sum(np.log(len(order)) for _, order in self.sticks))

    def from_z(self, z: Floats, state: Floats) -> Floats:
        y = z * self.signs
        for columns, order in self.sticks:
            logs = np.column_stack([z[:, columns], -z[:, columns].sum(axis=1)])
            for k, column in enumerate(columns):
                y[:, column] = logs[:, order[k]] - log_sum(logs[:, order[k + 1 :]])
        return y


@dataclass(frozen=True)
class Solved:
    """A frame with one coordinate traded for a number that depends on several.

    The second of two ordered values is such a number. The traded coordinate is found as a root.
    """

    base: Frame
    density: Density = field(repr=False)
    name: str
    element: int
    link: Link
    pivot: int
    step: float

    @property
    def transformed(self) -> tuple[bool, ...]:
        others = enumerate(self.base.transformed)
        return tuple(any(self.link.bounded) if k == self.pivot else was for k, was in others)

    def to_z(self, y: Floats, state: Floats) -> tuple[Floats, Floats]:
        def coordinate(pivot: Floats, rows: Floats) -> Floats:
            base = y[rows.astype(int)]
            base[:, self.pivot] = pivot
            return self._coordinate(self.base.to_z(base, state)[0], state[rows.astype(int)])

        def miss(u: Floats, rows: Floats) -> Floats:
            target = y[rows.astype(int), self.pivot]
            return np.arcsinh(np.clip(coordinate(np.sinh(u), rows) - target, -1e300, 1e300))

        rows = np.arange(len(y), dtype=float)
        reach = np.arcsinh(FARTHEST) if self.base.transformed[self.pivot] else FARTHEST
        root = find_root(
            miss, (-reach, reach), args=(rows,), tolerances={"xatol": 1e-14, "fatol": 1e-13}
        )
        base = y.copy()
        base[:, self.pivot] = pivot = np.where(root.success, np.sinh(root.x), np.nan)
        step = np.maximum(self.step, 1e-6 * abs(pivot))
        near, far = (
            coordinate(pivot + h, rows) - coordinate(pivot - h, rows) for h in (step, 2 * step)
        )
        slope = abs(8 * near - far) / (12 * step)
        z, log_jacobian = self.base.to_z(base, state)
        return z, np.where(slope > 0, log_jacobian - np.log(slope), -np.inf)

    def from_z(self, z: Floats, state: Floats) -> Floats:
        y = self.base.from_z(z, state)
        y[:, self.pivot] = self._coordinate(z, state)
        return y

    def _coordinate(self, z: Floats, state: Floats) -> Floats:
        values = self.density.constrain(z, state)[self.name]
        return self.link.coordinate(values.reshape(len(z), -1)[:, self.element])


@dataclass(frozen=True)
class Chart:
    """A frame's coordinates in `order`. `link` takes the first of them to the chosen number."""

    frame: Frame | Solved
    order: tuple[int, ...]
    link: Link

    def to_z(self, y: Floats, state: Floats) -> tuple[Floats, Floats]:
        return self.frame.to_z(y[:, np.argsort(self.order)], state)

    def from_z(self, z: Floats, state: Floats) -> Floats:
        return self.frame.from_z(z, state)[:, self.order]
