"""Checks on data that come in more than one array, shared by the closed forms and the models."""

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.inputs.arrays import Floats, binary, counts, finite, nonnegative, numbers, require
from bayescheck.inputs.errors import InputError

# Squares of numbers up to this size can be summed in floating point.
LARGEST_SQUARED = 1e150
_NUMBER = int, float, np.int64


def common_shape(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    distinct = set(shapes.values()) - {()}
    try:
        return np.broadcast_shapes(*distinct) if len(distinct) > 1 else max(shapes.values())
    except ValueError:
        raise _mismatch(shapes) from None


def _mismatch(shapes: dict[str, tuple[int, ...]]) -> InputError:
    found = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
    return InputError(f"the shapes do not match: {found}")


def aligned(**arrays: Floats) -> list[Floats]:
    shapes = {name: array.shape for name, array in arrays.items()}
    shape = common_shape(**shapes)
    if shape not in shapes.values():  # a row beside a column would pair everything with everything
        raise _mismatch(shapes)
    return [a if a.shape == shape else np.broadcast_to(a, shape) for a in arrays.values()]


def refuse_column(
    data: Floats, groups: tuple[int, ...], remedy: str = "prior.for_groups(n)"
) -> None:
    """A table's column looks like n groups of one, which it is only if the prior has groups."""
    if data.ndim == 2 and data.shape[1] == 1 < len(data) and not groups:
        raise InputError(
            f"the data are a column, of shape {data.shape}. For one sample, pass np.ravel(data). "
            f"For n = {len(data)} groups of one observation each, use {remedy}"
        )


def refuse_one_each(totals: Floats, groups: tuple[int, ...]) -> None:
    """Counts often come as one total for each group, but a flat list is a sample that all share."""
    if totals.shape == groups[-1:] and totals.size > 1:
        raise InputError(
            f"there are {totals.size} counts and {totals.size} groups. To give each group one, "
            "pass columns such as np.c_[data]; to give every group all of them, pass [data]"
        )


def squarable(data: ArrayLike, name: str = "data") -> Floats:
    y = numbers(data, name)
    if y.size and max(y.max(), -y.min()) > LARGEST_SQUARED:
        reason = f"within ±{LARGEST_SQUARED:g}, or its square overflows: change the units"
        require(abs(finite(y, name)) <= LARGEST_SQUARED, y, name, reason)
    return y


def successes_in_trials(successes: ArrayLike, trials: ArrayLike) -> tuple[Floats, Floats]:
    if (
        isinstance(successes, _NUMBER)
        and isinstance(trials, _NUMBER)
        and 0 <= successes <= trials < 2**53
        and successes % 1 == trials % 1 == 0
    ):  # one valid count, spared nine array checks
        return np.asarray(successes, float), np.asarray(trials, float)
    k, n = aligned(successes=counts(successes, "successes"), trials=counts(trials, "trials"))
    require(k <= n, k, "successes", "at most the number of trials")
    return k, n


def counts_in_exposure(data: ArrayLike, exposure: ArrayLike) -> tuple[Floats, Floats]:
    if isinstance(exposure, int) and exposure == 1:  # the default, spared four array checks
        y = counts(data)
        return y, np.ones(y.shape)
    y, t = aligned(data=counts(data), exposure=nonnegative(exposure, "exposure"))
    require((t > 0) | (y == 0), y, "data", "0 where the exposure is 0")
    return y, t


def censored_waits(data: ArrayLike, censored: ArrayLike) -> tuple[Floats, Floats]:
    y, cut_short = aligned(data=nonnegative(data), censored=binary(censored, "censored"))
    return y, cut_short


def trials_to_success(data: ArrayLike) -> Floats:
    y = counts(data)
    require(y >= 1, y, "data", "1 or more, since the successful trial is counted")
    return y


def at_least(data: ArrayLike, minimum: Floats) -> Floats:
    y = finite(data)
    require(y >= minimum, y, "data", "at least the minimum")
    return y


def categories(data: ArrayLike, number: int) -> Floats:
    y = counts(data)
    require(y < number, y, "data", f"a category from 0 to {number - 1}")
    return y


def rows(values: Floats, width: int, name: str = "data") -> Floats:
    """Observations that are vectors, one to a row. A lone vector is one row."""
    if values.shape == (0,):
        return values.reshape(0, width)
    if values.shape[-1:] != (width,):
        raise InputError(f"{name} has shape {values.shape}, but each row must hold {width} values")
    return np.atleast_2d(values)


def table(values: ArrayLike, width: int, name: str = "data") -> Floats:
    """Finite rows, with no axis for groups."""
    array = rows(squarable(values, name), width, name)
    if array.ndim != 2:
        raise InputError(f"{name} has shape {array.shape}, but must be a table of rows")
    return array


def responses(data: ArrayLike, design: Floats) -> Floats:
    y = np.atleast_1d(squarable(data))
    if y.shape != design.shape[:1]:
        raise InputError(
            f"data has shape {y.shape}, but must be a flat list with one number "
            f"for each of the design's {len(design)} rows"
        )
    return y


def vector(values: ArrayLike, name: str) -> Floats:
    array = finite(values, name)
    if array.ndim != 1 or not array.size:
        raise InputError(f"{name} has shape {array.shape}, but must be a vector")
    return array


def square(values: ArrayLike, name: str) -> Floats:
    matrix = finite(values, name)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise InputError(f"{name} has shape {matrix.shape}, but must be a square matrix")
    return matrix


def symmetric(values: ArrayLike, name: str) -> Floats:
    matrix = square(values, name)
    spread = np.sqrt(abs(np.diag(matrix)))
    mirrored = abs(matrix - matrix.T) <= 1e-8 * np.outer(spread, spread)
    require(mirrored, matrix, name, "equal to its mirror image across the diagonal")
    return (matrix + matrix.T) / 2


def least_eigenvalue(matrix: Floats) -> float:
    """Of the matrix scaled to a unit diagonal, so units do not matter; 0 if within rounding."""
    spread = np.sqrt(abs(np.diag(matrix)))
    spread[spread == 0] = 1
    least = np.linalg.eigvalsh(matrix / np.outer(spread, spread))[0]
    return float(least) if abs(least) > 4 * len(matrix) * np.finfo(float).eps else 0.0


def positive_definite(values: ArrayLike, name: str) -> Floats:
    matrix = symmetric(values, name)
    if least_eigenvalue(matrix) <= 0:
        raise InputError(f"{name} is {matrix.tolist()}, but must be positive definite")
    return matrix


def positive_semidefinite(values: ArrayLike, name: str) -> Floats:
    matrix = symmetric(values, name)
    if least_eigenvalue(matrix) < 0:
        raise InputError(f"{name} is {matrix.tolist()}, but must have no negative eigenvalue")
    return matrix


def same_dimension(**arrays: Floats) -> None:
    """Vectors and square matrices must be of one size. Plain numbers are passed over."""
    sizes = {name: len(array) for name, array in arrays.items() if array.ndim}
    if len(set(sizes.values())) > 1:
        found = ", ".join(f"{name} has {size}" for name, size in sizes.items())
        raise InputError(f"the dimensions do not match: {found}")


def per_category(array: Floats, name: str) -> Floats:
    if array.shape[-1:] < (2,):
        raise InputError(f"{name} has shape {array.shape}, but needs two or more categories")
    return array


def angles(data: ArrayLike) -> Floats:
    y = finite(data)
    require(abs(y) <= np.pi, y, "data", "an angle in radians, from −π to π")
    return y


def draws_from_population(
    successes: ArrayLike, trials: ArrayLike, population: Floats
) -> tuple[Floats, Floats]:
    k, n = map(np.atleast_1d, successes_in_trials(successes, trials))
    require(n.cumsum(-1) <= population, n, "trials", "at most what is left of the population")
    return k, n
