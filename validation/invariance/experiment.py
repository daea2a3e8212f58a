"""A batch of simulations: draw parameters and their data, take the steps, and tally the changes.

The parameters are an exact draw from the posterior of their data, so a right step's are too.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import Values, globally_seeded
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.seeds import stream
from bayescheck.validation import costs, points
from bayescheck.validation.calibration.simulator import PriorSimulator
from bayescheck.validation.invariance.betting import Bets
from bayescheck.validation.invariance.features import Features
from bayescheck.validation.invariance.offsets import log_joint
from bayescheck.validation.invariance.scores import Scores
from bayescheck.validation.invariance.transition import Transition
from bayescheck.validation.tolerances import ROUGHEST_START, ROUNDINGS

VAGUE = "narrow any very vague prior, in both the model and the step"
_PILOT, _LEAST_PILOT, _MOST_AT_ONCE = 80, 10, 40
_IN_ROUNDING = "the model's log density is infinite at its own draw, or is lost in rounding"


@dataclass(frozen=True)
class Tally:
    """Sums over simulations."""

    tested: int
    outside: int  # of them ended where the model has no density
    undrawn: Counter[str]  # why others had no start
    failures: Counter[str]  # why the step failed in yet others
    sums: Floats  # by feature
    squares: Floats
    moves: Floats  # by element
    variations: Floats  # by element: starts that differ from the pilot's first
    travelled: Floats  # these two by score, as in a `PairedScores`
    if_independent: Floats

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def simulations(self) -> int:
        return self.tested + self.undrawn.total() + self.failures.total()


class Experiment:
    """Calling it with a batch's number and size runs that batch."""

    @quiet()
    def __init__(
        self,
        model: Any,
        step: Callable[..., Any],
        simulator: Callable[..., Any] | None,
        steps: int,
        seed: int,
    ) -> None:
        self.steps, self._seed = steps, seed
        self._simulator = PriorSimulator(model, simulator, transformed=False)
        self.density = density = self._simulator.density
        self._transition = Transition(density, step)
        self.batch = costs.affordable(costs.INVARIANCE_BATCH, density.size, 2, _MOST_AT_ONCE)
        self.repeated_data = self._simulator.repeated(stream(seed, "fixed seed"))

        pilot, undrawn = self._starts(_PILOT, stream(seed, "pilot"))
        if len(pilot) < _LEAST_PILOT:
            advice = f"; {VAGUE}" if simulator is None else ""
            raise InputError(
                f"the model cannot be simulated: {undrawn.total()} of {_PILOT} draws failed, "
                f"most often because {commonest(undrawn)}{advice}"
            )
        self.habits = self._transition.habits(pilot)
        self.scores = Scores(density, self._stacked(pilot))
        self.features = Features(self.scores.columns, self.scores.paired)
        self._shares = self.features.shares
        self._first = points.flatten(self._stacked(pilot[:1]), density.shapes)

    @quiet()
    def __call__(self, task: tuple[int, int]) -> Tally:
        index, count = task
        drawn, undrawn = self._starts(count, stream(self._seed, "starts", index))
        rng, failures = stream(self._seed, "steps", index), Counter[str]()
        with globally_seeded(int(rng.integers(2**32))):
            chains = [self._transition(start, self.steps, rng) for start in drawn]
        starts, ends = list[Values](), list[Values]()
        for start, (state, failure) in zip(drawn, chains, strict=True):
            end = {**start, **state}
            # A step that fails outside the support has already shown its fault.
            if failure and np.isfinite(log_joint(self.density, self._stacked([end]))):
                failures[str(failure)] += 1
            else:
                starts.append(start)
                ends.append(end)
        return self._tally(starts, ends, undrawn, failures)

    def bets(self, tally: Tally) -> Bets:
        """At each step, a right chain is beyond floating point as often as its start is."""
        unknown = tally.failures.total() + (self.steps + 1) * tally.undrawn.total()
        return Bets(self._shares, tally.sums, tally.squares, unknown)

    def _starts(self, count: int, rng: np.random.Generator) -> tuple[list[Values], Counter[str]]:
        """The draws from which a right step can be expected to work, and why the others are not."""
        drawn, failures = self._simulator.many(rng, count)
        reasons = [*map(str, failures)]
        if drawn:
            rows = self._stacked(drawn)
            both = points.join([rows, self._rounded_again(rows, rng)])
            exact, rounded = log_joint(self.density, both).reshape(2, -1)
            sound = abs(exact - rounded) < ROUGHEST_START
            drawn = [start for start, is_sound in zip(drawn, sound, strict=True) if is_sound]
            reasons += [_IN_ROUNDING] * int((~sound).sum())
        return drawn, Counter(reasons)

    def _rounded_again(self, rows: Point, rng: np.random.Generator) -> Point:
        """Towards zero, so that a probability stays below one."""
        density, rounded = self.density, {}
        for name in density.shapes:
            if name not in density.discrete + density.point_masses:
                errors = ROUNDINGS * np.finfo(rows[name].dtype).eps * rng.random(rows[name].shape)
                rounded[name] = rows[name] * (1 - errors)
        return rows | rounded

    def _stacked(self, states: Sequence[Values]) -> Point:
        names = [*self.density.shapes, *self.density.data]
        rows = {name: np.array([state[name] for state in states]) for name in names}
        return rows | self.density.typed(rows)

    def _tally(
        self,
        starts: list[Values],
        ends: list[Values],
        undrawn: Counter[str],
        failures: Counter[str],
    ) -> Tally:
        scores, tested = self.scores, len(starts)
        if not tested:
            sizes = 2 * [len(self._shares)] + 2 * [self._first.size] + 2 * [len(scores.columns)]
            return Tally(0, 0, undrawn, failures, *map(np.zeros, sizes))
        rows = self._stacked(starts), self._stacked(ends)
        old, new = (points.flatten(each, self.density.shapes) for each in rows)
        seen = scores.compare(*rows)
        return Tally(
            tested,
            int((seen.after[:, -1] > 0).sum()),
            undrawn,
            failures,
            *self.features.changes(seen.before, seen.after),
            _differ(old, new).sum(axis=0),
            _differ(old, self._first).sum(axis=0),
            seen.travelled,
            seen.if_independent,
        )


def commonest(causes: Counter[str]) -> str:
    return causes.most_common(1)[0][0]


def _differ(one: Floats, other: Floats) -> Any:
    """By more than rounding: a correlation matrix's diagonal is not always 1."""
    return abs(one - other) > 1e-13 * abs(other)
