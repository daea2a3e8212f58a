"""From ranks to a finding on each quantity."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.calibration.bands import Bands, counts
from bayescheck.validation.calibration.distortion import Distortion
from bayescheck.validation.calibration.quantities import LOG_LIKELIHOOD
from bayescheck.validation.results.verdict import Finding, Verdict


@dataclass(frozen=True, kw_only=True)
class RankFinding(Finding[str]):
    """How often the truth fell below the median, and inside the central 90% interval.

    Outside the bands, `bias` (in posterior sds) and `width` (times the right sd) size the error.
    """

    below_median: float
    coverage_90: float
    bias: float
    width: float


def judge(
    ranks: dict[str, Floats], bands: Bands, distortion: Distortion, within: Verdict
) -> dict[str, RankFinding]:
    """`within` is the verdict on a quantity that stays in the bands."""
    tails = bands.smallest_tail(counts(np.column_stack([*ranks.values()])))
    findings = {}
    for (label, column), tail in zip(ranks.items(), tails, strict=True):
        verdict, message, bias, width = within, "within the bands", 0.0, 1.0
        if tail < bands.tail:
            bias, width = distortion.fit(column)
            verdict, message = Verdict.DISAGREES, _fault(label, bias, width)
        findings[label] = RankFinding(
            label,
            verdict,
            message,
            measured=max(0.0, float(-special.ndtri(tail))),
            tolerance=float(-special.ndtri(bands.tail)),
            unit="standard errors",
            below_median=float(np.mean(column < 0.5)),
            coverage_90=float(np.mean(abs(column - 0.5) < 0.45)),
            bias=bias,
            width=width,
        )
    return findings


def _fault(label: str, bias: float, width: float) -> str:
    if label.startswith(LOG_LIKELIHOOD) and bias < 0:
        return "the draws fit the data worse than the truth does, as when data are ignored"
    if label.startswith(LOG_LIKELIHOOD) and bias > 0:
        return "the draws fit the data better than the truth does, as when they are too narrow"
    faults = []
    if bias:
        faults.append(f"biased {'high' if bias > 0 else 'low'} by about {abs(bias):.2g} sd")
    if width != 1:
        faults.append(f"too {'wide' if width > 1 else 'narrow'}, about {width:.2g}× the right sd")
    return "; ".join(faults) or "the wrong shape, with about the right centre and width"
