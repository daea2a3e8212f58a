"""Each witness alone catches a planted error, and a failed method is never held against a claim."""

import json

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from specimens import coin, eight_schools_centred, gaussian, gaussian_factors, two_modes, walled
from sweeps import swept

import bayescheck as bc
from bayescheck.analytic import BetaBernoulli
from bayescheck.validation.model.density import Density
from bayescheck.validation.modes import bulk, rivals
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.modes.search import find_modes


@pytest.mark.parametrize("witness", ["density", "quadrature", "map", "sampling"])
@pytest.mark.parametrize("form", [BetaBernoulli, stats.beta])
def test_each_witness_alone(witness, form):
    right = bc.check(coin(), form(9, 3), witnesses=[witness])
    said = right.witnesses[witness]
    assert (right.verdict, [*right.witnesses]) == ("agrees", [witness])
    assert said.measured <= said.tolerance
    assert 0 < said.resolution < 0.2
    assert bc.check(coin(), form(9, 4), witnesses=[witness]).verdict == "disagrees"


@pytest.mark.parametrize("witness", ["density", "quadrature", "sampling"])
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ({"mean": {"s2": 13 / 4}}, {"mean": {"s2": 13 / 5}}),
        (
            {"marginals": {"mu": stats.t(10, 2, (13 / 30) ** 0.5)}},
            {"marginals": {"mu": stats.t(10, 2, 13 / 30)}},
        ),
    ],
)
def test_marginals_and_means(witness, right, wrong):
    if witness == "sampling" and "mean" in right:  # the variance's tail is too heavy for a z-test
        right, wrong = {"mean": {"mu": 2}}, {"mean": {"mu": 2.2}}
    assert bc.check(gaussian(), witnesses=[witness], **right).verdict == "agrees"
    assert bc.check(gaussian(), witnesses=[witness], **wrong).verdict == "disagrees"


def test_the_sampler_sees_a_dependence_that_the_marginals_hide():
    independent = gaussian_factors() | {"mu": stats.t(10, 2, (13 / 30) ** 0.5)}
    assert bc.check(gaussian(), gaussian_factors(), witnesses=["sampling"]).verdict == "agrees"
    assert bc.check(gaussian(), independent, witnesses=["density"]).verdict == "disagrees"
    with pm.Model() as model:
        pm.Normal("b", pm.Normal("a", 0, 1), 0.5)
    covariance = np.array([[1, 1], [1, 1.25]])
    for claimed, verdict in [(covariance, "agrees"), (abs(covariance) * np.eye(2), "disagrees")]:
        claim = {("a", "b"): stats.multivariate_normal([0, 0], claimed)}
        assert bc.check(model, claim, witnesses=["sampling"]).verdict == verdict


def test_a_right_claim_survives_scipys_wrong_quantiles():
    with pm.Model() as model:
        pm.Binomial("y", 10**9, pm.Uniform("p"), observed=999)
    claim = stats.beta(1000, 1e9 - 998)
    assert bc.check(model, claim, marginals={"p": claim}).verdict == "agrees"


def test_every_part_of_a_claim_needs_a_witness():
    report = bc.check(coin(), mode=0.8, mean=0.7, witnesses=["map"])
    assert (report.verdict, report.reason) == (
        "inconclusive",
        "no witness could vouch for the mean of p",
    )


def laplace_kink():
    with pm.Model() as model:
        pm.Normal("y", pm.Laplace("mu", 0, 0.5), 1, observed=[0.9, -0.2, 0.5])
    return model


def large_scale():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), 1e9, observed=[1e9, 2e9])
    return model


@pytest.mark.parametrize(
    ("build", "mode", "wrong"),
    [
        (coin, 0.8, 0.8 * (1 + 1e-6)),
        (lambda: coin(1.0, 1.0, [0, 0, 0]), 0.0, 1e-4),
        (lambda: coin(0.5, 0.5, [1, 1, 1]), 1.0, 0.875),
        (lambda: two_modes()[0], -4.0, 4.0),
        (walled, 2.5, 2.5001),
        (laplace_kink, 0.0, 1e-3),
        (large_scale, 1.5e9, 1.5001e9),
    ],
)
@pytest.mark.one_in(2)
def test_find_map_where_its_defaults_fail(build, mode, wrong):
    report = bc.check(build(), mode=mode, witnesses=["map"])
    assert report.verdict == "agrees"
    assert [*report.map.values()] == pytest.approx([mode], rel=1e-8, abs=1e-8)
    assert bc.check(build(), mode=wrong, witnesses=["map"]).verdict == "disagrees"


def test_a_discrete_hypothesis():
    with pm.Model() as model:
        pm.Normal("x", pm.Bernoulli("H", 0.2), 0.5, observed=1.2)
    joint = np.array([0.8, 0.2]) * stats.norm.pdf(1.2, [0, 1], 0.5)
    report = bc.check(model, stats.bernoulli(joint[1] / joint.sum()))
    assert {said.verdict for said in report.witnesses.values()} == {"agrees"}
    assert report.map == {"H": 1}
    assert bc.check(model, stats.bernoulli(0.5), witnesses=["sampling"]).verdict == "disagrees"


def test_a_plateau_convicts_no_mode():
    assert bc.check(coin(1.0, 1.0, []), mode=0.3, witnesses=["map"]).verdict == "inconclusive"


def test_divergences_are_blamed_on_the_sampler():
    report = bc.check(walled(), stats.pareto(6, scale=2.5))
    assert report.verdict == "agrees"
    assert report.witnesses["sampling"].verdict == "inconclusive"
    assert "the sampler failed" in report.witnesses["sampling"].message


@pytest.fixture
def blind_to_one_mode(monkeypatch):
    """Start the optimiser and every chain on one mode only, as plain PyMC often does."""
    monkeypatch.setattr(bulk, "find_modes", lambda *args: find_modes(*args)[:1])
    monkeypatch.setattr(rivals, "_PUSHES", (0, 0))
    monkeypatch.setattr(Density, "prior_points", lambda _, n, rng: {"x": rng.normal(4, 1, n)})


@pytest.mark.usefixtures("blind_to_one_mode")
@pytest.mark.sweep
def test_methods_that_miss_a_mode_do_not_convict_a_right_claim():
    model, both = two_modes(far=-14.0)
    report = bc.check(model, both, mode=-14.0, witnesses=["density", "map", "sampling"])
    assert report.summary["r_hat"].max() < 1.01
    assert report.verdict == "inconclusive"
    assert "NUTS missed a mode" in report.witnesses["sampling"].message
    assert "find_MAP stopped short" in report.witnesses["map"].message


def test_with_no_claim_the_integral_exposes_chains_that_all_missed_a_mode(monkeypatch):
    monkeypatch.setattr(Bulk, "heavy_modes", property(lambda self: self.modes[:1]))
    report = bc.check(two_modes(far=-14.0)[0])
    assert report.summary["r_hat"].max() < 1.01
    assert report.verdict == "inconclusive"
    assert "NUTS missed a mode" in report.reason
    assert report.exact.mean() == pytest.approx(0.3 * -14 + 0.7 * 4)


@pytest.mark.sweep
def test_with_no_claim_a_healthy_model_agrees_and_a_funnel_defeats_nuts():
    assert bc.check(gaussian()).verdict == "agrees"
    report = bc.check(eight_schools_centred())
    assert report.verdict == "inconclusive"
    assert "the sampler failed" in report.reason
    assert report.exact["mu"].sd() > 1
    assert len(report.summary["r_hat"]) == 10


def test_a_closed_form_with_a_right_density_and_a_wrong_mode_is_caught():
    class MeanForMode(BetaBernoulli):
        def joint_mode(self):
            return {"p": self.mean()}

    assert bc.check(coin(), MeanForMode(9, 3)).verdict == "disagrees"


def test_an_improper_posterior_is_refused():
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=pm.Flat("logit"), observed=[1] * 5)
    with pytest.raises(bc.ImproperPosterior):
        bc.check(model)


def test_a_witness_that_would_be_slow_is_skipped_and_named():
    from bayescheck.validation.checks.posterior import examine

    inquiry = bc.check(coin(), stats.beta(9, 3), witnesses="map").inquiry
    inquiry.reference.budget = 1
    report = examine(inquiry)
    assert report.verdict == "agrees"
    assert "The sampling witness did not run" in str(report)


def test_the_model_is_left_as_it_was_and_results_repeat():
    model = gaussian()
    model.set_initval(model["mu"], 1.0)

    def state():
        draws = [rv.owner.inputs[0].get_value().bit_generator.state for rv in model.basic_RVs]
        return draws, {**model.rvs_to_initial_values}, {**model.rvs_to_transforms}, model.str_repr()

    before = state()
    first, again, other = (bc.check(model, gaussian_factors(), seed=s).to_dict() for s in (1, 1, 2))
    assert state() == before
    assert json.dumps(first, allow_nan=False) == json.dumps(again)
    assert first["summary"] != other["summary"]


def test_a_pole_in_one_element_hides_no_error_in_another():
    with pm.Model() as model:
        pm.Binomial("y", [20, 25], pm.Beta("p", 0.5, 0.5, shape=2), observed=[0, 12])
    for wrong in (0.9, 0.5):
        assert bc.check(model, mode=[0, wrong], witnesses=["map"]).verdict == "disagrees"
    assert bc.check(model, mode=[0, 11.5 / 24], witnesses=["map"])


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(3))
def test_the_lassos_soft_threshold(seed):
    rng = np.random.default_rng(seed)
    X = np.linalg.qr(rng.normal(size=(30, 5)))[0]
    y = X @ [4, 0, 0, -3, 0.5] + rng.normal(size=30)
    with pm.Model() as model:
        pm.Normal("y", X @ pm.Laplace("b", 0, 0.8, shape=5), 1, observed=y)
    assert bc.check(model, mode=np.sign(X.T @ y) * np.maximum(abs(X.T @ y) - 1.25, 0))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda: pm.Normal.dist(61, 1e-4), stats.Normal(mu=61, sigma=1e-4)),
        swept(lambda: pm.Uniform.dist(61, 61.001), stats.Uniform(a=61, b=61.001)),
    ],
)
def test_a_small_mode_that_the_integral_missed_leaves_the_claim_open(ours, theirs, monkeypatch):
    with pm.Model() as model:
        x = pm.Flat("x")
        parts = pm.logp(pm.Normal.dist(), x) + np.log(0.99), pm.logp(ours(), x) + np.log(0.01)
        pm.Potential("mixture", pm.math.logaddexp(*parts))
    monkeypatch.setattr(Density, "numbers", [])  # which would give the place away
    for weight in (0.01, 0.02):  # the second is wrong, but only where the integral never went
        claim = stats.Mixture([stats.Normal(), theirs], weights=[1 - weight, weight])
        report = bc.check(model, claim, witnesses=["quadrature"])
        assert report.verdict == "inconclusive"
        assert "the integral missed a mode" in report.reason
