"""Checks on data that come in more than one array, shared by the closed forms and the models."""

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.inputs.arrays import Floats, binary, counts, finite, nonnegative, require
from bayescheck.inputs.errors import InputError


def common_shape(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    distinct = set(shapes.values()) - {()}
    try:
        return np.broadcast_shapes(*distinct) if len(distinct) > 1 else max(shapes.values())
    except ValueError:
        found = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise InputError(f"the shapes do not match: {found}") from None


def aligned(**arrays: Floats) -> list[Floats]:
    shape = common_shape(**{name: array.shape for name, array in arrays.items()})
    return [a if a.shape == shape else np.broadcast_to(a, shape) for a in arrays.values()]


def successes_in_trials(successes: ArrayLike, trials: ArrayLike) -> tuple[Floats, Floats]:
    k, n = aligned(successes=counts(successes, "successes"), trials=counts(trials, "trials"))
    require(k <= n, k, "successes", "at most the number of trials")
    return k, n


def counts_in_exposure(data: ArrayLike, exposure: ArrayLike) -> tuple[Floats, Floats]:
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
    array = rows(finite(values, name), width, name)
    if array.ndim != 2:
        raise InputError(f"{name} has shape {array.shape}, but must be a table of rows")
    return array


def responses(data: ArrayLike, design: Floats) -> Floats:
    y = np.atleast_1d(finite(data))
    if y.shape != design.shape[:1]:
        raise InputError(f"data has shape {y.shape}, but the design has {len(design)} rows")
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
