"""One element's marginal, by Gauss-Legendre rules on the panels of its outer integral."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebval
from numpy.typing import ArrayLike

from bayescheck.analytic.optimize import Maximum, ranked
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats, numbers, probabilities
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.quadrature.modes import only_mode, polish
from bayescheck.validation.quadrature.nested import NestedIntegral
from bayescheck.validation.quadrature.outer import integrate_outer
from bayescheck.validation.quadrature.panels import TO_SERIES, gauss_rule, log_sum
from bayescheck.validation.quadrature.tails import SIDES, Tail

_CELLS = 32
_T, _WEIGHTS, _ = gauss_rule(8)  # within one cell
_NODES = ((np.arange(_CELLS)[:, None] + _T) / _CELLS).ravel()  # across a panel
_NODE_WEIGHTS = np.tile(_WEIGHTS, _CELLS)


class PanelMarginal(Marginal):
    """Each panel is split into cells, so that a short Gauss rule gives the mass up to any point."""

    def __init__(
        self, nested: NestedIntegral, tail: Tail, label: str, centre: float, spread: float
    ) -> None:
        """Integrates, with errors weighted for an element of about this `centre` and `spread`."""
        self.nested, self._tail, self._label = nested, tail, label
        self._centre, self._spread = centre, spread
        self._link, self._axis = nested.coordinates.link, nested.axes[0]
        self.line = line = integrate_outer(nested, tail, centre, spread)
        self._panels = panels = line.panels[np.argsort(line.panels.lower)]
        self.log_mass = float(line.log_mass[0])
        self._series = (panels.values - self.log_mass) @ TO_SERIES
        masses = np.exp(chebval(2 * _NODES - 1, self._series.T)) * _NODE_WEIGHTS
        self._beyond = np.exp(line.beyond[0] - self.log_mass)
        # Normalised afresh, since the log of a large evidence has few digits after its point.
        total = masses.sum() / _CELLS + self._beyond.sum()
        self._series[:, 0] -= np.log(total)
        self._masses, self._beyond = masses / (_CELLS * total), self._beyond / total
        self._below = np.cumsum([self._beyond[0], *self._masses.reshape(-1, len(_T)).sum(axis=1)])
        self._y = panels.at(_NODES)
        self._x = self._link.value(self._y)

        # In a tail, x = anchor + reach × exp(growth × (w − cutoff)).
        link = self._link
        bounds = np.array([link.lower, link.upper])
        self._anchor = np.select(
            [link.bounded, link.bounded[::-1]], [bounds, bounds[::-1]], self._axis.origin
        )
        self._reach = link.value(self._axis.ends) - self._anchor
        self._growth = np.where(link.bounded, -1, 1)
        self._mean, self._sd = self._moments()

    def _beyond_cutoff(self, order: int, unit: float = 1) -> Floats:
        """Each tail's part of E[((x − anchor) / unit) ** order], and the error of that."""
        logs = np.array(self._tail.integral(order * self._growth)) - self.log_mass
        sizes = np.exp(logs + order * np.log(abs(self._reach) / unit + 1e-300))
        return sizes * np.sign(self._reach) ** order

    def _moments(self) -> tuple[float, float]:
        centre, (first, second) = self._centre, (self._beyond_cutoff(k)[0] for k in (1, 2))
        in_tails = np.sum(first + self._beyond * (self._anchor - centre))
        mean = centre + np.sum(self._masses * (self._x - centre)) + in_tails
        if not np.isfinite([mean, *second]).all():
            return mean, np.inf
        offset = self._anchor - mean
        in_tails = np.sum(second + 2 * offset * first + offset**2 * self._beyond)
        return mean, np.sqrt(np.sum(self._masses * (self._x - mean) ** 2) + in_tails)

    @cached_property
    def _central_nodes(self) -> Any:
        """The nodes nearest the quantiles at 2.5, 16, 50, 84 and 97.5%."""
        cumulative = self._beyond[0] + np.cumsum(self._masses)
        levels = [0.025, 0.16, 0.5, 0.84, 0.975]
        return np.searchsorted(cumulative, levels).clip(max=self._x.size - 1)

    @property
    def unit(self) -> float:
        """The sd, or half the central 68% interval if there is no sd."""
        lower, upper = self._x.ravel()[self._central_nodes[[1, 3]]]
        return self._sd if self._sd < np.inf else (upper - lower) / 2

    @cached_property
    def error(self) -> float:
        """A bound on the error of the log mass and the cdf, and in sds of moments and quantiles."""
        panels, unit = self._panels, self.unit
        finite = np.isfinite([0, self._mean, self._sd])
        in_tails = [abs(self._beyond_cutoff(k, unit)[1]).sum() for k in range(3)]
        of_mass = np.exp(log_sum(panels.log_error) - self.log_mass) + in_tails[0]
        # A quantile moves by the error in the mass over the density there.
        density = np.exp(self._log_density_at_nodes().ravel()[self._central_nodes].min())
        of_quantiles = of_mass * np.clip(0.25 / (unit * density), 1, 100)
        weighted = np.exp(self.line.log_error[0] - self.log_mass)
        shift = abs(self._mean - self._centre) / unit if finite[1] else 0
        of_moments = weighted * (self._spread / unit) ** finite[1:].sum()
        of_moments += of_mass * shift ** finite[1:].sum() + sum(in_tails[1:])
        error = np.max([of_moments, of_quantiles]) + np.spacing(abs(self._centre)) / unit
        return np.inf if np.isnan(error) else float(error)

    @property
    def tail_power(self) -> float:
        """The density falls as |x| to minus this power, in its heavier unbounded tail."""
        followed = ~np.array(self._link.bounded) & (self._tail.logp > -np.inf)
        return 1 + float(np.min(self._tail.rate, where=followed, initial=np.inf))

    def mean(self) -> Floats:
        return np.array(self._mean)[()]

    def sd(self) -> Floats:
        return np.array(self._sd)[()]

    def _log_density_at_nodes(self) -> Floats:
        per_t = np.log(self._masses * _CELLS / _NODE_WEIGHTS)
        return per_t - self._panels.log_stretch(_NODES) - self._link.log_slope(self._y)

    def _locate(self, y: Floats) -> tuple[Any, Floats]:
        """The last panel that starts at or before each `y`, and the t there."""
        panel = np.maximum(np.searchsorted(self._panels.lower, y, side="right") - 1, 0)
        panels = self._panels[panel]
        return panel, np.clip(panels.place(np.clip(y, panels.lower, panels.upper)), 0, 1)

    def _in_cell(self, panel: Any, cell: Any, t: Floats) -> Floats:
        """The mass from the start of a cell to `t`."""
        width = t - cell / _CELLS
        at = cell / _CELLS + np.outer(_T, width)
        return width * (_WEIGHTS @ np.exp(chebval(2 * at - 1, self._series[panel].T, tensor=False)))

    @quiet()
    def cdf(self, x: ArrayLike) -> Floats:
        x = numbers(x, "x")
        y = self._link.coordinate(x.ravel())
        panel, t = self._locate(y)
        cell = np.minimum(t * _CELLS, _CELLS - 1).astype(int)
        inside = self._below[panel * _CELLS + cell] + self._in_cell(panel, cell, t)
        side = (y > self._axis.origin).astype(int)
        further = self._axis.depth(y) - self._tail.w[side]
        rest = np.nan_to_num(self._beyond[side] * np.exp(self._tail.log_share(further, side)))
        return np.clip(np.where(further > 0, abs(side - rest), inside), 0, 1).reshape(x.shape)[()]

    @quiet()
    def ppf(self, q: ArrayLike) -> Floats:
        shape, q = np.shape(q), probabilities(q, "q").ravel()
        index = np.clip(np.searchsorted(self._below, q) - 1, 0, len(self._below) - 2)
        (panel, cell), wanted = np.divmod(index, _CELLS), q - self._below[index]
        start, stop = cell / _CELLS, (cell + 1) / _CELLS
        t = start + np.nan_to_num(wanted / np.diff(self._below)[index]).clip(0, 1) / _CELLS
        for _ in range(50):
            density = np.exp(chebval(2 * t - 1, self._series[panel].T, tensor=False))
            step = np.nan_to_num((wanted - self._in_cell(panel, cell, t)) / density)
            t, before = np.clip(t + step, start, stop), t
            if abs(t - before).max(initial=0) < 1e-12:
                break
        inside = self._panels[panel].at(t[:, None])[:, 0]
        side = (q > self._below[-1] - (q > 0.5) * 1e-15).astype(int)
        fall, rate = np.log(self._beyond[side] / abs(side - q)), self._tail.rate[side]
        further = fall / rate + (fall + self._tail.log_share(fall / rate, side)) / rate
        in_tail = abs(side - q) < self._beyond[side]
        y = np.where(in_tail, self._axis.at(self._tail.w[side] + further, SIDES[side]), inside)
        if np.isin(q, [0, 1]).any():  # finding the ends costs new integrals
            y = np.select([q == 0, q == 1], self._support(), y)
        return self._link.value(y).reshape(shape)[()]

    def _support(self) -> list[float]:
        """The ends of the panels where the support ends there, or else those of the coordinate."""
        ends = np.array([self._panels.lower[0], self._panels.upper[-1]])
        outside = ends + SIDES * 1e-3 * self.nested.sd
        return [*np.where(self.nested.log_density(outside) == -np.inf, ends, SIDES * np.inf)]

    @quiet()
    def logpdf(self, x: ArrayLike) -> Floats:
        x = numbers(x, "x")
        y = self._link.coordinate(x.ravel())
        result = np.full(len(y), -np.inf)
        result[np.isfinite(y)] = self._log_density(y[np.isfinite(y)])
        for side, bound in enumerate([self._link.lower, self._link.upper]):
            if np.isfinite(bound) and (x == bound).any():
                result[x.ravel() == bound] = self._at_bound(side)
        return result.reshape(x.shape)[()]

    def _at_bound(self, side: int) -> float:
        """The limit of the log density, which is finite if the tail's rate is one."""
        tail = self._tail
        excess, doubt = tail.rate[side] - 1, 2 * abs(tail.bend[side]) + tail.noise[side] + 1e-6
        level = tail.logp[side] - self._link.log_slope(self._axis.ends)[side] - self.log_mass
        if tail.logp[side] == -np.inf:  # too steep to have been followed, but it may level off
            far = self._log_density(self._axis.origin + SIDES[side] * np.array([24.0, 30.0]))
            excess, doubt, level = np.nan_to_num((far[0] - far[1]) / 6, nan=1), 0.01, far[1]
        return level if abs(excess) <= doubt else -np.sign(excess) * np.inf

    @cached_property
    def _noise(self) -> float:
        """How far `_log_density` may be off."""
        of_inner_integrals = 10 * self.nested.effort.tolerance if len(self.nested.axes) > 1 else 0
        return max(self._axis.noise.min(), of_inner_integrals)

    def _log_density(self, y: Floats) -> Floats:
        """From the model, or from the panels where they are exact and spare an integral."""
        panel, t = self._locate(y)
        panels = self._panels[panel]
        result = chebval(2 * t - 1, self._series[panel].T, tensor=False)
        result -= panels.log_stretch(t[:, None])[:, 0]
        afresh = (y < panels.lower) | (y > panels.upper) | (panels.error > self._noise)
        afresh |= len(self.nested.axes) == 1
        if afresh.any():
            result[afresh] = self.nested.log_density(y[afresh]) - self.log_mass
        return result - self._link.log_slope(y)

    def near_maxima(self) -> list[tuple[Floats, Floats]]:
        """A start on the first coordinate for each local maximum, with its width as `axes`."""
        smooth = self._panels.error < 0.01
        logp, y = self._log_density_at_nodes()[smooth].ravel(), self._y[smooth].ravel()
        slack = 1e-9 + 4 * np.repeat(self._panels.error[smooth], len(_NODES))
        padded = np.pad(logp, 1, constant_values=-np.inf)
        tops = np.flatnonzero((logp >= padded[:-2]) & (logp > padded[2:]))
        found: list[int] = []
        for top in tops[np.argsort(-logp[tops])]:
            between = (slice(min(top, other), max(top, other) + 1) for other in found)
            if len(found) < 32 and all(
                (logp + slack)[rows].min() < logp[top] - slack[top] for rows in between
            ):
                found.append(top)
        drops = [np.min(abs(y - y[i]), where=logp < logp[i] - 0.5, initial=np.inf) for i in found]
        widths = np.minimum(drops, self.nested.sd)
        return list(zip(y[found, None], widths[:, None, None], strict=True))

    @cached_property
    def _modes(self) -> list[Maximum]:
        def logp(y: Floats) -> Floats:
            return self._log_density(y[:, 0])

        return ranked(polish(logp, *near, [self._axis], self._noise) for near in self.near_maxima())

    @quiet()
    def mode(self) -> Floats:
        def value(maximum: Maximum) -> Floats:
            return self._link.value(maximum.centre[0])[()]

        return only_mode(self._modes, value, f"the density of {self._label}")
