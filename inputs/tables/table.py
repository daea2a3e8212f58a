"""Named columns whose values remember the row that the user sees them in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import BadValue, InputError
from bayescheck.inputs.tables.cells import OUTCOMES, folded, is_missing, is_name, to_numbers

_NAMES_LISTED = 12


@dataclass(frozen=True)
class DataTable:
    """Cells as text, indexed by row number. A column is parsed, and judged, only if it is used."""

    source: str
    cells: pd.DataFrame
    decimal: str | None = None
    usual_decimal: str = "."

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    @property
    def rows(self) -> NDArray[np.int64]:
        return self.cells.index.to_numpy()

    def find(self, name: str | None) -> str:
        """The column that `name` means, whatever its case and spacing; None means the only one."""
        if name in self.cells.columns and self.cells[name].ndim == 1:
            return str(name)
        found = [own for own in self.names if name is None or folded(own) == folded(name)]
        if len(found) == 1:
            return found[0]
        listed = ", ".join(map(repr, self.names[:_NAMES_LISTED]))
        listed += ", …" * (len(self.names) > _NAMES_LISTED)
        if name is None:
            raise InputError(f"{self.source} has the columns {listed}: choose one with --column")
        if found:
            raise InputError(f"{self.source} has {len(found)} columns named {name!r}: rename one")
        raise InputError(
            f"{self.source} has no column {name!r}; its columns are {listed} "
            "(if they were misread, give --delimiter or --header-row)"
        )

    def without_empty(self, names: Sequence[str]) -> Self:
        """The rows that have a value in each of these columns."""
        empty = is_missing(self._stacked(names)).to_numpy().reshape(len(names), len(self))
        return replace(self, cells=self.cells[~empty.any(axis=0)])

    def labels(self, name: str) -> NDArray[np.str_]:
        return self._filled([name]).str.normalize("NFC").to_numpy(dtype=str)

    def numbers(self, name: str) -> Floats:
        return self.matrix([name])[:, 0]

    def matrix(self, names: Sequence[str]) -> Floats:
        return self._parsed(self._filled(names), names)

    def outcomes(self, name: str) -> Floats:
        """Numbers, with yes and true as 1, and no and false as 0."""
        cells = self._filled([name])
        return self._parsed(cells.str.lower().map(OUTCOMES).astype(str).fillna(cells), [name])[:, 0]

    @contextmanager
    def blaming(self, **columns: str | Sequence[str]) -> Iterator[None]:
        """Restate a `BadValue` by column and row. Each keyword names an array read from here."""
        try:
            yield
        except BadValue as bad:
            if bad.name not in columns or not bad.index:
                raise
            names = columns[bad.name]
            name = names if isinstance(names, str) else names[bad.index[-1]]
            raise self._fault(name, bad.index[0], f"must be {bad.requirement}") from None

    def _fault(self, name: str, position: int, problem: str) -> InputError:
        name = self.find(name)
        value = self.cells[name].iloc[position].strip()
        shown = repr(value[:60]) if value else "empty"
        place = f"{self.source}, row {self.rows[position]}, column {name!r}"
        if position == 0 and is_name(value):
            problem += f" (if that row is the header, give --header-row {self.rows[0]})"
        return InputError(f"{place} is {shown}, but {problem}")

    def _stacked(self, names: Sequence[str]) -> pd.Series:
        """Columns end to end, so that thousands of them are parsed in one pass."""
        if not names:
            raise InputError(f"{self.source} has no column left to read")
        return pd.concat([self.cells[self.find(name)] for name in names], ignore_index=True)

    def _filled(self, names: Sequence[str]) -> pd.Series:
        cells = self._stacked(names)
        missing = is_missing(cells)
        if missing.any():
            column, position = divmod(int(missing.argmax()), len(self))
            remedy = "a value is needed: fill it in, or leave such rows out with --skip-empty"
            raise self._fault(names[column], position, remedy)
        return cells.str.strip()

    def _parsed(self, cells: pd.Series, names: Sequence[str]) -> Floats:
        try:
            numbers = to_numbers(cells, self.decimal, self.usual_decimal)
        except BadValue as bad:
            column, position = divmod(bad.index[0], len(self))
            raise self._fault(names[column], position, f"must be {bad.requirement}") from None
        return numbers.reshape(len(names), len(self)).T.copy()
