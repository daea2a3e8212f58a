"""The change of variables for a Deterministic that is a linear map, as `pm.gp.Latent` makes."""

from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.model.density import Density

_DISTANCES = np.geomspace(0.01, 1e6, 64)  # at which a map must be linear
_ROUNDING = 1e-12
_WORST_CONDITION = 1e12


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
        if others or prod(shape) < 2 or free in density.discrete or density.is_tied(free):
            return None
        size = prod(shape)
        far = _DISTANCES[:, None] * np.random.default_rng(0).normal(size=(len(_DISTANCES), size))
        x = np.vstack([np.zeros(size), np.eye(size), far])
        point = points.take(density.start, np.zeros(len(x), int)) | {free: x.reshape(-1, *shape)}
        (y,) = density.evaluator([density.deterministics[name]])(point)
        if y.shape != point[free].shape or not np.isfinite(y).all():
            return None
        y = y.reshape(x.shape)
        offset, matrix = y[0], (y[1 : size + 1] - y[0]).T
        sizes = (1 + abs(x).sum(axis=1, keepdims=True)) * abs(y[: size + 1]).max(axis=0)
        is_linear = np.all(abs(y - offset - x @ matrix.T) <= _ROUNDING * sizes)
        mixes = np.any(matrix != np.diag(np.diag(matrix)))
        if is_linear and mixes and np.linalg.cond(matrix) < _WORST_CONDITION:
            return cls(name, free, offset, matrix)
        return None

    def forward(self, x: Floats) -> Floats:
        return (self.offset + x.reshape(-1, len(self.offset)) @ self.matrix.T).reshape(x.shape)

    def backward(self, y: Floats) -> Floats:
        centred = y.reshape(-1, len(self.offset)) - self.offset
        return np.linalg.solve(self.matrix, centred.T).T.reshape(y.shape)

    def law_of_free(self, law: Law, typical: Law | None) -> Law:
        """`law`, with the free variable in the Deterministic's place."""
        log_jacobian = np.linalg.slogdet(self.matrix).logabsdet

        def logpdf(point: Point) -> Floats:
            return law.logpdf(point | {self.name: self.forward(point[self.free])}) + log_jacobian

        def sampler(count: int, rng: np.random.Generator, known: Point) -> Point:
            draws = law.sampler(count, rng, known) if law.sampler else {}
            draws[self.free] = self.backward(draws.pop(self.name))
            return draws

        return replace(
            law,
            names=tuple(self.free if name == self.name else name for name in law.names),
            source={self.name: law.source},
            logpdf=logpdf,
            sampler=sampler if law.sampler else None,
            marginals={n: m for n, m in law.marginals.items() if n != self.name},
        )
