"""`bayescheck calibrate`: simulation-based calibration of a user's model."""

from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from bayescheck.inputs.files import require_writable
from bayescheck.options import AsJson, ReportFile, Seed
from bayescheck.script import run_script
from bayescheck.terminal import complain

if TYPE_CHECKING:
    from bayescheck.validation.calibration.result import Calibration


def calibrate(
    file: Annotated[Path, Argument(metavar="FILE.py", help="It is run as Python.")],
    simulations: Annotated[int, Option(min=1, metavar="N", help="Data sets to fit.")] = 500,
    inference: Annotated[
        Literal["nuts", "laplace"] | None, Option(help="Test this, and not the file's inference.")
    ] = None,
    draws: Annotated[int, Option(metavar="N", help="Draws in each fit.")] = 1000,
    tune: Annotated[int, Option(metavar="N", help="NUTS's tuning steps in each fit.")] = 400,
    target_accept: Annotated[float, Option(metavar="P", help="NUTS's acceptance rate.")] = 0.95,
    workers: Annotated[
        int | None, Option(min=1, metavar="N", help="Local processes. By default, one for a core.")
    ] = None,
    save: Annotated[
        Path | None, Option(metavar="FILE.npz", help="Keep the run here, or carry on from here.")
    ] = None,
    report: ReportFile = None,
    as_json: AsJson = False,
    seed: Seed = 0,
) -> "Calibration":
    """Test your model and its inference on data simulated from the prior.

    FILE.py defines `model`, and may define `inference`, `simulator`, `quantities` and `executor`,
    as for bayescheck.calibrate.
    """
    from bayescheck.pages import write_page
    from bayescheck.validation.calibration.result import INTERRUPTED
    from bayescheck.validation.calibration.run import calibrate

    if report:
        require_writable(report)
    names = run_script(file, "model")
    result = calibrate(
        names["model"],
        simulations=simulations,
        inference=inference or names.get("inference", "nuts"),
        simulator=names.get("simulator"),
        quantities=names.get("quantities", ()),
        draws=draws,
        tune=tune,
        target_accept=target_accept,
        seed=seed,
        executor=workers or names.get("executor"),
        save=save,
    )
    if result.stopped and result.finished:
        if save is None:
            result.save(save := Path(mkdtemp(prefix="bayescheck-"), f"{file.stem}.npz"))
        complain(f"{result.finished:,} simulations are kept: add --save {save} to carry on")
    if result.stopped == INTERRUPTED:
        raise KeyboardInterrupt
    if report:
        sections = [("Ranks", (), result.plot())] if result.ranked else []
        write_page(report, "report.html", title=file.name, result=result, sections=sections)
    return result
