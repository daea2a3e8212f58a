"""A posterior found by quadrature."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NoReturn

import numpy as np

from bayescheck.analytic.curvature import metropolis
from bayescheck.analytic.distributions import Categorical
from bayescheck.analytic.distributions.numerical import Stacked
from bayescheck.analytic.optimize import Maximum
from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NotConverged
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.quadrature.budget import EvaluationBudget
from bayescheck.validation.quadrature.integrated import Integrated
from bayescheck.validation.quadrature.nodes import Nodes
from bayescheck.validation.quadrature.panels import log_sum_by
from bayescheck.validation.quadrature.solution import Enumeration, Solution

_METROPOLIS_STEPS = 30


@dataclass(frozen=True, eq=False)
class MomentsOnly(Categorical):
    """An element that is monotone along no coordinate, and so is known only at the nodes."""

    label: str = ""
    discrete = False

    def _refuse(self, *_: object) -> NoReturn:
        raise NotConverged(f"only the mean and sd of {self.label} are known: use .sample()")

    mode = ppf = cdf = logpdf = _refuse  # type: ignore[assignment]


class Quadrature(Integrated):
    exact = True

    def __init__(self, budget: EvaluationBudget, solution: Solution | Enumeration) -> None:
        self._solution, self.density = solution, budget.density
        self.log_evidence, self.error = solution.log_evidence, solution.error
        self.evaluations = budget.evaluations
        self.method = "quadrature" if self.density.dimension else "enumeration"

    @cached_property
    def marginals(self) -> Mapping[str, Marginal]:
        labels = points.labels(self.density.shapes)
        laws = (self._law(element, label) for element, label in enumerate(labels))
        return {name: _stack(laws, shape) for name, shape in self.density.shapes.items()}

    @quiet()
    def _law(self, element: int, label: str) -> Marginal:
        solution, density = self._solution, self.density
        if element in solution.marginals:
            return solution.marginals[element]
        discrete = points.owners(density.shapes)[element] in density.discrete
        if discrete:
            z = np.zeros((len(solution.states), density.dimension))
            point, log_masses = density.constrain(z, solution.states), solution.log_state_masses
        else:
            point, log_masses = self.weighted()[0], np.log(self._nodes[2])
        values = points.flatten(point, density.shapes)[:, element]
        possible = log_masses > -np.inf
        values, index = np.unique(values[possible], return_inverse=True)
        log_masses = log_sum_by(index, log_masses[possible], len(values))
        if not discrete and len(values) > 1:
            return MomentsOnly(log_masses, values, label=label)
        return Categorical(log_masses, values, 2 * self.error, f"the mode of {label}")

    @cached_property
    @quiet()
    def _nodes(self) -> tuple[Floats, Floats, Floats]:
        z, state, weights = self._solution.nodes()
        return z, state, weights / weights.sum()

    def weighted(self) -> tuple[Point, Floats]:
        return self.density.constrain(*self._nodes[:2]), self._nodes[2]

    def nodes(self, most: float = np.inf) -> Nodes:
        return self._two_rules

    @cached_property
    @quiet()
    def _two_rules(self) -> Nodes:
        return Nodes.of_two_rules(self._solution.nodes(finer=True), self._nodes)

    @cached_property
    @quiet()
    def maxima(self) -> list[Maximum]:
        """Each once, although many coordinates lead to one corner of the support."""
        places: dict[bytes, Maximum] = {}
        for maximum in self._solution.maxima():
            near = maximum.centre + np.vstack([0 * maximum.centre, np.diag(maximum.scale)])
            point = self.density.constrain(near, maximum.state)
            rows = points.flatten(point, self.density.shapes)
            moves = bool(np.ptp(rows, axis=0).any())
            places.setdefault(rows[0].tobytes(), replace(maximum, flat=maximum.flat and moves))
        return [*places.values()]

    @quiet()
    def draws(self, count: int, rng: np.random.Generator) -> Point:
        """Independent draws: by the inverse cdf for one element, and otherwise from the nodes.

        A node chosen by its weight is already right for smooth functions. Metropolis's steps, which
        keep the posterior as it is, then move each one off the grid.
        """
        if [*self.density.shapes.values()] in ([], [()]):
            return {name: law.sample(count, rng) for name, law in self.marginals.items()}
        z, state, weights = self._nodes
        rows = rng.choice(len(z), count, p=weights)
        drawn, pool = z[rows], z[rng.choice(len(z), 4096, p=weights)]
        logp = partial(self.density.logp_at, state=state[rows])
        for _ in range(_METROPOLIS_STEPS if z.size else 0):
            one, other = pool[rng.integers(len(pool), size=(2, len(rows)))]
            move = (one - other) * np.exp(rng.uniform(-2, 0, (len(rows), 1)))
            drawn = metropolis(logp, drawn, move[None], rng)
        return self.density.constrain(drawn, state[rows])


def _stack(elements: Iterator[Marginal], shape: tuple[int, ...]) -> Marginal:
    """The next marginals of single elements, as one of this shape."""
    if not shape:
        return next(elements)
    return Stacked([_stack(elements, shape[1:]) for _ in range(shape[0])], shape)
