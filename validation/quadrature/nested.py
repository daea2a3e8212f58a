"""Nested (iterated) integration: each coordinate's integrand is an integral over the later ones.

Every line is centred and scaled on its own, so correlation, funnels and slanted edges cost little.
A *prefix* is a row that fixes the discrete state and the coordinates before a line's own. A
*request* is a row of two numbers: the floor and the tolerance of that line's `Accuracy`.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial import KDTree

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.modes.search import Mode
from bayescheck.validation.quadrature.adaptive import Accuracy, Lines, integrate_lines
from bayescheck.validation.quadrature.budget import EvaluationBudget
from bayescheck.validation.quadrature.coordinates import Coordinates
from bayescheck.validation.quadrature.panels import NODES, gauss_rule, log_sum
from bayescheck.validation.quadrature.survey import FIRST_PANEL
from bayescheck.validation.quadrature.tails import SIDES, Axis, rest_of_line

_LINES_AT_ONCE = 2048
_LINEAR_RANGE = 1.0  # of a log or a logit: about how far its inverse follows its tangent


@dataclass(frozen=True)
class Effort:
    """How hard to look."""

    tolerance: float  # of one panel
    pieces: int  # the panels that each mode starts in
    tail_probes: int  # the points at which each tail is first evaluated


class NestedIntegral:
    """The integral in one order of coordinates, summed over the discrete `states`.

    Each mode is a normal with a row of `centres` and the Cholesky factor in `roots`. A prefix has
    `width` discrete columns, and `exact` is the request for full accuracy.
    """

    def __init__(
        self,
        budget: EvaluationBudget,
        coordinates: Coordinates,
        modes: list[Mode],
        axes: list[Axis],
        states: Floats,
        effort: Effort,
    ) -> None:
        """`modes` and `axes` are in the order of the frame of `coordinates`."""
        self.budget, self.coordinates = budget, coordinates
        self.states, self.effort = states, effort
        order = np.roll(range(len(axes)), -coordinates.first)
        self.axes = [axes[k] for k in order]
        self.centres = np.array([mode.centre[order] for mode in modes])
        self.roots = np.array([np.linalg.qr(mode.axes[order].T, mode="r").T for mode in modes])
        self.mode_states = np.array([mode.state for mode in modes])
        self.top, self.width = modes[0], self.mode_states.shape[1]
        self.sd = abs(self.roots[0, 0, 0])  # of the first coordinate, at the heaviest mode
        self.exact = np.array([-np.inf, effort.tolerance])
        # By level: rows of a prefix, and the ends, peak and log mass of a heavy panel on its line
        self.found: list[list[Floats]] = [[] for _ in order]
        # By level: rows of a prefix and a place, at which the lines nearby get a break
        self.guides: list[list[Floats]] = [[] for _ in order]

    def log_density(self, y: Floats) -> Floats:
        """That of the first coordinate, to full accuracy."""
        return self.marginal(y, *self.exact)[0]

    def marginal(self, y: Floats, floor: Any, tolerance: Any) -> tuple[Floats, Floats]:
        """The log density of the first coordinate, and that log's error."""
        states = self.states
        prefix = np.column_stack([np.tile(states, (len(y), 1)), np.repeat(y, len(states))])
        request = np.column_stack([np.broadcast_to(x, len(y)) for x in (floor, tolerance)])
        values, errors = self.integral(prefix, np.repeat(request, len(states), axis=0))
        if len(states) == 1:
            return values, errors
        values = values.reshape(len(y), len(states))
        total, errors = log_sum(values), errors.reshape(values.shape)
        return total, _error_of_log(total, log_sum(values + errors + np.log(-np.expm1(-errors))))

    def integral(self, prefix: Floats, request: Floats) -> tuple[Floats, Floats]:
        """The log integral over the coordinates after each prefix, and the error of that log."""
        if prefix.shape[1] - self.width == len(self.axes):
            return self._density(prefix[:, self.width :], prefix[:, : self.width])
        values, errors = np.empty((2, len(prefix)))
        for start in range(0, len(prefix), _LINES_AT_ONCE):
            rows = slice(start, start + _LINES_AT_ONCE)
            lines = self.along(prefix[rows], request[rows])
            values[rows], errors[rows] = lines.log_mass, lines.log_error
        return values, _error_of_log(values, errors)

    def _density(self, y: Floats, state: Floats) -> tuple[Floats, Floats]:
        z, log_jacobian = self.coordinates.to_z(y, state)
        values = self.budget.logp(z, state) + log_jacobian
        values[~(values < np.inf)] = -np.inf  # one point of a pole has no mass
        noise = (np.interp(y[:, k], a.noise_at, a.noise) for k, a in enumerate(self.axes))
        fall = np.where(values > -np.inf, abs(values - self.top.logp), 0)
        return values, reduce(np.maximum, noise) * (1 + fall)

    def along(self, prefix: Floats, request: Floats, *more: Floats) -> Lines:
        """Integrate along the coordinate that follows each prefix, with any `more` breaks."""
        level = prefix.shape[1] - self.width
        request = np.broadcast_to(request, (len(prefix), 2))
        guided = (self._nearest(places, prefix)[:, -1] for places in self.guides[level])
        breaks = np.sort(np.column_stack([self.breaks(prefix), *guided, *more]))
        lines = self._along_from(prefix, request, breaks)
        # An empty line may have missed a narrow support: look again where its neighbours found it.
        while prefix.size and self.found[level] and (lines.log_mass == -np.inf).any():
            empty = np.flatnonzero(lines.log_mass == -np.inf)
            again = self._along_from(prefix[empty], request[empty], self._hints(prefix[empty]))
            if not (again.log_mass > -np.inf).any():
                break
            lines = lines.filled(empty, again)
        return lines

    def _along_from(self, prefix: Floats, request: Floats, breaks: Floats) -> Lines:
        level = prefix.shape[1] - self.width
        axis, scale = self.axes[level], abs(self.roots[0, level, level])
        floor, tolerance = request.T

        def f(line: Any, y: Floats, aim: Floats) -> tuple[Floats, Floats]:
            inner = np.column_stack([floor[line] - np.log(scale), aim])
            return self.integral(np.column_stack([prefix[line], y]), inner)

        accuracy = Accuracy(tolerance, floor)
        lines, open_ended = integrate_lines(f, breaks, axis.ends, self.effort.tail_probes, accuracy)
        self._remember(prefix, lines)
        beyond, doubt = np.full((2, len(prefix), 2), -np.inf)
        line, side = np.nonzero(open_ended)
        if len(line):
            w, owners = np.outer(axis.cutoff[side], [0.56, 0.75, 0.99, 1]), np.repeat(line, 4)
            values, errors = f(owners, axis.at(w, SIDES[side, None]).ravel(), tolerance[owners])
            logp = values.reshape(w.shape) + axis.log_stretch(w)
            beyond[line, side], doubt[line, side] = rest_of_line(w, logp, errors.reshape(w.shape))
        return lines.with_tails(beyond).with_error(log_sum(doubt))

    def conditional_normals(
        self, prefix: Floats, reach: float = np.inf
    ) -> tuple[Floats, Floats, Floats]:
        """Each mode's Gaussian given each prefix: its centre and sd, and the prefix's distance.

        A transformed coordinate counts as no further than `reach` from the mode.
        """
        level = prefix.shape[1] - self.width
        offsets = prefix[:, None, self.width :] - self.centres[:, :level]
        limits = np.array([reach if axis.unit is None else np.inf for axis in self.axes[:level]])
        offsets = np.clip(offsets, -limits, limits)
        scores = np.matvec(np.linalg.inv(self.roots[:, :level, :level]), offsets)
        centre = self.centres[:, level] + np.vecdot(scores, self.roots[:, level, :level])
        sd = np.broadcast_to(abs(self.roots[:, level, level]), centre.shape)
        return centre, sd, np.sum(scores**2, axis=-1)

    def breaks(self, prefix: Floats, any_state: bool = False) -> Floats:
        """The ends of each line's first panels, around every mode that it passes near."""
        (centre, sd, distance), pieces = self.conditional_normals(prefix), self.effort.pieces
        if len(self.centres) > 1:
            # Near a bound a ridge stops moving, and a line that starts far off may find another.
            bounded, _, nearer = self.conditional_normals(prefix, _LINEAR_RANGE)
            centre, sd = np.hstack([centre, bounded]), np.tile(sd, 2)
            distance = np.stack([distance, nearer])
            if not any_state:
                own = (prefix[:, None, : self.width] == self.mode_states).all(axis=-1)
                distance = np.where(own | ~own.any(axis=1, keepdims=True), distance, np.inf)
            wanted = np.hstack([d <= d.min(axis=1, keepdims=True) + 100 for d in distance])
            for k in range(1, centre.shape[1]):
                close = abs(centre[:, :k] - centre[:, [k]]) < 3 * sd[:, :k]
                wanted[:, k] &= ~(wanted[:, :k] & close & (sd[:, :k] < 3 * sd[:, [k]])).any(axis=1)
            # A mode that is not wanted repeats one that is, which makes no new panel.
            chosen = np.where(wanted, np.arange(wanted.shape[1]), wanted.argmax(axis=1)[:, None])
            centre, sd = (np.take_along_axis(a, chosen, axis=1) for a in (centre, sd))
            if wanted.sum(axis=1).max() > 1:
                pieces += pieces % 2  # which puts a node at each centre
        axis = self.axes[prefix.shape[1] - self.width]
        centre = np.clip(np.nan_to_num(centre), *axis.ends)
        sd = np.maximum(sd, 64 * np.spacing(abs(centre)))
        scores = np.linspace(-FIRST_PANEL, FIRST_PANEL, pieces + 1)
        breaks = (centre[..., None] + sd[..., None] * scores).reshape(len(prefix), -1)
        if not np.isnan(axis.kink):
            kink = np.clip(axis.kink, breaks.min(axis=1), breaks.max(axis=1))
            breaks = np.column_stack([breaks, kink])
        return np.sort(np.clip(breaks, *axis.ends))

    def _remember(self, prefix: Floats, lines: Lines) -> None:
        heavy = lines.panels[lines.panels.log_mass > lines.log_mass[lines.panels.line] - 5]
        peaks = heavy.at(NODES[heavy.values.argmax(axis=1), None])
        if len(heavy):
            columns = [prefix[heavy.line], heavy.lower, heavy.upper, peaks, heavy.log_mass]
            self.found[prefix.shape[1] - self.width].append(np.column_stack(columns))

    def _hints(self, prefix: Floats) -> Floats:
        """Dense breaks around the mass of the nearest line that had any."""
        level = prefix.shape[1] - self.width
        nearest = self._nearest(np.vstack(self.found[level]), prefix)
        here, there = (self.conditional_normals(p)[0][:, :1] for p in (prefix, nearest[:, :-4]))
        drift, lower, upper = here - there, nearest[:, [-4]], nearest[:, [-3]]
        breaks = lower + drift + (upper - lower) * np.linspace(-1, 2, 3 * self.effort.pieces + 1)
        return np.clip(breaks, *self.axes[level].ends)

    def _nearest(self, rows: Floats, prefix: Floats) -> Floats:
        """For each prefix, the one of `rows` that begins most like it."""
        level = prefix.shape[1] - self.width
        scores = np.linalg.inv(block_diag(np.eye(self.width) / 1e3, self.roots[0, :level, :level]))
        tree = KDTree(rows[:, : len(scores)] @ scores.T, balanced_tree=False, compact_nodes=False)
        return rows[tree.query(prefix @ scores.T)[1]]


def _error_of_log(log_mass: Floats, log_error: Floats) -> Floats:
    return np.where(log_mass > -np.inf, np.logaddexp(0, log_error - log_mass), 0)


_RULES = [gauss_rule(order) for order in (2, 4, 8, 12, 18, 24, 32, 40, 56)]


def nodes(
    nested: NestedIntegral, prefix: Floats, weights: Floats, lines: Lines, finer: bool = False
) -> tuple[Floats, Floats]:
    """Full rows of state and coordinates, with their probabilities, under these weighted lines."""
    level, tolerance = prefix.shape[1] - nested.width, nested.effort.tolerance
    line, y, share = _gauss_nodes(lines, nested.axes[level].ends, tolerance / 10, finer)
    prefix, weights = np.column_stack([prefix[line], y]), weights[line] * share
    prefix, weights = prefix[weights > tolerance * 1e-6], weights[weights > tolerance * 1e-6]
    if level + 1 == len(nested.axes):
        return prefix, weights
    parts = []
    for start in range(0, len(prefix), _LINES_AT_ONCE):
        rows = slice(start, start + _LINES_AT_ONCE)
        inner = nested.along(prefix[rows], nested.exact)
        parts.append(nodes(nested, prefix[rows], weights[rows], inner, finer))
    return np.vstack([rows for rows, _ in parts]), np.concatenate([weights for _, weights in parts])


def _gauss_nodes(
    lines: Lines, ends: Floats, tolerance: float, finer: bool
) -> tuple[Any, Floats, Floats]:
    """Each panel's shortest sufficient Gauss rule, and an atom at the cutoff for each tail."""
    panels = lines.panels
    total = lines.log_mass[panels.line]
    logs = [(panels.values - total[:, None]) @ matrix + np.log(w) for _, w, matrix in _RULES]
    masses = np.exp([log_sum(log) for log in logs])
    misses = abs(masses - masses[-1]) > tolerance
    chosen = np.logical_or.accumulate(misses[::-1]).sum(axis=0)
    chosen = np.minimum(chosen, len(_RULES) - 2) + 1 if finer else chosen
    line, side = np.nonzero(lines.beyond > -np.inf)
    parts = [(line, ends[side], np.exp(lines.beyond[line, side] - lines.log_mass[line]))]
    for k in np.unique(chosen):
        t, rows = _RULES[k][0], chosen == k
        line = np.repeat(panels.line[rows], len(t))
        parts.append((line, panels[rows].at(t).ravel(), np.exp(logs[k][rows]).ravel()))
    line, y, share = map(np.concatenate, zip(*parts, strict=True))
    return line, y, share
