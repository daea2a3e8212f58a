"""A model's dims and coords, on the rows of tables and on ArviZ's trees."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.validation import points

if TYPE_CHECKING:
    from xarray import DataTree

_SAMPLE_DIMS = ("chain", "draw")


@dataclass(frozen=True)
class Coords:
    """The `dims` of each variable, and the `labels` along each dim."""

    dims: Mapping[str, Sequence[str | None]]
    labels: Mapping[str | None, Sequence[Hashable] | None]

    def axes(self, name: str, shape: tuple[int, ...]) -> dict[str, Sequence[Hashable]]:
        """The labels along each dim of a variable; positions where there are none that fit."""
        dims, axes = self.dims.get(name) or (), dict[str, Sequence[Hashable]]()
        for i, length in enumerate(shape):
            dim = dims[i] if i < len(dims) else None
            labels = self.labels.get(dim)
            if labels is None or len(labels) != length:
                dim, labels = dim if labels is None else None, range(length)
            axes[f"{name}_dim_{i}" if dim is None or dim in axes else dim] = labels
        return axes

    def aligned(self, name: str, shape: tuple[int, ...], value: Any) -> Any:
        """A pandas or xarray `value` in the variable's own order. Anything else is unchanged."""
        if not hasattr(value, "to_numpy") or not (0 < np.ndim(value) <= len(shape)):
            return value
        axes = dict([*self.axes(name, shape).items()][-np.ndim(value) :])
        if hasattr(value, "dims"):
            value = value.transpose(*axes) if set(value.dims) == set(axes) else value
            indexes = [value.get_index(dim) for dim in value.dims]
        else:
            indexes = value.axes
            if [*map(set, indexes)] != (wanted := [*map(set, axes.values())]):
                value = value.T if [*map(set, indexes[::-1])] == wanted else value
                indexes = value.axes
        array = value.to_numpy()
        for axis, (index, labels) in enumerate(zip(indexes, axes.values(), strict=True)):
            if [*index] == [*labels] or len(index) != len(labels) or set(index) != set(labels):
                continue
            # Plain positions, on either side, may or may not be meant as labels.
            if isinstance(labels, range) or [*index] == [*range(len(index))] or not index.is_unique:
                raise InputError(
                    f"a value for {name} has its labels in the order {[*index][:6]}, but the model "
                    f"has {[*labels][:6]}: give it in the model's order, as a plain array"
                )
            array = array.take(index.get_indexer([*labels]), axis)
        return array

    def rows(self, shapes: points.Shapes) -> list[str]:
        """A distinct `name[label]` for each column of `points.flatten`."""
        each = (
            (n, index) for n, s in shapes.items() for index in product(*self.axes(n, s).values())
        )
        return _distinct((points.label(*element) for element in each), " #{}")


def _distinct(names: Iterable[str], suffix: str, taken: Iterable[str] = ()) -> list[str]:
    """`names`, where each repeat gets a `suffix` with its number."""
    seen, result = dict.fromkeys(taken, 1), []
    for name in names:
        unique = name
        while unique in seen:
            seen[name] += 1
            unique = name + suffix.format(seen[name])
        seen[unique] = 1
        result.append(unique)
    return result


def datatree(
    known: Coords, posterior: Point, statistics: Point, data: Mapping[str, Floats]
) -> "DataTree":
    """ArviZ's tree. It cannot hold a slash in a name, or a second `chain` or `draw`."""
    import pandas as pd
    import xarray as xr

    size = next(iter(posterior.values())).shape[:2]

    def dataset(arrays: Mapping[str, Any], leading: dict[str, Any]) -> xr.Dataset:
        axes = {n: known.axes(n, np.shape(x)[len(leading) :]) for n, x in arrays.items()}
        coords = {dim: labels for own in axes.values() for dim, labels in own.items()}
        # Names that can stay as they are come first, so that only the others are numbered.
        names = sorted([*arrays, *coords], key=lambda name: "/" in name)
        allowed = _distinct((name.replace("/", "_") for name in names), "_{}", _SAMPLE_DIMS)
        safe = dict(zip(names, allowed, strict=True))
        return xr.Dataset(
            {safe[n]: ([*leading, *map(safe.get, axes[n])], x) for n, x in arrays.items()},
            leading | {safe[d]: pd.Index([*c], tupleize_cols=False) for d, c in coords.items()},
            {"sample_dims": [*leading]},
        )

    samples = dict(zip(_SAMPLE_DIMS, map(np.arange, size), strict=True))
    groups = {
        "posterior": dataset(posterior, samples),
        "sample_stats": dataset(statistics, samples),
        "observed_data": dataset(data, {}),
    }
    return xr.DataTree.from_dict({name: group for name, group in groups.items() if group})
