"""The MAP witness: `pm.find_MAP` against the claimed joint mode."""

from dataclasses import replace

import numpy as np

from bayescheck.analytic.posterior import Point, Posterior
from bayescheck.inputs.errors import NoUniqueMode
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.claims.parts import IMPLIED_MODE, NOTHING, Part
from bayescheck.validation.modes.map import MapEstimate, joint_maximum
from bayescheck.validation.modes.rivals import search_for_rivals
from bayescheck.validation.results.verdict import Finding, Verdict, judged
from bayescheck.validation.tolerances import FLOOR
from bayescheck.validation.witnesses.mode import against_exact, judge_mode
from bayescheck.validation.witnesses.witness import Inquiry, Witness, WitnessResult


def run(inquiry: Inquiry) -> WitnessResult:
    claim = inquiry.claim
    best = joint_maximum(
        inquiry.density, inquiry.reference.local_modes, inquiry.reference.rng("map")
    )
    findings = []
    if claim.mode:
        best, rival = search_for_rivals(inquiry.density, best, inquiry.reference.rng("rivals"))
        findings.append(_claimed_mode(inquiry, best, rival))
    if claim.joint and isinstance(claim.joint.source, Posterior):
        findings.append(_against(inquiry, claim.joint.source, claim.joint.names, best))
    elif claim.joint:
        findings.append(replace(_against_density(inquiry, claim.joint, best), exact=False))
    elif not claim.parts and (integral := inquiry.reference.integral) and integral.exhaustive:
        finding = _against(inquiry, integral, integral.names, best)
        if finding.verdict is Verdict.DISAGREES:
            message = f"find_MAP and the integral found different modes: {finding.message}"
            finding = finding.in_doubt(message)
        findings.append(finding)
    if not findings:
        message = f"find_MAP gives {points.describe(best.point)}; there is no mode to compare"
        findings.append(Finding(NOTHING, Verdict.INCONCLUSIVE, message))
    return WitnessResult(findings, mode=best.point)


def _has_a_formula_for_the_mode(inquiry: Inquiry) -> bool:
    joint = inquiry.claim.joint
    return bool(inquiry.claim.mode) or bool(joint and joint.has_own_summaries)


MAP = Witness("map", run, "search", "find_MAP", can_overturn=_has_a_formula_for_the_mode)


def _claimed_mode(inquiry: Inquiry, best: MapEstimate, rival: Point | None) -> Finding[Part]:
    """Where starts end on different modes, only an exact posterior can say that none is higher."""
    finding = judge_mode(inquiry, inquiry.claim.mode, best.point, "find_MAP", best.located)
    if finding.verdict is not Verdict.AGREES or rival is None:
        return finding
    if known := inquiry.reference.exhaustive:
        exhaustive = against_exact(inquiry, known, "the exact posterior")
        return finding if exhaustive.verdict is Verdict.AGREES else exhaustive
    message = (
        "the claim is a local mode, and the highest that was found; but another start ended at "
        f"{points.describe(rival)}, so there may be a higher one"
    )
    return finding.in_doubt(message, veto=True)


def _against(
    inquiry: Inquiry, exact: Posterior, names: tuple[str, ...], best: MapEstimate
) -> Finding[Part]:
    try:
        mode = exact.joint_mode()
    except NoUniqueMode as error:
        return Finding(NOTHING, Verdict.INCONCLUSIVE, str(error))
    shapes = inquiry.density.shapes
    claimed: Point = {
        name: np.reshape(mode[own], shapes[name])
        for name, own in zip(names, exact.names, strict=True)
    }
    # The integral's mode is numerical too, so only the log density can tell the two apart.
    located = best.located and bool(inquiry.claim.joint)
    finding = judge_mode(inquiry, claimed, best.point, "find_MAP", located)
    return replace(finding, part=IMPLIED_MODE, exact=not inquiry.tolerance)


def _against_density(inquiry: Inquiry, law: Law, best: MapEstimate) -> Finding[Part]:
    """With no formula for the claim's mode, look round find_MAP's point for one it likes better."""
    density, mode = inquiry.density, inquiry.reference.modes[0]
    top = {name: value[None] for name, value in best.point.items()}
    z, state = density.unconstrain(top)
    axes = inquiry.reference.rng("directions").permutation(mode.axes.T)[:20]
    reach = np.outer(np.geomspace(1e-7, 3, 25), [1, -1]).ravel()
    around = (z + reach[:, None, None] * axes).reshape(len(reach) * len(axes), density.dimension)
    others = [p.point(density) for p in inquiry.reference.modes[:64]]
    point = points.join(
        [top, *others, *([density.constrain(around, state)] if len(around) else [])]
    )
    logp, logq = density.logp(point), np.fmax(law.logpdf(point), -np.inf)
    x = points.flatten(point, density.shapes)
    distance = np.max(abs(x - x[0]) / inquiry.reference.scale, axis=1)
    rounding = inquiry.reference.rounding + inquiry.reference.floor() / 1e5
    resolution = max(FLOOR, 2 * np.sqrt(2 * rounding))
    good = f"find_MAP gives {points.describe(best.point)}, where the claim has its mode too"
    rival = int(np.argmax(logq))
    if not np.isfinite([logp[0], logq[0]]).all():
        return Finding(NOTHING, Verdict.INCONCLUSIVE, "find_MAP ended on a pole or a bound")
    if logq[rival] <= logq[0] + rounding or distance[rival] <= resolution:
        return judged(IMPLIED_MODE, 0, resolution, "sd", good, "")
    if not logp[rival] < logp[0] - max(rounding, inquiry.reference.floor()):
        message = "find_MAP stopped short of the top, or the two modes are too close to tell apart"
        return Finding(IMPLIED_MODE, Verdict.INCONCLUSIVE, message)
    bad = (
        f"find_MAP gives {points.describe(best.point)}, but the claim is higher at "
        f"{points.describe(points.take(point, rival))}"
    )
    finding = judged(IMPLIED_MODE, distance[rival], resolution, "sd", good, bad)
    return finding.within(inquiry.tolerance)
