import json
import re
from pathlib import Path

import mpmath
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import strategies as st
from scipy import stats
from sweeps import given_a_sample, sample, swept

import bayescheck as bc
from bayescheck import analytic, models
from bayescheck.validation.catalogue import CASES

PAGE = (Path(__file__).parents[3] / "docs" / "derive.md").read_text()
# Mostly families that no other test here derives, and two cases with no family.
DEFAULT = [
    "drug-trial-3",
    "normal",
    "uniform-1",
    "pareto-uniform",
    "submarine",
    "drug-trial-logit-normal",
    "hypergeometric",
    "dirichlet-categorical",
    "normal-variance",
    "von-mises",
    "robust-drug-trial",
]


def built(story):
    with pm.Model() as model:
        story()
    return model


def assert_parameters(posterior, family, **expected):
    assert posterior.family == family
    assert list(posterior.parameters) == list(expected)
    for name, value in expected.items():
        np.testing.assert_allclose(posterior.parameters[name], value, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize("name", sample(CASES, DEFAULT))
@pytest.mark.one_in(2)
def test_the_catalogue_is_recovered_as_the_manual_says(name):
    case = CASES[name]
    claim = case.claim()
    if claim is None or isinstance(claim, analytic.Mixture):
        with pytest.raises(bc.NotConjugate):
            bc.derive(case.model())
        return
    derived = bc.derive(case.model())
    draws = claim.joint_sample(20, np.random.default_rng(0))
    expected = claim.joint_logpdf(draws).reshape(20, -1).sum(axis=1)
    np.testing.assert_allclose(derived.joint_logpdf(draws), expected, atol=1e-10)
    for variable in claim.names:
        np.testing.assert_allclose(derived[variable].sd(), claim[variable].sd(), rtol=1e-10)
    if case.log_evidence() is not None:
        assert derived.log_evidence == pytest.approx(case.log_evidence(), abs=1e-10)
    row = re.search(rf"^\| `{derived.family}` .*$", PAGE, re.MULTILINE).group()
    assert f"`{type(case.prior).__name__}`" in row


def test_it_sees_through_deterministics_exposures_and_two_likelihoods():
    with pm.Model() as model:
        lam = pm.Gamma("lam", 3, 2)
        pm.Poisson("counts", pm.Deterministic("mean", lam * [1.5, 4]), observed=[2, 7])
        pm.Exponential("waits", scale=1 / (2 * lam), observed=[0.5, 1.25])
    assert_parameters(bc.derive(model), "Gamma", shape=3 + 9 + 2, rate=2 + 5.5 + 3.5)


def test_an_affine_link_with_separate_coefficients_and_an_independent_part():
    x, y = np.array([1.0, 2, 4]), np.array([2.0, 3, 9])
    with pm.Model() as model:
        a, p, b = pm.Normal("a", 0, 2), pm.Beta("p", 2, 3), pm.Normal("b", 0, 2)
        pm.Normal("y", 5 + a + 3 * b * x, 1, observed=y)
        pm.Bernoulli("misses", 1 - p, observed=[1, 1, 0])
    posterior, design = bc.derive(model), np.column_stack([np.ones(3), 3 * x])
    assert posterior.family == {"a, b": "MvNormal", "p": "Beta"}
    assert posterior.parameters["p"] == {"alpha": 3, "beta": 5}
    ridge = np.linalg.lstsq(np.vstack([design, np.eye(2) / 2]), [*y - 5, 0, 0])[0]
    assert posterior.mode() == pytest.approx({"a": ridge[0], "p": 1 / 3, "b": ridge[1]})
    line = stats.multivariate_normal(np.full(3, 5), 4 * design @ design.T + np.eye(3)).logpdf(y)
    assert posterior.log_evidence == pytest.approx(line + np.log(3 / 5 * 4 / 6 * 2 / 7), abs=1e-11)
    draws = posterior.to_datatree(500)["posterior"]
    assert draws["b"].shape == (4, 500)
    assert float(draws["b"].std()) == pytest.approx(posterior["b"].sd(), rel=0.1)


def test_vectors_of_independent_parameters():
    hits = np.arange(12).reshape(3, 4)
    model = built(lambda: pm.Binomial("y", 11, pm.Beta("p", 2, 3, shape=(3, 4)), observed=hits))
    posterior = bc.derive(model)
    assert_parameters(posterior, "Beta", alpha=2 + hits, beta=14 - hits)
    assert posterior.sample(5).shape == (5, 3, 4)


@pytest.mark.parametrize(("model", "evidence"), [("x", -310.1282855), swept("z", -301.7046021)])
def test_radiata_pine(published, model, evidence):
    data = published["radiata-pine"]["data"]
    with pm.Model() as regression:
        tau = pm.Gamma("tau", 3, 180000)
        a, b = pm.Normal("a", 3000, tau=0.06 * tau), pm.Normal("b", 185, tau=6 * tau)
        pm.Normal("y", a + b * (data[model] - np.mean(data[model])), tau=tau, observed=data["y"])
    posterior = bc.derive(regression)
    assert posterior.family == "MvNormalGamma"
    assert posterior.log_evidence == pytest.approx(evidence, abs=1e-7)


@pytest.mark.sweep
def test_a_mean_and_a_precision_matrix():
    scale = np.array([[1.5, 0.4], [0.4, 0.8]])
    model = built(lambda: pm.MvNormal("m", [1, 3], tau=2.5 * pm.Wishart("w", 4, scale)))
    assert_parameters(bc.derive(model), "NormalWishart", mu=[1, 3], kappa=2.5, df=4, scale=scale)


def powers(low, high):
    return st.floats(low, high).map(lambda power: 10**power)


@given_a_sample(powers(-3, 3), powers(-6, 6), powers(0, 9))
def test_any_gamma_however_vague_or_narrow(shape, rate, count):
    count = int(count) - 1
    model = built(lambda: pm.Poisson("y", pm.Gamma("lam", shape, rate), observed=[count, 0]))
    found = bc.derive(model).parameters
    assert found == pytest.approx({"shape": shape + count, "rate": rate + 2}, rel=1e-9)


@given_a_sample(powers(-9, 9), powers(0, 9))
def test_any_gaussian_however_far_from_zero(sd, distance):
    y = sd * (distance + np.array([0.5, -1, 2]))
    model = built(lambda: pm.Normal("y", pm.Normal("mu", sd * distance, sd), sd, observed=y))
    posterior = bc.derive(model)
    assert posterior.sd() == pytest.approx(sd / 2, rel=1e-9)
    assert abs(posterior.mean() - np.mean([*y, sd * distance])) < 1e-14 * sd * (10 + distance)


def test_an_ill_conditioned_design_keeps_its_digits():
    design, y = np.vander(np.linspace(1, 2, 30), 7), np.sin(np.arange(30))
    model = built(lambda: pm.Normal("y", design @ pm.Flat("b", shape=7), 0.1, observed=y))
    posterior = bc.derive(model)
    assert abs((posterior.mean() - np.linalg.lstsq(design, y)[0]) / posterior.sd()).max() < 1e-7
    assert "improper" in repr(posterior)


@pytest.mark.parametrize(
    ("story", "family", "kernel", "ends"),
    [
        (
            lambda: pm.Normal("y", pm.HalfNormal("x", 2), 1, observed=[-8.0, -9, -7]),
            "TruncatedNormal",
            lambda x: mpmath.exp(-(x**2) / 8 - 24 * x - 1.5 * x**2),
            [0, 0.1, 1, 5],
        ),
        (
            lambda: pm.Poisson("y", pm.Uniform("x", 1, 3), observed=[3, 4]),
            "TruncatedGamma",
            lambda x: x**7 * mpmath.exp(-2 * x),
            [1, 3],
        ),
        (
            lambda: pm.Normal("y", pt.log(pm.LogNormal("x", 0, 1)), 1, observed=[1.0, 2]),
            "LogNormal",
            lambda x: mpmath.exp(3 * mpmath.log(x) - 1.5 * mpmath.log(x) ** 2) / x,
            [0, 1, 10, 100, mpmath.inf],
        ),
    ],
)
def test_laws_outside_the_catalogue_match_direct_integration(story, family, kernel, ends):
    posterior = bc.derive(built(story))
    assert posterior.family == family
    mass, first, second = (mpmath.quad(lambda x, k=k: x**k * kernel(x), ends) for k in range(3))
    assert posterior.mean() == pytest.approx(first / mass, rel=1e-9)
    assert posterior.sd() == pytest.approx(
        mpmath.sqrt(second / mass - (first / mass) ** 2), rel=1e-9
    )
    assert mpmath.quad(kernel, [ends[0], posterior.ppf(0.3)]) / mass == pytest.approx(0.3, rel=1e-9)
    assert posterior.cdf(posterior.ppf(0.9)) == pytest.approx(0.9)
    assert posterior.logpdf(ends[0] - 0.01) == -np.inf


def test_a_shape_of_exactly_one_stays_exact():
    flat = bc.derive(models.bernoulli([], prior=pm.Beta.dist(1, 1)))
    with pytest.raises(bc.NoUniqueMode):
        flat.mode()
    model = built(lambda: pm.Normal("y", 0, pm.InverseGamma("v", 0.5, 0.3) ** 0.5, observed=[0.7]))
    assert bc.derive(model).mean() == np.inf


def _with_potential(term):
    return lambda: pm.Potential("extra", term(pm.Normal("x")))


@pytest.mark.parametrize(
    "story",
    [
        lambda: pm.Normal("y", pm.StudentT("x", nu=1e8, mu=0, sigma=1), observed=[1.0]),
        _with_potential(lambda x: 1e-7 * pt.exp(-10 * (x - 0.3) ** 2)),
        _with_potential(lambda x: -pt.maximum(x - 40, 0)),
        lambda: pm.NormalMixture("x", [1e-5, 1 - 1e-5], [-4, 4], [0.1, 1]),
        lambda: pm.Normal("y", pm.Normal("x"), pm.InverseGamma("v", 3, 2) ** 0.5, observed=[1, 2]),
        lambda: pm.Normal(
            "x", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1]
        ),
        lambda: pm.Binomial("y", pm.Poisson("x", 5), 0.5, observed=2),
    ],
    ids=["t", "bump", "far tail", "second mode", "semi-conjugate", "ordered", "unbounded count"],
)
@pytest.mark.one_in(2)
def test_nearly_conjugate_is_not_conjugate(story):
    with pytest.raises(bc.NotConjugate, match="x"):
        bc.derive(built(story))


def test_a_remote_cut_off_still_decides_the_mean():
    model = built(lambda: pm.Uniform("y", 0, pm.Uniform("x", 0, 1e20), observed=[1.0, 2]))
    assert bc.derive(model).mean() == pytest.approx(2 * np.log(1e20 / 2))
    with pytest.raises(bc.NotConjugate):
        bc.derive(built(lambda: pm.Uniform("y", 0, pm.HalfNormal("x", 1e20), observed=[1.0, 2])))


def test_a_funnel_is_not_taken_for_an_improper_posterior():
    def story():
        effects = pm.Normal("effects", 0, pm.HalfFlat("tau"), shape=30)
        pm.Normal("y", effects, observed=np.linspace(-1, 1, 30))

    with pytest.raises(bc.NotConjugate):
        bc.derive(built(story))


def test_an_improper_posterior_is_refused():
    with pytest.raises(bc.ImproperPosterior, match="lam"):
        bc.derive(models.poisson([0, 0], prior=models.reciprocal()))


@pytest.fixture(scope="module")
def mixture():
    with pm.Model() as model:
        centres, labels = pm.Normal("centres", 0, 3, shape=2), pm.Bernoulli("labels", 0.25, shape=3)
        pm.Normal("y", centres[labels], 1, observed=[-1, 0.5, 2])
    return model


def test_full_conditionals(mixture):
    centres = bc.derive(mixture, given={"labels": [0, 1, 1]})
    precision = np.array([1, 2]) + 1 / 9
    assert_parameters(centres, "Normal", mu=[-1, 2.5] / precision, sigma=precision**-0.5)
    labels = bc.derive(mixture, given={"centres": [-1, 1]})
    odds = np.exp(2 * np.array([-1, 0.5, 2])) / 3
    np.testing.assert_allclose(labels.mean(), odds / (1 + odds))
    assert repr(labels).endswith("given centres")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"centre": [0, 1]}, "names 'centre'.*centres with shape"),
        ({"centres": 1.0}, r"has shape \(\)"),
        ({"centres": [0, np.nan]}, r"given\['centres'\]\[1\] is nan"),
        ({"labels": [0, 0.9, 1]}, "0.9, but must be a whole number"),
        ({"labels": [0, 2, 1]}, "is 2, but must be in the variable's range"),
        ({"labels": [0, 0, 1], "centres": [0, 1]}, "every free variable"),
    ],
)
def test_bad_given_values(mixture, values, message):
    with pytest.raises(bc.InputError, match=message):
        bc.derive(mixture, given=values)


def test_text_latex_and_json():
    posterior = bc.derive(models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2)))
    evidence = f"{np.log(7 / 9 * 2 / 10 * 8 / 11):.10g}"
    assert repr(posterior) == f"p ~ Beta(alpha=9, beta=3)\nlog evidence {evidence}"
    assert r"p &\sim \operatorname{Beta}\left(\alpha = 9,\ \beta = 3\right)" in posterior.latex()
    assert json.loads(json.dumps(posterior.to_dict()))["factors"] == [
        {"variables": ["p"], "family": "Beta", "parameters": {"alpha": 9, "beta": 3}}
    ]


def test_a_name_carries_no_command_into_latex():
    text = bc.derive(built(lambda: pm.Normal(r"x_$\input{y}", 2e-7, 1e9))).latex()
    assert r"\mathrm{x\_--input-y-}" in text
    assert r"\sigma = 1 \times 10^{9}" in text
