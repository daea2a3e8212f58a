"""`bayescheck check` runs whichever kinds of check a file defines."""

import pytest

MODEL = """
import numpy as np, pymc as pm
from scipy import stats
with pm.Model() as model:
    pm.Normal("b", pm.Normal("a", 1, 3), 4)
"""
CLAIM = "claim = {'a': stats.norm(1, 3), 'b': lambda a: stats.norm(a, 4)}\n"
CONDITIONALS = "conditionals = {'b': lambda a: stats.norm(a, %s)}\n"


@pytest.fixture
def check(run, tmp_path):
    def check(source, *options):
        (tmp_path / "file.py").write_text(MODEL + source)
        return run("check", tmp_path / "file.py", *options)

    return check


def test_several_kinds_get_one_verdict(check):
    result = check(CLAIM + CONDITIONALS % 16, "--json", "--witness", "density")
    assert (result.code, result.json["reason"]) == (1, "the conditionals")
    assert result.json["results"]["the claim"]["verdict"] == "agrees"


def test_conditionals_need_no_claim(check, tmp_path):
    assert check(CONDITIONALS % 4, "--report", tmp_path / "page.html").code == 0
    assert "agrees" in (tmp_path / "page.html").read_text()


def test_a_working_variable_asks_for_no_check(check):
    result = check(CLAIM + "conditionals, move = 2, 0.5", "--json", "--witness", "density")
    assert (result.code, [*result.json["witnesses"]]) == (0, ["density"])


@pytest.mark.parametrize(("sd", "code"), [(3, 0), (4, 1)])
def test_draws_need_no_claim(check, tmp_path, sd, code):
    draws = f"draws = dict(a=np.random.default_rng(0).normal(1, {sd}, 2000))"
    assert check(draws, "--report", tmp_path / "page.html").code == code
    assert "The draws" in (tmp_path / "page.html").read_text()


STEP = """
with model:
    pm.Normal("y", model["b"], 2, observed=0.5)
def step(state, y, rng):
    a = rng.normal((16 + 9 * state["b"]) / 25, 2.4)
    return {"a": a, "b": rng.normal((a + 4 * y) / 5, 3.2 ** %s)}
"""


def test_a_step_is_tested(check):
    right = check(STEP % 0.5, "--json", "--simulations", "200", "--steps", "3")
    assert (right.code, right.json["simulations"], right.json["steps"]) == (0, 200, 3)
    assert check(STEP % 1, "--json").json["reason"].startswith("b comes out too spread out")


def test_a_move(check):
    move = "move = dict(variable='b', proposal=lambda a: stats.norm(a, %s), log_ratio=lambda: 0%s)"
    assert check(move % (4, ", cases=4")).code == 0
    assert check(move % (5, ", cases=4")).code == 1
    assert "unexpected keyword argument 'size'" in check(move % (4, ", size=1")).err


UPDATES = """
q = {"b": stats.norm()}
updates = {
    "a": lambda b: stats.norm((16 + 9 * b.mean()) / 25, 2.4),
    "b": lambda a: stats.norm(a.mean(), %s),
}
"""


def test_variational_updates_are_checked(check):
    right = check(UPDATES % 4, "--json")
    assert (right.code, right.json["kl_gap"]) == (0, pytest.approx(0.22314355))  # log(5/4)
    assert "a variance taken for an sd" in " ".join(check(UPDATES % 16, "--json").json["messages"])


@pytest.mark.parametrize(("variance", "code"), [(25, 0), (16, 1)])
def test_a_laplace_approximation_is_checked(check, tmp_path, variance, code):
    source = f"laplace = stats.multivariate_normal([1, 1], [[9, 9], [9, {variance}]])"
    assert check(source, "--report", tmp_path / "page.html").code == code
