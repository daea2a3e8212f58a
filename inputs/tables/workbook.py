"""A sheet of an xlsx workbook, as openpyxl reads it."""

from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from itertools import islice
from typing import Any
from zipfile import ZipFile

import pandas as pd
from openpyxl import load_workbook
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils import get_column_letter

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.tables.cells import UNREAD, folded
from bayescheck.inputs.tables.layout import Layout, find_header, holds
from bayescheck.inputs.tables.rows import records


def read_workbook(content: bytes, layout: Layout) -> tuple[pd.DataFrame, dict[str, str]]:
    """The records, and the letter of each named column."""
    if "xl/workbook.xml" not in (archive := ZipFile(BytesIO(content))).namelist():
        raise InputError("it is a zip archive, but not xlsx: unpack it, or save it as xlsx")
    with closing(load_workbook(BytesIO(content), read_only=True, data_only=True)) as book:
        name, header = _sheet_and_header(book, layout)
        # Programs that cannot calculate store nothing for a formula, or a 0 and this request.
        stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        rows, unsure = [], set()
        for row in _cells(book[name]):
            rows.append(_texts(row, layout.decimal))
            unsure |= {(c.row, c.column) for c in row if _may_lack_value(c, stale)}
    for cell in _formulas(content, name) if unsure else ():
        if (cell.row, cell.column) in unsure:
            rows[cell.row - 1][cell.column - 1] = (
                f"{UNREAD}a formula with no stored value: "
                "open the workbook in a spreadsheet program, recalculate it and save it"
            )
    grid = _grid(rows)
    names = grid.iloc[header - 1] if header else []
    letters = {name.strip(): get_column_letter(i) for i, name in enumerate(names, start=1)}
    return records(grid, header), letters


def _sheet_and_header(book: Any, layout: Layout) -> tuple[str, int]:
    tops = {}
    for sheet in book.worksheets:
        if layout.sheet is None or folded(sheet.title) == folded(layout.sheet):
            rows = [_texts(row, None) for row in islice(_cells(sheet), layout.top_rows)]
            tops[sheet.title] = _grid(rows).to_numpy().tolist()
    if not tops:
        raise InputError(f"it has no sheet {layout.sheet!r}, only {book.sheetnames}")
    filled = [name for name, top in tops.items() if top] or list(tops)[:1]
    likely = [name for name in filled if any(holds(row, layout.column) for row in tops[name])]
    if len(likely or filled) > 1:
        raise InputError(f"it has the sheets {likely or filled}: choose one with --sheet")
    [name] = likely or filled
    return find_header({name: tops[name]}, layout)


def _cells(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs state them wrongly, which would cut rows off
    return sheet.iter_rows()


def _may_lack_value(cell: Any, stale: bool) -> bool:
    """A formula whose value is the empty text has the type "str", and is an empty cell."""
    blank = cell.value is None and cell.data_type != "str"
    return cell is not EMPTY_CELL and (blank or (stale and cell.value == 0))


def _formulas(content: bytes, sheet: str) -> Iterator[Any]:
    """openpyxl gives either values or formulas, so these take a second reading."""
    with closing(load_workbook(BytesIO(content), read_only=True)) as book:
        yield from (cell for row in _cells(book[sheet]) for cell in row if cell.data_type == "f")


def _texts(row: Any, decimal: str | None) -> list[str]:
    """Typed cells as text that reads back as the same numbers."""

    def text(value: object) -> str:
        if isinstance(value, float):
            return repr(value).removesuffix(".0").replace(".", decimal or ".")
        return "" if value is None else str(value)

    return [text(cell.value) for cell in row]


def _grid(rows: list[list[str]]) -> pd.DataFrame:
    """Without the blank cells to the right and below, which formatting leaves behind."""
    for row in rows:
        while row and not row[-1].strip():
            row.pop()
    while rows and not rows[-1]:
        rows.pop()
    return pd.DataFrame(rows, dtype=str).fillna("")
