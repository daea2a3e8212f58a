"""If an upgrade of PyMC, PyTensor or nutpie fails here, mend validation/model/private.py."""

import ast
import ctypes
from pathlib import Path

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile import get_mode
from scipy import stats

import bayescheck as bc
from bayescheck.validation.model import private
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.nuts import nuts

VALIDATION = Path(__file__).parents[3] / "validation"


def test_the_default_transform():
    assert private.default_transform(pm.Gamma.dist(3, 2)).name == "log"
    assert private.default_transform(pm.Normal.dist(3, 2)) is None


def test_a_graph_is_linked_without_rewriting():
    x = pt.dscalar()
    run = private.without_rewriting(([x], [pt.log(1 + x)]), get_mode("FAST_COMPILE"))
    assert run(np.array(1e-20)) == [0]  # which PyTensor would make log1p


def test_the_classes_of_hurdles_and_covariances():
    assert isinstance(pm.HurdleGamma.dist(0.3, 3, 2).owner.op, private.HurdleRV)
    packed = pm.LKJCholeskyCov.dist(n=2, eta=3, sd_dist=pm.Gamma.dist(3, 2), compute_corr=False)
    assert isinstance(packed.owner.op, private.LKJCholeskyCovRV)


@pytest.mark.parametrize(
    ("build", "kinds"),
    [
        (lambda: pm.Truncated.dist(pm.Poisson.dist(3), 2, 7), [pm.Poisson]),
        (lambda: pm.Censored.dist(pm.Poisson.dist(3), 2, 7), [pm.Poisson]),
        (lambda: pm.HurdleGamma.dist(0.3, 3, 2), [pm.DiracDelta, pm.Gamma]),
        (lambda: pm.CustomDist.dist(dist=lambda size: pm.Poisson.dist(3, size=size)), [pm.Poisson]),
        (
            lambda: pm.Mixture.dist([0.3, 0.7], [pm.Gamma.dist(3, 2), pm.Beta.dist(3, 2)]),
            [pm.Gamma, pm.Beta],
        ),
    ],
)
def test_the_sources_of_a_wrapping_distribution(build, kinds):
    for source, kind in zip(private.sources(build())[: len(kinds)], kinds, strict=True):
        assert isinstance(source.owner.op, kind)


def test_the_sources_of_a_point_mass_and_of_missing_data():
    assert private.sources(pm.DiracDelta.dist(7))[0].data == 7
    with pm.Model() as model, pytest.warns(pm.exceptions.ImputationWarning):
        pm.MvNormal("y", [2, 3], np.eye(2), observed=[1, np.nan])
    assert isinstance(private.sources(model.free_RVs[0])[0].owner.op, pm.MvNormal)


@pytest.mark.parametrize("wrapper", [pm.Truncated, pm.Censored])
def test_the_limits(wrapper):
    ends = private.limits(wrapper.dist(pm.Poisson.dist(3), 2, 7))
    assert [end.eval(mode="FAST_COMPILE") for end in ends] == [2, 7]


def test_a_deterministic_is_a_view_of_its_expression():
    with pm.Model():
        expression = pm.math.exp(pm.Normal("x"))
        assert private.unviewed(pm.Deterministic("y", expression)) is expression


def test_a_deterministic_keeps_its_meaning_in_a_copied_model():
    with pm.Model() as model:
        pm.Deterministic("y", pm.math.exp(pm.Normal("x", 0.4, 0.7)))
    claim = {"y": stats.lognorm(0.7, scale=np.exp(0.4))}
    assert bc.check(model.copy(), claim, witnesses=["density"]).verdict == "agrees"
    assert (
        bc.check(model.copy(), {"y": stats.norm(0.4, 0.7)}, witnesses=["density"]).verdict
        != "agrees"
    )


def test_a_model_with_initial_values_can_be_copied_and_keeps_them():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", initval=0.7))
    copied = pm.observe(private.without_initial_values(model), {"y": 2.0})
    assert [rv.name for rv in copied.free_RVs] == ["x"]
    assert model.rvs_to_initial_values[model["x"]] == 0.7


def test_the_numba_function_and_its_key():
    x = pt.dvector()
    kernel = private.jitted(pytensor.function([x], [3 * x], mode="NUMBA"))
    assert kernel(np.array([2.0]))[0] == 6
    assert isinstance(private.cache_key(kernel), str)


def test_a_function_from_source_reads_an_address():
    source = "def function(address):\n    return carray(pointer(address), 1, np.float64)[0]"
    function = private.from_source(source, {"np": np, "carray": numba.carray}, None)
    value = ctypes.c_double(2.5)
    assert numba.njit(function)(ctypes.addressof(value)) == 2.5


@pytest.mark.parametrize("renamed", [None, "CompiledPyMCModel"])
def test_a_rename_in_nutpie_costs_only_the_fast_sampler(renamed, monkeypatch):
    if renamed:
        monkeypatch.delattr(f"nutpie.compile_pymc.{renamed}")
    with pm.Model() as model:
        pm.Normal("x", 3, 2)
    chains = nuts(Density(model), np.zeros((1, 1)), np.random.default_rng(0), draws=20, tune=20)
    assert chains.z.shape == (1, 20, 1)
    assert ("energy" in chains.statistics) == (renamed is None)  # only nutpie reports it


def used_names(source):
    """Each imported name in full, and each attribute with a dot before it."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute):
            yield f".{node.attr}"


def is_internal(name):
    starts = "pytensor", "nutpie", "numba", "pymc.", ".rvs_to_", ".values_to_"
    return name.startswith(starts) or name == ".owner" or ".model.private" in name


def is_private(name):
    library = name.startswith(("pymc.", "pytensor.")) and "._" in name
    return (
        library
        or name.startswith(("nutpie.", "pytensor.link.", "pytensor.compile.maker"))
        or name == ".vm"
    )


def test_only_the_model_room_knows_the_libraries_from_the_inside():
    for path in VALIDATION.rglob("*.py"):
        forbidden = is_private if path.parent.name == "model" else is_internal
        if path != VALIDATION / "model" / "private.py":
            assert not [*filter(forbidden, used_names(path.read_text()))], path


@pytest.mark.parametrize(
    ("rule", "source"),
    [
        (is_internal, "def f():\n    import pytensor.tensor as pt"),
        (is_internal, "from pymc.logprob import basic"),
        (is_internal, "rv.owner.op"),
        (is_internal, "model.rvs_to_values"),
        (is_private, "from pymc.distributions.mixture import _HurdleRV"),
        (is_private, "run.vm.jit_fn"),
    ],
)
def test_a_breach_is_caught(rule, source):
    assert any(map(rule, used_names(source)))
