"""Far tails, far data and unusual priors."""

import mpmath as mp
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck import analytic, models
from bayescheck.analytic.distributions.continuous import Beta, BetaPrime, Gamma, InverseGamma
from bayescheck.analytic.distributions.discrete import NegativeBinomial

LEVELS = [1e-12, 0.025, 0.6, 0.975, 1 - 1e-6, 1 - 1e-12]


def beta_cdf(a, b, x):
    """For whole a: the chance of at least a successes."""
    n, x = a + b - 1, mp.mpf(x)
    terms = [(1 - x) ** n]
    for j in range(1, a):
        terms.append(terms[-1] * (n - j + 1) / j * x / (1 - x))
    return 1 - mp.fsum(terms)


@pytest.mark.parametrize(
    ("law", "cdf"),
    [
        (Beta(6, 2e9), lambda x: beta_cdf(6, 2 * 10**9, x)),
        (Beta(39, 1e8), lambda x: beta_cdf(39, 10**8, x)),
        (Beta(1000, 1e9), lambda x: beta_cdf(1000, 10**9, x)),
        (BetaPrime(2, 2e9, 3), lambda x: beta_cdf(2, 2 * 10**9, x / (x + 3))),
        (Gamma(1000, 3), lambda x: mp.gammainc(1000, 0, 3 * x, regularized=True)),
        (InverseGamma(1000, 3), lambda x: mp.gammainc(1000, 3 / x, regularized=True)),
    ],
)
def test_quantiles_keep_their_digits_in_both_tails(law, cdf):
    with mp.workdps(50):
        for q, x in zip(LEVELS, law.ppf(LEVELS), strict=True):
            step = 1e-10 * law.sd()
            assert cdf(mp.mpf(x - step)) < q < cdf(mp.mpf(x + step))
            assert law.cdf(x) == pytest.approx(float(cdf(mp.mpf(x))), rel=1e-11, abs=0)


def test_a_predictive_of_huge_counts_keeps_its_digits():
    with mp.workdps(50):
        exact = beta_cdf(3, 2 * 10**9 + 1, 2e-9 / (1 + mp.mpf(2e-9)))
    assert NegativeBinomial(3, 2e-9).cdf(2e9) == pytest.approx(float(exact), rel=1e-12)


@pytest.mark.parametrize("x", [50, 1e9, 1e17, -1e17, 1e100])
def test_a_far_signal_still_tells_normals_apart(x):
    laws = [stats.norm(1, 2), stats.norm(4, 2)]
    with mp.workdps(300):
        ratio = float(((mp.mpf(x) - 1) ** 2 - (mp.mpf(x) - 4) ** 2) / 8)
    prior = analytic.Hypotheses(laws, 0.2)
    assert prior.update([x]).log_odds() == pytest.approx(ratio + np.log(1 / 4), rel=1e-14)
    assert prior.log_evidence([x]) == pytest.approx(
        np.logaddexp(laws[0].logpdf(x) + np.log(0.8), laws[1].logpdf(x) + np.log(0.2))
    )
    assert prior.mle([x]) == analytic.RatioTest.likelihood(*laws).decide([x]) == (x > 0)


@pytest.mark.parametrize(
    ("laws", "data"),
    [
        ([stats.logistic(0), stats.logistic(1)], [0.5, 1e17]),
        ([stats.expon(0), stats.expon(1)], [1e17]),
        ([stats.norm(0), stats.norm(1)], [1e17, -1e17]),
        ([stats.poisson(1e-3, loc=1), stats.poisson(1e-3, loc=2)], [1e17]),
        ([stats.hypsecant(0), stats.norm(0)], [1000]),  # its density underflows, yet is the higher
    ],
)
def test_data_that_floating_point_cannot_judge_are_refused(laws, data):
    with pytest.raises(bc.InputError, match="floating point"):
        analytic.Hypotheses(laws).update(data)
    with pytest.raises(bc.InputError, match="floating point"):
        analytic.RatioTest.likelihood(*laws[:2]).log_ratio(data)


def test_far_data_with_a_clear_answer_are_not_refused():
    for rival in stats.hypsecant(), stats.norm(), stats.uniform():
        posterior = analytic.Hypotheses([rival, stats.cauchy()]).update([1e6])
        assert posterior.probabilities.tolist() == [0, 1]


@pytest.mark.parametrize("shape", [None, 2])
def test_an_interpolated_prior_serves_each_group(shape):
    grid, data = np.array([0.0, 1.0]), [[1, 0, 1], [0, 0, 0]]
    model = models.bernoulli(data, prior=pm.Interpolated.dist(grid, grid, shape=shape))
    assert bc.check(model, stats.beta([4, 2], [2, 4]), witnesses=["density"])
    assert not bc.check(model, stats.beta([3, 1], [2, 4]), witnesses=["density"])
