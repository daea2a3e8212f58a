"""The verdict on a sampler's step, and its report."""

from dataclasses import asdict, dataclass
from math import inf, pi, sqrt
from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.invariance.experiment import VAGUE, Experiment, Tally, commonest
from bayescheck.validation.invariance.features import Fault
from bayescheck.validation.invariance.leaks import leaks
from bayescheck.validation.invariance.scores import Kind
from bayescheck.validation.results.display import Block, Heading, Result, Table, plain
from bayescheck.validation.results.verdict import Verdict
from bayescheck.validation.results.wording import listed
from bayescheck.validation.tolerances import COARSEST_BIAS

_MOST_SHOWN = 5
# For a Gaussian, the slopes of a half change: of location by its bias, and of spread by its log sd.
_SLOPES = np.array([1 / (2 * sqrt(pi)), 2 / (pi * sqrt(3))])[:, None]
_RESEED = "remove its fixed seed, and draw from an argument named `rng` or `seed`"


@dataclass(frozen=True)
class Resolution:
    """The smallest errors in one variable's stationary law that would be caught 9 times in 10.

    `bias` is in sds of its full conditional, or of its prior, as `scale` says. `width` is the share
    by which that sd may be off. An array has those of its least sharply tested element.
    """

    bias: float
    width: float
    scale: str


class Invariance(Result):
    """The result of `check_sampler`.

    `faults` says what is off, the most telling first. By variable, `resolution` has the smallest
    errors that the run would have caught, and `moved` how often an element moved. `failures`
    counts the simulations with no answer, by cause. `stopped` says why a run was cut short.
    """

    verdict: Verdict

    @quiet()
    def __init__(self, experiment: Experiment, tally: Tally, stopped: str = "") -> None:
        self.simulations, self.steps, self.stopped = tally.simulations, experiment.steps, stopped
        self.failures = dict((tally.failures + tally.undrawn).most_common())
        self._habits, self._repeated_data = experiment.habits, experiment.repeated_data
        self._has_potentials = experiment.density.has_potentials
        bets, groups = experiment.bets(tally), experiment.features.groups
        self.faults = _faults(experiment, bets.signs) if bets.excess.max() >= 0 else []
        self._leaks = [*leaks(experiment.density)] if self.faults else []
        elements = {name: places for (kind, name), places in groups.items() if kind is Kind.VALUE}
        moved = tally.moves / max(tally.tested, 1)
        self.moved = {name: float(moved[places].mean()) for name, places in elements.items()}
        is_still = (tally.moves == 0) & (tally.variations > 0)
        labels = np.array(experiment.density.labels)
        self._still = [
            label
            for name, places in elements.items()
            for label in ([name] if is_still[places].all() else labels[places][is_still[places]])
        ]
        detectable = bets.detectable
        self.resolution = {
            name: _resolution(experiment, tally, detectable, name)
            for name, places in elements.items()
            if tally.variations[places].any()
        }
        self.verdict, self.reason = self._conclusion(tally)

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [Heading(self.reason, self.verdict)]
        steps = "1 step" if self.steps == 1 else f"{self.steps} steps"
        run = f"{self.simulations:,} simulations of {steps}"
        if self.faults:
            others = self.faults[1:_MOST_SHOWN]
            blocks += [f"Also, {'; '.join(others)}."] if others else []
            blocks.append(f"It stopped after {run}.")
        elif self.resolution:
            columns = ["variable", "moved", "bias, in sds", "error in the sd", "sd of its"]
            blocks.append(f"Smallest errors that {run} would catch 9 times in 10:")
            blocks.append(Table(columns, [*map(self._row, self.resolution)]))
        shown = [*self.failures.items()][:_MOST_SHOWN]
        return [*blocks, *(f"{count:,} failed: {why}" for why, count in shown), *self._notes()]

    def to_dict(self) -> dict[str, Any]:
        outcome = "verdict", "reason", "faults", "stopped"
        run = "simulations", "steps", "failures", "moved"
        resolution = {name: asdict(r) for name, r in self.resolution.items()}
        named = {name: getattr(self, name) for name in outcome + run}
        return plain(named | {"resolution": resolution, "notes": self._notes()})

    def _conclusion(self, tally: Tally) -> tuple[Verdict, str]:
        if cause := self._unsound():
            return Verdict.INCONCLUSIVE, cause
        if self.faults:
            return Verdict.DISAGREES, self.faults[0] + self._likely_cause()
        if doubt := self._trouble(tally) or self._too_coarse(tally):
            return Verdict.INCONCLUSIVE, doubt
        name, worst = self._coarsest()
        seen = f"to within {worst.bias:.2g} {worst.scale} sd"
        where = f" (for {name}, the least sharply tested)" if len(self.resolution) > 1 else ""
        return Verdict.AGREES, f"the step leaves the posterior invariant, {seen}{where}"

    def _unsound(self) -> str:
        """Why even a right step could fail."""
        if self._repeated_data:
            same = listed(self._repeated_data)
            return f"the simulator returns the same {same} whatever the seed: {_RESEED}"
        if self._habits.fixed_seed:
            return f"the step makes the same move whatever the seed: if it draws at all, {_RESEED}"
        if self._leaks and not self._habits.ignored:
            return (
                f"{self.faults[0]}; but the model holds {listed(self._leaks)} fixed while each "
                "simulation has new data, which fails a step that recomputes that. Write a series "
                "with pm.AR, and give the model and the step the same round numbers for a prior"
            )
        if self.faults and self._habits.remembers:
            return (
                f"{self.faults[0]}; but the same arguments and seed gave different states, so the "
                "step may remember an earlier simulation: keep its caches in the state, turn off "
                "adaptation, and draw only from `rng`"
            )
        if self.faults and self._habits.reads_extra_keys:
            return (
                f"{self.faults[0]}; but the step depends on what it left in "
                f"{listed(self._habits.extra_keys)}, which no start holds. Put a latent variable "
                "in the model, or draw it before it is used; a cache there is out of date"
            )
        return ""

    def _likely_cause(self) -> str:
        if ignored := self._habits.ignored:
            return (
                f": the values of {listed(ignored)} made no difference to the step. Each "
                "simulation has new data, so compute all their statistics inside it"
            )
        overwritten = self._habits.overwritten
        return f": the step changes {listed(overwritten)} in place" if overwritten else ""

    def _trouble(self, tally: Tally) -> str:
        total = f"{self.simulations:,} simulations"
        if self.stopped:
            return f"the run ended after {total}: {self.stopped}"
        if tally.failures:
            failed = f"the step failed in {tally.failures.total():,} of {total}"
            why = commonest(tally.failures)
            return f"{failed}: {why}. If only extreme values cause that, {VAGUE}"
        # A right step ends beyond floating point about as often as it starts there.
        if tally.outside > 10 * tally.undrawn.total():
            return f"{tally.outside:,} of {total} ended where the model has no density"
        return ""

    def _too_coarse(self, tally: Tally) -> str:
        if not self.resolution:
            return "no variable varied between the simulations"
        name, worst = self._coarsest()
        if worst.bias > COARSEST_BIAS and tally.undrawn.total() > 0.01 * self.simulations:
            return (
                f"{tally.undrawn.total():,} of {self.simulations:,} simulations had no start, as "
                f"{commonest(tally.undrawn)}: {VAGUE}"
            )
        if self._still:
            extra = self._habits.extra_keys
            hint = f"; is {listed(extra)} in the state a misspelling?" if extra else ""
            return f"{listed(self._still)} never moved, so nothing shows that it is updated{hint}"
        if worst.bias > COARSEST_BIAS:
            return (
                f"{name} moved too little in {self.simulations:,} simulations to show even a gross "
                "error: raise `steps` or `simulations`"
            )
        return ""

    def _coarsest(self) -> tuple[str, Resolution]:
        return max(self.resolution.items(), key=lambda item: item[1].bias)

    def _row(self, name: str) -> list[object]:
        r = self.resolution[name]
        bias = f"{r.bias:.2g}" if r.bias <= COARSEST_BIAS else None
        width = f"{r.width:.0%}" if r.width < 1 else None
        return [name, f"{self.moved[name]:.0%}", bias, width, r.scale]

    def _notes(self) -> list[str]:
        habits, notes = self._habits, []
        if habits.extra_keys:
            keys = listed(habits.extra_keys)
            notes.append(f"Not in the model, so carried along untested: {keys}.")
        if not habits.repeatable:
            notes.append(
                "The step has a generator or a memory of its own, so it ran in this process alone "
                "and `seed` does not fix the result."
            )
        if self.faults and self._has_potentials:
            notes.append("A simulator that does not match the pm.Potential would cause this too.")
        return notes


def _faults(experiment: Experiment, signs: Floats) -> list[str]:
    """One for each quantity. A variable says more than a density, and a bias more than a width."""
    strongest_first = np.argsort(-abs(signs))[: np.count_nonzero(signs)]
    by_name: dict[str, list[Fault]] = {}
    for feature in strongest_first:
        fault = experiment.features.fault(int(feature), bool(signs[feature] > 0))
        by_name.setdefault(fault.name, []).append(fault)
    best = (min(faults, key=lambda f: (_rank(f), f.of_spread)) for faults in by_name.values())
    return [fault.message for fault in sorted(best, key=_rank)]


def _rank(fault: Fault) -> tuple[int, bool]:
    return Kind.VALUE if fault.kind is Kind.OFFSET else fault.kind, not fault.name


def _resolution(experiment: Experiment, tally: Tally, detectable: Floats, name: str) -> Resolution:
    """By offsets if they serve. A chain shows only the share of an error that it has mixed into."""
    features = experiment.features
    values = [i for i in features.groups[Kind.VALUE, name] if tally.variations[i]]
    offsets = features.groups.get((Kind.OFFSET, name), [])
    mixed = tally.tested * np.minimum(tally.travelled / tally.if_independent, 1)
    for scale, places in ("conditional", offsets), ("prior", values):
        sums = detectable[: 2 * len(features.singles)].reshape(2, -1)[:, places]
        biases, log_widths = sums / _SLOPES / mixed[places]
        if places and biases.max() <= COARSEST_BIAS:
            return Resolution(float(biases.max()), float(np.expm1(log_widths.max())), scale)
    return Resolution(inf, inf, "prior")
