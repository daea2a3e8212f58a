"""Data files as people save them: CSV, TSV, xlsx, Parquet and standard input."""

from bayescheck.inputs.tables.formats import read_table
from bayescheck.inputs.tables.table import Table

__all__ = ["Table", "read_table"]
