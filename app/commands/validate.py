"""`bayescheck validate`: the catalogue's closed forms against their PyMC models."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from bayescheck import options
from bayescheck.inputs.files import require_writable
from bayescheck.validation.results.progress import progress

if TYPE_CHECKING:
    from bayescheck.overview import Overview


def validate(
    cases: Annotated[
        list[str] | None,
        Argument(metavar="CASE...", help="By default, the lectures' models and their variants."),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Run the whole catalogue.")] = False,
    workers: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Processes to use.", show_default="as many as help"),
    ] = None,
    report: options.ReportFile = None,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
) -> "Overview":
    """Cross-check the built-in exact posteriors against PyMC."""
    if report:
        require_writable(report)

    import loky

    from bayescheck.overview import CaseResult, Overview
    from bayescheck.validation.catalogue import CASES, select
    from bayescheck.validation.parallel import run_tasks

    names = [case.name for case in select(cases or (), everything)]
    work = partial(CaseResult.of, seed=seed, illustrated=report is not None)
    outcomes = {}
    with progress("Checking cases", len(names)) as advance:

        def keep(name: str, outcome: CaseResult) -> None:
            outcomes[name] = outcome
            advance()

        # Each kind of model compiles for about a second, so a whole catalogue repays a helper.
        processes = workers or (min(loky.cpu_count(), 4) if len(names) >= 12 else None)
        run_tasks(lambda: work, names, keep, processes)
    result = Overview([outcomes[name] for name in names])
    if report:
        from bayescheck.pages import write_page

        sections = [
            (f"{o.name}: {CASES[o.name].title}", o.details, o.figure) for o in result.outcomes
        ]
        title = "Exact posteriors against PyMC"
        write_page(report, "report.html", title=title, result=result, sections=sections)
    return result
