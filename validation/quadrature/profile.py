"""The outermost line of a sweep: one number's marginal density, its tails and its error."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, NotConverged
from bayescheck.validation.quadrature.lines import Demand
from bayescheck.validation.quadrature.panels import log_sum
from bayescheck.validation.quadrature.scouts import scout_and_refine
from bayescheck.validation.quadrature.sweep import Care, Sections, Sweep
from bayescheck.validation.quadrature.tails import SIDES, Tail

_RUNGS = 14
_NIL = 150  # nats under the peak at which a steep tail is taken to have ended


@dataclass(frozen=True)
class Profile:
    """The error of `line` is weighted by 1 + ((x − centre) / spread)², where that is integrable."""

    sweep: Sweep
    states: Floats
    line: Sections
    tail: Tail
    centre: float
    spread: float

    def log_density(self, y: Floats) -> Floats:
        return self.sweep.marginal(y, self.states, -np.inf, self.sweep.care)[0]


def trace(sweep: Sweep, states: Floats, label: str) -> Profile:
    """Integrate out all but the sweep's first coordinate, which belongs to the number `label`."""
    care, link, guess = sweep.care, sweep.chart.link, sweep.top.log_mass
    y, heights, tail = _walk(sweep, states)
    axis = sweep.axes[0] = replace(sweep.axes[0], horizon=tail.w)
    _require_finite(tail, label, sweep)
    finite = [tail.integral(order)[0] < np.inf for order in (1, 2)]
    power = np.where(link.bounded, 2, np.sum(finite, axis=0))

    sd = sweep.roots[0, 0, 0]
    below, centre, above = link.value(axis.origin + np.array([-sd, 0, sd]))
    squares = (heights - guess + 2 * np.log(abs(link.value(y) - centre)))[power == 2]
    spread = max(abs(above - below) / 2, np.exp(np.nanmax(squares, initial=-np.inf) / 2), 1e-300)

    def emphasis(y: Floats) -> Floats:
        distance = np.log(abs(link.value(y) - centre) / spread + 1e-300)
        return np.logaddexp(0, np.where(y < axis.origin, *power) * distance)

    def f(_: Any, y: Floats) -> tuple[Floats, Floats]:
        floor = guess - 60 - emphasis(y) - np.log(abs(y - axis.origin) + abs(sd))
        return sweep.marginal(y, states, floor, care)

    alone = len(sweep.axes) == 1
    demand = Demand(care.tolerance, np.array([-np.inf]), 16 if alone else 4, 8192, emphasis)
    breaks = sweep.breaks(states[:1], care.pieces, any_state=True)
    lines, _ = scout_and_refine(f, breaks, axis.ends, care.rungs, demand)
    beyond = tail.integral()[0][None]
    line = Sections(
        np.logaddexp(lines.log_mass, log_sum(beyond)), lines.log_error, lines.panels, beyond
    )
    if line.log_mass[0] == -np.inf:
        raise NotConverged(f"the integral over {label} found no mass around the model's peak")
    profile = Profile(sweep, states, line, tail, centre, spread)
    if not line.log_error[0] < line.log_mass[0] - 7:
        _require_integrable_pole(profile, label)
    return profile


def _walk(sweep: Sweep, states: Floats) -> tuple[Floats, Floats, Tail]:
    """Climb each side's ladder until the density is nil, or can no longer be computed.

    Gives the rungs, the log density per unit of w on those that hold, and the tails.
    """
    axis, care = sweep.axes[0], sweep.care
    assert axis.ray
    w, alone = axis.rungs(_RUNGS), len(sweep.axes) == 1
    y, stretch = axis.at(w), axis.log_stretch(w)
    # A gentle slope is followed to the end however low it lies, since it may never converge.
    gentle = alone | ((axis.ray.rate < 3) & (axis.ray.height > -np.inf))
    nil = np.where(gentle[:, None], -np.inf, sweep.top.log_mass - _NIL - 2 * w)
    heights, errors = np.full((2, *w.shape), np.nan)

    def visit(rungs: Any, care: Care) -> None:
        values, errors[rungs] = sweep.marginal(y[rungs], states, (nil - stretch)[rungs] - 10, care)
        heights[rungs] = values + stretch[rungs]

    index, going = np.arange(_RUNGS), np.ones(2, bool)
    for stage in np.split(index, [] if alone else [2, 6, 10]):
        if going.any():
            visit(going[:, None] & np.isin(index, stage), replace(care, tolerance=1e-4))
        ended = heights + errors <= nil
        holds = np.cumprod(ended | alone | (errors < 0.02), axis=1).astype(bool)
        going &= holds[:, stage[-1]] & ~ended[:, stage[-1]]

    last = np.maximum(holds.sum(axis=1) - 1, 0)
    ended = ended[[0, 1], last]
    three = np.array([[0], [1]]), np.maximum(last[:, None] + [-2, -1, 0], 0)

    def tail() -> Tail:
        known = np.where(
            ended[:, None], -np.inf, np.nan_to_num(heights[three], nan=0, neginf=-np.inf)
        )
        return Tail.through(w[three], known, np.where(last[:, None] < 2, np.inf, errors[three]))

    matters = tail().integral(2)[0] + 2 * w[three][:, 2] > sweep.top.log_mass - 20
    if matters.any() and not alone:
        visit(matters[:, None] & holds & (index > last[:, None] - 3), care)
    return y, np.where(holds, heights, np.nan), tail()


def _require_finite(tail: Tail, label: str, sweep: Sweep) -> None:
    for side in np.flatnonzero(tail.integral()[0] == np.inf):
        limit = sweep.chart.link.value(SIDES * np.inf)[side]
        raise ImproperPosterior(
            f"the posterior is improper: it has infinite mass as {label} goes to {limit:g}. "
            "Give it a proper prior, or more data"
        )


def _require_integrable_pole(profile: Profile, label: str) -> None:
    """Close in on the least certain panel, in case a pole there has infinite mass."""
    panels = profile.line.panels
    worst = panels[np.nanargmax(panels.log_mass + np.log(panels.error))]
    distances = (worst.upper - worst.lower) * np.array([1e9, 1e7, 1e5])
    if distances[0] > abs(profile.sweep.roots[0, 0, 0]):
        return
    heights = profile.log_density((worst.lower + np.outer(SIDES, distances)).ravel()).reshape(2, 3)
    pole = Tail.through(-np.log(distances), heights + np.log(distances), np.full(3, 1e-4))
    if (pole.integral()[0] == np.inf).any():
        place = profile.sweep.chart.link.value(np.round(worst.lower, 12) + 0)
        raise ImproperPosterior(
            f"the posterior is improper: it has infinite mass around {label} = {place:.6g}"
        )
