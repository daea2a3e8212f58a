"""Whether a prior and the data can both be right.

At any value of the parameters each has a complaint, as a chi-squared: the data's is twice the fall
of the log likelihood from its maximum, and the prior's matches the mass that it puts on places of
lower density. The least sum is their disagreement. For a Gaussian prior and likelihood it is
exactly the squared z-score of the prior predictive check.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors
from scipy.optimize import minimize
from scipy.special import chdtrc, chdtri

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConverged
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.mass import of_unknown_mass
from bayescheck.validation.model.variables import is_flat
from bayescheck.validation.priors.evidence import prior_of
from bayescheck.validation.quadrature.posterior import Integral
from bayescheck.validation.reference.posteriors import integrate

_DRAWS, _CANDIDATES = 2000, 200


@quiet()
def conflict(
    density: Density, posterior: Integral, rng: np.random.Generator
) -> tuple[float | None, list[str]]:
    """About how often the prior would lead to data that disagree with it this much.

    Also the variables that this leaves out: those whose prior has no finite mass to rank by, or may
    be changed by a potential. If that is all of them there is no p-value.
    """
    model = density.model
    candidates, _ = posterior.representatives(_CANDIDATES)
    centre = points.take(candidates, density.logp(candidates).argmax())
    in_potentials = set(ancestors(model.potentials, model.basic_RVs))
    left = [n for n, rv in density.variables.items() if is_flat(model, rv) or rv in in_potentials]
    try:
        drawn = _prior_draws(density, {name: centre[name] for name in left}, rng)
    except (ImproperPosterior, InputError, NotConverged):
        left = [*dict.fromkeys([*left, *of_unknown_mass(density.model, density)])]
        drawn = _prior_draws(density, {name: centre[name] for name in left}, rng)
    if not drawn:
        return None, left
    if not any(data.size for data in density.data.values()):
        return 1.0, left
    freedom = sum(density.sizes[name] for name in drawn)
    of_prior = chdtri(freedom, _prior_ranks(density, candidates, drawn, centre))
    return float(chdtrc(freedom, np.min(of_prior + _deviance(density, candidates)))), left


def _prior_draws(density: Density, fixed: Point, rng: np.random.Generator) -> Point:
    """Draws of the variables that are not `fixed`, given those that are."""
    if len(fixed) == len(density.variables):
        return {}
    prior = Density(prior_of(density, fixed)) if fixed else density
    if of_unknown_mass(density.model, density).keys() <= fixed.keys():
        return prior.prior_points(_DRAWS, rng)
    # Such a prior has no sampler, or one that does not follow its density.
    return integrate(prior_of(density, fixed)).joint_sample(_DRAWS, rng)


def _prior_ranks(density: Density, candidates: Point, drawn: Point, centre: Point) -> Floats:
    """The prior mass of the `drawn` variables where its density is no higher than at a candidate.

    That depends on the scale, so the prior has the benefit of its own and the unconstrained one.
    """
    held = {n: np.repeat([x], _DRAWS, axis=0) for n, x in centre.items() if n not in drawn}
    both = points.join([candidates, drawn | held])
    priors = [pm.logp(density.model[n], density.model[n], warn_rvs=False).sum() for n in drawn]
    own = np.sum(density.evaluator(priors)(both), axis=0)
    # The other variables' share of the Jacobian must be the same in every row.
    both |= {name: np.repeat(x[:1], len(own), axis=0) for name, x in held.items()}
    heights = np.array([own, own + density.log_jacobian(*density.unconstrain(both))])
    at, others = heights[:, :-_DRAWS, None], heights[:, None, -_DRAWS:]
    return (1 + np.sum(others <= at + 1e-9, axis=2).max(axis=0)) / (1 + _DRAWS)


def _deviance(density: Density, candidates: Point) -> Floats:
    def log_likelihood(point: Point) -> Floats:
        terms = density.terms(point)
        others = [term for name, term in terms.items() if name not in density.variables]
        return np.fmax(np.sum(others, axis=0), -np.inf)

    heights = log_likelihood(candidates)
    best, highest = points.take(candidates, [heights.argmax()]), float(heights.max())
    # With fewer data than parameters the likelihood may have no maximum.
    direct = set(ancestors(density.model.observed_RVs, density.model.free_RVs))
    continuous = [name for name in density.variables if name not in density.discrete]
    fitted = sum(density.sizes[name] for name in continuous if density.variables[name] in direct)
    if 0 < fitted <= sum(data.size for data in density.data.values()):
        z, state = density.unconstrain(candidates)
        place = partial(density.constrain, state=state[heights.argmax()])
        best, highest = _maximum(log_likelihood, place, z[heights.argmax()], z.std(axis=0))
        # The coordinates end where the prior does, but the likelihood may rise on beyond.
        loose = {name: density.shapes[name] for name in continuous if not density.is_tied(name)}
        if loose:
            start, steps = points.flatten(best, loose)[0], points.flatten(candidates, loose).std(0)
            highest = _maximum(
                log_likelihood, lambda x: best | points.unflatten(x, loose), start, steps
            )[1]
    return 2 * (max(highest, heights.max()) - heights)


def _maximum(
    f: Callable[[Point], Floats], place: Callable[[Floats], Point], start: Floats, steps: Floats
) -> tuple[Point, float]:
    simplex = start + np.vstack([0 * start, np.diag(steps)])
    found = minimize(
        lambda x: -f(place(x[None]))[0],
        start,
        method="Nelder-Mead",
        options={"initial_simplex": simplex, "xatol": np.inf, "fatol": 1e-3},
    )
    return place(found.x[None]), -found.fun
