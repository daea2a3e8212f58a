"""The table of an integral's marginals, and notes on what it cannot show."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from bayescheck.analytic.distributions.numerical import element_of
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.validation.points import Shapes
from bayescheck.validation.quadrature.averaged import Averaged
from bayescheck.validation.quadrature.marginal import PanelMarginal
from bayescheck.validation.quadrature.posterior import MomentsOnly
from bayescheck.validation.results.display import Block, Table
from bayescheck.validation.results.labels import Coords
from bayescheck.validation.results.wording import listed

_COLUMNS = "mean", "sd", "2.5%", "median", "97.5%"
_MOST_ELEMENTS = 30  # of one variable, for it to be printed


@dataclass(frozen=True)
class Summary:
    coords: Coords
    shapes: Shapes
    marginal: Callable[[str], Marginal]

    def rows(self) -> dict[str, dict[str, float]]:
        numbers = (row for name in self.shapes for row in self._numbers(name))
        rows = (dict(zip(_COLUMNS, row, strict=True)) for row in numbers)
        return dict(zip(self.coords.rows(self.shapes), rows, strict=True))

    def _elements(self, name: str) -> list[Marginal]:
        return [element_of(self.marginal(name), index) for index in np.ndindex(self.shapes[name])]

    def _numbers(self, name: str) -> Floats:
        law = self.marginal(name)
        if isinstance(law, Averaged):
            quantiles = law.central.T
        else:
            quantiles = np.array([*map(_central, self._elements(name))])
        return np.column_stack([np.ravel(law.mean()), np.ravel(law.sd()), quantiles])

    def blocks(self, error: float) -> Iterator[Block]:
        """`error` is the one that will be printed below."""
        shapes = {n: shape for n, shape in self.shapes.items() if prod(shape) <= _MOST_ELEMENTS}
        rows = Summary(self.coords, shapes, self.marginal).rows()
        if rows:
            yield Table(["", *_COLUMNS], [[name, *row.values()] for name, row in rows.items()])
        if long := [f"{n} ({prod(s):,})" for n, s in self.shapes.items() if n not in shapes]:
            yield f"Too long to print: {listed(long)}. Use posterior[name]."
        elements = (law for name in shapes for law in self._elements(name))
        for (label, row), law in zip(rows.items(), elements, strict=True):
            if not np.isfinite(row["sd"]):
                yield _why_no_moment(label, "sd" if np.isfinite(row["mean"]) else "mean", law)
        laws = {n: law for n in shapes if isinstance(law := self.marginal(n), Averaged)}
        for what, errors in {
            "Means and sds": {n: law.error for n, law in laws.items()},
            "Quantiles": {n: law.quantile_error for n, law in laws.items()},
        }.items():
            if worse := {name: own for name, own in errors.items() if own > 2 * error}:
                yield f"{what} of {listed([*worse])} are good to {max(worse.values()):.1e} sd."


def _central(law: Marginal) -> Floats:
    return np.full(3, np.nan) if isinstance(law, MomentsOnly) else law.ppf([0.025, 0.5, 0.975])


def _why_no_moment(label: str, moment: str, law: Marginal) -> str:
    if not isinstance(law, PanelMarginal):
        return f"The {moment} of {label} is infinite, undefined, or too far out in a tail to find."
    state = "does not exist" if np.isnan(law.mean()) else "is infinite"
    return (
        f"The {moment} of {label} {state}: its density falls only as the power "
        f"−{law.tail_power:.2g}, and must fall faster than −{2 if moment == 'mean' else 3}. "
        "Its quantiles stand."
    )
