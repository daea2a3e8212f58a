"""The families against values found by other routes. Nothing here needs PyMC."""

import json
import pickle
from dataclasses import FrozenInstanceError
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

from bayescheck import ImproperPosterior, InputError, NoUniqueMode
from bayescheck import analytic as a

REFERENCE = json.loads((Path(__file__).parents[1] / "reference.json").read_text())["estimation"]
EPS = np.finfo(float).eps


def conjugate_prior(likelihood, prior, known):
    p = prior["params"]
    match likelihood, prior["family"]:
        case "bernoulli", "Beta":
            return a.BetaBinomial(**p)
        case "bernoulli", "Haldane":
            return a.BetaBinomial.haldane()
        case "bernoulli", "Mixture":
            return a.Mixture(
                [conjugate_prior(likelihood, c, known) for c in p["comp_dists"]], p["w"]
            )
        case "exponential" | "poisson", "Gamma" | "Jeffreys":
            family = a.GammaPoisson if likelihood == "poisson" else a.GammaExponential
            return family(p["alpha"], p["beta"]) if p else family.jeffreys()
        case "normal", "Normal":
            return a.NormalNormal(**p, noise_sigma=known["sigma"])
        case "normal", "Flat":
            return a.NormalNormal.flat(known["sigma"])
        case "uniform", "Uniform":
            return a.UniformUniform(**p)
        case "uniform", "Pareto":
            return a.ParetoUniform(p["alpha"], p["m"])
        case "uniform", "Jeffreys":
            return a.ParetoUniform.jeffreys()
        case "uniform", "HalfFlat":
            return a.UniformUniform.flat()


CONJUGATE = [
    pytest.param(case, prior, id=case["id"])
    for case in REFERENCE
    if (prior := conjugate_prior(case["likelihood"], case["prior"], case["known"]))
]


@pytest.mark.parametrize(("case", "prior"), CONJUGATE)
def test_reference_cases(case, prior):
    data, expect, log_orderings = (case["data"],), case["expect"], 0
    if case["likelihood"] == "bernoulli":
        y = case["data"]
        data = tuple(y.values()) if isinstance(y, dict) else (sum(y), len(y))
        with mp.workdps(40):
            log_orderings = mp.log(mp.binomial(data[1], data[0]))
    posterior = prior.update(*data)

    if expect["mle"] is None:
        with pytest.raises(NoUniqueMode):
            prior.mle(*data)
    else:
        assert prior.mle(*data) == pytest.approx(expect["mle"], rel=4 * EPS, abs=0)
    if expect["log_evidence"] is None:
        with pytest.raises(ImproperPosterior):
            prior.log_evidence(*data)
    else:
        ordered = float(prior.log_evidence(*data) - log_orderings)
        assert ordered == pytest.approx(expect["log_evidence"], rel=4 * EPS, abs=1e-12)
    if case["improper"]:
        for question in posterior.mean, posterior.mode, posterior.sample, posterior.predictive:
            with pytest.raises(ImproperPosterior):
                question()
        return

    found = {"mean": posterior.mean(), "sd": posterior.sd(), "median": posterior.median()}
    found["q025"], found["q975"] = posterior.interval(0.95)
    note = expect.get("map_note", "")
    if "not unique" in note or " and " in note:
        with pytest.raises(NoUniqueMode):
            posterior.mode()
    elif note:
        assert f"unbounded at {posterior.mode()}" == note
    else:
        found["map"] = posterior.mode()
    for key, value in found.items():
        exact = np.inf if expect[key] is None else expect[key]
        assert value == pytest.approx(exact, rel=2 * EPS, abs=1e-10 * (expect["sd"] or 1)), key


def assert_summary(law, expected):
    assert_allclose(
        [law.mean(), law.sd(), law.mode()], [expected[k] for k in ("mean", "sd", "mode")], 1e-10
    )
    assert_allclose(law.ppf([0.025, 0.5, 0.975]), expected["q025_q50_q975"], 1e-10)


def test_one_count_is_checked_and_updated_as_a_list_is():
    values = [0, 3, 7, -1, 2.5, 3.0, True, np.int64(5), np.float64(7), 2**60, np.nan, np.inf, "3"]

    def outcome(successes, trials):
        try:
            return a.BetaBinomial(7, 2).update(successes, trials).parameters
        except InputError as error:
            return str(error).replace("[0]", "")

    for successes in values:
        for trials in values:
            assert outcome(successes, trials) == outcome([successes], [trials])


def test_published_binomial_cases(published):
    case = published["bda3-placenta-beta"]
    m, s = np.transpose(case["data"]["priors_m_s"])
    prior, rows = a.BetaBinomial(m * s, (1 - m) * s), case["recomputed"]["rows"]
    assert_allclose(prior.log_evidence(437, 980), [row["log_evidence"] for row in rows], 1e-10)
    for alpha, beta, row in zip(prior.alpha, prior.beta, rows, strict=True):
        assert_summary(a.BetaBinomial(alpha, beta).update(437, trials=980), row)

    prior, expected = a.BetaBinomial.flat(), published["gronau-beta-binomial"]["recomputed"]
    assert_summary(prior.update(2, trials=10), expected)
    assert_allclose(prior.log_evidence(2, trials=10), expected["log_evidence"], 1e-10)

    prior, expected = a.BetaBinomial(4, 6), published["bayesrules-moma"]["recomputed"]
    posterior = prior.update(14, trials=100)
    assert_summary(posterior, expected)
    after, before = (m.cdf(0.2) / (1 - m.cdf(0.2)) for m in (posterior, prior))
    assert_allclose(after / before, expected["bayes_factor"], 1e-10)

    factors = published["mackay-euro"]["recomputed"]["bf_biased_over_fair_by_a"]
    prior = a.BetaBinomial(*[[float(strength) for strength in factors]] * 2)
    log_factors = prior.log_evidence(140, 250) - prior.log_likelihood(140, 250, p=0.5)
    assert_allclose(np.exp(log_factors), list(factors.values()), 1e-10)

    prior = a.Mixture([a.BetaBinomial(2, 8), a.BetaBinomial(8, 2)], [0.75, 0.25])
    expected = published["hoff-beta-mixture"]["recomputed"]
    assert_summary(prior.update(15, trials=43), expected)
    assert_allclose(prior.update(15, trials=43).weights, expected["weights"], 1e-10)
    assert_allclose(prior.log_evidence(15, trials=43), expected["log_evidence"], 1e-10)


def test_published_poisson_case(published):
    data, expected = (published["hoff-birth-rates"][key] for key in ("data", "recomputed"))
    for group, (n, births) in enumerate(zip(data["n"], data["sum_y"], strict=True), 1):
        assert_summary(a.GammaPoisson(2, 1).update(births, exposure=n), expected[f"group{group}"])
    both = (
        a.GammaPoisson(2, 1).for_groups(2).update(np.c_[data["sum_y"]], exposure=np.c_[data["n"]])
    )
    first_is_higher, _ = integrate.quad(lambda x: np.exp(both.logpdf(x)[0]) * both.cdf(x)[1], 1, 4)
    assert first_is_higher == pytest.approx(expected["p_theta1_gt_theta2"], abs=1e-9)


def test_published_gaussian_cases(published):
    case = published["bda3-newcomb"]
    posterior, expected = (
        a.NormalInverseGamma.jeffreys().update(case["data"]["y"]),
        case["recomputed"],
    )
    assert_allclose(posterior["mu"].interval(), expected["mu_interval95"], 1e-10)
    assert_allclose(
        list(posterior.mean().values()), [expected["ybar"], expected["sigma2_mean"]], 1e-10
    )
    quantiles = posterior["variance"].ppf([0.025, 0.5, 0.975])
    assert_allclose(quantiles, expected["sigma2_q025_q50_q975"], 1e-10)

    case, prior = published["hoff-midge-conjugate"], a.NormalInverseGamma(1.9, 1, 0.5, 0.005)
    posterior, expected = prior.update(case["data"]["y"]), case["recomputed"]
    assert_allclose(posterior["mu"].interval(), expected["mu_interval95"], 1e-10)
    assert_allclose(posterior["variance"].mode(), expected["s2_marginal_mode"], 1e-10)
    assert_allclose(posterior.mode()["variance"], expected["s2_joint_mode"], 1e-10)
    assert_allclose(prior.log_evidence(case["data"]["y"]), expected["log_evidence"], 1e-10)


@pytest.mark.parametrize(("model", "covariate"), [("model1", "x"), ("model2", "z")])
def test_published_radiata_pine(published, model, covariate):
    data, expected = (
        published["radiata-pine"]["data"],
        published["radiata-pine"]["recomputed"][model],
    )
    design = np.vander(data[covariate] - np.mean(data[covariate]), 2, increasing=True)
    prior = a.NormalInverseGammaRegression([3000, 185], np.diag([0.06, 6]), 3, 180000)
    posterior = prior.update(data["y"], design)
    assert prior.log_evidence(data["y"], design) == pytest.approx(
        expected["log_evidence"], abs=1e-7
    )
    assert_allclose(posterior["coefficients"].mean(), expected["coef_mean"], 1e-9)
    assert_allclose(posterior["coefficients"].sd(), expected["coef_sd"], 1e-9)
    assert_allclose([posterior.shape, posterior.scale], expected["tau_shape_rate"], 1e-9)


def test_faults_seen_in_other_tools():
    y = [1, 2, 4, 5]
    normal = a.NormalInverseGamma(0, 2, 3, 2).update(y)
    assert_allclose(list(normal.parameters.values()), [2, 6, 5, 13])
    assert_allclose([normal.mode()["variance"], normal["variance"].mode()], [2, 13 / 6])
    assert normal.predictive().sd() ** 2 == pytest.approx(3.791667)
    assert a.NormalGamma(0, 2, 1.5, 2).update(y)["precision"].mean() == pytest.approx(7 / 26)
    assert a.BetaBinomial(2, 3).log_evidence(5, trials=12) == pytest.approx(-2.131313)
    assert a.GammaPoisson(3, 4).update([2, 3, 4]).mean() == pytest.approx(1.714286)
    assert a.GammaPoisson(3, 2).predictive(exposure=10).sd() ** 2 == pytest.approx(90)
    assert a.GammaExponential(2, 1).update([5] * 10) == a.GammaExponential(12, 51)
    assert a.GammaExponential(3, 10).predictive().mean() == 5
    assert a.BetaHypergeometric.flat(50).update(7, trials=10).mean() == pytest.approx(101 / 3)
    geometric = a.BetaGeometric(3, 2).predictive()
    assert_allclose(np.exp(geometric.logpdf([0, 1, 2, 3])), [0, 0.6, 0.2, 0.085714], 1e-5)
    sparse = a.DirichletMultinomial([0.004] * 3).update([4, 0, 2])
    assert_allclose(sparse.mean(), [0.666001, 0.000665336, 0.333333], 1e-5)
    assert sparse.cdf(np.finfo(float).tiny)[1] == pytest.approx(0.0593, abs=1e-4)
    assert_allclose(a.DirichletMultinomial([0.004] * 3).sample(1000, 0).sum(-1), 1)
    rare = a.BetaBinomial.flat().update(20, trials=1e8)
    assert rare.ppf(1 - 1e-12) == pytest.approx(7.0823794e-7, rel=1e-5)


def test_evidence_keeps_its_digits_at_a_billion_trials():
    assert a.BetaBinomial.flat().log_evidence(7e8, 1e9) == pytest.approx(
        -np.log(1e9 + 1), abs=1e-13
    )
    assert a.BetaBinomial.flat().log_evidence(1e9, 1e9) == pytest.approx(
        -np.log(1e9 + 1), abs=1e-13
    )
    assert a.BetaBernoulli(3e9, 1e9).log_evidence(1) == pytest.approx(np.log(0.75), abs=1e-13)
    geometric = np.log(1e-9) - (1e9 + 1) * np.log1p(1e-9)
    assert a.GammaPoisson(1, 1e-9).log_evidence(1e9) == pytest.approx(geometric, abs=1e-13)


@pytest.mark.parametrize(
    "prior",
    [
        lambda mu: a.NormalNormal(mu, 3, 2),
        lambda mu: a.NormalInverseGamma(mu, 2, 3, 2),
        lambda mu: a.NormalGamma(mu, 2, 3, 2),
        lambda mu: a.InverseGammaNormal(3, 2, mu),
        lambda mu: a.NormalInverseWishart([mu], 2, 6, [[4]]),
        lambda mu: a.MvNormalMvNormal([mu], [[0.3]], [[4]]),
    ],
)
def test_moving_data_and_prior_to_1e9_changes_nothing_else(prior):
    y = np.array([1.25, 2, 4, 5.5, -0.75, 3, 1]).reshape(-1, *np.shape(prior(0).mu))
    near, far = prior(0).update(y), prior(1e9).update(y + 1e9)
    for name in near.names:
        assert_allclose(far[name].sd(), near[name].sd(), 1e-12)
    assert_allclose(far.mu, near.mu + 1e9, 2 * EPS)
    assert_allclose(prior(1e9).log_evidence(y + 1e9), prior(0).log_evidence(y), 1e-12)


ELEMENTWISE = [
    (a.BetaBernoulli(2.5, 3), [[1, 0, 1], [0, 0, 0]]),
    (a.BetaNegativeBinomial(2.5, 3, 4), [[1, 0, 7], [2, 2, 3]]),
    (a.BetaGeometric(2.5, 3), [[1, 4, 7], [2, 2, 3]]),
    (a.GammaPoisson(2.5, 3), [[1, 0, 7], [2, 2, 3]]),
    *(
        (prior, [[0.5, 1.2, 0.9], [2.2, 0.4, 3.0]])
        for prior in (
            a.GammaExponential(2.5, 3),
            a.GammaGamma(2.5, 3, 1.5),
            a.GammaInverseGamma(2.5, 3, 1.5),
            a.GammaPareto(2.5, 3, 0.2),
            a.GammaNormal(2.5, 3, 1.5),
            a.InverseGammaNormal(2.5, 3, 1.5),
            a.InverseGammaWeibull(2.5, 3, 1.5),
            a.NormalNormal(0.5, 2, 3),
            a.NormalInverseGamma(0.5, 2, 3, 4),
            a.NormalInverseGammaLogNormal(0.5, 2, 3, 4),
            a.NormalGamma(0.5, 2, 3, 4),
            a.UniformUniform(0.2, 4),
            a.ParetoUniform(2.5, 1.5),
            a.VonMisesVonMises(0.5, 2, 3),
        )
    ),
]


def answers(prior, *data):
    posterior = prior.update(*data)
    found = [prior.log_evidence(*data), posterior.predictive().cdf(1)]
    return found + [f() for m in posterior.marginals.values() for f in (m.mean, m.sd, m.median)]


@pytest.mark.parametrize(("prior", "data"), ELEMENTWISE, ids=lambda x: type(x).__name__)
def test_groups_and_hyperparameters_broadcast(prior, data):
    assert_allclose(np.transpose(answers(prior, data)), [answers(prior, y) for y in data], 1e-12)
    for name, value in prior.parameters.items():
        both, first, second = (
            type(prior)(**prior.parameters | {name: v})
            for v in ([value, value + 0.1], value, value + 0.1)
        )
        apart = [answers(first, data[0]), answers(second, data[0])]
        assert_allclose(np.transpose(answers(both, data[0])), apart, 1e-12)
    assert prior.update([]) == prior
    assert prior.log_evidence([]) == 0


def test_groups_of_counts_and_categories():
    groups = a.BetaBinomial(1, 2).for_groups(2).update([[3], [5]], trials=10)
    assert groups == a.BetaBinomial([4, 6], [9, 7])
    assert a.BetaBinomial(1, 2).update([3, 5], trials=10) == a.BetaBinomial(9, 14)
    assert a.BetaBinomial([1, 2], 2).update([[3, 5]], trials=10) == a.BetaBinomial([9, 10], 14)
    prior, labels = a.DirichletCategorical([1, 2, 3]), [[0, 0, 2], [1, 2, 2]]
    assert prior.update(labels) == a.DirichletCategorical([[3, 2, 4], [1, 3, 5]])
    assert_allclose(prior.log_evidence(labels), [prior.log_evidence(y) for y in labels])
    urn = a.BetaHypergeometric(1, 2, [20, 30])
    alone = [answers(a.BetaHypergeometric(1, 2, size), [2, 1], 4) for size in (20, 30)]
    assert_allclose(np.transpose(answers(urn, [2, 1], 4)), alone)


@given(st.lists(st.floats(0.3, 3), min_size=3, max_size=12, unique=True), st.integers(0, 12))
def test_any_split_equals_one_update_even_through_improper_steps(y, cut):
    priors = [prior for prior, data in ELEMENTWISE if data[0][0] == 0.5]
    priors += [a.NormalInverseGamma.jeffreys(), a.NormalNormal.flat(2), a.UniformUniform.flat()]
    for prior in priors:
        whole, parts = prior.update(y), prior.update(y[:cut]).update(y[cut:])
        assert_allclose(*(list(m.parameters.values()) for m in (whole, parts)), 1e-12, 1e-14)


def test_weighted_statistics_merge_like_repeated_data():
    first = a.NormalStatistics.of([1.5, 4, 9], weights=[2, 1, 0])
    merged = first.merge(a.NormalStatistics.of([])).merge(a.NormalStatistics.of([7, 2], [1, 3]))
    y = np.array([1.5, 1.5, 4, 7, 2, 2, 2])
    assert_allclose(merged, [7, y.mean(), 7 * y.var()])


@pytest.mark.parametrize(
    ("family", "known", "data"),
    [
        (a.BetaBernoulli, {}, [1, 0, 1]),
        (a.BetaNegativeBinomial, {"successes": 3}, [1, 0, 4]),
        (a.GammaPoisson, {}, [1, 0, 4]),
        (a.GammaNormal, {"mu": 0.5}, [1, 0, 4]),
        (a.InverseGammaWeibull, {"power": 1.5}, [1, 2, 4]),
        (a.NormalNormal, {"noise_sigma": 2}, [1, 0, 4]),
        (a.NormalInverseGamma, {}, [1, 0, 4, 2, 7]),
        (a.NormalGamma, {}, [1, 0, 4, 2, 7]),
        (a.ParetoUniform, {}, [1, 0, 4]),
        (a.VonMisesVonMises, {"noise_kappa": 2}, [1, 0, 3]),
        (a.DirichletCategorical, {"categories": 3}, [1, 0, 1]),
        (a.MvNormalMvNormal, {"noise_covariance": [[2, 1], [1, 3]]}, [[1, 0], [4, 2]]),
    ],
)
def test_under_a_flat_prior_the_mode_is_the_mle(family, known, data):
    prior = family.flat(**known)
    assert prior.update(data).mode() == pytest.approx(prior.mle(data))


def test_reference_priors_give_the_classical_intervals():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 12))
    classical = stats.ttest_1samp(y, 0).confidence_interval()
    assert_allclose(a.NormalInverseGamma.jeffreys().update(y)["mu"].interval(), classical)
    assert_allclose(a.NormalGamma.jeffreys().update(y)["mu"].interval(), classical)
    vectors = a.NormalInverseWishart.jeffreys(1).update(y[:, None])
    assert_allclose(np.ravel(vectors["mu"].interval()), classical)
    fit, design = stats.linregress(x, y), np.vander(x, 2)
    line = a.NormalInverseGammaRegression.jeffreys(2).update(y, design)["coefficients"]
    assert_allclose(line.cdf(0)[0], stats.linregress(x, y, alternative="greater").pvalue)
    assert_allclose(line.scale, [fit.stderr, fit.intercept_stderr])
    flat = a.NormalInverseGammaRegression.flat(2)
    assert flat.update(y, design).mode()["variance"] == pytest.approx(
        flat.mle(y, design)["variance"]
    )


@mp.workdps(60)
def test_regression_is_stable_where_the_normal_equations_fail():
    x = np.linspace(3, 9, 40)
    design = np.vander(x, 11)
    y = np.sin(x) + np.random.default_rng(0).normal(size=40) / 100
    inverse = (mp.matrix(design).T * mp.matrix(design)) ** -1
    best = inverse * (mp.matrix(design).T * mp.matrix(y))
    variance = mp.norm(mp.matrix(design) * best - mp.matrix(y)) ** 2 / (40 - 11 - 2)
    sd = np.array([mp.sqrt(variance * inverse[i, i]) for i in range(11)], float)
    best = np.array(list(best), float)

    assert np.max(abs(np.linalg.solve(design.T @ design, design.T @ y) - best) / sd) > 1e-2
    prior = a.NormalInverseGammaRegression.jeffreys(11)
    row_by_row = prior
    for row, response in zip(design, y, strict=True):
        row_by_row = row_by_row.update(response, row)
    for posterior in prior.update(y, design), row_by_row:
        assert np.max(abs(posterior["coefficients"].mean() - best) / sd) < 1e-5
        assert_allclose(posterior["coefficients"].sd(), sd, 1e-5)
        assert np.isfinite(posterior.logpdf(**posterior.sample(5, 0))).all()


def test_regression_in_many_blocks_matches_least_squares_and_sees_a_repeated_column():
    rng = np.random.default_rng(0)
    design, y = rng.normal(size=(30_000, 3)), rng.normal(size=30_000)
    mean = a.NormalRegression.flat(3, 2).update(y, design).mean()
    assert_allclose(mean, np.linalg.lstsq(design, y)[0], 1e-10)
    design[:, 2] = 3 * design[:, 0] - design[:, 1]
    with pytest.raises(ImproperPosterior):
        a.NormalRegression.flat(3, 2).update(y, design).mean()
    with pytest.raises(NoUniqueMode):
        a.NormalRegression.flat(3, 2).mle(y, design)
    assert a.NormalRegression(np.zeros(3), np.eye(3), 2).update(y, design).proper


@pytest.mark.parametrize(
    "posterior",
    [
        a.BetaBernoulli.haldane().update([[1, 0], [0, 0]]),
        a.NormalInverseGamma.jeffreys().update([3.1]),
        a.NormalInverseGamma.jeffreys().update([0.1] * 7),
        a.NormalGamma.jeffreys().update([1e9 + 0.1] * 3),
        a.UniformUniform(0, 1).update([0]),
        a.GammaExponential.jeffreys().update([3], censored=[1]),
        a.InverseWishartMvNormal.jeffreys([0, 0]).update([[0.1, 0.3], [0.2, 0.6], [0.7, 2.1]]),
        a.NormalInverseGammaRegression.jeffreys(2).update([1, 3, 5], [[1, 0], [1, 1], [1, 2]]),
    ],
    ids=repr,
)
def test_an_improper_posterior_is_refused(posterior):
    assert not posterior.proper
    with pytest.raises(ImproperPosterior):
        posterior.mean()
    with pytest.raises(ImproperPosterior):
        posterior.sample()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: a.BetaBernoulli(1, 1).update([1, 0.9]), r"data\[1\] is 0.9, but must be 0 or 1"),
        (lambda: a.BetaBernoulli(-1, 0), "alpha is -1"),
        (lambda: a.BetaBernoulli([1, 2], 1).update(np.ones((3, 4))), "shapes do not match"),
        (lambda: a.BetaBinomial(1, 1).update([3, 15], trials=10), r"successes\[1\] is 15"),
        (lambda: a.BetaBinomial(1, 1).update([3, 5], trials=[9] * 3), "shapes do not match"),
        (lambda: a.BetaBinomial(1, 1).update([3, 5], trials=[[9], [9]]), "shapes do not match"),
        (lambda: a.NormalRegression.flat(2, 1).for_groups(2), "one group at a time"),
        (lambda: a.NormalInverseGamma.jeffreys().update([1, -1e200]), r"data\[1\].*units"),
        (lambda: a.BetaBinomial([1, 2], 1).update([3, 5], trials=9), "2 counts and 2 groups"),
        (lambda: a.GammaPoisson([1, 2], 1).update([3, 5]), "2 counts and 2 groups"),
        (lambda: a.GammaNormal(1, 1, 0).update([1e200]), "units"),
        (lambda: a.NormalInverseWishart.jeffreys(1).update([[1e200]]), "units"),
        (lambda: a.NormalRegression.flat(1, 1).update([1], [[1e200]]), "design.*units"),
        (lambda: a.InverseGammaWeibull(1, 1, 90).update([5000]), "units"),
        (lambda: a.BetaGeometric(1, 1).update([2, 0]), r"data\[1\] is 0"),
        (lambda: a.GammaPoisson(1, 1).update([2.9]), "whole number"),
        (lambda: a.GammaPoisson(1, 1).update([2], exposure=0), "where the exposure is 0"),
        (lambda: a.GammaExponential(1, 1).update([1, -2]), r"data\[1\] is -2"),
        (lambda: a.GammaPareto(1, 1, 2).update([3, 1]), "at least the minimum"),
        (lambda: a.NormalNormal(0, -1, 1), "sigma is -1"),
        (lambda: a.NormalNormal(0, 1, 1).update([1, np.nan]), r"data\[1\] is nan"),
        (lambda: a.NormalInverseGamma(0, 1, -2, 1), "shape is -2"),
        (lambda: a.NormalGamma(0, 1, -2, 1), "shape is -2"),
        (lambda: a.UniformUniform(0, 1).update([0.5, 1.2]), r"data\[1\] is 1.2"),
        (lambda: a.UniformUniform(2, 1), "upper is 1"),
        (lambda: a.VonMisesVonMises(0, 1, 1).update([90]), "radians"),
        (lambda: a.BetaHypergeometric.flat(10).update([1, 1], [6, 5]), r"trials\[1\] is 5"),
        (lambda: a.DirichletCategorical([1, 1]).update([2]), "category from 0 to 1"),
        (lambda: a.DirichletMultinomial([1, 1]).update([1, 2, 3]), "hold 2 values"),
        (lambda: a.DirichletMultinomial(3), "two or more categories"),
        (lambda: a.NormalRegression.flat(1, 1).update([1, 2], [[1]]), "design's 1 rows"),
        (lambda: a.NormalRegression([0], [[-1]], 1), "negative eigenvalue"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_member_cannot_be_changed_and_survives_pickling():
    alpha = np.array([1.0, 2.0])
    prior = a.BetaBernoulli(alpha, 3)
    alpha[0] = 9
    assert prior == pickle.loads(pickle.dumps(prior)) == a.BetaBernoulli([1, 2], 3)
    with pytest.raises(FrozenInstanceError):
        prior.alpha = 3
    with pytest.raises(ValueError, match="read-only"):
        prior.update([1]).alpha.fill(0)
    assert repr(a.BetaBernoulli(7, 2).update([1, 0, 1])) == "BetaBernoulli(alpha=9, beta=3)"
