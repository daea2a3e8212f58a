"""`bayescheck check`: a user's own model and claim."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bayescheck import options
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.files import require_writable
from bayescheck.script import blaming_script, run_script
from bayescheck.validation.results.progress import progress

if TYPE_CHECKING:
    from bayescheck.validation.checks.report import Report

_BY_NAME = ("marginals", "mode", "mean")


def check(
    file: Annotated[Path, Argument(metavar="FILE.py", help="It is run as Python.")],
    witnesses: Annotated[
        list[str] | None,
        Option(
            "--witness",
            metavar="NAME",
            help="density, quadrature, map or sampling; repeat it for several.",
            show_default="all that apply",
        ),
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(metavar="SDS", help="The error to allow, in posterior sds.", show_default="1e-7"),
    ] = None,
    report: options.ReportFile = None,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
) -> "Report":
    """Check your own derivation against your PyMC model.

    The file defines `model` and `claim`. It may also, or instead of `claim`, define `marginals`,
    `mode`, `mean` and `log_evidence`. With `claim = None`, PyMC is held to quadrature.
    """
    if report:
        require_writable(report)
    names = run_script(file, "model")
    claims = _claims(file, names)

    from bayescheck.validation.checks.posterior import check

    with progress("Checking"), blaming_script(file):
        result = check(
            names["model"], **claims, tolerance=tolerance, witnesses=witnesses or None, seed=seed
        )
        if report:
            from bayescheck.pages import write_page

            sections = [("The posterior", (), result.plot())]
            write_page(report, "report.html", title=file.name, result=result, sections=sections)
    return result


def _claims(file: Path, names: dict[str, Any]) -> dict[str, Any]:
    """An imported function or a working variable called `mean` must not pass for a claim."""
    others = {n: names[n] for n in (*_BY_NAME, "log_evidence") if n in names}
    claims = {name: value for name, value in others.items() if not callable(value)}
    for name in _BY_NAME:
        if not isinstance(claims.get(name, {}), dict | None):
            raise InputError(
                f"{file}: `{name}` is read as a claim, so it must be a dict by variable name; "
                "if it is not a claim, rename it"
            )
    if not claims and "claim" not in names:
        raise InputError(f"{file} must define `claim`; write `claim = None` to test PyMC alone")
    return claims | {"claim": names.get("claim")}
