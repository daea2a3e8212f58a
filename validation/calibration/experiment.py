"""One simulation: draw the truth and its data, fit them, and rank the truth among the draws."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import nan, prod
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import Failure
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.calibration.inference import read_inference
from bayescheck.validation.calibration.quantities import Added, Quantities
from bayescheck.validation.calibration.ranks import effective_size, move_together, rank, thinned
from bayescheck.validation.calibration.simulator import PriorSimulator
from bayescheck.validation.compare.rounding import TRIAL_ROWS, precision, rounding_error
from bayescheck.validation.model.density import Density
from bayescheck.validation.tolerances import LEAST_RANKED_ESS

_WANTED_EFFECTIVE = 100  # a chain with fewer is run again, longer
_LONGER = (1, 4, 16)
_PROBES, _PROBE_ATTEMPTS = 3, 30


@dataclass(frozen=True)
class SimulationResult:
    """A fit has no ranks if it failed, or mixed too slowly to be thinned."""

    ranks: Floats | None = None
    draws: int = 0
    kept: int = 0
    ess: float = nan
    divergences: int = 0
    checksum: float = nan
    failure: str = ""
    constant: frozenset[int] = frozenset()  # the columns that only rounding moved


class RankExperiment:
    """Everything is compiled once, here. Calling it runs the simulation with that number."""

    @quiet()
    def __init__(
        self,
        model: Any,
        inference: Any,
        simulator: Callable[..., Any] | None,
        quantities: Added,
        *,
        draws: int,
        tune: int,
        target_accept: float,
        seed: int,
    ) -> None:
        self._draws, self._seed, self._built_in = draws, seed, isinstance(inference, str)
        self._simulator = PriorSimulator(model, simulator, transformed=self._built_in)
        self._density = density = self._simulator.density
        self._inference = read_inference(density, inference, tune, target_accept)
        self._quantities = Quantities(density, quantities)
        self.has_user_code = bool(simulator or quantities) or not self._built_in

        self._inputs = density.shapes | {name: data.shape for name, data in density.data.items()}
        examples = self._examples()
        self.probes = np.array([row for row, _ in examples])
        self.shapes = {name: value.shape[1:] for name, value in examples[0][1].items()}
        self.settings = {
            "seed": seed,
            "inference": inference if self._built_in else "function",
            "simulator": "function" if simulator else "model",
            "draws": draws,
            "tune": tune,
            "target_accept": target_accept,
            "variables": [[name, [*shape]] for name, shape in self._inputs.items()],
            "quantities": [[name, [*shape]] for name, shape in self.shapes.items()],
        }

    @quiet()
    def __call__(self, index: int) -> SimulationResult:
        try:
            return self._simulate(index)
        except (Failure, InputError) as error:
            # In the first simulation, bad input is a mistake in the call; later, a fault on data.
            if index == 0 and isinstance(error, InputError):
                raise
            return SimulationResult(failure=str(error))

    @quiet()
    def measure(self, probes: Floats) -> Floats:
        """What identifies the model: each variable's log density and the Jacobian, by probe."""
        rows = []
        for probe in probes:
            point = points.unflatten(probe[None], self._inputs)
            density = self._density.with_data({name: value[0] for name, value in point.items()})
            terms = density.terms(point)
            log_jacobian = density.log_jacobian(*density.unconstrain(point))
            rows.append(np.concatenate([*terms.values(), log_jacobian]))
        return np.array(rows)

    @quiet()
    def fixed_seed(self) -> str:
        """Which of the user's functions repeats its random numbers, and the remedy; or empty.

        Every simulation would then share one Monte Carlo error, which bends the ranks.
        """
        rng = stream(self._seed, "fixed seed")
        if names := self._simulator.repeated(rng):
            cause = f"the simulator returns the same {', '.join(names)}"
        elif not self._built_in and self._fits_repeat(rng):
            cause = "the inference uses the same random numbers"
        else:
            return ""
        return (
            f"{cause} whatever the seed, so even a right sampler's ranks are not uniform: "
            "remove its fixed seed, and draw from an argument named `rng` or `seed`"
        )

    def _fits_repeat(self, rng: np.random.Generator) -> bool:
        for _ in range(_PROBE_ATTEMPTS):
            with suppress(Failure, InputError):  # the simulations will report these
                density = self._density.with_data(self._simulator(rng)[1])
                first = self._inference(density, rng, self._draws)
                if first.independent:  # we drew them ourselves
                    return False
                fits = first, self._inference(density, rng, self._draws)
                return move_together(*(points.flatten(f.point, density.shapes) for f in fits))
        return False

    def _simulate(self, index: int) -> SimulationResult:
        truth, data = self._simulator(stream(self._seed, "truth", index))
        density = self._density.with_data(data)
        rng = stream(self._seed, "fit", index)
        for factor in _LONGER:
            fit = self._inference(density, rng, factor * self._draws)
            point = points.join([truth, fit.point])
            values = self._columns(point, density)
            constant = self._constant(point, values, density, stream(self._seed, "rounding", index))
            tied = np.where(constant, 0, values)
            actual, chain = tied[0], tied[1:]
            ess = len(chain) if fit.independent else effective_size(chain)
            if ess >= _WANTED_EFFECTIVE or fit.divergences or not fit.extensible:
                break
        kept = chain if fit.independent else thinned(chain, ess)
        ranks = rank(actual, kept, stream(self._seed, "ties", index))
        # NUTS's draws differ from one processor to another, so they are left out of the checksum.
        checked = np.arcsinh(values[:1] if self._built_in else values)
        return SimulationResult(
            ranks if ess >= LEAST_RANKED_ESS else None,
            len(chain),
            len(kept),
            ess,
            fit.divergences,
            checksum=float(np.mean(checked, where=np.isfinite(checked))),
            constant=frozenset(np.flatnonzero(constant).tolist()),
        )

    def _columns(self, point: Point, density: Density) -> Floats:
        return points.flatten(self._quantities(point, density), self.shapes)

    def _constant(
        self, point: Point, values: Floats, density: Density, rng: np.random.Generator
    ) -> Any:
        """Which added quantities only rounding moves. It treats the truth and the draws unalike."""
        added = np.concatenate(
            [np.full(prod(s), name in self._quantities.added) for name, s in self.shapes.items()]
        )
        if added.any():
            rows = points.take(point, np.linspace(1, len(values) - 1, TRIAL_ROWS, dtype=int))
            epsilon = precision(points.flatten(rows, density.shapes))
            with suppress(Failure):  # a function may refuse a point that is off its constraint
                error = rounding_error(partial(self._columns, density=density), rows, epsilon, rng)
                return added & (np.ptp(values, axis=0) <= error)
        return np.zeros_like(added)

    def _examples(self) -> list[tuple[Floats, Point]]:
        """A few draws of parameters and data, each as one row, with the quantities there."""
        examples, failures = [], []
        for attempt in range(_PROBE_ATTEMPTS):
            try:
                truth, data = self._simulator(stream(self._seed, "probe", attempt))
                values = self._quantities(truth, self._density.with_data(data))
            except Failure as failure:
                failures.append(failure)
                continue
            row = points.flatten(truth | {n: x[None] for n, x in data.items()}, self._inputs)[0]
            examples.append((row, values))
            if len(examples) == _PROBES:
                break
        if not examples:
            raise InputError(f"the model cannot be simulated: {failures[0]}") from failures[0]
        return examples
