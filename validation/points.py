"""Batches of points: dicts by name of arrays with one leading axis."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats

type Shapes = Mapping[str, tuple[int, ...]]


def count(point: Point) -> int:
    return len(next(iter(point.values())))


def take(point: Point, rows: Any) -> Point:
    return {name: values[rows] for name, values in point.items()}


def join(points: Iterable[Point]) -> Point:
    first, *rest = points
    return {name: np.concatenate([first[name], *(p[name] for p in rest)]) for name in first}


def flatten(point: Point, shapes: Shapes) -> Floats:
    """A matrix with a row for each point and a column for each of `labels(shapes)`."""
    columns = [np.reshape(point[name], (count(point), prod(s))) for name, s in shapes.items()]
    return np.hstack(columns, dtype=float)


def unflatten(matrix: Floats, shapes: Shapes) -> Point:
    *starts, _ = accumulate(map(prod, shapes.values()), initial=0)
    blocks = zip(shapes.items(), pairwise([*starts, None]), strict=True)
    return {name: matrix[:, a:b].reshape(len(matrix), *shape) for (name, shape), (a, b) in blocks}


def owners(shapes: Shapes) -> NDArray[np.str_]:
    """The variable that each column of `flatten` belongs to."""
    return np.repeat([*shapes], [*map(prod, shapes.values())])


def label(name: str, index: Iterable[Any]) -> str:
    return f"{name}[{place}]" if (place := ", ".join(map(str, index))) else name


def labels(shapes: Shapes) -> list[str]:
    return [label(name, index) for name, shape in shapes.items() for index in np.ndindex(shape)]


def describe(values: Point, most: int = 4) -> str:
    """One point, without its leading axis, in words."""
    pairs = [
        f"{label(name, index)} = {number:.8g}"
        for name, value in values.items()
        for index, number in np.ndenumerate(value)
    ]
    return ", ".join(abridged(pairs, most))


def abridged(items: Sequence[str], most: int) -> list[str]:
    return [*items[:most], "…"] if len(items) > most else [*items]
