"""A model's log joint density in symbols, with the signs and lengths that the model implies."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, count
from typing import Any

import numpy as np
import pymc as pm
import sympy as sp
from sympy import Expr, Symbol

from bayescheck.inputs.errors import NotConjugate
from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.expressions import At, base_of
from bayescheck.validation.algebra.layout import Notation
from bayescheck.validation.algebra.simplify import rewrite
from bayescheck.validation.algebra.tensors import Tensor, Unreadable
from bayescheck.validation.algebra.terms import TooHard, split_log, without_roots
from bayescheck.validation.model.formulas import Reading
from bayescheck.validation.model.graphs import require_model
from bayescheck.validation.model.symbols import FREE, OBSERVED, Leaf
from bayescheck.validation.model.variables import confinement


class LogJoint:
    """`terms` has the log density of each variable and potential, or why it has no formula.

    The density is 0 unless all `conditions` hold. `checks` are PyMC's checks of parameters.
    `ranges` has the length that each array of labels points into.
    """

    def __init__(self, model: pm.Model) -> None:
        require_model(model)
        try:
            self.reading = reading = Reading(model)
        except Unreadable as error:
            raise NotConjugate(f"the model has no formula here: {error}") from None
        self.model, self.leaves = model, reading.leaves
        self.free = self.with_role(FREE)
        raw = {name: _summed(term) for name, term in reading.terms.items()}
        checks = [x for check in reading.checks for x in _elements(check)]
        self.confined = {name: confinement(model, model[name]) for name in self.free}
        labelled = self._labelled()
        self._name_lengths(set(labelled.values()))
        self.ranges = {name: self.length(length) for name, length in labelled.items()}
        formulas = [term for term in raw.values() if not isinstance(term, str)]
        self._assumed = self._assumptions(formulas, _factors(reading.conditions + checks))
        self.terms = {name: self._finished(term) for name, term in raw.items()}
        self.conditions = _factors(map(self.translated, reading.conditions))
        self.checks = _factors(map(self.translated, checks))

    def symbol(self, name: str) -> Symbol:
        return self._assumed.get(self.leaves[name].symbol, self.leaves[name].symbol)

    def axes(self, name: str) -> tuple[Expr, ...]:
        return tuple(map(self.length, self.leaves[name].axes))

    def shape(self, name: str, sizes: Mapping[Expr, Any]) -> tuple[int, ...]:
        return tuple(int(length.xreplace(sizes)) for length in self.axes(name))

    def with_role(self, *roles: str) -> list[str]:
        return [name for name, leaf in self.leaves.items() if leaf.role in roles]

    def length(self, raw: Expr) -> Expr:
        return self.reading.lengths.find(raw)

    def translated(self, x: Expr) -> Expr:
        """A formula from the reading, in the final symbols."""
        return rewrite(self.length(x).xreplace(self._assumed))

    def used(self, formulas: Iterable[Expr]) -> list[str]:
        """The variables and data in them."""
        found = set().union(*map(ex.leaves, formulas))
        return [name for name in self.leaves if self.symbol(name) in found]

    def own_values(self, names: Iterable[str]) -> dict[Expr, Any]:
        """The lengths, and these data, as the model has them."""
        return {**self.sizes, **{self.symbol(name): self.own_value(name) for name in names}}

    def own_value(self, name: str) -> Any:
        return self.leaves[name].value.reshape(self.shape(name, self.sizes))

    def free_lengths(self, held: Collection[str] = ()) -> set[Expr]:
        """Those that may change while the arrays `held` stay as they are."""
        fixed = [*self.reading.lengths.fixed, *(n for name in held for n in self.axes(name))]
        fixed += [self.ranges[name] for name in held if name in self.ranges]
        return {*self.sizes} - {s for n in fixed for s in self.length(sp.S(n)).free_symbols}

    def terms_with(self, variables: Sequence[str]) -> list[str]:
        return [term for term in self.terms if self.reading.parents(term) & set(variables)]

    @cached_property
    def layout(self) -> Notation:
        letters = dict.fromkeys(self.ranges.values(), "k") | dict.fromkeys(self.observations, "i")
        letters |= zip([n for n in self.sizes if n not in letters], "jklm", strict=False)
        return Notation(letters, frozenset([*self.leaves, *map(str, self.sizes)]))

    def unused_name(self, wanted: Iterable[str], taken: Iterable[Any] = ()) -> str:
        used = {*self.leaves, *self.model.named_vars, *map(str, chain(self.sizes, taken))}
        wanted = list(wanted)
        numbered = (f"{wanted[0]}{k}" for k in count(2))
        return next(name for name in chain(wanted, numbered) if name not in used)

    def _labelled(self) -> dict[str, Expr]:
        """Arrays that the same labels point into are equally long."""
        lengths, ranges = self.reading.lengths, dict[str, Expr]()
        for key, length in lengths.labels:
            index = key.opened()[0]
            name = str(base_of(index))
            if name in self.leaves and base_of(index) == self.leaves[name].symbol:
                known = ranges.setdefault(name, length)
                if lengths.value(known) == lengths.value(length) or not lengths.value(length):
                    lengths.same(known, length)
                else:
                    lengths.fixed |= known.free_symbols | length.free_symbols
            elif not isinstance(index, ex.Index):
                lengths.fixed |= length.free_symbols
        return ranges

    def _name_lengths(self, ranges: set[Expr]) -> None:
        lengths, find = self.reading.lengths, self.length
        self.sizes: dict[Expr, Expr] = {}
        wanted: dict[Expr, list[str]] = {}
        observed = {
            find(axes[-1]): leaf.name
            for leaf in reversed(self.leaves.values())
            if leaf.role == OBSERVED
            if (axes := [n for n in leaf.axes if n in self.reading.data_axes])
        }
        for length, name in observed.items():
            wanted[length] = ["n", "N", f"n_{name}"] if len(observed) == 1 else [f"n_{name}"]
        if not observed and self.reading.data_axes:
            wanted[find(min(self.reading.data_axes, key=sp.default_sort_key))] = ["n", "N"]
        for dim, length in self.reading.dims.items():
            wanted.setdefault(find(length), [dim, f"n_{dim}"])
        for length in sorted(ranges, key=sp.default_sort_key):
            wanted.setdefault(find(length), [*"KJL"])
        for leaf in sorted(self.leaves.values(), key=lambda leaf: -len(leaf.axes)):
            for axis, length in reversed([*enumerate(leaf.axes)]):
                wanted.setdefault(find(length), [*"pdJ"] if axis else [*"JKLM"])
        for length in [*lengths.values]:
            wanted.setdefault(find(length), ["m"])
        for length, names in wanted.items():
            if isinstance(length, sp.Dummy):
                if (size := lengths.value(length)) is None:
                    raise NotConjugate("the length of one of the model's arrays could not be read")
                named = Symbol(self.unused_name(names), integer=True, positive=True)
                lengths.equal[length] = named
                lengths.values[named] = size
                self.sizes[named] = sp.Integer(size)
        self.observations = [find(length) for length in observed] or [
            n for n in self.sizes if n in map(find, self.reading.data_axes)
        ]

    def _assumptions(self, formulas: list[Expr], conditions: list[Expr]) -> dict[Symbol, Symbol]:
        """Each symbol with the sign that it must have for the density to be defined."""
        bounds = [c.args[0] for c in conditions if isinstance(c, ex.Above | ex.AtLeast)]
        positive = {self.leaves[n].symbol for n, ends in self.confined.items() if _from_zero(ends)}
        while more := {s for bound in bounds for s in _positive_in(bound, positive)} - positive:
            positive |= more
        below_one = {base_of(1 - bound) for bound in bounds}
        symmetric = {s for formula in formulas for s in _matrices_in(formula)}
        assumed = {}
        for leaf in self.leaves.values():
            old, value = leaf.symbol, leaf.value
            is_mask = value is not None and value.dtype == bool
            if is_mask or (old.is_integer and old in positive and old in below_one):
                assumed[old] = ex.Binary(leaf.name, integer=True, nonnegative=True)
            elif old in symmetric and _is_symmetric(leaf):
                assumed[old] = ex.Symmetric(leaf.name, real=True)
            elif old in positive and old.is_integer:
                assumed[old] = Symbol(leaf.name, integer=True, nonnegative=True)
            elif old in positive:
                assumed[old] = (ex.Unit if old in below_one else Symbol)(leaf.name, positive=True)
            if leaf.name in self.ranges:
                assumed[old] = ex.as_labels(assumed.get(old, old), self.ranges[leaf.name])
        return assumed

    def _finished(self, term: Expr | str) -> Expr | str:
        if isinstance(term, str):
            return term
        try:
            return rewrite(without_roots(self.translated(term)), _logs_apart)
        except TooHard:
            return "it has too many terms"


def _summed(term: Tensor | str) -> Expr | str:
    try:
        return term if isinstance(term, str) else term.reduced(None).at()
    except (Unreadable, RecursionError) as error:
        return str(error)


def _elements(check: Tensor) -> list[Expr]:
    with suppress(Unreadable):
        return [check.opened()[0]]
    return []


def _logs_apart(x: Expr) -> Expr:
    return split_log(x.args[0]) if isinstance(x, sp.log) and not x.args[0].is_Add else x


def _factors(conditions: Iterable[Expr]) -> list[Expr]:
    found = (factor for condition in conditions for factor in sp.Mul.make_args(condition))
    return [factor for factor in dict.fromkeys(found) if factor != 1]


def _from_zero(ends: Any) -> bool:
    return ends is not None and np.ndim(ends[0]) == 0 and bool(ends[0] == 0)


def _is_symmetric(leaf: Leaf) -> bool:
    return leaf.value is None or np.allclose(leaf.value, np.swapaxes(leaf.value, -1, -2), 1e-12, 0)


def _positive_in(x: Expr, known: set[Expr]) -> Iterator[Expr]:
    """The symbols that must be positive if `x` is."""

    def settled(part: Expr) -> bool:
        if isinstance(part, sp.sign | sp.Abs | ex.Greatest):
            return isinstance(part, sp.Abs) or settled(part.args[0])
        if part.is_Pow:
            return settled(part.base) or bool(part.exp.is_even)
        if part.is_Add or part.is_Mul:
            return all(map(settled, part.args))
        return base_of(part) in known or bool(part.is_nonnegative)

    if base_of(x).is_Symbol:
        if not any(index.is_Number for index in x.args[1:]):
            yield base_of(x)
    elif isinstance(x, sp.sign) or x.is_Pow:
        if not (x.is_Pow and x.exp.is_even):
            yield from _positive_in(x.args[0], known)
    elif x.is_Mul or x.is_Add:
        unknown = [part for part in x.args if not settled(part if x.is_Mul else -part)]
        if len(unknown) == 1:
            yield from _positive_in(unknown[0], known)


def _matrices_in(x: Expr) -> Iterator[Expr]:
    """Those that are factorised or inverted, whole."""
    for function in x.atoms(ex.Root, ex.InverseRoot, ex.GeneralInverse, ex.LogDet):
        body, *axes = function.args[0].args
        for term in sp.Add.make_args(body):
            for factor in sp.Mul.make_args(term):
                if isinstance(factor, At) and set(factor.indices[-2:]) == set(axes):
                    yield factor.base
