"""Finding the header and the records among the rows of a sheet or a text file."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import pandas as pd

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.tables.cells import folded, is_name

TOP_ROWS = 100
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?")

type Rows = Sequence[Sequence[str]]


def holds(row: Sequence[str], column: str | None) -> bool:
    return column is not None and folded(column) in map(folded, row)


def find_header(
    readings: Mapping[str, Rows], column: str | None, header_row: int | None
) -> tuple[str, int]:
    """The best of several ways to read the top rows, and the header's row number in it.

    A header holds the column that the user asked for; failing that, it is as wide as the rows
    below it and has the most names. A title is narrower or has a blank row under it, and `1,5` has
    no name, so a column of decimal commas stays one column. The first of equals wins.
    """
    merits: dict[tuple[str, int], tuple[int, ...]] = {}
    for reading, rows in readings.items():
        widths = Counter(len(row) for row in reversed(rows) if any(row))
        usual_width = max(widths, key=widths.__getitem__, default=0)
        for number, row in enumerate(rows, start=1):
            fits, names = len(row) == usual_width, sum(map(is_name, row))
            if header_row == 0 and any(row):
                merits[reading, 0] = (fits, len(row) > 1)
            elif number == header_row or (header_row is None and names):
                form = sum(map(bool, row)), len(row), any(map(any, rows[number : number + 1]))
                merits[reading, number] = (holds(row, column), fits, names, *form)
    if merits:
        reading, number = max(merits, key=merits.__getitem__)
        if header_row is None:
            _refuse_value_as_header(readings[reading], number, column)
        return reading, number
    if not any(any(row) for rows in readings.values() for row in rows):
        raise InputError("it is empty")
    if header_row:
        raise InputError(f"it has no row {header_row}")
    raise InputError("no row of column names was found: give --header-row N, or 0 if there is none")


def _refuse_value_as_header(rows: Rows, header: int, column: str | None) -> None:
    """In a file with no header, a stray word or a y would pass for one, and rows be lost."""
    names = rows[header - 1]
    asked = holds(names, column)
    values_above = any(
        sum(map(bool, row)) >= len(names) and not any(map(is_name, row))
        for row in rows[: header - 1]
    )
    only_letters = all(folded(cell) in ("y", "n") for row in rows for cell in row)
    if (values_above and not asked) or (only_letters and not (asked and header == 1)):
        raise InputError(
            f"row {header} may hold names or values: give --header-row N, or 0 if there is none"
        )


def records(grid: pd.DataFrame, header: int, *, delimited: bool) -> pd.DataFrame:
    """The rows below the header, under its names and indexed by row number."""
    grid = grid.set_axis(range(1, len(grid) + 1))
    body = grid.iloc[header:]
    names = [name.strip() for name in grid.loc[header]] if header else [""] * grid.shape[1]
    filled = body != ""
    if not filled.any(axis=None):
        raise InputError(f"it has no data below its header, row {header}")
    if delimited and any(names):
        _refuse_overflow(filled, width=max(i for i, name in enumerate(names, start=1) if name))
    used = [i for i, has_values in enumerate(filled.any()) if names[i] or has_values]
    # In a single column a blank row cannot be told from an empty cell, so it counts as one.
    body = body.loc[filled.any(axis=1) | (len(used) == 1), used]
    _refuse_summary(body)
    prefix = "unnamed " if header else ""
    return body.set_axis([names[i] or f"{prefix}{i + 1}" for i in used], axis=1)


def _refuse_overflow(filled: pd.DataFrame, width: int) -> None:
    overflows = filled.iloc[:, width:].any(axis=1)
    if overflows.any():
        raise InputError(
            f"row {overflows.idxmax()} has more cells than the {width} that the header names. "
            "Quote values that contain the delimiter, or give --delimiter or --header-row"
        )


def _refuse_summary(body: pd.DataFrame) -> None:
    """A spreadsheet's closing total would pass for one more observation."""
    for number, row in body.tail(3).iterrows():
        for column, text in row.items():
            if _SUMMARY.fullmatch(folded(text)) and (body[column] == text).sum() == 1:
                raise InputError(f"row {number} ({text!r}) is a summary, not data: delete it")
