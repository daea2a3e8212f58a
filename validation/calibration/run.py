"""Simulation-based calibration (Talts et al., 2018) of a model and a way to fit it."""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from functools import partial
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any

from bayescheck.inputs.arrays import finite, require, whole_number
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.files import require_writable
from bayescheck.validation.calibration.experiment import RankExperiment, SimulationResult
from bayescheck.validation.calibration.quantities import Added
from bayescheck.validation.calibration.ranks import LEAST_DRAWS
from bayescheck.validation.calibration.record import RunRecord
from bayescheck.validation.calibration.result import INTERRUPTED, Calibration
from bayescheck.validation.parallel import run_tasks
from bayescheck.validation.results.progress import progress

_SAVE_EVERY = 10.0  # seconds


def calibrate(
    model: Any,
    *,
    simulations: int = 500,
    inference: Any = "nuts",
    simulator: Callable[..., Any] | None = None,
    quantities: Added = (),
    draws: int = 1000,
    tune: int = 400,
    target_accept: float = 0.95,
    seed: int = 0,
    executor: Any = None,
    save: str | PathLike[str] | None = None,
) -> Calibration:
    """Draw parameters and data from the prior, fit the data, and rank the truth among the draws.

    If the inference is right, every rank is uniform. The model's observed values give only shapes.

    Parameters
    ----------
    inference
        "nuts", "laplace", or a function of the data. It returns draws by variable name, an ArviZ
        tree, or a distribution in any form that `check` takes. Its arguments name observed
        variables, or `data`, `rng`, `seed` and `draws`.
    simulator
        A function of the parameters and `rng` that returns the data, in place of the likelihood.
        If that is a `pm.Potential`, it returns new values for the `pm.Data` that this reads.
    quantities
        More to rank: names of deterministics, or a dict of functions of the model's variables.
    draws, tune, target_accept
        For each fit by NUTS, which runs one chain. A function may ask for `draws` too.
    executor
        A number of local processes, a `concurrent.futures.Executor` or a Dask client. By default,
        the local cores. The ranks do not depend on it.
    save
        A file to keep the run in. If it exists, the run carries on from it.

    After Ctrl-C or a worker's death, the result holds what was finished and is inconclusive.

    `simulations` is the number of data sets drawn from `model`, and `seed` fixes them all.

    >>> model = models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2))
    >>> bc.calibrate(model, inference=analytic.BetaBernoulli(7, 2), simulations=100).verdict
    'agrees'
    """
    simulations = whole_number(simulations, "simulations", 1)
    accept = finite(target_accept, "target_accept")
    require((accept > 0) & (accept < 1), accept, "target_accept", "above 0 and below 1")
    path = None if save is None else Path(save)
    if path:
        require_writable(path)
    setup = partial(
        RankExperiment,
        model,
        inference,
        simulator,
        quantities,
        draws=whole_number(draws, "draws", LEAST_DRAWS),
        tune=whole_number(tune, "tune", 1),
        target_accept=float(accept),
        seed=whole_number(seed, "seed"),
    )
    record = _record(setup(), simulations, path)
    saved_at = monotonic()

    def keep(index: int, result: SimulationResult) -> None:
        nonlocal saved_at
        record.add(index, result)
        advance()
        if path and monotonic() > saved_at + _SAVE_EVERY:
            record.write(path)
            saved_at = monotonic()

    waiting, stopped = record.waiting, ""
    try:
        with progress("Calibrating", simulations) as advance:
            advance(simulations - len(waiting))
            run_tasks(setup, waiting, keep, executor)
    except KeyboardInterrupt:
        stopped = INTERRUPTED
    except BrokenExecutor as error:
        stopped = str(error)
    finally:
        if path and record.waiting != waiting:
            record.write(path)
    return Calibration(record, stopped)


def _record(experiment: RankExperiment, simulations: int, path: Path | None) -> RunRecord:
    if path is None or not path.exists():
        probes = experiment.probes
        record = RunRecord(experiment.settings, probes, experiment.measure(probes))
    else:
        record = RunRecord.read(path)
        if difference := record.difference(experiment):
            raise InputError(f"{path} holds {difference}: save this run in another file")
    record.plan(simulations)
    record.fixed_seed = experiment.fixed_seed()
    return record
