"""Judging a claimed mode against one that an optimiser found.

An optimiser can stop short, so distance alone convicts no claim. The model's density must be
higher at the optimiser's point, or that point must be a smooth mode located to the last digits.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bayescheck.analytic.posterior import Point, Posterior
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError, NoUniqueMode
from bayescheck.validation import points
from bayescheck.validation.claims.parts import MODE, Part
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.map import joint_maximum
from bayescheck.validation.modes.rivals import search_for_rivals
from bayescheck.validation.modes.search import find_modes
from bayescheck.validation.results.verdict import Finding, Verdict, judged
from bayescheck.validation.results.wording import apart
from bayescheck.validation.tolerances import LEAST_DIP, MARGIN, SAFETY, SAME_MODE
from bayescheck.validation.witnesses.witness import Inquiry

_SHORT_STEPS = [0, 1e-300, 1e-30, 1e-15, 1e-12, 1e-9]


def judge_mode(
    inquiry: Inquiry, claimed: Point, found: Point, finder: str, located: bool = False
) -> Finding[Part]:
    """`claimed` may name only some variables. It is then completed by optimising the others."""
    density, shapes, scale = inquiry.density, inquiry.density.shapes, inquiry.reference.scale
    x_found, x_claimed = _row(density, found), _row(density, found | claimed)
    errors = np.nan_to_num(abs(x_claimed - x_found) / scale, nan=np.inf, posinf=np.inf)
    allowed = inquiry.reference.floor() + SAFETY * np.spacing(abs(x_found)) / scale
    at = np.argmax(errors / allowed)
    said, seen = apart(x_claimed[at], x_found[at])
    contrast = f"the mode of {points.labels(shapes)[at]} is {said}, {finder} gives {seen}"
    good = f"{finder} gives {points.describe(found)}"
    if errors[at] <= allowed[at] and not inquiry.tolerance:
        errors[at] = max(errors[at], _fall(inquiry, x_found, x_claimed, allowed[at]))
    finding = judged(MODE, errors[at], allowed[at], "sd", good, contrast).within(inquiry.tolerance)
    fractional = any(np.any(claimed.get(name, 0) % 1) for name in density.discrete)
    plainly_off = fractional or (located and errors[at] < SAME_MODE)
    if finding.verdict is not Verdict.DISAGREES or plainly_off:
        return finding

    completed, sure = _completed(inquiry, claimed, found)
    x_claimed = _row(density, completed)
    matches = abs(x_claimed - x_found) / scale <= allowed
    best, gain, margin, rounding = _compared(inquiry, x_found, x_claimed, matches & ~matches.all())
    resolution = max(allowed[at], np.sqrt(2 * rounding))  # a smooth mode is flat to rounding so far
    if gain > margin and (sure or inquiry.reference.exhaustive):
        return replace(finding, resolution=resolution)
    if errors[at] <= MARGIN * resolution:
        return judged(MODE, errors[at], MARGIN * resolution, "sd", good, contrast)
    if gain > margin:
        message = f"{contrast}, but the other variables have several modes: claim them all"
    elif gain < -rounding:
        message = f"{finder} stopped short: the model's density is higher at the claimed mode"
    elif gain > rounding:
        message = f"{contrast}, but on the edge of the support they are too close to tell apart"
    else:
        jumps = any(not np.array_equal(completed[n], found[n]) for n in density.discrete)
        level = not jumps and _logp(density, (x_found + x_claimed) / 2)[0] >= best - rounding
        cause = "a plateau" if level else "tied modes"
        message = f"{contrast}, but the density is as high at both: the model has {cause}"
    return finding.in_doubt(message)


def _row(density: LogDensity, values: Point) -> Floats:
    return np.concatenate([np.ravel(values[name]) for name in density.shapes], dtype=float)


def _logp(density: LogDensity, x: Floats) -> Floats:
    return np.fmax(density.logp(points.unflatten(np.atleast_2d(x), density.shapes)), -np.inf)


def _compared(
    inquiry: Inquiry, found: Floats, claimed: Floats, matches: NDArray[np.bool_]
) -> tuple[float, float, float, float]:
    """The log density at `found`, its gain on `claimed`, the least gain that counts, and rounding.

    A point on an open bound or a pole has no density of its own, so one just inside stands in.
    """
    density, typical = inquiry.density, inquiry.reference.typical
    inside = points.flatten(typical, density.shapes)[np.isfinite(density.logp(typical))]
    continuous = ~np.isin(points.owners(density.shapes), density.discrete)
    steps = np.outer(_SHORT_STEPS, np.nan_to_num(inside.mean(axis=0) - found) * continuous)
    logp = _logp(density, found + steps)
    roundings = SAFETY * density.rounding(points.unflatten(found + steps, density.shapes))
    usable = np.isfinite(logp - roundings)
    row = np.argmax(np.where(usable, logp - roundings, -np.inf))
    found, best, margin = found + steps[row], logp[row], roundings[row]
    # Elements that match are made equal, or a pole or a kink in one would hide an error in another.
    at_claim = float(_logp(density, np.where(matches, found, claimed) + steps).max())
    beside = _logp(density, found + np.outer([1, -1], steps[-1] * ~matches))
    # But that moves the claim off a slanted wall, across which its last digits matter too.
    if min(at_claim, *beside) == -np.inf:
        as_given = _logp(density, claimed + steps).max()
        at_claim = max(at_claim, as_given if as_given < np.inf else -np.inf)
        margin += min(np.nan_to_num(abs(best - beside.max()), posinf=0), LEAST_DIP)
    return best, best - at_claim, margin, roundings[usable.argmax()]


def against_exact(inquiry: Inquiry, exact: Posterior, finder: str) -> Finding[Part]:
    try:
        return judge_mode(inquiry, inquiry.claim.mode, exact.joint_mode(), finder)
    except NoUniqueMode as error:
        return Finding(MODE, Verdict.INCONCLUSIVE, str(error))


def _completed(inquiry: Inquiry, claimed: Point, found: Point) -> tuple[Point, bool]:
    """The claimed values with the best of the other variables, and whether they surely are."""
    density, rng = inquiry.density, inquiry.reference.rng("completion")
    if claimed.keys() == found.keys():
        return claimed, True
    rest = density.given_also(claimed)
    try:
        best = joint_maximum(rest, find_modes(rest, rng))
    except InputError:  # the model rules the claimed values out, or has them on an open bound
        return found | claimed, True
    best, rival = search_for_rivals(rest, best, rng)
    return best.values(rest) | claimed, rival is None


def _fall(inquiry: Inquiry, found: Floats, claimed: Floats, negligible: float) -> float:
    """How far the log density drops on the way to the claimed mode, rounding aside.

    A heavy tail can make the sd so much wider than the bulk that every claim is near, in sds.
    """
    density = inquiry.density
    if np.allclose(claimed, found, inquiry.reference.floor(), 0):
        return 0
    shares = np.array([0, 1e-12, 1e-8, 1e-4, 1e-2, 0.5, 1])[:, None]
    logp = _logp(density, found + shares * (claimed - found))
    fall = logp[0] - logp[np.isfinite(logp)].min(initial=np.inf)
    if fall > negligible:
        fall -= 2 * SAFETY * density.rounding(points.unflatten(found[None], density.shapes))[0]
    return float(np.fmax(fall, 0))
