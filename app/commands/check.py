"""`bayescheck check`: a user's own model, and whichever kinds of check the file defines."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

import bayescheck
from bayescheck import options
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.files import require_writable
from bayescheck.script import blaming_script, run_script
from bayescheck.validation.results.progress import progress

if TYPE_CHECKING:
    from bayescheck.validation.results.display import Result

type Names = dict[str, Any]

_BY_NAME = ("marginals", "mode", "mean")


class KindOfCheck(NamedTuple):
    """A kind of check, run by the public `function`.

    `read` gives its arguments from the file's names, or none if the file does not ask for it: a
    working variable must not pass for a claim. It also gets those of the command's `options`.
    """

    title: str
    function: str
    read: Callable[[Names], Names]
    options: tuple[str, ...] = ("tolerance", "witnesses", "seed")


def _claim(names: Names) -> Names:
    others = {n: names[n] for n in (*_BY_NAME, "log_evidence") if n in names}
    claims = {name: value for name, value in others.items() if not callable(value)}
    for name in _BY_NAME:
        if not isinstance(claims.get(name, {}), dict | None):
            raise InputError(
                f"`{name}` is read as a claim, so it must be a dict by variable name; "
                "if it is not a claim, rename it"
            )
    laplace = names.get("laplace")  # which may be SciPy's or PyMC's distribution of that name
    claims |= _among(names, "claim", *([] if laplace is None or callable(laplace) else ["laplace"]))
    return claims and claims | _among(names, "integrate_out")


def _conditionals(names: Names) -> Names:
    asked = isinstance(names.get("conditionals"), Mapping)
    return _among(names, "conditionals", "integrate_out") if asked else {}


def _move(names: Names) -> Names:
    if not isinstance(move := names.get("move"), Mapping) or "log_ratio" not in move:
        return {}
    try:
        inspect.signature(bayescheck.check_move).bind(names["model"], **move)
    except TypeError as error:
        raise InputError(f"`move` must hold the arguments of bc.check_move: {error}") from None
    return dict(move)


def _draws(names: Names) -> Names:
    return _among(names, "draws") if hasattr(names.get("draws"), "keys") else {}


def _step(names: Names) -> Names:
    """A `pm.NUTS()` or a step size called `step` is no function."""
    return _among(names, "step", "simulator", "executor") if callable(names.get("step")) else {}


def _variational(names: Names) -> Names:
    elbo = names.get("elbo")  # a working variable of that name holds numbers
    bound = {"elbo": elbo} if callable(getattr(elbo, "function", elbo)) else {}
    updates = names["updates"] if isinstance(names.get("updates"), Mapping) else {}
    if not (updates or bound):
        return {}
    if "q" not in names:
        raise InputError("`updates` and `elbo` need `q`, a dict of the factors to start from")
    return {"updates": updates} | bound | _among(names, "q", "anywhere")


def _among(names: Names, *wanted: str) -> Names:
    return {name: names[name] for name in wanted if name in names}


KINDS = (
    KindOfCheck("the claim", "check", _claim),
    KindOfCheck("the draws", "check", _draws, ("tolerance", "seed")),
    KindOfCheck("the conditionals", "check_gibbs", _conditionals),
    KindOfCheck("the move", "check_move", _move, ("tolerance", "seed")),
    KindOfCheck("the step", "check_sampler", _step, ("simulations", "steps", "seed")),
    KindOfCheck(
        "the variational updates", "check_variational", _variational, ("tolerance", "seed")
    ),
)


def check(
    file: Annotated[Path, Argument(metavar="FILE.py", help="It is run as Python.")],
    claim: Annotated[
        str | None,
        Option(metavar="TEXT", help='A formula, such as "lam ~ Gamma(a + sum(y), b + n)".'),
    ] = None,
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
    simulations: Annotated[int, Option(metavar="N", help="Data sets to try a `step` on.")] = 4000,
    steps: Annotated[int, Option(metavar="N", help="Steps to take on each.")] = 5,
    report: options.ReportFile = None,
    as_json: options.AsJson = False,
    seed: options.Seed = 0,
) -> "Result":
    """Check your own derivation against your PyMC model.

    The file defines `model`, and any of: a `claim` (or `marginals`, `mode`, `mean`,
    `log_evidence` and `laplace`); your own `draws`; a Gibbs sampler's `conditionals`; a Metropolis
    `move`; a sampler's `step`; variational `updates` or an `elbo`, with a start `q`. With
    `claim = None`, PyMC is held to quadrature. `--claim` takes the place of all those.
    """
    if report:
        require_writable(report)
    names = run_script(file, "model")
    asked = _asked(file, names) if claim is None else {KINDS[0]: {"claim": claim}}
    chosen = {"tolerance": tolerance, "witnesses": witnesses or None, "seed": seed}
    chosen |= {"simulations": simulations, "steps": steps}

    from bayescheck.validation.results.combined import Combined

    with progress("Checking"), blaming_script(file):
        results = {
            kind.title: getattr(bayescheck, kind.function)(
                names["model"], **_among(chosen, *kind.options) | arguments
            )
            for kind, arguments in asked.items()
        }
        result: Result = Combined(results) if len(results) > 1 else next(iter(results.values()))
        if report:
            from bayescheck.pages import write_page

            drawn = {"the claim": "The posterior", "the draws": "The draws"}
            sections = [(drawn[k], (), results[k].plot()) for k in drawn if k in results]
            write_page(report, "report.html", title=file.name, result=result, sections=sections)
    return result


def _asked(file: Path, names: Names) -> dict[KindOfCheck, Names]:
    try:
        asked = {kind: arguments for kind in KINDS if (arguments := kind.read(names))}
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    if not asked:
        raise InputError(
            f"{file} must define `claim`, or another of the names that --help lists; "
            "write `claim = None` to test PyMC alone"
        )
    return asked
