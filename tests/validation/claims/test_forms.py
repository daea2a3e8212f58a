"""PyMC distributions, lists, log densities and Deterministics as claims, and how they are run."""

import logging
import math
import warnings

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from specimens import coin, gaussian, gaussian_factors

import bayescheck as bc
from bayescheck.validation.claims.claim import Claim
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.distribution import Symbolic

COVARIANCE = np.array([[2.0, 0.6], [0.6, 1.5]])
ALPHA = np.array([[2.0, 3.0, 4.5], [1.5, 6.0, 2.5]])


def check(model, claim=None, **more):
    return bc.check(model, claim, witnesses=["density"], **more)


def prior(family, *parameters, of=None, **more):
    """A model of one variable x, and perhaps of a Deterministic d."""
    with pm.Model() as model:
        x = family("x", *parameters, **more)
        if of:
            pm.Deterministic("d", of(x))
    return model


def with_precision():
    with gaussian() as model:
        pm.Deterministic("precision", 1 / model["s2"])
        pm.Deterministic("z", model["mu"] / model["s2"])
    return model


def zero_sum():
    with pm.Model() as model:
        pm.Normal("y", pm.ZeroSumNormal("x", sigma=3, shape=3), 1, observed=[0, 1, 4])
    return model


def untransformed():
    with pm.Model() as model:
        s2 = pm.InverseGamma("s2", 5, 13, default_transform=None)
        pm.Normal("mu", 2, pm.math.sqrt(s2 / 6))
    return model


def s2_kernel(k):
    return bc.unnormalised(lambda s2: -6 * np.log(s2) - 13 * k / s2)


def mu_density(mu, precision):
    return stats.norm.logpdf(mu, 2, (6 * precision) ** -0.5)


CENTRING = np.eye(3) - 1 / 3
JOINT = {
    "pymc": (coin, lambda k: pm.Beta.dist(9, 3 * k)),
    "pymc, whole numbers": (
        lambda: prior(pm.Gamma, 12.0, 7.0),
        lambda k: pm.Gamma.dist(12, 7 * k),
    ),
    "pymc, discrete": (
        lambda: prior(pm.Binomial, 9, [0.3, 0.6]),
        lambda k: pm.Binomial.dist(9, [0.3, 0.6 * k]),
    ),
    "pymc, labels": (
        lambda: prior(pm.Bernoulli, [0.3, 0.6]),
        lambda k: pm.Categorical.dist([[0.7, 0.3], [1 - 0.6 * k, 0.6 * k]]),
    ),
    "pymc, multivariate": (
        lambda: prior(pm.MvNormal, [1, 3], COVARIANCE),
        lambda k: pm.MvNormal.dist([1, 3], tau=np.linalg.inv(COVARIANCE * k)),
    ),
    "pymc, simplexes": (lambda: prior(pm.Dirichlet, ALPHA), lambda k: pm.Dirichlet.dist(ALPHA * k)),
    "pymc, truncated": (
        lambda: prior(pm.HalfCauchy, 2.5),
        lambda k: pm.Truncated.dist(pm.Cauchy.dist(0, 2.5 * k), lower=0),
    ),
    "pymc, mixture": (
        lambda: prior(pm.NormalMixture, [0.3, 0.7], [-2, 3], 1.5),
        lambda k: pm.Mixture.dist([0.7, 0.3], [pm.Normal.dist(m, 1.5) for m in (3 * k, -2)]),
    ),
    "pymc factors": (
        gaussian,
        lambda k: {
            "s2": pm.InverseGamma.dist(5, 13),
            "mu": lambda s2: pm.Normal.dist(2, np.sqrt(k * s2 / 6)),
        },
    ),
    "unnormalised factor": (gaussian, lambda k: gaussian_factors() | {"s2": s2_kernel(k)}),
    "method as a factor": (
        gaussian,
        lambda k: gaussian_factors() | {"s2": stats.invgamma(5, scale=13 * k).logpdf},
    ),
    "rows": (lambda: prior(pm.Dirichlet, ALPHA), lambda k: [*map(stats.dirichlet, ALPHA * k)]),
    "elements": (
        lambda: prior(pm.Gamma, [3, 5], 2),
        lambda k: [stats.gamma(3, scale=0.5), pm.Gamma.dist(5, 2 * k)],
    ),
    "multinomial rows": (
        lambda: prior(pm.Multinomial, 3, [[0.2, 0.8], [0.6, 0.4]]),
        lambda k: stats.multinomial(3, [[0.2, 0.8], [0.6 * k, 1 - 0.6 * k]]),
    ),
    "log of a vector": (
        lambda: prior(pm.LogNormal, [1, 3], 0.7, of=pm.math.log),
        lambda k: {"d": stats.norm([1, 3 * k], 0.7)},
    ),
    "square": (
        lambda: prior(pm.HalfNormal, 3, of=lambda x: x**2),
        lambda k: {"d": stats.chi2(1, scale=9 * k)},
    ),
    "inverse square": (
        lambda: prior(pm.Weibull, 2, 3, of=lambda x: 1 / x**2),
        lambda k: {"d": stats.invgamma(k, scale=1 / 9)},
    ),
    "logit": (
        lambda: prior(pm.Uniform, of=pm.math.logit),
        lambda k: {"d": stats.logistic(0, k)},
    ),
    "precision": (
        with_precision,
        lambda k: {
            "precision": stats.gamma(5, scale=k / 13),
            "mu": lambda precision: stats.norm(2, (6 * precision) ** -0.5),
        },
    ),
    "precision in a function": (
        with_precision,
        lambda k: (
            lambda mu, precision: (
                mu_density(mu, precision) + stats.gamma.logpdf(precision, 5, scale=k / 13)
            )
        ),
    ),
    "conditional log density": (
        with_precision,
        lambda k: gaussian_factors(13 * k) | {"mu": mu_density},
    ),
    "variance with no transform": (
        untransformed,
        lambda k: stats.normal_inverse_gamma(2, 6 * k, 5, 13),
    ),
    "singular": (
        zero_sum,
        lambda k: stats.multivariate_normal(
            0.9 * CENTRING @ [0, 1, 4], 0.9 * k * CENTRING, allow_singular=True
        ),
    ),
}


@pytest.mark.parametrize("form", JOINT)
@pytest.mark.one_in(3)
def test_a_right_claim_agrees_and_a_small_slip_does_not(form):
    build, claim = JOINT[form]
    assert check(build(), claim(1)).verdict == "agrees"
    wrong = check(build(), claim(1 + 1e-5))
    assert wrong.verdict == "disagrees"
    assert "disagrees" in str(wrong)


MARGINAL = {
    "pymc": (gaussian, lambda k: {"mu": pm.StudentT.dist(10, mu=2, sigma=k * (13 / 30) ** 0.5)}),
    "pymc, simplex": (
        lambda: prior(pm.Dirichlet, ALPHA[0]),
        lambda k: {"x": pm.Dirichlet.dist(ALPHA[0] * k)},
    ),
    "rows": (
        lambda: prior(pm.Dirichlet, ALPHA),
        lambda k: {"x": [*map(stats.dirichlet, ALPHA * k)]},
    ),
    "precision": (with_precision, lambda k: {"precision": stats.gamma(5, scale=k / 13)}),
}


@pytest.mark.parametrize("form", MARGINAL)
def test_marginals(form):
    build, marginals = MARGINAL[form]
    assert check(build(), marginals=marginals(1)).verdict == "agrees"
    assert check(build(), marginals=marginals(1 + 1e-5)).verdict == "disagrees"


def test_the_summaries_of_a_pymc_distribution_match_scipys():
    ours = Claim.read(Density(prior(pm.HalfFlat)), pm.Gamma.dist(12, 7)).marginals["x"]
    theirs, levels = stats.gamma(12, scale=1 / 7), [1e-6, 0.3, 0.999]
    assert [ours.mean(), ours.sd()] == pytest.approx([theirs.mean(), theirs.std()], rel=1e-11)
    assert ours.ppf(levels) == pytest.approx(theirs.ppf(levels), rel=1e-11)
    assert np.isnan(Claim.read(Density(prior(pm.Flat)), pm.Cauchy.dist(1, 2)).marginals["x"].sd())


def test_a_log_density_as_a_marginal_is_a_function():
    (law,) = Claim.read(Density(gaussian()), marginals={"s2": s2_kernel(1)}).laws.values()
    s2 = np.array([1.5, 4.0])
    assert law.is_function
    assert law.up_to_constant
    assert np.ptp(law.logpdf({"s2": s2}) - stats.invgamma.logpdf(s2, 5, scale=13)) < 1e-12


def test_mass_that_a_deterministic_cannot_have_is_caught():
    with pm.Model() as model:
        d = pm.Deterministic("d", pm.math.exp(x := pm.Flat("x")))
        pm.Potential("density", x - (d - 3) ** 2 / 2)
    assert check(model, {"d": stats.truncnorm(-3, np.inf, 3)}).verdict == "agrees"
    assert check(model, {"d": stats.norm(3)}).verdict == "disagrees"


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x**2, "not strictly monotone"),
        (lambda x: (x - 40) ** 2, "not strictly monotone"),
        (lambda x: pm.math.maximum(x, 0), "not strictly monotone"),
        (lambda x: pm.math.exp(x).cumsum(), "mixes the elements"),
        (lambda x: x.sum(), "another shape"),
    ],
)
def test_a_deterministic_must_be_one_to_one(function, reason):
    with pytest.raises(bc.InputError, match=f"Deterministic d, which .*{reason}"):
        check(prior(pm.Normal, [1, 2], 3, of=function), {"d": stats.norm([0, 0])})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda m: {"marginals": {"z": lambda z: -(z**2)}}, "depends on s2, mu"),
        (lambda m: {"mode": {"precision": 0.4}}, "mode does not carry over"),
        (lambda m: {"claim": lambda mu, s2, precision: 0.0}, "twice"),
        (lambda m: {"marginals": {"s2": m["s2"]}}, "own variable s2"),
        (lambda m: {"marginals": {"mu": pm.Normal.dist(0, m["s2"])}}, "own variable s2"),
        (lambda m: {"marginals": {"mu": pm.Normal.dist(pm.Normal.dist())}}, "random parameter"),
        (lambda m: {"marginals": {"mu": pm.Normal.dist(0, -1)}}, "PyMC rejects"),
        (lambda m: {"marginals": {"mu": pm.Normal.dist([0, 1])}}, r"shape \(2,\)"),
        (lambda m: {"marginals": {"mu": [stats.norm()] * 2}}, "lists 2"),
        (lambda m: {"marginals": {"mu": mu_density}}, "no other variable"),
        (
            lambda m: {"claim": gaussian_factors() | {"mu": bc.unnormalised(mu_density)}},
            "constant may depend",
        ),
        (
            lambda m: {"claim": gaussian_factors() | {"mu": lambda s2: math.sqrt(-s2)}},
            r"At s2 = .* ValueError.*test_forms.py, line",
        ),
    ],
)
def test_refusals(arguments, message):
    model = with_precision()
    with pytest.raises(bc.InputError, match=message):
        check(model, **arguments(model))


def test_one_hot_labels_get_advice():
    with pytest.raises(bc.InputError, match=r"pm\.Categorical\.dist"):
        check(prior(pm.Categorical, [0.4, 0.6], shape=3), stats.multinomial(1, [[0.4, 0.6]] * 3))


def test_labels_are_integers_even_in_the_diagnosis():
    claim = bc.unnormalised(lambda x: np.bincount(x, minlength=2) @ np.log([0.5, 0.5]))
    report = check(prior(pm.Categorical, [0.4, 0.6], shape=3), claim)
    assert 0.1 < report.diagnosis.shift < 0.3


def test_a_point_out_of_range_costs_only_that_point():
    def mu_given(s2):
        return stats.norm(2, math.sqrt(s2 - 2))

    law = Claim.read(Density(gaussian()), gaussian_factors() | {"mu": mu_given}).joint
    draws = law.sample(400, np.random.default_rng(0))
    assert draws["s2"].min() > 2
    assert len(draws["mu"]) / 400 == pytest.approx(stats.invgamma.sf(2, 5, scale=13), abs=0.08)
    values = law.logpdf({"s2": np.array([1.0, 3.0]), "mu": np.zeros(2)})
    assert np.isnan(values).tolist() == [True, False]


def test_a_function_that_mixes_points_is_called_one_point_at_a_time():
    def log_density(x):
        return np.where(abs(x - 0.52) < 0.015, -np.max(x), -x)

    x = np.linspace(0, 1, 101)
    law = Claim.read(Density(prior(pm.Uniform)), log_density).joint
    assert law.logpdf({"x": x}).tolist() == (-x).tolist()


def test_the_users_warnings_and_logs_come_through_once(caplog):
    def log_density(p):
        value = 8 * math.log(p) + 2 * math.log(1 - p)
        warnings.warn(f"mine at {p}", stacklevel=1)
        logging.getLogger("mine").warning("at %s", p)
        return value

    with pytest.warns(UserWarning, match="mine") as heard:
        assert check(coin(), bc.unnormalised(log_density))
    assert len(heard) == len(caplog.records) == 1


def test_pymc_claims_that_differ_in_numbers_share_code_but_no_answer():
    model = prior(pm.Poisson, 3.0)
    claims = {(n, p): Symbolic(pm.Binomial.dist(n, p), model) for n, p in [(5, 0.6), (9, 0.3)]}
    assert len({id(claim._program.template) for claim in claims.values()}) == 1
    for (n, p), claim in claims.items():
        assert claim.logpdf(2) == pytest.approx(stats.binom.logpmf(2, n, p), rel=1e-13)


def test_a_deterministic_with_named_dimensions_is_refused():
    import pymc.dims as pmd

    with pm.Model(coords={"group": ["a", "b"]}) as model:
        pmd.Deterministic("d", pmd.math.exp(pmd.Normal("x", 1, 2, dims="group")))
    with pytest.raises(bc.InputError, match="cannot differentiate, so claim x"):
        check(model, {"d": stats.lognorm([2, 2], scale=np.e)})


def test_points_with_the_same_parents_share_one_call_of_a_factor():
    calls = []

    def mu_given(s2):
        calls.append(float(s2))
        return stats.norm(2, math.sqrt(s2 / 6))

    law = Claim.read(Density(gaussian()), gaussian_factors() | {"mu": mu_given}).joint
    s2, mu = np.resize([3.0, -1, 0.5, 3], 40), np.linspace(-1, 4, 40)
    calls.clear()
    with np.errstate(invalid="ignore"):
        found = law.logpdf({"s2": s2, "mu": mu})
        expected = stats.invgamma.logpdf(s2, 5, 0, 13) + stats.norm.logpdf(mu, 2, np.sqrt(s2 / 6))
    assert sorted(calls) == [-1, 0.5, 3]
    np.testing.assert_allclose(found, expected)
