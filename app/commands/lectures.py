"""`bayescheck lectures`: both lectures, refereed, as one page."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from bayescheck.options import AsJson, Seed
from bayescheck.validation.results.progress import progress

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

    page = None if out is None else out / "index.html"
    if page:
        require_writable(page)
    from bayescheck.lectures.review import ERRATA, LECTURES, review

    with progress("Computing", len(ERRATA) + sum(map(len, LECTURES.values()))) as advance:
        result = review(seed=seed, advance=advance)
    if page:
        with progress("Drawing"):
            title = "Two lectures on Bayesian inference, checked"
            write_page(page, "lectures.html", title=title, review=result)
    return replace(result, page=page)
