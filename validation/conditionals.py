"""`check_conditional`: a Gibbs sampler's full conditional, at many values of the others."""

from collections.abc import Iterable, Sequence
from functools import partial
from inspect import getfullargspec
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import whole_number
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.claims.functions import Unnormalised, arguments, is_function
from bayescheck.validation.claims.laws import mistake, require_known
from bayescheck.validation.density import Density
from bayescheck.validation.density.peaks import find_peaks
from bayescheck.validation.trials import Trials, first_failure, require_an_answer, run_trial


@quiet()
def check_conditional(
    model: pm.Model,
    variable: str | Sequence[str],
    claim: Any,
    *,
    cases: int = 20,
    witnesses: Iterable[str] | None = None,
    seed: int = 0,
) -> Trials:
    """Is `claim` the distribution of `variable`, or of a block of variables, given all the others?

    `claim` is a function whose arguments name the other free variables that it needs. It returns
    any claim that `check` takes. The others' values come from the posterior's bulk and the prior.
    """
    whole, cases = Density(model), whole_number(cases, "cases", 1)
    block = [variable] if isinstance(variable, str) else list(variable)
    require_known(whole, block, "variable")
    others = [name for name in whole.shapes if name not in block]
    if not block or not others:
        raise mistake(whole, "a conditional is of some variables given others; for all, use check")
    needed = _needs(whole, claim, block)

    def claimed(values: Point) -> dict[str, Any]:
        given = {name: values[name].copy() for name in needed}
        answer = claim(**given) if is_function(claim) else claim
        if answer is None:
            raise InputError("the claim's function returned None, not a distribution")
        return {"claim": answer}

    places = _places(whole, cases, stream(seed, "conditional"))
    held = [(source, {name: point[name] for name in others}) for source, point in places]
    density = Density(model, given=held[0][1])
    trials = [
        run_trial(source, at, density.with_data(at), partial(claimed, at), witnesses, seed + i)
        for i, (source, at) in enumerate(held)
    ]
    require_an_answer(trials)
    subject = f"the conditional of {', '.join(block)}"
    return Trials(subject, trials, first_failure(trials), f"This is {subject} given")


def _needs(whole: Density, claim: Any, block: list[str]) -> list[str]:
    if not is_function(claim):
        return []
    names = block if isinstance(claim, Unnormalised) else arguments(whole, claim)
    if set(names) & set(block) and not _takes_any(claim):
        raise InputError(
            f"the claim must be a function of variables other than {', '.join(block)}; to claim a "
            f"log density, return it: lambda others: lambda {', '.join(block)}: ..."
        )
    return [name for name in names if name not in block]


def _takes_any(claim: Any) -> bool:
    return callable(claim) and getfullargspec(claim).varkw is not None


def _places(whole: Density, cases: int, rng: np.random.Generator) -> list[tuple[str, Point]]:
    """Points from around the posterior's peak and from the prior, at which rounding is small."""
    count, peak = 4 * cases, find_peaks(whole, rng)[0]
    prior = whole.prior_points(count, rng)
    # A peak that is not smooth may be the neck of a funnel, so the start is visited too.
    start, _ = whole.unconstrain(whole.start)
    offsets = rng.standard_normal((count, whole.dimension))
    sources = {
        "near the posterior's peak": whole.constrain(peak.at(1.5 * offsets), peak.state),
        "from the prior": prior,
        "near the model's start": whole.constrain(start + offsets, whole.unconstrain(prior)[1]),
    }
    found = []
    for source, batch in sources.items():
        usable = np.isfinite(whole.logp(batch))
        noise = whole.rounding(batch)
        found += [
            (noise[row] > 1e-8, rank, source, points.take(batch, row))
            for rank, row in enumerate(np.flatnonzero(usable))
        ]
    if not found:
        raise InputError("no values of the other variables were found that the model allows")
    chosen = sorted(found, key=lambda item: item[:2])[:cases]
    return [(source, point) for *_, source, point in chosen]
