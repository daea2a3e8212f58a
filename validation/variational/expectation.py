"""E log p under independent factors, term by term, as a function of the remaining variables.

A term is averaged over the factors that it involves, each by the cheapest rule that a second,
independent rule confirms to rounding. In a conjugate-exponential model those are signed rules, and
the result is exact. Failing any rule it is randomised quasi-Monte Carlo, on scrambled Sobol points.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import ndtri

from bayescheck.inputs.arrays import Floats
from bayescheck.validation import costs, points
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.factors import FactorGraph
from bayescheck.validation.tolerances import EPSILON, FLOOR, MARGIN, MOST_KURTOSIS, SAFETY
from bayescheck.validation.variational.blocks import Cubature, Rng
from bayescheck.validation.variational.factors import Columns, QFactor
from bayescheck.validation.variational.rules import Scheme

METHODS = EXACT, QUADRATURE, RANDOM = "exact", "quadrature", "randomised QMC"
_ELEMENTS_AT_ONCE = 2**22
_SCRAMBLES = 16  # their mean is 10 standard errors out once in 20 million times
_SHUFFLES = 24  # each has at least an even chance of showing an element that involves two blocks


class LaidRule(NamedTuple):
    """Values `x` of some `columns`. `weights` has one column, or one for each element of a term."""

    columns: Columns
    x: Floats
    weights: Floats


class Average(NamedTuple):
    """Each term's expectation at some points, with bounds on the error of their `total`."""

    terms: dict[str, Floats]
    error: Floats
    rounding: Floats

    @property
    def total(self) -> Floats:
        return sum(self.terms.values(), np.zeros(len(self.error)))


@dataclass(frozen=True)
class Terms:
    """The terms of a model's log density, on flattened points."""

    density: Density

    @cached_property
    def scopes(self) -> dict[str, set[str]]:
        return FactorGraph(self.density).reads

    @cached_property
    def width(self) -> int:
        return len(points.owners(self.density.shapes))

    @property
    def cost(self) -> int:
        """Of one point."""
        return max(self.density.size, self.width, 50)

    def involving(self, names: Collection[str]) -> list[str]:
        return [term for term, scope in self.scopes.items() if scope & {*names}]

    def elements(self, term: str, x: Floats) -> Floats:
        point = points.unflatten(x, self.density.shapes)
        return self.density.terms(point, summed=False)[term].reshape(len(x), -1).astype(float)

    def typical(self, factors: Sequence[QFactor]) -> Floats:
        x = np.zeros((len(factors[0].typical), self.width))
        for factor in factors:
            x[:, factor.columns] = factor.typical
        return x

    def on_grid(self, term: str, rules: Sequence[LaidRule], at: Floats) -> Floats:
        """The term's elements at each row of `at`, and each combination of the rules' points."""
        lengths = [len(rule.x) for rule in rules]
        grid = np.indices(lengths).reshape(len(rules), prod(lengths))
        x = np.repeat(at[:, None], grid.shape[1], axis=1)
        for rule, rows in zip(rules, grid, strict=True):
            x[..., rule.columns] = rule.x[rows]
        return self.elements(term, x.reshape(-1, self.width)).reshape(*x.shape[:2], -1)

    def average(self, term: str, rules: Sequence[LaidRule], at: Floats) -> Floats:
        """Two rows: the weighted sum at each row of `at`, and the sum of its terms' sizes.

        It is -inf where the term is so throughout, and NaN where it is so only in part.
        """
        weights = np.ones((1, 1))
        for rule in rules:
            weights = weights[:, None] * rule.weights
            weights = weights.reshape(-1, weights.shape[-1])
        parts, size = [], len(at) * len(weights) * max(self.width, self.density.size)
        for rows in np.array_split(at, min(len(at), 1 + size // _ELEMENTS_AT_ONCE)):
            values = self.on_grid(term, rules, rows)
            weighted = (values * weights).reshape(len(rows), -1)
            total, ruled_out = weighted.sum(axis=1), (values == -np.inf).any(axis=2).all(axis=1)
            total = np.where(ruled_out, -np.inf, np.where(np.isfinite(total), total, np.nan))
            parts.append([total, abs(weighted).sum(axis=1)])
        return np.hstack(parts)


class Expectation:
    """The sum of some `terms` of the log joint, averaged over `factors`.

    `typical` holds flat points that are plausible in every column. It is sized to serve `points`.
    """

    def __init__(
        self,
        joint: Terms,
        terms: Sequence[str],
        factors: Sequence[QFactor],
        typical: Floats,
        rng: Rng,
        points: int = 1,
    ) -> None:
        self.joint, self.factors, self.typical, self.rng = joint, factors, typical, rng
        self.points, self.method = points, EXACT
        self._noise: dict[str, float] = {}
        self._rules = {term: self._rules_for(term) for term in terms}

    def under(self, factors: Sequence[QFactor], terms: Sequence[str]) -> "Expectation":
        return Expectation(self.joint, terms, factors, self.typical, self.rng, self.points)

    def __call__(self, at: Floats, relative: bool = False) -> Average:
        """If `relative`, each value is less that at the first row, and so is more precise."""
        terms, error, rounding = {}, np.zeros(len(at)), np.zeros(len(at))
        for term, rules in self._rules.items():
            if rules is None:
                values, sizes = self._at_random(term, at, relative)
            else:
                values, sizes = np.stack([self.joint.average(term, r, at) for r in rules], axis=1)
            if relative:
                values = values - np.where(np.isfinite(values[:, :1]), values[:, :1], 0)
                sizes = sizes + sizes[:, :1]
            blur = SAFETY * (EPSILON * sizes[0] + self._noise[term])
            if rules is None:
                terms[term] = values.mean(axis=0)
                spread = stats.sem(values) + 2 * self._unseen(term)
            else:
                terms[term], spread = values[0], abs(values[1] - values[0])
            ruled_out = terms[term] == -np.inf
            # A gap that rounding explains is no fault of the rule's.
            explained = spread <= blur + SAFETY * EPSILON * sizes[-1]
            error += np.where(explained | ruled_out, 0, MARGIN * spread)
            rounding += np.where(ruled_out, 0, blur + np.where(explained, spread, 0))
        return Average(terms, np.nan_to_num(error, nan=np.inf, posinf=np.inf), rounding)

    def values(self, at: Floats) -> dict[str, Floats]:
        """Each term, with no estimate of its error."""
        return {
            term: self._at_random(term, at, False)[0].mean(axis=0)
            if rules is None
            else self.joint.average(term, rules[0], at)[0]
            for term, rules in self._rules.items()
        }

    def total(self, at: Floats) -> Floats:
        return sum(self.values(at).values(), np.zeros(len(at)))

    def _involved(self, term: str) -> list[QFactor]:
        return [factor for factor in self.factors if self.joint.scopes[term] & {*factor.names}]

    def _rules_for(self, term: str) -> list[list[LaidRule]] | None:
        """Two independent lists, each with a rule for every factor in the term."""
        typical = self.typical
        nudges = 1 + EPSILON * self.rng.choice([-1, 1], typical.shape) * (typical % 1 != 0)
        values = self.joint.elements(term, np.vstack([typical, typical * nudges]))
        plain, nudged = values.reshape(2, len(typical), -1)
        finite = np.isfinite(plain + nudged).all(axis=1)
        self._noise[term] = float(abs(nudged - plain)[finite].sum(axis=1).max(initial=0))
        room = max(costs.EXPECTATION / (self.points * self.joint.cost), 200)
        chosen, signed = [], True
        for factor in sorted(self._involved(term), key=lambda f: f.schemes[0].size):
            affordable = (scheme for scheme in factor.schemes if scheme.size <= room)
            for scheme in affordable if finite.any() or factor.is_point_mass else ():
                if pair := self._confirmed(term, factor, scheme, typical[finite][:3]):
                    chosen.append(pair)
                    room, signed = room / len(pair[0].x), signed and scheme.signed
                    break
            else:
                self.method = RANDOM
                return None
        self.method = max(self.method, EXACT if signed else QUADRATURE, key=METHODS.index)
        return [[pair[0] for pair in chosen], [pair[1] for pair in chosen]]

    def _confirmed(self, term: str, factor: QFactor, scheme: Scheme, at: Floats) -> list[LaidRule]:
        """The scheme's two rules, if they give the term one expectation at each row of `at`."""
        order = scheme.order if len(factor.states) else None
        if order and not self._has_order(term, factor, order, at):
            return []
        owners = self._owners(term, factor, scheme.pair[0], at) if scheme.elementwise else None
        if owners is None and scheme.elementwise:
            return []
        pair = [LaidRule(factor.columns, x, w[:, owners]) for x, w in scheme.pair]
        if factor.is_point_mass:
            return pair
        values, sizes = np.stack([self.joint.average(term, [rule], at) for rule in pair], axis=1)
        allowed = FLOOR / MARGIN / 2 + SAFETY * (EPSILON * sizes.sum(axis=0) + self._noise[term])
        return pair if np.all(abs(values[1] - values[0]) <= allowed) else []

    def _has_order(self, term: str, factor: QFactor, order: int, at: Floats) -> bool:
        """Whether its mixed differences vanish, across `order` + 1 random groups of blocks."""
        states, corners = factor.states, np.indices([2] * (order + 1)).reshape(order + 1, -1)
        groups = self.rng.integers(order + 1, size=states.shape)
        others = np.roll(states, len(states) // 2, axis=0)
        x = np.where(corners[groups].mT, states[:, None], others[:, None])
        values = self._at_values(term, factor, np.vstack([*x]), at).reshape(len(at), *x.shape[:2])
        allowed = FLOOR / MARGIN + SAFETY * (EPSILON * abs(values).sum(axis=2) + self._noise[term])
        return bool(np.all(abs(values @ (-1.0) ** corners.sum(axis=0)) <= allowed))

    def _at_values(self, term: str, factor: QFactor, x: Floats, at: Floats) -> Floats:
        return self.joint.on_grid(term, [LaidRule(factor.columns, x, np.ones(1))], at).sum(axis=2)

    def _unseen(self, term: str) -> float:
        """How far the mean could be moved by a state so rare that no random point is in it."""
        discrete = (factor for factor in self._involved(term) if len(factor.states))
        values = (self._at_values(term, f, f.states, self.typical) for f in discrete)
        widest = sum(np.ptp(each, axis=1).max() for each in values)
        return widest / (_SCRAMBLES * len(self._scrambles[0].x))

    def _owners(self, term: str, factor: QFactor, nodes: Cubature, at: Floats) -> Columns | None:
        """The one block that each element of the term involves, if they line up with the blocks."""
        count, widths = len(factor.pieces), [len(piece.columns) for piece in factor.pieces]
        steps = self.rng.integers(len(nodes.x), size=(_SHUFFLES, count))
        shuffled = np.take_along_axis(nodes.x, np.repeat(steps, widths, axis=1), axis=0)
        rule = LaidRule(factor.columns, np.vstack([nodes.x, shuffled]), nodes.weights)
        together, apart = np.split(self.joint.on_grid(term, [rule], at), [len(nodes.x)], axis=1)
        elements = np.arange(together.shape[-1])
        for owners in (elements * count // len(elements), elements % count):
            if np.allclose(together[:, steps[:, owners], elements], apart, 1e-13, 1e-13):
                return owners
        return None

    @cached_property
    def _scrambles(self) -> list[LaidRule]:
        each = _SCRAMBLES * self.points * self.joint.cost
        count = 2 ** int(np.log2(costs.affordable(costs.SCRAMBLED_POINTS, each, 32, 4096)))
        ends = np.cumsum([factor.dimension for factor in self.factors])
        sobols = (stats.qmc.Sobol(max(ends[-1], 1), rng=self.rng) for _ in range(_SCRAMBLES))
        z = ndtri(np.vstack([sobol.random(count) for sobol in sobols]) + 2.0**-31)
        parts = zip(self.factors, np.split(z, ends, axis=1), strict=False)
        x = np.hstack([factor.from_normal(part) for factor, part in parts])
        columns = np.concatenate([factor.columns for factor in self.factors])
        weights = np.full((count, 1), 1 / count)
        return [LaidRule(columns, rows, weights) for rows in np.split(x, _SCRAMBLES)]

    def _at_random(self, term: str, at: Floats, relative: bool) -> tuple[Floats, Floats]:
        """A row for each scramble; NaN where a few points carry the variance."""
        values = np.array([self.joint.on_grid(term, [r], at).sum(axis=2) for r in self._scrambles])
        pooled = np.hstack([*(values - values[:, :1] if relative else values)])
        spread = np.ptp(pooled, axis=1) > FLOOR
        wild = spread & (stats.kurtosis(pooled, axis=1) > max(MOST_KURTOSIS, pooled.shape[1] / 100))
        means = values.mean(axis=2)
        means = np.where(np.isfinite(means).all(axis=0) & ~wild, means, np.nan)
        ruled_out = (values == -np.inf).all(axis=(0, 2))
        return np.where(ruled_out, -np.inf, means), abs(values).mean(axis=2)
