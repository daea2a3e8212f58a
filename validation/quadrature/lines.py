"""Adaptive integration along many lines at once, on the log scale.

Each round evaluates every open panel of every line in one batch. A panel is kept if its polynomial
fits, dropped if it cannot hold any mass, and otherwise cut where its values show trouble.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.quadrature.panels import (
    DEGREE,
    GAPS,
    NODES,
    TO_SERIES,
    Fitted,
    Panels,
    ceilings,
    gauss_rule,
    log_sum,
    log_sum_by,
)

# (line, y) -> the log of the integrand, and the error of that log
type Integrand = Callable[[Any, Floats], tuple[Floats, Floats]]

_FINE, _COARSE = gauss_rule(48), gauss_rule(36)
_MOST_ROUNDS = 80
_EPSILON = np.finfo(float).eps


@dataclass(frozen=True)
class Demand:
    """What is asked of a batch of lines.

    One panel may err by `tolerance` of its line's mass; what is `depth` nats below that is dropped.
    A line whose log mass is far under its `floor` only has to show roughly how far. `emphasis` is
    the log of a weight on errors, for the sake of moments.
    """

    tolerance: float
    floor: Floats
    depth: float = 4
    most_panels: int = 256
    emphasis: Callable[[Floats], Floats] | None = None

    def allowance(self, log_mass: Floats) -> Floats:
        """The log of the error that one panel may have."""
        deep = np.where(log_mass < self.floor, 0.97 * log_mass + 0.03 * self.floor, -np.inf)
        return np.fmax(log_mass + np.log(self.tolerance), deep)


@dataclass(frozen=True)
class Lines:
    """For each line its log mass and the log of its absolute error, and the panels of them all."""

    log_mass: Floats
    log_error: Floats
    panels: Fitted


def refine(
    f: Integrand, panels: Panels, first: tuple[Floats, Floats], wings: Panels, demand: Demand
) -> Lines:
    """Integrate over `panels`, whose values and errors are given `first`, and over `wings`."""
    count = len(demand.floor)
    log_mass, log_error = np.full((2, count), -np.inf)
    kept, (values, errors) = [], first
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        line = panels.line
        seen = _Survey(panels, values, errors, demand)
        so_far = np.logaddexp(log_mass, log_sum_by(line, seen.least_mass, count))
        allowance = demand.allowance(so_far)[line]
        crowded = np.bincount(line, minlength=count)[line] > demand.most_panels
        done = (seen.reducible <= allowance) | seen.at_limit | crowded | (rounds_left == 0)

        fitted = seen.fitted(done & (seen.log_mass > -np.inf))
        kept.append(fitted)
        log_mass = np.logaddexp(log_mass, log_sum_by(fitted.line, fitted.log_mass, count))
        live = seen.bounds[~done] > (allowance[~done] - demand.depth)[:, None]
        loss = seen.log_error
        panels, live = _cut(panels[~done], seen.y[~done], seen.values[~done], live)
        loss[~done] = log_sum(np.where(live, -np.inf, seen.bounds[~done]))
        log_error = np.logaddexp(log_error, log_sum_by(line, loss, count))
        if len(wings):
            panels, wings = Panels.joined([panels, wings]), wings[:0]
        if not len(panels):
            break
        values, errors = f(np.repeat(panels.line, DEGREE + 1), panels.at(NODES).ravel())
    return Lines(log_mass, log_error, Fitted.joined(kept))


class _Survey:
    """What the values at the nodes say about each panel."""

    def __init__(self, panels: Panels, values: Floats, errors: Floats, demand: Demand) -> None:
        self.panels, self.y = panels, panels.at(NODES)
        self.values = values = values.reshape(self.y.shape) + panels.log_stretch(NODES)
        emphasis = demand.emphasis(self.y) if demand.emphasis else np.zeros((1, DEGREE + 1))
        self.bounds = ceilings(values, GAPS) + np.log(GAPS)
        self.bounds += np.maximum(emphasis[:, 1:], emphasis[:, :-1])
        bound = log_sum(self.bounds)

        top = values.max(axis=1)
        relative = values - top[:, None]
        share = np.nan_to_num(np.exp(relative) * np.gradient(NODES))
        mass = share.sum(axis=1)
        weight = log_sum(np.log(share) + emphasis) - np.log(mass)
        # Errors in the values, and in their positions, which are rounded to the nearest double.
        errors = errors.reshape(share.shape)
        errors = np.where(relative > -5, errors, np.minimum(errors, 100))
        noise = np.sum(share * errors, axis=1, where=share > 0) / mass + 2 * _EPSILON * abs(top)
        ulp = _EPSILON * np.maximum(abs(panels.lower), abs(panels.upper))
        cramped = panels.upper - panels.lower < 200 * ulp
        slopes = abs(np.diff(values) / np.diff(self.y))
        blur = np.max(slopes, axis=1, where=slopes < np.inf, initial=0) * ulp

        misfit = 2 * abs(relative @ TO_SERIES[:, -4:]).sum(axis=1)
        fits = np.flatnonzero(misfit < 0.05)
        fine, coarse = np.full((2, len(top)), np.nan)
        for integral, (_, weights, matrix) in (fine, _FINE), (coarse, _COARSE):
            integral[fits] = log_sum(relative[fits] @ matrix + np.log(weights))
        unresolved = abs(fine - coarse)
        self.smooth = unresolved < 0.01

        # A panel that no polynomial fits is known only to lie under its ceiling.
        troughs = log_sum(np.minimum(values[:, 1:], values[:, :-1]) + np.log(GAPS))
        self.log_mass = np.where(self.smooth, top + fine, np.fmax(top + np.log(mass), -np.inf))
        self.least_mass = np.where(self.smooth, top + fine, np.maximum(troughs, top - 20))
        weighted = self.log_mass + weight
        avoidable = np.where(misfit > 2 * noise + blur, misfit, 0) + unresolved
        self.at_limit = cramped | (self.smooth & (avoidable < 8 * _EPSILON))
        self.reducible = np.where(self.smooth, weighted + np.log(avoidable), bound)
        # At the limit of a double there is no gap left for a peak to hide in, but all is blurred.
        bound = np.where(cramped, weighted + 1 + blur, bound)
        unsure = np.fmax(np.fmax(bound, weighted + noise), -np.inf)
        known = weighted + np.log(misfit + unresolved + noise) + noise
        self.log_error = np.where(self.smooth, known, unsure)
        self.error = np.exp(self.log_error - weighted)

    def fitted(self, rows: Any) -> Fitted:
        panels, log_mass = self.panels[rows], self.log_mass[rows]
        values = np.where(self.smooth[rows, None], self.values[rows], log_mass[:, None])
        return Fitted(*vars(panels).values(), values, log_mass, self.error[rows])


def _cut(panels: Panels, y: Floats, values: Floats, live: Any) -> tuple[Panels, Any]:
    """Smaller panels that cover the `live` gaps, and the gaps that they do cover."""
    cuts = np.zeros(y.shape, bool)
    dead = values == -np.inf

    # A wall is cut out with one gap to spare, since an inner line may just have missed its support.
    wall = live & (dead[:, 1:] != dead[:, :-1])
    spare = np.zeros_like(wall)
    spare[:, 1:] = wall[:, :-1] & dead[:, 1:-1]
    spare[:, :-1] |= wall[:, 1:] & dead[:, 1:-1]
    cuts[:, 1:] = wall & dead[:, :-1]
    cuts[:, :-1] |= wall & dead[:, 1:]
    live = live | spare

    # So is a kink, jump or pole, which shows as a bend much sharper than the rest.
    bends = np.nan_to_num(abs(np.diff(np.diff(values) / GAPS)) / (GAPS[1:] + GAPS[:-1]), posinf=0)
    sharpest, ranked = bends.argmax(axis=1), np.sort(bends, axis=1)
    rows = np.arange(len(y))
    kinked = (ranked[:, -1] > 6 * ranked[:, -3]) & live[rows, sharpest] & live[rows, sharpest + 1]
    cuts[rows[kinked], sharpest[kinked]] = cuts[rows[kinked], sharpest[kinked] + 2] = True

    cuts[:, DEGREE // 2] |= (live @ GAPS > 0.6) & ~cuts.any(axis=1)
    padded = np.pad(live, ((0, 0), (1, 1)))
    row, start = np.nonzero(live & (cuts[:, :-1] | ~padded[:, :-2]))
    stop = np.nonzero(live & (cuts[:, 1:] | ~padded[:, 2:]))[1] + 1
    growth = panels.growth[row] * (NODES[stop] - NODES[start])
    pieces = Panels(panels.line[row], y[row, start], y[row, stop], growth)
    return pieces[pieces.upper > pieces.lower], live
