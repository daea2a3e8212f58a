"""The functions in a claim: what they take, and how they are called."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import OUT_OF_RANGE, UserFunction, batch_or_loop, summary
from bayescheck.validation import points
from bayescheck.validation.claims.deterministics import Variables
from bayescheck.validation.claims.distribution import totals
from bayescheck.validation.model.distribution import is_symbolic

_ROLE = "the claim's function"
_MOST_FAILURES = 32  # with no success, after which a function is taken to fail everywhere


class NoAnswer(InputError):
    """A function in a claim failed at every point that was tried."""


@dataclass(frozen=True)
class Unnormalised:
    """A log-density function that is claimed only up to a constant."""

    function: Callable[..., Any]


def unnormalised(log_density: Callable[..., Any]) -> Unnormalised:
    """Mark the function `log_density` as right only up to a constant. It works as a decorator.

    >>> model = models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2))
    >>> claim = bc.unnormalised(lambda p: 8 * np.log(p) + 2 * np.log(1 - p))
    >>> bc.check(model, claim, witnesses=["density"]).verdict
    'agrees'
    """
    return Unnormalised(log_density)


def is_function(claim: Any) -> bool:
    return isinstance(claim, Unnormalised) or (callable(claim) and not hasattr(claim, "rvs"))


def of_variables(
    variables: Variables, function: Callable[..., Any], but: Collection[str] = ()
) -> UserFunction:
    """A function whose arguments name Deterministics, or any free variables `but` those."""
    free = [name for name in variables.density.shapes if name not in but]
    return UserFunction(function, _ROLE, free, if_required=variables.density.deterministics)


class ClaimFunction:
    """The function in `claim`, on batches of points. It takes the values of `names`.

    A method such as `stats.beta(9, 3).logpdf` takes the one variable that the claim is `about`.
    """

    def __init__(self, variables: Variables, claim: Any, about: tuple[str, ...]) -> None:
        function = claim.function if isinstance(claim, Unnormalised) else claim
        lone = len(variables.density.shapes) == 1
        method = inspect.ismethod(function) and (lone or function.__name__ in ("logpdf", "logpmf"))
        if method and len(about) == 1:
            self.function = UserFunction(function, _ROLE, leading=about)
        else:
            self.function = of_variables(variables, function)
        self.names, self._variables = self.function.names, variables
        self._failures, self._has_answered = 0, False

    def at_each[T](self, point: Point, read: Callable[[Any, int], T]) -> list[T | None]:
        """`read(answer, row)` for each of the points, or None where the point is out of range."""
        values = self._variables.values(self.names, point)
        results: list[T | None] = []
        for row in range(points.count(point)):
            given = {name: value[row].copy() for name, value in values.items()}
            try:
                results.append(read(self.function(given), row))
                self._has_answered = True
            except OUT_OF_RANGE as error:
                results.append(None)
                self._failures += 1
                last = error, given
        if self._failures >= _MOST_FAILURES and not self._has_answered:
            raise _no_answer(*last) from last[0]
        return results

    def at_once(self, point: Point, axes: int = 0) -> Any:
        """The answer to a whole batch, which may be nonsense. Scalars get `axes` more axes."""
        values = self._variables.values(self.names, point)
        spread = (..., *[None] * axes)
        return self.function.tentatively(
            {name: np.copy(x[spread] if x.ndim == 1 else x) for name, x in values.items()}
        )

    def log_density(self, point: Point) -> Floats:
        def singly(batch: Point) -> Floats:
            return np.array(self.at_each(batch, lambda answer, _: _total(answer)), float)

        return batch_or_loop(lambda batch: totals(self.at_once(batch), batch), singly, point)


def _total(answer: Any) -> float:
    if is_symbolic(answer) or np.asarray(answer).dtype.kind not in "iuf":
        raise InputError(
            f"the claim's function returned {answer!r}, not a log density in numbers; "
            "a factor that returns a distribution must not take its own variable"
        )
    return float(np.sum(answer))


def _no_answer(error: Exception, given: Point) -> NoAnswer:
    if isinstance(error, InputError):
        return NoAnswer(f"{error} (at {points.describe(given)}, as at every point tried)")
    shapes = ", ".join(f"{name} with shape {np.shape(value)}" for name, value in given.items())
    return NoAnswer(
        f"{_ROLE} fails on {shapes} at every point tried. "
        f"At {points.describe(given)} it raised {summary(error)}"
    )
