"""Claims on which the obvious test gives the wrong verdict."""

import numpy as np
import pymc as pm
import pytest
from scipy import optimize, special, stats
from specimens import coin
from sweeps import swept

import bayescheck as bc
from bayescheck.analytic.distributions import MvNormal
from bayescheck.validation.model.density import Density
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.modes.map import joint_maximum
from bayescheck.validation.reference import draws


def verdict(model, witness, claim=None, **more):
    return bc.check(model, claim, witnesses=[witness], **more).verdict


def covariance(off_diagonal):
    return np.array([[2, off_diagonal], [off_diagonal, 2.0]])


@pytest.mark.parametrize("law", [stats.multivariate_normal, swept(MvNormal)])
@pytest.mark.parametrize("alone", [True, False])
def test_right_elements_do_not_vouch_for_a_wrong_correlation(law, alone):
    with pm.Model() as model:
        if alone:
            pm.MvNormal("x", np.zeros(2), covariance(1))
        else:
            pm.Normal("x", pm.Normal("m"), shape=2)
    right, wrong = ({"x": law(np.zeros(2), covariance(c))} for c in (1, 1.0001))
    assert verdict(model, "density", marginals=right) == "agrees"
    assert verdict(model, "density", marginals=wrong) == "disagrees"


def test_marginals_by_element_claim_no_independence(monkeypatch):
    def exact_draws(density, peaks, rng, count, _):  # which spare a compilation
        return {"x": rng.multivariate_normal([0, 0], covariance(1.5), 4 * count)}, {
            "diverging": np.zeros((4, count), bool)
        }

    monkeypatch.setattr(draws, "_by_nuts", exact_draws)
    with pm.Model() as model:
        pm.MvNormal("x", np.zeros(2), covariance(1.5))
    elements = stats.norm([0, 0], 2**0.5)
    assert verdict(model, "sampling", marginals=elements) == "agrees"
    assert verdict(model, "sampling", elements) == "disagrees"
    assert verdict(model, "sampling", marginals=MvNormal([0, 0], covariance(0.5))) == "disagrees"


def test_the_marginal_of_a_lone_variable_is_held_to_the_density():
    with pm.Model() as model:
        pm.Logistic("x", 0, 1)
    assert verdict(model, "density", marginals=stats.logistic()) == "agrees"
    assert verdict(model, "density", marginals=stats.logistic(1e-6)) == "disagrees"


def test_a_small_mode_that_only_the_claim_has():
    with pm.Model() as model:
        pm.Normal("x")
    claim = stats.Mixture([stats.Normal(), stats.Normal(mu=40, sigma=0.1)], weights=[0.999, 0.001])
    assert verdict(model, "density", claim) == "disagrees"


def test_a_small_mode_of_a_vector():
    far = np.array([30, -20, 10.0])
    with pm.Model() as model:
        x = pm.Normal("x", shape=3)
        pm.Potential("spike", pm.math.log1pexp(700 - 1e3 * ((x - far) ** 2).sum()))
    assert verdict(model, "density", stats.norm(np.zeros(3))) == "disagrees"


def test_a_vast_sd_excuses_no_mode_or_mean():
    with pm.Model() as model:
        pm.LogNormal("x", 0, 7)
    assert verdict(model, "map", mode=np.exp(-49)) == "agrees"
    assert verdict(model, "map", mode=np.exp(-48)) == "disagrees"
    assert verdict(model, "density", mean=np.exp(24.5)) == "agrees"
    assert verdict(model, "density", mean=1) != "agrees"


def test_a_pole_with_little_mass_is_still_the_mode():
    def log_density(x, log=np.log):
        return log(0.05 * x**-0.2 + x**3) - 2 * x

    with pm.Model() as model:
        x = pm.Gamma("x", [3, 3, 1], [2, 2, 1])
        pm.Potential("shape", log_density(x[2], pm.math.log) + x[2])
    local = optimize.brentq(lambda x: log_density(x + 1e-5) - log_density(x - 1e-5), 1, 2)
    assert verdict(model, "map", mode=[1, 1, 0]) == "agrees"
    assert verdict(model, "map", mode=[1, 1, local]) == "disagrees"
    found = joint_maximum(density := Density(model), Bulk(density).local_modes)
    assert found.values(density)["x"] == pytest.approx([1, 1, 0], abs=1e-6)


def test_the_mode_of_a_lasso():
    y = np.linspace(-3, 3, 12)
    with pm.Model() as model:
        pm.Normal("y", pm.Laplace("b", 0, 1, shape=12), observed=y)
    shrunk = np.sign(y) * np.maximum(abs(y) - 1, 0)
    assert verdict(model, "map", mode=shrunk) == "agrees"
    assert verdict(model, "map", mode=1.001 * shrunk) == "disagrees"


def test_the_mode_of_more_states_than_can_be_tried():
    p, y = np.linspace(0.1, 0.9, 30), 3 * np.sin(np.arange(30))
    with pm.Model() as model:
        pm.Normal("y", pm.Bernoulli("k", p), observed=y)
    likeliest = 1 * (special.logit(p) + y - 0.5 > 0)
    assert verdict(model, "map", mode=likeliest) == "agrees"
    assert verdict(model, "map", mode=1 * (p > 0.5)) == "disagrees"
    assert verdict(model, "map", mode=likeliest + 0.4) == "disagrees"


def test_the_mode_of_a_spike_and_slab():
    y, variances = np.array([3, 0.1, -4, 0.2, 0, 3.5, 0.3, 5]), np.array([[0.01], [9]])
    with pm.Model() as model:
        b = pm.Normal("b", 0, 0.1 + 2.9 * pm.Bernoulli("k", 0.5, shape=8))
        pm.Normal("y", b, observed=y)
    k = np.argmax(-np.log(variances) - y**2 / (1 + variances), axis=0)
    assert verdict(model, "map", mode={"k": k}) == "agrees"


def test_a_marginal_of_a_large_model_is_tested_with_the_rest_integrated_out():
    with pm.Model() as model:
        pm.Normal("x", 0, pm.Gamma("sd", 2, 1), shape=4)
    assert verdict(model, "density", marginals={"sd": stats.gamma(2)}) == "agrees"
    assert verdict(model, "density", marginals={"sd": stats.gamma(2.001)}) == "disagrees"


def test_a_formula_of_infinite_mass_is_no_posterior():
    x = np.random.default_rng(0).normal(size=(12, 4))
    with pm.Model() as separated:
        pm.Bernoulli("y", logit_p=x @ pm.Flat("b", shape=4), observed=x[:, 0] > 0)
    shelf = bc.unnormalised(lambda b: special.log_expit(np.sign(x[:, 0]) * (x @ b)).sum())
    assert verdict(separated, "density", shelf) == "inconclusive"

    for rows, expected in [(3, "inconclusive"), (12, "agrees")]:
        with pm.Model() as model:
            pm.Normal("y", x[:rows] @ pm.Flat("b", shape=4), observed=np.ones(rows))
        claim = bc.unnormalised(lambda b, x=x[:rows]: -np.sum((x @ b - 1) ** 2) / 2)
        assert verdict(model, "density", claim) == expected


def test_derive_refuses_infinite_mass_in_two_variables():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("variance") ** 0.5, observed=[1.0, 2, 4])
    with pytest.raises(bc.ImproperPosterior):
        bc.derive(model)


@pytest.mark.parametrize(
    "observe",
    [
        lambda m: pm.Normal("y", m + pm.Normal.dist(), observed=1),
        lambda m: pm.Normal("y", m, observed=pm.Minibatch(np.ones(9), batch_size=3), total_size=9),
    ],
)
def test_a_density_that_is_itself_random_is_refused(observe):
    with pm.Model() as model:
        observe(pm.Normal("m"))
    with pytest.raises(bc.InputError, match="itself random"):
        bc.check(model, stats.norm())


def test_a_report_outlives_additions_to_its_model():
    report = bc.check(model := coin(), stats.beta(9, 4), witnesses=["density"])
    with model:
        pm.Bernoulli("next", model["p"])
    assert "the model implies 3" in str(report)


@pytest.mark.sweep
def test_an_element_known_only_by_its_moments_is_no_obstacle():
    with pm.Model() as model:
        pm.LKJCorr("factor", n=2, eta=2)
    report = bc.check(model, mean=np.diag([1, 9 * np.pi / 32]), witnesses=["quadrature"])
    assert report.verdict == "agrees"
    assert len(report.plot().axes) == 4
