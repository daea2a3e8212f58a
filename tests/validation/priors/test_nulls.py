"""Bayes factors against elements, contrasts and scales of zero, held to Gaussian algebra."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import integrate, special, stats
from sweeps import sample, swept

import bayescheck as bc
from bayescheck.validation.model.density import Density
from bayescheck.validation.priors.null import read_null

Y = np.array([0.4, 2.9, -1.3])
MEAN = np.array([0.5, 1.5, -0.5])
COVARIANCE = np.array([[4.0, 1.2, -0.5], [1.2, 2.0, 0.3], [-0.5, 0.3, 1.5]])
CENTRING = np.eye(3) - 1 / 3


def gaussian_evidence(mean, covariance):
    return stats.multivariate_normal(mean, covariance + 0.49 * np.eye(3)).logpdf(Y)


def savage_dickey(mean, covariance, rows, values):
    """The prior density of the contrasts at the null, over their posterior density."""
    gain = covariance @ np.linalg.inv(covariance + 0.49 * np.eye(3))
    laws = (mean, covariance), (mean + gain @ (Y - mean), covariance - gain @ covariance)
    A = np.array(rows, float)
    before, after = (stats.multivariate_normal(A @ m, A @ V @ A.T).logpdf(values) for m, V in laws)
    return before - after


PRIORS = {
    "independent": (
        lambda: pm.Normal("b", MEAN, np.diag(COVARIANCE) ** 0.5, dims="term"),
        MEAN,
        COVARIANCE * np.eye(3),
    ),
    "correlated": (lambda: pm.MvNormal("b", MEAN, COVARIANCE, dims="term"), MEAN, COVARIANCE),
    "zero-sum": (lambda: pm.ZeroSumNormal("b", 2, dims="term"), 0 * MEAN, 4 * CENTRING),
}
NULLS = {
    "place": ({"b[1]": 0.3}, [[0, 1, 0]], [0.3]),
    "labels": ({"b[age]": 0, "b[sex]": 1}, [[1, 0, 0], [0, 0, 1]], [0, 1]),
    "contrast": ({"gap": 1}, [[1, -2, 0]], [0.5]),
    "all equal": ({"centred": 0}, [[1, -1, 0], [0, 1, -1]], [0, 0]),
    "both": ({"centred[1]": 0.2, "b[2]": -1}, [CENTRING[1], [0, 0, 1]], [0.2, -1]),
    "one-to-one": ({"odds[0]": 2}, [[1, 0, 0]], [np.log(2)]),
}
CASES = [f"{prior}, {null}" for prior in PRIORS for null in NULLS]
CASES.remove("zero-sum, one-to-one")


def regression(prior):
    with pm.Model(coords={"term": ["age", "dose", "sex"]}) as model:
        b = prior()
        pm.Deterministic("gap", b[0] - 2 * b[1] + 0.5)
        pm.Deterministic("centred", b - b.mean())
        pm.Deterministic("odds", pt.exp(b))
        pm.Deterministic("ratio", b[0] / b[1])
        pm.Deterministic("capped", pt.minimum(b[0] - b[1], 40))
        pm.Normal("y", b, 0.7, observed=Y)
    return model


@pytest.mark.parametrize("case", sample(CASES, ["independent, labels", "independent, contrast"]))
def test_gaussian_nulls_match_the_density_ratio(case):
    prior, null = case.split(", ")
    (build, mean, covariance), (null, rows, values) = PRIORS[prior], NULLS[null]
    found = bc.bayes_factor(regression(build), null)
    assert found.log_evidence == pytest.approx(gaussian_evidence(mean, covariance), abs=1e-5)
    assert found.log_bf10 == pytest.approx(savage_dickey(mean, covariance, rows, values), abs=1e-5)


def over_tau(covariance):
    def joint(tau):
        return stats.halfnorm.pdf(tau, 0, 2) * np.exp(gaussian_evidence(0 * Y, covariance(tau)))

    return np.log(integrate.quad(joint, 0, 30, epsabs=0)[0])


@pytest.mark.parametrize(
    ("null", "shape"),
    [
        swept({"theta[0]": 0}, np.diag([0, 1, 1])),
        swept({"gap": 0}, np.array([[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]])),
        swept({"theta": 0}, np.zeros((3, 3))),
        ({"tau": 0}, np.zeros((3, 3))),
    ],
)
def test_parents_keep_their_priors(null, shape):
    with pm.Model() as model:
        theta = pm.Normal("theta", 0, pm.HalfNormal("tau", 2), shape=3)
        pm.Deterministic("gap", theta[0] - theta[1])
        pm.Normal("y", theta, 0.7, observed=Y)
    found = bc.bayes_factor(model, null)
    exact = [over_tau(lambda tau, V=V: tau**2 * V) for V in (np.eye(3), shape)]
    assert [found.log_evidence, found.null_log_evidence] == pytest.approx(exact, abs=1e-5)


@pytest.mark.parametrize(
    "prior",
    [
        swept(lambda: pm.Beta("p", [2, 3], [4, 1.5])),
        swept(lambda: pm.Mixture("p", [0.3, 0.7], [pm.Beta.dist([2, 3], [4, 1.5]) for _ in "ab"])),
    ],
)
def test_two_rates_that_are_equal(prior):
    with pm.Model() as model:
        p = prior()
        pm.Deterministic("gap", p[0] - p[1])
        pm.Binomial("y", [20, 30], p, observed=[5, 19])
    # Given that they are equal the rate is Beta(2 + 3 - 1, 4 + 1.5 - 1).
    apart = special.betaln([7, 22], [19, 12.5]).sum() - special.betaln([2, 3], [4, 1.5]).sum()
    equal = special.betaln(4 + 24, 4.5 + 26) - special.betaln(4, 4.5)
    assert bc.bayes_factor(model, {"gap": 0}).log_bf10 == pytest.approx(apart - equal, abs=1e-6)
    alone = stats.betabinom.logpmf(19, 30, 3, 1.5) - stats.binom.logpmf(19, 30, 0.5)
    assert bc.bayes_factor(model, {"p[1]": 0.5}).log_bf10 == pytest.approx(alone, abs=1e-6)


def jeffreys():
    sigma = pm.HalfFlat("sigma")
    pm.Potential("jeffreys", -pt.log(sigma))
    return sigma


@pytest.mark.parametrize("scale", [jeffreys, swept(lambda: pt.exp(pm.Flat("log_sigma")))])
def test_the_default_t_test(scale):
    """Student's sleep data, for which the BayesFactor package prints 17.25888."""
    with pm.Model() as model:
        sigma, delta = scale(), pm.Cauchy("delta", 0, np.sqrt(0.5))
        gains = [1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4]
        pm.Normal("y", delta * sigma, sigma, observed=gains)
    found = bc.bayes_factor(model, {"delta": 0})
    t = stats.ttest_1samp(gains, 0).statistic
    mixed = integrate.quad(lambda d: stats.nct.pdf(t, 9, d * 10**0.5) / (0.5 + d * d), -3, 6)[0]
    assert found.bf10 == pytest.approx(mixed * 0.5**0.5 / np.pi / stats.t.pdf(t, 9), rel=1e-6)
    assert "the same arbitrary constant" in repr(found).replace("\n", " ")
    with pytest.raises(bc.InputError, match="no Bayes factor: its prior is improper"):
        bc.bayes_factor(model, {model.free_RVs[0].name: 1})


@pytest.mark.parametrize(
    ("null", "message"),
    [
        ({"ratio": 1}, "neither linear"),
        ({"capped": 0}, "neither linear"),
        ({"odds[1]": -1}, "in its range"),
        ({"b[3]": 0}, r"b has only b\[age\], b\[dose\], b\[sex\]"),
        ({"b[1]": [0, 1]}, r"has shape \(2,\), but must have \(\)"),
        ({"b[1]": 0, "b[dose]": 1}, "contradict"),
        ({"centred": 1}, "contradict"),
    ],
)
def test_nulls_with_no_answer(null, message):
    with pytest.raises(bc.InputError, match=message):
        bc.bayes_factor(regression(PRIORS["independent"][0]), null)


@pytest.mark.sweep
def test_a_cut_prior_cancels_although_the_null_leaves_it_idle():
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        ends = pm.Normal("ends", 0, 2, shape=2, transform=ordered, initval=[-1, 1])
        pm.Normal("y", pm.Normal("x", ends.mean(), 1.5), 0.7, observed=0.4)
    exact = stats.norm.pdf(0.4, 0, np.sqrt([2 + 2.25 + 0.49, 0.49]))
    assert bc.bayes_factor(model, {"x": 0}).bf10 == pytest.approx(exact[0] / exact[1], rel=1e-4)


def average():
    x = pm.ZeroSumNormal("x", 2, shape=3)
    pm.Deterministic("average", 0.1 + x.mean())
    return x[:2]


def walk():
    sd = pm.HalfNormal("tau", 2)
    return pm.GaussianRandomWalk("x", 0, sd, init_dist=pm.Normal.dist(0, 3), steps=1)


def gap(x):
    pm.Deterministic("gap", x[0] - x[1])
    return x


@pytest.mark.parametrize(
    ("prior", "null", "message"),
    [
        (lambda: pm.Dirichlet("x", [2, 3]), {"x[0]": 0.5}, "given the null is not known"),
        (lambda: gap(pm.Flat("x", shape=2)), {"gap": 0}, "did not bear on x"),
        swept(lambda: pm.Normal("x", 0, pm.HalfFlat("s"), shape=2), {"x": 0}, "infinite mass"),
        swept(lambda: gap(pm.Beta("x", 0.5, 0.5, shape=2)), {"gap": 0}, "infinite mass"),
        swept(lambda: gap(pm.Beta("x", 2, 3, shape=2)), {"gap": 2}, "given the null|outside"),
        swept(lambda: pm.HalfNormal("x", 2, shape=2), {"x[1]": -1}, r"x\[1\] = -1 is outside"),
        swept(average, {"average": 0.1}, "holds whatever"),
        swept(walk, {"tau": 0}, "x has no density"),
    ],
)
def test_priors_that_give_no_answer(prior, null, message):
    with pm.Model() as model:
        pm.Normal("y", prior(), 0.7, observed=Y[:2])
    with pytest.raises(bc.InputError, match=message):
        bc.bayes_factor(model, null)


def test_a_zero_sum_effect_with_a_scale_of_zero():
    with pm.Model(coords={"group": list("abc")}) as model:
        effect = pm.ZeroSumNormal("effect", pm.HalfNormal("tau", 2), dims="group")
        pm.Normal("y", pm.Normal("mu", 0.5, 3) + effect, 0.7, observed=Y)
    nested, _ = read_null(Density(model), {"tau": 0}).models()
    expected = gaussian_evidence(np.full(3, 0.5), np.full((3, 3), 9))
    assert bc.integrate(nested).log_evidence == pytest.approx(expected)
