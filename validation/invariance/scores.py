"""What is compared before and after the steps: scores from −1 to 1, fixed before the test begins.

Values and log densities are scored by their place among separate draws from the model, so heavy
tails do not matter. The score is a continuous function, so neither does rounding among ties.
"""

from dataclasses import dataclass
from enum import IntEnum
from math import prod

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import costs, points
from bayescheck.validation.calibration.quantities import likelihoods
from bayescheck.validation.invariance.offsets import has_offsets, offsets
from bayescheck.validation.model.density import Density

_MOST_WATCHED = 8  # elements of a variable that get an offset, and are tested in pairs
_MOST_PAIRED = 150
_KNOTS = np.linspace(0, 1, 13)


class Kind(IntEnum):
    """In the order in which they point to a slip."""

    SUPPORT = 0
    OFFSET = 1
    VALUE = 2
    DEPENDENCE = 3
    DENSITY = 4


@dataclass(frozen=True)
class Column:
    kind: Kind
    name: str  # of a variable or a likelihood
    label: str


class Scores:
    """`columns` begins with every element's value. `paired` indexes those tested in pairs."""

    def __init__(self, density: Density, pilot: Point) -> None:
        self._density, self._likelihoods = density, likelihoods(density)
        shapes, owners = density.shapes, points.owners(density.shapes).tolist()
        most = costs.affordable(costs.OFFSETS, density.size * len(shapes), 2, _MOST_WATCHED)
        self._first = dict(zip(shapes, np.cumsum([0, *map(prod, shapes.values())]), strict=False))
        self._watched = {
            name: np.linspace(0, prod(shape) - 1, min(most, prod(shape)), dtype=int)
            for name, shape in shapes.items()
            if prod(shape)
        }
        self._with_offsets = [name for name in self._watched if has_offsets(density, name)]
        self._positive = {name for name in shapes if (pilot[name] > 0).all()}

        values = [*map(Column, [Kind.VALUE] * len(owners), owners, density.labels)]
        densities = [Column(Kind.DENSITY, n, f"the log prior of {n}") for n in shapes]
        densities += [
            Column(Kind.DENSITY, n, "the " + n.replace("_", " ", 1)) for n in self._likelihoods
        ]
        self.offset_elements = self._places(self._with_offsets)
        self.columns = [
            *values,
            *densities,
            *(Column(Kind.OFFSET, values[i].name, values[i].label) for i in self.offset_elements),
            *(Column(Kind.SUPPORT, name, name) for name in [*shapes, ""]),
        ]
        self.offset_columns = len(values) + len(densities) + np.arange(len(self.offset_elements))
        others = range(len(values), len(self.columns) - len(shapes) - 1)
        paired = np.array([*self._places([*self._watched]), *others])
        self.paired = paired[
            np.linspace(0, len(paired) - 1, min(len(paired), _MOST_PAIRED), dtype=int)
        ]
        self._scales = [*map(_scale, self._raw(pilot, density.terms_with_data(pilot)).T)]

    def __call__(self, rows: Point) -> tuple[Floats, Floats]:
        """Each row's scores; and the conditional variance of each element with an offset."""
        density = self._density
        terms = density.terms_with_data(rows)
        logp = np.sum([*terms.values()], axis=0)
        raw = self._raw(rows, terms).T
        shares = [np.interp(x, *scale) for x, scale in zip(raw, self._scales, strict=True)]
        local = [
            offsets(density, rows, logp, name, self._watched[name], name in self._positive)
            for name in self._with_offsets
        ]
        outside = [~np.isfinite(term) for term in (*(terms[n] for n in density.shapes), logp)]
        scores = 2 * np.column_stack([*shares, *(share for share, _ in local), *outside]) - 1
        return np.nan_to_num(scores), np.hstack(
            [scores[:, :0], *(variance for _, variance in local)]
        )

    def _places(self, names: list[str]) -> list[int]:
        return [int(self._first[name] + i) for name in names for i in self._watched[name]]

    def _raw(self, rows: Point, terms: Point) -> Floats:
        densities = [terms[name] for name in self._density.shapes]
        densities += [np.sum([terms[n] for n in names], 0) for names in self._likelihoods.values()]
        values = points.flatten(rows, self._density.shapes)
        return np.fmax(np.column_stack([values, *densities]), -np.inf)


def _scale(draws: Floats) -> tuple[Floats, Floats]:
    """Knots of a piecewise linear CDF. Those that rounding could confuse are merged."""
    knots = np.sort(draws)[np.rint(_KNOTS * (len(draws) - 1)).astype(int)]
    apart = np.diff(knots) > 1e-12 + 1e-9 * abs(knots[1:])
    groups = np.append(0, apart.cumsum())
    return knots[np.append(True, apart)], np.bincount(groups, _KNOTS) / np.bincount(groups)
