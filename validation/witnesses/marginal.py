"""A marginal's density against the model's, with the other variables integrated out exactly."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError, NotConjugate
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.compare.approximation import compare
from bayescheck.validation.model.density import Density
from bayescheck.validation.modes.search import find_peaks
from bayescheck.validation.reference.reference import SAFETY, Inquiry
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.witnesses.summaries import judged, normalisation

_TYPICAL = 4  # points from each side
_TAILS = np.array([1e-7, 1e-3, 1 - 1e-3, 1 - 1e-7])
_QUANTILES = (np.arange(8000) + 0.5) / 8000


def marginal_density(inquiry: Inquiry, part: str, law: Law) -> Iterator[Finding]:
    """Nothing, unless the marginal is known, or the rest have a closed form given this variable."""
    (name,), shape = law.names, inquiry.density.shapes[law.names[0]]
    known = inquiry.exact if law.is_function and not shape else None
    values = _test_values(inquiry, law)
    if known:
        values = np.concatenate([values, known[name].ppf([*_QUANTILES[::40], *_TAILS])])
        logp, error = known[name].logpdf(values) + known.log_evidence, inquiry.exact_error
    elif found := _with_the_rest_integrated_out(inquiry, name, values):
        logp, error = found
    else:
        return

    logq = law.logpdf({name: values})
    constant = np.nanmedian((logp - logq)[:_TYPICAL])
    height = np.fmax(logp, logq + np.nan_to_num(constant, posinf=0, neginf=0))
    x = values.reshape(len(values), -1).astype(float)
    spread = np.where(np.ptp(x[:_TYPICAL], axis=0), x[:_TYPICAL].std(axis=0), 1)
    distance = np.max(abs(x - x[:_TYPICAL].mean(axis=0)) / spread, axis=1).clip(max=1e3)
    weight = np.minimum(np.exp(height - np.median(height[:_TYPICAL])) * (1 + distance**2), 1)
    if law.is_function:  # a formula is read on the model's support
        weight[logp == -np.inf] = 0
    errors = (weight * np.minimum(abs(logp - logq - constant), 1))[weight > inquiry.floor]
    worst = np.nanmax(errors, initial=0)
    good = f"with the rest integrated out, the density of {name} matches"
    bad = f"the log density of {name}, with the rest integrated out, is off by {worst:.3g}"
    finding = judged(part, worst, inquiry.floor + error, "log units", good, bad)

    if finding.verdict is Verdict.DISAGREES and inquiry.tolerance:
        if known:
            draws = inquiry.rng("quantiles").permutation(known[name].ppf(_QUANTILES))
            log_ratio = np.fmax(law.logpdf({name: draws}), -np.inf) - known[name].logpdf(draws)
            finding, constant = compare(inquiry.tolerance, part, [name], draws[:, None], log_ratio)
            constant += known.log_evidence
        else:  # an error in the log density bounds that in the moments, but may far exceed it
            within = worst < min(inquiry.tolerance, 1) / 2
            finding = replace(finding, verdict=Verdict.AGREES if within else Verdict.INCONCLUSIVE)
    if finding.verdict is Verdict.AGREES and np.isnan(errors).any():
        message = f"the density of {name} could not be computed in all of its bulk and tails"
        finding = replace(finding, verdict=Verdict.INCONCLUSIVE, message=message)
    if finding.verdict is Verdict.AGREES and law.is_function and not law.up_to_constant:
        mass = normalisation(inquiry, constant, finding.tolerance)
        finding = finding if mass.verdict is Verdict.AGREES and mass.exact else mass
    yield replace(finding, part=part)


def _test_values(inquiry: Inquiry, law: Law) -> Floats:
    """Few, since each may cost a fit: both bulks, the peaks, the tails, and the claim's edges."""
    density, (name,), rng = inquiry.density, law.names, inquiry.rng("collapse")
    bulk, top = inquiry.bulk, inquiry.peaks[0]
    if name in density.discrete:
        bulk = density.prior_points(len(bulk[name]), rng)
        bulk = bulk | {name: np.concatenate([inquiry.bulk[name][:_TYPICAL], bulk[name]])}
    stretches = np.geomspace(1, 30, 200)[:, None]
    offsets = stretches * rng.standard_normal((len(stretches), density.dimension))
    outwards = density.constrain(top.at(offsets), top.state)[name]
    past_an_edge = outwards[~np.isfinite(law.logpdf({name: outwards}))]
    peaks = [density.constrain(peak.centre[None], peak.state) for peak in inquiry.heavy_peaks[:8]]
    found = [bulk[name][: 2 * _TYPICAL], outwards[20:140:20], past_an_edge[:2]]
    found += [point[name] for point in [*peaks, law.sample(_TYPICAL, rng)] if point]
    if law.marginals:
        found.append(law.marginals[name].ppf(_TAILS).reshape(-1, *density.shapes[name]))
    values = np.concatenate(found)
    return values[np.isfinite(values).reshape(len(values), -1).all(axis=1)].astype(bulk[name].dtype)


def _with_the_rest_integrated_out(
    inquiry: Inquiry, name: str, values: Floats
) -> tuple[Floats, float] | None:
    """The log joint of the data and each of `values`, or NaN where no fit holds; and its error."""
    from bayescheck.validation.conjugacy.closed_form import closed_form

    density, rng = inquiry.density, inquiry.rng("collapse")
    given: Point = {name: values[0]}
    rest, logp, rounding = Density(density.model, density.given | given), [], 0.0
    for index, value in enumerate(values):
        held = rest.with_data({name: value})
        try:
            logp.append(closed_form(held, peaks := find_peaks(held, rng, starts=2)).log_evidence)
        except (NotConjugate, InputError) as error:
            if index < _TYPICAL:
                return None
            logp.append(np.nan if isinstance(error, NotConjugate) else -np.inf)
        if index < _TYPICAL:
            centre = held.constrain(peaks[0].centre[None], peaks[0].state)
            rounding = max(rounding, SAFETY * held.rounding(centre)[0])
    return np.array(logp), 100 * rounding
