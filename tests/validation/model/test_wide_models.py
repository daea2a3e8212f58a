import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special, stats
from sweeps import sample

import bayescheck as bc
from bayescheck.validation.model import graphs, kernels, native
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.nuts import nuts
from bayescheck.validation.modes.search import find_modes
from bayescheck.validation.reference.draws import draw

Y = np.array([0.3, 2.2, 1.7, 4.1, -0.6])


def long_sum(count):
    """A regression on one coefficient, whose predictor is a sum with a constant in each term."""
    weights = np.linspace(0.11, 0.93, count)
    with pm.Model() as model:
        b = pm.Normal("b", 0.4, 2.5)
        pm.Normal("y", sum(pt.tanh(w * b) for w in weights) / count, 1.5, observed=Y)

    def logp(b):
        mean = np.tanh(np.outer(b, weights)).mean(axis=1, keepdims=True)
        return stats.norm(0.4, 2.5).logpdf(b) + stats.norm(mean, 1.5).logpdf(Y).sum(axis=1)

    return model, logp


@pytest.mark.sweep
def test_a_sum_of_many_terms_has_a_density_a_gradient_and_a_native_sampler():
    model, logp = long_sum(40)
    density, b = Density(model), np.array([-0.7, 1.3])
    value, gradient = density.gradient_at(b[:, None])
    assert value == pytest.approx(logp(b), rel=1e-12)
    assert gradient[:, 0] == pytest.approx((logp(b + 1e-5) - logp(b - 1e-5)) / 2e-5, rel=1e-7)
    assert np.all(density.rounding({"b": b}) < 1e-12)
    chains = nuts(density, [b[:1]], np.random.default_rng(0), draws=20)
    assert chains.statistics["logp"][0] == pytest.approx(logp(chains.z.ravel()))


def test_pymc_samples_the_right_data_if_our_kernel_cannot_be_built(monkeypatch):
    monkeypatch.setattr(native, "logp_function", lambda *_: 1 / 0)
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 3, 2, initval=0.7), observed=[2, 3])
    density = Density(model).with_data({"y": [20, 31]})
    chains = nuts(density, np.zeros((1, 1)), np.random.default_rng(0), draws=600, tune=200)
    rate, exact = density.constrain(chains.z[0])["rate"], stats.gamma(54, scale=1 / 4)
    assert abs(rate.mean() - exact.mean()) < 4 * exact.std() / np.sqrt(150)
    assert model.rvs_to_initial_values[model["rate"]] == 0.7


def test_a_fault_in_our_graph_is_caught_by_pymcs_own_density(monkeypatch):
    monkeypatch.setattr(graphs, "_unsized", lambda logp: logp * (1 + 1e-6))
    with pm.Model() as model:
        pm.Normal("y", 0.3, pm.HalfNormal("sigma", 4), observed=Y)
    for _ in range(2):  # a refused graph must not be remembered as sound
        with pytest.raises(bc.NotConverged, match="PyMC's own is"):
            bc.check(model, witnesses=["density"])


def test_chains_from_the_prior_reveal_a_mode_that_the_search_missed():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("t", -1.5, 1.5) ** 2, 0.2, observed=9.0)
    density, rng = Density(model), np.random.default_rng(0)
    minor = find_modes(density, rng)[1:]
    assert minor[0].centre[0] > 0
    assert "R-hat" in draw(density, minor, rng, 200, 0.8).trouble


def scanned():
    rho, shocks = pm.Uniform("rho", -1, 1), pm.Normal("shocks", 0, 1.3, shape=5)
    level = pytensor.scan(
        lambda shock, last, rho: rho * last + shock,
        sequences=[shocks],
        outputs_info=[pt.zeros(())],
        non_sequences=[rho],
        return_updates=False,
    )
    pm.Normal("y", level, 1.7, observed=Y)


def gaussian_process():
    covariance = pm.gp.cov.ExpQuad(1, pm.Gamma("length", 6, 3))
    pm.gp.Marginal(cov_func=covariance).marginal_likelihood("y", np.arange(5.0)[:, None], Y, 1.2)


def missing():
    with pytest.warns(pm.exceptions.ImputationWarning):
        pm.Normal("y", pm.Normal("mu", 1, 3), 1.5, observed=np.append(Y, np.nan))


def correlated():
    chol, _, _ = pm.LKJCholeskyCov("chol", n=2, eta=3, sd_dist=pm.Gamma.dist(8, 4))
    pm.MvNormal("y", np.ones(2), chol=chol, observed=np.column_stack([Y, Y**2 / 4]))


def ordered():
    order = pm.distributions.transforms.ordered
    cuts = pm.Normal("cuts", [-1, 1.5], 1.2, transform=order, initval=[-1, 1])
    pm.OrderedLogistic("y", 0.7 * pm.Data("x", Y), cuts, observed=[0, 1, 1, 2, 0])


def series():
    start = pm.Normal.dist(0, 3)
    walk = pm.GaussianRandomWalk("walk", sigma=0.8, init_dist=start, steps=4)
    pm.AR("ar", pm.Normal("rho", 0, 0.4, shape=1), sigma=1.4, init_dist=start, observed=Y)
    pm.Normal("y", walk, 1.1, observed=Y)


STRUCTURES = [scanned, gaussian_process, missing, correlated, ordered, series]


@pytest.mark.parametrize("build", sample(STRUCTURES, [scanned, missing, ordered]))
def test_density_and_gradient_are_pymcs(build):
    with pm.Model() as model:
        build()
    density = Density(model)
    start, logp = model.initial_point(), model.compile_logp(mode=pytensor.Mode("py", None))

    def theirs(z):
        pieces = np.split(z, np.cumsum([*density.sizes.values()])[:-1])
        point = {n: x.reshape(start[n].shape) for n, x in zip(start, pieces, strict=True)}
        return float(logp(point))

    z = np.random.default_rng(0).uniform(-1, 1, (2, density.dimension))
    value, gradient = density.gradient_at(z)
    slopes = [(theirs(z[1] + h) - theirs(z[1] - h)) / 2e-5 for h in 1e-5 * np.eye(z.shape[1])]
    assert value == pytest.approx([*map(theirs, z)], rel=1e-12)
    assert gradient[1] == pytest.approx(slopes, rel=1e-6, abs=1e-8)


def test_a_loop_over_many_variables_keeps_each_ones_own_numbers():
    i = np.arange(12)
    a, b, n = 1.5 + i, 7.5 - i / 2, 30 + i
    with pm.Model() as model:
        for k in i:
            pm.Binomial(f"y{k}", n[k], pm.Beta(f"p{k}", a[k], b[k]), observed=k)
    density = Density(model)
    z = np.vstack([np.linspace(-2, 1, 12), np.linspace(3, -9, 12)])
    p, point = special.expit(z), density.constrain(z)
    assert density.log_jacobian(z) == pytest.approx(np.log(p * (1 - p)).sum(axis=1))
    assert density.terms(point)["y7"] == pytest.approx(stats.binom(37, p[:, 7]).logpmf(7))
    assert density.gradient_at(z)[1] == pytest.approx(a + i - (a + b + n) * p)
    assert np.all((density.rounding(point) > 1e-14) & (density.rounding(point) < 1e-10))


def test_a_bambi_model_is_told_what_to_pass():
    with pytest.raises(bc.InputError, match=r"pass model\.backend\.model"):
        bc.check(type("Model", (), {"__module__": "bambi.models"})())


@pytest.mark.sweep
def test_the_graph_of_a_loop_does_not_grow_with_it():
    def steps(count):
        with pm.Model() as model:
            for j in range(count):
                pm.Binomial(f"y{j}", 40, pm.Beta(f"p{j}", 2, 3), observed=j)
        return len(Density(model).joint.bind(kernels.logp)[0].maker.fgraph.apply_nodes)

    assert steps(12) == steps(9)
