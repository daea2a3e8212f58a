"""The verdict comes as soon as it is settled, and is the one that all the witnesses would give."""

import pickle

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.validation.model.variables import is_elementary

EVERY = ["density", "quadrature", "map", "sampling"]


def heard(report):
    return [witness.name for witness in report.hearing.said]


def coin():
    return bc.models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2))


@pytest.mark.parametrize(
    ("claims", "needed"),
    [
        ({"claim": stats.beta(9, 3)}, ["density"]),
        ({"claim": stats.beta(9, 3).logpdf}, ["density", "quadrature"]),
        ({"claim": stats.beta(9, 4)}, ["density"]),
        ({"mean": 0.75}, ["density"]),
        ({"claim": stats.beta(9, 3), "mode": 0.8}, ["density", "quadrature", "map"]),
        ({}, EVERY),
    ],
)
def test_only_witnesses_that_can_change_the_verdict_are_waited_for(claims, needed):
    early, whole = bc.check(coin(), **claims), bc.check(coin(), **claims, witnesses=EVERY)
    assert heard(early) == needed
    assert heard(whole) == EVERY
    assert (early.verdict, early.reason) == (whole.verdict, whole.reason)
    assert early.to_dict() == whole.to_dict()


@pytest.mark.parametrize(
    ("prior", "link", "hides"),
    [
        (lambda: pm.Gamma("x", 2, 3), lambda x: 1 / pm.math.sqrt(x), False),
        (lambda: pm.Normal("x", 0, tau=2), lambda x: (np.ones((3, 1)) @ x[None])[1:], False),
        (lambda: pm.NormalMixture("x", [0.5, 0.5], [0, 9], 1), lambda x: x, True),
        (lambda: pm.Normal("x"), pm.math.sin, True),
        (lambda: pm.Normal("x"), lambda x: pm.math.switch(x > 4, 0, x), True),
    ],
)
def test_which_models_may_hide_a_mode(prior, link, hides):
    with pm.Model() as model:
        pm.Normal("y", link(prior()), observed=[0.3, 0.4])
    assert is_elementary(model) is not hides


def test_the_diagnosis_and_the_mode_need_no_sampler():
    report = bc.check(coin(), stats.beta(9, 4))
    assert report.diagnosis.messages
    assert [*report.map.values()] == pytest.approx([0.8])
    assert "sampling" not in heard(report)
    assert pickle.loads(pickle.dumps(report)).idata is not None


def test_a_later_change_to_the_model_changes_nothing():
    y, x, offset = np.array([0.3, 1.9, 1.1]), np.array([1.0, 2, 3]), pytensor.shared(0.0)
    with pm.Model() as model:
        switch = pm.Bernoulli("switch", 0.4, initval=1)  # so that PyMC's own sampler runs
        mu = pm.Normal("mu", pm.Data("centre", 0.5), 2)
        pm.Deterministic("fitted", mu * x)
        pm.Normal("y", mu * x + offset + 0.1 * switch, 1, observed=pm.Data("data", y))

    def log_joint(switch, mu, x=x.copy(), y=y.copy()):  # noqa: B008
        likelihood = stats.norm.logpdf(y, mu * x + 0.1 * switch).sum()
        return stats.bernoulli.logpmf(switch, 0.4) + stats.norm.logpdf(mu, 0.5, 2) + likelihood

    report = bc.check(model, bc.unnormalised(log_joint))
    assert "sampling" not in heard(report)
    with model:
        pm.set_data({"centre": 40.0, "data": y + 30})
        pm.Normal("another", mu, 0.01, observed=-9)
    offset.set_value(17.0)
    x *= 5

    row, posterior = report.summary.loc["mu"], report.idata["posterior"]
    assert row["mean"] == pytest.approx(row["exact_mean"], abs=5 * row["mcse_mean"])
    assert row["exact_mean"] == pytest.approx(0.51, abs=0.01)
    np.testing.assert_allclose(posterior["fitted"][..., 2], 3 * posterior["mu"])
