import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import psutil
import pytest

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.seeds import stream
from bayescheck.validation import parallel
from bayescheck.validation.parallel import run_tasks


def results_of(setup, tasks, executor):
    results = {}
    run_tasks(setup, tasks, results.__setitem__, executor)
    return results


def in_helper(folder, action):
    """A setup whose tasks dawdle here until another process has joined in and called `action`."""
    here, joined = os.getpid(), folder / "joined"

    def setup():
        identity = os.getpid(), time.perf_counter_ns()

        def work(task):
            if os.getpid() != here:
                joined.touch()
                action()
            elif not joined.exists():
                time.sleep(0.1)
            return stream(3, task).random(), identity

        return work

    return setup


@pytest.fixture
def no_process_is_left():
    before = set(psutil.Process().children(recursive=True))
    yield
    new = set(psutil.Process().children(recursive=True)) - before
    assert [p for p in new if "resource_tracker" not in " ".join(p.cmdline())] == []


@pytest.mark.usefixtures("no_process_is_left")
@pytest.mark.parametrize("executor", [2, None])
def test_local_processes_share_the_work_and_each_sets_up_once(tmp_path, monkeypatch, executor):
    monkeypatch.setattr(parallel.loky, "cpu_count", lambda: 2)
    results = results_of(in_helper(tmp_path, lambda: None), range(600), executor)
    assert [results[task][0] for task in range(600)] == [stream(3, t).random() for t in range(600)]
    identities = {identity for _, identity in results.values()}
    assert len(identities) == len({process for process, _ in identities}) == 2


@pytest.mark.parametrize(
    "pool",
    [lambda: ThreadPoolExecutor(3), lambda: ProcessPoolExecutor(2, get_context("spawn"))],
    ids=["threads", "spawned processes"],
)
def test_closures_run_on_a_standard_executor_which_stays_open(pool):
    factor = 7
    with pool() as executor:
        results = results_of(lambda: lambda task: factor * task, range(200), executor)
        assert executor.submit(abs, -1).result() == 1
    assert results == {task: 7 * task for task in range(200)}


def test_a_short_job_starts_no_process(monkeypatch):
    monkeypatch.setattr(parallel, "_local_processes", None)
    assert results_of(lambda: abs, [-1, -2], None) == {-1: 1, -2: 2}
    assert results_of(lambda: abs, [], 2) == {}


def test_only_a_few_batches_are_out_at_once():
    class Counting(ThreadPoolExecutor):
        submitted = 0

        def submit(self, *args):
            self.submitted += 1
            return super().submit(*args)

    at_first_result = []
    with Counting(2) as pool:
        run_tasks(
            lambda: abs, range(10**4), lambda *_: at_first_result.append(pool.submitted), pool
        )
    assert at_first_result[0] <= 6
    assert pool.submitted < 1000


@pytest.mark.usefixtures("no_process_is_left")
def test_a_dead_worker_is_named_as_such(tmp_path):
    with pytest.raises(BrokenExecutor, match=r"^a worker process died[^\n]*$"):
        results_of(in_helper(tmp_path, lambda: os._exit(9)), range(600), 2)


@pytest.mark.usefixtures("no_process_is_left")
def test_a_workers_exception_is_raised_as_itself(tmp_path):
    with pytest.raises(ZeroDivisionError):
        results_of(in_helper(tmp_path, lambda: 1 / 0), range(600), 2)


def test_a_job_that_cannot_be_pickled_stays_here_unless_processes_were_asked_for(monkeypatch):
    lock = threading.Lock()

    def setup():
        return lambda task: lock.locked()

    monkeypatch.setattr(parallel._Job, "_is_long", lambda _: True)
    assert len(results_of(setup, range(5), None)) == 5
    with pytest.raises(InputError, match="use executor=1"):
        results_of(setup, range(5), 2)


@pytest.mark.parametrize("executor", [0, -1, 1.5, "dask"])
def test_a_bad_executor_is_refused(executor):
    with pytest.raises(InputError, match="executor is"):
        results_of(lambda: abs, [1], executor)


UNGUARDED_SCRIPT = """
import os, time
from bayescheck.validation.parallel import run_tasks

print("started", flush=True)
def keep(task, process):
    if process != os.getpid():
        print("shared", flush=True)
try:
    run_tasks(lambda: lambda task: time.sleep(0.05) or os.getpid(), range(2000), keep, 2)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it signals a process group")
@pytest.mark.usefixtures("ctrl_c")
def test_a_script_without_a_main_guard_runs_once_and_ctrl_c_leaves_no_process(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, script], start_new_session=True, **pipes) as run:
        assert [run.stdout.readline(), run.stdout.readline()] == ["started\n", "shared\n"]
        children = psutil.Process(run.pid).children(recursive=True)
        os.killpg(run.pid, signal.SIGINT)
        output, errors = run.communicate(timeout=60)
    assert (output.split()[-1], errors) == ("interrupted", "")
    _, alive = psutil.wait_procs(children, timeout=3)
    assert [p for p in alive if p.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize("cancel", [False, True])
def test_an_executor_that_is_shut_down_says_so(cancel):
    kept = []

    def keep(task, result):
        kept.append(result)
        pool.shutdown(cancel_futures=cancel)

    with ThreadPoolExecutor(1) as pool, pytest.raises(BrokenExecutor, match="executor was closed"):
        run_tasks(lambda: lambda task: time.sleep(0.01) or -task, range(500), keep, pool)
    assert sorted(kept, reverse=True) == [-task for task in range(len(kept))]
    assert len(kept) >= (1 if cancel else 3)
