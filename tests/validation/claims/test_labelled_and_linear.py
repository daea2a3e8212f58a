"""Claims held in pandas or xarray, as batched PyMC distributions, and about linear maps."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import bayescheck as bc


def check(*arguments, **options):
    return bc.check(*arguments, **options, witnesses=["density"])


def sites(labels):
    with pm.Model(coords={"site": labels}) as model:
        pm.Poisson("y", pm.Gamma("lam", 2, 1, dims="site"), observed=[20, 2])
    return model


@pytest.mark.parametrize(("bath", "york", "verdict"), [(2, 11, "agrees"), (11, 2, "disagrees")])
def test_a_series_is_read_by_its_labels(bath, york, verdict):
    model, mean = sites(["york", "bath"]), pd.Series({"bath": bath, "york": york})
    assert check(model, mean=mean).verdict == verdict
    assert check(model, stats.gamma(2 * mean, scale=0.5)).verdict == verdict


def test_positions_that_may_be_labels_are_refused():
    with pytest.raises(bc.InputError, match=r"order \[0, 1\], but the model has \[1, 0\]"):
        check(sites([1, 0]), mean=pd.Series([11, 2]))


def test_a_table_is_turned_to_fit():
    centre, coords = np.array([[1.0, 2], [3, 4]]), {"row": ["b", "a"], "column": ["v", "u"]}
    with pm.Model(coords=coords) as model:
        pm.Normal("x", centre, dims=("row", "column"))
    table = xr.DataArray(centre, coords).sortby(["row", "column"]).T
    assert check(model, mean=table)
    assert check(model, mean=table.to_pandas())
    assert not check(model, mean=table.to_numpy())


@pytest.mark.parametrize(("slip", "verdict"), [(1, "agrees"), (1.01, "disagrees")])
def test_a_pymc_mixture_with_arrays_of_parameters(slip, verdict):
    with pm.Model() as model:
        pm.Normal("y", pm.NormalMixture("t", [0.5, 0.5], 0, [0.3, 3]), 1, observed=2.5)
    v = np.array([0.09, 9])
    w, shrinkage = stats.norm.pdf(2.5, 0, np.sqrt(1 + v)), v / (1 + v)
    claim = pm.NormalMixture.dist(w / w.sum(), 2.5 * shrinkage * slip, np.sqrt(shrinkage))
    assert check(model, claim).verdict == verdict


@pytest.mark.parametrize(("noise", "verdict"), [(0.09, "agrees"), (0.3, "disagrees")])
def test_the_textbook_posterior_of_a_latent_gp(noise, verdict):
    x, y = np.array([[0.0], [1], [2]]), np.array([0.1, 0.9, 0.8])
    with pm.Model() as model:
        f = pm.gp.Latent(cov_func=pm.gp.cov.ExpQuad(1, 1.0)).prior("f", x)
        pm.Normal("y", f, 0.3, observed=y)
    K = np.exp(-0.5 * (x - x.T) ** 2) + 1e-6 * np.eye(3)
    gain = K @ np.linalg.inv(K + noise * np.eye(3))
    assert check(model, stats.multivariate_normal(gain @ y, K - gain @ K)).verdict == verdict
