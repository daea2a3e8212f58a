"""The command line. A command returns its result; this module prints it and picks the exit code."""

import atexit
import gc
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from enum import IntEnum
from functools import wraps
from typing import Annotated, Any

import typer

from bayescheck.commands.calibrate import calibrate
from bayescheck.commands.check import check
from bayescheck.commands.classify import classify
from bayescheck.commands.derive import derive
from bayescheck.commands.fit import fit
from bayescheck.commands.lectures import lectures
from bayescheck.commands.validate import validate
from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConverged, NoUniqueMode
from bayescheck.terminal import complain, show, stdout_reserved

COMMANDS = (validate, fit, check, derive, calibrate, classify, lectures)


class ExitCode(IntEnum):
    AGREES = 0
    DISAGREES = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    CRASHED = 4  # Python's own code for a crash is 1, which would read as a verdict.
    INTERRUPTED = 130


def _run(command: Callable[..., Any], options: dict[str, Any]) -> ExitCode:
    # Being terminated, as by `timeout` or a scheduler, must clean up workers and drafts too.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    result = None
    try:
        with stdout_reserved():
            result = command(**options)
        show(result, as_json=options["as_json"])
        verdict = getattr(result, "verdict", None)
        return ExitCode.AGREES if verdict is None else ExitCode[verdict.name]
    except (InputError, ImproperPosterior, NoUniqueMode) as error:
        complain(f"error: {error}")
        return ExitCode.BAD_INPUT
    except (NotConverged, BrokenExecutor) as error:
        complain(f"inconclusive: {error}")
        return ExitCode.INCONCLUSIVE
    except MemoryError:
        complain("inconclusive: the machine ran out of memory")
        return ExitCode.INCONCLUSIVE
    except KeyboardInterrupt:
        complain("interrupted" if result is not None else "interrupted: no verdict was reached")
        return ExitCode.INTERRUPTED
    except Exception:  # Typer would turn some, such as EOFError, into exit code 1
        return _crashed()
    finally:
        signal.signal(signal.SIGTERM, before)


def _crashed() -> ExitCode:
    traceback.print_exc()
    complain("crashed: this is not a verdict on your model")
    return ExitCode.CRASHED


def _exiting(command: Callable[..., Any]) -> Callable[..., None]:
    @wraps(command)
    def run(**options: Any) -> None:
        sys.exit(_run(command, options))

    # Typer evaluates annotations, and the result's type is too heavy to import for `--help`.
    run.__annotations__ = {**command.__annotations__, "return": None}
    return run


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("bayescheck", version("bayescheck"))
        raise typer.Exit


app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in COMMANDS:
    app.command()(_exiting(_command))


@app.callback()
def _bayescheck(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Is this posterior right?

    Exit codes: 0 agrees, 1 disagrees, 2 bad input, 3 inconclusive, 4 crashed.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    atexit.register(gc.freeze)  # collecting the libraries' objects would delay the exit by 0.5 s
    try:
        return typer.main.get_command(app).main(arguments, prog_name="bayescheck")
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception:  # Typer itself has failed, before any command ran
        return _crashed()
