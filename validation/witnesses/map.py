"""The MAP witness: `pm.find_MAP` against the claimed joint mode."""

from dataclasses import replace

import numpy as np

from bayescheck.analytic.posterior import Point, Posterior
from bayescheck.inputs.errors import NoUniqueMode
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.claims.parts import IMPLIED_MODE, NOTHING, Part
from bayescheck.validation.modes.map import joint_maximum
from bayescheck.validation.modes.rivals import search_for_rivals
from bayescheck.validation.modes.search import Mode
from bayescheck.validation.results.verdict import Finding, Verdict, judged
from bayescheck.validation.tolerances import FLOOR, LEVEL
from bayescheck.validation.witnesses.mode import against_exact, judge_mode
from bayescheck.validation.witnesses.witness import Inquiry, Witness, WitnessResult


def run(inquiry: Inquiry) -> WitnessResult:
    density, reference, claim = inquiry.density, inquiry.reference, inquiry.claim
    best, findings = joint_maximum(density, reference.local_modes), []
    if claim.mode:
        best, rival = search_for_rivals(density, best, reference.rng("rivals"))
        findings.append(_claimed_mode(inquiry, best, rival))
    if claim.joint and isinstance(claim.joint.source, Posterior):
        findings.append(_against(inquiry, claim.joint.source, claim.joint.names, best))
    elif claim.joint:
        findings.append(replace(_against_density(inquiry, claim.joint, best), exact=False))
    elif not claim.parts and (integral := reference.integral) and integral.exhaustive:
        # The integral's mode is numerical too, so only the log density can tell the two apart.
        finding = _against(inquiry, integral, integral.names, replace(best, smooth=False))
        if finding.verdict is Verdict.DISAGREES:
            message = f"find_MAP and the integral found different modes: {finding.message}"
            finding = finding.in_doubt(message)
        findings.append(finding)
    found = best.values(density)
    if not findings:
        message = f"find_MAP gives {points.describe(found)}; there is no mode to compare"
        findings.append(Finding(NOTHING, Verdict.INCONCLUSIVE, message))
    return WitnessResult(findings, mode=found)


def _has_a_formula_for_the_mode(inquiry: Inquiry) -> bool:
    joint = inquiry.claim.joint
    return bool(inquiry.claim.mode) or bool(joint and joint.has_own_summaries)


MAP = Witness("map", run, "search", "find_MAP", can_overturn=_has_a_formula_for_the_mode)


def _claimed_mode(inquiry: Inquiry, best: Mode, rival: Point | None) -> Finding[Part]:
    """Where starts end on different modes, only an exact posterior can say that none is higher."""
    finding = _against_map(inquiry, inquiry.claim.mode, best)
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
    inquiry: Inquiry, exact: Posterior, names: tuple[str, ...], best: Mode
) -> Finding[Part]:
    try:
        mode = exact.joint_mode()
    except NoUniqueMode as error:
        return Finding(NOTHING, Verdict.INCONCLUSIVE, str(error))
    shapes, pairs = inquiry.density.shapes, zip(names, exact.names, strict=True)
    claimed = {name: np.reshape(mode[own], shapes[name]) for name, own in pairs}
    finding = _against_map(inquiry, claimed, best)
    return replace(finding, part=IMPLIED_MODE, exact=not inquiry.tolerance)


def _against_map(inquiry: Inquiry, claimed: Point, best: Mode) -> Finding[Part]:
    return judge_mode(inquiry, claimed, best.values(inquiry.density), "find_MAP", best.smooth)


def _against_density(inquiry: Inquiry, law: Law, best: Mode) -> Finding[Part]:
    """With no formula for the claim's mode, look round find_MAP's point for one it likes better."""
    density, reference = inquiry.density, inquiry.reference
    axes = reference.rng("directions").permutation(reference.modes[0].axes.T)[:20]
    reach = np.outer(np.geomspace(1e-7, 3, 25), [1, -1]).ravel()
    steps = np.vstack([0 * best.centre, *(length * axes for length in reach)])
    around = density.constrain(best.centre + steps, best.state)
    point = points.join([around, *(mode.point(density) for mode in reference.modes[:64])])
    logp, logq = density.logp(point), np.fmax(law.logpdf(point), -np.inf)
    x = points.flatten(point, density.shapes)
    distance = np.max(abs(x - x[0]) / reference.scale, axis=1)
    rounding = reference.rounding + LEVEL * reference.floor()
    resolution, rival = max(FLOOR, 2 * np.sqrt(2 * rounding)), int(np.argmax(logq))
    found = f"find_MAP gives {points.describe(best.values(density))}"
    good = f"{found}, where the claim has its mode too"
    bad = f"{found}, but the claim is higher at {points.describe(points.take(point, rival))}"
    if not np.isfinite([logp[0], logq[0]]).all():
        return Finding(NOTHING, Verdict.INCONCLUSIVE, "find_MAP ended on a pole or a bound")
    if logq[rival] <= logq[0] + rounding or distance[rival] <= resolution:
        return judged(IMPLIED_MODE, 0, resolution, "sd", good, bad)
    if not logp[rival] < logp[0] - max(rounding, reference.floor()):
        message = "find_MAP stopped short of the top, or the two modes are too close to tell apart"
        return Finding(IMPLIED_MODE, Verdict.INCONCLUSIVE, message)
    finding = judged(IMPLIED_MODE, distance[rival], resolution, "sd", good, bad)
    return finding.within(inquiry.tolerance)
