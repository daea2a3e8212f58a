"""Verdicts from a study's measures. `z` is the critical value of each single test.

The properties are judged over the chosen sizes, since no simulation reaches a limit: the largest
against the largest that is at most a quarter of it.
"""

from collections.abc import Callable, Sequence
from math import inf, log, nan, sqrt

from bayescheck.analytic.frozen import one_number
from bayescheck.inputs.arrays import numbers
from bayescheck.validation.results.verdict import Finding, Verdict, worst
from bayescheck.validation.studies.measures import Measure, Row
from bayescheck.validation.tolerances import COARSEST_SHARE, FALLING, SETTLED, STALLED

AGREES, DISAGREES, INCONCLUSIVE = Verdict.AGREES, Verdict.DISAGREES, Verdict.INCONCLUSIVE


def formula(
    part: str, claim: Callable[[int], float], rows: Sequence[Row], z: float
) -> Finding[str]:
    """Is `claim(n)` the bias, variance or MSE at every size?"""
    each = [_at_one_size(part, claim, row, z) for row in rows]
    verdict = worst(finding.verdict for finding in each)
    return max((f for f in each if f.verdict == verdict), key=lambda f: f.measured)


def _at_one_size(part: str, claim: Callable[[int], float], row: Row, z: float) -> Finding[str]:
    claimed = one_number(claim(row.n), f"{part}({row.n})", numbers)
    found: Measure = getattr(row, part)
    both = f"at n = {row.n}, {claimed:.6g} is claimed and {found.value:.6g} was simulated"
    if not found.reliable or abs(claimed) == inf:
        reason = "no simulation shows an infinite moment" if found.reliable else _doubt(found)
        return Finding(part, INCONCLUSIVE, f"{both}, but {reason}")
    distance, both = abs(found.z(claimed)), f"{both} (± {found.error:.2g})"
    scale = sqrt(row.variance.value) if part == "bias" else found.value
    if distance > z * found.slack:
        verdict, message = DISAGREES, both
    elif distance > z:
        verdict, message = INCONCLUSIVE, f"{both}: a long tail could explain the gap"
    elif z * found.error > COARSEST_SHARE * scale:
        verdict, message = INCONCLUSIVE, f"{both}: too few replications to tell"
    else:
        verdict, message = AGREES, f"at every size. The widest gap: {both}"
    return Finding(part, verdict, message, distance, z, z * found.slack, "Monte Carlo errors")


def unbiased(rows: Sequence[Row], z: float) -> Finding[str]:
    finding, first = formula("bias", lambda n: 0, rows, z), rows[0]
    verdict, message = finding.verdict, finding.message
    if verdict == DISAGREES:
        row = max((row for row in rows if row.bias.reliable), key=lambda row: abs(row.bias.z(0)))
        message = f"at n = {row.n} the bias is {row.bias.value:.3g} ± {row.bias.error:.2g}"
    elif verdict == AGREES:
        least = z * first.bias.error
        message = f"no bias at any size; at n = {first.n}, one of {least:.2g} would have shown"
        # Bias is commonly of order 1/n, against a standard deviation of order 1/√n.
        if least > sqrt(first.variance.value / first.n) / 3:
            verdict = INCONCLUSIVE
            message = f"no bias shows, but one below {least:.2g} would not: try a smaller size"
    return Finding("unbiased", verdict, message)


def asymptotically_unbiased(early: Row, last: Row, z: float) -> Finding[str]:
    before, after, verdict = early.bias, last.bias, INCONCLUSIVE
    if not after.reliable:
        return Finding("asymptotically unbiased", INCONCLUSIVE, _doubt(after))
    decay = early.n / last.n
    least, most = abs(after.value) - z * after.error, abs(after.value) + z * after.error
    message = f"the bias goes from {before.value:.3g} to {after.value:.3g} {_span(early, last)}"
    if abs(after.z(0)) <= z:
        sharp = z * after.error <= COARSEST_SHARE * sqrt(last.variance.value)
        verdict = AGREES if sharp else INCONCLUSIVE
        message = f"at n = {last.n} any bias is below {most:.2g}"
    elif before.reliable:
        if most < (abs(before.value) - z * before.error) * decay**FALLING:
            verdict = AGREES
        elif least > (abs(before.value) + z * before.error) * decay**STALLED:
            verdict = DISAGREES if _settled(early, last, z) else INCONCLUSIVE
    return Finding("asymptotically unbiased", verdict, message)


def consistent(early: Row, last: Row, z: float) -> Finding[str]:
    typical, rare, overall = (_fall(part, early, last) for part in ("typical", "rare", "mse"))
    # The bulk of the errors can vanish while a fixed share stays large, so the tail must fall too.
    tail = overall if overall.reliable else rare
    tail_falls = tail.reliable and tail.value - z * tail.error > 0
    verdict = INCONCLUSIVE
    if typical.reliable and typical.value - z * typical.error > FALLING:
        stalls = last.bias.reliable and asymptotically_unbiased(early, last, z).verdict != AGREES
        verdict = AGREES if tail_falls and not stalls else INCONCLUSIVE
    elif typical.reliable and typical.value + z * typical.error < STALLED:
        # A quantile that sits on an atom stays put while rarer errors shrink.
        stalled = overall.value / 2 < STALLED if overall.reliable else last.typical.error > 0
        verdict = DISAGREES if stalled and _settled(early, last, z) else INCONCLUSIVE
    message = (
        f"the 90% quantile of |error| goes from {early.typical.value:.3g} "
        f"to {last.typical.value:.3g} {_span(early, last)}"
    )
    return Finding("consistent", verdict, message)


def rate(early: Row, last: Row) -> Measure:
    """The r in error ∝ n^−r: of the root MSE, or of the 90% quantile if that is unreliable."""
    mse = _fall("mse", early, last)
    return Measure(mse.value / 2, mse.error / 2) if mse.reliable else _fall("typical", early, last)


def _fall(part: str, early: Row, last: Row) -> Measure:
    """The r in `part` ∝ n^−r, with its error by the delta method."""
    before, after = getattr(early, part), getattr(last, part)
    if not (before.reliable and after.reliable and before.value > 0 and after.value > 0):
        return Measure(nan, nan, reliable=False)
    run = log(last.n / early.n)
    error = sqrt((before.error / before.value) ** 2 + (after.error / after.value) ** 2)
    return Measure(log(before.value / after.value) / run, error / run)


def _settled(early: Row, last: Row, z: float) -> bool:
    """False while the variance is not yet falling behind a bias, as under a very strong prior."""
    variance = _fall("variance", early, last)
    if not variance.reliable:
        return not last.failures and not (early.bias.reliable and abs(early.bias.z(0)) > z)
    steady = abs(variance.value) <= z * variance.error and last.bias.value**2 < last.variance.value
    return steady or variance.value > SETTLED


def _doubt(unreliable: Measure) -> str:
    if unreliable.error == 0:
        return "it was constant up to rounding: if rare samples move it, take more replications"
    return "the simulated errors are too heavy-tailed, too rare or not finite"


def _span(early: Row, last: Row) -> str:
    return f"between n = {early.n} and {last.n}"
