"""Running a user's FILE.py, for `check` and `calibrate`."""

import atexit
import gc
import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import extract_tb
from typing import Any

from bayescheck.inputs.errors import InputError


def run_script(path: Path, *required: str) -> dict[str, Any]:
    """The names that the file defines, which must include those `required`.

    It imports its neighbours as under `python FILE.py`, but its `__main__` block does not run.
    """
    if not path.is_file():
        raise InputError(f"there is no file {str(path)!r}")
    atexit.unregister(gc.freeze)  # only the collector closes a file that the script leaves open
    sys.path.insert(0, str(path.resolve().parent))
    arguments, sys.argv = sys.argv, [str(path)]
    try:
        names = runpy.run_path(str(path), run_name="__bayescheck__")
    except (Exception, SystemExit) as error:
        raise _restated(error, _line_in(path, error) or str(path)) from error
    finally:
        sys.argv = arguments
    if missing := [name for name in required if name not in names]:
        raise InputError(f"{path} must define `{'` and `'.join(missing)}` at its top level")
    return names


@contextmanager
def blaming_script(path: Path) -> Iterator[None]:
    """A failure inside one of the file's functions, when it is called later, is bad input too."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if place := _line_in(path, error):
            raise _restated(error, place) from error
        raise


def _line_in(path: Path, error: BaseException) -> str | None:
    lines = [f.lineno for f in extract_tb(error.__traceback__) if f.filename == str(path)]
    return f"{path}, line {lines[-1]}" if lines else None


def _restated(error: BaseException, place: str) -> InputError:
    return InputError(f"{place}: {type(error).__name__}: {error}")
