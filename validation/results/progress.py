"""The one progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(task: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """A bar that vanishes when done, on a terminal or in a notebook. Yields `advance(steps=1)`."""
    from rich import progress as bars
    from rich.console import Console

    # A notebook redraws a line of text as a terminal does, and needs no widgets for that.
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    console = Console(
        stderr=not in_notebook, force_jupyter=False, force_terminal=in_notebook or None
    )
    columns = [bars.TextColumn("{task.description}", markup=False), bars.BarColumn()]
    if total is not None:
        columns.append(bars.MofNCompleteColumn())
    columns.append(bars.TimeElapsedColumn())
    with bars.Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
        redirect_stderr=not in_notebook,
    ) as bar:
        row = bar.add_task(task, total=total)
        yield lambda steps=1: bar.advance(row, steps)
