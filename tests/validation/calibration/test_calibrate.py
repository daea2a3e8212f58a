import json

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import signal, stats
from sweeps import swept

import bayescheck as bc
from bayescheck import models
from bayescheck.analytic import NormalNormal, UniformUniform
from bayescheck.validation.model import template
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.nuts import nuts


def calibrate(model, simulations=200, **options):
    return bc.calibrate(model, simulations=simulations, executor=1, **options)


def wrong(result):
    return {label for label, finding in result.findings.items() if finding.verdict == "disagrees"}


class TestEightSchools:
    @pytest.mark.parametrize("simulations", [40, swept(200)])
    def test_the_non_centred_model_calibrates(self, schools, simulations):
        result = calibrate(schools["model"], simulations, quantities=["theta"])
        assert result.verdict == "agrees"
        assert {"mu", "tau", "z[7]", "theta[0]", "log_likelihood"} <= result.ranks.keys()

    @pytest.mark.sweep
    def test_its_posterior_matches_posteriordb(self, schools, published):
        reference, model = published["pdb-eight-schools"], schools["model"]
        assert schools["EFFECTS"].tolist() == reference["data"]["y"]
        assert schools["ERRORS"].tolist() == reference["data"]["sigma"]
        density, rng = Density(model), np.random.default_rng(0)
        chains = nuts(density, rng.uniform(-1, 1, (4, 10)), rng, draws=2500, target_accept=0.95)
        point = density.constrain(np.vstack(chains.z))
        (theta,) = density.evaluator([model["theta"]])(point)
        draws = np.column_stack([theta, point["mu"], point["tau"]])
        ours = [az.mcse(column.reshape(4, -1)) for column in draws.T]
        error = np.hypot(ours, reference["published"]["mcse_mean"])
        assert np.all(abs(draws.mean(axis=0) - reference["published"]["mean"]) < 4 * error)

    @pytest.mark.sweep
    def test_the_centred_model_is_flagged(self, schools):
        result = calibrate(schools["centred"], 60)
        assert result.verdict != "agrees"
        assert result.divergences >= result.divergent > 10
        assert f"{result.divergent} diverged" in repr(result)

    @pytest.mark.sweep
    def test_a_gibbs_sampler_agrees_until_a_slip_is_planted(self, schools):
        model = schools["conjugate"]
        assert calibrate(model, 80, inference=schools["gibbs"]).verdict == "agrees"
        result = calibrate(model, 80, inference=schools["gibbs_with_a_slip"])
        assert result.verdict == "disagrees"
        assert result.message.startswith("variance: biased low")


class TestVerdicts:
    @pytest.mark.parametrize(
        ("error", "words"),
        [
            ({"bias": 0.8}, "mu: biased high"),
            ({"bias": -0.8}, "mu: biased low"),
            ({"width": 0.5}, "mu: too narrow"),
            ({"width": 2}, "mu: too wide"),
        ],
    )
    def test_it_says_what_is_wrong(self, normal_model, rule, error, words):
        result = calibrate(normal_model(), inference=rule(**error))
        assert result.verdict == "disagrees"
        assert result.message.startswith(words)

    def test_only_the_log_likelihood_catches_a_posterior_that_ignores_the_data(self, normal_model):
        result = calibrate(normal_model(), 500, inference=lambda y: stats.norm(1, 2))
        assert wrong(result) == {"log_likelihood"}
        assert "data are ignored" in result.message

    def test_a_users_quantity_catches_a_lost_correlation(self):
        with pm.Model() as model:
            x = pm.Normal("x", shape=2)
            pm.Deterministic("gap", x[0] - x[1])
            pm.Normal("y", x.sum(), 0.3, observed=0.0)

        def marginals_only(y):
            return stats.norm(np.full(2, y / 2.09), np.sqrt(1 - 1 / 2.09))

        added = {"sum": x.sum(), "residual": lambda x, y: y - x.sum(), "spread": lambda gap: gap**2}
        result = calibrate(model, 400, inference=marginals_only, quantities=added)
        assert wrong(result) == {"log_likelihood", *added}

    def test_too_few_simulations_show_nothing(self, normal_model, rule):
        result = calibrate(normal_model(), 8, inference=rule())
        assert (result.verdict, "too few" in result.message) == ("inconclusive", True)

    @pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: np.full(100, np.nan)])
    def test_failed_fits_are_counted_and_rule_out_agreement(self, normal_model, rule, fault):
        result = calibrate(normal_model(), inference=lambda y: fault() if y[0] > 8 else rule()(y))
        assert result.verdict == "inconclusive"
        assert 0 < len(result.failures) == 200 - result.ranked < 15
        assert np.flatnonzero(np.isnan(result.ranks["mu"])).tolist() == [*result.failures]
        assert f"first simulation {min(result.failures)}" in repr(result)

    def test_failed_fits_do_not_hide_a_wrong_inference(self, normal_model, rule):
        result = calibrate(normal_model(), inference=lambda y: 1 / 0 if y[0] > 8 else rule(2)(y))
        assert result.verdict == "disagrees"

    def test_when_every_fit_fails_the_report_gives_the_line(self, normal_model):
        result = calibrate(normal_model(), 5, inference=lambda y: y.oops)
        assert result.verdict == "inconclusive"
        assert "AttributeError" in result.failures[0]
        assert "(test_calibrate.py, line" in result.failures[0]
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["ranked"] == 0

    @pytest.mark.parametrize(("divergent", "verdict"), [(15, "inconclusive"), (1, "agrees")])
    def test_divergences_rule_out_agreement_when_they_could_change_it(
        self, normal_model, rule, divergent, verdict
    ):
        fits = iter(range(-2, 100))  # the first two look for a fixed seed

        def sampler(y):
            draws, diverging = (
                rule()(y).rvs((2, 100)),
                np.full((2, 100), 0 <= next(fits) < divergent),
            )
            return az.from_dict(
                {"posterior": {"mu": draws}, "sample_stats": {"diverging": diverging}}
            )

        result = calibrate(normal_model(), 100, inference=sampler)
        assert (result.divergent, result.divergences) == (divergent, 200 * divergent)
        assert result.verdict == verdict

    def test_a_right_but_slow_sampler_is_run_longer_or_called_slow(self, normal_model, rule):
        def slow(y, rng, draws):
            noise = rng.normal(size=draws + 300) * np.sqrt(1 - 0.96**2)
            return rule()(y).ppf(stats.norm.cdf(signal.lfilter([1], [1, -0.96], noise)[300:]))

        assert calibrate(normal_model(), 60, inference=slow).verdict == "agrees"
        result = calibrate(normal_model(), inference=lambda y, rng: slow(y, rng, 1000))
        assert (result.verdict, "mixed too slowly" in result.message) == ("inconclusive", True)

    def test_a_point_estimate_is_too_narrow(self, normal_model, rule):
        result = calibrate(normal_model(), 60, inference=lambda y: [rule()(y).mean()] * 100)
        assert "too narrow" in result.message

    @pytest.mark.sweep
    def test_laplace_is_exact_for_a_gaussian_and_wrong_for_a_skewed_posterior(self, normal_model):
        assert calibrate(normal_model(), inference="laplace").verdict == "agrees"
        with pm.Model() as skewed:
            pm.Poisson("y", pm.Gamma("lam", 0.1, 10), observed=[0])
        assert "lam" in wrong(calibrate(skewed, inference="laplace"))


class TestModels:
    @pytest.mark.parametrize("as_function", [False, True])
    def test_a_conjugate_prior_stands_for_its_update(self, normal_model, as_function):
        prior = NormalNormal(mu=1, sigma=2, noise_sigma=3)
        inference = prior.update if as_function else prior
        assert calibrate(normal_model(), inference=inference).verdict == "agrees"

    def test_several_observed_variables_and_pm_data(self):
        with pm.Model() as model:
            lam = pm.Gamma("lam", 3, 2)
            counts = pm.Data("counts", np.zeros(4))
            pm.Poisson("k", lam * pm.Data("exposure", np.full(4, 0.5)), observed=counts)
            pm.Exponential("waits", lam, observed=np.ones(6))

        def both(k, waits):
            return stats.gamma(3 + k.sum() + 6, scale=1 / (2 + 2 + waits.sum()))

        def counts_only(data):
            return stats.gamma(3 + data["k"].sum(), scale=1 / 4)

        assert calibrate(model, inference=both).verdict == "agrees"
        assert "log_likelihood(waits)" in wrong(calibrate(model, 400, inference=counts_only))
        assert not counts.get_value().any()

    def test_a_discrete_parameter_has_its_ties_broken(self):
        with pm.Model() as model:
            pm.Normal("y", pm.Bernoulli("h", 0.2), 0.5, observed=0.0)

        def posterior(odds):
            return lambda y: stats.bernoulli(1 / (1 + np.exp(2 - 4 * y) / odds))

        assert calibrate(model, 400, inference=posterior(0.25)).verdict == "agrees"
        assert calibrate(model, 400, inference=posterior(4)).verdict == "disagrees"

    def test_the_truth_obeys_a_transform_that_narrows_the_support(self):
        with pm.Model() as model:
            x = pm.Normal(
                "x", shape=2, transform=pm.distributions.transforms.ordered, initval=[0, 1]
            )
            pm.Normal("y", x.sum(), 1, observed=0.0)

        def exact(y, rng):
            return np.sort(rng.multivariate_normal([y / 3] * 2, np.eye(2) - 1 / 3, 200))

        assert calibrate(model, inference=exact).verdict == "agrees"

    def test_a_transform_fitted_to_the_models_own_data_does_not_narrow_the_truth(self):
        model = models.uniform([2.0, 7.0, 4.0], prior=pm.Uniform.dist(0, 10))
        assert calibrate(model, 300, inference=UniformUniform(0, 10)).verdict == "agrees"

    def test_weights_that_underflow_in_the_truth_alone_are_ties(self):
        with pm.Model() as model:
            pm.Multinomial("y", 10, pm.Dirichlet("p", np.full(4, 0.02)), observed=[1, 2, 3, 4])

        def exact(y, rng):
            return rng.dirichlet(y + 0.02, 100)

        assert calibrate(model, 300, inference=exact).verdict == "agrees"

    def test_a_simulator_that_differs_from_the_model_is_caught(self, normal_model, rule):
        def verdict(simulator):
            return calibrate(normal_model(), inference=rule(), simulator=simulator).verdict

        assert verdict(lambda mu, rng: rng.normal(mu, 3, 5)) == "agrees"
        assert verdict(lambda mu, rng: {"y": rng.normal(mu, 9, 5)}) == "disagrees"
        assert (
            verdict(lambda rng: {"mu": (mu := rng.normal(6)), "y": rng.normal(mu, 3, 5)})
            == "disagrees"
        )

    @pytest.mark.sweep
    def test_more_simulations_compile_nothing_more(self, schools, monkeypatch):
        calibrate(schools["model"], 1)
        monkeypatch.setattr(template, "compile_graph", None)
        assert calibrate(schools["model"], 4, seed=1).finished == 4

    def test_numpys_global_generator_is_seeded_and_put_back(self, normal_model, rule):
        def ranks(seed):
            sampler = lambda y: rule()(y).rvs(200)  # noqa: E731
            return calibrate(normal_model(), 10, inference=sampler, seed=seed).ranks["mu"]

        before = np.random.get_state()[1].copy()  # noqa: NPY002
        assert np.array_equal(ranks(0), ranks(0))
        assert not np.array_equal(ranks(0), ranks(1))
        assert np.array_equal(before, np.random.get_state()[1])  # noqa: NPY002


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: pm.Normal("y", pm.Flat("m"), observed=1), "m has an improper prior"),
        (lambda: pm.Potential("pull", -(pm.Normal("m") ** 2)), "pull is a pm.Potential"),
        (lambda: pm.Normal("m"), "no observed variable"),
        (lambda: pm.Normal("y", pm.Poisson("k", 3), observed=1), "k is discrete"),
        (
            lambda: pm.CustomDist(
                "y", pm.Normal("m"), logp=lambda y, m: -((y - m) ** 2), observed=1
            ),
            "cannot be simulated",
        ),
    ],
)
def test_a_model_that_cannot_be_calibrated_is_refused(build, words):
    with pm.Model() as model:
        build()
    with pytest.raises(bc.InputError, match=words):
        calibrate(model)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"simulations": 0}, "simulations is 0"),
        ({"simulations": 10**9}, "too many"),
        ({"target_accept": 1}, "target_accept is 1"),
        ({"inference": "advi"}, "inference is 'advi'"),
        ({"inference": stats.norm()}, "must be a function"),
        ({"inference": lambda y, mu: y}, "takes 'mu', but can be given only y, data"),
        ({"inference": lambda y: None}, "returned a NoneType"),
        ({"inference": lambda y: y}, "at least 50 draws"),
        ({"inference": lambda y: {"m": np.zeros(99)}}, "no draws of mu"),
        ({"inference": lambda y: lambda mu: -(mu**2)}, "cannot be drawn from"),
        ({"simulator": lambda mu: np.zeros(4)}, r"shape \(4,\), but the model's has \(5,\)"),
        ({"simulator": lambda mu: {"x": mu}}, "returned x, but must return a dict of y"),
        ({"simulator": lambda mu: np.full(5, np.inf)}, r"y\[0\] is inf"),
        ({"quantities": ["theta"]}, "'theta', which is not a pm.Deterministic"),
        ({"quantities": {"mu": lambda mu: mu}}, "ranked already"),
        ({"quantities": {"q": lambda mu: None}}, "returned None"),
        ({"quantities": {"q": lambda mu: mu.oops}}, "quantity 'q' raised AttributeError"),
    ],
)
def test_a_mistake_in_the_call_is_named(normal_model, rule, options, words):
    with pytest.raises(bc.InputError, match=words):
        calibrate(normal_model(), **{"inference": rule()} | options)


def test_the_plot_shows_the_ecdf_and_the_coverage_in_their_bands(normal_model, rule):
    result = calibrate(normal_model(), inference=rule(width=0.4))
    top, bottom = result.plot("mu").axes
    ranks = result.ranks["mu"]
    for ax, values in ((top, ranks), (bottom, abs(2 * ranks - 1))):
        x, y = ax.lines[-1].get_data()
        assert y == pytest.approx((values[:, None] <= x).mean(axis=0) - x)
        assert ax.get_ylim()[0] < y.min() < y.max() < ax.get_ylim()[1]
    assert bottom.lines[-1].get_ydata().min() < bottom.collections[0].get_paths()[0].vertices.min()
    assert [ax.get_title() for ax in result.plot().axes[:2]] == ["mu", "log_likelihood"]
    with pytest.raises(bc.InputError, match="no quantity is named 'nu'"):
        result.plot("nu")


@pytest.mark.sweep
def test_a_prior_that_pymc_draws_wrongly_is_refused():
    neighbours = np.array([[0, 1], [1, 0]])
    with pm.Model() as model:
        pm.Normal("y", x := pm.CAR("x", np.zeros(2), neighbours, 0.5, 4.0), observed=[0, 1])
    drawn = np.cov(pm.draw(x, 4000, random_seed=0, mode="FAST_COMPILE").T)
    assert drawn != pytest.approx(np.linalg.inv(4 * (np.eye(2) - neighbours / 2)), rel=0.2)
    with pytest.raises(bc.InputError, match="MvNormal"):
        bc.calibrate(model)
