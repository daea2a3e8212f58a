"""Holding a claim's numbers to a posterior known by quadrature or in closed form."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayescheck.analytic.distributions.numerical import sd_or_spread, whole_of
from bayescheck.analytic.frozen import Frozen
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NotConverged
from bayescheck.validation import points
from bayescheck.validation.claims.parts import EVIDENCE, NORMALISATION, Part
from bayescheck.validation.quadrature.averaged import Averaged
from bayescheck.validation.reference.integral import Integral
from bayescheck.validation.reference.reference import Exact
from bayescheck.validation.results.verdict import Finding, Verdict, judged
from bayescheck.validation.results.wording import apart, contrast
from bayescheck.validation.tolerances import SAFETY, VAGUE_MEAN
from bayescheck.validation.witnesses.witness import Findings, Inquiry


def evidence(inquiry: Inquiry, exact: float, tolerance: float) -> Findings:
    claimed = inquiry.claim.log_evidence
    if claimed is not None:
        if abs(claimed - exact) > tolerance:
            tolerance += inquiry.reference.rounding
        bad = contrast("the log evidence", claimed, exact)
        good = f"the log evidence is {exact:.10g}"
        finding = judged(EVIDENCE, abs(claimed - exact), tolerance, "log units", good, bad)
        yield finding.within(inquiry.tolerance)


def normalisation(inquiry: Inquiry, constant: float, tolerance: float) -> Finding[Part]:
    """A function that is proportional to the joint has mass 1 if `constant` is the log evidence."""
    log_evidence, error = inquiry.reference.log_evidence()
    log_mass = log_evidence - constant
    tolerance += error
    if abs(log_mass) > tolerance:
        tolerance += inquiry.reference.rounding
    mass = apart(np.exp(log_mass), 1)[0] if abs(log_mass) < 500 else f"exp({log_mass:.8g})"
    advice = "if it is meant only up to a constant, wrap it in bc.unnormalised"
    bad = f"the claim has the right shape but mass {mass}; {advice}"
    exact = bool(inquiry.reference.exact)
    good = "the claim has mass 1" if exact else f"the claim's mass is near 1; {advice}"
    finding = judged(NORMALISATION, abs(log_mass), tolerance, "log units", good, bad)
    if finding.verdict is Verdict.INCONCLUSIVE:
        return replace(finding, message=f"the claim's mass could not be measured; {advice}")
    return replace(finding.within(inquiry.tolerance), exact=exact)


def has_quantiles(marginal: Marginal) -> bool:
    """For some elements of a matrix, quadrature gives only the moments."""
    try:
        marginal.cdf(1)
    except NotConverged:
        return False
    return True


def _spread(marginal: Marginal) -> Floats:
    """The sd, or what stands for it where it is infinite or zero."""
    spread = sd_or_spread(marginal)
    return np.maximum(spread, 1) if marginal.discrete else spread


class _Contrast(NamedTuple):
    statistic: str
    name: str
    claimed: Floats
    exact: Floats
    spread: Floats | float


def _worst(part: Part, comparisons: list[_Contrast], tolerance: float, good: str) -> Finding[Part]:
    findings = []
    for statistic, name, claimed, exact, spread in comparisons:
        claimed, exact, spread = np.broadcast_arrays(claimed, exact, spread)
        errors = np.nan_to_num(abs(claimed - exact) / spread, nan=np.inf, posinf=np.inf)
        errors = np.where(claimed == exact, 0, errors)
        allowed = tolerance + SAFETY * np.nan_to_num(np.spacing(abs(exact))) / spread
        at = np.unravel_index(np.argmax(errors / allowed), errors.shape)
        bad = contrast(f"the {statistic} of {points.label(name, at)}", claimed[at], exact[at])
        findings.append(judged(part, errors[at], allowed[at], "sd", good, bad))
    return max(findings, key=lambda finding: finding.measured / finding.tolerance)


def _quantile(claimed: Marginal, q: float, near: Floats) -> Floats:
    """SciPy's quantiles can be far out, as for beta(1000, 1e9): then take a step on its CDF."""
    direct = claimed.ppf(q)
    if not isinstance(claimed, Frozen):
        return direct
    newton = near - (claimed.cdf(near) - q) / np.exp(claimed.logpdf(near))
    return np.where(abs(newton - near) < abs(direct - near) / 100, newton, direct)


def moments_and_quantiles(
    part: Part,
    marginals: Mapping[str, Marginal],
    exact: Exact,
    tolerance: float,
    alone: bool = False,
) -> Finding[Part]:
    """A marginal claimed `alone` has no density witness behind it, so it is looked at harder."""
    levels = (0.005, 0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975, 0.995) if alone else (0.025, 0.5, 0.975)
    comparisons: list[_Contrast] = []
    for name, claimed in marginals.items():
        true = exact[name]
        spread = _spread(true)
        for statistic in ("mean", "sd"):
            values = getattr(claimed, statistic)(), getattr(true, statistic)()
            if np.isfinite(values[0]).all() and np.isfinite(values[1]).all():
                comparisons.append(_Contrast(statistic, name, values[0], values[1], spread))
        for q in levels if has_quantiles(true) else ():
            x = true.ppf(q)
            if true.discrete:
                statistic = f"CDF at the {q:.1%} quantile"
                comparisons.append(_Contrast(statistic, name, claimed.cdf(x), true.cdf(x), 1))
            else:  # a quantile is less exact the further out it is
                unit = np.maximum(spread, abs(x - true.median())) / min(1, 40 * q, 40 * (1 - q))
                statistic = f"{q:.1%} quantile"
                comparisons.append(_Contrast(statistic, name, _quantile(claimed, q, x), x, unit))
    return _worst(part, comparisons, tolerance, "the moments and quantiles match")


def summaries(inquiry: Inquiry, exact: Exact) -> Findings:
    """Findings on the marginals, means and evidence."""
    claim, reference = inquiry.claim, inquiry.reference
    integral = exact if isinstance(exact, Integral) else None

    def allowed(*names: str, quantiles: bool = False) -> float:
        return reference.floor() + reference.error(exact, *names, quantiles=quantiles)

    def weighed(finding: Finding[Part], *names: str, quantiles: bool = False) -> Finding[Part]:
        if integral and any(integral.has_chance(name, quantiles) for name in names):
            return by_chance(inquiry, finding)
        return finding.within(inquiry.tolerance)

    laws = {part: law.marginals for part, law in claim.laws.items() if law is not claim.joint}
    means = dict(claim.mean)
    for part, claimed in claim.derived.items() if integral else ():
        if isinstance(claimed, Marginal):
            laws[part] = {part.name: claimed}
        else:
            means[part.name] = claimed
    for part, own in laws.items():
        if own:
            alone = [*own] != [*exact.names]
            finding = moments_and_quantiles(part, own, exact, allowed(*own, quantiles=True), alone)
            yield weighed(finding, *own, quantiles=True)
    for name, mean in means.items():
        yield weighed(against_mean(name, mean, exact[name], allowed(name)), name)
    if integral and not integral.exact:
        found = evidence(replace(inquiry, tolerance=0), exact.log_evidence, allowed())
        yield from (by_chance(inquiry, finding) for finding in found)
    else:
        yield from evidence(inquiry, exact.log_evidence, allowed())


def by_chance(inquiry: Inquiry, finding: Finding[Part]) -> Finding[Part]:
    """A finding from a reference with chance in it, whose `tolerance` bounds its own error.

    The claim's true error is then within that of the measured one. So it is refuted if it must
    exceed what the user allows, and confirmed only if it cannot.
    """
    if finding.verdict is Verdict.INCONCLUSIVE:
        return replace(finding, exact=False)
    least, most = finding.measured - finding.tolerance, finding.measured + finding.tolerance
    wider = finding.within(inquiry.tolerance)
    if least > inquiry.tolerance:  # a joint claim's own density is the better witness
        return replace(wider, exact=not inquiry.claim.joint)
    if least > 0 and most > inquiry.tolerance:
        wider = wider.in_doubt(f"the error is too near the tolerance to tell: {finding.message}")
    return replace(wider, resolution=most, exact=most <= inquiry.tolerance)


def against_mean(name: str, claimed: Floats, true: Marginal, tolerance: float) -> Finding[Part]:
    """A heavy tail can make the sd so wide that every claim is near, in sds."""
    mean, spread = true.mean(), _spread(true)
    if np.isnan(mean).any() and isinstance(whole_of(true), Averaged):
        message = f"the mean of {name} is infinite, or lies too far out in a tail to be found"
        return Finding(Part("mean", name), Verdict.INCONCLUSIVE, message)
    comparison = _Contrast("mean", name, claimed, mean, spread)
    finding = _worst(Part("mean", name), [comparison], tolerance, f"the mean of {name} matches")
    vague = (claimed != mean) & (abs(claimed - mean) > tolerance * abs(mean))
    if finding.verdict is Verdict.AGREES and np.any(vague) and has_quantiles(true):
        bulk = np.max(abs(np.array(true.interval(0.6827)) - mean), axis=0) + true.discrete
        if np.any(vague & (abs(claimed - mean) > VAGUE_MEAN * tolerance * bulk) & (bulk > 0)):
            message = f"the sd of {name} dwarfs its bulk, and hides any error in its mean"
            return finding.in_doubt(message)
    return finding
