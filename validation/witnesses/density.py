"""The density witness: the model's log joint less the claim's log density must be constant."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayescheck.validation import points
from bayescheck.validation.claims.claim import DISTRIBUTION, MODE, NORMALISATION
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.compare.approximation import approximation
from bayescheck.validation.compare.residuals import Residuals, Stray, residuals
from bayescheck.validation.reference.reference import Inquiry, Skipped
from bayescheck.validation.results.verdict import Finding, Testimony, Verdict
from bayescheck.validation.witnesses.marginal import marginal_density
from bayescheck.validation.witnesses.summaries import (
    evidence,
    judged,
    moments_and_quantiles,
    normalisation,
    summaries,
    tolerated,
)

_IN_LOGS = "write it in logs, as with logpdf, logsf and log_expit"


def testify(inquiry: Inquiry) -> Testimony:
    claim, findings, found = inquiry.claim, list[Finding](), None
    if claim.joint:
        found = residuals(inquiry, claim.joint)
        findings += _whole(inquiry, claim.joint, found)
    settled = {finding.part for finding in findings} | {MODE, NORMALISATION}
    if set(claim.parts) - settled and inquiry.closed_form:
        found_here = summaries(inquiry, inquiry.closed_form, inquiry.exact_error)
        findings += (finding for finding in found_here if finding.part not in settled)
    for part, law in claim.laws.items():
        if law is not claim.joint:
            findings += _marginal(inquiry, part, law)
    if not findings:
        raise Skipped("no joint density is claimed, and there is no closed form to use instead")
    return Testimony(findings, found)


def approximately(inquiry: Inquiry, law: Law) -> Iterator[Finding]:
    """The findings on a law of all the variables that the user allows to be a little off."""
    findings = _whole(inquiry, law, residuals(inquiry, law))
    return (finding for finding in findings if finding.part in (DISTRIBUTION, NORMALISATION))


def _whole(inquiry: Inquiry, law: Law, found: Residuals) -> Iterator[Finding]:
    """A law of all the variables: its shape and then, if that is right, its constant."""
    shape, constant = _shape(inquiry, found, law.is_function), found.constant
    if shape.verdict is not Verdict.AGREES and inquiry.tolerance:
        shape, constant = _within_tolerance(inquiry, law, shape, constant)
    yield shape
    if shape.verdict is Verdict.AGREES and not law.up_to_constant:
        if law.is_function:
            yield normalisation(inquiry, constant, shape.resolution)
        if not inquiry.tolerance or not inquiry.exact:
            yield from evidence(inquiry, constant, shape.resolution)


def _within_tolerance(
    inquiry: Inquiry, law: Law, shape: Finding, constant: float
) -> tuple[Finding, float]:
    if law.marginals and [*inquiry.density.shapes.values()] == [()] and inquiry.exact:
        error = inquiry.floor + inquiry.exact_error
        finding = moments_and_quantiles(DISTRIBUTION, law, inquiry.exact, error)
        return tolerated(finding, inquiry.tolerance), constant
    if shape.measured < min(inquiry.tolerance, 1) / 2:  # which bounds the error of the moments
        return tolerated(shape, inquiry.tolerance), constant
    return approximation(inquiry, DISTRIBUTION, law)


def _marginal(inquiry: Inquiry, part: str, law: Law) -> Iterator[Finding]:
    """A marginal against the model's density, where it is the law of the whole variable."""
    density, (name,) = inquiry.density, law.names
    if law.marginals and np.prod(density.shapes[name]) > 1:
        return
    if len(density.shapes) == 1:
        findings = [*_whole(inquiry, law, residuals(inquiry, law))]
        doubts = [f for f in findings if f.verdict is not Verdict.AGREES or not f.exact]
        finding = next((f for f in doubts if f.part == NORMALISATION), findings[0])
        yield replace(finding, part=part)
        if finding.verdict is Verdict.AGREES and not law.marginals:  # so do its elements' laws
            yield replace(finding, part=f"marginal of {name}")
    elif not law.marginals or not (inquiry.closed_form or inquiry.integrable):
        yield from marginal_density(inquiry, part, law)


def _shape(inquiry: Inquiry, found: Residuals, is_formula: bool) -> Finding:
    if len(found.excess) < (16 if inquiry.density.dimension else 1):
        message = "too few points could be evaluated under both the model and the claim"
        finding = Finding(DISTRIBUTION, Verdict.INCONCLUSIVE, message)
    else:
        finding = _proportional(found)
    stray = None if found.rough else found.stray
    if stray and (finding.verdict is not Verdict.DISAGREES or (stray.certain and not is_formula)):
        return _in_one_support(stray, inquiry.floor)
    return finding


def _in_one_support(stray: Stray, floor: float) -> Finding:
    place, other = points.describe(stray.point), "claim" if stray.side == "model" else "model"
    if not stray.certain:
        message = f"the claim is {stray.value} at {place}, where the model has mass: {_IN_LOGS}"
        return Finding(DISTRIBUTION, Verdict.INCONCLUSIVE, message, veto=True)
    message = f"the supports differ: the {stray.side} allows {place}, which the {other} rules out"
    return Finding(DISTRIBUTION, Verdict.DISAGREES, message, np.inf, floor, floor, "log units")


def _proportional(found: Residuals) -> Finding:
    ratio = np.nan_to_num(found.error / found.tolerance)
    # Tell of the bulk, where an error matters most, unless only the tails show one.
    quiet_bulk = ratio[found.in_bulk].max(initial=0) <= 1 < ratio.max() or not found.in_bulk.any()
    row = np.argmax(ratio if quiet_bulk else np.where(found.in_bulk, ratio, -1))
    excess, place = found.excess[row], points.describe(points.take(found.point, row))
    finding = judged(
        DISTRIBUTION,
        found.error[row],
        found.tolerance[row],
        "log units",
        f"log joint − log claim is constant at {len(ratio)} points",
        f"the densities part at {place}, where the claim's log density is "
        f"{abs(excess):.3g} too {'low' if excess > 0 else 'high'}",
    )
    if found.rough:
        message = f"{finding.message}, but the formula's own rounding is as large: {_IN_LOGS}"
        finding = replace(finding, verdict=Verdict.INCONCLUSIVE, message=message, veto=True)
    return replace(finding, resolution=float(np.median(found.tolerance)))
