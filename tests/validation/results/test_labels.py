import json

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.validation.model.density import Density
from bayescheck.validation.results.labels import datatree

COORDS = {
    "row": ["z", "a"],
    "column": ["y", "b", "k"],
    "km/h": ["x", "x", "y"],
    "pair": [("x", 1), ("x", 2)],
    "day": pd.date_range("2020-01-01", periods=2),
}
DIMS = {
    "a": ("column",),
    "b": ("row", "column"),
    "c": ("column", "row"),
    "d": ("km/h",),
    "draw": ("pair", "day"),
}


@pytest.fixture(scope="module")
def claimed():
    claim = {}
    with pm.Model(coords=COORDS) as model:
        for i, (name, dims) in enumerate(DIMS.items()):
            shape = [len(COORDS[dim]) for dim in dims]
            mean = 100 * i + 10.0 * np.arange(np.prod(shape)).reshape(shape)
            pm.Normal(name, mean, 1.5, dims=dims)
            claim[name] = stats.norm(mean, 1.5)
    return model, claim


@pytest.fixture(scope="module")
def report(claimed):
    return bc.check(*claimed, witnesses=["density", "sampling"])


def test_each_row_holds_the_element_that_its_label_names(report):
    table = report.summary
    assert table["mean"].to_numpy() == pytest.approx(table["exact_mean"].to_numpy(), abs=0.3)
    assert table.loc[["b[a, b]", "c[b, a]", "d[x] #2"], "exact_mean"].tolist() == [140, 230, 310]
    assert len(json.loads(json.dumps(report.to_dict()))["summary"]) == 22


def test_the_columns_are_those_of_arviz(report):
    theirs = az.summary(report.idata, var_names=["b"], ci_prob=0.95, round_to="none")
    ours = report.summary.loc[theirs.index, theirs.columns]
    assert ours.to_numpy() == pytest.approx(theirs.to_numpy(float), rel=1e-9)


def test_the_draws_keep_dims_and_coords_under_names_that_xarray_allows(report):
    draws = report.idata["posterior"]
    assert draws["c"].sel(column="b", row="a").mean() == pytest.approx(230, abs=0.3)
    assert draws["d"].dims == ("chain", "draw", "km_h")
    assert draws["draw_2"].sel(day="2020-01-02").shape == (4, 1000, 2)
    assert draws["pair"].values.tolist() == COORDS["pair"]


def test_labels_need_no_sampler(claimed, report):
    alone = bc.check(*claimed, witnesses=["density"])
    assert alone.summary["exact_mean"].equals(report.summary["exact_mean"])
    assert alone.plot().axes[0].get_xlabel() == "a[y]"


def test_a_dim_used_twice_or_left_out_falls_back_on_a_default_name():
    with pm.Model(coords={"g": ["u", "v"]}) as model:
        pm.Normal("s", dims=("g", "g"))
        pm.Normal("t", shape=(3, 2))
    density = Density(model)
    tree = datatree(density.coords, {n: x[None] for n, x in density.start.items()}, {}, {})
    assert density.labels[1::4] == ["s[u, v]", "t[0, 1]", "t[2, 1]"]
    assert tree["posterior"]["s"].dims == ("chain", "draw", "g", "s_dim_1")


def test_a_column_of_data_that_pymc_cannot_evaluate_is_named():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 3) * np.arange(5.0), 2, observed=np.ones((5, 1)))
    with pytest.raises(bc.InputError, match=r"density of y, .* shape \(5, 1\)"):
        bc.check(model)
