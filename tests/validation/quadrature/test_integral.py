"""An integral as a posterior, and models of the kinds that people write."""

import json

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import gammaln, logsumexp
from sweeps import swept

import bayescheck as bc
from bayescheck import models
from bayescheck.analytic import NormalInverseGamma
from bayescheck.validation.model.density import Density

Y = [1, 2, 4, 5]


@pytest.fixture(scope="module")
def gaussian():
    model = models.normal(Y, mu=models.coupled(0, 2), variance=pm.InverseGamma.dist(3, 2))
    return bc.integrate(model), NormalInverseGamma(0, 2, 3, 2).update(Y)


@pytest.fixture(scope="module")
def beta():
    return bc.integrate(models.bernoulli([0, 0, 0], prior=pm.Beta.dist(1, 1)))


def test_joint_and_marginal_modes_differ(gaussian):
    ours, _ = gaussian
    assert ours.mode() == pytest.approx({"mu": 2, "variance": 2}, abs=1e-7)
    assert ours["variance"].mode() == pytest.approx(13 / 6, abs=1e-6)


def test_log_densities_are_exact_far_into_the_tails(gaussian):
    ours, exact = gaussian
    mu, variance = np.array([[-1e3, 1.5, 40]]), np.array([[0.05], [3], [1e6]])
    assert ours.logpdf(mu=mu, variance=variance) == pytest.approx(
        exact.logpdf(mu=mu, variance=variance)
    )
    for name, x in ("mu", mu), ("variance", variance):
        assert ours[name].logpdf(x) == pytest.approx(exact[name].logpdf(x), abs=1e-6)


def test_the_edges_of_the_support(beta):
    assert beta.logpdf([-1, 0, 1, 2]) == pytest.approx([-np.inf, np.log(4), -np.inf, -np.inf])
    assert beta["p"].logpdf([-1, 0, 1, 2]) == pytest.approx([-np.inf, np.log(4), -np.inf, -np.inf])
    assert beta.cdf([-np.inf, -1, 0, 1, 2, np.inf]).tolist() == [0, 0, 0, 1, 1, 1]
    assert beta.ppf([0, 1]).tolist() == [0, 1]
    wall = bc.integrate(models.uniform([2.5], prior=pm.Pareto.dist(3, 1)))
    assert wall.ppf([0, 1]) == pytest.approx([2.5, np.inf])


@given(q=st.floats(1e-12, 1 - 1e-9))
def test_quantiles_invert_the_cdf(beta, q):
    assert beta.ppf(q) == pytest.approx(stats.beta(1, 4).ppf(q), rel=1e-6)
    assert beta.cdf(beta.ppf(q)) == pytest.approx(q, rel=1e-9)


def test_draws_follow_the_joint_law(gaussian):
    ours, _ = gaussian
    draws = ours.sample((4, 5000), 0)
    assert draws["mu"].shape == (4, 5000)
    assert len(np.unique(draws["mu"])) == 20_000
    scores = (draws["mu"] - 2) / np.sqrt(draws["variance"] / 6)
    assert stats.kstest(scores.ravel(), "norm").pvalue > 1e-3
    assert stats.kstest(draws["variance"].ravel(), stats.invgamma(5, scale=13).cdf).pvalue > 1e-3


def test_nodes_give_expectations(gaussian):
    ours, _ = gaussian
    scores = (ours.points["mu"] - 2) ** 2 / ours.points["variance"]
    assert scores @ ours.weights == pytest.approx(1 / 6, abs=1e-6)


def test_it_prints_and_saves(gaussian):
    ours, exact = gaussian
    assert "Error at most" in repr(ours)
    saved = json.loads(json.dumps(ours.to_dict(), allow_nan=False))
    assert saved["parameters"]["variance"]["median"] == pytest.approx(exact["variance"].median())


def test_a_change_point_is_summed_beside_two_rates():
    y = np.random.default_rng(3).poisson(np.repeat([3.0, 1.0], [8, 12]))
    with pm.Model() as model:
        change, rates = pm.DiscreteUniform("change", 0, 20), pm.Exponential("rates", 1, shape=2)
        pm.Poisson("y", pt.switch(np.arange(20) < change, rates[0], rates[1]), observed=y)
    before, k = np.append(0, y.cumsum()), np.arange(21)
    sums, lengths = np.array([before, y.sum() - before]), np.array([k, 20 - k])
    logs = np.sum(gammaln(1 + sums) - (1 + sums) * np.log(1 + lengths), axis=0)
    masses, posterior = np.exp(logs - logsumexp(logs)), bc.integrate(model)
    assert np.exp(posterior["change"].logpdf(k)) == pytest.approx(masses, rel=1e-6)
    assert posterior["rates"].mean() == pytest.approx((1 + sums) / (1 + lengths) @ masses, abs=1e-7)
    draws = posterior.sample(4000, 0)
    assert abs(draws["change"].mean() - k @ masses) < 4 * posterior["change"].sd() / np.sqrt(4000)


@pytest.mark.sweep
def test_rates_beside_a_change_point_are_integrated_out_with_no_loss():
    y, k = np.random.default_rng(3).poisson(np.repeat([3.0, 1.0], 30)), np.arange(61)
    with pm.Model() as model:
        change, early, late = pm.DiscreteUniform("k", 0, 60), *(pm.Gamma(n, 2, 3) for n in "el")
        pm.Poisson("y", pt.switch(np.arange(60) < change, early, late), observed=y)
        pm.Deterministic("ratio", early / late)
    before = np.append(0, y.cumsum())
    shapes, rates = 2 + np.array([before, y.sum() - before]), 3 + np.array([k, 60 - k])
    logs, x = np.sum(gammaln(shapes) - shapes * np.log(rates), axis=0), np.linspace(2, 4, 20001)
    heights = stats.gamma.pdf(x[:, None], shapes[0], scale=1 / rates[0]) @ np.exp(logs - logs.max())
    posterior = bc.integrate(model)
    assert "e, l integrated out" in posterior.method
    assert posterior["e"].mode() == pytest.approx(x[heights.argmax()], abs=1e-4)
    ratios = shapes[0] / rates[0] * rates[1] / (shapes[1] - 1)
    assert posterior["ratio"].mean() == pytest.approx(ratios @ np.exp(logs - logsumexp(logs)))


def test_switched_labels_are_both_found():
    y = np.random.default_rng(0).normal(np.repeat([-30, 50], 10), 0.1)
    with pm.Model() as model:
        pm.NormalMixture("y", [0.5, 0.5], pm.Normal("means", 0, 100, shape=2), 0.1, observed=y)
    posterior = bc.integrate(model)
    assert posterior["means"].cdf(10) == pytest.approx([0.5, 0.5], abs=1e-6)
    assert len(posterior.modes) == 2


def test_degrees_of_freedom_keep_their_prior_infinite_mean():
    y = np.random.default_rng(0).standard_t(2, 60)
    with pm.Model() as model:
        pm.StudentT("y", nu=pm.HalfCauchy("nu", 5), mu=pm.Normal("mu"), sigma=1, observed=y)
    posterior = bc.integrate(model)
    assert posterior["nu"].mean() == np.inf
    assert 1 < posterior["nu"].median() < 4


@pytest.mark.sweep
def test_a_correlation_matrix():
    with pm.Model() as model:
        pm.LKJCorr("factor", n=2, eta=2)
    posterior = bc.integrate(model)
    correlation = stats.beta(2, 2, -1, 2)
    assert posterior.laws["factor[1, 0]"].ppf(0.9) == pytest.approx(correlation.ppf(0.9), abs=1e-8)
    means = [[1, 0], [0, correlation.expect(lambda r: np.sqrt(1 - r**2))]]
    assert posterior.mean() == pytest.approx(np.array(means), abs=1e-8)
    with pytest.raises(bc.NotConverged, match=r"only the mean and sd of factor\[1, 1\]"):
        posterior.median()


def test_two_by_two_linear_algebra_is_written_out_correctly():
    y, scale = np.array([[0.3, -1], [2, 0.4]]), np.array([[2, 0.6], [0.6, 0.5]])
    with pm.Model() as model:
        pm.MvNormal("y", [0, 1], tau=pm.Wishart("W", 9, scale), observed=y)
    matrices = stats.wishart(4, scale).rvs(3, random_state=0)
    expected = [
        stats.wishart(9, scale).logpdf(W)
        + stats.multivariate_normal([0, 1], np.linalg.inv(W)).logpdf(y).sum()
        for W in matrices
    ]
    assert Density(model).logp({"W": matrices}) == pytest.approx(expected, rel=1e-12)


def test_much_data_needs_few_evaluations():
    y = np.random.default_rng(0).normal(3, 2, 10_000)
    model = models.normal(y, mu=models.coupled(0, 2), variance=pm.InverseGamma.dist(3, 2))
    ours, exact = bc.integrate(model), NormalInverseGamma(0, 2, 3, 2).update(y)
    assert ours.evaluations < 2000
    for name in exact.names:
        assert (
            abs(ours[name].ppf(0.9) - exact[name].ppf(0.9)) < ours.error * exact[name].sd() < 1e-7
        )


@pytest.mark.parametrize("normal", [[1, 2], swept([3, -1]), swept([1, 2, -3])])
def test_the_mode_on_a_slanted_wall_is_its_point_nearest_the_priors_mean(normal):
    with pm.Model() as model:
        x = pm.Normal("x", shape=len(normal))
        pm.Potential("wall", pm.math.switch((x * normal).sum() >= 5, 0, -np.inf))
    nearest = 5 * np.array(normal) / np.dot(normal, normal)
    assert bc.integrate(model).mode() == pytest.approx(nearest, abs=1e-6)
