"""Gaussian models. Each observes `y`; data may have leading axes of independent groups."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.tensor import TensorVariable

from bayescheck.inputs.arrays import Floats, finite, positive
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.observations import squarable
from bayescheck.models.priors import Prior, known, new_model, observed, parameter, shape_of

type MeanPrior = Prior | Callable[..., Prior] | ArrayLike

# Each measure of spread is the sd to this power.
_POWERS = {"variance": 2.0, "sd": 1.0, "precision": -2.0}


def normal_mean(data: ArrayLike, *, noise_sigma: ArrayLike, prior: Prior) -> pm.Model:
    """mu ~ prior; y ~ Normal(mu, noise_sigma²).

    `data` holds the observations y.

    >>> models.normal_mean([2, 4], noise_sigma=2, prior=pm.Normal.dist(1, 3)).free_RVs
    [mu]
    """
    y, sd = squarable(data), known(positive(noise_sigma, "noise_sigma"), "noise_sigma")
    with new_model() as model:
        mu = parameter("mu", prior, observed(y, sd))
        pm.Normal("y", mu, sd, observed=observed(y, mu))
    return model


def normal(
    data: ArrayLike,
    *,
    mu: MeanPrior,
    variance: Prior | None = None,
    sd: Prior | None = None,
    precision: Prior | None = None,
) -> pm.Model:
    """y ~ Normal(mu, variance), with a prior on exactly one of `variance`, `sd` and `precision`.

    That keyword names the model's variable. `mu` is a prior, a known value, or a function that
    gives a prior from an argument called `variance`, `sd` or `precision`: see `coupled`.

    `data` holds the observations y.

    >>> models.normal([2, 4], mu=pm.Normal.dist(1, 3), sd=pm.HalfNormal.dist(2)).free_RVs
    [sd, mu]
    """
    return _gaussian(pm.Normal, squarable(data), mu, variance=variance, sd=sd, precision=precision)


def lognormal(data: ArrayLike, *, mu: MeanPrior, **spread: Prior) -> pm.Model:
    """log y ~ Normal(mu, variance), with the priors given as for `normal`.

    `data` holds y itself, not its log. `spread` is one of `variance=`, `sd=` and `precision=`.

    >>> models.lognormal([2, 4], mu=1, variance=pm.InverseGamma.dist(3, 2)).free_RVs
    [variance]
    """
    return _gaussian(pm.LogNormal, positive(data), mu, **spread)


def coupled(mu: ArrayLike, kappa: ArrayLike) -> Callable[..., Prior]:
    """The conjugate prior on a mean, Normal(mu, variance / kappa): worth `kappa` observations.

    >>> mu = models.coupled(1, kappa=2)
    >>> models.normal([2, 4], mu=mu, variance=pm.InverseGamma.dist(3, 2)).free_RVs
    [variance, mu]
    """
    centre = pt.constant(finite(mu, "mu"), "mu")
    weight = pt.constant(positive(kappa, "kappa"), "kappa")
    return lambda variance: pm.Normal.dist(centre, pt.sqrt(variance / weight))


def spread_parameter(y: Floats, **priors: Prior | None) -> dict[str, TensorVariable]:
    """Adds the one spread that has a prior to the current model, and gives all three measures."""
    given = [name for name, prior in priors.items() if prior is not None]
    if len(given) != 1 or given[0] not in _POWERS:
        raise InputError(
            f"give a prior on exactly one of variance, sd and precision; got {given or 'none'}"
        )
    (name,) = given
    parameter(name, priors[name], y, 0)
    spread = pm.modelcontext(None)[name]
    return {
        other: spread if other == name else spread ** np.float64(power / _POWERS[name])
        for other, power in _POWERS.items()
    }


def given_spread(prior: Any, spreads: dict[str, TensorVariable]) -> Any:
    """The prior itself, or what it gives for the measure of spread that its argument names."""
    if not callable(prior) or isinstance(prior, type):
        return prior
    names = list(signature(prior).parameters)
    if len(names) != 1 or names[0] not in spreads:
        raise InputError(
            f"a prior that is a function takes one argument, named {' or '.join(spreads)}; "
            f"this one takes {names}"
        )
    return prior(spreads[names[0]])


def _gaussian(likelihood: Any, y: Floats, mu: MeanPrior, **spread: Prior | None) -> pm.Model:
    # Groups that only the mean's prior brings need their own spreads, which are added first.
    example = given_spread(mu, dict.fromkeys(_POWERS, pt.constant(np.float64(1))))
    is_prior = isinstance(example, TensorVariable)
    y = observed(y, known(np.empty(shape_of(example, "mu")) if is_prior else finite(example, "mu")))
    with new_model() as model:
        spreads = spread_parameter(y, **spread)
        sd = spreads["sd"][..., None] if spreads["sd"].ndim else spreads["sd"]
        y, prior = observed(y, sd), given_spread(mu, spreads)
        mean = parameter("mu", prior, y) if is_prior else known(finite(prior, "mu"), "mu")
        likelihood("y", mean, sd, observed=y)
    return model
