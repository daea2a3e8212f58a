"""A full conditional as a slice through the joint density, so that nothing new is compiled."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import totals
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.jacobians import log_jacobian_by_element
from bayescheck.validation.steps.block import Piece

_GRADIENT_PAYS_FROM = 40  # dimensions; below it, differences cost less than compiling


class Conditional(LogDensity):
    """`joint` as a function of the `pieces`, with all else held at the one point `at`.

    `joint` is the density of the model `whole`, perhaps with variables integrated out. Each piece
    is a variable here, under its own name. `prior` holds draws of all the model's variables.
    """

    deterministics: Mapping[str, Any] = {}

    def __init__(
        self, whole: Density, joint: LogDensity, pieces: Sequence[Piece], at: Point, prior: Point
    ) -> None:
        self.whole, self.joint, self.at, self._prior = whole, joint, at, prior
        self.model, self.pieces = whole.model, {piece.name: piece for piece in pieces}
        self.start = self.picked(at)
        self.shapes = {name: value.shape[1:] for name, value in self.start.items()}
        self.discrete = tuple(p.name for p in pieces if p.free in whole.discrete)
        self.simplices = tuple(p.name for p in pieces if p.free in whole.simplices)
        self.point_masses = tuple(p.name for p in pieces if p.free in whole.point_masses)
        self.has_flat_prior, self.has_potentials = joint.has_flat_prior, joint.has_potentials
        self.may_hide_modes = whole.may_hide_modes
        self._columns = {piece.name: _columns(joint, piece) for piece in pieces}
        moving = {piece.free for piece in pieces if not piece.index}
        self.given = {name: at[name][0] for name in joint.shapes if name not in moving}
        self.data = {**joint.data, **self.given}

    def picked(self, point: Point) -> Point:
        """The pieces of points of the whole model."""
        return {
            name: (p.change.forward(point[p.free]) if p.change else point[p.free])[p.rows]
            for name, p in self.pieces.items()
        }

    def embedded(self, point: Mapping[str, ArrayLike]) -> tuple[Point, Floats]:
        """Points of the whole model, and the log slope of any Deterministics among the pieces."""
        values = {name: np.asarray(point[name]) for name in self.pieces}
        count = points.count(values)
        full = {name: np.broadcast_to(x, (count, *x.shape[1:])) for name, x in self.at.items()}
        log_slope = np.zeros(count)
        for name, piece in self.pieces.items():
            x, new = full[piece.free].copy(), values[name]
            if change := piece.change:
                y = np.array(change.forward(x))
                y[piece.rows] = new
                free, (lower, upper) = change.backward(y), change.range
                slopes = np.where((lower <= y) & (y <= upper), change.log_slope(free), np.inf)
                new, log_slope = free[piece.rows], log_slope + totals(slopes[piece.rows], values)
            x[piece.rows] = new
            full[piece.free] = x
        return full, log_slope

    def logp(self, point: Mapping[str, ArrayLike]) -> Floats:
        full, log_slope = self.embedded(point)
        return np.where(log_slope == np.inf, -np.inf, self.joint.logp(full) - log_slope)

    def terms(self, point: Mapping[str, ArrayLike], summed: bool = True) -> dict[str, Floats]:
        full, log_slope = self.embedded(point)
        terms = self.joint.terms(full, summed)
        if summed:  # a piece's prior rules out what its bounds do, even if it has no term
            z, state = self.joint.unconstrain(full)
            outside = np.isnan(z).any(axis=1) | ~self.joint.allows(state)
            for name, piece in self.pieces.items():
                terms[name] = np.where(outside, -np.inf, terms.pop(piece.free, 0) - log_slope)
                log_slope = np.zeros(len(z))
        return terms

    def rounding(self, point: Mapping[str, ArrayLike]) -> Floats:
        return self.joint.rounding(self.embedded(point)[0])

    def prior_points(self, count: int, rng: np.random.Generator) -> Point:
        rows = rng.integers(points.count(self._prior), size=count)
        return self.picked(points.take(self._prior, rows))

    def with_data(self, data: Mapping[str, ArrayLike]) -> Self:
        held = {name: np.asarray(x)[None] for name, x in data.items() if name in self.given}
        twin = copy(self)
        twin.at = self.at | held
        if observed := {name: x for name, x in data.items() if name not in held}:
            twin.joint = self.joint.with_data(observed)
        return twin

    def component_centres(self, point: Point) -> Floats:
        return self.joint.component_centres(self.embedded(point)[0])

    def holds_labels(self, name: str) -> bool:
        return self.whole.holds_labels(self.pieces[name].free)

    @property
    def numbers(self) -> list[Floats]:
        return [*self.joint.numbers, *map(np.asarray, self.given.values())]

    @property
    def sizes(self) -> Mapping[str, int]:
        return {name: len(columns) for name, columns in self._columns.items()}

    @property
    def state_bounds(self) -> Floats:
        return self.joint.state_bounds[:, self._in_state]

    @property
    def size(self) -> int:
        return self.joint.size

    @property
    def cost(self) -> int:
        return self.joint.cost

    # Coordinates: the joint's own, or the plain values where those would move what is held

    def unconstrain(self, point: Mapping[str, ArrayLike]) -> tuple[Floats, Floats]:
        z, state = self.joint.unconstrain(self.embedded(point)[0])
        if not self._aligned:
            values = {name: np.asarray(point[name]) for name in self._continuous}
            return points.flatten(values, self._continuous), state[:, self._in_state]
        return z[:, self._in_z], state[:, self._in_state]

    def constrain(self, z: Floats, state: ArrayLike = ()) -> Point:
        if not self._aligned:
            unmoved = np.repeat(self._origin[0][:, self._in_z], len(z), axis=0)
            point = self.picked(self.joint.constrain(*self._widened(unmoved, state)))
            return point | points.unflatten(z, self._continuous)
        return self.picked(self.joint.constrain(*self._widened(z, state)))

    def log_jacobian(self, z: Floats, state: ArrayLike = ()) -> Floats:
        if not self._aligned:
            return np.zeros(len(z))
        wide = self._widened(z, state)
        total = self.joint.log_jacobian(*wide) - self._held_log_jacobian
        for piece in self.pieces.values():
            if piece.change:
                point = self.joint.constrain(*wide)
                total += totals(piece.change.log_slope(point[piece.free])[piece.rows], point)
        return np.where(total < np.inf, total, np.nan)  # a slope may overflow

    def logp_at(self, z: Floats, state: ArrayLike = (), jacobian: bool = True) -> Floats:
        if self._aligned and jacobian:
            return self.joint.logp_at(*self._widened(z, state)) - self._held_log_jacobian
        return super().logp_at(z, state, jacobian)

    def gradient_at(
        self, z: Floats, state: ArrayLike = (), jacobian: bool = True
    ) -> tuple[Floats, Floats]:
        logp, gradient = self.joint.gradient_at(*self._widened(z, state), jacobian)
        return logp - (self._held_log_jacobian if jacobian else 0), gradient[:, self._in_z]

    @property
    def differentiable(self) -> bool:  # type: ignore[override]
        plain = self._aligned and not any(piece.change for piece in self.pieces.values())
        return plain and self.dimension >= _GRADIENT_PAYS_FROM and self.joint.differentiable

    @cached_property
    def _continuous(self) -> points.Shapes:
        return {name: shape for name, shape in self.shapes.items() if name not in self.discrete}

    @cached_property
    def _in_z(self) -> NDArray[np.intp]:
        return np.concatenate([np.empty(0, int), *map(self._columns.__getitem__, self._continuous)])

    @cached_property
    def _in_state(self) -> NDArray[np.intp]:
        return np.concatenate([np.empty(0, int), *map(self._columns.__getitem__, self.discrete)])

    @cached_property
    def _origin(self) -> tuple[Floats, Floats]:
        return self.joint.unconstrain(self.at)

    def _widened(self, z: Floats, state: ArrayLike) -> tuple[Floats, Floats]:
        wide_z, wide_state = (np.repeat(row, len(z), axis=0) for row in self._origin)
        wide_z[:, self._in_z], wide_state[:, self._in_state] = z, state
        return wide_z, wide_state

    @cached_property
    def _aligned(self) -> bool:
        """False for an element of an ordered vector, or the bound of another variable."""
        z, state = self._origin
        if any(map(self.is_tied, self.shapes)):
            return True
        own = np.isin(range(z.shape[1]), self._in_z)
        indexed = np.isin(self.joint.coordinates, [p.free for p in self.pieces.values()]) & ~own
        moved = self.joint.constrain(z + np.array([0 * own, own, indexed]), state)
        mine = self.picked(moved)
        for piece in self.pieces.values():
            moved[piece.free] = moved[piece.free].copy()
            moved[piece.free][piece.rows] = 0
        kept = [x[[0, 1]] for x in moved.values()] + [x[[0, 2]] for x in mine.values()]
        return not self.dimension or all(np.allclose(a, b, 1e-12, 0) for a, b in kept)

    @cached_property
    def _held_log_jacobian(self) -> float:
        total = self.joint.log_jacobian(*self._origin)[0]
        for name in self._continuous:
            piece = self.pieces[name]
            own = log_jacobian_by_element(self.whole, piece.free, self.at)[0]
            total -= np.sum(own[piece.index[: own.ndim]])
        return float(total)


def _columns(joint: LogDensity, piece: Piece) -> NDArray[np.intp]:
    """Those of a piece in `z`, or in `state`."""
    name, shape = piece.free, joint.shapes[piece.free]
    alike = [n for n in joint.sizes if (n in joint.discrete) == (name in joint.discrete)]
    start = sum(joint.sizes[other] for other in alike[: alike.index(name)])
    columns = start + np.arange(joint.sizes[name])
    if not piece.index:
        return columns
    leading = shape[: len(piece.index)]
    if joint.is_tied(name) and (len(leading) == len(shape) or len(columns) % np.prod(leading)):
        raise InputError(
            f"{piece.text} cannot move while the rest of {name} is held, since a constraint ties "
            "them together: name the whole of it"
        )
    return columns.reshape(*leading, -1)[piece.index].ravel()
