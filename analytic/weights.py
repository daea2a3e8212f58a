"""`categorical`: the law of a label, from weights that need not sum to one."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from bayescheck.analytic.distributions.categorical import Categorical
from bayescheck.inputs.arrays import Floats, finite, nonnegative, numbers, require
from bayescheck.inputs.errors import InputError

_LEAST_WEIGHT = 1e-290  # below it, the weights have lost digits to underflow


class Labels(Categorical):
    def rvs(self, size: Any = (), random_state: Any = None) -> Any:
        """Integer draws, called as SciPy's are, so that a sampler can use its own conditionals."""
        return self.sample(size, random_state).astype(int)

    def logpmf(self, x: ArrayLike) -> Floats:
        return self.logpdf(x)

    def pmf(self, x: ArrayLike) -> Floats:
        return np.exp(self.logpdf(x))


def categorical(
    p: ArrayLike | None = None, *, logits: ArrayLike | None = None, values: ArrayLike | None = None
) -> Labels:
    """The distribution with probabilities proportional to `p`, or to exp(`logits`).

    Their last axis runs over the `values`, by default 0, 1, …, and any others over the elements of
    a variable. The weights of a repeated value add up. `.rvs(random_state=rng)` draws from it.

    >>> print(bc.categorical([1, 3], values=[5, 6]).mean())
    5.75
    """
    if (p is None) == (logits is None):
        raise InputError("categorical takes either p or logits")
    with np.errstate(divide="ignore"):
        name, least = ("logits", -np.inf) if p is None else ("p", np.log(_LEAST_WEIGHT))
        logs = numbers(logits, name) if p is None else np.log(nonnegative(p, name))  # type: ignore[arg-type]
    if not logs.ndim or not logs.size:
        raise InputError(f"{name} has shape {logs.shape}, but must have a weight for each value")
    require(logs < np.inf, logs, name, "below infinity")
    if not np.all(logs.max(axis=-1) > least):
        raise InputError(f"{name} gives no value any weight; if they underflow, pass logits=")
    if values is not None:
        values = finite(values, "values")
        if values.shape != logs.shape[-1:]:
            raise InputError(
                f"values has shape {values.shape}, but must have one number for each of the "
                f"{logs.shape[-1]} weights in {name}"
            )
        require(values % 1 == 0, values, "values", "a whole number; for a grid, draw its index")
        order = np.argsort(values)
        values, starts = np.unique(values[order], return_index=True)
        logs = np.logaddexp.reduceat(logs[..., order], starts, axis=-1)
    return Labels(log_softmax(logs, axis=-1), values)
