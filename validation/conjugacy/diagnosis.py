"""Where the slip in a wrong claim is, and how much it matters."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayescheck.analytic.distributions import Normal, StudentT
from bayescheck.analytic.posterior import Point, Posterior
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, NotConjugate, NoUniqueMode
from bayescheck.validation import points
from bayescheck.validation.claims import DISTRIBUTION, EVIDENCE, MODE, NORMALISATION, Law
from bayescheck.validation.conjugacy import shift, slips
from bayescheck.validation.conjugacy.derivation import ClosedForm, fitted, formula
from bayescheck.validation.conjugacy.factor import Factor
from bayescheck.validation.conjugacy.fitting import conditional, groups
from bayescheck.validation.conjugacy.surface import Surface
from bayescheck.validation.conjugacy.wording import contrast, listed, worst_element
from bayescheck.validation.inquiry import AFFORDABLE, Inquiry

_MOST_CONTRASTS = 6


@dataclass(frozen=True)
class Diagnosis:
    """`messages` opens with the slip in a line. `implied` is the model's posterior, if known.

    `shift` is the most that the slip moves a mean, an sd or a mode, in posterior sds, or NaN.
    """

    messages: list[str]
    implied: Posterior | None
    shift: float


def diagnose(inquiry: Inquiry, failed_parts: Mapping[str, str], integral: Any = None) -> Diagnosis:
    """Explain the parts of a claim that were rejected, each given with its witness's words.

    `integral` is the posterior by quadrature, if a witness has worked it out already.
    """
    inquest, claim = _Inquest(inquiry, integral), inquiry.claim
    if DISTRIBUTION in failed_parts:
        inquest.distribution(claim.laws[DISTRIBUTION], failed_parts[DISTRIBUTION])
    elif NORMALISATION in failed_parts:
        return Diagnosis([], inquest.implied, 0.0)  # the witness has said all there is to say
    for name in inquiry.density.shapes:
        if (part := f"marginal of {name}") in failed_parts and inquest.implied:
            inquest.marginal(name, claim.laws[part])
        if f"mean of {name}" in failed_parts and inquest.implied:
            inquest.summary("mean", {name: claim.mean[name]}, {name: inquest.implied[name].mean()})
    if MODE in failed_parts and claim.mode:
        inquest.mode()
    if EVIDENCE in failed_parts and claim.log_evidence is not None:
        inquest.evidence(claim.log_evidence)
    return Diagnosis(inquest.messages(), inquest.implied, max(inquest.shifts, default=np.nan))


class _Inquest:
    """What has been found so far: `faults` say what is wrong, `causes` why, `notes` how badly."""

    def __init__(self, inquiry: Inquiry, integral: Any) -> None:
        self.inquiry, self.density, self.integral = inquiry, inquiry.density, integral
        self.model = Surface.around(self.density, inquiry.peaks[0], self.density.logp)
        self.observations = sum(
            x.size for name, x in self.density.data.items() if name not in self.density.given
        )
        self.faults: list[str] = []
        self.causes: list[str] = []
        self.notes: list[str] = []
        self.shifts: list[float] = []

    def messages(self) -> list[str]:
        if not self.faults:
            return []
        first, *more = self.faults[:_MOST_CONTRASTS]
        causes = [f"It looks like {', or '.join(dict.fromkeys(self.causes))}."] * bool(self.causes)
        return [first, *(f"Also, {fault}." for fault in more), *causes, *self.notes]

    @cached_property
    def implied(self) -> Any:
        from bayescheck.validation.quadrature import cost

        # Nobody expects a report to take long to print, as an integral in three dimensions can.
        cheap = self.density.dimension < 3 and cost(self.density) < AFFORDABLE / 10
        known = self.inquiry.closed_form or self.integral
        return known or (self.inquiry.integral if cheap else None)

    @cached_property
    def prior(self) -> dict[tuple[str, ...], Factor]:
        """The prior's factors, by the same regression, if it is in a known family."""
        found = _attempt(fitted, replace(self.model, logp=self._log_prior))
        return {factor.names: factor for factor in found.factors} if found else {}

    def _log_prior(self, point: Point) -> Floats:
        terms = self.density.terms(point)
        return np.sum([terms[name] for name in self.density.shapes], axis=0)

    # The joint distribution

    def distribution(self, law: Law, testimony: str) -> None:
        claim, implied = self._surface(law), self.inquiry.closed_form
        claimed = _attempt(fitted, claim)
        residual = slips.Residual(self.model, claim)
        if claimed and implied:
            self._compare_forms(claimed, implied)
        if not self.faults:
            self._compare_residual(residual, implied, testimony)
        self.causes += residual.changes_of_variable()
        if np.isfinite(claim.height) and len(groups(claim)) > len(groups(self.model)):
            self.causes.append("variables taken to be independent when they are not")

        marginals = claimed.marginals if claimed else law.marginals
        if self.implied and len(marginals) == len(law.names):
            self._note(shift.between_marginals(marginals, self.implied))
        else:
            self._note(shift.by_reweighting(self.inquiry, law, self.implied))

    def _surface(self, law: Law) -> Surface:
        """The claim's log density, around the model's peak if the claim allows that point."""

        def on_the_prior(point: Point) -> Floats:  # a formula need not guard its own domain
            return np.where(self._log_prior(point) > -np.inf, law.logpdf(point), -np.inf)

        surface = replace(self.model, logp=on_the_prior if law.is_function else law.logpdf)
        if np.isfinite(surface.height):
            return surface
        draws = law.sample(points.count(self.inquiry.bulk), self.inquiry.rng("diagnosis"))
        x = points.flatten(self.inquiry.bulk | (draws or {}), self.density.shapes)
        x = x[np.argsort(-surface.at(x))]
        return replace(surface, origin=x[0], nearby=x[:0:-1])

    def _compare_forms(self, claimed: ClosedForm, implied: ClosedForm) -> None:
        mine = {(factor.names, factor.family): factor for factor in claimed.factors}
        for true in implied.factors:
            before = len(self.faults)
            if factor := mine.get((true.names, true.family)):
                where = f"for {', '.join(true.names)}, " * (len(implied.factors) > 1)
                self._compare_parameters(factor, true, where, self.prior.get(true.names))
            else:
                rivals = [f for f in claimed.factors if set(f.names) & set(true.names)]
                self.faults.append(
                    f"the claim about {', '.join(true.names)} is "
                    f"{' × '.join(f.family for f in rivals)}, the model implies {true.family}"
                )
            if len(self.faults) > before and len(self.notes) < _MOST_CONTRASTS:
                self.notes.append(f"The model implies {formula(true, 6)}.")

    def _compare_parameters(
        self, claimed: Factor, implied: Factor, where: str, prior: Factor | None = None
    ) -> None:
        mine, true = claimed.parameters, implied.parameters
        errors = {key: _relative_error(key, mine[key], implied) for key in true}
        least = max(3e-10, 1e-5 * max(np.nan_to_num(e, posinf=1).max() for e in errors.values()))
        before = prior.parameters if prior and prior.family == implied.family else {}
        for key, error in errors.items():
            if not (count := np.sum(error > least)):
                continue
            others = f" ({count} elements differ)" * int(count > 1)
            self.faults.append(worst_element(key, mine[key], true[key], error, where) + others)
            where = ""
            suspects = slips.in_parameter(key, true, before.get(key), self.observations)
            self.causes += slips.explaining(mine[key], true[key], suspects)

    def _compare_residual(
        self, residual: slips.Residual, implied: ClosedForm | None, testimony: str
    ) -> None:
        """With no joint family for both sides, look at one variable at a time."""
        claim, shapes, names = residual.claim, self.density.shapes, residual.variables()
        model = replace(self.model, origin=claim.origin)
        held = points.take(points.unflatten(claim.origin[None], shapes), 0)
        pairs = {
            name: [_attempt(conditional, surface, name) for surface in (claim, model)]
            for name in names[:_MOST_CONTRASTS]
        }
        # A slip in a Gaussian's sd shows in the variance's conditional too, but only as an echo.
        for name, pair in sorted(pairs.items(), key=lambda item: type(item[1][0]) is not Normal):
            if pair[0] and type(pair[0]) is type(pair[1]) and not self.faults:
                rest = points.describe({n: value for n, value in held.items() if n != name})
                where = f"for {name} given {rest}, " if rest else ""
                mine, true = (Factor(law, ({name: shapes[name]},)) for law in pair)
                self._compare_parameters(mine, true, where)
        if len(names) == 1 and (term := residual.extra_term(names[0])):
            self.faults.append(f"the claim's log density has an extra term, {term}")
        if not self.faults:
            self.faults.append(testimony)
        if names and len(shapes) > 1:
            self.notes.append(f"The error changes with {listed(names)}.")
        if implied:
            self.notes += [f"The model implies {formula(f, 6)}." for f in implied.factors[:3]]

    def _note(self, found: shift.Shift | None) -> None:
        if found:
            self.shifts.append(found.size)
            self.notes.append(found.message)

    # Claims about part of it

    def marginal(self, name: str, law: Law) -> None:
        if name not in law.marginals:
            return
        mine, true, before = law.marginals[name], self.implied[name], len(self.faults)
        slot, where = ({name: self.density.shapes[name]},), f"for the marginal of {name}, "
        robust = shift.lacks_moments(mine, true)
        if hasattr(true, "parameters") and not self.model.is_tied(name):
            claimed, implied = _attempt(conditional, self._surface(law), name), Factor(true, slot)
            if type(claimed) is type(true):
                self._compare_parameters(Factor(claimed, slot), implied, where)
            self.notes.append(f"The model implies {formula(implied, 6)}.")
        if len(self.faults) == before:
            pairs = zip(*(shift.centre_and_spread(m, robust) for m in (mine, true)), strict=True)
            rows = zip(("median", "spread") if robust else ("mean", "sd"), pairs, strict=True)
            word, (a, b) = max(rows, key=lambda row: np.max(abs(row[1][0] - row[1][1])))
            differs = np.max(abs(a - b) / shift.centre_and_spread(true, robust)[1]) > 1e-7
            fault = worst_element(name, a, b, abs(a - b), f"the {word} of ")
            self.faults.append(fault if differs else f"the marginal of {name} has the wrong shape")
        if isinstance(true, StudentT):
            ratio = shift.centre_and_spread(mine, True)[1] / shift.centre_and_spread(true, True)[1]
            self.causes += slips.explaining(ratio * true.scale, true.scale, slips.in_t_scale(true))
        self._note(shift.between_marginals({name: mine}, self.implied))

    def mode(self) -> None:
        claimed = self.inquiry.claim.mode
        with suppress(NoUniqueMode):
            if self.implied:
                self.summary("mode", claimed, self.implied.joint_mode())
            elif self._is_the_peak(claimed):
                self.faults.append("the claimed mode is the peak on the unconstrained scale")
                self.causes.append("a Jacobian left in")

    def _is_the_peak(self, claimed: Point) -> bool:
        columns = self.model.columns([*claimed])
        gaps = np.hstack([*map(np.ravel, claimed.values())]) - self.model.origin[columns]
        return bool(np.max(abs(gaps) / self.model.scale[columns]) < 1e-3)

    def summary(self, what: str, claimed: Point, implied: Point) -> None:
        def spread(name: str) -> Floats:
            law = self.implied[name]
            return shift.centre_and_spread(law, shift.lacks_moments(law))[1]

        sds = {name: spread(name) for name in claimed}
        errors = {n: np.nan_to_num(abs(claimed[n] - implied[n]) / sds[n]) for n in claimed}
        name = max(errors, key=lambda name: errors[name].max())
        prefix = f"the {what} of "
        self.faults.append(worst_element(name, claimed[name], implied[name], errors[name], prefix))

        peak = points.take(points.unflatten(self.model.origin[None], self.density.shapes), 0)
        suspects = slips.in_summary(what, [name], self.implied, peak)
        self.causes += slips.explaining(np.ravel(claimed[name]), np.ravel(implied[name]), suspects)
        if (size := float(errors[name].max())) < 1e300:
            self._note(
                shift.Shift(size, f"The {what} is off by {shift.brief(size)} posterior sds.")
            )

    def evidence(self, claimed: float) -> None:
        joint, form = self.inquiry.claim.joint, self.inquiry.closed_form
        if self.implied:
            exact = self.implied.log_evidence
        elif joint and not self.faults:
            exact = self.model.height - replace(self.model, logp=joint.logpdf).height
        else:
            return
        self.faults.append(contrast("the log evidence", claimed, exact))
        posterior, prior = None, None
        if form and len(form.factors) == len(self.prior) == 1:
            posterior, prior = (f.law for f in (*form.factors, *self.prior.values()))
        suspects = slips.in_evidence(exact, posterior, prior, self.observations)
        self.causes += slips.explaining(claimed, exact, suspects)
        gap = abs(claimed - exact)
        size = f"{shift.brief(100 * np.expm1(gap))}%" if gap < 0.5 else f"a factor of e^{gap:.4g}"
        self.notes.append(
            f"A constant dropped or added leaves the posterior alone, but this one puts Bayes "
            f"factors out by {size}."
        )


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
        spread = shift.centre_and_spread(implied.parts[0], robust=True)[1]
        unit = spread if key == "mu" else np.maximum(np.nan_to_num(unit, posinf=0), spread)
    elif key == "p":
        unit = 1.0
    elif slips.is_matrix(key, implied.parameters):
        unit = np.sqrt(np.outer(np.diag(value), np.diag(value)))
    gap = np.where(claimed == value, 0, abs(claimed - value))
    return np.maximum(gap - 16 * np.nan_to_num(np.spacing(abs(value))), 0) / np.fmax(unit, 1e-300)
