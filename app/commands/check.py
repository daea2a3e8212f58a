"""`bayescheck check`: a user's own model and claim."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from bayescheck.options import AsJson, Seed
from bayescheck.script import run_script
from bayescheck.terminal import progress

if TYPE_CHECKING:
    from bayescheck.validation.report import Report


def check(
    file: Annotated[Path, Argument(metavar="FILE.py", help="It is run as Python.")],
    as_json: AsJson = False,
    seed: Seed = 0,
) -> "Report":
    """Check your own derivation against your PyMC model."""
    from bayescheck.validation.check import check

    names = run_script(file, "model", "claim")
    with progress("Checking"):
        return check(names["model"], names["claim"], seed=seed)
