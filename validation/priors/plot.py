"""The figure of a comparison of priors."""

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from bayescheck.validation.results.display import cell
from bayescheck.validation.results.plots import PALETTE, canvas

if TYPE_CHECKING:
    from bayescheck.validation.priors.comparison import PriorComparison


def plot(comparison: "PriorComparison") -> Figure:
    names = comparison.names[:6]
    figure, axes = canvas(1 + (len(names) > 3), min(len(names), 3))
    lines = {}
    for ax, name in zip(axes, names, strict=False):
        for colour, (label, result) in zip(cycle(PALETTE), comparison.results.items()):
            if law := result.posterior.rows.get(name):
                x = np.unique(law.ppf(np.linspace(0.001, 0.999, 400)))
                if not law.discrete:
                    x = np.union1d(x, np.linspace(x[0], x[-1], 100))
                style = ("--" if result.conflict else "-") + "o" * law.discrete
                shown = cell(label) + " (in conflict)" * result.conflict
                (lines[shown],) = ax.plot(x, np.exp(law.logpdf(x)), style, color=colour)
        ax.set_xlabel(cell(name), parse_math=False)
        ax.set_ylim(bottom=0)
    for ax in axes[len(names) :]:
        ax.set_visible(False)
    axes[0].set_ylabel("Posterior density")
    legend = figure.legend(
        lines.values(), lines, loc="outside upper center", ncols=2, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
