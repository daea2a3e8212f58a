"""`check`: call the witnesses, and weigh what they say."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import pymc as pm

from bayescheck.analytic.frozen import one_number
from bayescheck.inputs.arrays import positive, whole_number
from bayescheck.inputs.errors import ImproperPosterior, InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.checks.doubts import doubted
from bayescheck.validation.checks.report import Report
from bayescheck.validation.checks.weigh import overruled, weigh
from bayescheck.validation.claims.claim import DISTRIBUTION, Claim
from bayescheck.validation.model.density import Density
from bayescheck.validation.reference.reference import Inquiry, Skipped
from bayescheck.validation.results.verdict import Finding, Testimony, Verdict, worst
from bayescheck.validation.witnesses import density, map, quadrature, sampling

FAILED = "it failed with"
WITNESSES: dict[str, Callable[[Inquiry], Testimony]] = {
    "density": density.testify,
    "quadrature": quadrature.testify,
    "map": map.testify,
    "sampling": sampling.testify,
}


def check(
    model: pm.Model,
    claim: Any = None,
    *,
    marginals: Mapping[str, Any] | None = None,
    mode: Any = None,
    mean: Any = None,
    log_evidence: float | None = None,
    tolerance: float | None = None,
    witnesses: Iterable[str] | None = None,
    seed: int = 0,
) -> Report:
    """Is this the posterior of `model`?

    `claim` is about the joint posterior: a posterior from `analytic`; a SciPy distribution; a dict
    by name of distributions, or of functions of other variables that return one; or a normalised
    log-density function of the variables (see `unnormalised`). `marginals`, `mode` (the joint one)
    and `mean` are dicts by name. With no claim at all, `find_MAP` and NUTS are held to quadrature.

    `tolerance` is for rounded numbers and approximations: the most, in posterior sds, that the
    claim may move a mean, an sd or a mode. It bounds the error of probabilities, correlations and
    the log evidence too.

    `witnesses` picks from "density", "quadrature", "map" and "sampling". By default all that apply
    run, save any that the amount of data would make slow.
    """
    target = Density(model)
    claimed = Claim.read(
        target, claim, marginals=marginals, mode=mode, mean=mean, log_evidence=log_evidence
    )
    inquiry = Inquiry(target, claimed, whole_number(seed, "seed"), read_tolerance(tolerance))
    return examine(inquiry, witnesses)


def read_tolerance(tolerance: float | None) -> float:
    return 0.0 if tolerance is None else one_number(tolerance, "tolerance", positive)


def assert_agrees(model: pm.Model, claim: Any = None, **options: Any) -> Report:
    """`check`, raising `AssertionError` with the report unless the verdict is *agrees*."""
    __tracebackhide__ = True
    report = check(model, claim, **options)
    if report.verdict is not Verdict.AGREES:
        raise AssertionError(f"\n{report}")
    return report


@quiet()
def examine(inquiry: Inquiry, witnesses: Iterable[str] | None = None) -> Report:
    """`check`, for callers that already hold a density."""
    called = _called(witnesses)
    if witnesses is not None:
        inquiry.budget = float("inf")
    for law in inquiry.claim.laws.values():  # a fault in the user's function is no witness's
        law.logpdf(points.take(inquiry.bulk, [0, 1]))
    heard, skipped = {}, {}
    for name in called:
        try:
            heard[name] = doubted(inquiry, WITNESSES[name](inquiry))
        except Skipped as reason:
            skipped[name] = str(reason)
        except (InputError, ImproperPosterior):
            raise
        except Exception as error:  # a failed method costs its own witness only
            skipped[name] = f"{FAILED} {type(error).__name__}: {str(error)[:200]}"
    said = [finding for testimony in heard.values() for finding in testimony.findings]
    heard = {
        name: replace(testimony, findings=[overruled(f, said) for f in testimony.findings])
        for name, testimony in heard.items()
    }
    findings = [finding for testimony in heard.values() for finding in testimony.findings]
    return Report(*_verdict(inquiry, findings, called), heard, skipped, inquiry)


def _called(witnesses: Iterable[str] | None) -> list[str]:
    names = [witnesses] if isinstance(witnesses, str) else witnesses
    names = list(WITNESSES if names is None else names)
    if not names or set(names) - set(WITNESSES):
        raise InputError(f"witnesses is {names!r}, but must pick from {', '.join(WITNESSES)}")
    return [name for name in WITNESSES if name in names]


def _verdict(inquiry: Inquiry, findings: list[Finding], called: list[str]) -> tuple[Verdict, str]:
    parts, joint = inquiry.claim.parts, inquiry.claim.joint
    if not parts:
        if not inquiry.integral:
            return Verdict.INCONCLUSIVE, inquiry.why_no_integral
        tested = [f for f in findings if f.part not in (map.NO_MODE, quadrature.REFERENCE)]
        if worst(finding.verdict for finding in tested) is Verdict.AGREES:
            return Verdict.AGREES, "PyMC's answer matches the integral"
        doubts = (f.message for f in tested if f.verdict is not Verdict.AGREES)
        return Verdict.INCONCLUSIVE, next(doubts, "nothing was held to the integral")
    all_agree = worst(finding.verdict for finding in findings) is Verdict.AGREES
    if called == ["map"] and parts == [DISTRIBUTION] and all_agree:
        return Verdict.AGREES, "the claim has the right mode; nothing else was tested"
    coarse = not {"density", "quadrature"} & set(called)
    verdict, reason = weigh(parts, findings, coarse, inquiry.tolerance)
    if verdict is Verdict.AGREES and joint and joint.up_to_constant and inquiry.may_be_improper:
        return Verdict.INCONCLUSIVE, "the claim matches the model, but their mass seems infinite"
    return verdict, reason
