"""Where the slip in a wrong claim is, and how much it matters.

The claim and the model are fitted by the same exponential families, jointly or one full conditional
at a time, and their parameters compared. `slips` then names the cause and `shift` gives the size.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from bayescheck.analytic.posterior import Posterior
from bayescheck.validation.claims.parts import DISTRIBUTION, EVIDENCE, MODE, NORMALISATION, Part
from bayescheck.validation.diagnosis import distributions, summaries
from bayescheck.validation.diagnosis.explanation import Explanation
from bayescheck.validation.reference.integral import Integral
from bayescheck.validation.witnesses.witness import Inquiry


@dataclass(frozen=True)
class Diagnosis:
    """`messages` opens with the slip in a line. `implied` is the model's posterior, if known.

    `shift` is the most that the slip moves a mean, an sd or a mode, in posterior sds, or NaN.
    """

    messages: list[str]
    implied: Posterior | None
    shift: float


def diagnose(inquiry: Inquiry, failed: Mapping[Part, str], integral: Integral | None) -> Diagnosis:
    """Explain the parts of a claim that `failed`, each given with its witness's words.

    `integral` is the posterior by quadrature, if a witness has worked it out already.
    """
    found, claim = Explanation(inquiry, integral), inquiry.claim
    if NORMALISATION in failed and DISTRIBUTION not in failed:
        return Diagnosis([], found.implied, 0.0)  # the witness has said all there is to say
    marginals = {p: law for p, law in claim.laws.items() if p != DISTRIBUTION and law.marginals}
    steps: dict[Part, Callable[[], None]] = {
        DISTRIBUTION: lambda: distributions.joint(found, failed[DISTRIBUTION]),
        **{part: partial(distributions.marginal, found, law) for part, law in marginals.items()},
        **{Part("mean", name): partial(summaries.mean, found, name) for name in claim.mean},
        MODE: partial(summaries.mode, found, claim.mode),
        EVIDENCE: partial(summaries.evidence, found, claim.log_evidence),
    }
    for part, step in steps.items():
        if part not in failed:
            continue
        try:
            step()
        except Exception as error:  # The verdict stands without its explanation.
            found.notes.append(f"Part of the diagnosis failed, with {error!r}.")
    return Diagnosis(found.messages(), found.implied, found.shift)
