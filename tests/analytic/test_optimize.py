"""The optimisers and finite differences, against answers that are known on paper."""

import numpy as np
import pytest
from scipy import linalg, stats
from sweeps import sample

from bayescheck.analytic.curvature import (
    derivatives,
    gradient_and_hessian,
    laplace_axes,
    metropolis,
    sampled_axes,
    widths,
)
from bayescheck.analytic.optimize import (
    Maximum,
    compass_search,
    differential_evolution,
    dips,
    nelder_mead,
    newton,
    ranked,
    ties,
)

COVARIANCE = np.array([[4.0, -1.1], [-1.1, 0.5]])
GAUSSIAN = stats.multivariate_normal([3, -2], COVARIANCE)
HALVES = 0.5 ** np.arange(24)


def gamma(x):
    """Gamma(5, rate 2) in x₀ + x₁ and Gamma(3, rate 4) in x₁, whose mode is (1.5, 0.5)."""
    return stats.gamma.logpdf(x.sum(axis=1), 5, scale=0.5) + stats.gamma.logpdf(x[:, 1], 3, 0, 0.25)


def gamma_gradient(x):
    shared = 4 / x.sum(axis=1) - 2
    return np.column_stack([shared, shared + 2 / x[:, 1] - 4])


@pytest.mark.parametrize("gradient", [None, gamma_gradient])
def test_finite_differences_in_units_of_each_rows_steps(gradient):
    x, steps = np.array([[1.0, 2], [0.3, 0.7]]), np.array([[1e-4, 3e-4], [2e-4, 1e-4]])
    slopes, hessians = gradient_and_hessian(gamma, x, steps, gradient)
    assert slopes / steps == pytest.approx(gamma_gradient(x), rel=1e-6)
    for (a, b), step, hessian in zip(x, steps, hessians, strict=True):
        exact = -4 / (a + b) ** 2 - np.diag([0, 2 / b**2])
        assert hessian / np.outer(step, step) == pytest.approx(exact, rel=1e-5)


@pytest.mark.parametrize("gradient", [None, gamma_gradient])
def test_newton_finds_more_digits_than_comparing_values_could(gradient):
    found = newton(gamma, np.array([1.2, 0.4]), np.diag([1, 0.3]), gradient=gradient)
    assert found == pytest.approx([1.5, 0.5], abs=1e-10)


@pytest.mark.parametrize(
    ("logp", "gradient"),
    [
        (lambda x: -abs(x[:, 0]), lambda x: -np.sign(x)),
        (lambda x: 0 * x[:, 0], lambda x: 0 * x),
        (lambda x: x[:, 0] ** 2, lambda x: 2 * x),
    ],
    ids=["kink", "plateau", "minimum"],
)
def test_newton_refuses_what_is_no_smooth_maximum(logp, gradient):
    assert newton(logp, np.zeros(1), np.eye(1)) is None
    assert newton(logp, np.zeros(1), np.eye(1), gradient=gradient) is None


def direct_search(logp, start):
    axes = np.eye(len(start))
    return differential_evolution(logp, nelder_mead(logp, np.array(start, float), axes, 0.3), axes)


def test_direct_search_finds_the_tip_of_a_slanted_kink():
    def logp(x):
        return -abs(x[:, 0] - 1) / 2 - 2 * abs(x[:, 1] - 2 * x[:, 0])

    assert direct_search(logp, [4, 3]) == pytest.approx([1, 2], abs=1e-10)


def test_direct_search_slides_along_a_slanted_wall():
    def logp(x):
        return np.where(x @ [1, 2] >= 5, -np.sum(x**2, axis=1), -np.inf)

    assert direct_search(logp, [4, 3]) == pytest.approx([1, 2], abs=1e-6)


@pytest.mark.parametrize(("d", "walls"), [(2, 1), (2, 2), (3, 1), (3, 2), (3, 3)])
@pytest.mark.parametrize("seed", sample(range(20), [0, 1]))
def test_direct_search_reaches_the_mode_on_random_walls_edges_and_corners(d, walls, seed):
    """By the Karush-Kuhn-Tucker conditions, a positive sum of the normals is the mode."""
    rng = np.random.default_rng(seed)
    normals = rng.standard_normal((walls, d))
    mode = rng.uniform(0.2, 2, walls) @ normals
    start = mode + np.linalg.pinv(normals) @ np.ones(walls) + linalg.null_space(normals).sum(axis=1)

    def logp(x):
        inside = ((x - mode) @ normals.T >= 0).all(axis=1)
        return np.where(inside, -np.sum(x**2, axis=1) / 2, -np.inf)

    assert direct_search(logp, start) == pytest.approx(mode, abs=1e-6)


def test_compass_search_finds_a_lassos_zeros():
    y = np.linspace(-3, 3, 25)

    def logp(x):
        return -np.sum((x - y) ** 2 / 2 + 1.3 * abs(x), axis=1)

    found = compass_search(logp, np.full(25, 0.77), np.eye(25), HALVES)
    assert found == pytest.approx(np.sign(y) * np.maximum(abs(y) - 1.3, 0), abs=1e-6)


def test_compass_search_gathers_speed_among_whole_numbers():
    def logp(k):
        return stats.poisson.logpmf(k[:, 0], 12_345.5)

    assert compass_search(logp, np.zeros(1), np.eye(1), HALVES, sweeps=30, whole=True) == [12_345]


def test_a_dip_separates_two_modes_and_not_the_slopes_of_one():
    def logp(x):
        return -((x[:, 0] ** 2 - 4) ** 2)

    assert dips(logp, np.array([[-2.0], [0.5], [7]]), np.array([2.0])) == pytest.approx([16, 0, 0])


def test_maxima_are_merged_by_place_and_tied_by_value():
    def maximum(x, logp, state=0):
        return Maximum(np.array([x]), np.array([state]), logp, np.eye(1), False, slack=1e-9)

    found = ranked([maximum(5, -1), maximum(0, 2), maximum(1e-4, 1.9), maximum(0, 2, state=1)])
    assert [(m.centre[0], m.state[0]) for m in found] == [(0, 0), (0, 1), (5, 0)]
    assert len(ties(found)) == 2


def test_laplaces_approximation_is_exact_for_a_gaussian():
    scale = np.array([3.0, 0.1])
    hessian = -np.linalg.inv(COVARIANCE) * np.outer(scale, scale)
    axes, fits = laplace_axes(GAUSSIAN.logpdf, GAUSSIAN.mean, hessian, scale)
    assert fits
    assert axes @ axes.T == pytest.approx(COVARIANCE)
    top = Maximum(GAUSSIAN.mean, np.empty(0), GAUSSIAN.logpdf(GAUSSIAN.mean), axes, fits)
    assert top.log_mass == pytest.approx(0, abs=1e-12)


def test_widths_of_a_kink_are_within_the_grids_factor_of_three():
    scales = np.array([1e-3, 50])
    found = widths(lambda x: -abs(x) @ (1 / scales), np.zeros(2), scales)
    assert (abs(np.log(found / scales)) < np.log(3)).all()


def test_metropolis_reaches_its_target():
    rng = np.random.default_rng(0)
    moves = 2 * rng.standard_normal((200, 2000, 1))
    draws = metropolis(lambda x: stats.gamma.logpdf(x[:, 0], 3), np.ones((2000, 1)), moves, rng)
    assert stats.kstest(draws[:, 0], stats.gamma(3).cdf).pvalue > 1e-3


def test_sampled_axes_learn_a_correlation():
    centre, axes = sampled_axes(GAUSSIAN.logpdf, GAUSSIAN.mean, np.eye(2), np.random.default_rng(0))
    root = np.linalg.cholesky(COVARIANCE)
    # Four standard errors of 48 draws.
    assert np.linalg.solve(root, centre - GAUSSIAN.mean) == pytest.approx([0, 0], abs=0.6)
    assert np.linalg.svdvals(np.linalg.solve(root, axes)) == pytest.approx([1, 1], abs=0.4)


@pytest.mark.parametrize("coupling", [0, 1e-4])
def test_a_large_hessian_is_diagonal_only_if_the_coordinates_are_independent(coupling):
    precision = np.diag(np.linspace(1, 5, 50))
    precision[7, 31] = precision[31, 7] = coupling
    x, steps = np.ones((2, 50)), np.full((2, 50), 0.5)
    _, hessian = gradient_and_hessian(None, x, steps, lambda z: -z @ precision)
    np.testing.assert_allclose(hessian[1], -precision / 4, atol=1e-12)


def test_richardsons_rule_gains_digits_and_bounds_its_error():
    x, axes = np.array([1.0, 2]), np.array([[1.0, 0.2], [0, 0.5]])
    found = derivatives(gamma, x, axes, 0.2 * HALVES[:4])
    precision = axes.T @ (4 / 9 + np.diag([0, 2 / 4])) @ axes
    assert found.slope == pytest.approx(gamma_gradient(x[None])[0] @ axes, abs=found.error)
    assert found.precision == pytest.approx(precision, abs=found.error)
    assert found.error < 1e-7


def test_newton_does_not_follow_a_gradient_through_a_wall():
    def logp(x):
        return np.where(x[:, 0] > 1, -(x[:, 0] ** 2) / 2, -np.inf)

    assert newton(logp, np.array([1.5]), np.eye(1), gradient=lambda x: -x) is None
