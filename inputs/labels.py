"""Labelled examples, checked."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayescheck.inputs.arrays import Floats, finite
from bayescheck.inputs.errors import BadValue, InputError

type Labels = NDArray[Any]
type Codes = NDArray[np.intp]


def examples(X: ArrayLike) -> Floats:
    X = finite(X, "X")
    if X.ndim != 2 or X.size == 0:
        raise InputError(
            f"X has shape {X.shape}, but must have a row per example and a column per feature"
        )
    return X


def encoded(values: ArrayLike, name: str, rows: int) -> tuple[Labels, Codes]:
    """The distinct labels in order, and each row's place among them."""
    from pandas import isna

    values = np.asarray(values)
    if values.shape not in ((rows,), (rows, 1)):
        raise InputError(f"{name} has shape {values.shape}, but X has {rows} rows")
    values = values.ravel()
    if missing := np.flatnonzero(isna(values)).tolist():
        raise BadValue(name, (missing[0],), values.item(missing[0]), "a label")
    try:
        return np.unique(values, return_inverse=True)
    except TypeError:
        raise InputError(f"{name} mixes kinds of label, such as text and numbers") from None


def require_fits(shape: tuple[int, ...], grid: tuple[int, ...], name: str) -> None:
    """A hyperparameter must broadcast to `grid`, which is classes × features."""
    if len(shape) > 2 or any(
        n not in (1, m) for n, m in zip(shape[::-1], grid[::-1], strict=False)
    ):
        raise InputError(
            f"{name} has shape {shape}, but there are {grid[0]} classes and {grid[1]} features"
        )
