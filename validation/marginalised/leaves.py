"""Unobserved variables with no data below them, such as posterior predictives and missing data.

Their densities have mass one, so they drop out, and are drawn forward from their parents.
"""

from collections.abc import Callable, Sequence

import numpy as np

from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NotConverged
from bayescheck.validation import points
from bayescheck.validation.marginalised.block import Block, NotRemovable
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.factors import FactorGraph, Factors, forward_draws


def leaves(graph: FactorGraph, candidates: Sequence[str]) -> list[str]:
    found: list[str] = []
    for name in reversed(graph.names):  # children come after their parents
        below = graph.readers[name] - {name}
        if name in candidates and below <= set(found) and graph.has_mass_one(name):
            found.append(name)
    return found[::-1]


class LeafBlock(Block):
    how = "dropped, with no data below"
    size = 0

    def __init__(
        self, whole: Density, names: Sequence[str], terms: Sequence[str], trials: Point
    ) -> None:
        super().__init__(whole, names, terms, trials)
        self._forward: dict[str, Callable[[Point, np.random.Generator], Floats]] = {}
        values = Factors(whole, [*whole.shapes], whole.term_names).terms(trials)
        others = np.isfinite([v for name, v in values.items() if name not in terms]).all(axis=0)
        for name in self.names:
            for row in np.flatnonzero(others & ~np.isfinite(values[name])):
                if np.isnan(self._drawn(name, points.take(trials, [row]), 0)).any():
                    raise NotRemovable(f"{name} can have invalid parameters, which bounds the rest")

    def _drawn(self, name: str, point: Point, rng: np.random.Generator | int) -> Floats:
        if name not in self._forward:
            self._forward[name] = forward_draws(self.whole, name)
        return self._forward[name](point, np.random.default_rng(rng))

    def log_mass(self, point: Point) -> Floats:
        return np.zeros(points.count(point))

    rounding = log_mass

    def draw(self, point: Point, rng: np.random.Generator) -> Point:
        drawn: Point = {}
        for name in self.names:
            drawn[name] = self._drawn(name, point | drawn, rng)
            if np.isnan(drawn[name]).any():
                raise NotConverged(
                    f"{name} cannot be drawn: its parameters are invalid or too large"
                )
        return drawn

    def laws(self, point: Point, names: Sequence[str]) -> dict[str, Marginal]:
        """None of its own: `structure` knows the blocks that they follow from."""
        return {}
