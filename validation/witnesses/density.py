"""The density witness: the model's log joint less the claim's log density must be constant."""

from dataclasses import replace

import numpy as np

from bayescheck.validation import points
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.claims.parts import DISTRIBUTION, MODE, NORMALISATION, Part
from bayescheck.validation.compare.approximation import POOLED, approximation
from bayescheck.validation.compare.residuals import Residuals, residuals
from bayescheck.validation.model.density import Density
from bayescheck.validation.reference.draws import CHAINS, draw
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.tolerances import REACH
from bayescheck.validation.witnesses.marginal import marginal_density
from bayescheck.validation.witnesses.summaries import (
    against_mean,
    evidence,
    moments_and_quantiles,
    normalisation,
    summaries,
)
from bayescheck.validation.witnesses.witness import (
    Findings,
    Inquiry,
    Skipped,
    Witness,
    WitnessResult,
)


def run(inquiry: Inquiry) -> WitnessResult:
    claim, reference = inquiry.claim, inquiry.reference
    found = residuals(reference, claim.joint) if claim.joint else None
    findings = [*whole(inquiry, claim.joint, found)] if claim.joint and found else []
    settled = {finding.part for finding in findings} | {MODE, NORMALISATION}
    if set(claim.parts) - settled and reference.closed_form:
        findings += (f for f in summaries(inquiry, reference.closed_form) if f.part not in settled)
    for part, law in claim.laws.items():
        if law is not claim.joint:
            findings += _marginal(inquiry, part, law)
    findings += _means_of_confirmed_laws(inquiry, findings)
    if not findings:
        raise Skipped("no joint density is claimed, and there is no closed form to use instead")
    return WitnessResult(findings, residuals=found)


DENSITY = Witness("density", run, "exact", "the density")


def whole(inquiry: Inquiry, law: Law, found: Residuals) -> Findings:
    """A law of all the variables: its shape and then, if that is right, its constant."""
    shape, constant = found.finding, found.constant
    if shape.verdict is not Verdict.AGREES and inquiry.tolerance:
        shape, constant = _approximately(inquiry, law, found)
    if shape.verdict is Verdict.AGREES and law.up_to_constant and inquiry.reference.may_be_improper:
        shape = shape.in_doubt("the claim matches the model, but their mass seems infinite", True)
    yield shape
    if shape.verdict is Verdict.AGREES and not law.up_to_constant:
        error = shape.resolution / REACH  # that of the constant, which is a median over the bulk
        if law.is_function:
            yield normalisation(inquiry, constant, error)
        claimed = inquiry.claim.log_evidence is not None
        if claimed and not (inquiry.tolerance and inquiry.reference.exact):
            yield from evidence(inquiry, constant, error)


def _means_of_confirmed_laws(inquiry: Inquiry, found: list[Finding[Part]]) -> list[Finding[Part]]:
    """A law that is exactly right is itself a reference for its variable's mean."""
    claim, tested = inquiry.claim, {finding.part for finding in found}
    right = tested - {f.part for f in found if f.verdict is not Verdict.AGREES or not f.exact}
    known = {
        n: m for part, law in claim.laws.items() if part in right for n, m in law.marginals.items()
    }
    return [
        against_mean(name, mean, known[name], REACH * inquiry.reference.floor())
        for name, mean in claim.mean.items()
        if name in known and Part("mean", name) not in tested and not inquiry.tolerance
        if np.isfinite(known[name].sd()).all()
    ]


def _approximately(inquiry: Inquiry, law: Law, found: Residuals) -> tuple[Finding[Part], float]:
    density, reference, tolerance = inquiry.density, inquiry.reference, inquiry.tolerance
    if law.marginals and [*density.shapes.values()] == [()] and reference.exact:
        error = reference.floor() + reference.error(reference.exact, *law.names, quantiles=True)
        finding = moments_and_quantiles(DISTRIBUTION, law.marginals, reference.exact, error)
        return finding.within(tolerance), found.constant
    if found.finding.measured < min(tolerance, 1) / 2:  # which bounds the error of the moments
        return found.finding.within(tolerance), found.constant

    rng = reference.rng("approximation")
    if known := reference.exact or (not isinstance(density, Density) and reference.integral):
        of_model = known.joint_sample(POOLED, rng)
    elif not isinstance(density, Density):
        message = f"the claim is not exact, and its error is unknown: {reference.why_no_integral}"
        return found.finding.in_doubt(message, veto=True), np.nan
    elif (draws := draw(density, reference.heavy_modes, rng, POOLED // CHAINS, 0.95)).trouble:
        message = "the claim is not exact, and the sampler failed, so its error cannot be measured"
        return found.finding.in_doubt(message, veto=True), np.nan
    else:
        of_model = draws.point
    pooled = points.join(filter(None, [of_model, law.sample(POOLED, rng)]))
    log_ratio = np.fmax(law.logpdf(pooled), -np.inf) - density.logp(pooled)
    x, labels = points.flatten(pooled, density.shapes), density.labels
    return approximation(tolerance, DISTRIBUTION, labels, x, log_ratio)


def _marginal(inquiry: Inquiry, part: Part, law: Law) -> Findings:
    """A marginal against the model's density, where it is the law of the whole variable."""
    density, reference, (name,) = inquiry.density, inquiry.reference, law.names
    if law.marginals and np.prod(density.shapes[name]) > 1:
        return
    if len(density.shapes) == 1:
        findings = [*whole(inquiry, law, residuals(reference, law))]
        doubts = [f for f in findings if f.verdict is not Verdict.AGREES or not f.exact]
        finding = next((f for f in doubts if f.part == NORMALISATION), findings[0])
        yield replace(finding, part=part)
        if finding.verdict is Verdict.AGREES and part.kind == "dependence":
            yield replace(finding, part=Part("marginal", part.name))  # so do its elements' laws
    elif not law.marginals or not (reference.closed_form or reference.integrable):
        yield from marginal_density(inquiry, part, law)
