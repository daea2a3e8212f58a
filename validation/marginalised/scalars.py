"""Independent continuous elements, such as a GLMM's intercepts, each integrated by `trapezoid`.

The search for each peak starts from the peak of its prior. Searches from other places confirm that
no second peak lies out of the grid's sight.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.marginalised.block import NEAR, NotRemovable
from bayescheck.validation.marginalised.elements import ElementBlock
from bayescheck.validation.marginalised.laws import ByRows, Interval, Tabulated, moments
from bayescheck.validation.marginalised.sparsity import Integers, chunks
from bayescheck.validation.marginalised.trapezoid import TOLERANCE, Grid, aliasing, grids, peaks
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
        self.interval = Interval(self.lower, self.upper)
        self._priors = Factors(whole, [*whole.shapes], self.names)
        if sum(v.size for v in self._priors.elements(whole.start).values()) != self.count:
            raise NotRemovable("its prior is not a product over its elements")
        self._start = self.interval.place(points.flatten(whole.start, self.shapes))
        counted = [name for name, x in whole.data.items() if x.dtype.kind != "f"]
        sizes = {name: v.size for name, v in self.factors.elements(whole.start).items()}
        self._ceiling = _HIGHEST * sum(sizes[n] for n in sizes if n not in (*counted, *self.names))
        self.size, self.error = _USUAL_NODES * self.width, TOLERANCE * self.count
        self._confirm()

    def integrand(self, point: Point, rows: Integers, z: Floats, prior: bool = False) -> Floats:
        at = points.take(point, rows), self.interval.at(z)
        logp = self.shares(self._priors, None, *at) if prior else self.each(*at)
        logp += self.interval.log_stretch(z)
        logp[~(logp < np.inf)] = -np.inf  # a pole is reached only by underflow
        return logp

    def _prior_peaks(self, point: Point) -> tuple[Floats, Floats]:
        start = np.repeat(self._start, points.count(point), axis=0)
        f = partial(self.integrand, point, prior=True)
        centre, width, found = peaks(f, start, np.ones(start.shape))
        return np.where(found, centre, start), np.where(found, width, 1)

    def grids(self, point: Point, floor: Floats | float = -np.inf) -> Iterator[Grid]:
        every = np.arange(points.count(point))
        floor = np.broadcast_to(floor, every.shape)
        for rows in chunks(len(every), _USUAL_NODES * self.count):
            part = points.take(point, rows)
            f = partial(self.integrand, part)
            centre, width, _ = peaks(f, *self._prior_peaks(part))
            for grid in grids(f, centre, width, floor[rows]):
                yield replace(grid, rows=every[rows][grid.rows])

    def _confirm(self) -> None:
        f = partial(self.integrand, self.trials)
        centre, width = self._prior_peaks(self.trials)
        others = [peaks(f, centre + far * width, width / 8) for far in _STARTS]
        converged = np.zeros(len(centre), bool)
        for grid in self.grids(self.trials):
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
            result[lost] = self.integrand(point, lost, start)[0].sum(axis=1).clip(max=0)
        rows = np.flatnonzero(~(least > self._ceiling))
        for grid in self.grids(points.take(point, rows), least[rows]):
            blurred = (grid.width < _FINEST * abs(grid.centre)).any(axis=1)
            result[rows[grid.rows]] = np.where(blurred, np.nan, grid.log_integral.sum(axis=1))
        return result

    def rounding(self, point: Point) -> Floats:
        """With the error of any integral that missed its tolerance."""
        result, beside = np.empty(points.count(point)), np.empty((points.count(point), self.count))
        for grid in self.grids(point):
            errors = grid.step_error + grid.cut_error
            result[grid.rows] = np.where(errors > 2 * TOLERANCE, errors, 0).sum(axis=1)
            beside[grid.rows] = self.interval.at(grid.centre + grid.width / 2)
        return result + self.factors.rounding(point | points.unflatten(beside, self.shapes))

    def draw(self, point: Point, rng: np.random.Generator) -> Point:
        """From the integrals' own grids, whose CDFs are good to 1e-5: no sample would show it."""
        x, given = np.empty((points.count(point), self.count)), _Given(self, point)
        for grid in self.grids(point):
            law = given.tabulated(grid, np.arange(self.count))
            x[grid.rows] = law.ppf(rng.random(grid.centre.shape))
        return points.unflatten(x, self.shapes)

    def through(self, name: str) -> tuple[str, Probe] | None:
        return through_one(self.whole, self.names, self.whole.deterministics[name])

    def laws(self, point: Point, names: Sequence[str]) -> dict[str, Marginal]:
        given = _Given(self, point)
        return {name: _Law(given, self.columns(name)) for name in names if name in self.names}


class _Given:
    """The elements given each row of `point`. Moments keep no grids, which are large."""

    def __init__(self, block: ScalarBlock, point: Point) -> None:
        self.block, self.point, self._f = block, point, partial(block.integrand, point)

    def _values(self, grid: Grid) -> Floats:
        return self.block.interval.at(grid.z(grid.t[:, None, None]))

    def _wide_grids(self) -> Iterator[tuple[Grid, Floats]]:
        """With their means and sds, which need a wider span than the integrals do."""
        for grid in self.block.grids(self.point):
            found = moments(self._values(grid), grid.weights)
            for _ in range(_WIDENINGS):
                if not np.isfinite(found).all():
                    grid = grid.widened(self._f)
                    found = moments(self._values(grid), grid.weights)
            yield grid, found

    @cached_property
    @quiet()
    def fine_grids(self) -> list[Grid]:
        """Interpolation needs twice the nodes that integration does."""
        return [grid.halved(self._f) for grid, _ in self._wide_grids()]

    @cached_property
    @quiet()
    def moments(self) -> Floats:
        result = np.empty((2, points.count(self.point), self.block.count))
        for grid, (mean, sd) in self._wide_grids():
            result[:, grid.rows] = mean, sd
            errors = aliasing(grid.weights * ((self._values(grid) - mean) / sd) ** 2)
            if (coarse := ~((errors < self.block.error) & (sd < np.inf)).all(axis=1)).any():
                fine = grid.take(coarse).halved(self._f)
                result[:, fine.rows] = moments(self._values(fine), fine.weights)
        return result

    def tabulated(self, grid: Grid, columns: Integers) -> Tabulated:
        centre, width, logs = (a[..., columns] for a in (grid.centre, grid.width, grid.logs))
        interval = Interval(self.block.lower[columns], self.block.upper[columns])
        own = Grid(grid.rows, centre, width, grid.t, logs)
        return Tabulated(own, interval, partial(self._logpdf, grid, columns))

    def _logpdf(self, grid: Grid, columns: Integers, x: Floats) -> Floats:
        block = self.block
        values = np.repeat(block.interval.at(grid.centre)[None], len(x), axis=0)
        values[..., columns] = x.clip(block.lower[columns], block.upper[columns])
        logp = block.each(points.take(self.point, grid.rows), values)
        return (logp - grid.log_integral)[..., columns]


class _Law(ByRows):
    """Of some `columns`, which have a variable's shape."""

    def __init__(self, given: _Given, columns: Integers) -> None:
        self._given, self._columns = given, columns
        self.shape = (points.count(given.point), *columns.shape)

    @cached_property
    def parts(self) -> Sequence[tuple[Integers, Marginal]]:  # type: ignore[override]
        given, columns = self._given, self._columns.ravel()
        return [(grid.rows, given.tabulated(grid, columns)) for grid in given.fine_grids]

    def mean(self) -> Floats:
        return self._given.moments[0][:, self._columns]

    def sd(self) -> Floats:
        return self._given.moments[1][:, self._columns]
