"""Independent continuous elements, such as a GLMM's intercepts, each integrated by `trapezoid`.

The search for each peak starts from the peak of its prior. Searches from other places confirm that
no second peak lies out of the grid's sight.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.marginalised.block import NEAR, NotRemovable
from bayescheck.validation.marginalised.elements import ElementBlock
from bayescheck.validation.marginalised.laws import ByRows, Interval, Tabulated, moments
from bayescheck.validation.marginalised.sparsity import Integers, chunks
from bayescheck.validation.marginalised.trapezoid import TOLERANCE, Grid, LogIntegrand, grids, peaks
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.factors import Factors
from bayescheck.validation.model.probes import Probe, through_one

_USUAL_NODES = 100
_HIGHEST = 50  # nats, that the log density of one continuous observation hardly passes
_FINEST = 1e-13  # a peak's width over its place
_WIDENINGS = 3
_STARTS = (-30, -3, -1, 1, 3, 30)  # in the prior's widths


class ScalarBlock(ElementBlock):
    how = "integrated out element by element"

    def __init__(
        self, whole: Density, names: Sequence[str], terms: Sequence[str], trials: Point
    ) -> None:
        super().__init__(whole, names, terms, trials)
        self._interval = Interval(self.lower, self.upper)
        self._priors = Factors(whole, [*whole.shapes], self.names)
        if sum(v.size for v in self._priors.elements(whole.start).values()) != self.count:
            raise NotRemovable("its prior is not a product over its elements")
        self._start = self._interval.place(points.flatten(whole.start, self.shapes))
        counted = [name for name, x in whole.data.items() if x.dtype.kind != "f"]
        sizes = {name: v.size for name, v in self.factors.elements(whole.start).items()}
        self._ceiling = _HIGHEST * sum(sizes[n] for n in sizes if n not in (*counted, *self.names))
        self.size, self.error = _USUAL_NODES * self.width, TOLERANCE * self.count
        self._confirm()

    def _integrand(self, point: Point, rows: Integers, z: Floats, prior: bool = False) -> Floats:
        at = points.take(point, rows), self._interval.at(z)
        identity = sparse.eye_array(self.count) if prior else None
        logp = self.shares(self._priors, identity, *at) if prior else self.each(*at)
        logp = np.fmax(logp + self._interval.log_stretch(z), -np.inf)
        return np.where(logp == np.inf, -np.inf, logp)  # a pole, reached only by underflow

    def _prior_peaks(self, point: Point) -> tuple[Floats, Floats]:
        start = np.repeat(self._start, points.count(point), axis=0)
        f = partial(self._integrand, point, prior=True)
        centre, width, found = peaks(f, start, np.ones(start.shape))
        return np.where(found, centre, start), np.where(found, width, 1)

    def _grids(self, point: Point, floor: Floats | float = -np.inf) -> Iterator[Grid]:
        every = np.arange(points.count(point))
        floor = np.broadcast_to(floor, every.shape)
        for rows in chunks(len(every), _USUAL_NODES * self.count):
            part = points.take(point, rows)
            f = partial(self._integrand, part)
            centre, width, _ = peaks(f, *self._prior_peaks(part))
            for grid in grids(f, centre, width, floor[rows]):
                yield replace(grid, rows=every[rows][grid.rows])

    def _confirm(self) -> None:
        f: LogIntegrand = partial(self._integrand, self.trials)
        centre, width = self._prior_peaks(self.trials)
        others = [peaks(f, centre + far * width, width / 8) for far in _STARTS]
        converged = np.zeros(len(centre), bool)
        for grid in self._grids(self.trials):
            clear = (grid.step_error + grid.cut_error + grid.noise < 100 * TOLERANCE).all(axis=1)
            converged[grid.rows] = clear | (grid.log_integral == -np.inf).any(axis=1)
            for places, widths, found in others:
                z, s = places[grid.rows], widths[grid.rows]
                t, log_mass = grid.place(z), f(grid.rows, z[None])[0] + np.log(s)
                seen = (abs(t) < grid.t[-1]) & (grid.spacing(t) < 2 * s)
                heavy = found[grid.rows] & (log_mass > grid.log_integral + np.log(TOLERANCE))
                if (heavy & ~seen)[clear].any():
                    raise NotRemovable("an element can have several peaks that lie far apart")
        if not converged[:NEAR].all():
            raise NotRemovable("an element's density has a kink, a wall or too heavy a tail")

    def log_mass(self, point: Point, floor: Floats | float = -np.inf) -> Floats:
        """It may be rough below `floor`, and is NaN where a peak is too narrow for the floats."""
        result = np.empty(points.count(point))
        least = np.broadcast_to(floor, result.shape)
        if len(lost := np.flatnonzero(least > self._ceiling)):  # so any low value will do
            start = np.tile(self._start, (1, len(lost), 1))
            result[lost] = self._integrand(point, lost, start)[0].sum(axis=1).clip(max=0)
        rows = np.flatnonzero(~(least > self._ceiling))
        for grid in self._grids(points.take(point, rows), least[rows]):
            blurred = (grid.width < _FINEST * abs(grid.centre)).any(axis=1)
            result[rows[grid.rows]] = np.where(blurred, np.nan, grid.log_integral.sum(axis=1))
        return result

    def rounding(self, point: Point) -> Floats:
        """With the error of any integral that missed its tolerance."""
        result, beside = np.empty(points.count(point)), np.empty((points.count(point), self.count))
        for grid in self._grids(point):
            errors = grid.step_error + grid.cut_error
            result[grid.rows] = np.where(errors > 2 * TOLERANCE, errors, 0).sum(axis=1)
            beside[grid.rows] = self._interval.at(grid.centre + grid.width / 2)
        return result + self.factors.rounding(point | points.unflatten(beside, self.shapes))

    def _tabulated(self, point: Point, grid: Grid, columns: Integers) -> Tabulated:
        def logpdf(x: Floats) -> Floats:
            values = np.repeat(self._interval.at(grid.centre)[None], len(x), axis=0)
            values[..., columns] = x.clip(self.lower[columns], self.upper[columns])
            return (self.each(points.take(point, grid.rows), values) - grid.log_integral)[
                ..., columns
            ]

        centre, width, logs = (a[..., columns] for a in (grid.centre, grid.width, grid.logs))
        interval = Interval(self.lower[columns], self.upper[columns])
        return Tabulated(Grid(grid.rows, centre, width, grid.t, logs), interval, logpdf)

    def _fine_grids(self, point: Point) -> Iterator[Grid]:
        """Interpolation needs twice the nodes that integration does, and moments a wider span."""
        f = partial(self._integrand, point)
        for grid in self._grids(point):
            for _ in range(_WIDENINGS):
                x = self._interval.at(grid.z(grid.t[:, None, None]))
                if not np.isfinite(moments(x, grid.weights)[1]).all():
                    grid = grid.widened(f)
            yield grid.halved(f)

    def draw(self, point: Point, rng: np.random.Generator) -> Point:
        x = np.empty((points.count(point), self.count))
        for grid in self._fine_grids(point):
            law = self._tabulated(point, grid, np.arange(self.count))
            x[grid.rows] = law.ppf(rng.random(grid.centre.shape))
        return points.unflatten(x, self.shapes)

    def through(self, name: str) -> tuple[str, Probe] | None:
        return through_one(self.whole, self.names, self.whole.deterministics[name])

    def laws(self, point: Point, names: Sequence[str]) -> dict[str, Marginal]:
        fine = [*self._fine_grids(point)]
        return {
            name: ByRows(
                [(g.rows, self._tabulated(point, g, self.columns(name).ravel())) for g in fine],
                self.shapes[name],
            )
            for name in names
            if name in self.names
        }
