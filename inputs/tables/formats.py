"""From a file of any supported format to a `DataTable`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.tables.layout import Layout
from bayescheck.inputs.tables.rows import data_rows, set_apart
from bayescheck.inputs.tables.table import DataTable
from bayescheck.inputs.tables.text import read_text

MAX_BYTES = 200_000_000


def read_table(path: Path | str, **options: Any) -> DataTable:
    """Read a file, or standard input if `path` is "-". The options are the fields of `Layout`."""
    layout, piped = Layout(**options), str(path) == "-"
    source = "standard input" if piped else str(path)
    delimiter, letters = "", dict[str, str]()
    with _reading(source):
        with nullcontext(sys.stdin.buffer) if piped else open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"it is over {MAX_BYTES // 10**6} MB: save only the columns you need")
        if content.startswith(b"PAR1"):
            from bayescheck.inputs.tables.parquet import read_parquet

            cells = read_parquet(content, layout.decimal)
        elif content.startswith(b"PK\x03\x04"):
            from bayescheck.inputs.tables.workbook import read_workbook

            cells, letters = read_workbook(content, layout)
        else:
            cells, delimiter = read_text(content, layout)
        notes = set_apart(cells.index) if layout.rows is None else []
        return DataTable(source, data_rows(cells, layout), layout, delimiter, letters, notes)


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        with quiet():  # openpyxl warns of styles it does not know
            yield
    except Exception as error:  # A damaged file fails in as many ways as there are parsers.
        problem = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(f"cannot read {source}: {problem}") from error
