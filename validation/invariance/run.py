"""The exact invariance test (Geweke, 2004; Gandy and Scott, 2020), paired and sequential."""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from typing import Any

from bayescheck.inputs.arrays import whole_number
from bayescheck.validation.calibration.result import INTERRUPTED
from bayescheck.validation.invariance.experiment import Experiment, Tally
from bayescheck.validation.invariance.result import Invariance
from bayescheck.validation.parallel import run_tasks
from bayescheck.validation.results.progress import progress

_LEAST_SIMULATIONS = 100


class _Settled(Exception):
    """No further simulation can change the verdict."""


def check_sampler(
    model: Any,
    step: Callable[..., Any],
    *,
    simulations: int = 4000,
    steps: int = 5,
    simulator: Callable[..., Any] | None = None,
    seed: int = 0,
    executor: Any = None,
) -> Invariance:
    """Test that your sampler's code leaves the posterior of `model` invariant.

    Parameters drawn from the prior are an exact posterior draw for data drawn from them, and must
    still be one after a few steps. So the test needs no burn-in, and stops as soon as it sees an
    error. The model's observed values give only shapes. A right step fails at most once in 1,000.

    Parameters
    ----------
    step
        `step(state, y, rng)` returns the next state, a dict of the free variables by name. After
        the state, its arguments name observed variables, `pm.Data`, or `data`, `rng` and `seed`.
    simulations
        The most data sets to draw. Four times as many see errors half the size.
    steps
        Taken in each simulation. A chain that moves slowly needs more.
    simulator, executor
        As for `calibrate`. The result depends on `seed`, and not on the executor.

    >>> model = models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2))
    >>> def step(state, data, rng):
    ...     return {"p": rng.beta(7 + data.sum(), 2 + len(data))}
    >>> bc.check_sampler(model, step).reason
    'p comes out too low'
    """
    simulations = whole_number(simulations, "simulations", _LEAST_SIMULATIONS)
    steps, seed = whole_number(steps, "steps", 1), whole_number(seed, "seed")
    experiment = Experiment(model, step, simulator, steps, seed)
    habits, size = experiment.habits, experiment.batch
    tasks = enumerate(min(size, simulations - done) for done in range(0, simulations, size))
    total, counted, early, stopped = experiment((0, 0)), 0, dict[int, Tally](), ""

    def keep(task: tuple[int, int], tally: Tally) -> None:
        """In order: how soon a batch finishes may depend on what it drew."""
        nonlocal total, counted
        early[task[0]] = tally
        advance(task[1])
        while counted in early:
            total, counted = total + early.pop(counted), counted + 1
            bets = experiment.bets(total)
            is_hopeless = total.simulations >= _LEAST_SIMULATIONS and bets.unknown > total.tested
            if is_hopeless or bets.excess.max() >= 0:
                raise _Settled

    if habits.fixed_seed or experiment.repeated_data:
        return Invariance(experiment, total)
    try:
        with progress("Testing the step", simulations) as advance, suppress(_Settled):
            # Copies of a step's own generator would give every worker the same numbers.
            run_tasks(lambda: experiment, tasks, keep, executor if habits.repeatable else 1)
    except KeyboardInterrupt:
        stopped = INTERRUPTED
    except BrokenExecutor as error:
        stopped = str(error)
    return Invariance(experiment, total, stopped)
