"""Conjugate, discrete and scalar blocks and leaves, against SciPy's densities and quadrature."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import integrate, special, stats
from sweeps import sample, swept

from bayescheck.inputs.errors import InputError
from bayescheck.validation import points
from bayescheck.validation.marginalised.structure import marginalise
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.factors import forward_draws

TRIALS, TUMOURS = np.array([20, 19, 18, 27, 46, 14]), np.array([0, 1, 2, 5, 9, 14])
HOURS, FAILURES = np.array([94.3, 15.7, 62.9, 5.24, 1.05]), np.array([5, 0, 5, 3, 4])
Y = np.array([-2.1, -1.4, 0.2, 1.9, 2.6, 3.0, -0.7])
A, B = np.array([1e-4, 0.7, 2.3, 4e5]), np.array([3.0, 0.02, 14.0, 1e6])


def without_priors(density, point):
    return density.logp(point) - density.log_prior(point)


def test_rat_tumours():
    with pm.Model() as model:
        p = pm.Beta("p", pm.HalfFlat("a"), pm.HalfFlat("b"), shape=6)
        pm.Binomial("y", TRIALS, p, observed=TUMOURS)
        pm.Deterministic("odds", p / (1 - p))
    density, point = marginalise(Density(model)), {"a": A, "b": B}
    expected = stats.betabinom(TRIALS, A[:, None], B[:, None]).logpmf(TUMOURS).sum(axis=1)
    assert density.method == "p integrated out by conjugacy"
    assert (abs(density.logp(point) - expected) < 4 * density.rounding(point)).all()
    assert density.rounding(point)[1:3].max() < 1e-11
    laws, shapes = density.conditionals(point), (2.3 + TUMOURS, 14 + TRIALS - TUMOURS)
    assert laws["p"].sd()[2] == pytest.approx(stats.beta(*shapes).std(), rel=1e-12)
    assert laws["odds"].sd()[2] == pytest.approx(stats.betaprime(*shapes).std(), rel=1e-8)
    assert laws["odds"].cdf(0.2)[2] == pytest.approx(stats.betaprime(*shapes).cdf(0.2), abs=1e-9)


@pytest.mark.sweep
def test_pumps_lose_their_rates_and_not_the_conjugate_hyperparameter():
    with pm.Model() as model:
        rate = pm.Gamma("rate", pm.Exponential("a", 1.5), pm.Gamma("b", 0.1, 2), shape=5)
        pm.Poisson("y", rate * HOURS, observed=FAILURES)
    law = stats.nbinom(A[:, None], B[:, None] / (B[:, None] + HOURS))
    found = without_priors(marginalise(Density(model)), {"a": A, "b": B})
    assert found == pytest.approx(law.logpmf(FAILURES).sum(axis=1), abs=1e-6)


@pytest.mark.sweep
def test_variances_leave_a_student_t():
    with pm.Model() as model:
        v = pm.InverseGamma("v", 2.5, 4, shape=7)
        pm.Normal("y", pm.Cauchy("m", 0, 3), pt.sqrt(v), observed=Y)
    expected = stats.t(5, 0.4, np.sqrt(4 / 2.5)).logpdf(Y).sum()
    assert without_priors(marginalise(Density(model)), {"m": [0.4]}) == pytest.approx(expected)


@pytest.mark.sweep
def test_a_collapsed_mixture_with_its_labels_free_or_given():
    with pm.Model() as model:
        z = pm.Categorical("z", pm.Dirichlet("w", [0.5, 2, 3]), shape=5)
        pm.Poisson("y", pm.Gamma("rate", 2.5, 0.7, shape=3)[z], observed=FAILURES)

    def by_hand(z):
        """By the chain rule, one observation at a time."""
        counts, sums, total = np.zeros(3), np.zeros(3), 0
        for k, y in zip(z, FAILURES, strict=True):
            total += np.log((counts[k] + [0.5, 2, 3][k]) / (5.5 + counts.sum()))
            total += stats.nbinom(2.5 + sums[k], 1 - 1 / (1.7 + counts[k])).logpmf(y)
            counts[k], sums[k] = counts[k] + 1, sums[k] + y
        return total

    labels = np.array([[0, 1, 2, 2, 0], [1, 1, 1, 1, 1]])
    free = marginalise(Density(model), ["w", "rate"])
    assert free.logp({"z": labels}) == pytest.approx([*map(by_hand, labels)], rel=1e-12)
    given = marginalise(Density(model, {"z": labels[0]})).with_data({"z": labels[1]})
    assert given.logp({}) == pytest.approx(by_hand(labels[1]), rel=1e-12)
    assert given.conditionals({})["w"].mean()[0] == pytest.approx(np.array([0.5, 7, 3]) / 10.5)


def truncated_far_out():
    return pm.Truncated("rate", pm.Gamma.dist(2, 3), upper=1e9, shape=5)


def nearly_gamma():
    pm.Potential("tilt", -1e-12 * (rate := pm.Gamma("rate", 2, 3, shape=5)) ** 2)
    return rate


def with_a_background():
    return pm.Gamma("rate", 2, 3, shape=5) + 1e-9


def coupled():
    pm.Potential("pull", -1e-6 * (rate := pm.Gamma("rate", 2, 3, shape=5))[0] * rate[1])
    return rate


@pytest.mark.parametrize(
    "rate",
    sample([truncated_far_out, nearly_gamma, with_a_background, coupled], [with_a_background]),
)
def test_a_near_miss_never_passes_for_conjugate(rate):
    with pm.Model() as model:
        pm.Poisson("y", rate() * HOURS, observed=FAILURES)
    assert "conjugacy" not in marginalise(Density(model)).method


def test_mixture_labels():
    with pm.Model() as model:
        z = pm.Categorical("z", pm.Dirichlet("w", [2.0, 3]), shape=7)
        pm.Normal("y", pm.Normal("m", 0, 3, shape=2)[z], pm.HalfNormal("s", 2), observed=Y)
    density = marginalise(Density(model), ["z"])
    point = {
        "w": np.tile([0.3, 0.7], (3000, 1)),
        "m": np.tile([-1, 2.0], (3000, 1)),
        "s": np.full(3000, 1.2),
    }
    joint = [0.3, 0.7] * stats.norm([-1, 2], 1.2).pdf(Y[:, None])
    assert without_priors(density, point) == pytest.approx(np.log(joint.sum(axis=1)).sum())
    second = joint[:, 1] / joint.sum(axis=1)
    assert density.conditionals(point)["z"].mean()[0] == pytest.approx(second)
    drawn = density.completed(point, np.random.default_rng(0))["z"].sum(axis=0)
    assert (
        min(stats.binomtest(k, 3000, p).pvalue for k, p in zip(drawn, second, strict=True)) > 1e-4
    )


def test_unbounded_counts_are_summed_to_their_tails():
    with pm.Model() as model:
        n = pm.Poisson("n", pm.HalfFlat("rate"), shape=5, initval=np.full(5, 9))
        pm.Binomial("y", n, pm.Beta("p", 2, 3), observed=FAILURES)
    density = marginalise(Density(model))
    point = {"rate": np.array([0.01, 7, 900, 1e6]), "p": np.array([0.5, 0.4, 0.004, 3e-6])}
    thinned = stats.poisson((point["rate"] * point["p"])[:3, None]).logpmf(FAILURES).sum(axis=1)
    assert without_priors(density, point)[:3] == pytest.approx(thinned, abs=1e-10)
    assert density.conditionals(point)["n"].mean()[1] == pytest.approx(FAILURES + 7 * 0.6)
    assert density.rounding(point)[3] == np.inf  # too many values to sum


@pytest.mark.sweep
def test_a_second_hump_of_counts_is_not_missed():
    with pm.Model() as model:
        n = pm.Mixture("n", [0.6, 0.4], pm.Poisson.dist([2, 700]))
        pm.Cauchy("y", n, 5000, observed=300.0)
    values = np.arange(2000)
    prior = stats.poisson([2, 700]).pmf(values[:, None]) @ [0.6, 0.4]
    expected = np.log(prior @ stats.cauchy(values, 5000).pdf(300))
    assert marginalise(Density(model)).logp({}) == pytest.approx(expected, abs=1e-11)


def chained(z):
    pm.Potential("agreement", 1e-6 * pt.eq(z[1:], z[:-1]))


def not_all_zero(z):
    pm.Potential("some", pt.switch(z.sum() > 0, 0, -np.inf))


def all_but_one(z):
    pm.Potential("count", pt.switch(pt.eq(z.sum(), 59), -1.0, 0))


@pytest.mark.parametrize("tie", [chained, swept(not_all_zero), swept(all_but_one)])
def test_labels_that_depend_on_each_other_are_refused(tie):
    with pm.Model() as model:
        tie(z := pm.Bernoulli("z", 0.6, shape=60))
        pm.Normal("y", z, 1.5, observed=np.resize(Y, 60))
    with pytest.raises(InputError, match="z cannot be integrated out"):
        marginalise(Density(model), ["z"])


def probit(m, t):
    u = pm.Normal("u", m, t, shape=6)
    pm.Binomial("y", TRIALS, pm.math.invprobit(u), observed=TUMOURS)


def probit_not_centred(m, t):
    u = pm.Deterministic("u", m + t * pm.Normal("z", shape=6))
    group = np.repeat(np.arange(6), TRIALS)
    outcomes = np.concatenate([np.arange(n) < y for n, y in zip(TRIALS, TUMOURS, strict=True)])
    pm.Bernoulli("y", pm.math.invprobit(u[group]), observed=outcomes)
    pm.Potential("orders", pt.constant(np.log(special.comb(TRIALS, TUMOURS)).sum()))


@pytest.mark.parametrize("write", [swept(probit), probit_not_centred])
def test_a_probit_glmm(write):
    with pm.Model() as model:
        write(pm.Normal("m", 0, 2), pm.HalfNormal("t", 1.5))
    density, point = (
        marginalise(Density(model)),
        {"m": np.array([-0.8, 1]), "t": np.array([0.6, 4])},
    )
    logp, law = without_priors(density, point), density.conditionals(point)["u"]
    for row, (m, t) in enumerate(zip(*point.values(), strict=True)):

        def joint(u, m=m, t=t):
            likelihood = special.ndtr(u) ** TUMOURS * special.ndtr(-u) ** (TRIALS - TUMOURS)
            return (
                likelihood * special.comb(TRIALS, TUMOURS) * np.exp(-(((u - m) / t) ** 2) / 2) / t
            )

        def integral(f, upper=50):
            return integrate.quad_vec(f, -50, upper, epsrel=1e-13, points=[-2, -1, 0])[0]

        mass = integral(joint)
        assert abs(logp[row] - np.log(mass / np.sqrt(2 * np.pi)).sum()) < density.error
        assert law.mean()[row] == pytest.approx(integral(lambda u: u * joint(u)) / mass, abs=1e-8)
        assert law.cdf(-0.9)[row] == pytest.approx(integral(joint, -0.9) / mass, abs=1e-7)
        assert law.logpdf(-0.9)[row] == pytest.approx(np.log(joint(-0.9) / mass), abs=1e-6)
    assert law.cdf(law.ppf(0.03)) == pytest.approx(0.03, abs=1e-9)
    many = points.take(point, [0, 1] * 100)
    drawn = density.completed(many, np.random.default_rng(0))
    u = drawn["u"] if "u" in drawn else many["m"][:, None] + many["t"][:, None] * drawn["z"]
    assert stats.kstest(law.cdf(u.reshape(100, 2, 6)).ravel(), "uniform").pvalue > 1e-3


@pytest.mark.sweep
def test_heavy_tailed_effects_on_a_half_line():
    with pm.Model() as model:
        pm.Normal("y", 0, pm.HalfCauchy("s", pm.HalfFlat("t"), shape=7), observed=Y)
    density = marginalise(Density(model), ["s"])
    for t in (1e-3, 0.8, 50):
        half = (Y / t) ** 2 / 2  # the horseshoe's density, from Carvalho, Polson and Scott (2010)
        expected = np.log(special.hyperu(1, 1, half) / t / np.sqrt(2 * np.pi**3)).sum()
        assert density.logp({"t": [t]}) == pytest.approx(expected, abs=1e-7)


@pytest.mark.sweep
def test_moments_that_lie_far_from_the_peak_keep_their_digits():
    """On the log scale a wide effect's square has its mass several widths away."""
    with pm.Model() as model:
        rate = pm.LogNormal("rate", 0.4, pm.HalfFlat("t"), shape=7)
        pm.Cauchy("y", pt.log(rate), 4, observed=Y)
    density, t = marginalise(Density(model), ["rate"]), np.geomspace(0.05, 2.5, 12)
    z = np.linspace(-12, 20, 6401)[:, None, None]
    x = np.exp(0.4 + t[:, None] * z)
    weights = special.softmax(stats.cauchy.logpdf(Y, np.log(x), 4) - z**2 / 2, axis=0)
    mean = np.sum(weights * x, axis=0)
    sd = np.sqrt(np.sum(weights * (x - mean) ** 2, axis=0))
    law = density.conditionals({"t": t})["rate"]
    assert (abs(np.array([law.mean() - mean, law.sd() - sd])) < density.error * sd).all()


@pytest.mark.sweep
def test_equal_rows_are_not_merged_when_their_places_matter():
    group, y = np.repeat(np.arange(3), 20), np.arange(60) % 3 == 0

    def density(trend):
        with pm.Model() as model:
            u = pm.Normal("u", 0, pm.HalfNormal("t", 2), shape=3)
            pm.Bernoulli("y", logit_p=u[group] + 0.03 * trend, observed=y)
        return marginalise(Density(model), ["u"]).logp({"t": [0.8]})

    assert density(pt.arange(60)) == pytest.approx(density(np.arange(60.0)), abs=1e-10)


@pytest.mark.sweep
def test_bounds_follow_a_given_variable():
    with pm.Model() as model:
        pm.Normal("y", pm.Binomial("k", pm.Poisson("n", 4), 0.3), 1.5, observed=2.6)
    density = marginalise(Density(model, {"n": 2})).with_data({"n": 9})
    mass = stats.binom(9, 0.3).pmf(np.arange(10)) @ stats.norm(np.arange(10), 1.5).pdf(2.6)
    assert density.logp({}) == pytest.approx(np.log(mass) + stats.poisson(4).logpmf(9))


def two_peaks():
    pm.Normal("y", pm.Normal("u", 0.1, 2, shape=7) ** 2, 0.01, observed=abs(Y))


def hidden_spike():
    pm.Normal("y", pm.NormalMixture("u", [0.5, 0.5], [-1, 3], [2, 1e-4], shape=7), 1.5, observed=Y)


def kinked():
    pm.Normal("y", pm.Laplace("u", 0.1, 2, shape=7), 1.5, observed=Y)


@pytest.mark.parametrize(
    ("write", "reason"),
    [(two_peaks, "peaks"), swept(kinked, "kink"), swept(hidden_spike, "mixture")],
)
def test_an_element_that_quadrature_could_misjudge_is_refused(write, reason):
    with pm.Model() as model:
        write()
    with pytest.raises(InputError, match=reason):
        marginalise(Density(model), ["u"])


def test_a_predictive_drops_out_and_keeps_its_law():
    with pm.Model() as model:
        m, s = pm.Normal("m", 0, 3), pm.HalfNormal("s", 2)
        pm.Normal("y", m, s, observed=Y)
        pm.Normal("next", m, s)
        pm.Poisson("count", s)
    density, point = marginalise(Density(model)), {"s": np.full(1000, 1.5)}
    assert density.removed == ("m", "next", "count")
    variance = 1 / (1 / 9 + 7 / 1.5**2)
    predictive = stats.norm(variance * Y.sum() / 1.5**2, np.sqrt(variance + 1.5**2))
    laws = density.conditionals(point)
    assert laws["next"].cdf(2) == pytest.approx(predictive.cdf(2))
    assert laws["count"].cdf(2) == pytest.approx(stats.poisson(1.5).cdf(2))
    drawn = density.completed(point, np.random.default_rng(0))
    assert stats.kstest(drawn["next"], predictive.cdf).pvalue > 1e-3


@pytest.mark.sweep
def test_a_leaf_whose_parameter_can_be_invalid_still_bounds_its_parent():
    with pm.Model() as model:
        pm.Cauchy("y", m := pm.Cauchy("m", 1, 3), 2, observed=Y)
        pm.Poisson("count", m)
    assert marginalise(Density(model), ["count"]).logp({"m": [-1.0]}) == -np.inf


def test_leaves_drawn_at_once_follow_their_own_rows():
    with pm.Model() as model:
        rate = pm.Normal("rate", 2, 3)
        pm.Poisson("counts", rate * np.array([1, 10]), shape=(3, 2))
        pm.Categorical("label", pt.stack([1, rate]) / (1 + rate), shape=2)
        pm.Exponential("apart", 4)
    density, rng = Density(model), np.random.default_rng(0)
    point = points.take(density.start, [0] * 4000) | {"rate": np.tile([0.5, 3], 2000)}
    means = {
        "counts": [[[0.5, 5]] * 3, [[3, 30]] * 3],
        "label": [[1 / 3] * 2, [3 / 4] * 2],
        "apart": [0.25, 0.25],
    }
    for name, mean in means.items():
        drawn = forward_draws(density, name)(point, rng).reshape(2000, *np.shape(mean))
        assert (abs(drawn.mean(axis=0) - mean) < 4.5 * stats.sem(drawn)).all()
    point = points.take(point, [0, 1]) | {"rate": np.array([-1.0, 2])}
    invalid = np.isnan(forward_draws(density, "counts")(point, rng))
    assert invalid[0].all()
    assert not invalid[1].any()
