"""Variables that are periodic, sum to zero, are discrete under a float type, or have labels."""

import pickle

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats
from sweeps import swept

import bayescheck as bc
import bayescheck.validation.quadrature.integrate as driver


def test_a_sinusoid_under_uniform_priors():
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 30, 30))
    y = np.sin(2 * np.pi * t / 3.52 + 1) + rng.normal(0, 0.3, 30)
    with pm.Model() as model:
        f, phase = pm.Uniform("f", 0.01, 2), pm.Uniform("phase", 0, 2 * np.pi)
        pm.Normal("y", pm.math.sin(2 * np.pi * f * t + phase), 0.3, observed=y)
    nodes, weights = special.roots_legendre(150)
    phases, (frequencies, step) = np.pi * (nodes + 1), np.linspace(0.25, 0.32, 300, retstep=True)
    means = np.sin(2 * np.pi * frequencies[:, None, None] * t + phases[:, None])
    masses = np.exp(stats.norm.logpdf(y, means, 0.3).sum(axis=2)).sum(axis=0) * weights / 2
    found = bc.integrate(model)
    assert found.log_evidence == pytest.approx(np.log(masses.sum() * step / 1.99), abs=1e-7)
    assert found["phase"].mean() == pytest.approx(masses @ phases / masses.sum(), abs=1e-7)


@pytest.mark.parametrize(
    ("y", "raised"), [([0.0, 0.0], bc.ImproperPosterior), ([0.0, 0.1], bc.NotConverged)]
)
def test_proper_priors_need_an_unbounded_likelihood_to_diverge(monkeypatch, y, raised):
    def misled(*_):
        raise bc.ImproperPosterior("a tail seems to rise")

    monkeypatch.setattr(driver, "_solve", misled)
    with pm.Model() as model:
        pm.Normal("y", 0, pm.HalfNormal("sd", 2), observed=y)
    with pytest.raises(raised):
        bc.integrate(model)


@pytest.mark.parametrize(
    ("shape", "unit"),
    [((2,), 1), ((2,), 1e6), ((3,), 1), swept((4,), 1), ((2, 2), 1), swept((2, 3), 1)],
)
@pytest.mark.one_in(4)
def test_a_zero_sum_normal(shape, unit):
    y = unit * np.arange(np.prod(shape)) ** 2.0
    with pm.Model() as model:
        x = pm.ZeroSumNormal("x", 2 * unit, shape=shape, n_zerosum_axes=len(shape))
        pm.Normal("y", x, unit, observed=y.reshape(shape))
    rows, columns = (np.eye(n) - 1 / n if n > 1 else 1 for n in (*shape, 1)[:2])
    centring = np.kron(rows, columns)
    found = bc.integrate(model)
    evidence = stats.multivariate_normal(cov=unit**2 * (4 * centring + np.eye(len(y)))).logpdf(y)
    assert found.log_evidence == pytest.approx(evidence, abs=1e-6)
    assert found.mean().ravel() == pytest.approx(0.8 * centring @ y, abs=1e-6 * unit)
    assert found.sd().ravel() == pytest.approx(unit * np.sqrt(0.8 * centring.diagonal()), rel=1e-6)
    with pytest.raises(bc.NotConjugate):
        bc.derive(model)


def test_a_truncated_count_is_summed():
    def build(prior):
        with pm.Model() as model:
            pm.Poisson("y", pm.Truncated("k", prior, lower=1, upper=6), observed=[1, 2])
        return model

    k = np.arange(1, 7)
    likelihood = stats.poisson(k[:, None]).pmf([1, 2]).prod(axis=1)
    priors = {"geometric": pm.Geometric.dist(0.3), "uniform": pm.DiscreteUniform.dist(1, 10)}
    found = bc.compare_priors(build, priors)
    for label, law in ("geometric", stats.geom(0.3)), ("uniform", stats.randint(1, 11)):
        joint, model = likelihood * law.pmf(k) / law.cdf(6), build(priors[label])
        for posterior in found[label].posterior, bc.derive(model):
            assert posterior.mean() == pytest.approx(joint @ k / joint.sum())
            assert posterior.log_evidence == pytest.approx(np.log(joint.sum()))
        assert bc.bayes_factor(model, {"k": 2}).bf10 == pytest.approx(joint.sum() / likelihood[1])
        assert not found[label].conflict


def schools(labels):
    y = [{"A": 28.0, "B": -3.0}[label] for label in labels]
    with pm.Model(coords={"school": list(labels)}) as model:
        pm.Normal("y", pm.Normal("theta", 0, 2, dims="school"), 2, observed=y, dims="school")
    return model


@pytest.mark.parametrize("labels", ["BA", "AA"])
def test_draws_keep_their_dims_and_coords(labels):
    model = schools(labels)
    for posterior in bc.integrate(model), pickle.loads(pickle.dumps(bc.derive(model))):
        theta = posterior.to_datatree(draws=200).posterior["theta"]
        assert theta.dims == ("chain", "draw", "school")
        assert "".join(theta["school"].values) == labels
        assert float(theta.sel(school="A").mean()) == pytest.approx(14, abs=0.2)


def test_rows_are_named_by_their_coords():
    rows = bc.integrate(schools("BA")).to_dict()["parameters"]
    means = {label: row["mean"] for label, row in rows.items()}
    assert means == pytest.approx({"theta[A]": 14, "theta[B]": -1.5})


def test_a_vague_prior_on_a_funnels_scale_is_not_called_improper():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x", 0, pm.Gamma("tau", 1e-4, 1e-4)), 1, observed=[0.3])
    with pytest.raises(bc.NotConverged):
        bc.integrate(model)


def test_identical_values_are_improper_under_proper_priors():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 5), pm.HalfCauchy("sd", 2), observed=[2.3, 2.3, 2.3])
    with pytest.raises(bc.ImproperPosterior):
        bc.integrate(model)
