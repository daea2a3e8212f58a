"""The betting test keeps its budget at every look, whatever the law of the changes."""

import numpy as np
import pytest

from bayescheck.validation.invariance import betting
from bayescheck.validation.invariance.betting import Bets
from bayescheck.validation.invariance.features import Features
from bayescheck.validation.invariance.scores import Column, Kind

# Each has mean zero. The skewed ones look biased for long stretches, and defeat a t-test.
LAWS = {
    "coin": lambda u: np.sign(u - 0.5),
    "uniform": lambda u: 2 * u - 1,
    "rare jump": lambda u: np.where(u < 1 / 201, -1, 1 / 200),
    "mostly ties": lambda u: (u > 0.99) - (u < 0.01) * 1.0,
    "tiny": lambda u: 1e-9 * (u - 0.5),
}


def refuted(changes, unknown=0):
    """For each column, at any row."""
    sums, squares = changes.cumsum(0).ravel(), (changes**2).cumsum(0).ravel()
    bets = Bets(np.ones(1), sums, squares, np.ravel(unknown))
    return (bets.excess.reshape(changes.shape) >= 0).any(axis=0)


@pytest.mark.parametrize("law", LAWS)
def test_false_alarms_stay_in_a_budget_large_enough_to_count(law, monkeypatch):
    monkeypatch.setattr(betting, "FALSE_ALARM_BUDGET", 0.1)
    assert refuted(LAWS[law](np.random.default_rng(0).random((500, 500)))).mean() < 0.1


def test_values_lost_from_one_tail_cannot_raise_an_alarm():
    changes = np.random.default_rng(0).uniform(-1, 1, (1000, 50))
    lost = changes < -0.6
    assert refuted(changes * ~lost).all()
    assert not refuted(changes * ~lost, lost.cumsum(0)).any()


def test_the_detectable_sum_is_caught_nine_times_in_ten():
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (2000, 400))
    (size,) = Bets(np.ones(1), np.zeros(1), np.full(1, 2000 / 12)).detectable / 2000
    assert 0.8 < refuted(noise + size).mean() < 0.98
    assert refuted(noise + size / 2).mean() < 0.2


def test_the_sums_of_features_are_those_of_their_definitions():
    before, after = np.random.default_rng(0).uniform(-1, 1, (2, 30, 3))
    names = ("a", "a[0]"), ("a", "a[1]"), ("b", "b")
    features = Features([Column(Kind.VALUE, *name) for name in names], np.arange(3))

    def of(s):
        x, y, z = s.T
        spreads = [2 * v - 1 for v in (x * x, y * y, z * z, (x * x + y * y) / 2)]
        return np.array([x, y, z, (x + y) / 2, *spreads, x * y, x * z, y * z])

    changes = (of(after) - of(before)) / 2
    assert np.allclose(features.changes(before, after), [changes.sum(1), (changes**2).sum(1)])
    assert features.shares.sum() == pytest.approx(1)
