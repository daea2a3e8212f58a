"""Each distribution against SciPy or mpmath, and against its own integrals and draws."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

from bayescheck import InputError, NoUniqueMode
from bayescheck.analytic import distributions as d

HALVES = np.log([0.3, 0.7])
MATRIX = np.array([[1.5, 0.4, -0.3], [0.4, 0.8, 0.1], [-0.3, 0.1, 2.0]])
CENTRE = np.array([0.5, -2.0, 3.0])
QUANTILES = np.array([1e-4, 0.025, 0.3, 0.5, 0.9, 0.999])

WITH_SCIPY = [
    (d.Beta(2.5, 4), stats.beta(2.5, 4)),
    (d.Gamma(2.5, 0.7), stats.gamma(2.5, scale=1 / 0.7)),
    (d.InverseGamma(4.5, 0.7), stats.invgamma(4.5, scale=0.7)),
    (d.BetaPrime(1.8, 5.5, 0.7), stats.betaprime(1.8, 5.5, scale=0.7)),
    (d.Normal(-2, 0.7), stats.norm(-2, 0.7)),
    (d.StudentT(5.5, -2, 0.7), stats.t(5.5, -2, 0.7)),
    (d.Pareto(5.5, 0.7), stats.pareto(5.5, scale=0.7)),
    (d.PowerLaw(3.5, 0.7, 2.1), stats.truncpareto(2.5, 3, scale=0.7)),
    (d.PowerLaw(1, 0.7, 2.1), stats.loguniform(0.7, 2.1)),
    (d.PowerLaw(-1.5, 0, 2.1), stats.powerlaw(2.5, scale=2.1)),
    (d.Burr(4.5, 0.7, 1.8), stats.burr12(1.8, 4.5, scale=0.7 ** (1 / 1.8))),
    (d.BetaBinomialDistribution(12, 2.5, 4, start=3), stats.betabinom(12, 2.5, 4, loc=3)),
    (d.BetaBinomialDistribution(12, 0.02, 0.3), stats.betabinom(12, 0.02, 0.3)),
    (d.BetaNegativeBinomialDistribution(3, 6.5, 4, start=1), stats.betanbinom(3, 6.5, 4, loc=1)),
    (d.NegativeBinomial(2.5, 0.7), stats.nbinom(2.5, 0.7 / 1.7)),
    (d.NegativeBinomial(25, 3.5), stats.nbinom(25, 3.5 / 4.5)),
]
WITHOUT_SCIPY = [
    d.PowerLaw(2, 0.5, 1),
    d.PowerLaw(3, 0.5, 1),
    d.PowerLaw(400, 0.5, 1),
    d.PowerLaw(0.5, 0.999, 1),
    d.UniformBelowPowerLaw(6.5, 0.7, np.inf),
    d.UniformBelowPowerLaw(1, 0.5, 1),
    d.UniformBelowPowerLaw(0, 0, 2),
    d.UniformBelowPowerLaw(-1.5, 0, 2),
    d.LogLomax(4.5, 0.7, 0.3),
    d.LogStudentT(9, 0.2, 0.4),
    d.VonMises(0.7, 1.5),
    d.VonMises(-3, 40),
    d.VonMises(7, 1e6),
    d.VonMisesSum(2.5, 3, 8),
    d.VonMisesSum(-1, 3e4, 90),
    d.MixedLaw((d.Beta(30, 5), d.Beta(4, 30)), HALVES),
    d.MixedLaw((d.Pareto(6, 1), d.Pareto(9, 2)), HALVES),
]
LAWS = [law for law, _ in WITH_SCIPY] + WITHOUT_SCIPY


def within_chance(draws, law):
    """Dvoretzky, Kiefer and Wolfowitz's bound, which holds for discrete laws too, at 1e-6."""
    x = np.quantile(draws, np.linspace(0.02, 0.98, 25), axis=0, method="lower")
    gap = abs((draws <= x[:, None]).mean(1) - law.cdf(x)).max()
    return gap < np.sqrt(np.log(2e6) / (2 * len(draws)))


@pytest.mark.parametrize(("ours", "theirs"), WITH_SCIPY, ids=lambda law: type(law).__name__)
def test_matches_scipy(ours, theirs):
    x = np.append(theirs.ppf(QUANTILES), [-50, 0, 0.5, 1])
    assert_allclose(ours.ppf(QUANTILES), theirs.ppf(QUANTILES), rtol=1e-10)
    assert_allclose(ours.cdf(x), theirs.cdf(np.floor(x) if ours.discrete else x), rtol=1e-10)
    assert_allclose(ours.logpdf(x), (theirs.logpmf if ours.discrete else theirs.logpdf)(x), 1e-11)
    assert_allclose([ours.mean(), ours.sd()], [theirs.mean(), theirs.std()], rtol=1e-11)
    assert_allclose(ours.interval(1.0), theirs.support())


@pytest.mark.parametrize("law", WITHOUT_SCIPY, ids=repr)
def test_cdf_and_moments_are_integrals_of_the_density(law):
    cuts = law.ppf(np.array([0, 1e-12, *QUANTILES, 1 - 1e-12, 1]))
    edges = np.unique([*cuts, *np.clip([0, 0.5, 0.7, 2], cuts[0], cuts[-1])])  # kinks and jumps

    def pieces(f):
        return integrate.tanhsinh(
            lambda x: f(x) * np.exp(law.logpdf(x)), edges[:-1], edges[1:], atol=1e-16, minlevel=4
        ).integral

    assert_allclose(law.cdf(cuts[2:-2]), QUANTILES, rtol=1e-9)
    assert_allclose(pieces(np.ones_like)[1:-1], np.diff(law.cdf(edges))[1:-1], atol=1e-10)
    if np.isfinite(law.mean()):
        assert_allclose(pieces(np.ones_like).sum(), 1, rtol=1e-10)
        assert abs(pieces(lambda x: x - law.mean()).sum()) < 1e-9 * law.sd()
        assert_allclose(pieces(lambda x: (x - law.mean()) ** 2).sum(), law.sd() ** 2, rtol=1e-9)


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_draws_follow_the_cdf_and_none_is_above_the_mode(law):
    draws = law.sample(20_000, rng=0)
    assert within_chance(draws, law)
    assert np.shape(law.sample()) == ()
    if not (isinstance(law, d.UniformBelowPowerLaw) and law.lower > 0):  # level below `lower`
        assert law.logpdf(draws).max() <= law.logpdf(law.mode()) + 1e-12


@pytest.mark.parametrize("law", [x for x in LAWS if isinstance(x, d.Distribution)], ids=repr)
def test_one_array_parameter_makes_every_answer_an_array(law):
    x = law.median()

    def answers(m):
        return [m.mean(), m.sd(), m.ppf(0.4), m.cdf(x), m.logpdf(x)]

    expected = np.transpose([answers(law)] * 2)
    for name, value in law.parameters.items():
        pair = type(law)(**law.parameters | {name: [value, value]})
        assert_allclose(answers(pair), expected, rtol=1e-12)
        assert pair.sample(3).shape == (3, 2)


JOINTS = [
    (d.Dirichlet([1.5, 2.5, 4]), stats.dirichlet([1.5, 2.5, 4]).logpdf),
    (
        d.DirichletMultinomialDistribution(7, [1.5, 2.7, 4]),
        stats.dirichlet_multinomial([1.5, 2.7, 4], 7).logpmf,
    ),
    (d.MvNormal(CENTRE, MATRIX), stats.multivariate_normal(CENTRE, MATRIX).logpdf),
    (d.MvStudentT(9.5, CENTRE, MATRIX), stats.multivariate_t(CENTRE, MATRIX, 9.5).logpdf),
    (d.Wishart(6.5, MATRIX), stats.wishart(6.5, MATRIX).logpdf),
    (d.InverseWishart(14.5, MATRIX), stats.invwishart(14.5, MATRIX).logpdf),
    (
        d.NormalInverseGammaDistribution(2, 1.5, 6, 0.4),
        stats.normal_inverse_gamma(2, 1.5, 6, 0.4).logpdf,
    ),
    (
        d.NormalGammaDistribution(2, 1.5, 6, 0.4),
        lambda m, t: (
            stats.gamma.logpdf(t, 6, scale=2.5) + stats.norm.logpdf(m, 2, (1.5 * t) ** -0.5)
        ),
    ),
    (
        d.MvNormalInverseGamma(CENTRE, MATRIX, 6, 0.4),
        lambda b, v: (
            stats.invgamma.logpdf(v, 6, scale=0.4)
            + stats.multivariate_normal.logpdf(b, CENTRE, v * MATRIX)
        ),
    ),
    (
        d.MvNormalGamma(CENTRE, MATRIX, 6, 0.4),
        lambda b, t: (
            stats.gamma.logpdf(t, 6, scale=2.5)
            + stats.multivariate_normal.logpdf(b, CENTRE, MATRIX / t)
        ),
    ),
    (
        d.NormalWishart(CENTRE, 1.5, 14.5, MATRIX),
        lambda m, w: (
            stats.wishart.logpdf(w, 14.5, MATRIX)
            + stats.multivariate_normal.logpdf(m, CENTRE, np.linalg.inv(1.5 * w))
        ),
    ),
    (
        d.NormalInverseWishartDistribution(CENTRE, 1.5, 14.5, MATRIX),
        lambda m, c: (
            stats.invwishart.logpdf(c, 14.5, MATRIX)
            + stats.multivariate_normal.logpdf(m, CENTRE, c / 1.5)
        ),
    ),
]


@pytest.mark.parametrize(("joint", "logpdf"), JOINTS, ids=[type(j).__name__ for j, _ in JOINTS])
def test_joint_density_marginals_draws_and_mode_fit_together(joint, logpdf):
    draws = joint.joint_sample(20_000, np.random.default_rng(0))
    heights = joint.joint_logpdf(draws)
    assert_allclose(heights[:5], [logpdf(*(x[i] for x in draws.values())) for i in range(5)])
    for name, x in draws.items():
        assert within_chance(x, joint[name])
        assert np.all(abs(x.mean(0) - joint[name].mean()) < 5 * x.std(0) / np.sqrt(len(x)))
        squares = (x - joint[name].mean()) ** 2
        assert np.all(abs(squares.mean(0) - joint[name].sd() ** 2) < 5 * squares.std(0) / 141)
    mode = joint.joint_mode()
    share = 1 if joint[name].discrete else 1e-4
    nearby = {name: mode[name] + share * (x - mode[name]) for name, x in draws.items()}
    assert joint.joint_logpdf(nearby).max() <= joint.joint_logpdf(mode) + 1e-12


@pytest.mark.parametrize("kind", [d.Wishart, d.InverseWishart])
@pytest.mark.parametrize("correlation", [0, -0.5, 0.9999])
def test_an_off_diagonal_entry_has_the_moments_of_its_density(kind, correlation):
    law = kind(12.5, [[4, 2 * correlation], [2 * correlation, 1]])["x"]
    t = np.linspace(-7, 7, 281)
    x = law.mean()[0, 1] + law.sd()[0, 1] * np.sinh(t)
    mass = np.exp(law.logpdf(x[:, None, None])[:, 0, 1]) * law.sd()[0, 1] * np.cosh(t) * 0.05
    assert_allclose([mass @ np.sinh(t) ** k for k in range(3)], [1, 0, 1], atol=1e-6)


def test_marginal_modes_and_quantiles_of_a_matrix():
    law = d.InverseWishart(6, [[4, 1], [1, 1]])["x"]
    mode = law.mode()
    assert_allclose(np.diag(mode), [4 / 7, 1 / 7], rtol=1e-9)
    assert np.all(law.logpdf(mode * np.array([0.999, 1.001])[:, None, None]) < law.logpdf(mode))
    assert_allclose(law.cdf(law.ppf(0.3)), 0.3)


def test_outside_the_support_the_joint_density_is_zero():
    assert d.Dirichlet([2, 3]).logpdf([0.5, 0.6]) == -np.inf
    assert d.Dirichlet([1, 3, 2]).logpdf([0, 0.5, 0.5]) == pytest.approx(np.log(60 / 8))
    assert d.InverseWishart(4, np.eye(2)).logpdf([[1, 2], [2, 1]]) == -np.inf
    assert d.Wishart(4, np.eye(2)).logpdf([[-1, 0], [0, -1]]) == -np.inf
    assert d.NormalInverseGammaDistribution(0, 1, 2, 2).logpdf(mu=0, variance=-1) == -np.inf


@given(st.floats(-3, 12), st.floats(-3, 12), st.floats(-4, 4))
@mp.workdps(50)
def test_log_densities_keep_their_digits_at_any_size(log_a, log_b, z):
    a, b = 10**log_a, 10**log_b
    tolerance = 1e-12 + 1e-14 * np.sqrt(a + b)  # what moving x by its last digit can do
    beta, gamma = d.Beta(a, b), d.Gamma(a, 0.7)
    x = float(np.clip(beta.mean() + z * beta.sd(), beta.mean() / 9, 1 - (1 - beta.mean()) / 3))
    exact = (mp.mpf(a) - 1) * mp.log(x) + (mp.mpf(b) - 1) * mp.log1p(-x) - mp.log(mp.beta(a, b))
    assert abs(beta.logpdf(x) - exact) < tolerance
    x = float(max(gamma.mean() + z * gamma.sd(), gamma.mean() / 9))
    exact = a * mp.log(mp.mpf(0.7) * x) - mp.mpf(0.7) * x - mp.log(x) - mp.loggamma(a)
    assert abs(gamma.logpdf(x) - exact) < tolerance
    df = mp.mpf(a)
    exact = -mp.log(mp.beta(df / 2, 0.5)) - mp.log(df) / 2 - (df + 1) / 2 * mp.log1p(z**2 / df)
    assert abs(d.StudentT(a, 0, 1).logpdf(z) - exact) < 1e-12


@given(st.integers(0, 40), st.floats(-2, 4), st.floats(-2, 4))
def test_count_cdfs_are_sums_of_the_mass(n, log_a, log_b):
    a, b, k = 10**log_a, 10**log_b, np.arange(41)
    for law in (
        d.BetaBinomialDistribution(n, a, b),
        d.BetaNegativeBinomialDistribution(n + 0.3, a, b),
    ):
        assert_allclose(law.cdf(k), np.exp(law.logpdf(k)).cumsum(), atol=1e-10)


@pytest.mark.parametrize("beta", [1e7, 1e9, 1e12])
def test_quantiles_where_scipys_inverse_fails(beta):
    limit = stats.gamma(1000).ppf(QUANTILES)
    assert_allclose(d.Beta([[1000]], beta).ppf(QUANTILES)[0] * beta, limit, rtol=2000 / beta)
    assert_allclose(d.Beta(1000, beta).median() * beta, limit[3], rtol=2000 / beta)
    assert_allclose(d.BetaPrime(1000, beta, beta).ppf(QUANTILES), limit, rtol=2000 / beta)


@pytest.mark.parametrize("shape", [2e5, 1e7, 1e9])
@pytest.mark.parametrize("z", [-4.2, -5, -9])
@mp.workdps(30)
def test_the_far_tail_of_a_narrow_gamma(shape, z):
    a, x = mp.mpf(shape), shape + z * np.sqrt(shape)
    edges = x - np.sqrt(shape) * np.array([8, 4, 2, 1, 0])
    top = (a - 1) * mp.log(x) - x
    relative = mp.quad(lambda t: mp.exp((a - 1) * mp.log(t) - t - top), edges)
    tail = float(relative * mp.exp(top - mp.loggamma(a)))
    assert_allclose(d.Gamma(shape, 1).cdf(x), tail, rtol=1e-9)
    assert abs(d.Gamma(shape, 1).ppf(tail) - x) < 1e-10 * np.sqrt(shape)
    assert_allclose(d.InverseGamma(shape, x).cdf(1), 1 - tail, rtol=1e-14)


@given(st.floats(-1, 11), st.floats(-1, 11), st.sampled_from([1e-9, 0.025, 0.5, 0.975]))
def test_quantiles_invert_the_cdf_at_any_size(log_a, log_b, q):
    a, b = 10.0 ** round(log_a), 10.0**log_b
    for law in d.Beta(a, b), d.Gamma(a, b), d.InverseGamma(a, b), d.BetaPrime(a, b, 1):
        x = law.ppf(q)
        assert law.cdf(x * (1 - 1e-15)) <= q * (1 + 1e-9)
        assert law.cdf(x * (1 + 1e-15)) >= q * (1 - 1e-9)


def test_a_billion_future_trials_cost_no_more_than_ten():
    law = d.BetaBinomialDistribution(1e9, 9, 3)
    assert_allclose(np.array(law.interval()) / 1e9, stats.beta(9, 3).interval(0.95), rtol=1e-7)


@pytest.mark.parametrize(
    ("law", "mode"),
    [
        (d.Beta(1, 4), 0),
        (d.Beta(4, 1), 1),
        (d.Beta(0.5, 1), 0),
        (d.Beta(1, 0.5), 1),
        (d.Beta(3.5, 0.5), 1),
        (d.Gamma(0.5, 3), 0),
        (d.BetaBinomialDistribution(5, 0.7, 0.4), 5),
        (d.BetaBinomialDistribution(0, 1, 1), 0),
        (d.DirichletMultinomialDistribution(4, [0.2, 0.9, 0.5]), [0, 4, 0]),
        (d.MixedLaw((d.Beta(0.5, 3), d.Beta(90, 10)), HALVES), 0),
        (d.MixedLaw((d.Beta(1, 1), d.Beta(9, 3)), HALVES), 0.8),
        (d.MixedLaw((d.Beta(1e9, 1e9), d.Beta(7e9 + 1, 3e9 + 1)), HALVES), 0.7),
        (d.MixedLaw((d.Normal(-4, 0.2), d.Normal(40, 1)), HALVES), -4),
        (d.MixedLaw((d.Normal(-0.5, 1), d.Normal(0.5, 1)), np.log([0.5, 0.5])), 0),
        (
            d.MixedLaw(
                (d.BetaBinomialDistribution(9, 1, 1), d.BetaBinomialDistribution(9, 30, 60)), HALVES
            ),
            3,
        ),
    ],
    ids=repr,
)
def test_modes_at_edges_poles_and_between_components(law, mode):
    assert_allclose(law.mode(), mode, atol=1e-10)


@pytest.mark.parametrize(
    "law",
    [
        d.Beta(1, 1),
        d.Beta(0.5, 0.7),
        d.PowerLaw(0, 0, 1),
        d.UniformBelowPowerLaw(4, 1, np.inf),
        d.BetaBinomialDistribution(1, 3, 3),
        d.BetaBinomialDistribution(4, 0.5, 0.5),
        d.NegativeBinomial(3, 1),
        d.VonMises(1, 0),
        d.Dirichlet([0.5, 2, 3]),
        d.DirichletMultinomialDistribution(3, [2, 2]),
        d.MixedLaw((d.Normal(-4, 1), d.Normal(4, 1)), np.log([0.5, 0.5])),
        d.MixedLaw((d.Beta(0.5, 0.5), d.Beta(9, 3)), HALVES),
        d.MixedLaw(
            (d.BetaBinomialDistribution(9, 4, 4), d.BetaBinomialDistribution(9, 30, 30)), HALVES
        ),
    ],
    ids=repr,
)
def test_a_tie_is_not_a_mode(law):
    with pytest.raises(NoUniqueMode):
        law.mode()


def test_the_tails_of_a_t_with_almost_no_degrees_of_freedom():
    law, z = d.StudentT(0.005, 0, 1), mp.mpf(10) ** 250
    tail = float(mp.betainc(0.0025, 0.5, 0, 0.005 / (0.005 + z**2), regularized=True) / 2)
    assert_allclose(law.cdf([-1e250, 1e250]), [tail, 1 - tail], 1e-12)
    assert_allclose(law.ppf([tail, 1 - tail]), [-1e250, 1e250], 1e-9)
    assert law.interval(0.99) == (-np.inf, np.inf)


def test_infinite_moments_are_infinite():
    heavy = [d.InverseGamma(1, 2), d.Pareto(1, 2), d.PowerLaw(2, 1, np.inf), d.BetaPrime(1, 1, 2)]
    heavy += [
        d.Burr(0.5, 1, 2),
        d.BetaNegativeBinomialDistribution(2, 1, 3),
        d.LogStudentT(50, 0, 1),
    ]
    heavy += [d.MixedLaw((d.Pareto(1, 2), d.Pareto(5, 2)), np.array([-2000, 0]))]
    assert {float(m) for law in heavy for m in (law.mean(), law.sd())} == {np.inf}
    assert (d.StudentT(2, 3, 1).mean(), d.StudentT(2, 3, 1).sd()) == (3, np.inf)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: d.Gamma(2, [1, -3]), r"rate\[1\] is -3"),
        (lambda: d.Beta([1, 2], [1, 2, 3]), "shapes do not match"),
        (lambda: d.NormalGammaDistribution(0, 1, -2, 1), "shape is -2"),
        (lambda: d.MvNormalInverseGamma(CENTRE, MATRIX, -2, 1), "shape is -2"),
        (lambda: d.PowerLaw(1, 0, 2), "mass is finite"),
        (lambda: d.MvNormal([0, 0], [[1, 2], [2, 1]]), "positive definite"),
        (lambda: d.MvNormal([0, 0], [[1, 0.2], [0.3, 1]]), "mirror"),
        (lambda: d.MvNormal([0, 0], MATRIX), "dimensions do not match"),
        (lambda: d.Wishart(2, MATRIX), "df is 2"),
        (lambda: d.Beta(2, 3).ppf(1.5), "q is 1.5"),
        (lambda: d.Beta(2, 3).interval(95), "p is 95"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(InputError, match=message):
        build()
