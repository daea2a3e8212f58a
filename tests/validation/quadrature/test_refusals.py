"""What has no answer, or none that can be trusted, gets an error and never a number."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from sweeps import swept

import bayescheck as bc
from bayescheck.validation import costs
from bayescheck.validation.model.density import Density
from bayescheck.validation.quadrature.integrate import cost


def separated_logistic():
    pm.Bernoulli("y", logit_p=pm.Flat("x"), observed=np.ones(5))


def unidentified_sum():
    pm.Normal("y", pm.Flat("a") + pm.Flat("b"), 1, observed=[0.3, 1.2])


def empty_segment():
    """A change at 0 leaves the first mean no data."""
    before = np.arange(8) < pm.DiscreteUniform("change", 0, 7)
    mean = pt.switch(before, pm.Flat("a"), pm.Flat("b"))
    pm.Normal("y", mean, 1, observed=np.repeat([0.0, 6], 4))


def both_flat():
    pm.Flat("x", shape=2)


def one_observation_of_two_unknowns():
    pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sd"), observed=[0.3])


def plateau_far_under_the_peak():
    """The prior 1/tau on a hierarchical scale, with data that make the plateau exp(-2000) high."""
    tau = pm.HalfFlat("tau")
    pm.Potential("prior", -pt.log(tau))
    pm.Normal("y", pm.Normal("mu", 0, 10), pt.sqrt(1 + tau**2), observed=np.tile([-20, 20], 5))


def pole_with_infinite_mass():
    x = pm.Normal("x", initval=1.0)
    pm.Potential("pole", -pt.log(abs(x)))


def flat_beside_two_proper():
    pm.Normal("a", shape=2)
    pm.HalfFlat("b")


def identical_values():
    pm.Normal("y", pm.Flat("mu"), pm.HalfCauchy("sd", 1), observed=[2.3, 2.3, 2.3])


@pytest.mark.parametrize(
    "build",
    [
        identical_values,
        separated_logistic,
        unidentified_sum,
        empty_segment,
        swept(both_flat),
        one_observation_of_two_unknowns,
        plateau_far_under_the_peak,
        pole_with_infinite_mass,
        swept(flat_beside_two_proper),
    ],
)
def test_an_improper_posterior_is_named(build):
    with pm.Model() as model:
        build()
    with pytest.raises(bc.ImproperPosterior, match="improper"):
        bc.integrate(model)


def log_cauchy():
    x = pm.HalfFlat("x")
    pm.Potential("density", -pt.log(x) - pt.log1p(pt.log(x) ** 2))


def pole_finer_than_a_double():
    x = pm.Normal("x")
    pm.Potential("pole", -0.95 * pt.log(abs(x - 0.3)))


def lost_to_rounding():
    pm.Binomial("y", 10**15, pm.Beta("p", 2, 2), observed=4 * 10**14)


def neck_finer_than_a_double():
    pm.Normal("y", pm.Flat("mu"), pm.LogNormal("sd"), observed=np.full(50, 2.3))


@pytest.mark.parametrize(
    "build", [log_cauchy, pole_finer_than_a_double, lost_to_rounding, neck_finer_than_a_double]
)
def test_a_proper_posterior_out_of_reach_is_not_converged(build):
    with pm.Model() as model:
        build()
    with pytest.raises(bc.NotConverged):
        bc.integrate(model)


def test_a_level_ridge_in_a_potential_is_soon_given_up():
    with pm.Model() as model:
        pm.Potential("y", -15 * (pm.Flat("a") + pm.Flat("b") - 0.3) ** 2)
    with pytest.raises(bc.NotConverged, match="seems infinite"):
        bc.integrate(model)


def test_an_endless_job_is_stopped(monkeypatch):
    monkeypatch.setattr(costs, "INTEGRATION", 1e6)
    with pm.Model() as model:
        pm.Potential("ripple", pt.sin(1e4 * pm.Normal("x", shape=2).sum()))
    with pytest.raises(bc.NotConverged, match="after 50,000 evaluations"):
        bc.integrate(model)


def test_too_many_dimensions_or_states_are_refused_with_advice():
    with pm.Model() as wide:
        pm.StudentT(
            "y", 4, pm.Laplace("x", pm.Normal("mu"), 1, shape=40).cumsum(), observed=np.ones(40)
        )
    with pytest.raises(bc.InputError, match=r"integrated out \(x has 40.*bc.calibrate"):
        bc.integrate(wide)
    with pm.Model() as tangled:
        pm.Normal("y", pm.Poisson("n", 3, shape=9).cumsum() ** 0.5, observed=np.ones(9))
    with pytest.raises(bc.InputError, match=r"n cannot be summed out.*pm.Truncated"):
        bc.integrate(tangled)
    assert cost(Density(wide)) == cost(Density(tangled)) == np.inf


def test_impossible_data_are_refused():
    with pm.Model() as model:
        pm.Binomial("y", pm.DiscreteUniform("n", 0, 3), 0.5, observed=7)
    with pytest.raises(bc.InputError, match="zero probability"):
        bc.integrate(model)


@pytest.mark.parametrize(
    "prior",
    [
        lambda: pm.Censored("x", pm.Normal.dist(), lower=0, upper=None),
        lambda: pm.HurdleGamma("x", 0.5, 2, 2),
        lambda: pm.Mixture("x", [0.5, 0.5], [pm.DiracDelta.dist(0.0), pm.Normal.dist()]),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_point_mass_is_refused_and_not_left_out(prior):
    with pm.Model() as model:
        pm.Normal("y", prior(), 1, observed=0.3)
    with pytest.raises(bc.InputError, match="prior of x has a point mass"):
        bc.integrate(model)
