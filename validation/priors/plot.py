"""The figure of a comparison of priors."""

from collections.abc import Collection, Mapping
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.validation.results.display import cell
from bayescheck.validation.results.plots import PALETTE, canvas

_COLUMNS, MOST_PANELS = 3, 6


def plot(marginals: Mapping[str, Mapping[str, Marginal]], in_conflict: Collection[str]) -> Figure:
    """`marginals` is by the label of a prior, and then by the name of a number."""
    names = [*dict.fromkeys(name for own in marginals.values() for name in own)][:MOST_PANELS]
    figure, axes = canvas(2 if len(names) > _COLUMNS else 1, min(len(names), _COLUMNS))
    lines = {}
    for ax, name in zip(axes, names, strict=False):
        for colour, (label, own) in zip(cycle(PALETTE), marginals.items()):
            if law := own.get(name):
                x = _grid(law)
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


def _grid(law: Marginal) -> Floats:
    """Even steps between a few quantiles. A heavy tail is cut short, or it would hide the rest."""
    knots = law.ppf([0.001, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 0.999])
    reach = (knots[-2] - knots[1]) / 4 + law.discrete
    knots = knots.clip(knots[1] - reach, knots[-2] + reach)
    x = np.linspace(knots[:-1], knots[1:], 25)
    return np.unique(x.round() if law.discrete else x)
