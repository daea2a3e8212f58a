"""The lattice rule against known densities, and its giving way where it would be wrong."""

import numpy as np
import pytest
from known_densities import Known, skewed
from scipy import stats
from sweeps import sample

from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.modes.rays import finite_orders
from bayescheck.validation.quadrature.lattice import by_trapezoid


def on_a_lattice(density, seed=0):
    with np.errstate(all="ignore"):
        mode = Bulk(density).modes[0]
    return by_trapezoid(density, mode, np.random.default_rng(seed), 2e5)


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
