"""A model for each stage of the search for modes that the other stages do not solve."""

from itertools import permutations

import numpy as np
import pymc as pm
import pytest
from scipy import linalg
from sweeps import sample, swept

import bayescheck as bc
from bayescheck.validation import costs
from bayescheck.validation.model.density import Density
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.modes.map import joint_maximum
from bayescheck.validation.modes.search import climb
from bayescheck.validation.quadrature.survey import modes_to_integrate


def centres(model, seed):
    bulk = Bulk(Density(model), seed)
    with np.errstate(all="ignore"):
        modes = modes_to_integrate(bulk.density, bulk.local_modes, bulk.rng("survey"))
    return np.array([mode.centre for mode in modes])


def all_found(expected, found, within):
    return abs(np.array(expected)[:, None] - found).max(axis=2).min(axis=1).max() < within


@pytest.mark.parametrize("seed", range(3))
def test_all_six_labellings_of_three_means(seed):
    means = [-3.7, 0.6, 4.4]
    with pm.Model() as model:
        mu, y = pm.Normal("mu", 0, 10, shape=3), np.add.outer(means, np.linspace(-0.3, 0.3, 30))
        pm.NormalMixture("y", np.full(3, 1 / 3), mu, 0.2, observed=y.ravel())
    assert all_found([*permutations(means)], centres(model, seed), 1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_spikes_in_two_variables_at_once(seed):
    with pm.Model() as model:
        pm.NormalMixture("a", [0.9, 0.1], [0, 0.7], [3, 1e-4])
        pm.NormalMixture("b", [0.9, 0.1], [0, -2.3], [3, 1e-4])
    assert all_found([[0.7, -2.3]], centres(model, seed), 1e-3)


def test_a_spike_in_one_element_where_the_grid_of_constants_is_too_dear(monkeypatch):
    monkeypatch.setattr(costs, "CONSTANTS_GRID", 0)
    with pm.Model() as model:
        x = pm.Normal("x", [0, 5], shape=2)
        pm.Potential("spike", pm.math.log1p(50 * pm.math.exp(-(((x[0] - 1.3) / 1e-4) ** 2))))
    assert all_found([[1.3, 5]], centres(model, 0), 1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_switch_that_pays_only_once_its_coefficient_has_moved(seed):
    y, variances = np.tile([4, 0.1, -5, 0.2], 5), np.array([[0.01], [9]])
    with pm.Model() as model:
        b = pm.Normal("b", 0, 0.1 + 2.9 * pm.Bernoulli("k", 0.5, shape=20))
        pm.Normal("y", b, observed=y)
    bulk = Bulk(Density(model), seed)
    best = joint_maximum(bulk.density, bulk.local_modes)
    assert [*best.values(bulk.density)["k"]] == [
        *np.argmax(-np.log(variances) - y**2 / (1 + variances), axis=0)
    ]


def test_a_support_that_no_start_lies_in():
    with pm.Model() as model:
        for name in "abc":
            x = pm.Flat(name)
            pm.Uniform(f"y_{name}", x - 1, x + 1, observed=20.0)
    assert abs(Bulk(Density(model)).local_modes[0].centre - 20).max() <= 1


def test_a_support_far_from_every_constant():
    with pm.Model() as model:
        pm.Uniform("y", pm.Flat("a") * 1e-3, pm.Flat("b") * 1e-3, observed=[-900.0, 800])
    a, b = Bulk(Density(model)).local_modes[0].centre
    assert a <= -9e5
    assert b >= 8e5


def test_a_bump_too_low_to_be_a_mode():
    with pm.Model() as model:
        pm.NormalMixture("x", [1 - 1e-7, 1e-7], [0, 1.3], [1, 1e-3])
    assert all_found([[1.3]], centres(model, 0), 1e-3)


def test_a_climb_down_a_funnel_stops_early_and_is_replaced():
    y, sd = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
        pm.Normal("y", theta, sd, observed=y)
    bulk = Bulk(Density(model))
    # Doubles could follow it down to 1e-15.
    assert min(mode.point(bulk.density)["tau"][0] for mode in bulk.local_modes) > 1e-12
    with np.errstate(all="ignore"):
        assert 1 < np.median(bulk.typical["tau"]) < 8  # the posterior median is 2.7


def test_a_climb_to_a_narrow_mode_is_not_taken_for_a_funnel():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12, 4))
    y = x @ [3, -20, 7, 11] + rng.normal(0, 1e-8, 12)
    with pm.Model() as model:
        pm.Normal("y", x @ pm.Flat("b", shape=4), pm.HalfFlat("sigma"), observed=y)
    bulk, squares = Bulk(Density(model)), np.linalg.lstsq(x, y)[1][0]
    top = bulk.local_modes[0]
    assert top.smooth
    assert top.point(bulk.density)["sigma"][0] == pytest.approx(np.sqrt(squares / 11), rel=1e-2)


@pytest.mark.parametrize(("d", "walls"), [(2, 1), (3, 2), swept(3, 1), swept(5, 3), swept(8, 2)])
@pytest.mark.parametrize("seed", sample(range(4), [0]))
def test_a_mode_on_a_slanted_wall(d, walls, seed):
    """By the Karush-Kuhn-Tucker conditions, a positive sum of the normals is the mode."""
    rng = np.random.default_rng(seed)
    normals = rng.standard_normal((walls, d))
    mode = rng.uniform(0.2, 2, walls) @ normals
    with pm.Model() as model:
        x = pm.Normal("x", shape=d, initval=mode + np.linalg.pinv(normals) @ np.ones(walls))
        pm.Potential("walls", pm.math.switch(normals @ x >= normals @ mode, 0, -np.inf))
    right, wrong = (
        bc.check(model, mode=claimed, witnesses=["map"]).verdict
        for claimed in (mode, mode + 1e-3 * linalg.null_space(normals)[:, 0])
    )
    if d <= 3:
        assert (right, wrong) == ("agrees", "disagrees")
    else:  # where the optimisers may stop short
        assert right != "disagrees"
        assert wrong != "agrees"


def test_a_climb_stops_short_of_a_pole():
    with pm.Model() as model:
        pm.Gamma("x", [0.3, 4], 2)
    density = Density(model)
    with np.errstate(all="ignore"):
        z, logp, _ = climb(density, np.zeros((1, 2)), np.empty((1, 0)), jacobian=False)
    assert 0 < density.constrain(z)["x"][0, 0] < 1e-100
    assert np.isfinite(logp).all()


def test_where_climbs_are_dear_states_are_climbed(monkeypatch):
    for budget in ("QUICK_STEP", "THOROUGH_STEP"):
        monkeypatch.setattr(costs, budget, 0)
    t = np.arange(40)
    with pm.Model() as model:
        b, after = pm.Normal("b", 0, 9, shape=4), t >= pm.DiscreteUniform("change", 0, 39)
        pm.Poisson("y", pm.math.exp(b[t % 3] + b[3] * after), observed=np.where(t >= 29, 20, 900))
    density = Density(model)
    assert Bulk(density).local_modes[0].state == [29]
    # A climb that is hopelessly behind the other gives up, which alone it would not.
    z, states = np.full((2, 4), 5.0), np.array([[29.0], [8]])
    with np.errstate(all="ignore"):
        assert climb(density, z, states)[1][1] < climb(density, z[1:], states[1:])[1][0] - 1e-4


def around_zero():
    pm.Normal("y", pm.Normal("theta", 0, pm.HalfNormal("tau", 3), shape=2), observed=[0.2, -0.5])


def around_a_free_mean():
    theta = pm.Normal("theta", pm.Normal("mu", 90, 20), pm.HalfNormal("tau", 3), shape=3)
    pm.Normal("y", theta, observed=[102, 97.4, 100.4])


def bent_ridge():
    pm.Normal("c", pm.Normal("a") * pm.Normal("b"), 1e-3)


@pytest.mark.parametrize("build", [around_zero, swept(around_a_free_mean), bent_ridge])
def test_each_sign_of_a_funnel(build):
    """In none of these does a Gaussian at the highest mode show where the mass is."""
    with pm.Model() as model:
        build()
    bulk = Bulk(Density(model))
    highest = max(bulk.local_modes, key=lambda mode: mode.logp)
    with np.errstate(all="ignore"):
        assert not any(mode is highest for mode in bulk.modes)


@pytest.mark.sweep
def test_a_funnel_whose_centre_no_double_holds():
    with pm.Model() as model:
        pm.Normal("y", 3.1 * pm.Normal("m", 0, 3) + 0.1, pm.HalfNormal("sd", 2), observed=1.7)
    assert bc.integrate(model).joint_mode() == {"m": pytest.approx(1.6 / 3.1), "sd": 0}
