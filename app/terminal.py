"""Results go to standard output; complaints and stray prints go to standard error."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from shutil import get_terminal_size
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

    from bayescheck.validation.results.display import Displayable

_STDOUT, _STDERR = 1, 2


@contextmanager
def stdout_reserved() -> Iterator[None]:
    """Divert whatever a user's file, a worker process or a C library prints."""
    sys.stdout.flush()
    original = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(original, _STDOUT)
        os.close(original)


def show(result: "Displayable", *, as_json: bool) -> None:
    """Each part is printed as soon as it is known, so a verdict does not wait for the sampler."""
    from rich.console import Console

    console = Console(file=sys.stdout, width=get_terminal_size(fallback=(140, 24)).columns)
    parts = _as_json(result) if as_json else _as_text(result, console)
    while True:
        with stdout_reserved():
            part = next(parts, None)
        if part is None:
            return
        _print(part)


def _as_json(result: "Displayable") -> Iterator[str]:
    from bayescheck.validation.results.display import plain

    yield json.dumps(plain(result.to_dict()), indent=2, allow_nan=False)


def _as_text(result: "Displayable", console: "Console") -> Iterator[str]:
    gap = ""
    for part in result.__rich_console__(console, console.options):
        with console.capture() as captured:
            console.print(part)
        text = gap + "\n".join(line.rstrip() for line in captured.get().splitlines())
        yield text.rstrip()
        gap = text[len(text.rstrip()) :]  # blank lines wait until something follows them


def _print(text: str) -> None:
    # A reader such as `head` may leave early, and the exit code must still be the verdict.
    try:
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "replace").decode(encoding), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), _STDOUT)  # Python flushes again as it exits


def complain(message: str) -> None:
    from bayescheck.validation.results.display import cell
    from bayescheck.validation.results.spelling import spelled

    print(spelled(f"bayescheck: {cell(message)}", sys.stderr.encoding or "utf-8"), file=sys.stderr)
