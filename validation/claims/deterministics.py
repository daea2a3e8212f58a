"""Claims about a Deterministic, turned into claims about its free variable."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from bayescheck.analytic.bisection import first_float
from bayescheck.analytic.distributions.numerical import over_leading_axes
from bayescheck.analytic.distributions.preimage import Preimage
from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import Law, mistake, require_known, totals
from bayescheck.validation.claims.linear import LinearMap
from bayescheck.validation.model.density import Density

# How far from the model's start a Deterministic is tried, in unconstrained coordinates. Beyond
# the near ones a function such as the logistic may round to a constant.
_NEAR, _FAR = np.geomspace(0.01, 2, 128), np.geomspace(2, 1e3, 320)
_REACH = np.concatenate([_NEAR, _FAR, np.geomspace(1e3, 1e30, 64)])
_LARGEST = 1e100  # the square of a larger value may overflow
_ROUNDING = 1e-9


class Deterministic:
    """The Deterministic `name`, a strictly monotone function of each element of `free`."""

    def __init__(self, density: Density, name: str) -> None:
        self.name, self._density, y = name, density, density.deterministics[name]
        parents = density.parents([y])
        if len(parents) != 1:
            raise self._refusal(f"depends on {', '.join(parents) or 'no free variable'}")
        (self.free,) = parents
        self.shape = density.shapes[self.free]
        if self.free in density.discrete or density.is_tied(self.free):
            raise self._refusal(f"depends on {self.free}, which is discrete or constrained")
        self._value = density.evaluator([y])
        start, state = density.unconstrain(density.start)
        offsets = np.random.default_rng(0).standard_normal((len(_REACH), density.dimension))
        x = density.constrain(start + _REACH[:, None] * offsets, state)[self.free]
        if self._value(self._point(x[:1]))[0].shape[1:] != self.shape:
            raise self._refusal(f"has another shape than {self.free}")
        # The two gradients differ by just these weights if the Jacobian is diagonal.
        weights = np.linspace(1, 2, x[0].size).reshape(self.shape)
        self._slopes = density.gradient_evaluator(y, self.free, [1.0, weights])
        if self._slopes is None:
            raise self._refusal(f"PyTensor cannot differentiate, so claim {self.free}")
        slope, weighted = self._slopes(self._point(x[: len(_NEAR)]))
        if not np.allclose(weighted, weights * slope, _ROUNDING, 0, equal_nan=True):
            raise self._refusal(f"mixes the elements of {self.free}")
        self.sign = np.sign(slope[0])

        x = np.sort(np.where(abs(x) < _LARGEST, x, x[0]), axis=0)
        rising = self.sign * self.forward(x)
        falls = rising < np.fmax.accumulate(rising) - _ROUNDING * abs(rising)
        if falls.any() or not np.all(self.sign * slope > 0):
            raise self._refusal(f"is not strictly monotone on the support of {self.free}")
        x = np.where(np.isnan(rising), np.nan, x)
        self.bounds = np.nanmin(x, axis=0), np.nanmax(x, axis=0)
        self.range = np.sort([self.forward(bound) for bound in self.bounds], axis=0)

    def _refusal(self, reason: str) -> InputError:
        return mistake(
            self._density,
            f"the claim names the Deterministic {self.name}, which {reason}; it must be a "
            "one-to-one function of one continuous variable, element by element or linear",
        )

    def _point(self, x: Floats) -> Point:
        return points.take(self._density.start, np.zeros(len(x), int)) | {self.free: x}

    def _apply(self, evaluate: Any, x: Floats) -> Floats:
        def on_batch(batch: Floats) -> Floats:
            return np.broadcast_to(evaluate(self._point(batch))[0], batch.shape)

        return over_leading_axes(on_batch, x, self.shape)

    def forward(self, x: Floats) -> Floats:
        return self._apply(self._value, x)

    def log_slope(self, x: Floats) -> Floats:
        """-inf off the support, or a claim about x² would give mass to a negative x too."""
        inside = (self.bounds[0] <= x) & (x <= self.bounds[1])
        return np.where(inside, np.log(abs(self._apply(self._slopes, x))), -np.inf)

    def backward(self, y: Floats) -> Floats:
        """The nearest bound where `y` is out of range."""
        x = first_float(lambda x: self.sign * self.forward(x) >= self.sign * y, *self.bounds)
        return np.where(np.isnan(y), np.nan, x)

    def log_jacobian(self, point: Point) -> Floats:
        return totals(self.log_slope(point[self.free]), point)

    def holds(self, law: Law) -> bool:
        """Whether `law` has no mass on values that the Deterministic cannot take."""
        lower, upper = self.range
        if marginal := law.marginals.get(self.name):
            return bool(np.all(marginal.cdf(upper) - marginal.cdf(lower) > 1 - _ROUNDING))
        draws = law.sample(1000, np.random.default_rng(0))
        return bool(draws and np.all((lower <= draws[self.name]) & (draws[self.name] <= upper)))


def _of_free(change: Deterministic | LinearMap, law: Law, typical: Law | None) -> Law:
    """`law`, with the free variable in the Deterministic's place.

    `typical` is the same, or for a conditional its law at one point. If that has mass out of
    range, the result is left a bare function, so that its mass gets measured.
    """
    name, free = change.name, change.free

    def logpdf(point: Point) -> Floats:
        return law.logpdf(point | {name: change.forward(point[free])}) + change.log_jacobian(point)

    def sampler(count: int, rng: np.random.Generator, known: Point) -> Point:
        draws = law.sampler(count, rng, known) if law.sampler else {}
        draws[free] = change.backward(draws.pop(name))
        return draws

    names = tuple(free if own == name else own for own in law.names)
    marginals = {own: marginal for own, marginal in law.marginals.items() if own != name}
    whole, changes = not law.is_function, law.changes
    if isinstance(change, Deterministic):
        whole, changes = whole and typical is not None and change.holds(typical), (*changes, change)
        if name in law.marginals:
            marginals[free] = Preimage(change, law.marginals[name])
    bare = Law(names, {name: law.source}, logpdf, None, {}, law.up_to_constant, changes)
    return replace(bare, sampler=sampler, marginals=marginals) if whole else bare


class Variables:
    """What a claim can name: the free variables of `density`, and its one-to-one Deterministics."""

    def __init__(self, density: Density) -> None:
        self.density = density
        self._changes: dict[str, Deterministic | LinearMap] = {}

    def _change(self, name: str) -> Deterministic | LinearMap:
        if name not in self._changes:
            linear = LinearMap.of(self.density, name)
            self._changes[name] = linear or Deterministic(self.density, name)
        return self._changes[name]

    def changes(self, names: Iterable[str]) -> list[Deterministic | LinearMap]:
        """Those for the Deterministics among `names`."""
        return [self._change(name) for name in names if name in self.density.deterministics]

    def free(self, name: str) -> str:
        """The free variable that `name` is, or is a function of."""
        if name in self.density.deterministics:
            return self._change(name).free
        require_known(self.density, [name], "the claim")
        return name

    def values(self, names: Iterable[str], point: Point) -> Point:
        """As a user's function gets them: labels and counts are integers."""
        values = {name: np.asarray(point[self.free(name)]) for name in names}
        values |= {c.name: c.forward(point[c.free]) for c in self.changes(names)}
        return {n: x.astype(int) if n in self.density.discrete else x for n, x in values.items()}

    def of_free(self, law: Law, typical: Law | None) -> Law:
        """`law`, with a free variable for each Deterministic in it."""
        for change in self.changes(law.names):
            law = _of_free(change, law, typical)
        return law
