import signal
import sys

import arviz as az
import numpy as np
import pymc as pm
import pytest

from bayescheck.validation.model.density import Density
from bayescheck.validation.model.nuts import nuts


@pytest.fixture(scope="module")
def density():
    with pm.Model() as model:
        mu, sigma = pm.Normal("mu", 1.5, 3), pm.HalfNormal("sigma", 4)
        pm.Normal("y", mu, sigma, observed=[0.3, 2.2, 1.7, 4.1, -0.6])
    return Density(model)


@pytest.mark.parametrize("axes", [None, np.array([[0.9, 0.4], [-0.1, 0.3]]).T])
def test_draws_follow_the_density_with_any_data_and_in_any_basis(density, axes):
    density = density.with_data({"y": [5.0, 3.1, 6.4, 4.4, 7.0]})
    rng = np.random.default_rng(0)
    chains = nuts(density, rng.normal(size=(4, 2)), rng, axes=axes, target_accept=0.95)
    assert chains.statistics["logp"].ravel() == pytest.approx(density.logp_at(np.vstack(chains.z)))
    assert chains.statistics["n_steps"].mean() < 15  # a wrong gradient would force tiny steps

    grid = np.mgrid[-10:15:300j, -2:4:300j].reshape(2, -1).T
    exact = np.average(grid, axis=0, weights=np.exp(density.logp_at(grid)))
    for draws, mean in zip(np.moveaxis(chains.z, -1, 0), exact, strict=True):
        assert abs(draws.mean() - mean) < 4 * az.mcse(draws)


def test_a_seed_gives_the_same_chains_although_they_run_side_by_side(density):
    one, other = (nuts(density, np.eye(4, 2), np.random.default_rng(0), draws=50) for _ in "ab")
    assert np.array_equal(one.z, other.z)
    assert not np.array_equal(one.z[2], one.z[3])


@pytest.mark.skipif(sys.platform == "win32", reason="it sets a timer signal")
def test_ctrl_c_is_not_swallowed(density):
    rng = np.random.default_rng(0)
    nuts(density, np.zeros((1, 2)), rng, draws=10)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            nuts(density, np.zeros((2, 2)), rng, draws=10**6)
    finally:
        signal.signal(signal.SIGALRM, before)
