"""What the user says of a file's layout, and finding its header from the rest."""

import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.tables.cells import folded, is_name

TOP_ROWS = 100

type Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Layout:
    """The commands' options for a file. What is not given is worked out.

    `column` is a name that the header should hold, which is the best clue to the rest.
    With `header_row=0` there is no header, and the columns are named 1, 2, ….
    """

    column: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    quote: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    row_names: bool | None = None
    rows: str | None = None
    sheet: str | None = None

    @property
    def top_rows(self) -> int:
        """How many rows to look at for the header."""
        return TOP_ROWS + (self.header_row or 0)

    @cached_property
    def spans(self) -> dict[str, range]:
        """The row numbers in each part of `rows`; by default, all."""
        spans = {}
        for text in ("1-" if self.rows is None else self.rows).split(","):
            if not (match := re.fullmatch(r"([0-9]+)(-([0-9]*))?", text.strip())):
                raise InputError(f"--rows is {self.rows!r}, but must be like 2-40, 3- or 2-5,7-9")
            last = int(match[3] or sys.maxsize) if match[2] else int(match[1])
            spans[text] = range(int(match[1]), last + 1)
        return spans

    def wants(self, row: int) -> bool:
        return any(row in span for span in self.spans.values())


def holds(row: Sequence[str], column: str | None) -> bool:
    return column is not None and folded(column) in map(folded, row)


def find_header(readings: Mapping[str, Rows], layout: Layout) -> tuple[str, int]:
    """The best of several ways to read the top rows, and the header's row number in it.

    A header holds the column that the user asked for; failing that, it is as wide as the rows
    below it and has the most names. A title is narrower or has a blank row under it, and `1,5` has
    no name, so a column of decimal commas stays one column. The first of equals wins.
    """
    column, header_row = layout.column, layout.header_row
    merits: dict[tuple[str, int], tuple[int, ...]] = {}
    for reading, rows in readings.items():
        widths = Counter(len(row) for row in reversed(rows) if any(row))
        usual_width = max(widths, key=widths.__getitem__, default=0)
        for number, row in enumerate(rows, start=1):
            names = sum(map(is_name, row))
            fits = len(row) == usual_width or (number == 1 and names == usual_width - 1 > 1)
            if header_row == 0 and any(row):
                merits[reading, 0] = (fits, len(row) > 1)
            elif number == header_row or (header_row is None and names):
                form = sum(map(bool, row)), len(row), any(map(any, rows[number : number + 1]))
                merits[reading, number] = (holds(row, column), fits, names, *form)
    if merits:
        reading, number = max(merits, key=merits.__getitem__)
        if header_row is None:
            number = _first_naming(readings[reading], number, column)
            _refuse_value_as_header(readings[reading], number, column)
        return reading, number
    if not any(any(row) for rows in readings.values() for row in rows):
        raise InputError("it is empty")
    if header_row:
        raise InputError(f"it has no row {header_row}")
    raise InputError("no row of column names was found: give --header-row N, or 0 if there is none")


def _first_naming(rows: Rows, header: int, column: str | None) -> int:
    """A column named pass may hold PASS, in a row with more words than the header."""
    names = rows[header - 1]
    for number, row in enumerate(rows[: header - 1], start=1):
        if len(row) == len(names) and any(row[1:]) and any(map(any, rows[number : number + 1])):
            repeated = [a for a, b in zip(row, names, strict=True) if folded(a) == folded(b)]
            if holds(repeated, column):
                return number
    return header


def _refuse_value_as_header(rows: Rows, header: int, column: str | None) -> None:
    """In a file with no header, a stray word or a label would pass for one, and rows be lost."""
    names = rows[header - 1]
    asked = holds(names, column)
    values_above = any(
        sum(map(bool, row)) >= len(names) and not any(map(is_name, row))
        for row in rows[: header - 1]
    )
    only_letters = all(folded(cell) in ("y", "n") for row in rows for cell in row)
    recurs = list(map(folded, names)) in ([*map(folded, row)] for row in rows[header:])
    like_numbers = all(re.match(r"\W*\d", name) for name in names)  # <5, 12*, $3, 4 kg
    doubtful = values_above or recurs or like_numbers
    # Without a header, columns go by their places: 1 may mean the first, and not the one under a 1.
    by_place = asked and column in [str(i + 1) for i in range(len(names))]
    if (
        (doubtful and not asked)
        or (only_letters and not (asked and header == 1))
        or by_place
        or _like_those_below(names, rows[header:])
    ):
        raise InputError(
            f"row {header} may hold names or values: give --header-row N, or 0 if there is none"
        )


def _like_those_below(row: Sequence[str], below: Rows) -> bool:
    """Numbers, and labels that recur in their columns beside other numbers."""
    words = [i for i, text in enumerate(row) if is_name(text)]
    others = [other for other in below if len(other) == len(row) and other != row]
    has_numbers = any(text.strip() and not is_name(text) for text in row)
    return has_numbers and all(any(other[i] == row[i] for other in others) for i in words)
