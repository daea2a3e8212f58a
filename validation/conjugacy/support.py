"""Where a log density ends, along each element."""

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.conjugacy.slice import EPSILON, Columns, Surface

_FAR = 1e40  # times the point's size. Even this far off, an end can decide if a mean is finite.
_SLIVER = 1e-12
_READINGS_AT_ONCE = 512


def support(surface: Surface, columns: Columns) -> tuple[Floats, Floats]:
    """The least and the greatest value that each element can take, the others being held."""
    return _end(surface, columns, -1), _end(surface, columns, 1)


def _end(surface: Surface, columns: Columns, side: int) -> Floats:
    """The usual ends are tried first: next to them a formula may fail by rounding alone."""
    x, rows = surface.origin[columns][:, None], np.arange(len(columns))
    usual = side * np.sort(side * np.array([0, 1, -np.pi, np.pi]))
    usual = usual[(side * (usual - x) >= 0).any(axis=0)]
    margin = side * (_SLIVER * abs(usual - x) + 4 * EPSILON * abs(usual))
    pairs = np.stack([usual - margin, usual + margin], axis=-1).reshape(len(x), -1)
    far = x + side * _FAR * (abs(x) + surface.scale[columns][:, None])
    marks = np.hstack([x, pairs, far])
    marks = np.where(side * (marks - x) > 0, marks, x)
    marks[:, :-1] = np.where(side * (marks - far) < 0, marks, far)[:, :-1]

    outside = surface.along(columns, marks) == -np.inf
    first = outside.argmax(axis=1)
    ends = np.full(len(x), side * np.inf)
    at_usual = (first > 0) & (first % 2 == 0)
    ends[at_usual] = usual[first[at_usual] // 2 - 1]
    if (between := first % 2 == 1).any():
        bracket = marks[rows, first - 1][between], marks[rows, first][between]
        ends[between] = _last_inside(surface, columns[between], *bracket)
    return ends


def _last_inside(surface: Surface, columns: Columns, inside: Floats, outside: Floats) -> Floats:
    """Narrow each bracket down to two neighbouring floats."""
    rows, cuts = np.arange(len(columns)), 1 + max(1, min(64, _READINGS_AT_ONCE // len(columns)))
    while (np.nextafter(inside, outside) != outside).any():
        marks = np.linspace(inside, outside, cuts + 1, axis=1)
        step = (abs(inside) + surface.scale[columns]) * np.sign(outside - inside)
        if (wide := abs(outside - inside) > 1e3 * abs(step)).any():  # the order of magnitude first
            steps = np.geomspace(step[wide], (outside - inside)[wide], cuts + 1, axis=1)
            marks[wide, 1:-1] = inside[wide, None] + steps[:, 1:-1]
        beyond = surface.along(columns, marks[:, 1:-1]) == -np.inf
        first = 1 + np.column_stack([beyond, np.ones(len(rows), bool)]).argmax(axis=1)
        if np.array_equal(marks[rows, first - 1], inside) and (marks[rows, first] == outside).all():
            break
        inside, outside = marks[rows, first - 1], marks[rows, first]
    return inside
