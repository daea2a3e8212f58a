"""Choosing how to integrate a model: remove what can be, then use quadrature or Sobol points."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress

import numpy as np

from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConverged
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import costs, points
from bayescheck.validation.importance.posterior import Sampled
from bayescheck.validation.importance.sampling import (
    MOST_SAMPLED,
    cost_of_a_point,
    importance_sample,
    least_cost,
)
from bayescheck.validation.importance.search import modes_to_cover
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.marginalised.structure import marginalise
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.variables import parameters_of
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.modes.rays import finite_orders
from bayescheck.validation.modes.search import Mode
from bayescheck.validation.quadrature.averaged import Averaged
from bayescheck.validation.quadrature.integrate import (
    MOST_INTEGRATED,
    TARGETS,
    by_quadrature,
    cost,
    require_no_point_mass,
)
from bayescheck.validation.quadrature.integrated import Integrated
from bayescheck.validation.quadrature.lattice import FINENESS, FINEST, by_trapezoid
from bayescheck.validation.quadrature.survey import modes_to_integrate
from bayescheck.validation.reference.integral import Integral
from bayescheck.validation.results.progress import progress
from bayescheck.validation.results.wording import listed

_FEW_STATES = 24


class TooSlow(NotConverged):
    """The integral would cost more than its budget."""

    def __str__(self) -> str:
        return "it would take too long on this much data"


def integrate_density(density: LogDensity, seed: int = 0) -> Integral:
    """The reference posterior of any log density, with progress shown if it may take a while."""
    quick = cost(density) < costs.SILENT
    with nullcontext() if quick else progress(f"Integrating {listed([*density.shapes], 3)}"):
        return integral_of(Bulk(density, seed))


def is_small(density: LogDensity, budget: float) -> bool:
    """Whether quadrature can take all of its variables."""
    return cost(density) <= min(budget, np.finfo(float).max)


@quiet()
def integral_of(bulk: Bulk, budget: float = np.inf) -> Integral:
    """No route is taken that would cost more than `budget`, or a share of it on a large model."""
    density = bulk.density
    require_no_point_mass(density)
    if not is_small(density, budget):
        return Integral(bulk, _integrated(_what_remains(bulk), budget / costs.SMALL_OVER_LARGE))
    depth = density.dimension + _has_many_states(density)
    for rest in _shortcuts(bulk) if depth >= MOST_INTEGRATED else ():
        found = Integral(bulk, rest, exhaustive=True)
        with suppress(NotConverged, ImproperPosterior):
            if found.knows_every_law and found.quantile_error <= TARGETS[density.dimension]:
                return found
    return Integral(bulk, by_quadrature(bulk), exhaustive=True)


def _shortcuts(bulk: Bulk) -> Iterator[Integrated]:
    """Quicker than three nested integrals or sums: fewer of them, or a lattice on one peak."""
    density = bulk.density
    if cost(density) >= costs.STRUCTURE or _is_hierarchy(density) or _has_many_states(density):
        rest = _what_remains(bulk)
        with suppress(NotConverged, ImproperPosterior):
            if rest.density.dimension < density.dimension:
                yield by_quadrature(rest)
    if density.discrete or any(map(density.is_tied, density.shapes)) or not (mode := _peak(bulk)):
        return
    # Nested quadrature would also take in spikes and light modes, and follow a heavy tail.
    alone = len(modes_to_integrate(density, bulk.local_modes, bulk.rng("quadrature"))) == 1
    for fineness in FINEST if alone and finite_orders(density, mode).min() == 2 else ():
        if not (found := by_trapezoid(density, mode, bulk.rng("lattice"), fineness)):
            return
        yield found


def _has_many_states(density: LogDensity) -> bool:
    """Whether summing over them, as over a change point, costs as much as one more integral."""
    return density.all_states(_FEW_STATES) is None


def _is_hierarchy(density: LogDensity) -> bool:
    """Whether a variable reaches the data only through another, which makes a slow funnel."""
    if not (isinstance(density, Density) and density.data):
        return False
    above = density.parents([x for rv in density.variables.values() for x in parameters_of(rv)])
    return not {*above} <= {*density.parents(density.model.observed_RVs)}


def _what_remains(bulk: Bulk) -> Bulk:
    if isinstance(bulk.density, Density):
        rest = marginalise(bulk.density, seed=bulk.seed)
        if rest.removed:
            return Bulk(rest, bulk.seed)
    return bulk


def _integrated(rest: Bulk, budget: float) -> Integrated:
    """By the first of a lattice, nested quadrature and Sobol points that suits it."""
    density, nested = rest.density, cost(rest.density)
    if density.discrete or not 1 < density.dimension <= MOST_SAMPLED:
        if nested == np.inf:
            raise InputError(_in_the_way(density))
        if nested > budget:
            raise TooSlow
        return by_quadrature(rest)
    ceiling = costs.SOBOL if density.dimension > MOST_INTEGRATED else costs.INTEGRATION
    most = min(budget, ceiling) / cost_of_a_point(density)
    fineness = FINENESS.get(density.dimension)
    fineness = fineness if fineness and fineness.usual_points <= most else None
    if not fineness and min(least_cost(density), nested) > budget:
        raise TooSlow
    orders = finite_orders(density, rest.modes[0])
    # Only nested quadrature follows a tail to its end, and can say why a moment is infinite.
    can_nest = nested <= (budget if density.dimension == 2 else min(budget, costs.THREE_DIMENSIONS))
    found: Integrated | None = None
    if fineness and orders.min() >= (2 if can_nest else 0) and (mode := _peak(rest)):
        found = by_trapezoid(density, mode, rest.rng("lattice"), fineness, 2 * most)
    if can_nest and not (found and found.error <= TARGETS[density.dimension]):
        return by_quadrature(rest)
    if not found and least_cost(density) > budget:
        raise TooSlow
    found = found or Sampled(*importance_sample(rest, min(budget, costs.SOBOL)))
    for name, own in points.unflatten(orders[None], density.shapes).items():
        if own.min() < 2 and isinstance(law := found.marginals.get(name), Averaged):
            law.limit(own.ravel())
    return found


def _peak(bulk: Bulk) -> Mode | None:
    """The mode, if there is only one and it is smooth."""
    with suppress(NotConverged):
        mode, *others = modes_to_cover(bulk)
        return mode if mode.smooth and not others else None
    return None


def _in_the_way(density: LogDensity) -> str:
    sizes = sorted(density.sizes.items(), key=lambda item: -item[1])
    if density.dimension > MOST_SAMPLED:
        names = [f"{name} has {size:,}" for name, size in sizes if name not in density.discrete]
        problem = (
            f"{density.dimension:,} continuous dimensions cannot be integrated out "
            f"({listed(names)}), and the limit is {MOST_SAMPLED}"
        )
    else:
        problem = (
            f"{listed(density.discrete)} cannot be summed out, and can take too many joint values "
            f"beside {density.dimension} continuous dimensions, or have bounds that vary: give "
            "each fixed bounds, as with pm.Truncated, or write a pm.Mixture"
        )
    return f"{problem}. With no reference, bc.calibrate can still test a sampler on this model"
