"""What is compared before and after the steps: scores from −1 to 1, fixed before the test begins.

Values and log densities are scored by their place among separate draws from the model, so heavy
tails do not matter. The score is a continuous function, so neither does rounding among ties.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import costs, points
from bayescheck.validation.calibration.quantities import likelihoods
from bayescheck.validation.invariance.offsets import Local, Offsets, spread_over
from bayescheck.validation.model.density import Density

_MOST_WATCHED = 8  # elements of a variable that get an offset, and are tested in pairs
_MOST_PAIRED = 150
_FURTHEST = 4.0  # a cap on half a squared move in sds, which is about 1 for a fresh draw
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


class PairedScores(NamedTuple):
    """Scores by row and column; and by column, sums whose ratio says how far the score mixed.

    That ratio is about one minus its correlation across the steps.
    """

    before: Floats
    after: Floats
    travelled: Floats
    if_independent: Floats


class Scores:
    """`columns` begins with every element's value, and ends with whether the state has no density.

    `paired` indexes the columns that are tested in pairs.
    """

    def __init__(self, density: Density, pilot: Point) -> None:
        self._density, self._likelihoods, shapes = density, likelihoods(density), density.shapes
        most = costs.affordable(costs.OFFSETS, density.size * len(shapes), 2, _MOST_WATCHED)
        smooth = [n for n, size in density.sizes.items() if size and n not in density.point_masses]
        self._offsets = [Offsets(density, name, pilot, most) for name in smooth]
        self._scales = [*map(_scale, self._raw(pilot, density.terms_with_data(pilot)).T)]

        self._owners = owners = points.owners(shapes)
        values = [Column(Kind.VALUE, *c) for c in zip(owners.tolist(), density.labels, strict=True)]
        derived = [
            *(Column(Kind.DENSITY, name, f"the log prior of {name}") for name in shapes),
            *(Column(Kind.DENSITY, n, "the " + n.replace("_", " ", 1)) for n in self._likelihoods),
            *(Column(Kind.OFFSET, o.name, label) for o in self._offsets for label in o.labels),
        ]
        self.columns = values + derived + [Column(Kind.SUPPORT, n, n) for n in [*shapes, ""]]
        elements = (np.flatnonzero(owners == name) for name in shapes)
        watched = [places[spread_over(len(places), most)] for places in elements]
        paired = np.concatenate([*watched, len(values) + np.arange(len(derived))])
        self.paired = paired[spread_over(len(paired), _MOST_PAIRED)]

    def compare(self, starts: Point, ends: Point) -> PairedScores:
        density, rows = self._density, points.join([starts, ends])
        terms = density.terms_with_data(rows)
        logp = np.sum([*terms.values()], axis=0)
        raw = self._raw(rows, terms).T
        shares = [np.interp(x, *scale) for x, scale in zip(raw, self._scales, strict=True)]
        local = [offsets(rows, logp) for offsets in self._offsets]
        outside = [~np.isfinite(term) for term in (*(terms[n] for n in density.shapes), logp)]
        scores = 2 * np.vstack([*shares, *(seen.share for seen in local), *outside]).T - 1
        before, after = np.split(np.nan_to_num(scores), 2)

        return PairedScores(before, after, *self._mixing(after - before, local))

    def _mixing(self, changes: Floats, local: list[Local]) -> tuple[Floats, Floats]:
        """Independent scores differ by 2/3 in mean square, and draws by twice their variance."""
        travelled, first = 1.5 * (changes**2).sum(axis=0), len(self._scales)
        if_independent = np.full(len(travelled), float(len(changes)))
        for offsets, seen in zip(self._offsets, local, strict=True):
            values = np.flatnonzero(self._owners == offsets.name)
            own, first = slice(first, first + len(seen.share)), first + len(seen.share)
            (old, new), (variance, _) = np.hsplit(seen.position, 2), np.hsplit(seen.variance, 2)
            if self._density.holds_labels(offsets.name):
                # It may be all but certain, and rightly stay. So its own sd is no unit.
                travelled[own], travelled[values] = 0, np.count_nonzero(new - old) / 2
                if_independent[values] = np.nansum(variance)
            else:
                # An offset also changes when only the others move. And a value may have crossed
                # its whole posterior, and yet little of its prior.
                moves = np.nansum(np.minimum((new - old) ** 2 / 2 / variance, _FURTHEST), axis=1)
                travelled[own] = np.minimum(travelled[own], moves)
                travelled[values] = np.maximum(travelled[values], moves.min())
        return travelled, if_independent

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
