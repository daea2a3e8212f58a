"""Drawing the cases that a rule is tried on: hyperparameters, then data."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.inputs.arrays import finite
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import UserFunction
from bayescheck.validation.model import graphs

DATA = "data"
_ADVICE = "pass data=, a function of n and rng that makes a data set"

type Values = dict[str, Any]


def apply(function: UserFunction, values: Values) -> Any:
    return function(deepcopy(values))  # a formula that works in place must not change the case


class Cases:
    def __init__(
        self,
        model: Callable[..., pm.Model],
        ranges: Mapping[str, Any],
        data: Callable[..., Any] | None,
    ) -> None:
        if not isinstance(ranges, Mapping):
            raise InputError(f"hyperparameters is {ranges!r}, but must be a dict by name")
        self.ranges: Values = {}
        for name, source in ranges.items():
            if name == DATA:
                raise InputError(f"{DATA!r} cannot name a hyperparameter: {_ADVICE}")
            if isinstance(source, tuple):
                ends = finite(source, f"the range of {name}")
                if ends.shape != (2,) or ends[0] >= ends[1]:
                    raise InputError(f"the range of {name} is {source}, but must be (low, high)")
            elif isinstance(source, list | range) and not source:
                raise InputError(f"{name} has no values to choose from")
            elif callable(source) and not hasattr(source, "rvs"):
                source = UserFunction(
                    source, f"the function for {name}", [*self.ranges, "n", "rng"]
                )
            self.ranges[name] = source
        self.model = self.formula(model, "model")
        self.data = UserFunction(data, DATA, [*ranges, "n", "rng"]) if data else None

    def formula(self, function: Callable[..., Any], role: str) -> UserFunction:
        """A model's or a claim's function: the data come first, and the rest go by name."""
        return UserFunction(function, role, self.ranges, leading=[DATA])

    def require_all_taken(self, formulas: Iterable[UserFunction]) -> None:
        users = [self.model, self.data, *formulas, *self.ranges.values()]
        taken = {name for user in users if isinstance(user, UserFunction) for name in user.names}
        if unused := [name for name in self.ranges if name not in taken]:
            raise InputError(f"no function takes the hyperparameter {unused[0]!r}")

    def draw(self, n: int, rng: np.random.Generator) -> Values:
        """The same generator gives the same plain hyperparameters, whatever `n` is."""
        values: Values = {}
        for (name, source), own in zip(
            self.ranges.items(), rng.spawn(len(self.ranges)), strict=True
        ):
            values[name] = _drawn(source, n, own, values)
        if self.data:
            return {DATA: self.data(values | {"n": n, "rng": rng})} | values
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
        program = graphs.forward_sampler(model, observed)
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
    if isinstance(source, UserFunction):
        return source(earlier | {"n": n, "rng": rng})
    return source
