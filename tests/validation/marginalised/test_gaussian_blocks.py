"""Each Gaussian block against the covariance of its data, written out by hand."""

import mpmath
import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
import pytest
from scipy import stats
from sweeps import sample, swept

from bayescheck.inputs.errors import ImproperPosterior, InputError
from bayescheck.validation.marginalised.structure import marginalise
from bayescheck.validation.model import store, template
from bayescheck.validation.model.density import Density
from bayescheck.validation.reference.routes import integrate_density

EFFECTS = np.array([28, 8, -3, 7, -1, 1, 18, 12.0])
ERRORS = np.array([15, 10, 16, 11, 9, 11, 10, 18.0])
N = 60
RNG = np.random.default_rng(3)
X, GROUP = np.sort(RNG.uniform(0, 6, N)), RNG.integers(6, size=N)
Y = 1 + np.sin(X) + 0.4 * RNG.normal(size=N)
SAME, STEPS = np.equal.outer(GROUP, GROUP), np.arange(N)


def schools(centred):
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=8)
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
        pm.Normal("y", theta, ERRORS, observed=EFFECTS)
    return model


def test_a_model_comes_back_after_its_graphs_have_left_the_cache(monkeypatch):
    first = marginalise(Density(schools(centred=True)))
    monkeypatch.setattr(template, "_first_seen", lambda new: new)
    monkeypatch.setattr(store, "load", lambda key: None)
    again = marginalise(Density(schools(centred=True)))
    assert again.logp(again.start) == first.logp(first.start)


@pytest.mark.parametrize("centred", [True, swept(False)])
def test_eight_schools(centred):
    density = marginalise(Density(schools(centred)))
    integral = integrate_density(density)
    laws = density.conditionals(integral.points)
    assert density.method.endswith("integrated out as a Gaussian block")
    assert integral.log_evidence == pytest.approx(-31.31134735, abs=1e-8)
    assert integral.weights @ laws["mu"].mean() == pytest.approx(4.39682071, abs=1e-8)


@pytest.mark.parametrize("centred", [True, swept(False)])
def test_a_scale_near_zero_or_infinity_costs_no_digits(centred):
    density, tau = marginalise(Density(schools(centred))), np.geomspace(1e-26, 1e26, 27)

    @mpmath.workdps(120)
    def by_hand(t):
        covariance = mpmath.diag([mpmath.mpf(t) ** 2 + s**2 for s in ERRORS]) + 25 * mpmath.ones(8)
        y = mpmath.matrix(EFFECTS)
        square = (y.T * mpmath.lu_solve(covariance, y))[0]
        return float(-(square + mpmath.log(mpmath.det(2 * mpmath.pi * covariance))) / 2)

    error = density.logp({"tau": tau}) - stats.halfcauchy(0, 5).logpdf(tau) - [*map(by_hand, tau)]
    assert abs(error).max() < 1e-11
    assert (abs(error) <= 4 * density.rounding({"tau": tau})).all()
    assert density.rounding({"tau": tau}).max() < 1e-10


# Each gives the mean of Y, given a scale t, and the covariance of that mean.


def by_index(t):
    a = pm.Normal("a", pm.Normal("m", 0, 3), t, shape=6)
    return a[GROUP] + pm.Normal("b", 0, 2) * X


def scaled_after_indexing(t):
    return pm.Normal("m", 0, 3) + t * pm.Normal("z", shape=6)[GROUP] + X * pm.Normal("b", 0, 2)


def by_matrix(t):
    design = pm.Data("design", np.column_stack([np.ones(N), X]))
    return design @ pm.Normal("b", 0, [3, 2]) + np.eye(6)[GROUP] @ pm.Normal("a", 0, t, shape=6)


def many_scalars(t):
    m = pm.Normal("m", 0, 3)
    a = pt.stack([pm.Normal(f"a{j}", m, tau=t**-2) for j in range(6)])
    return a[GROUP] + pm.Normal("b", 0, 2) * X


def with_dims(t):
    pm.modelcontext(None).add_coord("group", list("abcdef"))
    a = pmd.Normal("m", 0, 3) + pmd.as_xtensor(t, dims=()) * pmd.Normal("z", dims="group")
    return a.values[GROUP] + pm.Normal("b", 0, 2) * X


def walk(t):
    return pm.GaussianRandomWalk("x", sigma=t, init_dist=pm.Normal.dist(0, t), shape=N)


def summed_steps(t):
    return pt.cumsum(t * pm.Normal("z", shape=N))


def autoregression(t):
    return pm.AR("x", [0.6], t, init_dist=pm.Normal.dist(0, t / 0.8), shape=N)


KERNEL = np.exp(-abs(X[:, None] - X) / 1.5)


def process(t):
    return pm.MvNormal("f", np.zeros(N), t**2 * KERNEL)


def whitened_process(t):
    return pt.linalg.cholesky(t**2 * KERNEL) @ pm.Normal("z", shape=N)


def by_precision(t):
    return pm.MvNormal("f", np.zeros(N), tau=np.linalg.inv(KERNEL) / t**2)


def zero_sum(t):
    return pm.ZeroSumNormal("a", t, shape=6)[GROUP]


def hinge(t):
    """Which rows read b depends on t, so no one point shows the pattern."""
    return pm.Normal("a", 0, 2, shape=6)[GROUP] + pm.Normal("b", 0, 2) * pt.maximum(t - 5 - X, 0)


COVARIANCES = {
    **dict.fromkeys(
        [by_index, scaled_after_indexing, by_matrix, many_scalars, with_dims],
        lambda t: 9 + 4 * np.outer(X, X) + t**2 * SAME,
    ),
    **dict.fromkeys([walk, summed_steps], lambda t: t**2 * (1 + np.minimum.outer(STEPS, STEPS))),
    autoregression: lambda t: t**2 / 0.64 * 0.6 ** abs(STEPS[:, None] - STEPS),
    **dict.fromkeys([process, whitened_process, by_precision], lambda t: t**2 * KERNEL),
    zero_sum: lambda t: t**2 * (SAME - 1 / 6),
    hinge: lambda t: 4 * SAME + 4 * np.outer(*[np.maximum(t - 5 - X, 0)] * 2),
}
POINT = {"t": np.array([1e-4, 0.3, 1.7, 9.0]), "s": np.array([0.5, 0.05, 2.0, 0.4])}


def observed(mean):
    with pm.Model() as model:
        f = pm.Deterministic("mean", mean(pm.HalfNormal("t", 1.5)))
        pm.Deterministic("growth", pt.exp(-f))
        pm.Deterministic("bowl", f**2)
        pm.Normal("y", f, pm.HalfNormal("s", 1.5), observed=Y)
    return model


@pytest.mark.parametrize("mean", sample(COVARIANCES, [scaled_after_indexing, summed_steps]))
def test_however_it_is_written(mean):
    density = marginalise(Density(observed(mean)))
    assert [*density.shapes] == ["t", "s"]
    logp, laws = density.logp(POINT), density.conditionals(POINT)
    for row, (t, s) in enumerate(zip(*POINT.values(), strict=True)):
        prior = COVARIANCES[mean](t)
        total = prior + s**2 * np.eye(N)
        expected = stats.multivariate_normal(cov=total).logpdf(Y)
        expected += stats.halfnorm(0, 1.5).logpdf([t, s]).sum()
        assert logp[row] == pytest.approx(expected, rel=1e-9)
        gain = np.linalg.solve(total, prior)
        centre, sd = Y @ gain, s * np.sqrt(np.diag(gain))
        assert laws["mean"].mean()[row] == pytest.approx(centre, abs=1e-8)
        assert laws["mean"].sd()[row] == pytest.approx(sd, rel=1e-7)
        growth, at = stats.lognorm(sd, scale=np.exp(-centre)), np.exp(0.7 * sd - centre)
        assert laws["growth"].mean()[row] == pytest.approx(growth.mean(), rel=1e-8)
        assert laws["growth"].sd()[row] == pytest.approx(growth.std(), rel=1e-6)
        assert laws["growth"].ppf(0.2)[row] == pytest.approx(growth.ppf(0.2), rel=1e-8)
        assert laws["growth"].cdf(at)[row] == pytest.approx(growth.cdf(at), abs=1e-7)
        assert laws["growth"].logpdf(at)[row] == pytest.approx(growth.logpdf(at), abs=1e-6)
    assert "bowl" not in laws


@pytest.mark.parametrize("mean", [scaled_after_indexing, swept(summed_steps), swept(zero_sum)])
def test_draws_are_joint(mean):
    whole = Density(observed(mean))
    point = {"t": np.full(4000, 0.7), "s": np.full(4000, 0.5)}
    drawn = marginalise(whole).completed(point, np.random.default_rng(0))
    (f,) = whole.evaluator([whole.deterministics["mean"]])(drawn)
    prior, contrast = COVARIANCES[mean](0.7), np.cos(STEPS)
    gain = np.linalg.solve(prior + 0.25 * np.eye(N), prior)
    law = stats.norm(Y @ gain @ contrast, np.sqrt(0.25 * contrast @ gain @ contrast))
    assert stats.kstest(f @ contrast, law.cdf).pvalue > 1e-3


def flat_regression(design):
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Flat("b", shape=2), pm.HalfFlat("s"), observed=Y)
    return Density(model)


def test_flat_coefficients_and_other_data():
    design, s = np.column_stack([np.ones(N), 2000 + X]), np.array([0.3, 2.0])
    density = marginalise(flat_regression(design))
    for y, fitted in [(Y, density), (3 * X**2, density.with_data({"y": 3 * X**2}))]:
        b, (square,), _, singular = np.linalg.lstsq(design, y)
        expected = (
            -(N - 2) * np.log(2 * np.pi * s**2) / 2 - np.log(singular).sum() - square / 2 / s**2
        )
        assert fitted.logp({"s": s}) == pytest.approx(expected, rel=1e-10)
        assert fitted.conditionals({"s": s})["b"].mean()[1] == pytest.approx(b, rel=1e-9)
    assert density.size < 100  # the rows are not read again


def test_collinear_columns_under_a_flat_prior_are_improper():
    with pytest.raises(ImproperPosterior, match="do not determine b"):
        marginalise(flat_regression(np.column_stack([X, 0.3 * X])))


def nearly_gaussian_prior():
    return pm.StudentT("b", 1e9, mu=0, sigma=2) * X


def nearly_linear_link():
    b = pm.Normal("b", 0, 2)
    return (b + 1e-15 * b**3) * X


def far_wall():
    pm.Potential("wall", pt.switch((b := pm.Normal("b", 0, 2)) > 1e12, -np.inf, 0))
    return b * X


def ordered():
    b = pm.Normal("b", 0, 2, shape=2, transform=pm.distributions.transforms.ordered, initval=[0, 1])
    return b[0] + b[1] * X


@pytest.mark.parametrize(
    "mean",
    sample(
        [nearly_gaussian_prior, nearly_linear_link, far_wall, ordered],
        [nearly_gaussian_prior, nearly_linear_link],
    ),
)
def test_a_near_miss_never_passes_for_gaussian(mean):
    with pm.Model() as model:
        pm.Normal("y", mean(), pm.HalfNormal("s", 1.5), observed=Y)
    assert not marginalise(Density(model)).removed


@pytest.mark.sweep
def test_a_product_of_two_is_gaussian_in_either_but_not_in_both():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 1, 2) * pm.Normal("b", 0, 2, shape=6)[GROUP], 2, observed=Y)
    whole = Density(model)
    assert marginalise(whole).removed == ("b",)
    assert marginalise(whole, ["a"]).removed == ("a",)
    with pytest.raises(InputError, match="a cannot be integrated out together with b"):
        marginalise(whole, ["a", "b"])
    with pytest.raises(InputError, match="'c' is not a free variable; there are a, b"):
        marginalise(whole, ["c"])


@pytest.mark.sweep
def test_the_limit_on_dimensions_is_on_what_remains():
    y = np.random.default_rng(0).normal(size=5000)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0, pm.HalfNormal("t", 2), shape=5000), 0.5, observed=y)
    expected = stats.norm(0, 1.3).logpdf(y).sum() + stats.halfnorm(0, 2).logpdf(1.2)
    assert marginalise(Density(model)).logp({"t": [1.2]}) == pytest.approx(expected, rel=1e-13)
