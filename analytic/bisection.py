"""Bisection and multisection on many brackets at once.

Floats are bisected by rank, their place in the order of all floats. That needs no scale, and ends
on neighbouring floats within 64 steps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayescheck.inputs.arrays import Floats

type Integers = NDArray[np.int64]
type Mask = NDArray[np.bool_]

_BITS = 64
_MOST_ROUNDS = 100  # of multisection, which gains a bit or more in each


class Brackets(NamedTuple):
    """Each edge lies between `inside`, where the log density is `logp`, and `outside`."""

    inside: Floats
    outside: Floats
    logp: Floats


def first_float(reached: Callable[[Floats], Mask], lower: Floats, upper: Floats) -> Floats:
    """The least float from `lower` on at which `reached` turns true, or else `upper`."""
    low, high = _rank(lower) - 1, _rank(upper)
    for _ in range(_BITS):
        middle = _middle(low, high)
        found = reached(_unrank(middle))
        low, high = np.where(found, low, middle), np.where(found, middle, high)
    return _unrank(high)


def find_edge(
    logp: Callable[[Integers, Floats], Floats],
    start: Brackets,
    cuts: Callable[[Integers, Floats, Floats], Floats],
    wanted: Callable[[Brackets], Mask] | None = None,
) -> Brackets:
    """Narrow each bracket onto the first point at which a log density becomes -inf.

    `cuts(rows, inside, outside)` gives the points to try in those brackets, a row for each and in
    order from the inside. `logp(rows, points)` evaluates them. A bracket is left alone once its
    ends are neighbouring floats, or it is no longer `wanted`.
    """
    inside, outside, at_inside = brackets = Brackets(*(np.array(x, float) for x in start))
    for _ in range(_MOST_ROUNDS):
        is_open = np.nextafter(inside, outside) != outside
        rows = np.flatnonzero(is_open & wanted(brackets) if wanted else is_open)
        if not len(rows):
            break
        x = cuts(rows, inside[rows], outside[rows])
        values = np.column_stack([at_inside[rows], logp(rows, x), np.full(len(rows), -np.inf)])
        x = np.column_stack([inside[rows], x, outside[rows]])
        each, first = np.arange(len(rows)), 1 + np.argmax(values[:, 1:] == -np.inf, axis=1)
        inside[rows], outside[rows] = x[each, first - 1], x[each, first]
        at_inside[rows] = values[each, first - 1]
    return brackets


def cuts_by_rank(start: Floats, stop: Floats, halvings: int) -> Floats:
    """A row of 2 ** halvings − 1 points for each interval, with equally many floats between."""
    ranks = _rank(np.column_stack([start, stop]))
    for _ in range(halvings):
        middles = _middle(ranks[:, :-1], ranks[:, 1:])
        ranks = np.insert(ranks, np.arange(1, ranks.shape[1]), middles, axis=1)
    return _unrank(ranks[:, 1:-1])


def _middle(a: Integers, b: Integers) -> Integers:
    """The mean, rounded up, without overflow."""
    return (a | b) - ((a ^ b) >> 1)


def _rank(x: ArrayLike) -> Integers:
    return np.where(np.less(x, 0), -1, 1) * np.array(np.abs(x), float).view(np.int64)


def _unrank(rank: Integers) -> Floats:
    return np.sign(rank) * np.array(abs(rank)).view(float)
