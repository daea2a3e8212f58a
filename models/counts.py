"""Models of counts. Each observes `y`; data may have leading axes of independent groups."""

import pymc as pm
from numpy.typing import ArrayLike

from bayescheck.inputs.arrays import binary, counts, positive
from bayescheck.inputs.observations import (
    counts_in_exposure,
    successes_in_trials,
    trials_to_success,
)
from bayescheck.models.priors import Prior, new_model, observed, parameter


def bernoulli(data: ArrayLike, *, prior: Prior) -> pm.Model:
    """p ~ prior; y ~ Bernoulli(p)."""
    y = binary(data)
    with new_model() as model:
        p = parameter("p", prior, y, 0, 1)
        pm.Bernoulli("y", p, observed=observed(y, p))
    return model


def binomial(successes: ArrayLike, trials: ArrayLike, *, prior: Prior) -> pm.Model:
    """p ~ prior; y ~ Binomial(trials, p)."""
    y, n = successes_in_trials(successes, trials)
    with new_model() as model:
        p = parameter("p", prior, y, 0, 1)
        pm.Binomial("y", n.astype(int), p, observed=observed(y, p))
    return model


def geometric(data: ArrayLike, *, prior: Prior) -> pm.Model:
    """p ~ prior; y ~ Geometric(p), the trials up to and including the first success."""
    y = trials_to_success(data)
    with new_model() as model:
        p = parameter("p", prior, y, 0, 1)
        pm.Geometric("y", p, observed=observed(y, p))
    return model


def negative_binomial(data: ArrayLike, *, successes: ArrayLike, prior: Prior) -> pm.Model:
    """p ~ prior; y ~ NegativeBinomial(successes, p), the failures on the way."""
    y, n = counts(data), positive(successes, "successes")[..., None]
    with new_model() as model:
        p = parameter("p", prior, y, 0, 1)
        pm.NegativeBinomial("y", n=n, p=p, observed=observed(y, p))
    return model


def poisson(data: ArrayLike, *, prior: Prior, exposure: ArrayLike = 1) -> pm.Model:
    """lam ~ prior; y ~ Poisson(lam · exposure)."""
    y, t = counts_in_exposure(data, exposure)
    with new_model() as model:
        lam = parameter("lam", prior, y, 0)
        pm.Poisson("y", lam if (t == 1).all() else lam * t.copy(), observed=observed(y, lam))
    return model
