"""Deterministics that are linear: a contrast, or a change of variables as `pm.gp.Latent` makes."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Self

import numpy as np

from bayescheck.analytic.curvature import is_diagonal
from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.elements import Columns, Elements

_REACH = np.geomspace(1e-2, 1e6, 256)  # from the start, where a function must still be linear
_ROUNDING = 1e-9
_WORST_CONDITION = 1e12


def linear_form(
    density: Density, name: str, columns: Columns | slice = slice(None)
) -> tuple[Floats, Floats] | None:
    """The slopes on all elements and the intercepts of a Deterministic, if it is linear."""
    expression = density.deterministics[name]
    parents, evaluate = density.parents([expression]), density.evaluator([expression])
    if {*parents} & {*density.discrete}:
        return None

    def at(x: Floats) -> Floats:
        (found,) = evaluate(points.unflatten(x, density.shapes))
        return found.reshape(len(x), -1)[:, columns].astype(float)

    start = points.flatten(density.start, density.shapes)
    steps = (1 + abs(start[0])) * np.isin(points.owners(density.shapes), parents)
    values = at(np.vstack([start, start + np.diag(steps)[steps > 0]]))
    slopes = np.zeros((values.shape[1], len(steps)))
    slopes[:, steps > 0] = (values[1:] - values[0]).T / steps[steps > 0]
    slopes[abs(slopes * steps) < 1e-13 * (abs(slopes) @ steps)[:, None]] = 0
    intercepts = values[0] - slopes @ start[0]
    z, state = density.unconstrain(density.start)
    z = z + _REACH[:, None] * stream(0, "contrast").standard_normal((len(_REACH), z.size))
    x = points.flatten(density.constrain(z, state), density.shapes)
    x = np.where(abs(x) < 1e100, x, start)
    allowed = _ROUNDING * ((abs(x) + steps) @ abs(slopes.T) + abs(intercepts))
    is_linear = (abs(at(x) - x @ slopes.T - intercepts) <= allowed).all()
    return (slopes, intercepts) if is_linear else None


@dataclass(frozen=True)
class LinearMap:
    """The Deterministic `name` is offset + matrix @ `free`, with an invertible matrix."""

    name: str
    free: str
    offset: Floats
    matrix: Floats

    @classmethod
    def of(cls, density: Density, name: str) -> Self | None:
        """None unless it is such a map, and mixes the elements of one unconstrained variable."""
        free, *others = density.parents([density.deterministics[name]]) or [""]
        shape = density.shapes.get(free, ())
        if others or prod(shape) < 2 or density.is_tied(free):
            return None
        if Elements(density).shapes[name] != shape or not (form := linear_form(density, name)):
            return None
        matrix = form[0][:, points.owners(density.shapes) == free]
        if is_diagonal(matrix) or not np.linalg.cond(matrix) < _WORST_CONDITION:
            return None
        return cls(name, free, form[1], matrix)

    def forward(self, x: Floats) -> Floats:
        return (self.offset + x.reshape(-1, len(self.offset)) @ self.matrix.T).reshape(x.shape)

    def backward(self, y: Floats) -> Floats:
        centred = y.reshape(-1, len(self.offset)) - self.offset
        return np.linalg.solve(self.matrix, centred.T).T.reshape(y.shape)

    def log_jacobian(self, point: Point) -> float:
        return self._log_determinant

    @cached_property
    def _log_determinant(self) -> float:
        return np.linalg.slogdet(self.matrix).logabsdet
