"""The sampling witness: NUTS draws against the claim, by the scores of their ranks in it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import costs, points
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.claims.parts import INTEGRAL, NOTHING, Part
from bayescheck.validation.model.density import Density
from bayescheck.validation.reference.draws import CHAINS, Draws, draw
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.tolerances import MOST_KURTOSIS
from bayescheck.validation.witnesses.scores import (
    Ranks,
    Score,
    among,
    correlation_time,
    weigh_scores,
)
from bayescheck.validation.witnesses.summaries import has_quantiles
from bayescheck.validation.witnesses.witness import Inquiry, Skipped, Witness, WitnessResult

DRAWS = 1000
_LOG_DENSITY = "the log density"


def run(inquiry: Inquiry) -> WitnessResult:
    density, rng = inquiry.density, inquiry.reference.rng("sampling")
    if not isinstance(density, Density):
        raise Skipped("NUTS cannot run on a model with variables integrated out")
    if costs.nuts_run(density) > inquiry.reference.budget:
        raise Skipped("it would take too long on this much data")
    if density.dimension and not density.differentiable:
        raise Skipped("NUTS needs a gradient, and the model has none")

    def attempt(draws: int, target_accept: float) -> WitnessResult:
        sample = draw(density, inquiry.reference.heavy_modes, rng, draws, target_accept)
        return WitnessResult(_findings(inquiry, sample), draws=sample)

    first = attempt(DRAWS, 0.8)
    if first.verdict is Verdict.DISAGREES:  # only a second, longer run may convict
        return attempt(2 * DRAWS, 0.95)
    return attempt(DRAWS, 0.95) if first.draws and first.draws.trouble else first


SAMPLING = Witness("sampling", run, "draws", "NUTS", can_overturn=lambda _: False)


def _findings(inquiry: Inquiry, sample: Draws) -> list[Finding[Part]]:
    if sample.trouble:
        message = f"the sampler failed, with {sample.trouble}; this says nothing against the claim"
        if len(modes := inquiry.reference.heavy_modes) > 1 and modes[0].smooth:
            message += f". The model has {len(modes)} modes, and chains miss some"
        return [Finding(NOTHING, Verdict.INCONCLUSIVE, message)]
    tests = dict(_tests(inquiry, sample.point))
    if not tests:
        message = "the diagnostics are clean, but there is nothing exact to compare the draws with"
        return [Finding(NOTHING, Verdict.INCONCLUSIVE, message)]
    level = inquiry.false_alarms / sum(map(len, tests.values()))
    return [_finding(part, scores, level, inquiry.tolerance) for part, scores in tests.items()]


def _finding(part: Part, scores: list[Score], level: float, tolerance: float) -> Finding[Part]:
    if not np.isfinite([score.z for score in scores]).all():
        message = "the tails are too heavy for the draws to estimate a mean"
        return Finding(part, Verdict.INCONCLUSIVE, message)
    finding = weigh_scores(part, scores, level, tolerance)
    if part == INTEGRAL:
        return replace(finding, message=finding.message.replace("match", "match the integral"))
    return finding


def _tests(inquiry: Inquiry, point: Point) -> Iterator[tuple[Part, list[Score]]]:
    claim, rng = inquiry.claim, inquiry.reference.rng("ranks")
    for part, law in claim.laws.items():
        if not law.is_function:
            logp = inquiry.density.logp if law is claim.joint else None
            ranks = _ranks(law, point, rng, logp)
            if inquiry.tolerance:  # which bounds each element's error, and not their sum
                ranks.pop(_LOG_DENSITY, None)
            yield part, _uniformity(ranks)
    for name, mean in claim.mean.items():
        pairs = zip(_chains({name: point[name]}).items(), mean.flat, strict=True)
        yield Part("mean", name), [_mean(label, x, claimed) for (label, x), claimed in pairs]
    untestable = not claim.mean and all(law.is_function for law in claim.laws.values())
    if untestable and (integral := inquiry.reference.integral):
        known = {name: law for name, law in integral.rest.marginals.items() if has_quantiles(law)}
        ranks = _exact_ranks(known, point)
        if integral.removed:  # whose cdfs are dear
            own = integral.joint_sample(points.count(point), rng)
            drawn, own = (_chains({n: x[n] for n in integral.removed}) for x in (point, own))
            ranks |= {label: among(x, own[label].ravel()) for label, x in drawn.items()}
        if ranks:
            yield INTEGRAL, _uniformity(ranks)


def _chains(point: Point) -> Point:
    """Each element's draws, as chains × draws."""
    shapes = {name: x.shape[1:] for name, x in point.items()}
    columns = points.flatten(point, shapes).T
    return dict(zip(points.labels(shapes), columns.reshape(len(columns), CHAINS, -1), strict=True))


def _exact_ranks(marginals: Mapping[str, Marginal], point: Point) -> dict[str, Ranks]:
    ranks: dict[str, Ranks] = {}
    for name, marginal in marginals.items():
        upper = marginal.cdf(x := point[name])
        lower = upper - np.exp(marginal.logpdf(x)) if marginal.discrete else upper
        values, lowers, uppers = (_chains({name: array}) for array in (x, lower, upper))
        ranks |= {label: Ranks(values[label], lowers[label], uppers[label]) for label in values}
    return ranks


def _ranks(
    law: Law, point: Point, rng: np.random.Generator, log_joint: Callable[[Point], Floats] | None
) -> dict[str, Ranks]:
    """Ranks by the claim's CDFs where it has them, and otherwise among as many of its own draws."""
    ranks = _exact_ranks(law.marginals, point)
    if ranks and (log_joint is None or [x.ndim for x in point.values()] == [1]):
        return ranks
    # A log density is a quantity that sees how the variables depend on each other.
    logp = log_joint or law.logpdf
    names = [name for name in law.names if name not in law.marginals]

    def quantities(drawn: Point) -> Point:
        return {name: drawn[name] for name in names} | {_LOG_DENSITY: np.round(logp(drawn), 6)}

    own = quantities(law.sample(points.count(point), rng) or {})
    others = points.flatten(own, {name: x.shape[1:] for name, x in own.items()}).T
    pairs = zip(_chains(quantities(point)).items(), others, strict=True)
    return ranks | {label: among(x, other) for (label, x), other in pairs}


def _uniformity(ranks: Mapping[str, Ranks]) -> list[Score]:
    return [score for label, own in ranks.items() for score in own.scores(label)]


def _mean(label: str, x: Floats, claimed: float) -> Score:
    standard = (x - x.mean()) / x.std()
    # When a few draws carry the variance, the standard error is itself unknown.
    error = (x.mean() - claimed) / x.std() if np.mean(standard**4) <= MOST_KURTOSIS else np.nan
    return Score(f"the mean of {label}", error, np.sqrt(correlation_time(standard) / x.size))
