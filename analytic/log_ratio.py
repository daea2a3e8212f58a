"""The law of a log likelihood ratio summed over n observations, computed without simulation.

Atoms are carried exactly, because a test's errors jump where its threshold meets one. The rest is
convolved on a grid, by repeated doubling. When `truth` holds, L = log(rival / truth) has
E exp(L) ≤ 1, so sums beyond ±reach come back to the threshold with probability about exp(−reach).
They are dropped, which keeps the grid fine however heavy the tails are.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayescheck.analytic.frozen import Frozen, subdivided
from bayescheck.inputs.arrays import Floats

# A log ratio this close to the threshold is equal to it but for rounding.
TIE = 1e-10
_NEGLIGIBLE = 1e-15
_MOST_ATOMS = 2**21
_LEAST_REACH = 40


class Points(NamedTuple):
    values: Floats
    masses: Floats

    def where(self, keep: NDArray[Any]) -> "Points":
        return Points(self.values[keep], self.masses[keep])

    def trimmed(self, reach: float) -> "Points":
        near = self.where(np.abs(self.values) <= reach)
        below, above = np.cumsum(near.masses), np.cumsum(near.masses[::-1])[::-1]
        return near.where((below > _NEGLIGIBLE) & (above > _NEGLIGIBLE))


_NONE = Points(np.empty(0), np.empty(0))


@dataclass(frozen=True)
class LogRatio:
    """Sorted `atoms`, and a `smooth` part on a grid.

    It is `blurred` if atoms were too many to list and went onto the grid. `lost` is the mass that
    floating point or the enumeration of a discrete law did not reach.
    """

    atoms: Points
    smooth: Points = _NONE
    blurred: bool = False
    lost: float = 0.0

    def doubt(self, threshold: float) -> float:
        """The mass that may have been put on the wrong side of `threshold`, or left out."""
        values, masses = self.smooth
        if not self.blurred or values.size < 2:
            return self.lost
        return self.lost + masses[np.abs(values - threshold) <= 2 * (values[1] - values[0])].sum()

    def above(self, threshold: float | Floats) -> Floats:
        """P(L > threshold)."""
        values, masses = self.atoms
        tails = np.append(np.cumsum(masses[::-1])[::-1], 0)
        total = tails[np.searchsorted(values, threshold, side="right")]
        values, masses = self.smooth
        if values.size:
            tails = np.cumsum(masses[::-1])[::-1]
            total = total + np.interp(threshold, values, tails - masses / 2, tails[0], 0)
        return np.clip(total, 0, 1)

    def quantiles(self, count: int) -> Floats:
        values, masses = _merged(_joined(self.atoms, self.smooth))[0]
        levels = masses.sum() * (1 - np.cos(np.linspace(0, np.pi, count))) / 2
        return values[np.searchsorted(np.cumsum(masses)[:-1], levels)] if values.size else values


def log_ratio(
    truth: Frozen, rival: Frozen, n: int, threshold: float, fineness: int = 64
) -> LogRatio:
    """The law of Σ log(rival / truth) over n draws from `truth`, fit for use near `threshold`."""
    reach = _LEAST_REACH + abs(threshold) + np.log(n)

    def ratio(x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return rival.logpdf(x) - truth.logpdf(x)

    if truth.discrete:
        x, masses = truth.atoms()
    else:
        edges = subdivided(np.union1d(truth.landmarks(), rival.landmarks()), fineness)
        low, high = edges[:-1], edges[1:]
        beyond = ratio(edges) > threshold
        crossed = beyond[:-1] != beyond[1:]
        low, high, rising = low[crossed], high[crossed], beyond[1:][crossed]
        for _ in range(50):
            middle = (low + high) / 2
            past = (ratio(middle) > threshold) == rising
            low, high = np.where(past, low, middle), np.where(past, middle, high)
        x, masses = truth.nodes(np.union1d(edges, high))

    values = ratio(x)
    lost = n * abs(1 - masses[~np.isnan(values)].sum())
    points, repeats = _merged(Points(values, masses).where(np.abs(values) <= reach))
    flat = (repeats >= fineness) & (points.masses > 1e-9)
    exact = flat | truth.discrete | (n == 1)
    total = one = LogRatio(points.where(exact), points.where(~exact))
    for bit in f"{n:b}"[1:]:
        total = _sum(total, total, reach, 1024 * fineness)
        if bit == "1":
            total = _sum(total, one, reach, 1024 * fineness)
    return replace(total, lost=lost)


def _sum(a: LogRatio, b: LogRatio, reach: float, cells: int) -> LogRatio:
    """The law of the sum of two independent log ratios."""
    whole_a, whole_b = _joined(a.atoms, a.smooth), _joined(b.atoms, b.smooth)
    if not (whole_a.values.size and whole_b.values.size):
        return LogRatio(_NONE)
    atoms = _sum_of_atoms(a.atoms, b.atoms)
    blurred = a.blurred or b.blurred or atoms is None
    if atoms is None:
        a, b, atoms = LogRatio(_NONE, whole_a), LogRatio(_NONE, whole_b), _NONE
    if not (a.smooth.values.size or b.smooth.values.size):
        return LogRatio(atoms.trimmed(reach))

    step = max((np.ptp(whole_a.values) + np.ptp(whole_b.values)) / cells, _NEGLIGIBLE)
    atoms_a, smooth_a = _gridded(whole_a, step, a.atoms, a.smooth)
    atoms_b, smooth_b = _gridded(whole_b, step, b.atoms, b.smooth)
    masses = _convolved(smooth_a, atoms_b + smooth_b) + _convolved(atoms_a, smooth_b)
    values = whole_a.values.min() + whole_b.values.min() + step * np.arange(masses.size)
    return LogRatio(atoms.trimmed(reach), Points(values, masses).trimmed(reach), blurred)


def _sum_of_atoms(a: Points, b: Points) -> Points | None:
    if a.values.size * b.values.size <= _MOST_ATOMS:
        pairs = Points(np.add.outer(a.values, b.values), np.outer(a.masses, b.masses))
        return _merged(Points(pairs.values.ravel(), pairs.masses.ravel()))[0]
    gaps = np.concatenate([np.diff(a.values), np.diff(b.values)])
    if np.ptp(gaps) > TIE:
        return None
    masses = _convolved(a.masses, b.masses)
    return Points(a.values[0] + b.values[0] + gaps.mean() * np.arange(masses.size), masses)


def _convolved(a: Floats, b: Floats) -> Floats:
    from scipy.signal import fftconvolve

    return np.maximum(fftconvolve(a, b), 0)


def _gridded(whole: Points, step: float, *parts: Points) -> list[Floats]:
    """Each part on the grid that spans `whole`. Neighbours share a mass, which keeps its mean."""
    start, size = whole.values.min(), int(np.ptp(whole.values) / step) + 2
    grids = []
    for values, masses in parts:
        share, cell = np.modf((values - start) / step)
        left = cell.astype(int)
        grids.append(
            np.bincount(left, masses * (1 - share), size)
            + np.bincount(left + 1, masses * share, size)
        )
    return grids


def _joined(a: Points, b: Points) -> Points:
    return Points(np.append(a.values, b.values), np.append(a.masses, b.masses))


def _merged(points: Points) -> tuple[Points, Floats]:
    """Sorted points with equal values as one, and how many each stands for."""
    values, masses = points.where(np.argsort(points.values))
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf) > TIE / 10)
    repeats = np.diff(starts, append=values.size)
    middles = values[starts + repeats // 2]
    return Points(middles, np.add.reduceat(masses, starts)), repeats.astype(float)
