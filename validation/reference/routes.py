"""Choosing how to integrate a model: remove what can be, then use quadrature or Sobol points."""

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
from bayescheck.validation.quadrature.averaged import Averaged
from bayescheck.validation.quadrature.integrate import (
    MOST_INTEGRATED,
    TARGETS,
    by_quadrature,
    cost,
    require_no_point_mass,
)
from bayescheck.validation.quadrature.integrated import Integrated
from bayescheck.validation.quadrature.lattice import USUAL_POINTS, by_trapezoid
from bayescheck.validation.reference.integral import Integral
from bayescheck.validation.results.progress import progress
from bayescheck.validation.results.wording import listed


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
    affordable = is_small(density, budget)
    is_quick = cost(density) < costs.STRUCTURE and not _is_hierarchy(density)
    if affordable and (density.dimension < MOST_INTEGRATED or is_quick):
        return Integral(bulk, by_quadrature(bulk), exhaustive=True)
    rest = _what_remains(bulk)
    if not affordable:
        return Integral(bulk, _integrated(rest, budget / costs.SMALL_OVER_LARGE))
    if rest.density.dimension < density.dimension:
        with suppress(NotConverged, ImproperPosterior):
            shortcut = Integral(bulk, by_quadrature(rest), exhaustive=True)
            known = all(np.isfinite(shortcut[name].sd()).all() for name in shortcut.removed)
            if known and shortcut.quantile_error <= TARGETS[MOST_INTEGRATED]:
                return shortcut
    return Integral(bulk, by_quadrature(bulk), exhaustive=True)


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
    can_sample = 0 < density.dimension <= MOST_SAMPLED and not density.discrete
    if nested == np.inf and not can_sample:
        raise InputError(_in_the_way(density))
    if not can_sample or density.dimension == 1:
        if nested > budget:
            raise TooSlow
        return by_quadrature(rest)
    if min(least_cost(density), _lattice_cost(density), nested) > budget:
        raise TooSlow
    orders = finite_orders(density, rest.modes[0])
    # Only nested quadrature follows a tail to its end, and can say why a moment is infinite.
    can_nest = nested <= (budget if density.dimension == 2 else min(budget, costs.THREE_DIMENSIONS))
    found = _on_a_lattice(rest, budget) if orders.min() >= (2 if can_nest else 0) else None
    if not found and can_nest:
        return by_quadrature(rest)
    if not found and least_cost(density) > budget:
        raise TooSlow
    found = found or Sampled(*importance_sample(rest, min(budget, costs.SOBOL)))
    for name, own in points.unflatten(orders[None], density.shapes).items():
        if own.min() < 2 and isinstance(law := found.marginals.get(name), Averaged):
            law.limit(own.ravel())
    return found


def _lattice_cost(density: LogDensity) -> float:
    return USUAL_POINTS.get(density.dimension, np.inf) * cost_of_a_point(density)


def _on_a_lattice(rest: Bulk, budget: float) -> Integrated | None:
    density = rest.density
    budget = min(budget, costs.SOBOL if density.dimension > MOST_INTEGRATED else costs.INTEGRATION)
    if _lattice_cost(density) > budget:
        return None
    with suppress(NotConverged):
        mode, *others = modes_to_cover(rest)
        if mode.smooth and not others:
            most = min(12 * USUAL_POINTS[density.dimension], 2 * budget / cost_of_a_point(density))
            return by_trapezoid(density, mode, rest.rng("lattice"), most)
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
