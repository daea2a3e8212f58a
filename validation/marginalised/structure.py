"""Choosing the blocks to integrate out.

Cheap tests propose variables for each kind of block. Of the orders in which the kinds can claim
them, the one that leaves least is built. A block that its own confirmation refuses is not proposed
again.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.marginalised.block import Block, NotRemovable, trial_points
from bayescheck.validation.marginalised.conjugate import ConjugateBlock, family_of
from bayescheck.validation.marginalised.density import Marginalised
from bayescheck.validation.marginalised.discrete import DiscreteBlock
from bayescheck.validation.marginalised.elements import changed, owners, supports, trial_values
from bayescheck.validation.marginalised.gaussian import GaussianBlock
from bayescheck.validation.marginalised.leaves import LeafBlock, leaves
from bayescheck.validation.marginalised.scalars import ScalarBlock
from bayescheck.validation.marginalised.sparsity import Flags
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.factors import FactorGraph, Factors
from bayescheck.validation.model.squares import quadratic_block
from bayescheck.validation.quadrature.integrate import MOST_INTEGRATED

type Kind = type[Block]
type Plan = dict[Kind, tuple[str, ...]]

_EXACT: tuple[Kind, ...] = GaussianBlock, ConjugateBlock, DiscreteBlock
_ALL: tuple[Kind, ...] = *_EXACT, ScalarBlock
_STATES_LIKE_A_DIMENSION = 200
_FEWEST_SCALARS = 3  # for which inner quadratures pay
_EASY = 2  # dimensions that are left to quadrature, if a leaf's law then follows exactly


@quiet()
def marginalise(
    density: Density, names: Sequence[str] | None = None, seed: int = 0
) -> Marginalised:
    """`density` with exactly `names` integrated out, or else with whatever leaves least."""
    for name in names or ():
        if name not in density.shapes:
            known = ", ".join(points.abridged([*density.shapes], 12))
            raise InputError(f"{name!r} is not a free variable; there are {known}")
    search = _Search(density, seed)
    while True:
        plan = search.least() if names is None else search.exactly(names)
        if (blocks := search.built(plan)) is not None:
            return Marginalised(density, blocks, partial(search.block_for_leaf, plan))


def _removed(plan: Plan) -> set[str]:
    return {name for names in plan.values() for name in names}


def _once[T](method: Callable[..., T]) -> Callable[..., T]:
    """Unlike `functools.cache`, its answers pickle with the search and go when that does."""

    def answer(search: "_Search", *arguments: Hashable) -> T:
        if (key := (method.__name__, *arguments)) not in search.remembered:
            search.remembered[key] = method(search, *arguments)
        return search.remembered[key]

    return answer


class _Search:
    def __init__(self, whole: Density, seed: int) -> None:
        self.whole, self.graph, self.rng = whole, FactorGraph(whole), stream(seed, "structure")
        self.trials = trial_points(whole, self.rng)
        self.factors = Factors(whole, [*whole.shapes], whole.term_names)
        self.refused: dict[tuple[Kind, str], str] = {}
        self.remembered: dict[Hashable, Any] = {}
        # All at once but those that bound another, since there may be hundreds
        plain = {n for n in whole.shapes if self.graph.is_elementwise(n) or n in whole.simplices}
        self.supports = supports(whole, [*plain - self.graph.bounding], self.trials)
        for name in plain & self.graph.bounding:
            self.supports |= supports(whole, [name], self.trials)

    def least(self) -> Plan:
        """But the parents of a predictive stay if that is cheap, so that its law is exact."""
        candidates = [*self.whole.shapes]
        plan = best = self._least_of(candidates)
        while parents := self._hiding_leaves(plan):
            candidates = [name for name in candidates if name not in parents]
            plan = self._least_of(candidates)
        return plan if self._left(plan) <= max(self._left(best), (False, _EASY)) else best

    def _least_of(self, candidates: Sequence[str]) -> Plan:
        plan = self._best(candidates, _EXACT)
        if self._left(plan) > (False, MOST_INTEGRATED):
            wider = self._best(candidates, _ALL)
            if sum(self.whole.sizes[n] for n in wider.get(ScalarBlock, ())) >= _FEWEST_SCALARS:
                return wider
        return plan

    def exactly(self, names: Sequence[str]) -> Plan:
        for kinds in (_EXACT, _ALL):
            plan = self._best(names, kinds)
            if not (left := [name for name in names if name not in _removed(plan)]):
                return plan
        raise InputError(f"{left[0]} cannot be integrated out{self._obstacle(left[0], names)}")

    def _obstacle(self, name: str, names: Sequence[str]) -> str:
        if name in self.graph.bounding:
            return ": the bounds of another variable depend on it"
        if len(set(names)) > 1 and self._best([name], _ALL):
            others = ", ".join(points.abridged([other for other in names if other != name], 4))
            return (
                f" together with {others}: they depend on each other, and are not jointly Gaussian"
            )
        reasons = [reason for (_, of), reason in self.refused.items() if of == name]
        reason = reasons[-1] if reasons else "its support is not a fixed interval for each element"
        return f": given the rest it is neither Gaussian nor conjugate, and {reason}"

    def _left(self, plan: Plan) -> tuple[bool, float]:
        """Whether an unbounded count remains, and the dimensions, with states counted as such."""
        whole, removed = self.whole, _removed(plan)
        names = [name for name in whole.shapes if name not in removed]
        dimension = sum(whole.sizes[name] for name in names if name not in whole.discrete)
        spans = [np.ptp(whole.bounds(name), axis=0) + 1 for name in names if name in whole.discrete]
        logs = np.log(np.concatenate([[1], *spans])) / np.log(_STATES_LIKE_A_DIMENSION)
        return bool(np.isinf(logs).any()), dimension + np.minimum(logs, 3).sum()

    def _best(self, candidates: Sequence[str], kinds: Sequence[Kind]) -> Plan:
        dropped = leaves(self.graph, [n for n in candidates if (LeafBlock, n) not in self.refused])
        names = [n for n in self.whole.shapes if n in candidates and n not in dropped]
        names = [name for name in names if name not in self.graph.bounding]
        names.sort(key=lambda name: -self.whole.sizes[name])
        terms = tuple(term for term in self.whole.term_names if term not in dropped)
        plans = (self._claimed(order, names, terms) for order in permutations(kinds))
        last: Plan = {LeafBlock: tuple(dropped)} if dropped else {}
        return min((plan | last for plan in plans), key=self._left)

    def _claimed(self, kinds: Iterable[Kind], names: Sequence[str], terms: tuple[str, ...]) -> Plan:
        """Each kind in turn takes what it can of the variables that share no term with a block."""
        plan: Plan = {}
        for kind in kinds:
            free = tuple(name for name in names if self.suits(kind, name, terms))
            free = tuple(name for name in free if (kind, name) not in self.refused)
            chosen = (
                self.quadratic(free, terms) if kind is GaussianBlock else self._apart(free, terms)
            )
            if chosen:
                plan[kind], taken = tuple(chosen), set(self.graph.terms_of(chosen, terms))
                names = [n for n in names if n not in taken and not self.graph.readers[n] & taken]
        return plan

    @_once
    def quadratic(self, names: tuple[str, ...], terms: tuple[str, ...]) -> list[str]:
        return quadratic_block(self.whole, names, terms)

    @_once
    def suits(self, kind: Kind, name: str, terms: tuple[str, ...]) -> bool:
        whole = self.whole
        if (name in whole.discrete) != (kind is DiscreteBlock) or name in whole.point_masses:
            return False
        if kind is GaussianBlock:
            return self.graph.is_on_a_plane(name)
        if name in whole.simplices:
            return kind is ConjugateBlock
        if (ends := self.supports.get(name)) is None or np.isnan(ends).any():
            return False
        own = self.factors.only(its_terms := self.graph.terms_of([name], terms))
        if kind is ConjugateBlock:
            return family_of(whole, own, name, ends, self.trials) is not None
        try:
            if kind is ScalarBlock and any(map(self.graph.is_mixed, its_terms)):
                raise NotRemovable("a mixture can give it peaks that no search would find")
            owners(whole, own, {name: ends}, self.trials, self.rng)
        except NotRemovable as reason:
            self.refused[kind, name] = str(reason)
        return (kind, name) not in self.refused

    @_once
    def touches(self, name: str) -> dict[str, Flags]:
        """The elements of terms that follow a variable, at each trial point."""
        own = self.factors.only(self.graph.terms_of([name], self.whole.term_names))
        values = (trial_values(self.whole, {name: self.supports[name]}, self.rng) for _ in range(2))
        return changed(*(own.elements(self.trials | x) for x in values))

    def _apart(self, names: Sequence[str], terms: tuple[str, ...]) -> list[str]:
        """Each of `names` in turn, unless an element of a term follows it and one before it."""
        chosen: list[str] = []
        taken, among = dict[str, Flags](), set(names)
        for name in names:
            shared = [t for t in self.graph.readers[name] if len(self.graph.reads[t] & among) > 1]
            touched = {term: self.touches(name)[term] for term in shared if term in terms}
            if not any((flags & taken.get(term, False)).any() for term, flags in touched.items()):
                taken |= {term: flags | taken.get(term, False) for term, flags in touched.items()}
                chosen.append(name)
        return chosen

    def built(self, plan: Plan) -> list[Block] | None:
        """The blocks, with the leaves last, or None if one is refused."""
        blocks, dropped = [], plan.get(LeafBlock, ())
        terms = [term for term in self.whole.term_names if term not in dropped]
        for kind, names in plan.items():
            try:
                blocks.append(self._block(kind, names, terms))
            except NotRemovable as reason:
                self.refused[kind, self._culprit(kind, names, terms)] = str(reason)
                return None
        return blocks

    def _block(self, kind: Kind, names: Sequence[str], terms: Sequence[str]) -> Block:
        own = names if kind is LeafBlock else self.graph.terms_of(names, terms)
        return kind(self.whole, names, own, self.trials)

    def _culprit(self, kind: Kind, names: Sequence[str], terms: Sequence[str]) -> str:
        """The first variable that is refused alone, or else the last."""
        for name in names[:-1]:
            try:
                self._block(kind, [name], terms)
            except NotRemovable:
                return name
        return names[-1]

    # The laws of leaves

    def _above(self, plan: Plan, leaf: str) -> set[str]:
        """The removed variables that a leaf depends on, directly or through other leaves."""
        parents = self.graph.reads[leaf] & _removed(plan) - {leaf}
        return parents.union(*(self._above(plan, p) for p in parents if p in plan[LeafBlock]))

    def _gaussian_with(self, plan: Plan, wanted: Collection[str]) -> tuple[list[str], list[str]]:
        """The variables and terms of a Gaussian block that holds these leaves, if there is one."""
        above = set(wanted).union(*(self._above(plan, n) for n in wanted if n in plan[LeafBlock]))
        if above & set(plan.get(GaussianBlock, ())):
            above |= set(plan[GaussianBlock])
        others = _removed(plan) - {*plan.get(GaussianBlock, ()), *plan[LeafBlock]}
        terms = tuple(t for t in self.whole.term_names if t in above or t not in plan[LeafBlock])
        names = tuple(
            n for n in self.whole.shapes if n in above and self.suits(GaussianBlock, n, ())
        )
        if above & others or set(self.quadratic(names, terms)) != above:
            return [], []
        return [*names], [*self.graph.terms_of(names, terms)]

    def _hiding_leaves(self, plan: Plan) -> set[str]:
        inexact = (n for n in plan.get(LeafBlock, ()) if not self._gaussian_with(plan, [n])[0])
        return set().union(*(self._above(plan, leaf) for leaf in inexact))

    def block_for_leaf(self, plan: Plan, whole: Density, wanted: Collection[str]) -> Block | None:
        """One that knows the joint law of some leaves and any variables beside them."""
        names, terms = self._gaussian_with(plan, wanted)
        kinds: list[Kind] = [GaussianBlock]
        if not names:
            leaf, *others = wanted
            if others or self._above(plan, leaf):
                return None
            names = terms = [leaf]
            kinds = [k for k in _ALL[1:] if self.suits(k, leaf, (leaf,))]
        for kind in kinds:
            with suppress(NotRemovable):
                return kind(whole, names, terms, self.trials)
        return None
