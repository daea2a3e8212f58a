"""Each classic slip is named. The faults that people reported in other tools are among them."""

import runpy
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck import analytic, models
from bayescheck.validation.results.wording import contrast

Y = np.array([1.0, 2, 4, 5])


def check(model, claim=None, **parts):
    return bc.check(model, claim, witnesses=["density", *["map"] * ("mode" in parts)], **parts)


def diagnosis(model, claim=None, **parts):
    report = check(model, claim, **parts)
    assert report.verdict == "disagrees"
    return " ".join(report.diagnosis.messages)


def coin(heads=2, tosses=3, alpha=7, beta=2):
    return models.binomial(heads, trials=tosses, prior=pm.Beta.dist(alpha, beta))


def counts():
    return models.poisson([2, 3, 4], prior=pm.Gamma.dist(3, 4))


def gaussian(mean=None):
    mean = models.coupled(0, 2) if mean is None else mean
    return models.normal(Y, mu=mean, variance=pm.InverseGamma.dist(3, 2))


def factors(scale=13, sd=lambda variance: np.sqrt(variance / 6)):
    return {
        "variance": stats.invgamma(5, scale=scale),
        "mu": lambda variance: stats.norm(2, sd(variance)),
    }


@pytest.mark.parametrize(
    "claim",
    [
        stats.beta(9, 4),
        stats.make_distribution(stats.beta)(a=9, b=4),
        analytic.BetaBernoulli(9, 4),
        lambda p: np.log(stats.beta(9, 4).pdf(p)),
        bc.unnormalised(lambda p: 8 * np.log(p) + 3 * np.log(1 - p)),
    ],
)
@pytest.mark.one_in(2)
def test_every_form_of_claim_gets_its_parameter_named(claim):
    report = check(coin(), claim)
    assert repr(report).startswith("disagrees: beta is 4, the model implies 3\n")
    assert report.diagnosis.shift == pytest.approx((9 / 12 - 9 / 13) / stats.beta(9, 3).std())
    assert report.exact.mean() == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("claimed", "implied", "text"),
    [
        (12.578, 13, "12.578, the model implies 13.000"),
        (27.5, 28, "27.5, the model implies 28"),
        (9.000009, 9, "9.0000090, the model implies 9.0000000"),
        (7e8 + 1, 7e8, "700000001, the model implies 700000000"),
        (-3e-17, 0.5, "0, the model implies 0.5"),
        (5, np.inf, "5, the model implies inf"),
    ],
)
def test_enough_digits_are_shown(claimed, implied, text):
    assert contrast("x", claimed, implied) == f"x is {text}"


def test_only_the_wrong_parameter_is_named():
    said = diagnosis(gaussian(), factors(scale=12.578))
    assert said.startswith("scale is 12.578, the model implies 13.000 The model implies")


@pytest.mark.parametrize(
    ("model", "claim", "slip"),
    [
        (counts, stats.gamma(12, scale=7), "like a rate taken for a scale"),
        (counts, stats.gamma(9, scale=1 / 7), "the prior left out of shape"),
        (counts, stats.invgamma(12, scale=7), "it is the law of 1/lam"),
        (coin, stats.beta(3, 9), "alpha and beta swapped"),
        (coin, stats.beta(10, 4), "a Jacobian left in"),
        (coin, stats.norm(0.75, stats.beta(9, 3).std()), "an end of the 95% interval"),
        (gaussian, factors(sd=lambda variance: variance / 6), "a variance taken for an sd"),
        (
            gaussian,
            {"variance": stats.invgamma(5, scale=13), "mu": stats.t(10, 2, np.sqrt(13 / 30))},
            "taken to be independent",
        ),
        (
            lambda: models.normal_mean(Y, noise_sigma=2, prior=pm.Normal.dist(0, 1)),
            stats.norm(6 / 3, 3**-0.5),
            "the noise's sd taken for a variance",
        ),
        (
            lambda: models.uniform(Y, prior=pm.Pareto.dist(3, 2)),
            stats.pareto(7, scale=2),
            "minimum is 2, the model implies 5",
        ),
        (
            lambda: models.normal(Y, mu=3, sd=models.reciprocal()),
            stats.invgamma(2, scale=5),
            "a variance taken for an sd: the claim is the law of sd²",
        ),
    ],
)
def test_classic_slips_in_a_distribution(model, claim, slip):
    assert slip in diagnosis(model(), claim)


def test_a_slip_that_is_not_classic_is_given_no_cause():
    assert "looks like" not in diagnosis(counts(), stats.gamma(12.4, scale=1 / 7.3))


def test_the_mean_and_the_mode_mixed_up():
    assert "the mean taken for the mode" in diagnosis(counts(), mode=12 / 7)
    assert "the mode taken for the mean" in diagnosis(counts(), mean=11 / 7)


def test_with_no_family_the_shift_comes_from_the_integral():
    model, claim = models.bernoulli([1, 0, 1], prior=pm.LogitNormal.dist(1, 0.75)), stats.beta(7, 5)
    exact, found = bc.integrate(model), check(model, claim).diagnosis
    assert found.shift == pytest.approx((exact.mean() - claim.mean()) / exact.sd())
    assert found.messages[0].startswith("the densities part at p = ")


def test_with_no_family_and_no_integral_the_term_is_named_and_weighed():
    def log_density(tau, effects):
        fit = np.sum(effects**2) + np.sum((Y - 0.1 * tau * effects) ** 2)
        return 99.5 * np.log(tau) - 100 * tau - fit / 2

    with pm.Model() as model:
        effects = pm.Gamma("tau", 100, 100) * pm.Normal("effects", shape=4)
        pm.Normal("y", 0.1 * effects, 1, observed=Y)
    found = check(model, bc.unnormalised(log_density)).diagnosis
    assert "the claim's log density has an extra term, 0.5 × log(tau)" in " ".join(found.messages)
    # The data say little, so tau is nearly Gamma(100, 100): sd 0.1, and the mean moves 0.005.
    assert found.shift == pytest.approx(0.05, rel=0.15)


@pytest.mark.parametrize(("name", "verdict"), [("right", "agrees"), ("wrong", "disagrees")])
def test_the_examples(name, verdict):
    found = runpy.run_path(Path(__file__).parents[3] / "examples" / f"{name}_derivation.py")
    assert check(found["model"], found["claim"]).verdict == verdict


# Faults reported in other tools: the right value agrees, and the faulty one disagrees.


def test_a_jacobian_left_in_the_mode():
    assert check(coin(2, 8, 1, 1), mode=0.25)
    assert "a Jacobian left in" in diagnosis(coin(2, 8, 1, 1), mode=0.3)


def test_an_sd_from_the_curvature_on_the_logit_scale():
    model = coin(2, 8, 1, 1)
    exact = check(model, marginals={"p": stats.beta(3, 7)})
    assert exact
    assert exact.summary.loc["p", "exact_sd"] == pytest.approx(0.138170, abs=1e-6)
    assert "the sd of p is 0.81650, the model implies 0.13817" in diagnosis(
        model, marginals={"p": stats.norm(0.25, 0.816497)}
    )


def test_dropped_constants_in_the_evidence():
    model, exact = coin(5, 12, 2, 3), stats.betabinom(12, 2, 3).logpmf(5)
    assert exact == pytest.approx(-2.131313, abs=1e-6)
    assert check(model, log_evidence=exact)
    assert "binomial coefficient" in diagnosis(model, log_evidence=-8.805875)
    assert "the prior's and the likelihood's" in diagnosis(model, log_evidence=-11.290781)
    without = bc.derive(gaussian()).log_evidence + 2 * np.log(2 * np.pi)
    assert "a dropped constant, (2π)^(−4/2)" in diagnosis(gaussian(), log_evidence=without)


def test_the_marginal_mode_for_the_joint_one():
    assert check(gaussian(), mode={"mu": 2, "variance": 2})
    said = diagnosis(gaussian(), mode={"mu": 2, "variance": 2.166667})
    assert "the marginal mode taken for the joint mode" in said


def test_scatter_added_to_a_wishart_scale_instead_of_its_inverse():
    # In one dimension Wishart(df, scale) is Gamma(df / 2, rate 1 / (2 scale)).
    model = models.normal(Y, mu=models.coupled(0, 2), precision=pm.Gamma.dist(1.5, 2))

    def claim(scale):
        mu = lambda precision: stats.norm(2, (6 * precision) ** -0.5)  # noqa: E731
        return {"precision": stats.wishart(7, scale), "mu": mu}

    assert check(model, claim(1 / 26), mean={"precision": 7 / 26})
    assert "the model implies 13.000" in diagnosis(model, claim(22.25))


def test_the_scale_of_a_predictive_t():
    with gaussian() as model:
        pm.Normal("next", model["mu"], pm.math.sqrt(model["variance"]))
    assert check(model, marginals={"next": stats.t(10, 2, np.sqrt(91 / 30))})
    for scale, slip in [(3.033333, "squared scale"), (3.791667**0.5, "sd"), (3.791667, "variance")]:
        said = diagnosis(model, marginals={"next": stats.t(10, 2, scale)})
        assert f"the t's {slip} taken for its scale" in said


def test_the_n_minus_one_variance_and_a_mismatched_prior():
    assert check(gaussian(), factors())
    assert "scale is 14.667, the model implies 13.000" in diagnosis(gaussian(), factors(14.666667))
    assert check(gaussian(pm.Normal.dist(0, 0.5**0.5)), factors()).verdict == "disagrees"


def test_the_priors_rate_read_as_a_scale():
    assert check(counts(), stats.gamma(12, scale=1 / 7), mean=12 / 7)
    assert check(counts(), mean=3.692308).verdict == "disagrees"
    said = diagnosis(counts(), stats.gamma(12, scale=1 / 3.25))
    assert "the prior's rate taken for a scale" in said


@pytest.mark.parametrize(
    ("trials", "right", "shifted"), [(1, 0.6, 0.2), (2, 0.2, 3 / 35), (3, 3 / 35, 3 / 70)]
)
def test_a_geometric_predictive_shifted_by_one(trials, right, shifted):
    model = models.geometric([trials], prior=pm.Beta.dist(3, 2))
    assert check(model, log_evidence=np.log(right))
    assert check(model, log_evidence=np.log(shifted)).verdict == "disagrees"


def test_a_sparse_dirichlet():
    model = models.multinomial([[4, 0, 2]], prior=pm.Dirichlet.dist(np.full(3, 0.004)))
    alpha = np.array([4.004, 0.004, 2.004])
    assert check(model, stats.dirichlet(alpha), mean=alpha / 6.012)
    assert check(model, mean=[2 / 3, 0, 1 / 3]).verdict == "disagrees"


def test_a_bayes_factor_from_the_far_tail():
    model, null = coin(36, 40, 1, 1), stats.binom(40, 0.5).logpmf(36)
    assert np.exp(-np.log(41) - null) == pytest.approx(293438.634)
    assert check(model, log_evidence=-np.log(41))
    assert check(model, log_evidence=null + np.log(2e19)).verdict == "disagrees"


def test_an_extreme_beta_quantile():
    model = coin(20, 10**8, 1, 1)
    assert check(model, stats.beta(21, 10**8 - 19))
    assert bc.derive(model).ppf(1 - 1e-12) == pytest.approx(7.0823794e-7, rel=1e-5)
    assert check(model, stats.beta(20, 10**8 - 19)).verdict == "disagrees"


def test_a_feature_that_is_constant_in_a_class():
    with pm.Model() as model:
        variance = pm.InverseGamma("variance", 1, 1)
        pm.Normal("y", pm.Normal("mu", 0, variance**0.5), variance**0.5, observed=np.ones(3))
    assert check(model, analytic.NormalInverseGamma(0.75, 4, 2.5, 1.375))
    assert check(model, mode={"mu": 1, "variance": 1e-9}).verdict == "disagrees"


def test_batches_give_the_posterior_of_all_the_rows():
    y, prior = 1e5 + np.array([0.0, 2, 4, 6]), analytic.NormalInverseGamma(1e5, 0.1, 3, 2)
    model = models.normal(y, mu=models.coupled(1e5, 0.1), variance=pm.InverseGamma.dist(3, 2))
    batched = prior.update(y[:2]).update(y[2:])
    assert check(model, batched)
    smoothed = batched.replace(scale=batched.scale + 4 * (6.25 - 5) / 2)
    assert diagnosis(model, smoothed).startswith("scale is")


def _said(model, claim=None, **more):
    return " ".join(bc.check(model, claim, witnesses=["density"], **more).diagnosis.messages)


def test_a_slip_is_named_only_if_it_explains_every_wrong_parameter():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("lam", 2, 1.5), observed=[4, 5, 2])
    assert "looks like" not in _said(model, stats.gamma(11, scale=1 / 3.5))  # the last is left out
    assert "the prior left out of shape and rate" in _said(model, stats.gamma(11, scale=1 / 3))


def test_a_claim_about_a_deterministic_is_explained_in_its_terms():
    with pm.Model() as model:
        pm.Deterministic("precision", 1 / pm.InverseGamma("s2", 5, 13))
    wrong = {"precision": stats.gamma(5, scale=13)}
    assert _said(model, wrong).startswith("rate is 0.076923, the model implies 13.000")
    assert _said(model, marginals=wrong).startswith("for the marginal of precision, rate is 0.07")
    assert "quantile of precision" in _said(model, marginals={"precision": stats.lognorm(0.4)})


def test_a_diagnosis_that_fails_leaves_the_report_whole(monkeypatch):
    monkeypatch.setattr("bayescheck.validation.diagnosis.shift.between_marginals", None)
    with pm.Model() as model:
        pm.Gamma("lam", 2, 1.5)
    assert _said(model, stats.gamma(3, scale=1 / 1.5)).startswith("shape is 3, the model implies 2")


def test_a_rounded_number_is_pointed_to_the_tolerance():
    evidence = stats.betabinom.logpmf(2, 3, 7, 2)
    assert "give a tolerance=" in diagnosis(coin(), stats.beta(9.001, 3))
    assert "give a tolerance=" in diagnosis(coin(), stats.beta(9, 3), log_evidence=evidence + 1e-3)
    assert "give a tolerance=" not in diagnosis(coin(), stats.beta(9.5, 3))
