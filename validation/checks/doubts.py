"""What could make a witness refute a right claim: lost digits, or a mode that it never found."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from bayescheck.analytic.posterior import Point
from bayescheck.validation import points
from bayescheck.validation.claims.parts import DISTRIBUTION, EVIDENCE, MODE, NORMALISATION, Part
from bayescheck.validation.compare.rounding import excuse
from bayescheck.validation.modes.search import Mode, climb, distinct
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.tolerances import FLOOR, GROSS
from bayescheck.validation.witnesses.witness import Inquiry, Witness, WitnessResult

_TYPICAL_POINTS, _CLAIMED_POINTS, _SIFTED = 16, 4, 2000


def doubted(inquiry: Inquiry, witness: Witness, result: WitnessResult) -> WitnessResult:
    """The same result, with each refutation made inconclusive if it has an innocent cause."""

    def reviewed(finding: Finding[Part]) -> Finding[Part]:
        finding = replace(finding, exact=finding.exact and witness.kind != "draws")
        refutes = finding.verdict is Verdict.DISAGREES and inquiry.claim.parts
        if refutes and (cause := _lost_digits(inquiry, finding)):
            return finding.in_doubt(f"{cause}: {finding.message}", veto=True)
        return finding

    findings = [*map(reviewed, result.findings)]
    refuted = [f for f in findings if f.verdict is Verdict.DISAGREES and f.part != MODE]
    if refuted and inquiry.claim.parts and (cause := _failed_search(inquiry, witness, result)):
        # A method that missed some of the mass confirms nothing either.
        others = [f for f in findings if f.part == MODE or f.verdict is Verdict.INCONCLUSIVE]
        findings = [f.in_doubt(f"{cause}: {f.message}") for f in refuted] + others
    return replace(result, findings=findings)


def _lost_digits(inquiry: Inquiry, finding: Finding[Part]) -> str:
    """A `tolerance` says how much error the user will take, whatever its cause."""
    if inquiry.tolerance or not finding.measured < GROSS:
        return ""
    typical = points.take(inquiry.reference.typical, slice(_TYPICAL_POINTS))
    of_constant = finding.part in (EVIDENCE, NORMALISATION)
    claim, inversion_error = inquiry.claim, inquiry.reference.inversion_error
    stated: list[Any] = [*claim.mode.values(), *claim.mean.values(), claim.log_evidence or 0]
    for source in (getattr(marginal, "source", None) for marginal in claim.marginals.values()):
        stated += [*getattr(source, "args", ()), *getattr(source, "kwds", {}).values()]  # SciPy's
    numbers = [np.asarray(number, float) for number in stated]
    return excuse(finding.measured, inquiry.density, typical, inversion_error, of_constant, numbers)


def _failed_search(inquiry: Inquiry, witness: Witness, result: WitnessResult) -> str:
    density, method = inquiry.density, witness.method
    explored = result.integral.points if result.integral else result.draws and result.draws.point
    # A claim that is right wherever the method went may well know of a small or odd mode.
    trusted = any(f.part == DISTRIBUTION and f.verdict is Verdict.AGREES for f in result.findings)
    for mode in _modes_where_the_claim_points(inquiry, trusted) if explored else ():
        z = density.unconstrain(explored or {})[0]
        distances = np.linalg.norm(mode.offsets(z[np.isfinite(z).all(axis=1)]), axis=1)
        if not distances.min(initial=np.inf) < np.sqrt(density.dimension) + 2:
            place = points.describe(mode.values(density))
            return f"{method} missed a mode to which the claim points, at {place}"
    states = [mode.state.tobytes() for mode in inquiry.reference.modes if mode.draws is None]
    sampled = witness.kind == "draws" or (result.integral and not result.integral.exact)
    if sampled and len(set(states)) < len(states):
        return f"the model has several modes, so {method} may have missed a mode"
    return ""


def _modes_where_the_claim_points(inquiry: Inquiry, trusted: bool) -> list[Mode]:
    """Those that our own search did not find, and that hold mass to speak of."""
    density, reference = inquiry.density, inquiry.reference
    if not density.dimension or not (places := [*_claimed_places(inquiry, trusted)]):
        return []
    known, top = reference.local_modes, reference.modes[0].point(density)
    batch = points.join(
        {n: np.reshape(p.get(n, x), x.shape) for n, x in top.items()} for p in places
    )
    z, state = density.unconstrain(batch | {n: np.round(batch[n]) for n in density.discrete})
    held = np.array([np.isin(density.coordinates, [*place]) for place in places])
    rows = np.isfinite(density.logp_at(z, state))
    if not rows.any():
        return []
    z, state = climb(density, z[rows], state[rows], held=held[rows])[0], state[rows]
    z, logp, scale = climb(density, z, state)
    least = logsumexp([mode.log_mass for mode in reference.modes]) + np.log(FLOOR)
    found = distinct(density, known, z, state, logp, scale)
    new = (mode for mode in found if not any(mode is old for old in known))
    return [mode for mode in new if (mode.smooth or trusted) and mode.log_mass > least]


def _claimed_places(inquiry: Inquiry, trusted: bool) -> Iterator[Point]:
    """Its mean, its mode and a few draws: if it is `trusted`, those furthest from our modes."""
    claim, rng = inquiry.claim, inquiry.reference.rng("claimed places")
    yield from filter(None, [claim.mean, claim.mode])
    for law in claim.laws.values():
        sifted = trusted and law is claim.joint
        if draws := law.sample(_SIFTED if sifted else _CLAIMED_POINTS, rng):
            rows = np.arange(points.count(draws))
            if sifted:
                z = inquiry.density.unconstrain(draws)[0]
                sds = [abs((z - m.centre) / m.scale).max(axis=1) for m in inquiry.reference.modes]
                rows = np.argsort(-np.min(sds, axis=0))[:_CLAIMED_POINTS]
            yield from (points.take(draws, row) for row in rows)
