"""What the text of a cell means."""

import re
from unicodedata import normalize

import pandas as pd

from bayescheck.inputs.arrays import Floats, require

MISSING = ("", "na", "n/a", "#n/a", "nan", "null")
# Missing numbers at Stata and FRED, the World Bank, Eurostat, the UCI repository and in SQL dumps.
# As labels they may be meant.
NO_NUMBER = (".", "..", "...", "…", ":", "?", r"\n")
OUTCOMES = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}
# A cell that could not be read holds this mark and then the reason, which is given if it is used.
UNREAD = "\ue000"
UNDECODED = "\ufffd"
ERROR = r"#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|ERROR!|##+)|Err:\d+"
UNNAMED = re.compile(r"[Uu]nnamed:? \d+")  # saved row numbers, as we or pandas call them
_SPACES = " \u00a0\u202f"
_OTHER_MARK = {".": ",", ",": "."}


def folded(name: str) -> str:
    """A name without the differences that people do not see or mean."""
    return " ".join(normalize("NFKC", name).casefold().replace("_", " ").split())


def is_name(text: str) -> bool:
    """Whether a cell reads as a column's name, and not as a value."""
    if text.startswith(UNREAD) or re.fullmatch(ERROR, text):
        return False
    text = folded(text)
    numeric = re.fullmatch(r"[-+−]?([\d.,;| ]+(e[-+]?\d+)?|inf|infinity)", text)
    return not (numeric or text in MISSING or (text in OUTCOMES and len(text) > 1))


def is_missing(cells: pd.Series, *marks: str) -> pd.Series:
    return cells.str.strip().str.lower().isin([*MISSING, *marks])


def outcome(label: str) -> str:
    """One spelling for each label, so that Yes is y, and 2.0 is 2."""
    label = re.sub(r"^(\d+)[.,]0+$", r"\1", folded(label))
    return OUTCOMES.get(label, label)


def _numeral(mark: str) -> str:
    return rf"[-+]?([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"


def _thousands(mark: str) -> str:
    return rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+"


def _require(holds: pd.Series, cells: pd.Series, requirement: str) -> None:
    if not holds.all():
        require(holds.to_numpy(), cells.to_numpy(dtype=str), "cells", requirement)


def _decimal_mark(cells: pd.Series, usual: str) -> str:
    """The `usual` mark, unless the cells show that it is the other one."""
    other = _OTHER_MARK[usual]
    unusual = cells.str.contains(other, regex=False)
    if not unusual.any():
        return usual
    _require(cells.str.fullmatch(r"[-+\d.,eE]+"), cells, "a number")
    mixed = cells.str.contains(usual, regex=False).any()
    if mixed or cells[unusual].str.fullmatch(_thousands(other)).all():
        doubt = f"unambiguous: {other!r} may mark decimals or thousands"
        _require(~unusual, cells, f"{doubt}. Give the decimal mark: --decimal . or --decimal ,")
    return other


def to_numbers(cells: pd.Series, decimal: str | None, usual: str) -> Floats:
    """Correctly rounded floats. A point or comma may mark thousands only if `decimal` is given."""
    cells = cells.str.replace("−", "-")
    wide = cells.str.fullmatch("[＋-９]+")  # as an East Asian keyboard types them
    cells = cells.mask(wide, cells[wide].str.normalize("NFKC"))
    spaced = cells.str.fullmatch(_thousands(_SPACES) + r"([.,]\d*)?")
    digits = cells.mask(spaced, cells[spaced].str.replace(f"[{_SPACES}]", "", regex=True))
    mark = decimal or _decimal_mark(digits, usual)
    if decimal:
        other = _OTHER_MARK[decimal]
        grouped = cells.str.fullmatch(rf"{_thousands(other)}([{mark}]\d*)?")
        digits = digits.mask(grouped, cells.str.replace(other, ""))
    _require(digits.str.fullmatch(_numeral(mark)), cells, "a number")
    return digits.str.replace(mark, ".").astype("float64[pyarrow]").to_numpy(dtype=float)
