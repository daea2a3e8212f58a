"""The user's updates and bound, called on values of q that are kept in the user's own form."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescheck.inputs.errors import InputError, NotConverged
from bayescheck.inputs.functions import UserFunction, copies, summary
from bayescheck.inputs.syntax import lettered
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import mistake, require_known
from bayescheck.validation.claims.functions import Unnormalised
from bayescheck.validation.compare.rounding import LOST_DIGITS, floating_point_events
from bayescheck.validation.model.density import Density
from bayescheck.validation.variational.blocks import Rng
from bayescheck.validation.variational.factors import QFactor, places_of, read_pieces, row_of
from bayescheck.validation.variational.variation import shaken, varied

type Key = str | tuple[str, ...]

MOST_ELEMENTS = 2000


class CallFailed(InputError):
    """A user's function failed at some q. It is `numerical` if a value overflowed on the way."""

    numerical = False


@dataclass(frozen=True, eq=False)
class Q:
    """Each factor as the user has it, and as we have read it."""

    laws: Mapping[Key, Any]
    factors: Mapping[Key, QFactor]

    def with_factor(self, key: Key, law: Any, factor: QFactor) -> "Q":
        return Q({**self.laws, key: law}, {**self.factors, key: factor})


@dataclass(frozen=True)
class Update:
    """The update of the factor `key` or, if it has an `index`, of each of its rows in turn."""

    key: Key
    function: UserFunction
    index: str = ""

    @property
    def subject(self) -> str:
        return self.function.role


@dataclass(frozen=True)
class Call:
    """One call of an update: the factors that it was given, and its answer."""

    update: Update
    answer: QFactor
    others: list[QFactor]
    before: Q
    after: Q


def _names(key: Key) -> tuple[str, ...]:
    return key if isinstance(key, tuple) else (key,)


class Algorithm:
    def __init__(self, density: Density, updates: Any, q: Any, elbo: Any, rng: Rng) -> None:
        self.density, self.rng = density, rng
        for name, given in {"updates": updates, "q": q}.items():
            if not isinstance(given, Mapping):
                kind = type(given).__name__
                raise mistake(density, f"{name} is a {kind}, but must be a dict by variable name")
        if not updates and elbo is None:
            raise InputError("there is nothing to check: give some updates, or elbo=")
        if (size := len(points.owners(density.shapes))) > MOST_ELEMENTS:
            raise InputError(
                f"the model has {size:,} unknowns, and the limit is {MOST_ELEMENTS:,}: check a "
                "smaller instance of it"
            )
        targets = {key: lettered(key, density.shapes) for key in updates}
        self.keys = [*dict.fromkeys([*q, *(key for key, _ in targets.values())])]
        self._require_a_partition()
        self.updates = []
        for name, (key, index) in targets.items():
            role = f"the update of {name if isinstance(name, str) else f'({", ".join(name)})'}"
            self.updates.append(Update(key, self._function(updates[name], role, index), index))
        self.up_to_constant = isinstance(elbo, Unnormalised)
        bound = elbo.function if self.up_to_constant else elbo
        self.bound = None if elbo is None else self._function(bound, "the ELBO")
        self.start = Q({**q}, {key: self._read(key, law, f"q[{key!r}]") for key, law in q.items()})

    def _require_a_partition(self) -> None:
        names = [name for key in self.keys for name in _names(key)]
        require_known(self.density, names, "q or updates")
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"{twice[0]} is in two factors: q and updates must use the same keys")
        if missing := [name for name in self.density.shapes if name not in names]:
            raise mistake(self.density, f"q has no factor for {', '.join(missing)}")

    def _function(self, function: Callable[..., Any], role: str, index: str = "") -> UserFunction:
        factors = [key for key in self.keys if isinstance(key, str)]
        extras = ["q", *self.density.data, *filter(None, [index])]
        return UserFunction(function, role, factors, extras, lone="q")

    def _read(self, key: Key, law: Any, source: str, row: int | None = None) -> QFactor:
        places = places_of(self.density, _names(key))
        places = places if row is None else row_of(places, (row,))
        try:
            pieces = read_pieces(self.density, places, law)
        except InputError as error:
            raise CallFailed(f"{source} cannot be used: {error}") from error
        except NotConverged as error:
            raise NotConverged(f"{source} cannot be used: {error}") from error
        return QFactor(_names(key), pieces, self.rng)

    def _call[T](self, function: UserFunction, q: Q, read: Callable[[Any], T], **more: int) -> T:
        laws = {key: _copied(law) for key, law in q.laws.items()}
        values = copies(self.density.data) | {"q": laws} | laws | more
        with floating_point_events() as events:
            try:
                try:
                    answer = function(values)  # type: ignore[arg-type]
                except Exception as error:
                    absent = isinstance(error, KeyError) and any(k in self.keys for k in error.args)
                    hint = ": q needs a start for that factor" if absent else ""
                    raise CallFailed(f"{function.role} raised {summary(error)}{hint}") from error
                with np.errstate(all="ignore"):
                    return read(answer)
            except CallFailed as failure:
                failure.numerical = bool(events & LOST_DIGITS)
                raise

    def _answer(self, update: Update, q: Q, row: int | None = None) -> tuple[Any, QFactor]:
        def read(law: Any) -> tuple[Any, QFactor]:
            return _copied(law), self._read(update.key, law, f"the answer of {update.subject}", row)

        return self._call(update.function, q, read, **({} if row is None else {update.index: row}))

    def steps(self, update: Update, q: Q) -> Iterator[Call]:
        key, others = update.key, [f for other, f in q.factors.items() if other != update.key]
        if not update.index:
            law, answer = self._answer(update, q)
            yield Call(update, answer, others, q, q.with_factor(key, law, answer))
            return
        if not isinstance(q.laws.get(key), list | tuple):
            raise InputError(f"{update.subject} needs q[{key!r}] to list each row's distribution")
        for row in range(len(q.laws[key])):
            laws, rest = [*q.laws[key]], q.factors[key].without(row)
            laws[row], answer = self._answer(update, q, row)
            pieces = sorted([*answer.pieces, *rest.pieces], key=lambda piece: piece.columns[0])
            before, q = q, q.with_factor(key, laws, QFactor(answer.names, pieces, self.rng))
            yield Call(update, answer, [*others, rest] if rest.pieces else others, before, q)

    def sweep(self, q: Q) -> tuple[list[Call], Q]:
        """Each update in turn."""
        steps: list[Call] = []
        for update in self.updates:
            steps += self.steps(update, q)
            q = steps[-1].after
        return steps, q

    def elbo(self, q: Q) -> float:
        def read(answer: Any) -> float:
            value = np.asarray(answer)
            if value.dtype.kind not in "iuf" or value.size != 1:
                said = f"an array of shape {value.shape}" if value.ndim else repr(answer)
                raise CallFailed(f"the ELBO returned {said}, but must return one number")
            if not np.isfinite(value):
                raise CallFailed(f"the ELBO returned {value.item()}")
            return float(value.item())

        assert self.bound
        return self._call(self.bound, q, read)

    def varied(self, q: Q) -> Q:
        """Every parameter of every factor is moved."""
        centre = np.zeros(len(points.owners(self.density.shapes)))
        for piece in (piece for factor in q.factors.values() for piece in factor.pieces):
            z = self.rng.normal(0, 1.5, (1, piece.block.dimension)).clip(-3, 3)
            centre[piece.columns] = piece.block.tempered().from_normal(z)[0]
        fixed = (name for f in q.factors.values() if f.is_point_mass for name in f.names)
        continuous = [name for name in fixed if name not in self.density.discrete]
        centre = shaken(self.density, centre, continuous, self.rng)
        for key, old in q.laws.items():
            law = varied(self.density, places_of(self.density, _names(key)), old, centre, self.rng)
            q = q.with_factor(key, law, self._read(key, law, f"a variation of q[{key!r}]"))
        return q


def _copied(law: Any) -> Any:
    """So that a function may change its q in place."""
    if isinstance(law, dict):
        return {name: _copied(value) for name, value in law.items()}
    if type(law) in (list, tuple):
        return type(law)(map(_copied, law))
    return law.copy() if isinstance(law, np.ndarray) else law
