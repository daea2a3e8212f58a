from functools import partial

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayescheck as bc
from bayescheck import analytic as an

CASES = [
    (an.SampleMean(sigma=1.5), 2),
    (an.SampleMean(sigma=1.5, offset=1), 2),
    (an.FirstObservation(sigma=1.5), 2),
    (an.Proportion(), 0.3),
    (an.Proportion.beta_map(7, 2), 0.3),
    (an.Proportion.beta_mean(0.5, 3), 0.3),
    (an.ExponentialRate(), 2.5),
    (an.GaussianVariance(), 2.5),
    (an.GaussianPosteriorMean(mu=-1, sigma=0.5, noise_sigma=1.5), 2),
    (an.UniformMaximum(), 2.5),
    (an.UniformMaximum(corrected=True), 2.5),
    (an.UniformPosteriorMean(upper=3), 2.5),
]


@pytest.mark.parametrize(("estimator", "theta"), CASES, ids=str)
def test_simulation_confirms_every_formula_and_property(estimator, theta):
    parts = "bias", "variance", "mse"
    formulas = {part: partial(getattr(estimator, part), theta) for part in parts}
    population = estimator.population(theta)
    study = bc.study_estimator(
        estimator, population, theta, sizes=[15, 100], replications=40_000, **formulas
    )
    assert study.verdict == "agrees", study
    # The uniform posterior mean's bias is of order 1/n², which is too faint to decide on.
    undecided = {"inconclusive"} if isinstance(estimator, an.UniformPosteriorMean) else set()
    for finding, holds in zip(study.properties.values(), estimator.properties, strict=True):
        assert finding.verdict in {"agrees" if holds else "disagrees", *undecided}, study


@pytest.mark.parametrize("n", [1, 2, 3, 10, 200])
@pytest.mark.parametrize("theta", [1e-3, 0.5, 1])
def test_the_uniform_posterior_mean_against_mpmath(theta, n):
    def integral(power, t):
        return -mpmath.log(t) if power == -1 else (1 - t ** (power + 1)) / (power + 1)

    def error(u):  # u is the CDF of the maximum
        t = theta * u ** (mpmath.mpf(1) / n)
        return (integral(1 - n, t) / integral(-n, t) if t < 1 else 1) - theta

    with mpmath.workdps(25):
        bias, mse = mpmath.quad(error, [0, 1]), mpmath.quad(lambda u: error(u) ** 2, [0, 1])
    estimator = an.UniformPosteriorMean()
    assert estimator.bias(theta, n) == pytest.approx(float(bias), rel=1e-8)
    assert estimator.mse(theta, n) == pytest.approx(float(mse), rel=1e-8)


def test_infinite_moments():
    assert an.ExponentialRate().bias(2, [1, 2]).tolist() == [np.inf, 2]
    law = stats.invgamma(3, scale=6)
    assert an.ExponentialRate().variance(2, [1, 2, 3]) == pytest.approx([np.inf, np.inf, law.var()])


@given(st.floats(1.1, 200), st.floats(1.1, 200), st.integers(1, 60), st.floats(0, 1))
def test_the_maps_law_moments_and_interval_fit_together(alpha, beta, n, theta):
    estimator = an.Proportion.beta_map(alpha, beta)
    values, masses = estimator.distribution(round(theta, 6), n)
    modes = (
        an.BetaBinomial(alpha, beta)
        .for_groups(n + 1)
        .update(np.arange(n + 1)[:, None], trials=n)
        .mode()
    )
    assert values == pytest.approx(modes)
    assert masses @ (values - round(theta, 6)) ** 2 == pytest.approx(
        estimator.mse(round(theta, 6), n)
    )
    ends = np.array(estimator.beats_mle(n))
    assert estimator.mse(ends, n) == pytest.approx(an.Proportion().mse(ends, n))
    assert estimator.mse(ends.mean(), n) < an.Proportion().mse(ends.mean(), n)


@pytest.mark.parametrize("corrected", [False, True])
def test_the_uniform_limit(corrected):
    estimator, n = an.UniformMaximum(corrected), 1e6
    limit = estimator.limit(2)
    assert limit.mean() == pytest.approx(-n * estimator.bias(2, n), abs=1e-4)
    assert limit.var() == pytest.approx(n**2 * estimator.variance(2, n), abs=1e-4)


def test_each_loss_picks_its_estimate():
    posterior, law = an.GammaPoisson(3, 2), stats.gamma(3, scale=0.5)
    named = [an.bayes_estimate(posterior, loss) for loss in ("squared", "absolute", "zero-one")]
    assert named == pytest.approx([law.mean(), law.median(), 1])
    searched = [
        an.bayes_estimate(posterior, loss)
        for loss in (
            lambda a, theta: (a - theta) ** 2,
            lambda a, theta: np.abs(a - theta),
            lambda a, theta: (a - theta) * ((a > theta) - 0.9),
            lambda a, theta: (a / theta - 1) ** 2,
        )
    ]
    assert searched == pytest.approx([law.mean(), law.median(), law.ppf(0.9), 0.5], abs=1e-5)
    absolute = law.expect(lambda theta: abs(theta - 1))
    assert an.expected_loss(posterior, 1, "absolute") == pytest.approx(absolute)
    missed = law.cdf(0.9) + law.sf(1.1)
    assert an.expected_loss(posterior, 1, "zero-one", within=0.1) == pytest.approx(missed)


def test_an_infinite_expected_loss_is_never_given_as_a_number():
    heavy = an.ParetoUniform(1.5, 1)
    assert an.expected_loss(heavy, 2) == np.inf
    with pytest.raises(bc.NotConverged):
        an.bayes_estimate(heavy, lambda a, theta: (a - theta) ** 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: an.Proportion().mse(1.5, 3), "theta is 1.5"),
        (lambda: an.Proportion().mse(0.5, [3, 0]), r"n\[1\] is 0"),
        (lambda: an.Proportion()([0, 2]), r"data\[1\] is 2"),
        (lambda: an.Proportion.beta_map(0.5, 2), "alpha is 0.5"),
        (lambda: an.SampleMean(sigma=-1), "sigma is -1"),
        (lambda: an.SampleMean()([]), "empty"),
        (lambda: an.UniformPosteriorMean().bias(2, 3), "theta is 2"),
        (lambda: an.bayes_estimate(an.BetaBernoulli(2, 2), "huber"), "huber"),
        (lambda: an.expected_loss(an.NormalInverseGamma(0, 1, 2, 2), 0), "one continuous"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(bc.InputError, match=message):
        call()
