"""Judging a claimed mode against one that an optimiser found.

An optimiser can stop short, so distance alone convicts no claim. The model's density must be
higher at the optimiser's point, or that point must be a smooth mode located to the last digits.
"""

from dataclasses import replace

import numpy as np

from bayescheck.analytic.posterior import Point, Posterior
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError, NoUniqueMode
from bayescheck.validation import points
from bayescheck.validation.claims.parts import MODE, Part
from bayescheck.validation.modes.map import joint_maximum
from bayescheck.validation.modes.rivals import search_for_rivals
from bayescheck.validation.modes.search import find_modes
from bayescheck.validation.results.verdict import Finding, Verdict, judged
from bayescheck.validation.results.wording import apart
from bayescheck.validation.tolerances import MARGIN, SAFETY, SAME_MODE
from bayescheck.validation.witnesses.witness import Inquiry

_SHORT_STEPS = [0, 1e-300, 1e-30, 1e-15, 1e-12, 1e-9]


def judge_mode(
    inquiry: Inquiry, claimed: Point, found: Point, finder: str, located: bool = False
) -> Finding[Part]:
    """`claimed` may name only some variables. It is then completed by optimising the others."""
    density, shapes, scale = inquiry.density, inquiry.density.shapes, inquiry.reference.scale
    x_found, x_claimed = (
        points.flatten({name: np.asarray(x)[None] for name, x in point.items()}, shapes)[0]
        for point in (found, found | claimed)
    )
    errors = np.nan_to_num(abs(x_claimed - x_found) / scale, nan=np.inf, posinf=np.inf)
    allowed = inquiry.reference.floor() + SAFETY * np.spacing(abs(x_found)) / scale
    at = np.argmax(errors / allowed)
    said, seen = apart(x_claimed[at], x_found[at])
    contrast = f"the mode of {points.labels(shapes)[at]} is {said}, {finder} gives {seen}"
    good = f"{finder} gives {points.describe(found)}"
    if errors[at] <= allowed[at] and not inquiry.tolerance:
        errors[at] = max(errors[at], _fall(inquiry, x_found, x_claimed, allowed[at]))
    finding = judged(MODE, errors[at], allowed[at], "sd", good, contrast)
    finding = finding.within(inquiry.tolerance)
    fractional = any(np.any(claimed.get(name, 0) % 1) for name in density.discrete)
    if (
        finding.verdict is not Verdict.DISAGREES
        or fractional
        or (located and errors[at] < SAME_MODE)
    ):
        return finding

    completed, sure = _completed(inquiry, claimed, found)
    x_claimed = points.flatten(
        {name: np.asarray(x)[None] for name, x in completed.items()}, shapes
    )[0]
    # Elements that match are made equal, or a pole in one would hide an error in another.
    matches = abs(x_claimed - x_found) / scale <= allowed
    x_found = _off_any_pole(inquiry, x_found)
    x_claimed = np.where(matches & ~matches.all(), x_found, x_claimed)

    # A mode on an open bound has no density of its own, so points just short of it stand in for it.
    jumps = any(not np.array_equal(completed[n], found[n]) for n in density.discrete)
    steps = np.outer(_SHORT_STEPS, 0 * x_found if jumps else x_found - x_claimed)
    middle = x_found if jumps else (x_found + x_claimed) / 2
    path = points.unflatten(np.vstack([x_claimed + steps, x_found - steps, middle]), shapes)
    logp = np.fmax(density.logp(path), -np.inf)
    near_claim, near_found, (halfway,) = np.split(logp, [len(steps), -1])
    row = len(steps) + np.argmax(near_found > -np.inf)
    best, rounding = logp[row], SAFETY * density.rounding(points.take(path, [row]))[0]
    gain = best - near_claim.max()
    resolution = max(
        allowed[at], np.sqrt(2 * rounding)
    )  # how far a smooth mode is flat to rounding
    if gain > rounding and (sure or inquiry.reference.exhaustive):
        return replace(finding, resolution=resolution)
    if errors[at] <= MARGIN * resolution:
        return judged(MODE, errors[at], MARGIN * resolution, "sd", good, contrast)
    if gain > rounding:
        message = f"{contrast}, but the other variables have several modes: claim them all"
    elif gain < -rounding:
        message = f"{finder} stopped short: the model's density is higher at the claimed mode"
    else:
        cause = "a plateau" if halfway >= best - rounding and not jumps else "tied modes"
        message = f"{contrast}, but the density is as high at both: the model has {cause}"
    return finding.in_doubt(message)


def _off_any_pole(inquiry: Inquiry, x: Floats) -> Floats:
    """`x`, or the nearest point towards the bulk at which the density is not infinite."""
    density = inquiry.density
    bulk = points.flatten(inquiry.reference.typical, density.shapes)[0]
    rows = x + np.outer(_SHORT_STEPS, bulk - x)
    return rows[np.argmax(density.logp(points.unflatten(rows, density.shapes)) < np.inf)]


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
        best = joint_maximum(rest, find_modes(rest, rng), rng)
    except InputError:  # the model rules the claimed values out, or has them on an open bound
        return found | claimed, True
    best, rival = search_for_rivals(rest, best, rng)
    return best.point | claimed, rival is None


def _fall(inquiry: Inquiry, found: Floats, claimed: Floats, negligible: float) -> float:
    """How far the log density drops on the way to the claimed mode, rounding aside.

    A heavy tail can make the sd so much wider than the bulk that every claim is near, in sds.
    """
    density = inquiry.density
    if np.allclose(claimed, found, inquiry.reference.floor(), 0):
        return 0
    shares = np.array([0, 1e-12, 1e-8, 1e-4, 1e-2, 0.5, 1])[:, None]
    path = points.unflatten(found + shares * (claimed - found), density.shapes)
    logp = density.logp(path)
    fall = logp[0] - logp[np.isfinite(logp)].min(initial=np.inf)
    if fall > negligible:
        fall -= 2 * SAFETY * density.rounding(points.take(path, [0]))[0]
    return float(np.fmax(fall, 0))
