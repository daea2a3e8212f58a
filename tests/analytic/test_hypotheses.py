import json
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayescheck as bc
from bayescheck.analytic.hypotheses import Hypotheses
from bayescheck.analytic.ratio_test import RatioTest
from bayescheck.models.hypotheses import hypotheses

CASES = json.loads((Path(__file__).parents[1] / "reference.json").read_text())["testing"]
SHIFT = stats.norm(0, 1), stats.norm(1, 1)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_reference_cases(case):
    laws = stats.norm(0, case["sigma"]), stats.norm(1, case["sigma"])
    test = RatioTest.posterior(*laws, prior=case["prior"], threshold=case["tau"])
    posterior = Hypotheses(laws, case["prior"]).update([case["x"]])
    found = {
        "threshold": test.cut(),
        "posterior_h1": posterior.probabilities[1],
        "log_posterior_odds": posterior.log_odds(),
        "decision": test.decide([case["x"]]),
        "p10": test.errors().p10,
        "p01": test.errors().p01,
        "bayes_error": test.risk(),
    }
    assert found == pytest.approx(case["expect"], rel=1e-11, abs=0)


def exponential_errors(n, t):
    # Rates 1 and 2: H1 is chosen when the Gamma-distributed total is below this.
    cut = n * np.log(2) - t
    return stats.gamma(n).cdf(cut), stats.gamma(n, scale=0.5).sf(cut)


def variance_errors(n, t):
    cut = (t + n * np.log(1.1)) / (0.5 - 0.5 / 1.21)
    return stats.chi2(n).sf(cut), stats.chi2(n, scale=1.21).cdf(cut)


def poisson_errors(n, t):
    cut = np.floor((t + 0.1 * n) / np.log(3.1 / 3))
    return stats.poisson(3 * n).sf(cut), stats.poisson(3.1 * n).cdf(cut)


def shift_errors(n, t):
    return RatioTest.likelihood(stats.norm(), stats.norm(0.01), threshold=np.exp(t)).errors(n)[:2]


@pytest.mark.parametrize(
    ("h0", "h1", "exact"),
    [
        (stats.expon(), stats.expon(scale=0.5), exponential_errors),
        (stats.Normal(), stats.Normal(sigma=1.1), variance_errors),
        (stats.poisson(3), stats.poisson(3.1), poisson_errors),
        (stats.lognorm(1), stats.lognorm(1, scale=np.exp(0.01)), shift_errors),
    ],
)
@pytest.mark.parametrize("n", [1, 2, 7, 300, 20_000])
@pytest.mark.one_in(3)
def test_numerical_errors_are_within_their_stated_accuracy(h0, h1, exact, n):
    p10, p01, accuracy = RatioTest.likelihood(h0, h1, threshold=np.exp(0.01)).errors(n)
    assert accuracy < 1e-4
    assert (p10, p01) == pytest.approx(exact(n, 0.01), abs=accuracy)


def test_a_tie_goes_to_h0():
    coins = RatioTest.likelihood(stats.bernoulli(0.3), stats.bernoulli(0.7))
    assert coins.decide([[0, 1], [1, 1]]).tolist() == [0, 1]
    assert coins.errors(2)[:2] == pytest.approx((0.09, 0.51))
    assert RatioTest.likelihood(stats.norm(), stats.norm()).errors(3)[:2] == pytest.approx((0, 1))


def test_the_next_observation_is_a_mixture_of_the_laws():
    law = Hypotheses([stats.poisson(1), stats.poisson(5)], 0.25).predictive()
    masses = 0.75 * stats.poisson(1).pmf(range(60)) + 0.25 * stats.poisson(5).pmf(range(60))
    table = stats.rv_discrete(values=(range(60), masses))
    assert (law.mean(), law.sd()) == pytest.approx((table.mean(), table.std()))
    assert law.interval(0.9) == table.interval(0.9)
    assert law.mode() == masses.argmax()


def test_a_column_of_signals_is_not_taken_for_groups():
    with pytest.raises(bc.InputError, match="for_groups"):
        Hypotheses(SHIFT).update([[0.1], [2.0]])


def test_supports_that_differ():
    test = RatioTest.likelihood(stats.uniform(0, 2), stats.uniform(0, 1))
    assert test.errors(3)[:2] == pytest.approx((1 / 8, 0), abs=1e-10)
    assert test.roc(3).area == pytest.approx(15 / 16)
    assert test.log_ratio([0.5, 1.5]) == -np.inf
    apart = RatioTest.likelihood(stats.uniform(0, 1), stats.uniform(2, 1))
    assert apart.errors(2)[:2] == (0, 0)
    assert apart.roc(2).area == 1


@pytest.mark.parametrize(
    "laws",
    [
        (stats.laplace(0), stats.laplace(1)),  # atoms on the threshold
        (stats.norm(), stats.cauchy()),
        (stats.poisson(2), stats.nbinom(2, 0.5)),
    ],
)
def test_errors_match_simulation(laws):
    rates, spread = Hypotheses(laws).confusion(4)
    p10, p01, _ = RatioTest.likelihood(*laws).errors(4)
    assert abs(p10 - rates[1, 0]) < 4 * spread[1, 0]
    assert abs(p01 - rates[0, 1]) < 4 * spread[0, 1]


def test_atoms_too_many_to_list_are_still_within_the_stated_accuracy():
    laws = stats.poisson(2), stats.nbinom(20, 20 / 22)
    rates, spread = Hypotheses(laws).confusion(30, simulations=40_000)
    p10, p01, accuracy = RatioTest.likelihood(*laws).errors(30)
    assert abs(p10 - rates[1, 0]) < 4 * spread[1, 0] + accuracy
    assert abs(p01 - rates[0, 1]) < 4 * spread[0, 1] + accuracy


def test_mass_beyond_floating_point_is_refused():
    with pytest.raises(bc.NotConverged, match="only to within"):
        RatioTest.likelihood(stats.beta(0.1, 0.1), stats.beta(0.2, 0.1)).errors(3)


def test_roc_areas():
    numerical = RatioTest.likelihood(stats.lognorm(1), stats.lognorm(1, scale=np.e)).roc(2)
    exact = RatioTest.likelihood(*SHIFT).roc(2)
    assert numerical.area == pytest.approx(exact.area, abs=1e-5)
    assert np.trapezoid(exact.power, exact.p10) == pytest.approx(exact.area, abs=1e-4)
    coins = RatioTest.likelihood(stats.bernoulli(0.2), stats.bernoulli(0.9)).roc()
    assert coins.area == pytest.approx(0.9 * 0.8 + (0.9 * 0.2 + 0.1 * 0.8) / 2)


@given(st.floats(0.01, 0.99), st.floats(0.1, 10), st.floats(0.1, 10), st.integers(1, 5))
def test_the_bayes_test_has_the_least_risk_and_the_posteriors_decision(prior, cost, other, n):
    costs = [[0, 1], [cost, 0.5]]
    best = RatioTest.bayes(*SHIFT, prior=prior, costs=costs)
    rival = RatioTest.likelihood(*SHIFT, threshold=other)
    assert best.risk(n) <= rival.risk(n, prior=prior, costs=costs) + 1e-15
    data = np.random.default_rng(0).normal(0.5, 3, (50, n))
    posteriors = Hypotheses(SHIFT, prior).for_groups(50).update(data)
    assert (best.decide(data) == posteriors.decide(costs)).all()
    assert (best.decide(data) == (data.mean(axis=1) > best.cut(n))).all()


@given(st.lists(st.floats(-50, 50), max_size=8), st.integers(0, 8))
def test_batches_equal_one_update(data, split):
    prior = Hypotheses([stats.norm(), stats.t(3), stats.laplace(1)], [0.2, 0.5, 0.3])
    first, rest = data[:split], data[split:]
    middle = prior.update(first)
    assert middle.update(rest).logpdf([0, 1, 2]) == pytest.approx(
        prior.update(data).logpdf([0, 1, 2])
    )
    chained = prior.log_evidence(first) + middle.log_evidence(rest)
    assert chained == pytest.approx(prior.log_evidence(data), abs=1e-9)
    assert middle.predictive().logpdf(0.3) == pytest.approx(middle.log_evidence([0.3]))


def test_the_marginal_matches_scipy():
    masses = [0, 0.25, 0, 0.5, 0.25, 0]
    ours = Hypotheses([stats.norm()] * 6, masses)
    theirs = stats.rv_discrete(values=([1, 3, 4], [0.25, 0.5, 0.25]))
    assert (ours.mean(), ours.sd(), ours.mode()) == pytest.approx((theirs.mean(), theirs.std(), 3))
    assert ours.ppf([0, 0.1, 0.3, 0.8, 1]).tolist() == [1, 1, 3, 4, 4]
    assert ours.cdf([-1, 1, 2.5, 9]) == pytest.approx(theirs.cdf([-1, 1, 2.5, 9]))
    with pytest.raises(bc.NoUniqueMode, match="0 and 1"):
        Hypotheses(SHIFT).update([0.5]).mode()


def test_three_hypotheses_against_pymc():
    data, rates, masses = [2, 0, 3], (1.0, 2.0, 4.0), [0.2, 0.5, 0.3]
    laws = [pm.Poisson.dist(rate) for rate in rates]
    model = hypotheses(data, laws=laws, prior=pm.Categorical.dist(masses))
    laws = [stats.poisson(rate) for rate in rates]
    right, wrong = Hypotheses(laws, masses), Hypotheses(laws)
    evidence = right.log_evidence(data)
    quick = ["density", "map"]
    bc.assert_agrees(model, right.update(data), log_evidence=evidence, witnesses=quick)
    assert bc.check(model, wrong.update(data), witnesses=quick).verdict == "disagrees"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Hypotheses([stats.norm()]), "two or more"),
        (lambda: Hypotheses([stats.norm(), stats.poisson(1)]), r"laws\[1\] is discrete"),
        (lambda: Hypotheses([stats.norm(0, -1), stats.norm()]), "invalid parameters"),
        (lambda: Hypotheses([stats.gamma, stats.norm()]), "with its parameters"),
        (lambda: Hypotheses(SHIFT, [0.5, 0.6]), "sum of prior is 1.1"),
        (lambda: Hypotheses(SHIFT).update([1, np.nan]), r"data\[1\] is nan"),
        (lambda: Hypotheses([stats.poisson(1), stats.poisson(2)]).update([2.9]), "2.9"),
        (lambda: Hypotheses([stats.uniform(), stats.norm()], 0).update([2]), "rules out"),
        (lambda: RatioTest.likelihood(*SHIFT, threshold=0), "threshold is 0"),
        (lambda: RatioTest.likelihood(*SHIFT).risk(), "needs prior"),
        (lambda: RatioTest.likelihood(stats.norm(), stats.t(3)).cut(), "two normal"),
        (lambda: RatioTest.bayes(*SHIFT, prior=0.2, costs=np.eye(2)), r"costs\[1\]\[0\]"),
        (
            lambda: hypotheses([2.9], laws=[pm.Poisson.dist(1)] * 2, prior=pm.Bernoulli.dist(0.5)),
            "whole number",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(bc.InputError, match=message):
        call()
