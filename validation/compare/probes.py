"""The points at which a claimed density is held against the model's.

There are 400 to 800, more in many dimensions: draws from the claim, the model's modes, both sets of
tails, prior draws, the model's own constants (where a narrow component would sit), and rays along
each element. Where a ray leaves either support, the two are compared just past the edge.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayescheck.analytic.bisection import Brackets, find_edge
from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.modes.search import scattered
from bayescheck.validation.tolerances import SLIVER

_RAY = np.array([0, 1, 2, 3, 5, 8, 16, 64, 1e3, 1e6])  # in sds
_TAILS = np.array([1e-9, 1e-6, 1e-3, 1 - 1e-3, 1 - 1e-6, 1 - 1e-9])
MOST_RAYS, _CORNERS = 400, 400
_PER_COMPONENT = 400  # a light component may show only in its own tail


@dataclass(frozen=True)
class Probed:
    """Points as rows, with the model's log joint and the claim's log density at each."""

    x: Floats
    logp: Floats
    logq: Floats

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.x[rows], self.logp[rows], self.logq[rows])

    def __add__(self, other: Self) -> Self:
        pairs = (self.x, other.x), (self.logp, other.logp), (self.logq, other.logq)
        return type(self)(*map(np.concatenate, pairs))

    @property
    def shared(self) -> Any:
        """Where both densities are positive and finite."""
        return np.isfinite(self.logp) & np.isfinite(self.logq)


class Prober:
    def __init__(self, bulk: Bulk, law: Law) -> None:
        self.bulk, self.law, self.density = bulk, law, bulk.density
        self.shapes, self.rng = self.density.shapes, bulk.rng("density")
        names = points.owners(self.shapes)
        self.discrete = np.isin(names, self.density.discrete)
        # A simplex or a covariance matrix does not survive a move along one of its elements.
        self.tied_names = [*filter(self.density.is_tied, self.shapes)]
        self.tied = np.isin(names, self.tied_names)

    def point(self, x: Floats) -> Point:
        point = points.unflatten(x, self.shapes)
        return point | {name: point[name].astype(int) for name in self.density.discrete}

    def at(self, x: Floats) -> Probed:
        point = self.point(x)
        if not len(x):
            return Probed(x, np.empty(0), np.empty(0))
        inside, logp = self.density.allows(x[:, self.discrete]), np.full(len(x), -np.inf)
        logp[inside] = self.density.logp(points.take(point, inside))
        return Probed(x, logp, self.law.logpdf(point))

    def _from(self, z: Floats, state: Floats) -> Floats:
        x = points.flatten(self.density.constrain(z, state), self.shapes)
        return x[np.isfinite(x).all(axis=1)]

    def _at_each(self, batches: Iterable[Point | None]) -> list[Probed]:
        matrices = (points.flatten(batch, self.shapes) for batch in batches if batch)
        return [self.at(x[np.isfinite(x).all(axis=1)]) for x in matrices]

    def typical(self, also: Point | None) -> list[Probed]:
        """Typical points of the model, and of the claim if it can be drawn from."""
        return self._at_each([self.bulk.typical, self.law.sample(96, self.rng), also])

    def components(self) -> list[Probed]:
        return self._at_each(draw(_PER_COMPONENT, self.rng, {}) for draw in self.law.components)

    def far_afield(self, typical: Probed) -> Probed:
        """The tails of both densities, every mode of the model, its prior and its states."""
        density, rng = self.density, self.rng
        z, state = density.unconstrain(self.point(typical.x))
        stretch = np.geomspace(1.5, 30, len(z))[rng.permutation(len(z)), None]
        middle = np.nanmedian(z, axis=0)
        found = [self._from(middle + stretch * (z - middle), state)]
        if self.law.is_function and density.dimension > 1:  # which may be cut off in any corner
            rows = rng.integers(len(z), size=(2, _CORNERS))
            mixed = (z[rows[0]] - middle) * rng.normal(0, 1.5, (_CORNERS, 1)) + z[rows[1]]
            found.append(self._from(mixed, state[rows[1]]))
        found.append(self._from(*scattered(density, rng, 48)))
        for mode in self.bulk.modes[:64]:
            offsets = np.linspace(0, 2, 8)[:, None] * rng.standard_normal((8, density.dimension))
            found.append(self._from(mode.at(offsets), mode.state))
        if density.discrete and (states := density.all_states(4096)) is not None:
            found.append(self._from(z[rng.integers(len(z), size=len(states))], states))
        return self.at(np.vstack([*found, *self.claimed_tails(typical.x[:1])]))

    def claimed_tails(self, origin: Floats) -> Iterator[Floats]:
        """Far quantiles of the claim, where it may have a small mode that no draw landed on."""
        for name, marginal in self.law.marginals.items():
            if len(origin) and not self.shapes[name]:
                point = points.unflatten(np.tile(origin, (len(_TAILS), 1)), self.shapes)
                x = points.flatten(point | {name: marginal.ppf(_TAILS)}, self.shapes)
                yield x[np.isfinite(x).all(axis=1)]

    def along_axes(self, origin: Floats, matters: Any, most: int = MOST_RAYS) -> Probed:
        """Rays from `origin` along each element, and a step past the first edge of either support.

        `matters(probes)` says where the density is high enough for an edge to be worth finding.
        """
        axes = self.rng.permutation(np.flatnonzero(~self.tied))[: min(most, MOST_RAYS)]
        steps = np.zeros((len(axes), len(origin)))
        steps[range(len(axes)), axes] = np.where(self.discrete, 1, self.bulk.scale)[axes]
        steps, smooth = np.vstack([steps, -steps]), np.tile(~self.discrete[axes], 2)

        def shoot(steps: Floats, reach: Floats) -> tuple[Probed, Floats]:
            """The probes, and for each -inf outside either support, 1 if it matters, or else 0."""
            rays = self.at((origin + reach[..., None] * steps[:, None]).reshape(-1, len(origin)))
            return rays, np.where(rays.shared, matters(rays), -np.inf).reshape(reach.shape)

        rays, status = shoot(steps, np.tile(_RAY, (len(steps), 1)))
        beyond = status.argmin(axis=1)
        edged = smooth & (beyond > 0) & (status.min(axis=1) == -np.inf)
        steps, beyond = steps[edged], beyond[edged]
        found = find_edge(
            lambda rows, reach: shoot(steps[rows], reach)[1],
            Brackets(_RAY[beyond - 1], _RAY[beyond], status[edged, beyond - 1]),
            lambda rows, near, far: _marks(near, far, origin, steps[rows])[:, 1:-1],
            lambda found: (found.logp > 0) & (found.outside - found.inside >= SLIVER),
        )
        edges = origin + found.outside[:, None] * steps
        return rays + self.at((edges + 2 * np.sign(steps) * self.nudge(edges))[found.logp > 0])

    def nudge(self, x: Floats) -> Floats:
        """A move too small to matter, along every element that can move on its own."""
        size = SLIVER * self.bulk.scale + 8 * np.spacing(abs(x))
        return np.where(self.discrete | self.tied, 0, size)


def _marks(near: Floats, far: Floats, origin: Floats, steps: Floats) -> Floats:
    """Even marks along each ray, and a pair astride each of 0 and 1, where most supports end."""
    usual = ([0, 1] - ((steps != 0) @ origin)[:, None]) / steps.sum(axis=1, keepdims=True)
    astride = np.hstack([usual - SLIVER / 4, usual + SLIVER / 4]).clip(near[:, None], far[:, None])
    return np.sort(np.hstack([np.linspace(near, far, 12, axis=1), astride]), axis=1)
