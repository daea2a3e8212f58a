"""What a diagnosis has found so far, and the facts about the model that its steps share."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bayescheck.analytic.distributions.factor import Factor
from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, NotConjugate
from bayescheck.validation import costs, points
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.conjugacy.closed_form import fitted, formula
from bayescheck.validation.conjugacy.slice import LogDensitySlice
from bayescheck.validation.diagnosis.shift import Shift
from bayescheck.validation.quadrature.integrate import MOST_INTEGRATED, cost
from bayescheck.validation.reference.integral import Integral
from bayescheck.validation.witnesses.witness import Inquiry

MOST_CONTRASTS = 6
_SLIGHT = 0.02  # in sds or nats: about what the last digit of a book's table moves


class Explanation:
    """`faults` say what is wrong, `causes` why, and `notes` and `shift` how badly."""

    def __init__(self, inquiry: Inquiry, integral: Integral | None) -> None:
        self.inquiry, self.density, self.integral = inquiry, inquiry.density, integral
        self.reference = inquiry.reference
        self.observations = sum(
            x.size for name, x in self.density.data.items() if name not in self.density.given
        )
        self.faults: list[str] = []
        self.causes: list[str] = []
        self.notes: list[str] = []
        self.shift = self.evidence_gap = np.nan

    @cached_property
    def model(self) -> LogDensitySlice:
        return LogDensitySlice.around(self.density, self.reference.modes[0], self.density.logp)

    @cached_property
    def implied(self) -> Any:
        """The exact posterior, if it is known or cheap: a report must not take long to print."""
        cheap = self.density.dimension < MOST_INTEGRATED and cost(self.density) < costs.WITNESS / 10
        with suppress(Exception):  # The verdict stands without it.
            known = self.reference.closed_form or self.integral
            return known or (self.reference.integral if cheap else None)
        return self.integral

    @cached_property
    def prior(self) -> dict[tuple[str, ...], Factor]:
        """The prior's factors, by the same regression, if it is in a known family."""
        found = attempt(fitted, replace(self.model, logp=self.density.log_prior))
        return {factor.names: factor for factor in found.factors} if found else {}

    def claim_slice(self, law: Law) -> LogDensitySlice:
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

    def note_shift(self, shift: Shift | None) -> None:
        if shift:
            self.shift = float(np.fmax(self.shift, shift.size))
            self.notes.append(shift.message)

    def note_implied(self, *factors: Factor) -> None:
        self.notes += [f"The model implies {formula(factor, 6)}." for factor in factors]

    def messages(self) -> list[str]:
        if not self.faults:
            return []
        first, *more = self.faults[:MOST_CONTRASTS]
        messages = [first, *(f"Also, {fault}." for fault in more)]
        if self.causes:
            messages.append(f"It looks like {', or '.join(dict.fromkeys(self.causes))}.")
        slight = np.fmax(self.shift, self.evidence_gap) < _SLIGHT
        if slight and not (self.causes or self.inquiry.tolerance):
            return [*messages, *self.notes, "If your numbers are rounded, give a tolerance=."]
        return messages + self.notes


def attempt[T](fit: Callable[..., T], *arguments: Any) -> T | None:
    """The fit, or None if the density is in no known family."""
    try:
        return fit(*arguments)
    except (NotConjugate, ImproperPosterior):
        return None
