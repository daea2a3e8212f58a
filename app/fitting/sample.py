"""The observations that `fit` takes from a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayescheck.inputs.arrays import Floats, counts
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.tables import DataTable


@dataclass(frozen=True)
class Observations:
    """`data` is the column's values and, for a binomial, the trials behind each."""

    table: DataTable
    columns: list[str]
    data: tuple[Floats, ...]
    skipped: int
    success: str | None

    @classmethod
    def read(
        cls,
        table: DataTable,
        column: str | None,
        *,
        trials: str | None,
        yes_no: bool,
        success: str | None,
        skip_empty: bool,
    ) -> Self:
        """`trials` is one number for every row, or the name of a column."""
        fixed = trials is not None and trials.isdecimal() and trials not in table.names
        wanted = [column] if trials is None or fixed else [column, trials]
        columns = [table.find(name) for name in wanted]
        if len(set(columns)) < len(columns):
            raise InputError(f"--column and --trials both name {columns[0]!r}")
        used = replace(table, cells=table.cells[columns])  # the other columns can be freed
        used = used.without_empty(columns) if skip_empty else used
        if not len(used):
            raise InputError(f"{table.source} has no values in column {columns[0]!r}")
        data = [used.outcomes(name, success) if yes_no else used.numbers(name) for name in columns]
        if trials and fixed:
            data.append(np.full(len(used), counts(float(trials), "--trials")))
        return cls(used, columns, tuple(data), len(table) - len(used), success)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Restate a bad observation by its row in the file."""
        first, last = self.columns[0], self.columns[-1]
        with self.table.blaming(data=first, successes=first, trials=last):
            yield

    def __str__(self) -> str:
        trials = "".join(f", out of {name!r}" for name in self.columns[1:])
        rows = "1 row" if len(self.table) == 1 else f"{len(self.table):,} rows"
        skipped = f"; {self.skipped:,} left out as empty" if self.skipped else ""
        if self.success is not None:
            rows += f", {int(self.data[0].sum()):,} of them {self.success!r}"
        return f"{self.columns[0]!r}{trials} in {self.table.source}, {rows}{skipped}"

    def to_dict(self) -> dict[str, object]:
        return {
            "file": self.table.source,
            "column": self.columns[0],
            "success": self.success,
            "observations": len(self.table),
            "skipped_empty": self.skipped,
        }
