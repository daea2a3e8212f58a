"""Sums over features for every row and class, in memory that holds only the answer.

Each deviation is taken from its own class's centre. Expanding the square into matrix products
would cancel for a narrow class far from the others.
"""

import numpy as np
from numba import njit

from bayescheck.inputs.arrays import Floats

# Features per block: every class's parameters stay in cache, and a product seldom overflows.
BLOCK = 128
# Enough freedom to vectorise a sum or a product, while infinities keep their meaning.
compiled = njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})


@compiled
def sum_of_squares(X: Floats, centre: Floats, inverse_width: Floats) -> Floats:
    """Σ z² over features, where z = (x − centre) / width."""
    total = np.zeros((len(X), len(centre)))
    for start in range(0, X.shape[1], BLOCK):
        block = slice(start, start + BLOCK)
        for row in range(len(X)):
            x = X[row, block]
            for k in range(len(centre)):
                m, w = centre[k, block], inverse_width[k, block]
                squares = 0.0
                for d in range(len(x)):
                    squares += ((x[d] - m[d]) * w[d]) ** 2
                total[row, k] += squares
    return total


@compiled
def sum_of_logs(X: Floats, centre: Floats, inverse_width: Floats) -> Floats:
    """Σ ln(1 + z²) over features, as the log of a product: one logarithm for a whole block."""
    total = np.zeros((len(X), len(centre)))
    for start in range(0, X.shape[1], BLOCK):
        block = slice(start, start + BLOCK)
        for row in range(len(X)):
            x = X[row, block]
            for k in range(len(centre)):
                m, w = centre[k, block], inverse_width[k, block]
                product = 1.0
                for d in range(len(x)):
                    product *= 1 + ((x[d] - m[d]) * w[d]) ** 2
                if product < np.inf:
                    total[row, k] += np.log(product)
                else:
                    for d in range(len(x)):
                        total[row, k] += 2 * np.log(np.hypot(1, (x[d] - m[d]) * w[d]))
    return total
