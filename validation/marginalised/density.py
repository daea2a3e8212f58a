"""The log density of the variables that remain when some blocks are integrated out."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.marginalised.block import NEAR, Block, NotRemovable
from bayescheck.validation.marginalised.leaves import LeafBlock
from bayescheck.validation.marginalised.monotone import is_monotone, transformed
from bayescheck.validation.marginalised.scalars import ScalarBlock
from bayescheck.validation.marginalised.sparsity import parts
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.factors import Factors

_DEEPEST = 400  # nats

# A block that knows the joint law of some removed variables, of which one at least is a leaf
type BlockFinder = Callable[[Density, Collection[str]], Block | None]


class Marginalised(LogDensity):
    """`whole` without the variables of `blocks`, which are independent given the rest.

    If nothing remains, `{}` is the one point. A point may also hold removed variables: their values
    are ignored, but they give its number of rows.
    """

    def __init__(self, whole: Density, blocks: Sequence[Block], for_leaves: BlockFinder) -> None:
        self.whole, self.blocks, self._for_leaves = whole, blocks, for_leaves
        self._knowing: dict[frozenset[str], Block | None] = {}
        gone = {name for block in blocks for name in block.names}
        self.removed = tuple(name for name in whole.shapes if name in gone)
        self.shapes = {name: shape for name, shape in whole.shapes.items() if name not in gone}
        self.start = self._remaining(whole.start)
        self.discrete, self.simplices, self.point_masses = (
            tuple(name for name in names if name not in gone)
            for names in (whole.discrete, whole.simplices, whole.point_masses)
        )
        self.data, self.coords, self.has_potentials = whole.data, whole.coords, whole.has_potentials
        absorbed = {term for block in blocks for term in block.terms}
        untouched = [term for term in whole.term_names if term not in absorbed]
        self._rest = Factors(whole, [*self.shapes], untouched)
        self._rest_size = sum(v.size for v in self._rest.terms(whole.start, False).values())
        states = [name for name in whole.discrete for _ in range(whole.sizes[name])]
        self._in_z, self._in_state = (
            np.array([name not in gone for name in names], bool)
            for names in (whole.coordinates, states)
        )

    @property
    def method(self) -> str:
        """A phrase, which is empty if nothing was removed."""
        return "; ".join(f"{', '.join(points.abridged(b.names, 4))} {b.how}" for b in self.blocks)

    @property
    def error(self) -> float:
        """A bound on the error of `logp` from inner quadratures and cut sums."""
        return sum(block.error for block in self.blocks)

    # The removed variables, given the rest

    @quiet()
    def conditionals(
        self, point: Point, names: Collection[str] | None = None
    ) -> dict[str, Marginal]:
        """Each element's law given each row of `point`, along a leading axis.

        It has the removed variables, and the Deterministics of them whose law follows exactly.
        A large Deterministic is dear, so `names` can say which are wanted.
        """
        point, laws = self._filled(point), dict[str, Marginal]()
        wanted = defaultdict[Block, list[str]](list)
        for name in [*self.removed, *self.whole.deterministics]:
            if (names is None or name in names) and (block := self._block_that_knows(name)):
                wanted[block].append(name)
        for block, own in wanted.items():
            outer = {n: f for n in own if n not in self.removed and (f := block.through(n))}
            laws |= block.laws(point, [name for name in own if name not in outer])
            for name, (inner, function) in outer.items():
                near = block.laws(block.near, [inner])[inner]
                if is_monotone(transformed(near, function, block.near)):
                    laws[name] = transformed(block.laws(point, [inner])[inner], function, point)
        return laws

    def _block_that_knows(self, name: str) -> Block | None:
        expression = self.whole.deterministics.get(name)
        of = frozenset([name] if expression is None else self.whole.parents([expression]))
        if (of := of.intersection(self.removed)) not in self._knowing:
            blocks = [block for block in self.blocks if of.intersection(block.names)]
            if any(isinstance(block, LeafBlock) for block in blocks):
                self._knowing[of] = self._for_leaves(self.whole, of)
            else:
                self._knowing[of] = blocks[0] if len(blocks) == 1 else None
        return self._knowing[of]

    @quiet()
    def completed(self, point: Point, rng: np.random.Generator) -> Point:
        """Each row of `point` with a joint draw of the removed variables."""
        point = self._filled(point)
        for block in self.blocks:
            point |= block.draw(point, rng)
        return self.whole.typed(point)

    # As a log density

    @quiet()
    def terms(self, point: Mapping[str, ArrayLike], summed: bool = True) -> dict[str, Floats]:
        """A block's integral goes by the name of some data that it explains."""
        return points.join(self._terms(part, summed, self._floor) for part in self._parts(point))

    def _parts(self, point: Mapping[str, ArrayLike]) -> Iterator[Point]:
        return parts(self._filled(point), self.size / 16 + self.whole.dimension / 4)

    @cached_property
    def _floor(self) -> float:
        """A log density so far below some other that an inner quadrature need not be refined."""
        if not any(isinstance(block, ScalarBlock) for block in self.blocks):
            return -np.inf
        totals = sum(self._terms(self.blocks[0].near, True, -np.inf).values(), np.zeros(NEAR))
        return float(totals.max(initial=-np.inf, where=np.isfinite(totals))) - _DEEPEST

    def _terms(self, filled: Point, summed: bool, floor: float) -> dict[str, Floats]:
        terms, zeros = self._rest.terms(filled, summed), np.zeros(points.count(filled))
        for block in sorted(self.blocks, key=lambda block: isinstance(block, ScalarBlock)):
            explained = [name for name in block.terms if name in self.data] or block.names[:1]
            terms |= dict.fromkeys(explained, zeros)
            if len(zeros) and isinstance(block, ScalarBlock):  # last, so all the others are known
                others = sum(t.reshape(len(t), -1).sum(axis=1) for t in terms.values())
                terms[explained[0]] = block.log_mass(filled, floor - others)
            elif len(zeros):
                terms[explained[0]] = block.log_mass(filled)
        return terms

    @quiet()
    def _total(self, point: Mapping[str, ArrayLike]) -> Floats:
        terms = np.array([*self.terms(point).values()])
        return np.where((terms == -np.inf).any(axis=0), -np.inf, terms.sum(axis=0))

    def logp(self, point: Mapping[str, ArrayLike]) -> Floats:
        outside = np.isnan(self.unconstrain(point)[0]).any(axis=1)
        return np.where(outside, -np.inf, self._total(point))

    @quiet()
    def logp_at(self, z: Floats, state: ArrayLike = (), jacobian: bool = True) -> Floats:
        point, log_jacobian = self._rest.constrain(z, state)
        total = self._total(self._filled(point, len(z)))
        return np.fmax(total + log_jacobian if jacobian else total, -np.inf)

    @quiet()
    def rounding(self, point: Mapping[str, ArrayLike]) -> Floats:
        """It is infinite where an inner quadrature was left rough."""
        filled = self._filled(point)
        result, rows = np.full(points.count(filled), np.inf), np.arange(points.count(filled))
        if self._floor > -np.inf:
            rows = rows[self._total(filled) > self._floor]
        if len(rows):
            filled = points.take(filled, rows)
            result[rows] = sum(
                (b.rounding(filled) for b in self.blocks), self._rest.rounding(filled)
            )
        return np.where(np.isnan(result), np.inf, result)

    def prior_points(self, count: int, rng: np.random.Generator) -> Point:
        return self._remaining(self.whole.prior_points(count, rng))

    def unconstrain(self, point: Mapping[str, ArrayLike]) -> tuple[Floats, Floats]:
        pairs = map(self.whole.unconstrain, self._parts(point))
        z, state = zip(*((z[:, self._in_z], s[:, self._in_state]) for z, s in pairs), strict=True)
        return np.vstack(z), np.vstack(state)

    def constrain(self, z: Floats, state: ArrayLike = ()) -> Point:
        return self._rest.constrain(z, state)[0]

    def log_jacobian(self, z: Floats, state: ArrayLike = ()) -> Floats:
        return self._rest.constrain(z, state)[1]

    @quiet()
    def with_data(self, data: Mapping[str, ArrayLike]) -> Self:
        twin = copy(self)
        twin._knowing = {}
        for stale in ("_floor", "size"):
            vars(twin).pop(stale, None)
        twin.whole = self.whole.with_data(data)
        twin.data, twin._rest = twin.whole.data, self._rest.with_data_of(twin.whole)
        try:
            twin.blocks = [block.with_whole(twin.whole) for block in self.blocks]
        except NotRemovable as reason:
            names = ", ".join(points.abridged(self.removed, 4))
            raise InputError(f"{names} cannot be integrated out on these data: {reason}") from None
        return twin

    def component_centres(self, point: Point) -> Floats:
        return self.whole.component_centres(self._filled(point))

    @property
    def caveat(self) -> str:  # type: ignore[override]
        return self.whole.caveat

    @property
    def has_flat_prior(self) -> bool:  # type: ignore[override]
        return self.whole.has_flat_prior

    @property
    def numbers(self) -> list[Floats]:
        return self.whole.numbers

    @property
    def sizes(self) -> Mapping[str, int]:
        return {name: self.whole.sizes[name] for name in self.shapes}

    @property
    def state_bounds(self) -> Floats:
        return self.whole.state_bounds[:, self._in_state]

    @cached_property
    def size(self) -> int:
        return max(1, self._rest_size + sum(block.size for block in self.blocks))

    def _remaining(self, point: Point) -> Point:
        return {name: point[name] for name in self.shapes}

    def _filled(self, point: Mapping[str, ArrayLike], count: int = 1) -> Point:
        """A point of the whole model, with the removed variables at their starts."""
        count = next((len(np.asarray(values)) for values in point.values()), count)
        return {
            name: np.asarray(point[name], start.dtype)
            if name in self.shapes
            else np.broadcast_to(start, (count, *start.shape[1:]))
            for name, start in self.whole.start.items()
        }
