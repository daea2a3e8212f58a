"""Variables whose full conditionals are Beta, Gamma, inverse gamma or Dirichlet.

The gradient of the log density gives every element's natural parameters at once, whichever data it
explains. The integral is then the density over the conditional at any one point (Chib, 1995), and
the family is confirmed by finding the same value at points out to the far tails.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.conjugacy.regression import MOST_MISFIT, regress
from bayescheck.validation.marginalised.block import NEAR, Block, NotRemovable
from bayescheck.validation.marginalised.elements import (
    changed,
    require_seen,
    supports,
    trial_values,
)
from bayescheck.validation.marginalised.sparsity import parts
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.factors import Factors
from bayescheck.validation.model.probes import Probe, through_one
from bayescheck.validation.tolerances import EPSILON, SAFETY

_TINY, _HUGE, _NEARLY_ONE = 2.0**-170, 2.0**170, 1 - 2.0**-40
_LADDER = np.array([1e-30, 1e-12, 1e-5, 0.02, 0.3, 0.8, 2.5, 40, 1e3, 1e5, 1e8, 1e12])
_SPREADS = (1, 4, 30)  # how far draws are pushed out, on the log scale


@dataclass(frozen=True)
class ConjugateForm:
    """x ∂logp/∂x is p + q × `statistic(x)`. It is read at two `probes`, where each part rules."""

    law: Callable[[Floats, Floats], Any]
    statistic: Callable[[Any], Any]
    term: Callable[[Floats], Floats]  # of the log density, beside log x
    probes: tuple[float, ...]


_BETA = ConjugateForm(
    lambda p, q: laws.Beta.unchecked(alpha=p + 1, beta=1 - q),
    lambda x: x / (1 - x),
    lambda x: np.log1p(-x),
    (_TINY, _NEARLY_ONE),
)
_GAMMA = ConjugateForm(
    lambda p, q: laws.Gamma.unchecked(shape=p + 1, rate=-q),
    np.positive,
    np.positive,
    (_TINY, _HUGE),
)
_INVERSE_GAMMA = ConjugateForm(
    lambda p, q: laws.InverseGamma.unchecked(shape=-p - 1, scale=q),
    np.reciprocal,
    np.reciprocal,
    (_HUGE, _TINY),
)
_DIRICHLET = ConjugateForm(lambda p, _: laws.Dirichlet.unchecked(alpha=p + 1), np.sign, np.sign, ())


def family_of(
    whole: Density, factors: Factors, name: str, ends: Floats, trials: Point
) -> ConjugateForm | None:
    """The family that a variable seems to be in, when all its elements move as one."""
    simplex = name in whole.simplices
    lower, upper = np.array([[0], [1]]) if simplex else ends
    if not ((lower == 0).all() and ((upper == 1).all() or (upper == np.inf).all())):
        return None
    x = _LADDER if upper[0] > 1 else _LADDER / (1 + _LADDER)
    values = np.multiply.outer(x, np.ones(whole.shapes[name]))
    if simplex:  # whose first part is a beta, while the others share the rest evenly
        values[..., 1:] = (1 - values[..., 1:]) / max(values.shape[-1] - 1, 1)
    terms = factors.terms(points.take(trials, [1] * len(x)) | {name: values})
    varying = np.array([term for term in terms.values() if not (term == term[0]).all()] + [0 * x])
    logp, noise = varying.sum(axis=0), EPSILON * (1 + abs(varying).sum(axis=0))
    for family in [_GAMMA, _INVERSE_GAMMA] if upper[0] > 1 else [_BETA]:
        statistics = np.column_stack([np.log(x), family.term(x)])
        fit = regress(statistics[None], logp[None], noise[None])
        if np.isfinite(logp).all() and fit.misfit < MOST_MISFIT:
            return _DIRICHLET if simplex else family
    return None


class ConjugateBlock(Block):
    how = "integrated out by conjugacy"

    def __init__(
        self, whole: Density, names: Sequence[str], terms: Sequence[str], trials: Point
    ) -> None:
        super().__init__(whole, names, terms, trials)
        self._factors = Factors(whole, [*whole.shapes], terms)
        self._families: dict[str, ConjugateForm] = {}
        self._supports = supports(whole, self.names, trials)
        for name, ends in self._supports.items():
            if not (family := family_of(whole, self._factors, name, ends, trials)):
                raise NotRemovable("its full conditional is in no known family")
            self._families[name] = family
        if not self._factors.is_differentiable(self.names):
            raise NotRemovable("the log density has no gradient in it")
        self.size = 8 * sum(v.size for v in self._factors.elements(whole.start).values())
        self._confirm()

    def _laws(self, point: Point) -> dict[str, Any]:
        count, readings = points.count(point), []
        for k in range(1 + any(family.probes for family in self._families.values())):
            x = {}
            for name, shape in self.shapes.items():
                probes = self._families[name].probes
                x[name] = np.full((count, *shape), probes[k] if probes else 1 / shape[-1])
            gradient = self._factors.gradient(point | x, self.names)
            readings.append({name: x[name] * gradient[name] for name in self.names})
        result = {}
        for name, family in self._families.items():
            first, last = readings[0][name], readings[-1][name]
            low, high = map(family.statistic, family.probes) if family.probes else (0, 1)
            q = (last - first) / (high - low)
            result[name] = family.law(first - q * low, q)
        return result

    def _inside(self, name: str, x: Floats) -> Floats:
        family = self._families[name]
        x = np.nan_to_num(x, nan=0.5).clip(_TINY, _NEARLY_ONE if family is _BETA else _HUGE)
        return x / x.sum(axis=-1, keepdims=True) if family is _DIRICHLET else x

    def _centres(self, conditionals: dict[str, Any]) -> Point:
        centres = {name: law.centre() for name, law in conditionals.items()}
        return {
            n: self._inside(n, x["x"] if isinstance(x, dict) else x) for n, x in centres.items()
        }

    def _ratio(self, point: Point, conditionals: dict[str, Any]) -> Floats:
        """The terms over the conditional density. It is infinite if that has infinite mass."""
        total = sum(self._factors.terms(point).values(), np.zeros(points.count(point)))
        parameters = (x for law in conditionals.values() for x in law.parameters.values())
        least = np.min([_by_row(x).min(axis=1) for x in parameters], axis=0)
        logpdf = sum(_by_row(law.logpdf(point[n])).sum(axis=1) for n, law in conditionals.items())
        ratio = np.select([least > 0, least < -1e-6], [total - logpdf, np.inf], np.nan)
        return np.where(total == -np.inf, -np.inf, ratio)

    def log_mass(self, point: Point) -> Floats:
        small = parts(point, 2 * self.size)  # so that the many temporaries stay in the cache
        return np.concatenate([self._at_centres(self._ratio, part) for part in small])

    def rounding(self, point: Point) -> Floats:
        return self._at_centres(self._rounding, point)

    def _at_centres(self, f: Callable[[Point, dict[str, Any]], Floats], point: Point) -> Floats:
        conditionals = self._laws(point)
        return f(point | self._centres(conditionals), conditionals)

    def _rounding(self, point: Point, conditionals: dict[str, Any]) -> Floats:
        """A shape enters the model less one, so a small one has few digits."""
        shapes = [next(iter(law.parameters.values())) for law in conditionals.values()]
        shapes += [law.beta for law in conditionals.values() if isinstance(law, laws.Beta)]
        lost = sum(_by_row(1 / abs(shape) + abs(shape)).sum(axis=1) for shape in shapes)
        return self._factors.rounding(point) + 2 * EPSILON * lost

    def _confirm(self) -> None:
        rng, trials = np.random.default_rng(0), self.trials
        centres = self._centres(conditionals := self._laws(trials))
        expected = self._ratio(central := trials | centres, conditionals)
        if (expected == np.inf).any() or not np.isfinite(expected[:NEAR]).any():
            raise NotRemovable("its full conditional has infinite mass, or is in no known family")
        places = [trial_values(self.whole, self._supports, rng)]
        for spread in _SPREADS:
            places.append(
                {n: x * np.exp(spread * rng.uniform(-1, 1, x.shape)) for n, x in centres.items()}
            )
        places += [{n: np.full(x.shape, end) for n, x in centres.items()} for end in (_TINY, _HUGE)]
        for place in places:
            at = trials | {name: self._inside(name, x) for name, x in place.items()}
            found = self._ratio(at, conditionals)
            # An overflow is no wall, but it takes an extreme point.
            tested = np.isfinite(expected) & (np.isfinite(found) | (np.arange(len(found)) < NEAR))
            excess = abs(found - expected) - 1e-12 * (1 + abs(expected))
            if (excess <= 0)[tested].all():  # and the bound on rounding need not be compiled
                continue
            noise = self._rounding(central, conditionals) + self._rounding(at, conditionals)
            if not (excess <= SAFETY * noise)[tested].all():
                raise NotRemovable("its full conditional is in no known family")
        before, after = (self._factors.elements(trials | x) for x in (centres, places[0]))
        require_seen(self.whole, changed(before, after))

    def draw(self, point: Point, rng: np.random.Generator) -> Point:
        return {name: law.sample(rng=rng) for name, law in self._laws(point).items()}

    def through(self, name: str) -> tuple[str, Probe] | None:
        return through_one(self.whole, self.names, self.whole.deterministics[name])

    def laws(self, point: Point, names: Sequence[str]) -> dict[str, Marginal]:
        found = {name: law for name, law in self._laws(point).items() if name in names}
        return {
            n: law if isinstance(law, Marginal) else _shares(law.alpha) for n, law in found.items()
        }


def _shares(alpha: Floats) -> Marginal:
    """A Dirichlet's elements. The others are added up, since a difference would lose digits."""
    zeros = np.zeros_like(alpha[..., :1])
    before = np.concatenate([zeros, np.cumsum(alpha[..., :-1], axis=-1)], axis=-1)
    after = np.concatenate([np.cumsum(alpha[..., :0:-1], axis=-1)[..., ::-1], zeros], axis=-1)
    return laws.Beta.unchecked(alpha=alpha, beta=before + after)


def _by_row(values: Floats) -> Floats:
    return values.reshape(len(values), -1)
