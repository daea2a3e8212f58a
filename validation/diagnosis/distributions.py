"""The slip in a joint or marginal distribution: in a parameter, or else in its log density."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayescheck.analytic.distributions import Normal, Pareto, PowerLaw, StudentT
from bayescheck.analytic.distributions.factor import Factor
from bayescheck.analytic.distributions.numerical import centre_and_spread
from bayescheck.analytic.distributions.truncated import Truncated
from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import Change, Law, totals
from bayescheck.validation.claims.laplace import matrix_units
from bayescheck.validation.claims.parts import DISTRIBUTION
from bayescheck.validation.conjugacy.closed_form import ClosedForm, fitted
from bayescheck.validation.conjugacy.fitting import conditional, groups
from bayescheck.validation.conjugacy.slice import Columns, LogDensitySlice, support
from bayescheck.validation.diagnosis import shift, slips
from bayescheck.validation.diagnosis.explanation import MOST_CONTRASTS, Explanation, attempt
from bayescheck.validation.results.wording import listed, worst_element
from bayescheck.validation.tolerances import FLOOR

_SPLITS = 8  # of a variable into random halves, to see whether its elements interact
_CLEARLY = 10  # times what rounding can explain
_MOST_PAIRED = 16  # variables; the test of independence evaluates the claim for each pair


def joint(found: Explanation, message: str) -> None:
    """`message` is the witness's, and stands if nothing more precise is found."""
    law = found.inquiry.claim.laws[DISTRIBUTION]
    claim, implied = found.claim_slice(law), found.reference.closed_form
    # A joint fit is costly, and is of use only beside an exact posterior.
    claimed = attempt(fitted, claim) if found.implied else None
    if claimed and not _has_fixed_bounds(claimed, claim):
        claimed = None
    residual = slips.Residual(found.model, claim)
    if claimed and implied and not law.changes:
        _compare_forms(found, claimed, implied)
        if not found.faults:  # the fit has missed the slip, so its marginals are not the claim's
            claimed = None
    if not found.faults:
        _compare_residual(found, residual, law, message)
    found.causes += residual.changes_of_variable()
    if np.isfinite(claim.origin_logp) and (parts := _wrongly_independent(found, claim)):
        found.causes.append(f"{parts} taken to be independent when they are not")

    if len(law.names) == 1 and not isinstance(law.source, dict) and found.density.deterministics:
        others = listed([*found.density.deterministics])
        found.notes.append(f"The claim is read as one about {law.names[0]}, and not {others}.")

    marginals = claimed.marginals if claimed else law.marginals
    if found.implied and len(marginals) == len(law.names):
        found.note_shift(shift.between_marginals(marginals, found.implied))
    else:
        found.note_shift(shift.by_reweighting(found.inquiry, law, found.implied))


def marginal(found: Explanation, law: Law) -> None:
    if not found.implied:
        return
    (name,), before = law.names, len(found.faults)
    mine, true = law.marginals[name], found.implied[name]
    if hasattr(true, "parameters") and not found.density.is_tied(name):
        claim = found.claim_slice(law)
        model = replace(claim, logp=lambda point: totals(true.logpdf(point[name]), point))
        fit, changed = _conditionals(name, law, claim, model)
        where = f"for the marginal of {_as_claimed(name, law)}, "
        _compare_conditionals(found, name, fit, changed if law.changes else true, where)
        found.note_implied(Factor(true, ({name: found.density.shapes[name]},)))
    if len(found.faults) == before and law.changes:
        found.faults.append(_wrong_quantile(law.changes[0], mine, true))
    elif len(found.faults) == before:
        found.faults.append(_wrong_moment(name, mine, true))
    if isinstance(true, StudentT):
        ratio = centre_and_spread(mine, True)[1] / centre_and_spread(true, True)[1]
        found.causes += slips.explaining(ratio * true.scale, true.scale, slips.in_t_scale(true))
    found.note_shift(shift.between_marginals({name: mine}, found.implied))


def _wrong_moment(name: str, mine: Marginal, true: Marginal) -> str:
    words, claimed, implied = shift.comparable_moments(mine, true)
    gaps = [abs(a - b) for a, b in zip(claimed, implied, strict=True)]
    i = int(np.max(gaps[1]) > np.max(gaps[0]))
    if np.max(gaps[i] / implied[1]) > FLOOR:
        return worst_element(name, claimed[i], implied[i], gaps[i], f"the {words[i]} of ")
    return f"the marginal of {name} has the wrong shape"


def _wrong_quantile(change: Change, mine: Marginal, true: Marginal) -> str:
    """Of a Deterministic. Unlike moments, they carry over from its free variable."""
    levels = {q: 0.5 + change.sign * (q - 0.5) for q in (0.025, 0.5, 0.975)}
    q = max(levels, key=lambda q: np.max(abs(mine.cdf(true.ppf(levels[q])) - levels[q])))
    a, b = (change.forward(side.ppf(levels[q])) for side in (mine, true))
    return worst_element(change.name, a, b, abs(a - b), f"the {q:.1%} quantile of ")


def _compare_residual(found: Explanation, residual: slips.Residual, law: Law, message: str) -> None:
    """With no joint family for both sides, look at one variable at a time."""
    claim, shapes, names = residual.claim, found.density.shapes, residual.variables
    model = replace(found.model, origin=claim.origin)
    pairs = {name: _conditionals(name, law, claim, model) for name in names[:MOST_CONTRASTS]}
    # Gaussians go first, as a slip in their sd distorts the variance's conditional too.
    for name in sorted(pairs, key=lambda name: type(pairs[name][0]) is not Normal):
        if not found.faults:
            rest = points.describe({n: x for n, x in claim.point.items() if n != name})
            mine, true = pairs[name]
            where = f"for {_as_claimed(name, law)} given {rest}, " if rest else ""
            _compare_conditionals(found, name, mine, true, where)
    if len(names) == 1 and (term := residual.extra_term(names[0])):
        found.faults.append(f"the claim's log density has an extra term, {term}")
    if not found.faults:
        found.faults.append(message)
    if names and len(shapes) > 1:
        found.notes.append(f"The error changes with {listed(names)}.")
    found.notes += [f"The claim about {c.name} is read as one about {c.free}." for c in law.changes]
    if implied := found.reference.closed_form:
        found.note_implied(*implied.factors[:3])


def _wrongly_independent(found: Explanation, claim: LogDensitySlice) -> str | None:
    """What the claim keeps apart and the model does not: variables, or one's elements."""
    shapes, rng = found.density.shapes, found.reference.rng("dependence")
    if len(shapes) > _MOST_PAIRED:
        return None
    if np.isfinite(claim.at(claim.other[None])) and len(groups(claim)) > len(groups(found.model)):
        return "variables"
    for name in shapes:
        columns = claim.columns([name])
        if len(columns) > 1 and not found.density.is_tied(name):
            halves = [np.array_split(rng.permutation(columns), 2) for _ in range(_SPLITS)]
            mine, true = (_interaction(side, halves) for side in (claim, found.model))
            if mine < 1 and _CLEARLY < true < np.inf:
                return f"the elements of {name}"
    return None


def _interaction(target: LogDensitySlice, halves: list[list[Columns]]) -> float:
    """The most that moving both halves differs from moving each, in units of rounding."""
    moves = [[a, b, np.concatenate([a, b])] for a, b in halves]
    x = [target.moved(columns, target.other[columns]).origin for row in moves for columns in row]
    change = target.at(np.array(x)).reshape(-1, 3) - target.origin_logp
    return np.max(abs(change @ [1, 1, -1])) / (100 * target.noise_at(change).max())


def _has_fixed_bounds(fit: ClosedForm, target: LogDensitySlice) -> bool:
    """Whether a fit's bounds stay put as the other elements move. A cut on a sum fails this."""
    bounded = (Truncated, Pareto, PowerLaw)
    names = [name for f in fit.factors if isinstance(f.law, bounded) for name in f.names]
    if not names:
        return True
    columns, elsewhere = target.columns(names), replace(target, origin=target.other)
    return np.allclose(support(target, columns), support(elsewhere, columns), rtol=1e-9, atol=0)


def _compare_forms(found: Explanation, claimed: ClosedForm, implied: ClosedForm) -> None:
    mine = {(factor.names, factor.family): factor for factor in claimed.factors}
    explanations = []
    for true in implied.factors:
        before = len(found.faults)
        if factor := mine.get((true.names, true.family)):
            where = f"for {', '.join(true.names)}, " if len(implied.factors) > 1 else ""
            prior = found.prior.get(true.names)
            explanations += _compare_parameters(found, factor, true, where, prior)
        else:
            explanations.append(("family", []))
            rivals = [f for f in claimed.factors if set(f.names) & set(true.names)]
            found.faults.append(
                f"the claim about {', '.join(true.names)} is "
                f"{' × '.join(f.family for f in rivals)}, the model implies {true.family}"
            )
        if len(found.faults) > before and len(found.notes) < MOST_CONTRASTS:
            found.note_implied(true)
    found.causes += slips.common(explanations)


def _compare_parameters(
    found: Explanation, claimed: Factor, implied: Factor, where: str, prior: Factor | None = None
) -> list[tuple[str, list[str]]]:
    """Notes each wrong parameter, and returns it with the slips that would explain it."""
    before = prior.parameters if prior and prior.family == implied.family else {}
    faults, explanations = wrong_parameters(claimed, implied, before, found.observations)
    found.faults += [*(where + fault for fault in faults[:1]), *faults[1:]]
    return explanations


def wrong_parameters(
    claimed: Factor, implied: Factor, prior: slips.Parameters, observations: int
) -> tuple[list[str], list[tuple[str, list[str]]]]:
    """Each in words; and each one's key, with the slips that would explain it."""
    mine, true, faults, explanations = claimed.parameters, implied.parameters, [], []
    errors = {key: relative_error(key, mine[key], implied) for key in true}
    least = max(3e-10, 1e-5 * max(np.nan_to_num(e, posinf=1).max() for e in errors.values()))
    for key, error in errors.items():
        if count := np.sum(error > least):
            others = f" ({count} elements differ)" if count > 1 else ""
            faults.append(worst_element(key, mine[key], true[key], error) + others)
            suspects = slips.in_parameter(key, mine, true, prior, observations)
            explanations.append((key, slips.explaining(mine[key], true[key], suspects)))
    return faults, explanations


def _compare_conditionals(found: Explanation, name: str, mine: Any, true: Any, where: str) -> None:
    """`mine` is the claim's law of `name` and `true` the model's. Either may be None."""
    if mine and type(mine) is type(true):
        slots = ({name: found.density.shapes[name]},)
        explanations = _compare_parameters(found, Factor(mine, slots), Factor(true, slots), where)
        found.causes += slips.common(explanations)


def _as_claimed(name: str, law: Law) -> str:
    """The name of the Deterministic that the claim has in this variable's place, if any."""
    return next((change.name for change in law.changes if change.free == name), name)


def _conditionals(name: str, law: Law, *targets: LogDensitySlice) -> list[Any]:
    """On each slice, the law given the rest of `name`, or of its claimed Deterministic."""
    change = next((change for change in law.changes if change.free == name), None)
    return [attempt(conditional, _changed(s, change) if change else s, name) for s in targets]


def _changed(target: LogDensitySlice, change: Change) -> LogDensitySlice:
    """The same density, with the Deterministic's values in its free variable's place."""
    lower, upper = change.range

    def logp(point: Point) -> Floats:
        y = point[change.free]
        x = change.backward(y)
        jacobian = np.where((lower <= y) & (y <= upper), -change.log_slope(x), -np.inf)
        return target.logp(point | {change.free: x}) + totals(jacobian, point)

    point = points.unflatten(np.vstack([target.origin, target.nearby]), target.density.shapes)
    point[change.free] = change.forward(point[change.free])
    rows = points.flatten(point, target.density.shapes)
    return LogDensitySlice(target.density, logp, rows[0], rows[1:])


def relative_error(key: str, claimed: Any, implied: Factor) -> Floats:
    """In units of the parameter itself; for a location, of the law's spread."""
    value = implied.parameters[key]
    unit = abs(value)
    if key in ("mu", "lower", "upper", "minimum"):
        spread = centre_and_spread(implied.parts[0], robust=True)[1]
        unit = spread if key == "mu" else np.maximum(np.nan_to_num(unit, posinf=0), spread)
    elif key == "p":
        unit = 1.0
    elif slips.is_matrix(key, implied.parameters):
        unit = matrix_units(value)
    gap = np.where(claimed == value, 0, abs(claimed - value))
    return np.maximum(gap - 16 * np.nan_to_num(np.spacing(abs(value))), 0) / np.fmax(unit, 1e-300)
