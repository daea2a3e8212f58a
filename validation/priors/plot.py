"""The figure of a comparison of priors."""

from collections.abc import Collection, Mapping
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from bayescheck.analytic.posterior import Marginal
from bayescheck.validation.results.display import cell
from bayescheck.validation.results.plots import PALETTE, canvas

_COLUMNS, _MOST_PANELS = 3, 6


def plot(marginals: Mapping[str, Mapping[str, Marginal]], in_conflict: Collection[str]) -> Figure:
    """`marginals` is by the label of a prior, and then by the name of a number."""
    names = [*dict.fromkeys(name for own in marginals.values() for name in own)][:_MOST_PANELS]
    figure, axes = canvas(2 if len(names) > _COLUMNS else 1, min(len(names), _COLUMNS))
    lines = {}
    for ax, name in zip(axes, names, strict=False):
        for colour, (label, own) in zip(cycle(PALETTE), marginals.items()):
            if law := own.get(name):
                x = np.unique(law.ppf(np.linspace(0.001, 0.999, 400)))
                if not law.discrete:
                    x = np.union1d(x, np.linspace(x[0], x[-1], 100))
                dashes, note = ("--", " (in conflict)") if label in in_conflict else ("-", "")
                style = f"{dashes}o" if law.discrete else dashes
                (line,) = ax.plot(x, np.exp(law.logpdf(x)), style, color=colour)
                lines[cell(label) + note] = line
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
