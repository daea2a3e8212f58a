import json

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats
from sweeps import swept

import bayescheck as bc
from bayescheck import models
from bayescheck.analytic import BetaBernoulli

TRIAL = [1] * 15 + [0] * 35


def trial(prior):
    return models.bernoulli(TRIAL, prior=prior)


@pytest.fixture(scope="module")
def comparison():
    parts = [pm.Beta.dist(100, 16), pm.Beta.dist(1, 1)]
    priors = {
        "flat": pm.Beta.dist(1, 1),
        "confident": pm.Beta.dist(100, 16),
        "robust": pm.Mixture.dist([0.9, 0.1], parts),
        "Jeffreys": pm.Beta.dist(0.5, 0.5),
        "Haldane $1/p$": models.haldane(),
    }
    return bc.compare_priors(trial, priors)


def test_a_row_matches_the_closed_form(comparison):
    ours, base, law = comparison["confident"], stats.beta(16, 36), stats.beta(115, 51)
    estimate = ours.estimates["p"]
    assert [estimate.map, estimate.mean] == pytest.approx([114 / 164, law.mean()], abs=1e-9)
    assert estimate.interval == pytest.approx(law.interval(0.95), abs=1e-9)
    assert estimate.shift == pytest.approx((law.mean() - base.mean()) / base.std())
    evidences = [BetaBernoulli(a, b).log_evidence(TRIAL) for a, b in [(100, 16), (1, 1)]]
    assert ours.log_evidence == pytest.approx(evidences[0])
    assert ours.bayes_factor == pytest.approx(np.exp(evidences[0] - evidences[1]), rel=1e-8, abs=0)


def test_distance_is_the_total_variation(comparison):
    one, other = stats.beta(16, 36), stats.beta(15.5, 35.5)
    exact = integrate.quad(lambda p: abs(one.pdf(p) - other.pdf(p)) / 2, 0, 1, epsabs=1e-7)[0]
    assert comparison["Jeffreys"].estimates["p"].distance == pytest.approx(exact, abs=1e-5)
    assert comparison["flat"].estimates["p"].distance == 0


def test_only_the_confident_prior_is_in_conflict(comparison):
    assert [label for label, result in comparison.results.items() if result.conflict] == [
        "confident"
    ]
    assert "confident is in conflict with the data" in repr(comparison)


@pytest.mark.parametrize(
    ("prior_sd", "z"), [swept(0.1, 1.0), (1, 2.0), swept(1, 3.2), swept(10, 2.0), (0.1, 3.2)]
)
def test_conflict_is_the_prior_predictive_check_for_gaussians(prior_sd, z):
    y = [z * np.hypot(prior_sd, 1)]
    priors = {"asked": pm.Normal.dist(0, prior_sd), "centred": pm.Normal.dist(y[0], 5)}
    found = bc.compare_priors(
        lambda prior: models.normal_mean(y, noise_sigma=1, prior=prior), priors
    )
    # The prior's side is a rank among 2,000 draws, whose error near z = 2 is about 0.05.
    assert stats.norm.isf(found["asked"].conflict_p_value / 2) == pytest.approx(z, abs=0.2)
    assert found["asked"].conflict == (z > 2.58)
    assert not found["centred"].conflict


@pytest.mark.sweep
def test_data_at_an_edge_or_in_a_valley():
    two_humps = pm.Mixture.dist([0.5, 0.5], [pm.Beta.dist(60, 5), pm.Beta.dist(4, 60)])
    priors = {"flat": pm.Beta.dist(1, 1), "Jeffreys": pm.Beta.dist(0.5, 0.5), "humps": two_humps}
    for successes, flagged in (0, ["humps"]), (50_000, ["humps"]):
        found = bc.compare_priors(
            lambda p, k=successes: models.binomial(k, trials=100_000, prior=p), priors
        )
        assert [label for label, result in found.results.items() if result.conflict] == flagged


@pytest.mark.sweep
def test_an_improper_prior_gets_no_bayes_factor(comparison):
    improper = comparison["Haldane $1/p$"]
    assert (improper.log_evidence, improper.bayes_factor, improper.conflict) == (None, None, False)
    assert improper.estimates["p"].mean == pytest.approx(0.3)
    assert "its prior is improper" in repr(comparison)
    first = bc.compare_priors(trial, {"Haldane": models.haldane(), "flat": pm.Beta.dist(1, 1)})
    assert first["flat"].bayes_factor is None
    assert first["flat"].log_evidence == comparison["flat"].log_evidence


def test_it_is_shown_as_json_and_as_a_figure(comparison):
    saved = json.loads(json.dumps(comparison.to_dict(), allow_nan=False))
    assert saved["priors"]["confident"]["conflict"] is True
    figure = comparison.plot()
    assert [line.get_linestyle() for line in figure.axes[0].lines] == ["-", "--", "-", "-", "-"]
    x, density = figure.axes[0].lines[0].get_data()
    assert density == pytest.approx(stats.beta(16, 36).pdf(x))


@pytest.mark.sweep
def test_priors_on_different_parameters_share_the_rest():
    y = [1.2, 0.4, 2.2, 1.9, 0.8, 1.1]
    priors = {
        "sd": {"sd": pm.HalfCauchy.dist(1)},
        "variance": {"variance": pm.InverseGamma.dist(2, 1)},
    }
    found = bc.compare_priors(
        lambda prior: models.normal(y, mu=pm.Normal.dist(0, 5), **prior), priors
    )
    estimates = found["variance"].estimates
    assert 0 < estimates["mu"].distance < 0.2
    assert estimates["variance"].shift is None
    assert not any(result.conflict for result in found.results.values())
    assert len(found.plot().axes) == 3


def test_data_beyond_a_priors_bound_are_in_conflict_with_it():
    priors = {"inside": pm.Uniform.dist(0.1, 0.9), "beyond": pm.Uniform.dist(0.2, 0.9)}
    found = bc.compare_priors(lambda p: models.binomial(121, trials=800, prior=p), priors)
    deviance = 2 * np.diff(stats.binom.logpmf(121, 800, [0.2, 121 / 800]))[0]
    assert found["beyond"].conflict_p_value == pytest.approx(stats.chi2(1).sf(deviance), rel=0.1)
    assert not found["inside"].conflict


def test_a_prior_cut_by_its_transform_has_no_bayes_factor_unless_the_data_cut_it():
    with pm.Model() as model:
        x = pm.Normal("x", transform=pm.distributions.transforms.log, initval=1)
        pm.Normal("y", x, 1, observed=0.3)
    with pytest.raises(bc.InputError, match="transform of x cuts off part of its prior"):
        bc.bayes_factor(model, {"x": 1})
    model = models.uniform([7.0], prior=pm.Uniform.dist(0, 10))
    assert bc.bayes_factor(model, {"theta": 8}).bf10 == pytest.approx(8 * np.log(10 / 7) / 10)


def test_bad_comparisons_are_refused():
    flat = pm.Beta.dist(1, 1)
    with pytest.raises(bc.InputError, match="two or more priors"):
        bc.compare_priors(trial, {"alone": flat})
    with pytest.raises(bc.InputError, match="a and b observe different data"):
        bc.compare_priors(lambda y: models.bernoulli(y, prior=flat), {"a": [1, 0], "b": [1, 1]})
    with pytest.raises(bc.ImproperPosterior, match="under the prior Haldane"):
        bc.compare_priors(
            lambda p: models.bernoulli([0, 0], prior=p), {"flat": flat, "Haldane": models.haldane()}
        )


def coin(successes, trials, prior, null=0.5):
    return bc.bayes_factor(models.binomial(successes, trials=trials, prior=prior), {"p": null})


def test_bayes_factors_are_exact_far_into_the_tail():
    assert coin(36, 40, pm.Beta.dist(1, 1)).bf10 == pytest.approx(293438.634, abs=1e-3)
    far = coin(9000, 10_000, pm.Beta.dist(1, 1))
    assert far.log_bf10 == pytest.approx(
        -np.log(10_001) - stats.binom.logpmf(9000, 10_000, 0.5), abs=1e-8
    )
    assert (far.bf10, far.bf01) == (np.inf, 0)
    assert "favour the model over p = 0.5 by a factor of exp(" in repr(far)


def test_a_null_on_a_bound_or_a_pole():
    evidence = stats.betabinom.pmf(0, 10, 0.5, 0.5)
    assert coin(0, 10, pm.Beta.dist(0.5, 0.5), null=0).bf10 == pytest.approx(evidence)
    assert coin(1, 10, pm.Beta.dist(0.5, 0.5), null=0).bf10 == np.inf


def test_the_euro_coin(published):
    for a, expected in published["mackay-euro"]["recomputed"]["bf_biased_over_fair_by_a"].items():
        assert coin(140, 250, pm.Beta.dist(int(a), int(a))).bf10 == pytest.approx(
            expected, rel=1e-9
        )


def test_other_parameters_keep_their_priors_under_the_null():
    y, n = np.array([1.0, 2, 4, 5]), 4
    with pm.Model() as model:
        sd = pm.math.sqrt(pm.InverseGamma("variance", 3, 2, initval=1.0))
        pm.Normal("y", pm.Normal("mu", 0, sd / np.sqrt(2)), sd, observed=y)
    free, null = (
        stats.multivariate_t(np.zeros(n), (np.eye(n) + k) * 2 / 3, df=6) for k in (0.5, 0)
    )
    found = bc.bayes_factor(model, {"mu": 0})
    assert found.log_bf10 == pytest.approx(free.logpdf(y) - null.logpdf(y), abs=1e-7)
    assert model.rvs_to_initial_values[model["variance"]] == 1


@pytest.mark.parametrize(
    ("prior", "null", "message"),
    [
        (models.haldane(), {"p": 0.5}, "improper"),
        (pm.Beta.dist(1, 1), {"q": 0.5}, "names 'q', but the free variables are p"),
        (pm.Beta.dist(1, 1), 0.5, "must be a dict"),
        (pm.Beta.dist(1, 1), {"p": np.nan}, "must be a number"),
        (pm.Beta.dist(1, 1), {"p": 1.5}, "p = 1.5 is outside"),
    ],
)
def test_bad_nulls_are_refused(prior, null, message):
    with pytest.raises(bc.InputError, match=message):
        bc.bayes_factor(trial(prior), null)
