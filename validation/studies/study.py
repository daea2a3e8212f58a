"""How an estimator's error behaves as the sample grows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from math import nan
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic.frozen import one_number
from bayescheck.inputs.arrays import counts, positive, require, whole_number
from bayescheck.inputs.errors import InputError
from bayescheck.validation.results.display import Block, Heading, Result, Table, plain
from bayescheck.validation.results.verdict import Finding, Verdict, worst
from bayescheck.validation.studies import judging
from bayescheck.validation.studies.measures import Measure, Row, measure
from bayescheck.validation.studies.simulation import simulate
from bayescheck.validation.tolerances import FALSE_ALARM_BUDGET, bonferroni

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Formula = Callable[[int], Any]

_LARGEST_SAMPLE = 10**7
_MOST_ESTIMATES = 10**7


@dataclass(frozen=True, repr=False)
class Study(Result):
    """One row for each sample size, the rate of convergence, and verdicts.

    `properties` says how the estimator behaves over the sizes tried, and `claims` whether each
    formula that was passed holds. A study is true only if formulas were passed and all agree.
    """

    rows: Sequence[Row]
    truth: float
    epsilon: float
    replications: int
    rate: Measure
    properties: Mapping[str, Finding[str]]
    claims: Mapping[str, Finding[str]]

    @property
    def verdict(self) -> Verdict | None:
        """The verdict on the claimed formulas, if there are any."""
        return worst(claim.verdict for claim in self.claims.values()) if self.claims else None

    def blocks(self) -> list[Block]:
        parts = "bias", "variance", "mse", "miss"
        table = [[row.n, *(_shown(getattr(row, part)) for part in parts)] for row in self.rows]
        findings = [*self.claims.values(), *self.properties.values()]
        notes = [
            f"At n = {row.n}, {row.failures} estimates were not finite."
            for row in self.rows
            if row.failures
        ]
        if not all(getattr(row, part).reliable for row in self.rows for part in parts):
            notes.append("? marks a Monte Carlo error that cannot be trusted.")
        if self.rate.reliable:
            notes.append(f"The error falls like n^−r, with r = {_shown(self.rate)}.")
        return [
            Heading(f"estimates of {self.truth:g}, {self.replications} for each n", self.verdict),
            Table(["n", "bias", "variance", "MSE", f"P(|error| > {self.epsilon:.3g})"], table),
            Table(["", "verdict", "evidence"], [[f.part, f.verdict, f.message] for f in findings]),
            *notes,
        ]

    def to_dict(self) -> dict[str, Any]:
        return plain({"verdict": self.verdict} | asdict(self))

    def plot(self) -> "Figure":
        """Bias, MSE and P(|error| > ε) against n, with bars of two Monte Carlo errors."""
        from bayescheck.validation.results.plots import GREY, canvas

        figure, axes = canvas(1, 3)
        labels = {"bias": "bias", "mse": "MSE", "miss": f"P(|error| > {self.epsilon:.3g})"}
        for ax, (part, label) in zip(axes, labels.items(), strict=True):
            found = [getattr(row, part) for row in self.rows]
            values, bars = [m.value for m in found], [2 * m.error for m in found]
            ax.errorbar([row.n for row in self.rows], values, bars, marker="o", capsize=3)
            ax.set(xlabel="sample size n", ylabel=label, xscale="log")
        axes[0].axhline(0, color=GREY, linewidth=0.8)
        if all(row.mse.value > 0 for row in self.rows):
            axes[1].set_yscale("log")
        return figure


def study_estimator(
    estimator: Callable[..., Any],
    distribution: Any,
    truth: float,
    *,
    sizes: ArrayLike = (10, 30, 100, 300, 1000),
    replications: int = 10_000,
    epsilon: float | None = None,
    bias: Formula | None = None,
    variance: Formula | None = None,
    mse: Formula | None = None,
    seed: int = 0,
    executor: Any = None,
) -> Study:
    """Simulate an estimator's bias, variance, MSE and P(|error| > ε) at each sample size.

    `estimator` maps one sample to one number. It runs on many samples at once if it takes `axis=`
    or works along the last axis. `distribution` is a SciPy distribution, or a function
    `(rng, shape)` that returns samples, one to a row. `epsilon` is by default the median |error| at
    the smallest size. `bias`, `variance` and `mse` are claimed formulas, as functions of n.
    `executor` is as for `calibrate`, and does not change the result.

    `truth` is the value estimated. `replications` samples are drawn at each of the `sizes`, from
    `seed`.

    >>> bc.study_estimator(np.var, stats.norm(), 1, sizes=[5], bias=lambda n: -1 / n).verdict
    'agrees'
    """
    truth = one_number(truth, "truth")
    replications = whole_number(replications, "replications", 100)
    chosen = _sizes(sizes, replications)
    if epsilon is not None:
        epsilon = one_number(epsilon, "epsilon", positive)
    offered = {"bias": bias, "variance": variance, "mse": mse}
    claims = {part: claim for part, claim in offered.items() if claim is not None}
    for part, claim in claims.items():
        if not callable(claim):
            raise InputError(f"{part} is {claim!r}, but must be a function of n")

    errors = simulate(estimator, distribution, truth, chosen, replications, seed, executor)
    if epsilon is None:
        distances = np.abs(errors[chosen[0]])
        usable = distances[np.isfinite(distances)]
        epsilon = float(np.median(usable)) if usable.size else 0.0
    rows = [measure(n, errors.pop(n), epsilon) for n in chosen]

    # Half of the budget is held back, as the z-scores are only approximately normal.
    tests = (len(claims) + 1) * len(rows) + 2
    z = bonferroni(tests, FALSE_ALARM_BUDGET / 2)
    properties, rate = [judging.unbiased(rows, z)], Measure(nan, nan, reliable=False)
    if smaller := [row for row in rows if 4 * row.n <= chosen[-1]]:
        ends = smaller[-1], rows[-1]
        properties += [judging.asymptotically_unbiased(*ends, z), judging.consistent(*ends, z)]
        rate = judging.rate(*ends)
    else:
        reason = "this needs two sizes, one at least four times the other"
        properties += [
            Finding(part, Verdict.INCONCLUSIVE, reason)
            for part in ("asymptotically unbiased", "consistent")
        ]
    judged = {part: judging.formula(part, claim, rows, z) for part, claim in claims.items()}
    return Study(rows, truth, epsilon, replications, rate, {f.part: f for f in properties}, judged)


def _sizes(sizes: ArrayLike, replications: int) -> list[int]:
    array = np.ravel(counts(sizes, "sizes"))
    require((array >= 1) & (array <= _LARGEST_SAMPLE), array, "sizes", "from 1 to 10 million")
    chosen = sorted(set(map(int, array)))
    if not 0 < len(chosen) * replications <= _MOST_ESTIMATES:
        raise InputError(
            f"{len(chosen)} sizes with {replications} replications each were asked for, "
            "but a study holds from 1 to 10 million estimates"
        )
    return chosen


def _shown(found: Measure) -> str:
    if np.isnan(found.value):
        return "–"
    return f"{found.value:.4g} ± {found.error:.2g}" + ("" if found.reliable else " ?")
