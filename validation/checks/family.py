"""The battery that every conjugate family passes, ours or a user's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike

from bayescheck.analytic.posterior import Point, Posterior
from bayescheck.inputs.arrays import Floats, finite
from bayescheck.inputs.errors import InputError, NoUniqueMode
from bayescheck.inputs.seeds import stream
from bayescheck.validation.checks.posterior import check
from bayescheck.validation.checks.report import Report
from bayescheck.validation.results.display import Block, Heading, Result, Table, plain
from bayescheck.validation.results.verdict import Finding, Verdict, worst
from bayescheck.validation.tolerances import TWO_ROUTES

_DRAWS = 50
_MOST_STEPS = 50


@dataclass(frozen=True, repr=False)
class FamilyReport(Result):
    """One finding for each test of the battery. `report` is the check against the model."""

    name: str
    findings: dict[str, Finding[str]]
    report: Report

    @property
    def verdict(self) -> Verdict:
        return worst(finding.verdict for finding in self.findings.values())

    def blocks(self) -> list[Block]:
        rows = [(f.part, f.verdict, f.message) for f in self.findings.values()]
        details = [] if self.report else self.report.blocks()
        return [Heading(self.name, self.verdict), Table(["test", "verdict", ""], rows), *details]

    def to_dict(self) -> dict[str, Any]:
        findings = {
            part: {"verdict": f.verdict, "message": f.message, "measured": f.measured}
            for part, f in self.findings.items()
        }
        summary = plain({"family": self.name, "verdict": self.verdict, "findings": findings})
        return summary | {"check": self.report.to_dict()}


def predictive_logpdf(member: Any, y: Any, **given: Any) -> Floats:
    return member.predictive(**given).logpdf(y)


def check_family(
    prior: Any,
    model: Callable[..., pm.Model],
    data: ArrayLike,
    *,
    given: Mapping[str, ArrayLike] | None = None,
    predict: Callable[..., Floats] = predictive_logpdf,
    witnesses: Sequence[str] | None = None,
    seed: int = 0,
) -> FamilyReport:
    """Test a family's update, evidence, predictive and MLE against each other and against PyMC.

    `model(data, **given)` builds the PyMC model, with the same prior. `data` is one group, with
    observations along its first axis; each array in `given` has an entry for each of them.
    `predict(member, y, **given)` is the log predictive density of one observation.

    `prior` is a member of the family. `witnesses` and `seed` are as for `check`.

    >>> prior = analytic.BetaBernoulli(7, 2)
    >>> model = lambda data: models.bernoulli(data, prior=pm.Beta.dist(7, 2))
    >>> bc.check_family(prior, model, [1, 0, 1], witnesses=["density"]).verdict
    'agrees'
    """
    if not all(hasattr(prior, name) for name in ("update", "log_evidence", "joint_logpdf")):
        raise InputError(
            f"prior is {prior!r}, but must be a member of a family, such as GammaPoisson(2, 3)"
        )
    if isinstance(model, pm.Model) or not callable(model):
        raise InputError("model must be a function that builds a PyMC model from the data")
    battery = _Battery(
        prior, finite(data), {k: np.asarray(v) for k, v in (given or {}).items()}, seed
    )
    posterior, built = battery.update(prior, slice(None)), model(data, **battery.given)
    evidence = battery.call(prior.log_evidence, slice(None)) if _proper(prior) else None
    report = check(
        built, posterior, log_evidence=evidence, witnesses=witnesses, seed=seed
    ).completed()
    findings = [
        *battery.consistency(predict),
        Finding("the model", report.verdict, report.reason),
        _planted_error(built, battery.update(prior, slice(-1)), seed),
    ]
    return FamilyReport(str(prior), {finding.part: finding for finding in findings}, report)


@dataclass(frozen=True)
class _Battery:
    prior: Any
    data: Floats
    given: dict[str, Any]
    seed: int

    def __post_init__(self) -> None:
        if self.data.shape[:1] < (1,):
            raise InputError("data must be a list of one or more observations")
        for name, values in self.given.items():
            if values.shape[:1] != self.data.shape[:1]:
                raise InputError(f"given[{name!r}] must have an entry for each observation")

    def call(self, method: Callable[..., Any], part: slice | int, *first: Any) -> Any:
        return method(*first, self.data[part], **{k: v[part] for k, v in self.given.items()})

    def update(self, member: Any, part: slice) -> Any:
        return self.call(member.update, part)

    def consistency(self, predict: Callable[..., Floats]) -> Iterator[Finding[str]]:
        """The family against itself. Members are compared by their densities at posterior draws."""
        prior, n = self.prior, len(self.data)
        posterior = self.update(prior, slice(None))
        draws = posterior.joint_sample(_DRAWS, stream(self.seed, "battery"))
        # The last observations come one at a time, and any before them in one batch.
        steps = range(max(0, n - _MOST_STEPS), n)
        chain = [self.update(prior, slice(steps[0])) if steps[0] else prior]
        for i in steps:
            chain.append(self.update(chain[-1], slice(i, i + 1)))

        first = prior if _proper(prior) else posterior
        unmoved = self.update(first, slice(0))
        yield _same("no data returns the prior", *(m.joint_logpdf(draws) for m in (unmoved, first)))
        yield _same(
            "batches equal one update", *(m.joint_logpdf(draws) for m in (chain[-1], posterior))
        )

        part = "predictives multiply to the evidence"
        links = [(i, member) for i, member in zip(steps, chain, strict=False) if _proper(member)]
        if links:
            start, member = links[0]
            chained = sum(self.call(predict, i, member) for i, member in links)
            yield _same(part, chained, self.call(member.log_evidence, slice(start, None)))
        else:
            yield Finding(part, Verdict.INCONCLUSIVE, "the prior needs more data to become proper")
        if hasattr(prior, "log_likelihood"):
            yield self._highest_likelihood(posterior, draws)

    def _highest_likelihood(self, posterior: Posterior, draws: Point) -> Finding[str]:
        part = "the MLE is the likeliest"
        try:
            estimate = self.call(self.prior.mle, slice(None))
        except NoUniqueMode as error:
            return Finding(part, Verdict.INCONCLUSIVE, str(error))
        best = estimate if isinstance(estimate, dict) else {posterior.names[0]: estimate}

        def log_likelihood_at(share: float, i: int) -> float:
            """The log likelihood, so far along the line from the estimate to a draw."""
            point = {name: x + share * (draws[name][i] - x) for name, x in best.items()}
            with np.errstate(all="ignore"):
                return float(self.prior.log_likelihood(self.data, **self.given, **point))

        discrete = any(law.discrete for law in posterior.marginals.values())
        shares = [1] if discrete else [1, 1e-1, 1e-2, 1e-3, 1e-4]
        rival = np.nanmax([log_likelihood_at(share, i) for share in shares for i in range(_DRAWS)])
        return _same(part, log_likelihood_at(0, 0), np.maximum(rival, log_likelihood_at(0, 0)))


def _proper(member: Any) -> bool:
    return getattr(member, "proper", True)


def _same(part: str, found: Any, expected: Any) -> Finding[str]:
    with np.errstate(invalid="ignore"):
        gap = float(np.max(np.where(found == expected, 0, abs(found - expected))))
    tolerance = TWO_ROUTES * max(1, np.max(np.nan_to_num(np.abs(expected), posinf=0)))
    verdict = Verdict.AGREES if gap <= tolerance else Verdict.DISAGREES
    return Finding(part, verdict, f"off by {gap:.2g} nats", gap, tolerance, tolerance, "nats")


def _planted_error(model: pm.Model, wrong: Any, seed: int) -> Finding[str]:
    """The data must be able to expose a slip, or agreeing on them means nothing."""
    part = "a planted error is caught"
    if not _proper(wrong):
        return Finding(part, Verdict.INCONCLUSIVE, "with one observation fewer it is improper")
    if check(model, wrong, witnesses=["density"], seed=seed).verdict is Verdict.DISAGREES:
        return Finding(part, Verdict.AGREES, "leaving out the last observation is noticed")
    return Finding(part, Verdict.INCONCLUSIVE, "leaving out the last observation goes unnoticed")
