"""Extrapolating a tail past the cutoff."""

import numpy as np
import pytest
from scipy import special, stats

from bayescheck.validation.quadrature.tails import Tail, rest_of_line

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # callers run under `quiet`

W = np.array([[8.0, 11, 15, 20]])  # the log of the distance


def per_unit_of_w(distribution, w=W):
    return distribution.logpdf(np.exp(w)) + w


def tail_of(distribution):
    return Tail.settling(W, per_unit_of_w(distribution), np.full(W.shape, 1e-14))


@pytest.mark.parametrize("df", [0.4, 1, 3.5])
def test_the_mass_left_in_a_t(df):
    log_mass, log_error = tail_of(stats.t(df)).integral()
    assert abs(log_mass - stats.t(df).logsf(np.exp(20))) < np.exp(log_error - log_mass) < 1e-7


@pytest.mark.parametrize(
    ("df", "finite"), [(0.7, [0]), (1, [0]), (1.2, [0, 1]), (2, [0, 1]), (2.1, [0, 1, 2])]
)
def test_a_t_has_only_the_moments_below_its_df(df, finite):
    tail = tail_of(stats.t(df))
    assert [order for order in range(3) if tail.integral(order)[0] < np.inf] == finite


def test_a_tail_like_one_over_x_has_infinite_mass():
    assert Tail.through(W[:, 1:], np.zeros((1, 3)), np.zeros((1, 3))).integral()[0] == np.inf


def test_a_tail_that_is_not_yet_straight_is_corrected():
    w = W / 2  # on the logit scale, where a beta's log density is still curved
    logp = 2.5 * special.log_expit(w) + 0.3 * special.log_expit(-w) - special.betaln(2.5, 0.3)
    tail, upper = Tail.settling(w, logp, np.full(w.shape, 1e-14)), stats.beta(0.3, 2.5)
    assert tail.integral()[0] == pytest.approx(upper.logcdf(special.expit(-10)), abs=1e-5)
    share = upper.logcdf(special.expit(-13)) - upper.logcdf(special.expit(-10))
    assert tail.log_share(np.array(3), 0) == pytest.approx(share, abs=1e-5)


def test_an_inner_line_that_still_rises_is_unknown_and_not_infinite():
    w = 20 * np.array([[0.56, 0.75, 0.99, 1]] * 2)
    logp = np.vstack([per_unit_of_w(stats.pareto(1.5), w[0]), w[1]])
    log_mass, log_error = rest_of_line(w, logp, np.zeros(w.shape))
    assert log_mass[0] == pytest.approx(-1.5 * 20)
    assert log_mass[1] < log_error[1] == np.inf
