"""Gaussian naive Bayes, given the labels."""

import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from bayescheck.inputs.arrays import finite, positive
from bayescheck.inputs.labels import encoded, examples, require_fits
from bayescheck.models.priors import new_model


def naive_bayes(
    X: ArrayLike,
    y: ArrayLike,
    *,
    mu: ArrayLike,
    kappa: ArrayLike,
    shape: ArrayLike,
    scale: ArrayLike,
) -> pm.Model:
    """Every class has a mean and a variance for every feature; X[i] ~ Normal with those of y[i].

    variance ~ InverseGamma(shape, scale), and the mean ~ Normal(mu, variance / kappa). The model's
    variables `mu` and `variance` are classes × features, with the classes in sorted order.

    >>> models.naive_bayes([[1], [8]], ["a", "b"], mu=5, kappa=2, shape=3, scale=4).free_RVs
    [variance, mu]
    """
    X = examples(X)
    classes, class_of_row = encoded(y, "y", len(X))
    grid = len(classes), X.shape[1]
    strengths = {"kappa": kappa, "shape": shape, "scale": scale}
    prior = {"mu": finite(mu, "mu")} | {name: positive(v, name) for name, v in strengths.items()}
    for name, value in prior.items():
        require_fits(value.shape, grid, name)

    with new_model() as model:
        variance = pm.InverseGamma("variance", prior["shape"], prior["scale"], shape=grid)
        mean = pm.Normal("mu", prior["mu"], pt.sqrt(variance / prior["kappa"]), shape=grid)
        pm.Normal("X", mean[class_of_row], pt.sqrt(variance[class_of_row]), observed=X)
    return model
