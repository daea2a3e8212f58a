"""`integrate`, `check` and `derive` past three dimensions, against references by hand."""

import json
import pickle
from functools import cache

import numpy as np
import pymc as pm
import pytest
from by_hand import EFFECTS, ERRORS, GALLERY, eight_schools, logistic, rats, true_error
from scipy import stats
from sweeps import sample

import bayescheck as bc

SCHOOLS = [*"ABCDEFGH"]


@cache
def schools():
    case = eight_schools()
    return case.model, bc.integrate(case.model), case.reference()


@pytest.mark.parametrize("build", sample(GALLERY, [eight_schools]))
def test_each_model_is_one_call(build):
    case = build()
    posterior = bc.integrate(case.model)
    assert true_error(posterior, case.reference()) < max(posterior.error, 1e-7)
    assert posterior.error < 1e-3


def test_removed_variables_and_deterministics_come_back():
    _, posterior, (_, found) = schools()
    assert posterior["mu"].mean() == pytest.approx(4.39682071, abs=1e-8)
    assert posterior["theta[2]"].sd() == pytest.approx(found["theta"][1][2])
    assert "mu, eta integrated out" in posterior.method
    draws = posterior.sample(4000, 0)
    assert np.allclose(draws["theta"].T, draws["mu"] + draws["tau"] * draws["eta"].T)
    below = draws["theta"] < posterior["theta"].ppf(0.2)
    assert abs(below.mean(axis=0) - 0.2).max() < 4 * 0.4 / 4000**0.5
    assert np.isfinite(posterior.logpdf(**posterior.sample(3, 0))).all()
    assert posterior.weights @ posterior.points["mu"] == pytest.approx(4.3968, abs=0.06)
    assert "theta[7]" in repr(posterior)
    assert json.loads(json.dumps(posterior.to_dict()))["method"] == posterior.method
    assert pickle.loads(pickle.dumps(posterior))["theta"].mean()[0] == pytest.approx(6.2118842)
    with pytest.raises(bc.InputError, match=r"theta has only theta\[0\]"):
        posterior["theta[8]"]


def known_scale():
    """Given tau = 4 the schools are jointly Gaussian, and so is a new one."""
    with pm.Model(coords={"school": SCHOOLS}) as model:
        mu = pm.Normal("mu", 1, 5)
        theta = pm.Normal("theta", mu, 4, dims="school")
        pm.Normal("y", theta, ERRORS, observed=EFFECTS)
        pm.Normal("new", mu, 4)
        pm.Deterministic("ratio", pm.math.exp(mu / 10))
    variance = 1 / (1 / 25 + np.sum(1 / (16 + ERRORS**2)))
    return model, variance * (1 / 25 + np.sum(EFFECTS / (16 + ERRORS**2))), variance


def test_nothing_may_be_left_to_integrate():
    model, mean, variance = known_scale()
    posterior = bc.integrate(model)
    joint = stats.multivariate_normal(np.ones(8), 25 + np.diag(16 + ERRORS**2))
    assert posterior.log_evidence == pytest.approx(joint.logpdf(EFFECTS), abs=1e-10)
    assert posterior["new"].ppf(0.9) == pytest.approx(
        stats.norm.ppf(0.9, mean, (variance + 16) ** 0.5)
    )
    assert posterior["theta[C]"].mean() == posterior.rows["theta[C]"].mean()
    ratio = stats.lognorm(variance**0.5 / 10, scale=np.exp(mean / 10))
    assert abs(posterior["ratio"].mean() - ratio.mean()) < posterior.error_of("ratio") * ratio.std()


@pytest.mark.sweep
def test_a_large_model_keeps_its_mode_and_its_coords():
    model, mean, _ = known_scale()
    posterior = bc.integrate(model)
    assert posterior.mode()["mu"] == pytest.approx(mean)
    assert [*posterior.to_datatree(5, 2)["posterior"]["theta"].school.values] == SCHOOLS


def test_a_monotone_deterministic_has_exact_quantiles():
    with pm.Model() as model:
        pm.Deterministic("variance", 1 / pm.Gamma("precision", 6, 3))
    law, true = bc.integrate(model)["variance"], stats.invgamma(6, scale=3)
    found = law.mean(), law.ppf(0.1), law.cdf(0.7), law.logpdf(0.7)
    assert found == pytest.approx((true.mean(), true.ppf(0.1), true.cdf(0.7), true.logpdf(0.7)))


def test_a_step_in_a_deterministic_is_not_left_to_a_gauss_rule():
    with pm.Model() as model:
        x = pm.Normal("x", 0.01, 2)
        pm.Deterministic("positive", x > 0)
        pm.Deterministic("square", x**2)
    posterior = bc.integrate(model)
    error = abs(posterior["positive"].mean() - stats.norm.cdf(0.005))
    assert error < posterior.error_of("positive") < 1e-3
    assert posterior["square"].mean() == pytest.approx(4.0001, abs=1e-8)
    assert posterior.mean() == pytest.approx(0.01)


@pytest.mark.sweep
def test_an_infinite_mean_is_printed_with_its_reason():
    posterior = bc.integrate(rats(12).model)
    assert posterior["a"].mean() == np.inf
    assert "mean of a is infinite: its density falls only as the power −1.5" in repr(posterior)


@pytest.mark.sweep
def test_a_removed_variable_with_no_variance_is_given_none():
    with pm.Model() as model:
        pm.Normal("x", 1, pm.InverseGamma("v", 0.9, 2) ** 0.5, shape=4)
    law = bc.integrate(model)["x"]
    assert not np.isfinite(law.sd()).any()
    assert law.ppf(0.9) == pytest.approx(stats.t.ppf(0.9, 1.8, 1, (2 / 0.9) ** 0.5))


def test_a_population_of_unknown_size():
    with pm.Model() as model:
        pm.Binomial("seen", pm.Poisson("N", 100), pm.Beta("p", 1, 1), observed=[23, 19])
    n = np.arange(23, 400)
    second = stats.betabinom.pmf(19, n, 24, n - 22)
    masses = stats.poisson.pmf(n, 100) * second / (n + 1)
    posterior = bc.integrate(model)
    assert posterior["N"].mean() == pytest.approx(masses @ n / masses.sum())
    assert posterior["N"].median() == n[np.searchsorted(masses.cumsum(), masses.sum() / 2)]
    assert posterior["N"].mode() == n[masses.argmax()]


@pytest.mark.parametrize(("slip", "verdict"), [(0, "agrees"), (1e-5, "disagrees")])
@pytest.mark.parametrize("part", sample(["mu", "theta", "theta[3]", "log_evidence"], ["theta[3]"]))
def test_means_and_evidence_are_held_to_the_reference(part, slip, verdict):
    model, _, (log_evidence, found) = schools()
    means = {name: mean for name, (mean, _) in found.items()} | {"theta[3]": found["theta"][0][3]}
    claim = {"mean": {part: means[part] + slip}} if part in means else {part: log_evidence + slip}
    report = bc.check(model, **claim)
    assert report.verdict == verdict
    assert "sampling" not in [witness.name for witness in report.hearing.said]


def test_a_predictive_must_include_the_uncertainty_of_its_mean():
    model, mean, variance = known_scale()
    assert bc.check(model, marginals={"new": stats.norm(mean, (variance + 16) ** 0.5)})
    assert bc.check(model, marginals={"new": stats.norm(mean, 4)}).verdict == "disagrees"
    report = bc.check(model, marginals={"theta[A]": stats.norm(mean, 4)})
    assert "theta[A]" in report.reason
    assert report.verdict == "disagrees"


def test_a_claim_may_be_about_what_is_left():
    model, mean, variance = known_scale()
    rest = {"integrate_out": ["theta", "new"]}
    assert bc.check(model, stats.norm(mean, variance**0.5), **rest)
    assert bc.check(
        model, {"ratio": stats.lognorm(variance**0.5 / 10, 0, np.exp(mean / 10))}, **rest
    )
    report = bc.check(model, stats.norm(mean, variance), **rest)
    assert report.verdict == "disagrees"
    assert "variance" in str(report)
    assert bc.derive(model, **rest)["mu"].sd() == pytest.approx(variance**0.5)
    for names, message in [
        ("nu", "names 'nu'"),
        (["mu", "theta", "new"], "every free"),
        (3, "is 3"),
    ]:
        with pytest.raises(bc.InputError, match=message):
            bc.check(model, stats.norm(), integrate_out=names)


@pytest.mark.sweep
@pytest.mark.parametrize(("power", "verdict"), [(2, "agrees"), (1, "disagrees")])
def test_a_collapsed_density_is_checked_as_a_formula(power, verdict):
    def claim(mu, tau):
        likelihood = stats.norm.logpdf(EFFECTS, mu, np.sqrt(ERRORS**2 + tau**power)).sum()
        return likelihood - mu**2 / 50 - np.log1p(tau**2 / 25)

    report = bc.check(schools()[0], bc.unnormalised(claim), integrate_out="eta")
    assert report.verdict == verdict
    assert "failed" not in str(report)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("slip", "tolerance", "verdict"),
    [
        (0, None, "inconclusive"),
        (0, 1e-5, "inconclusive"),
        (0, 0.02, "agrees"),
        (0.02, 0.02, "inconclusive"),
        (0.03, 0.02, "disagrees"),
        (0.01, None, "disagrees"),
    ],
)
def test_sobol_points_vouch_for_no_more_than_they_can_see(slip, tolerance, verdict):
    case = logistic(5, 100)
    mean, sd = case.reference()[1]["beta"]
    claim = {"mean": {"beta": mean + slip * sd}, "tolerance": tolerance}
    assert bc.check(case.model, **claim, witnesses="quadrature").verdict == verdict
