"""What all the steps of one sampler share: the model's density, and the places to test them at."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import numbers, whole_number
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.claims.draws import read_draws
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.marginalised.structure import marginalise
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.elements import Elements
from bayescheck.validation.model.graphs import snapshot
from bayescheck.validation.results.wording import listed
from bayescheck.validation.steps.places import Place, extremes, from_the_prior, near_the_posterior

_LEAST_PRIOR_DRAWS = 32


class Setting:
    """`cases` places: the rows of the user's `at`, or else the posterior and the prior in turn."""

    def __init__(self, model: pm.Model, cases: int, at: Any, seed: int) -> None:
        self.cases, self.seed, self._at = whole_number(cases, "cases", 1), seed, at
        self.whole, self.notes = Density(snapshot(model)), list[str]()
        self.prior = self.whole.prior_points(max(cases, _LEAST_PRIOR_DRAWS), stream(seed, "prior"))
        self._chains = near_the_posterior(self.whole, stream(seed, "chains"))
        self._drawn: list[Place] = []
        self._joints: dict[tuple[str, ...], LogDensity] = {(): self.whole}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_chains": iter(())}  # a result has all the places that it needs

    def joint(self, removed: Sequence[str]) -> LogDensity:
        """The density with these variables integrated out."""
        if (names := tuple(sorted(removed))) not in self._joints:
            self._joints[names] = marginalise(self.whole, names, self.seed)
        return self._joints[names]

    @cached_property
    def places(self) -> list[Place]:
        if self._at is not None:
            return self._given()
        typical, rng = self._posterior(1)[0].point, stream(self.seed, "places")
        draws = points.take(self.prior, slice(self.cases))
        if self.whole.discrete and (most := self.cases // 4):
            ends = extremes(self.whole, stream(self.seed, "extremes"))
            draws = points.join([points.take(ends, slice(most)), draws])
        prior = from_the_prior(self.whole, draws, typical, rng)[: self.cases // 2]
        pairs = zip_longest(self._posterior(self.cases - len(prior)), prior)
        return [*filter(None, chain(*pairs))]

    def spare(self, index: int) -> Place | None:
        """Another place, for one that is too extreme for floating point."""
        return None if self._at is not None else self._posterior(self.cases + index + 1)[-1]

    def _posterior(self, count: int) -> list[Place]:
        self._drawn += islice(self._chains, max(0, count - len(self._drawn)))
        return self._drawn[:count]

    def _given(self) -> list[Place]:
        """Draws are thinned, but not a list. What `at` leaves out comes from near the posterior."""
        given = _read(Elements(self.whole), self._at)
        count = points.count(given)
        tried = count if _is_list_of_points(self._at) else min(count, self.cases)
        rows = np.linspace(0, count - 1, tried).round().astype(int)
        if tried < count:
            self.notes.append(
                f"{tried} of the {count:,} points in at= were tried: cases={count} tries them all."
            )
        batch = points.take(given, rows)
        left = [name for name, x in batch.items() if np.isnan(x).any()]
        if left:
            self.notes.append(f"Values of {listed(left)} were drawn near the posterior.")
            drawn = points.join(place.point for place in self._posterior(len(rows)))
            batch = {n: np.where(np.isnan(x), drawn[n], x) for n, x in batch.items()}
        batch = self.whole.typed(batch)
        if not (allowed := np.isfinite(self.whole.logp(batch))).all():
            row = allowed.argmin()
            terms = self.whole.terms(points.take(batch, [row]))
            zero = [name for name, term in terms.items() if not np.isfinite(term[0])]
            where = f", in {listed(zero)}" if zero else ""
            cause = f"; at= left {listed(left)} to be drawn" if left else ""
            raise InputError(
                f"point {rows[row]} of at= has zero density under the model{where}: "
                f"{points.describe(points.take(batch, row), 8)}{cause}"
            )
        return [Place("given", points.take(batch, [row])) for row in range(len(rows))]


def _read(elements: Elements, at: Any) -> Point:
    """A row of the free variables for each point, with NaN for any element that is left out."""
    density = elements.density
    if _is_list_of_points(at):
        return points.join(_read(elements, point) for point in at)
    try:
        chains = read_draws(elements, _as_draws(elements, at) if type(at) is dict else at)
    except InputError as error:
        raise InputError(f"at= is read as draws: {error}") from error
    if not chains.values.keys() & density.shapes:
        raise InputError(f"at= must hold some of the free variables: {listed([*density.shapes])}")
    for name in chains.values.keys() - density.shapes if type(at) is dict else ():
        if lacking := {*density.parents([density.deterministics[name]])} - chains.values.keys():
            raise InputError(f"at= gives the Deterministic {name}: give {listed(sorted(lacking))}")
    count = int(np.prod(chains.shape))
    point = {name: np.full((count, *shape), np.nan) for name, shape in density.shapes.items()}
    for name in point:
        for column, values in chains.values.get(name, {}).items():
            point[name].reshape(count, -1)[:, column] = values.ravel()
    return point


def _is_list_of_points(at: Any) -> bool:
    return isinstance(at, list | tuple) and bool(at) and all(isinstance(p, Mapping) for p in at)


def _as_draws(elements: Elements, at: dict[Any, Any]) -> dict[Any, Any]:
    """A single value is held in every draw. `find_MAP`'s transformed copies are left out."""
    model = elements.density.model
    pairs = zip(model.free_RVs, model.value_vars, strict=True)
    copies = {value.name for rv, value in pairs if rv.name in at}
    at = {key: x for key, x in at.items() if key in elements.shapes or key not in copies}
    values = {key: numbers(x, f"at[{key!r}]") for key, x in at.items()}
    shapes = {key: elements.shapes.get(key, ()) for key in at}
    leading = [x.shape[: max(0, x.ndim - len(shapes[key]))] for key, x in values.items()]
    draws = max(leading, key=len, default=()) or (1,)
    for key, x in values.items():
        if x.ndim <= len(shapes[key]):
            if x.ndim and x.shape != shapes[key]:
                raise InputError(f"at[{key!r}] has shape {x.shape}, but {key} has {shapes[key]}")
            at[key] = np.broadcast_to(x, draws + shapes[key])
    return at
