"""When the integral of a model is a probability of the data."""

import numpy as np

from bayescheck.models import is_improper
from bayescheck.validation.density import Density
from bayescheck.validation.oddities import narrowed


def why_no_evidence(density: Density) -> str:
    """Empty if the model's priors are known to have mass one."""
    if is_improper(density.model):
        return "its prior is improper, so its evidence holds an arbitrary constant"
    if density.model.potentials:
        return "it has a pm.Potential, which may leave its prior without mass one"
    for name, allowed in narrowed(density).items():
        if allowed:
            return f"the transform of {name} cuts off part of its prior, whose mass is then not one"
    return ""


def factor(log_factor: float) -> float:
    """exp, which may overflow to inf."""
    with np.errstate(over="ignore"):
        return float(np.exp(log_factor))
