"""Densities with hundreds of modes, against sums on a fine grid."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import logsumexp

import bayescheck as bc
from bayescheck.validation.modes import scans


def assert_matches(posterior, grid, logp):
    total = logsumexp(logp)
    mean = np.exp(logp - total) @ grid
    sd = np.sqrt(np.exp(logp - total) @ (grid - mean) ** 2)
    assert posterior.log_evidence == pytest.approx(total + np.log(grid[1] - grid[0]), abs=1e-8)
    assert (posterior.mean(), posterior.sd()) == pytest.approx((mean, sd), abs=1e-8 * sd)


@pytest.fixture(scope="module")
def wave():
    rng = np.random.default_rng(2)
    times = np.sort(rng.uniform(0, 200, 1500))
    y = np.sin(3.7 * times) + rng.normal(0, 0.5, len(times))
    with pm.Model() as model:
        pm.Normal("y", pm.math.sin(pm.Uniform("frequency", 0, 10) * times), 0.5, observed=y)
    return model, times, y


def test_the_one_frequency_that_fits_is_found(wave):
    (model, times, y), grid = wave, np.linspace(3.697, 3.703, 201)
    logp = stats.norm.logpdf(y, np.sin(np.outer(grid, times)), 0.5).sum(axis=1) - np.log(10)
    assert_matches(bc.integrate(model), grid, logp)


def test_modes_too_fine_to_scan_are_not_guessed_at(wave, monkeypatch):
    monkeypatch.setattr(scans, "_MOST_POINTS", 256)
    with pytest.raises(bc.NotConverged, match="too many modes"):
        bc.integrate(wave[0])


def test_every_turn_of_an_angle_counts():
    with pm.Model() as model:
        pm.Normal("y", pm.math.cos(pm.Normal("angle", 1, 6)), 0.005, observed=0.3)
    grid = np.linspace(-60, 60, 120_001)
    logp = stats.norm.logpdf(grid, 1, 6) + stats.norm.logpdf(0.3, np.cos(grid), 0.005)
    assert_matches(bc.integrate(model), grid, logp)
