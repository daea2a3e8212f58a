"""The sums of fitting and predicting, in memory that holds only the answer.

Each deviation is taken from its own class's centre. Expanding the square into matrix products
would cancel for a narrow class far from the others.
"""

import numpy as np
from numba import njit

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.labels import Codes

# Features per block: every class's parameters stay in cache, and a product seldom overflows.
BLOCK = 128
# Enough freedom to vectorise a sum or a product, while infinities keep their meaning.
compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


@njit(cache=True, nogil=True)  # in the order written, which is what keeps the digits
def running_moments(X: Floats, y: Codes, classes: int, weights: Floats) -> tuple[Floats, ...]:
    """Each class's weight, means and centred sums of squares, in one pass by Welford's update."""
    weight = np.zeros(classes)
    # Measured from one of its own values, a constant is exactly 0 and a high level costs nothing.
    shape = classes, X.shape[1]
    origin, shift, squares = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    for row in np.flatnonzero(weights):
        k = y[row]
        before = weight[k]
        weight[k] += weights[row]
        share = weights[row] / weight[k]
        x, o, m, s = X[row], origin[k], shift[k], squares[k]
        for d in range(len(x)):
            if not before:
                o[d] = x[d]
            gap = x[d] - o[d] - m[d]
            m[d] += share * gap
            s[d] += before * share * gap * gap
    return weight, origin + shift, squares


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


@compiled
def sums_of_scales(squares: Floats, gaps: Floats, pull: Floats, a: float) -> Floats:
    """Σ ln b, Σ 1/b and Σ gaps/b over features, where b = 1 + (squares + pull · gaps)/a."""
    total = np.zeros((3, len(pull)))
    for k in range(len(pull)):
        for start in range(0, squares.shape[1], BLOCK):
            s, g = squares[k, start : start + BLOCK], gaps[k, start : start + BLOCK]
            by_s, by_g = 1 / a, pull[k] / a
            product, inverses, ratios = 1.0, 0.0, 0.0
            for d in range(len(s)):
                b = 1 + by_s * s[d] + by_g * g[d]
                product *= b
                inverses += 1 / b
                ratios += 1 / b * g[d]
            if product < np.inf:
                total[0, k] += np.log(product)
            else:
                for d in range(len(s)):
                    total[0, k] += np.log(1 + by_s * s[d] + by_g * g[d])
            total[1, k] += inverses
            total[2, k] += ratios
    return total
