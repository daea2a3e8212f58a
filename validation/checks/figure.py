"""The figure of a report."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.validation import points
from bayescheck.validation.compare.residuals import Residuals
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.reference.draws import Draws
from bayescheck.validation.results.plots import BLUE, GREEN, SKY, VERMILION, canvas
from bayescheck.validation.results.verdict import Verdict
from bayescheck.validation.witnesses.summaries import has_quantiles

_MOST_PANELS = 6


@dataclass(frozen=True)
class Marginals:
    """What is drawn for each variable."""

    exact: Mapping[str, Marginal]
    claimed: Mapping[str, Marginal]
    exact_mode: Point
    map: Point
    draws: Draws | None


def plot(verdict: Verdict, bulk: Bulk, marginals: Marginals, found: Residuals | None) -> Figure:
    shapes = bulk.density.shapes
    parted = found is not None and verdict is Verdict.DISAGREES and len(found.excess) > 0
    elements = [(name, index) for name, shape in shapes.items() for index in np.ndindex(shape)]
    labels = dict(zip(elements, bulk.density.labels, strict=True))
    elements = sorted(elements, key=lambda element: element[1])[: _MOST_PANELS - parted]
    panels = len(elements) + parted
    figure, axes = canvas(ceil(panels / 3), min(panels, 3))
    for ax, (name, index) in zip(axes, elements, strict=False):
        _marginal(ax, bulk, marginals, name, index)
        ax.set_xlabel(labels[name, index], parse_math=False)
    if found and parted:
        _parting(axes[panels - 1], found, bulk.density)
    for ax in axes[panels:]:
        ax.remove()
    handles = {line.get_label(): line for ax in axes for line in ax.get_legend_handles_labels()[0]}
    figure.legend(handles=[*handles.values()], loc="outside lower center", ncols=5, frameon=False)
    figure.suptitle(f"Verdict: {verdict}")
    return figure


def _marginal(ax: Axes, bulk: Bulk, shown: Marginals, name: str, index: tuple[int, ...]) -> None:
    shape, draws = bulk.density.shapes[name], shown.draws
    column: Any = (slice(None), *index)
    sides: list[tuple[Marginal | None, dict[str, Any]]] = [
        (shown.exact.get(name), {"label": "exact", "color": BLUE}),
        (shown.claimed.get(name), {"label": "claimed", "color": VERMILION, "linestyle": "--"}),
    ]
    curves = [(law, style) for law, style in sides if law and has_quantiles(law)]
    values = (draws.point if draws else bulk.typical)[name][column].astype(float)
    ends = [*np.nanquantile(values, [0.003, 0.99])]
    intervals = (law.interval(0.98) for law, _ in curves)
    ends += [np.resize(end, shape)[index] for interval in intervals for end in interval]
    lower, upper = min(ends), max(ends)
    if lower == upper:  # as on a correlation matrix's diagonal
        lower, upper = lower - 1, upper + 1
    discrete = name in bulk.density.discrete
    if discrete:
        x = np.unique(np.linspace(lower, upper, 400).round())
        bins = np.arange(lower - 0.5, upper + 1.5)
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    else:
        margin = (upper - lower) / 12
        x = np.linspace(lower - margin, upper + margin, 400)
        first, last = np.clip([values.min(), values.max()], x[0], x[-1])
        bins = np.linspace(first, last, 41) if first < last else x[::10]
    if draws:
        weights = np.full(len(values), 1 / len(values) / (bins[1] - bins[0]))
        ax.hist(values, bins.tolist(), weights=weights, color=SKY, alpha=0.5, label="PyMC's draws")
    grid = np.multiply.outer(x, np.ones(shape))
    for law, style in curves:
        marks: dict[str, Any] = {"marker": "o", "linestyle": ""} if discrete else {}
        ax.plot(x, np.exp(law.logpdf(grid)[column]), **style | marks)
    title = "exact mode" if shape == () and len(bulk.density.shapes) == 1 else "exact joint mode"
    if name in (mode := shown.exact_mode):
        ax.axvline(np.resize(mode[name], shape)[index], color=GREEN, lw=2.5, label=title)
    if shown.map:
        ax.axvline(shown.map[name][index], color="black", linestyle=":", label="find_MAP")
    ax.set(ylabel="probability" if discrete else "density", ylim=(0, None))


def _parting(ax: Axes, found: Residuals, density: LogDensity) -> None:
    """The residual against the element that best explains it."""
    shown = found.in_bulk if (found.error > found.tolerance)[found.in_bulk].any() else ...
    x, excess = points.flatten(found.point, density.shapes)[shown], found.excess[shown]
    roughness = [np.abs(np.diff(excess[np.argsort(column)])).sum() for column in x.T]
    best = int(np.argmin(roughness))
    ax.axhline(0, color=BLUE, lw=1)
    ax.plot(x[:, best], -excess, ".", color=VERMILION, markersize=4)
    ax.set_xlabel(density.labels[best], parse_math=False)
    ax.set_ylabel("log claim − log model (centred)")
