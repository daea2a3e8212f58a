import signal

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bayescheck as bc
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.nuts import sample_by_pymc
from bayescheck.validation.model.variables import is_discrete

K = np.arange(1, 7)
GEOMETRIC = stats.geom(0.3).pmf(K) / stats.geom(0.3).cdf(6)


def truncated(p=0.3, size=None):
    return pm.Truncated.dist(pm.Geometric.dist(p), upper=6, size=size)


PRIORS = {
    "truncated": (lambda: pm.Truncated("k", pm.Geometric.dist(0.3), upper=6), GEOMETRIC),
    "between whole numbers": (
        lambda: pm.Truncated("k", pm.DiscreteUniform.dist(-3, 10), lower=1, upper=6.5),
        np.full(6, 1 / 6),
    ),
    "censored": (
        lambda: pm.Censored("k", pm.Geometric.dist(0.3), lower=None, upper=6),
        np.append(stats.geom(0.3).pmf(K[:-1]), stats.geom(0.3).sf(5)),
    ),
    "mixture": (
        lambda: pm.Mixture("k", [0.4, 0.6], [truncated(), truncated(0.6)]),
        0.4 * GEOMETRIC + 0.6 * stats.geom(0.6).pmf(K) / stats.geom(0.6).cdf(6),
    ),
    "custom": (lambda: pm.CustomDist("k", 0.3, dist=truncated), GEOMETRIC),
}


def counts(prior):
    with pm.Model() as model:
        pm.Poisson("y", prior(), observed=[1, 2])
    return model


def joint(prior_mass):
    return prior_mass * stats.poisson(K[:, None]).pmf([1, 2]).prod(axis=1)


@pytest.mark.parametrize(("prior", "mass"), PRIORS.values(), ids=PRIORS)
@pytest.mark.one_in(3)
def test_whole_numbers_typed_as_floats_are_summed_over(prior, mass):
    model = counts(prior)
    assert Density(model).all_states(100).ravel().tolist() == K.tolist()
    posterior = bc.integrate(model)
    assert posterior.log_evidence == pytest.approx(np.log(joint(mass).sum()), abs=1e-9)
    assert posterior.mean() == pytest.approx(np.average(K, weights=joint(mass)), abs=1e-9)


@pytest.mark.sweep
def test_they_reach_a_claim_and_the_draws_as_integers():
    table = special.log_softmax(np.log(joint(GEOMETRIC)))

    def claim(k):
        return np.where((k >= 1) & (k <= 6), table[np.clip(k - 1, 0, 5)], -np.inf)

    report = bc.check(counts(PRIORS["truncated"][0]), claim, witnesses=["density", "sampling"])
    assert report
    row = report.summary.loc["k"]
    assert abs(row["mean"] - np.exp(table) @ K) < 4 * row["mcse_mean"]
    assert report.idata["posterior"]["k"].dtype == np.int64


def test_missing_counts_are_discrete_and_truncated_measurements_are_not():
    data = np.ma.masked_invalid([1, np.nan, 3])
    with pm.Model() as model, pytest.warns(pm.exceptions.ImputationWarning):
        pm.Truncated("k", pm.Geometric.dist(0.3), upper=6, observed=data)
    assert Density(model).all_states(100).ravel().tolist() == K.tolist()
    assert not is_discrete(pm.Truncated.dist(pm.Exponential.dist(2), lower=1, upper=6))
    assert not is_discrete(pm.HurdleGamma.dist(0.4, 2, 3))


@pytest.mark.parametrize("chains", [1, 3])
@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_stops_pymcs_sampler(chains, monkeypatch):
    step, calls = pm.Metropolis.astep, iter(range(10**6))

    def interrupted(self, point):
        if next(calls) == 20:
            signal.raise_signal(signal.SIGINT)
        return step(self, point)

    monkeypatch.setattr(pm.Metropolis, "astep", interrupted)
    density = Density(counts(lambda: pm.Binomial("k", 10, 0.25)))
    starts, rng = {"k": np.full(chains, 2)}, np.random.default_rng(0)
    with pytest.raises(KeyboardInterrupt):
        sample_by_pymc(density, starts, rng, draws=500, tune=100, target_accept=0.8)
    assert next(calls) < 30


def test_a_count_censored_at_a_fraction_is_refused():
    with pm.Model() as model:
        pm.Censored("k", pm.Poisson.dist(3), lower=None, upper=6.5)
    with pytest.raises(bc.InputError, match="k is a count censored at a bound"):
        bc.check(model)
