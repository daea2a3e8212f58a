"""Independent discrete elements, each summed over its own values.

Where those are unbounded, a geometric ladder of values shows how far the mass reaches. The sum runs
on until every rung beyond is lower than the one before, and negligible with all the values it
spans.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bayescheck.analytic.distributions import Categorical
from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.marginalised.block import NotRemovable
from bayescheck.validation.marginalised.elements import ElementBlock
from bayescheck.validation.marginalised.laws import ByRows
from bayescheck.validation.marginalised.sparsity import Integers, chunks
from bayescheck.validation.model.density import Density
from bayescheck.validation.quadrature.panels import log_sum

MOST_VALUES = 2**15
_LADDER = np.unique(np.append(0, np.round(2 ** np.arange(0, 30.5, 0.5))))
_NEGLIGIBLE = 1e-15  # a rung's share of the mass


class _Table(NamedTuple):
    rows: Integers
    values: Floats
    logp: Floats  # axes for values, rows and elements
    is_whole: bool


class DiscreteBlock(ElementBlock):
    how = "summed out element by element"

    def __init__(
        self, whole: Density, names: Sequence[str], terms: Sequence[str], trials: Point
    ) -> None:
        super().__init__(whole, names, terms, trials)
        self._span = self.lower.min(), self.upper.max()
        self._is_cut = self._span[1] - self._span[0] >= MOST_VALUES
        self._rungs = np.unique(np.append(-_LADDER, _LADDER).clip(*self._span))
        self.error = self._is_cut * self.count * len(self._rungs) * _NEGLIGIBLE
        lengths = np.diff(self._windows(self.near))
        if lengths.min() >= MOST_VALUES:
            raise NotRemovable(f"its mass is spread over more than {MOST_VALUES:,} values")
        typical = min(np.median(lengths) + 1, MOST_VALUES) + self._is_cut * len(self._rungs)
        self.size = int(self.width * typical)

    def _logp(self, point: Point, values: Floats) -> Floats:
        x = values[:, None, None] + np.zeros((points.count(point), self.count))
        inside = x.clip(self.lower, self.upper)
        return np.where(x == inside, self.each(point, inside), -np.inf)

    def _windows(self, point: Point) -> Floats:
        """The least and greatest value that is summed, for each row."""
        if not self._is_cut:
            return np.tile(self._span, (points.count(point), 1))
        rungs, logp = self._rungs, self._logp(point, self._rungs)
        spans = np.log(np.gradient(rungs))[:, None, None]
        matters = logp + spans > logp.max(axis=0) + np.log(_NEGLIGIBLE)
        # A peak between two rungs can be far above both.
        matters[1:] |= (logp[1:] > logp[:-1]) & (rungs[1:, None, None] > 0)
        matters[:-1] |= (logp[:-1] > logp[1:]) & (rungs[:-1, None, None] < 0)
        unseen = (logp == -np.inf).all(axis=0).any(axis=1)
        matters = matters.any(axis=2) | (unseen & (abs(rungs[:, None]) < MOST_VALUES / 4))
        last = len(rungs) - 1 - matters[::-1].argmax(axis=0)
        return rungs.take(np.column_stack([matters.argmax(axis=0) - 1, last + 1]), mode="clip")

    def _tables(self, point: Point) -> Iterator[_Table]:
        slices = chunks(points.count(point), self.count * len(self._rungs))
        windows = np.vstack([self._windows(points.take(point, rows)) for rows in slices])
        for lower, upper in np.unique(windows, axis=0):
            alike = np.flatnonzero((windows == [lower, upper]).all(axis=1))
            is_whole = upper - lower < MOST_VALUES
            values = np.arange(lower, upper + 1) if is_whole else self._rungs
            weights = np.log(np.gradient(values))[:, None, None] if not is_whole else 0
            for rows in (alike[some] for some in chunks(len(alike), self.count * len(values))):
                logp = self._logp(points.take(point, rows), values) + weights
                yield _Table(rows, values, logp, is_whole)

    def log_mass(self, point: Point) -> Floats:
        result = np.empty(points.count(point))
        for table in self._tables(point):
            result[table.rows] = log_sum(table.logp, axis=0).sum(axis=1)
        return result

    def rounding(self, point: Point) -> Floats:
        """It is infinite where the values are too many to sum."""
        result = np.empty(points.count(point))
        for rows, values, logp, is_whole in self._tables(point):
            likeliest = values[logp.argmax(axis=0)].clip(self.lower, self.upper)
            at = points.take(point, rows) | points.unflatten(likeliest, self.shapes)
            result[rows] = self.factors.rounding(at) if is_whole else np.inf
        return result

    def draw(self, point: Point, rng: np.random.Generator) -> Point:
        x = np.empty((points.count(point), self.count))
        for rows, values, logp, _ in self._tables(point):
            x[rows] = values[(logp + rng.gumbel(size=logp.shape)).argmax(axis=0)]
        return points.unflatten(x, self.shapes)

    def laws(self, point: Point, names: Sequence[str]) -> dict[str, Marginal]:
        tables = [
            (rows, values, np.moveaxis(logp - log_sum(logp, axis=0), 0, -1))
            for rows, values, logp, _ in self._tables(point)
        ]
        return {
            name: ByRows(
                [(r, Categorical(logp[:, self.columns(name).ravel()], v)) for r, v, logp in tables],
                self.shapes[name],
            )
            for name in names
            if name in self.names
        }
