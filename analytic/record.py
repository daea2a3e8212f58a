"""Immutable records of checked numbers. A field's annotation says which values it allows."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Annotated, Any, ClassVar, Self, dataclass_transform, get_type_hints

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.inputs import arrays
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.observations import (
    common_shape,
    positive_definite,
    positive_semidefinite,
    vector,
)


def _positive_or_infinite(values: ArrayLike, name: str) -> Floats:
    array = arrays.numbers(values, name)
    arrays.require(array > 0, array, name, "positive")
    return array


def _number(values: ArrayLike, name: str) -> Floats:
    array = arrays.finite(values, name)
    if array.ndim:
        raise InputError(f"{name} has shape {array.shape}, but must be one number")
    return array


def _positive_number(values: ArrayLike, name: str) -> Floats:
    return arrays.positive(_number(values, name), name)


Real = Annotated[Any, arrays.finite]
Positive = Annotated[Any, arrays.positive]
PositiveOrInfinite = Annotated[Any, _positive_or_infinite]
NonNegative = Annotated[Any, arrays.nonnegative]
Count = Annotated[Any, arrays.counts]
Number = Annotated[Any, _number]
PositiveNumber = Annotated[Any, _positive_number]
Vector = Annotated[Any, vector]
Covariance = Annotated[Any, positive_definite]
Semidefinite = Annotated[Any, positive_semidefinite]


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def record[T](cls: type[T]) -> type[T]:
    """Decorates a subclass of `Record` that adds fields."""
    return dataclass(frozen=True, eq=False, repr=False)(cls)


@record
class Record:
    """Numbers, or arrays that broadcast to one shape of independent groups."""

    # False where a field is a vector or a matrix in its own right.
    elementwise: ClassVar[bool] = True

    def __post_init__(self) -> None:
        checks = self._checks().items()
        self._store({name: check(getattr(self, name), name).copy()[()] for name, check in checks})

    @classmethod
    def unchecked(cls, **values: Any) -> Self:
        """From float arrays that are known to be valid. Checking costs more than most updates."""
        new = object.__new__(cls)
        new._store(values)
        return new

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed, to float arrays that are known to be valid."""
        return self.unchecked(
            **{name: getattr(self, name) for name in self._field_names()} | changes
        )

    @property
    def parameters(self) -> dict[str, Any]:
        """The numbers that define it, by name."""
        return {name: getattr(self, name) for name in self._checks()}

    @property
    def printed_name(self) -> str:
        """Its name in results. `BetaBinomialDistribution` prints as plain `BetaBinomial`."""
        return type(self).__name__

    @classmethod
    @cache
    def _field_names(cls) -> list[str]:
        return [f.name for f in fields(cls)]

    @classmethod
    @cache
    def _checks(cls) -> dict[str, Callable[[ArrayLike, str], Floats]]:
        hints = get_type_hints(cls, include_extras=True)
        # A field's own annotation outranks that of a mixin which only uses the field.
        hints |= {f.name: f.type for f in fields(cls) if not isinstance(f.type, str)}
        return {
            f.name: getattr(hints[f.name], "__metadata__", [arrays.numbers])[0]
            for f in fields(cls)
            if not f.kw_only
        }

    def _store(self, values: dict[str, Any]) -> None:
        self.__dict__.update(values)
        shapes = {name: v.shape for name, v in values.items() if isinstance(v, np.ndarray)}
        if shapes:
            groups = common_shape(**shapes) if self.elementwise else None
            for name, value in self.parameters.items():
                shape = np.shape(value) if groups is None else groups
                self.__dict__[name] = np.broadcast_to(value, shape)[()]  # a read-only view

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(getattr(self, f.name), getattr(other, f.name)) for f in fields(self)
        )

    def __hash__(self) -> int:
        return hash((type(self), *(float(np.sum(value)) for value in self.parameters.values())))

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={_text(value)}" for name, value in self.parameters.items())
        return f"{self.printed_name}({shown})"


def _text(value: Floats) -> str:
    text = np.array2string(
        np.asarray(value, float), separator=", ", threshold=25, formatter={"all": "{:.15g}".format}
    )
    return " ".join(text.split())
