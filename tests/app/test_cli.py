import os
import signal
import subprocess
import sys
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from importlib.metadata import version

import pytest
from sweeps import swept

from bayescheck.analytic import BetaBernoulli
from bayescheck.inputs.errors import ImproperPosterior, NotConverged
from bayescheck.validation.catalogue import CASES

COMMAND = [sys.executable, "-m", "bayescheck"]
MODEL = """
import pymc as pm
from scipy import stats

with pm.Model() as model:
    pm.Bernoulli("y", pm.Beta("p", 7, 2), observed=[1, 0, 1])
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def save(source):
        (tmp_path / "mine.py").write_text(source)
        return tmp_path / "mine.py"

    return save


def test_a_fault_in_typer_is_a_crash_and_no_verdict(run, monkeypatch):
    monkeypatch.delattr("typer.main.get_command")
    code, _, err = run("validate")
    assert (code, "not a verdict" in err) == (4, True)


def test_help_version_and_usage(run):
    code, out, _ = run("--help")
    assert code == 0
    for name in ["validate", "fit", "check", "calibrate", "classify", "lectures"]:
        assert name in out
        assert "--json" in run(name, "--help").out
    assert run("--version").out == f"bayescheck {version('bayescheck')}\n"
    assert run("validate", "--seed", -1).code == run("nothing").code == 2


@pytest.mark.parametrize(
    ("claims", "code"),
    [
        ("claim = stats.beta(9, 3)", 0),
        ("claim = stats.beta(9, 4)", 1),
        ("claim = stats.beta(9, 3); mean = {'p': 0.8}", 1),
        ("claim = stats.beta(9, 3); log_evidence = -1.0", 1),
        ("claim = stats.beta(9, 3); from statistics import mean", 0),
        ("marginals = {'p': stats.beta(9, 3)}", 0),
        ("claim = None", 3),
    ],
)
def test_check_exits_by_the_verdict(run, script, claims, code):
    result = run("check", script(MODEL + claims), "--json", "--witness", "density")
    assert result.code == code
    assert result.json["verdict"] == {0: "agrees", 1: "disagrees", 3: "inconclusive"}[code]


@pytest.mark.sweep
def test_a_file_that_a_script_leaves_open_is_flushed_at_exit(script, tmp_path):
    log = tmp_path / "log.txt"
    source = f"""{MODEL}
claim, cycle = stats.beta(9, 3), [open({str(log)!r}, "wb")]
cycle[0].write(b"kept")
import sys
sys.modules["holder"] = type(sys)("holder")
sys.modules["holder"].cycle = cycle
cycle.append(cycle)
"""
    subprocess.run([sys.executable, "-m", "bayescheck", "check", script(source)], check=True)
    assert log.read_text() == "kept"


def test_a_script_imports_its_neighbours_and_cannot_spoil_the_json(run, script, tmp_path):
    (tmp_path / "models.py").write_text(MODEL)
    source = """
import os
from models import model, stats
print("by print")
os.write(1, b"by descriptor")
claim = stats.beta(9, 3)
if __name__ == "__main__":
    raise RuntimeError
"""
    result = run("check", script(source), "--json", "--report", tmp_path / "check.html")
    del sys.modules["models"]
    assert (result.code, result.json["verdict"]) == (0, "agrees")
    assert result.err == "by print\nby descriptor"
    assert "data:image/png" in (tmp_path / "check.html").read_text()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\n1 / 0", "mine.py, line 2: ZeroDivisionError"),
        ("def f(:", "SyntaxError"),
        ("raise SystemExit(1)", "SystemExit"),
        ("claim = 1", "must define `model`"),
        ("model = 1", "must define `claim`"),
        ("model = claim = 1", "must be a pm.Model"),
        ("model = claim = mean = 1", "`mean` is read as a claim"),
        (MODEL + "claim = lambda p: misspelt", "line 7: NameError"),
    ],
    ids=range(8),
)
def test_a_faulty_script_is_bad_input(run, script, source, message):
    code, out, err = run("check", script(source))
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (ImproperPosterior, 2),
        (NotConverged, 3),
        (BrokenExecutor, 3),
        (MemoryError, 3),
        (EOFError, 4),
        (RuntimeError, 4),
        (KeyboardInterrupt, 130),
    ],
)
def test_no_failure_exits_as_a_disagreement(run, monkeypatch, error, code):
    def fail(*_):
        raise error("why")

    monkeypatch.setattr("bayescheck.validation.catalogue.select", fail)
    result = run("validate", "--json")
    assert (result.code, result.out) == (code, "")
    assert ("Traceback" in result.err) == (code == 4)


@pytest.mark.parametrize("width", [80, swept(120), 140])
def test_the_table_fits_the_terminal(run, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    code, out, err = run("validate", "drug-trial-logit-normal", "drug-trial-3", "--workers", 1)
    assert (code, err) == (0, "")
    assert max(map(len, out.splitlines())) <= width
    for whole in ["drug-trial-logit-normal", "find_MAP", "R-hat", "residual", "0.1201", "2 of 2"]:
        assert whole in out


def test_one_failing_case_does_not_stop_the_others(run, monkeypatch, tmp_path):
    right = CASES["drug-trial-3"]
    monkeypatch.setitem(CASES, "wrong", replace(right, name="wrong", prior=BetaBernoulli(7, 3)))
    monkeypatch.setitem(CASES, "broken", replace(right, name="broken", build=None))
    page, names = tmp_path / "validate.html", ["broken", "wrong", right.name]
    result = run("validate", *names, "--workers", 1, "--json", "--report", page)
    broken, wrong, agreed = result.json["cases"]
    assert result.code == 1
    assert (broken["verdict"], wrong["verdict"]) == ("inconclusive", "disagrees")
    assert "TypeError" in broken["reason"]
    assert agreed["parameters"]["p"]["map"] == pytest.approx(8 / 10)
    assert agreed["density_residual"] < 1e-9 < wrong["density_residual"]
    assert page.read_text().count("<img") == 2
    assert run("validate", "broken").code == 3
    assert run("validate", "unheard-of").code == 2


@pytest.mark.parametrize(
    "command", [["validate"], ["check", "x"], ["fit", "x", "--likelihood=normal"]]
)
def test_an_unwritable_report_is_refused_before_any_work(run, tmp_path, command):
    (tmp_path / "file").touch()
    code, _, err = run(*command, "--report", tmp_path / "file" / "page.html")
    assert code == 2
    assert "cannot write" in err


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.usefixtures("ctrl_c")
def test_an_interruption_leaves_no_file(script, tmp_path, stop):
    source = script("import time\nprint('started', flush=True)\ntime.sleep(60)")
    with subprocess.Popen(
        [*COMMAND, "check", source, "--report", tmp_path / "out" / "page.html"],
        stderr=subprocess.PIPE,
        text=True,
    ) as child:
        assert child.stderr.readline() == "started\n"
        child.send_signal(stop)
        assert child.stderr.read() == "bayescheck: interrupted: no verdict was reached\n"
    assert child.returncode == 130
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.sweep
def test_two_runs_at_once_write_one_whole_page_and_keep_their_verdicts(script, tmp_path):
    """One run also loses its reader, and the other prints in an encoding with no `−`."""
    source, page = script(MODEL + "claim = stats.beta(9, 3)"), tmp_path / "out" / "page.html"
    command = [*COMMAND, "check", source, "--witness", "density", "--report", page]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    narrow = os.environ | {"PYTHONIOENCODING": "ascii"}
    with (
        subprocess.Popen(command, **pipes) as unread,
        subprocess.Popen(command, env=narrow, **pipes) as read,
    ):
        unread.stdout.close()
        assert b"agrees" in read.stdout.read()
        assert read.stderr.read() == unread.stderr.read() == b""
    assert read.returncode == unread.returncode == 0
    assert list(page.parent.iterdir()) == [page]
    assert page.read_text().count("</html>") == 1
