"""A likelihood that is a `pm.Potential`, with a simulator."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayescheck as bc


def build(more=lambda tau, y: None):
    with pm.Model() as model:
        y, tau = pm.Data("y", [-8.0, 12, 9, 4, -6]), pm.Gamma("tau", 3, 2)
        pm.Potential("likelihood", pm.logp(pm.Normal.dist(0, tau=tau), y).sum())
        more(tau, y)
    return model


def simulator(tau, rng):
    return rng.normal(0, tau**-0.5, 5)


def calibrate(model, simulator=simulator, rule=lambda y: (5.5, 2 + y @ y / 2)):
    def inference(y):
        shape, rate = rule(y)
        return stats.gamma(shape, scale=1 / rate)

    return bc.calibrate(
        model, inference=inference, simulator=simulator, simulations=100, executor=1
    )


def test_calibration_ranks_the_potential_as_the_log_likelihood():
    model = build()
    assert calibrate(model)
    ignoring = calibrate(model, rule=lambda y: (3, 2))
    assert ignoring.findings["log_likelihood"].verdict == "disagrees"
    assert model["y"].get_value()[0] == -8


@pytest.mark.sweep
def test_nuts_fits_the_simulated_data():
    assert bc.calibrate(build(), simulator=simulator, simulations=60, executor=1)


def test_a_step_is_tested_on_the_simulated_data():
    def check(half):
        def step(state, y, rng):
            return {"tau": rng.gamma(5.5, 1 / (2 + half * y @ y))}

        return bc.check_sampler(build(), step, simulator=simulator, simulations=300, executor=1)

    assert check(0.5)
    assert check(1).reason.startswith("tau comes out too low")


@pytest.mark.sweep
def test_a_potential_in_the_prior_needs_a_simulator_of_the_parameters():
    def both(rng):
        tau = rng.gamma(3, 1 / 6)
        return {"tau": tau, "y": simulator(tau, rng)}

    model = build(lambda tau, y: pm.Potential("pull", -4 * tau))
    with pytest.raises(bc.InputError, match=r"pull is a pm\.Potential that reads nothing"):
        calibrate(model)
    assert calibrate(model, both, lambda y: (5.5, 6 + y @ y / 2))


@pytest.mark.parametrize(
    ("more", "returned", "words"),
    [
        (
            lambda tau, y: pm.Normal("m", y.mean()),
            {"y": np.ones(5)},
            "a distribution .* also reads",
        ),
        (lambda tau, y: pm.Potential("p", pm.Data("x", 2.0) * tau), np.ones(5), "return a dict"),
        (lambda tau, y: None, {"Y": np.ones(5)}, r"simulator returns \(Y\)"),
        (lambda tau, y: None, {"y": np.ones(4)}, r"y has shape \(4,\)"),
    ],
)
def test_what_cannot_be_simulated_is_refused(more, returned, words):
    with pytest.raises(bc.InputError, match=words):
        calibrate(build(more), lambda: returned)
