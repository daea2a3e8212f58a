"""A jointly Gaussian block, whose terms are c − ½ |A x + b|², integrated by sparse QR.

The model's graph proves the form, and its own log density then confirms the result at draws from
the bulk to the far tails. Rows of data are reduced once, by the same QR, to as many as they have
coefficients.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayescheck.analytic.distributions import Normal
from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior
from bayescheck.validation import points
from bayescheck.validation.marginalised.block import Block, NotRemovable
from bayescheck.validation.marginalised.elimination import Elimination, Triangle
from bayescheck.validation.marginalised.sparsity import AffineMap, Integers, chunks, parts, summing
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.probes import STIFFNESS, Probe, through_affine
from bayescheck.validation.model.squares import squares
from bayescheck.validation.tolerances import EPSILON

MOST_DENSE = 2000  # columns that no sparsity helps with
_LOG_ROOT_TAU = np.log(2 * np.pi) / 2
_SDS = np.array([1, 30, 1e4])  # from the conditional mean, at which the form is confirmed
_NUDGE = 4 * EPSILON


def _side_by_side(arrays: Sequence[Floats], x: Floats) -> Floats:
    flat = (array.reshape(*array.shape[:2], -1) for array in arrays)
    return np.concatenate([np.broadcast_to(a, (len(a), len(x), a.shape[2])) for a in flat], axis=2)


def _shortened(long: Probe, point: Point) -> sparse.csr_array:
    """A square R with |R u| = |M u|."""
    linear = AffineMap(lambda p, u: _side_by_side(long(p, u), u), long.width, point)
    entries = linear.entries(point)
    kept = entries[:, 0] != 0
    plan = Elimination(linear.rows[kept], linear.columns[kept], long.width)
    r = plan.factor(entries[kept]).matrix()[:-1, :-1]
    # Collinear columns must stay so, and not differ by what rounding left.
    r.data[abs(r.data) < 64 * EPSILON * np.sqrt((r * r).sum(axis=0))[r.indices]] = 0
    r.eliminate_zeros()
    return r


class _Function(NamedTuple):
    """A Deterministic: an affine map of the block, and then perhaps an elementwise one."""

    inner: AffineMap
    shape: tuple[int, ...]
    outer: Probe | None


class GaussianBlock(Block):
    how = "integrated out as a Gaussian block"

    def __init__(
        self, whole: Density, names: Sequence[str], terms: Sequence[str], trials: Point
    ) -> None:
        super().__init__(whole, names, terms, trials)
        self._count = sum(map(prod, self.shapes.values()))
        self._freedom = sum(whole.sizes[name] for name in self.names)
        self._short, long = squares(whole, self.names, terms)
        self._data = _shortened(long, points.take(trials, [0])) if long.width else None
        self._map = AffineMap(self._residuals, self._short.width, points.take(trials, slice(1, 4)))
        self._has_ties = self._map.width > self._freedom
        self._plans: dict[tuple[str, int], Elimination] = {}
        self._functions: dict[str, _Function | None] = {}
        plan = self._plan(self._map.rows, self._map.columns, self._map.width)
        if len(plan.core) > MOST_DENSE + 1:
            raise NotRemovable(
                f"{len(plan.core) - 1:,} of their elements all depend on each other, and the limit "
                f"is {MOST_DENSE:,}"
            )
        self.size, self._memory = self._map.size + plan.work, self._map.size + plan.memory
        self._confirm()

    def _residuals(self, point: Point, x: Floats) -> Floats:
        arrays = self._short(point, x)[1:]
        values = _side_by_side([np.zeros((points.count(point), 1, 1)), *arrays], x)
        if self._data is not None:
            u = values[..., -self._data.shape[1] :]
            u[:] = (self._data @ u.reshape(-1, u.shape[-1]).T).T.reshape(u.shape)
        return values

    def _plan(self, rows: Integers, columns: Integers, width: int, name: str = "") -> Elimination:
        if (name, len(rows)) not in self._plans:
            self._plans[name, len(rows)] = Elimination(rows, columns, width)
        return self._plans[name, len(rows)]

    def _factor(self, entries: Floats) -> Triangle:
        return self._plan(self._map.rows, self._map.columns, self._map.width).factor(entries)

    def _constant(self, point: Point) -> Floats:
        return self._short(point, np.zeros((1, self._short.width)))[0][:, 0]

    def _log_integral(self, triangle: Triangle) -> Floats:
        """Of exp(−½ |A x + b|²). A stiff tie stands for a delta function, of mass one."""
        ties = (self._map.width - self._freedom) * np.log(STIFFNESS)
        log_volume = self._freedom * _LOG_ROOT_TAU + ties - triangle.log_pivots.sum(axis=0)
        return log_volume - triangle.misfit / 2

    def log_mass(self, point: Point) -> Floats:
        triangles = (self._factor(self._map.entries(part)) for part in parts(point, self._memory))
        return self._constant(point) + np.concatenate([*map(self._log_integral, triangles)])

    def rounding(self, point: Point) -> Floats:
        """What nudging each entry by a few units in its last place does to the result."""
        rng, bounds = np.random.default_rng(0), []
        for part in parts(point, self._memory):
            entries = self._map.entries(part)
            triangle = self._factor(entries)
            nudges = 1 + _NUDGE * rng.uniform(-1, 1, (2, len(entries), 1))
            moved = [self._log_integral(self._factor(entries * nudge)) for nudge in nudges]
            sums = abs(triangle.log_pivots).sum(axis=0) + triangle.misfit + self._count
            bounds.append(abs(moved - self._log_integral(triangle)).sum(axis=0) + EPSILON * sums)
        return np.concatenate(bounds) + _NUDGE * abs(self._constant(point))

    def _at(self, point: Point, noise: Floats) -> tuple[Point, Floats]:
        """The values that standard normal `noise` leads to, and their terms' sum by our form."""
        values, logp = [], []
        for rows in chunks(len(noise), self._memory):
            triangle = self._factor(self._map.entries(points.take(point, rows)))
            # A stiff tie holds whatever its noise, which would only add to the sum of squares.
            stiff = (triangle.log_pivots > 0.75 * np.log(STIFFNESS)) & self._has_ties
            target = np.where(stiff, 0, noise[rows].T)
            values.append(triangle.solve(target)[: self._count].T)
            logp.append(-(triangle.misfit + (target**2).sum(axis=0)) / 2)
        return points.unflatten(np.vstack(values), self.shapes), np.concatenate(logp)

    def draw(self, point: Point, rng: np.random.Generator) -> Point:
        return self._at(point, rng.standard_normal((points.count(point), self._map.width)))[0]

    def _is_singular(self, point: Point) -> bool:
        """Whether at every row some pivot is only rounding, so that a nudge multiplies it."""
        entries = self._map.entries(point)
        nudge = 1 + 1e-11 * np.random.default_rng(0).uniform(-1, 1, (len(entries), 1))
        first, second = (self._factor(entries * scale).log_pivots for scale in (1, nudge))
        valid = np.isfinite(entries).all(axis=0)
        return bool(valid.any() and not (second - first < 4).all(axis=0).any())

    def _confirm(self) -> None:
        rng, point = np.random.default_rng(0), self.trials
        count, rounding = points.count(point), self.rounding(point)
        flat = [name for name in self.names if name in self.whole.improper]
        if flat and self._is_singular(self.near):
            raise ImproperPosterior(
                f"the posterior is improper: the data do not determine {', '.join(flat)}, as when "
                "columns are collinear. Give a proper prior, or drop a column"
            )
        noise = rng.standard_normal((count, self._map.width)) * np.resize(_SDS, count)[:, None]
        values, peak = self._at(point, noise)
        x = points.flatten(values, self.shapes)
        beside = points.unflatten(x * (1 + _NUDGE * rng.choice([-1, 1], x.shape)), self.shapes)
        theirs, nudged = (self._elements(point | v) for v in (values, beside))
        ours = self._constant(point) + peak
        room = 100 * (rounding + abs(theirs - nudged).sum(axis=1)) + 1e-10 * abs(theirs).sum(axis=1)
        gap = abs(ours - theirs.sum(axis=1))
        unknown = np.isnan(ours) & np.isfinite(theirs.sum(axis=1))
        if (gap > room).any() or unknown.any() or not (room < 1e-6 * (1 + abs(ours))).any():
            raise NotRemovable("their log density could not be confirmed to be quadratic")

    def _elements(self, point: Point) -> Floats:
        terms = self.whole.terms(point, summed=False)
        return np.hstack([terms[name].reshape(points.count(point), -1) for name in self.terms])

    def laws(self, point: Point, names: Sequence[str]) -> dict[str, Marginal]:
        """For a Deterministic it is the law of its affine part, from which `through` leads on."""
        laws: dict[str, Marginal] = {}
        if own := [name for name in names if name in self.names]:
            moments = np.hstack([self._own_moments(part) for part in parts(point, self._memory)])
            mean, sd = (points.unflatten(moment, self.shapes) for moment in moments)
            laws |= {name: Normal.unchecked(mu=mean[name], sigma=sd[name]) for name in own}
        for name in names:
            if name not in self.names and (found := self._function(name)):
                function, shape, _ = found
                some = parts(point, self._memory + 4 * function.size)
                moments = np.hstack([self._moments(name, function, prod(shape), p) for p in some])
                mu, sigma = moments.reshape(2, -1, *shape)
                laws[name] = Normal.unchecked(mu=mu, sigma=sigma)
        return laws

    def _own_moments(self, point: Point) -> Floats:
        triangle, own = self._factor(self._map.entries(point)), np.arange(self._count)
        ones = np.ones((self._count, points.count(point)))
        mean = triangle.solve(np.zeros((self._map.width, 1)))[own]
        return np.array([mean.T, np.sqrt(triangle.variances(own, own, ones, self._count)).T])

    def _function(self, name: str) -> _Function | None:
        if name not in self._functions:
            self._functions[name] = None
            if found := through_affine(self.whole, self.names, self.whole.deterministics[name]):
                (probe, outer), near = found, points.take(self.trials, slice(1, 4))
                shape = probe(near, np.zeros((1, probe.width)))[0].shape[2:]
                inner = AffineMap(lambda p, x: _side_by_side(probe(p, x), x), probe.width, near)
                self._functions[name] = _Function(inner, shape, outer)
        return self._functions[name]

    def through(self, name: str) -> tuple[str, Probe] | None:
        found = self._function(name)
        return (name, found.outer) if found and found.outer else None

    def _moments(self, name: str, function: AffineMap, height: int, point: Point) -> Floats:
        """Rows of `function` past `height` tie its own cumulative sums, which join the block."""
        own, more = self._map.entries(point), function.entries(point)
        width = self._map.width + function.width - self._count
        shifted = function.columns + (function.columns >= self._count) * (width - function.width)
        ties = function.rows >= height
        rows = np.append(self._map.rows, self._map.height + function.rows[ties])
        columns = np.where(self._map.columns == self._map.width, width, self._map.columns)
        plan = self._plan(
            rows, np.append(columns, shifted[ties]), width, name if ties.any() else ""
        )
        triangle = plan.factor(np.vstack([own, more[ties]]))
        x = np.vstack([triangle.solve(np.zeros((width, 1))), np.ones(own.shape[1])])
        rows, columns, entries = function.rows[~ties], shifted[~ties], more[~ties]
        mean = summing(rows, height) @ (entries * x[columns])
        return np.array([mean.T, np.sqrt(triangle.variances(rows, columns, entries, height)).T])
