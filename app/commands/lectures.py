"""`bayescheck lectures`: both lectures, refereed, as one page."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from bayescheck.options import AsJson, Seed
from bayescheck.validation.progress import progress

if TYPE_CHECKING:
    from bayescheck.lectures.review import Review


def lectures(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the evidence and figures to DIR/index.html.")
    ] = None,
    as_json: AsJson = False,
    seed: Seed = 0,
) -> "Review":
    """Check every statement of the two lectures, and compute their errata."""
    from bayescheck.inputs.files import require_writable
    from bayescheck.pages import write_page

    if out is not None:
        require_writable(out / "index.html")
    from bayescheck.lectures.review import ERRATA, LECTURES, review

    with progress("Computing", len(ERRATA) + sum(map(len, LECTURES.values()))) as advance:
        result = review(seed=seed, advance=advance)
    if out is not None:
        with progress("Drawing"):
            title = "Two lectures on Bayesian inference, checked"
            write_page(out / "index.html", "lectures.html", title=title, review=result)
    return result
