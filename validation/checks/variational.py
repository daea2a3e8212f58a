"""`check_variational`: the updates of mean-field variational inference or EM, and their bound."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.inputs.arrays import whole_number
from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConverged
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.seeds import stream
from bayescheck.validation import costs
from bayescheck.validation.checks.posterior import read_tolerance
from bayescheck.validation.claims.functions import Unnormalised
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.graphs import snapshot
from bayescheck.validation.reference.reference import Exact, Reference
from bayescheck.validation.results.display import Block, Heading, Result, Table, plain
from bayescheck.validation.results.verdict import Verdict, worst
from bayescheck.validation.results.wording import brief
from bayescheck.validation.tolerances import FLOOR, HIGHEST_FLOOR
from bayescheck.validation.variational.algorithm import Algorithm, Key
from bayescheck.validation.variational.bound import SUBJECT, Bound
from bayescheck.validation.variational.expectation import METHODS, Terms
from bayescheck.validation.variational.judging import Judgement
from bayescheck.validation.variational.trials import Runs, weigh

_SWEEPS, _ROUNDS = 10, 20  # towards the fixed point, at which the KL gap is taken


@dataclass(frozen=True, repr=False, eq=False)
class VariationalReport(Result):
    """The verdict on each function, by subjects such as "the update of mu" and "the ELBO".

    The diagnosis and the KL gap are worked out on first use.
    """

    outcomes: Mapping[str, Judgement]
    trials: Runs
    seed: int

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return {subject: outcome.verdict for subject, outcome in self.outcomes.items()}

    @property
    def verdict(self) -> Verdict:
        return worst(self.verdicts.values())

    @property
    def reason(self) -> str:
        if not self:
            findings = (outcome.finding for outcome in self.outcomes.values())
            first = next(finding for finding in findings if finding.verdict is self.verdict)
            return _about(first.part, first.message)
        *others, last = self.outcomes
        reason = "the model confirms " + (f"{', '.join(others)} and {last}" if others else last)
        if self.trials.algorithm.up_to_constant:
            reason += ", up to a constant"
        if tolerance := self.trials.tolerance:
            reason += f", to within {tolerance:.2g}"
        return reason

    @property
    def failed_at(self) -> dict[str, dict[Key, Any]]:
        """For each function that is refuted, the q that the report speaks of."""
        refuted = (s for s, verdict in self.verdicts.items() if verdict is Verdict.DISAGREES)
        return {subject: {**self.outcomes[subject].q} for subject in refuted}

    @property
    def constant(self) -> float | None:
        """By how much the ELBO is too high, if that is the same at every q."""
        return self.trials.constant

    @cached_property
    @quiet()
    def messages(self) -> list[str]:
        """The headline, and then what else is known of each function that fails."""
        lines: list[str] = []
        failed = [o for o in self.outcomes.values() if o.verdict is not Verdict.AGREES]
        for outcome in sorted(failed, key=lambda outcome: outcome.verdict != self.verdict):
            try:
                headline, more = outcome.explain() if outcome.verdict == "disagrees" else ("", [])
            except Exception as error:  # The verdict stands without its explanation.
                headline, more = "", [f"The diagnosis failed, with {error!r}."]
            first = _about(outcome.finding.part, headline or outcome.finding.message)
            lines += [f"Also, {first}." if lines else first, *more]
        return lines or [self.reason]

    @cached_property
    @quiet()
    def kl_gap(self) -> float | None:
        """log p(data) − ELBO = KL(q ‖ posterior) where the sweeps settle, if the evidence is known.

        It is None unless the updates are right, and there is no point mass.
        """
        algorithm, joint = self.trials.algorithm, self.trials.joint
        right = all(v is Verdict.AGREES for s, v in self.verdicts.items() if s != SUBJECT)
        with suppress(InputError, ImproperPosterior, NotConverged):
            q, last = algorithm.sweep(algorithm.start)[1], -np.inf
            if not right or any(factor.is_point_mass for factor in q.factors.values()):
                return None
            if not (exact := _exact_if_cheap(joint.density, self.seed)):
                return None
            for _ in range(_ROUNDS):
                bound = Bound(joint, algorithm, q)
                if abs(bound.value - last) < FLOOR and bound.error < HIGHEST_FLOOR:
                    return max(float(exact.log_evidence) - bound.value, 0.0)
                for _ in range(_SWEEPS):
                    q, last = algorithm.sweep(q)[1], bound.value
        return None

    def _rows(self) -> Iterator[dict[str, Any]]:
        for subject, outcome in self.outcomes.items():
            cases, finding = self.trials.cases[subject], outcome.finding
            methods = (case.method for case in cases if case.method)
            yield {
                "function": subject,
                "verdict": finding.verdict,
                "cases": sum(isfinite(case.finding.resolution) for case in cases),
                "error": finding.measured,
                "allowed": finding.tolerance,
                "unit": finding.unit,
                "expectations": max(methods, key=METHODS.index, default=None),
            }

    def blocks(self) -> Iterator[Block]:
        first, *rest = self.messages
        yield Heading(first, self.verdict)
        yield from rest
        rows = [*self._rows()]
        rounded = [row | {k: float(brief(row[k])) for k in ("error", "allowed")} for row in rows]
        yield Table([*rows[0]], [[*row.values()] for row in rounded])
        if self.kl_gap is not None:
            where = "where the sweeps settle" if self.trials.algorithm.updates else "at this q"
            yield f"KL(q ‖ posterior) is {round(self.kl_gap, 7):.4g} nats {where}."

    def to_dict(self) -> dict[str, Any]:
        return plain(
            {
                "verdict": self.verdict,
                "reason": self.reason,
                "messages": self.messages,
                "functions": [*self._rows()],
                "constant": self.constant,
                "kl_gap": self.kl_gap,
                "seed": self.seed,
            }
        )


def _about(subject: str, message: str) -> str:
    return message if subject in message else f"for {subject}, {message}"


def _exact_if_cheap(density: Density, seed: int) -> Exact | None:
    """A report must not take long to print, and a search over many states does."""
    if density.all_states(64) is None:
        return None
    return Reference(density, seed, budget=costs.WITNESS / 10).exact


@quiet()
def check_variational(
    model: pm.Model,
    updates: Mapping[Key, Callable[..., Any]],
    *,
    q: Mapping[Key, Any],
    elbo: Callable[..., Any] | Unnormalised | None = None,
    starts: int = 4,
    anywhere: bool = True,
    tolerance: float | None = None,
    seed: int = 0,
) -> VariationalReport:
    """Is each of the `updates` exp E[log p] under the other factors, and is `elbo` the ELBO?

    `q` is where the algorithm starts: a dict of distributions by variable of `model`, or by a tuple
    of variables. Numbers are a point mass, whose update must maximise E[log p], as in EM. `updates`
    has a function `update(q)` for any of those keys, in the order of a sweep; with a key such as
    "beta[j]" it is `update(q, j)`, for each row in turn. `elbo(q)` returns a number, and may be
    wrapped in `unnormalised`.

    Each function is tried after a sweep from each of several `starts` and, if `anywhere`, at as
    many q with every parameter varied. `tolerance` is the error to allow in a log density or the
    ELBO; it is needed where expectations are not exact. `seed` fixes every random choice.

    >>> model = models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2))
    >>> bc.check_variational(model, {"p": lambda q: stats.beta(9, 3)}, q={}).verdict
    'agrees'
    """
    density, rng = Density(snapshot(model)), stream(seed, "variational")
    algorithm = Algorithm(density, updates, q, elbo, rng)
    trials = Runs(Terms(density), algorithm, read_tolerance(tolerance))
    trials.run(whole_number(starts, "starts", 2), anywhere or not updates)
    outcomes = {subject: weigh(cases) for subject, cases in trials.cases.items()}
    return VariationalReport(outcomes, trials, seed)
