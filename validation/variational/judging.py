"""The one rule by which an error is held against what rounding and the method allow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import nan
from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.tolerances import COARSEST, HIGHEST_FLOOR

type Diagnosis = tuple[str, list[str]]  # a better headline, or "", and further lines


@dataclass(frozen=True)
class Judgement:
    """What one `q` showed. It was `reached` if a sweep of the user's updates made it."""

    finding: Finding[str]
    method: str = ""
    explain: Callable[[], Diagnosis] = field(default=lambda: ("", []), repr=False)
    q: Mapping[Any, Any] = field(default_factory=dict, repr=False)
    reached: bool = True

    @property
    def verdict(self) -> Verdict:
        return self.finding.verdict

    def in_doubt(self, message: str, veto: bool = False) -> "Judgement":
        return replace(self, finding=self.finding.in_doubt(message, veto))


def unknown(subject: str, why: str, veto: bool = False) -> Finding[str]:
    return Finding(subject, Verdict.INCONCLUSIVE, why, veto=veto)


def judge(
    subject: str,
    error: Floats,
    blur: Floats | float,
    rounding: Floats | float,
    tolerance: float,
    unit: str,
    fault: Callable[[int], str] = lambda _: "",
) -> Finding[str]:
    """The finding on some errors, each measured to within `blur`. `fault` words the worst.

    `rounding` includes the floor. A method that is not exact confirms only to the `tolerance`.
    """
    error, blur, rounding = (np.atleast_1d(x) for x in np.broadcast_arrays(error, blur, rounding))
    allowed = rounding + blur + tolerance
    row = int(np.argmax(np.nan_to_num(error / allowed)))
    sees = float(np.max(rounding + blur))
    resolved = (blur <= HIGHEST_FLOOR) | (error + blur <= rounding + tolerance)
    if error[row] > allowed[row]:
        verdict, message = Verdict.DISAGREES, fault(row)
    elif not np.isfinite(error + allowed).all():
        verdict, sees = Verdict.INCONCLUSIVE, nan
        message = "E log p may be infinite: q has heavy tails, or mass where the model has none"
    elif rounding.max() >= COARSEST:
        verdict, message = Verdict.INCONCLUSIVE, f"rounding hides any error below {sees:.1g}"
    elif resolved.all():
        verdict, message = Verdict.AGREES, "it holds"
    else:
        verdict = Verdict.INCONCLUSIVE
        message = (
            f"no error shows, but E log p is known only to {sees:.1g} {unit}: accept that with a "
            "larger tolerance="
        )
    return Finding(subject, verdict, message, float(error[row]), float(allowed[row]), sees, unit)
