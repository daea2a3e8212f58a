"""A model's prior alone, and whether its mass is one, as a Bayes factor needs."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike

from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConverged
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.mass import of_unknown_mass
from bayescheck.validation.model.variables import is_flat
from bayescheck.validation.reference.posteriors import integrate

_NEAR_ONE = 1e-6  # in the log mass: a constant typed to seven digits is a normalising constant


def why_no_evidence(density: Density, seed: int) -> str:
    """Empty if the model's prior is known, or else measured, to have mass one."""
    model = density.model
    if any(is_flat(model, rv) for rv in model.free_RVs):
        return "its prior is improper, so its evidence holds an arbitrary constant"
    if model.potentials:
        return "it has a pm.Potential, which may leave its prior without mass one"
    doubts = "; ".join(of_unknown_mass(density.model, density).values())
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
    return with_fixed(density.model, {**density.data, **fixed}, potentials=[])


@quiet()
def with_fixed(model: pm.Model, fixed: Mapping[str, ArrayLike], **changes: object) -> pm.Model:
    # pm.do refuses a model with initial values, so it gets a shallow twin without them.
    twin, initial = object.__new__(type(model)), model.rvs_to_initial_values
    vars(twin).update(vars(model), rvs_to_initial_values=dict.fromkeys(initial), **changes)
    return pm.do(twin, fixed, make_interventions_shared=False)


def factor(log_factor: float) -> float:
    """exp, which may overflow to inf."""
    with np.errstate(over="ignore"):
        return float(np.exp(log_factor))
