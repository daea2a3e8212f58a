"""Named columns whose values remember the row that the user sees them in."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescheck.inputs.arrays import Floats, binary
from bayescheck.inputs.errors import BadValue, InputError
from bayescheck.inputs.tables.cells import (
    ERROR,
    NO_NUMBER,
    OUTCOMES,
    UNDECODED,
    UNNAMED,
    UNREAD,
    folded,
    is_missing,
    is_name,
    outcome,
    to_numbers,
)
from bayescheck.inputs.tables.layout import Layout, holds
from bayescheck.inputs.tables.rows import MORE_HEADER_ROWS, choice_of_rows, without
from bayescheck.inputs.tables.totals import closing_mean, totals

_NAMES_LISTED = 12
_CELLS_SEARCHED = 20_000
_ENCODING = "give the file's --encoding, such as cp1252"


@dataclass(frozen=True)
class DataTable:
    """Cells as text, indexed by row number. A column is parsed, and judged, only if it is used.

    A text file has a `delimiter`, and a sheet has `letters` for its columns.
    Reading a column adds to `notes` whatever is doubtful but is no reason to stop.
    """

    source: str
    cells: pd.DataFrame
    layout: Layout
    delimiter: str
    letters: Mapping[str, str]
    notes: list[str] = field(default_factory=list)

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
        if name is None:
            found = [own for own in self.names if not UNNAMED.fullmatch(own)]
        else:
            found = [own for own in self.names if folded(own) == folded(name)]
        if len(found) == 1:
            return found[0]
        listed = ", ".join(map(repr, self.names[:_NAMES_LISTED]))
        listed += ", …" * (len(self.names) > _NAMES_LISTED)
        if name is None:
            raise InputError(f"{self.source} has the columns {listed}: choose one with --column")
        if found:
            remedy = _ENCODING if UNDECODED in name else "rename one"
            raise InputError(f"{self.source} has {len(found)} columns named {name!r}: {remedy}")
        raise InputError(
            f"{self.source} has no column {name!r}; its columns are {listed}{self._where_is(name)}"
        )

    def without_empty(self, names: Sequence[str]) -> Self:
        """The rows that have a value in each of these columns."""
        empty = is_missing(self._stacked(names), *NO_NUMBER).to_numpy()
        return replace(self, cells=self.cells[~empty.reshape(len(names), len(self)).any(axis=0)])

    def labels(self, name: str) -> NDArray[np.str_]:
        return self._filled([name], missing=()).str.normalize("NFC").to_numpy(dtype=str)

    def numbers(self, name: str) -> Floats:
        return self._without_total(self._filled([name]), [name])[:, 0]

    def matrix(self, names: Sequence[str]) -> Floats:
        """Features. A column of true and false, as `pd.get_dummies` makes, is of 1 and 0."""
        cells = self._filled(names)
        lower = cells.str.lower()
        logical = lower.isin(["true", "false"]).to_numpy().reshape(len(names), len(self)).all(1)
        if logical.any():
            cells = cells.mask(logical.repeat(len(self)), lower.map(OUTCOMES))
        return self._without_total(cells, names)

    def outcomes(self, name: str, success: str | None = None) -> Floats:
        """1 for the label `success` and 0 for the other; with none, yes and true are 1."""
        cells = self._filled([name])
        if self._name_is_guessed and len(self.names) == 1 and cells.iloc[0][0].isalpha():
            self.notes.append(
                f"{name!r} was taken for the column's name, and not for one of its labels. "
                "If the file has no header, give --header-row 0."
            )
        if success is not None:
            return self._successes(name, cells, outcome(success))
        digits = cells.str.lower().map(OUTCOMES).astype(str).fillna(cells)
        try:
            with self.blaming(data=name):
                return binary(self._parsed(digits, [name])[:, 0])
        except InputError as error:
            later = digits.iloc[min(MORE_HEADER_ROWS, len(self) // 2) :].str.lower()
            if later.nunique() > 2 or (later.isin(["0", "1"]).all() and digits.nunique() > 2):
                raise
            remedy = "If the column holds two labels, name one with --success"
            raise InputError(f"{error}. {remedy}") from None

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

    @property
    def _name_is_guessed(self) -> bool:
        given = self.layout.column, self.layout.header_row
        return given == (None, None) and bool(self.delimiter or self.letters)

    def _without_total(self, cells: pd.Series, names: Sequence[str]) -> Floats:
        """Among rows that the user has named, perhaps for another reason, one gets only a note."""
        numbers = self._parsed(cells, names)
        with np.errstate(all="ignore"):
            sums = numbers.sum(1)  # a total of several columns is a total of their sums too
            kinds = {"sum": totals(sums), "mean": closing_mean(sums)}
        for kind, found in kinds.items():
            if len(found):
                choice = choice_of_rows(self.cells.index, self.rows[np.concat([*kinds.values()])])
                problem = f"that looks like the {kind} of other rows"
                if self.layout.rows is None:
                    raise self._fault(names[0], found[0], f"{problem}. {choice}")
                self.notes.append(f"Warning: {self._fault(names[0], found[0], problem)}.")
        return numbers

    def _successes(self, name: str, cells: pd.Series, success: str) -> Floats:
        labels = cells.map({text: outcome(text) for text in cells.unique()})
        failures = labels[labels != success].value_counts()
        if len(failures) == len(set(labels)) > 1:
            listed = ", ".join(map(repr, cells.unique()[:_NAMES_LISTED]))
            raise InputError(f"--success names none of the labels in column {name!r}: {listed}")
        if len(failures) > 1:
            # Of labels that are as rare, the later ones are less likely to be part of the header.
            failure = labels[labels.map(failures) == failures.max()].iloc[-1]
            odd = ~labels.isin([success, failure]).to_numpy()
            problem = f"that is a third label, beside {cells[labels == success].iloc[0]!r} and "
            problem += f"{cells[labels == failure].iloc[0]!r}{self._if_header(odd)}"
            raise self._fault(name, int(odd.argmax()), problem)
        # Only a third label shows that the first cell is a name, or else a word above numbers.
        fits_in = len({outcome(name), success, *labels.unique()}) <= 2 and is_name(success)
        if self._name_is_guessed and (fits_in or outcome(name) == success):
            raise InputError(
                f"in {self.source}, {name!r} may be the column's name or its first value: "
                "give --column if it is the name, or else --header-row 0"
            )
        return (labels == success).to_numpy(dtype=float)

    def _where_is(self, name: str) -> str:
        """The option that would bring a missing column to light, if one would."""

        def within(texts: Sequence[str]) -> bool:
            split = self.delimiter and self.layout.delimiter is None
            parts = [part for text in texts for part in re.split(r"[\t;|,]", text)]
            return holds(texts, name) or bool(split and holds(parts, name))

        if UNDECODED in "".join(self.names) and not name.isascii():
            return f" ({_ENCODING})"
        top = self.cells.head(_CELLS_SEARCHED // len(self.names) + 1)
        for number, row in zip(top.index, top.to_numpy().tolist(), strict=True):
            if (self.delimiter or self.letters) and is_name(name) and within(row):
                return f" (if row {number} is the header, give --header-row {number})"
        if name.isdecimal() and self.layout.header_row is None and (self.delimiter or self.letters):
            return " (if it has no header, give --header-row 0)"
        words = [word for own in self.names for word in re.findall(r"[\w.]+", own)]
        if self.delimiter and (len(self.names) == 1 or within(self.names)) and holds(words, name):
            return " (if they were split wrongly, give --delimiter)"
        return ""

    def _if_header(self, odd: NDArray[np.bool_]) -> str:
        """The option that leaves out a column's odd cells, if they all open it."""
        count = int(odd.sum())
        if not (0 < count <= MORE_HEADER_ROWS and count < len(odd) and odd[:count].all()):
            return ""
        rows, texts = self.rows[:count], self.cells.iloc[:count].to_numpy().ravel()
        if any(text.strip() and not is_name(text) for text in texts):  # a number beside it
            return ""
        if self.layout.column is None and len(self.names) == 1 and (self.delimiter or self.letters):
            return f" (if row {rows[-1]} is the header, give --header-row {rows[-1]})"
        return f" (if that is more of the header, give {without(self.cells.index, rows)})"

    def _fault(self, name: str, position: int, problem: str) -> InputError:
        name, row = self.find(name), self.rows[position]
        value = self.cells[name].iloc[position].strip()
        place = f"{self.source}, row {row}, column {name!r}"
        place += f" (cell {self.letters[name]}{row})" if name in self.letters else ""
        if value.startswith(UNREAD):
            return InputError(f"{place} is {value.removeprefix(UNREAD)}")
        return InputError(f"{place} is {repr(value[:60]) if value else 'empty'}, but {problem}")

    def _stacked(self, names: Sequence[str]) -> pd.Series:
        """Columns end to end, so that thousands of them are parsed in one pass."""
        if not names:
            raise InputError(f"{self.source} has no column left to read")
        return pd.concat([self.cells[self.find(name)] for name in names], ignore_index=True)

    def _filled(self, names: Sequence[str], missing: Sequence[str] = NO_NUMBER) -> pd.Series:
        cells = self._stacked(names).str.strip()
        encoding = (self.layout.encoding or "utf-8").upper()
        faults = {
            "that is a spreadsheet's error: correct the cell or its formula": (
                cells.str.fullmatch(ERROR) | cells.str.startswith(UNREAD)
            ),
            f"that is not text in {encoding}: {_ENCODING}": (
                cells.str.contains(UNDECODED, regex=False) & bool(self.delimiter)
            ),
            "a value is needed: fill it in, or leave such rows out with --skip-empty": (
                is_missing(cells, *missing)
            ),
        }
        for problem, faulty in faults.items():
            if faulty.any():
                column, position = divmod(int(faulty.argmax()), len(self))
                raise self._fault(names[column], position, problem)
        return cells

    def _parsed(self, cells: pd.Series, names: Sequence[str]) -> Floats:
        try:
            numbers = to_numbers(cells, self.layout.decimal, "," if self.delimiter == ";" else ".")
        except BadValue as bad:
            column, position = divmod(bad.index[0], len(self))
            top = cells.iloc[column * len(self) :].head(min(len(self), _CELLS_SEARCHED))
            hint = "" if position else self._if_header(top.map(is_name).to_numpy(bool))
            raise self._fault(names[column], position, f"must be {bad.requirement}{hint}") from None
        return numbers.reshape(len(names), len(self)).T.copy()
