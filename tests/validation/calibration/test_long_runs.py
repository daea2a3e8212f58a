import json
import os
import shutil
import threading
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import bayescheck as bc
from bayescheck.cli import main
from bayescheck.validation.calibration import run
from bayescheck.validation.calibration.result import Calibration

# Written by release 0.1.0: NUTS on `normal_model()`, 40 simulations. Never regenerate it.
VERSION_1 = Path(__file__).with_name("version_1.npz")


def same_ranks(one, other):
    return np.array_equal([*one.ranks.values()], [*other.ranks.values()], equal_nan=True)


def counted(function, calls, stop_at=None):
    def inference(y):
        calls.append(y)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return function(y)

    return inference


def local_cluster(workers, folder):
    return pytest.importorskip("distributed").LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=folder,
    )


@pytest.mark.sweep
def test_dask_gives_the_same_ranks_although_a_worker_is_killed(normal_model, tmp_path):
    here, calls, killed = os.getpid(), [], tmp_path / "killed"

    def fatal_once(mu):
        calls.append(None)
        if os.getpid() != here and len(calls) > 8000 and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), 9)
        return mu**2

    def calibrate(executor):
        calls.clear()
        added = {"square": fatal_once}
        return bc.calibrate(normal_model(), simulations=60, quantities=added, executor=executor)

    alone = calibrate(1)
    with local_cluster(2, tmp_path) as cluster, cluster.get_client() as client:
        shared = calibrate(client)
    assert killed.exists()
    assert shared.verdict == "agrees"
    assert same_ranks(alone, shared)


@pytest.mark.sweep
@pytest.mark.parametrize("closed", ["cluster", "client"])
def test_dask_closing_leaves_the_finished_simulations(closed, normal_model, rule, tmp_path):
    options, calls = {"inference": rule(), "simulations": 5000}, []

    def started(mu):
        calls.append(None)
        if len(calls) == 5000:
            (tmp_path / "started").touch()
        return mu**2

    def close(what):
        for _ in range(1200):
            if not (tmp_path / "started").exists():
                time.sleep(0.1)
        what.close()

    with local_cluster(1, tmp_path) as cluster, cluster.get_client() as client:
        closer = threading.Thread(target=close, args=[cluster if closed == "cluster" else client])
        closer.start()
        path, added = tmp_path / "run.npz", {"square": started}
        result = bc.calibrate(
            normal_model(), **options, quantities=added, executor=client, save=path
        )
        closer.join()
    assert result.verdict == "inconclusive"
    assert "the Dask cluster or its client was closed" in result.message
    assert 0 < result.finished == Calibration.load(path).finished < 5000


def test_threads_give_the_same_ranks(schools):
    with ThreadPoolExecutor(3) as pool:
        results = [bc.calibrate(schools["model"], simulations=12, executor=e) for e in (1, pool)]
    assert same_ranks(*results)


def test_a_dead_worker_leaves_the_finished_simulations(normal_model, rule):
    class Dying(ThreadPoolExecutor):
        lives = 5

        def submit(self, *args):
            self.lives -= 1
            if not self.lives:
                raise BrokenExecutor
            return super().submit(*args)

    with Dying(1) as pool:
        result = bc.calibrate(normal_model(), inference=rule(), executor=pool)
    assert (result.verdict, "a worker process died" in result.message) == ("inconclusive", True)
    assert 0 < result.ranked < 500


def test_an_interrupted_run_carries_on_to_the_same_ranks(normal_model, rule, tmp_path):
    def calibrate(inference, simulations=80, **options):
        model = normal_model(observed=len(calls))  # the observed values play no part
        return bc.calibrate(
            model, simulations=simulations, inference=inference, executor=1, **options
        )

    path, calls = tmp_path / "run.npz", []
    partial = calibrate(counted(rule(), calls, stop_at=52), save=path)  # one looks for a fixed seed
    assert (partial.verdict, partial.finished) == ("inconclusive", 50)
    assert Calibration.load(path).verdict == "inconclusive"

    calls.clear()
    resumed = calibrate(counted(rule(), calls), save=path)
    assert len(calls) == 30 + 1 + 3  # three are replayed, to see that the function is the same
    assert resumed.verdict == "agrees"
    assert same_ranks(resumed, calibrate(rule()))
    assert Calibration.load(path).to_dict() == resumed.to_dict()

    assert calibrate(rule(), 30, save=path).finished == 30
    assert Calibration.load(path).finished == 80
    assert same_ranks(calibrate(rule(), 100, save=path), calibrate(rule(), 100))
    assert [*tmp_path.iterdir()] == [path]


def test_a_run_is_saved_as_it_goes(normal_model, rule, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "_SAVE_EVERY", -1)
    path, seen = tmp_path / "run.npz", []

    def inference(y):
        seen.append(Calibration.load(path).finished if path.exists() else 0)
        return rule()(y)

    bc.calibrate(normal_model(), simulations=3, inference=inference, executor=1, save=path)
    assert seen[-3:] == [0, 1, 2]


def test_another_run_is_refused_and_the_file_is_left_alone(normal_model, rule, tmp_path):
    path = tmp_path / "run.npz"
    same = {"model": normal_model(), "inference": rule(), "simulations": 5, "save": path}
    bc.calibrate(**same)
    content = path.read_bytes()
    for change, words in [
        ({"model": normal_model(prior_sd=2.001)}, "a different model"),
        ({"model": normal_model(size=6)}, "a different model"),
        ({"model": normal_model(name="m")}, "a different model"),
        ({"seed": 1}, "seed 0, not 1"),
        ({"inference": "laplace"}, "inference 'function', not 'laplace'"),
        ({"inference": rule(width=1.001)}, "came out differently"),
        ({"quantities": {"q": lambda mu: mu}}, "a run with quantities"),
    ]:
        with pytest.raises(bc.InputError, match=words):
            bc.calibrate(**same | change | {"simulations": 9})
    assert path.read_bytes() == content


def test_a_version_1_file_opens_and_carries_on(normal_model, tmp_path):
    saved = Calibration.load(VERSION_1)
    assert (saved.verdict, saved.finished) == ("agrees", 40)
    assert np.array_equal(saved.ranks["mu"], np.load(VERSION_1)["ranks"][:, 0])
    path = shutil.copy(VERSION_1, tmp_path)
    longer = bc.calibrate(normal_model(), simulations=45, save=path)
    assert longer.ranked == 45
    assert np.array_equal(longer.ranks["mu"][:40], saved.ranks["mu"])


def test_other_files_are_refused(tmp_path):
    arrays, path = dict(np.load(VERSION_1)), tmp_path / "run.npz"
    newer = json.dumps(json.loads(arrays["header"].item()) | {"version": 2})
    for write, words in [
        (lambda: None, "there is no file"),
        (lambda: path.write_text("notes"), "not a saved calibration"),
        (lambda: path.write_bytes(VERSION_1.read_bytes()[:900]), "damaged"),
        (lambda: np.savez(path, x=[1]), "not a saved calibration"),
        (lambda: np.savez(path, **arrays | {"ranks": arrays["ranks"][:3]}), "damaged"),
        (lambda: np.savez(path, **arrays | {"header": newer}), "format version 2"),
    ]:
        write()
        with pytest.raises(bc.InputError, match=words):
            Calibration.load(path)


SCRIPT = """
import numpy as np, pymc as pm
from scipy import stats

with pm.Model() as model:
    pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=0.0)
calls = []

def inference(y):
    calls.append(y)
    if len(calls) == {stop_at}:
        raise KeyboardInterrupt
    return stats.norm(y / 2, {sd})
"""


class TestCommand:
    @pytest.fixture
    def command(self, tmp_path, capsys):
        def call(*arguments, sd=0.5**0.5, stop_at=None):
            (file := tmp_path / "mine.py").write_text(SCRIPT.format(sd=sd, stop_at=stop_at))
            code = main(["calibrate", str(file), "--simulations", "100", *map(str, arguments)])
            return code, *capsys.readouterr()

        return call

    def test_the_exit_code_is_the_verdict(self, command, tmp_path):
        code, output, errors = command("--json")
        assert (code, json.loads(output)["verdict"], errors) == (0, "agrees", "")
        code, output, _ = command("--report", tmp_path / "page.html", sd=0.2)
        assert (code, "too narrow" in output) == (1, True)
        assert "data:image/png" in (tmp_path / "page.html").read_text()
        assert command("--inference", "laplace", "--simulations", 5)[0] == 3
        assert command("--draws", 3)[0] == 2

    def test_ctrl_c_keeps_the_finished_simulations_unasked(self, command, tmp_path, monkeypatch):
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
        code, _, errors = command(stop_at=42)
        (path,) = tmp_path.glob("*/mine.npz")
        assert (code, f"40 simulations are kept: add --save {path}" in errors) == (130, True)
        assert command("--save", path)[0] == 0

    @pytest.mark.sweep
    def test_the_example(self, schools_file, capsys):
        assert main(["calibrate", str(schools_file), "--simulations", "40", "--json"]) == 0
        assert "theta[7]" in json.loads(capsys.readouterr().out)["findings"]
