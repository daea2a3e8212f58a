"""What all the steps of one sampler share: the model's density, and the places to test them at."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import whole_number
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.claims.draws import read_draws
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.marginalised.structure import marginalise
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.elements import Elements
from bayescheck.validation.model.graphs import require_model
from bayescheck.validation.model.private import snapshot
from bayescheck.validation.results.wording import listed
from bayescheck.validation.steps.places import Place, from_the_prior, near_the_posterior

_LEAST_PRIOR_DRAWS = 32


class Setting:
    """`cases` places: the rows of the user's `at`, or else the posterior and the prior in turn."""

    def __init__(self, model: pm.Model, cases: int, at: Any, seed: int) -> None:
        require_model(model)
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
        """What `at` leaves out comes from near the posterior."""
        given, count = _read(self.whole, self._at)
        rows = np.unique(np.linspace(0, count - 1, min(count, self.cases)).round()).astype(int)
        if len(rows) < count:
            self.notes.append(f"{len(rows)} of the {count:,} points in at= were tried.")
        batch = points.take(given, rows)
        left = [n for n in self.whole.shapes if n not in given or np.isnan(given[n]).any()]
        if left:
            self.notes.append(f"Values of {listed(left)} were drawn near the posterior.")
            drawn = points.join(place.point for place in self._posterior(len(rows)))
            batch = drawn | {n: np.where(np.isnan(x), drawn[n], x) for n, x in batch.items()}
        batch = self.whole.typed(batch)
        for row in np.flatnonzero(~np.isfinite(self.whole.logp(batch))):
            raise InputError(
                f"point {rows[row]} of at= has zero density under the model: "
                + points.describe(points.take(batch, row), 8)
                + bool(left) * f"; give {listed(left)} there too"
            )
        return [Place("given", points.take(batch, [row])) for row in range(len(rows))]


def _read(density: Density, at: Any) -> tuple[Point, int]:
    """The free variables, with NaN for any element that is left out, and the number of rows."""
    if isinstance(at, list) and at and all(isinstance(point, Mapping) for point in at):
        at = {name: [point.get(name) for point in at] for name in at[0]}
    elif type(at) is dict and all(np.shape(x) == density.shapes.get(n, ()) for n, x in at.items()):
        at = {name: [value] for name, value in at.items()}  # one point
    try:
        chains = read_draws(Elements(density), at)
    except InputError as error:
        raise InputError(f"at= is read as draws: {error}") from error
    count, point = int(np.prod(chains.shape)), {}
    for name in filter(density.shapes.__contains__, chains.values):
        point[name] = np.full((count, *density.shapes[name]), np.nan)
        for column, values in chains.values[name].items():
            point[name].reshape(count, -1)[:, column] = values.ravel()
    if not point:
        raise InputError(f"at= must hold some of the free variables: {listed([*density.shapes])}")
    return point, count
