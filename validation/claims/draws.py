"""A user's own posterior draws, lined up with the model's variables."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from numbers import Real
from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats, finite, require
from bayescheck.inputs.errors import InputError
from bayescheck.validation.model.elements import Columns, Elements
from bayescheck.validation.results.wording import listed

_LARGEST_DETERMINISTIC = 1000  # elements; a larger one is a value for each row of the data


@dataclass(frozen=True)
class ClaimedDraws:
    """For each variable, the draws of each element by its column, as chains × draws.

    `ignored` names what an ArviZ object holds beside them.
    """

    values: dict[str, dict[int, Floats]]
    shape: tuple[int, ...]
    ignored: list[str]


def read_draws(elements: Elements, draws: Any) -> ClaimedDraws:
    given, ignored = _by_name(elements, draws)
    values: dict[str, dict[int, Floats]] = {}
    sizes = {}
    for key, array in given.items():
        (name, columns), where = elements.find(key, "draws"), f"draws[{key!r}]"
        shape = elements.shapes[name] if key == name else ()
        if hasattr(array, "dims") and hasattr(array, "indexes"):
            array, kept = _aligned(array, elements, name, shape, where)
            columns, shape = columns[kept], array.shape[2:]
        chains = _as_chains(finite(array, where), shape, where)
        if name in elements.density.discrete:
            require(chains % 1 == 0, chains, where, "a whole number")
        sizes[key] = chains.shape[:2]
        values.setdefault(name, {}).update(
            zip(columns.tolist(), np.moveaxis(chains, 2, 0), strict=True)
        )
    (first, size), *_ = sizes.items()
    for key, other in sizes.items():
        if other != size:
            raise InputError(
                f"draws has {size[0]} × {size[1]} draws of {first} and {other[0]} × {other[1]} of "
                f"{key}, but each row must be one joint draw"
            )
    return ClaimedDraws(values, size, ignored)


def refuse_draws(*claims: Any) -> None:
    """Draws that were given where a distribution belongs."""
    for claim in claims:
        parts = [claim, *claim.values()] if isinstance(claim, dict) else [claim]
        if any(map(_holds_draws, parts)):
            raise InputError(
                "the claim holds numbers, and no distribution: check a sampler's draws with "
                "bc.check(model, draws=...), and a point estimate with mean= or mode="
            )


def _holds_draws(claim: Any) -> bool:
    if isinstance(claim, list):
        return len(claim) > 0 and all(isinstance(x, Real | np.ndarray) for x in claim)
    is_table = type(claim).__module__.startswith(("xarray", "pandas"))
    is_array = isinstance(claim, np.ndarray)
    return (is_table or is_array) and str(getattr(claim, "dtype", "")) != "object"


def _by_name(elements: Elements, draws: Any) -> tuple[Mapping[Any, Any], list[str]]:
    free, ignored = elements.density.shapes, list[str]()
    if hasattr(draws, "children") and "posterior" in draws.children:
        draws = draws["posterior"]
    if hasattr(draws, "data_vars"):  # which also holds whatever else the sampler's model had
        sizes = {name: prod(shape) for name, shape in elements.shapes.items()}
        wanted = {*free, *(n for n, size in sizes.items() if size <= _LARGEST_DETERMINISTIC)}
        ignored = [name for name in draws.data_vars if name not in wanted]
        draws = {name: array for name, array in draws.data_vars.items() if name in wanted}
    elif hasattr(draws, "columns"):
        draws = dict(draws.items())
    elif not isinstance(draws, Mapping):
        if len(free) > 1 or not np.ndim(draws):
            raise InputError(
                f"draws is of type {type(draws).__name__}, but must be what pm.sample returns, or "
                "a dict by variable name of arrays with a row for each draw"
            )
        draws = dict.fromkeys(free, draws)
    if not draws:
        raise InputError(f"draws holds no posterior draws of {listed([*elements.shapes])}")
    return draws, ignored


def _as_chains(array: Floats, shape: tuple[int, ...], where: str) -> Floats:
    """Chains × draws × elements."""
    leading = array.shape[: array.ndim - len(shape)]
    if len(leading) not in (1, 2) or array.shape != leading + shape or not array.size:
        ends = "".join(f", {length}" for length in shape)
        raise InputError(
            f"{where} has shape {array.shape}, but must have (draws{ends or ','}) or "
            f"(chains, draws{ends})"
        )
    if len(leading) == 2 and leading[0] > leading[1]:
        if leading[1] > 1:
            raise InputError(
                f"{where} has shape {array.shape}, which is {leading[0]:,} chains of {leading[1]} "
                "draws: put the chains first"
            )
        leading = leading[:1]  # a column
    return array.reshape(-1, leading[-1], prod(shape))


def _aligned(
    array: Any, elements: Elements, name: str, shape: tuple[int, ...], where: str
) -> tuple[Floats, Columns]:
    """An xarray's values as chains × draws × elements, and the model's column for each element."""
    if "sample" in array.dims and {"chain", "draw"} <= {*array.coords}:  # as `az.extract` stacks
        array = array.sortby(["chain", "draw"]).drop_vars(["sample", "chain", "draw"])
    sampled = [dim for dim in ("chain", "draw", "sample") if dim in array.dims]
    axes = elements.density.coords.axes(name, shape)
    others = [dim for dim in array.dims if dim not in sampled]
    if len(others) != len(axes) or sampled in ([], ["chain"]):
        raise InputError(
            f"{where} has the dims {array.dims}, but must have {('chain', 'draw', *axes)}"
        )
    unnamed = (dim for dim in others if dim not in axes)
    dims = [dim if dim in others else next(unnamed) for dim in axes]
    places = [
        _places(array.get_index(dim), labels, dim in axes and dim in array.indexes, where)
        for dim, labels in zip(dims, axes.values(), strict=True)
    ]
    columns = np.arange(prod(shape)).reshape(shape)[np.ix_(*places)].ravel()
    values = array.transpose(*sampled, *dims).to_numpy()
    return values.reshape(-1, array.sizes[sampled[-1]], len(columns)), columns


def _places(index: Any, labels: Any, named: bool, where: str) -> list[int]:
    """By label where both sides have labels, and otherwise by position.

    Along a dim that is `named` as in the model, even 0, 1, … may be labels.
    """
    import pandas as pd

    known, positions = pd.Index([*labels], tupleize_cols=False), [*range(len(index))]
    labelled = named or [*index] != positions
    if labelled and known.is_unique and ((places := known.get_indexer(index)) >= 0).all():
        return places.tolist()
    if len(index) == len(labels) and ([*index] in (positions, [*labels]) or type(labels) is range):
        return positions
    theirs, ours = (listed([*map(str, side)]) for side in (index, labels))
    raise InputError(f"{where} along {index.name} has {theirs}, but the model has {ours}")
