"""`check_conditional`: a Gibbs sampler's full conditional, at many values of the others."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import whole_number
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import UserFunction
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.checks.posterior import Witnesses, read_tolerance
from bayescheck.validation.checks.repeated import (
    Trial,
    Trials,
    first_failure,
    is_numerical,
    require_an_answer,
    run_trial,
)
from bayescheck.validation.claims.deterministics import Variables
from bayescheck.validation.claims.distribution import mistake, require_known
from bayescheck.validation.claims.functions import Unnormalised, is_function, of_variables
from bayescheck.validation.model.density import Density
from bayescheck.validation.modes.search import find_modes
from bayescheck.validation.results.verdict import Verdict


@quiet()
def check_conditional(
    model: pm.Model,
    variable: str | Sequence[str],
    claim: Any,
    *,
    cases: int = 20,
    tolerance: float | None = None,
    witnesses: Witnesses = None,
    seed: int = 0,
) -> Trials:
    """Is `claim` the distribution of `variable`, or of a block of variables, given all the others?

    `claim` is a function whose arguments name the other free variables that it needs. It returns
    any claim that `check` takes. The others' values come from the posterior's bulk and the prior.

    `cases` is how many such values to try in `model`. `tolerance`, `witnesses` and `seed` are as
    for `check`.

    >>> model = models.normal([1, 3], mu=models.coupled(2, 7), sd=pm.HalfNormal.dist(2))
    >>> bc.check_conditional(model, "mu", lambda sd: stats.norm(2, sd / 3), cases=2).verdict
    'agrees'
    """
    whole, cases = Density(model), whole_number(cases, "cases", 1)
    block = [variable] if isinstance(variable, str) else list(variable)
    require_known(whole, block, "variable")
    others = [name for name in whole.shapes if name not in block]
    if not block or not others:
        raise mistake(whole, "a conditional is of some variables given others; for all, use check")
    variables = Variables(whole)
    function = _conditional_function(variables, claim, block)

    def claimed(values: Point) -> dict[str, Any]:
        batch = variables.values(function.names, {n: np.array([x]) for n, x in values.items()})
        answer = function(points.take(batch, 0))
        if answer is None:
            raise InputError("the claim's function returned None, not a distribution")
        return {"claim": answer}

    allowed, places = read_tolerance(tolerance), _places(whole, cases, stream(seed, "conditional"))
    held = [(source, {name: point[name] for name in others}) for source, point in places]
    density, trials, spoilt = Density(model, given=held[0][1]), list[Trial](), list[Trial]()
    for i, (source, at) in enumerate(held):
        case = density.with_data(at), partial(claimed, at), witnesses, seed + i, allowed
        trial = run_trial(source, at, *case)
        (spoilt if _is_spoilt_by_rounding(trial) else trials).append(trial)
        if cases in (len(trials), len(spoilt)):
            break
    require_an_answer(trials + spoilt)
    notes = []
    if len(spoilt) >= len(trials):
        trials += [replace(trial, numerical=True) for trial in spoilt]
    elif spoilt:
        notes.append(
            f"Cases too extreme for floating point were replaced ({len(spoilt)} of them): "
            f"{spoilt[0].messages()[0]}"
        )
    subject = f"the conditional of {', '.join(block)}"
    return Trials(subject, trials, first_failure(trials), f"This is {subject} given", notes)


def _is_spoilt_by_rounding(trial: Trial) -> bool:
    if trial.report is None:
        return trial.numerical or is_numerical(trial.error)
    findings = (f for result in trial.report.witnesses.values() for f in result.findings)
    return trial.verdict is Verdict.INCONCLUSIVE and any(finding.veto for finding in findings)


def _conditional_function(variables: Variables, claim: Any, block: list[str]) -> UserFunction:
    """`claim` as a function of the variables outside `block`."""
    if not isinstance(claim, Unnormalised):
        function = of_variables(variables, claim if is_function(claim) else lambda: claim)
        if function.takes_any:
            return of_variables(variables, claim, but=block)
        if not set(map(variables.free, function.names)) & set(block):
            return function
    raise InputError(
        f"the claim must be a function of variables other than {', '.join(block)}; to claim a "
        f"log density, return it: lambda others: lambda {', '.join(block)}: ..."
    )


def _places(whole: Density, cases: int, rng: np.random.Generator) -> list[tuple[str, Point]]:
    """Values for all the variables, each with its source.

    Extreme ones come last: in a funnel or a vague prior's tail, right formulas overflow.
    """
    count, mode = 4 * cases, find_modes(whole, rng)[0]
    offsets = rng.standard_normal((count, whole.dimension))
    start, prior = whole.unconstrain(whole.start), whole.unconstrain(whole.prior_points(count, rng))
    # A variable that the prior left at its start would sit on a special value, such as 0.
    prior = prior[0] + rng.standard_normal(offsets.shape) * (prior[0] == start[0]), prior[1]
    sources = {
        "near the posterior's mode": (mode.at(1.5 * offsets), mode.state),
        "from the prior": prior,
        "near the model's start": (start[0] + offsets, prior[1]),
    }
    usual = whole.log_jacobian(*((mode.centre[None], mode.state) if mode.smooth else start))
    found = []
    for source, (z, state) in sources.items():
        batch = whole.constrain(z, state)
        extreme = (whole.rounding(batch) > 1e-8) | ~(abs(whole.log_jacobian(z, state) - usual) < 12)
        _, distinct = np.unique(points.flatten(batch, whole.shapes), axis=0, return_index=True)
        rows = np.intersect1d(distinct, np.flatnonzero(np.isfinite(whole.logp(batch))))
        found += [(extreme[r], rank, source, points.take(batch, r)) for rank, r in enumerate(rows)]
    if not found:
        raise InputError("no values of the other variables were found that the model allows")
    return [
        (source, point) for *_, source, point in sorted(found, key=lambda f: f[:2])[: 2 * cases]
    ]
