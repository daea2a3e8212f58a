"""A model's prior alone, and whether its mass is one, as a Bayes factor needs."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike

from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConverged
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.graphs import with_fixed
from bayescheck.validation.reference.posteriors import integrate

_NEAR_ONE = 1e-6  # in the log mass: a constant typed to seven digits is a normalising constant


def why_no_evidence(density: Density, seed: int) -> str:
    """Empty if the model's prior is known, or else measured, to have mass one."""
    if density.improper:
        return "its prior is improper, so its evidence holds an arbitrary constant"
    if density.has_potentials:
        return "it has a pm.Potential, which may leave its prior without mass one"
    doubts = "; ".join(density.unknown_mass.values())
    if not doubts:
        return ""
    try:
        prior = integrate(prior_of(density, {}), seed=seed)
    except ImproperPosterior:
        return f"{doubts}, and the prior's integral is infinite"
    except (InputError, NotConverged):
        return f"{doubts}, and the prior could not be integrated"
    if abs(prior.log_evidence) > _NEAR_ONE + prior.error:
        return f"{doubts}, and the log of the prior's integral is {prior.log_evidence:.8g}, not 0"
    return ""


def prior_of(density: Density, fixed: Mapping[str, ArrayLike]) -> pm.Model:
    """The model with no likelihood and no potentials, and with some variables fixed."""
    return with_fixed(density.model, {**density.data, **fixed}, potentials=False)


def factor(log_factor: float) -> float:
    """exp, which may overflow to inf."""
    with np.errstate(over="ignore"):
        return float(np.exp(log_factor))
