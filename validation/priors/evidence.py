"""When the integral of a model is a probability of the data."""

import numpy as np
import pymc as pm

from bayescheck.models import is_improper


def why_no_evidence(model: pm.Model) -> str:
    """Empty if the model's priors are known to have mass one."""
    if is_improper(model):
        return "its prior is improper, so its evidence holds an arbitrary constant"
    if model.potentials:
        return "it has a pm.Potential, which may leave its prior without mass one"
    return ""


def factor(log_factor: float) -> float:
    """exp, which may overflow to inf."""
    with np.errstate(over="ignore"):
        return float(np.exp(log_factor))
