"""Regressing a log density on sufficient statistics, and finding where it ends."""

import numpy as np
import pytest
from scipy import stats

from bayescheck.validation.conjugacy.regression import MOST_MISFIT, regress
from bayescheck.validation.conjugacy.slice import LogDensitySlice, support
from bayescheck.validation.logdensity import LogDensity

X = np.geomspace(1e-3, 1e3, 12)


def as_gamma(logp, ignored=()):
    logp = np.atleast_2d(logp)
    noise = 1e-15 * (1 + abs(logp))
    noise[:, ignored] = np.inf
    return regress(np.tile(np.column_stack([np.log(X), X]), (len(logp), 1, 1)), logp, noise)


def test_each_group_gets_its_natural_parameters():
    shapes, rates = np.array([[3.7], [0.2]]), np.array([[0.45], [130.3]])
    fit = as_gamma(stats.gamma.logpdf(X, shapes, scale=1 / rates))
    assert fit.coefficients == pytest.approx(np.hstack([shapes - 1, -rates]).T, rel=1e-12)
    assert fit.misfit < 30


def test_a_shape_that_is_whole_comes_out_exactly():
    assert as_gamma(stats.gamma.logpdf(X, 2, scale=1 / 0.37)).coefficients[0] == 1


def test_a_near_miss_is_in_no_family():
    assert as_gamma(stats.gamma.logpdf(X, 3.7) + 1e-6 * np.log1p(X)).misfit > MOST_MISFIT


@np.errstate(invalid="ignore")
def test_a_point_with_infinite_noise_is_ignored():
    logp = np.where(X[4] == X, -np.inf, stats.gamma.logpdf(X, 3.7, scale=4))
    assert as_gamma(logp, ignored=[4]).coefficients.ravel() == pytest.approx([2.7, -0.25])


class Box(LogDensity):
    def __init__(self, lower, upper):
        self.lower, self.upper, self.shapes = lower, upper, {"x": lower.shape}

    def logp(self, point):
        inside = (self.lower <= point["x"]) & (point["x"] <= self.upper)
        return np.where(inside.all(axis=1), 0, -np.inf)


@pytest.mark.parametrize("copies", [1, 60])  # many elements get fewer cuts in a round
def test_the_ends_of_a_support_are_found_to_the_last_bit(copies):
    rows = [
        (-np.inf, 0.3, np.inf),
        (0, 0.3, 1),
        (-np.pi, 2, np.pi),
        (2.5, 2.6, 7e31),
        (-1e9, -40, -1e-5),
        (-0.7, 0.2, 0.9),
        (1e8, 1e8 + 1, 1e8 + 3),
    ]
    lower, origin, upper = np.tile(np.transpose(rows), copies)
    box = Box(lower, upper)
    target = LogDensitySlice(box, box.logp, origin, origin[None] + 0.01)
    assert np.array_equal(support(target, target.columns(["x"])), [lower, upper])
