"""Running a user's FILE.py, for `check` and `calibrate`."""

import runpy
import sys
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
    sys.path.insert(0, str(path.resolve().parent))
    arguments, sys.argv = sys.argv, [str(path)]
    try:
        names = runpy.run_path(str(path), run_name="__bayescheck__")
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in extract_tb(error.__traceback__) if f.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error
    finally:
        sys.argv = arguments
    if missing := [name for name in required if name not in names]:
        raise InputError(f"{path} must define `{'` and `'.join(missing)}` at its top level")
    return names
