"""A scalar of any family, as a table of values and masses.

A discrete law's table is the law itself. A continuous one's is the double-exponential rule of
Takahasi and Mori, which must give it mass 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayescheck.analytic.bisection import first_float
from bayescheck.analytic.distributions.numerical import Numerical
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError, NotConverged
from bayescheck.validation.tolerances import FITTED, FLOOR, SLIVER
from bayescheck.validation.variational import blocks
from bayescheck.validation.variational.blocks import Cubature, ProbeSet, QBlock, Rng

MOST_VALUES = 2000
_STEP = 0.025
_T = _STEP * np.arange(-180, 181)
_ENDLESS = 1e30  # widths, past which an end is only where a formula overflows
_LIGHTEST = -90  # the log mass of a node that is kept
_SCORES = np.outer([0.4, 0.8, 1.2, 1.6, 2, 3.5, 4.25, 5, 5.5], [-1, 1]).ravel()


@dataclass(frozen=True, eq=False)
class MassTable(QBlock):
    """A discrete law, with the log mass `logq` of each value in `x`. Statistics: indicators."""

    x: Floats
    logq: Floats
    dimension = 1

    @property
    def _log_masses(self) -> Floats:
        return self.logq

    @cached_property
    def masses(self) -> Floats:
        return special.softmax(self._log_masses)

    def _at_scores(self, z: Floats) -> NDArray[np.intp]:
        return np.searchsorted(np.cumsum(self.masses), special.ndtr(z)).clip(max=len(self.x) - 1)

    def logpdf(self, x: Floats) -> Floats:
        """At its own values only."""
        return self.logq[np.searchsorted(self.x, x[:, 0])]

    def from_normal(self, z: Floats) -> Floats:
        return self.x[self._at_scores(z)]

    def entropy(self, rng: Rng, slipped: QBlock | None = None) -> float:
        """No slip in its statistics carries over to this."""
        return float(-self.masses @ np.where(self.masses > 0, self.logq, 0))

    def signed(self, rng: Rng, wide: bool) -> Cubature:
        rows = np.argsort(-self.masses)[: np.count_nonzero(self.masses)]
        return Cubature(self.x[rows, None], self.masses[rows])

    def quadrature_size(self, step: float) -> float:
        return np.inf

    def probes(self, rng: Rng) -> ProbeSet:
        rows = np.argsort(-self.logq)
        return ProbeSet(self.x[rows, None], self.logq[rows], np.zeros(len(rows)))


@dataclass(frozen=True, eq=False)
class DensityTable(MassTable):
    """A continuous law between `ends`, whose nodes stand for cells of length exp(`log_cells`).

    Statistics: x and x², and the log and the reciprocal of the distance to each end.
    """

    log_cells: Floats
    ends: Floats

    @property
    def _log_masses(self) -> Floats:
        return self.logq + self.log_cells

    def signed(self, rng: Rng, wide: bool) -> Cubature:
        gaps = [abs(self.x - end) for end in self.ends if np.isfinite(end)]
        centred = self.x - self.x[self.masses.argmax()]
        statistics = np.array([centred, centred**2, *map(np.log, gaps), *(1 / g for g in gaps)]).T
        shares = self.masses[:, None] * abs(statistics)
        settled = shares[[0, -1]].sum(axis=0) < 1e-14 * shares.sum(axis=0)  # or it is infinite
        statistics = statistics[:, settled]
        scores = np.linspace(-1, 1, 2 + 2 * (settled.sum() // 2)) * rng.uniform(2, 2.5)
        rows = self._at_scores(np.append(0, scores * (2.8 if wide else 1)))
        return blocks.matching(self.x[rows, None], statistics[rows], self.masses @ statistics)

    def slips(self) -> Iterator[tuple[str, QBlock]]:
        yield blocks.PLUGGED, blocks.Atom(np.array([self.masses @ self.x]))

    def quadrature_size(self, step: float) -> float:
        return len(self.x) / 2

    def quadrature(self, rng: Rng, step: float, wide: bool) -> Cubature:
        """Every other node."""
        rows = np.arange(int(wide), len(self.x), 2)
        rows = rows[np.argsort(-self.masses[rows])]
        return Cubature(self.x[rows, None], self.masses[rows] / self.masses[rows].sum())

    def probes(self, rng: Rng) -> ProbeSet:
        """They include a step past each end, where the model must have no mass either."""
        scores = np.append(0, _SCORES)
        rows = self._at_scores(scores)
        x, logq = self.x[rows], self.logq[rows]
        log_mass = blocks.log_tail_mass(abs(scores))
        step = SLIVER * np.ptp(x[:5]) + 8 * np.spacing(abs(self.ends))
        past = self.ends + np.array([-1, 1]) * step
        past = past[np.isfinite(past)]
        log_volume = np.pad(log_mass - logq + logq[0], (0, len(past)))
        logq = np.append(logq, np.full(len(past), -np.inf))
        return ProbeSet(np.append(x, past)[:, None], logq, log_volume)


def tables(law: Marginal, shape: tuple[int, ...], bounds: Floats) -> list[MassTable]:
    """One for each element. `bounds` has the least and greatest values that the model allows."""
    lower, upper = (end.reshape(shape) for end in bounds)
    if not np.max(upper - lower) < MOST_VALUES:
        first, last = law.ppf(1e-15), law.ppf(1 - 1e-15)
        lower, upper = np.maximum(lower, first - 1), np.minimum(upper, last + 1)
    if not (count := np.max(upper - lower) + 1) <= MOST_VALUES:
        raise InputError(f"it spreads over {count:,.0f} values, and the limit is {MOST_VALUES:,}")
    x = np.add.outer(np.arange(max(count, 1)), lower)
    logq, allowed = law.logpdf(x), x <= upper
    if not np.all(abs(np.sum(np.exp(logq), axis=0, where=allowed) - 1) < 100 * FLOOR):
        raise InputError("it gives mass to values that the variable cannot take")
    columns = (array.reshape(len(x), -1).T for array in (x, logq, allowed))
    return [MassTable(x[kept], logq[kept]) for x, logq, kept in zip(*columns, strict=True)]


def grids(law: Marginal, shape: tuple[int, ...]) -> list[MassTable]:
    """One for each element, laid out on the scale y that makes its support the whole line."""
    lower, left, right, upper = (np.broadcast_to(law.ppf(q), shape) for q in (0, 0.16, 0.84, 1))
    if isinstance(law, Numerical):  # whose CDF cannot show where its support ends
        lower = first_float(lambda x: law.logpdf(x) > -np.inf, lower, left)
        upper = -first_float(lambda x: law.logpdf(-x) > -np.inf, np.full(shape, -np.inf), -right)
    below, above = (abs(end - left) < _ENDLESS * (right - left) for end in (lower, upper))
    kinds, middle, width = [below & above, below, above], (left + right) / 2, (right - left) / 2

    def unbounded(x: Floats) -> Floats:
        up, down = np.log(x - lower), np.log(upper - x)
        return np.select(kinds, [up - down, up, -down], np.arcsinh((x - middle) / width))

    start, stop = unbounded(left), unbounded(right)
    y = (start + stop) / 2 + np.multiply.outer(np.sinh(_T), stop - start) / 2
    share, length = special.expit(y), upper - lower
    bounded = [lower + length * share, lower + np.exp(y), upper - np.exp(-y)]
    slopes = [length * share * special.expit(-y), np.exp(y), np.exp(-y)]
    x = np.select(kinds, bounded, middle + width * np.sinh(y))
    slope = np.select(kinds, slopes, width * np.cosh(y))
    log_cells = np.log(slope * _STEP * np.multiply.outer(np.cosh(_T), stop - start) / 2)
    logq = law.logpdf(x)
    kept = (logq + log_cells > _LIGHTEST) & (lower < x) & (x < upper)
    masses = np.where(kept, np.exp(logq + log_cells), 0)
    if not np.all(abs(2 * np.array([masses[::2].sum(0), masses[1::2].sum(0)]) - 1) < 10 * FITTED):
        raise NotConverged("its density is too rough for its expectations to be worked out")
    ends = np.stack([np.where(below, lower, -np.inf), np.where(above, upper, np.inf)])
    columns = (array.reshape(len(array), -1).T for array in (x, logq, log_cells, kept, ends))
    return [DensityTable(x[k], q[k], c[k], e) for x, q, c, k, e in zip(*columns, strict=True)]
