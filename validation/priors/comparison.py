"""The same data under several priors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm

from bayescheck.inputs.arrays import probabilities
from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConverged
from bayescheck.inputs.seeds import stream
from bayescheck.validation.model.density import Density
from bayescheck.validation.priors.conflict import conflict
from bayescheck.validation.priors.estimates import MarginalSummary, choose, estimates
from bayescheck.validation.priors.evidence import factor, why_no_evidence
from bayescheck.validation.reference.integral import Integral
from bayescheck.validation.reference.routes import integrate_density
from bayescheck.validation.results.display import Block, Displayable, Heading, Table, cell, plain
from bayescheck.validation.results.wording import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CONFLICT_BELOW = 0.01
_MATTERS_FROM = 0.1  # of the posterior's mass moved, which a shift of a quarter of an sd does


@dataclass(frozen=True)
class PriorResult:
    """One prior. `bayes_factor` is over the baseline. What is None is explained in `note`.

    The conflict check leaves out the priors of the `unchecked` variables. `caveat` says why the log
    evidence may hold a constant of the likelihood's. The `omitted` variables have no estimates.
    """

    posterior: Integral
    estimates: dict[str, MarginalSummary]
    log_evidence: float | None
    log_bayes_factor: float | None
    conflict_p_value: float | None
    unchecked: list[str]
    note: str
    caveat: str
    omitted: list[str]

    @property
    def bayes_factor(self) -> float | None:
        return None if self.log_bayes_factor is None else factor(self.log_bayes_factor)

    @property
    def conflict(self) -> bool:
        return self.conflict_p_value is not None and self.conflict_p_value < CONFLICT_BELOW


@dataclass(frozen=True, repr=False)
class PriorComparison(Displayable):
    """`comparison[label]` is the result for one prior. The first is the baseline."""

    results: dict[str, PriorResult]
    probability: float

    def __getitem__(self, label: str) -> PriorResult:
        if label not in self.results:
            raise InputError(f"no prior is labelled {label!r}; there are {', '.join(self.results)}")
        return self.results[label]

    @property
    def distance(self) -> float:
        """The most of a marginal's mass that any prior moves from where the baseline has it."""
        return max(e.distance or 0 for r in self.results.values() for e in r.estimates.values())

    @property
    def names(self) -> list[str]:
        return [*dict.fromkeys(name for r in self.results.values() for name in r.estimates)]

    def blocks(self) -> list[Block]:
        baseline, *_ = self.results
        verb = "matters" if self.distance >= _MATTERS_FROM else "matters little"
        blocks: list[Block] = [
            Heading(f"The prior {verb}: it moves up to {self.distance:.1%} of the posterior's mass")
        ]
        for name in self.names:
            found = ((label, r.estimates.get(name)) for label, r in self.results.items())
            rows: list[list[Any]] = [
                [label, e.map, e.mean, cell(e.interval, 4), _round(e.shift), _round(e.distance)]
                for label, e in found
                if e
            ]
            interval = f"{100 * self.probability:g}% interval"
            columns = [f"Prior, for {name}", "MAP", "Mean", interval, "Shift (sd)", "Distance"]
            if all(row[1] is None for row in rows):  # there is no joint mode
                for row in [columns, *rows]:
                    del row[1]
            blocks.append(Table(columns, rows))
        rows = [
            [label, r.log_evidence, r.bayes_factor, _agreement(r)]
            for label, r in self.results.items()
        ]
        blocks.append(Table(("Prior", "Log evidence", "Bayes factor", "With the data"), rows))
        blocks.append(f"Shifts, distances and Bayes factors are against {baseline}.")
        if omitted := [*dict.fromkeys(name for r in self.results.values() for name in r.omitted)]:
            blocks.append(f"To compare {listed(omitted)} too, use quantities=.")
        for label, result in self.results.items():
            if result.conflict:
                blocks.append(f"{label} is in conflict with the data: it did not expect them.")
            if result.note:
                blocks.append(f"No Bayes factor involves {label}: {result.note}.")
            if result.unchecked and result.conflict_p_value is not None:
                blocks.append(f"The check of {label} leaves out {listed(result.unchecked)}.")
        caveats = dict.fromkeys(r.caveat for r in self.results.values() if r.caveat)
        blocks += [f"In the log evidences {caveat}." for caveat in caveats]
        return blocks

    def to_dict(self) -> dict[str, Any]:
        keys = ["log_evidence", "bayes_factor", "log_bayes_factor", "conflict", "conflict_p_value"]
        keys += ["unchecked", "note", "caveat"]
        priors = {
            label: {key: getattr(result, key) for key in keys}
            | {"parameters": {name: asdict(e) for name, e in result.estimates.items()}}
            for label, result in self.results.items()
        }
        baseline, *_ = self.results
        return plain(
            {"baseline": baseline, "interval_probability": self.probability, "priors": priors}
        )

    def plot(self) -> "Figure":
        """Each number's posterior under each prior. A prior in conflict is dashed."""
        from bayescheck.validation.priors.plot import MOST_PANELS, plot

        marginals = {
            label: {
                name: result.posterior[name]
                for name in self.names[:MOST_PANELS]
                if name in result.estimates
            }
            for label, result in self.results.items()
        }
        return plot(marginals, [label for label in marginals if self[label].conflict])


def compare_priors(
    build: Callable[[Any], pm.Model],
    priors: Mapping[str, Any],
    *,
    quantities: Sequence[str] | None = None,
    interval: float = 0.95,
    seed: int = 0,
) -> PriorComparison:
    """Does my prior matter? Integrate `build(prior)` for each of `priors`, a dict by label.

    The first prior is the baseline. A prior is whatever `build` takes, like `pm.Beta.dist(7, 2)`.

    `quantities` names the variables, Deterministics or elements, such as "theta[2]", to compare. By
    default they are the free variables; of a large model only the smallest, up to eight numbers.

    `interval` is the probability in each interval shown. `seed` is as for `integrate`.

    >>> priors = {"sceptic": pm.Beta.dist(2, 7), "believer": pm.Beta.dist(7, 2)}
    >>> bc.compare_priors(lambda p: models.bernoulli([1, 0, 1], prior=p), priors).distance > 0.8
    True
    """
    if not isinstance(priors, Mapping) or len(priors) < 2:
        raise InputError(f"priors is {priors!r}, but must be a dict of two or more priors by label")
    if not callable(build):
        raise InputError("build must be a function from a prior to a pm.Model")
    probability, results = float(probabilities(interval, "interval")), dict[str, PriorResult]()
    densities = {str(label): Density(build(prior)) for label, prior in priors.items()}
    _require_same_data(densities)
    chosen = choose(densities, quantities)
    for label, density in densities.items():
        try:
            posterior = integrate_density(density, seed=seed)
        except (ImproperPosterior, NotConverged) as error:
            raise type(error)(f"under the prior {label}, {error}") from None
        baseline = next(iter(results.values()), None)
        first = (baseline.posterior, next(iter(chosen.values()))) if baseline else None
        note = why_no_evidence(density, seed)
        evidence = None if note else posterior.log_evidence
        against = baseline.log_evidence if baseline else evidence
        results[label] = PriorResult(
            posterior,
            estimates((posterior, chosen[label]), first, probability),
            evidence,
            None if evidence is None or against is None else evidence - against,
            *conflict(density, posterior, stream(seed, "conflict")),
            note,
            density.likelihood_caveat,
            [name for name in density.shapes if quantities is None and name not in chosen[label]],
        )
    return PriorComparison(results, probability)


def _require_same_data(densities: dict[str, Density]) -> None:
    (baseline, first), *others = densities.items()
    for label, density in others:
        pairs = zip(first.data.values(), density.data.values(), strict=False)
        if len(first.data) != len(density.data) or not all(np.array_equal(*p) for p in pairs):
            raise InputError(f"the models for {baseline} and {label} observe different data")


def _round(value: float | None) -> float | None:
    return None if value is None else round(value, 3) + 0.0


def _agreement(result: PriorResult) -> str | None:
    if result.conflict_p_value is None:
        return None
    return f"{'CONFLICT' if result.conflict else 'compatible'} (p = {result.conflict_p_value:.2g})"
