"""What floating point can do to a right formula, and to a constant such as a simplex's sum."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.tolerances import (
    EXTREMES,
    INVERSION_TAILS,
    REACH,
    ROUNDINGS,
    SAFETY,
    WORST_INVERSION,
    WORST_SINGLE_INVERSION,
)

_SINGLE, _DOUBLE = (float(np.finfo(kind).eps) for kind in (np.float32, np.float64))
_STEP = 1e-6
LOST_DIGITS = {"overflow", "underflow"}  # among `floating_point_events`
TRIAL_ROWS = 16


@contextmanager
def floating_point_events() -> Iterator[set[str]]:
    """Collects "overflow", "underflow" and "divide by zero", which a log of 0 also signals."""
    events: set[str] = set()
    with np.errstate(all="call", invalid="ignore", call=lambda event, _: events.add(event)):
        yield events


def excuse(
    error: float,
    density: LogDensity,
    typical: Point,
    inversion_error: float,
    of_constant: bool,
    claimed: list[Floats],
) -> str:
    """A way for a right formula to lose digits that could cause this `error`, if there is one.

    An error in the shape of a density, or in a mean, is what varies over the `typical` points.
    That `of_constant`, such as the evidence, is the whole of it. The `claimed` numbers show
    if they were worked out in float32, which whole numbers among the data cannot.
    """
    squares = _raw_squares(density, typical)
    lower, size, upper = np.quantile(squares, [0.25, 0.5, 0.75])
    cancelled = size if of_constant else upper - lower
    causes = {
        "the posterior is so ill-conditioned that inverting a matrix could cause this": min(
            INVERSION_TAILS * inversion_error, WORST_INVERSION
        ),
        "the data lie so far from 0 that cancellation in raw sums of squares could cause this "
        "(centre them first)": ROUNDINGS * _DOUBLE * cancelled,
    }
    if _SINGLE in map(precision, [*claimed, *(x for x in density.numbers if x.size > 1)]):
        cause = "float32 data could cause this, unless the claim was computed in float64"
        inversion = min(inversion_error * _SINGLE / _DOUBLE, WORST_SINGLE_INVERSION)
        causes[cause] = _SINGLE * (ROUNDINGS * np.sqrt(size) + REACH * cancelled) + inversion
    return next((cause for cause, most in causes.items() if error <= most), "")


def _raw_squares(density: LogDensity, typical: Point) -> Floats:
    """Σ x² |∂² log p / ∂x²| over the variables and the data: Σy²/σ² for Gaussian data."""
    logp, factors = density.logp(typical), (1 + _STEP, 1 - _STEP)
    count = points.count(typical)
    pairs = [
        density.logp(points.join(typical | {name: f * typical[name]} for f in factors))
        for name in typical
        if name not in density.discrete
    ] + [
        np.concatenate([density.with_data({name: f * data}).logp(typical) for f in factors])
        for name, data in density.data.items()
        if data.dtype.kind == "f"
    ]
    bends = abs(np.reshape(pairs, (-1, 2, count)).sum(axis=1) - 2 * logp) / _STEP**2
    return np.sum(bends, axis=0, where=np.isfinite(bends))


def precision(array: Floats) -> float:
    """The machine epsilon that made these numbers, which may since have been widened to float64.

    Single precision is known by its digits: many, yet only 24 bits.
    """
    fractions = array[np.isfinite(array) & (array % 1 != 0)].astype(float)
    is_long = np.any(fractions * 2**10 % 1) or np.any(np.frexp(fractions)[0] * 2**20 % 1)
    is_single = is_long and np.array_equal(fractions, fractions.astype(np.float32))
    return _SINGLE if is_single else _DOUBLE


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
        shrunk = x * (1 - SAFETY * epsilon * rng.random(x.shape))
        return np.where(x == np.floor(x), x, shrunk).astype(x.dtype)

    values = function({name: x.copy() for name, x in inputs.items()})
    change = abs(function({name: moved(x) for name, x in inputs.items()}) - values)
    return EXTREMES * np.quantile(change, 0.75, axis=0)  # not the largest: a step may be crossed
