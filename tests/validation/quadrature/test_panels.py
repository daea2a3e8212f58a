"""Chebyshev panels, and the bounds on a log integrand between their nodes."""

import numpy as np
import pytest
from scipy import integrate, special

from bayescheck.validation.quadrature.panels import (
    GAPS,
    NODES,
    Panels,
    gauss_rule,
    log_sum,
    log_sum_by,
    lower_bounds,
    upper_bounds,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # callers run under `quiet`


def panel(lower, upper, growth):
    return Panels(np.zeros(1, int), *np.array([[lower], [upper], [growth]], float))


def test_a_normal_that_falls_between_the_nodes_is_integrated():
    mean, sd = (NODES[8] + NODES[9]) / 2, 0.03
    _, weights, to_gauss = gauss_rule(96)
    mass = weights @ np.exp(-(((NODES - mean) / sd) ** 2) / 2 @ to_gauss)
    assert mass == pytest.approx(sd * np.sqrt(2 * np.pi), rel=1e-11)


@pytest.mark.parametrize("growth", [-12, 0, 0.3, 12])
def test_positions_their_inverse_and_their_derivative_agree(growth):
    one, t = panel(2.5, 700, growth), np.array([0, 0.2, 0.55, 1])
    y = one.at(t)[0]
    assert y[[0, -1]].tolist() == [2.5, 700]
    assert one[[0] * 4].place(y) == pytest.approx(t, abs=1e-10)
    length = integrate.quad(lambda t: np.exp(one.log_stretch(np.array([t]))).item(), 0, 0.55)[0]
    assert length == pytest.approx(y[2] - 2.5, rel=1e-10)


@pytest.mark.parametrize(
    "logp",
    [
        lambda t: -((t - 0.37) ** 2) / 2e-4,
        lambda t: -300 * abs(t - 0.61),
        lambda t: 4 * np.log(t + 0.01) - 30 * t,
    ],
)
def test_the_bounds_enclose_a_log_concave_integrand(logp):
    values = logp(NODES)[None]
    fine = logp(np.linspace(NODES[:-1], NODES[1:], 2001, axis=1))
    assert (upper_bounds(values, GAPS)[0] >= fine.max(axis=1) - 1e-9).all()
    assert (lower_bounds(values, GAPS)[0] <= special.logsumexp(fine, 1, b=1 / 2001)).all()


def test_sums_of_logs_match_scipy_even_when_empty_or_huge():
    logs = np.array([[1e4, 1e4 - 2, -np.inf], [-np.inf] * 3, [-900, -901, -903]])
    expected = special.logsumexp(logs, axis=1)
    assert log_sum(logs) == pytest.approx(expected, rel=1e-15)
    by_line = log_sum_by(np.repeat([0, 1, 2], 3), logs.ravel(), 4)
    assert by_line == pytest.approx([*expected, -np.inf], rel=1e-15)
