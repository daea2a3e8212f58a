import gc
import weakref

import mpmath
import numpy as np
import pymc as pm
import pytensor
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from specimens import coin, gaussian, two_modes, walled

import bayescheck as bc
from bayescheck.validation.model import kernels
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.template import _first_seen
from bayescheck.validation.modes.map import joint_maximum
from bayescheck.validation.modes.search import find_modes

shapes = st.sampled_from([0.5, 1, 1.0, 2, 2.0, 7]) | st.floats(0.1, 300)


@given(shapes, shapes, st.lists(st.integers(0, 1), max_size=12))
def test_models_that_share_code_never_share_an_answer(alpha, beta, data):
    p = np.array([0.2, 0.9])
    expected = stats.beta(alpha, beta).logpdf(p) + [
        stats.bernoulli(x).logpmf(data).sum() for x in p
    ]
    assert Density(coin(alpha, beta, data)).logp({"p": p}) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    "term",
    [
        lambda x, c: c * x,
        lambda x, c: x**c,
        lambda x, c: (x * np.array([1.0, c])).sum(),
        lambda x, c: pm.math.stack([x, 3 * x, 5 * x, 7 * x])[int(c)],
        lambda x, c: x * pm.Data("c", c),
    ],
)
def test_one_changed_constant_changes_the_density(term):
    for constant in (1.0, 2.0, 3.0, 0.5):
        with pm.Model() as model:
            pm.Potential("term", term(pm.Exponential("x", 1), constant))
        expected = model.compile_logp(jacobian=False, mode="FAST_COMPILE")({"x_log__": np.log(1.7)})
        assert Density(model).logp({"x": [1.7]})[0] == pytest.approx(expected, rel=1e-13)


def test_new_data_and_hyperparameters_reuse_the_compiled_code():
    Density(coin(7.5, 3.5, [1, 0, 1]))
    compiled = _first_seen.cache_info().misses
    Density(coin(1.25, 40.0, [0, 1] * 30))
    assert _first_seen.cache_info().misses == compiled


def test_set_data_is_seen():
    with pm.Model() as model:
        y = pm.Data("data", [1.0])
        pm.Normal("y", pm.Flat("mu"), 1, observed=y)
        before = Density(model).logp({"mu": [0.0]})
        pm.set_data({"data": [3.0, 4.0]})
    assert before[0] == pytest.approx(stats.norm.logpdf(1))
    assert Density(model).logp({"mu": [0.0]})[0] == pytest.approx(stats.norm.logpdf([3, 4]).sum())


def test_one_invalid_point_spoils_only_itself():
    logp = Density(gaussian()).logp({"s2": [2.0, -1.0, 0.0], "mu": [2.0, 2.0, 2.0]})
    assert np.isfinite(logp[0])
    assert (logp[1:] == -np.inf).all()


@pytensor.config.change_flags(cxx="")  # or PyMC waits seconds for the compiler
def test_both_scales_match_pymc_when_bounds_depend_on_other_variables():
    with pm.Model() as model:
        top = pm.Exponential("top", 1, initval=2.0)
        pm.Normal("y", pm.Uniform("inner", 0, top), observed=[0.3])
        pm.Dirichlet("w", [2.0, 3.0, 4.0])
    density, z = Density(model), np.array([[0.4, -1.2, 0.3, 0.8]])
    values = {"top_log__": 0.4, "inner_interval__": -1.2, "w_simplex__": z[0, 2:]}
    for jacobian in (True, False):
        expected = model.compile_logp(jacobian=jacobian, mode="FAST_COMPILE")(values)
        assert density.logp_at(z, jacobian=jacobian)[0] == pytest.approx(expected, rel=1e-13)
    assert density.logp(density.constrain(z))[0] == pytest.approx(expected, rel=1e-13)
    assert density.unconstrain(density.constrain(z))[0] == pytest.approx(z)


@pytest.mark.parametrize("trials", [10**3, 10**6, 10**9, 10**12])
def test_the_rounding_bound_covers_the_error_without_dwarfing_it(trials):
    successes = 7 * trials // 10
    with pm.Model() as model:
        pm.Binomial("y", trials, pm.Uniform("p"), observed=successes)
    point = {"p": 0.7 + np.linspace(-1, 1, 9) / trials**0.5}
    with mpmath.workdps(50):
        exact = [
            mpmath.log(mpmath.binomial(trials, successes) * p**successes)
            + (trials - successes) * mpmath.log(1 - p)
            for p in map(mpmath.mpf, point["p"])
        ]
    density = Density(model)
    error = abs(density.logp(point) - np.array(exact, float)).max()
    assert error < density.rounding(point).min() < 1000 * error


def test_the_joint_mode_is_that_of_plain_find_map():
    model, rng = gaussian(), np.random.default_rng(0)
    density = Density(model)
    ours = joint_maximum(density, find_modes(density, rng))
    with pytest.warns(FutureWarning):
        plain = pm.find_MAP(
            "BFGS",
            model=model,
            tol=1e-10,
            progressbar=False,
            compile_kwargs={"mode": "FAST_COMPILE"},
        )
    assert ours.smooth
    assert ours.values(density) == pytest.approx(
        {n: float(plain[n]) for n in ("s2", "mu")}, abs=1e-7
    )


def test_peaks_are_found_far_from_the_start_behind_a_wall_and_in_pairs():
    def centres(model):
        density = Density(model)
        peaks = find_modes(density, np.random.default_rng(0))
        return [density.constrain(peak.centre[None])[model.free_RVs[0].name][0] for peak in peaks]

    with pm.Model() as far:
        pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sd"), observed=1e9 + np.arange(9.0))
    assert centres(far)[0] == pytest.approx(1e9 + 4, abs=1e-2)
    assert centres(walled()) == pytest.approx([2.5], abs=1e-3)
    assert centres(two_modes()[0]) == pytest.approx([4, -4], abs=1e-3)


def test_discrete_states_are_listed_only_when_finite():
    with pm.Model() as model:
        pm.Bernoulli("a", 0.5, shape=2)
        pm.DiscreteUniform("b", 3, 5)
    assert len(np.unique(Density(model).all_states(100), axis=0)) == 12
    assert Density(model).all_states(11) is None
    with model:
        pm.Poisson("c", 2)
    assert Density(model).all_states(10**6) is None


def test_data_that_the_model_rules_out_is_named():
    with pm.Model() as model:
        pm.Exponential("y", pm.Gamma("lam", 2, 1), observed=[0.5, -1.0])
    with pytest.raises(bc.InputError, match=r"y\[1\] is -1"):
        bc.check(model, stats.gamma(4))


def test_too_many_dimensions_are_refused():
    with pm.Model() as model:
        pm.Normal("x", shape=5000)
    with pytest.raises(bc.InputError, match=r"5,000 .* limit is 2,000"):
        bc.check(model)


@pytest.mark.sweep
def test_compiled_code_goes_with_its_template(monkeypatch):
    monkeypatch.setattr("bayescheck.validation.model.template._first_seen", lambda new: new)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 1, 3, shape=4), 2, observed=np.arange(4.0))
    density = Density(model)
    graph = weakref.ref(density.joint.bind(kernels.logp)[0].maker.fgraph)
    assert np.isfinite(density.logp_at(np.zeros((1, 4))))
    del density
    gc.collect()
    assert graph() is None


def test_a_batch_is_freed_without_waiting_for_a_collection():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 1, 3), 2, observed=0.5)
    density, z = Density(model), np.zeros((5, 1))
    density.logp_at(z)
    batch = weakref.ref(z)
    del z
    assert batch() is None
