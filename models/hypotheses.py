"""One of several fully specified laws produced the data."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.tensor import TensorVariable

from bayescheck.inputs.arrays import finite, require
from bayescheck.inputs.errors import InputError
from bayescheck.models.priors import new_model, parameter, shape_of


def hypotheses(
    data: ArrayLike, *, laws: Sequence[TensorVariable], prior: TensorVariable
) -> pm.Model:
    """hypothesis ~ prior, on 0, 1, …; y ~ laws[hypothesis].

    `laws` and `prior` come from `.dist()`, such as `pm.Normal.dist(0, 1)` and
    `pm.Bernoulli.dist(0.2)`.

    `data` holds one list of observations.

    >>> laws = [pm.Normal.dist(0, 1), pm.Normal.dist(2, 1)]
    >>> models.hypotheses([0.5, 1.2], laws=laws, prior=pm.Bernoulli.dist(0.2)).free_RVs
    [hypothesis]
    """
    y = np.atleast_1d(finite(data))
    if y.ndim > 1:
        raise InputError(f"data has shape {y.shape}, but must be one list of observations")
    if not isinstance(laws, Sequence) or len(laws) < 2:
        raise InputError(f"laws is {laws!r}, but must be a list of two or more distributions")
    named = {"hypothesis": prior} | {f"laws[{h}]": law for h, law in enumerate(laws)}
    for name, law in named.items():
        if shape := shape_of(law, name):
            raise InputError(f"{name} has shape {shape}, but must be the law of one number")
    if not _discrete(prior):
        raise InputError("prior must be discrete, such as pm.Bernoulli.dist(0.2)")
    if len(set(map(_discrete, laws))) > 1:
        raise InputError("laws must be all discrete or all continuous")
    if _discrete(laws[0]):
        require(y == np.floor(y), y, "data", "a whole number")

    with new_model() as model:
        hypothesis = parameter("hypothesis", prior, y)
        chosen = pt.eq(np.arange(len(laws)), hypothesis).astype(float)
        pm.Mixture("y", w=chosen, comp_dists=list(laws), observed=y)
    return model


def _discrete(law: TensorVariable) -> bool:
    return np.issubdtype(law.dtype, np.integer)
