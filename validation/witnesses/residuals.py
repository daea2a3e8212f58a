"""Log joint minus claimed log density. It is one constant exactly when the claim is right."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.claims import Law
from bayescheck.validation.inquiry import SAFETY, Inquiry
from bayescheck.validation.witnesses.probes import Prober, Probes

_DEEPEST = 200  # log density below the bulk; further down, honest formulas underflow
_NEGLIGIBLE = 30
_SMALLEST = 1e-250  # a formula that rescales a smaller value loses its digits to underflow


@dataclass(frozen=True)
class Residuals:
    """`excess` is the residual at each of `point`, less `constant`; rounding allows `tolerance`.

    `stray` is a point that only one of the two supports holds, and `stray_side` says which.
    """

    point: Point
    excess: Floats
    tolerance: Floats
    in_bulk: Any
    constant: float
    stray: Point | None = None
    stray_side: str = ""


def residuals(inquiry: Inquiry, law: Law) -> Residuals:
    prober = Prober(inquiry, law)
    bulks = prober.bulks()
    bulk = sum(bulks[1:], bulks[0])
    probes = bulk + prober.far_afield(bulk)

    usual = bulk[bulk.shared] if bulk.shared.any() else probes[probes.shared]
    constant = float(np.median(usual.logp - usual.logq)) if len(usual.x) else 0.0

    def height(at: Probes) -> Floats:
        return np.fmax(at.logp, at.logq + constant)

    heights = [h[np.isfinite(h)] for h in map(height, bulks)]
    level = min((np.median(h) for h in heights if h.size), default=-np.inf)

    def matters(at: Probes) -> Any:
        return height(at) > level - _NEGLIGIBLE

    if len(usual.x):
        origin = usual.x[np.argsort(usual.logp)[len(usual.x) // 2]]
        probes += prober.along_axes(origin, matters)
    in_bulk = np.arange(len(probes.x)) < len(bulk.x)
    kept = probes.shared & (height(probes) > level - _DEEPEST)
    kept &= ~((probes.x != 0) & (abs(probes.x) < _SMALLEST)).any(axis=1)
    compared = probes[kept]
    excess = compared.logp - compared.logq - constant
    tolerance = inquiry.floor * (1 + abs(compared.logp - level) / 10)
    if (abs(excess) > tolerance).any():
        tolerance += SAFETY * _noise(prober, compared, excess)
    point = prober.point(compared.x)
    return Residuals(
        point, excess, tolerance, in_bulk[kept], constant, *_stray(prober, probes[matters(probes)])
    )


def _noise(prober: Prober, probes: Probes, excess: Floats) -> Floats:
    """The model's rounding error, plus how far the last bit of the point moves the claim."""
    density = prober.density
    # On large data the bound is dear, so it is taken at the most suspect points and in the bulk.
    affordable = max(3, 2_000_000 // density.size)
    rows = np.unique([*np.argsort(-abs(excess))[:affordable], probes.logp.argmax()])
    bounds = density.rounding(prober.point(probes.x[rows]))
    noise = np.full(len(excess), np.nanmax(bounds))
    noise[rows] = bounds
    bit = np.spacing(probes.x) * prober.rng.choice([-1, 1], probes.x.shape) * ~prober.discrete
    moved = abs(prober.law.logpdf(prober.point(probes.x + bit)) - probes.logq)
    noise += np.where(np.isfinite(moved), moved, 0)
    return noise + np.nanmedian(noise)  # the constant is rounded too


def _stray(prober: Prober, probes: Probes) -> tuple[Point | None, str]:
    """The likeliest point in one support only. Whether a bound is open or closed does not count."""

    def lone(at: Probes) -> Any:
        return (np.fmin(at.logp, at.logq) == -np.inf) & np.isfinite(np.maximum(at.logp, at.logq))

    found = probes[lone(probes)]
    for side in (-1, 1):
        found = found[lone(prober.at(found.x + side * prober.nudge(found.x)))]
    point = prober.point(found.x)
    genuine = np.ones(len(found.x), bool)
    if len(found.x) and prober.tied.any():  # a nearly singular matrix is in or out by rounding
        z, _ = prober.density.unconstrain(point)
        genuine &= ~(abs(z) > 8).any(axis=1)
    if len(found.x) and prober.law.is_function:  # a formula is read on the prior's support
        terms = prober.density.terms(point)
        genuine &= np.all([terms[name] > -np.inf for name in prober.shapes], axis=0)
    if not genuine.any():
        return None, ""
    row = np.flatnonzero(genuine)[0]
    return points.take(point, row), "model" if np.isfinite(found.logp[row]) else "claim"
