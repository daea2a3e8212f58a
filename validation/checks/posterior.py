"""`check`: test a claimed posterior by separate methods (witnesses), and weigh what they find."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast, overload

import pymc as pm

from bayescheck.analytic.frozen import one_number
from bayescheck.inputs.arrays import positive, whole_number
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.checks.draws import check_draws
from bayescheck.validation.checks.draws_report import DrawsReport
from bayescheck.validation.checks.hearing import Hearing
from bayescheck.validation.checks.report import Report
from bayescheck.validation.claims.claim import Claim
from bayescheck.validation.claims.detached import detached
from bayescheck.validation.claims.draws import refuse_draws
from bayescheck.validation.claims.parts import LAPLACE
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.graphs import snapshot
from bayescheck.validation.modes.search import require_searchable
from bayescheck.validation.reference.collapsed import collapsed, named
from bayescheck.validation.reference.reference import Reference
from bayescheck.validation.results.verdict import Verdict
from bayescheck.validation.tolerances import FALSE_ALARM_BUDGET
from bayescheck.validation.witnesses.density import DENSITY
from bayescheck.validation.witnesses.laplace import NEWTON
from bayescheck.validation.witnesses.map import MAP
from bayescheck.validation.witnesses.quadrature import QUADRATURE
from bayescheck.validation.witnesses.sampling import SAMPLING
from bayescheck.validation.witnesses.witness import Inquiry, Witness

WITNESSES = {witness.name: witness for witness in (DENSITY, QUADRATURE, MAP, SAMPLING)}

type Witnesses = Iterable[str | Witness] | None


@overload
def check(
    model: pm.Model, *, draws: Any, tolerance: float | None = None, seed: int = 0
) -> DrawsReport: ...
@overload
def check(
    model: pm.Model,
    claim: Any = None,
    *,
    marginals: Mapping[str, Any] | None = None,
    mode: Any = None,
    mean: Any = None,
    log_evidence: float | None = None,
    laplace: Any = None,
    tolerance: float | None = None,
    integrate_out: str | Sequence[str] | None = None,
    witnesses: Witnesses = None,
    seed: int = 0,
) -> Report: ...
def check(
    model: pm.Model,
    claim: Any = None,
    *,
    marginals: Mapping[str, Any] | None = None,
    mode: Any = None,
    mean: Any = None,
    log_evidence: float | None = None,
    laplace: Any = None,
    draws: Any = None,
    tolerance: float | None = None,
    integrate_out: str | Sequence[str] | None = None,
    witnesses: Witnesses = None,
    seed: int = 0,
) -> Report | DrawsReport:
    """Is this the posterior of `model`?

    `claim` is about the joint posterior: a posterior from `analytic`; a SciPy distribution; a dict
    by name of distributions, or of functions of other variables that return one; or a normalised
    log-density function of the variables (see `unnormalised`). `marginals`, `mode` (the joint one)
    and `mean` are dicts by name; a marginal or a mean may also be that of a Deterministic, or of
    one element, as "beta[age]". With no claim at all, `find_MAP` and NUTS are held to `integrate`.

    `integrate_out` names variables to remove first, so that the claim is about the rest.

    A `claim` can also be text, such as "lam ~ Gamma(a + sum(y), b + n)". That is judged for all
    sizes, data and `pm.Data`, and the report's `proved` says whether algebra has shown it.

    `draws` takes the place of all those: your own MCMC, as `pm.sample` returns it or as a dict by
    name of arrays, each (draws, …) or (chains, draws, …) in the order drawn. Any variables,
    Deterministics or elements will do. They are held to the exact posterior, within their own
    Monte Carlo error.

    `laplace` is a Gaussian at the mode, or the pair (mode, Hessian of the log density), over all
    the variables in order: on their own scale or, with the Jacobian, on PyMC's unconstrained one,
    in logs or in logits. Beside it, `log_evidence` is Laplace's estimate.

    `tolerance` is for rounded numbers and approximations: the most, in posterior sds, that the
    claim may move a mean, an sd or a mode. It bounds the error of probabilities, correlations and
    the log evidence too.

    `witnesses` picks from "density", "quadrature", "map" and "sampling". By default all that apply
    run, save any that the amount of data would make slow; those that cannot change the verdict
    wait until the report is first asked for what they find.

    `log_evidence` is a claimed log p(data). `seed` fixes every random choice.

    >>> model = models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2))
    >>> bc.check(model, stats.beta(9, 3), witnesses=["density"]).verdict
    'agrees'
    """
    if isinstance(claim, str):
        from bayescheck.validation.checks.typed import check_typed  # SymPy is slow to load

        same: dict[str, Any] = {"marginals": marginals, "mode": mode, "mean": mean, "draws": draws}
        same |= {"log_evidence": log_evidence, "laplace": laplace, "integrate_out": integrate_out}
        numerically = partial(check, **same, tolerance=tolerance, witnesses=witnesses, seed=seed)
        typed = check_typed(model, claim, numerically, None, integrate_out, bool(tolerance), seed)
        return cast(Report, typed)
    density = Density(snapshot(model))
    if draws is not None:
        others = claim, marginals, mode, mean, log_evidence, laplace, integrate_out, witnesses
        if any(x is not None for x in others):
            raise InputError("draws= is checked alone, with no other claim and no witnesses=")
        return check_draws(density, draws, read_tolerance(tolerance), whole_number(seed, "seed"))
    refuse_draws(claim, marginals)
    claim, marginals, mode, mean, laplace = detached((claim, marginals, mode, mean, laplace))
    rest = collapsed(density, integrate_out, whole_number(seed, "seed"))
    require_searchable(rest)
    claimed = Claim.read(
        named(rest),
        claim,
        marginals=marginals,
        mode=mode,
        mean=mean,
        log_evidence=log_evidence,
        laplace=laplace,
    )
    reference = Reference(rest, seed)
    return examine(Inquiry(rest, reference, claimed, read_tolerance(tolerance)), witnesses)


def read_tolerance(tolerance: float | None) -> float:
    return 0.0 if tolerance is None else one_number(tolerance, "tolerance", positive)


def assert_agrees(model: pm.Model, claim: Any = None, **options: Any) -> Report:
    """`check`, raising `AssertionError` with the report unless the verdict is *agrees*.

    `model`, `claim` and the `options`, such as `seed`, are those of `check`.

    >>> model = models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2))
    >>> report = bc.assert_agrees(model, stats.beta(9, 3), witnesses=["density"])
    """
    __tracebackhide__ = True
    report = check(model, claim, **options)
    if report.verdict is not Verdict.AGREES:
        raise AssertionError(f"\n{report}")
    return report


@quiet()
def examine(inquiry: Inquiry, witnesses: Witnesses = None) -> Report:
    """`check`, for callers that already hold a density."""
    called, reference, claim = _called(witnesses), inquiry.reference, inquiry.claim
    if claim.laplace:  # no other witness has anything to say of it
        called = [NEWTON] if claim.parts == [LAPLACE] else [NEWTON, *called]
    if witnesses is not None:
        reference.budget = float("inf")
    kinds = [witness.kind for witness in called]
    inquiry = replace(inquiry, false_alarms=FALSE_ALARM_BUDGET / max(kinds.count("draws"), 1))
    for law in claim.laws.values():  # a fault in the user's function is no witness's
        law.logpdf(points.take(reference.typical, [0, 1]))

    hearing = Hearing(inquiry, called)
    return Report(*hearing.verdict(hear_all=witnesses is not None), hearing)


def _called(witnesses: Witnesses) -> list[Witness]:
    """Ours in their usual order, and then the user's own."""
    asked = [witnesses] if isinstance(witnesses, str) else witnesses
    asked = list(WITNESSES if asked is None else asked)
    own = [witness for witness in asked if isinstance(witness, Witness)]
    if not asked or set(asked) - {*WITNESSES, *own}:
        raise InputError(f"witnesses is {asked!r}, but must pick from {', '.join(WITNESSES)}")
    return [witness for name, witness in WITNESSES.items() if name in asked] + own
