"""Faults in how a run is set up, which must not be taken for faults of the sampler."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayescheck as bc


def calibrate(model, inference, simulations=60, **options):
    return bc.calibrate(model, inference=inference, simulations=simulations, executor=1, **options)


def test_a_result_is_true_only_if_it_agrees(normal_model, rule):
    results = [calibrate(normal_model(), rule(bias), n) for bias, n in [(0, 60), (3, 60), (0, 5)]]
    assert [result.verdict for result in results] == ["agrees", "disagrees", "inconclusive"]
    assert [*map(bool, results)] == [True, False, False]


def seeding_numpy(law):
    np.random.seed(0)  # noqa: NPY002
    return law.rvs(200)


@pytest.mark.parametrize("bias", [0, 3])
@pytest.mark.parametrize("draw", [seeding_numpy, lambda law: law.rvs(50, random_state=1)])
def test_a_sampler_with_a_fixed_seed_is_named(normal_model, rule, draw, bias, tmp_path):
    path = tmp_path / "run.npz"
    result = calibrate(normal_model(), lambda y: draw(rule(bias)(y)), save=path)
    assert result.verdict == "inconclusive"
    assert "the inference uses the same random numbers" in result.message
    assert bc.Calibration.load(path).to_dict() == result.to_dict()


def test_a_fixed_seed_is_found_in_one_step_of_a_sampler():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b", pm.Normal("a", 0, 1), 1), 1, observed=0.0)

    def sampler(fixed):
        def draws(y, rng):
            a = rng.normal(y / 3, (2 / 3) ** 0.5, 500)
            return {"a": a, "b": np.random.default_rng(fixed or rng).normal((a + y) / 2, 0.5**0.5)}

        return draws

    assert calibrate(model, sampler(None))
    assert "fixed seed" in calibrate(model, sampler(7)).message


def test_a_simulator_with_a_fixed_seed_is_named(normal_model, rule):
    result = calibrate(
        normal_model(), rule(), simulator=lambda mu: np.random.default_rng(3).normal(mu, 3, 5)
    )
    assert result.verdict == "inconclusive"
    assert "the simulator returns the same y" in result.message


def test_data_that_often_repeat_by_chance_are_no_fixed_seed():
    with pm.Model() as model:
        pm.Bernoulli("y", pm.Beta("p", 2, 9), observed=0)

    def simulator(p, rng):
        return {"p": p, "y": rng.binomial(1, p)}

    assert calibrate(model, lambda y: stats.beta(2 + y, 10 - y), simulator=simulator)


class TestConstants:
    @pytest.fixture
    def model(self):
        with pm.Model() as model:
            x = pm.ZeroSumNormal("x", 1, shape=4)
            pm.Deterministic("total", x.sum())
            pm.Normal("y", x, 1, observed=np.zeros(4))
        return model

    @staticmethod
    def sampler(dtype=float, leak=0.0):
        def draws(y, rng):
            x = rng.normal(y / 2, 0.5**0.5, (100, 4)).astype(dtype)
            x -= x.mean(axis=1, keepdims=True)
            x[:, -1] = leak - x[:, :-1].sum(axis=1)
            return x

        return draws

    @pytest.mark.parametrize("dtype", [float, np.float32])
    def test_rounding_is_not_ranked(self, model, dtype):
        quantities = {
            "sum": model["total"],
            "size": lambda x: 1e20 * abs(x.sum()),
            "tiny": lambda x: 1e-30 * x[0],
            "sign": lambda x: x[0] > 0,
        }
        result = calibrate(model, self.sampler(dtype), 100, quantities=quantities)
        assert result.verdict == "agrees"
        constant = [name for name, f in result.findings.items() if "rounding" in f.message]
        assert constant == ["sum", "size"]

    def test_a_broken_constraint_is_still_caught(self, model):
        result = calibrate(model, self.sampler(leak=1e-9), quantities=["total"])
        assert result.findings["total"].verdict == result.verdict == "disagrees"


class TestStudies:
    @staticmethod
    def study(estimator=np.mean, distribution=stats.norm(0, 2), truth=0, **claims):  # noqa: B008
        return bc.study_estimator(estimator, distribution, truth, sizes=[7, 30], **claims)

    def test_a_study_is_true_only_if_a_formula_agrees(self):
        assert self.study(variance=lambda n: 4 / n)
        assert not self.study(variance=lambda n: 2 / n)
        assert not self.study()

    def test_a_fixed_seed_is_refused(self):
        with pytest.raises(bc.InputError, match="fixed seed"):
            self.study(distribution=lambda rng, shape: stats.norm.rvs(size=shape, random_state=1))

    @pytest.mark.parametrize(
        ("estimator", "truth"),
        [(lambda x: np.mean(x - x.mean()), 0), (lambda x: np.sum(x**2 / np.sum(x**2)), 1)],
    )
    def test_rounding_is_no_variance(self, estimator, truth):
        study = self.study(estimator, truth=truth, variance=lambda n: 0, replications=2000)
        assert study.verdict == "inconclusive"
        assert "constant up to rounding" in study.claims["variance"].message
        assert "disagrees" not in [finding.verdict for finding in study.properties.values()]

    def test_a_small_variance_is_not_rounding(self):
        assert self.study(distribution=stats.norm(1e9, 2), truth=1e9, variance=lambda n: 4 / n)
