"""The builders with priors of every kind, against SciPy's densities."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck import analytic, models
from bayescheck.validation.catalogue import CASES

FLIPS, Y = [1, 0, 1], [0.8, 2.1, 0.35]


@pytensor.config.change_flags(cxx="")  # or a mixture waits seconds for the compiler
def log_joint(model, **point):
    """By PyMC alone, on the variables' own scale."""
    terms = model.logp(jacobian=False)
    values = {}
    for rv in model.free_RVs:
        transform, value = model.rvs_to_transforms[rv], np.float64(point[rv.name])
        if transform is not None:
            value = transform.forward(pm.math.constant(value), *rv.owner.inputs).eval(
                mode="FAST_COMPILE"
            )
        values[model.rvs_to_values[rv]] = value
    return terms.eval(values, mode="FAST_COMPILE")


def agrees(model, claim, **more):
    return bc.check(model, claim, witnesses=["density"], **more).verdict == "agrees"


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        (pm.Truncated.dist(pm.Cauchy.dist(0, 1), 0, 1), 2 / np.pi / 1.09 * 2),
        (pm.Triangular.dist(0, 1, 0.7), 2 * 0.3 / 0.7),
        (pm.Mixture.dist([0.25, 0.75], [pm.Beta.dist(2, 1), pm.Uniform.dist(0, 0.5)]), 1.65),
        (pm.Mixture.dist([0.25, 0.75], pm.Uniform.dist([0, 0.2], [0.5, 0.7])), 2),
        (pm.Normal.dist(5, 2), stats.norm.pdf(0.3, 5, 2)),
        (pm.Flat.dist(), 1),
        (pm.HalfFlat.dist(), 1),
        (models.haldane(), 1 / 0.21),
        (models.power_law(-0.5), 0.3**-0.5),
    ],
    ids=lambda value: type(value.owner.op).__name__ if hasattr(value, "owner") else "",
)
@pytest.mark.filterwarnings("error")
def test_any_prior_serves_many_models_and_is_left_alone(prior, density):
    first, second = models.bernoulli(FLIPS, prior=prior), models.poisson([2], prior=prior)
    assert prior.name is None
    assert log_joint(first, p=0.3) == pytest.approx(np.log(density * 0.3 * 0.7 * 0.3))
    assert log_joint(second, lam=0.3) == pytest.approx(np.log(density * stats.poisson.pmf(2, 0.3)))


@pytest.mark.parametrize(("name", "sd"), [("variance", 2), ("sd", 4), ("precision", 0.5)])
def test_the_keyword_says_what_the_prior_is_on(name, sd):
    prior = pm.HalfCauchy.dist(1.5)
    model = models.normal(Y, mu=lambda sd: pm.Normal.dist(1, 3 * sd), **{name: prior})
    expected = stats.halfcauchy.logpdf(4, scale=1.5) + stats.norm.logpdf(0.5, 1, 3 * sd)
    expected += stats.norm.logpdf(Y, 0.5, sd).sum()
    assert log_joint(model, mu=0.5, **{name: 4}) == pytest.approx(expected)


def test_one_prior_object_gives_two_independent_variables():
    prior = pm.Exponential.dist(2)
    model = models.normal(Y, mu=prior, sd=prior)
    mu, sd = pm.draw([model["mu"], model["sd"]], random_seed=0, mode="FAST_COMPILE")
    assert mu != sd


def test_a_builder_stays_out_of_an_enclosing_model():
    with pm.Model() as outer:
        models.bernoulli(FLIPS, prior=pm.Beta.dist(7, 2))
    assert not outer.named_vars


@pytest.mark.parametrize(
    ("build", "prior", "member", "data"),
    [
        (models.bernoulli, models.haldane(), analytic.BetaBernoulli.haldane(), FLIPS),
        (models.poisson, models.power_law(-0.5), analytic.GammaPoisson.jeffreys(), [0, 0]),
        (models.exponential, models.reciprocal(), analytic.GammaExponential.jeffreys(), Y),
        (models.uniform, models.reciprocal(), analytic.ParetoUniform.jeffreys(), Y),
        (models.uniform, pm.HalfFlat.dist(), analytic.UniformUniform.flat(), Y),
    ],
    ids=lambda value: type(value).__name__,
)
def test_reference_priors_match_and_are_known_to_be_improper(build, prior, member, data):
    model = build(data, prior=prior)
    assert models.is_improper(prior)
    assert models.is_improper(model)
    assert agrees(model, member.update(data))


def test_a_proper_prior_is_not_called_improper():
    assert not models.is_improper(CASES["normal"].model())


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("drug-trial-3", [FLIPS, [0, 0, 1]]),
        ("normal", [Y, Y[::-1], [3, 1, 2]]),
        ("pareto-uniform", [Y, [0.1, 0.2, 0.3]]),
        ("dirichlet-categorical", [[0, 2], [1, 1]]),
        ("dirichlet-multinomial", [[[3, 4, 5]], [[0, 2, 6]]]),
        *((name, []) for name in ("drug-trial-3", "normal", "uniform-1", "dirichlet-multinomial")),
    ],
)
@pytest.mark.one_in(3)
def test_groups_and_empty_data_mean_the_same_on_both_sides(name, data):
    prior, model = CASES[name].prior, CASES[name].build(data)
    assert agrees(model, prior.update(data), log_evidence=prior.log_evidence(data).sum())


def test_an_array_of_priors_or_constants_shares_the_data():
    model = models.poisson([2, 0, 3], prior=pm.Gamma.dist([2.5, 4], 0.7))
    assert agrees(model, analytic.GammaPoisson([2.5, 4], 0.7).update([2, 0, 3]))
    model = models.normal_mean(Y, noise_sigma=[1.5, 3], prior=pm.Normal.dist(0.2, 2))
    assert agrees(model, analytic.NormalNormal(0.2, 2, [1.5, 3]).update(Y))
    model = models.normal(Y, mu=models.coupled([0.5, 3], 2), variance=pm.InverseGamma.dist(3, 2))
    assert agrees(model, analytic.NormalInverseGamma([0.5, 3], 2, 3, 2).update(Y))


@pytest.mark.parametrize(
    "name", [n for n, c in CASES.items() if np.size(c.data) == len(c.data) > 1]
)
def test_a_column_is_never_taken_for_groups(name):
    case = CASES[name]
    column = pd.DataFrame({"y": case.data})
    calls = [case.build, *(getattr(case.prior, m, case.build) for m in ("update", "mle"))]
    for call in calls:
        with pytest.raises(bc.InputError, match="shape"):
            call(column, **case.given)


def test_a_column_is_groups_if_the_prior_has_them():
    model = models.binomial([[3], [5]], trials=10, prior=pm.Beta.dist(7, 2, shape=2))
    assert agrees(model, analytic.BetaBinomial(7, 2).for_groups(2).update([[3], [5]], trials=10))


def test_three_billion_trials_do_not_overflow():
    model = models.binomial(2.1e9, trials=3e9, prior=pm.Beta.dist(7, 2))
    assert agrees(model, analytic.BetaBinomial(7, 2).update(2.1e9, trials=3e9))


def test_the_uniform_model_samples_without_divergences_and_peaks_at_the_maximum():
    report = CASES["uniform-10"].check(witnesses=["map", "sampling"])
    assert report.map["theta"] == pytest.approx(0.68, abs=1e-9)
    assert not report.idata["sample_stats"]["diverging"].any()


def test_the_inverse_wishart_prior_draws_what_its_density_says():
    scale = np.array([[1.5, 0.4], [0.4, 0.8]])
    draws = pm.draw(models.inverse_wishart(12.5, scale), 500, random_seed=0, mode="FAST_COMPILE")
    assert np.all(abs(draws.mean(0) - scale / 9.5) < 5 * draws.std(0) / np.sqrt(500))


BETA, GAMMA = pm.Beta.dist(7, 2), pm.Gamma.dist(2, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: models.bernoulli([1, 0.9], prior=BETA), r"data\[1\] is 0.9"),
        (lambda: models.bernoulli([np.nan], prior=BETA), r"data\[0\] is nan"),
        (lambda: models.binomial(15, trials=10, prior=BETA), "successes is 15"),
        (lambda: models.poisson([2.9], prior=GAMMA), "whole number"),
        (lambda: models.exponential([1, -2], prior=GAMMA), r"data\[1\] is -2"),
        (lambda: models.uniform([0.5, 1.2], prior=pm.Uniform.dist(0, 1)), r"data\[1\] is 1.2"),
        (lambda: models.normal_mean(Y, noise_sigma=-1, prior=GAMMA), "noise_sigma is -1"),
        (lambda: models.normal_mean(Y, noise_sigma=1, prior=pm.Normal.dist(0, -2)), "sigma > 0"),
        (lambda: models.bernoulli(FLIPS, prior=pm.Mixture.dist([0.5, 0.6], [BETA] * 2)), "weights"),
        (lambda: models.poisson([1], prior=pm.LogNormal.dist(np.nan, 2)), "not a number"),
        (lambda: models.bernoulli(FLIPS, prior=pm.Uniform.dist(2, 3)), "no valid value of p"),
        (lambda: models.bernoulli(FLIPS, prior=stats.beta(7, 2)), "must be a PyMC distribution"),
        (lambda: models.bernoulli(FLIPS, prior=pm.Beta), "must be a PyMC distribution"),
        (lambda: models.bernoulli(FLIPS, prior=pm.Beta.dist(GAMMA, 2)), "random parameter, Gamma"),
        (
            lambda: models.poisson([1], prior=pm.Truncated.dist(pm.Gamma.dist(BETA, 2), 1)),
            "random",
        ),
        (lambda: models.normal(Y, mu=lambda sd: pm.Normal.dist(BETA, sd), sd=GAMMA), "random"),
        (lambda: models.uniform(Y, prior=pm.Uniform.dist(0, 3 + GAMMA)), "random"),
        (lambda: models.binomial([3, 5], 9, prior=pm.Beta.dist([1, 2], 1)), "2 counts and 2"),
        (lambda: models.poisson([3, 5], prior=pm.Gamma.dist(1, 1, shape=2)), "2 counts and 2"),
        (lambda: models.normal(Y, mu=0), "exactly one of variance, sd and precision"),
        (lambda: models.normal(Y, mu=0, sd=GAMMA, variance=GAMMA), "exactly one"),
        (lambda: models.normal(Y, mu=lambda s: GAMMA, sd=GAMMA), "named variance or sd"),
        (lambda: models.normal(Y, mu=0, sd=2), "must be a PyMC distribution"),
        (lambda: models.categorical([3], prior=pm.Dirichlet.dist([1, 2, 3])), "from 0 to 2"),
        (lambda: models.hypergeometric(1, 3, population=9, prior=GAMMA), "must be discrete"),
        (lambda: models.linear_regression(Y, np.ones((3, 1)), coefficients=GAMMA), "noise_sigma"),
        (lambda: models.mv_normal([Y], mu=[0, 0], covariance=np.eye(2)), "hold 2 values"),
        (lambda: models.inverse_wishart(1, np.eye(2)), "df is 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bc.InputError, match=message):
        call()
