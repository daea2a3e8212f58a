"""A posterior found by quadrature."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayescheck.analytic.curvature import metropolis
from bayescheck.analytic.distributions import Categorical
from bayescheck.analytic.distributions.numerical import Stacked
from bayescheck.analytic.optimize import Maximum
from bayescheck.analytic.posterior import Marginal, Point, Posterior, Size
from bayescheck.inputs.arrays import Floats, numbers
from bayescheck.inputs.errors import InputError, NotConverged
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.quadrature.budget import EvaluationBudget
from bayescheck.validation.quadrature.modes import only_mode
from bayescheck.validation.quadrature.panels import log_sum_by
from bayescheck.validation.quadrature.solution import Enumeration, Solution
from bayescheck.validation.results.display import Block, Displayable, Heading, Table, plain
from bayescheck.validation.results.labels import datatree

_METROPOLIS_STEPS = 30


@dataclass(frozen=True, eq=False)
class MomentsOnly(Categorical):
    """An element that is monotone along no coordinate, and so is known only at the nodes."""

    label: str = ""
    discrete = False

    def _refuse(self, *_: object) -> NoReturn:
        raise NotConverged(f"only the mean and sd of {self.label} are known: use .sample()")

    mode = ppf = cdf = logpdf = _refuse  # type: ignore[assignment]


class Integral(Posterior, Displayable):
    """The posterior of a model, from the integral of its own density.

    Attributes
    ----------
    log_evidence
        The log of that integral.
    caveat
        Why that may not be the log probability of the data, as under an improper prior; or empty.
    error
        A bound on the error of the log evidence and of every cdf, and, in posterior sds, of the
        means, sds and central quantiles.
    evaluations
        How many times the density was evaluated to reach it.
    """

    def __init__(self, budget: EvaluationBudget, solution: Solution | Enumeration) -> None:
        self._solution, self._density = solution, budget.density
        self.log_evidence, self.error = solution.log_evidence, solution.error
        self.evaluations = budget.evaluations

    @property
    def caveat(self) -> str:
        return self._density.caveat

    @cached_property
    def laws(self) -> dict[str, Marginal]:
        """The marginal of each single element, by a label such as `beta[1]`."""
        labels = points.labels(self._density.shapes)
        return {label: self._law(element, label) for element, label in enumerate(labels)}

    @property
    def rows(self) -> dict[str, Marginal]:
        """The same marginals by the model's coords, such as `beta[age]`, as tables show them."""
        return dict(zip(self._density.labels, self.laws.values(), strict=True))

    @cached_property
    def marginals(self) -> Mapping[str, Marginal]:
        laws = iter(self.laws.values())
        return {name: _stack(laws, shape) for name, shape in self._density.shapes.items()}

    @quiet()
    def _law(self, element: int, label: str) -> Marginal:
        solution, density = self._solution, self._density
        if element in solution.marginals:
            return solution.marginals[element]
        discrete = points.owners(density.shapes)[element] in density.discrete
        if discrete:
            z = np.zeros((len(solution.states), density.dimension))
            point, log_masses = density.constrain(z, solution.states), solution.log_state_masses
        else:
            point, log_masses = self.points, np.log(self.weights)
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

    @cached_property
    def points(self) -> Point:
        """Nodes at which a smooth function's average, by `weights`, is its posterior mean."""
        return self._density.constrain(*self._nodes[:2])

    @property
    def weights(self) -> Floats:
        return self._nodes[2]

    def representatives(self, most: int) -> tuple[Point, NDArray[np.intp]]:
        """Nodes picked in proportion to their weights, and how many picks each one got."""
        rows = np.searchsorted(np.cumsum(self.weights), (np.arange(most) + 0.5) / most)
        rows, counts = np.unique(rows.clip(max=len(self.weights) - 1), return_counts=True)
        return points.take(self.points, rows), counts

    @cached_property
    @quiet()
    def _maxima(self) -> list[Maximum]:
        """Each once, although many coordinates lead to one corner of the support."""
        places: dict[bytes, Maximum] = {}
        for maximum in self._solution.maxima():
            near = maximum.centre + np.vstack([0 * maximum.centre, np.diag(maximum.scale)])
            point = self._density.constrain(near, maximum.state)
            rows = points.flatten(point, self._density.shapes)
            moves = bool(np.ptp(rows, axis=0).any())
            places.setdefault(rows[0].tobytes(), replace(maximum, flat=maximum.flat and moves))
        return [*places.values()]

    def _point(self, maximum: Maximum) -> Point:
        point = self._density.constrain(maximum.centre[None], maximum.state)
        return {name: values[0].astype(float) for name, values in point.items()}

    @property
    def modes(self) -> list[Point]:
        """The local maxima of the joint density, highest first."""
        return [self._point(maximum) for maximum in self._maxima]

    def joint_mode(self) -> Point:
        return only_mode(self._maxima, self._point, "the density")

    def joint_logpdf(self, point: Mapping[str, ArrayLike]) -> Floats:
        shapes, leads = self._density.shapes, []
        values = {name: numbers(point[name], name) for name in shapes}
        for name, shape in shapes.items():
            leads.append(values[name].shape[: values[name].ndim - len(shape)])
            if values[name].shape != leads[-1] + shape:
                raise InputError(f"{name} has shape {values[name].shape}, but must end in {shape}")
        batch = np.broadcast_shapes(*leads)
        rows = {n: np.broadcast_to(values[n], batch + s).reshape(-1, *s) for n, s in shapes.items()}
        with quiet():
            logp = self._density.logp(rows) - self.log_evidence
        for name in self._density.discrete:
            logp[(rows[name] % 1).reshape(len(logp), -1).any(axis=1)] = -np.inf
        return logp.reshape(batch)[()]

    @quiet()
    def joint_sample(self, size: Size, rng: np.random.Generator) -> Point:
        """Independent draws: by the inverse cdf for one element, and otherwise from the nodes.

        A node chosen by its weight is already right for smooth functions. Metropolis's steps, which
        keep the posterior as it is, then move each one off the grid.
        """
        if [*self._density.shapes.values()] == [()]:
            return super().joint_sample(size, rng)
        (z, state, weights), shape = self._nodes, tuple(np.atleast_1d(size).astype(int))
        rows = rng.choice(len(z), prod(shape), p=weights)
        drawn, pool = z[rows], z[rng.choice(len(z), 4096, p=weights)]
        logp = partial(self._density.logp_at, state=state[rows])
        for _ in range(_METROPOLIS_STEPS if z.size else 0):
            one, other = pool[rng.integers(len(pool), size=(2, len(rows)))]
            move = (one - other) * np.exp(rng.uniform(-2, 0, (len(rows), 1)))
            drawn = metropolis(logp, drawn, move[None], rng)
        point = self._density.constrain(drawn, state[rows])
        return {name: x.reshape(shape + x.shape[1:])[()] for name, x in point.items()}

    def _datatree(self, draws: Point) -> Any:
        return datatree(self._density.coords, draws, {}, self._density.data)

    def _summaries(self) -> dict[str, dict[str, Any]]:
        columns, summaries = ("mean", "sd", "2.5%", "median", "97.5%"), {}
        for name, law in self.rows.items():
            known = not isinstance(law, MomentsOnly)
            quantiles = law.ppf([0.025, 0.5, 0.975]) if known else np.full(3, np.nan)
            summaries[name] = dict(zip(columns, [law.mean(), law.sd(), *quantiles], strict=True))
        return summaries

    def blocks(self) -> list[Block]:
        rows = self._summaries()
        columns = next(iter(rows.values()))
        mass = f"Log evidence {self.log_evidence:.10g}"
        if self.caveat:
            mass = f"Log integral {self.log_evidence:.10g} (no evidence: {self.caveat})"
        return [
            Heading("Posterior by quadrature"),
            Table(["", *columns], [[name, *row.values()] for name, row in rows.items()]),
            f"{mass}. Error at most {self.error:.1e} sd.",
        ]

    def to_dict(self) -> dict[str, Any]:
        found = {"log_evidence": self.log_evidence, "caveat": self.caveat, "error": self.error}
        return plain({"parameters": self._summaries(), **found, "evaluations": self.evaluations})


def _stack(elements: Iterator[Marginal], shape: tuple[int, ...]) -> Marginal:
    """The next marginals of single elements, as one of this shape."""
    if not shape:
        return next(elements)
    return Stacked([_stack(elements, shape[1:]) for _ in range(shape[0])], shape)
