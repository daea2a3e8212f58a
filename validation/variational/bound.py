"""The ELBO, E log p − E log q, and a user's formula for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescheck.analytic.special import LOG_2PI
from bayescheck.inputs.arrays import Floats
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.results.wording import contrast, listed
from bayescheck.validation.tolerances import FLOOR, HIGHEST_FLOOR, SAFETY
from bayescheck.validation.variational import slips
from bayescheck.validation.variational.algorithm import Algorithm, CallFailed, Q
from bayescheck.validation.variational.expectation import Expectation, Terms
from bayescheck.validation.variational.judging import Diagnosis, Judgement, judge

SUBJECT = "the ELBO"
_LEAST_CASES = 3  # to tell a constant from a slip
_ADVICE = (
    "It will do to watch convergence, but not to compare models. To claim no more, pass "
    "elbo=bc.unnormalised(...)."
)
_NEVER_CHANGED = f"{SUBJECT} was the same at every q tried, so nothing shows that it is right"


class Bound:
    """The true ELBO at `q`, with bounds on its `error` and its `rounding`."""

    def __init__(self, joint: Terms, algorithm: Algorithm, q: Q) -> None:
        self.q, factors = q, [*q.factors.values()]
        typical = joint.typical(factors)
        self.expectation = Expectation(joint, [*joint.scopes], factors, typical, algorithm.rng)
        estimate, entropies = self.expectation(typical[:1]), [f.entropy for f in factors]
        self.value = float(estimate.total[0] + sum(entropies))
        self.error = float(estimate.error[0]) if np.isfinite(self.value) else np.inf
        # The entropy again, by other points, shows what an extreme factor has cost it.
        again = [sum(block.entropy(algorithm.rng) for block in f.blocks) for f in factors]
        lost = np.sum(abs(np.subtract(again, entropies)))
        self.rounding = float(estimate.rounding[0] + SAFETY * lost)

    @cached_property
    def shifts(self) -> dict[str, Floats]:
        return slips.shifts(self.expectation, self.expectation.typical[:1], entropies=True)


@dataclass(frozen=True)
class BoundCheck:
    """The `claimed` ELBO at each of several q, against the `true` one. The first q is typical."""

    joint: Terms
    algorithm: Algorithm
    claimed: Sequence[float]
    true: Sequence[Bound]
    tolerance: float

    @cached_property
    def excess(self) -> Floats:
        return np.subtract(self.claimed, [bound.value for bound in self.true])

    @cached_property
    def origin(self) -> int:
        """The case from which a constant is measured."""
        return int(np.argmin([max(bound.error, FLOOR) for bound in self.true]))

    def findings(self, up_to_constant: bool) -> list[Finding[str]]:
        def of_case(i: int) -> Finding[str]:
            both = [self.true[i], *([self.true[self.origin]] if up_to_constant else [])]
            constant = self.excess[self.origin] if up_to_constant else 0
            fault = contrast(SUBJECT, self.claimed[i] - constant, self.true[i].value)
            if up_to_constant:
                fault = f"less the constant that makes it right at another q, {fault}"
            blur, rounding = np.sum([(bound.error, bound.rounding) for bound in both], axis=0)
            error, rounding = abs(self.excess[i] - constant), FLOOR + rounding
            return judge(SUBJECT, error, blur, rounding, self.tolerance, "nats", lambda _: fault)

        findings = [*map(of_case, range(len(self.true)))]
        if up_to_constant and np.ptp([bound.value for bound in self.true]) < HIGHEST_FLOOR:
            return [f.in_doubt(_NEVER_CHANGED) if f.verdict == "agrees" else f for f in findings]
        return findings

    @cached_property
    def constant(self) -> float | None:
        """By how much the formula is too high, if that is the same at every q."""
        verdicts = [finding.verdict for finding in self.findings(up_to_constant=True)]
        if Verdict.DISAGREES in verdicts or verdicts.count(Verdict.AGREES) < _LEAST_CASES:
            return None
        return float(self.excess[self.origin])

    def outcomes(self) -> Iterator[Judgement]:
        findings = self.findings(self.algorithm.up_to_constant)
        for finding, bound in zip(findings, self.true, strict=True):
            if finding.verdict is Verdict.DISAGREES and self.constant is not None:
                side = "high" if self.constant > 0 else "low"
                size = f"it is {abs(self.constant):.8g} too {side}"
                finding = replace(finding, message=f"{SUBJECT} is off only by a constant: {size}")
            yield Judgement(finding, bound.expectation.method, self.explain, bound.q.laws)

    def explain(self) -> Diagnosis:
        if self.constant is not None:
            halves = abs(self.constant) / (LOG_2PI / 2)
            is_whole = round(halves) and abs(halves - round(halves)) < 1e-6
            return "", [f"That is {round(halves)} × ½ log 2π.", _ADVICE] if is_whole else [_ADVICE]
        known = np.flatnonzero(np.isfinite(self.excess)).tolist()
        cases, error = [self.true[i].shifts for i in known], self.excess[known]
        shared = (slip for slip in cases[0] if all(slip in case for case in cases))
        effects = {slip: np.concatenate([case[slip] for case in cases]) for slip in shared}
        causes = slips.explaining(error, effects)
        if not causes and len(known) >= _LEAST_CASES:
            centred = {f"{slip}, and a constant": x - x.mean() for slip, x in effects.items()}
            causes = slips.explaining(error - error.mean(), centred)
        return "", slips.looks_like(causes) or self._changes_with(known)

    def _changes_with(self, known: Sequence[int]) -> list[str]:
        """The factors that change the error, as each in turn takes its value from another q."""
        first, last, names = self.true[known[0]], self.true[known[-1]].q, []
        for key, factor in last.factors.items():
            q = first.q.with_factor(key, last.laws[key], factor)
            true = Bound(self.joint, self.algorithm, q)
            try:
                change = self.algorithm.elbo(q) - true.value - self.excess[known[0]]
            except CallFailed:
                return []
            if abs(change) > FLOOR + sum(b.error + b.rounding for b in (first, true)):
                names.append(f"q({factor})")
        return [f"The error changes with {listed(names)}."] if names else []
