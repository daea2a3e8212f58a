"""The options that several commands share."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

AsJson = Annotated[bool, Option("--json", help="Print only JSON, at full precision.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same result.")]
ReportFile = Annotated[
    Path | None,
    Option("--report", metavar="FILE.html", help="Also write a self-contained page."),
]

DataFile = Annotated[
    Path, Argument(metavar="FILE", help="CSV, TSV, xlsx or Parquet; - reads standard input.")
]
SkipEmpty = Annotated[
    bool, Option("--skip-empty", help="Leave out, and count, rows where a needed cell is empty.")
]

_LAYOUT = {
    "delimiter": Annotated[
        str | None,
        Option(
            metavar="CHAR", help="What separates columns: a character, `tab`, `space` or `none`."
        ),
    ],
    "decimal": Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")],
    "quote": Annotated[
        Literal["double", "backslash", "none"] | None,
        Option(
            help='How a quote is written within a quoted cell, "" or \\"; '
            "none if no cell is quoted."
        ),
    ],
    "encoding": Annotated[
        str | None,
        Option(
            metavar="NAME", help="Of a text file, such as cp1252 or utf-16.", show_default="utf-8"
        ),
    ],
    "header_row": Annotated[
        int | None, Option(min=0, metavar="N", help="The row of column names; 0 if there is none.")
    ],
    "row_names": Annotated[
        bool | None, Option(help="Whether rows open with a name that has no cell in the header.")
    ],
    "rows": Annotated[
        str | None,
        Option(metavar="A-B", help="The rows that are data, such as 2-40, 3- or 2-5,7-9."),
    ],
    "sheet": Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")],
}


def with_layout[Command: Callable[..., Any]](command: Command) -> Command:
    """Show Typer the options of `read_table` in place of the command's closing `**layout`."""
    *own, _ = signature(command).parameters.values()
    layout = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in _LAYOUT.items()
    ]
    vars(command)["__signature__"] = Signature([*own, *layout])
    return command
