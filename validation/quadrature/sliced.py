"""A marginal from the masses of a lattice's slices, by a spline through their logs."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline, make_interp_spline

from bayescheck.inputs.arrays import Floats, probabilities
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.quadrature.averaged import Averaged
from bayescheck.validation.quadrature.integrated import Integrated
from bayescheck.validation.quadrature.nodes import Moments, Nodes, moments

_DEGREE = 7
_EXTREME = 1e-4


class Slices:
    """One element has the value `x` at each of the `fine` places, which span the `levels`."""

    def __init__(self, levels: Floats, logs: Floats, fine: Floats, x: Floats) -> None:
        order = np.argsort(x)
        sign, self._x = order[-1] - order[0], x[order]
        self._t = np.sign(sign) * fine[order]
        self._place = CubicSpline(self._x, self._t)
        self._mass, rougher = (
            CubicSpline(self._t, np.exp(make_interp_spline(levels, logs, k)(fine[order])))
            for k in (_DEGREE, _DEGREE - 2)
        )
        self._below, self._rougher = self._mass.antiderivative(), rougher.antiderivative()
        self._total = self._below(self._t[-1])

    def _at(self, x: Floats) -> Floats:
        return np.asarray(self._place(np.clip(x, self._x[0], self._x[-1])))

    def cdf(self, x: Floats) -> Floats:
        return np.asarray(self._below(self._at(x)) / self._total)

    def error(self, x: Floats) -> Floats:
        """Of the cdf: what a spline of lower degree changes nearby, and what its mass lacks."""
        t = np.add.outer([-0.5, 0, 0.5], self._at(x)).clip(self._t[0], self._t[-1])
        change = self._below(t) / self._total - self._rougher(t) / self._rougher(self._t[-1])
        return np.asarray(abs(change).max(axis=0) + abs(self._total - 1))

    def logpdf(self, x: Floats) -> Floats:
        inside = (self._x[0] <= x) & (x <= self._x[-1])
        density = self._mass(self._at(x)) * self._place(x, 1) / self._total
        return np.where(inside, np.fmax(np.log(density), -np.inf), -np.inf)

    def ppf(self, q: Floats) -> Floats:
        x = np.interp(q, np.maximum.accumulate(self.cdf(self._x)), self._x)
        for _ in range(2):
            step = (q - self.cdf(x)) / np.exp(self.logpdf(x))
            x = np.where(np.isfinite(step), x + step, x).clip(self._x[0], self._x[-1])
        return np.asarray(x)

    def mode(self) -> float:
        """NaN unless it has one peak, away from the ends."""
        logs = self.logpdf(self._x)
        slope = CubicSpline(self._x, logs).derivative()
        peaks = slope.roots(extrapolate=False)
        peaks = peaks[self.logpdf(peaks) > logs.max() - 1e-3]
        inner = abs(self.cdf(peaks) - 0.5) < 0.499
        return float(peaks[0]) if len(peaks) == 1 and inner.all() else np.nan


class Sliced(Averaged):
    """It ends where the lattice does, which leaves out less than its error.

    Any `nested` integral gives the density, the mode and the extreme quantiles instead.
    """

    def __init__(
        self,
        name: str,
        nodes: Nodes,
        values: Floats,
        slices: Sequence[Slices],
        nested: Callable[[], Integrated] | None,
    ) -> None:
        super().__init__(name, values.shape[1:], nodes, discrete=False)
        self._values, self._slices, self._nested = values.reshape(len(values), -1), slices, nested

    def logpdf(self, x: ArrayLike) -> Floats:
        return self._nested().marginals[self.name].logpdf(x) if self._nested else super().logpdf(x)

    def ppf(self, q: ArrayLike) -> Floats:
        if self._nested and np.any(abs(probabilities(q, "q") - 0.5) > 0.5 - _EXTREME):
            return self._nested().marginals[self.name].ppf(q)
        return super().ppf(q)

    @cached_property
    @quiet()
    def moments(self) -> Moments:
        return moments(self.nodes, self._values)

    def _each(self, method: str, x: Floats) -> Floats:
        pairs = zip(self._slices, x.T, strict=True)
        return np.transpose([getattr(slices, method)(column) for slices, column in pairs])

    def _cdf_error(self, x: Floats) -> Floats:
        return self._each("error", x[None])[0]

    def _cdf(self, x: Floats) -> Floats:
        return self._each("cdf", x)

    def _ppf(self, q: Floats) -> Floats:
        return self._each("ppf", q)

    def _logpdf(self, x: Floats) -> Floats:
        return self._each("logpdf", x)

    @quiet()
    def mode(self) -> Floats:
        if self._nested:
            return self._nested().marginals[self.name].mode()
        modes = np.reshape([slices.mode() for slices in self._slices], self.shape)
        return super().mode() if np.isnan(modes).any() else modes[()]
