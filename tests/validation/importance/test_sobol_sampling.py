"""Importance sampling against densities whose moments and evidence are known."""

import numpy as np
import pymc as pm
import pytest
from known_densities import KINDS, Known, several_modes, skewed
from scipy import stats
from scipy.stats import qmc
from sweeps import sample, swept

import bayescheck as bc
from bayescheck.validation import costs
from bayescheck.validation.importance import sampling
from bayescheck.validation.importance.search import modes_to_cover
from bayescheck.validation.importance.transport import Transport
from bayescheck.validation.modes.bulk import Bulk
from bayescheck.validation.reference.routes import integrate_density

BRIEF = 1.5e7


@pytest.fixture
def briefly(monkeypatch):
    monkeypatch.setattr(costs, "SOBOL", BRIEF)


def honestly_sampled(kind, seed):
    rng = np.random.default_rng(seed)
    density = kind(rng, rng.integers(5, 8))
    posterior = integrate_density(density, seed)
    assert density.true_error(posterior) < posterior.error
    assert not posterior.exact
    assert "importance sampling" in posterior.method
    return posterior


@pytest.mark.parametrize("kind", KINDS)
def test_a_fortieth_of_the_budget_gives_two_digits(kind, briefly):
    assert honestly_sampled(kind, 0).error < 0.02


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(1, 8))
@pytest.mark.parametrize("kind", KINDS)
def test_the_true_error_is_within_the_stated_one_at_any_budget(kind, seed, monkeypatch):
    assert honestly_sampled(kind, seed).error < 0.02
    monkeypatch.setattr(costs, "SOBOL", BRIEF)
    honestly_sampled(kind, seed)


@pytest.mark.parametrize(("d", "target"), [swept(10, 1e-3), swept(30, 1e-2)])
def test_the_accuracy_in_many_dimensions(d, target):
    density = skewed(np.random.default_rng(d), d)
    posterior = integrate_density(density)
    assert density.true_error(posterior) < min(posterior.error, target)


def test_quantiles_are_within_their_own_error(briefly):
    law = stats.loggamma([2, 5, 9, 20, 3])
    density = Known(lambda x: law.logpdf(x).sum(axis=1), law.mean(), law.std())
    posterior, levels = integrate_density(density), np.array([[0.025], [0.5], [0.975]])
    errors = abs(posterior["x"].ppf(levels) - law.ppf(levels)) / law.std()
    assert errors.max() < posterior.quantile_error < 0.03
    assert posterior["x"].logpdf(law.median()) == pytest.approx(law.logpdf(law.median()), abs=0.03)
    assert stats.kstest(law.cdf(posterior.sample(2000, 0)).ravel(), "uniform").pvalue > 1e-3


def test_a_transport_has_the_density_that_it_draws_from():
    """Weighted from the transport to a normal of mass one, its draws must have mass one."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(4000, 3))
    z[:, 0] = z[:, 0] * np.exp(z[:, 2] / 3) + z[:, 2] ** 2 / 4
    transport = Transport.fit(z, np.ones(len(z)))
    assert transport.spreads.any()
    assert transport.bends.any()
    drawn = transport.draw(qmc.Sobol(3, rng=rng).random(2**14))
    weights = np.exp(stats.norm(0.2, 0.6).logpdf(drawn).sum(axis=1) - transport.logpdf(drawn))
    assert weights.mean() == pytest.approx(1, abs=2e-3)


def test_a_mode_that_the_search_missed_is_found_by_its_weights(monkeypatch):
    means = np.array([[0.0] * 4, [4.0] * 4])
    density = Known(
        lambda x: np.logaddexp(*(stats.norm.logpdf(x, m).sum(1) for m in means)) - np.log(2),
        means.mean(axis=0),
        np.full(4, 5**0.5),
    )
    monkeypatch.setattr(sampling, "modes_to_cover", lambda bulk: bulk.modes[:1])
    found, _ = sampling.importance_sample(Bulk(density), 1e7)
    assert abs(found.log_evidence - density.log_evidence) < found.error


@pytest.mark.parametrize("seed", sample(range(30), [0]))
def test_the_search_finds_modes_that_nothing_hints_at(seed):
    density = several_modes(np.random.default_rng(seed), 7)
    with np.errstate(all="ignore"):
        assert len(modes_to_cover(Bulk(density, seed))) == 3


def test_a_proposal_that_misses_the_tails_is_not_trusted(monkeypatch):
    density = several_modes(np.random.default_rng(0), 8, count=1)
    narrow = sampling.Proposal([Transport.around(density.mean, np.eye(8) / 8)], np.ones(1))
    monkeypatch.setattr(sampling, "adapted", lambda *_: (narrow, 0))
    with pytest.raises(bc.NotConverged, match=r"Pareto index.*bc.calibrate"):
        sampling.importance_sample(Bulk(density), 1e7)


@pytest.mark.sweep
def test_all_six_labellings_of_a_mixture_are_covered():
    rng = np.random.default_rng(0)
    y = rng.normal(6.0 * rng.integers(3, size=60))
    with pm.Model() as model:
        w, mu = pm.Dirichlet("w", np.full(3, 2.0)), pm.Normal("mu", 5, 8, shape=3)
        pm.NormalMixture("y", w, mu, pm.HalfNormal("sd", 2), observed=y)
    posterior = bc.integrate(model)
    assert abs(posterior["w"].mean() - 1 / 3).max() < posterior.error * posterior["w"].sd()[0]
    assert np.ptp(posterior["mu"].mean()) < 2 * posterior.error * posterior["mu"].sd()[0]


@pytest.mark.sweep
def test_a_shoulder_with_no_mode_gets_a_part_of_its_own():
    """A thousandth of the mass is ten times as wide, and holds a tenth of the variance."""

    def logp(x):
        narrow, wide = (stats.norm.logpdf(x, 0, sd).sum(axis=1) for sd in (1, 10))
        return np.logaddexp(np.log(0.999) + narrow, np.log(0.001) + wide)

    density = Known(logp, np.zeros(6), np.full(6, 1.099**0.5))
    posterior = integrate_density(density)
    assert density.true_error(posterior) < posterior.error < 0.005


@pytest.mark.sweep
def test_separated_classes_under_flat_priors_get_no_answer():
    x = np.random.default_rng(0).normal(size=(30, 4))
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=x @ pm.Flat("b", shape=4), observed=x[:, 0] > 0)
    with pytest.raises((bc.NotConverged, bc.ImproperPosterior), match=r"infinite|improper"):
        bc.integrate(model)
