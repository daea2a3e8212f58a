"""Adaptive refinement and subdivision, on integrals that are known in closed form."""

import numpy as np
import pytest
from scipy import special

from bayescheck.validation.quadrature.adaptive import Accuracy, integrate_lines
from bayescheck.validation.quadrature.panels import DEGREE, NODES, Panels
from bayescheck.validation.quadrature.subdivision import cut

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # callers run under `quiet`


def exact(logp):
    return lambda line, y, aim: (logp(line, y), np.zeros(len(y)))


def integrate(logp, count=1, end=1e12, tolerance=1e-10):
    accuracy = Accuracy(np.full(count, tolerance), np.full(count, -np.inf))
    breaks = np.tile([-8.0, 8], (count, 1))
    return integrate_lines(exact(logp), breaks, np.array([-end, end]), 14, accuracy)


def gamma(shape, x):
    return np.where(x > 0, (shape - 1) * np.log(x) - x, -np.inf)


INTEGRALS = {
    "a mass that overflows": (lambda y: 5000 - y**2 / 8, 5000 + np.log(8 * np.pi) / 2),
    "a narrow mode": (lambda y: -((y - 0.3) ** 2) * 1e6, np.log(np.pi / 1e6) / 2),
    "a mode far from the first panel": (lambda y: -((y - 900) ** 2) / 50, np.log(50 * np.pi) / 2),
    "a kink": (lambda y: -3 * abs(y - 0.7), np.log(2 / 3)),
    "a jump": (lambda y: np.log(2 + (y > 0)) - y**2, np.log(2.5 * np.sqrt(np.pi))),
    "an edge": (lambda y: np.where(y > 1.3, -2 * y, -np.inf), -2.6 - np.log(2)),
    "a root at an edge": (lambda y: gamma(1.5, y + 0.4), special.gammaln(1.5)),
    "a pole at an edge": (lambda y: gamma(0.7, y), special.gammaln(0.7)),
    "power-law tails": (lambda y: -2 * np.log1p(y**2), np.log(np.pi / 2)),
}


@pytest.mark.parametrize("name", INTEGRALS)
def test_the_mass_is_right_and_the_error_bound_holds(name):
    logp, log_mass = INTEGRALS[name]
    lines, open_ended = integrate(lambda _, y: logp(y))
    bound = np.exp(lines.log_error - lines.log_mass).item()
    assert abs(lines.log_mass.item() - log_mass) <= bound + 4 * np.spacing(abs(log_mass)) < 1e-8
    assert not open_ended.any()


def test_lines_in_one_batch_keep_their_own_masses():
    shapes = np.array([1, 2.5, 7, 40])
    lines, _ = integrate(lambda line, y: gamma(shapes[line], y), count=4)
    assert lines.log_mass == pytest.approx(special.gammaln(shapes), abs=1e-8)


def test_it_says_on_which_side_the_mass_goes_on():
    _, open_ended = integrate(lambda _, y: -np.log1p(y**2) - np.minimum(y, 0) ** 2, end=1e3)
    assert open_ended.tolist() == [[False, True]]


def pieces(logp):
    """Those into which (0, 1) is cut when each of its gaps holds far too much error."""
    whole = Panels(np.zeros(1, int), np.zeros(1), np.ones(1), np.zeros(1))
    values, weight = logp(NODES)[None], np.full((1, DEGREE), 25.0)
    excess = weight + np.maximum(values[:, 1:], values[:, :-1])
    found, _ = cut(exact(lambda _, y: logp(y)), whole, values, weight, excess, 4)
    return np.column_stack([found.lower, found.upper])


def test_a_smooth_panel_is_halved():
    assert pieces(lambda y: np.sin(3 * y)).tolist() == [[0, 0.5], [0.5, 1]]


def test_a_kink_gets_a_short_panel_of_its_own():
    before, (lower, upper), after = pieces(lambda y: -5 * abs(y - 0.3))
    assert [*before, *after] == [0, lower, upper, 1]
    assert lower < 0.3 < upper < lower + 0.2


def test_a_panel_ends_just_inside_the_support():
    found = pieces(lambda y: np.where(y < 0.437, -y, -np.inf))
    assert found[0, 0] == 0
    assert 0 < 0.437 - found[-1, 1] < np.exp(-25 - 4)
