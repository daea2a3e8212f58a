"""`check(model, draws=...)`: a user's own MCMC against the exact posterior.

The claim is that the draws stand for the posterior, within the Monte Carlo error that they show.
Each number is tested alone, then each pair, then the log density, which sees all of them at once.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import ceil, prod
from typing import Any

import numpy as np
from scipy.stats import rankdata

from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import costs
from bayescheck.validation.checks.draws_report import DrawsReport, Quantity
from bayescheck.validation.claims.draws import ClaimedDraws, read_draws
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.elements import Elements
from bayescheck.validation.quadrature.averaged import Mixed, Weighted
from bayescheck.validation.reference.integral import Integral
from bayescheck.validation.reference.reference import Exact, Reference
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.results.wording import brief, listed
from bayescheck.validation.tolerances import FALSE_ALARM_BUDGET, LEAST_ESS, MOST_KURTOSIS
from bayescheck.validation.witnesses.scores import (
    Ranks,
    Score,
    among,
    dependence,
    edges,
    in_cells,
    weigh_scores,
)
from bayescheck.validation.witnesses.summaries import has_quantiles

_FEWEST_EXACT, _MOST_EXACT = 2000, 20_000  # draws from the reference
_MOST_PAIRED = 200  # numbers, those of the smallest variables
_MOST_MIXED = 1e6  # nodes times elements, for a cdf that is an average over nodes
_NOISE = 1e-12  # in a Deterministic, such as a sum that should be zero


@quiet()
def check_draws(density: Density, draws: Any, tolerance: float, seed: int) -> DrawsReport:
    elements = Elements(density)
    chains = read_draws(elements, draws)
    reference = Reference(density, seed, budget=np.inf)
    if not (exact := reference.integral or reference.closed_form):
        reason = f"there is no exact posterior to hold the draws to: {reference.why_no_integral}"
        return DrawsReport(Verdict.INCONCLUSIVE, reason)

    count = costs.affordable(costs.EXACT_DRAWS, density.size, _FEWEST_EXACT, _MOST_EXACT)
    count = min(count, max(4 * prod(chains.shape), _FEWEST_EXACT))
    point = exact.joint_sample(count, reference.rng("exact draws"))
    quantities = dict(_quantities(elements, chains, exact, point))
    joint = _log_density(density, chains, point)
    verdict, reason, resolution = _weigh(quantities, joint, tolerance)
    if verdict is Verdict.DISAGREES and (lag := max(_period(q.ranks) for q in quantities.values())):
        verdict = Verdict.INCONCLUSIVE
        reason = (
            f"draws {lag} apart are more alike than neighbours, as if {lag} chains were "
            "interleaved, so their error is not known: give them the shape (chains, draws, …)"
        )
    notes = []
    if left := [name for name in density.shapes if name not in chains.values]:
        notes.append(f"There are no draws of {listed(left)}.")
    if chains.ignored:
        notes.append(f"The draws of {listed(chains.ignored)} were not tested.")
    return DrawsReport(verdict, reason, resolution, quantities, exact, notes)


def _quantities(
    elements: Elements, chains: ClaimedDraws, exact: Exact, point: Point
) -> Iterator[tuple[str, Quantity]]:
    """Those of the smallest variables first, which are a hierarchy's top."""
    density, repeats = elements.density, _repeats(chains)
    names = sorted(chains.values, key=lambda name: prod(elements.shapes[name]))
    for name, others in elements.values(point, names).items():
        others, (law, by_cdf, error) = others.astype(float), _law(exact, name)
        cuts = edges(others, _NOISE * (name in density.deterministics))
        cdfs = law.cdf(cuts).reshape(len(cuts), -1) if law and by_cdf else None
        moments = (law.mean(), law.sd()) if law else (others.mean(axis=0), others.std(axis=0))
        cuts, others = cuts.reshape(len(cuts), -1), others.reshape(len(others), -1)
        labels, (means, sds) = elements.labels(name), np.reshape(moments, (2, -1))
        for column, values in sorted(chains.values[name].items()):
            own, cut = np.sort(others[:, column]), cuts[:, column]
            cdf = own.searchsorted(cut, "right") / len(own) if cdfs is None else cdfs[:, column]
            count = len(own) if cdfs is None else np.inf
            ranks = Ranks(values, *in_cells(values, cut, cdf), count, error, repeats)
            drawn = others[None, :, column]
            exact_ranks = Ranks(drawn, *in_cells(drawn, cut, cdf))
            yield labels[column], Quantity(ranks, exact_ranks, means[column], sds[column])


def _law(exact: Exact, name: str) -> tuple[Marginal | None, bool, float]:
    """The marginal if known, whether its cdf serves better than exact draws, and the error."""
    if not isinstance(exact, Integral):
        law = exact.marginals.get(name)
        return law, law is not None and has_quantiles(law), 0
    law = exact[name]
    is_dear = isinstance(law, Mixed) and len(law.nodes.z) * prod(law.shape) > _MOST_MIXED
    is_rough = isinstance(law, Weighted) and name not in exact.rest.density.shapes
    if is_dear or is_rough or not has_quantiles(law):
        return law, False, exact.evidence_error
    return law, True, exact.error_of(name, quantiles=not np.isfinite(law.sd()).all())


def _repeats(chains: ClaimedDraws) -> float:
    """How many copies there are of the average draw. Resampling makes some in any order."""
    rows = np.stack([x.ravel() for own in chains.values.values() for x in own.values()], axis=1)
    if (rows % 1 == 0).all():  # whole numbers repeat by chance
        return 1
    counts = np.unique(rows, axis=0, return_counts=True)[1]
    return float(counts @ counts / len(rows))


def _period(ranks: Ranks) -> int:
    """A lag at which a lone chain is clearly more correlated than at the first; or else 0."""
    from arviz_stats.base import array_stats

    if len(x := ranks.values) > 1 or not np.ptp(x):
        return 0
    correlations = array_stats.autocorr(rankdata(x))[1 : x.size // 4]
    clear = correlations.max() - abs(correlations[0]) > max(0.2, 6 / np.sqrt(x.size))
    return int(clear * (1 + correlations.argmax()))


def _log_density(density: Density, chains: ClaimedDraws, others: Point) -> Ranks | None:
    """If every element of every free variable was drawn."""
    point = {}
    for name, shape in density.shapes.items():
        if len(own := chains.values.get(name, {})) < prod(shape):
            return None
        point[name] = np.stack([own[i] for i in sorted(own)], axis=-1).reshape(-1, *shape)
    # A simplex that was stored in single precision no longer sums to one.
    restored = density.constrain(*density.unconstrain(point))
    for name in filter(density.is_tied, density.shapes):
        near = np.isclose(restored[name], point[name], 1e-4, 1e-4)
        point[name] = np.where(near, restored[name], point[name])
    logp, exact = (np.fmax(density.logp(p), -np.inf).round(6) for p in (point, others))
    return among(logp.reshape(chains.shape), exact)


def _weigh(
    quantities: Mapping[str, Quantity], joint: Ranks | None, tolerance: float
) -> tuple[Verdict, str, float]:
    """The verdict, its reason and the resolution."""
    label, slowest = min(quantities.items(), key=lambda item: item[1].ess)
    if not slowest.ess >= LEAST_ESS:  # what depends on it may be off, yet seem to mix well
        return Verdict.INCONCLUSIVE, _too_few(label, slowest), np.inf

    alone = {label: quantity.ranks.scores(label) for label, quantity in quantities.items()}
    scores = [score for own in alone.values() for score in own]
    level = FALSE_ALARM_BUDGET / 2 / len(scores)
    finding = weigh_scores(None, scores, level, tolerance)
    if finding.verdict is Verdict.DISAGREES:
        excess = {
            label: max(abs(score.error) / score.allowed(level) for score in own)
            for label, own in alone.items()
        }
        off = sorted((label for label in excess if excess[label] > 1), key=lambda k: -excess[k])
        also = f"; {listed(off[1:], 4)} {'is' if len(off) == 2 else 'are'} off too" * (len(off) > 1)
        reason = f"{finding.message}: {quantities[off[0]].contrast()}{also}"
        return Verdict.DISAGREES, reason, finding.resolution

    resolution = finding.resolution
    for found in [finding, *_together(quantities, joint, tolerance)]:
        if found.verdict is Verdict.DISAGREES:
            return found.verdict, f"each number alone matches, but {found.message}", resolution
        if found.verdict is Verdict.INCONCLUSIVE:
            return found.verdict, f"{found.message}, which may be within the tolerance", resolution
    if doubt := next(_doubts(quantities, joint, resolution, tolerance), ""):
        return Verdict.INCONCLUSIVE, doubt, resolution
    within = brief(max(resolution, tolerance))
    return Verdict.AGREES, f"the draws match the posterior, to within {within} sds", resolution


def _together(
    quantities: Mapping[str, Quantity], joint: Ranks | None, tolerance: float
) -> Iterator[Finding[None]]:
    """Pairs and the log density, each with a quarter of the false alarms."""
    paired, level = [*quantities.items()][:_MOST_PAIRED], FALSE_ALARM_BUDGET / 4
    if len(paired) < 2:
        return
    scores, tests = dependence(
        {label: q.ranks for label, q in paired}, {label: q.exact for label, q in paired}
    )
    yield weigh_scores(None, scores, level / tests, tolerance)
    if joint and not tolerance:  # which bounds each number's error, and not their sum
        ranks = replace(joint, error=max(quantity.ranks.error for _, quantity in paired))
        of_joint: list[Score] = ranks.scores("the joint log density")
        yield weigh_scores(None, of_joint, level / len(of_joint), 0)


def _doubts(
    quantities: Mapping[str, Quantity], joint: Ranks | None, resolution: float, tolerance: float
) -> Iterator[str]:
    """Ranks barely see a few wild draws, though these can ruin a mean."""
    if joint and (impossible := np.sum(joint.values == -np.inf)):
        yield f"the model gives {impossible:,} of the draws no density, though the rest match"
    for label, quantity in quantities.items():
        kurtosis = quantity.kurtosis
        allowed = max(resolution * np.sqrt(max(kurtosis / 2, 1)), tolerance)
        if kurtosis < MOST_KURTOSIS and quantity.shift > allowed:
            yield (
                f"most draws match, but a few of {label} lie far out, as those of a warm-up do: "
                f"{quantity.contrast()}"
            )
    if 0 < tolerance < resolution:
        yield (
            f"the draws match, but they miss errors below {brief(resolution)} sds: a tolerance of "
            f"{tolerance:g} needs about {ceil((resolution / tolerance) ** 2):,} times as many"
        )


def _too_few(label: str, quantity: Quantity) -> str:
    values: Floats = quantity.ranks.values
    if values.size > 1 and not np.ptp(values):
        return f"{label} never moves from {values.flat[0]:.6g}, so the draws show nothing of it"
    return (
        f"the draws of {label} are worth only {quantity.ess:.0f} independent ones, and "
        f"{LEAST_ESS} are needed: run the chains longer. So far {quantity.contrast()}"
    )
