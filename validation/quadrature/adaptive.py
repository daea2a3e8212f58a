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
    floors,
    gauss_rule,
    log_sum,
    log_sum_by,
)
from bayescheck.validation.quadrature.subdivision import Integrand, Open, cut

_FINE, _COARSE = gauss_rule(48), gauss_rule(36)
_MOST_ROUNDS = 80
_LOOSEST = 3e-3
_EPSILON = np.finfo(float).eps


@dataclass(frozen=True)
class Demand:
    """What is asked of a batch of lines.

    One panel may err by `tolerance` of its line's mass; what is `depth` nats below that is dropped.
    A line whose log mass is far under its `floor` only has to show roughly how far. `emphasis` is
    the log of a weight on errors, for the sake of moments. A polynomial's error is its last four
    coefficients times `caution`, which can be less where only its whole integral is used.
    """

    tolerance: Floats
    floor: Floats
    depth: float = 4
    most_panels: int = 256
    emphasis: Callable[[Floats], Floats] | None = None
    caution: float = 0.5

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
    f: Integrand, panels: Panels, first: tuple[Floats, Floats], wings: Open, demand: Demand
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
        loss, rest = seen.log_error, ~done
        if rest.any():
            allowed = np.where(allowance > -np.inf, allowance, seen.log_mass - 40)[:, None]
            weight, excess = (seen.emphasis - allowed)[rest], (seen.bounds - allowed)[rest]
            panels, lost = cut(f, panels[rest], seen.values[rest], weight, excess, demand.depth)
            loss[rest] = lost + allowed[rest, 0]
        else:
            panels = wings[:0]
        log_error = np.logaddexp(log_error, log_sum_by(line, loss, count))
        if len(wings):
            panels, wings = Open.joined([panels, wings]), wings[:0]
        if not len(panels):
            break
        # The less a panel can hold, the less exact its inner integrals need be.
        aim = np.clip(np.exp(-panels.excess), demand.tolerance[panels.line], _LOOSEST)
        owners, aims = np.repeat(panels.line, DEGREE + 1), np.repeat(aim, DEGREE + 1)
        values, errors = f(owners, panels.at(NODES).ravel(), aims)
    return Lines(log_mass, log_error, Fitted.joined(kept))


class _Survey:
    """What the values at the nodes say about each panel."""

    def __init__(self, panels: Panels, values: Floats, errors: Floats, demand: Demand) -> None:
        self.panels, self.y = panels, panels.at(NODES)
        self.values = values = values.reshape(self.y.shape) + panels.log_stretch(NODES)
        emphasis = demand.emphasis(self.y) if demand.emphasis else np.zeros((1, DEGREE + 1))
        self.emphasis = np.maximum(emphasis[:, 1:], emphasis[:, :-1])
        self.bounds = ceilings(values, GAPS) + np.log(GAPS) + self.emphasis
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
        slips = abs(
            np.diff(values)
            / np.diff(self.y)
            * _EPSILON
            * np.minimum(abs(self.y[:, 1:]), abs(self.y[:, :-1]))
        )
        blur = np.max(slips, axis=1, where=slips < np.inf, initial=0)

        misfit = demand.caution * abs(relative @ TO_SERIES[:, -4:]).sum(axis=1)
        fits = np.flatnonzero(misfit < 0.05)
        fine, coarse = np.full((2, len(top)), np.nan)
        for integral, (_, weights, matrix) in (fine, _FINE), (coarse, _COARSE):
            integral[fits] = log_sum(relative[fits] @ matrix + np.log(weights))
        unresolved = abs(fine - coarse)
        self.smooth = unresolved < 0.01

        # A panel that no polynomial fits is known only to lie under its ceiling.
        self.log_mass = np.where(self.smooth, top + fine, np.fmax(top + np.log(mass), -np.inf))
        self.least_mass, rough = self.log_mass.copy(), ~self.smooth
        self.least_mass[rough] = log_sum(floors(values[rough], GAPS) + np.log(GAPS))
        weighted = self.log_mass + weight
        avoidable = np.where(misfit > 2 * noise + blur, misfit, 0) + unresolved
        self.at_limit = cramped | (avoidable < 8 * _EPSILON) | (np.ptp(values, axis=1) < noise)
        self.reducible = np.where(self.smooth, weighted + np.log(avoidable), bound)
        # At the limit of a double there is no gap left for a peak to hide in, but all is blurred.
        bound = np.where(cramped, weighted + 1 + blur, bound)
        unsure = np.fmax(np.fmax(bound, weighted + noise), -np.inf)
        known = weighted + np.log(misfit + unresolved + noise) + noise
        self.log_error = np.where(self.smooth, known, unsure)
        self.unweighted_error = self.log_error - weight

    def fitted(self, rows: Any) -> Fitted:
        panels, log_mass = self.panels[rows], self.log_mass[rows]
        values = np.where(self.smooth[rows, None], self.values[rows], log_mass[:, None])
        return Fitted(
            panels.line,
            panels.lower,
            panels.upper,
            panels.growth,
            values,
            log_mass,
            self.unweighted_error[rows],
        )
