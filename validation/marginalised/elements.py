"""Blocks whose elements are independent given the rest, so that each has an integral of its own.

Each element of a term may then depend on only one of them, its owner. Halves of the block are
moved, by each binary digit of their places in turn: an element that follows both halves has two
owners.
"""

from collections.abc import Sequence
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.marginalised.block import DISTANCES, NEAR, Block, NotRemovable
from bayescheck.validation.marginalised.laws import Interval
from bayescheck.validation.marginalised.sparsity import Flags, Integers, chunks, summing
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.factors import Factors

_SAME = 1e-12

type Supports = dict[str, Floats]  # by variable, two rows: each element's least and greatest value


def supports(whole: Density, names: Sequence[str], trials: Point) -> Supports:
    """NaN where other variables move them. None of `names` may bound another."""
    z, state = whole.unconstrain(points.take(trials, [0, 0, 1, 1]))
    z[:, np.isin(whole.coordinates, names)] = [[-np.inf], [np.inf]] * 2
    extremes = whole.constrain(z, state)

    def ends(name: str) -> Floats:
        first, second = np.sort(extremes[name].reshape(2, 2, -1), axis=1)
        return np.where(first == second, first, np.nan)

    return {name: whole.bounds(name) if name in whole.discrete else ends(name) for name in names}


def trial_values(whole: Density, within: Supports, rng: np.random.Generator) -> Point:
    """A value of these variables for each trial point, from near their starts to far out."""

    def values(name: str, lower: Floats, upper: Floats) -> Floats:
        start = whole.start[name].ravel()
        steps = DISTANCES[:, None] * rng.uniform(-1, 1, (len(DISTANCES), len(start)))
        if name in whole.simplices:
            return softmax(steps.reshape(-1, *whole.shapes[name]), axis=-1)
        if name not in whole.discrete:
            interval = Interval(lower, upper)
            return interval.at(interval.place(start) + steps + rng.uniform(-0.1, 0.1, steps.shape))
        reach = 1 + 2 ** DISTANCES[:, None]
        lower, upper = np.maximum(lower, start - reach), np.minimum(upper, start + reach)
        share = rng.random(steps.shape)
        share[-2:] = rng.permutation([0, 1 - _SAME])[:, None]  # all at one end
        return np.floor(lower + share * (upper - lower + 1))

    return {n: values(n, *ends).reshape(-1, *whole.shapes[n]) for n, ends in within.items()}


def changed(before: dict[str, Floats], after: dict[str, Floats]) -> dict[str, Flags]:
    """Which elements of each term differ, in each row of the trial points."""
    flags = {}
    for name, values in before.items():
        a, b = (np.fmax(v.reshape(len(values), -1), -np.inf) for v in (values, after[name]))
        flags[name] = ~np.isclose(a, b, _SAME, 0)
        if a.shape[1] > 1:  # far out, one parameter that overflows voids its whole term
            flags[name][NEAR:] &= (np.isfinite(a).any(1) & np.isfinite(b).any(1))[NEAR:, None]
    return flags


def require_seen(whole: Density, moved: dict[str, Flags]) -> None:
    """A potential that reads a block but never moved may be a wall that no trial point met."""
    for name in moved.keys() - whole.shapes.keys() - whole.data.keys():
        if not moved[name].any():
            raise NotRemovable(f"the potential {name} depends on it in a way that is not known")


def owners(
    whole: Density, factors: Factors, within: Supports, trials: Point, rng: np.random.Generator
) -> Integers:
    """The element of these variables on which each element of `factors` depends, or else 0."""
    shapes = {name: whole.shapes[name] for name in within}
    x, other = (points.flatten(trial_values(whole, within, rng), shapes) for _ in range(2))
    before, places = factors.elements(trials | points.unflatten(x, shapes)), np.arange(x.shape[1])

    def moving(half: Flags) -> dict[str, Flags]:
        moved = points.unflatten(np.where(half, other, x), shapes)
        return changed(before, factors.elements(trials | moved))

    def follows(flags: dict[str, Flags]) -> Flags:
        return np.concatenate([flag.any(axis=0) for flag in flags.values()])

    require_seen(whole, everything := moving(places >= 0))
    owned = follows(everything)
    result = np.zeros(len(owned), int)
    for digit in range(int(places[-1]).bit_length()):
        ones, zeros = (follows(moving(places >> digit & 1 == value)) for value in (1, 0))
        if (ones & zeros).any() or ((ones | zeros) != owned).any():
            raise NotRemovable("its elements depend on each other")
        result += ones << digit
    return result


class ElementBlock(Block):
    def __init__(
        self, whole: Density, names: Sequence[str], terms: Sequence[str], trials: Point
    ) -> None:
        super().__init__(whole, names, terms, trials)
        self.factors = Factors(whole, [*whole.shapes], terms)
        self._supports = supports(whole, self.names, trials)
        self.lower, self.upper = np.hstack([*self._supports.values()])
        self.count, rng = len(self.lower), np.random.default_rng(1)
        owner = owners(whole, self.factors, self._supports, trials, rng)
        self._by_owner = summing(owner, self.count)
        self._distinct = self.factors
        self._merge_repeats()

    @property
    def width(self) -> int:
        """The elements in one evaluation."""
        return self._by_owner.shape[1] + sum(map(prod, self.whole.shapes.values()))

    def _merge_repeats(self) -> None:
        """Equal rows, as binary data have, are evaluated once if that changes nothing."""
        sizes = [term.size for term in self.factors.elements(self.whole.start).values()]
        longest, edges = int(np.argmax(sizes)), np.cumsum([0, *sizes])
        distinct, kept, counts = self.factors.without_repeats(sizes[longest])
        if sizes[longest] <= self.count or 2 * len(kept) > sizes[longest]:
            return
        before, rows, after = np.split(np.arange(edges[-1]), edges[longest : longest + 2])
        parts = (
            self._by_owner[:, before],
            self._by_owner[:, rows[kept]] * counts,
            self._by_owner[:, after],
        )
        by_owner, rng = sparse.hstack(parts, "csr"), np.random.default_rng(2)
        x = points.flatten(trial_values(self.whole, self._supports, rng), self.shapes)[None]
        with suppress(ValueError):  # the length is written into the graph
            merged = self.shares(distinct, by_owner, self.trials, x)
            same = np.allclose(merged, self.each(self.trials, x), 1e-11, 0)
            if same and np.isfinite(merged).any():
                self._distinct, self._by_owner = distinct, by_owner

    def each(self, point: Point, x: Floats) -> Floats:
        """Each element's share of the terms. `x` has axes for values, rows and elements."""
        return self.shares(self._distinct, self._by_owner, point, x)

    def shares(self, factors: Factors, by_owner: Any, point: Point, x: Floats) -> Floats:
        """`by_owner` adds up the elements of `factors`, unless they are the block's own."""
        shares = np.empty_like(flat := x.reshape(-1, self.count), float)
        others = {name: values for name, values in point.items() if name not in self.shapes}
        for rows in chunks(len(flat), 4 * self.width):
            held = points.take(others, np.arange(*rows.indices(len(flat))) % x.shape[1])
            terms = factors.elements(held | points.unflatten(flat[rows], self.shapes)).values()
            elements = np.hstack([t.reshape(len(t), -1) for t in terms])
            shares[rows] = elements if by_owner is None else elements @ by_owner.T
        return np.fmax(shares, -np.inf, out=shares).reshape(x.shape)

    def columns(self, name: str) -> Integers:
        """A variable's places among the block's elements, in its own shape."""
        return np.flatnonzero(points.owners(self.shapes) == name).reshape(self.shapes[name])
