"""The slip in a claimed mean, mode or log evidence."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayescheck.analytic.distributions.numerical import sd_or_spread
from bayescheck.analytic.posterior import Point
from bayescheck.inputs.errors import NotConverged, NoUniqueMode
from bayescheck.validation.diagnosis import shift, slips
from bayescheck.validation.diagnosis.explanation import Explanation
from bayescheck.validation.results.wording import brief, contrast, worst_element


def mean(found: Explanation, name: str) -> None:
    if found.implied:
        claimed, implied = found.inquiry.claim.mean[name], found.implied[name].mean()
        _compare_points(found, "mean", {name: claimed}, {name: implied})


def mode(found: Explanation, claimed: Point) -> None:
    if not claimed:
        return
    if found.implied:
        with suppress(NoUniqueMode, NotConverged):
            _compare_points(found, "mode", claimed, found.implied.joint_mode())
    elif claimed.keys() & _unconstrained_mode(found).keys():
        model, columns = found.model, found.model.columns([*claimed])
        gaps = np.hstack([*map(np.ravel, claimed.values())]) - model.origin[columns]
        if np.max(abs(gaps) / model.scale[columns]) < 1e-3:
            found.faults.append("the claimed mode is the mode on the unconstrained scale")
            found.causes.append("a Jacobian left in")


def _unconstrained_mode(found: Explanation) -> Point:
    """The continuous variables there; empty unless only a Jacobian sets it apart from the mode."""
    density, (mode, *others) = found.density, found.reference.modes
    around = mode.at(np.vstack([np.zeros(density.dimension), np.eye(density.dimension)]))
    if others or not np.ptp(density.log_jacobian(around, mode.state)):
        return {}
    return {n: x for n, x in found.model.point.items() if n not in density.discrete}


def _compare_points(found: Explanation, what: str, claimed: Point, implied: Point) -> None:
    sds = {name: sd_or_spread(found.implied[name]) for name in claimed}
    gaps = {n: np.where(np.isnan(implied[n]), np.inf, claimed[n] - implied[n]) for n in claimed}
    errors = {name: np.nan_to_num(abs(gaps[name]) / sds[name]) for name in claimed}
    name = max(errors, key=lambda name: errors[name].max())
    prefix = f"the {what} of "
    found.faults.append(worst_element(name, claimed[name], implied[name], errors[name], prefix))

    suspects = slips.in_summary(what, name, found.implied, _unconstrained_mode(found))
    found.causes += slips.explaining(claimed[name], implied[name], suspects)
    if (size := float(errors[name].max())) < 1e300:
        found.note_shift(shift.Shift(size, f"The {what} is off by {brief(size)} posterior sds."))


def evidence(found: Explanation, claimed: float | None) -> None:
    if claimed is None:
        return
    joint, form = found.inquiry.claim.joint, found.reference.closed_form
    if found.implied:
        exact = found.implied.log_evidence
    elif joint and not found.faults:
        exact = found.model.origin_logp - replace(found.model, logp=joint.logpdf).origin_logp
    else:
        return
    found.faults.append(contrast("the log evidence", claimed, exact))
    posterior, prior = None, None
    if form and len(form.factors) == len(found.prior) == 1:
        posterior, prior = (f.law for f in (*form.factors, *found.prior.values()))
    suspects = slips.in_evidence(exact, posterior, prior, found.observations)
    found.causes += slips.explaining(claimed, exact, suspects)
    found.evidence_gap = gap = abs(claimed - exact)
    size = f"{brief(100 * np.expm1(gap))}%" if gap < 0.5 else f"a factor of e^{gap:.4g}"
    found.notes.append(
        f"A constant dropped or added leaves the posterior alone, but this one puts Bayes "
        f"factors out by {size}."
    )
