"""The user's transition: calling it, reading its states, and trying how it is seeded."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayescheck.inputs.arrays import require
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import Failure, UserFunction, Values, copies, globally_seeded
from bayescheck.validation.model.containers import covariates, observed_as
from bayescheck.validation.model.density import Density
from bayescheck.validation.results.wording import listed

_PROBES, _SEEDS = 8, 20  # a few labels can come out the same many times by chance


@dataclass(frozen=True)
class Habits:
    """What a few trial calls show of a step."""

    extra_keys: list[str]
    reads_extra_keys: bool  # what it left there changes its next move
    ignored: list[str]  # the data whose values made no difference
    overwritten: list[str]  # the data that it changed in place
    fixed_seed: bool  # it moves in the same way whatever the seed
    repeatable: bool  # the same arguments and seed give the same state
    remembers: bool  # it draws from our generators, and yet is not repeatable


class _Trial(NamedTuple):
    """One step from `start`, its `arguments` afterwards, and whether it `drew` on the seed."""

    start: Values
    seed: int
    end: Values
    arguments: Values
    drew: bool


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
        """The last state of a chain from `start`, which holds the data too; and any failure.

        The data are copied only once, so a change in place lasts as it would in the user's loop.
        """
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
                trials.append(self._try(start, seed))
            except Failure as failure:
                failures.append(failure)
            if len(trials) == _PROBES:
                break
        if not trials:
            raise InputError(self._unusable(failures[0], len(starts))) from failures[0].__cause__
        moves = [trial for trial in trials if self._differ(trial.start, trial.end)]
        repeatable = not any(self._depends(trial, trial.start, trial.seed) for trial in trials)
        seeds = range(len(starts), len(starts) + _SEEDS)
        is_random = any(self._depends(t, t.start, seed) for t in moves for seed in seeds)
        keys = dict.fromkeys(key for trial in trials for key in trial.arguments["state"])
        extra_keys = [str(key) for key in keys if key not in self._density.shapes]

        def is_read(name: str) -> bool:
            others = [other[name] for other in starts[-_PROBES:]]
            return any(
                self._depends(t, {**t.start, name: x}, t.seed) for t in trials for x in others
            )

        def is_overwritten(name: str) -> bool:
            given = (({**self._covariates, **t.start}[name], t.arguments[name]) for t in trials)
            return not all(np.array_equal(*pair) for pair in given)

        return Habits(
            extra_keys=extra_keys,
            reads_extra_keys=bool(extra_keys) and any(map(self._reads_extra_keys, trials)),
            ignored=[name for name in self._density.data if moves and not is_read(name)],
            overwritten=[*filter(is_overwritten, [*self._density.data, *self._covariates])],
            fixed_seed=bool(moves) and not is_random,
            repeatable=repeatable,
            remembers=not repeatable and any(trial.drew for trial in trials),
        )

    def _try(self, start: Values, seed: int, state: Values | None = None) -> _Trial:
        arguments = self._arguments(start, rng := np.random.default_rng(seed))
        arguments["state"] = state or arguments["state"]
        with globally_seeded(seed):
            end = self._advance(arguments)
            following = rng.random(), np.random.random()  # noqa: NPY002
        untouched = np.random.default_rng(seed).random(), np.random.RandomState(seed).random()
        return _Trial(start, seed, end, arguments, following != untouched)

    def _depends(self, trial: _Trial, start: Values, seed: int) -> bool:
        """Whether the step ends elsewhere than in `trial`."""
        with suppress(Failure):
            return self._differ(self._try(start, seed).end, trial.end)
        return True

    def _reads_extra_keys(self, first: _Trial) -> bool:
        start, seed = {**first.start, **first.end}, first.seed + 1
        with suppress(Failure):
            return self._depends(self._try(start, seed, first.arguments["state"]), start, seed)
        return False

    def _differ(self, one: Values, other: Values) -> bool:
        """By more than the rounding that a cached value brings."""
        pairs = ((one[name], other[name]) for name in self._density.shapes)
        return not all(np.allclose(*pair, rtol=1e-12, atol=0) for pair in pairs)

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
            if (own := value.shape) != shape:
                raise InputError(f"step's {name} has shape {own}, but the model's has {shape}")
            if value.dtype.kind != "f":
                continue
            if not (finite := np.isfinite(value)).all():
                raise Failure(f"step returned {name} = {value[~finite][0]}")
            if name in self._density.discrete:
                require(value == np.floor(value), value, f"step's {name}", "a whole number")
        return values

    def _unusable(self, failure: Failure, tried: int) -> str:
        text = f"step failed from all of {tried} starts drawn from the model: {failure}"
        if isinstance(failure.__cause__, KeyError | AttributeError):
            names = listed([*self._density.shapes])
            text += f". The state is a dict of the model's free variables alone: {names}"
        return text


def _numbers(value: Any, name: str) -> Any:
    """A copy, since the next step may write over it."""
    with suppress(ValueError):  # it is ragged
        if (array := np.array(value)).dtype.kind in "biuf":
            return array
    raise InputError(f"step's {name} is a {type(value).__name__}, but must be real numbers")
