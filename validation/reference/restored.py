"""The marginals that an integral leaves out: of removed variables, and of Deterministics.

A law that is known given each node is averaged over the nodes. Anything else is read from a cloud
of Sobol points, each completed with a draw of the removed variables, and has its own, larger error.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from math import prod

import numpy as np

from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.errors import InputError, NotConverged
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import costs
from bayescheck.validation.claims.deterministics import Deterministic
from bayescheck.validation.importance.posterior import Sampled
from bayescheck.validation.importance.sampling import REPLICATES, importance_sample
from bayescheck.validation.marginalised.density import Marginalised
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.elements import Elements
from bayescheck.validation.model.smoothness import is_random, is_smooth
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.quadrature.averaged import Averaged, Mixed, Weighted
from bayescheck.validation.quadrature.integrate import MOST_INTEGRATED
from bayescheck.validation.quadrature.integrated import Integrated
from bayescheck.validation.quadrature.nodes import Moments, Nodes, moments
from bayescheck.validation.reference.changed import Changed
from bayescheck.validation.reference.collapsed import Collapsed, named

_ELEMENTS_AT_ONCE = 2**20
_FEWEST, _MOST = 2**12, 2**17  # points in the cloud

type Pieces = list[tuple[slice, Mapping[str, Marginal]]]


class Restored:
    """`rest` is the integral over what is left of the density of `whole`.

    Any `nested` integral is over all of it.
    """

    def __init__(
        self, whole: Bulk, rest: Integrated, nested: Callable[[], Integrated] | None
    ) -> None:
        self._whole, self._rest, self._nested, self._density = whole, rest, nested, whole.density
        left = rest.density
        removed = len(left.shapes) < len(whole.density.shapes)
        self.marginalised = left if removed and isinstance(left, Marginalised) else None
        self._size = sum(map(prod, whole.density.shapes.values()))
        self._laws: dict[str, Marginal] = {}

    @cached_property
    def elements(self) -> Elements | None:
        """None for a density that is not PyMC's."""
        density = self._density
        return Elements(named(density)) if isinstance(density, Density | Collapsed) else None

    @cached_property
    def deterministics(self) -> dict[str, tuple[int, ...]]:
        """Their shapes."""
        if not (elements := self.elements):
            return {}
        pairs = elements.density.deterministics.items()
        return {n: elements.shapes[n] for n, x in pairs if not is_random(elements.density, x)}

    def values(self, names: list[str], point: Point) -> Point:
        return self.elements.values(point, names) if self.elements else {}

    def completed(self, point: Point, count: int, rng: np.random.Generator) -> Point:
        """`count` rows of the remaining variables, each with a draw of the removed ones."""
        if not self.marginalised:
            return point
        return self.marginalised.completed(self._filled(point, count), rng)

    def knows(self, name: str) -> bool:
        """Whether a free variable's law needs no cloud."""
        if name in self._rest.density.shapes:
            return name in self._rest.marginals
        return name in self._of_removed[1][0][1]

    def __getitem__(self, name: str) -> Marginal:
        if name not in self._laws:
            self._laws[name] = self._rest.marginals.get(name) or self._law(name)
        return self._laws[name]

    @quiet()
    def _law(self, name: str) -> Marginal:
        assert self.elements
        density = self.elements.density
        expression = density.deterministics.get(name)
        parents = [name] if expression is None else density.parents([expression])
        if not set(parents) <= set(self._rest.density.shapes):
            nodes, pieces = self._of_removed if expression is None else self._conditionals([name])
            if name in pieces[0][1]:
                own = [(rows, laws[name]) for rows, laws in pieces]
                return Mixed(name, nodes, own, self._nested if expression is None else None)
            if self._nested and self._density.dimension < MOST_INTEGRATED:  # finer than a cloud
                return self._with_nothing_removed[name]
            return self._changed(name, partial(self._drawn, name)) or self._drawn(name)
        if not (self._rest.exact and self._rest.density.dimension):
            nodes = self._rest.nodes(costs.STORED / (self._count(name) + self._size))
            return Weighted(name, nodes, self.values([name], self._at(nodes))[name])
        exact = (
            self._by_nodes(name) if expression is None or is_smooth(density, expression) else None
        )
        sampled = partial(self._at_sobol_points, name, exact)
        return self._changed(name, sampled, exact) or sampled()

    @cached_property
    def _with_nothing_removed(self) -> "Restored":
        assert self._nested
        return Restored(self._whole, self._nested(), None)

    def _changed(
        self, name: str, otherwise: Callable[[], Averaged], exact: Moments | None = None
    ) -> Changed | None:
        """None unless it is a monotone function of a variable that has quantiles."""
        if not (self.elements and name in self.deterministics):
            return None
        try:
            change = Deterministic(self.elements.density, name)
            self[change.free].cdf(1)
        except (InputError, NotConverged):
            return None
        free = self[change.free]
        return Changed(change, free, self._rest.nodes(), lambda: exact or otherwise().moments)

    def _by_nodes(self, name: str) -> Moments | None:
        nodes = self._rest.nodes()
        if len(nodes.z) * self._count(name) > costs.STORED:
            return None
        return moments(nodes, self.values([name], self._at(nodes))[name].reshape(len(nodes.z), -1))

    def _at_sobol_points(self, name: str, exact: Moments | None) -> Weighted:
        nodes = self._replicates(self._rows(self._count(name)))
        return Weighted(name, nodes, self.values([name], self._at(nodes))[name], exact)

    def _drawn(self, name: str) -> Weighted:
        nodes, point = self.cloud(self._rows(self._count(name)))
        return Weighted(name, nodes, self.values([name], point)[name])

    def _count(self, name: str) -> int:
        return prod({**self._density.shapes, **self.deterministics}[name])

    @cached_property
    def _of_removed(self) -> tuple[Nodes, Pieces]:
        assert self.marginalised
        return self._conditionals(
            [n for n in self._density.shapes if n in self.marginalised.removed]
        )

    def _conditionals(self, names: Sequence[str]) -> tuple[Nodes, Pieces]:
        """The nodes, and the laws given a slice of them at a time."""
        density, size = self.marginalised, sum(map(self._count, names))
        assert density
        nodes = self._rest.nodes(min(costs.STORED / size, costs.CONDITIONALS / density.size))
        used, step = np.flatnonzero(nodes.weights)[-1] + 1, max(1, _ELEMENTS_AT_ONCE // size)
        edges = np.unique([*range(0, used, step), *range(used, len(nodes.z), step), len(nodes.z)])
        return nodes, [
            (rows, density.conditionals(self._at(nodes, rows), names))
            for rows in map(slice, edges, edges[1:])
        ]

    def _at(self, nodes: Nodes, rows: slice = slice(None)) -> Point:
        z = nodes.z[rows]
        return self._filled(self._rest.density.constrain(z, nodes.state[rows]), len(z))

    def _filled(self, point: Point, count: int) -> Point:
        """With any value for each removed variable."""
        starts = self._density.start.items()
        return {n: np.broadcast_to(x, (count, *x.shape[1:])) for n, x in starts} | point

    def _rows(self, size: int) -> int:
        return costs.affordable(costs.STORED, size + self._size, _FEWEST, _MOST)

    @quiet()
    def cloud(self, most: int | None = None) -> tuple[Nodes, Point]:
        """Independent replicates of weighted points of all the free variables."""
        nodes = self._replicates(most or self._rows(0))
        point = self._rest.density.constrain(nodes.z, nodes.state)
        return nodes, self.completed(point, len(nodes.z), self._whole.rng("completion"))

    def _replicates(self, most: int) -> Nodes:
        """Of the remaining variables. Where Sobol points fail, they are independent draws."""
        if self._sampled:
            return self._sampled.nodes(most)
        rest, count = self._rest, min(most, _MOST // 4) // REPLICATES * REPLICATES
        z = state = np.empty((count, 0))
        if rest.density.shapes:
            z, state = rest.density.unconstrain(rest.draws(count, self._whole.rng("cloud")))
        return Nodes.of_replicates(z, state, np.ones(count), REPLICATES)

    @cached_property
    def _sampled(self) -> Integrated | None:
        density = self._rest.density
        if not self._rest.exact:
            return self._rest
        if density.dimension and not density.discrete:
            with suppress(NotConverged):
                bulk = Bulk(density, self._whole.seed) if self.marginalised else self._whole
                return Sampled(*importance_sample(bulk, costs.CLOUD, target=0, most=_MOST))
        return None
