"""The user's transition: calling it, reading its states, and trying how it is seeded."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import Failure, UserFunction, Values, copies, globally_seeded
from bayescheck.validation import points
from bayescheck.validation.model.containers import covariates, observed_as
from bayescheck.validation.model.density import Density
from bayescheck.validation.results.wording import listed

_PROBES, _SEEDS = 8, 20  # a few labels can come out the same many times by chance


@dataclass(frozen=True)
class Habits:
    """What a few trial calls show of a step."""

    extra_keys: list[str]
    ignored: list[str]  # the data whose values made no difference
    overwritten: list[str]  # the data that it changed in place
    fixed_seed: bool  # it moves in the same way whatever the seed
    repeatable: bool  # the same arguments and seed give the same state
    remembers: bool  # it draws from our generators, and yet is not repeatable


class Transition:
    def __init__(self, density: Density, step: Callable[..., Any]) -> None:
        model, self._density = density.model, density
        self._sources = {name: name for name in density.data} | observed_as(model)
        fixed = {n: x for n, x in covariates(model).items() if n not in density.data}
        offered = [*self._sources, *fixed]
        tangled = [data.name for data in model.data_vars if data.name not in offered]
        extras = ["data", "rng", "seed", *tangled]
        self._step = UserFunction(step, "step", offered, extras, leading=["state"], lone="data")
        names = self._step.names
        self._covariates = {name: value for name, value in fixed.items() if name in names}
        if taken := [name for name in tangled if name in names]:
            raise InputError(
                f"step takes {taken[0]}, a pm.Data that holds observed values but is transformed, "
                f"or is a covariate too, so it cannot be simulated: take {listed([*density.data])}"
            )
        read = {self._sources[name] for name in names if name in self._sources}
        if "data" not in names and (unread := [n for n in density.data if n not in read]):
            raise InputError(
                f"step does not take {unread[0]}, but each simulation has new data, which it must "
                f"use: write step(state, {', '.join(density.data)}, rng)"
            )

    def __call__(
        self, start: Values, steps: int, rng: np.random.Generator
    ) -> tuple[Values, Failure | None]:
        """The last state that a chain from `start`, which holds the data too, reaches; and why,
        if it ends early. As in the user's own loop, the data are copied only once."""
        arguments, state = self._arguments(start, rng), start
        for _ in range(steps):
            try:
                state = self._advance(arguments)
            except Failure as failure:
                return state, failure
        return state, None

    def habits(self, starts: Sequence[Values]) -> Habits:
        """Raises `InputError` if the step works from none of `starts`."""
        trials, failures = [], []
        for seed, start in enumerate(starts):
            try:
                trials.append((start, seed, *self._try(start, seed)))
            except Failure as failure:
                failures.append(failure)
            if len(trials) == _PROBES:
                break
        if not trials:
            raise InputError(self._unusable(failures[0], len(starts))) from failures[0].__cause__
        shapes, data = self._density.shapes, self._density.data
        moves = [(start, seed, end) for start, seed, end, *_ in trials if self._differ(start, end)]
        repeatable = not any(self._changes(start, seed, end) for start, seed, end, *_ in trials)
        seeds = range(len(starts), len(starts) + _SEEDS)
        varies = (self._changes(start, seed, end) for start, _, end in moves for seed in seeds)

        def is_read(name: str) -> bool:
            return any(
                self._changes({**start, name: other[name]}, seed, end)
                for start, seed, end, *_ in trials
                for other in islice(reversed(starts), _PROBES)
            )

        def is_overwritten(name: str) -> bool:
            return any(not np.array_equal(s[name], used[name]) for s, _, _, used, _ in trials)

        _, _, _, used, _ = trials[0]
        return Habits(
            extra_keys=[str(key) for key in used["state"] if key not in shapes],
            ignored=[name for name in data if moves and not is_read(name)],
            overwritten=[name for name in data if is_overwritten(name)],
            fixed_seed=bool(moves) and not any(varies),
            repeatable=repeatable,
            remembers=not repeatable and any(drew for *_, drew in trials),
        )

    def _try(self, start: Values, seed: int) -> tuple[Values, Values, bool]:
        """One step's state, its arguments afterwards, and whether it drew on this seed."""
        arguments = self._arguments(start, rng := np.random.default_rng(seed))
        with globally_seeded(seed):
            end = self._advance(arguments)
            following = rng.random(), np.random.random()  # noqa: NPY002
        untouched = np.random.default_rng(seed).random(), np.random.RandomState(seed).random()
        return end, arguments, following != untouched

    def _changes(self, start: Values, seed: int, end: Values) -> bool:
        with suppress(Failure):
            return self._differ(self._try(start, seed)[0], end)
        return True

    def _differ(self, one: Values, other: Values) -> bool:
        return not all(np.array_equal(one[name], other[name]) for name in self._density.shapes)

    def _arguments(self, start: Values, rng: np.random.Generator) -> dict[str, Any]:
        data = copies({name: start[name] for name in self._density.data})
        state = copies(self._density.typed(start))
        whole = data if len(data) > 1 else next(iter(data.values()))
        named = {name: data[source] for name, source in self._sources.items()}
        return {"data": whole, "rng": rng} | copies(self._covariates) | named | {"state": state}

    def _advance(self, arguments: dict[str, Any]) -> Values:
        """The step gets back just what it returned, with any keys of its own."""
        seed = {"seed": int(arguments["rng"].integers(2**31))} if "seed" in self._step.names else {}
        (arguments["state"],) = self._step.each([seed | arguments])
        return self._read(arguments["state"])

    def _read(self, state: Any) -> Values:
        shapes, values = self._density.shapes, {}
        if not isinstance(state, Mapping):
            kind = "None" if state is None else f"a {type(state).__name__}"
            raise InputError(
                f"step returned {kind}, but must return the next state: "
                f"a dict of {listed([*shapes])}"
            )
        for name, shape in shapes.items():
            if name not in state:
                raise InputError(
                    f"step returned {listed([*map(str, state)]) or 'an empty dict'}, with no "
                    f"{name}: the next state must hold all of {listed([*shapes])}"
                )
            values[name] = value = _numbers(state[name], name)
            if value.shape != shape:
                raise InputError(
                    f"step's {name} has shape {value.shape}, but the model's has {shape}"
                )
            if value.dtype.kind != "f":
                continue
            if not (finite := np.isfinite(value)).all():
                raise Failure(f"step returned {name} = {value[~finite][0]}")
            if name in self._density.discrete and (broken := value != np.floor(value)).any():
                label = points.label(name, np.argwhere(broken)[0])
                raise InputError(
                    f"step's {label} is {value[broken][0]}, but must be a whole number"
                )
        return values

    def _unusable(self, failure: Failure, tried: int) -> str:
        text = f"step failed from all of {tried} starts drawn from the model: {failure}"
        if isinstance(failure.__cause__, KeyError | AttributeError):
            names = listed([*self._density.shapes])
            text += f". The state is a dict of the model's free variables alone: {names}"
        return text


def _numbers(value: Any, name: str) -> Any:
    """A copy, since the next step may write over it."""
    try:
        if (array := np.array(value)).dtype.kind in "biuf":
            return array
    except ValueError:  # it is ragged
        pass
    raise InputError(f"step's {name} is a {type(value).__name__}, but must be real numbers")
