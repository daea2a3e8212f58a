"""Marginals that are averages over nodes: of point masses, or of the laws given each node."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, ndtri

from bayescheck.analytic.distributions.numerical import over_leading_axes, sd_or_spread
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats, numbers, probabilities
from bayescheck.inputs.errors import NotConverged, NoUniqueMode
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.quadrature.integrated import Integrated
from bayescheck.validation.quadrature.nodes import Moments, Nodes, moments

_CENTRAL = 0.025, 0.5, 0.975
_SETTLED = 1e-6  # sds: a Newton step this short leaves its square
_MOST_VALUES = 4096  # of a discrete law, that are searched for its mode


class Averaged(Marginal):
    """The law of each element of `name`. A moment that the nodes cannot find is NaN."""

    def __init__(self, name: str, shape: tuple[int, ...], nodes: Nodes, discrete: bool) -> None:
        self.name, self.shape, self.nodes, self.discrete = name, shape, nodes, discrete

    @property
    @abstractmethod
    def moments(self) -> Moments: ...

    @abstractmethod
    def _cdf_error(self, x: Floats) -> Floats:
        """At one row of values."""

    @abstractmethod
    def _cdf(self, x: Floats) -> Floats:
        """This and the next two take and give rows, with a column for each element."""

    @abstractmethod
    def _ppf(self, q: Floats) -> Floats: ...

    @abstractmethod
    def _logpdf(self, x: Floats) -> Floats: ...

    @quiet()
    def _by_rows(self, function: Callable[[Floats], Floats], x: Floats) -> Floats:
        def on_batch(batch: Floats) -> Floats:
            return function(batch.reshape(len(batch), prod(self.shape)))

        return over_leading_axes(on_batch, x, self.shape)[()]

    def cdf(self, x: ArrayLike) -> Floats:
        return self._by_rows(self._cdf, numbers(x, "x")).clip(0, 1)

    def ppf(self, q: ArrayLike) -> Floats:
        return self._by_rows(self._ppf, probabilities(q, "q"))

    def logpdf(self, x: ArrayLike) -> Floats:
        return self._by_rows(self._logpdf, numbers(x, "x"))

    def limit(self, orders: Floats) -> None:
        """Give up each element's moments above its order, which a far tail makes infinite."""
        found = self.moments
        mean, sd = np.where([orders >= 1, orders >= 2], found[:2], np.nan)
        vars(self)["moments"] = found._replace(mean=mean, sd=sd)

    def mean(self) -> Floats:
        return self.moments.mean.reshape(self.shape).copy()[()]

    def sd(self) -> Floats:
        return self.moments.sd.reshape(self.shape).copy()[()]

    def mode(self) -> Floats:
        lower, upper = self.interval(0.999) if self.discrete else (0, np.inf)
        if not (count := np.max(upper - lower) + 1) <= _MOST_VALUES:
            raise NotConverged(f"the mode of {self.name} is not known: use its median or mean")
        values = lower + np.arange(count).reshape(-1, *[1] * len(self.shape))
        masses = np.exp(self.logpdf(values))
        if (np.sum(masses >= masses.max(axis=0) - 2 * self.quantile_error, axis=0) > 1).any():
            raise NoUniqueMode(f"the mode of {self.name} is not unique: two values are tied")
        return np.asarray(lower + masses.argmax(axis=0), float)[()]

    @property
    def error(self) -> float:
        """In sds, of the means and sds."""
        return float(self.moments.error.max(initial=0))

    @cached_property
    @quiet()
    def central(self) -> Floats:
        """The quantiles at 2.5, 50 and 97.5%, a row for each."""
        return self._ppf(np.outer(_CENTRAL, np.ones(prod(self.shape))))

    @cached_property
    @quiet()
    def quantile_error(self) -> float:
        """Of the cdf and, in sds, of the central quantiles."""
        errors = np.array([self._cdf_error(x) for x in self.central])
        if not self.discrete:
            densities = np.exp(self._logpdf(self.central)) * np.ravel(sd_or_spread(self))
            errors *= np.clip(np.nan_to_num(1 / densities, nan=1), 1, 100)
        return float(errors.max(initial=0))


class Weighted(Averaged):
    """Of `values`, one for each node. Its density is only a smoothed difference of its cdf."""

    def __init__(self, name: str, nodes: Nodes, values: Floats, exact: Moments | None = None):
        """`exact` are better moments, if other nodes gave them."""
        self._values, self._exact = values.reshape(len(values), -1).astype(float), exact
        whole = bool(np.all(self._values == np.round(self._values)))
        super().__init__(name, values.shape[1:], nodes, whole)

    @cached_property
    @quiet()
    def moments(self) -> Moments:
        return self._exact or moments(self.nodes, self._values, unit=self.discrete)

    @cached_property
    def _steps(self) -> list[tuple[Floats, Floats]]:
        """Each element's distinct values, and the mass before each and after the last."""
        steps, rows = [], self.nodes.weights > 0
        for column in self._values[rows].T:
            column = column if not np.isnan(column).any() else column * np.nan
            values, index = np.unique(column, return_inverse=True)
            masses = np.cumsum(np.bincount(index, self.nodes.weights[rows]))
            steps.append((values, np.append(0, masses / masses[-1])))
        return steps

    def _cdf_error(self, x: Floats) -> Floats:
        return self.nodes.error((self._values <= x).astype(float))

    def _cdf(self, x: Floats) -> Floats:
        pairs = zip(self._steps, x.T, strict=True)
        return np.transpose([below[v.searchsorted(at, "right")] for (v, below), at in pairs])

    def _ppf(self, q: Floats) -> Floats:
        pairs = zip(self._steps, q.T, strict=True)
        return np.transpose([v[below[1:].searchsorted(at)] for (v, below), at in pairs])

    def _logpdf(self, x: Floats) -> Floats:
        q = self._cdf(x)
        if self.discrete:
            return np.log(q - self._cdf(np.ceil(x) - 1))
        reach = 0.1 * q * (1 - q) + 0.02 * np.sqrt(q * (1 - q))
        lower, upper = (self._ppf(np.clip(q + side * reach, 0, 1)) for side in (-1, 1))
        return np.fmax(np.log((self._cdf(upper) - self._cdf(lower)) / (upper - lower)), -np.inf)


class Mixed(Averaged):
    """Of the laws given each node, in `pieces`: some rows of the nodes, and their laws.

    Any `nested` integral, which keeps this variable in, gives the mode of a continuous one.
    """

    def __init__(
        self,
        name: str,
        nodes: Nodes,
        pieces: Sequence[tuple[slice, Marginal]],
        nested: Callable[[], Integrated] | None = None,
    ) -> None:
        self._pieces, self._nested, first = pieces, nested, pieces[0][1]
        super().__init__(name, np.shape(first.mean())[1:], nodes, first.discrete)

    def mode(self) -> Floats:
        if self._nested and not self.discrete:
            return self._nested().marginals[self.name].mode()
        return super().mode()

    def _given_nodes(self, method: str, *x: Floats, every: bool = True) -> Iterator[Floats]:
        """Piece by piece; unless `every`, without those that only measure the error."""
        for rows, law in self._pieces:
            weights = self.nodes.weights[rows]
            if every or weights.any():
                values = getattr(law, method)(*(row.reshape(1, *self.shape) for row in x))
                yield np.broadcast_to(values, (len(weights), *self.shape)).reshape(len(weights), -1)

    @cached_property
    def _weights(self) -> Floats:
        weights = (self.nodes.weights[rows] for rows, _ in self._pieces)
        return np.concatenate([own for own in weights if own.any()])

    def _used(self, method: str, x: Floats) -> Floats:
        return np.vstack([*self._given_nodes(method, x, every=False)])

    @cached_property
    @quiet()
    def moments(self) -> Moments:
        means, sds = (np.vstack([*self._given_nodes(method)]) for method in ("mean", "sd"))
        return moments(self.nodes, means, sds, unit=self.discrete)

    def _cdf_error(self, x: Floats) -> Floats:
        return self.nodes.error(np.vstack([*self._given_nodes("cdf", x)]))

    def _cdf(self, x: Floats) -> Floats:
        return np.reshape([self._weights @ self._used("cdf", row) for row in x], x.shape)

    def _logpdf(self, x: Floats) -> Floats:
        weights = self._weights[:, None]
        return np.reshape([logsumexp(self._used("logpdf", row), 0, weights) for row in x], x.shape)

    def _ppf(self, q: Floats) -> Floats:
        return np.reshape([self._quantile(row) for row in q], q.shape)

    def _quantile(self, q: Floats) -> Floats:
        """Newton's method within a bracket: Cantelli's, or else the nodes' own quantiles."""
        mean, sd = self.moments[:2]
        lower, upper = mean - sd * np.sqrt(1.1 / q), mean + sd * np.sqrt(1.1 / (1 - q))
        x = mean + sd * ndtri(q)
        if not np.isfinite(lower + upper).all():
            each = self._used("ppf", q)
            lower, upper, x = each.min(axis=0), each.max(axis=0), each[self._weights.argmax()]
            x = np.select([q == 0, q == 1], [lower, upper], x)
        if self.discrete:
            lower, upper = np.ceil(lower) - 1, np.floor(upper)
        settled = (q == 0) | (q == 1) | (lower == upper)
        for _ in range(200):
            if settled.all():
                break
            x = np.where(settled, x, np.floor((lower + upper + 1) / 2)) if self.discrete else x
            excess = self._cdf(x[None])[0] - q * (1 - 1e-12 * self.discrete)
            lower, upper = np.where(excess < 0, [x, upper], [lower, x])
            if self.discrete:
                x, settled = np.where(settled, x, upper), settled | (upper - lower <= 1)
                continue
            step = -excess / np.exp(self._logpdf(x[None])[0])
            inside = (lower <= x + step) & (x + step <= upper)
            middle = np.sinh((np.arcsinh(lower) + np.arcsinh(upper)) / 2)
            x = np.where(settled, x, np.where(inside, x + step, middle))
            settled |= inside & (abs(excess) < _SETTLED * q * (1 - q))
            settled |= upper - lower <= 1e-14 * np.fmax(abs(x), np.fmin(sd, 1))
        return x
