"""The one report style: a result describes itself once, for terminals, notebooks and pages."""

import copyreg
import pickle
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from io import BytesIO, TextIOWrapper
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup
from rich import box
from rich.console import Console, ConsoleOptions, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from bayescheck.validation import points
from bayescheck.validation.results.spelling import default_encoding, spelled
from bayescheck.validation.results.verdict import Verdict

_ASCII_HEAD = box.Box(str(box.SIMPLE_HEAD).replace("─", "-"), ascii=True)
_TERMINAL_COLOURS = {"agrees": "bold green", "disagrees": "bold red", "inconclusive": "bold yellow"}
_PAGE_COLOURS = {"agrees": "#00795a", "disagrees": "#c24e00", "inconclusive": "#8a6d00"}
_in_cloudpickle = ContextVar("in_cloudpickle", default=False)


def cell(value: object, digits: int = 6) -> str:
    """Any value as printable text. Control characters are spelled out, so text stays text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or (isinstance(value, float) and value != value):
        return "–"
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    if isinstance(value, list | tuple):
        shown = points.abridged([cell(item, digits) for item in value[:7]], 6)
        return f"[{', '.join(shown)}]"
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(value))


def plain(value: Any) -> Any:
    """Any value as strict JSON's types, at full precision: NaN is null, infinity is "inf"."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not isfinite(value):
        return None if value != value else str(value)
    return str(value) if isinstance(value, Verdict) else value


@dataclass(frozen=True)
class Heading:
    text: str
    verdict: Verdict | None = None


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], int | float | np.number) for row in self.rows)

    def narrowest(self, column: int) -> int:
        """The width of the column's longest word."""
        values = [self.columns[column], *(row[column] for row in self.rows)]
        return max((len(word) for value in values for word in cell(value).split()), default=1)

    def cut_to(self, width: int) -> list["Table"]:
        """Tables that fit with no number broken across lines. Each repeats the first column."""
        parts = [[0]]
        for column in range(1, len(self.columns)):
            if (
                len(parts[-1]) > 1
                and sum(self.narrowest(i) + 2 for i in [*parts[-1], column]) > width
            ):
                parts.append([0])
            parts[-1].append(column)
        return [
            Table([self.columns[i] for i in part], [[row[i] for i in part] for row in self.rows])
            for part in parts
        ]


@dataclass(frozen=True)
class Math:
    """One line of mathematics. Pages show its MathML, which needs no script or font."""

    text: str
    mathml: Markup

    def __str__(self) -> str:
        return f"    {self.text}"


@dataclass(frozen=True)
class Verbatim:
    """Source, whose lines must stay as they are."""

    text: str

    def __str__(self) -> str:
        return self.text


type Block = Heading | Table | Math | Verbatim | str


class Displayable(ABC):
    """A result that prints well everywhere."""

    @abstractmethod
    def blocks(self) -> Iterable[Block]: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Everything measured, ready for `json.dumps`."""

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        for block in (_spelled(block, options.encoding) for block in self.blocks()):
            for part in block.cut_to(options.max_width) if isinstance(block, Table) else [block]:
                yield _in_terminal(part, _ASCII_HEAD if options.ascii_only else box.SIMPLE_HEAD)

    def __repr__(self) -> str:
        stream = TextIOWrapper(BytesIO(), default_encoding())  # Rich draws what this can encode
        console = Console(file=stream, width=100, color_system=None, force_jupyter=False)
        with console.capture() as text:
            console.print(self)
        return "\n".join(line.rstrip() for line in text.get().strip().splitlines())

    def _repr_html_(self) -> Markup:
        return html(self.blocks())

    def __reduce__(self) -> tuple[Any, ...]:
        """By cloudpickle, since a result keeps the user's functions for its lazy parts."""
        import cloudpickle

        if _in_cloudpickle.get():  # one pickler for all that it holds, which may lead back to it
            return copyreg.__newobj__, (type(self),), vars(self)  # type: ignore[attr-defined]
        token = _in_cloudpickle.set(True)
        try:
            return pickle.loads, (cloudpickle.dumps(self),)
        finally:
            _in_cloudpickle.reset(token)


class Result(Displayable):
    """A result with a verdict. It is true only if that is *agrees*, so it can be asserted."""

    if TYPE_CHECKING:  # a field in some results, and a property in others

        @property
        def verdict(self) -> Verdict | None: ...

    def __bool__(self) -> bool:
        return self.verdict is Verdict.AGREES


def _spelled(block: Block, encoding: str) -> Block:
    """Before it is laid out, since a symbol's spelling is wider than the symbol."""

    def fitted(value: Any) -> Any:
        text = spelled(cell(value), encoding)
        return value if text == cell(value) else text

    match block:
        case Heading(text, verdict):
            return Heading(fitted(text), verdict)
        case Table(columns, rows):
            return Table([*map(fitted, columns)], [[*map(fitted, row)] for row in rows])
        case _:
            return fitted(block)


def _styled(value: object) -> Text:
    return Text(cell(value), _TERMINAL_COLOURS[value] if isinstance(value, Verdict) else "")


def _in_terminal(block: Block, rules: box.Box) -> RenderableType:
    match block:
        case Heading(text, verdict):
            lead = [] if verdict is None else [_styled(verdict), Text(": ")]
            return Text.assemble(*lead, (cell(text), "bold"))
        case Table(columns, rows):
            table = RichTable(box=rules, pad_edge=False, collapse_padding=True)
            for i, column in enumerate(columns):
                numeric = block.is_numeric(i)
                table.add_column(
                    _styled(column),
                    justify="right" if numeric else "left",
                    overflow="fold",
                    min_width=block.narrowest(i) if numeric else None,
                )
            for row in rows:
                table.add_row(*map(_styled, row))
            return table
        case _:
            return _styled(block)


def _marked(value: object) -> Markup:
    if isinstance(value, Verdict):
        return Markup('<b style="color:{}">{}</b>').format(_PAGE_COLOURS[value], value.value)
    return Markup.escape(cell(value)).replace("\n", Markup("<br>"))


def _in_page(block: Block) -> Markup:
    match block:
        case Heading(text, verdict):
            lead = "" if verdict is None else _marked(verdict) + ": "
            return Markup("<h4>{}{}</h4>").format(lead, _marked(text))
        case Table(columns, rows):
            sides = ["right" if block.is_numeric(i) else "left" for i in range(len(columns))]

            def line(tag: str, values: Sequence[object]) -> Markup:
                one = Markup('<{0} style="text-align:{1}">{2}</{0}>')
                cells = (one.format(tag, s, _marked(v)) for s, v in zip(sides, values, strict=True))
                return Markup("<tr>{}</tr>").format(Markup().join(cells))

            body = Markup().join(line("td", row) for row in rows)
            table = Markup("<table><thead>{}</thead><tbody>{}</tbody></table>")
            return table.format(line("th", columns), body)
        case Verbatim(text):
            return Markup("<pre>{}</pre>").format(cell(text))
        case Math(text, mathml):
            one = '<p style="margin-left:2em"><math displaystyle="true" alttext="{}">{}</math></p>'
            return Markup(one).format(cell(text), mathml)
        case _:
            return Markup("<p>{}</p>").format(_marked(block))


def html(blocks: Iterable[Block]) -> Markup:
    """An HTML fragment, with all text escaped."""
    return Markup('<div class="bayescheck">{}</div>').format(Markup().join(map(_in_page, blocks)))
