"""Data files as people save them: CSV, TSV, xlsx, Parquet and standard input."""

from bayescheck.inputs.tables.formats import read_table
from bayescheck.inputs.tables.table import DataTable

__all__ = ["DataTable", "read_table"]
