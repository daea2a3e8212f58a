"""What `check(model, draws=...)` returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.analytic.posterior import Posterior
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.results.display import Block, Heading, Result, Table, cell, plain
from bayescheck.validation.results.verdict import Verdict
from bayescheck.validation.results.wording import apart, brief
from bayescheck.validation.witnesses.scores import Ranks

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

_MOST_ROWS, _MOST_PANELS = 12, 6
_COLUMNS = {
    "mean": "mean",
    "exact_mean": "exact mean",
    "sd": "sd",
    "exact_sd": "exact sd",
    "ess": "ESS",
    "z": "standard errors off",
}


@dataclass(frozen=True)
class Quantity:
    """One number: the `ranks` of the user's draws, those of `exact` draws, and its moments."""

    ranks: Ranks
    exact: Ranks
    mean: float
    sd: float

    @property
    def ess(self) -> float:
        return float(1 / self.ranks.variances.max())

    @property
    def z(self) -> float:
        return max(score.z for score in self.ranks.scores(""))

    @property
    def kurtosis(self) -> float:
        """NaN for a constant."""
        x = self.exact.values
        varies = 0 < self.sd < np.inf and np.ptp(self.exact.lower) > 0
        return float(np.mean(((x - x.mean()) / x.std()) ** 4)) if varies else np.nan

    @property
    def shift(self) -> float:
        """The larger error of the draws' mean and sd, in sds."""
        x = self.ranks.values
        return float(max(abs(x.mean() - self.mean), abs(x.std() - self.sd)) / self.sd)

    def contrast(self) -> str:
        """The mean and sd against the exact ones, or the quartiles if tails rule the moments."""
        x = self.ranks.values
        if not self.kurtosis < np.inf:
            own, exact = (np.quantile(v, [0.25, 0.5, 0.75]) for v in (x, self.exact.values))
            return f"its quartiles are {cell(own, 4)}, and the posterior's {cell(exact, 4)}"
        means, sds = apart(x.mean(), self.mean), apart(x.std(), self.sd)
        return (
            f"its mean is {means[0]} for {means[1]} ({(x.mean() - self.mean) / self.sd:+.2f} sd), "
            f"and its sd {sds[0]} for {sds[1]} ({x.std() / self.sd - 1:+.0%})"
        )


@dataclass(frozen=True, repr=False, eq=False)
class DrawsReport(Result):
    """The verdict on a user's draws, against the `exact` posterior.

    `resolution` is the shift of a number, in posterior sds, that would have been caught nine times
    in ten. `summary` sets each number's mean and sd beside the exact ones.
    """

    verdict: Verdict
    reason: str
    resolution: float = np.inf
    quantities: Mapping[str, Quantity] = field(default_factory=dict)
    exact: Posterior | None = None
    notes: Sequence[str] = ()

    @property
    def summary(self) -> "DataFrame":
        import pandas as pd

        rows = {
            label: [q.ranks.values.mean(), q.mean, q.ranks.values.std(), q.sd, q.ess, q.z]
            for label, q in self.quantities.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index", columns=[*_COLUMNS])

    def _worst(self, most: int) -> "DataFrame":
        """Those furthest off, in the model's order."""
        table = self.summary
        return table[table["z"].rank(method="first", ascending=False) <= most]

    def blocks(self) -> Iterator[Block]:
        yield Heading(self.reason, self.verdict)
        if self.quantities:
            rows = [
                [label, *moments, round(ess), round(z, 1)]
                for label, *moments, ess, z in self._worst(_MOST_ROWS).itertuples()
            ]
            yield Table(["", *_COLUMNS.values()], rows)
        if (more := len(self.quantities) - _MOST_ROWS) > 0:
            yield f"These are the furthest off; {more:,} more rows are in .summary."
        if self.verdict is Verdict.DISAGREES:
            yield (
                "The sampler has another target, or mixes more slowly than its draws show. "
                f"They see errors from {brief(self.resolution)} sds."
            )
        yield from self.notes

    def to_dict(self) -> dict[str, Any]:
        found = {"verdict": self.verdict, "reason": self.reason, "resolution": self.resolution}
        return plain(found | {"summary": self.summary.to_dict("index"), "notes": [*self.notes]})

    @quiet()
    def plot(self) -> "Figure":
        """Histograms of the numbers that are furthest off, beside those of exact draws."""
        from bayescheck.validation.results.plots import BLUE, SKY, canvas

        labels = self._worst(_MOST_PANELS).index
        figure, axes = canvas(max(ceil(len(labels) / 3), 1), min(max(len(labels), 1), 3))
        for ax, label in zip(axes, labels, strict=False):
            quantity = self.quantities[label]
            own, exact = quantity.ranks.values.ravel(), quantity.exact.values.ravel()
            ends = np.quantile(own, [0.005, 0.99]), np.quantile(exact, [0.005, 0.99])
            bins = np.histogram_bin_edges(ends, 40)
            if (exact % 1 == 0).all():
                bins = np.unique(bins.round()) - 0.5
                bins = np.append(bins, bins[-1] + 1)
            heights = [np.histogram(x, bins)[0] / len(x) / np.diff(bins) for x in (own, exact)]
            ax.stairs(heights[0], bins, fill=True, color=SKY, alpha=0.5, label="your draws")
            ax.stairs(heights[1], bins, color=BLUE, lw=1.5, label="exact draws")
            ax.set_xlabel(cell(label), parse_math=False)
        for ax in axes[len(labels) :]:
            ax.remove()
        handles = axes[0].get_legend_handles_labels()[0]
        figure.legend(handles=handles, loc="outside lower center", ncols=2, frameon=False)
        figure.suptitle(f"Verdict: {self.verdict}")
        return figure
