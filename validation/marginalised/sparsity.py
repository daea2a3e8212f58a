"""Sparse dependence found by group testing, and sparse Jacobians by colouring.

Columns that share no row are probed together (Curtis, Powell and Reid, 1974), so the number of
evaluations follows the fullest row and not the number of columns.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points

type Integers = NDArray[np.intp]
type Flags = NDArray[np.bool_]

ELEMENTS_AT_ONCE = 2**20
_PARTS = 8  # into which a group of columns is split
_STEP = 2.0**80  # so long that the offset of an affine map costs its slopes no digit
_MISFIT = 1e-9


def chunks(count: int, each: float) -> Iterator[slice]:
    """Slices of `count` items that take `each` elements of memory."""
    step = max(1, int(ELEMENTS_AT_ONCE // max(each, 1)))
    return (slice(start, start + step) for start in range(0, count, step))


def parts(point: Point, each: float) -> Iterator[Point]:
    """The same for the rows of a point. There is always one part."""
    return (points.take(point, rows) for rows in chunks(max(points.count(point), 1), each))


def incidence(rows: Integers, columns: Integers, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)


def summing(groups: Integers, count: int) -> sparse.csr_array:
    """The matrix that adds up the items of each group."""
    return incidence(groups, np.arange(len(groups)), (count, len(groups)))


def colouring(pattern: sparse.csr_array) -> Integers:
    """A colour for each column, such that no row has two entries of one colour."""
    fullest, count = np.diff(pattern.indptr).max(initial=0), pattern.shape[1]
    if fullest <= 1 or 2 * fullest > count:
        return np.arange(count) * (fullest > 1)
    meets, colours = (pattern.T @ pattern).tocsr(), np.full(count, -1)
    for j in range(count):
        taken = set(colours[meets.indices[meets.indptr[j] : meets.indptr[j + 1]]].tolist())
        colours[j] = next(colour for colour in range(count) if colour not in taken)
    return colours


def dependence(changes: Callable[[Flags], Flags], height: int, width: int) -> sparse.csr_array:
    """Which of `height` outputs depend on which of `width` inputs.

    `changes` takes rows of flags for the inputs to move, and flags the outputs that then change.
    """
    rows, groups, span = np.arange(height), np.zeros(height, int), width
    columns = np.arange(width)
    spans = [_PARTS**k for k in range(12) if _PARTS**k < max(width / 2, 2)]
    for finer in reversed(spans):
        parts = -(-span // finer)
        colours = colouring(incidence(rows, groups, (height, -(-width // span))))
        probes = colours[columns // span] * parts + columns % span // finer
        tests = np.arange((colours.max() + 1) * parts)
        moved = (tests[some, None] == probes for some in chunks(len(tests), 4 * (height + width)))
        changed = np.vstack([*map(changes, moved)])
        found, part = changed[
            colours[groups, None] * parts + np.arange(parts), rows[:, None]
        ].nonzero()
        rows, groups, span = rows[found], groups[found] * parts + part, finer
        real = groups * span < width
        rows, groups = rows[real], groups[real]
    return incidence(rows, groups, (height, width))


class AffineMap:
    """x ↦ A x + b, where the sparse A and b depend on a point.

    `values(point, x)` has axes for the rows of `point`, the rows of `x` and the outputs. The
    entries of [A b] are at `rows` and `columns`. A point at which A has more adds them.
    """

    def __init__(self, values: Callable[[Point, Floats], Floats], width: int, point: Point) -> None:
        self._values, self.width = values, width
        self._generic = np.random.default_rng(0).uniform(1, 2, width)
        self.height = values(points.take(point, [0]), np.zeros((1, width))).shape[-1]
        self._pattern = sparse.csr_array((self.height, width))
        self._learn(point)

    def _learn(self, point: Point) -> None:
        def changes(moved: Flags) -> Flags:
            x = _STEP * np.vstack([np.zeros(self.width), moved * self._generic])
            values = self._values(point, x)
            return (abs(values[:, 1:] - values[:, :1]) > 0).any(axis=0)

        pattern = self._pattern + dependence(changes, self.height, self.width)
        self._colours = colouring(pattern)
        self._is_full = self._colours.max() + 1 == self.width
        if self._is_full:
            pattern = sparse.csr_array(np.ones(pattern.shape))
        self._pattern, (self._i, self._j) = pattern, pattern.nonzero()
        self.rows = np.append(self._i, np.arange(self.height))
        self.columns = np.append(self._j, np.full(self.height, self.width))
        colours = np.arange(self._colours.max() + 1)[:, None] == self._colours
        check = [] if self._is_full else [self._generic]
        self._probes = _STEP * np.vstack([np.zeros(self.width), colours, *check])
        self._product = summing(self._i, self.height) * self._generic[self._j]

    @property
    def size(self) -> int:
        return len(self._probes) * max(self.height, self.width)

    def entries(self, point: Point, may_learn: bool = True) -> Floats:
        """A row for each entry, and a column for each row of `point`."""
        values = np.ascontiguousarray(self._values(point, self._probes).transpose(1, 2, 0))
        offset, slopes = values[0], (values[1:] - values[0]) / _STEP
        entries = slopes[self._colours[self._j], self._i]
        if may_learn and not self._is_full:
            room = _MISFIT * (self._product @ abs(entries) + abs(offset) / _STEP)
            missed = np.flatnonzero((abs(self._product @ entries - slopes[-1]) > room).any(axis=0))
            if len(missed):
                self._learn(points.take(point, missed))
                return self.entries(point, may_learn=False)
        return np.vstack([entries, offset])
