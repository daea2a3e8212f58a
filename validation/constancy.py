"""Telling a constant that rounding disturbs, such as the sum of a simplex, from a real quantity."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats

TRIAL_ROWS = 16
LAST_PLACES = 16  # how far inputs are moved, in units of their last place
_MARGIN = 64  # the extremes of many rounding errors, against a typical one


def rounding_error(
    function: Callable[[dict[str, Any]], Floats],
    inputs: Mapping[str, Any],
    epsilon: float,
    rng: np.random.Generator,
) -> Floats:
    """How far rounding can spread each column of `function(inputs)`, which maps rows to rows.

    It is measured by moving the inputs in their last digits, so it does not depend on their units.
    """

    def moved(x: Any) -> Any:
        """Towards zero, which keeps a probability below 1. Whole numbers are exact."""
        shrunk = x * (1 - LAST_PLACES * epsilon * rng.random(x.shape))
        return np.where(x == np.floor(x), x, shrunk).astype(x.dtype)

    values = function({name: x.copy() for name, x in inputs.items()})
    change = abs(function({name: moved(x) for name, x in inputs.items()}) - values)
    return _MARGIN * np.quantile(change, 0.75, axis=0)  # not the largest: a step may be crossed


def precision(values: Floats) -> float:
    """The machine epsilon that made these values, which may since have been widened."""
    is_single = np.array_equal(values, values.astype(np.float32))
    return float(np.finfo(np.float32 if is_single else float).eps)
