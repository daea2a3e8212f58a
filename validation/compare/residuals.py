"""Log joint minus claimed log density. It is one constant exactly when the claim is right."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.compare.probes import Prober, Probes
from bayescheck.validation.compare.rounding import floating_point_events
from bayescheck.validation.reference.reference import SAFETY, Inquiry
from bayescheck.validation.witnesses.summaries import MOST_UNTESTED

_DEEPEST_EDGE = 30  # nats below the bulk, past which the edge of a support is not looked for
_SMALLEST = 1e-250  # a formula that rescales a smaller value loses its digits to underflow
_SUSPECTS = 24
_REACH = 2.5  # a mean that is δ sds off moves the log density by up to about 2.5 δ in the bulk


@dataclass(frozen=True)
class Stray:
    """A point with mass to speak of at which only one `side` has a density.

    `certain` is false where floating point may be why the claim has none.
    """

    point: Point
    side: str
    value: float
    weight: float
    certain: bool


@dataclass(frozen=True)
class Residuals:
    """`excess` is the residual at each of `point`, less `constant`.

    `error` is that times the point's weight, and rounding allows `tolerance`. The errors beyond
    it are `rough` if they jump about from point to point, as rounding does and a slip does not.
    """

    point: Point
    excess: Floats
    error: Floats
    tolerance: Floats
    in_bulk: Any
    constant: float
    rough: bool
    stray: Stray | None


def residuals(inquiry: Inquiry, law: Law) -> Residuals:
    prober = Prober(inquiry, law)
    bulks = prober.bulks()
    bulk = sum(bulks[1:], bulks[0])
    components = prober.components()
    probes = bulk + components + prober.far_afield(bulk)

    usual = bulk[bulk.shared] if bulk.shared.any() else probes[probes.shared]
    constant = float(np.median(usual.logp - usual.logq)) if len(usual.x) else 0.0

    def height(at: Probes) -> Floats:
        return np.fmax(at.logp, at.logq + constant)

    if len(usual.x):
        origin, top = usual.x[np.argsort(usual.logp)[len(usual.x) // 2]], np.median(height(usual))
        probes += prober.along_axes(origin, lambda at: height(at) > top - _DEEPEST_EDGE)
    mass = log_cell_mass(inquiry, prober.point(probes.x), height(probes))
    typical = np.split(mass[: len(bulk.x)], [len(bulks[0].x)])
    level = max((np.median(m[np.isfinite(m)]) for m in typical if np.isfinite(m).any()), default=0)
    weight = weights(inquiry, probes.x, level - mass)
    weight[len(bulk.x) :][: len(components.x)] = 1
    in_bulk = np.arange(len(probes.x)) < len(bulk.x)

    matters = weight > inquiry.floor
    kept = probes.shared & matters & ~((probes.x != 0) & (abs(probes.x) < _SMALLEST)).any(axis=1)
    compared, share = probes[kept], weight[kept]
    excess = compared.logp - compared.logq - constant
    error = np.where(share < 1, share * np.minimum(abs(excess), 1), abs(excess))
    tolerance = np.full(len(error), _REACH * inquiry.floor)
    if (error > tolerance).any():
        tolerance += SAFETY * share * _noise(prober, compared, error)
    suspects = np.argsort(-error / tolerance)[: min(_SUSPECTS, np.sum(error > tolerance))]
    rough = len(suspects) > 0 and _is_rough(prober, compared[suspects], excess[suspects], usual)

    untested = np.sum(weight[in_bulk & np.isnan(probes.logq)]) / np.sum(weight[in_bulk])
    stray = _stray(prober, probes[matters], weight[matters], bool(untested < MOST_UNTESTED))
    point = prober.point(compared.x)
    return Residuals(point, excess, error, tolerance, in_bulk[kept], constant, rough, stray)


def _noise(prober: Prober, probes: Probes, error: Floats) -> Floats:
    """The model's rounding error, plus how far the last bit of the point moves the claim."""
    density = prober.density
    # On large data the bound is dear, so it is taken at the most suspect points and in the bulk.
    affordable = max(3, 2_000_000 // density.size)
    rows = np.unique([*np.argsort(-error)[:affordable], probes.logp.argmax()])
    bounds = density.rounding(prober.point(probes.x[rows]))
    noise = np.full(len(error), np.nanmax(bounds))
    noise[rows] = bounds
    bit = np.spacing(probes.x) * prober.rng.choice([-1, 1], probes.x.shape) * ~prober.discrete
    moved = abs(prober.law.logpdf(prober.point(probes.x + bit)) - probes.logq)
    noise += np.where(np.isfinite(moved), moved, 0)
    return noise + np.nanmedian(noise)  # the constant is rounded too


def _is_rough(prober: Prober, suspects: Probes, excess: Floats, usual: Probes) -> bool:
    """Whether fourth differences on short lines, which cancel a smooth slip, leave as much again.

    This is the estimate of computational noise of Moré and Wild (2011).
    """
    ends = usual.x[prober.rng.integers(len(usual.x), size=(2, len(excess)))]
    directions = (ends[0] - ends[1]) * ~prober.discrete / np.sqrt(max(prober.density.dimension, 1))
    steps = np.outer([1e-4, 3e-3], np.arange(8))
    lines = prober.at(np.vstack([suspects.x + step * directions for step in steps.ravel()]))
    differences = np.diff((lines.logp - lines.logq).reshape(*steps.shape, -1), 4, axis=1)
    noise = np.max(abs(differences), axis=(0, 1), where=np.isfinite(differences), initial=0)
    return bool(np.mean(abs(excess) < 2 * noise) > 0.5)


def _stray(prober: Prober, probes: Probes, weight: Floats, mostly_tested: bool) -> Stray | None:
    """The weightiest point in one support only. An open or closed bound makes no difference."""

    def lone(at: Probes) -> Any:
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
        terms = prober.density.terms(prober.point(probes.x[rows]))
        rows = rows[np.all([terms[name] > -np.inf for name in prober.shapes], axis=0)]

    for row in sorted(rows, key=lambda r: (np.isnan(probes.logq[r]), -weight[r]))[:_SUSPECTS]:
        point, value = prober.point(probes.x[[row]]), float(probes.logq[row])
        with floating_point_events() as events:
            prober.law.logpdf(point)
        if np.isnan(value) and events and mostly_tested:
            continue
        certain = not (np.isnan(value) or events & {"underflow", "overflow"})
        side = "claim" if np.isfinite(value) else "model"
        return Stray(points.take(point, 0), side, value, weight[row], certain or side == "claim")
    return None


_FARTHEST = 1e3  # in sds: an sd that is decided further out than this is as good as infinite


def log_cell_mass(inquiry: Inquiry, point: Point, logp: Floats) -> Floats:
    """The log density times the volume that each point stands for, up to a constant.

    On each unconstrained coordinate a point's cell is as long as its distance from the nearest
    peak, and at least an sd. So a heavy tail or a broad, low mode keeps its mass.
    """
    z, state = inquiry.density.unconstrain(point)
    volumes = [
        np.log(np.hypot(z - peak.centre, np.linalg.norm(peak.axes, axis=1))).sum(axis=1)
        + np.log1p(abs(state - peak.state)).sum(axis=1)
        for peak in inquiry.peaks[:16]
    ]
    volume = np.min(volumes, axis=0) + inquiry.density.log_jacobian(z, state)
    # Outside the model's support there are no coordinates, and on its edge there is no volume.
    volume[np.isinf(z).any(axis=1)] = -np.inf
    usual = np.median(volume[np.isfinite(volume)]) if np.isfinite(volume).any() else 0
    return logp + np.where(np.isnan(volume), usual, volume)


def weights(inquiry: Inquiry, x: Floats, depth: Floats) -> Floats:
    """From 1 in the bulk down to 0, for rows whose cells hold exp(−depth) of a typical one's mass.

    A tail that has fallen that far has about 1/(1 + depth) of the cell's length, and its mass
    moves an sd by half its squared distance in sds.
    """
    centre = np.nanmedian(points.flatten(inquiry.bulk, inquiry.density.shapes), axis=0)
    distance = np.max(abs(x - centre) / inquiry.scale, axis=1).clip(max=_FARTHEST)
    depth = np.maximum(depth, 0)
    return np.nan_to_num(np.exp(-depth) / (1 + depth) * (1 + distance**2 / 2)).clip(max=1)
