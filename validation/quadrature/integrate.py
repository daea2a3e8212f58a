"""Integrating a model: what is refused, how hard to try, and when to say that it failed."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConverged
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.modes.improper import (
    can_diverge,
    is_flat_ridge,
    is_plateau,
    is_ridge,
    require_finite_funnels,
)
from bayescheck.validation.modes.search import Mode, find_modes
from bayescheck.validation.quadrature.budget import EvaluationBudget
from bayescheck.validation.quadrature.nested import Effort
from bayescheck.validation.quadrature.posterior import Quadrature
from bayescheck.validation.quadrature.solution import Enumeration, Solution
from bayescheck.validation.quadrature.survey import modes_to_integrate

MOST_INTEGRATED = 3  # continuous dimensions
# By the number of continuous dimensions
TARGETS = {1: 1e-8, 2: 1e-6, 3: 1e-4}
_SHARE = {1: 300, 2: 100, 3: 25}  # the target over the tolerance of one panel
_MOST_STATES = {0: 200_000, 1: 4096, 2: 256, 3: 16}
_USUAL_EVALUATIONS = {0: 1, 1: 300, 2: 5000, 3: 300_000}
_SHORT_TRY = 5  # times the usual evaluations
_MORE_STARTS = 48  # of the search for modes, once an integral has failed
_DEPTHS = np.array([20.0, 40, 60])  # along a coordinate, where a bounded likelihood is level
_LEVEL = (
    "the posterior is improper: its density does not fall away from its mode fast enough to have "
    "finite mass. Give it proper priors, or more data"
)
SEEMS_INFINITE = (
    "the posterior's mass seems infinite: its density stays level far from its mode. "
    "Give it proper priors, or more data"
)


def cost(density: LogDensity) -> float:
    """About how many elements of data integrating works through; inf if it would be refused."""
    if (states := _states(density)) is None:
        return np.inf
    evaluations = len(states) * _USUAL_EVALUATIONS[density.dimension]
    # Most elements of a covariance matrix need a search for a root at every point.
    matrix = any(len(s) > 1 and density.is_tied(n) for n, s in density.shapes.items())
    return evaluations * (density.cost + 20_000 * matrix)


@quiet()
def by_quadrature(bulk: Bulk) -> Quadrature:
    """For a density whose `cost` is finite."""
    density, rng = bulk.density, bulk.rng("quadrature")
    states, budget = _states(density), EvaluationBudget(density)
    assert states is not None
    if not density.dimension:
        return Quadrature(budget, Enumeration(budget, states))
    modes = bulk.local_modes
    # One state is enough, as when a change point leaves no data to a mean with a flat prior.
    heaviest = {mode.state.tobytes(): mode for mode in reversed(modes)}
    if any(is_flat_ridge(density, mode) for mode in heaviest.values()):
        raise ImproperPosterior(_LEVEL)
    # A potential may hold a vague prior, so there a level ridge proves nothing: try briefly.
    level = density.has_potentials and is_ridge(density, modes[0]) and is_plateau(density, modes[0])
    if level:
        budget.limit = min(budget.limit, _SHORT_TRY * _USUAL_EVALUATIONS[density.dimension])
    try:
        solution = _solve(budget, modes, states, rng)
    except (ImproperPosterior, NotConverged) as error:
        if isinstance(error, ImproperPosterior) and _can_diverge(density, modes[0]):
            raise
        require_finite_funnels(density, [*modes, *find_modes(density, rng, starts=_MORE_STARTS)])
        if isinstance(error, NotConverged) and not level:
            raise
        raise NotConverged(SEEMS_INFINITE if level else _failure(np.inf)) from None
    budget.limit = np.inf
    return Quadrature(budget, solution)


@dataclass
class OnDemand:
    """`by_quadrature`, at the first call."""

    bulk: Bulk
    done: Quadrature | None = None

    def __call__(self) -> Quadrature:
        self.done = self.done or by_quadrature(self.bulk)
        return self.done


def _solve(
    budget: EvaluationBudget, modes: list[Mode], states: Floats, rng: np.random.Generator
) -> Solution:
    density, target = budget.density, TARGETS[budget.density.dimension]
    # Where evaluations are nearly free, more of them guard against a mode that nothing hints at.
    cheap = density.dimension == 1 and density.size * len(states) < 1000
    pieces, tail_probes = (16, 32) if cheap else (1, 4)
    effort = Effort(target / _SHARE[density.dimension], pieces, tail_probes)
    solution = Solution(budget, modes_to_integrate(density, modes, rng), states, effort)
    goal = max(target, 100 * solution.rounding)
    if not solution.error <= goal:
        _require_falling_rays(solution)
        modes = find_modes(density, rng, starts=_MORE_STARTS)
        effort = Effort(effort.tolerance / 10, 4 * effort.pieces, 2 * effort.tail_probes)
        again = Solution(budget, modes_to_integrate(density, modes, rng), states, effort)
        solution = again if again.error < solution.error else solution
    if not solution.error <= min(100 * goal, max(goal, 1e-3), 0.1):
        raise NotConverged(_failure(solution.error))
    return solution


def require_no_point_mass(density: LogDensity) -> None:
    if names := density.point_masses:
        raise InputError(
            f"the prior of {names[0]} has a point mass, which its density does not describe: write "
            "it with a pm.Bernoulli switch, or as a function of a continuous variable"
        )


def _states(density: LogDensity) -> Floats | None:
    """Every joint value of the discrete variables, or None if the model is out of reach."""
    most = _MOST_STATES.get(density.dimension)
    return density.all_states(most) if most and not density.point_masses else None


def _require_falling_rays(solution: Solution) -> None:
    """No marginal exists when two coordinates diverge at once, so look along each from the mode."""
    rays = (axis.ray.integral()[0] for axis in solution.axes if axis.ray)
    if solution.error > 1 and any((mass == np.inf).any() for mass in rays):
        raise ImproperPosterior(_LEVEL)


def _can_diverge(density: LogDensity, mode: Mode) -> bool:
    """Whether the model allows infinite mass at some end of some coordinate."""
    start = density.unconstrain(density.start)[0][0]
    ends = product(range(density.dimension), (-_DEPTHS, _DEPTHS))
    return any(can_diverge(density, mode, k, start[k] + depths) for k, depths in ends)


def _failure(error: float) -> str:
    size = f"as much as {error:.1g} sd" if error < 1 else "of any size"
    return (
        f"the integral did not converge, and its error may be {size}: the density is too rough, "
        "or a pole or tail is too heavy to follow in double precision. Try other parameters"
    )
