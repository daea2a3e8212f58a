"""Where the slip in a wrong claim is, and how much it matters.

The claim and the model are fitted by the same exponential families, jointly or one full conditional
at a time, and their parameters compared. `slips` then names the cause and `shift` gives the size.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayescheck.analytic.distributions import Normal, Pareto, PowerLaw, StudentT
from bayescheck.analytic.distributions.factor import Factor
from bayescheck.analytic.distributions.numerical import centre_and_spread, sd_or_spread
from bayescheck.analytic.distributions.truncated import Truncated
from bayescheck.analytic.posterior import Marginal, Point, Posterior
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, NotConjugate, NoUniqueMode
from bayescheck.validation import costs, points
from bayescheck.validation.claims.distribution import Change, Law, totals
from bayescheck.validation.claims.parts import DISTRIBUTION, EVIDENCE, MODE, NORMALISATION, Part
from bayescheck.validation.conjugacy.closed_form import ClosedForm, fitted, formula
from bayescheck.validation.conjugacy.fitting import conditional, groups
from bayescheck.validation.conjugacy.slice import Columns, LogDensitySlice, support
from bayescheck.validation.diagnosis import shift, slips
from bayescheck.validation.quadrature.integrate import MOST_INTEGRATED, cost
from bayescheck.validation.quadrature.posterior import Integral
from bayescheck.validation.results.wording import brief, contrast, listed, worst_element
from bayescheck.validation.tolerances import FLOOR
from bayescheck.validation.witnesses.witness import Inquiry

_MOST_CONTRASTS = 6
_SPLITS = 8  # of a variable into random halves, to see whether its elements interact
_CLEARLY = 10  # times what rounding can explain
_MOST_PAIRED = 16  # variables; the test of independence evaluates the claim for each pair


@dataclass(frozen=True)
class Diagnosis:
    """`messages` opens with the slip in a line. `implied` is the model's posterior, if known.

    `shift` is the most that the slip moves a mean, an sd or a mode, in posterior sds, or NaN.
    """

    messages: list[str]
    implied: Posterior | None
    shift: float


def diagnose(
    inquiry: Inquiry, failed_parts: Mapping[Part, str], integral: Integral | None
) -> Diagnosis:
    """Explain the parts of a claim that were rejected, each given with its witness's words.

    `integral` is the posterior by quadrature, if a witness has worked it out already.
    """
    diagnoser, claim = _Diagnoser(inquiry, integral), inquiry.claim
    steps: list[Callable[[], None]] = []
    if DISTRIBUTION in failed_parts:
        steps.append(
            partial(diagnoser.distribution, claim.laws[DISTRIBUTION], failed_parts[DISTRIBUTION])
        )
    elif NORMALISATION in failed_parts:  # the witness has said all there is to say
        diagnoser.shifts.append(0.0)
        failed_parts = {}
    for part, law in claim.laws.items():
        if part in failed_parts and law is not claim.joint and law.marginals:
            steps.append(partial(diagnoser.marginal, law))
    steps += [partial(diagnoser.mean, n) for n in claim.mean if Part("mean", n) in failed_parts]
    if MODE in failed_parts and claim.mode:
        steps.append(diagnoser.mode)
    if EVIDENCE in failed_parts and claim.log_evidence is not None:
        steps.append(partial(diagnoser.evidence, claim.log_evidence))
    for step in steps:
        try:
            step()
        except Exception as error:  # The verdict stands without its explanation.
            diagnoser.notes.append(f"Part of the diagnosis failed, with {error!r}.")
    return Diagnosis(diagnoser.messages(), diagnoser.implied, max(diagnoser.shifts, default=np.nan))


class _Diagnoser:
    """What has been found so far: `faults` say what is wrong, `causes` why, `notes` how badly."""

    def __init__(self, inquiry: Inquiry, integral: Integral | None) -> None:
        self.inquiry, self.density, self.integral = inquiry, inquiry.density, integral
        self.reference, self.claim = inquiry.reference, inquiry.claim
        self.observations = sum(
            x.size for name, x in self.density.data.items() if name not in self.density.given
        )
        self.faults: list[str] = []
        self.causes: list[str] = []
        self.notes: list[str] = []
        self.shifts: list[float] = []

    @cached_property
    def model(self) -> LogDensitySlice:
        return LogDensitySlice.around(self.density, self.reference.modes[0], self.density.logp)

    def messages(self) -> list[str]:
        if not self.faults:
            return []
        first, *more = self.faults[:_MOST_CONTRASTS]
        messages = [first, *(f"Also, {fault}." for fault in more)]
        if self.causes:
            messages.append(f"It looks like {', or '.join(dict.fromkeys(self.causes))}.")
        return messages + self.notes

    @cached_property
    def implied(self) -> Any:
        # Nobody expects a report to take long to print, as an integral in three dimensions can.
        cheap = self.density.dimension < MOST_INTEGRATED and cost(self.density) < costs.WITNESS / 10
        with suppress(Exception):  # as in `diagnose`
            known = self.reference.closed_form or self.integral
            return known or (self.reference.integral if cheap else None)
        return self.integral

    @cached_property
    def prior(self) -> dict[tuple[str, ...], Factor]:
        """The prior's factors, by the same regression, if it is in a known family."""
        found = _attempt(fitted, replace(self.model, logp=self.density.log_prior))
        return {factor.names: factor for factor in found.factors} if found else {}

    # The joint distribution

    def distribution(self, law: Law, message: str) -> None:
        claim, implied = self._slice(law), self.reference.closed_form
        # A joint fit is costly, and is of use only beside an exact posterior.
        claimed = _attempt(fitted, claim) if self.implied else None
        if claimed and not _has_fixed_bounds(claimed, claim):
            claimed = None
        residual = slips.Residual(self.model, claim)
        if claimed and implied and not law.changes:
            self._compare_forms(claimed, implied)
            if not self.faults:  # the fit has missed the slip, so its marginals are not the claim's
                claimed = None
        if not self.faults:
            self._compare_residual(residual, law, message)
        self.causes += residual.changes_of_variable()
        if np.isfinite(claim.origin_logp) and (parts := self._wrongly_independent(claim)):
            self.causes.append(f"{parts} taken to be independent when they are not")

        marginals = claimed.marginals if claimed else law.marginals
        if self.implied and len(marginals) == len(law.names):
            self._note(shift.between_marginals(marginals, self.implied))
        else:
            self._note(shift.by_reweighting(self.inquiry, law, self.implied))

    def _wrongly_independent(self, claim: LogDensitySlice) -> str | None:
        """What the claim keeps apart and the model does not: variables, or one's elements."""
        shapes, rng = self.density.shapes, self.reference.rng("dependence")
        if len(shapes) > _MOST_PAIRED:
            return None
        if np.isfinite(claim.at(claim.other[None])) and len(groups(claim)) > len(
            groups(self.model)
        ):
            return "variables"
        for name in shapes:
            columns = claim.columns([name])
            if len(columns) > 1 and not self.density.is_tied(name):
                halves = [np.array_split(rng.permutation(columns), 2) for _ in range(_SPLITS)]
                mine, true = (_interaction(side, halves) for side in (claim, self.model))
                if mine < 1 and _CLEARLY < true < np.inf:
                    return f"the elements of {name}"
        return None

    def _slice(self, law: Law) -> LogDensitySlice:
        """The claim's log density, around the model's mode if the claim allows that point."""

        def on_the_prior(point: Point) -> Floats:  # a formula need not guard its own domain
            return np.where(self.density.log_prior(point) > -np.inf, law.logpdf(point), -np.inf)

        target = replace(self.model, logp=on_the_prior if law.is_function else law.logpdf)
        if np.isfinite(target.origin_logp):
            return target
        draws = law.sample(points.count(self.reference.typical), self.reference.rng("diagnosis"))
        x = points.flatten(self.reference.typical | (draws or {}), self.density.shapes)
        x = x[np.argsort(-target.at(x))]
        return replace(target, origin=x[0], nearby=x[:0:-1])

    def _compare_forms(self, claimed: ClosedForm, implied: ClosedForm) -> None:
        mine = {(factor.names, factor.family): factor for factor in claimed.factors}
        explanations = []
        for true in implied.factors:
            before = len(self.faults)
            if factor := mine.get((true.names, true.family)):
                where = f"for {', '.join(true.names)}, " if len(implied.factors) > 1 else ""
                prior = self.prior.get(true.names)
                explanations += self._compare_parameters(factor, true, where, prior)
            else:
                explanations.append(("family", []))
                rivals = [f for f in claimed.factors if set(f.names) & set(true.names)]
                self.faults.append(
                    f"the claim about {', '.join(true.names)} is "
                    f"{' × '.join(f.family for f in rivals)}, the model implies {true.family}"
                )
            if len(self.faults) > before and len(self.notes) < _MOST_CONTRASTS:
                self.notes.append(f"The model implies {formula(true, 6)}.")
        self.causes += slips.common(explanations)

    def _compare_parameters(
        self, claimed: Factor, implied: Factor, where: str, prior: Factor | None = None
    ) -> list[tuple[str, list[str]]]:
        """Notes each wrong parameter, and returns it with the slips that would explain it."""
        mine, true, explanations = claimed.parameters, implied.parameters, []
        errors = {key: _relative_error(key, mine[key], implied) for key in true}
        least = max(3e-10, 1e-5 * max(np.nan_to_num(e, posinf=1).max() for e in errors.values()))
        before = prior.parameters if prior and prior.family == implied.family else {}
        for key, error in errors.items():
            if not (count := np.sum(error > least)):
                continue
            others = f" ({count} elements differ)" if count > 1 else ""
            self.faults.append(worst_element(key, mine[key], true[key], error, where) + others)
            where = ""
            suspects = slips.in_parameter(key, mine, true, before, self.observations)
            explanations.append((key, slips.explaining(mine[key], true[key], suspects)))
        return explanations

    def _compare_conditionals(self, name: str, pair: Sequence[Any], law: Law, where: str) -> None:
        """`pair` is the claim's law of `name` and the model's, as `_conditionals` gives them."""
        if pair[0] and type(pair[0]) is type(pair[1]):
            slot = ({_as_claimed(name, law): self.density.shapes[name]},)
            mine, true = (Factor(side, slot) for side in pair)
            self.causes += slips.common(self._compare_parameters(mine, true, where))

    def _compare_residual(self, residual: slips.Residual, law: Law, message: str) -> None:
        """With no joint family for both sides, look at one variable at a time."""
        claim, shapes, names = residual.claim, self.density.shapes, residual.variables
        model = replace(self.model, origin=claim.origin)
        pairs = {name: _conditionals(name, law, claim, model) for name in names[:_MOST_CONTRASTS]}
        # A slip in a Gaussian's sd shows in the variance's conditional too, but only as an echo.
        for name, pair in sorted(pairs.items(), key=lambda item: type(item[1][0]) is not Normal):
            if not self.faults:
                rest = points.describe({n: x for n, x in claim.point.items() if n != name})
                said = _as_claimed(name, law)
                where = f"for {said} given {rest}, " if rest else ""
                self._compare_conditionals(name, pair, law, where)
        if len(names) == 1 and (term := residual.extra_term(names[0])):
            self.faults.append(f"the claim's log density has an extra term, {term}")
        if not self.faults:
            self.faults.append(message)
        if names and len(shapes) > 1:
            self.notes.append(f"The error changes with {listed(names)}.")
        self.notes += [
            f"The claim about {c.name} is read as one about {c.free}." for c in law.changes
        ]
        if implied := self.reference.closed_form:
            self.notes += [f"The model implies {formula(f, 6)}." for f in implied.factors[:3]]

    def _note(self, found: shift.Shift | None) -> None:
        if found:
            self.shifts.append(found.size)
            self.notes.append(found.message)

    # Claims about part of it

    def marginal(self, law: Law) -> None:
        if not self.implied:
            return
        (name,), before = law.names, len(self.faults)
        mine, true = law.marginals[name], self.implied[name]
        robust = shift.lacks_moments(mine, true)
        if hasattr(true, "parameters") and not self.model.density.is_tied(name):
            claim = self._slice(law)
            model = replace(claim, logp=lambda point: totals(true.logpdf(point[name]), point))
            pair = _conditionals(name, law, claim, model)
            where = f"for the marginal of {_as_claimed(name, law)}, "
            self._compare_conditionals(name, pair if law.changes else (pair[0], true), law, where)
            implied = Factor(true, ({name: self.density.shapes[name]},))
            self.notes.append(f"The model implies {formula(implied, 6)}.")
        if len(self.faults) == before and law.changes:
            self._compare_quantiles(law.changes[0], mine, true)
        if len(self.faults) == before:
            pairs = zip(*(centre_and_spread(m, robust) for m in (mine, true)), strict=True)
            rows = zip(("median", "spread") if robust else ("mean", "sd"), pairs, strict=True)
            word, (a, b) = max(rows, key=lambda row: np.max(abs(row[1][0] - row[1][1])))
            differs = np.max(abs(a - b) / centre_and_spread(true, robust)[1]) > FLOOR
            fault = worst_element(name, a, b, abs(a - b), f"the {word} of ")
            self.faults.append(fault if differs else f"the marginal of {name} has the wrong shape")
        if isinstance(true, StudentT):
            ratio = centre_and_spread(mine, True)[1] / centre_and_spread(true, True)[1]
            self.causes += slips.explaining(ratio * true.scale, true.scale, slips.in_t_scale(true))
        self._note(shift.between_marginals({name: mine}, self.implied))

    def _compare_quantiles(self, change: Change, mine: Marginal, true: Marginal) -> None:
        """Of a Deterministic. Unlike moments, they carry over from its free variable."""
        levels = {q: 0.5 + change.sign * (q - 0.5) for q in (0.025, 0.5, 0.975)}
        q = max(levels, key=lambda q: np.max(abs(mine.cdf(true.ppf(levels[q])) - levels[q])))
        a, b = (change.forward(side.ppf(levels[q])) for side in (mine, true))
        self.faults.append(
            worst_element(change.name, a, b, abs(a - b), f"the {q:.1%} quantile of ")
        )

    def mean(self, name: str) -> None:
        if self.implied:
            self.summary("mean", {name: self.claim.mean[name]}, {name: self.implied[name].mean()})

    def mode(self) -> None:
        claimed = self.claim.mode
        with suppress(NoUniqueMode):
            if self.implied:
                self.summary("mode", claimed, self.implied.joint_mode())
            elif self._is_unconstrained_mode(claimed):
                self.faults.append("the claimed mode is the mode on the unconstrained scale")
                self.causes.append("a Jacobian left in")

    @cached_property
    def unconstrained_mode(self) -> Point:
        """Its continuous variables; empty unless only a Jacobian sets it apart from the mode."""
        density, (mode, *others) = self.density, self.reference.modes
        around = mode.at(np.vstack([np.zeros(density.dimension), np.eye(density.dimension)]))
        if others or not np.ptp(density.log_jacobian(around, mode.state)):
            return {}
        return {n: x for n, x in self.model.point.items() if n not in density.discrete}

    def _is_unconstrained_mode(self, claimed: Point) -> bool:
        columns = self.model.columns([*claimed])
        gaps = np.hstack([*map(np.ravel, claimed.values())]) - self.model.origin[columns]
        is_near = np.max(abs(gaps) / self.model.scale[columns]) < 1e-3
        return bool(is_near and claimed.keys() & self.unconstrained_mode.keys())

    def summary(self, what: str, claimed: Point, implied: Point) -> None:
        sds = {name: sd_or_spread(self.implied[name]) for name in claimed}
        gaps = {n: np.where(np.isnan(implied[n]), np.inf, claimed[n] - implied[n]) for n in claimed}
        errors = {name: np.nan_to_num(abs(gaps[name]) / sds[name]) for name in claimed}
        name = max(errors, key=lambda name: errors[name].max())
        prefix = f"the {what} of "
        self.faults.append(worst_element(name, claimed[name], implied[name], errors[name], prefix))

        suspects = slips.in_summary(what, name, self.implied, self.unconstrained_mode)
        self.causes += slips.explaining(claimed[name], implied[name], suspects)
        if (size := float(errors[name].max())) < 1e300:
            self._note(shift.Shift(size, f"The {what} is off by {brief(size)} posterior sds."))

    def evidence(self, claimed: float) -> None:
        joint, form = self.claim.joint, self.reference.closed_form
        if self.implied:
            exact = self.implied.log_evidence
        elif joint and not self.faults:
            exact = self.model.origin_logp - replace(self.model, logp=joint.logpdf).origin_logp
        else:
            return
        self.faults.append(contrast("the log evidence", claimed, exact))
        posterior, prior = None, None
        if form and len(form.factors) == len(self.prior) == 1:
            posterior, prior = (f.law for f in (*form.factors, *self.prior.values()))
        suspects = slips.in_evidence(exact, posterior, prior, self.observations)
        self.causes += slips.explaining(claimed, exact, suspects)
        gap = abs(claimed - exact)
        size = f"{brief(100 * np.expm1(gap))}%" if gap < 0.5 else f"a factor of e^{gap:.4g}"
        self.notes.append(
            f"A constant dropped or added leaves the posterior alone, but this one puts Bayes "
            f"factors out by {size}."
        )


def _has_fixed_bounds(fit: ClosedForm, target: LogDensitySlice) -> bool:
    """Whether a fit's bounds stay put as the other elements move. A cut on a sum fails this."""
    bounded = (Truncated, Pareto, PowerLaw)
    names = [name for f in fit.factors if isinstance(f.law, bounded) for name in f.names]
    if not names:
        return True
    columns, elsewhere = target.columns(names), replace(target, origin=target.other)
    return np.allclose(support(target, columns), support(elsewhere, columns), rtol=1e-9, atol=0)


def _interaction(target: LogDensitySlice, halves: list[list[Columns]]) -> float:
    """The most that moving both halves differs from moving each, in units of rounding."""
    moves = [[a, b, np.concatenate([a, b])] for a, b in halves]
    x = [target.moved(columns, target.other[columns]).origin for row in moves for columns in row]
    change = target.at(np.array(x)).reshape(-1, 3) - target.origin_logp
    return np.max(abs(change @ [1, 1, -1])) / (100 * target.noise_at(change).max())


def _as_claimed(name: str, law: Law) -> str:
    return next((change.name for change in law.changes if change.free == name), name)


def _conditionals(name: str, law: Law, *targets: LogDensitySlice) -> list[Any]:
    """On each slice, the law given the rest of `name`, or of its claimed Deterministic."""
    change = next((change for change in law.changes if change.free == name), None)
    return [_attempt(conditional, _changed(s, change) if change else s, name) for s in targets]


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


def _attempt[T](fit: Callable[..., T], *arguments: Any) -> T | None:
    try:
        return fit(*arguments)
    except (NotConjugate, ImproperPosterior):
        return None


def _relative_error(key: str, claimed: Any, implied: Factor) -> Floats:
    """In units of the parameter itself; for a location, of the law's spread."""
    value = implied.parameters[key]
    unit = abs(value)
    if key in ("mu", "lower", "upper", "minimum"):
        spread = centre_and_spread(implied.parts[0], robust=True)[1]
        unit = spread if key == "mu" else np.maximum(np.nan_to_num(unit, posinf=0), spread)
    elif key == "p":
        unit = 1.0
    elif slips.is_matrix(key, implied.parameters):
        unit = np.sqrt(np.outer(np.diag(value), np.diag(value)))
    gap = np.where(claimed == value, 0, abs(claimed - value))
    return np.maximum(gap - 16 * np.nan_to_num(np.spacing(abs(value))), 0) / np.fmax(unit, 1e-300)
