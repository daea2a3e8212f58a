"""The quadrature witness: the claim against the integral of the model's own density."""

from dataclasses import replace

import numpy as np

from bayescheck.analytic.posterior import Posterior
from bayescheck.validation import costs
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.claims.parts import DISTRIBUTION, EVIDENCE, NORMALISATION, NOTHING, Part
from bayescheck.validation.compare.residuals import residuals
from bayescheck.validation.quadrature.integrate import MOST_INTEGRATED
from bayescheck.validation.reference.integral import Integral
from bayescheck.validation.reference.routes import is_small
from bayescheck.validation.results.verdict import Finding, Verdict, judged
from bayescheck.validation.results.wording import apart
from bayescheck.validation.witnesses.density import whole
from bayescheck.validation.witnesses.mode import against_exact
from bayescheck.validation.witnesses.summaries import by_chance, moments_and_quantiles, summaries
from bayescheck.validation.witnesses.witness import Inquiry, Skipped, Witness, WitnessResult

_MOST_NODES = 2000


def run(inquiry: Inquiry) -> WitnessResult:
    integral, claim = inquiry.reference.integral, inquiry.claim
    if integral is None:
        raise Skipped(inquiry.reference.why_no_integral)
    error = inquiry.reference.error(integral)
    findings = [*summaries(inquiry, integral)]
    if claim.joint:
        findings = _joint(inquiry, claim.joint, integral) + findings
    if claim.mode and integral.exhaustive:
        findings.append(against_exact(inquiry, integral, "the integral"))
    if not claim.parts:
        message = f"the reference, with log evidence {integral.log_evidence:.10g}"
        findings.append(Finding(NOTHING, Verdict.AGREES, message, resolution=error, unit="sd"))
    if not findings:
        raise Skipped("it compares marginals only element by element, and modes of small models")
    return WitnessResult(findings, integral=integral)


def _sees_more_than_the_density(inquiry: Inquiry) -> bool:
    """Its search is the more thorough, and its nodes reach any corner that a formula cuts off.

    From three dimensions on that can take minutes, so there the density stands alone.
    """
    density, laws = inquiry.density, inquiry.claim.laws.values()
    more = density.may_hide_modes or any(q.is_function or q.has_own_summaries for q in laws)
    return more and density.dimension < MOST_INTEGRATED and is_small(density, costs.SECOND_OPINION)


QUADRATURE = Witness("quadrature", run, "exact", "the integral", _sees_more_than_the_density)


def _joint(inquiry: Inquiry, law: Law, integral: Integral) -> list[Finding[Part]]:
    reference = inquiry.reference
    tolerance = reference.floor() + reference.error(integral)
    # Nodes drawn in proportion to their mass stand for all of them: a claim may be slow to call.
    nodes, weights = integral.representatives(_MOST_NODES)
    logp, logq = inquiry.density.logp(nodes), law.logpdf(nodes)
    usable = np.isfinite(logp) & (logq != np.inf)  # a node can round onto a pole
    log_ratio = (logq - logp + integral.log_evidence)[usable]
    log_mass = float(np.median(log_ratio))
    distance = np.average(abs(np.expm1(log_ratio - log_mass)).clip(max=1), weights=weights[usable])
    if not max(distance, 0 if law.up_to_constant else abs(log_mass)) <= tolerance:
        tolerance += reference.rounding
    if distance <= tolerance:
        good = "the density matches the integral's"
        shape = judged(DISTRIBUTION, distance, tolerance, "mass", good, "")
        # Points from the bulk of many dimensions are a weaker test than the density witness's.
        findings = [shape if integral.exhaustive else replace(shape, exact=False)]
    else:  # whether that is rounding, or tolerated, is decided as for any two densities
        found = whole(inquiry, law, residuals(reference, law, also=nodes))
        findings = [finding for finding in found if finding.part != EVIDENCE]

    if distance <= tolerance and not law.up_to_constant:
        part = NORMALISATION if law.is_function else DISTRIBUTION
        bad = f"the claim's mass on the model's support is {apart(np.exp(log_mass), 1)[0]}"
        mass = judged(part, abs(log_mass), tolerance, "log units", "the mass is 1", bad)
        findings.append(
            mass.within(inquiry.tolerance) if integral.exact else by_chance(inquiry, mass)
        )
    if not integral.exhaustive:  # the density is the finer test, and quantiles may be dear
        return findings
    # SciPy's quantiles and moments can be less exact than its densities, so they only describe.
    if law.marginals and not inquiry.tolerance:
        error = reference.floor() + reference.error(integral, *law.marginals, quantiles=True)
        tolerance = max(tolerance, error)
        moments = moments_and_quantiles(DISTRIBUTION, law.marginals, integral, tolerance)
        refuted = any(finding.verdict is Verdict.DISAGREES for finding in findings)
        if moments.verdict is Verdict.AGREES or refuted or isinstance(law.source, Posterior):
            findings.insert(0, moments)
    return findings
