"""One proposed move, and each factor of its Metropolis–Hastings ratio."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import UserFunction, copies
from bayescheck.validation import points
from bayescheck.validation.claims.claim import Claim
from bayescheck.validation.claims.distribution import Law
from bayescheck.validation.claims.functions import is_function
from bayescheck.validation.claims.parts import DISTRIBUTION
from bayescheck.validation.model.density import Density
from bayescheck.validation.steps.block import Indices
from bayescheck.validation.steps.conditional import Conditional
from bayescheck.validation.steps.step import Step


class BrokenMove(Exception):
    """No acceptance ratio could make the move valid. The message says why."""


@dataclass(frozen=True)
class Jump:
    """From the first of the two `ends`, which are points of the whole model, to the second.

    `values` holds the block at each end, and `extras` what else the user's ratio is given there.
    `terms` holds the target's at both ends, and `hastings` the log ratio of each proposal density.
    """

    ends: Point
    values: Point
    terms: Mapping[str, Floats]
    hastings: Mapping[str, float] = field(default_factory=dict)
    log_jacobian: float = 0
    error: float = 0  # of the Jacobian
    extras: Sequence[Mapping[str, Any]] = ({}, {})

    @property
    def log_target_ratio(self) -> float:
        before, after = np.sum([*self.terms.values()], axis=0)
        return float(np.fmax(after - before, -np.inf))

    @property
    def log_ratio(self) -> float:
        total = self.log_target_ratio + sum(self.hastings.values()) + self.log_jacobian
        return float(np.fmax(total, -np.inf))


class Move:
    """A move that draws the block's new value from the distribution that `proposal` gives."""

    extras: tuple[str, ...] = ()

    def __init__(self, step: Step, proposal: Any) -> None:
        written = proposal if is_function(proposal) else lambda: proposal
        self.step, self.proposal = step, step.function(written, "proposal", [*step.joint.shapes])

    def jump(self, target: Conditional, indices: Indices, rng: np.random.Generator) -> Jump:
        forward = self._law(target, target.at, indices)
        values = points.join([target.start, forward.sample(1, rng) or {}])
        values |= {name: values[name].astype(int) for name in target.discrete}
        ends = target.embedded(values)[0]
        terms = target.terms(values)
        if not target.logp(values)[1] > -np.inf:
            return Jump(ends, values, terms | {"": np.array([0, -np.inf])})
        backward = self._law(target, points.take(ends, [1]), indices)
        log_ratio = backward.logpdf(target.start) - forward.logpdf(points.take(values, [1]))
        return Jump(ends, values, terms, {"": float(np.fmax(log_ratio[0], -np.inf))})

    def _law(self, target: Conditional, point: Point, indices: Indices) -> Law:
        answer = self.step.as_claim(self.step.call(self.proposal, point, indices), indices)
        try:
            law = Claim.read(cast(Density, target), answer).laws.get(DISTRIBUTION)
        except InputError as error:
            raise InputError(f"in what proposal returns, {error}") from error
        if law is None or law.is_function:
            raise InputError("proposal must return a distribution, such as stats.norm(x, 0.5)")
        return law

    def function(self, function: Callable[..., Any], role: str, first: str) -> UserFunction:
        """It takes `first` by that name, or else as its first argument under any new name."""
        step, named = self.step, self.step.whole.model.named_vars
        arguments = [*inspect.signature(function).parameters] if callable(function) else []
        if clash := [n for n in (first, *self.extras) if n in arguments and n in named]:
            raise InputError(f"{role} takes {clash[0]}, which is also a variable: rename that one")
        known = (*named, *step.block.letters, *self.extras, first)
        is_renamed = arguments and first not in arguments and arguments[0] not in known
        leading = [first] if is_renamed else []
        extras = [name for name in dict.fromkeys((first, *self.extras)) if name not in leading]
        return step.function(function, role, [*step.joint.shapes], leading, extras)

    def as_given(self, values: Point, row: int) -> Any:
        """The block as a user's function gets it: a value, or for several variables a dict."""
        found = copies(points.take(values, row))
        return found if len(found) > 1 else next(iter(found.values()))
