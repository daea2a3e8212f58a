"""Prior predictive simulation: the true parameters and their data."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import numbers, require
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import Failure, UserFunction, Values, copies, summary
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.model import graphs
from bayescheck.validation.model.containers import data_of_potentials
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.mass import left_out, narrowed, require_simulable
from bayescheck.validation.model.variables import is_discrete
from bayescheck.validation.modes.search import require_searchable

_MOST_REJECTIONS = 5000
_REPEATS = 100  # a few counts can come out the same many times by chance


class PriorSimulator:
    """Calling it gives the true point, of one row, and the data by name.

    `density` is the model's, and its `data` are what is simulated: the observed variables, and any
    `pm.Data` that the `simulator` returns for a likelihood that is a `pm.Potential`.

    A transform that only marks where the model's own data end is no part of the prior. It binds the
    truth only if the fits are `transformed` too, and so cannot go beyond it.
    """

    def __init__(self, model: Any, simulator: Callable[..., Any] | None, transformed: bool) -> None:
        self.density = density = Density(model)
        require_searchable(density)
        require_simulable(model, has_simulator=simulator is not None)
        self._simulator = None
        if simulator is not None:
            self._simulator = UserFunction(simulator, "simulator", density.shapes, ["rng", "seed"])
        drawn = model.free_RVs + ([] if simulator else model.observed_RVs)
        self._names = [rv.name for rv in drawn]
        self._program = graphs.forward_sampler(model, drawn)
        narrowing = {} if transformed else narrowed(model, density)
        self._unbound = {name for name, allowed in narrowing.items() if not allowed}
        if self._simulator and model.potentials:
            self.density = Density(model, data_of_potentials(model, self._names_returned()))

    def __call__(self, rng: np.random.Generator) -> tuple[Point, dict[str, Any]]:
        values = self._with_data(self._one_from_model(rng), rng)
        truth = {name: values[name][None] for name in self.density.shapes}
        return truth, {name: values[name] for name in self.density.data}

    def many(self, rng: np.random.Generator, count: int) -> tuple[list[Values], list[Failure]]:
        """Of `count` draws of the parameters and their data, those that succeed, and the rest."""
        drawn, failures = self._from_model(rng, count)
        whole = []
        for values in drawn:
            try:
                whole.append(self._with_data(values, rng))
            except Failure as failure:
                failures.append(failure)
        return whole, failures

    def repeated(self, rng: np.random.Generator) -> list[str]:
        """The variables for which the simulator always returns the same, given the parameters."""
        if self._simulator is None:
            return []
        drawn, varied = set(), set()
        for _ in range(_REPEATS):
            with suppress(Failure, InputError):  # the simulations will report these
                given = self._one_from_model(rng)
                one = self._read(self._simulator.seeded(copies(given), rng))
                other = self._read(self._simulator.seeded(copies(given), rng))
                drawn |= {n for n in one if not np.array_equal(one[n], given.get(n, np.nan))}
                varied |= {n for n in one if not np.array_equal(one[n], other.get(n, np.nan))}
                if drawn <= varied:
                    break
        return sorted(drawn - varied)

    def _with_data(self, values: Values, rng: np.random.Generator) -> Values:
        if self._simulator is None:
            return values
        return {**values, **self._read(self._simulator.seeded(copies(values), rng))}

    def _names_returned(self) -> list[str] | None:
        """None if the simulator returns a bare array."""
        assert self._simulator
        rng = stream(0, "simulator's names")
        for _ in range(_REPEATS):
            try:
                returned = self._simulator.seeded(copies(self._one_from_model(rng)), rng)
                return [*returned] if isinstance(returned, Mapping) else None
            except Failure as failure:
                last = failure
        raise InputError(f"the model cannot be simulated: {last}") from last

    def _one_from_model(self, rng: np.random.Generator) -> Values:
        drawn, failures = self._from_model(rng, 1)
        if failures:
            raise failures[0]
        return drawn[0]

    def _from_model(
        self, rng: np.random.Generator, count: int
    ) -> tuple[list[Values], list[Failure]]:
        """PyMC's draws ignore a transform that narrows the support, such as `ordered`: reject."""
        kept, failures = list[Values](), list[Failure]()
        for _ in range(_MOST_REJECTIONS):
            tried = []
            for _ in range(count - len(kept) - len(failures)):
                try:
                    tried.append(self._forward(rng))
                except Failure as failure:
                    failures.append(failure)
            if tried:
                kept += self._allowed(points.join(tried))
            if len(kept) + len(failures) == count:
                return kept, failures
        raise InputError(
            f"the model cannot be simulated: none of {_MOST_REJECTIONS:,} draws from the prior "
            "met the constraints of its transforms; build the constraint into the prior, "
            "as with a cumulative sum of positive steps for an ordered vector"
        )

    def _forward(self, rng: np.random.Generator) -> Point:
        try:
            values = dict(zip(self._names, self._program.draw(rng), strict=True))
        except Exception as error:
            raise Failure(f"drawing from the model raised {summary(error)}") from error
        for name, value in values.items():
            if not np.isfinite(value).all():
                raise Failure(f"the model's draw of {name} was not finite")
        return values

    def _allowed(self, drawn: Point) -> list[Values]:
        outside = np.zeros(points.count(drawn), bool)
        for name, rows in left_out(self.density.model, self.density, drawn).items():
            outside |= rows & (name not in self._unbound)
        return [points.take(drawn, row) for row in np.flatnonzero(~outside)]

    def _read(self, returned: Any) -> dict[str, Any]:
        density = self.density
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
