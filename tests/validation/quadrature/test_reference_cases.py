"""Quadrature against 40-digit references and against published results."""

import json
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from sweeps import sample, swept

import bayescheck as bc
from bayescheck import models

REFERENCE = json.loads((Path(__file__).parents[2] / "reference.json").read_text())
LEVELS = [0.025, 0.5, 0.975]


def prior_of(prior, likelihood):
    family, parameters = prior["family"], prior["params"]
    if family == "Haldane":
        return models.haldane()
    if family == "Jeffreys":
        return models.power_law(-0.5 if likelihood == "poisson" else -1)
    if family == "Mixture":
        parts = [prior_of(part, likelihood) for part in parameters["comp_dists"]]
        return pm.Mixture.dist(parameters["w"], parts)
    return getattr(pm, family).dist(**parameters)


def model_of(case):
    """Written with no special care: no transform or start is chosen for it."""
    data, known = case["data"], case["known"]
    with pm.Model() as model:
        theta = model.register_rv(prior_of(case["prior"], case["likelihood"]), "theta")
        if isinstance(data, dict):
            hits, misses = data["successes"], data["trials"] - data["successes"]
            pm.Potential("y", float(hits) * pt.log(theta) + float(misses) * pt.log1p(-theta))
        else:
            law, parameters = {
                "bernoulli": (pm.Bernoulli, [theta]),
                "exponential": (pm.Exponential, [theta]),
                "poisson": (pm.Poisson, [theta]),
                "normal": (pm.Normal, [theta, *known.values()]),
                "cauchy": (pm.Cauchy, [theta, *known.values()]),
                "uniform": (pm.Uniform, [0, theta]),
            }[case["likelihood"]]
            law("y", *parameters, observed=np.array(data))
    return model


@pytest.mark.parametrize(
    "case",
    sample(REFERENCE["estimation"], REFERENCE["estimation"][::3]),
    ids=lambda case: case["id"],
)
@pytest.mark.one_in(2)
def test_reference_case(case):
    if case["improper"]:
        with pytest.raises(bc.ImproperPosterior):
            bc.integrate(model_of(case))
        return
    posterior, expect = bc.integrate(model_of(case)), case["expect"]
    unit = expect["sd"] or expect["median"]
    # Numbers near 1e9 leave the model's own log density about seven digits.
    assert posterior.error < (1e-4 if "1e9" in case["id"] else 1e-8)
    error = posterior.error + 1e-15

    found = [posterior.mean(), posterior.sd(), *posterior.ppf(LEVELS)]
    expected = [
        np.inf if expect[k] is None else expect[k] for k in ("mean", "sd", "q025", "median", "q975")
    ]
    assert found == pytest.approx(expected, rel=1e-15, abs=error * unit)
    if expect["log_evidence"] is not None:
        assert posterior.log_evidence == pytest.approx(expect["log_evidence"], rel=1e-15, abs=error)

    note, close = expect.get("map_note", ""), max(1e-8, error) * unit
    if "not unique" in note or " and " in note:
        with pytest.raises(bc.NoUniqueMode):
            posterior.mode()
    else:
        mode = float(note.split()[-1]) if note else expect["map"]
        assert [posterior.mode(), posterior["theta"].mode()] == pytest.approx([mode] * 2, abs=close)
    if "modes" in expect:
        modes = sorted(mode["theta"] for mode in posterior.modes)
        assert modes == pytest.approx(expect["modes"], abs=close)


@pytest.mark.parametrize("case", REFERENCE["testing"], ids=lambda case: case["id"])
def test_two_hypotheses(case):
    with pm.Model() as model:
        pm.Normal("x", pm.Bernoulli("H", case["prior"]), case["sigma"], observed=case["x"])
    posterior, expect = bc.integrate(model), case["expect"]
    assert posterior.mean() == pytest.approx(expect["posterior_h1"], rel=1e-12, abs=0)
    log_odds = posterior.logpdf(1) - posterior.logpdf(0)
    assert log_odds == pytest.approx(expect["log_posterior_odds"], rel=1e-12)


def assert_summary(posterior, expect):
    """The published figures have twelve digits."""
    found = [posterior.mean(), posterior.sd(), posterior.mode(), *posterior.ppf(LEVELS)]
    expected = [expect["mean"], expect["sd"], expect["mode"], *expect["q025_q50_q975"]]
    assert found == pytest.approx(expected, rel=1e-11, abs=1e-8 * expect["sd"])
    if "log_evidence" in expect:
        assert posterior.log_evidence == pytest.approx(expect["log_evidence"], abs=1e-9)


def binomial(y, n, prior):
    return bc.integrate(models.binomial(y, trials=n, prior=prior))


@pytest.mark.sweep
def test_placenta_previa(published):
    case = published["bda3-placenta-beta"]
    for (m, s), row in zip(case["data"]["priors_m_s"], case["recomputed"]["rows"], strict=True):
        assert_summary(binomial(437, 980, pm.Beta.dist(m * s, (1 - m) * s)), row)


@pytest.mark.sweep
def test_published_binomials(published):
    mixture = pm.Mixture.dist([0.75, 0.25], [pm.Beta.dist(2, 8), pm.Beta.dist(8, 2)])
    assert_summary(binomial(15, 43, mixture), published["hoff-beta-mixture"]["recomputed"])
    assert_summary(
        binomial(2, 10, pm.Beta.dist(1, 1)), published["gronau-beta-binomial"]["recomputed"]
    )
    moma, expect = binomial(14, 100, pm.Beta.dist(4, 6)), published["bayesrules-moma"]["recomputed"]
    assert_summary(moma, expect)
    assert moma.cdf(0.2) == pytest.approx(expect["p_lt_02"], abs=1e-11)


def test_birth_rates(published):
    case = published["hoff-birth-rates"]
    data, expect = case["data"], case["recomputed"]
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("theta", 2, 1, shape=2) * data["n"], observed=data["sum_y"])
    posterior = bc.integrate(model)
    for i, group in enumerate([expect["group1"], expect["group2"]]):
        found = [posterior.mean()[i], posterior.sd()[i], posterior["theta"].mode()[i]]
        found += [*posterior.ppf(np.c_[LEVELS])[:, i]]
        expected = [group["mean"], group["sd"], group["mode"], *group["q025_q50_q975"]]
        assert found == pytest.approx(expected, abs=1e-6 * group["sd"])
    second_is_lower = posterior.cdf(posterior.points["theta"][:, :1])[:, 1]
    assert second_is_lower @ posterior.weights == pytest.approx(
        expect["p_theta1_gt_theta2"], abs=1e-6
    )


def test_newcomb(published):
    case = published["bda3-newcomb"]
    model = models.normal(case["data"]["y"], mu=pm.Flat.dist(), variance=models.reciprocal())
    posterior, expect = bc.integrate(model), case["recomputed"]
    mu, variance = posterior["mu"], posterior["variance"]
    assert [mu.sd(), *mu.interval()] == pytest.approx(
        [expect["mu_sd"], *expect["mu_interval95"]], abs=1e-6
    )
    expected = [expect["sigma2_mean"], *expect["sigma2_q025_q50_q975"]]
    assert [variance.mean(), *variance.ppf(LEVELS)] == pytest.approx(expected, abs=2e-5)


@pytest.mark.sweep
def test_midges(published):
    case = published["hoff-midge-conjugate"]
    with pm.Model() as model:
        sd = pt.sqrt(pm.InverseGamma("s2", 0.5, 0.005))
        pm.Normal("y", pm.Normal("mu", 1.9, sd), sd, observed=case["data"]["y"])
    posterior = bc.integrate(model)
    found = {
        "mu_sd": posterior["mu"].sd(),
        "mu_interval95": posterior["mu"].interval(),
        "s2_mean": posterior["s2"].mean(),
        "s2_marginal_mode": posterior["s2"].mode(),
        "s2_joint_mode": posterior.mode()["s2"],
        "log_evidence": posterior.log_evidence,
    }
    for name, value in found.items():
        assert value == pytest.approx(case["recomputed"][name], rel=1e-6), name


def test_rat_tumours_have_infinite_means(published):
    case = published["bda3-rat-tumours"]
    y, n = case["data"]["y"], case["data"]["n"]
    with pm.Model() as model:
        alpha, beta = pm.HalfFlat("alpha"), pm.HalfFlat("beta")
        pm.Potential("prior", -2.5 * pt.log(alpha + beta))
        pm.BetaBinomial("y", n=n, alpha=alpha, beta=beta, observed=y)
    posterior, expect = bc.integrate(model), case["recomputed"]
    assert posterior.error < 1e-6
    assert posterior.mean() == {"alpha": np.inf, "beta": np.inf}

    a, b = posterior.points["alpha"], posterior.points["beta"]
    for name, values in {"log_ratio": np.log(a / b), "log_sum": np.log(a + b)}.items():
        mean = values @ posterior.weights
        sd = np.sqrt((values - mean) ** 2 @ posterior.weights)
        assert [mean, sd] == pytest.approx([expect[f"{name}_mean"], expect[f"{name}_sd"]], rel=5e-6)
    last_rate = (a + y[-1]) / (a + b + n[-1]) @ posterior.weights
    assert last_rate == pytest.approx(expect["theta71_mean"], abs=1e-6)


def assert_moments(posterior, means, sds, within):
    assert posterior.error < within
    for found, expected in (posterior.mean(), means), (posterior.sd(), sds):
        assert abs((np.hstack([*found.values()]) - expected) / sds).max() < within


@pytest.mark.sweep
def test_eight_schools_with_their_effects_integrated_out(published):
    case = published["pdb-eight-schools"]
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        pm.Normal(
            "y", mu, pt.sqrt(tau**2 + np.square(case["data"]["sigma"])), observed=case["data"]["y"]
        )
    expect = case["recomputed"]
    assert_moments(bc.integrate(model), expect["mean"][-2:], expect["sd"][-2:], 1e-6)


@pytest.mark.parametrize(("name", "column"), [("model1", "x"), swept("model2", "z")])
def test_radiata_pine(published, name, column):
    case = published["radiata-pine"]
    x, expect = np.array(case["data"][column]), case["recomputed"][name]
    with pm.Model() as model:
        tau = pm.Gamma("tau", 3, 180000)
        a, b = pm.Normal("a", 3000, tau=0.06 * tau), pm.Normal("b", 185, tau=6 * tau)
        pm.Normal("y", a + b * (x - x.mean()), tau=tau, observed=case["data"]["y"])
    posterior = bc.integrate(model)
    precision = stats.gamma(expect["tau_shape_rate"][0], scale=1 / expect["tau_shape_rate"][1])
    means, sds = [precision.mean(), *expect["coef_mean"]], [precision.std(), *expect["coef_sd"]]
    assert_moments(posterior, means, sds, 1e-4)
    assert posterior.log_evidence == pytest.approx(expect["log_evidence"], abs=1e-5)


def kidiq(data):
    beta = pm.Flat("beta", shape=2)
    mean = beta[0] + beta[1] * np.array(data["mom_iq"])
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=data["kid_score"])


def mesquite(data):
    beta = pm.Flat("beta", shape=2)
    volume = np.prod([data["diam1"], data["diam2"], data["canopy_height"]], axis=0)
    mean = beta[0] + beta[1] * np.log(volume)
    pm.Normal("y", mean, pm.HalfFlat("sigma"), observed=np.log(data["weight"]))


def kilpisjarvi(data):
    alpha = pm.Normal("alpha", data["pmualpha"], data["psalpha"])
    beta = pm.Normal("beta", data["pmubeta"], data["psbeta"])
    pm.Normal("y", alpha + beta * np.array(data["x"]), pm.HalfFlat("sigma"), observed=data["y"])


@pytest.mark.parametrize(
    ("name", "build"),
    [
        swept("pdb-kidiq-momiq", kidiq),
        swept("pdb-mesquite-logvolume", mesquite),
        ("pdb-kilpisjarvi", kilpisjarvi),
    ],
)
def test_posteriordb_regression(published, name, build):
    with pm.Model() as model:
        build(published[name]["data"])
    expect = published[name]["recomputed"]
    assert_moments(bc.integrate(model), expect["mean"], expect["sd"], 1e-4)
