"""A chart for each number of a model, found by seeing how the numbers follow the coordinates."""

from dataclasses import replace
from itertools import product

import numpy as np
from pymc.logprob.transforms import SimplexTransform

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.density import Density
from bayescheck.validation.density.peaks import Peak
from bayescheck.validation.quadrature.charts import FARTHEST, Chart, Frame, Link, Solved

type Number = tuple[str, int]  # a variable's name and the flat index of one of its elements


class Atlas:
    """`charts` has None for a number that is constant, or that no coordinate moves one way."""

    def __init__(self, density: Density, peak: Peak, states: Floats) -> None:
        self._density, self._peak = density, peak
        names = [name for name in density.variables if name not in density.discrete]
        ends = np.cumsum([density.sizes[name] for name in names])
        self._columns = {
            n: range(e - density.sizes[n], e) for n, e in zip(names, ends, strict=True)
        }
        transforms = {n: density.model.rvs_to_transforms.get(density.variables[n]) for n in names}
        self._simplices = [n for n in names if isinstance(transforms[n], SimplexTransform)]

        # Each corner of a cube at three distances, in up to eight of the discrete states.
        d, states = density.dimension, states[np.linspace(0, len(states) - 1, 8).astype(int)]
        self._corners = np.array([*product([0.0, -1, 1], repeat=d)])
        near = self._corners * np.sqrt([0.3, 0.7, 1.9][:d])
        self._z = np.array([near, FARTHEST / 2 * self._corners, FARTHEST * self._corners])
        z = np.tile(self._z.reshape(-1, d), (len(states), 1))
        point = density.constrain(z, np.repeat(states, len(z) // len(states), axis=0))
        self._values = {n: point[n].reshape(len(states), *self._z.shape[:2], -1) for n in names}

        numbers = [(n, i) for n in names for i in range(self._values[n].shape[-1])]
        self._links = {number: self._link(number) for number in numbers}
        self._aligned = {n: found for n in numbers if (found := self._alignment(n))}
        signs = dict(self._aligned.values())
        self._frame = Frame(
            signs=tuple(signs.get(column, 1) for column in range(d)),
            transformed=tuple(self._saturates(n, c) for n in names for c in self._columns[n]),
            sticks=self._sticks(None),
        )
        self.charts = {number: self._chart(number) for number in numbers}

    def plain_chart(self) -> Chart:
        return self._starting_with(0, self._frame, Link())

    def _link(self, number: Number) -> Link:
        """A bound is an extreme value that stays put between the two far distances."""
        name, element = number
        if name in self._simplices:
            return Link(0, 1)
        far = self._values[name][:, 1:, :, element]
        extremes = np.array([np.nanmin(far, axis=(0, 2)), np.nanmax(far, axis=(0, 2))])
        extremes[abs(extremes) < 1e-30] = 0
        return Link(*np.where(extremes[:, 0] == extremes[:, 1], extremes[:, 1], [-np.inf, np.inf]))

    def _alignment(self, number: Number) -> tuple[int, int] | None:
        """The column and sign of the coordinate that the link alone takes to this number."""
        name, element = number
        if name in self._simplices or not np.ptp(self._values[name][..., element]):
            return None
        for column, sign in product(self._columns[name], (1, -1)):
            expected = self._links[number].value(sign * self._z[..., column])
            if np.allclose(self._values[name][..., element], expected, rtol=1e-12, atol=1e-30):
                return column, sign
        return None

    def _saturates(self, name: str, column: int) -> bool:
        """Whether a coordinate stops mattering far out on one side, as a logarithm does."""
        on_axis = (self._corners[:, column] != 0) & (abs(self._corners).sum(axis=1) == 1)
        moves = abs(np.diff(self._values[name][0, 1:][:, on_axis], axis=0))
        return bool((moves.max(axis=-1) < 1e-20).any())

    def _sticks(self, first: Number | None) -> tuple[tuple[tuple[int, ...], tuple[int, ...]], ...]:
        sticks = []
        for name in self._simplices:
            parts = self._density.shapes[name][-1]
            for row, columns in enumerate(np.reshape(self._columns[name], (-1, parts - 1))):
                leads = [(name, row * parts + part) == first for part in range(parts)]
                sticks.append((tuple(columns), tuple(np.roll(range(parts), -np.argmax(leads)))))
        return tuple(sticks)

    def _chart(self, number: Number) -> Chart | None:
        (name, element), link = number, self._links[number]
        if link.lower == link.upper:
            return None
        if number in self._aligned:
            return self._starting_with(self._aligned[number][0], self._frame, link)
        if name in self._simplices:
            parts = self._density.shapes[name][-1]
            column = self._columns[name][element // parts * (parts - 1)]
            return self._starting_with(
                column, replace(self._frame, sticks=self._sticks(number)), link
            )
        for column in reversed(self._columns[name]):
            sd = float(np.linalg.norm(self._peak.axes[column]))
            z = np.tile(self._peak.centre, (41, 1))
            z[:, column] += np.sinh(np.linspace(-1, 1, 41) * np.arcsinh(20 + abs(z[0, column])))
            values = self._density.constrain(z, self._peak.state)[name].reshape(len(z), -1)
            rises = np.diff(values[:, element])
            if rises.any() and ((rises >= 0).all() or (rises <= 0).all()):
                step = 1e-3 * (1 if self._frame.transformed[column] else sd)
                frame = Solved(self._frame, self._density, name, element, link, column, step)
                return self._starting_with(column, frame, link)
        return None

    def _starting_with(self, column: int, frame: Frame | Solved, link: Link) -> Chart:
        return Chart(frame, tuple(np.roll(range(self._density.dimension), -column)), link)
