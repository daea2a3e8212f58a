"""Test points lie where a sampler would go."""

import numpy as np
import pymc as pm
from scipy import stats

from bayescheck.validation.steps.setting import Setting


def test_places_follow_the_posterior_and_a_vague_prior_is_reined_in():
    y = np.random.default_rng(0).normal(300, 20, 50)
    with pm.Model() as model:
        variance = pm.InverseGamma("variance", 0.001, 0.001)
        pm.Normal("y", pm.Normal("mu", 0, 1e4), variance**0.5, observed=y)
    with np.errstate(all="ignore"):
        places = Setting(model, 60, None, 0).places
    mu = np.array([place.point["mu"][0] for place in places if "posterior" in place.source])
    exact = stats.t(49, y.mean(), stats.sem(y))
    assert (len(places), len(mu)) == (60, 30)
    assert abs(np.median(mu) - exact.mean()) < exact.std()
    assert 0.4 < stats.iqr(mu) / np.diff(exact.interval(0.5)) < 2.5
    assert all(1e-4 < place.point["variance"] < 1e9 for place in places)
