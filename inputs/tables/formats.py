"""From a file of any supported format to a `DataTable`."""

import csv
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path

import pandas as pd

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.tables.cells import folded
from bayescheck.inputs.tables.layout import TOP_ROWS, find_header, holds, records
from bayescheck.inputs.tables.table import DataTable

MAX_BYTES = 200_000_000
_ONE_COLUMN = "\x1f"  # A delimiter that text does not contain.
_DELIMITERS = (_ONE_COLUMN, "\t", ";", "|", ",")
_SPELLED = {"none": _ONE_COLUMN, "tab": "\t", r"\t": "\t", "space": " "}
_UNKNOWN_FORMAT = "it is not UTF-8 text, xlsx or Parquet: save it as 'CSV UTF-8' or as xlsx"


def read_table(
    path: Path | str,
    *,
    column: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
) -> DataTable:
    """Read a file, or standard input if `path` is "-". What is not given is worked out.

    `column` is a name that the header should hold, which is the best clue to the file's layout.
    With `header_row=0` there is no header, and the columns are named 1, 2, ….
    """
    piped = str(path) == "-"
    source = "standard input" if piped else str(path)
    with _reading(source):
        with nullcontext(sys.stdin.buffer) if piped else open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"it is over {MAX_BYTES // 10**6} MB: save only the columns you need")
        if content.startswith(b"PAR1"):
            return DataTable(source, _parquet(content, decimal), decimal)
        if content.startswith(b"PK\x03\x04"):
            grid, header = _workbook(content, column, header_row, sheet, decimal)
            return DataTable(source, records(grid, header, delimited=False), decimal)
        content = content.rstrip(b"\r\n\t ;,")  # blank rows at the end are not empty cells
        delimiter, grid, header = _text(content, column, header_row, delimiter)
        usual_decimal = "," if delimiter == ";" else "."
        return DataTable(source, records(grid, header, delimited=True), decimal, usual_decimal)


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        with quiet():  # openpyxl warns of styles it does not know
            yield
    except UnicodeDecodeError:
        raise InputError(f"cannot read {source}: {_UNKNOWN_FORMAT}") from None
    except Exception as error:  # A damaged file fails in as many ways as there are parsers.
        problem = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(f"cannot read {source}: {problem}") from error


def _as_text(values: pd.Series, decimal: str | None) -> pd.Series:
    """Typed cells as text that reads back as the same numbers."""
    if decimal == ",":
        values = values.map(lambda v: v if isinstance(v, str) else str(v).replace(".", ","))
    return values.astype(str).fillna("")


def _parquet(content: bytes, decimal: str | None) -> pd.DataFrame:
    frame = pd.read_parquet(BytesIO(content))
    if any(frame.index.names):
        frame = frame.reset_index()
    cells = pd.DataFrame({str(name): _as_text(frame[name], decimal) for name in frame})
    return cells.set_axis(range(1, len(cells) + 1))


def _workbook(
    content: bytes, column: str | None, header_row: int | None, sheet: str | None, mark: str | None
) -> tuple[pd.DataFrame, int]:
    with pd.ExcelFile(BytesIO(content), engine="openpyxl") as book:

        def grid(name: str, rows: int | None = None) -> pd.DataFrame:
            cells = book.parse(name, header=None, dtype=object, na_filter=False, nrows=rows)
            return cells.apply(_as_text, args=(mark,))

        names = [n for n in book.sheet_names if sheet is None or folded(n) == folded(sheet)]
        if not names:
            raise InputError(f"it has no sheet {sheet!r}, only {book.sheet_names}")
        tops = {n: grid(n, TOP_ROWS + (header_row or 0)).to_numpy().tolist() for n in names}
        filled = [name for name in names if tops[name]] or names[:1]
        likely = [name for name in filled if any(holds(row, column) for row in tops[name])]
        if len(likely or filled) > 1:
            raise InputError(f"it has the sheets {likely or filled}: choose one with --sheet")
        [name] = likely or filled
        _, header = find_header({name: tops[name]}, column, header_row)
        return grid(name), header


def _text(
    content: bytes, column: str | None, header_row: int | None, delimiter: str | None
) -> tuple[str, pd.DataFrame, int]:
    if b"\0" in content:
        raise InputError(_UNKNOWN_FORMAT)

    def top(delimiter: str) -> list[list[str]]:
        lines = TextIOWrapper(BytesIO(content), encoding="utf-8-sig", newline="")
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        return list(islice(rows, TOP_ROWS + (header_row or 0)))

    candidates = _DELIMITERS if delimiter is None else [_SPELLED.get(delimiter, delimiter)]
    tops = {candidate: top(candidate) for candidate in candidates}
    chosen, header = find_header(tops, column, header_row)
    if (chosen, header, delimiter) == (",", 0, None) and all(
        re.fullmatch(r"[-+]?\d*(,\d+)?", ",".join(row)) for row in tops[chosen]
    ):
        raise InputError(
            "its commas may mark decimals or columns: give --delimiter none or --delimiter ,"
        )
    grid = pd.read_csv(
        BytesIO(content),
        sep=chosen,
        names=range(max(map(len, tops[chosen]))),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    return chosen, grid, header
