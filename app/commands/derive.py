"""`bayescheck derive`: a model's rule, as a formula."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from bayescheck import options
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.files import require_writable
from bayescheck.script import blaming_script, run_script
from bayescheck.validation.results.progress import progress

if TYPE_CHECKING:
    from bayescheck.validation.results.display import Displayable


def derive(
    file: Annotated[Path, Argument(metavar="FILE.py", help="It is run as Python.")],
    variables: Annotated[
        list[str] | None,
        Option(
            "--variable", metavar="NAME", help="Give its full conditional; repeat it for a block."
        ),
    ] = None,
    integrate_out: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Collapse this variable; repeat it for several."),
    ] = None,
    latex: Annotated[bool, Option("--latex", help="Print only the rule, as LaTeX.")] = False,
    report: options.ReportFile = None,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
) -> "Displayable":
    """Derive the posterior of the file's `model` as a formula, for all sizes and values.

    If it has none, each variable's full conditional is tried instead.
    """
    if latex and as_json:
        raise InputError("give --latex or --json, not both")
    if report:
        require_writable(report)
    model = run_script(file, "model")["model"]

    from bayescheck.pages import write_page
    from bayescheck.validation.symbolic.overview import overview

    with progress("Deriving"), blaming_script(file):
        variable = variables[0] if variables and len(variables) == 1 else variables or None
        result = overview(model, variable, integrate_out or None, seed)
        if report:
            write_page(
                report, "report.html", title=file.name, result=result, sections=result.sources
            )
    return result.as_latex() if latex else result
