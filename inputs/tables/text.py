"""Delimited text, as `csv` reads it."""

import csv
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from itertools import batched, chain, islice
from typing import Any

import pandas as pd
import pyarrow as pa

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.tables.cells import is_name
from bayescheck.inputs.tables.layout import Layout, Rows, find_header
from bayescheck.inputs.tables.rows import choice_of_rows, records

_ONE_COLUMN = "\x1f"  # A delimiter that text does not contain.
_DELIMITERS = (_ONE_COLUMN, "\t", ";", "|", ",")
_SPELLED = {"none": _ONE_COLUMN, "tab": "\t", r"\t": "\t", "space": " "}
_CELLS_AT_ONCE = 50_000
_QUOTE_CHOICE = "Give --quote none if quotes are plain text, such as inch marks"


def read_text(content: bytes, layout: Layout) -> tuple[pd.DataFrame, str]:
    """The records, and the delimiter between their cells."""
    marked = "utf-16" if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8"
    content = _in_utf8(content, layout.encoding or marked).removesuffix(b"\x1a")  # DOS's end mark
    end = len(content.rstrip(b"\r\n\t ;,"))  # blank rows at the end are not empty cells
    content = content[: end + len(re.split(rb"[\r\n]", content[end:], maxsplit=1)[0])]
    csv.field_size_limit(max(csv.field_size_limit(), len(content)))
    tops = {mark: _top(content, mark, layout) for mark in _delimiters(content, layout.delimiter)}
    delimiter, header = find_header(tops, layout)
    top = tops[delimiter]
    if (delimiter, header, layout.delimiter) == (",", 0, None) and all(
        re.fullmatch(r"[-+]?\d*(,\d+)?", ",".join(row)) for row in top
    ):
        raise InputError(
            "its commas may mark decimals or columns: give --delimiter none or --delimiter ,"
        )
    names = top[header - 1] if header else []
    width = max((i for i, name in enumerate(names, start=1) if name.strip()), default=0)
    width = width or max(map(len, top))
    rows = _closed(_rows(content, delimiter, layout))
    if layout.quote is None and b'"' in content:
        narrowest = min((len(row) for row in top[header:] if len(row) > 1), default=width)
        rows = _without_stray_quotes(rows, delimiter, min(narrowest, width), width)
    escapes = layout.quote is None and b'\\"' in content
    body = _within(width, islice(rows, header, None), top, header, escapes, layout)
    above = [[""] * width] * (header - 1) + [names[:width]] if header else []
    return records(_grid(chain(above, body), width), header), delimiter


def _grid(rows: Iterator[list[str]], width: int) -> pd.DataFrame:
    """Packed a batch at a time, since Python's strings take many times the file's size."""
    batches = batched(chain.from_iterable(rows), _CELLS_AT_ONCE)
    cells = pa.concat_arrays([pa.array(batch, pa.large_string()) for batch in batches])
    return pd.DataFrame({i: pd.array(cells[i::width], dtype="str") for i in range(width)})


def _in_utf8(content: bytes, encoding: str) -> bytes:
    """A byte that is not text becomes U+FFFD, which is refused only in a cell that is used."""
    try:
        text = content.decode(encoding, "replace").removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"--encoding is {encoding!r}, but must be one such as cp1252") from None
    if re.match(r"[\s\ufffd]*+[^\r\n]*\0", text):
        raise InputError(
            f"it is not xlsx, Parquet or text in {encoding.upper()}: save it as xlsx, "
            "unpack it if it is compressed, or give its --encoding"
        )
    return text.encode()


def _delimiters(content: bytes, given: str | None) -> tuple[str, ...]:
    if given is None:
        # Names and numbers hold spaces, so a space parts only quoted cells, as R writes them.
        return (*_DELIMITERS, " ") if re.match(rb'"[^"]*"\s+"', content) else _DELIMITERS
    if len(delimiter := _SPELLED.get(given, given)) != 1:
        raise InputError(f"--delimiter is {given!r}, but must be one character, tab, space or none")
    return (delimiter,)


def _lines(content: bytes) -> Iterator[str]:
    return TextIOWrapper(BytesIO(content), encoding="utf-8", newline="")


def _rows(content: bytes, delimiter: str, layout: Layout) -> Iterator[list[str]]:
    """They end with an empty one, unless a quote that is never closed takes it in."""
    quoting: Any = csv.QUOTE_NONE if layout.quote == "none" else csv.QUOTE_MINIMAL
    lines = chain(_lines(content), [""])
    escape = "\\" if layout.quote == "backslash" else None
    return csv.reader(
        lines, delimiter=delimiter, quoting=quoting, escapechar=escape, skipinitialspace=True
    )


def _top(content: bytes, delimiter: str, layout: Layout) -> list[list[str]]:
    """The first rows, with a blank name over any row names. R quotes those, and omits the name."""
    top = list(islice(_rows(content, delimiter, layout), layout.top_rows))
    header = 1 if layout.header_row is None else layout.header_row
    quoted = all(line[0] == '"' for line in islice(_lines(content), header + 1))
    if _one_short(top, header) and (quoted if layout.row_names is None else layout.row_names):
        if layout.row_names is None and not any(row[-1] for row in top[header:] if row):
            raise InputError(
                "its rows end in an empty cell that the header lacks: give --row-names if they "
                "open with their names, as in R, or else --no-row-names"
            )
        top[header - 1].insert(0, "")
    return top


def _one_short(top: Rows, header: int) -> bool:
    """Whether every row has one more cell than the header."""
    widths = {len(row) for row in top[header:] if any(row)}
    return 0 < header < len(top) and widths == {len(top[header - 1]) + 1}


def _closed(rows: Iterator[list[str]]) -> Iterator[list[str]]:
    number, last = 1, next(rows)
    for row in rows:
        yield last
        number, last = number + 1, row
    if last:
        raise InputError(f"row {number} opens a quote that is never closed. {_QUOTE_CHOICE}")


def _without_stray_quotes(
    rows: Iterator[list[str]], delimiter: str, narrowest: int, width: int
) -> Iterator[list[str]]:
    """Two inch or ditto marks enclose what lies between them, be it cells or whole rows."""
    for number, row in enumerate(rows, start=1):
        text = delimiter.join(row)
        if len(row) < width or "\n" in text or "\r" in text:
            first, *others = (line.split(delimiter) for line in re.split(r"[\r\n]+", text))
            takes_cells = not others and 1 < len(row) < len(first) == width
            takes_rows = any(_both_rows(first, line, narrowest) for line in others)
            if takes_cells or (takes_rows and (number > 1 or width > 1)):
                raise InputError(
                    f"row {number} has quotes round what look like several "
                    f"{'rows' if others else 'cells'}, {text[:40]!r}. "
                    f"{_QUOTE_CHOICE}, or --quote double if they enclose one cell"
                )
        yield row


def _both_rows(first: list[str], later: list[str], narrowest: int) -> bool:
    """Whether two lines have numbers in the same column; if the first has none, a row's width."""
    numbers = [i for i, text in enumerate(first[: len(later)]) if text and not is_name(text)]
    alike = any(not is_name(later[i]) for i in numbers) if numbers else len(first) >= narrowest
    return alike and len(later) >= narrowest


def _within(
    width: int, body: Iterator[list[str]], top: Rows, header: int, escapes: bool, layout: Layout
) -> Iterator[list[str]]:
    """Rows of the header's width. Some programs leave off empty cells, but not in one row alone."""
    short, number, row = 0, header, list[str]()
    for number, row in enumerate(body, start=header + 1):
        short += 0 < len(row) < width
        if len(row) > width and any(map(str.strip, row[width:])) and layout.wants(number):
            remedy = "Quote values that contain the delimiter, or give --delimiter"
            if escapes:
                remedy = f'If \\" stands for a quote, as in R, give --quote backslash. {remedy}'
            elif _one_short(top, header):
                remedy = f"If rows open with their names, as in R, give --row-names. {remedy}"
            elif all(map(is_name, row)):
                remedy += f"; if that row is the header, give --header-row {number}"
            else:
                remedy += "; if that row is a note, name the others with --rows"
            raise InputError(f"row {number} has more cells than the header's {width}. {remedy}")
        yield row if len(row) == width else (row + [""] * width)[:width]
    lone = short == 1 and len(row) < width and number > header + 1
    if lone and layout.rows is None and not all(map(is_name, row)):
        choice = choice_of_rows(pd.RangeIndex(header + 1, number + 1), [number])
        raise InputError(
            f"its last row, {number}, has only {len(row)} of {width} cells, as if it were a note "
            f"or the file were cut off. {choice}"
        )
