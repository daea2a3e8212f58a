"""A triangular map from normal scores to one mode's mass, fitted to weighted points.

After whitening, each coordinate has a mean and a log scale that are regressions on those before it,
which follows a bend or a funnel. What is left over is one of Johnson's S_U laws, which has a skew,
and tails heavier than any exponential. The map is smooth, so Sobol points keep their advantage.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.special import ndtr, ndtri

from bayescheck.inputs.arrays import Floats

_LIGHTEST_TAIL, _HEAVIEST_TAIL, _MOST_SKEW = 0.25, 1.0, 0.8
_SIGNIFICANT = 3.0  # standard errors, under which a coefficient is noise and is left out


@dataclass(frozen=True)
class Johnson:
    """x = median + scale × (sinh(tail n) + skew × (cosh(tail n) − 1)) / tail, for a normal n."""

    median: Floats
    scale: Floats
    tail: Floats
    skew: Floats

    @classmethod
    def fit(cls, x: Floats, weights: Floats) -> Self:
        """To each column's quantiles at 0, ±1 and ±2 normal sds."""
        levels = ndtr(np.arange(-2, 3))
        q = np.quantile(x, levels, axis=0, weights=weights, method="inverted_cdf")
        near, far, lean = (q[3] - q[1]) / 2, (q[4] - q[0]) / 2, (q[4] + q[0]) / 2 - q[2]
        by_width = np.arccosh(np.fmax(far / near / 2, 1))
        by_skew = np.arctanh(np.fmin(abs(lean) / far / _MOST_SKEW, 0.99))
        tail = np.clip(np.maximum(by_width, by_skew), _LIGHTEST_TAIL, _HEAVIEST_TAIL)
        skew = np.clip(np.nan_to_num(lean / far) / np.tanh(tail), -_MOST_SKEW, _MOST_SKEW)
        scale = np.maximum(near * tail / np.sinh(tail), far * tail / np.sinh(2 * tail))
        return cls(q[2], np.maximum(scale, 1e-3), tail, skew)

    def value(self, n: Floats) -> Floats:
        grown = np.exp(self.tail * n)
        bent = (1 + self.skew) * grown / 2 - (1 - self.skew) / grown / 2 - self.skew
        return self.median + self.scale / self.tail * bent

    def logpdf(self, x: Floats) -> Floats:
        y = self.tail / self.scale * (x - self.median) + self.skew
        n = (np.arcsinh(y / np.sqrt(1 - self.skew**2)) - np.arctanh(self.skew)) / self.tail
        return -(n**2 + np.log(2 * np.pi * self.scale**2 * (y**2 + 1 - self.skew**2))) / 2


@dataclass(frozen=True)
class Transport:
    """`z[order] = centre + root @ u`, and row k of each matrix is the regression of `u[k]`."""

    order: NDArray[np.intp]
    centre: Floats
    root: Floats
    levels: Floats
    slopes: Floats
    bends: Floats
    spreads: Floats
    residual: Johnson

    @classmethod
    def around(cls, centre: Floats, axes: Floats) -> Self:
        """Laplace's approximation, with heavier tails."""
        d, root = len(centre), np.linalg.qr(axes.T, mode="r").T
        none, zero = np.zeros((d, d)), np.zeros(d)
        residual = Johnson(zero, zero + 1, zero + max(_LIGHTEST_TAIL, d**-0.5), zero)
        return cls(np.arange(d), centre, root, zero, none, none, none, residual)

    @classmethod
    def fit(cls, z: Floats, weights: Floats) -> Self:
        weights, d = weights / weights.sum(), z.shape[1]
        order = _scales_first(z, weights)
        centre = weights @ z[:, order]
        offsets = z[:, order] - centre
        root = np.linalg.qr(np.sqrt(weights)[:, None] * offsets, mode="r").T
        root *= np.sign(np.diag(root))
        u = solve_triangular(root, offsets.T, lower=True).T
        soft, levels, (slopes, bends, spreads) = _softened(u), np.zeros(d), np.zeros((3, d, d))
        residuals, count = u.copy(), float(1 / (weights @ weights))
        for k in range(1, d):
            of_scale = np.column_stack([np.ones(len(u)), soft[:, :k]])
            of_mean = np.column_stack([np.ones(len(u)), u[:, :k], soft[:, :k] ** 2])
            scale = np.ones(len(u))
            for _ in range(3):
                mean = _regression(of_mean / scale[:, None], u[:, k] / scale, weights, count, k + 1)
                offset = u[:, k] - of_mean @ mean
                size = abs(offset / scale)  # a step of Fisher scoring for the log scale
                target = np.log(scale) + np.minimum(size / (weights @ size), 6) - 1
                spreads[k, :k] = _regression(of_scale, target, weights, count, 1)[1:]
                scale = np.exp(soft @ spreads[k])
            levels[k], slopes[k, :k], bends[k, :k] = mean[0], mean[1 : k + 1], mean[k + 1 :]
            residuals[:, k] = offset / scale
        residual = Johnson.fit(residuals, weights)
        return cls(order, centre, root, levels, slopes, bends, spreads, residual)

    def draw(self, uniform: Floats) -> Floats:
        u = np.asfortranarray(self.residual.value(ndtri(uniform[:, : len(self.order)])))
        soft = np.zeros_like(u)
        for k in range(len(self.order)):
            before, bent = soft[:, :k], np.flatnonzero(self.bends[k])
            u[:, k] *= np.exp(before @ self.spreads[k, :k])
            u[:, k] += u[:, :k] @ self.slopes[k, :k] + soft[:, bent] ** 2 @ self.bends[k, bent]
            u[:, k] += self.levels[k]
            soft[:, k] = _softened(u[:, k])
        return (self.centre + u @ self.root.T)[:, np.argsort(self.order)]

    def logpdf(self, z: Floats) -> Floats:
        offsets = z[:, self.order] - self.centre
        u = solve_triangular(self.root, offsets.T, lower=True, check_finite=False).T
        soft = _softened(u)
        mean = self.levels + u @ self.slopes.T + soft**2 @ self.bends.T
        log_scale = soft @ self.spreads.T
        terms = self.residual.logpdf((u - mean) * np.exp(-log_scale)) - log_scale
        return np.fmax(terms.sum(axis=1) - np.log(abs(np.diag(self.root))).sum(), -np.inf)


def _softened(u: Floats) -> Floats:
    """Nearly `u` in the bulk. It grows slowly beyond, where a regression has no points."""
    return 4 * np.arcsinh(u / 4)


def _regression(x: Floats, y: Floats, weights: Floats, count: float, kept: int) -> Floats:
    """Weighted least squares on the first `kept` columns, and on those others that matter."""
    weighted = x.T * weights
    gram, moment = weighted @ x + 1e-9 * np.eye(x.shape[1]), weighted @ y
    inverse = np.linalg.inv(gram)
    coefficients = inverse @ moment
    variances = np.diag(inverse) * (weights @ (y - x @ coefficients) ** 2) / count
    used = (np.arange(len(gram)) < kept) | (coefficients**2 > _SIGNIFICANT**2 * variances)
    coefficients[:] = 0
    coefficients[used] = np.linalg.solve(gram[np.ix_(used, used)], moment[used])
    return coefficients


def _scales_first(z: Floats, weights: Floats) -> NDArray[np.intp]:
    """The coordinates, led by those that say most about how far the others spread."""
    offsets = z - weights @ z
    scores = offsets / np.sqrt(weights @ offsets**2)
    sizes = abs(scores) - weights @ abs(scores)
    links = (scores.T * weights) @ sizes
    np.fill_diagonal(links, 0)
    return np.argsort(-np.sum(links**2, axis=1))
