import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayescheck as bc

Y = np.random.default_rng(0).normal(1, 1.3, 50)


def weighted(total, precision):
    return stats.norm(total / precision, precision**-0.5)


@pytest.fixture(scope="module")
def semi_conjugate():
    with pm.Model() as model:
        variance = pm.InverseGamma("variance", 0.001, 0.001)
        pm.Normal("y", pm.Normal("mu", 2, 3), variance**0.5, observed=Y)
    return model


@pytest.fixture(scope="module")
def hierarchical():
    with pm.Model() as model:
        effects = pm.Normal("effects", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 2), shape=50)
        pm.Normal("y", effects, 1, observed=Y)
    return model


def test_a_semi_conjugate_gaussian(semi_conjugate):
    def mu(variance):
        return weighted(2 / 9 + Y.sum() / variance, 1 / 9 + 50 / variance)

    def variance(mu):
        return stats.invgamma(25.001, scale=0.001 + np.sum((Y - mu) ** 2) / 2)

    assert bc.check_conditional(semi_conjugate, "variance", variance, cases=8)
    result = bc.check_conditional(semi_conjugate, "mu", mu, cases=8)
    assert repr(result).startswith("agrees: the conditional of mu holds in all 8 cases")
    assert len({float(trial.values["variance"]) for trial in result.trials}) == 8


def test_a_conditional_that_is_right_at_one_value_only(semi_conjugate):
    at_the_mean = stats.invgamma(25.001, scale=0.001 + 25 * Y.var())
    result = bc.check_conditional(semi_conjugate, "variance", at_the_mean, cases=4)
    assert result.verdict == "disagrees"
    assert repr(result).startswith("disagrees: scale is")
    assert "the conditional of variance given mu = " in repr(result)


def test_a_hierarchical_model_with_a_funnel(hierarchical):
    def effects(mu, tau):
        return weighted(mu / tau**2 + Y, 1 / tau**2 + 1)

    def tau(mu, effects):
        squares = np.sum((effects - mu) ** 2)
        return bc.unnormalised(
            lambda tau: -np.log1p(tau**2 / 4) - 50 * np.log(tau) - squares / (2 * tau**2)
        )

    def slip(mu, tau):
        return weighted(mu / tau**2 + Y * (1 + 1e-6 * (np.arange(50) == 37)), 1 / tau**2 + 1)

    assert bc.check_conditional(hierarchical, "effects", effects, cases=6)
    assert bc.check_conditional(hierarchical, "tau", tau, cases=6)
    result = bc.check_conditional(hierarchical, "effects", slip, cases=2)
    assert repr(result).startswith("disagrees: mu[37] is")


def test_a_block_and_a_discrete_variable():
    with pm.Model() as model:
        shift = 2 * pm.Bernoulli("on", 0.25)
        pm.Normal("a", shift)
        pm.Normal("b", -shift)

    def block(on):
        return {"a": stats.norm(2 * on), "b": stats.norm(-2 * on)}

    def on(a, b):
        return stats.bernoulli(1 / (1 + 3 * np.exp(4 - 2 * (a - b))))

    assert bc.check_conditional(model, ["a", "b"], block, cases=6)
    assert not bc.check_conditional(model, ["a", "b"], lambda: block(0), cases=6)
    assert bc.check_conditional(model, "on", on, cases=6)


@pytest.mark.parametrize(
    ("variable", "claim", "message"),
    [
        ("m", stats.norm(), "names 'm'"),
        (["mu", "variance"], stats.norm(), "use check"),
        ("mu", lambda sigma: stats.norm(0, sigma), "takes 'sigma'"),
        ("mu", lambda mu, variance: -(mu**2), "other than mu"),
        ("mu", lambda variance: stats.norm([0, 1]), r"has shape \(2,\)"),
    ],
)
def test_misuse_is_an_input_error(semi_conjugate, variable, claim, message):
    with pytest.raises(bc.InputError, match=message):
        bc.check_conditional(semi_conjugate, variable, claim, cases=2)
