"""Models of counts. Each observes `y`; data may have leading axes of independent groups."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.tensor import TensorVariable

from bayescheck.inputs.arrays import binary, counts, positive, whole_number
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.observations import (
    categories,
    common_shape,
    counts_in_exposure,
    draws_from_population,
    per_category,
    refuse_column,
    refuse_one_each,
    rows,
    successes_in_trials,
    trials_to_success,
)
from bayescheck.models.priors import (
    Prior,
    describe,
    known,
    new_model,
    observed,
    parameter,
    shape_of,
    whole_parameter,
)


def bernoulli(data: ArrayLike, *, prior: Prior) -> pm.Model:
    """p ~ prior; y ~ Bernoulli(p).

    `data` holds zeros and ones.

    >>> models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2)).free_RVs
    [p]
    """
    y = binary(data)
    with new_model() as model:
        p = parameter("p", prior, y, 0, 1)
        pm.Bernoulli("y", p, observed=observed(y, p))
    return model


def binomial(successes: ArrayLike, trials: ArrayLike, *, prior: Prior) -> pm.Model:
    """p ~ prior; y ~ Binomial(trials, p).

    `successes` holds the counts y. `trials` is one number, or one for each count.

    >>> models.binomial([3, 5], trials=10, prior=pm.Beta.dist(7, 2)).free_RVs
    [p]
    """
    y, n = successes_in_trials(successes, trials)
    refuse_one_each(y, shape_of(prior, "p"))
    with new_model() as model:
        p = parameter("p", prior, y, 0, 1)
        pm.Binomial("y", pt.constant(n.astype(int), "trials"), p, observed=observed(y, p))
    return model


def geometric(data: ArrayLike, *, prior: Prior) -> pm.Model:
    """p ~ prior; y ~ Geometric(p), the trials up to and including the first success.

    `data` holds whole numbers from 1.

    >>> models.geometric([3, 5], prior=pm.Beta.dist(7, 2)).free_RVs
    [p]
    """
    y = trials_to_success(data)
    with new_model() as model:
        p = parameter("p", prior, y, 0, 1)
        pm.Geometric("y", p, observed=observed(y, p))
    return model


def negative_binomial(data: ArrayLike, *, successes: ArrayLike, prior: Prior) -> pm.Model:
    """p ~ prior; y ~ NegativeBinomial(successes, p), the failures on the way.

    `data` holds the counts of failures.

    >>> models.negative_binomial([4, 5], successes=3, prior=pm.Beta.dist(7, 2)).free_RVs
    [p]
    """
    y, n = counts(data), known(positive(successes, "successes"), "successes")
    with new_model() as model:
        p = parameter("p", prior, observed(y, n), 0, 1)
        pm.NegativeBinomial("y", n=n, p=p, observed=observed(y, p))
    return model


def poisson(data: ArrayLike, *, prior: Prior, exposure: ArrayLike = 1) -> pm.Model:
    """lam ~ prior; y ~ Poisson(lam · exposure).

    `data` holds the counts. `exposure` is one number, or one for each count.

    >>> models.poisson([4, 5], prior=pm.Gamma.dist(2, 3), exposure=[1.5, 2]).free_RVs
    [lam]
    """
    y, t = counts_in_exposure(data, exposure)
    refuse_one_each(y, shape_of(prior, "lam"))
    with new_model() as model:
        lam = parameter("lam", prior, y, 0)
        mean = lam if (t == 1).all() else lam * pt.constant(t.copy(), "exposure")
        pm.Poisson("y", mean, observed=observed(y, lam))
    return model


def hypergeometric(
    successes: ArrayLike, trials: ArrayLike, *, population: int, prior: Prior
) -> pm.Model:
    """marked ~ prior; each y counts the marked ones in a further batch that is not put back.

    `successes` holds each y, and `trials` the size of its batch, drawn from `population` members.

    >>> prior = pm.DiscreteUniform.dist(0, 50)
    >>> models.hypergeometric([3], trials=[10], population=50, prior=prior).free_RVs
    [marked]
    """
    size = whole_number(population, "population")
    y, n = (array.astype(int) for array in draws_from_population(successes, trials, np.array(size)))
    left, found = size - (n.cumsum(-1) - n), y.cumsum(-1) - y
    with new_model() as model:
        marked = parameter("marked", prior, y)
        if not marked.dtype.startswith("int"):
            raise InputError(f"the prior on marked is {describe(prior)}, but must be discrete")
        pm.HyperGeometric("y", N=left, k=marked - found, n=n, observed=observed(y, marked))
    return model


def categorical(data: ArrayLike, *, prior: Prior) -> pm.Model:
    """p ~ prior, on a simplex; y ~ Categorical(p), numbered from 0.

    `data` holds the category of each observation.

    >>> models.categorical([0, 2, 2], prior=pm.Dirichlet.dist([2, 3, 4])).free_RVs
    [p]
    """
    y = np.atleast_1d(categories(data, _category_count(prior)))
    refuse_column(y, shape_of(prior)[:-1], "a prior on p with a row for each")
    with new_model() as model:
        p = _shares(prior, y.shape[:-1])
        pm.Categorical("y", p, observed=np.broadcast_to(y, p.type.shape[:-2] + y.shape[-1:]).copy())
    return model


def multinomial(data: ArrayLike, *, prior: Prior) -> pm.Model:
    """p ~ prior, on a simplex; each row y of counts ~ Multinomial(Σy, p).

    `data` holds the rows, with a column for each category.

    >>> models.multinomial([[1, 0, 2], [4, 1, 0]], prior=pm.Dirichlet.dist([2, 3, 4])).free_RVs
    [p]
    """
    y = rows(counts(data), _category_count(prior))
    with new_model() as model:
        p = _shares(prior, y.shape[:-2])
        pm.Multinomial(
            "y", pt.constant(y.sum(-1).astype(int), "trials"), p, observed=observed(y, p)
        )
    return model


def _category_count(prior: Prior) -> int:
    return per_category(np.empty(shape_of(prior, "p")), "the prior on p").shape[-1]


def _shares(prior: Prior, groups: tuple[int, ...]) -> TensorVariable:
    shape = common_shape(**{"the data's groups": (*groups, 1), "p": shape_of(prior)})
    p = whole_parameter("p", prior, shape)
    return pt.specify_shape(p, shape)[..., None, :] if len(shape) > 1 else p
