"""Changes of variable: the scales on which textbooks take a Laplace approximation."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, softmax

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.logdensity import LogDensity

_MOST_CHOICES = 6
_NEAR = 3  # in sds: a scale on which the claim lies that much further out is not the one meant


@dataclass(frozen=True)
class Scale:
    """v = forward(x) and x = back(v). The elements of `log_jacobian(x)` sum to log |dx/dv|."""

    words: str
    forward: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]
    log_jacobian: Callable[[Floats], Floats] | None = None


OWN = Scale("{}", np.asarray, np.asarray)
_OF_ELEMENTS = (
    OWN,
    Scale("log {}", np.log, np.exp, np.log),
    Scale("logit {}", logit, expit, lambda p: np.log(p) + np.log1p(-p)),
)
_OF_SIMPLICES = (
    Scale(
        "{} without its last element",
        lambda p: p[..., :-1],
        lambda v: np.append(v, 1 - v.sum(-1, keepdims=True), -1),
    ),
    Scale(
        "the log ratios of {} to its last element",
        lambda p: np.log(p[..., :-1] / p[..., -1:]),
        lambda v: softmax(np.append(v, 0 * v[..., :1], -1), -1),
        np.log,
    ),
)


class Rescaled(LogDensity):
    """The density of each variable on a scale of its own, as a function of the same `z`."""

    def __init__(self, whole: LogDensity, scales: Mapping[str, Scale]) -> None:
        self.whole, self.scales, self.shapes, self.start = whole, scales, whole.shapes, whole.start
        self.jacobians = {name: s.log_jacobian for name, s in scales.items() if s.log_jacobian}
        self._free = _free_shapes(whole)

    def __str__(self) -> str:
        changed = [s.words.format(name) for name, s in self.scales.items() if s is not OWN]
        return f"the scale of {' and '.join(changed)}" if changed else "the variables' own scale"

    @property
    def sizes(self) -> Mapping[str, int]:
        return self.whole.sizes

    @property
    def labels(self) -> list[str]:
        return self.whole.labels if self._free == self.shapes else points.labels(self._free)

    def logp(self, point: Mapping[str, ArrayLike]) -> Floats:
        terms = (jacobian(np.asarray(point[name])) for name, jacobian in self.jacobians.items())
        return self.whole.logp(point) + sum(x.reshape(len(x), -1).sum(axis=1) for x in terms)

    def unconstrain(self, point: Mapping[str, ArrayLike]) -> tuple[Floats, Floats]:
        return self.whole.unconstrain(point)

    def constrain(self, z: Floats, state: ArrayLike = ()) -> Point:
        return self.whole.constrain(z, state)

    def values(self, z: Floats) -> Floats:
        x = self.constrain(z)
        return points.flatten({n: s.forward(x[n]) for n, s in self.scales.items()}, self._free)

    def z(self, values: Floats) -> Floats:
        v = points.unflatten(values, self._free)
        return self.unconstrain({n: s.back(v[n]) for n, s in self.scales.items()})[0]


def _free_shapes(density: LogDensity) -> dict[str, tuple[int, ...]]:
    return {
        name: (*shape[:-1], shape[-1] - 1) if name in density.simplices else shape
        for name, shape in density.shapes.items()
    }


def likely_scales(density: LogDensity, values: Floats, around: Floats) -> Iterator[Rescaled]:
    """Those but the variables' own on which `values` lie near the rows `around`, which are `z`."""
    if len(values) != density.dimension or any(
        density.is_tied(name) != (name in density.simplices) for name in density.shapes
    ):
        return
    free, x, options = _free_shapes(density), density.constrain(around), []
    claimed, z = points.unflatten(values[None], free), points.unflatten(around, free)
    for name in free:
        scales = _OF_SIMPLICES if name in density.simplices else _OF_ELEMENTS
        distances = {}
        for scale in [OWN] if np.array_equal(x[name], z[name]) else scales:
            v = scale.forward(x[name])
            sds = abs(claimed[name] - np.median(v, axis=0)) / v.std(axis=0)
            if np.isfinite(sds).all():
                distances[scale] = sds.max()
        nearest = sorted(distances, key=distances.__getitem__)
        options.append([s for s in nearest if distances[s] < distances[nearest[0]] + _NEAR])
    for choice in islice(product(*options), _MOST_CHOICES):
        if {*choice} != {OWN}:
            yield Rescaled(density, dict(zip(free, choice, strict=True)))
