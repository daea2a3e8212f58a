"""Prior-data conflict, by the least sum of two chi-squared discrepancies.

At any value of the parameters, the data's discrepancy is twice the fall of the log likelihood from
its maximum. The prior's is the chi-squared whose tail is the prior mass at places of lower density.
For a Gaussian prior and likelihood, the least sum is exactly the squared z-score of the prior
predictive check.

In many dimensions that least sum is out of reach, so each number is taken alone. Its normal score,
given its parents, is standard under the prior. If the data leave it a mean m and a variance v, then
over data from the prior m has the variance 1 − E[v]. For Gaussians m / √(1 − v) is the same
z-score.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import pymc as pm
from scipy.special import chdtrc, chdtri, ndtri_exp

from bayescheck.analytic.optimize import nelder_mead
from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConverged
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import costs, points
from bayescheck.validation.model.density import Density
from bayescheck.validation.priors.evidence import prior_of
from bayescheck.validation.reference.integral import Integral
from bayescheck.validation.reference.posteriors import integrate
from bayescheck.validation.reference.routes import is_small

_DRAWS, _CANDIDATES = 2000, 200
_LEAST_LEARNT = 0.1  # of a score's variance: the draws cannot measure less
_FURTHEST = 8  # of a score, where a cdf rounds to 1
_TIE = 1e-9  # between log densities, as under a uniform prior


@quiet()
def conflict(
    density: Density, posterior: Integral, rng: np.random.Generator
) -> tuple[float | None, list[str]]:
    """About how often the prior would lead to data that disagree with it this much.

    Also the variables that this leaves out: those whose prior has no finite mass to rank by, or may
    be changed by a potential. If that is all of them there is no p-value.
    """
    unranked = {*density.improper, *density.parents(density.model.potentials)}
    if not is_small(density, np.inf):
        return _one_by_one(density, posterior, {*unranked, *density.unknown_mass})
    candidates, _ = posterior.representatives(_CANDIDATES)
    centre = points.take(candidates, density.logp(candidates).argmax())
    left = [name for name in density.shapes if name in unranked]
    try:
        drawn = _prior_draws(density, {name: centre[name] for name in left}, rng)
    except (ImproperPosterior, InputError, NotConverged):
        left = [*dict.fromkeys([*left, *density.unknown_mass])]
        drawn = _prior_draws(density, {name: centre[name] for name in left}, rng)
    if not drawn:
        return None, left
    if not any(data.size for data in density.data.values()):
        return 1.0, left
    freedom = sum(density.sizes[name] for name in drawn)
    of_prior = chdtri(freedom, _prior_ranks(density, candidates, drawn, centre))
    return float(chdtrc(freedom, np.min(of_prior + _deviance(density, candidates)))), left


def _one_by_one(
    density: Density, posterior: Integral, unranked: set[str]
) -> tuple[float | None, list[str]]:
    """The least p-value, times the numbers in its variable and the variables that have a cdf."""
    log_cdfs = {}
    for name, rv in density.variables.items():
        if name not in unranked and name not in density.discrete:
            with suppress(NotImplementedError):
                log_cdfs[name] = pm.logcdf(rv, rv, warn_rvs=False)
    count = costs.affordable(costs.EXACT_DRAWS, density.size, _DRAWS, 4 * _DRAWS)
    point, picks = posterior.representatives(count)
    p_values = []
    for log_cdf in density.evaluator([*log_cdfs.values()])(point):
        z = ndtri_exp(np.minimum(log_cdf, 0)).reshape(len(picks), -1).clip(-_FURTHEST, _FURTHEST)
        mean = np.average(z, axis=0, weights=picks)
        variance = np.average((z - mean) ** 2, axis=0, weights=picks)
        squares = mean**2 / np.maximum(abs(1 - variance), _LEAST_LEARNT)
        p_values.append(chdtrc(1, squares.max()) * len(squares) * len(log_cdfs))
    left = [name for name in density.shapes if name not in log_cdfs]
    return (float(min(1, *p_values)) if p_values else None), left


def _prior_draws(density: Density, fixed: Point, rng: np.random.Generator) -> Point:
    """Draws of the variables that are not `fixed`, given those that are."""
    if len(fixed) == len(density.variables):
        return {}
    prior = Density(prior_of(density, fixed)) if fixed else density
    if density.unknown_mass.keys() <= fixed.keys():
        return prior.prior_points(_DRAWS, rng)
    # Such a prior has no sampler, or one that does not follow its density.
    return integrate(prior_of(density, fixed)).joint_sample(_DRAWS, rng)


def _prior_ranks(density: Density, candidates: Point, drawn: Point, centre: Point) -> Floats:
    """The prior mass of the `drawn` variables where its density is no higher than at a candidate.

    That depends on the scale, so it is the larger of that on the variables' own and PyMC's.
    """
    held = {n: np.repeat([x], _DRAWS, axis=0) for n, x in centre.items() if n not in drawn}
    both = points.join([candidates, drawn | held])
    own = density.log_prior_of(drawn, both)
    # The other variables' share of the Jacobian must be the same in every row.
    both |= {name: np.repeat(x[:1], len(own), axis=0) for name, x in held.items()}
    logp = np.array([own, own + density.log_jacobian(*density.unconstrain(both))])
    at, others = logp[:, :-_DRAWS, None], logp[:, None, -_DRAWS:]
    return (1 + np.sum(others <= at + _TIE, axis=2).max(axis=0)) / (1 + _DRAWS)


def _deviance(density: Density, candidates: Point) -> Floats:
    def log_likelihood(point: Point) -> Floats:
        terms = density.terms(point)
        others = [term for name, term in terms.items() if name not in density.variables]
        return np.fmax(np.sum(others, axis=0), -np.inf)

    values = log_likelihood(candidates)
    best, maximum = points.take(candidates, [values.argmax()]), float(values.max())
    # With fewer data than parameters the likelihood may have no maximum.
    continuous = [name for name in density.shapes if name not in density.discrete]
    direct = density.parents(density.model.observed_RVs)
    fitted = sum(density.sizes[name] for name in continuous if name in direct)
    if 0 < fitted <= sum(data.size for data in density.data.values()):
        z, state = density.unconstrain(candidates)
        place = partial(density.constrain, state=state[values.argmax()])
        best, maximum = _maximise(log_likelihood, place, z[values.argmax()], z.std(axis=0))
        # The unconstrained scale covers only the prior's support; the MLE may lie outside it.
        loose = {name: density.shapes[name] for name in continuous if not density.is_tied(name)}
        if loose:
            start, steps = points.flatten(best, loose)[0], points.flatten(candidates, loose).std(0)
            _, maximum = _maximise(
                log_likelihood, lambda x: best | points.unflatten(x, loose), start, steps
            )
    return 2 * (max(maximum, values.max()) - values)


def _maximise(
    f: Callable[[Point], Floats], place: Callable[[Floats], Point], start: Floats, steps: Floats
) -> tuple[Point, float]:
    x = nelder_mead(lambda x: f(place(x)), start, np.diag(steps), 1, xatol=np.inf, fatol=1e-3)
    return place(x[None]), f(place(x[None]))[0]
