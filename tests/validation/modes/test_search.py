"""A search proves only what it found, and draws alone confirm no formula."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy import optimize, stats
from specimens import coin, gaussian

import bayescheck as bc
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.checks import posterior
from bayescheck.validation.model.density import Density
from bayescheck.validation.reference.reference import Reference
from bayescheck.validation.witnesses.sampling import SAMPLING


@pytest.fixture(scope="module")
def sinusoid():
    """The model, and the log density at the best coefficients for a frequency, with those."""
    rng = np.random.default_rng(5)
    t = np.sort(rng.uniform(0, 100, 40))
    y = np.sin(1.8 * t + 1) + rng.normal(0, 0.3, 40)
    with pm.Model() as model:
        w, b = pm.Uniform("w", 0.1, 12), pm.Normal("b", 0, 1, shape=3)
        wave = b[0] + b[1] * pm.math.sin(w * t) + b[2] * pm.math.cos(w * t)
        pm.Normal("y", wave, 0.3, observed=y)

    def profile(w):
        x = np.column_stack([np.ones(40), np.sin(w * t), np.cos(w * t)])
        b = np.linalg.solve(x.T @ x + 0.09 * np.eye(3), x.T @ y)
        return -np.sum((y - x @ b) ** 2) / 0.18 - b @ b / 2, b

    return model, profile


def frequency_of_mode(profile, near):
    grid = near + np.linspace(-0.03, 0.03, 61)
    best = max(grid, key=lambda w: profile(w)[0])
    slope = lambda w: profile(w + 1e-6)[0] - profile(w - 1e-6)[0]  # noqa: E731
    return optimize.brentq(slope, best - 1e-3, best + 1e-3, xtol=1e-15)


def test_among_many_modes_none_is_confirmed_and_the_highest_is_not_refuted(sinusoid):
    model, profile = sinusoid
    w = frequency_of_mode(profile, 1.8)
    for mode in ({"w": w}, {"w": w, "b": profile(w)[1]}):
        assert bc.check(model, mode=mode, witnesses=["map"]).verdict == "inconclusive"
    found = bc.check(model, mode={"w": 6.0}, witnesses=["map"])
    assert found.verdict == "disagrees"
    again = bc.check(model, mode=found.map, witnesses=["map"])
    assert again.verdict == "inconclusive"
    assert "local mode" in again.reason


@pytest.mark.sweep
def test_draws_from_one_of_many_modes_refute_no_mean(sinusoid):
    model, profile = sinusoid
    report = bc.check(model, mean={"w": frequency_of_mode(profile, 1.8)}, witnesses=["sampling"])
    assert report.verdict == "inconclusive"


def test_a_partial_mode_is_completed_by_optimising_the_rest():
    assert bc.check(gaussian(), mode={"s2": 2}, witnesses=["map"]).verdict == "agrees"
    assert bc.check(gaussian(), mode={"s2": 13 / 6}, witnesses=["map"]).verdict == "disagrees"


def test_every_state_is_tried_where_that_is_affordable():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 14))
    x[:, 2] = x[:, 0] + x[:, 1] + 0.1 * rng.normal(size=40)
    with pm.Model() as model:
        signal = x @ pm.Bernoulli("g", 0.2, shape=14)
        pm.Normal("y", signal, 0.1, observed=x[:, 0] + x[:, 1] + rng.normal(0, 0.1, 40))
    pair, lone = 1 * (np.arange(14) < 2), 1 * (np.arange(14) == 2)
    assert bc.check(model, mode=pair, witnesses=["map"]).verdict == "agrees"
    assert bc.check(model, mode=lone, witnesses=["map"]).verdict == "disagrees"


def test_a_funnel_is_found_however_far_the_data_keep_it():
    y = np.array([-40.0, -25, -5, 10, 22, 38])

    def local_mode(prior, slope):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("theta", 0, prior(), shape=6), 1, observed=y)
        # With theta at its best, y τ² / (1 + τ²), the slope in τ is this.
        tau = optimize.brentq(lambda s: slope(s) - 6 / s + s * (y @ y) / (1 + s**2) ** 2, 5, 99)
        mode = {"tau": tau, "theta": y * tau**2 / (1 + tau**2)}
        return bc.check(model, mode=mode, witnesses=["map"]).verdict

    assert local_mode(lambda: pm.HalfNormal("tau", 30), lambda s: -s / 900) != "agrees"
    assert local_mode(lambda: pm.Gamma("tau", 9, 0.3), lambda s: 8 / s - 0.3) == "agrees"


@pytest.mark.sweep
def test_a_predictive_is_held_to_an_exact_witness():
    y = np.array([2, 3, 4, 1, 0, 3, 5, 2, 2, 3] * 2)
    with pm.Model() as model:
        lam = pm.Gamma("lam", 3, 2)
        pm.Poisson("y", lam, observed=y)
        pm.Poisson("next", lam)
    for law, verdict in [
        (stats.nbinom(53, 22 / 23), "agrees"),
        (stats.poisson(53 / 22), "disagrees"),
    ]:
        assert bc.check(model, marginals={"next": law}, witnesses=["density"]).verdict == verdict


def test_draws_confirm_a_formula_only_when_asked_to():
    with pm.Model() as model:
        x = pm.Logistic("x", 0, 1, shape=31)  # too many for a reference, once they are coupled
        pm.Potential("coupling", -(x.sum() ** 2) / 100)
    near = {"mean": np.full(31, 0.01)}
    report = bc.check(model, **near)
    assert (report.verdict, report.witnesses["sampling"].verdict) == ("inconclusive", "agrees")
    assert "tolerance=" in report.reason
    assert "to within 0.2" in bc.check(model, **near, tolerance=0.2).reason
    assert bc.check(model, **near, witnesses=["sampling"]).verdict == "agrees"
    assert bc.check(model, **near, tolerance=1e-3).verdict == "inconclusive"
    assert bc.check(model, mean=np.full(31, 1.0), tolerance=0.2).verdict == "disagrees"


def test_a_witness_that_crashes_costs_only_itself(monkeypatch):
    monkeypatch.setitem(
        posterior.WITNESSES, "sampling", replace(SAMPLING, run=lambda inquiry: 1 / 0)
    )
    report = bc.check(coin(), stats.beta(9, 3))
    assert report.verdict == "agrees"
    assert "ZeroDivisionError" in report.skipped["sampling"]


def test_a_fault_in_the_users_function_is_not_blamed_on_a_witness():
    with pytest.raises((NameError, bc.InputError), match="undefined"):
        bc.check(coin(), lambda p: undefined * p)  # noqa: F821


def test_a_smooth_mode_at_the_foot_of_a_funnel_is_not_taken_for_the_bulk():
    with pm.Model() as model:
        pm.Normal("u", 0, pm.LogNormal("sd", -0.5, 0.5), shape=100)
    reference = Reference(Density(model))
    with quiet():
        assert np.median(np.log(reference.typical["sd"])) == pytest.approx(-0.5, abs=1)


def test_a_confirmed_law_vouches_for_its_mean():
    with pm.Model() as model:
        pm.Logistic("x", np.arange(4), 2)
    for shift, verdict in [(0, "agrees"), (1e-5, "disagrees")]:
        claims = {"claim": stats.logistic(np.arange(4), 2), "mean": np.arange(4) + shift}
        assert bc.check(model, **claims, witnesses=["density"]).verdict == verdict
