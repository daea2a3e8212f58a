"""Which of the rows below a header are data."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.tables.cells import UNNAMED, folded, is_name
from bayescheck.inputs.tables.layout import TOP_ROWS, Layout, holds

MORE_HEADER_ROWS = 3  # a survey's export has up to two, and a row of units is one
_CLOSING_ROWS = 5
_LABEL_COLUMNS = 3
_SPANS_LISTED = 12
_TOTAL = r"(sub-?|grand )?totals?:?"
_SUMMARY = re.compile(rf"{_TOTAL}|(sum|mean|average):?")
# These are also everyday words, so they count only where they open a row.
_OPENS_SUMMARY = re.compile(
    rf"{_SUMMARY.pattern}|(all|overall|median|avg|sd|std|stdev|summe|gesamt|totale?s?\b.*):?"
)


def records(grid: pd.DataFrame, header: int) -> pd.DataFrame:
    """The rows below the header, under its names and indexed by row number."""
    grid = grid.set_axis(range(1, len(grid) + 1))
    body = grid.iloc[header:]
    names = [name.strip() for name in grid.loc[header]] if header else [""] * grid.shape[1]
    filled = body != ""
    if not filled.any(axis=None):
        raise InputError(f"it has no data below its header, row {header}")
    used = [i for i, has_values in enumerate(filled.any()) if names[i] or has_values]
    # In a single column a blank row cannot be told from an empty cell, so it counts as one.
    body = body.loc[filled.any(axis=1) | (len(used) == 1), used]
    prefix = "unnamed " if header else ""
    return body.set_axis([names[i] or f"{prefix}{i + 1}" for i in used], axis=1)


def data_rows(cells: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """The rows that the user names; or else all, unless some would only pass for observations."""
    if cells.empty:
        raise InputError("it has no rows")
    if layout.rows is not None:
        return cells[_named(cells.index, layout.rows)]
    more_header = _more_header(cells)
    if not (doubts := more_header | _header_again(cells) | _summaries(cells)):
        return cells
    first = min(doubts)
    message = f"row {first} {doubts[first]}, and not data. {choice_of_rows(cells.index, doubts)}"
    if first in more_header and not holds(cells.columns, layout.column):
        message += f"; if it is the true header, give --header-row {first}"
    raise InputError(message)


def choice_of_rows(rows: pd.Index, doubtful: Collection[int]) -> str:
    return f"Give {without(rows, doubtful)}, or --rows {rows[0]}-{rows[-1]} if all are data"


def without(rows: pd.Index, unwanted: Collection[int]) -> str:
    """The option that keeps the other rows."""
    dropped = rows.isin(list(unwanted))
    kept = pd.Series(rows[~dropped]).groupby(dropped.cumsum()[~dropped]).agg(["min", "max"])
    if not 0 < len(kept) <= _SPANS_LISTED:
        return f"a file without the {len(unwanted):,} such rows"
    spans = ",".join(f"{a}-{b}" if a < b else f"{a}" for a, b in kept.to_numpy())
    return f"--rows {spans} to leave {'it' if len(unwanted) == 1 else 'such rows'} out"


def ends_in_total(numbers: Floats) -> bool:
    """Whether the last row is the sum of the others, as small counts may also be by chance."""
    above, last = numbers[:-1], numbers[-1]
    with np.errstate(all="ignore"):
        adds_up = np.isclose(above.sum(0), last, rtol=1e-9, atol=0)
        stands_out = ((above != 0).sum(0) >= 3) & (abs(last) > abs(above).max(0, initial=0) * 1.1)
        return bool(adds_up.all() and (stands_out & ((abs(last) >= 20) | (last % 1 > 0))).any())


def _named(rows: pd.Index, spans: str) -> np.ndarray:
    chosen = np.zeros(len(rows), bool)
    for span in spans.split(","):
        if not (match := re.fullmatch(r"([0-9]+)(-([0-9]*))?", span.strip())):
            raise InputError(f"--rows is {spans!r}, but must be like 2-40, 3- or 2-5,7-9")
        first, last = int(match[1]), int(match[3] or rows[-1]) if match[2] else int(match[1])
        inside = (rows >= first) & (rows <= last)
        if not inside.any():
            raise InputError(f"--rows {span} holds none of its rows, {rows[0]} to {rows[-1]}")
        chosen |= inside
    return chosen


def _more_header(cells: pd.DataFrame) -> dict[int, str]:
    """Opening rows with words in most of the columns of numbers, such as questions or units."""
    top = cells.iloc[:TOP_ROWS, :TOP_ROWS]
    words, later = top.map(is_name).to_numpy(bool), min(MORE_HEADER_ROWS, len(top) - 1)
    numeric = ~words[later:].any(0) & (top.iloc[later:] != "").any().to_numpy()
    worded = words[:later, numeric].sum(1) > max(1, numeric.sum() / 2)
    return dict.fromkeys(top.index[: worded.cumprod().sum()], "looks like more of the header")


def _header_again(cells: pd.DataFrame) -> dict[int, str]:
    """Where files were joined. A name such as 2020 would pass for an observation."""
    names = ["" if UNNAMED.fullmatch(name) else name for name in cells.columns]
    if len(names) < 2 or not any(map(is_name, cells.columns)):
        return {}
    for i, name in enumerate(names):
        cells = cells[cells.iloc[:, i].str.strip() == name]
        if cells.empty:
            break
    return dict.fromkeys(cells.index, "looks like the header again")


def _summaries(cells: pd.DataFrame) -> dict[int, str]:
    """Totals and subtotals anywhere, and other summaries at either end."""
    labels: dict[int, str] = {}
    for _, column in cells.iloc[:, :_LABEL_COLUMNS].items():
        if column.str.contains("total", case=False).any():
            text = column.str.strip()
            totals = text.str.fullmatch(_TOTAL, case=False) | (text == text.shift() + " Total")
            labels |= text[totals].to_dict()
    for position in {0, *range(len(cells))[-_CLOSING_ROWS:]}:
        filled = [(i, text) for i, text in enumerate(cells.iloc[position]) if text.strip()]
        for order, (i, text) in enumerate(filled):
            opens = order == 0 and len(filled) > 1
            words = _OPENS_SUMMARY if opens else _SUMMARY
            at_end = opens or position >= len(cells) - 3
            if at_end and words.fullmatch(folded(text)) and (cells.iloc[:, i] == text).sum() == 1:
                labels[cells.index[position]] = text
    return {row: f"({text!r}) looks like a summary" for row, text in labels.items()}
