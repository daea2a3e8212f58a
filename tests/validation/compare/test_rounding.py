"""A refutation must matter: formulas in floating point, and `tolerance=`."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import strategies as st
from scipy import special, stats
from specimens import coin, gaussian, gaussian_factors, regression
from sweeps import given_a_sample, swept

import bayescheck as bc


def check(model, claim=None, **more):
    return bc.check(model, claim, **{"witnesses": ["density"]} | more)


def standard_normal():
    with pm.Model() as model:
        pm.Normal("x", 1.5, 0.5)
    return model


@given_a_sample(st.integers(0, 10**6), st.sampled_from([(1, 0), (0, 1)]))
def test_the_line_between_rounding_and_a_slip_is_near_1e_7(seed, direction):
    for size, verdict in [(2e-8, "agrees"), (5e-7, "disagrees")]:
        claim = stats.norm(*np.array([1.5, 0.5]) + 0.5 * size * np.array(direction))
        assert check(standard_normal(), claim, seed=seed).verdict == verdict


@pytest.mark.parametrize(("end", "verdict"), [(5, "disagrees"), (6.5, "agrees")])
def test_a_truncation_counts_only_if_it_moves_something(end, verdict):
    claim = stats.truncnorm(-end, end, 1.5, 0.5)
    assert (1 - claim.std() / 0.5 > 1e-7) == (verdict == "disagrees")
    assert check(standard_normal(), claim).verdict == verdict


def test_a_heavy_tail_counts_although_its_density_is_low():
    with pm.Model() as model:
        pm.Cauchy("x", 0, 1)
    cut = bc.unnormalised(lambda x: np.where(abs(x) < 1e5, -np.log1p(x**2), -np.inf))
    assert check(model, cut).verdict == "disagrees"


@pytest.mark.parametrize("witness", ["density", "quadrature"])
def test_the_bioassay_likelihood_as_printed(witness):
    x, y = np.array([-0.86, -0.3, -0.05, 0.73]), np.array([0, 1, 3, 5])  # Racine et al. (1986)
    with pm.Model() as model:
        p = pm.math.invlogit(pm.Normal("a", 0, 10) + pm.Normal("b", 0, 10) * x)
        pm.Binomial("y", 5, p, observed=y)

    def printed(a, b, variance=100):
        p = special.expit(a + b * x)
        return np.sum(y * np.log(p) + (5 - y) * np.log(1 - p)) - (a**2 + b**2) / 2 / variance

    slip = bc.unnormalised(lambda a, b: printed(a, b, 100.1))
    assert check(model, bc.unnormalised(printed), witnesses=[witness]).verdict == "agrees"
    assert check(model, slip, witnesses=[witness]).verdict == "disagrees"


@pytest.mark.parametrize(("start", "verdict"), [(3, "inconclusive"), (9, "agrees")])
def test_nan_convicts_nothing_and_is_excused_only_where_there_is_no_mass(start, verdict):
    claim = bc.unnormalised(lambda x: -2 * (x - 1.5) ** 2 + 0 * np.sqrt(1.5 + start / 2 - x))
    report = bc.check(standard_normal(), claim, witnesses=["density", "quadrature"])
    assert report.verdict == verdict


def test_a_formula_that_loses_its_digits_in_the_bulk_is_not_convicted():
    with pm.Model() as model:
        pm.Censored("y", pm.Normal.dist(pm.Normal("mu", 0, 0.2), 1), None, 7.2, observed=[7.2])

    def claim(tail):
        return bc.unnormalised(lambda mu: -12.5 * mu**2 + np.log(tail(7.2 - mu)))

    report = check(model, claim(lambda z: 1 - stats.norm.cdf(z)))
    assert report.verdict == "inconclusive"
    assert "the formula's own rounding" in report.reason
    assert check(model, claim(stats.norm.sf)).verdict == "agrees"
    assert check(model, claim(lambda z: stats.norm.sf(z * 1.0001))).verdict == "disagrees"


def raw_sums(centre, sd, n, slip=0.0):
    y = np.random.default_rng(0).normal(centre, sd, n)
    with pm.Model() as model:
        v = pm.InverseGamma("v", 2.5, sd**2)
        pm.Normal("y", pm.Normal("mu", centre, (v / 1.5) ** 0.5), v**0.5, observed=y)
    kappa, mean = 1.5 + n, (1.5 * centre + y.sum()) / (1.5 + n)
    scale = sd**2 + (y @ y + 1.5 * centre**2 - kappa * mean**2) / 2
    variance = stats.invgamma(2.5 + n / 2, scale=scale * (1 + slip))
    return model, {"v": variance, "mu": lambda v: stats.norm(mean, np.sqrt(v / kappa))}


def test_raw_sums_of_squares():
    assert check(*raw_sums(1013, 1, 1000)).verdict == "agrees"
    assert check(*raw_sums(1013, 1, 1000, slip=1e-6)).verdict == "disagrees"
    report = check(*raw_sums(1e6, 1, 100))
    assert report.verdict == "inconclusive"
    assert "raw sums of squares" in report.reason
    assert check(*raw_sums(1e6, 1, 100, slip=0.1)).verdict == "disagrees"


def test_float32_data():
    y = np.random.default_rng(0).normal(300, 2, 50).astype("float32")
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), 2, observed=y)
    report = bc.check(model, stats.norm(y.mean(), 2 / 50**0.5), witnesses=["density", "quadrature"])
    assert report.verdict == "inconclusive"
    assert "float32" in report.reason
    assert check(model, stats.norm(y.mean(dtype=float), 2 / 50**0.5)).verdict == "agrees"
    assert check(model, stats.norm(y.mean(), 2 / 49**0.5)).verdict == "disagrees"


def test_an_indicator_whose_probability_rounds_to_one():
    with pm.Model() as model:
        pm.Normal("b", 0, pm.math.switch(pm.Bernoulli("g", 0.3, shape=4), 2, 0.1))

    def conditional(b, prior=0.3):
        slab, spike = prior * stats.norm.pdf(b, 0, 2), (1 - prior) * stats.norm.pdf(b, 0, 0.1)
        return stats.bernoulli(slab / (slab + spike))

    assert bc.check_conditional(model, "g", conditional, cases=8)
    slip = bc.check_conditional(model, "g", lambda b: conditional(b, 0.31), cases=8)
    assert slip.verdict == "disagrees"


def test_a_case_at_which_scipy_refuses_a_covariance_is_replaced():
    with pm.Model() as model:
        pm.Normal("b", 0, pm.LogNormal("s", [-4, 4], 3))
    result = bc.check_conditional(
        model, "b", lambda s: stats.multivariate_normal([0, 0], np.diag(s**2)), cases=12
    )
    assert (result.verdict, len(result.trials)) == ("agrees", 12)
    assert "were replaced" in str(result)


def rounded_regression(size):
    model, mean, covariance = regression(20)
    mean[7] += size * covariance[7, 7] ** 0.5
    return model, {"claim": stats.multivariate_normal(mean, covariance)}


def correlation(size):
    with pm.Model() as model:
        pm.Normal("x", shape=2)
    return model, {"claim": stats.multivariate_normal([0, 0], [[1, size], [size, 1]])}


def conditional_sd(size):
    claim = gaussian_factors() | {"mu": lambda s2: stats.norm(2, (1 + size) * np.sqrt(s2 / 6))}
    return gaussian(), {"claim": claim}


SD_OF_MU = (13 / 24) ** 0.5
OFF_BY = {
    "mean": lambda size: (standard_normal(), {"claim": stats.norm(1.5 + size / 2, 0.5)}),
    "function": lambda size: (
        standard_normal(),
        {"claim": lambda x: stats.norm.logpdf(x, 1.5, (1 + size) / 2)},
    ),
    "one of twenty": rounded_regression,
    "correlation": correlation,
    "conditional sd": conditional_sd,
    "claimed mean": lambda size: (gaussian(), {"mean": {"mu": 2 + size * SD_OF_MU}}),
    "marginal": lambda size: (
        gaussian(),
        {"marginals": {"mu": stats.t(10, 2 + size * SD_OF_MU, (13 / 30) ** 0.5)}},
    ),
    "mode": lambda size: (standard_normal(), {"mode": 1.5 + size / 2}),
    "evidence": lambda size: (standard_normal(), {"log_evidence": size}),
}


@pytest.mark.parametrize("tolerance", [1e-3, swept(0.1)])
@pytest.mark.parametrize("name", OFF_BY)
@pytest.mark.one_in(3)
def test_a_tolerance_bounds_the_error_in_sds(name, tolerance):
    for share, verdict in [(0.7, "agrees"), (1.4, "disagrees")]:
        model, claims = OFF_BY[name](share * tolerance)
        witnesses = ["density", "quadrature", "map"]
        report = bc.check(model, **claims, tolerance=tolerance, witnesses=witnesses)
        assert report.verdict == verdict
    assert f"to within {tolerance:g}" in check(coin(), mean=0.75, tolerance=tolerance).reason


def test_a_gaussian_approximation_passes_only_as_one():
    model, exact = coin(300.0, 200.0), stats.beta(302, 201)
    claim = stats.norm(exact.mean(), exact.std())
    assert bc.check(model, claim, tolerance=0.05).verdict == "agrees"
    assert bc.check(model, claim).verdict == "disagrees"


@pytest.mark.parametrize("tolerance", [0, -1, np.nan, "tight", [1, 2]])
def test_a_bad_tolerance_is_refused(tolerance):
    with pytest.raises(bc.InputError, match="tolerance"):
        bc.check(coin(), stats.beta(9, 3), tolerance=tolerance)


def test_quadrature_convicts_no_formula_for_its_rounding():
    y = np.random.default_rng(0).normal(1e4, 2, 400)
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), 2, observed=y)
    for formula, convicted in [
        (lambda mu: np.log(np.prod(stats.norm.pdf(y, mu, 2))), False),
        (lambda mu: -(y @ y - 2 * mu * y.sum() + 400 * mu**2) / 8, False),
        (lambda mu: -(y @ y - 2 * mu * y.sum() + 400 * mu**2) / 7, True),
    ]:
        report = check(model, bc.unnormalised(formula), witnesses=["quadrature"])
        assert (report.verdict == "disagrees") == convicted


def test_counts_held_as_float32():
    y = np.random.default_rng(0).poisson(40, 200).astype("float32")
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("lam", 2, 2), observed=y)
    assert check(model, stats.gamma(2 + y.sum(), scale=1 / 202), witnesses=["quadrature"])
    assert "float32" in check(model, mean=(2 + y.sum()) / 202).reason
    assert check(model, mean=(3 + y.sum()) / 202).verdict == "disagrees"


def test_a_formula_cut_off_in_a_corner_is_caught():
    with pm.Model() as model:
        pm.Normal("x", shape=6)
    cut = bc.unnormalised(lambda x: np.log(not (x[1] > 2 and x[4] < -2)) - x @ x / 2)
    assert {check(model, cut, seed=seed).verdict for seed in range(3)} == {"disagrees"}


def test_a_conditional_is_not_tried_at_a_start_that_a_vague_prior_fell_back_on():
    with pm.Model() as model:
        pm.Normal("x", 0, 1 / abs(pm.Flat("b")))
    assert bc.check_conditional(model, "x", lambda b: stats.norm(0, 1 / abs(b)), cases=9)


@pytest.mark.parametrize("jump", [1e-3, 0.1, 0.6])
def test_a_jump_in_a_tail_is_a_slip_and_not_rounding(jump):
    claim = bc.unnormalised(lambda x: -2 * (x - 1.5) ** 2 + jump * (x > 2.8))
    assert {check(standard_normal(), claim, seed=s).verdict for s in range(8)} == {"disagrees"}


@pytest.mark.parametrize(("slip", "agrees"), [(0, True), (2e-5, False), (5e-5, False)])
def test_a_smooth_difference_within_the_bound_on_rounding_is_not_confirmed(slip, agrees):
    y = 1e6 + np.random.default_rng(0).normal(0, 0.01, 30)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 1e6, 3), 0.01, observed=y)
    variance = 1 / (1 / 9 + 30 / 1e-4)
    mean = 1e6 + variance * np.sum(y - 1e6) / 1e-4
    assert bool(check(model, stats.norm(mean + slip * variance**0.5, variance**0.5))) is agrees
