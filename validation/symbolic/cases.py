"""Testing formulas against PyMC's own log density, at other sizes, data and hyperparameters.

Cases are small and round, so that the first to fail makes a counterexample that can be read.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.evaluate import Evaluation
from bayescheck.validation.model.interpreter import Interpreter
from bayescheck.validation.model.symbols import FREE, OBSERVED
from bayescheck.validation.model.variables import is_multivariate, is_simplex
from bayescheck.validation.symbolic import laws
from bayescheck.validation.symbolic.families import RuleFactor
from bayescheck.validation.symbolic.joint import LogJoint
from bayescheck.validation.tolerances import FORMULA_DEPTH, FORMULA_GAP, FORMULA_ROUNDING

_SIZES = 2, 3, 1, 5, 4, 7, 6, 12
_ATTEMPTS = 24
_DRAWS, _OTHER_POINTS = 4, 2
_FAILURES = ValueError, ArithmeticError, IndexError, TypeError, NotImplementedError, AssertionError


@dataclass(frozen=True)
class Instance:
    """Lengths, and a value for every variable and all the data."""

    joint: LogJoint
    sizes: Mapping[Expr, Expr]
    values: Mapping[str, Any]
    number: int

    def shape(self, name: str) -> tuple[int, ...]:
        return self.joint.shape(name, self.sizes)

    def element(self, vector: str) -> int:
        """The one that is asked about in this case."""
        return self.number % self.shape(vector)[0]

    def but(self, values: Mapping[str, Any]) -> "Instance":
        return replace(self, values={**self.values, **values})

    def is_within_transforms(self, names: Collection[str]) -> bool:
        """A transform can rule out values that the log density allows."""
        ends = ((self.joint.confined[name], self.values[name]) for name in names)
        return all(np.all((np.max(e[0]) <= x) & (x <= np.min(e[1]))) for e, x in ends if e)

    def interpreter(self) -> Interpreter:
        def length(raw: Expr) -> int:
            return int(self.joint.length(raw).xreplace(self.sizes))

        return Interpreter(self.joint.reading, self.values, length)

    def evaluation(
        self, definitions: Mapping[Expr, Expr], factor: RuleFactor | None = None
    ) -> Evaluation:
        values = {self.joint.symbol(name): value for name, value in self.values.items()}
        if factor and factor.element is not None:
            values[factor.element] = self.element(factor.variable)
        return Evaluation({**self.sizes, **values}, definitions)


@dataclass(frozen=True)
class Instances:
    """Those in which the log density of `terms` is finite. Only the `varied` lengths change.

    If `wide`, later cases put each positive number on either side of 1, even a whole one.
    """

    joint: LogJoint
    terms: Sequence[str]
    varied: Collection[Expr]
    held: Collection[str]
    rng: np.random.Generator
    wide: bool = False

    def take(self, count: int) -> Iterator[Instance]:
        misses = 0
        for number in range(count):
            case = next(filter(None, (self._tried(number, k) for k in range(_ATTEMPTS))), None)
            if case:
                yield case
            elif (misses := misses + 1) > 2:
                return

    def _tried(self, number: int, attempt: int) -> Instance | None:
        with suppress(*_FAILURES):
            case = self._drawn(number, attempt)
            if np.isfinite(case.interpreter().logp(self.terms)):
                return case
        return None

    def _drawn(self, number: int, attempt: int) -> Instance:
        joint, sizes = self.joint, dict(self.joint.sizes)
        for length in (n for n in sizes if n in self.varied):
            first = joint.observations[:1] == [length]
            own = _SIZES[number % len(_SIZES)] + attempt // 6
            sizes[length] = sp.Integer(own if first else self.rng.integers(2, 4 + (number > 1)))
        case = Instance(joint, sizes, {}, number)
        for name, leaf in joint.leaves.items():
            if leaf.role not in (FREE, OBSERVED):
                case = case.but({name: self._like_its_own(case, name, attempt)})
        made = [*joint.model.named_vars.values()]
        random = joint.with_role(FREE, OBSERVED)
        for name in sorted(random, key=lambda name: made.index(joint.leaves[name].variables[0])):
            case = case.but({name: self.simulated(case, name, attempt)})
        return case

    def simulated(self, case: Instance, name: str, attempt: int = 0) -> Any:
        """From the model, unless it has no sampler or its prior is too vague for a fair case."""
        leaf, symbol = self.joint.leaves[name], self.joint.symbol(name)
        with suppress(*_FAILURES), np.errstate(all="ignore"):
            x = case.interpreter().draw(name, self.rng).reshape(case.shape(name))
            if symbol.is_integer or attempt % 4 == 3:  # a constraint may allow nothing else
                return x
            tame = (abs(x) < 30) & ((x > 0.03) | (not symbol.is_positive))
            if leaf.role == OBSERVED or tame.all():
                confined = symbol.is_positive or isinstance(symbol, ex.Symmetric)
                return x if confined and is_multivariate(leaf.variables[0]) else _rounded(x)
        if leaf.role == OBSERVED:
            return self._like_its_own(case, name, attempt)
        return self._any(case, name, is_simplex(self.joint.model, leaf.variables[0]))

    def _any(self, case: Instance, name: str, shares: bool) -> Any:
        symbol, shape, rng = self.joint.symbol(name), case.shape(name), self.rng
        if name in self.joint.ranges:
            return rng.integers(int(self.joint.ranges[name].xreplace(case.sizes)), size=shape)
        if isinstance(symbol, ex.Binary):
            return rng.integers(2, size=shape)
        if isinstance(symbol, ex.Symmetric):
            root = rng.integers(-2, 3, shape)
            return root @ root.mT / 2 + np.eye(shape[-1])
        if shares:
            return rng.dirichlet(np.full(shape[-1], 4), shape[:-1])
        if isinstance(symbol, ex.Unit):
            return rng.integers(1, 10, shape) / 10
        if symbol.is_integer:
            return rng.integers(2, 10, shape)
        sizes = rng.integers(3, 40, shape) / 10
        return sizes if symbol.is_positive else sizes * rng.choice([-1, 1], shape)

    def _like_its_own(self, case: Instance, name: str, attempt: int) -> Any:
        """Other numbers of the same kind. Later attempts stay nearer, for constraints unknown."""
        own, shape, rng = self.joint.leaves[name].value, case.shape(name), self.rng
        if name in self.held:
            return own.reshape(shape)
        sample = own.ravel()[:1000].astype(float) if own.size else np.ones(1)
        shares = own.ndim > 0 and own.shape[-1] > 1 and np.allclose(own[..., :1000].sum(-1), 1)
        shares = bool(shares and (sample > 0).all())
        special = isinstance(self.joint.symbol(name), ex.Binary | ex.Symmetric | ex.Unit)
        if shares or special or name in self.joint.ranges:
            return self._any(case, name, shares)
        is_wide = self.wide and case.number >= 2 * len(_SIZES) and attempt < 4
        if is_wide and self.joint.symbol(name).is_positive:
            return rng.integers(2, 20, shape) / 10
        picked, whole = rng.choice(sample, shape), (sample == np.round(sample)).all()
        if attempt >= _ATTEMPTS // 2:
            near = picked * rng.uniform(0.8, 1.25, shape)
            return np.round(near) if whole else near
        if ((sample > 0) & (sample < 1)).all():
            return rng.integers(1, 10, shape) / 10
        size = rng.integers(2, 10, shape) if whole else rng.integers(11, 50, shape) / 10
        signs = np.where(picked < 0, -1, 1)
        return np.where(np.isinf(picked), picked, size * signs)


def _rounded(x: Any) -> Any:
    scale = 10.0 ** np.maximum(1 - np.floor(np.log10(abs(x) + 1e-300)), 1).clip(max=15)
    return np.round(x * scale) / scale


@dataclass(frozen=True)
class Gap:
    """How the log density less the factors' varies over some points: by `gap`, about `constant`."""

    gap: float
    allowed: float
    constant: float

    @property
    def holds(self) -> bool:
        return self.gap <= self.allowed


def compare(
    cases: Instances, case: Instance, factors: Sequence[RuleFactor], named: Mapping[Expr, Expr]
) -> Gap | None:
    """At draws from the factors, and at points of the model's. None if too few can be used.

    Raises `laws.Invalid` where the factors have invalid parameters.
    """
    joint, rng, pairs = cases.joint, cases.rng, []
    names = {factor.variable for factor in factors}
    known: dict[str, Any] = {}
    for number in range(_DRAWS + _OTHER_POINTS + 1):
        point, claimed = case, 0.0
        for factor in factors:
            name = factor.variable
            at = () if factor.element is None else case.element(name)
            law = known.get(name) or laws.distribution(factor, point.evaluation(named, factor))
            if not (names - {name}) & set(laws.parents(joint, [factor], named)):
                known[name] = law
            value = np.array(point.values[name], float)
            if number > _DRAWS:
                value[at] = np.asarray(cases.simulated(point, name))[at]
            elif number:
                value[at] = laws.draw(law, rng)
            claimed += laws.log_density(law, value[at])
            point = point.but({name: value})
            if not np.isfinite(claimed):
                break
        with suppress(*_FAILURES):
            true, drawn = point.interpreter().logp(cases.terms), 0 < number <= _DRAWS
            if claimed == -np.inf and not point.is_within_transforms(names):
                continue
            if np.isfinite(claimed if drawn else true) and true < np.inf and claimed < np.inf:
                pairs.append((true, claimed))
    if len(pairs) < 3:
        return None
    both = np.array(pairs)
    with np.errstate(invalid="ignore"):
        both = both[(both > both.max(0) - FORMULA_DEPTH).any(1)]
        residuals = both[:, 0] - both[:, 1]
    if not np.isfinite(residuals).all():
        return Gap(np.inf, 0.0, np.nan)
    allowed = FORMULA_GAP + FORMULA_ROUNDING * abs(both).max()
    return Gap(np.ptp(residuals), allowed, np.median(residuals))
