"""`check`: call the witnesses, and weigh what they say."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import pymc as pm

from bayescheck.inputs.arrays import whole_number
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.claims import DISTRIBUTION, Claim
from bayescheck.validation.density import Density
from bayescheck.validation.inquiry import Inquiry, Skipped
from bayescheck.validation.report import Report
from bayescheck.validation.verdict import Finding, Testimony, Verdict, worst
from bayescheck.validation.witnesses import density, map, quadrature, sampling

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
    witnesses: Iterable[str] | None = None,
    seed: int = 0,
) -> Report:
    """Is this the posterior of `model`?

    `claim` is about the joint posterior: a posterior from `analytic`; a SciPy distribution; a dict
    by name of distributions, or of functions of other variables that return one; or a normalised
    log-density function of the variables (see `unnormalised`). `marginals`, `mode` (the joint one)
    and `mean` are dicts by name. With no claim at all, `find_MAP` and NUTS are held to quadrature.

    `witnesses` picks from "density", "quadrature", "map" and "sampling". By default all that apply
    run, save any that the amount of data would make slow.
    """
    target = Density(model)
    claimed = Claim.read(
        target, claim, marginals=marginals, mode=mode, mean=mean, log_evidence=log_evidence
    )
    return examine(Inquiry(target, claimed, whole_number(seed, "seed")), witnesses)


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
    heard, skipped = {}, {}
    for name in called:
        try:
            heard[name] = WITNESSES[name](inquiry)
        except Skipped as reason:
            skipped[name] = str(reason)
    heard = _blame_the_methods(inquiry, heard)
    findings = [finding for testimony in heard.values() for finding in testimony.findings]
    return Report(*_verdict(inquiry, findings, called), heard, skipped, inquiry)


def _called(witnesses: Iterable[str] | None) -> list[str]:
    names = [witnesses] if isinstance(witnesses, str) else witnesses
    names = list(WITNESSES if names is None else names)
    if not names or set(names) - set(WITNESSES):
        raise InputError(f"witnesses is {names!r}, but must pick from {', '.join(WITNESSES)}")
    return [name for name in WITNESSES if name in names]


def _blame_the_methods(inquiry: Inquiry, heard: dict[str, Testimony]) -> dict[str, Testimony]:
    """Withdraw each accusation that a failed method or lost digits can explain."""
    exact = [f for name in heard if name in ("density", "quadrature") for f in heard[name].findings]
    confirmed = {f.part for f in exact if f.verdict is Verdict.AGREES}
    confirmed -= {f.part for f in exact if f.verdict is Verdict.DISAGREES}

    def weighed(name: str, finding: Finding) -> Finding:
        if finding.verdict is not Verdict.DISAGREES:
            return finding
        if name == "sampling" and finding.part in {*confirmed, sampling.INTEGRAL}:
            blame = "NUTS missed a mode or a tail, although its diagnostics are clean"
        elif not inquiry.claim.parts:
            blame = "find_MAP and the integral found different modes"
        elif finding.measured <= inquiry.ceiling:
            blame = "the posterior is so ill-conditioned that inverting a matrix could cause this"
        else:
            return finding
        return replace(finding, verdict=Verdict.INCONCLUSIVE, message=f"{blame}: {finding.message}")

    return {
        name: replace(testimony, findings=[weighed(name, f) for f in testimony.findings])
        for name, testimony in heard.items()
    }


def _verdict(inquiry: Inquiry, findings: list[Finding], called: list[str]) -> tuple[Verdict, str]:
    """The verdict, and the reason for it in a line."""
    for finding in findings:
        if finding.verdict is Verdict.DISAGREES:
            return Verdict.DISAGREES, finding.message
    confirmed = {finding.part for finding in findings if finding.verdict is Verdict.AGREES}
    parts = inquiry.claim.parts
    if not parts:
        if not inquiry.integral:
            return Verdict.INCONCLUSIVE, inquiry.why_no_integral
        tested = [f for f in findings if f.part not in (map.NO_MODE, quadrature.REFERENCE)]
        if worst(finding.verdict for finding in tested) is Verdict.AGREES:
            return Verdict.AGREES, "PyMC's answer matches the integral"
        doubts = (f.message for f in tested if f.verdict is not Verdict.AGREES)
        return Verdict.INCONCLUSIVE, next(doubts, "nothing was held to the integral")
    if called == ["map"] and parts == [DISTRIBUTION] and map.IMPLIED_MODE in confirmed:
        return Verdict.AGREES, "the claim has the right mode; nothing else was tested"
    if unconfirmed := [part for part in parts if part not in confirmed]:
        return Verdict.INCONCLUSIVE, f"no witness could vouch for the {', '.join(unconfirmed)}"
    joint = inquiry.claim.joint
    if joint and joint.up_to_constant and inquiry.may_be_improper:
        return Verdict.INCONCLUSIVE, "the claim matches the model, but their mass seems infinite"
    return Verdict.AGREES, f"the model confirms the claimed {', '.join(parts)}"
