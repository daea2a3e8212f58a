"""A diagnosis says nothing rather than something false."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck import models


def diagnosis(model, claim=None, witnesses=("density",), **more):
    report = bc.check(model, claim, witnesses=witnesses, **more)
    assert report.verdict == "disagrees"
    said = " ".join([report.reason, *report.diagnosis.messages])
    assert "diagnosis failed" not in said
    return said, report.diagnosis.shift


def test_a_model_with_no_transform_has_no_jacobian_to_blame():
    with pm.Model() as model:
        included = pm.Bernoulli("g", 0.3, shape=3)
        effects = pm.Normal("b", 0, pm.math.switch(included, 3, 0.01))
        pm.Normal("y", effects, 1, observed=[1.2, -0.3, 2.5])
    marginal_mode = {"g": [0, 0, 1]}  # the joint one is 0, 0, 0
    said, _ = diagnosis(model, mode=marginal_mode, witnesses=["density", "map"])
    assert "Jacobian" not in said


@pytest.mark.sweep
def test_a_mean_field_claim_is_told_of_the_dependence_that_it_drops():
    y, prior = np.array([1.0, 2, 0]), 1 + np.eye(3)
    covariance = np.linalg.inv(np.linalg.inv(prior) + np.eye(3))
    with pm.Model() as model:
        pm.Normal("y", pm.MvNormal("x", np.zeros(3), prior), 1, observed=y)
    said, _ = diagnosis(model, stats.norm(covariance @ y, np.diag(covariance) ** 0.5))
    assert "the elements of x taken to be independent when they are not" in said
    said, _ = diagnosis(model, stats.multivariate_normal(covariance @ y, 2 * covariance))
    assert "independent" not in said


def test_the_sample_mean_is_the_prior_left_out():
    y = np.round(np.random.default_rng(0).normal(50_000, 100, 200))
    model = models.normal_mean(y, noise_sigma=100, prior=pm.Normal.dist(49_000, 1000))
    said, _ = diagnosis(model, stats.norm(y.mean(), (1e-6 + 0.02) ** -0.5))
    assert "It looks like the prior left out of mu." in said


def test_a_mean_that_does_not_exist_is_off_by_no_amount():
    with pm.Model() as model:  # mu is Cauchy
        mu, variance = pm.Flat("mu"), pm.HalfFlat("variance")
        pm.Potential("jeffreys", -pm.math.log(variance))
        pm.Normal("y", mu, variance**0.5, observed=[1, 2.5])
    said, shift = diagnosis(model, mean={"mu": 1.75})
    assert "the mean of mu is 1.75, but under the model it does not exist" in said
    assert "nan" not in said
    assert "off by" not in said
    assert np.isnan(shift)


@pytest.fixture(scope="module")
def six_normals():
    with pm.Model() as model:  # each is N(0, 1/2)
        pm.Normal("y", pm.Normal("x", 0, 1, shape=6), 1, observed=np.zeros(6))
    return model


def cut(allowed):
    return bc.unnormalised(lambda x: -x @ x if allowed(x) else -np.inf)


def test_a_cut_on_a_sum_is_no_truncated_normal(six_normals):
    said, _ = diagnosis(six_normals, cut(lambda x: x.sum() < 5.5))
    assert "Truncated" not in said
    assert "as it should be" not in said


def test_a_deep_cut_on_a_sum_is_measured(six_normals):
    _, shift = diagnosis(six_normals, cut(lambda x: x.sum() < 1))
    total = stats.truncnorm(-np.inf, 1 / np.sqrt(3), scale=np.sqrt(3))
    assert shift == pytest.approx(-total.mean() / 6 / np.sqrt(0.5), rel=0.25)


def test_a_cut_on_each_element_is_a_truncated_normal(six_normals):
    said, _ = diagnosis(six_normals, cut(lambda x: x.max() < 1.5))
    assert "is TruncatedNormal, the model implies Normal" in said
