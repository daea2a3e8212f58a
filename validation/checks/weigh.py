"""The verdict, as a pure function of the findings."""

from collections.abc import Sequence, Set

from bayescheck.validation.claims.parts import (
    DISTRIBUTION,
    IMPLIED_MODE,
    INTEGRAL,
    LAPLACE,
    NOTHING,
    Part,
)
from bayescheck.validation.results.verdict import Finding, Verdict, worst


def is_decided(part: Part, findings: Sequence[Finding[Part]]) -> bool:
    """Whether an exact witness has spoken on it, after which draws can change nothing."""
    own = (finding for finding in findings if finding.exact and finding.part == part)
    return any(finding.verdict is not Verdict.INCONCLUSIVE or finding.veto for finding in own)


def is_refuted(findings: Sequence[Finding[Part]]) -> bool:
    """Whether the first refutation is exact, so that no further finding can overrule it."""
    return next((f.exact for f in findings if f.verdict is Verdict.DISAGREES), False)


def overruled(
    finding: Finding[Part], findings: Sequence[Finding[Part]], method: str
) -> Finding[Part]:
    """Draws or one point cannot refute what an exact witness has looked at and let stand."""
    part = DISTRIBUTION if finding.part == IMPLIED_MODE else finding.part
    exact = [f for f in findings if f.exact and f.part == part]
    stands = any(f.verdict is Verdict.AGREES or f.veto for f in exact)
    stands &= all(f.verdict is not Verdict.DISAGREES for f in exact)
    if (
        finding.verdict is not Verdict.DISAGREES
        or finding.exact
        or not (stands or part == INTEGRAL)
    ):
        return finding
    blame = f"{method} missed a mode or a tail, although its diagnostics are clean"
    if finding.part == IMPLIED_MODE:
        blame = "the density stands, but its mode is hard to place"
    return finding.in_doubt(f"{blame}: {finding.message}")


def weigh_methods(findings: Sequence[Finding[Part]]) -> tuple[Verdict, str]:
    """With no claim: did every method that was held to the integral match it?"""
    tested = [f for f in findings if f.part != NOTHING or not f.exact]
    if worst(finding.verdict for finding in tested) is Verdict.AGREES:
        return Verdict.AGREES, "PyMC's answer matches the integral"
    doubts = (f.message for f in tested if f.verdict is not Verdict.AGREES)
    return Verdict.INCONCLUSIVE, next(doubts, "nothing was held to the integral")


def weigh(
    parts: Sequence[Part], findings: Sequence[Finding[Part]], kinds: Set[str], tolerance: float
) -> tuple[Verdict, str]:
    """The verdict on a claim of these `parts`, and the reason for it in a line.

    A finding that is not exact confirms a part only if the user asked for no better: by calling
    no exact witness among the `kinds`, or with a `tolerance` that it can resolve.
    """
    all_agree = worst(finding.verdict for finding in findings) is Verdict.AGREES
    if kinds == {"search"} and parts == [DISTRIBUTION] and all_agree:
        return Verdict.AGREES, "the claim has the right mode; nothing else was tested"
    for finding in findings:
        if finding.verdict is Verdict.DISAGREES:
            return Verdict.DISAGREES, finding.message
    resolution = 0.0
    for part in parts:
        own = [finding for finding in findings if finding.part == part]
        agreeing = [finding for finding in own if finding.verdict is Verdict.AGREES]
        if vetoes := [finding for finding in own if finding.veto]:
            return Verdict.INCONCLUSIVE, vetoes[0].message
        if not agreeing:
            failures = [f for f in reversed(findings) if f.part == NOTHING and not f.exact]
            why = "".join(f": {finding.message}" for finding in [*own, *failures][:1])
            return Verdict.INCONCLUSIVE, f"no witness could vouch for the {part}{why}"
        if not any(finding.exact for finding in agreeing):
            best = min(agreeing, key=lambda finding: finding.resolution)
            if "exact" in kinds and best.resolution > tolerance:
                wider = "a larger " if tolerance else ""
                return Verdict.INCONCLUSIVE, (
                    f"only draws speak for the {part}, and they miss errors below "
                    f"{best.resolution:.2g} {best.unit}: accept that with {wider}tolerance=, or "
                    f"claim the joint posterior, for which there is an exact test"
                )
            resolution = max(resolution, best.resolution)
    reason = f"the model confirms the claimed {', '.join(map(str, parts))}"
    if tolerance or resolution:
        reason += f", to within {max(tolerance, resolution):.2g} posterior sds"
    scales = (f": {finding.message}" for finding in findings if finding.part == LAPLACE)
    return Verdict.AGREES, reason + "".join(scales)
