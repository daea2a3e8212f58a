import numpy as np
import pytest
from scipy import special, stats

import bayescheck as bc
from bayescheck.analytic.information import cramer_rao_bound, fisher_information, mle_limit


@pytest.mark.parametrize(
    ("family", "theta", "exact"),
    [
        (stats.bernoulli, 0.3, 1 / 0.21),
        (stats.bernoulli, 1e-12, 1e12),
        (stats.bernoulli, 0.999999, 1 / (0.999999 * 1e-6)),
        (stats.poisson, 2500, 1 / 2500),
        (lambda p: stats.Binomial(n=10, p=p), 0.2, 10 / 0.16),
        (lambda rate: stats.expon(scale=1 / rate), 1e-6, 1e12),
        (stats.cauchy, 0, 0.5),
        (stats.norm, 1e6, 1),
        (stats.norm, 1e-30, 1),
        (lambda mu: stats.norm(mu, 1e9), 0, 1e-18),
        (stats.gamma, 0.2, special.polygamma(1, 0.2)),
        (stats.pareto, 3, 1 / 9),
        (stats.norm, [1, 2], np.diag([0.25, 0.5])),
        (lambda a, b: stats.gamma(a, scale=1 / b), [1, 2], [[np.pi**2 / 6, -0.5], [-0.5, 0.25]]),
    ],
)
def test_information_matches_the_textbook(family, theta, exact):
    found = fisher_information(family, theta, n=3) / 3
    assert found == pytest.approx(np.array(exact), abs=1e-7 * np.max(exact))


def test_a_kink_costs_only_a_few_digits():
    assert fisher_information(stats.laplace, 0.3) == pytest.approx(1, rel=1e-4)


def test_the_bound_and_the_limit():
    assert cramer_rao_bound(stats.poisson, 3, n=10) == pytest.approx(0.3)
    assert cramer_rao_bound(stats.norm, 3, n=10, bias_slope=-0.5) == pytest.approx(0.025)
    assert mle_limit(stats.bernoulli, 0.5).std() == pytest.approx(0.5)
    assert mle_limit(stats.norm, [0, 2]).cov == pytest.approx(np.diag([4, 2]), abs=1e-6)


def test_irregular_families_are_refused():
    with pytest.raises(bc.InputError, match="support moves"):
        fisher_information(lambda theta: stats.uniform(0, theta), 2)
    with pytest.raises(bc.InputError, match="singular"):
        cramer_rao_bound(lambda a, b: stats.norm(a + b), [1, 2])
    with pytest.raises(bc.NotConverged, match="boundary"):
        fisher_information(stats.bernoulli, 0)
