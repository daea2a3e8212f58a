"""The independent pieces of a mean-field factor, in the conjugate-exponential families.

Each has a *signed rule*: a few points, with weights of either sign, at which its sufficient
statistics average to their expectations. The rule is exact for any function affine in them.
A value is a flat row of numbers.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import solve_triangular

from bayescheck.analytic.special import LOG_2PI
from bayescheck.inputs.arrays import Floats
from bayescheck.validation.tolerances import EPSILON, ON_A_BOUND

type Rng = np.random.Generator

_BULK, _TAILS = 12, np.array([3.5, 4.25, 5, 5.5])  # probes: how many, and how many sds out
SQUARE = "E[{0}]² taken for E[{0}²], which drops the variance of {0}"
LOG = "log E[{0}] taken for E[log {0}]"
RECIPROCAL = "1/E[{0}] taken for E[1/{0}]"
PLUGGED = "E[{0}] put in the place of {0}, as with 1/E[{0}] for E[1/{0}]"


class Cubature(NamedTuple):
    x: Floats
    weights: Floats


class ProbeSet(NamedTuple):
    """Values to test a density at, a central one first.

    Each stands for the mass exp(its log density − the first's + `log_volume`), at most 1.
    """

    x: Floats
    logq: Floats
    log_volume: Floats


class QBlock(ABC):
    """`dimension` standard normals make one draw."""

    dimension: int
    inversion_error = 0.0  # the most that a right formula for it can lose by inverting a matrix

    @abstractmethod
    def logpdf(self, x: Floats) -> Floats: ...

    @abstractmethod
    def from_normal(self, z: Floats) -> Floats: ...

    @abstractmethod
    def signed(self, rng: Rng, wide: bool) -> Cubature:
        """A fresh rule, whose first point is central. A `wide` one reaches into the tails."""

    def tempered(self) -> "QBlock":
        """A like law whose draws do not round onto a bound."""
        return self

    def slips(self) -> Iterator[tuple[str, "QBlock"]]:
        """Classic slips, each with a block whose signed rule makes it."""
        yield from ()

    def entropy(self, rng: Rng, slipped: "QBlock | None" = None) -> float:
        x, weights = (slipped or self).signed(rng, wide=False)
        return float(-weights @ self.logpdf(x))

    def quadrature_size(self, step: float) -> float:
        return (20 / step) ** self.dimension if 0 < self.dimension <= 3 else np.inf

    def quadrature(self, rng: Rng, step: float, wide: bool) -> Cubature:
        """The trapezoid rule in normal scores, shifted at random."""
        reach = (10 if self.dimension == 1 else 8) + (1 if wide else 0)
        line = np.arange(-reach, reach, step * (1.2 if wide else 1))
        grid = np.stack(np.meshgrid(*[line] * self.dimension), -1).reshape(-1, self.dimension)
        z = grid + step * rng.random(self.dimension)
        squares = np.sum(z**2, axis=1)
        order = np.argsort(squares)[: np.sum(squares < reach**2)]
        x, weights = self.from_normal(z[order]), special.softmax(-squares[order] / 2)
        inside = np.isfinite(self.logpdf(x))
        kept = inside | (weights[~inside].sum() > ON_A_BOUND)
        return Cubature(x[kept], weights[kept])

    def probes(self, rng: Rng) -> ProbeSet:
        d = self.dimension
        bulk, tails = rng.standard_normal((_BULK // 2, d)), rng.standard_normal((len(_TAILS), d))
        bulk *= 2 / abs(bulk).max()
        tails *= (_TAILS / np.linalg.norm(tails, axis=1))[:, None]
        x = self.tempered().from_normal(np.vstack([np.zeros(d), bulk, -bulk, tails, -tails]))
        logq = self.logpdf(x)
        log_mass = log_tail_mass(np.concatenate([np.zeros(1 + _BULK), _TAILS, _TAILS]))
        kept = np.isfinite(logq) | (np.arange(len(x)) == 0)
        return ProbeSet(x[kept], logq[kept], (log_mass - logq + logq[0])[kept])


@dataclass(frozen=True, eq=False)
class Atom(QBlock):
    """A point mass. Its entropy is left out of the bound, as in EM."""

    value: Floats
    dimension = 0

    def logpdf(self, x: Floats) -> Floats:
        return np.zeros(len(x))

    def from_normal(self, z: Floats) -> Floats:
        return np.tile(self.value, (len(z), 1))

    def signed(self, rng: Rng, wide: bool) -> Cubature:
        return Cubature(self.value[None], np.ones(1))


@dataclass(frozen=True, eq=False)
class NormalBlock(QBlock):
    """Its covariance is root rootᵀ, with `root` lower triangular. Statistics: x and x xᵀ."""

    mean: Floats
    root: Floats

    @property
    def dimension(self) -> int:  # type: ignore[override]
        return len(self.mean)

    @property
    def inversion_error(self) -> float:  # type: ignore[override]
        """ε κ², where κ is the condition number of its correlations."""
        root = self.root / np.linalg.norm(self.root, axis=1, keepdims=True)
        return EPSILON * np.linalg.cond(root) ** 4

    def logpdf(self, x: Floats) -> Floats:
        z = solve_triangular(self.root, (x - self.mean).T, lower=True, check_finite=False)
        return -np.sum(z**2 + LOG_2PI, axis=0) / 2 - np.log(np.diag(self.root)).sum()

    def from_normal(self, z: Floats) -> Floats:
        return self.mean + z @ self.root.T

    def signed(self, rng: Rng, wide: bool) -> Cubature:
        """The unscented transform, along random axes."""
        d = self.dimension
        reach = np.sqrt(d) * rng.uniform(1.1, 1.6) * (6 if wide else 1)
        steps = reach * rotation(d, rng)
        weights = np.append(1 - d / reach**2, np.full(2 * d, 0.5 / reach**2))
        return Cubature(self.from_normal(np.vstack([np.zeros(d), steps, -steps])), weights)

    def slips(self) -> Iterator[tuple[str, QBlock]]:
        yield SQUARE, replace(self, root=0 * self.root)
        sds = np.linalg.norm(self.root, axis=1)
        if self.dimension > 1:
            yield "the covariances within {0} dropped", replace(self, root=np.diag(sds))
        else:
            yield "the sd of {0} taken for its variance", replace(self, root=np.sqrt(self.root))


@dataclass(frozen=True, eq=False)
class DirichletBlock(QBlock):
    """Statistics: each log x. A beta is the `first` share of two."""

    alpha: Floats
    first: bool = False
    plugged: bool = False

    @property
    def dimension(self) -> int:  # type: ignore[override]
        return len(self.alpha) - 1

    def _logs(self, x: Floats) -> Floats:
        return np.hstack([np.log(x), np.log1p(-x)]) if self.first else np.log(x)

    def logpdf(self, x: Floats) -> Floats:
        log_beta = special.gammaln(self.alpha).sum() - special.gammaln(self.alpha.sum())
        return self._logs(x) @ (self.alpha - 1) - log_beta

    def from_normal(self, z: Floats) -> Floats:
        """Stick-breaking, with the smaller part of each break worked out to full precision."""
        a, b = self.alpha[:-1], np.cumsum(self.alpha[::-1])[-2::-1]
        tail, low = special.ndtr(-abs(z)), z < 0
        part = special.betaincinv(np.where(low, a, b), np.where(low, b, a), tail)
        broken, left = np.where(low, part, 1 - part), np.cumprod(np.where(low, 1 - part, part), 1)
        x = np.hstack([broken[:, :1], broken[:, 1:] * left[:, :-1], left[:, -1:]])
        return x[:, :1] if self.first else x

    def signed(self, rng: Rng, wide: bool) -> Cubature:
        """A central point, and one with each share shrunk."""
        k, mean = len(self.alpha), self.alpha / self.alpha.sum()
        logs = special.digamma(self.alpha) - special.digamma(self.alpha.sum())
        shrunk = np.diag(rng.uniform(1, 2, k) * (5 if wide else 1))
        x = special.softmax(np.log(mean + 0.1 / k) - np.vstack([np.zeros(k), shrunk]), axis=1)
        x = x[:, :1] if self.first else x
        return matching(x, self._logs(x), np.log(mean) if self.plugged else logs)

    def tempered(self) -> QBlock:
        return replace(self, alpha=np.maximum(self.alpha, 1))

    def slips(self) -> Iterator[tuple[str, QBlock]]:
        yield LOG, replace(self, plugged=True)


def log_tail_mass(scores: Floats) -> Floats:
    """Roughly, the mass that a probe so many sds out stands for. One in the bulk counts in full."""
    return np.where(scores > 2, np.log(scores.clip(min=2)) - scores**2 / 2, 0)


def matching(x: Floats, statistics: Floats, expected: Floats) -> Cubature:
    """Weights that sum to 1, under which the `statistics` of `x` have the `expected` means."""
    centred = statistics - expected
    system = np.vstack([np.ones(len(x)), (centred / abs(centred).max(axis=0)).T])
    return Cubature(x, np.linalg.lstsq(system, np.eye(len(system))[0])[0])


def rotation(size: int, rng: Rng) -> Floats:
    return np.linalg.qr(rng.standard_normal((size, size))).Q if size > 1 else np.ones((1, 1))
