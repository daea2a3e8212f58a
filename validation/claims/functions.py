"""A claim as a log-density function of the variables."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bayescheck.validation.claims.batching import on_batches
from bayescheck.validation.claims.laws import Law, require_known
from bayescheck.validation.density import Density


@dataclass(frozen=True)
class Unnormalised:
    """A log-density function that is claimed only up to a constant."""

    function: Callable[..., Any]


def unnormalised(log_density: Callable[..., Any]) -> Unnormalised:
    """Mark a log-density function as right only up to a constant. It also works as a decorator."""
    return Unnormalised(log_density)


def is_function(claim: Any) -> bool:
    return isinstance(claim, Unnormalised) or (callable(claim) and not hasattr(claim, "rvs"))


def arguments(density: Density, function: Callable[..., Any]) -> tuple[str, ...]:
    parameters = inspect.signature(function).parameters.values()
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        return tuple(density.shapes)
    wanted = [p for p in parameters if p.kind is not p.VAR_POSITIONAL]
    names = tuple(p.name for p in wanted if p.default is p.empty or p.name in density.shapes)
    require_known(density, names, "the claim's function")
    return names


def of_function(density: Density, claim: Any) -> Law:
    function = claim.function if isinstance(claim, Unnormalised) else claim
    if inspect.ismethod(function) and len(density.shapes) == 1:  # such as stats.beta(9, 3).logpdf
        (name,), method = density.shapes, function
        function = lambda **values: method(values[name])  # noqa: E731
    names = arguments(density, function)
    up_to_constant = isinstance(claim, Unnormalised)
    return Law(names, claim, on_batches(function, names), up_to_constant=up_to_constant)
