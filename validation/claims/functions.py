"""The functions in a claim: what they take, and how they are called."""

import inspect
import logging
import threading
import warnings
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from traceback import extract_tb
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import aloud
from bayescheck.validation import points
from bayescheck.validation.claims.batching import OUT_OF_RANGE, batch_or_loop
from bayescheck.validation.claims.deterministics import Variables
from bayescheck.validation.claims.distribution import require_known, totals
from bayescheck.validation.model.density import Density

_PATIENCE = 32  # failures with no success, after which a function is taken to fail everywhere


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


def arguments(
    density: Density, function: Callable[..., Any], deterministics: Collection[str] = ()
) -> tuple[str, ...]:
    """The free variables, and those of `deterministics`, that `function` takes."""
    parameters = inspect.signature(function).parameters.values()
    wanted = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    names = tuple(p.name for p in wanted if p.default is p.empty or p.name in density.shapes)
    require_known(density, [n for n in names if n not in deterministics], "the claim's function")
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        return tuple(dict.fromkeys([*density.shapes, *names]))
    return names


class Function:
    """The function in `claim`, which takes the values of `names`.

    A method such as `stats.beta(9, 3).logpdf` takes the one variable that the claim is `about`.
    """

    def __init__(self, variables: Variables, claim: Any, about: tuple[str, ...]) -> None:
        function = claim.function if isinstance(claim, Unnormalised) else claim
        self._variables, self._function = variables, function
        self.names: tuple[str, ...]
        lone = len(variables.density.shapes) == 1
        method = inspect.ismethod(function) and (lone or function.__name__ in ("logpdf", "logpmf"))
        if method and len(about) == 1:
            self.names, self._function = about, lambda **values: function(*values.values())
        else:
            self.names = arguments(variables.density, function, variables.deterministics)
        self._failures, self._has_answered = 0, False
        self._heard: set[Hashable] = set()

    def at_each[T](self, point: Point, read: Callable[[Any, int], T]) -> list[T | None]:
        """`read(answer, row)` for each of the points, or None where the point is out of range."""
        values = self._variables.values(self.names, point)
        results: list[T | None] = []
        for row in range(points.count(point)):
            given = {name: value[row].copy() for name, value in values.items()}
            try:
                with _once_each(self._heard), aloud():
                    answer = self._function(**given)
                results.append(read(answer, row))
                self._has_answered = True
            except OUT_OF_RANGE as error:
                results.append(None)
                self._failures += 1
                last = error, given
        if self._failures >= _PATIENCE and not self._has_answered:
            raise _no_answer(*last) from last[0]
        return results

    def at_once(self, point: Point, axes: int = 0) -> Any:
        """The answer to a whole batch, which may be nonsense. Scalars get `axes` more axes."""
        values = self._variables.values(self.names, point)
        spread = (..., *[None] * axes)
        with _once_each(self._heard):
            return self._function(
                **{name: np.copy(x[spread] if x.ndim == 1 else x) for name, x in values.items()}
            )

    def log_density(self, point: Point) -> Floats:
        def singly(batch: Point) -> Floats:
            return np.array(self.at_each(batch, lambda answer, _: _total(answer)), float)

        return batch_or_loop(lambda batch: totals(self.at_once(batch), batch), singly, point)


def _total(answer: Any) -> float:
    if hasattr(answer, "owner") or np.asarray(answer).dtype.kind not in "iuf":
        raise InputError(
            f"the claim's function returned {answer!r}, not a log density in numbers; "
            "a factor that returns a distribution must not take its own variable"
        )
    return float(np.sum(answer))


def _no_answer(error: Exception, given: Point) -> NoAnswer:
    if isinstance(error, InputError):
        return NoAnswer(f"{error} (at {points.describe(given)}, as at every point tried)")
    shapes = ", ".join(f"{name} with shape {np.shape(value)}" for name, value in given.items())
    frames = extract_tb(error.__traceback__)[1:2]
    place = "".join(f" ({Path(frame.filename).name}, line {frame.lineno})" for frame in frames)
    return NoAnswer(
        f"the claim's function fails on {shapes} at every point tried. "
        f"At {points.describe(given)} it raised {type(error).__name__}: {error}{place}"
    )


@contextmanager
def _once_each(heard: set[Hashable]) -> Iterator[None]:
    """Let this thread warn or log from each line of code only once."""
    thread, show = threading.get_ident(), warnings.showwarning

    def is_new(*place: Hashable) -> bool:
        if threading.get_ident() != thread:
            return True
        new = place not in heard
        heard.add(place)
        return new

    def show_if_new(message: Any, category: Any, file: str, line: int, *rest: Any) -> None:
        if is_new(category, file, line):
            show(message, category, file, line, *rest)

    filters = {
        handler: lambda record, handler=handler: is_new(handler, record.pathname, record.lineno)
        for handler in filter(None, [*logging.root.handlers, logging.lastResort])
    }
    warnings.showwarning = show_if_new  # type: ignore[assignment]
    for handler, only_new in filters.items():
        handler.addFilter(only_new)
    try:
        yield
    finally:
        warnings.showwarning = show
        for handler, only_new in filters.items():
            handler.removeFilter(only_new)
