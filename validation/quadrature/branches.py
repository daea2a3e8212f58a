"""Holding each order of integration to the places where the other orders found mass.

A line can cross a curved ridge twice, as at a = ±√b, and see only one branch. No error estimate of
its own can show that. In another order the two branches lie on separate lines.
"""

from collections.abc import Sequence

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.quadrature.nested import NestedIntegral
from bayescheck.validation.quadrature.panels import log_sum

_MOST_BRANCHES = 4
_ROUGH = 1e-4  # a tolerance that is enough to see where a line has its panels
_CHECKED = {2: [32], 3: [5, 256]}  # places, by dimensions and level: a middle line is dear


def learn_branches(nested: NestedIntegral, others: Sequence[NestedIntegral]) -> bool:
    """Whether its lines miss mass that the `others` found. If so, they look there from now on."""
    found = [_peaks(other, nested) for other in others if other.found[-1]]
    learnt = False
    for level in reversed(range(1, len(nested.axes) if found else 0)):
        places = np.vstack(found)[:, : nested.width + level + 1]
        most = _CHECKED[len(nested.axes)][level - 1]
        for _ in range(_MOST_BRANCHES):
            if not len(missed := _missed(nested, places, most)):
                break
            nested.guides[level].append(missed)
            learnt = True
    return learnt


def _peaks(finder: NestedIntegral, nested: NestedIntegral) -> Floats:
    """Those of the innermost lines of `finder` that may matter, in the coordinates of `nested`."""
    rows = np.vstack(finder.found[-1])
    rows = rows[rows[:, -1] >= rows[:, -1].max() + 2 * np.log(finder.effort.tolerance)]
    state, y = np.hsplit(np.column_stack([rows[:, :-4], rows[:, -2]]), [finder.width])
    y = nested.coordinates.from_z(finder.coordinates.to_z(y, state)[0], state)
    lower, upper = np.transpose([axis.ends for axis in nested.axes])
    return np.column_stack([state, y])[((lower < y) & (y < upper)).all(axis=1)]


def _strays(nested: NestedIntegral, places: Floats, most: int) -> Floats:
    """Up to `most` places to each side of their line's first panels, from one end to the other."""
    if not len(places):
        return places
    places = places[np.argsort(places[:, nested.width])]
    first = nested.breaks(places[:, :-1])
    sides = places[places[:, -1] < first[:, 0]], places[places[:, -1] > first[:, -1]]
    return np.vstack([s[np.linspace(0, len(s) - 1, min(len(s), most), dtype=int)] for s in sides])


def _missed(nested: NestedIntegral, places: Floats, most: int) -> Floats:
    """Of a sample of `places`, those at which a break adds mass to the line through them."""
    if not len(places := _strays(nested, places, most)):
        return places
    # Roughly at first: far out in a tail, full accuracy would be a long fight with rounding.
    panels = nested.along(places[:, :-1], np.maximum(nested.exact, [-np.inf, _ROUGH])).panels
    own = places[panels.line, -1]
    seen = panels.line[(panels.lower <= own) & (own <= panels.upper)]
    if not len(rows := np.setdiff1d(range(len(places)), seen)):
        return places[rows]
    lines = nested.along(places[rows, :-1], nested.exact)
    again = nested.along(places[rows, :-1], nested.exact, places[rows, -1])
    bound = log_sum(np.array([lines.log_mass, lines.log_error, again.log_error]), 0)
    return places[rows[again.log_mass > bound + nested.effort.tolerance]]
