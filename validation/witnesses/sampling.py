"""The sampling witness: NUTS draws against the claim, in Monte Carlo standard errors.

Draws pass through the claimed CDF, which makes them uniform if the claim is right. Bounded
functions of uniforms have z-scores that stay normal however heavy the posterior's tails are.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import costs, points
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.claims.parts import INTEGRAL, NOTHING, Part
from bayescheck.validation.reference.draws import CHAINS, Draws, draw
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.tolerances import (
    GAIN,
    MOST_KURTOSIS,
    POWER,
    bonferroni,
)
from bayescheck.validation.witnesses.summaries import has_quantiles
from bayescheck.validation.witnesses.witness import Inquiry, Skipped, Witness, WitnessResult

DRAWS = 1000
_LOG_DENSITY = "the log density"
_FEATURES = ("location", "spread", "skew", "tails")


@dataclass(frozen=True)
class Scores:
    """Z-scores of one part of the claim, and the standard error, in sds, behind each."""

    part: Part
    labels: list[str]
    z: Floats
    standard_error: Floats


def run(inquiry: Inquiry) -> WitnessResult:
    density, rng = inquiry.density, inquiry.reference.rng("sampling")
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
        if len(inquiry.reference.heavy_modes) > 1 and inquiry.reference.modes[0].smooth:
            message += (
                f". The model has {len(inquiry.reference.heavy_modes)} modes, and chains miss some"
            )
        return [Finding(NOTHING, Verdict.INCONCLUSIVE, message)]
    tests = [*_tests(inquiry, sample.point)]
    if not tests:
        message = "the diagnostics are clean, but there is nothing exact to compare the draws with"
        return [Finding(NOTHING, Verdict.INCONCLUSIVE, message)]
    threshold = bonferroni(sum(len(scores.z) for scores in tests), inquiry.false_alarms)
    return [_finding(scores, threshold, inquiry.tolerance) for scores in tests]


def _finding(scores: Scores, threshold: float, tolerance: float) -> Finding[Part]:
    if not np.isfinite(scores.z).all():
        message = "the tails are too heavy for the draws to estimate a mean"
        return Finding(scores.part, Verdict.INCONCLUSIVE, message)
    worst = np.argmax(abs(scores.z))
    z, errors = float(abs(scores.z[worst])), abs(scores.z) * scores.standard_error
    resolution = (threshold + POWER) * float(scores.standard_error.max())
    message = f"the draws are {z:.1f} standard errors off in {scores.labels[worst]}"
    if z <= threshold:
        target = "the integral " if scores.part == INTEGRAL else ""
        verdict, message = Verdict.AGREES, f"the draws match {target}within {z:.1f} standard errors"
    elif np.max(errors - threshold * scores.standard_error) > GAIN * tolerance:
        verdict = Verdict.DISAGREES
    else:
        resolution += float(errors.max())
        verdict = Verdict.AGREES if resolution <= tolerance else Verdict.INCONCLUSIVE
    error = float(scores.standard_error[worst])
    numbers = z * error, threshold * error + tolerance, resolution
    return Finding(scores.part, verdict, message, *numbers, "sd")


def _tests(inquiry: Inquiry, point: Point) -> Iterator[Scores]:
    claim, rng = inquiry.claim, inquiry.reference.rng("ranks")
    for part, law in claim.laws.items():
        if not law.is_function:
            logp = inquiry.density.logp if law is claim.joint else None
            exact, estimated = _ranks(law, point, rng, logp)
            if inquiry.tolerance:  # which bounds each element's error, and not their sum
                estimated.pop(_LOG_DENSITY, None)
            yield _uniformity(part, exact, estimated)
    for name, mean in claim.mean.items():
        yield _mean(name, mean, point[name])
    untestable = not claim.mean and all(law.is_function for law in claim.laws.values())
    if untestable and (integral := inquiry.reference.integral):
        known = {name: law for name, law in integral.marginals.items() if has_quantiles(law)}
        if known:
            yield _uniformity(INTEGRAL, _exact_ranks(known, point, rng), {})


def _exact_ranks(
    marginals: Mapping[str, Marginal], point: Point, rng: np.random.Generator
) -> Point:
    ranks = {}
    for name, marginal in marginals.items():
        ranks[name] = marginal.cdf(point[name])
        if marginal.discrete:  # spread each step of the CDF evenly
            ranks[name] -= rng.random(point[name].shape) * np.exp(marginal.logpdf(point[name]))
    return ranks


def _ranks(
    law: Law, point: Point, rng: np.random.Generator, log_joint: Callable[[Point], Floats] | None
) -> tuple[Point, Point]:
    """Ranks by the claim's CDFs where it has them, and otherwise among as many of its own draws."""
    exact = _exact_ranks(law.marginals, point, rng)
    if exact and (log_joint is None or [x.ndim for x in point.values()] == [1]):
        return exact, {}
    own = law.sample(points.count(point), rng) or {}
    pairs = {name: (point[name], own[name]) for name in law.names if name not in exact}
    # A log density is a quantity that sees how the variables depend on each other.
    logp = log_joint or law.logpdf
    pairs[_LOG_DENSITY] = np.round(logp(point), 6), np.round(logp(own), 6)
    return exact, {name: _among(*pair, rng) for name, pair in pairs.items()}


def _among(values: Floats, others: Floats, rng: np.random.Generator) -> Floats:
    ranks = np.empty(values.shape)
    for index in np.ndindex(values.shape[1:]):
        column = (slice(None), *index)
        ordered = np.sort(others[column])
        below, through = (ordered.searchsorted(values[column], side) for side in ("left", "right"))
        ranks[column] = rng.uniform(below, through + 1) / (len(ordered) + 1)
    return ranks


def _ess(series: Floats) -> Floats:
    """The effective sample size of each column's mean."""
    from arviz_stats.base import array_stats

    return array_stats.ess(series.T.reshape(series.shape[1], CHAINS, -1), method="mean")


def _uniformity(part: Part, exact: Point, estimated: Point) -> Scores:
    ranks = exact | estimated
    shapes = {name: u.shape[1:] for name, u in ranks.items()}
    u, labels = points.flatten(ranks, shapes), points.labels(shapes)
    # Each of these has mean 0 and variance 1 for a uniform u.
    waves = np.hstack([np.sqrt(2) * np.cos(np.pi * k * u) for k in range(1, len(_FEATURES) + 1)])
    is_estimated = np.arange(len(labels)) >= sum(exact[name][0].size for name in exact)
    variance = 1 / _ess(waves) + np.tile(is_estimated, len(_FEATURES)) / len(u)
    names = [f"the {feature} of {label}" for feature in _FEATURES for label in labels]
    return Scores(part, names, np.nan_to_num(waves.mean(axis=0)) / variance**0.5, variance**0.5)


def _mean(name: str, claimed: Floats, values: Floats) -> Scores:
    x = values.reshape(len(values), -1).astype(float)
    standard = (x - x.mean(axis=0)) / x.std(axis=0)
    error = _ess(standard) ** -0.5
    z = (x.mean(axis=0) - claimed.ravel()) / x.std(axis=0) / error
    # When a few draws carry the variance, the standard error is itself unknown.
    z[np.mean(standard**4, axis=0) > MOST_KURTOSIS] = np.nan
    labels = [f"the mean of {label}" for label in points.labels({name: claimed.shape})]
    return Scores(Part("mean", name), labels, z, error)
