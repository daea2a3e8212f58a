"""Calling a user's function with what its arguments name."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from traceback import extract_tb
from typing import Any

import numpy as np

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import aloud


class Failure(Exception):
    """One simulation gave no ranks. It is counted, and the run goes on."""


class UserFunction:
    """`variables` are passed by name, or all to `**kwargs`; `extras` only where they are named.

    With `lone`, one argument that names nothing is given the value of that extra.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        role: str,
        variables: Collection[str],
        extras: Collection[str] = (),
        lone: str | None = None,
    ) -> None:
        if not callable(function):
            raise InputError(f"{role} is a {type(function).__name__}, but must be a function")
        self.function, self.role = function, role
        parameters = inspect.signature(function).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        self.sources = {p.name: p.name for p in named if p.name in {*variables, *extras}}
        unknown = [p.name for p in named if p.default is p.empty and p.name not in self.sources]
        if lone and len(unknown) == 1 and not self.sources.keys() & {*variables, lone}:
            self.sources[unknown.pop()] = lone
        self._by_position = [p.name for p in named if p.kind is p.POSITIONAL_ONLY]
        if lone and not named and any(p.kind is p.VAR_POSITIONAL for p in parameters):
            self.sources, self._by_position = {lone: lone}, [lone]
        if any(p.kind is p.VAR_KEYWORD for p in parameters) and lone not in self.sources.values():
            self.sources |= {name: name for name in variables}
        if unknown:
            raise InputError(
                f"{role} takes {unknown[0]!r}, but can be given only "
                f"{', '.join([*variables, *extras])}"
            )

    def __call__(self, values: Mapping[str, Any]) -> Any:
        keywords = {name: values[key] for name, key in self.sources.items()}
        leading = [keywords.pop(name) for name in self._by_position if name in keywords]
        try:
            with aloud():
                return self.function(*leading, **keywords)
        except Exception as error:
            frames = extract_tb(error.__traceback__)
            place = (
                f" ({Path(frames[1].filename).name}, line {frames[1].lineno})" if frames[1:] else ""
            )
            raise Failure(f"{self.role} raised {summary(error)}{place}") from error

    def seeded(self, values: Mapping[str, Any], rng: np.random.Generator) -> Any:
        """Also offer `rng` and `seed`, and seed NumPy's global generator, which SciPy uses."""
        seed, global_seed = rng.integers(2**31, size=2).tolist()
        with _global_seed(global_seed):
            return self({"rng": rng, "seed": seed, **values})


def summary(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:200]}"


def copies(values: Mapping[str, Any]) -> dict[str, Any]:
    """Values that a user's function may change freely, with scalars as scalars."""
    return {name: np.array(value)[()] for name, value in values.items()}


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    before = np.random.get_state(legacy=False)  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(before)  # noqa: NPY002
