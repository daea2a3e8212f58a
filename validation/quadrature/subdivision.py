"""Subdivision of a panel that does not fit: at a support's edge, around a kink, or in two."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescheck.analytic.bisection import Brackets, find_edge
from bayescheck.inputs.arrays import Floats
from bayescheck.validation.quadrature.panels import DEGREE, GAPS, NODES, Panels, log_sum

# (line, y, the relative error to aim for) -> the log of the integrand, and the error of that log
type Integrand = Callable[[Any, Floats, Floats], tuple[Floats, Floats]]

ROUGHLY = 3.0  # the relative error to aim for when only the order of magnitude matters


@dataclass(frozen=True)
class OpenPanels(Panels):
    """Panels still to be evaluated, whose mass may be `excess` nats above the error allowed."""

    excess: Floats


def cut(
    f: Integrand, panels: Panels, values: Floats, weight: Floats, excess: Floats, depth: float
) -> tuple[OpenPanels, Floats]:
    """Smaller panels over the gaps whose `excess` is above −`depth`, and the excess left out.

    A gap's excess is the log of the most mass that it can hold, plus its `weight`.
    """
    y, rows = panels.nodes, np.arange(len(panels))
    lower, upper = y[:, :-1].copy(), y[:, 1:].copy()
    live, cuts = excess > -depth, np.zeros(y.shape, bool)
    lost = np.where(live, -np.inf, excess)

    # A kink, jump or pole shows as a bend much sharper than the rest.
    bends = np.nan_to_num(abs(np.diff(np.diff(values) / GAPS)) / (GAPS[1:] + GAPS[:-1]), posinf=0)
    sharpest, ranked = bends.argmax(axis=1), np.sort(bends, axis=1)
    kinked = (ranked[:, -1] > 6 * ranked[:, -3]) & live[rows, sharpest] & live[rows, sharpest + 1]
    cuts[rows[kinked], sharpest[kinked]] = cuts[rows[kinked], sharpest[kinked] + 2] = True

    dead = values == -np.inf
    row, gap = np.nonzero(live & (dead[:, 1:] != dead[:, :-1]))
    if len(row):
        onward = dead[row, gap + 1]
        inside, outside = gap + ~onward, gap + onward
        logp = (values - panels.log_stretch(NODES))[row, inside]
        start = Brackets(y[row, inside], y[row, outside], logp)
        edge, lost[row, gap], met = _edge(f, panels.line[row], start, weight[row, gap], depth)
        upper[row[onward], gap[onward]] = edge[onward]
        lower[row[~onward], gap[~onward]] = edge[~onward]
        cuts[row, outside] = True
        # If no other dead point was met, an inner line may only have missed its support: look on.
        live[row[~met], np.clip(gap + 2 * onward - 1, 0, DEGREE - 1)[~met]] = True

    cuts[:, DEGREE // 2] |= (live @ GAPS > 0.6) & ~cuts.any(axis=1)
    padded = np.pad(live, ((0, 0), (1, 1)))
    row, first = np.nonzero(live & (cuts[:, :-1] | ~padded[:, :-2]))
    last = np.nonzero(live & (cuts[:, 1:] | ~padded[:, 2:]))[1]
    growth = panels.growth[row] * (NODES[last + 1] - NODES[first])
    own = (np.arange(DEGREE) >= first[:, None]) & (np.arange(DEGREE) <= last[:, None])
    held = log_sum(np.where(own, excess[row], -np.inf))
    pieces = OpenPanels(panels.line[row], lower[row, first], upper[row, last], growth, held)
    return pieces[pieces.upper > pieces.lower], log_sum(lost)


def _edge(
    f: Integrand, line: Any, start: Brackets, weight: Floats, depth: float
) -> tuple[Floats, Floats, Any]:
    """Close in on the edge of the support, until the sliver left can hold no mass.

    Gives the last point inside, the sliver's excess, and whether any point tried was outside.
    """

    def sliver(found: Brackets) -> Floats:
        return weight + found.logp + np.log(3 * abs(found.outside - found.inside))

    def logp(rows: Any, y: Floats) -> Floats:
        owners = np.repeat(line[rows], y.shape[1])
        return f(owners, y.ravel(), np.full(y.size, ROUGHLY))[0].reshape(y.shape)

    def cuts(rows: Any, inside: Floats, outside: Floats) -> Floats:
        # A call costs as much as some dozens of points, so a few edges take several at a time.
        parts = int(np.clip(32 / len(rows), 2, 16))
        return np.linspace(inside, outside, parts + 1, axis=1)[:, 1:-1]

    found = find_edge(logp, start, cuts, lambda found: sliver(found) > -depth)
    return found.inside, sliver(found), found.outside != start.outside
