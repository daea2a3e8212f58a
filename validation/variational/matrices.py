"""Blocks with a precision or a variance: the Wishart, its inverse, and the normal-Wishart."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.special import LOG_2PI
from bayescheck.inputs.arrays import Floats
from bayescheck.validation.variational import blocks
from bayescheck.validation.variational.blocks import LOG, RECIPROCAL, Cubature, QBlock, Rng


@dataclass(frozen=True, eq=False)
class WishartBlock(QBlock):
    """A Wishart matrix W or its inverse; in one dimension, a gamma or an inverse gamma.

    Statistics: W and log|W|. `plugged` holds the slips that its rule is to make.
    """

    law: laws.Wishart | laws.InverseWishart
    plugged: tuple[str, ...] = ()

    @property
    def dimension(self) -> int:  # type: ignore[override]
        return self.law.size * (self.law.size + 1) // 2

    @property
    def is_inverse(self) -> bool:
        return isinstance(self.law, laws.InverseWishart)

    @cached_property
    def _root(self) -> Floats:
        """Of the scale of W."""
        scale = self.law.scale
        return np.linalg.cholesky(np.linalg.inv(scale) if self.is_inverse else scale)

    def matrices(self, x: Floats) -> Floats:
        return x.reshape(-1, self.law.size, self.law.size)

    def _values(self, roots: Floats) -> Floats:
        """From triangular R with R Rᵀ the whitened W."""
        roots = self._root @ roots
        if self.is_inverse:
            singular = (np.diagonal(roots, axis1=1, axis2=2) == 0).any(axis=1)[:, None, None]
            roots = np.linalg.inv(np.where(singular, np.nan, roots)).mT
        x = roots @ roots.mT
        return ((x + x.mT) / 2).reshape(len(x), -1)

    def logpdf(self, x: Floats) -> Floats:
        return self.law.joint_logpdf({self.law.labels[0]: self.matrices(x)})

    def from_normal(self, z: Floats) -> Floats:
        """Bartlett's decomposition."""
        p = self.law.size
        shapes, scores = (self.law.df - np.arange(p)) / 2, z[:, :p]
        tail = special.ndtr(-abs(scores))
        low, high = special.gammaincinv(shapes, tail), special.gammainccinv(shapes, tail)
        roots = np.sqrt(2 * np.where(scores < 0, low, high))[:, None] * np.eye(p)
        roots[:, *np.tril_indices(p, -1)] = z[:, p:]
        return self._values(roots)

    def signed(self, rng: Rng, wide: bool) -> Cubature:
        """E W times I, I + tS and I − S, whose weights t : 1 keep the mean for any S."""
        p, df = self.law.size, self.law.df
        plugged = df - p - 1 if self.is_inverse else df  # whitened, W at the variable's mean
        mean = plugged if RECIPROCAL in self.plugged else df
        log_det = np.sum(special.digamma((df - np.arange(p)) / 2) + np.log(2))
        log_det = p * np.log(plugged) if LOG in self.plugged else log_det
        s = 1 - 10 ** rng.uniform(-3, -1, p) if wide else rng.uniform(0.3, 0.7, p)
        t, axes = rng.uniform(1, 2) * (20 if wide else 1), blocks.rotation(p, rng)
        weight = (log_det - p * np.log(mean)) / np.sum(np.log1p(t * s) / t + np.log1p(-s))
        w = mean * (axes * (1 + np.outer([0, t, -1], s))[:, None]) @ axes.T
        weights = np.array([1 - weight / t - weight, weight / t, weight])
        return Cubature(self._values(np.linalg.cholesky(w)), weights)

    def tempered(self) -> "WishartBlock":
        df = np.maximum(self.law.df, self.law.size + 1)
        stretch = (df / self.law.df) ** (1 if self.is_inverse else -1)
        return WishartBlock(self.law.replace(df=df, scale=self.law.scale * stretch))

    def slips(self) -> Iterator[tuple[str, QBlock]]:
        if not self.is_inverse:
            yield LOG, replace(self, plugged=(LOG,))
            yield blocks.PLUGGED, blocks.Atom(np.ravel(self.law.df * self.law.scale))
        elif self.law.df > self.law.size + 1:
            for plugged in (RECIPROCAL,), (LOG,), (RECIPROCAL, LOG):
                yield ", and ".join(plugged), replace(self, plugged=plugged)


@dataclass(frozen=True, eq=False)
class NormalWishartBlock(QBlock):
    """A Gaussian whose precision is a multiple of the `spread`'s W, and then that spread.

    `given` is the Gaussian when W is the identity. W may be a scalar, as in a normal-gamma.
    """

    given: blocks.NormalBlock
    spread: WishartBlock

    @property
    def dimension(self) -> int:  # type: ignore[override]
        return self.given.dimension + self.spread.dimension

    def _roots(self, spreads: Floats) -> Floats:
        """Of the Gaussian's covariance; NaN where a spread has rounded to a singular one."""
        valid = np.isfinite(self.spread.logpdf(spreads))[:, None, None]
        x = np.where(valid, self.spread.matrices(spreads), np.eye(self.spread.law.size))
        roots = np.linalg.cholesky(x if self.spread.is_inverse else np.linalg.inv(x))
        roots = self.given.root * roots if self.spread.law.size == 1 else self.given.root @ roots
        return np.where(valid, roots, np.nan)

    def logpdf(self, x: Floats) -> Floats:
        means, spreads = np.split(x, [self.given.dimension], axis=1)
        roots = self._roots(spreads)
        z = np.linalg.solve(roots, (means - self.given.mean)[..., None])[..., 0]
        log_sds = np.log(np.diagonal(roots, axis1=1, axis2=2))
        return self.spread.logpdf(spreads) - np.sum((z**2 + LOG_2PI) / 2 + log_sds, axis=1)

    def from_normal(self, z: Floats) -> Floats:
        own, rest = np.split(z, [self.given.dimension], axis=1)
        spreads = self.spread.from_normal(rest)
        return np.hstack([self.given.mean + np.matvec(self._roots(spreads), own), spreads])

    def signed(self, rng: Rng, wide: bool) -> Cubature:
        spreads, outer = self.spread.signed(rng, wide)
        rules = [replace(self.given, root=root).signed(rng, wide) for root in self._roots(spreads)]
        means, inner = map(np.array, zip(*rules, strict=True))
        x = np.hstack([np.vstack([*means]), np.repeat(spreads, inner.shape[1], axis=0)])
        return Cubature(x, (outer[:, None] * inner).ravel())

    def tempered(self) -> QBlock:
        return replace(self, spread=self.spread.tempered())

    def slips(self) -> Iterator[tuple[str, QBlock]]:
        yield blocks.SQUARE, replace(self, given=replace(self.given, root=0 * self.given.root))
        for slip, spread in self.spread.slips():
            if isinstance(spread, WishartBlock):
                yield slip.replace("{0}", "{1}"), replace(self, spread=spread)
