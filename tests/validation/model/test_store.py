import subprocess
import sys

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.graph import Apply, Op
from scipy import stats

from bayescheck.validation.model import kernels, store, template
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.structure import graph_of, structure_of

Y = np.array([0.3, 1.9, 2.4])
Z = np.random.default_rng(0).normal(size=(5, 1))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_folder", lambda: tmp_path / "store")
    return tmp_path / "store"


@pytest.fixture
def compiled(monkeypatch):
    """The graphs that have been rewritten, and not loaded."""
    graphs, compile_graph = [], template.compile_graph
    monkeypatch.setattr(template, "compile_graph", lambda *x: graphs.append(x) or compile_graph(*x))
    return graphs


def as_a_new_process(mean=lambda x: x**2):
    with pm.Model() as model:
        pm.Normal("y", mean(pm.Gamma("x", 3, 1.5)), 0.7, observed=Y)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(template, "_first_seen", lambda new: new)
        return Density(model)


def by_scipy(mean):
    x = np.exp(Z)
    return stats.gamma(3, scale=1 / 1.5).logpdf(x[:, 0]) + stats.norm(mean(x), 0.7).logpdf(Y).sum(1)


def numbers(density):
    return [*density.gradient_at(Z), density.logp_at(Z), density.rounding({"x": np.exp(Z[:, 0])})]


def test_a_stored_graph_is_not_rewritten_again_and_gives_the_same_digits(compiled):
    first = numbers(as_a_new_process())
    assert compiled
    compiled.clear()
    np.testing.assert_equal(numbers(as_a_new_process()), first)
    assert not compiled


def test_a_kernel_does_not_depend_on_those_made_before_it():
    joint = as_a_new_process().joint.template
    kernels.rounding(joint), kernels.gradient(joint)
    assert structure_of([*joint.inputs, *joint.constants], joint.outputs) == joint.key[0]


def test_models_that_differ_in_a_literal_share_no_file():
    for mean in (lambda x: x**2, lambda x: x**-2):
        assert as_a_new_process(mean).logp_at(Z, jacobian=False) == pytest.approx(by_scipy(mean))


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:-9], lambda b: b[:40] + bytes([b[40] ^ 1]) + b[41:]],
    ids=["empty", "cut short", "a flipped bit"],
)
def test_a_damaged_file_is_passed_over_and_replaced(folder, damage):
    store.save("key", [*range(99)])
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert store.load("key") is None
    store.save("key", "again")
    assert store.load("key") == "again"


def test_another_key_or_version_never_reads_the_same_file(monkeypatch, folder):
    monkeypatch.setattr(store, "_FILES", 1)
    store.save(("a", 1), "first")
    assert store.load(("a", 1)) == "first"
    assert store.load(("a", 2)) is store.load(("a", (1,))) is store.load(("a", 1.0)) is None
    monkeypatch.setattr(store, "_versions", lambda: "an upgrade")
    assert store.load(("a", 1)) is None


def test_a_folder_that_cannot_be_written_costs_only_time(folder):
    folder.write_text("a file in its place")
    assert as_a_new_process().logp_at(Z, jacobian=False) == pytest.approx(by_scipy(np.square))


class Doubled(Op):
    __props__ = ()

    def make_node(self, x):
        return Apply(self, [x], [x.type()])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = 2 * inputs[0]


def test_a_users_own_code_or_state_is_never_stored(folder, monkeypatch):
    monkeypatch.setattr(Doubled, "__module__", "__main__")
    monkeypatch.setattr(sys.modules["__main__"], "Doubled", Doubled, raising=False)
    x = pt.dscalar()
    wrapped = pytensor.wrap_py([pt.dscalar], [pt.dscalar])(np.negative)
    for y in Doubled()(x), wrapped(x), x + pytensor.shared(1.0):
        store.save(structure_of([x], [y]), "in the key")
        store.save("in the value", structure_of([x], [y]))
    assert not folder.exists()


def test_a_graph_survives_being_flattened():
    x = pt.dmatrix()
    y = pt.linalg.solve(x + np.eye(2), np.array([1.0, -0.0]))[::-1] * pt.max(x, axis=0)
    flat = structure_of([x], [y, x])
    (again,), (result, same) = graph_of(flat)
    assert same is again
    assert structure_of([again], [result, same]) == flat


RACE = """
import bayescheck as bc, pymc as pm
from scipy import stats
for shape in range(2, 6):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 3, 2, shape=shape), observed=[4] * shape)
    report = bc.check(model, stats.gamma([7] * shape, scale=1 / 3), witnesses=["density"])
    print(report.verdict, report.witnesses["density"].findings)
"""


@pytest.mark.sweep
def test_processes_that_race_for_the_files_and_one_that_follows_all_agree(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTENSOR_FLAGS", f"base_compiledir={tmp_path}")
    command = [sys.executable, "-c", RACE]
    racing = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    said = [process.communicate()[0] for process in racing]
    assert [*(tmp_path / "bayescheck").iterdir()]
    assert said == 2 * [subprocess.check_output(command, text=True)]
    assert said[0].count("agrees [") == 4
