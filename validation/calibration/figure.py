"""ECDF plots of the ranks, drawn by ArviZ within the bands that gave the verdict."""

from collections.abc import Mapping
from typing import Any

import arviz as az
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.calibration.uniformity import LEVELS, Bands
from bayescheck.validation.results.plots import BLUE, GREY, VERMILION, canvas
from bayescheck.validation.results.verdict import Finding, Verdict

_MOST_PLOTTED = 12
_HIDDEN = ("title", "xlabel", "ylabel", "suspicious_points", "p_value_text")


@quiet()
def plot_ranks(
    ranks: dict[str, Floats], findings: Mapping[str, Finding[str]], bands: Bands
) -> Figure:
    """A column for each quantity: its ranks above, the coverage of central intervals below."""
    if not 1 <= len(ranks) <= _MOST_PLOTTED:
        raise InputError(
            f"{len(ranks)} quantities were named, but a plot takes 1 to {_MOST_PLOTTED}"
        )
    figure, axes = canvas(2, len(ranks), sharex=True, sharey="row")
    least, most = (limit[: len(LEVELS)] / bands.ranks - LEVELS for limit in bands.limits)
    for (label, column), top, bottom in zip(ranks.items(), axes, axes[len(ranks) :], strict=False):
        colour = VERMILION if findings[label].verdict == Verdict.DISAGREES else BLUE
        for ax, coverage in ((top, False), (bottom, True)):
            ax.fill_between(LEVELS, least, most, color=GREY, alpha=0.2, linewidth=0)
            _draw_ecdf(ax, column, coverage, colour)
        top.set_title(label, parse_math=False)
        top.set_xlabel("rank of the truth")
        bottom.set_xlabel("probability of the central interval")
    for row in (axes[: len(ranks)], axes[len(ranks) :]):
        reach = 1.08 * max(abs(ax.dataLim.intervaly).max() for ax in row)
        row[0].set_ylim(-reach, reach)
    axes[0].set_ylabel("ECDF − uniform")
    axes[len(ranks)].set_ylabel("coverage − probability")
    return figure


def _draw_ecdf(ax: Any, ranks: Floats, coverage: bool, colour: str) -> None:
    data = xr.Dataset({"rank": ("simulation", ranks.astype(float))})
    targets = xr.Dataset({"figure": np.array(ax.figure, object), "plot": np.array(ax, object)})
    az.plot_ecdf_pit(
        xr.DataTree.from_dict({"prior_sbc": data}),
        sample_dims=["simulation"],
        coverage=coverage,
        plot_collection=az.PlotCollection(data, xr.DataTree(targets), backend="matplotlib"),
        visuals={"ecdf_lines": {"color": colour}, **dict.fromkeys(_HIDDEN, False)},
    )
    ax.set_xticks(ticks := np.linspace(0, 1, 5), [f"{tick:g}" for tick in ticks])
