"""Prior predictive simulation: the true parameters and their data."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import numbers, require
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import Failure, UserFunction, copies, summary
from bayescheck.validation.model import graphs
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.mass import left_out, narrowed, require_simulable
from bayescheck.validation.model.variables import is_discrete

_MOST_REJECTIONS = 5000
_REPEATS = 100  # a few counts can come out the same many times by chance


class PriorSimulator:
    """Calling it gives the true point, of one row, and the data by name.

    A transform that only marks where the model's own data end is no part of the prior. It binds the
    truth only if the fits are `transformed` too, and so cannot go beyond it.
    """

    def __init__(
        self, density: Density, simulator: Callable[..., Any] | None, transformed: bool
    ) -> None:
        model = density.model
        require_simulable(model)
        self._density, self._simulator = density, None
        if simulator is not None:
            self._simulator = UserFunction(simulator, "simulator", density.shapes, ["rng", "seed"])
        drawn = model.free_RVs + ([] if simulator else model.observed_RVs)
        self._names = [rv.name for rv in drawn]
        self._program = graphs.forward_sampler(model, drawn)
        narrowing = {} if transformed else narrowed(model, density)
        self._unbound = {name for name, allowed in narrowing.items() if not allowed}

    def __call__(self, rng: np.random.Generator) -> tuple[Point, dict[str, Any]]:
        values = self._from_model(rng)
        if self._simulator:
            values |= self._read(self._simulator.seeded(copies(values), rng))
        truth = {name: values[name][None] for name in self._density.shapes}
        return truth, {name: values[name] for name in self._density.data}

    def repeated(self, rng: np.random.Generator) -> list[str]:
        """The variables for which the simulator always returns the same, given the parameters."""
        if self._simulator is None:
            return []
        drawn, varied = set(), set()
        for _ in range(_REPEATS):
            with suppress(Failure, InputError):  # the simulations will report these
                given = self._from_model(rng)
                one = self._read(self._simulator.seeded(copies(given), rng))
                other = self._read(self._simulator.seeded(copies(given), rng))
                drawn |= {n for n in one if not np.array_equal(one[n], given.get(n, np.nan))}
                varied |= {n for n in one if not np.array_equal(one[n], other.get(n, np.nan))}
                if drawn <= varied:
                    break
        return sorted(drawn - varied)

    def _from_model(self, rng: np.random.Generator) -> dict[str, Any]:
        """PyMC's draws ignore a transform that narrows the support, such as `ordered`: reject."""
        for _ in range(_MOST_REJECTIONS):
            try:
                values = dict(zip(self._names, self._program.draw(rng), strict=True))
            except Exception as error:
                raise Failure(f"drawing from the model raised {summary(error)}") from error
            for name, value in values.items():
                if not np.isfinite(value).all():
                    raise Failure(f"the model's draw of {name} was not finite")
            outside = left_out(self._density.model, self._density, values)
            if not any(outside[name][0] for name in outside.keys() - self._unbound):
                return {name: value[0] for name, value in values.items()}
        raise InputError(
            f"the model cannot be simulated: none of {_MOST_REJECTIONS:,} draws from the prior "
            "met the constraints of its transforms; build the constraint into the prior, "
            "as with a cumulative sum of positive steps for an ordered vector"
        )

    def _read(self, returned: Any) -> dict[str, Any]:
        density = self._density
        shapes = {name: data.shape for name, data in density.data.items()}
        if not isinstance(returned, Mapping):
            returned = {next(iter(shapes)): returned}
        if returned.keys() & density.shapes.keys():
            shapes |= density.shapes
        if returned.keys() != shapes.keys():
            raise InputError(
                f"the simulator returned {', '.join(map(str, returned))}, "
                f"but must return a dict of {', '.join(shapes)}"
            )
        values = {}
        for name, shape in shapes.items():
            where, rv = f"the simulator's {name}", density.model[name]
            value = numbers(returned[name], where)
            if value.shape != shape:
                raise InputError(f"{where} has shape {value.shape}, but the model's has {shape}")
            require(np.isfinite(value), value, where, "finite")
            if is_discrete(rv):
                require(value == np.floor(value), value, where, "a whole number")
            values[name] = value.astype(rv.dtype)
        return values
