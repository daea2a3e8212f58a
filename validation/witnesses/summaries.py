"""Holding a claim's numbers to a posterior known by quadrature or in closed form."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln, logsumexp

from bayescheck.analytic.frozen import Frozen
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NotConverged
from bayescheck.validation import points
from bayescheck.validation.claims.claim import EVIDENCE, NORMALISATION
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.reference.reference import SAFETY, Inquiry
from bayescheck.validation.results.verdict import Finding, Verdict

MOST_UNTESTED = 0.05  # the share of the bulk at which a formula may saturate, as 0 × log 0 does
_COARSEST = 0.05  # a tolerance wider than this vouches for nothing


def judged(part: str, error: float, tolerance: float, unit: str, good: str, bad: str) -> Finding:
    """The finding of a test with no chance in it."""
    if error > tolerance:
        verdict, message = Verdict.DISAGREES, bad
    elif error <= tolerance < _COARSEST:
        verdict, message = Verdict.AGREES, good
    else:
        verdict, message = Verdict.INCONCLUSIVE, f"rounding hides any error below {tolerance:.1g}"
    return Finding(part, verdict, message, float(error), float(tolerance), float(tolerance), unit)


def tolerated(finding: Finding, tolerance: float) -> Finding:
    """The same finding, where the user allows an error of `tolerance` on top of the method's."""
    allowed = finding.tolerance + tolerance
    if not tolerance or (finding.verdict is Verdict.INCONCLUSIVE and not finding.veto):
        return finding
    verdict = Verdict.AGREES if finding.measured <= allowed else finding.verdict
    message = finding.message
    if verdict is not finding.verdict:
        message = f"within the tolerance, {message}"
    return replace(finding, verdict=verdict, message=message, tolerance=allowed, veto=False)


def evidence(inquiry: Inquiry, exact: float, tolerance: float) -> Iterator[Finding]:
    claimed = inquiry.claim.log_evidence
    if claimed is not None:
        if abs(claimed - exact) > tolerance:
            tolerance += inquiry.rounding
        bad = "the log evidence is {}, the model implies {}".format(*points.apart(claimed, exact))
        good = f"the log evidence is {exact:.10g}"
        finding = judged(EVIDENCE, abs(claimed - exact), tolerance, "log units", good, bad)
        yield tolerated(finding, inquiry.tolerance)


def normalisation(inquiry: Inquiry, constant: float, tolerance: float) -> Finding:
    """A function that is proportional to the joint has mass 1 if `constant` is the log evidence."""
    if inquiry.exact:
        log_evidence, error = inquiry.exact.log_evidence, inquiry.exact_error
    else:
        log_evidence, error = _importance_sampled_evidence(inquiry)
    log_mass = log_evidence - constant
    tolerance += error
    if abs(log_mass) > tolerance:
        tolerance += inquiry.rounding
    mass = points.apart(np.exp(log_mass), 1)[0] if abs(log_mass) < 500 else f"exp({log_mass:.8g})"
    advice = "if it is meant only up to a constant, wrap it in bc.unnormalised"
    bad = f"the claim has the right shape but mass {mass}; {advice}"
    good = "the claim has mass 1" if inquiry.exact else f"the claim's mass is near 1; {advice}"
    finding = judged(NORMALISATION, abs(log_mass), tolerance, "log units", good, bad)
    if finding.verdict is Verdict.INCONCLUSIVE:
        return replace(finding, message=f"the claim's mass could not be measured; {advice}")
    return replace(tolerated(finding, inquiry.tolerance), exact=bool(inquiry.exact))


def _importance_sampled_evidence(inquiry: Inquiry) -> tuple[float, float]:
    """The log evidence and ten standard errors, from a Student t over the model's one peak."""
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
    return logsumexp(log_w) - np.log(len(log_w)), 10 * float(weights.std() * np.sqrt(len(weights)))


def has_quantiles(marginal: Marginal) -> bool:
    """For some elements of a matrix, quadrature gives only the moments."""
    try:
        marginal.cdf(1)
    except NotConverged:
        return False
    return True


def _spread(marginal: Marginal) -> Floats:
    """The sd, or what stands for it where it is infinite or zero."""
    sd = marginal.sd()
    if not np.isfinite(sd).all():
        lower, upper = marginal.interval(0.6827)
        sd = np.where(np.isfinite(sd), sd, (upper - lower) / 2)
    return np.maximum(sd, 1) if marginal.discrete else sd


type _Contrast = tuple[str, str, Any, Any, Any]  # statistic, name, claimed, exact, spread


def _worst(part: str, comparisons: list[_Contrast], tolerance: float, good: str) -> Finding:
    findings = []
    for statistic, name, claimed, exact, spread in comparisons:
        claimed, exact, spread = np.broadcast_arrays(claimed, exact, spread)
        errors = np.nan_to_num(abs(claimed - exact) / spread, nan=np.inf, posinf=np.inf)
        errors = np.where(claimed == exact, 0, errors)
        allowed = tolerance + SAFETY * np.nan_to_num(np.spacing(abs(exact))) / spread
        at = np.unravel_index(np.argmax(errors / allowed), errors.shape)
        said, implied = points.apart(claimed[at], exact[at])
        bad = f"the {statistic} of {points.label(name, at)} is {said}, the model implies {implied}"
        findings.append(judged(part, errors[at], allowed[at], "sd", good, bad))
    return max(findings, key=lambda finding: finding.measured / finding.tolerance)


def _quantile(claimed: Marginal, q: float, near: Floats) -> Floats:
    """SciPy's quantiles can be far out, as for beta(1000, 1e9), so its CDF may speak instead."""
    direct = claimed.ppf(q)
    if not isinstance(claimed, Frozen):
        return direct
    newton = near - (claimed.cdf(near) - q) / np.exp(claimed.logpdf(near))
    return np.where(abs(newton - near) < abs(direct - near) / 100, newton, direct)


def moments_and_quantiles(part: str, law: Law, exact: Any, tolerance: float) -> Finding:
    # A marginal claimed on its own has no density witness behind it, so it is looked at harder.
    alone = len(law.names) < len(exact.names)
    levels = (0.005, 0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975, 0.995) if alone else (0.025, 0.5, 0.975)
    comparisons: list[_Contrast] = []
    for name, claimed in law.marginals.items():
        true = exact[name]
        spread = _spread(true)
        for statistic in ("mean", "sd"):
            values = getattr(claimed, statistic)(), getattr(true, statistic)()
            if np.isfinite(values[0]).all() and np.isfinite(values[1]).all():
                comparisons.append((statistic, name, *values, spread))
        for q in levels if has_quantiles(true) else ():
            x = true.ppf(q)
            if true.discrete:
                comparisons.append(
                    (f"CDF at the {q:.1%} quantile", name, claimed.cdf(x), true.cdf(x), 1)
                )
            else:
                far = np.maximum(spread, abs(x - true.median())) / min(
                    1, q / 0.025, (1 - q) / 0.025
                )
                comparisons.append((f"{q:.1%} quantile", name, _quantile(claimed, q, x), x, far))
    return _worst(part, comparisons, tolerance, "the moments and quantiles match")


def summaries(inquiry: Inquiry, exact: Any, error: float) -> Iterator[Finding]:
    """Findings on the marginals, means and evidence, given a posterior that is good to `error`."""
    claim, tolerance = inquiry.claim, inquiry.floor + error
    for part, law in claim.laws.items():
        if law is not claim.joint and law.marginals:
            yield tolerated(moments_and_quantiles(part, law, exact, tolerance), inquiry.tolerance)
    for name, mean in claim.mean.items():
        yield tolerated(_mean(name, mean, exact[name], tolerance), inquiry.tolerance)
    yield from evidence(inquiry, exact.log_evidence, tolerance)


def _mean(name: str, claimed: Floats, true: Marginal, tolerance: float) -> Finding:
    """A heavy tail can make the sd so wide that every claim is near, in sds."""
    mean, spread = true.mean(), _spread(true)
    comparison = "mean", name, claimed, mean, spread
    finding = _worst(f"mean of {name}", [comparison], tolerance, f"the mean of {name} matches")
    vague = (claimed != mean) & (abs(claimed - mean) > tolerance * abs(mean))
    if finding.verdict is Verdict.AGREES and np.any(vague) and has_quantiles(true):
        bulk = np.max(abs(np.array(true.interval(0.6827)) - mean), axis=0) + true.discrete
        if np.any(vague & (abs(claimed - mean) > 1e4 * tolerance * bulk) & (bulk > 0)):
            message = f"the sd of {name} dwarfs its bulk, and hides any error in its mean"
            return replace(finding, verdict=Verdict.INCONCLUSIVE, message=message)
    return finding
