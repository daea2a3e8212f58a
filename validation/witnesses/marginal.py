"""A marginal's density against the model's, with the other variables integrated out exactly."""

from dataclasses import replace

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.claims.parts import Part
from bayescheck.validation.compare.approximation import POOLED, approximation
from bayescheck.validation.compare.residuals import weights
from bayescheck.validation.marginalised.structure import marginalise
from bayescheck.validation.quadrature.averaged import Averaged, Weighted
from bayescheck.validation.reference.collapsed import Collapsed
from bayescheck.validation.reference.reference import Reference
from bayescheck.validation.results.verdict import Verdict, judged
from bayescheck.validation.tolerances import MARGIN, SAFETY
from bayescheck.validation.witnesses.summaries import normalisation
from bayescheck.validation.witnesses.witness import Findings, Inquiry

_TYPICAL = 4  # points from each side
_TAILS = np.array([1e-7, 1e-3, 1 - 1e-3, 1 - 1e-7])
_QUANTILES = (np.arange(POOLED) + 0.5) / POOLED


def marginal_density(inquiry: Inquiry, part: Part, law: Law) -> Findings:
    """Nothing, unless the marginal is known, or all the rest can be integrated out."""
    reference, (name,), values = inquiry.reference, law.names, _test_values(inquiry.reference, law)
    known = reference.exact if law.is_function and values.ndim == 1 else None
    if known and not isinstance(known[name], Weighted):
        values = np.concatenate([values, known[name].ppf([*_QUANTILES[::40], *_TAILS])])
        logp = known[name].logpdf(values) + known.log_evidence
        error = reference.error(known, name, quantiles=True)
        error *= MARGIN if isinstance(known[name], Averaged) else 1  # a cdf's slope is less exact
    elif found := _with_the_rest_integrated_out(inquiry, name, values):
        known, (logp, error) = None, found
    else:
        return

    logq = law.logpdf({name: values})
    constant = float(np.nanmedian((logp - logq)[:_TYPICAL]))
    higher = np.fmax(logp, logq + np.nan_to_num(constant, posinf=0, neginf=0))
    x = values.reshape(len(values), -1).astype(float)
    spread = np.where(np.ptp(x[:_TYPICAL], axis=0), x[:_TYPICAL].std(axis=0), 1)
    offsets = (x - x[:_TYPICAL].mean(axis=0)) / spread
    mass = higher + np.log(np.hypot(abs(offsets).max(axis=1), 1))  # a far point has a long cell
    weight = weights(offsets, np.median(mass[:_TYPICAL]) - mass)
    if law.is_function:  # a formula is read on the model's support
        weight[logp == -np.inf] = 0
    errors = (weight * np.minimum(abs(logp - logq - constant), 1))[weight > reference.floor()]
    worst = np.nanmax(errors, initial=0)
    good = f"with the rest integrated out, the density of {name} matches"
    bad = f"the log density of {name}, with the rest integrated out, is off by {worst:.3g}"
    finding = judged(part, worst, reference.floor() + error, "log units", good, bad)

    if finding.verdict is Verdict.DISAGREES and inquiry.tolerance:
        if known:
            draws = reference.rng("quantiles").permutation(known[name].ppf(_QUANTILES))
            log_ratio = np.fmax(law.logpdf({name: draws}), -np.inf) - known[name].logpdf(draws)
            finding, constant = approximation(
                inquiry.tolerance, part, [name], draws[:, None], log_ratio
            )
            constant += known.log_evidence
        else:  # an error in the log density bounds that in the moments, but may far exceed it
            within = worst < min(inquiry.tolerance, 1) / 2
            finding = replace(finding, verdict=Verdict.AGREES if within else Verdict.INCONCLUSIVE)
    if finding.verdict is Verdict.AGREES and np.isnan(errors).any():
        message = f"the density of {name} could not be computed in all of its bulk and tails"
        finding = finding.in_doubt(message)
    if finding.verdict is Verdict.AGREES and law.is_function and not law.up_to_constant:
        mass = normalisation(inquiry, constant, finding.tolerance)
        finding = finding if mass.verdict is Verdict.AGREES and mass.exact else mass
    yield replace(finding, part=part)


def _test_values(reference: Reference, law: Law) -> Floats:
    """Both bulks, the modes, the tails, and the claim's edges."""
    density, (name,), rng = reference.density, law.names, reference.rng("collapse")
    typical, top = reference.typical[name], reference.modes[0]
    if name in density.discrete:  # the typical points are all in one state
        typical = np.concatenate([typical[:_TYPICAL], density.prior_points(_TYPICAL, rng)[name]])
    stretches = np.geomspace(1, 30, 200)[:, None]
    offsets = stretches * rng.standard_normal((len(stretches), density.dimension))
    outwards = density.constrain(top.at(offsets), top.state)[name]
    past_an_edge = outwards[~np.isfinite(law.logpdf({name: outwards}))]
    modes = [mode.point(density) for mode in reference.heavy_modes[:8]]
    found = [typical[: 2 * _TYPICAL], outwards[20:140:20], past_an_edge[:2]]
    found += [point[name] for point in [*modes, law.sample(_TYPICAL, rng)] if point]
    if law.marginals:
        found.append(law.marginals[name].ppf(_TAILS).reshape(-1, *density.shapes[name]))
    values = np.concatenate(found)
    return values[np.isfinite(values).reshape(len(values), -1).all(axis=1)].astype(typical.dtype)


def _with_the_rest_integrated_out(
    inquiry: Inquiry, name: str, values: Floats
) -> tuple[Floats, float] | None:
    """The log joint of the data and each of `values`, and its error."""
    density = inquiry.density
    whole = density.whole if isinstance(density, Collapsed) else density
    try:
        alone = marginalise(whole, [n for n in whole.shapes if n != name], inquiry.reference.seed)
    except InputError:
        return None
    logp, rounding = alone.logp({name: values}), alone.rounding({name: values[:_TYPICAL]})
    return logp, SAFETY * float(rounding.max()) + MARGIN * alone.error
