"""The parameters of PyMC's conjugate-exponential distributions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.model.distribution import Symbolic

# The parameters in PyTensor's order, under `analytic`'s names, and the way back from them.
_FAMILIES: dict[Any, tuple[tuple[str, ...], Callable[..., Any]]] = {
    pm.Normal: (("mu", "sigma"), pm.Normal.dist),
    pm.Gamma: (("shape", "scale"), lambda a, scale, **size: pm.Gamma.dist(a, 1 / scale, **size)),
    pm.InverseGamma: (("shape", "scale"), pm.InverseGamma.dist),
    pm.Beta: (("alpha", "beta"), pm.Beta.dist),
    pm.Bernoulli: (("chance",), pm.Bernoulli.dist),
    pm.Categorical: (("p",), pm.Categorical.dist),
    pm.Dirichlet: (("alpha",), pm.Dirichlet.dist),
    pm.MvNormal: (("mu", "covariance"), pm.MvNormal.dist),
    pm.Wishart: (("df", "scale"), lambda df, v, **size: pm.Wishart.dist(df.astype(int), v, **size)),
}


def family_of(law: Symbolic) -> tuple[str, dict[str, Floats], Callable[..., Any]] | None:
    """Its name and its parameters, and a function of them in order that makes another like it."""
    for family, (names, make) in _FAMILIES.items():
        if isinstance(law.distribution.owner.op, family):
            values = dict(zip(names, (x.astype(float) for x in law.parameters), strict=True))
            if family is pm.Wishart:
                values["scale"] = values["scale"] @ values["scale"].mT
            rows = law.shape[: len(law.shape) - law.distribution.owner.op.ndim_supp]
            values = {n: np.broadcast_to(x, rows + x.shape[len(rows) :]) for n, x in values.items()}
            return family.__name__, values, partial(make, shape=law.shape)
    return None
