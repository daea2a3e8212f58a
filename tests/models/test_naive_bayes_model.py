import arviz as az
import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.analytic import NormalInverseGamma
from bayescheck.analytic.naive_bayes import BayesianGaussianNB
from bayescheck.models import naive_bayes

X = np.array([[1.2, 30], [3.1, 22], [0.7, 34], [2.4, 27], [1.9, 29], [3.6, 25], [2.9, 21]])
Y = np.array(list("bababaa"))
PRIOR = {"mu": [2.0, 26.0], "kappa": 0.6, "shape": 3.5, "scale": [1.5, 20.0]}
NEW = np.array([[2.1, 27], [1.5, 24], [3.0, 31], [0.5, 27]])
WITNESSES = ["density", "map", "sampling"]
CLASS_PRIOR = np.array([4, 3]) / 7


def classifier(prediction="predictive", **changes):
    prior = NormalInverseGamma(**PRIOR | changes)
    return BayesianGaussianNB(prior, prediction=prediction).fit(X, Y)


def joint_density(mu, variance):
    """p(new row, class | parameters), as (..., rows, classes)."""
    each = stats.norm.pdf(NEW[:, None], mu[..., None, :, :], np.sqrt(variance)[..., None, :, :])
    return CLASS_PRIOR * each.prod(-1)


@pytest.fixture(scope="module")
def report():
    return bc.check(naive_bayes(X, Y, **PRIOR), classifier().posterior_, witnesses=WITNESSES)


@pytest.mark.sweep
def test_the_posterior_agrees_with_pymc(report):
    assert report.verdict == "agrees"
    assert all(report.witnesses[name].verdict == "agrees" for name in WITNESSES)


def test_a_wrong_posterior_is_caught():
    wrong = classifier(kappa=0.61).posterior_
    assert bc.check(naive_bayes(X, Y, **PRIOR), wrong, witnesses=["density"]).verdict == "disagrees"


def test_plug_in_probabilities_match_pymcs_map():
    report = bc.check(naive_bayes(X, Y, **PRIOR), classifier().posterior_)
    assert report.verdict == "agrees"
    joint = joint_density(report.map["mu"], report.map["variance"])
    expected = joint / joint.sum(1, keepdims=True)
    np.testing.assert_allclose(classifier("map").predict_proba(NEW), expected, atol=1e-5)


@pytest.mark.sweep
def test_predictive_probabilities_match_pymcs_draws(report):
    draws = report.idata["posterior"]
    joint = joint_density(draws["mu"].values, draws["variance"].values)

    def standard_errors_off(probability):
        # If P(first class) is right, this has posterior mean 0.
        surplus = joint[..., 0] - probability[:, 0] * joint.sum(-1)
        return np.array([abs(row.mean()) / az.mcse(row) for row in np.moveaxis(surplus, -1, 0)])

    limit = stats.norm.isf(1e-3 / (2 * len(NEW)))
    assert standard_errors_off(classifier().predict_proba(NEW)).max() < limit
    assert standard_errors_off(classifier("map").predict_proba(NEW)).max() > limit


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": Y[:3]}, "X has 7 rows"),
        ({"y": [*Y[:6], None]}, r"y\[6\] is None"),
        ({"X": X[:, 0]}, "a row per example"),
        ({"kappa": 0}, "kappa is 0"),
        ({"scale": [1, 2, 3]}, "2 classes and 2 features"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(bc.InputError, match=message):
        naive_bayes(**{"X": X, "y": Y} | PRIOR | changes)
