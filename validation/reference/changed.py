"""The marginal of a Deterministic that is a monotone function of one variable."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.validation.claims.deterministics import Deterministic
from bayescheck.validation.quadrature.averaged import Averaged
from bayescheck.validation.quadrature.nodes import Moments, Nodes


class Changed(Averaged):
    """Its quantiles are those of the `free` variable, carried over. Its moments are not."""

    def __init__(
        self, change: Deterministic, free: Marginal, nodes: Nodes, moments: Callable[[], Moments]
    ) -> None:
        nodes = free.nodes if isinstance(free, Averaged) else nodes
        super().__init__(change.name, change.shape, nodes, discrete=False)
        self._change, self._free, self._moments = change, free, moments

    @cached_property
    def moments(self) -> Moments:
        return self._moments()

    def _shaped(self, rows: Floats) -> Floats:
        return rows.reshape(len(rows), *self.shape)

    def _mirrored(self, q: Floats) -> Floats:
        return np.where(self._change.sign > 0, q, 1 - q)

    def _cdf_error(self, x: Floats) -> Floats:
        return np.full(
            len(x), self._free.quantile_error if isinstance(self._free, Averaged) else 0.0
        )

    def _cdf(self, x: Floats) -> Floats:
        q = self._free.cdf(self._change.backward(self._shaped(x)))
        return self._mirrored(q).reshape(x.shape)

    def _ppf(self, q: Floats) -> Floats:
        free = self._free.ppf(self._mirrored(self._shaped(q)))
        return self._change.forward(free).reshape(q.shape)

    def _logpdf(self, x: Floats) -> Floats:
        free, (lower, upper) = self._change.backward(y := self._shaped(x)), self._change.range
        logp = self._free.logpdf(free) - self._change.log_slope(free)
        return np.where((lower <= y) & (y <= upper), logp, -np.inf).reshape(x.shape)
