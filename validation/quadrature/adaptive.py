"""Adaptive Chebyshev quadrature along many lines at once, on the log scale.

A *line* is one integral in one variable. It starts as panels where its mass is expected, and single
points that probe its tails at growing distances. A tail gets a panel only if it may hold mass.

Each round evaluates every open panel of every line in one batch. A panel is kept if its polynomial
fits, dropped if it cannot hold any mass, and otherwise cut where its values show trouble.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.quadrature.panels import (
    DEGREE,
    GAPS,
    NODES,
    TO_SERIES,
    FittedPanels,
    Panels,
    gauss_rule,
    log_sum,
    log_sum_by,
    lower_bounds,
    upper_bounds,
)
from bayescheck.validation.quadrature.subdivision import ROUGHLY, Integrand, OpenPanels, cut
from bayescheck.validation.quadrature.tails import SIDES
from bayescheck.validation.tolerances import EPSILON

_FINE, _COARSE = gauss_rule(48), gauss_rule(36)
_WIDTHS = np.gradient(NODES)
_MOST_ROUNDS = 80
_LOOSEST = 3e-3  # the relative error allowed to an inner integral that hardly matters
_SLOWEST_TAIL = 14  # the log of the most that a tail can hold, over its density: exp(−w / 1e6)
_CONVEX = 100  # nats across a panel: a rise in slope from one gap to the next


@dataclass(frozen=True)
class Accuracy:
    """What is asked of a batch of lines.

    One panel may err by `tolerance` of its line's mass; what is `depth` nats below that is dropped.
    A line whose log mass is far under its `floor` only has to show roughly how far. `log_weight` is
    the log of a weight on errors, for the sake of moments. A polynomial's error is its last four
    coefficients times `safety`, which can be less where only its whole integral is used.
    """

    tolerance: Floats
    floor: Floats
    depth: float = 4
    most_panels: int = 256
    log_weight: Callable[[Floats], Floats] = lambda y: np.zeros((1, *y.shape[1:]))
    safety: float = 0.5

    def allowance(self, log_mass: Floats) -> Floats:
        """The log of the error that one panel may have."""
        deep = np.where(log_mass < self.floor, 0.97 * log_mass + 0.03 * self.floor, -np.inf)
        return np.fmax(log_mass + np.log(self.tolerance), deep)


@dataclass(frozen=True)
class Lines:
    """For each line its log mass and the log of its absolute error, and the panels of them all.

    `beyond` is the part of that log mass which lies past the cutoff, on each side.
    """

    log_mass: Floats
    log_error: Floats
    panels: FittedPanels
    beyond: Floats

    def with_tails(self, beyond: Floats) -> "Lines":
        return replace(self, log_mass=np.logaddexp(self.log_mass, log_sum(beyond)), beyond=beyond)

    def with_error(self, log_error: Floats) -> "Lines":
        return replace(self, log_error=np.logaddexp(self.log_error, log_error))

    def filled(self, empty: Any, other: "Lines") -> "Lines":
        """With the lines numbered `empty`, which have no panels, taken from `other`."""
        self.log_mass[empty], self.log_error[empty] = other.log_mass, other.log_error
        self.beyond[empty] = other.beyond
        added = replace(other.panels, line=empty[other.panels.line])
        return replace(self, panels=FittedPanels.joined([self.panels, added]))


def refine(
    f: Integrand,
    panels: Panels,
    first: tuple[Floats, Floats],
    tail_panels: OpenPanels,
    accuracy: Accuracy,
) -> Lines:
    """Integrate over `panels`, whose values and errors are `first`, and over `tail_panels`."""
    count = len(accuracy.floor)
    log_mass, log_error = np.full((2, count), -np.inf)
    kept, (values, errors) = [], first
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        line = panels.line
        estimate = _PanelEstimate(panels, values, errors, accuracy)
        so_far = np.logaddexp(log_mass, log_sum_by(line, estimate.least_mass, count))
        allowance = accuracy.allowance(so_far)[line]
        crowded = np.bincount(line, minlength=count)[line] > accuracy.most_panels
        done = (estimate.reducible <= allowance) | estimate.at_limit | crowded | (rounds_left == 0)

        fitted = estimate.fitted(done & (estimate.log_mass > -np.inf))
        kept.append(fitted)
        log_mass = np.logaddexp(log_mass, log_sum_by(fitted.line, fitted.log_mass, count))
        loss, rest = estimate.log_error, ~done
        if rest.any():
            allowed = np.where(allowance > -np.inf, allowance, estimate.log_mass - 40)[:, None]
            weight, excess = estimate.log_weight - allowed, estimate.bounds - allowed
            gaps = estimate.values[rest], weight[rest], excess[rest]
            panels, lost = cut(f, panels[rest], *gaps, accuracy.depth)
            loss[rest] = lost + allowed[rest, 0]
        else:
            panels = tail_panels[:0]
        log_error = np.logaddexp(log_error, log_sum_by(line, loss, count))
        if len(tail_panels):
            panels, tail_panels = OpenPanels.joined([panels, tail_panels]), tail_panels[:0]
        if not len(panels):
            break
        # The less a panel can hold, the less exact its inner integrals need be.
        aim = np.clip(np.exp(-panels.excess), accuracy.tolerance[panels.line], _LOOSEST)
        owners, aims = np.repeat(panels.line, DEGREE + 1), np.repeat(aim, DEGREE + 1)
        values, errors = f(owners, panels.nodes.ravel(), aims)
    return Lines(log_mass, log_error, FittedPanels.joined(kept), np.full((count, 2), -np.inf))


class _PanelEstimate:
    """Each panel's mass and error, from the values at its nodes.

    `reducible` is the log of the error that subdivision could remove, and a panel is `at_limit`
    if rounding leaves none. A `smooth` panel is one that a polynomial fits.
    """

    def __init__(self, panels: Panels, values: Floats, errors: Floats, accuracy: Accuracy) -> None:
        self.panels, y = panels, panels.nodes
        self.values = values = values.reshape(y.shape) + panels.log_stretch(NODES)
        log_weight = accuracy.log_weight(y)
        self.log_weight = np.maximum(log_weight[:, 1:], log_weight[:, :-1])
        # Secants bound little on a panel that is far from concave: any steep gap may hide a peak.
        rises, errors = np.diff(values), errors.reshape(y.shape)
        turns = np.diff(rises / GAPS)
        wavy = ((turns > _CONVEX) & (turns < np.inf)).any(axis=1) & (errors < 0.1).all(axis=1)
        margin = np.where(wavy[:, None] & np.isfinite(rises), abs(rises), 0)
        self.bounds = upper_bounds(values, GAPS) + margin + np.log(GAPS) + self.log_weight
        bound = log_sum(self.bounds)

        top = values.max(axis=1)
        relative = values - top[:, None]
        share = np.fmax(np.exp(relative), 0) * _WIDTHS
        mass = share.sum(axis=1)
        weight = log_sum(np.log(share) + log_weight) - np.log(mass)
        # Errors in the values, and in their positions, which are rounded to the nearest double.
        errors = np.where(relative > -5, errors, np.minimum(errors, 100))
        noise = np.sum(share * errors, axis=1, where=share > 0) / mass + 2 * EPSILON * abs(top)
        ulp = EPSILON * np.maximum(abs(panels.lower), abs(panels.upper))
        cramped = panels.upper - panels.lower < 200 * ulp
        slopes = rises / np.diff(y)
        jitters = abs(slopes) * EPSILON * np.minimum(abs(y[:, 1:]), abs(y[:, :-1]))
        jitter = np.max(jitters, axis=1, where=jitters < np.inf, initial=0)

        misfit = accuracy.safety * abs(relative @ TO_SERIES[:, -4:]).sum(axis=1)
        fits = np.flatnonzero(misfit < 0.05)
        fine, coarse = np.full((2, len(top)), np.nan)
        for integral, (_, weights, matrix) in (fine, _FINE), (coarse, _COARSE):
            integral[fits] = np.log(np.exp(relative[fits] @ matrix) @ weights)
        unresolved = abs(fine - coarse)
        self.smooth = unresolved < 0.01

        # A panel that no polynomial fits is known only to lie under its upper bound.
        self.log_mass = np.where(self.smooth, top + fine, np.fmax(top + np.log(mass), -np.inf))
        self.least_mass, rough = self.log_mass.copy(), ~self.smooth
        self.least_mass[rough] = log_sum(lower_bounds(values[rough], GAPS) + np.log(GAPS))
        weighted = self.log_mass + weight
        avoidable = np.where(misfit > 2 * noise + jitter, misfit, 0) + unresolved
        self.at_limit = cramped | (avoidable < 8 * EPSILON) | (np.ptp(values, axis=1) < noise)
        self.reducible = np.where(self.smooth, weighted + np.log(avoidable), bound)
        # A panel only a few floats wide can hide no mode, but rounding moves its nodes.
        bound = np.where(cramped, weighted + 1 + jitter, bound)
        unsure = np.fmax(np.fmax(bound, weighted + noise), -np.inf)
        known = weighted + np.log(misfit + unresolved + noise) + noise
        self.log_error = np.where(self.smooth, known, unsure)
        self.unweighted_error = self.log_error - weight

    def fitted(self, rows: Any) -> FittedPanels:
        panels, log_mass = self.panels[rows], self.log_mass[rows]
        values = np.where(self.smooth[rows, None], self.values[rows], log_mass[:, None])
        intervals = panels.line, panels.lower, panels.upper, panels.growth
        return FittedPanels(*intervals, values, log_mass, self.unweighted_error[rows])


def integrate_lines(
    f: Integrand, breaks: Floats, ends: Floats, tail_probes: int, accuracy: Accuracy
) -> tuple[Lines, Any]:
    """Integrate each line between `ends`, and say on which sides its mass may go on past them.

    The panels between `breaks` are evaluated at once with `tail_probes` points out to each end.
    """
    count = len(breaks)
    line, k = np.nonzero(breaks[:, 1:] > breaks[:, :-1])
    core = Panels(line, breaks[line, k], breaks[line, k + 1], np.zeros(len(line)))
    edge = breaks[:, [0, -1], None]
    reach = np.maximum((edge[:, 1:] - edge[:, :1]) / 2, np.spacing(abs(edge)))
    span = np.log1p(abs(ends[:, None] - edge) / reach)
    # Distances from the middle, in logs: the first probe doubles it and the last is at the end.
    logs = span * np.minimum(np.log(2) / span, 1 / tail_probes) ** np.linspace(1, 0, tail_probes)
    logs = np.concatenate([0 * span, logs], axis=2)
    probes = edge + SIDES[:, None] * reach * np.expm1(logs)
    probes[..., -1] = ends

    nodes = core.nodes
    owners = np.concatenate([np.repeat(line, DEGREE + 1), np.repeat(range(count), 2 * tail_probes)])
    aims = np.where(np.arange(len(owners)) < nodes.size, accuracy.tolerance[owners], ROUGHLY)
    values, errors = f(owners, np.concatenate([nodes.ravel(), probes[..., 1:].ravel()]), aims)
    first = values[: nodes.size], errors[: nodes.size]
    inside = values[: nodes.size].reshape(nodes.shape)
    probed = values[nodes.size :].reshape(count, 2, tail_probes)

    # Each run of probes continues the two outermost nodes on its side.
    outermost = np.searchsorted(line, np.arange(count)[:, None] + [-0.5, 0.5]) - [0, 1]
    outermost = np.clip(outermost, 0, max(len(line) - 1, 0))
    pair: Any = outermost[..., None], [[1, 0], [DEGREE - 1, DEGREE]]
    logp = np.concatenate([inside[pair] if len(line) else probed[..., [0, 0]], probed], axis=2)
    gaps = abs(np.diff(probes, prepend=nodes[pair][..., :1] if len(line) else edge))
    steps = np.concatenate([gaps[..., :1] / reach, np.diff(logs)], axis=2)
    bounds = upper_bounds(logp.reshape(2 * count, -1), steps.reshape(2 * count, -1))
    bounds = np.fmax(bounds.reshape(gaps.shape) + np.log(gaps), -np.inf)[..., 1:]
    bounds += accuracy.log_weight(probes[..., 1:])

    least = log_sum_by(line, log_sum(lower_bounds(inside, GAPS) + np.log(np.diff(nodes))), count)
    negligible = (accuracy.allowance(least) - accuracy.depth)[:, None, None]
    needed = np.cumsum((bounds > negligible)[..., ::-1], axis=2)[..., ::-1] > 0
    skipped = log_sum(np.where(needed, -np.inf, bounds).reshape(count, -1))

    line, side = np.nonzero(needed[..., 0])
    last = line, side, needed.sum(axis=2)[line, side]
    lower, upper = np.sort([edge[line, side, 0], probes[last]], axis=0)
    excess = (log_sum(bounds) - negligible[..., 0])[line, side] - accuracy.depth
    tail_panels = OpenPanels(line, lower, upper, SIDES[side] * logs[last], excess)
    lines = refine(f, core, first, tail_panels, accuracy)
    past = probed[..., -1] + np.log(reach[..., 0]) + span[..., 0] + _SLOWEST_TAIL
    threshold = lines.log_mass - 1e-9 * abs(lines.log_mass) + np.log(accuracy.tolerance)
    return lines.with_error(skipped), past > threshold[:, None] - accuracy.depth
