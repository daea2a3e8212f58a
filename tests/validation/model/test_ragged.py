"""Arrays whose length depends on the point, against NumPy on each point alone."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.validation.model.density import Density

Y = np.array([0.3, 1.2, 2.5, 1.9])


def test_a_ragged_step_is_not_broadcast_between_points():
    with pm.Model(coords={"group": list("abc")}) as model:
        x, k = pm.Normal("x", 0, 2, dims="group"), pm.DiscreteUniform("k", 1, 3)
        y = pt.as_tensor(Y)
        pm.Potential("early", -y[:k].sum())
        pm.Deterministic("share", x / x[x > 0].sum())
        pm.Deterministic("all_but_last", x[: x.shape[0] - 1])
        pm.Deterministic("positive", 2 * x[x > 0])
        pm.Deterministic("before", y[:k])
    density = Density(model)
    assert [*density.deterministics] == ["share", "all_but_last"]
    point = {"x": np.array([[1.0, 2, 3], [-1, 4, -2]]), "k": np.array([3, 1])}
    (share,) = density.evaluator([density.deterministics["share"]])(point)
    assert share == pytest.approx(point["x"] / [[6], [4]])
    assert density.terms(point)["early"] == pytest.approx([-Y[:3].sum(), -Y[0]])


def test_an_integral_prints_and_draws_without_a_ragged_deterministic():
    with pm.Model() as model:
        k = pm.DiscreteUniform("k", 1, 3)
        before = pm.Deterministic("before", pt.as_tensor(Y)[:k])
        pm.Normal("z", pm.Deterministic("total", before.sum()), 1.5, observed=2.0)
    posterior, totals = bc.integrate(model), np.cumsum(Y)[:3]
    expected = np.average(totals, weights=stats.norm.pdf(2, totals, 1.5))
    assert posterior["total"].mean() == pytest.approx(expected)
    assert "total" in str(posterior)
    assert "before" not in str(posterior)


def test_a_change_point_written_with_repeat():
    with pm.Model() as model:
        k, level = pm.DiscreteUniform("k", 1, 3), pm.Normal("level", 0, 2)
        mean = pt.concatenate([pt.repeat(0.5, k), pt.repeat(level, 4 - k)])
        pm.Normal("y", mean, 1.5, observed=Y)
    found = Density(model).terms({"k": np.array([1, 3]), "level": np.array([2.0, 2.0])})["y"]
    assert found == pytest.approx(
        stats.norm.logpdf(Y, [[0.5, 2, 2, 2], [0.5] * 3 + [2]], 1.5).sum(1)
    )


def test_a_ragged_term_is_refused_element_by_element():
    with pm.Model() as model:
        pm.Potential("early", -pt.as_tensor(Y)[: pm.DiscreteUniform("k", 1, 3)])
    with pytest.raises(bc.InputError, match="its sum"):
        Density(model).terms({"k": np.array([1, 3])}, summed=False)
