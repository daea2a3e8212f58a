"""One sweep for each number of the model. Each finds the evidence anew, which checks the others."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConverged
from bayescheck.validation import points
from bayescheck.validation.modes.search import Mode
from bayescheck.validation.quadrature.coordinates import Atlas, Chart, Frame, Number, Solved
from bayescheck.validation.quadrature.marginal import Curve
from bayescheck.validation.quadrature.meter import Meter
from bayescheck.validation.quadrature.modes import Summit, polish, ranked
from bayescheck.validation.quadrature.nested import Care, Sections, Sweep, nodes
from bayescheck.validation.quadrature.panels import log_sum
from bayescheck.validation.quadrature.profile import (
    Profile,
    find_tail,
    first_guess,
    require_integrable_pole,
    trace,
)
from bayescheck.validation.quadrature.survey import horizons, in_frame
from bayescheck.validation.quadrature.tails import Axis


def label(shapes: points.Shapes, number: Number) -> str:
    name, element = number
    return points.label(name, np.unravel_index(element, shapes[name]))


class Enumeration:
    """The exact sum over a model that has only discrete variables."""

    def __init__(self, meter: Meter, states: Floats) -> None:
        self.states, self.curves = states, dict[Number, Curve]()
        heights = meter.logp(np.empty((len(states), 0)), states)
        if heights.max() == -np.inf:
            raise InputError("the model gives every value of its variables zero probability")
        if heights.max() == np.inf:
            raise ImproperPosterior("the posterior is improper: one state has infinite mass")
        self.log_evidence = float(log_sum(heights))
        self.log_state_masses = heights - self.log_evidence
        top = meter.density.constrain(np.empty((1, 0)), states[heights.argmax()])
        self.rounding = self.error = float(meter.density.rounding(top)[0]) + 1e-15

    def nodes(self) -> tuple[Floats, Floats, Floats]:
        return np.empty((len(self.states), 0)), self.states, np.exp(self.log_state_masses)

    def summits(self) -> list[Summit]:
        """The likeliest states."""
        heights, nowhere = self.log_state_masses, np.empty(0)
        best = np.argsort(-heights)[:8]
        return ranked(
            [
                Summit(nowhere, heights[i], nowhere, 10 * self.error, state=self.states[i])
                for i in best
            ]
        )


class Solution:
    def __init__(self, meter: Meter, peaks: list[Mode], states: Floats, care: Care) -> None:
        self.states, self._meter, self._peaks, self._care = states, meter, peaks, care
        self._atlas = Atlas(meter.density, peaks[0], states)
        self._surveys: dict[Frame | Solved, tuple[list[Mode], list[Axis]]] = {}
        self.curves: dict[Number, Curve] = {}
        self._profiles: dict[Chart, Profile] = {}
        for number, chart in self._atlas.charts.items():
            if chart:
                self.curves[number] = self._curve(
                    self._sweep(chart), label(meter.density.shapes, number)
                )
                self._profiles[chart] = self.curves[number].profile

        evidences = [curve.log_mass for curve in self.curves.values()]
        errors = [curve.error for curve in self.curves.values()]
        self.log_evidence, self.log_state_masses = evidences[np.argmin(errors)], np.zeros(1)
        if meter.density.discrete:
            evidences.append(float(log_sum(self._by_state.log_mass)))
            errors.append(float(np.exp(log_sum(self._by_state.log_error) - evidences[-1])))
            self.log_state_masses = self._by_state.log_mass - evidences[-1]
        self.error = float(np.max(errors) + np.ptp(evidences))
        self.rounding = float(self._main.axes[0].noise.min())
        self.axes = [axis for _, axes in self._surveys.values() for axis in axes]

    def _curve(self, sweep: Sweep, name: str) -> Curve:
        tail = find_tail(sweep, self.states, name)
        curve = Curve(trace(sweep, self.states, tail, *first_guess(sweep)), name)
        # Errors were weighted by a guess of the spread, which must not have been too wide.
        if 0 < 3 * curve.unit < curve.profile.spread and curve.error > 30 * self._care.tolerance:
            curve = Curve(trace(sweep, self.states, tail, curve.profile.centre, curve.unit), name)
        if not curve.error < 1e-3:
            require_integrable_pole(curve.profile, name)
        return curve

    def _sweep(self, chart: Chart) -> Sweep:
        if chart.frame not in self._surveys:
            peaks = [in_frame(chart.frame, peak) for peak in self._peaks]
            self._surveys[chart.frame] = peaks, horizons(self._meter.density, chart.frame, peaks)
        peaks, axes = self._surveys[chart.frame]
        if (rounding := axes[0].noise.min()) > 0.01:
            raise NotConverged(
                f"rounding moves the model's log density by up to {rounding:.1g} at its peak, so "
                "it cannot be integrated: centre or rescale the data"
            )
        return Sweep(self._meter, chart, peaks, axes, self._care)

    @cached_property
    def _main(self) -> Sweep:
        """A sweep in coordinates that need no root finding."""
        sweeps = (p.sweep for chart, p in self._profiles.items() if isinstance(chart.frame, Frame))
        return next(sweeps, None) or self._sweep(self._atlas.plain_chart())

    @cached_property
    def _by_state(self) -> Sections:
        if self._main.chart in self._profiles and not self._meter.density.discrete:
            return self._profiles[self._main.chart].line
        return self._main.sections(self.states, self._main.exact)

    @cached_property
    def _rows(self) -> tuple[Floats, Floats, Floats]:
        rows, weights = nodes(
            self._main, self.states, np.exp(self.log_state_masses), self._by_state
        )
        return rows[:, self._main.width :], rows[:, : self._main.width], weights

    def nodes(self) -> tuple[Floats, Floats, Floats]:
        """`z`, `state` and probabilities."""
        y, state, weights = self._rows
        return self._main.chart.to_z(y, state)[0], state, weights

    def summits(self) -> list[Summit]:
        """The local maxima of the joint density, with their places as `z`."""
        sweep, found = self._main, []
        for y, state, axes in self._starts():
            summit = polish(partial(self._height, state=state), y, axes, sweep.axes, self.rounding)
            found.append(replace(summit, state=state))
        return [
            replace(summit, place=sweep.chart.to_z(summit.place[None], summit.state[None])[0][0])
            for summit in ranked(found)
        ]

    def _height(self, y: Floats, state: Floats) -> Floats:
        state = np.broadcast_to(state, (len(y), state.shape[-1]))
        return self._meter.density.logp_at(
            self._main.chart.to_z(y, state)[0], state, jacobian=False
        )

    def _starts(self) -> list[tuple[Floats, Floats, Floats]]:
        """Every maximum along a lone coordinate; otherwise the peaks and the highest nodes."""
        sweep = self._main
        if len(sweep.axes) == 1 and not sweep.width and sweep.chart in self._profiles:
            places, widths = Curve(self._profiles[sweep.chart], "").summits()
            return [
                (np.array([y]), np.empty(0), np.array([[w]]))
                for y, w in zip(places, widths, strict=True)
            ]
        starts = list(zip(sweep.centres, sweep.peak_states, sweep.roots, strict=True))
        y, state, weights = self._rows
        # The highest node on each side of the peak, since a pole or a tie may lie in any of them.
        heavy = np.argsort(-weights)[:: 1 + len(y) // int(1e7 / self._meter.density.size + 100)]
        y, state = y[heavy], state[heavy]
        heights = self._height(y, state)
        best = max(self._height(centre[None], own)[0] for centre, own, _ in starts)
        scores = np.linalg.solve(sweep.roots[0], (y - sweep.centres[0]).T).T
        for side in np.vstack([scores.T > 2, scores.T < -2, np.ones(len(y), bool)]):
            top = np.argmax(np.where(side, heights, -np.inf))
            apart = abs(scores[top]).max() > 2 or not np.array_equal(state[top], sweep.top.state)
            if side[top] and apart and heights[top] > best - 0.5:
                starts.append((y[top], state[top], sweep.roots[0]))
        return starts
