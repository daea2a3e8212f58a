"""A model's variables and Deterministics, and their elements, by the names that users write."""

from collections.abc import Iterable
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import NDArray

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.errors import InputError
from bayescheck.validation import points
from bayescheck.validation.model.density import Density
from bayescheck.validation.results.wording import listed

type Columns = NDArray[np.intp]  # places in a flattened variable


class Elements:
    """`theta` is all of a variable, and `theta[2]` or `theta[Choate]` one element of it."""

    def __init__(self, density: Density) -> None:
        self.density = density

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        density = self.density
        values = self.values(density.start, [*density.shapes, *density.deterministics])
        return {name: value.shape[1:] for name, value in values.items()}

    def values(self, point: Point, names: Iterable[str]) -> Point:
        """At each row of a `point` that holds every free variable."""
        names, expressions = [*names], self.density.deterministics
        derived = [name for name in names if name in expressions]
        found = self.density.evaluator([expressions[name] for name in derived])(point)
        known = point | dict(zip(derived, found, strict=True))
        return {name: known[name] for name in names}

    def labels(self, name: str) -> list[str]:
        return self.density.coords.rows({name: self.shapes[name]})

    def find(self, key: object, where: str) -> tuple[str, Columns]:
        """The variable and the elements that `key` names."""
        if key in self.shapes:
            return str(key), np.arange(prod(self.shapes[str(key)]))
        owners = [name for name in self.shapes if str(key).startswith(f"{name}[")]
        if not owners:
            derived = listed([*self.density.deterministics])
            raise InputError(
                f"{where} names {key!r}, but the free variables are "
                f"{listed([*self.density.shapes], 12)}"
                + (derived and f", and the Deterministics are {derived}")
            )
        name = max(owners, key=len)
        spellings = [self.labels(name)]
        axes = self.density.coords.axes(name, self.shapes[name]).values()
        labelled = [axis for axis in axes if [*axis] != [*range(len(axis))]]
        # A position will do, unless it could be taken for a label.
        if not any(str(label).isdigit() for axis in labelled for label in axis):
            spellings.append(points.labels({name: self.shapes[name]}))
        for labels in spellings:
            if found := [i for i, label in enumerate(labels) if _bare(label) == _bare(str(key))]:
                return name, np.array(found[:1])
        raise InputError(f"{where} names {key!r}, but {name} has only {listed(spellings[0])}")


def _bare(label: str) -> str:
    return label.replace(", ", ",").replace("'", "").replace('"', "")
