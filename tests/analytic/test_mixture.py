import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

from bayescheck import InputError
from bayescheck import analytic as a

PAIRS = [[1.2, 3.1], [0.4, 2.2], [2.0, 3.9], [1.5, 2.4]]


def test_a_vague_component_takes_over_only_in_a_conflict():
    prior = a.robust(a.BetaBinomial(100, 16), a.BetaBinomial.flat())
    assert prior.update([], trials=[]) == prior
    assert prior.update(43, trials=50).weights[0] > 0.97
    assert prior.update(15, trials=50).mode() == pytest.approx(0.3, abs=1e-9)
    assert_allclose(a.robust(prior, a.BetaBinomial.jeffreys(), 0.5).weights, [0.45, 0.05, 0.5])


def test_a_weight_too_small_for_a_float_can_recover():
    prior = a.Mixture([a.BetaBinomial(9e4, 1e4), a.BetaBinomial(1e4, 9e4)])
    lopsided = prior.update(5000, trials=5000)
    assert lopsided.weights[1] == 0
    assert_allclose(lopsided.update(0, trials=5000).weights, 0.5, 1e-9)


def test_matches_integrating_prior_times_likelihood():
    y = [0.8, 2.1, 0.35]
    prior = a.Mixture([a.GammaExponential(20, 4), a.GammaExponential(2.5, 7)], [0.8, 0.2])

    def joint(lam):
        density = 0.8 * stats.gamma.pdf(lam, 20, scale=1 / 4) + 0.2 * stats.gamma.pdf(
            lam, 2.5, scale=1 / 7
        )
        return density * np.prod([stats.expon.pdf(x, scale=1 / lam) for x in y], axis=0)

    def integral(f):
        return integrate.tanhsinh(lambda lam: f(lam) * joint(lam), 1e-9, 40, minlevel=6).integral

    evidence, posterior = integral(np.ones_like), prior.update(y)
    assert prior.log_evidence(y) == pytest.approx(np.log(evidence), abs=1e-10)
    assert posterior.mean() == pytest.approx(integral(lambda lam: lam) / evidence, rel=1e-10)
    survival = integral(lambda lam: np.exp(-2 * lam)) / evidence
    assert 1 - posterior.predictive().cdf(2) == pytest.approx(survival, rel=1e-10)


def test_a_component_that_the_data_rule_out_is_dropped():
    prior = a.Mixture([a.UniformUniform(0, 1), a.UniformUniform(0, 3)])
    assert prior.update([2]).components == (a.UniformUniform(2, 3, 1),)
    assert prior.log_evidence([2]) == pytest.approx(np.log(0.5 * np.log(3 / 2) / 3))
    assert prior.update([0.5]).mode() == 0.5
    with pytest.raises(InputError):
        prior.update([4])


@pytest.mark.parametrize(
    ("components", "data"),
    [
        ([a.NormalInverseGamma(0, 2, 3, 2), a.NormalInverseGamma(2, 0.5, 4, 1)], [1, 2, 0.5]),
        ([a.DirichletCategorical([9, 2, 3]), a.DirichletCategorical.flat(3)], []),
        ([a.DirichletMultinomial([9, 2, 3]), a.DirichletMultinomial([2, 5, 4])], [3, 1, 2]),
        ([a.NormalInverseWishart([m, 2], 2, 5, np.eye(2)) for m in (0, 2)], PAIRS),
    ],
)
def test_joint_families_mix_too(components, data):
    posterior = a.Mixture(components, [0.4, 0.6]).update(data)
    draws, mode = posterior.joint_sample(4000, np.random.default_rng(0)), posterior.joint_mode()
    for name, x in draws.items():
        assert np.all(abs(x.mean(0) - posterior[name].mean()) < 5 * posterior[name].sd() / 63)
    for share in 1, 1e-2, 1e-5:
        nearby = {name: mode[name] + share * (x - mode[name]) for name, x in draws.items()}
        assert posterior.joint_logpdf(nearby).max() <= posterior.joint_logpdf(mode) + 1e-13


def test_the_joint_mode_matches_an_optimiser_on_scipys_densities():
    rows = [(0, 2, 3, 2), (0.6, 0.5, 4, 1)]
    laws = [stats.normal_inverse_gamma(*row) for row in rows]
    best = optimize.minimize(
        lambda x: -sum(law.pdf(*x) for law in laws), [0.3, 0.3], method="Nelder-Mead", tol=1e-12
    )
    mode = a.Mixture([a.NormalInverseGamma(*row) for row in rows]).mode()
    assert_allclose([mode["mu"], mode["variance"]], best.x, 1e-6)


def test_the_mode_of_predicted_counts_is_the_best_of_all_of_them():
    prior = a.Mixture([a.DirichletMultinomial([9, 2, 3]), a.DirichletMultinomial([6, 5, 4])])
    every = np.array([(i, j, 8 - i - j) for i in range(9) for j in range(9 - i)])
    law = prior.predictive(trials=8)
    assert np.exp(law.logpdf(every)).sum() == pytest.approx(1)
    assert_allclose(law.mode(), every[law.logpdf(every).argmax()])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: a.Mixture([]), "one family"),
        (lambda: a.Mixture([a.BetaBernoulli(1, 1), a.GammaPoisson(1, 1)]), "one family"),
        (lambda: a.robust(a.GammaPoisson(1, 1), a.GammaPoisson.flat()), "a proper prior"),
        (lambda: a.robust(a.GammaPoisson(1, 1), a.GammaPoisson(1, 2), 1), "weight is 1"),
        (lambda: a.Mixture([a.BetaBernoulli(1, 1)] * 2, [0.5, 0.6]), "sum of the weights"),
        (lambda: a.Mixture([a.BetaBernoulli(1, 1)] * 2, [1]), "2 components"),
        (lambda: a.Mixture([a.BetaBernoulli(1, 1)]).update([[1, 1], [0, 1]]), "one group"),
        (lambda: a.Mixture([a.BetaBernoulli(1, 1)]).update([2]), r"data\[0\] is 2"),
        (lambda: a.Mixture([a.GammaNormal(1, 1, mu) for mu in (0, 3)]).mle([1]), "constants"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
