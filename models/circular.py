"""A model of angles."""

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike

from bayescheck.inputs.arrays import positive
from bayescheck.inputs.observations import angles
from bayescheck.models.priors import Prior, known, new_model, observed, parameter


def von_mises(data: ArrayLike, *, noise_kappa: ArrayLike, prior: Prior) -> pm.Model:
    """mu ~ prior; y ~ VonMises(mu, noise_kappa), in radians from −π to π.

    `data` holds the angles.

    >>> models.von_mises([0.5, -1], noise_kappa=3, prior=pm.VonMises.dist(0.5, 2)).free_RVs
    [mu]
    """
    y, kappa = angles(data), known(positive(noise_kappa, "noise_kappa"), "noise_kappa")
    with new_model() as model:
        mu = parameter("mu", prior, observed(y, kappa), -np.pi, np.pi)
        pm.VonMises("y", mu, kappa, observed=observed(y, mu))
    return model
