"""Whether a prior and the data can both be right.

At any value of the parameters each has a complaint, as a chi-squared: the data's is twice the fall
of the log likelihood from its maximum, and the prior's matches the mass that it puts on places of
lower density. The least sum is their disagreement. For a Gaussian prior and likelihood it is
exactly the squared z-score of the prior predictive check.
"""

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np
import pymc as pm
from scipy.optimize import minimize
from scipy.special import chdtrc, chdtri

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.density import Density
from bayescheck.validation.quadrature import Integral

_DRAWS, _CANDIDATES = 2000, 200


@quiet()
def conflict_p_value(density: Density, posterior: Integral, rng: np.random.Generator) -> float:
    """About how often the prior would lead to data that disagree with it this much."""
    if not any(data.size for data in density.data.values()):
        return 1.0
    ranks = (np.arange(_CANDIDATES) + 0.5) / _CANDIDATES
    rows = np.searchsorted(np.cumsum(posterior.weights), ranks)
    candidates = points.take(posterior.points, np.unique(rows))
    freedom = sum(density.sizes.values())
    of_prior = chdtri(freedom, _prior_ranks(density, candidates, rng))
    return float(chdtrc(freedom, np.min(of_prior + _deviance(density, candidates))))


def _prior_ranks(density: Density, candidates: Point, rng: np.random.Generator) -> Floats:
    """The prior mass where its density is no higher than at each candidate.

    That depends on the scale, so the prior has the benefit of its own and the unconstrained one.
    """
    priors = [pm.logp(rv, rv, warn_rvs=False).sum() for rv in density.variables.values()]
    both = points.join([candidates, density.prior_points(_DRAWS, rng)])
    own = np.sum(density.evaluator(priors)(both), axis=0)
    heights = np.array([own, own + density.log_jacobian(*density.unconstrain(both))])
    at, drawn = heights[:, :-_DRAWS, None], heights[:, None, -_DRAWS:]
    return (1 + np.sum(drawn <= at + 1e-9, axis=2).max(axis=0)) / (1 + _DRAWS)


def _deviance(density: Density, candidates: Point) -> Floats:
    def log_likelihood(point: Point) -> Floats:
        terms = density.terms(point)
        return np.fmax(np.sum([terms[name] for name in density.data], axis=0), -np.inf)

    heights = log_likelihood(candidates)
    best, highest = points.take(candidates, [heights.argmax()]), float(heights.max())
    # With fewer data than parameters the likelihood may have no maximum.
    if 0 < density.dimension <= sum(data.size for data in density.data.values()):
        z, state = density.unconstrain(candidates)
        place = partial(density.constrain, state=state[heights.argmax()])
        best, highest = _maximum(log_likelihood, place, z[heights.argmax()], z.std(axis=0))
        # The coordinates end where the prior does, but the likelihood may rise on beyond.
        loose = {n: s for n, s in density.shapes.items() if _is_loose(density, n)}
        if loose:
            start, steps = points.flatten(best, loose)[0], points.flatten(candidates, loose).std(0)
            highest = _maximum(
                log_likelihood, lambda x: best | points.unflatten(x, loose), start, steps
            )[1]
    return 2 * (max(highest, heights.max()) - heights)


def _is_loose(density: Density, name: str) -> bool:
    """Whether each element can move alone, as those of a simplex cannot."""
    return name not in density.discrete and density.sizes[name] == prod(density.shapes[name])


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
