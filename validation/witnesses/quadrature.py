"""The quadrature witness: the claim against the integral of the model's own density."""

import numpy as np

from bayescheck.analytic.posterior import Posterior
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.claims.parts import DISTRIBUTION, EVIDENCE, NORMALISATION, NOTHING, Part
from bayescheck.validation.compare.residuals import residuals
from bayescheck.validation.quadrature.posterior import Integral
from bayescheck.validation.results.verdict import Finding, Verdict, judged
from bayescheck.validation.tolerances import MOST_UNTESTED
from bayescheck.validation.witnesses.density import whole
from bayescheck.validation.witnesses.mode import against_exact
from bayescheck.validation.witnesses.summaries import moments_and_quantiles, summaries
from bayescheck.validation.witnesses.witness import Inquiry, Skipped, Witness, WitnessResult

_MOST_NODES = 2000


def run(inquiry: Inquiry) -> WitnessResult:
    integral, claim = inquiry.reference.integral, inquiry.claim
    if integral is None:
        raise Skipped(inquiry.reference.why_no_integral)
    error = inquiry.reference.error(integral)
    findings = [*summaries(inquiry, integral)]
    if claim.joint:
        joint = _joint(inquiry, claim.joint, integral, inquiry.reference.floor() + error)
        if inquiry.tolerance and any(finding.verdict is not Verdict.AGREES for finding in joint):
            found = whole(inquiry, claim.joint, residuals(inquiry.reference, claim.joint))
            joint = [finding for finding in found if finding.part != EVIDENCE]
        findings = joint + findings
    if claim.mode:
        findings.append(against_exact(inquiry, integral, "the integral"))
    if not claim.parts:
        message = f"the reference, with log evidence {integral.log_evidence:.10g}"
        findings.append(Finding(NOTHING, Verdict.AGREES, message, resolution=error, unit="sd"))
    if not findings:
        raise Skipped("it compares marginals only element by element")
    return WitnessResult(findings, integral=integral)


QUADRATURE = Witness("quadrature", run, "exact", "the integral")


def _joint(inquiry: Inquiry, law: Law, integral: Integral, tolerance: float) -> list[Finding[Part]]:
    # Nodes drawn in proportion to their mass stand for all of them: a claim may be slow to call.
    nodes, weights = integral.representatives(_MOST_NODES)
    logp, logq = inquiry.density.logp(nodes), law.logpdf(nodes)
    usable = np.isfinite(logp) & (logq < np.inf)  # a node can round onto a pole
    if np.average(np.isnan(logq), weights=weights) > MOST_UNTESTED:
        message = "the claim is NaN where the model has mass"
        return [Finding(DISTRIBUTION, Verdict.INCONCLUSIVE, message)]
    log_ratio = (logq - logp + integral.log_evidence)[usable]
    log_mass = float(np.median(log_ratio))
    distance = np.average(abs(np.expm1(log_ratio - log_mass)).clip(max=1), weights=weights[usable])
    distance = np.nan_to_num(distance, nan=1)
    if max(distance, abs(log_mass)) > tolerance:
        tolerance += inquiry.reference.rounding

    good, bad = "the density matches the integral's", "the density differs from the integral's"
    shape = judged(DISTRIBUTION, distance, tolerance, "mass", good, bad)
    bad = f"the claim's mass on the model's support is {points.apart(np.exp(log_mass), 1)[0]}"
    part = NORMALISATION if law.is_function else DISTRIBUTION
    mass = judged(part, abs(log_mass), tolerance, "log units", "the mass is 1", bad)
    findings = [shape]
    if distance <= tolerance and not law.up_to_constant:
        findings.append(mass)
    # SciPy's quantiles and moments can be less exact than its densities, so they only describe.
    suspect = max(distance, abs(log_mass)) > tolerance
    if law.marginals:
        moments = moments_and_quantiles(DISTRIBUTION, law, integral, tolerance)
        if moments.verdict is Verdict.AGREES or suspect or isinstance(law.source, Posterior):
            findings.insert(0, moments)
    if distance <= tolerance < -log_mass and _has_mass_elsewhere(inquiry, law, integral, log_mass):
        message = f"the integral missed a mode, and found {np.exp(log_mass):.3g} of the mass"
        return [Finding(DISTRIBUTION, Verdict.INCONCLUSIVE, message)]
    return findings


def _has_mass_elsewhere(inquiry: Inquiry, law: Law, integral: Integral, log_mass: float) -> bool:
    """Whether the claim stays proportional to the model in a region that the nodes do not cover."""
    draws = law.sample(2000, inquiry.reference.rng("mass"))
    if not draws:
        return False
    log_ratio = law.logpdf(draws) - inquiry.density.logp(draws) + integral.log_evidence
    if (abs(log_ratio - log_mass) > 1e-3).any():
        return False
    mean = {name: np.mean(values, axis=0) for name, values in draws.items()}
    return any(np.any(abs(mean[n] - integral[n].mean()) > 0.2 * integral[n].sd()) for n in draws)
