"""Drawing the cases that a rule is tried on: hyperparameters, then data."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.distribution import support_point
from pytensor.graph import graph_replace

from bayescheck.inputs.arrays import finite
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import aloud
from bayescheck.validation.model import graphs
from bayescheck.validation.model.program import Program
from bayescheck.validation.model.variables import is_improper

DATA = "data"
_ADVICE = "pass data=, a function of n and rng that makes a data set"

type Values = dict[str, Any]


def call(function: Callable[..., Any], *leading: Any, **available: Any) -> Any:
    """`function`, given those of the `available` names that it asks for."""
    parameters = inspect.signature(function).parameters
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        wanted = list(parameters)[len(leading) :]
        available = {name: value for name, value in available.items() if name in wanted}
    try:
        inspect.signature(function).bind(*leading, **available)
    except TypeError as error:
        name = getattr(function, "__name__", "a function")
        raise InputError(f"{name}{inspect.signature(function)} cannot be called: {error}") from None
    with aloud():
        return function(*leading, **available)


def apply(function: Callable[..., Any], values: Values) -> Any:
    """A model's or a claim's function: the data come first, and the rest go by name."""
    rest = deepcopy(values)  # a formula that works in place must not change the case
    return call(function, rest.pop(DATA), **rest)


@dataclass(frozen=True)
class Cases:
    model: Callable[..., pm.Model]
    ranges: Mapping[str, Any]
    data: Callable[..., Any] | None

    def __post_init__(self) -> None:
        for name, source in self.ranges.items():
            if name == DATA:
                raise InputError(f"{DATA!r} cannot name a hyperparameter: {_ADVICE}")
            if isinstance(source, tuple):
                ends = finite(source, f"the range of {name}")
                if ends.shape != (2,) or ends[0] >= ends[1]:
                    raise InputError(f"the range of {name} is {source}, but must be (low, high)")
            elif isinstance(source, list | range) and not source:
                raise InputError(f"{name} has no values to choose from")

    def draw(self, n: int, rng: np.random.Generator) -> Values:
        """The same generator gives the same plain hyperparameters, whatever `n` is."""
        values: Values = {}
        for (name, source), own in zip(
            self.ranges.items(), rng.spawn(len(self.ranges)), strict=True
        ):
            values[name] = _drawn(source, n, own, values)
        if self.data:
            return {DATA: call(self.data, **values | {"n": n, "rng": rng})} | values
        return {DATA: self._simulated(n, values, rng)} | values

    def allows(self, name: str, value: float) -> bool:
        source = self.ranges[name]
        if isinstance(source, tuple):
            return bool(source[0] <= value <= source[1])
        return isinstance(source, list | range) and any(np.array_equal(value, v) for v in source)

    def _simulated(self, n: int, values: Values, rng: np.random.Generator) -> Any:
        """Data from the model itself, built on a placeholder. A flat variable sits at its start."""
        try:
            model = apply(self.model, {DATA: np.ones(n, int)} | values)
        except ValueError as error:
            raise InputError(f"the model refuses {n} ones as data ({error}): {_ADVICE}") from error
        if len(observed := getattr(model, "observed_RVs", ())) != 1:
            raise InputError(
                f"data are simulated from a model with one observed variable: {_ADVICE}"
            )
        flat = {rv: support_point(rv) for rv in model.free_RVs if is_improper(rv)}
        program = Program(*graphs.random_graph(model, graph_replace(observed, flat, strict=False)))
        for _ in range(20):  # a vague prior can overflow
            with suppress(ValueError, ArithmeticError):
                (data,) = program.draw(rng)[0]
                if np.shape(data) == (n,) and np.all(abs(data) < 1e100):
                    return data
        raise InputError(f"the model would not give {n} finite observations at {values}: {_ADVICE}")


def _drawn(source: Any, n: int, rng: np.random.Generator, earlier: Values) -> Any:
    if isinstance(source, tuple):
        low, high = source
        if low > 0:
            return float(np.exp(rng.uniform(np.log(low), np.log(high))))
        return rng.uniform(low, high)
    if isinstance(source, list | range):
        return source[rng.integers(len(source))]
    if hasattr(source, "rvs"):
        return source.rvs(random_state=rng)
    if callable(source):
        return call(source, **earlier | {"n": n, "rng": rng})
    return source
