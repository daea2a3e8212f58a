"""Planted totals are found, and plain samples seldom seem to hold any."""

import numpy as np
import pytest
from sweeps import swept

from bayescheck.inputs.tables.totals import closing_mean, totals


def regions(rng, levels):
    """Rows of a value and whether it is a total, each total above its parts."""
    if not levels:
        return [(rng.gamma(3, 3000), False)]
    rows = [row for _ in range(rng.integers(3, 7)) for row in regions(rng, levels - 1)]
    return [(sum(value for value, total in rows if not total), True), *rows]


@pytest.mark.parametrize("levels", [1, 2, 3])
@pytest.mark.parametrize("direction", [1, -1])
def test_rounded_totals_are_found_at_every_level(levels, direction):
    rng = np.random.default_rng(0)
    for _ in range(5):
        values, planted = np.array(regions(rng, levels)[::direction]).T
        assert totals(values.round(1)).tolist() == np.flatnonzero(planted).tolist()


def test_a_total_amid_its_parts_or_of_gains_and_losses():
    assert totals(np.array([4.2, 0, 11.75, 22.85, 0.8, 6.1])).tolist() == [3]
    assert totals(np.array([4.21, -1.75, 9.3, 0.8, 12.56])).tolist() == [4]


SAMPLES = {
    "small counts": lambda rng, n: rng.poisson(2, n),
    "waits": lambda rng, n: rng.exponential(5, n).round(1),
    "sorted sizes": lambda rng, n: np.sort(rng.lognormal(4, 1.5, n).round()),
    "errors": lambda rng, n: rng.normal(0, 5, n).round(1),
    "prices": lambda rng, n: rng.choice([4.5, 9.99, 14.49, 19.98, 29.97], n),
}


@pytest.mark.parametrize(
    ("rows", "samples", "rate"), [(50, 10, 0.1), swept(6, 2000, 0.03), swept(30, 2000, 0.01)]
)
@pytest.mark.parametrize("kind", SAMPLES)
def test_false_alarms_are_rare(kind, rows, samples, rate):
    rng = np.random.default_rng(0)
    drawn = (SAMPLES[kind](rng, rows).astype(float) for _ in range(samples))
    assert np.mean([len(totals(x)) + len(closing_mean(x)) > 0 for x in drawn]) < rate


def test_a_step_of_a_rescaled_score_is_no_mean():
    assert not len(closing_mean(np.array([3, 2, 4, 3, 1]) / np.pi))
    assert closing_mean(np.array([3, 2, 7, 4, 1]) / np.pi).tolist() == [3, 4]
