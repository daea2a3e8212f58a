"""Evidence needs a prior of mass one, and a conflict needs only a proper part."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from scipy import stats
from sweeps import swept

import bayescheck as bc
from bayescheck.validation.model.density import Density

W = np.array([[0, 1], [1, 0]])
Y = np.array([0.8, 1.1])


def gaussian(constant, sd=2.0):
    return lambda x: pm.logp(pm.Normal.dist(0, sd), x) + constant


def custom(constant, sd=2.0):
    return pm.CustomDist.dist(logp=gaussian(constant, sd))


def around(prior, y=Y):
    with pm.Model() as model:
        pm.Normal("y", model.register_rv(prior, "x"), 1, observed=y)
    return model


def symbolic(size):
    return pm.Normal.dist(0, 2, size=size)


DOUBTFUL = {
    "CAR": lambda: pm.CAR.dist(np.zeros(2), W, 0.5, 1.0),
    "ICAR": lambda: pm.ICAR.dist(W, sigma=1.0),
    "logp alone": lambda: custom(0.7),
    "flat logp": lambda: pm.CustomDist.dist(logp=lambda x: 0 * x),
    "logp beside dist": lambda: pm.CustomDist.dist(dist=symbolic, logp=gaussian(0.7)),
    "in a mixture": lambda: pm.Mixture.dist([0.3, 0.7], [custom(0.7), pm.Normal.dist(1, 2)]),
    "truncated": lambda: pm.Truncated.dist(
        pm.CustomDist.dist(
            logp=gaussian(0.7),
            logcdf=lambda x: pm.logcdf(pm.Normal.dist(0, 2), x),
            random=lambda rng, size: rng.normal(0, 2, size),
        ),
        lower=-1,
    ),
    "walk from flat": lambda: pm.GaussianRandomWalk.dist(0, 2, init_dist=pm.Flat.dist(), steps=1),
}


@pytest.mark.parametrize("name", DOUBTFUL)
@pytest.mark.one_in(3)
def test_a_prior_without_mass_one_gives_no_bayes_factor(name):
    model = around(DOUBTFUL[name]())
    assert Density(model).has_flat_prior
    with pytest.raises(bc.InputError, match="no Bayes factor"):
        bc.bayes_factor(model, {"x": 0})


def test_a_hand_written_prior_is_measured():
    priors = {"ours": pm.Normal.dist(0, 2), "right": custom(0), "off": custom(0.7)}
    found = bc.compare_priors(around, priors)
    exact = stats.multivariate_normal(cov=4 + np.eye(2)).logpdf(Y)
    assert found["right"].log_evidence == pytest.approx(exact, abs=1e-8)
    assert found["off"].bayes_factor is None
    assert "integral is 0.7, not 0" in found["off"].note
    assert "no evidence" in repr(found["off"].posterior)
    assert "not known to have mass one" in bc.derive(around(custom(0.7))).caveat


@pytest.mark.parametrize(
    ("prior", "sound"),
    [
        (lambda: pm.CustomDist("x", dist=symbolic), True),
        (lambda: pm.LogitNormal("x", 1, 2), True),
        (lambda: pm.Truncated("x", pm.Gamma.dist(3, 2), upper=4), True),
        (lambda: pm.ZeroSumNormal("x", 2, shape=3), True),
        (lambda: pmd.Normal("x", 1, 2, dims="k"), True),
        (lambda: pmd.Flat("x", dims="k"), False),
        (lambda: pm.Normal("x", shape=3, transform=transforms.ZeroSumTransform([-1])), False),
        (lambda: pm.LKJCholeskyCov("x", n=2, eta=2, sd_dist=pm.Normal.dist(size=2)), False),
    ],
)
def test_which_priors_are_known_to_be_sound(prior, sound):
    with pm.Model(coords={"k": [0, 1]}) as model:
        prior()
    assert (not Density(model).caveat) == sound


def test_a_likelihoods_constant_cancels_and_is_named():
    with pm.Model() as model:
        x = pm.Normal("x", 0, 2)
        pm.CustomDist("y", x, logp=lambda y, x: -((y - x) ** 2) / 2, observed=Y)
    found = bc.bayes_factor(model, {"x": 0})
    exact = stats.multivariate_normal(cov=4 + np.eye(2)).logpdf(Y) - stats.norm.logpdf(Y).sum()
    assert found.log_bf10 == pytest.approx(exact, abs=1e-8)
    assert "y may leave out a constant" in repr(found)
    assert "log evidence" not in repr(bc.derive(model))


def potential_prior():
    a = pm.Normal("a", 0, 1000)
    pm.Potential("on_a", -pt.log1p((a / 100) ** 2))
    return a


@pytest.mark.parametrize(
    "rest",
    [
        lambda: pm.Flat("a"),
        potential_prior,
        swept(lambda: pm.CustomDist("a", logp=lambda a: 0 * a)),
    ],
)
@pytest.mark.one_in(2)
def test_a_conflict_is_seen_whatever_the_other_priors(rest):
    """Two data, at 0 and 1 on a line: their difference is the slope's prior predictive check."""
    y = np.array([3.0, 9.0])

    def build(sd):
        with pm.Model() as model:
            pm.Normal("y", rest() + pm.Normal("b", 0, sd) * np.arange(2), 1, observed=y)
        return model

    found = bc.compare_priors(build, {"wide": 5.0, "tight": 1.0})
    for label, sd in ("wide", 5), ("tight", 1):
        z = stats.norm.isf(found[label].conflict_p_value / 2)
        assert z == pytest.approx(6 / np.sqrt(2 + sd**2), abs=0.2)
    assert "The check of tight leaves out a" in repr(found)


def test_a_conflict_is_seen_under_a_flat_parent():
    def build(sd):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("x", pm.Flat("mu"), sd, shape=2), 1, observed=[50.0, 58])
        return model

    found = bc.compare_priors(build, {"wide": 5.0, "tight": 0.01})
    assert [result.conflict for result in found.results.values()] == [False, True]


def test_a_conflict_with_a_prior_that_has_no_sampler():
    priors = {"wide": custom(0.7, sd=5.0), "tight": custom(0.7, sd=1.0)}
    found = bc.compare_priors(lambda prior: around(prior, [5.0]), priors)
    for label, sd in ("wide", 5), ("tight", 1):
        z = stats.norm.isf(found[label].conflict_p_value / 2)
        assert z == pytest.approx(5 / np.hypot(1, sd), abs=0.2)
