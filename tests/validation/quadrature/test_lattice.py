"""The lattice rule against known densities, and its giving way where it would be wrong."""

import numpy as np
import pymc as pm
import pytest
from known_densities import Known, skewed
from scipy import stats
from sweeps import sample

import bayescheck as bc
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.modes.rays import finite_orders
from bayescheck.validation.quadrature.lattice import FINENESS, by_trapezoid


def on_a_lattice(density, seed=0):
    with np.errstate(all="ignore"):
        mode = Bulk(density).modes[0]
    return by_trapezoid(density, mode, np.random.default_rng(seed), FINENESS[density.dimension])


@pytest.mark.parametrize("seed", sample(range(20), [0, 1]))
def test_the_true_error_is_within_the_stated_one(seed):
    density = skewed(np.random.default_rng(seed), 2 + seed % 2)
    found = on_a_lattice(density, seed)
    law = found.marginals["x"]
    errors = abs(law.mean() - density.mean) / density.sd, abs(law.sd() / density.sd - 1)
    assert max(abs(found.log_evidence - density.log_evidence), np.max(errors)) < found.error < 1e-4


def test_quantiles_modes_and_draws():
    true = stats.loggamma([3, 8, 20])
    found = on_a_lattice(Known(lambda x: true.logpdf(x).sum(axis=1), true.mean(), true.std()))
    law, levels = found.marginals["x"], np.array([[0.025], [0.5], [0.975]])
    errors = abs(law.ppf(levels) - true.ppf(levels)) / true.std()
    assert errors.max() < law.quantile_error + found.error < 1e-3
    assert law.mode() == pytest.approx(np.log([3, 8, 20]), abs=1e-3)
    ranks = true.cdf(found.draws(20_000, np.random.default_rng(0))["x"])
    assert stats.kstest(ranks.ravel(), "uniform").pvalue > 1e-3


@pytest.mark.parametrize(
    "logp",
    [
        lambda x: -np.sum(x**2 / 2 + abs(x - 0.8), axis=1),
        lambda x: np.where(x[:, 0] > 1.5, -np.inf, -np.sum(x**2 / 2, axis=1)),
        lambda x: stats.t.logpdf(x, 1.9).sum(axis=1),
    ],
    ids=["a kink", "a wall", "no variance"],
)
def test_it_gives_way(logp):
    assert on_a_lattice(Known(logp, np.zeros(2), np.ones(2))) is None


@pytest.mark.parametrize(("df", "order"), [(3, 2), (2, 1), (1, 0), (0, -1)])
def test_a_heavy_tail_is_seen_far_under_the_peak(df, order):
    def logp(x):
        tail = -90 - (df + 1) / 2 * np.log1p(x[:, 0] ** 2)
        return np.logaddexp(-(x[:, 0] ** 2) / 2, tail) - x[:, 1] ** 2 / 2

    density = Known(logp, np.zeros(2), np.ones(2))
    with np.errstate(all="ignore"):
        assert [*finite_orders(density, Bulk(density).modes[0])] == [order, 2 if df else -1]


def three_gammas(shapes):
    with pm.Model() as model:
        pm.Gamma("x", shapes, [2, 0.5, 30])
    return bc.integrate(model), stats.gamma(shapes, scale=[0.5, 2, 1 / 30])


def test_a_smooth_peak_in_three_dimensions_needs_no_nested_integral():
    found, true = three_gammas([9, 14, 40])
    assert found.evaluations < 50_000
    assert abs((found.mean() - true.mean()) / true.std()).max() < 1e-8
    levels = np.c_[0.025:0.975:20j]
    assert abs((found.ppf(levels) - true.ppf(levels)) / true.std()).max() < found.error < 1e-4
    assert found.mode() == pytest.approx([4, 26, 1.3], abs=1e-7)
    assert found.rest.nested.done is None


@pytest.mark.sweep
def test_nested_quadrature_gives_what_lies_past_the_lattice():
    found, true = three_gammas([9, 14, 40])
    assert found["x"].logpdf([50, 1, 9]) == pytest.approx(true.logpdf([50, 1, 9]), abs=1e-5)
    assert found.ppf(np.c_[[0, 1]]).tolist() == [[0] * 3, [np.inf] * 3]
    assert found["x"].mode() == pytest.approx([4, 26, 1.3], rel=1e-5)
    assert three_gammas([9, 14, 1])[0].mode() == pytest.approx([4, 26, 0], abs=1e-6)


@pytest.mark.sweep
def test_a_light_spike_is_not_left_between_the_points_of_a_lattice():
    with pm.Model() as model:
        pm.Normal("others", shape=2)
        pm.NormalMixture("x", [1 - 1e-3, 1e-3], [0, 1.7], [1, 1e-5])
    assert bc.integrate(model)["x"].mean() == pytest.approx(1.7e-3, abs=1e-6)
