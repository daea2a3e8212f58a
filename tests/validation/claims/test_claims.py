"""Every form of claim, right and with a planted slip, before the density witness."""

import math

import numpy as np
import pymc as pm
import pytest
from hypothesis import strategies as st
from scipy import stats
from specimens import (
    coin,
    eight_schools_centred,
    gaussian,
    gaussian_factors,
    regression,
    two_modes,
    walled,
)
from sweeps import given_a_sample

import bayescheck as bc
from bayescheck.analytic import BetaBernoulli


def verdict(model, claim=None, **more):
    return bc.check(model, claim, witnesses=["density"], **more).verdict


def one_point_beta(b):
    log_b = math.lgamma(9) + math.lgamma(b) - math.lgamma(9 + b)
    return lambda p: 8 * math.log(p) + (b - 1) * math.log(1 - p) - log_b


def simplex():
    with pm.Model() as model:
        pm.Multinomial("y", 6, pm.Dirichlet("w", [2.0, 2.0, 2.0]), observed=[4, 0, 2])
    return model


def groups():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("lam", 3.0, 2.0, shape=3), observed=[0, 4, 9])
    return model


def hierarchy():
    with pm.Model() as model:
        pm.Normal("theta", pm.Normal("mu", 1.5, 3.0), 0.7, shape=3)
    return model


def count():
    with pm.Model() as model:
        pm.Binomial("y", pm.Poisson("n", 6.0), 0.25, observed=2)
    return model


FORMS = {
    "closed form": (coin, lambda k: BetaBernoulli(7, 2 * k).update([1, 0, 1])),
    "frozen": (coin, lambda k: stats.beta(9, 3 * k)),
    "newer class": (coin, lambda k: stats.make_distribution(stats.beta)(a=9, b=3 * k)),
    "dict": (coin, lambda k: {"p": stats.beta(9, 3 * k)}),
    "function of one point": (coin, lambda k: one_point_beta(3 * k)),
    "bound method": (coin, lambda k: stats.beta(9, 3 * k).logpdf),
    "unnormalised": (coin, lambda k: bc.unnormalised(lambda p: np.log(p**8 * (1 - p) ** (2 * k)))),
    "factors": (gaussian, lambda k: gaussian_factors(13 * k)),
    "factors of one point": (
        gaussian,
        lambda k: gaussian_factors() | {"mu": lambda s2: stats.norm(2, math.sqrt(k * s2 / 6))},
    ),
    "normal-inverse-gamma": (gaussian, lambda k: stats.normal_inverse_gamma(2, 6 * k, 5, 13)),
    "simplex": (simplex, lambda k: stats.dirichlet([6, 2 * k, 4])),
    "groups": (groups, lambda k: stats.gamma([3, 7 * k, 12], scale=1 / 3)),
    "vector given a scalar": (
        hierarchy,
        lambda k: {
            "mu": stats.norm(1.5, 3),
            "theta": lambda mu: stats.norm(mu, [0.7, 0.7 * k, 0.7]),
        },
    ),
    "unbounded count": (count, lambda k: stats.poisson(4.5 * k, loc=2)),
    "support too narrow": (walled, lambda k: stats.pareto(6, scale=2.5 * k)),
    "support too wide": (walled, lambda k: stats.pareto(6, scale=2.5 / k)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.one_in(2)
def test_a_right_claim_agrees_and_one_part_in_a_million_does_not(form):
    build, claim = FORMS[form]
    assert verdict(build(), claim(1)) == "agrees"
    assert verdict(build(), claim(1 + 1e-6)) == "disagrees"


@given_a_sample(
    st.floats(0.02, 1e4), st.floats(0.02, 1e4), st.integers(0, 40), st.integers(0, 10**6)
)
def test_any_beta_update_agrees_and_a_miscount_does_not(alpha, beta, heads, seed):
    model = coin(alpha, beta, [1] * heads + [0, 0])
    assert verdict(model, stats.beta(alpha + heads, beta + 2), seed=seed) == "agrees"
    assert verdict(model, stats.beta(alpha + heads, beta + 1), seed=seed) == "disagrees"


@pytest.mark.sweep
def test_a_matrix_variable():
    y = np.random.default_rng(0).normal(size=(9, 2))
    with pm.Model() as model:
        pm.MvNormal("y", np.zeros(2), tau=pm.Wishart("precision", 4, np.eye(2)), observed=y)
    assert verdict(model, stats.wishart(13, np.linalg.inv(np.eye(2) + y.T @ y))) == "agrees"
    assert verdict(model, stats.wishart(13, np.eye(2) + y.T @ y)) == "disagrees"


def test_hundreds_of_dimensions():
    model, mean, covariance = regression(200)
    assert verdict(model, stats.multivariate_normal(mean, covariance)) == "agrees"
    mean[117] *= 1 + 1e-5
    assert verdict(model, stats.multivariate_normal(mean, covariance)) == "disagrees"


def test_an_ill_conditioned_posterior_from_a_plain_inverse_agrees():
    x = np.column_stack([np.ones(20), 1e4 + np.arange(20.0)])
    y = np.sin(np.arange(20.0))
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("a") + pm.Flat("b") * x[:, 1], 1, observed=y)
    covariance = np.linalg.inv(x.T @ x)

    def claim(shift):
        root = stats.Covariance.from_cholesky(np.linalg.cholesky(covariance))
        return {("a", "b"): stats.multivariate_normal(covariance @ x.T @ y + shift, root)}

    assert verdict(model, claim(0)) == "agrees"
    assert verdict(model, claim([1e-5, 0])) == "inconclusive"
    assert verdict(model, claim([1e-3, 0])) == "disagrees"


@given_a_sample(st.integers(0, 10**6))
def test_the_textbook_regression_with_fewer_rows_than_columns_is_never_convicted(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(rng.normal(0, 2, 5), 1, (3, 5))
    y = x @ rng.normal(0, 30, 5)
    with pm.Model() as model:
        pm.Normal("y", x @ pm.Normal("b", 0, 30.0, shape=5), 0.3, observed=y)
    covariance = np.linalg.inv(np.eye(5) / 900 + x.T @ x / 0.09)
    claim = stats.multivariate_normal(covariance @ x.T @ y / 0.09, covariance)
    assert verdict(model, claim) != "disagrees"


@pytest.mark.parametrize("second", [(0.3, -4.0, 0.2), (1e-4, 300.0, 0.01)])
def test_a_missing_mode_is_caught(second):
    model, both = two_modes(*second)
    assert verdict(model, both) == "agrees"
    assert verdict(model, stats.norm(4, 1)) == "disagrees"


def test_a_truncation_that_the_claim_forgot_or_invented_is_caught():
    with pm.Model() as truncated:
        pm.TruncatedNormal("x", 0, 1, upper=5)
    with pm.Model() as whole:
        pm.Normal("x", 0, 1)
    assert verdict(truncated, stats.truncnorm(-np.inf, 5)) == "agrees"
    assert "supports differ" in bc.check(truncated, stats.norm(), witnesses=["density"]).reason
    assert (
        "supports differ" in bc.check(whole, stats.truncnorm(-5, 50), witnesses=["density"]).reason
    )


def test_a_function_must_have_mass_one_unless_it_says_otherwise():
    def doubled(p):
        return one_point_beta(3)(p) + math.log(2)

    assert "mass 2" in bc.check(coin(), doubled, witnesses=["density"]).reason
    assert verdict(coin(), bc.unnormalised(doubled)) == "agrees"


def test_mass_is_measured_beyond_three_dimensions_and_closed_forms():
    with pm.Model() as model:
        pm.Logistic("x", 0, 1, shape=5)
    assert verdict(model, lambda x: stats.logistic.logpdf(x).sum(-1)) == "agrees"
    assert verdict(model, lambda x: stats.logistic.logpdf(x).sum(-1) + 1e-4) == "disagrees"


@pytest.mark.sweep
def test_a_funnel_is_checked_where_its_mass_is():
    def log_density(mu, tau, theta, power=1):
        sigma, y = [15, 10, 16, 11, 9, 11, 10, 18], [28, 8, -3, 7, -1, 1, 18, 12]
        prior = stats.norm.logpdf(mu, 0, 5) - power * np.log1p((tau / 5) ** 2)
        return prior + np.sum(
            stats.norm.logpdf(theta, mu, tau) + stats.norm.logpdf(y, theta, sigma)
        )

    model = eight_schools_centred()
    assert verdict(model, bc.unnormalised(log_density)) == "agrees"
    slip = bc.unnormalised(lambda mu, tau, theta: log_density(mu, tau, theta, 1.001))
    assert verdict(model, slip) == "disagrees"
    assert verdict(model, log_density) != "agrees"


def test_rounding_widens_the_tolerance_and_at_last_silences_the_witness():
    def huge(trials):
        with pm.Model() as model:
            pm.Binomial("y", trials, pm.Uniform("p"), observed=trials // 2)
        return model, stats.beta(trials / 2 + 1, trials / 2 + 1)

    assert verdict(*huge(10**9)) == "agrees"
    assert verdict(huge(10**9)[0], stats.beta(5e8 + 500, 5e8)) == "disagrees"
    assert verdict(*huge(10**15)) == "inconclusive"


def test_the_evidence():
    evidence = math.log(7 / 9 * 2 / 10 * 8 / 11)  # the chain of predictions for 1, 0, 1
    assert verdict(coin(), stats.beta(9, 3), log_evidence=evidence) == "agrees"
    assert verdict(coin(), stats.beta(9, 3), log_evidence=evidence + 2e-7) == "disagrees"


@pytest.mark.parametrize(
    ("claim", "more", "message"),
    [
        ({"sigma2": stats.norm(), "mu": stats.norm()}, {}, "names 'sigma2'.* s2, mu"),
        ({"mu": stats.norm()}, {}, "leaves out s2.*marginals="),
        (stats.norm(), {}, "give a dict.* s2, mu"),
        (lambda mu, var: 0.0, {}, "takes 'var'.* s2, mu"),
        (gaussian_factors() | {"mu": stats.norm([0, 1])}, {}, r"shape \(2,\).* s2, mu"),
        (gaussian_factors() | {"mu": stats.poisson(1)}, {}, "discrete.*continuous"),
        (gaussian_factors() | {"mu": stats.norm(0, -1)}, {}, "SciPy rejects"),
        (gaussian_factors() | {"s2": stats.gamma}, {}, "with its parameters"),
        (gaussian_factors() | {"s2": lambda mu: stats.expon(mu)}, {}, "circle"),
        (lambda mu, s2: None, {}, "returned None"),
        (None, {"mode": {"mu": [1, 2]}}, r"shape \(2,\)"),
        (None, {"mean": {"mu": np.nan}}, "nan"),
        (None, {"marginals": {"m": stats.norm()}}, "names 'm'"),
        (None, {"witnesses": ["nuts"]}, "must pick from"),
        (None, {"seed": -1}, "seed is -1"),
    ],
)
def test_a_malformed_claim_is_refused(claim, more, message):
    with pytest.raises(bc.InputError, match=message):
        bc.check(gaussian(), claim, **{"witnesses": ["density"]} | more)
