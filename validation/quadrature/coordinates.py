"""Changes of variables that make a chosen element of the model the first coordinate.

Integrating out the rest then leaves that element's marginal density, as a function of one variable.
An *element* is known by its column in `points.flatten`.
"""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import expit, log_expit

from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.search import Mode
from bayescheck.validation.quadrature.panels import log_sum

LARGEST_LOG = 300.0  # for a transformed coordinate: the square of exp(300) is still a double

type Stick = tuple[tuple[int, ...], tuple[int, ...]]  # its columns; the order its parts break off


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
    """PyMC's coordinates, some with their sign changed and each simplex as a broken stick."""

    signs: tuple[float, ...]
    transformed: tuple[bool, ...]
    sticks: tuple[Stick, ...]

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
    """A frame with one coordinate traded for an element that depends on several.

    The second of two ordered values is such an element. The traded coordinate is found as a root.
    """

    base: Frame
    density: LogDensity = field(repr=False)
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
        reach = np.arcsinh(LARGEST_LOG) if self.base.transformed[self.pivot] else LARGEST_LOG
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
        return self.link.coordinate(_elements(self.density, z, state)[:, self.element])


def _elements(density: LogDensity, z: Floats, state: Floats) -> Floats:
    return points.flatten(density.constrain(z, state), density.shapes)


@dataclass(frozen=True)
class Coordinates:
    """A frame's coordinates, rotated to begin with `first`, which `link` takes to the element."""

    frame: Frame | Solved
    first: int = 0
    link: Link = Link()

    def to_z(self, y: Floats, state: Floats) -> tuple[Floats, Floats]:
        return self.frame.to_z(np.roll(y, self.first, axis=1), state)

    def from_z(self, z: Floats, state: Floats) -> Floats:
        return np.roll(self.frame.from_z(z, state), -self.first, axis=1)


class CoordinateChooser:
    """Finds each element's coordinates, by evaluating the model's transforms on a grid.

    `by_element` has None for one that is constant, or that is monotone along no coordinate.
    """

    def __init__(self, density: LogDensity, mode: Mode, states: Floats) -> None:
        self._density, self._mode = density, mode
        # The variable that each element belongs to, and each coordinate.
        self._names = points.owners(density.shapes)
        self._owners = np.array(density.coordinates)
        # Each row of a simplex, as its coordinates and its elements.
        self._simplices: list[tuple[Any, Any]] = []
        for name in density.simplices:
            k = density.shapes[name][-1]
            columns, parts = (np.flatnonzero(x == name) for x in (self._owners, self._names))
            self._simplices += zip(columns.reshape(-1, k - 1), parts.reshape(-1, k), strict=True)

        # Each corner of a cube at three distances, in up to eight of the discrete states.
        d, states = density.dimension, states[np.linspace(0, len(states) - 1, 8).astype(int)]
        self._corners = np.array([*product([0.0, -1, 1], repeat=d)])
        near = self._corners * np.sqrt([0.3, 0.7, 1.9][:d])
        self._z = np.array([near, LARGEST_LOG / 2 * self._corners, LARGEST_LOG * self._corners])
        z = np.tile(self._z.reshape(-1, d), (len(states), 1))
        values = _elements(density, z, np.repeat(states, len(z) // len(states), axis=0))
        self._values = values.reshape(len(states), *self._z.shape[:2], -1)

        elements = np.flatnonzero(np.isin(self._names, self._owners)).tolist()
        self._links = {element: self._link(element) for element in elements}
        self._aligned = {n: found for n in elements if (found := self._alignment(n))}
        signs = dict(self._aligned.values())
        self.frame = Frame(
            signs=tuple(signs.get(column, 1) for column in range(d)),
            transformed=tuple(map(self._saturates, range(d))),
            sticks=self._sticks(None),
        )
        self.by_element = {element: self._coordinates(element) for element in elements}

    def _columns(self, element: int) -> list[int]:
        """The coordinates of the variable that it belongs to."""
        return np.flatnonzero(self._owners == self._names[element]).tolist()

    def _link(self, element: int) -> Link:
        """A bound is an extreme value that stays put between the two far distances."""
        if self._names[element] in self._density.simplices:
            return Link(0, 1)
        far = self._values[:, 1:, :, element]
        extremes = np.array([np.nanmin(far, axis=(0, 2)), np.nanmax(far, axis=(0, 2))])
        extremes[abs(extremes) < 1e-30] = 0
        return Link(*np.where(extremes[:, 0] == extremes[:, 1], extremes[:, 1], [-np.inf, np.inf]))

    def _alignment(self, element: int) -> tuple[int, int] | None:
        """The column and sign of the coordinate that the link alone takes to this element."""
        values = self._values[..., element]
        if self._names[element] in self._density.simplices or not np.ptp(values):
            return None
        for column, sign in product(self._columns(element), (1, -1)):
            expected = self._links[element].value(sign * self._z[..., column])
            if np.allclose(values, expected, rtol=1e-12, atol=1e-30):
                return column, sign
        return None

    def _saturates(self, column: int) -> bool:
        """Whether a coordinate stops mattering far out on one side, as a logarithm does."""
        on_axis = (self._corners[:, column] != 0) & (abs(self._corners).sum(axis=1) == 1)
        values = self._values[0, 1:][:, on_axis][..., self._names == self._owners[column]]
        return bool((abs(np.diff(values, axis=0)).max(axis=-1) < 1e-20).any())

    def _sticks(self, first: int | None) -> tuple[Stick, ...]:
        return tuple(
            (tuple(columns), tuple(np.roll(range(len(parts)), -np.argmax(parts == first))))
            for columns, parts in self._simplices
        )

    def _coordinates(self, element: int) -> Coordinates | None:
        link, mode = self._links[element], self._mode
        if link.lower == link.upper:
            return None
        if element in self._aligned:
            return Coordinates(self.frame, self._aligned[element][0], link)
        for columns, parts in self._simplices:
            if element in parts:
                frame = replace(self.frame, sticks=self._sticks(element))
                return Coordinates(frame, columns[0], link)
        for column in reversed(self._columns(element)):
            z = np.tile(mode.centre, (41, 1))
            z[:, column] += np.sinh(np.linspace(-1, 1, 41) * np.arcsinh(20 + abs(z[0, column])))
            rises = np.diff(_elements(self._density, z, mode.state)[:, element])
            if rises.any() and ((rises >= 0).all() or (rises <= 0).all()):
                step = 1e-3 * (1 if self.frame.transformed[column] else mode.scale[column])
                solved = Solved(self.frame, self._density, element, link, column, step)
                return Coordinates(solved, column, link)
        return None
