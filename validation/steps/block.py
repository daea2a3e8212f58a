"""What a step updates, as papers write it: "mu", ["a", "b"], "z[i]", "x[0]" or "B[:, j]"."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayescheck.inputs.errors import InputError
from bayescheck.validation import points
from bayescheck.validation.claims.deterministics import Deterministic
from bayescheck.validation.claims.distribution import mistake, require_known
from bayescheck.validation.model.density import Density

type Names = str | Sequence[str]
type Indices = Mapping[str, int]  # a value for each letter

_INDEXED = re.compile(r"(.+?)\s*\[(.*)\]")
_NUMBER, _RANGE = re.compile(r"-?\d+"), re.compile(r"(-?\d+)?\s*:\s*(-?\d+)?")


@dataclass(frozen=True)
class Piece:
    """The part `index` of `name`: the variable `free`, or a one-to-one `change` of it.

    A string in `index` is a letter that runs over its axis.
    """

    text: str
    name: str
    free: str
    index: tuple[Any, ...]
    change: Deterministic | None

    @classmethod
    def read(cls, density: Density, text: Any) -> Self:
        if not isinstance(text, str):
            raise mistake(density, f"variable holds {text!r}, but must be a name or a list of them")
        match = None if text in density.model.named_vars else _INDEXED.fullmatch(text.strip())
        name, entries = (match[1], match[2].split(",")) if match else (text, [])
        change = Deterministic(density, name) if name in density.deterministics else None
        free = change.free if change else name
        require_known(density, [free], "variable")
        shape = density.shapes[free]
        if len(entries) > len(shape):
            raise mistake(density, f"{text} has more indices than {name} has axes")
        axes = density.coords.axes(free, shape).values()
        index = tuple(_entry(e.strip(), axis, text) for e, axis in zip(entries, axes, strict=False))
        while index and index[-1] == slice(None):
            index = index[:-1]
        return cls(text, name, free, index, change)

    def at(self, indices: Indices) -> Self:
        index = tuple(indices[entry] if isinstance(entry, str) else entry for entry in self.index)
        return replace(self, index=index)

    @property
    def rows(self) -> tuple[Any, ...]:
        """The same index, for a batch."""
        return slice(None), *self.index


def _entry(entry: str, axis: Sequence[Any], text: str) -> int | slice | str:
    labels, length = [*axis], len(axis)
    if (label := entry.strip("'\"")) in labels:
        return labels.index(label)
    if entry.isidentifier():
        return entry
    if _NUMBER.fullmatch(entry) and -length <= int(entry) < length:
        return int(entry)
    if ends := _RANGE.fullmatch(entry):
        part = slice(*(int(end) if end else None for end in ends.groups()))
        if range(length)[part]:
            return part
    raise InputError(
        f"{text} has the index {entry!r}, but that must be a letter, a label, a number from 0 to "
        f"{length - 1}, or a range of them such as 1:3"
    )


class StepBlock:
    """The `pieces` that are updated together, and the length of the axis of each of the letters."""

    def __init__(self, density: Density, variable: Names) -> None:
        texts = variable if isinstance(variable, list | tuple) else [variable]
        self.pieces = [Piece.read(density, text) for text in texts]
        if not self.pieces or len({piece.free for piece in self.pieces}) < len(self.pieces):
            raise mistake(density, f"variable is {variable!r}, but must name variables once each")
        self.letters: dict[str, int] = {}
        for piece in self.pieces:
            for entry, length in zip(piece.index, density.shapes[piece.free], strict=False):
                if not isinstance(entry, str):
                    continue
                if entry in density.model.named_vars:
                    raise InputError(f"{piece.text} is indexed by a variable: use another letter")
                if self.letters.setdefault(entry, length) != length:
                    raise mistake(density, f"in {self}, {entry} runs over axes of unequal length")

    def __str__(self) -> str:
        return ", ".join(piece.text for piece in self.pieces)

    @property
    def whole(self) -> list[str]:
        """The free variables of which nothing is held."""
        return [piece.free for piece in self.pieces if not piece.index]

    def elements(self) -> list[Indices]:
        """Every value of the letters. With no letters there is one, which is empty."""
        every = np.ndindex(*self.letters.values())
        return [dict(zip(self.letters, values, strict=True)) for values in every]

    def at(self, indices: Indices) -> list[Piece]:
        """With numbers for the letters. A lone piece is named in full, as in "z[3]"."""
        pieces = [piece.at(indices) for piece in self.pieces]
        if len(pieces) > 1 or not (piece := pieces[0]).index:
            return pieces
        entries = piece.text.strip()[len(piece.name) :].strip(" []").split(",")
        name = points.label(piece.name, (indices.get(e.strip(), e.strip()) for e in entries))
        return [replace(piece, name=name)]

    def by_name(self, given: Mapping[Any, Any], indices: Indices) -> dict[Any, Any]:
        """A user's dict, whose keys may be written as "z[i]" or as "z", under the names of `at`."""
        pairs = zip(self.pieces, self.at(indices), strict=True)
        names = {key: named.name for piece, named in pairs for key in (piece.text, piece.name)}
        return {names.get(key, key): value for key, value in given.items()}
