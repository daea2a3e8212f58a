"""Rules for the expectation under one factor, from those of its independent blocks.

Their product is exact but vast. A log density seldom needs it: its anchored ANOVA expansion ends
at a low order (Kuo, Sloan, Wasilkowski and Woźniakowski 2010), or each of its elements involves one
block alone. Rules come in pairs that share no random choice, so that each tests the other.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.variational.blocks import Cubature, NormalBlock, QBlock, Rng

_STEPS = (0.45, 0.18)  # of the trapezoid rule, in normal scores
_ALL_STATES = 128  # so few that nothing cheaper is worth the risk of a hidden interaction


@dataclass(frozen=True, eq=False)
class Scheme:
    """A way to make a rule of `size` points. An `elementwise` one has weights for each block.

    If it has an `order`, it holds only where no more blocks than that interact at once.
    """

    size: float
    make: Callable[[bool], Cubature]
    elementwise: bool = False
    signed: bool = True
    order: int | None = None

    @cached_property
    def pair(self) -> tuple[Cubature, Cubature]:
        return self.make(False), self.make(True)


def schemes(blocks: Sequence[QBlock], rng: Rng) -> list[Scheme]:
    """In the order in which to try them: signed rules and then quadrature, the cheapest first."""

    def signed(wide: bool) -> list[Cubature]:
        return [block.signed(rng, wide) for block in blocks]

    def quadrature(step: float, wide: bool) -> list[Cubature]:
        return [block.quadrature(rng, step, wide) for block in blocks]

    sizes = [float(len(rule.x)) for rule in signed(False)]
    found = [*_couplings(signed, sizes, rng, True)]
    gaussians = [block for block in blocks if isinstance(block, NormalBlock)]
    if len(gaussians) == len(blocks) > 1:  # as one, they are exact for any quadratic

        def merged(wide: bool) -> Cubature:
            means, roots = zip(*((block.mean, block.root) for block in gaussians), strict=True)
            return NormalBlock(np.concatenate(means), block_diag(*roots)).signed(rng, wide)

        size = 1 + 2 * sum(block.dimension for block in blocks)
        found = [
            *(s for s in found if s.size < size and s.elementwise),
            Scheme(size, merged),
            *(s for s in found if s.size > size),
        ]
    for step in _STEPS:
        sizes = [block.quadrature_size(step) for block in blocks]
        found += _couplings(partial(quadrature, step), sizes, rng, False)
    return [scheme for scheme in found if scheme.size < np.inf]


def _couplings(
    own: Callable[[bool], list[Cubature]], sizes: list[float], rng: Rng, signed: bool
) -> Iterator[Scheme]:
    def of_order(order: int, wide: bool) -> Cubature:
        return _anchored(own(wide), order, rng if wide else None)

    count, whole = len(sizes), float(np.prod(sizes))
    if count > 1 and whole > 1:
        yield Scheme(max(sizes), lambda wide: _elementwise(own(wide)), True, signed, 1)
    for order in range(1, min(count, 4) if whole > _ALL_STATES else 0):
        size = sum(comb(count, k) * (np.mean(sizes) - 1) ** k for k in range(order + 1))
        yield Scheme(float(size), partial(of_order, order), signed=signed, order=order)
    yield Scheme(whole, partial(of_order, count), signed=signed)


def leaning(lengths: Sequence[int], count: int, rng: Rng) -> NDArray[np.int64]:
    """Rows of ranks, from all the least to all the greatest.

    A product or a threshold of many switches shows only in such rows, and not in random ones.
    """
    return rng.binomial(np.subtract(lengths, 1), np.linspace(0, 1, count)[:, None])


def _elementwise(rules: list[Cubature]) -> Cubature:
    """All the blocks step through their rules together. A shorter rule repeats with no weight."""
    steps = np.arange(max(len(rule.x) for rule in rules))
    x = np.hstack([x[steps % len(x)] for x, _ in rules])
    return Cubature(x, np.transpose([np.pad(w, (0, len(steps) - len(w))) for _, w in rules]))


def _anchored(rules: list[Cubature], order: int, rng: Rng | None) -> Cubature:
    """Exact if no more than `order` blocks interact at once. The anchor is random if `rng` is."""
    count, lengths = len(rules), [len(rule.x) for rule in rules]
    # Of a long rule, whose points come from the centre outwards, only the first are typical.
    anchor = rng.integers([min(n, 2 + n // 3) for n in lengths]) if rng else np.zeros(count, int)
    rows, weights = [], []
    for size in range(order + 1) if order < count else [count]:
        times = (-1) ** (order - size) * comb(max(count - size - 1, 0), order - size)
        for moved in combinations(range(count), size):
            block_rows, block_weights = anchor[None], np.array([float(times)])
            for b in moved:
                block_rows = np.repeat(block_rows, lengths[b], axis=0)
                block_rows[:, b] = np.resize(np.arange(lengths[b]), len(block_rows))
                block_weights = np.outer(block_weights, rules[b].weights).ravel()
            rows.append(block_rows)
            weights.append(block_weights)
    distinct, which = np.unique(np.vstack(rows), axis=0, return_inverse=True)
    x = np.hstack([rule.x[column] for rule, column in zip(rules, distinct.T, strict=True)])
    summed: Floats = np.bincount(which, np.concatenate(weights)).astype(float)
    return Cubature(x, summed)
