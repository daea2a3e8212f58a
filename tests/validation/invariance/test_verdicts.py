"""Right samplers agree, slips are named, and the stated resolution is true."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytest
from algorithms.transitions import SAMPLERS
from scipy import stats
from sweeps import sample, swept

import bayescheck as bc

NAMED = {
    "rate_as_scale": "tau comes out too high",
    "stale_value": "a",
    "wrong_order": "mu",
    "indicators_too_early": "b",
    "left_at_one": "theta",
    "horseshoe": "xi comes out too low",
    "lasso": "s2 comes out too high",
    "albert_chib": "b comes out too spread out",
    "polya_gamma": "b",
    "ssvs": "g comes out too high",
    "change_point": "k comes out too high",
    "mixture": "the log prior of z",
    "collapsed_lda": "z",
    "factorisation": "V",
    "ffbs": "x comes out too spread out",
    "no_jacobian": "lam comes out too low",
}


@pytest.mark.parametrize("name", sample(SAMPLERS, ["rate_as_scale", "stale_value", "wrong_order"]))
def test_a_slip_is_caught_and_named(name):
    result = bc.check_sampler(*SAMPLERS[name](slip=True), executor=1)
    assert result.verdict == "disagrees"
    assert any(fault.startswith(NAMED[name]) for fault in result.faults[:2])
    assert result.simulations < 4000


@pytest.mark.parametrize(
    ("name", "simulations"),
    [("change_point", 200), *(swept(name, 4000) for name in SAMPLERS)],
)
def test_a_right_sampler_agrees(name, simulations):
    result = bc.check_sampler(*SAMPLERS[name](), simulations=simulations, executor=1)
    assert result, result


def gaussian_mean(bias=0.0, width=1.0, keep=0.0, prior_sd=1000.0):
    """An autoregression, whose stationary law has this bias and width."""
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, prior_sd), 3, observed=np.zeros(5))
    sd = (prior_sd**-2 + 5 / 9) ** -0.5

    def step(state, y, rng):
        mean = sd**2 * y.sum() / 9 + bias * sd
        noise = width * sd * (1 - keep**2) ** 0.5 * rng.normal()
        return {"mu": mean + keep * (state["mu"] - mean) + noise}

    return model, step


@pytest.mark.parametrize("keep", [0, swept(0.9)])
def test_errors_of_the_stated_size_are_caught_however_vague_the_prior(keep):
    def check(seed=0, **error):
        pair = gaussian_mean(**error, keep=keep)
        return bc.check_sampler(*pair, simulations=600, seed=seed, executor=1)

    seen = check().resolution["mu"]
    assert seen.scale == "conditional"
    assert seen.bias < 1
    assert check(bias=1.3 * seen.bias).reason.startswith("mu comes out too high")
    assert check(width=1 + 1.3 * seen.width).reason.startswith("mu comes out too spread out")


def test_a_chain_that_barely_moves_proves_nothing():
    result = bc.check_sampler(*gaussian_mean(bias=2, keep=1 - 1e-6), simulations=200, executor=1)
    assert result.verdict == "inconclusive"
    assert "mu moved too little" in result.reason


def test_a_step_that_is_not_reversible_agrees():
    """Nine moves in ten are upwards, so a test of the signs of the moves would convict it."""
    with pm.Model() as model:
        pm.Uniform("u", 0, 1)
        pm.Normal("y", 0, 1, observed=0.3)

    def step(state, y, rng):
        return {"u": (state["u"] + 0.2 * rng.random()) % 1}

    assert bc.check_sampler(model, step, simulations=1000, steps=1, executor=1)


def test_drawing_from_the_prior_is_caught():
    model, _ = gaussian_mean(prior_sd=4.0)
    result = bc.check_sampler(model, lambda state, y, rng: {"mu": rng.normal(0, 4)}, executor=1)
    assert result.verdict == "disagrees"
    assert "y made no difference" in repr(result)


def test_the_result_travels_and_does_not_depend_on_the_executor():
    pair = SAMPLERS["stale_value"](slip=True)
    with ThreadPoolExecutor(3) as pool:
        alone, shared = (bc.check_sampler(*pair, executor=e) for e in (1, pool))
    assert alone.to_dict() == shared.to_dict() == json.loads(json.dumps(alone.to_dict()))
    assert repr(pickle.loads(pickle.dumps(alone))) == repr(alone)


@pytest.mark.sweep
def test_other_processes_give_the_same_result():
    pair = SAMPLERS["mixture"]()
    alone, shared = (bc.check_sampler(*pair, executor=e) for e in (1, 2))
    assert alone.to_dict() == shared.to_dict()


def maximum(power):
    """Its conditional has an edge, and no curvature."""
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.Pareto("top", 3, 2), observed=np.ones(40))
    return model, lambda state, y, rng: {"top": max(2, y.max()) * (1 + rng.pareto(43 * power))}


def precision(power):
    """Its elements cannot move alone."""
    with pm.Model() as model:
        matrix = pm.Wishart("L", nu=4, V=np.eye(2) / 3)
        pm.MvNormal("y", np.zeros(2), tau=matrix, observed=np.zeros((200, 2)))

    def step(state, y, rng):
        scale = np.linalg.inv(3 * np.eye(2) + y.T @ y) / power
        return {"L": stats.wishart.rvs(204 * power, scale, random_state=rng)}

    return model, step


@pytest.mark.sweep
@pytest.mark.parametrize("build", [maximum, precision])
def test_a_posterior_far_narrower_than_its_prior_is_judged(build):
    assert bc.check_sampler(*build(1), simulations=300, steps=1, executor=1)
    assert bc.check_sampler(*build(0.4), steps=1, executor=1).verdict == "disagrees"
