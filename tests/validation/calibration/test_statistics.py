import arviz as az
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from bayescheck.validation.calibration.ranks import effective_size, rank, slack, thinned
from bayescheck.validation.calibration.uniformity import CHANCES, Bands, Distortion, counts


def autoregressive(rho, shape, rng):
    """Stationary N(0, 1) chains in columns."""
    noise = rng.normal(size=shape) * np.sqrt(1 - rho**2)
    noise[0] = rng.normal(size=shape[1])
    return signal.lfilter([1], [1, -rho], noise, axis=0)


def distorted_ranks(bias, width, simulations, runs, rng):
    below = rng.binomial(99, stats.norm(bias, width).cdf(rng.normal(size=(simulations, runs))))
    return (below + rng.random(below.shape)) / 100


def alarms(ranks, bands):
    return bands.smallest_tail(counts(ranks)) < bands.tail


@pytest.mark.parametrize("rho", [0.3, 0.9])
def test_effective_size_matches_theory_and_arviz(rho):
    chain = autoregressive(rho, (40_000, 1), np.random.default_rng(0))
    assert effective_size(chain) == pytest.approx(40_000 * (1 - rho) / (1 + rho), rel=0.2)
    assert effective_size(chain) == pytest.approx(az.ess(chain.T), rel=0.1)


def test_an_antithetic_chain_is_thinned_for_its_spread():
    assert effective_size(autoregressive(-0.95, (10_000, 1), np.random.default_rng(0))) < 1000


def test_the_slowest_column_decides_and_a_constant_one_does_not():
    rng = np.random.default_rng(0)
    slow = autoregressive(0.95, (2000, 1), rng)
    chain = np.hstack([np.ones((2000, 1)), rng.normal(size=(2000, 70)), slow])
    assert effective_size(chain) == pytest.approx(effective_size(slow))


def test_thinning_gives_uniform_ranks_where_the_raw_chain_does_not():
    rng = np.random.default_rng(0)
    chains, truths = autoregressive(0.9, (1000, 4000), rng), rng.normal(size=(4000, 1))
    columns = chains.T[:, :, None]
    thin = [
        rank(t, thinned(c, effective_size(c)), rng) for t, c in zip(truths, columns, strict=True)
    ]
    raw = rank(truths[:, 0], chains[:99], rng)
    assert alarms(np.column_stack([thin, raw]), Bands(4000, 2)).tolist() == [False, True]


@given(kept=st.integers(1, 99), values=st.integers(1, 4))
def test_ranks_with_ties_are_uniform_for_any_number_of_draws(kept, values):
    rng = np.random.default_rng(kept)
    truth, *draws = rng.integers(values, size=(kept + 1, 3000))
    assert stats.kstest(rank(truth, np.array(draws), rng), "uniform").pvalue > 1e-5


@given(simulations=st.integers(1, 10**5), quantities=st.integers(1, 3000))
def test_the_tails_outside_the_bands_sum_to_the_budget_at_most(simulations, quantities):
    least, most = Bands(simulations, quantities).limits
    count = stats.binom(simulations, CHANCES)
    assert quantities * (count.cdf(least - 1) + count.sf(most)).sum() <= 1e-3


def test_false_alarms_are_within_the_budget():
    ranks = np.random.default_rng(0).random((100, 30_000))
    runs_flagged = alarms(ranks, Bands(100, 3)).reshape(-1, 3).any(axis=1).sum()
    assert runs_flagged <= 10  # the budget for 10,000 runs


def test_the_trace_that_thinning_leaves_raises_no_alarm_in_a_long_run():
    """Chains of effective size 100 put 0.5% too few ranks in the central 85% interval."""
    ranks = distorted_ranks(0, 0.99, 500_000, 1, np.random.default_rng(0))
    allowing = Bands(len(ranks), 1, slack=slack(100))
    assert alarms(ranks, Bands(len(ranks), 1))
    assert not alarms(ranks, allowing)
    assert alarms(distorted_ranks(0, 0.95, len(ranks), 1, np.random.default_rng(0)), allowing)


def test_the_bands_that_are_drawn_are_those_that_judge():
    ranks, bands = (
        distorted_ranks(0.4, 1, 200, 400, np.random.default_rng(0)),
        Bands(200, 1, 4, 0.02),
    )
    (least, most), found = bands.limits, counts(ranks).T
    outside = ((found < least) | (found > most)).any(axis=1)
    assert 0 < outside.mean() < 1
    assert np.array_equal(outside, alarms(ranks, bands))


@pytest.mark.parametrize("error", ["bias", "narrow", "wide"])
def test_the_stated_resolution_is_caught_and_half_of_it_is_not(error):
    bands, rng = Bands(500, 3), np.random.default_rng(0)
    size = getattr(Distortion(np.full(500, 99)).resolution(bands), error)
    whole, half = ((size, 1), (size / 2, 1)) if error == "bias" else ((0, size), (0, size**0.5))
    assert alarms(distorted_ranks(*whole, 500, 400, rng), bands).mean() > 0.88
    assert alarms(distorted_ranks(*half, 500, 400, rng), bands).mean() < 0.5


@pytest.mark.parametrize(("bias", "width"), [(0.5, 1), (-2, 1), (0, 0.5), (0, 2), (1, 0.6)])
def test_the_size_of_an_error_is_recovered(bias, width):
    ranks = distorted_ranks(bias, width, 2000, 1, np.random.default_rng(0))
    found = Distortion(np.full(2000, 99)).fit(ranks[:, 0])
    assert found == pytest.approx((bias, width), rel=0.2)
