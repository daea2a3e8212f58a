"""The MAP witness: `pm.find_MAP` against the claimed joint mode."""

from dataclasses import replace

import numpy as np

from bayescheck.analytic.posterior import Point, Posterior
from bayescheck.inputs.errors import NoUniqueMode
from bayescheck.validation import points
from bayescheck.validation.claims import Law
from bayescheck.validation.density.maximum import Maximum, joint_maximum
from bayescheck.validation.inquiry import Inquiry
from bayescheck.validation.verdict import Finding, Testimony, Verdict
from bayescheck.validation.witnesses import modes, reference

IMPLIED_MODE = "mode of the distribution"
NO_MODE = "no mode to compare"


def testify(inquiry: Inquiry) -> Testimony:
    claim = inquiry.claim
    best = joint_maximum(inquiry.density, inquiry.summits, inquiry.rng("map"))
    findings = []
    if claim.mode:
        findings.append(modes.judge(inquiry, claim.mode, best.point, "find_MAP", best.located))
    if claim.joint and isinstance(claim.joint.source, Posterior):
        findings.append(_against(inquiry, claim.joint.source, claim.joint.names, best))
    elif claim.joint:
        findings.append(_tops_the_claim(inquiry, claim.joint, best))
    elif not claim.parts and (integral := inquiry.integral):
        findings.append(_against(inquiry, integral, integral.names, best))
    if not findings:
        message = f"find_MAP gives {points.describe(best.point)}; there is {NO_MODE}"
        findings.append(Finding(NO_MODE, Verdict.INCONCLUSIVE, message))
    return Testimony(findings, best.point)


def _against(inquiry: Inquiry, exact: Posterior, names: tuple[str, ...], best: Maximum) -> Finding:
    try:
        mode = exact.joint_mode()
    except NoUniqueMode as error:
        return Finding(NO_MODE, Verdict.INCONCLUSIVE, str(error))
    shapes = inquiry.density.shapes
    claimed: Point = {
        name: np.reshape(mode[own], shapes[name])
        for name, own in zip(names, exact.names, strict=True)
    }
    # The integral's mode is itself found numerically, so only heights can tell the two apart.
    located = best.located and bool(inquiry.claim.joint)
    finding = modes.judge(inquiry, claimed, best.point, "find_MAP", located)
    return replace(finding, part=IMPLIED_MODE)


def _tops_the_claim(inquiry: Inquiry, law: Law, best: Maximum) -> Finding:
    """With no formula for the claim's mode, look round find_MAP's point for one it likes better."""
    density, peak = inquiry.density, inquiry.peaks[0]
    top = {name: value[None] for name, value in best.point.items()}
    z, state = density.unconstrain(top)
    axes = inquiry.rng("directions").permutation(peak.axes.T)[:20]
    reach = np.outer(np.geomspace(1e-7, 3, 25), [1, -1]).ravel()
    around = (z + reach[:, None, None] * axes).reshape(len(reach) * len(axes), density.dimension)
    others = [density.constrain(p.centre[None], p.state) for p in inquiry.peaks[:64]]
    point = points.join(
        [top, *others, *([density.constrain(around, state)] if len(around) else [])]
    )
    logp, logq = density.logp(point), np.fmax(law.logpdf(point), -np.inf)
    x = points.flatten(point, density.shapes)
    distance = np.max(abs(x - x[0]) / inquiry.scale, axis=1)
    rounding = inquiry.rounding + inquiry.floor / 1000
    blind = max(modes.LOCATED, 2 * np.sqrt(2 * rounding))
    good = f"find_MAP gives {points.describe(best.point)}, where the claim peaks too"
    rival = int(np.argmax(logq))
    if not np.isfinite([logp[0], logq[0]]).all():
        return Finding(NO_MODE, Verdict.INCONCLUSIVE, "find_MAP ended on a pole or a bound")
    if logq[rival] <= logq[0] + rounding or distance[rival] <= blind:
        return reference.judged(IMPLIED_MODE, 0, blind, "sd", good, "")
    if not logp[rival] < logp[0] - max(rounding, inquiry.floor):
        message = "find_MAP stopped short of the top, or the two modes are too close to tell apart"
        return Finding(IMPLIED_MODE, Verdict.INCONCLUSIVE, message)
    bad = (
        f"find_MAP gives {points.describe(best.point)}, but the claim is higher at "
        f"{points.describe(points.take(point, rival))}"
    )
    return reference.judged(IMPLIED_MODE, distance[rival], blind, "sd", good, bad)
