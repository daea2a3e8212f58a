"""The values with which a rule is called, checked against the model."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from sympy import Expr

from bayescheck.inputs.arrays import Floats, finite, numbers, require
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.observations import positive_definite
from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.evaluate import Evaluation
from bayescheck.validation.algebra.notations import text
from bayescheck.validation.results.wording import rank
from bayescheck.validation.symbolic.joint import LogJoint


def read(joint: LogJoint, given: Mapping[str, ArrayLike], wanted: Iterable[str]) -> dict[Expr, Any]:
    """The lengths, and the `wanted` arrays: as `given`, or else as the model has them."""
    known = {_known(joint, name): value for name, value in given.items()}
    arrays = {name: _checked(joint, name, value) for name, value in known.items()}
    if missing := [n for n in dict.fromkeys(wanted) if n in joint.free and n not in arrays]:
        raise InputError(f"the rule needs a value of {', '.join(missing)}")
    own = [name for name in dict.fromkeys(wanted) if name not in arrays]
    arrays |= {name: joint.own_value(name) for name in own}
    sizes, setter, free = dict(joint.sizes), dict[Expr, str](), joint.free_lengths()
    for name, array in arrays.items():
        for length, size in zip(joint.axes(name), array.shape, strict=True):
            if length in free and length not in setter:
                sizes[length], setter[length] = sp.Integer(size), name
    for name, array in arrays.items():
        for length, size in zip(joint.axes(name), array.shape, strict=True):
            if size != (needed := length.xreplace(sizes)):
                advice = ": give it too" if name in own else ""
                raise InputError(
                    f"{name} has shape {array.shape}, but {setter.get(length, 'the model')} "
                    f"makes {length} = {needed}{advice}"
                )
        if name in joint.ranges:
            count = int(joint.ranges[name].xreplace(sizes))
            require((array >= 0) & (array < count), array, name, f"a label from 0 to {count - 1}")
    values = {**sizes, **{joint.symbol(name): array for name, array in arrays.items()}}
    evaluate = Evaluation(values)
    for condition in joint.conditions + joint.checks:
        is_known = set(joint.used([condition])) <= set(arrays)
        if is_known and not np.all(evaluate(condition, ex.free_indices(condition))):
            raise InputError(f"the model needs {text(joint.layout.formula(condition)).strip('[]')}")
    return values


def _known(joint: LogJoint, name: str) -> str:
    for leaf in joint.leaves.values():
        if name == leaf.name or name in (variable.name for variable in leaf.variables):
            return leaf.name
    raise InputError(f"{name!r} is not one of the rule's symbols: {', '.join(joint.leaves)}")


def _checked(joint: LogJoint, name: str, value: ArrayLike) -> Any:
    symbol, own, ndim = joint.symbol(name), joint.leaves[name].value, len(joint.axes(name))
    array = numbers(value, name) if own is not None and np.isinf(own).any() else finite(value, name)
    if array.ndim != ndim:
        raise InputError(f"{name} has shape {array.shape}, but in the model it is {rank(ndim)}")
    if symbol.is_positive and (name in joint.free or not ndim):  # some data may be 0, as a wait may
        require(array > 0, array, name, "positive")
    for holds, requirement in requirements(symbol, array):
        require(holds, array, name, requirement)
    if isinstance(symbol, ex.Symmetric):
        for matrix in array.reshape(-1, *array.shape[-2:]):
            positive_definite(matrix, name)
    return array


def requirements(symbol: sp.Symbol, x: Floats) -> Iterator[tuple[ArrayLike, str]]:
    """What is assumed of the symbol: where `x` meets it, and its words."""
    if symbol.is_integer:
        yield x == np.round(x), "a whole number"
    if symbol.is_nonnegative:
        yield x >= 0, "at least 0"
    if isinstance(symbol, ex.Binary | ex.Unit):
        yield x <= 1, "at most 1"
