"""A posterior as weighted points, for expectations of any smooth function."""

from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.quadrature.panels import gauss_rule, log_sum
from bayescheck.validation.quadrature.sweep import LINES_AT_ONCE, Sections, Sweep

_RULES = [gauss_rule(order) for order in (2, 4, 8, 12, 18, 24, 32, 40, 56)]


def nodes(sweep: Sweep, prefix: Floats, weights: Floats, lines: Sections) -> tuple[Floats, Floats]:
    """Full rows of state and coordinates, with their probabilities, under these weighted lines."""
    level, tolerance = prefix.shape[1] - sweep.width, sweep.care.tolerance
    line, y, share = _along(lines, sweep.axes[level].ends, tolerance / 10)
    prefix, weights = np.column_stack([prefix[line], y]), weights[line] * share
    prefix, weights = prefix[weights > tolerance * 1e-6], weights[weights > tolerance * 1e-6]
    if level + 1 == len(sweep.axes):
        return prefix, weights
    parts = []
    for start in range(0, len(prefix), LINES_AT_ONCE):
        rows = slice(start, start + LINES_AT_ONCE)
        inner = sweep.sections(prefix[rows], sweep.exact)
        parts.append(nodes(sweep, prefix[rows], weights[rows], inner))
    return np.vstack([rows for rows, _ in parts]), np.concatenate([weights for _, weights in parts])


def _along(lines: Sections, ends: Floats, tolerance: float) -> tuple[Any, Floats, Floats]:
    """Each panel's shortest sufficient Gauss rule, and an atom at the horizon for each tail."""
    panels = lines.panels
    total = lines.log_mass[panels.line]
    logs = [(panels.values - total[:, None]) @ matrix + np.log(w) for _, w, matrix in _RULES]
    masses = np.exp([log_sum(log) for log in logs])
    misses = abs(masses - masses[-1]) > tolerance
    chosen = np.logical_or.accumulate(misses[::-1]).sum(axis=0)
    line, side = np.nonzero(lines.beyond > -np.inf)
    parts = [(line, ends[side], np.exp(lines.beyond[line, side] - lines.log_mass[line]))]
    for k in np.unique(chosen):
        t, rows = _RULES[k][0], chosen == k
        line = np.repeat(panels.line[rows], len(t))
        parts.append((line, panels[rows].at(t).ravel(), np.exp(logs[k][rows]).ravel()))
    line, y, share = map(np.concatenate, zip(*parts, strict=True))
    return line, y, share
