"""Sparse least squares for many matrices of one pattern, by multifrontal QR.

Each round eliminates columns that share no row, all at once: a mixed model's groups go in one
round, and a random walk halves in each. The dense core goes last. Givens rotations keep the digits
of rows whose weights differ by any factor, which the normal equations lose as a scale goes to zero.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.marginalised.sparsity import Integers, incidence, summing

_LAPACK_FROM = 150  # entries of a front
_MOST_CANCELLATION = 1e4  # of a column, for LAPACK's reflections to be trusted


def _rotated(a: Floats) -> Floats:
    """R of each matrix a[:, :, i], in place. Rows are paired off as in a tournament."""
    for j in range(min(a.shape[0] - 1, a.shape[1])):
        rows = a[j:, j:]
        while half := len(rows) // 2:
            top, bottom = rows[:half], rows[-half:]
            length = np.hypot(top[:, :1], bottom[:, :1])
            nil = length == 0
            cos, sin = (top[:, :1] + nil) / (length + nil), bottom[:, :1] / (length + nil)
            upper, lower = top[:, 1:], bottom[:, 1:]
            moved = sin * upper
            upper *= cos
            upper += sin * lower
            lower *= cos
            lower -= moved
            top[:, :1], bottom[:, :1], rows = length, 0, rows[:-half]
    return a[: a.shape[1]]


def _triangular(a: Floats) -> Floats:
    height, width = a.shape[:2]
    if height < width or height * width < _LAPACK_FROM:
        return _rotated(a)
    r = np.linalg.qr(a.transpose(2, 0, 1), mode="r").transpose(1, 2, 0)
    diagonal = abs(np.diagonal(r).T)
    diagonal[-1] += 1
    if (lost := (abs(r).max(axis=0) > _MOST_CANCELLATION * diagonal).any(axis=0)).any():
        r[..., lost] = _rotated(np.ascontiguousarray(a[..., lost]))
    return r


@dataclass(frozen=True)
class _Fronts:
    """Small dense matrices of one shape, along the last axis. Each has its pivot column first."""

    slots: Integers  # where each entry is stored; slot 0 holds zero
    columns: Integers
    start: int  # of the slots for the rows that they pass on

    @property
    def passed(self) -> tuple[Integers, Integers]:
        height, width = self.slots.shape[:2]
        rows, columns = np.triu_indices(min(height, width), m=width)
        return rows[width:], columns[width:]


def _pivots(meets: sparse.csr_array, active: Integers) -> Integers:
    """Columns of low degree, no two of which meet. There are none once the rest is dense."""
    degrees = np.diff(meets.indptr)[active]
    if not len(active) or 2 * degrees.min() > len(active):
        return active[:0]
    order = np.argsort(degrees, kind="stable")
    free, chosen = np.ones(meets.shape[0], bool), []
    for j in active[order[degrees[order] <= 2 * degrees.min()]].tolist():
        if free[j]:
            free[meets.indices[meets.indptr[j] : meets.indptr[j + 1]]] = False
            chosen.append(j)
    return np.array(chosen)


def _ranks(groups: Integers, items: Integers) -> tuple[Integers, Integers]:
    """The rank of each item among the distinct ones of its group, and how many each group has."""
    span = items.max(initial=0) + 1
    keys, places = np.unique(groups * span + items, return_inverse=True)
    counts = np.bincount(keys // span)
    return places - (np.cumsum(counts) - counts)[groups], counts


class Elimination:
    """The plan for matrices [A b] with entries at `rows` and `columns`, where A has `width`."""

    def __init__(self, rows: Integers, columns: Integers, width: int) -> None:
        self.width, self.stages = width, list[_Fronts]()
        self.slots = len(rows) + 1
        entries = np.array([rows, columns, np.arange(1, self.slots)], int)
        active = np.unique(columns[columns < width])
        unread = np.setdiff1d(np.arange(width), active)
        while True:
            rows, columns = entries[:2, entries[1] < width]
            pattern = incidence(rows, columns, (entries[0].max(initial=0) + 1, width))
            if not len(pivots := _pivots((pattern.T @ pattern).tocsr(), active)):
                break
            entries, active = self._round(entries, pivots), np.setdiff1d(active, pivots)
        self.core = np.append(np.union1d(active, unread), width)
        rows = np.unique(entries[0], return_inverse=True)[1]
        height = max(int(rows.max(initial=0)) + 1, len(self.core))
        self._core = np.zeros((height, len(self.core)), int)
        self._core[rows, np.searchsorted(self.core, entries[1])] = entries[2]
        fronts = [stage.slots for stage in self.stages]
        self.memory = self.slots + self._core.size + sum(slots.size for slots in fronts)
        self.work = sum(s.size * min(s.shape[:2]) for s in fronts)
        self.work += self._core.size * (2 + len(self.core) // 16)

    def _round(self, entries: Integers, pivots: Integers) -> Integers:
        """Plan a front for each pivot, and return the entries that are then left."""
        front_of_column = np.full(self.width + 1, -1)
        front_of_column[pivots] = np.arange(len(pivots))
        front_of_row = np.full(next_row := entries[0].max() + 1, -1)
        np.maximum.at(front_of_row, entries[0], front_of_column[entries[1]])
        taken = front_of_row[entries[0]] >= 0
        left, (rows, columns, slots) = [entries[:, ~taken]], entries[:, taken]
        front = front_of_row[rows]
        i, heights = _ranks(front, rows)
        j, widths = _ranks(front, np.where(columns == pivots[front], 0, columns + 1))
        # Tall fronts are padded, so that groups of many sizes make few shapes.
        heights = np.where(heights > 6, 2 ** np.ceil(np.log2(heights)).astype(int), heights)
        for height, width in np.unique([heights, widths], axis=1).T:
            alike = (heights == height) & (widths == width)
            own, count = alike[front], alike.sum()
            k = (np.cumsum(alike) - 1)[front[own]]
            shape = height, width, count
            stage = _Fronts(np.zeros(shape, int), np.zeros(shape[1:], int), self.slots)
            stage.slots[i[own], j[own], k], stage.columns[j[own], k] = slots[own], columns[own]
            r, c = stage.passed
            new_rows = next_row + r[:, None] * count + np.arange(count)
            new_slots = self.slots + np.arange(new_rows.size)
            left.append(np.array([new_rows.ravel(), stage.columns[c].ravel(), new_slots]))
            self.stages.append(stage)
            self.slots, next_row = self.slots + new_rows.size, next_row + width * count
        return np.hstack(left)

    def factor(self, entries: Floats) -> "Triangle":
        """`entries` has a column for each matrix."""
        count, pivot_rows = entries.shape[1], []
        store = np.empty((self.slots, count))
        store[0], store[1 : len(entries) + 1] = 0, entries
        for stage in self.stages:
            r = _triangular(store[stage.slots].reshape(*stage.slots.shape[:2], -1))
            passed = r[stage.passed].reshape(-1, count)
            store[stage.start : stage.start + len(passed)] = passed
            pivot_rows.append(r[0].reshape(*stage.columns.shape, count))
        return Triangle(self, pivot_rows, _triangular(store[self._core]))


@dataclass(frozen=True)
class Triangle:
    """[R d] and a last row [0 e], such that |A x + b|² = |R x + d|² + e², for each matrix."""

    plan: Elimination
    pivot_rows: list[Floats]
    core: Floats

    @property
    def misfit(self) -> Floats:
        return self.core[-1, -1] ** 2

    @property
    def log_pivots(self) -> Floats:
        """The log of the size of R's diagonal."""
        pivots = np.empty((self.plan.width + 1, self.core.shape[-1]))
        pivots[self.plan.core] = np.diagonal(self.core).T
        for stage, rows in zip(self.plan.stages, self.pivot_rows, strict=True):
            pivots[stage.columns[0]] = rows[0]
        return np.log(abs(pivots[:-1]))

    def solve(self, target: Floats) -> Floats:
        """x with R x + d = `target`; both have a column for each matrix."""
        x, core = np.ones((self.plan.width + 1, self.core.shape[-1])), self.plan.core
        for i in reversed(range(len(core) - 1)):
            known = (self.core[i, i + 1 :] * x[core[i + 1 :]]).sum(axis=0)
            x[core[i]] = (target[core[i]] - known) / self.core[i, i]
        for stage, rows in zip(self.plan.stages[::-1], self.pivot_rows[::-1], strict=True):
            pivots, others = stage.columns[0], stage.columns[1:]
            x[pivots] = (target[pivots] - (rows[1:] * x[others]).sum(axis=0)) / rows[0]
        return x[:-1]

    def variances(self, rows: Integers, columns: Integers, entries: Floats, height: int) -> Floats:
        """The diagonal of D (AᵀA)⁻¹ Dᵀ for a sparse D, as the squared lengths of R⁻ᵀ Dᵀ."""
        count, span = entries.shape[1], self.plan.width + 1
        total = np.zeros((height, count))
        for stage, r in zip(self.plan.stages, self.pivot_rows, strict=True):
            fronts = np.full(span, -1)
            fronts[stage.columns[0]] = np.arange(stage.columns.shape[1])
            hit = fronts[columns] >= 0
            front = fronts[columns[hit]]
            y = entries[hit] / r[0, front]
            total += summing(rows[hit], height) @ y**2
            spread = (rows[hit] * span + stage.columns[1:, front]).ravel()
            keys = np.append(rows[~hit] * span + columns[~hit], spread)
            keys, places = np.unique(keys, return_inverse=True)
            parts = np.vstack([entries[~hit], (-y * r[1:, front]).reshape(-1, count)])
            (rows, columns), entries = np.divmod(keys, span), summing(places, len(keys)) @ parts
        dense = np.zeros((count, height, len(self.plan.core)))
        dense[:, rows, np.searchsorted(self.plan.core, columns)] = entries.T
        r = self.core[:-1, :-1].transpose(2, 0, 1)
        regular = (abs(np.diagonal(r, 0, 1, 2)) > 0).all(axis=1)[:, None, None]
        inverse = np.linalg.inv(np.where(regular, r, np.eye(r.shape[1])))
        return total + (np.where(regular, dense[..., :-1] @ inverse, np.nan) ** 2).sum(axis=2).T

    def matrix(self) -> sparse.csr_array:
        """Of the first matrix."""
        core, span = self.plan.core, self.plan.width + 1
        parts = [(*np.meshgrid(core, core, indexing="ij"), self.core[..., 0])]
        for stage, r in zip(self.plan.stages, self.pivot_rows, strict=True):
            parts.append((*np.broadcast_arrays(stage.columns[0], stage.columns), r[..., 0]))
        i, j, values = (np.concatenate([*map(np.ravel, part)]) for part in zip(*parts, strict=True))
        result = sparse.csr_array((values, (i, j)), (span, span))
        result.eliminate_zeros()
        return result
