"""Evidence from the library's own witnesses: PyMC's densities, `find_MAP` and simulation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pymc as pm

from bayescheck.analytic import Estimator
from bayescheck.lectures.statements import Evidence
from bayescheck.validation.checks.posterior import check
from bayescheck.validation.checks.report import Report
from bayescheck.validation.results.display import cell
from bayescheck.validation.results.verdict import Verdict
from bayescheck.validation.studies.study import Study, study_estimator

# The witnesses that need no sampler, and so no compiler.
_EXACT = ("density", "map", "quadrature")


def reported(what: str, report: Report, expected: Verdict = Verdict.AGREES) -> Evidence:
    voices = [name for name, said in report.witnesses.items() if said.verdict == report.verdict]
    numbers = f"bc.check says “{report.verdict}” (by {', '.join(voices)})"
    return Evidence(what, report.verdict == expected, numbers)


def agrees(what: str, model: pm.Model, claim: Any, seed: int, **more: Any) -> Evidence:
    """The PyMC model has this posterior."""
    return reported(what, check(model, claim, witnesses=_EXACT, seed=seed, **more))


def has_mode(
    what: str, model: pm.Model, seed: int, expected: Verdict = Verdict.AGREES, **mode: Any
) -> Evidence:
    """`pm.find_MAP` confirms this mode, or refutes it if that is `expected`."""
    report = check(model, mode=mode, witnesses=["map"], seed=seed)
    both = (
        f"{name}: {cell(x)} claimed, {cell(report.map[name])} found" for name, x in mode.items()
    )
    return Evidence(what, report.verdict == expected, "pm.find_MAP, " + "; ".join(both))


def raises(what: str, error: type[Exception], call: Callable[[], object]) -> Evidence:
    try:
        return Evidence(what, False, f"the result was {cell(call())}")
    except error as refusal:
        return Evidence(what, True, f"{error.__name__}: {refusal}")


def studied(estimator: Estimator, truth: float, seed: int) -> Study:
    """A simulation, set against the estimator's exact bias, variance and MSE."""
    return study_estimator(
        estimator,
        estimator.population(truth),
        truth,
        sizes=(30, 300),
        replications=20_000,
        bias=partial(estimator.bias, truth),
        variance=partial(estimator.variance, truth),
        mse=partial(estimator.mse, truth),
        seed=seed,
    )


def simulated(name: str, estimator: Estimator, truth: float, seed: int) -> Evidence:
    study = studied(estimator, truth, seed)
    row, widest = study.rows[0], max(claim.measured for claim in study.claims.values())
    return Evidence(
        f"Simulation confirms the exact bias, variance and MSE of {name}",
        study.verdict == Verdict.AGREES,
        f"MSE at n = {row.n}: {estimator.mse(truth, row.n):.4g} exact, {row.mse.value:.4g} "
        f"simulated; the widest of six gaps is {widest:.1f} Monte Carlo errors",
    )
