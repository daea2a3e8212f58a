"""How far an element lies from the centre of its full conditional, in that conditional's sds.

The offset is −f′/√|f″|, where f is the log density along the element. For a Gaussian conditional it
is standard normal however vague the prior, so it shows errors that the prior's spread would hide.
For any other it is still a fixed function of the state and the data, which is all the test needs.
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.model.density import Density

_SIDES = np.array([-1, 1])[:, None, None]
_STEP = 1e-3  # relative, so that it never crosses zero
_FLAT = 1e-11  # a second difference below this is rounding
_DEEPEST = 30.0  # nats; stands in for a value that is impossible


class Local(NamedTuple):
    """By element and row; NaN where the conditional cannot be seen."""

    share: Floats  # Φ(offset)
    position: Floats
    variance: Floats  # of the position, under the conditional


def log_joint(density: Density, rows: Point) -> Floats:
    return np.sum([*density.terms_with_data(rows).values()], axis=0)


def spread_over(count: int, most: int) -> Any:
    """At `most` so many indices, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most), dtype=int)


class Offsets:
    """Of at `most` so many elements of one variable, which have these `labels`.

    A positive variable is taken on the log scale, where its conditional is nearer to a Gaussian.
    One whose elements cannot move alone, such as a covariance, is taken by its free coordinates.
    """

    def __init__(self, density: Density, name: str, pilot: Point, most: int) -> None:
        self._density, self.name, shape = density, name, density.shapes[name]
        self._is_tied = density.is_tied(name) and name not in density.simplices
        self._is_positive = bool((pilot[name] > 0).all()) and not self._is_tied
        if self._is_tied:
            labels = [f"free coordinate {i} of {name}" for i in range(density.sizes[name])]
        else:
            labels = density.coords.rows({name: shape})
        self._places = spread_over(len(labels), most)
        self.labels = [labels[i] for i in self._places]

    def __call__(self, rows: Point, logp: Floats) -> Local:
        density, name = self._density, self.name
        if self._is_tied:
            step, position, change = self._along_coordinates(rows)
        else:
            position = rows[name].reshape(len(logp), -1)[:, self._places].T
            along = self._along_counts if name in density.discrete else self._along_reals
            step, change = along(rows, position)
        down, up = change - logp
        if name in density.discrete:
            down, up = np.fmax([down, up], -_DEEPEST)
        if density.holds_labels(name):  # its mid-rank between its two neighbours
            below, here, above = special.softmax([down, np.zeros_like(up), up], axis=0)
            return Local(below + here / 2, position, below + above - (below - above) ** 2)
        slope, bend = (up - down) / 2, abs(down + up) + _FLAT
        # Both have the information as their mean, and an exponential law has only the slope.
        information = (bend + slope**2) / 2
        variance = np.where(information < np.inf, step**2 / information, np.nan)
        return Local(special.ndtr(-slope / np.sqrt(bend)), position, variance)

    # Each gives its step, and the log density on either side, by side, element and row.

    def _along_counts(self, rows: Point, values: Floats) -> tuple[Floats, Floats]:
        moved = values + _SIDES
        lower, upper = self._density.bounds(self.name)[:, self._places, None]
        allowed = (lower <= moved) & (moved <= upper)  # a label out of range is slow to evaluate
        there = self._with_elements(rows, np.where(allowed, moved, values))
        return np.ones(values.shape), np.where(allowed, there, -np.inf)

    def _along_reals(self, rows: Point, values: Floats) -> tuple[Floats, Floats]:
        step, log_factors = _STEP * abs(values), _STEP * _SIDES
        if self._is_positive:
            return step, self._with_elements(rows, values * np.exp(log_factors)) + log_factors
        return step, self._with_elements(rows, values + step * _SIDES)

    def _along_coordinates(self, rows: Point) -> tuple[Floats, Floats, Floats]:
        density = self._density
        z, state = density.unconstrain(rows)
        places = density.coordinates.index(self.name) + self._places
        position = z[:, places].T
        step = _STEP * abs(position)
        many = _put(z, places, position + step * _SIDES), _repeated(state, len(places))
        moved = {n: _repeated(x, len(places)) for n, x in rows.items()} | density.constrain(*many)
        there = (log_joint(density, moved) + density.log_jacobian(*many)).reshape(2, *step.shape)
        return step, position, there - density.log_jacobian(z, state)

    def _with_elements(self, rows: Point, moved: Floats) -> Floats:
        density, name, shape = self._density, self.name, self._density.shapes[self.name]
        values = _put(rows[name].reshape(-1, prod(shape)), self._places, moved).reshape(-1, *shape)
        if name in density.simplices:
            values /= values.sum(axis=-1, keepdims=True)
        others = points.take(rows, _repeated(np.arange(moved.shape[-1]), len(self._places)))
        return log_joint(density, others | {name: values}).reshape(moved.shape)


def _repeated(array: Any, elements: int) -> Any:
    return np.concatenate([array] * 2 * elements)


def _put(matrix: Floats, places: Any, moved: Floats) -> Floats:
    """A copy of `matrix` for each side and place, with that column alone replaced."""
    copies = _repeated(matrix, len(places)).reshape(*moved.shape, -1)
    for i, place in enumerate(places):
        copies[:, i, :, place] = moved[:, i]
    return copies.reshape(-1, matrix.shape[1])
