"""The density witness: the model's log joint less the claim's log density must be constant."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import gammaln, logsumexp

from bayescheck.inputs.errors import InputError
from bayescheck.validation import points
from bayescheck.validation.claims import DISTRIBUTION, MODE, NORMALISATION, Law
from bayescheck.validation.inquiry import FLOOR, Inquiry, Skipped
from bayescheck.validation.verdict import Finding, Testimony, Verdict
from bayescheck.validation.witnesses import reference
from bayescheck.validation.witnesses.collapse import collapsed
from bayescheck.validation.witnesses.residuals import Residuals, residuals


def testify(inquiry: Inquiry) -> Testimony:
    claim, findings, found = inquiry.claim, [], None
    if claim.joint:
        found = residuals(inquiry, claim.joint)
        if claim.joint.is_function and not len(found.excess):
            # Let a function that fails everywhere, as on a wrong shape, raise its own error.
            _call_at_a_typical_point(inquiry)
        findings.append(shape := _shape(inquiry, found))
        if shape.verdict is Verdict.AGREES and not claim.joint.up_to_constant:
            findings += reference.evidence(inquiry, found.constant, shape.resolution)
            if NORMALISATION in claim.parts:
                findings.append(_normalisation(inquiry, found.constant, shape.resolution))
    settled = {finding.part for finding in findings} | {MODE, NORMALISATION}
    if set(claim.parts) - settled and inquiry.closed_form:
        error = 10 * (inquiry.rounding + inquiry.floor)
        findings += (
            finding
            for finding in reference.summaries(inquiry, inquiry.closed_form, error)
            if finding.part not in settled
        )
    for part, law in claim.laws.items():
        if law is not claim.joint:
            findings += _marginal(inquiry, part, law)
    if not findings:
        raise Skipped("no joint density is claimed, and there is no closed form to use instead")
    return Testimony(findings, found)


def _marginal(inquiry: Inquiry, part: str, law: Law) -> Iterator[Finding]:
    """A marginal against the model's density, where it is the law of the whole variable."""
    density, (name,) = inquiry.density, law.names
    if law.marginals and np.prod(density.shapes[name]) > 1:
        return
    if len(density.shapes) == 1:
        finding = _shape(inquiry, residuals(inquiry, law))
        yield replace(finding, part=part)
        if finding.verdict is Verdict.AGREES and not law.marginals:  # so do its elements' laws
            yield replace(finding, part=f"marginal of {name}")
    elif not law.marginals:
        yield from collapsed(inquiry, part, law)
    elif density.dimension > 3 and not inquiry.closed_form:
        # A few points can show a slip that sampling would miss, but cannot vouch for every mode.
        yield from (f for f in collapsed(inquiry, part, law) if f.verdict is Verdict.DISAGREES)


def _call_at_a_typical_point(inquiry: Inquiry) -> None:
    source = inquiry.claim.laws[DISTRIBUTION].source
    point = points.take(inquiry.bulk, 0)
    try:
        getattr(source, "function", source)(**point)
    except (ValueError, IndexError) as error:
        shapes = ", ".join(f"{name} with shape {value.shape}" for name, value in point.items())
        raise InputError(f"the claim's function fails on {shapes}: {error}") from error
    except (ArithmeticError, TypeError):
        return


def _shape(inquiry: Inquiry, found: Residuals) -> Finding:
    if found.stray is not None:
        other = "claim" if found.stray_side == "model" else "model"
        message = (
            f"the supports differ: the {found.stray_side} allows {points.describe(found.stray)}, "
            f"which the {other} rules out"
        )
        return Finding(DISTRIBUTION, Verdict.DISAGREES, message, np.inf, FLOOR, FLOOR, "log units")
    if len(found.excess) < (16 if inquiry.density.dimension else 1):
        message = "too few points could be evaluated under both the model and the claim"
        return Finding(DISTRIBUTION, Verdict.INCONCLUSIVE, message)

    ratio = np.nan_to_num(abs(found.excess) / found.tolerance)
    # Tell of the bulk, where an error matters most, unless only the tails show one.
    quiet_bulk = ratio[found.in_bulk].max(initial=0) <= 1 < ratio.max() or not found.in_bulk.any()
    row = np.argmax(ratio if quiet_bulk else np.where(found.in_bulk, ratio, -1))
    excess, place = found.excess[row], points.describe(points.take(found.point, row))
    finding = reference.judged(
        DISTRIBUTION,
        abs(excess),
        found.tolerance[row],
        "log units",
        f"log joint − log claim is constant at {len(ratio)} points",
        f"the densities part at {place}, where the claim's log density is "
        f"{abs(excess):.3g} too {'low' if excess > 0 else 'high'}",
    )
    return replace(finding, resolution=float(np.median(found.tolerance)))


def _normalisation(inquiry: Inquiry, constant: float, tolerance: float) -> Finding:
    """A function that is proportional to the joint has mass 1 if `constant` is the log evidence."""
    exact = inquiry.closed_form or inquiry.integral
    if exact:
        log_evidence, error = exact.log_evidence, getattr(exact, "error", FLOOR)
    else:
        log_evidence, error = _importance_sampled_evidence(inquiry)
    log_mass = log_evidence - constant
    tolerance += 10 * error
    if abs(log_mass) > tolerance:
        tolerance += inquiry.rounding
    mass = points.apart(np.exp(log_mass), 1)[0] if abs(log_mass) < 500 else f"exp({log_mass:.8g})"
    advice = "if it is meant only up to a constant, wrap it in bc.unnormalised"
    bad = f"the claim has the right shape but mass {mass}; {advice}"
    finding = reference.judged(
        NORMALISATION, abs(log_mass), tolerance, "log units", "the claim has mass 1", bad
    )
    if finding.verdict is Verdict.INCONCLUSIVE:
        return replace(finding, message=f"the claim's mass could not be measured; {advice}")
    return finding


def _importance_sampled_evidence(inquiry: Inquiry) -> tuple[float, float]:
    """The log evidence and its standard error, from a Student t over the model's one peak."""
    density, peak, rng = inquiry.density, inquiry.peaks[0], inquiry.rng("evidence")
    if len(inquiry.heavy_peaks) > 1 or density.discrete or not peak.smooth:
        return 0.0, np.inf
    d = density.dimension
    nu, batches = 4 + d, max(1, min(32, int(1e8 // (2048 * density.size))))

    def log_weights() -> Iterator[np.ndarray]:
        for _ in range(batches):
            u = rng.standard_normal((2048, d)) / np.sqrt(rng.chisquare(nu, (2048, 1)) / nu)
            log_t = -(nu + d) / 2 * np.log1p(np.sum(u**2, axis=1) / nu)
            yield density.logp_at(peak.at(u)) - log_t

    log_w = np.concatenate([*log_weights()])
    log_w += gammaln(nu / 2) - gammaln((nu + d) / 2) + d / 2 * np.log(nu * np.pi)
    log_w += np.linalg.slogdet(peak.axes).logabsdet
    weights = np.exp(log_w - logsumexp(log_w))
    if not weights.max() < 0.005:  # a few weights rule the sum, so its error is unknown
        return 0.0, np.inf
    return logsumexp(log_w) - np.log(len(log_w)), float(weights.std() * np.sqrt(len(weights)))
