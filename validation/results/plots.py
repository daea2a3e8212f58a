"""The one look of every figure."""

from io import BytesIO
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, GREY = "#CC79A7", "#56B4E9", "#666666"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, GREY)


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Show in a notebook although pyplot, which would keep the figure alive, never saw it."""
        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def canvas(rows: int = 1, columns: int = 1, **subplots: Any) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row."""
    width = 6.4 if columns == 1 else 3.7 * columns
    figure = _Figure(figsize=(width, 0.6 + 3.0 * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **subplots).flat)
    for ax in axes:
        ax.set_prop_cycle(color=PALETTE)
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes
