"""From the witnesses' findings to the verdict."""

from collections.abc import Sequence
from dataclasses import replace

from bayescheck.validation.claims.claim import DISTRIBUTION
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.witnesses.map import IMPLIED_MODE
from bayescheck.validation.witnesses.sampling import INTEGRAL


def overruled(finding: Finding, findings: Sequence[Finding]) -> Finding:
    """Draws or one point cannot refute what an exact witness has looked at and let stand."""
    part = DISTRIBUTION if finding.part == IMPLIED_MODE else finding.part
    exact = [f for f in findings if f.exact and f.part == part]
    stands = any(f.verdict is Verdict.AGREES or f.veto for f in exact)
    stands &= all(f.verdict is not Verdict.DISAGREES for f in exact)
    if finding.verdict is not Verdict.DISAGREES or finding.exact:
        return finding
    if not (stands or part == INTEGRAL):
        return finding
    blame = "NUTS missed a mode or a tail, although its diagnostics are clean"
    if finding.part == IMPLIED_MODE:
        blame = "the density stands, but its mode is hard to place"
    return replace(finding, verdict=Verdict.INCONCLUSIVE, message=f"{blame}: {finding.message}")


def weigh(
    parts: Sequence[str], findings: Sequence[Finding], coarse: bool, tolerance: float
) -> tuple[Verdict, str]:
    """The verdict on a claim of these `parts`, and the reason for it in a line.

    A finding that is not exact confirms a part only if the user asked for no better: by calling
    only `coarse` witnesses, or with a `tolerance` that it can resolve.
    """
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
            why = "".join(f": {finding.message}" for finding in own[:1])
            return Verdict.INCONCLUSIVE, f"no witness could vouch for the {part}{why}"
        if not any(finding.exact for finding in agreeing):
            best = min(agreeing, key=lambda finding: finding.resolution)
            if not coarse and best.resolution > tolerance:
                return Verdict.INCONCLUSIVE, (
                    f"only draws speak for the {part}, and they miss errors below "
                    f"{best.resolution:.2g} {best.unit}: accept that with tolerance=, or claim "
                    f"the joint posterior, for which there is an exact test"
                )
            resolution = max(resolution, best.resolution)
    reason = f"the model confirms the claimed {', '.join(parts)}"
    if tolerance or resolution:
        reason += f", to within {max(tolerance, resolution):.2g} posterior sds"
    return Verdict.AGREES, reason
