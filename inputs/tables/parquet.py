"""A Parquet file, as Arrow reads it. pandas would turn integers beside a null into floats."""

import re
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from bayescheck.inputs.tables.cells import UNREAD


def read_parquet(content: bytes, decimal: str | None) -> pd.DataFrame:
    """The records, with the index that pandas saved in front."""
    table = ParquetFile(pa.BufferReader(content)).read()
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    columns = list(zip(table.column_names, table.columns, strict=True))
    columns.sort(key=lambda column: column[0] not in index)
    for level in index:  # evenly spaced integers are saved as their range alone
        if isinstance(level, dict) and level["name"] not in (None, *table.column_names):
            values = range(level["start"], level["stop"], level["step"])
            if len(values) == len(table):
                columns.insert(0, (str(level["name"]), pa.array(values)))
    cells = pd.DataFrame({i: _texts(values, decimal) for i, (_, values) in enumerate(columns)})
    names = [
        f"unnamed {i}" if re.fullmatch(r"__index_level_\d+__", name) else name
        for i, (name, _) in enumerate(columns, start=1)
    ]
    return cells.set_axis(names, axis=1).set_axis(range(1, len(cells) + 1))


def _texts(values: Any, decimal: str | None) -> pd.Series:
    """Typed cells as text that reads back as the same numbers."""
    kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    unread = f"{UNREAD}of type {kind}, but numbers or text are needed"
    if pa.types.is_duration(kind):  # it would become a count of some unit that nobody sees
        return pd.Series([unread] * len(values), dtype=str)
    try:
        texts = pd.Series(values.cast(pa.large_string()), dtype=str).fillna("")
    except pa.ArrowException:
        return pd.Series([unread] * len(values), dtype=str)
    if pa.types.is_boolean(kind):
        return texts.str.capitalize()
    fractional = pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return texts.str.replace(".", decimal) if fractional and decimal else texts
