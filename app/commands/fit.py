"""`bayescheck fit`: the exact posterior for a column of a data file."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from bayescheck import options
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.files import require_writable
from bayescheck.validation.results.progress import progress

if TYPE_CHECKING:
    from bayescheck.validation.results.display import Displayable

_PRIOR_HELP = (
    'Any PyMC prior, such as "Beta(7, 2)"; for normal, "mu=Normal(0, 10), sd=HalfCauchy(5)" '
    "(or variance=, or precision=). Repeat it to compare priors."
)


@options.with_layout
def fit(
    file: options.DataFile,
    likelihood: Annotated[
        Literal["bernoulli", "binomial", "exponential", "poisson", "normal", "uniform"],
        Option(case_sensitive=False, help="How each value is distributed."),
    ],
    column: Annotated[
        str | None, Option(metavar="NAME", help="The data; needless if there is one column.")
    ] = None,
    priors: Annotated[
        list[str] | None,
        Option("--prior", metavar="TEXT", help=_PRIOR_HELP, show_default="the reference prior"),
    ] = None,
    trials: Annotated[
        str | None,
        Option(metavar="N|NAME", help="For binomial: the trials in every row, or their column."),
    ] = None,
    success: Annotated[
        str | None,
        Option(metavar="LABEL", help="For bernoulli: which of two labels counts as 1."),
    ] = None,
    noise_sigma: Annotated[
        float | None, Option(metavar="SD", help="For normal: the data's sd, if it is known.")
    ] = None,
    skip_empty: options.SkipEmpty = False,
    report: options.ReportFile = None,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
    **layout: Any,
) -> "Displayable":
    """Give the exact posterior for a column of data, cross-checked against PyMC."""
    if (trials is None) == (likelihood == "binomial"):
        raise InputError(
            "--trials N or --trials COLUMN goes with --likelihood binomial, and only it"
        )
    if noise_sigma is not None and likelihood != "normal":
        raise InputError("--noise-sigma goes only with --likelihood normal")
    if success is not None and likelihood != "bernoulli":
        raise InputError("--success goes only with --likelihood bernoulli")
    if report:
        require_writable(report)

    import pyarrow

    from bayescheck.fitting.sample import Observations
    from bayescheck.inputs.tables import read_table

    sample = Observations.read(
        read_table(file, column=column, **layout),
        column,
        trials=trials,
        yes_no=likelihood == "bernoulli",
        success=success,
        skip_empty=skip_empty,
    )
    pyarrow.default_memory_pool().release_unused()  # what the file's other columns took

    # PyMC loads only now, so that a faulty file is refused at once.
    from bayescheck.fitting.likelihoods import likelihood_named
    from bayescheck.fitting.results import Fit, Fits
    from bayescheck.inputs.quiet import quiet

    with progress("Fitting"), quiet():
        story = likelihood_named(likelihood, noise_sigma)
        parsed = {text: story.prior(text) for text in priors or ["Jeffreys"]}
        by_prior = {text: Fit.of(sample, story, prior, seed) for text, prior in parsed.items()}
        fits = [*by_prior.values()]
        several = Fits.of(by_prior, seed) if len(fits) > 1 else None
        result = fits[0] if several is None else several
        if report:
            from bayescheck.pages import write_page

            sections: list[object] = []
            if several is not None:
                sections += [("The posteriors", (), several.comparison.plot())]
            sections += [
                (f"Prior: {f.prior.text}", [*f.report.blocks()], f.report.plot()) for f in fits
            ]
            title = f"The posterior for {sample.columns[0]}"
            write_page(report, "report.html", title=title, result=result, sections=sections)
    return result
