"""Log joint minus claimed log density. It is one constant exactly when the claim is right.

Each error is weighted by the mass around its point and by its distance in sds. The model's own
rounding is allowed for by a first-order bound, which comes to 3e-4 at 1e9 trials.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayescheck.analytic.bisection import Brackets, find_edge
from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import costs, points
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.claims.parts import DISTRIBUTION, Part
from bayescheck.validation.compare.probes import Probed, Prober
from bayescheck.validation.compare.rounding import floating_point_events
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.results.verdict import Finding, Verdict, judged
from bayescheck.validation.tolerances import (
    DEEPEST_EDGE,
    FARTHEST,
    FLOOR,
    HIGHEST_FLOOR,
    MOST_UNTESTED,
    PLAIN,
    REACH,
    SAFETY,
    SMALLEST,
)

_SUSPECTS, _LINES = 24, 12
_LAST_STEP = 2e-10  # of the way to an edge: any nearer, and a right formula is rounded too
_IN_LOGS = "write it in logs, as with logsf and log_expit, and centre any sums of squares"


@dataclass(frozen=True)
class Residuals:
    """`excess` is the residual at each of `point`, less `constant`.

    `error` is that times the point's weight, and rounding allows `tolerance`.
    """

    finding: Finding[Part]
    constant: float
    point: Point
    excess: Floats
    error: Floats
    tolerance: Floats
    in_bulk: NDArray[np.bool_]


def residuals(bulk: Bulk, law: Law, least: float = FLOOR, also: Point | None = None) -> Residuals:
    """`least` is the least tolerance, and `also` holds more points that are typical."""
    prober, floor = Prober(bulk, law), bulk.floor(least)
    sides = prober.typical(also)
    central = sum(sides[1:], sides[0])
    in_full = sum(prober.components(), central)
    probes = in_full + prober.far_afield(central)

    usual = central[central.shared] if central.shared.any() else probes[probes.shared]
    constant = float(np.median(usual.logp - usual.logq)) if len(usual.x) else 0.0

    def higher(at: Probed) -> Floats:
        return np.fmax(at.logp, at.logq + constant)

    if len(usual.x):
        origin, top = usual.x[np.argsort(usual.logp)[len(usual.x) // 2]], np.median(higher(usual))
        probes += prober.along_axes(origin, lambda at: higher(at) > top - DEEPEST_EDGE)
    mass = _log_cell_mass(bulk, prober.point(probes.x), higher(probes))
    typical = np.split(mass[: len(central.x)], [len(sides[0].x)])
    level = max((np.median(m[np.isfinite(m)]) for m in typical if np.isfinite(m).any()), default=0)
    centre = np.nanmedian(points.flatten(bulk.typical, bulk.density.shapes), axis=0)
    weight = weights((probes.x - centre) / bulk.scale, level - mass)
    weight[len(central.x) : len(in_full.x)] = 1
    in_bulk = np.arange(len(probes.x)) < len(central.x)

    matters = weight > floor
    kept = probes.shared & matters & ~((probes.x != 0) & (abs(probes.x) < SMALLEST)).any(axis=1)
    compared, share = probes[kept], weight[kept]
    excess = compared.logp - compared.logq - constant
    error = np.where(share < 1, share * np.minimum(abs(excess), 1), abs(excess))
    tolerance = np.full(len(error), REACH * floor)
    if (error > tolerance).any():
        tolerance += SAFETY * share * _noise(prober, compared, error)
    message = "too few points could be evaluated under the model and the claim"
    finding = Finding(DISTRIBUTION, Verdict.INCONCLUSIVE, message)
    point = prober.point(compared.x)
    found = Residuals(finding, constant, point, excess, error, tolerance, in_bulk[kept])

    # Floating point may spoil a formula at a few of the typical points, but no more.
    failed = error > tolerance
    spoilt = np.sum(weight[in_bulk & ~np.isfinite(probes.logq)]) + np.sum(
        share[failed & in_bulk[kept]]
    )
    mostly_tested = bool(spoilt < MOST_UNTESTED * np.sum(weight[in_bulk]))
    if len(excess) >= (16 if bulk.density.dimension else 1):
        finding = _largest(found, law)
        suspects = np.argsort(-error / tolerance)[: min(_SUSPECTS, failed.sum())]
        # A few suspects in a tail get more lines, since one line may run along a contour.
        lines = range(_LINES if mostly_tested else 1)
        suspect = prober, compared[suspects], excess[suspects], usual
        if failed.any() and any(_is_rough(*suspect) for _ in lines):
            if not mostly_tested:
                doubt = f"{finding.message}, but the formula's own rounding is as large: {_IN_LOGS}"
                return replace(found, finding=finding.in_doubt(doubt, veto=True))
            finding = _largest(replace(found, error=np.where(failed, 0, error)), law)
        elif not failed.any() and least >= FLOOR:
            finding = _unless_smooth(finding, prober, compared, found, usual)

    order = np.argsort(-weight)[: matters.sum()]
    stray = _stray(prober, probes[order], usual, constant, mostly_tested)
    # A wrong distribution is best explained by its support, and a wrong formula by its shape.
    if stray and (finding.verdict is not Verdict.DISAGREES or not (stray.veto or law.is_function)):
        finding = stray
    return replace(found, finding=finding)


def _largest(found: Residuals, law: Law) -> Finding[Part]:
    """It tells of the bulk, where an error matters most, unless only the tails show one."""
    ratio = np.nan_to_num(found.error / found.tolerance)
    only_tails = ratio[found.in_bulk].max(initial=0) <= 1 < ratio.max() or not found.in_bulk.any()
    row = np.argmax(ratio if only_tails else np.where(found.in_bulk, ratio, -1))
    excess, place = found.excess[row], points.describe(points.take(found.point, row))
    good = f"log joint − log claim is constant at {len(ratio)} points"
    bad = (
        f"the densities part at {place}, where {law.called}'s log density is "
        f"{abs(excess):.3g} too {'low' if excess > 0 else 'high'}"
    )
    finding = judged(DISTRIBUTION, found.error[row], found.tolerance[row], "log units", good, bad)
    return replace(finding, resolution=float(np.median(found.tolerance)))


def _unless_smooth(
    finding: Finding[Part], prober: Prober, compared: Probed, found: Residuals, usual: Probed
) -> Finding[Part]:
    """The bound on rounding is generous, so a difference within it must also look like rounding."""
    error = found.error * found.in_bulk
    rows = np.argsort(-error)[: min(_SUSPECTS, np.sum(error > REACH * HIGHEST_FLOOR))]
    if len(rows) < _SUSPECTS or not prober.density.dimension:
        return finding
    if _is_rough(prober, compared[rows], found.excess[rows] / SAFETY, usual):
        return finding
    doubt = (
        f"the densities differ smoothly by {error.max():.2g}, which may be a slip or the model's "
        "own rounding: centre and scale the data, or accept it with tolerance="
    )
    return finding.in_doubt(doubt, veto=True)


def _noise(prober: Prober, probes: Probed, error: Floats) -> Floats:
    """The model's rounding error, plus how far the last bit of the point moves the claim."""
    density = prober.density
    # On large data the bound is dear, so it is taken at the most suspect points and in the bulk.
    affordable = costs.affordable(costs.ROUNDING_BOUNDS, density.size, 3, len(error))
    rows = np.unique([*np.argsort(-error)[:affordable], probes.logp.argmax()])
    bounds = density.rounding(prober.point(probes.x[rows]))
    noise = np.full(len(error), np.nanmax(bounds))
    noise[rows] = bounds
    bit = np.spacing(probes.x) * prober.rng.choice([-1, 1], probes.x.shape) * ~prober.discrete
    moved = abs(prober.law.logpdf(prober.point(probes.x + bit)) - probes.logq)
    noise += np.where(np.isfinite(moved), moved, 0)
    return noise + np.nanmedian(noise)  # the constant is rounded too


def _is_rough(prober: Prober, suspects: Probed, excess: Floats, usual: Probed) -> bool:
    """Whether fourth differences on short lines, which cancel a smooth slip, leave as much again.

    This is the estimate of computational noise of Moré and Wild (2011).
    """
    ends = usual.x[prober.rng.integers(len(usual.x), size=(2, len(excess)))]
    directions = (ends[0] - ends[1]) * ~prober.discrete / np.sqrt(max(prober.density.dimension, 1))
    steps = [k * h * directions for h in (1e-4, 3e-3) for k in range(8)]
    lines = prober.at(np.vstack([suspects.x + step for step in steps]))
    residual = (lines.logp - lines.logq).reshape(2, 8, -1)
    # With one digit left, as in 1 − cdf, a formula is flat, and its error doubles along the line.
    drift = residual[1:2, 4:] - residual[1:2, :1]
    differences = np.concatenate([np.diff(residual, 4, axis=1), drift])
    noise = np.max(abs(differences), axis=(0, 1), where=np.isfinite(differences), initial=0)
    # A narrow spike in the model, where the claim is smooth, is no rounding of the claim's.
    sides = np.diff(np.reshape([lines.logp, lines.logq], (2, 2, 8, -1)), 4, axis=2)
    of_model, of_claim = abs(sides).max(axis=(1, 2))
    spike = np.isfinite(of_model) & (of_model > PLAIN) & (of_claim < PLAIN * of_model)
    return bool(np.mean((abs(excess) < 2 * noise) & ~spike) > 0.5)


def _stray(
    prober: Prober, probes: Probed, usual: Probed, constant: float, mostly_tested: bool
) -> Finding[Part] | None:
    """The first point in one support only. An open or closed bound makes no difference."""

    def lone(at: Probed) -> Any:
        neither_is_a_pole = (at.logp != np.inf) & (at.logq != np.inf) & ~np.isnan(at.logp)
        return (np.isfinite(at.logp) != np.isfinite(at.logq)) & neither_is_a_pole

    rows = np.flatnonzero(lone(probes))
    for sign in (-1, 1):
        rows = rows[lone(prober.at(probes.x[rows] + sign * prober.nudge(probes.x[rows])))]
    if len(rows) and prober.tied.any():  # a nearly singular matrix is in or out by rounding
        z, _ = prober.density.unconstrain(prober.point(probes.x[rows]))
        tied = np.isin(prober.density.coordinates, prober.tied_names)
        rows = rows[~(abs(z[:, tied]) > 8).any(axis=1)]
    if len(rows) and prober.law.is_function:  # a formula is read on the prior's support
        rows = rows[prober.density.log_prior(prober.point(probes.x[rows])) > -np.inf]

    strays = probes[rows[np.argsort(np.isnan(probes.logq[rows]), kind="stable")][:_SUSPECTS]]
    fades = _loses_its_digits(prober, strays, usual, constant)
    for row, value in enumerate(strays.logq.tolist()):
        point = prober.point(strays.x[[row]])
        with floating_point_events() as events:
            prober.law.logpdf(point)
        saturated = events and (np.isnan(value) or fades[row])
        if saturated and mostly_tested:
            continue
        place, sides = points.describe(points.take(point, 0)), ["the model", prober.law.called]
        if saturated or np.isnan(value) or (value == -np.inf and events - {"divide by zero"}):
            message = f"{sides[1]} is {value} at {place}, where the model has mass: {_IN_LOGS}"
            return Finding(DISTRIBUTION, Verdict.INCONCLUSIVE, message, veto=True)
        inside, outside = reversed(sides) if np.isfinite(value) else sides
        message = f"the supports differ: {inside} allows {place}, which {outside} rules out"
        return judged(DISTRIBUTION, np.inf, FLOOR, "log units", "", message)
    return None


def _loses_its_digits(
    prober: Prober, strays: Probed, usual: Probed, constant: float
) -> NDArray[np.bool_]:
    """Whether a formula goes wrong on the way to each point at which it is -inf.

    log(1 − p) does, as p rounds to 1. At a true edge a formula is right to the last.
    """
    if not (prober.law.is_function and len(usual.x) and (strays.logq == -np.inf).any()):
        return np.zeros(len(strays.x), bool)
    inside = np.where(prober.discrete, strays.x, usual.x[0])

    def on_the_way(rows: Any, shares: Floats) -> Floats:
        return inside[rows] + shares * (strays.x - inside)[rows]

    found = find_edge(
        lambda rows, t: np.fmax(prober.law.logpdf(prober.point(on_the_way(rows, t))), -np.inf),
        Brackets(*np.outer([0, 1, 0], np.ones(len(inside)))),
        lambda _, near, far: (near + far)[:, None] / 2,
        lambda found: found.outside - found.inside > _LAST_STEP,
    )
    edge = prober.at(on_the_way(slice(None), found.inside[:, None]))
    return edge.shared & (abs(edge.logp - edge.logq - constant) > PLAIN)


def _log_cell_mass(bulk: Bulk, point: Point, logp: Floats) -> Floats:
    """The log density times the volume that each point stands for, up to a constant.

    On each unconstrained coordinate a point's cell is as long as its distance from the nearest
    mode, and at least an sd. So a heavy tail or a broad, low mode keeps its mass.
    """
    z, state = bulk.density.unconstrain(point)
    volumes = [
        np.log(np.hypot(z - mode.centre, mode.scale)).sum(axis=1)
        + np.log1p(abs(state - mode.state)).sum(axis=1)
        for mode in bulk.modes[:16]
    ]
    volume = np.min(volumes, axis=0) + bulk.density.log_jacobian(z, state)
    # Outside the model's support there are no coordinates, and on its edge there is no volume.
    volume[np.isinf(z).any(axis=1)] = -np.inf
    usual = np.median(volume[np.isfinite(volume)]) if np.isfinite(volume).any() else 0
    return logp + np.where(np.isnan(volume), usual, volume)


def weights(offsets: Floats, depth: Floats) -> Floats:
    """From 1 in the bulk down to 0, for rows whose cells hold exp(−depth) of a typical one's mass.

    A tail that has fallen that far has about 1/(1 + depth) of the cell's length, and its mass
    moves an sd by half its squared distance. The `offsets` from the centre are in sds.
    """
    distance = np.max(abs(offsets), axis=1).clip(max=FARTHEST)
    depth = np.maximum(depth, 0)
    return np.nan_to_num(np.exp(-depth) / (1 + depth) * (1 + distance**2 / 2)).clip(max=1)
