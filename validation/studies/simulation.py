"""An estimator's errors on simulated samples, in seeded blocks of bounded size."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bayescheck.analytic.frozen import frozen
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import vectorised
from bayescheck.inputs.seeds import stream
from bayescheck.validation.compare.rounding import TRIAL_ROWS, rounding_error
from bayescheck.validation.parallel import run_tasks
from bayescheck.validation.tolerances import SAFETY

type Sampler = Callable[[np.random.Generator, tuple[int, int]], Floats]
type Task = tuple[int, int, int]  # the sample size, and the first and last replication

_BLOCK = 2**15  # numbers drawn at once: they stay in the processor's cache
_TASK = 2**21  # numbers drawn from one seed
_TRIAL_SAMPLES = 16
_LONGEST_TASK = 2**12  # replications, so that a slow estimator's work can be shared too


@np.errstate(all="ignore")  # estimates that are not finite are counted and reported
def simulate(
    estimator: Callable[..., Any],
    distribution: Any,
    truth: float,
    sizes: Sequence[int],
    replications: int,
    seed: int,
    executor: Any,
) -> dict[int, Floats]:
    """The errors at each sample size. They do not depend on the executor."""
    draw, n = _sampler(distribution), sizes[0]
    if not callable(estimator):
        raise InputError(f"estimator is {estimator!r}, but must be a function of one sample")
    rows = int(np.clip(_TASK // _TRIAL_SAMPLES // n, 2, _TRIAL_SAMPLES))
    # The trial is never square, so that mixed-up axes show.
    trial = draw(stream(seed, "study", "trial"), (rows + 1 if rows == n else rows, n))
    at_once = vectorised(estimator, trial, _one_by_one(estimator, trial.copy()))
    estimate = at_once or partial(_one_by_one, estimator)
    _require_fresh_samples(estimate, draw, n, stream(seed, "study", "fixed seed"))
    work = partial(_run, estimate, draw, seed)
    estimates = {n: np.empty(replications) for n in sizes}
    tasks = [
        (n, *span) for n in sizes for span in _spans(replications, min(_TASK // n, _LONGEST_TASK))
    ]

    def keep(task: Task, values: Floats) -> None:
        n, first, last = task
        estimates[n][first:last] = values

    if executor is None and at_once and sum(sizes) * replications <= _TASK:
        for task in tasks:  # done in about the time that it takes to prepare for workers
            keep(task, work(task))
    else:
        run_tasks(lambda: work, tasks, keep, executor)
    for n, values in estimates.items():
        rounding = _rounding(estimate, draw, n, values, stream(seed, "study", "rounding", n))
        values -= truth
        if np.ptp(values) <= rounding:
            values[:] = 0 if abs(values[0]) <= rounding else values[0]
    return estimates


def _require_fresh_samples(
    estimate: Callable[[Floats], Floats], draw: Sampler, n: int, rng: np.random.Generator
) -> None:
    """The estimator runs before each draw, as it may seed a generator that the two share."""
    blocks = [draw(rng, (1, n))]
    for _ in range(2):
        estimate(blocks[0].copy())
        blocks.append(draw(rng, (max(_BLOCK // n, 1), n)).copy())
    _, first, second = blocks
    if np.array_equal(first, second) and np.any(first != first.flat[0]):
        raise InputError(
            "distribution returns the same samples every time, so the replications would be "
            "copies: remove the fixed seed, and draw from the `rng` that it is given"
        )


def _rounding(
    estimate: Callable[[Floats], Floats],
    draw: Sampler,
    n: int,
    estimates: Floats,
    rng: np.random.Generator,
) -> float:
    """How far rounding alone can spread the estimates; 0 if they plainly vary by more."""
    sample = draw(rng, (1, n))
    if sample.dtype.kind not in "fiu":
        return 0.0
    epsilon = float(np.finfo(np.result_type(sample, 1.0)).eps)
    if not 0 < np.ptp(estimates) <= epsilon**0.5 * max(abs(sample).max(), abs(estimates[0])):
        return 0.0
    trial = {"samples": draw(rng, (min(TRIAL_ROWS, _TASK // n + 1), n))}
    error = rounding_error(lambda x: np.asarray(estimate(x["samples"]), float), trial, epsilon, rng)
    # Rounding that is rare, or that acts on whole numbers, does not show in the trial.
    return max(float(error), SAFETY * epsilon * abs(estimates[0]))


def _spans(total: int, length: int) -> list[tuple[int, int]]:
    length = max(length, 1)
    return [(first, min(first + length, total)) for first in range(0, total, length)]


def _run(estimate: Callable[[Floats], Floats], draw: Sampler, seed: int, task: Task) -> Floats:
    n, first, last = task
    # Drawing is nearly all of the work, and SFC64 is NumPy's fastest generator.
    seeds: Any = stream(seed, "study", n, first).bit_generator.seed_seq
    rng = np.random.Generator(np.random.SFC64(seeds))
    values = np.empty(last - first)
    with np.errstate(all="ignore"):  # again, as this may be another process
        for start, stop in _spans(values.size, _BLOCK // n):
            values[start:stop] = estimate(draw(rng, (stop - start, n)))
    return values


def _sampler(distribution: Any) -> Sampler:
    if callable(distribution) and not hasattr(distribution, "support"):
        return partial(_users_draws, distribution)
    law = frozen(distribution, "distribution")
    return lambda rng, shape: law.draw(shape, rng)


def _users_draws(sampler: Sampler, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
    samples = np.asarray(sampler(rng, shape))
    if samples.shape[:2] != shape:
        raise InputError(f"distribution(rng, {shape}) returned an array of shape {samples.shape}")
    return samples


def _one_by_one(estimator: Callable[..., Any], samples: Floats) -> Floats:
    values = np.array([estimator(sample) for sample in samples])
    if values.ndim != 1 or values.dtype.kind not in "biuf":
        raise InputError(f"the estimator returned {values[0]!r}, but must return one real number")
    return values
