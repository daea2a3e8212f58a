"""The one way to run many independent tasks: here, on local cores, on an executor or on Dask."""

import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from multiprocessing import current_process
from pickle import PicklingError
from time import perf_counter
from typing import Any
from uuid import uuid4

import cloudpickle
import loky
from threadpoolctl import ThreadpoolController

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.threads import has_turn, turn

type Setup[Task, Result] = Callable[[], Callable[[Task], Result]]

_BATCH_SECONDS = 0.25  # long enough to hide the cost of a message, short enough to lose little
_HELPERS_PAY_FROM = 4.0  # seconds of work left; a new process needs about as long to be of use
_BATCHES_AHEAD = 3  # for each worker
_ORPHANS_EXIT_AFTER = 600  # seconds, in case this process is killed outright


def run_tasks[Task, Result](
    setup: Setup[Task, Result],
    tasks: Iterable[Task],
    keep: Callable[[Task, Result], object],
    executor: Any = None,
) -> None:
    """Call `work = setup()` once in each process, then `keep(task, work(task))` here for each task.

    Results arrive in any order, and none is held after `keep` has had it. They do not depend on
    where they were computed if each task seeds itself from what it is, as with `stream`.

    `executor` is None for the local cores, once the job proves long enough to need them; a number
    of local processes, this one included; a `concurrent.futures.Executor`; or a Dask client.
    A worker's death raises `BrokenExecutor`, unless the executor replaces it as Dask does.
    So does an executor that is closed meanwhile, after all that it finished has been kept.
    """
    job, is_dask = _Job(setup, deque(tasks), keep), hasattr(executor, "get_executor")
    is_pool = is_dask or isinstance(executor, Executor)
    if not (is_pool or executor is None or (isinstance(executor, int) and executor >= 1)):
        raise InputError(
            f"executor is {executor!r}, but must be a number of processes from 1 up, "
            "a concurrent.futures.Executor or a Dask client"
        )
    try:
        if not is_pool:
            job.run_locally(executor)
        elif has_turn():
            job.run_locally(1)  # its workers may be threads, which would wait for ours for ever
        elif is_dask:
            _run_on_dask(job, executor)
        else:
            workers = getattr(executor, "_max_workers", None) or loky.cpu_count()
            job.run_on(executor, _pickled(setup), lambda: workers)
    except _Closed as error:
        what = "the Dask cluster or its client" if is_dask else "the executor"
        raise BrokenExecutor(f"{what} was closed, or cancelled the work") from error
    except BrokenExecutor as error:
        raise BrokenExecutor(
            "a worker process died: the system may have run out of memory, "
            "or compiled code crashed in it; try fewer workers"
        ) from error


class _Worker[Task, Result]:
    """Runs a batch of tasks in one turn, as most users' code is not thread-safe, and times it."""

    def __init__(self, setup: Setup[Task, Result]) -> None:
        self._work, self._threads = setup(), ThreadpoolController()

    def __call__(self, batch: list[Task]) -> tuple[list[Result], float]:
        with turn(), self._threads.limit(limits=1):  # their number changes how sums are rounded
            start = perf_counter()
            return [self._work(task) for task in batch], perf_counter() - start


@dataclass
class _Job[Task, Result]:
    """The tasks that are left, and how long the `finished` ones took, which sizes the batches."""

    setup: Setup[Task, Result]
    waiting: deque[Task]
    keep: Callable[[Task, Result], object]
    running: dict[Future[tuple[bytes, float]], list[Task]] = field(default_factory=dict)
    finished: int = 0
    seconds: float = 0.0

    def run_on(self, executor: Executor, payload: Any, workers: Callable[[], int]) -> None:
        try:
            while self.waiting or self.running:
                self._hand_out(executor, payload, workers())
                self._collect(timeout=1)
        except _Closed:
            self._collect(timeout=0)
            raise
        finally:
            for future in self.running:
                with suppress(Exception):  # a closed cluster has nothing left to cancel
                    future.cancel()

    def run_locally(self, processes: int | None) -> None:
        """This process works too, so a short job never waits for another to start."""
        if not self.waiting:
            return
        cores = 1 if current_process().daemon else loky.cpu_count()  # a daemon cannot have children
        work, helpers = _Worker(self.setup), (processes or cores) - 1
        if processes is None:
            self._do_one(work)
            self.finished, self.seconds = 0, 0.0  # untimed: it may compile
            while self.waiting and not self._is_long():
                self._do_one(work)
        if helpers and len(self.waiting) > 1:
            # Unless processes were asked for, a job that cannot travel simply stays here.
            with nullcontext() if processes else suppress(_CannotTravel):
                self._share(work, min(helpers, len(self.waiting)))
        while self.waiting:
            self._do_one(work)

    def _share(self, work: _Worker[Task, Result], helpers: int) -> None:
        payload = _pickled(self.setup)
        with _local_processes(helpers) as pool:
            ready = pool.submit(_run_batch, payload, cloudpickle.dumps([]))
            while self.waiting or self.running:
                if self.waiting:
                    self._do_one(work)
                self._collect(timeout=0 if self.waiting else 1)
                if ready.done():
                    ready.result()
                    self._hand_out(pool, payload, helpers)

    def _is_long(self) -> bool:
        left = len(self.waiting) * self.seconds / max(self.finished, 1)
        return self.seconds > _BATCH_SECONDS and left > _HELPERS_PAY_FROM

    def _do_one(self, work: _Worker[Task, Result]) -> None:
        batch = [self.waiting.popleft()]
        self._record(batch, *work(batch))

    def _hand_out(self, executor: Executor, payload: Any, workers: int) -> None:
        slots = _BATCHES_AHEAD * max(workers, 1)
        while self.waiting and len(self.running) < slots:
            in_time = _BATCH_SECONDS * self.finished / self.seconds if self.seconds else 1
            size = max(1, int(min(in_time, len(self.waiting) / (2 * slots))))
            batch = [self.waiting.popleft() for _ in range(size)]
            tasks = cloudpickle.dumps(batch)
            with _while_open():
                self.running[executor.submit(_run_batch, payload, tasks)] = batch

    def _collect(self, timeout: float) -> None:
        done, _ = wait(self.running, timeout, FIRST_COMPLETED)
        cancelled = {future for future in self.running if future.cancelled()}
        for future in sorted(done - cancelled, key=lambda f: f.exception() is not None):
            results, seconds = future.result()  # so results are kept before an error is raised
            self._record(self.running.pop(future), cloudpickle.loads(results), seconds)
        if cancelled:
            raise _Closed

    def _record(self, batch: list[Task], results: list[Result], seconds: float) -> None:
        self.finished, self.seconds = self.finished + len(batch), self.seconds + seconds
        for task, result in zip(batch, results, strict=True):
            self.keep(task, result)


def _run_on_dask(job: _Job[Any, Any], client: Any) -> None:
    from distributed import KilledWorker

    def workers() -> int:
        with _while_open():
            return sum(client.nthreads().values())

    setup = _pickled(job.setup)
    with _while_open():
        # As a task's result the payload travels once, and is made again if its worker dies.
        payload = client.submit(bytes, setup, pure=False)
    try:
        job.run_on(client.get_executor(pure=False), payload, workers)
    except KilledWorker as error:
        raise BrokenExecutor from error


class _Closed(Exception):
    """The executor takes no more work."""


@contextmanager
def _while_open() -> Iterator[None]:
    """Round a request to an executor. A closed one refuses in many ways, by how far it has got."""
    try:
        yield
    except BrokenExecutor:
        raise
    except Exception as error:
        raise _Closed from error


@contextmanager
def _local_processes(count: int) -> Iterator[Executor]:
    """Fresh interpreters that do not run the user's script again, and leave Ctrl-C to this one."""
    pool = loky.ProcessPoolExecutor(
        count,
        timeout=_ORPHANS_EXIT_AFTER,
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


class _CannotTravel(InputError):
    def __str__(self) -> str:
        return f"the job cannot run in another process ({self.args[0]}): use executor=1"


def _pickled(setup: Setup[Any, Any]) -> bytes:
    """Unique to this run, so that no worker reuses what it set up for an earlier one."""
    try:
        return cloudpickle.dumps((setup, uuid4()))
    except (PicklingError, TypeError) as error:
        raise _CannotTravel(str(error)) from error


@lru_cache(maxsize=2)
def _set_up(payload: bytes) -> _Worker[Any, Any]:
    try:
        setup, _ = cloudpickle.loads(payload)
    except (ImportError, AttributeError) as error:
        raise _CannotTravel(str(error)) from error
    return _Worker(setup)


def _run_batch(payload: bytes, batch: bytes) -> tuple[bytes, float]:
    with turn():
        results, seconds = _set_up(payload)(cloudpickle.loads(batch))
        return cloudpickle.dumps(results), seconds
