"""Users' numbers as checked float arrays.

PyMC truncates 0.9 to a Bernoulli 0 and imputes NaN, so everything passes through here first.
"""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayescheck.inputs.errors import BadValue, InputError

type Floats = NDArray[np.float64]


def require(holds: ArrayLike, values: ArrayLike, name: str, requirement: str) -> None:
    """Raise for the first of `values` at which `holds` is false."""
    holds = np.asarray(holds)
    if np.count_nonzero(holds) < holds.size:  # several times quicker than `all` on few values
        index = tuple(map(int, np.unravel_index(holds.argmin(), holds.shape)))
        value = np.broadcast_to(values, holds.shape)[index].item()
        whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
        raise BadValue(name, index, int(value) if whole else value, requirement)


def numbers(values: ArrayLike, name: str = "data") -> Floats:
    """Floats, which may be infinite but not missing."""
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        array = _element_by_element(values, name)
    require(array == array, array, name, "a number")
    return array


def _element_by_element(values: ArrayLike, name: str) -> Floats:
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":  # or they become nanoseconds
        raise InputError(f"{name} holds {values.dtype} values: make them numbers in a unit of time")
    elements = np.asarray(values, dtype=object)
    for index, element in np.ndenumerate(elements):
        if isinstance(element, str | bytes | complex) or not hasattr(element, "__float__"):
            raise BadValue(name, index, element, "a number")
    try:
        return elements.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is not a rectangular array of numbers: {error}") from None


def finite(values: ArrayLike, name: str = "data") -> Floats:
    array = numbers(values, name)
    require(np.isfinite(array), array, name, "finite")
    return array


def positive(values: ArrayLike, name: str = "data") -> Floats:
    array = finite(values, name)
    require(array > 0, array, name, "positive")
    return array


def nonnegative(values: ArrayLike, name: str = "data") -> Floats:
    array = finite(values, name)
    require(array >= 0, array, name, "zero or more")
    return array


def counts(values: ArrayLike, name: str = "data") -> Floats:
    array = nonnegative(values, name)
    require(array == np.floor(array), array, name, "a whole number")
    return array


def binary(values: ArrayLike, name: str = "data") -> Floats:
    array = numbers(values, name)
    require((array == 0) | (array == 1), array, name, "0 or 1")
    return array


def probabilities(values: ArrayLike, name: str) -> Floats:
    array = numbers(values, name)
    require((array >= 0) & (array <= 1), array, name, "between 0 and 1")
    return array


def whole_number(value: object, name: str, least: int = 0) -> int:
    """One integer, such as a seed or a number of draws."""
    if not isinstance(value, Integral) or int(value) < least:
        raise BadValue(name, (), value, f"a whole number, {least} or more")
    return int(value)
