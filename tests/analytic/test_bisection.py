"""Bisection of the floats, and the search for a support's edge."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bayescheck.analytic.bisection import Brackets, cuts_by_rank, find_edge, first_float

FLOATS = st.floats(-1e308, 1e308)


@given(FLOATS)
def test_any_float_is_found_with_no_bracket(threshold):
    assert first_float(lambda x: x >= threshold, np.array(-np.inf), np.array(np.inf)) == threshold


def test_the_bounds_are_the_answer_if_it_is_always_or_never_reached():
    found = first_float(lambda x: x >= [-5, 5], np.array([-1.0, -1]), np.array([2.0, 2]))
    assert found.tolist() == [-1, 2]


def edges_within(radius, wanted=None, halvings=3):
    start = Brackets(np.zeros(2), np.array([-1.7e308, 1.7e308]), np.zeros(2))
    return find_edge(
        lambda _, x: np.where(abs(x) <= radius, -abs(x), -np.inf),
        start,
        lambda _, inside, outside: cuts_by_rank(inside, outside, halvings),
        wanted,
    )


@given(FLOATS.map(abs), st.integers(1, 6))
def test_an_edge_ends_between_neighbouring_floats(radius, halvings):
    found = edges_within(radius, halvings=halvings)
    assert found.inside.tolist() == [-radius, radius]
    assert (abs(found.outside) == np.nextafter(radius, np.inf)).all()
    assert (found.logp == -radius).all()


def test_a_bracket_is_left_once_it_is_narrow_enough():
    found = edges_within(2.7, lambda found: abs(found.outside - found.inside) > [1e-3, 1e-9])
    widths = abs(found.outside - found.inside)
    assert widths[1] <= 1e-9 < widths[0] <= 1e-3
    assert ((abs(found.inside) <= 2.7) & (abs(found.outside) > 2.7)).all()
