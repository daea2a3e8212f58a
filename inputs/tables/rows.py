"""Which of the rows below a header are data."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.tables.cells import ERROR, UNNAMED, folded, is_missing, is_name
from bayescheck.inputs.tables.layout import TOP_ROWS, Layout, holds
from bayescheck.inputs.tables.totals import CLOSING_ROWS

MORE_HEADER_ROWS = 3  # a survey's export has up to two, and a row of units is one
_LABEL_COLUMNS = 3
_SPANS_LISTED = 12
_TOTAL = r"(sub-?|grand )?totals?:?"
_SUMMARY = re.compile(rf"{_TOTAL}|(sum|mean|average):?")
# These are also everyday words, so they count only where they open a row.
_OPENS_SUMMARY = re.compile(
    rf"{_SUMMARY.pattern}|(all|overall|median|avg|sd|std|stdev|summe|gesamt|totale?s?\b.*):?"
)
# And these only beside another summary, as in pandas' `describe` and R's `summary`.
_STATISTIC = re.compile(r"(count|n|m|mean|median|min|max|std|sd|se|sem|var|\d+%|\d\w\w qu)[.:]?")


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
        return cells[_named(cells.index, layout)]
    more_header = _more_header(cells)
    if not (doubts := more_header | _header_again(cells) | _summaries(cells) | _comments(cells)):
        return cells
    first = min(doubts)
    message = f"row {first} {doubts[first]}, and not data. {choice_of_rows(cells.index, doubts)}"
    if first in more_header and not holds(cells.columns, layout.column):
        message += f"; if it is the true header, give --header-row {first}"
    raise InputError(message)


def set_apart(rows: pd.Index) -> list[str]:
    """A note on rows below the only gap, which may be a footnote or another table."""
    gaps = np.flatnonzero(np.diff(rows) > 1)
    if len(gaps) != 1:
        return []
    last, first = rows[gaps[0] : gaps[0] + 2]
    return [
        f"Row {first} is set apart by a blank row, but is read as data. "
        f"If the table ends above it, give --rows {rows[0]}-{last}."
    ]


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


def _named(rows: pd.Index, layout: Layout) -> np.ndarray:
    chosen = np.zeros(len(rows), bool)
    for text, span in layout.spans.items():
        inside = (rows >= span.start) & (rows < span.stop)
        if not inside.any():
            raise InputError(f"--rows {text} holds none of its rows, {rows[0]} to {rows[-1]}")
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


def _comments(cells: pd.DataFrame) -> dict[int, str]:
    """Where every row opens with #, that is how they are named."""
    first = cells.iloc[:, 0].str.strip()
    marked = first[first.str.startswith("#")]
    if len(marked) == len(first):
        return {}
    marked = marked[~(marked.str.fullmatch(ERROR) | is_missing(marked))]
    return dict.fromkeys(marked.index, "opens with #, so it looks like a comment")


def _summaries(cells: pd.DataFrame) -> dict[int, str]:
    """Totals, subtotals and a lone mean anywhere, other summaries at either end, and neighbours."""
    found: set[tuple[int, int]] = set()
    for i, (_, column) in enumerate(cells.iloc[:, :_LABEL_COLUMNS].items()):
        if column.str.contains("total|mean", case=False).any():
            text = column.str.strip()
            totals = text.str.fullmatch(_TOTAL, case=False) | (text == text.shift() + " Total")
            means = text.str.lower() == "mean"
            found |= {(int(row), i) for row in np.flatnonzero(totals | means & (means.sum() == 1))}
    for position in {0, *range(len(cells))[-CLOSING_ROWS:]}:
        filled = [(i, text) for i, text in enumerate(cells.iloc[position]) if text.strip()]
        for order, (i, text) in enumerate(filled):
            opens = order == 0 and len(filled) > 1
            words = _OPENS_SUMMARY if opens else _SUMMARY
            at_end = opens or position >= len(cells) - 3
            if at_end and words.fullmatch(folded(text)) and (cells.iloc[:, i] == text).sum() == 1:
                found.add((position, i))
    for position, i in list(found):
        for side in range(position - 1, -1, -1), range(position + 1, len(cells)):
            for row in side:
                label = cells.iat[row, i]
                # One that recurs is a category, such as M beside F.
                if not _STATISTIC.fullmatch(folded(label)) or (cells.iloc[:, i] == label).sum() > 1:
                    break
                found.add((row, i))
    return {
        cells.index[row]: f"({cells.iat[row, i].strip()!r}) looks like a summary"
        for row, i in sorted(found)
    }
