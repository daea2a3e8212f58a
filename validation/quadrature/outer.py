"""The outermost integral of a nest: one element's marginal density, its tails and its error."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, NotConverged
from bayescheck.validation.quadrature.adaptive import Accuracy, Lines, integrate_lines
from bayescheck.validation.quadrature.nested import NestedIntegral
from bayescheck.validation.quadrature.tails import SIDES, Tail

_TAIL_PROBES = 14
_ERRATIC = 0.2  # a change of slope, from probe to probe, that no power law shows
# By dimensions: the nats under the mode at which a steep tail is taken to have ended, and the
# probes before which the search pauses to see whether it has.
_NEGLIGIBLE = {1: 150, 2: 150, 3: 50}
_PAUSES = {1: [], 2: [2, 6, 10], 3: [1, 2, 3, 4, 5, 6, 7, 8, 10, 12]}


def find_tail(nested: NestedIntegral, label: str) -> Tail:
    """Probe outwards on each side until the density is negligible, or can no longer be computed.

    The first axis then ends there.
    """
    axis, guess = nested.axes[0], nested.top.log_mass
    assert axis.ray
    w, alone = axis.cutoff[:, None] * 0.75 ** np.arange(_TAIL_PROBES)[::-1], len(nested.axes) == 1
    y, stretch = axis.at(w), axis.log_stretch(w)
    past_modes = SIDES[:, None] * y > np.max(np.outer(SIDES, nested.centres[:, 0]), axis=1)[:, None]
    # A gentle slope is followed to the end however low it lies, since it may never converge.
    gentle = alone | ((axis.ray.rate < 3) & (axis.ray.logp > -np.inf))
    squares = np.where(nested.coordinates.link.bounded, 0, 2)[:, None] * w
    lowest = guess - _NEGLIGIBLE[len(nested.axes)] - squares
    negligible = np.where(gentle[:, None] & past_modes, -np.inf, lowest)
    logp, errors = np.full((2, *w.shape), np.nan)

    def visit(which: Any, tolerance: float) -> None:
        floor = (negligible - stretch)[which] - 10
        values, found = nested.marginal(y[which], floor, tolerance)
        logp[which] = np.where(found > errors[which], logp[which], values + stretch[which])
        errors[which] = np.fmin(found, errors[which])

    index, going = np.arange(_TAIL_PROBES), np.ones(2, bool)
    for stage in np.split(index, _PAUSES[len(nested.axes)]):
        if going.any():
            visit(going[:, None] & np.isin(index, stage), 3e-3)
        ended = logp + errors <= negligible
        holds = np.cumprod(ended | alone | (errors < 0.2), axis=1).astype(bool)
        going &= (holds & ~(ended & past_modes))[:, stage[-1]]

    def through(last: Any) -> Tail:
        four = np.array([[0], [1]]), np.maximum(last[:, None] + [-3, -2, -1, 0], 0)
        closed = (ended & past_modes)[four][:, 3:]
        unknown = (last[:, None] < 2) | ~past_modes[four][:, 3:]
        known = np.where(closed, -np.inf, np.where(unknown, guess, logp[four]))
        tail = Tail.settling(w[four], known, np.where(unknown, np.inf, errors[four]))
        # Oscillations, as of a period near zero, give a negligible tail a slope of any sign.
        erratic = (abs(tail.bend) > _ERRATIC) & (tail.logp < lowest[four][:, 3])
        return replace(tail, logp=np.where(erratic, -np.inf, tail.logp))

    last = np.maximum(holds.sum(axis=1) - 1, 0)
    tail = through(last)
    matters = tail.integral(2)[0] + 2 * tail.w > guess - 20
    if matters.any() and not alone:
        visit(matters[:, None] & holds & (index > last[:, None] - 4), nested.effort.tolerance)
        # The last probe may be blurred by an inner coordinate's own cutoff.
        blurred = errors[[0, 1], last] > 1e-5 + 100 * errors[[0, 1], last - 1]
        tail = through(last - (matters & blurred))
    nested.axes[0] = replace(axis, cutoff=tail.w)
    if (diverges := tail.integral()[0] == np.inf).any():
        raise _divergence(nested, tail, diverges.argmax(), label)
    return tail


def first_guess(nested: NestedIntegral) -> tuple[float, float]:
    """A rough centre and spread for the element, from the heaviest mode."""
    y = nested.centres[0, 0] + nested.roots[0, 0, 0] * np.array([-1, 0, 1])
    below, centre, above = nested.coordinates.link.value(np.clip(y, *nested.axes[0].ends))
    return centre, max(abs(above - below) / 2, 1e-300)


def integrate_outer(nested: NestedIntegral, tail: Tail, centre: float, spread: float) -> Lines:
    """Its error is weighted by 1 + ((x − centre) / spread)², where that is integrable."""
    effort, link, axis = nested.effort, nested.coordinates.link, nested.axes[0]
    finite = [tail.integral(order)[0] < np.inf for order in (1, 2)]
    power = np.where(link.bounded, 2, np.sum(finite, axis=0))

    def log_weight(y: Floats) -> Floats:
        distance = np.log(abs(link.value(y) - centre) + 1e-300) - np.log(spread)
        return np.logaddexp(0, np.where(y < axis.origin, *power) * distance)

    def f(_: Any, y: Floats, aim: Floats) -> tuple[Floats, Floats]:
        room = log_weight(y) + np.log(abs(y - axis.origin) + nested.sd)
        return nested.marginal(y, nested.top.log_mass - 60 - room, aim)

    floor, tolerance = nested.exact[:, None]
    depth = 16 if len(nested.axes) == 1 else 4
    accuracy = Accuracy(tolerance, floor, depth, most_panels=8192, log_weight=log_weight, safety=2)
    breaks = nested.breaks(nested.states[:1], any_state=True)
    lines, _ = integrate_lines(f, breaks, axis.ends, effort.tail_probes, accuracy)
    if lines.log_mass[0] == -np.inf:
        raise NotConverged("the integral found no mass around the model's mode")
    log_mass, log_error = tail.integral()
    return lines.with_tails(np.where(log_error < np.inf, log_mass, -np.inf)[None])


def _divergence(nested: NestedIntegral, tail: Tail, side: Any, label: str) -> Exception:
    # A line that missed a mode is too low, so a low tail with no steady slope proves nothing.
    if abs(tail.bend[side]) > _ERRATIC and tail.logp[side] < nested.top.log_mass:
        return NotConverged(f"the density is too rough to follow into the tail of {label}")
    limit = nested.coordinates.link.value(SIDES * np.inf)[side]
    return ImproperPosterior(
        f"the posterior is improper: it has infinite mass as {label} goes to {limit:g}. "
        "Give it a proper prior, or more data"
    )
