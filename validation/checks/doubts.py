"""What could make a witness refute a right claim: lost digits, or a mode that it never found."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from bayescheck.analytic.posterior import Point
from bayescheck.validation import points
from bayescheck.validation.claims.claim import EVIDENCE, MODE, NORMALISATION
from bayescheck.validation.compare.rounding import explainable_errors
from bayescheck.validation.modes.search import Peak, climb, distinct
from bayescheck.validation.reference.reference import FLOOR, Inquiry
from bayescheck.validation.results.verdict import Finding, Testimony, Verdict

_GROSS = 0.5  # in sds or log units: no rounding excuses a larger error
_TYPICAL_POINTS, _CLAIMED_POINTS = 16, 4


def doubted(inquiry: Inquiry, testimony: Testimony) -> Testimony:
    """The same testimony, with each refutation made inconclusive if it has an innocent cause."""

    def reviewed(finding: Finding) -> Finding:
        if finding.verdict is not Verdict.DISAGREES or not inquiry.claim.parts:
            return finding
        if cause := _lost_digits(inquiry, finding):
            finding = replace(finding, veto=True)
        elif not (cause := _failed_search(inquiry, testimony, finding)):
            return finding
        return replace(finding, verdict=Verdict.INCONCLUSIVE, message=f"{cause}: {finding.message}")

    return replace(testimony, findings=[*map(reviewed, testimony.findings)])


def _lost_digits(inquiry: Inquiry, finding: Finding) -> str:
    """A `tolerance` says how much error the user will take, whatever its cause."""
    if inquiry.tolerance or not finding.measured < _GROSS:
        return ""
    typical = points.take(inquiry.bulk, slice(_TYPICAL_POINTS))
    of_constant = finding.part in (EVIDENCE, NORMALISATION)
    causes = explainable_errors(inquiry.density, typical, inquiry.inversion_error, of_constant)
    return next((cause for cause, most in causes.items() if finding.measured <= most), "")


def _failed_search(inquiry: Inquiry, testimony: Testimony, finding: Finding) -> str:
    if testimony.explored is None or finding.part == MODE:
        return ""
    density, method = inquiry.density, "the integral" if finding.exact else "NUTS"
    for peak in _modes_where_the_claim_points(inquiry):
        z = density.unconstrain(testimony.explored())[0]
        distances = np.linalg.norm(np.linalg.solve(peak.axes, (z - peak.centre).T), axis=0)
        if not np.nanmin(distances) < np.sqrt(density.dimension) + 2:
            place = points.describe(
                points.take(density.constrain(peak.centre[None], peak.state), 0)
            )
            return f"{method} missed a mode to which the claim points, at {place}"
    states = [peak.state.tobytes() for peak in inquiry.peaks]
    if not finding.exact and len(set(states)) < len(states):
        return "the model has several modes, so NUTS may have missed a mode"
    return ""


def _modes_where_the_claim_points(inquiry: Inquiry) -> list[Peak]:
    """Those that our own search did not find, and that hold mass to speak of."""
    density, known, places = inquiry.density, inquiry.summits, [*_claimed_places(inquiry)]
    if not places or not density.dimension:
        return []
    top = density.constrain(inquiry.peaks[0].centre[None], inquiry.peaks[0].state)
    batch = points.join(
        {n: np.reshape(p.get(n, x), x.shape) for n, x in top.items()} for p in places
    )
    z, state = density.unconstrain(batch | {n: np.round(batch[n]) for n in density.discrete})
    held = np.array([np.isin(density.coordinates, [*place]) for place in places])
    rows = np.isfinite(density.logp_at(z, state))
    if not rows.any():
        return []
    z, state = climb(density, z[rows], state[rows], held=held[rows])[0], state[rows]
    z, height, scale = climb(density, z, state)
    least = logsumexp([peak.log_mass for peak in inquiry.peaks]) + np.log(FLOOR)
    found = distinct(density, known, z, state, height, scale)
    new = (peak for peak in found if not any(peak is old for old in known))
    return [peak for peak in new if peak.smooth and peak.log_mass > least]


def _claimed_places(inquiry: Inquiry) -> Iterator[Point]:
    claim, rng = inquiry.claim, inquiry.rng("claimed places")
    yield from filter(None, [claim.mean, claim.mode])
    for law in claim.laws.values():
        if draws := law.sample(_CLAIMED_POINTS, rng):
            yield from (points.take(draws, row) for row in range(points.count(draws)))
