"""One sweep for each number of the model. Each finds the evidence anew, which checks the others."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayescheck.analytic.optimize import Maximum, ranked
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConverged
from bayescheck.validation import points
from bayescheck.validation.modes.search import Mode
from bayescheck.validation.quadrature.budget import EvaluationBudget
from bayescheck.validation.quadrature.coordinates import (
    CoordinateChooser,
    Coordinates,
    Element,
    Frame,
    Solved,
)
from bayescheck.validation.quadrature.marginal import PanelMarginal
from bayescheck.validation.quadrature.modes import polish
from bayescheck.validation.quadrature.nested import Effort, LineIntegrals, NestedIntegral, nodes
from bayescheck.validation.quadrature.outer import (
    OuterIntegral,
    find_tail,
    first_guess,
    integrate_outer,
    require_integrable_pole,
)
from bayescheck.validation.quadrature.panels import log_sum
from bayescheck.validation.quadrature.survey import cutoffs, in_frame
from bayescheck.validation.quadrature.tails import Axis


def label(shapes: points.Shapes, number: Element) -> str:
    name, element = number
    return points.label(name, np.unravel_index(element, shapes[name]))


class Enumeration:
    """The exact sum over a model that has only discrete variables."""

    def __init__(self, budget: EvaluationBudget, states: Floats) -> None:
        self.states, self.marginals = states, dict[Element, PanelMarginal]()
        logp = budget.logp(np.empty((len(states), 0)), states)
        if logp.max() == -np.inf:
            raise InputError("the model gives every value of its variables zero probability")
        if logp.max() == np.inf:
            raise ImproperPosterior("the posterior is improper: one state has infinite mass")
        self.log_evidence = float(log_sum(logp))
        self.log_state_masses = logp - self.log_evidence
        top = budget.density.constrain(np.empty((1, 0)), states[logp.argmax()])
        self.rounding = self.error = float(budget.density.rounding(top)[0]) + 1e-15

    def nodes(self) -> tuple[Floats, Floats, Floats]:
        return np.empty((len(self.states), 0)), self.states, np.exp(self.log_state_masses)

    def maxima(self) -> list[Maximum]:
        """The likeliest states."""
        logp, nowhere = self.log_state_masses, np.empty(0)
        best = np.argsort(-logp)[:8]
        return ranked(
            [
                Maximum(nowhere, self.states[i], logp[i], np.eye(0), False, 10 * self.error)
                for i in best
            ]
        )


class Solution:
    def __init__(
        self, budget: EvaluationBudget, peaks: list[Mode], states: Floats, effort: Effort
    ) -> None:
        self.states, self._budget, self._peaks, self._effort = states, budget, peaks, effort
        self._chooser = CoordinateChooser(budget.density, peaks[0], states)
        self._by_frame: dict[Frame | Solved, tuple[list[Mode], list[Axis]]] = {}
        self.marginals: dict[Element, PanelMarginal] = {}
        self._outer: dict[Coordinates, OuterIntegral] = {}
        for number, coordinates in self._chooser.by_element.items():
            if coordinates:
                self.marginals[number] = self._marginal(
                    self._nested(coordinates), label(budget.density.shapes, number)
                )
                self._outer[coordinates] = self.marginals[number].outer

        evidences = [marginal.log_mass for marginal in self.marginals.values()]
        errors = [marginal.error for marginal in self.marginals.values()]
        self.log_evidence, self.log_state_masses = evidences[np.argmin(errors)], np.zeros(1)
        if budget.density.discrete:
            evidences.append(float(log_sum(self._by_state.log_mass)))
            errors.append(float(np.exp(log_sum(self._by_state.log_error) - evidences[-1])))
            self.log_state_masses = self._by_state.log_mass - evidences[-1]
        self.error = float(np.max(errors) + np.ptp(evidences))
        self.rounding = float(self._main.axes[0].noise.min())
        self.axes = [axis for _, axes in self._by_frame.values() for axis in axes]

    def _marginal(self, nested: NestedIntegral, name: str) -> PanelMarginal:
        tail = find_tail(nested, self.states, name)
        marginal = PanelMarginal(
            integrate_outer(nested, self.states, tail, *first_guess(nested)), name
        )
        # Errors were weighted by a guess of the spread, which must not have been too wide.
        if (
            0 < 3 * marginal.unit < marginal.outer.spread
            and marginal.error > 30 * self._effort.tolerance
        ):
            marginal = PanelMarginal(
                integrate_outer(nested, self.states, tail, marginal.outer.centre, marginal.unit),
                name,
            )
        if not marginal.error < 1e-3:
            require_integrable_pole(marginal.outer, name)
        return marginal

    def _nested(self, coordinates: Coordinates) -> NestedIntegral:
        if coordinates.frame not in self._by_frame:
            peaks = [in_frame(coordinates.frame, peak) for peak in self._peaks]
            self._by_frame[coordinates.frame] = (
                peaks,
                cutoffs(self._budget.density, coordinates.frame, peaks),
            )
        peaks, axes = self._by_frame[coordinates.frame]
        if (rounding := axes[0].noise.min()) > 0.01:
            raise NotConverged(
                f"rounding moves the model's log density by up to {rounding:.1g} at its peak, so "
                "it cannot be integrated: centre or rescale the data"
            )
        return NestedIntegral(self._budget, coordinates, peaks, axes, self._effort)

    @cached_property
    def _main(self) -> NestedIntegral:
        """A sweep in coordinates that need no root finding."""
        candidates = (
            p.nested
            for coordinates, p in self._outer.items()
            if isinstance(coordinates.frame, Frame)
        )
        return next(candidates, None) or self._nested(self._chooser.plain())

    @cached_property
    def _by_state(self) -> LineIntegrals:
        if self._main.coordinates in self._outer and not self._budget.density.discrete:
            return self._outer[self._main.coordinates].line
        return self._main.along(self.states, self._main.exact)

    @cached_property
    def _rows(self) -> tuple[Floats, Floats, Floats]:
        rows, weights = nodes(
            self._main, self.states, np.exp(self.log_state_masses), self._by_state
        )
        return rows[:, self._main.width :], rows[:, : self._main.width], weights

    def nodes(self) -> tuple[Floats, Floats, Floats]:
        """`z`, `state` and probabilities."""
        y, state, weights = self._rows
        return self._main.coordinates.to_z(y, state)[0], state, weights

    def maxima(self) -> list[Maximum]:
        """The local maxima of the joint density, with their places as `z`."""
        nested, found = self._main, []
        for y, state, axes in self._starts():
            maximum = polish(
                partial(self._height, state=state), y, axes, nested.axes, self.rounding
            )
            found.append(replace(maximum, state=state))
        return [
            replace(
                maximum,
                centre=nested.coordinates.to_z(maximum.centre[None], maximum.state[None])[0][0],
            )
            for maximum in ranked(found)
        ]

    def _height(self, y: Floats, state: Floats) -> Floats:
        state = np.broadcast_to(state, (len(y), state.shape[-1]))
        return self._budget.density.logp_at(
            self._main.coordinates.to_z(y, state)[0], state, jacobian=False
        )

    def _starts(self) -> list[tuple[Floats, Floats, Floats]]:
        """Every maximum along a lone coordinate; otherwise the peaks and the highest nodes."""
        nested = self._main
        if len(nested.axes) == 1 and not nested.width and nested.coordinates in self._outer:
            places, widths = PanelMarginal(self._outer[nested.coordinates], "").maxima()
            return [
                (np.array([y]), np.empty(0), np.array([[w]]))
                for y, w in zip(places, widths, strict=True)
            ]
        starts = list(zip(nested.centres, nested.peak_states, nested.roots, strict=True))
        y, state, weights = self._rows
        # The highest node on each side of the peak, since a pole or a tie may lie in any of them.
        heavy = np.argsort(-weights)[:: 1 + len(y) // int(1e7 / self._budget.density.size + 100)]
        y, state = y[heavy], state[heavy]
        logp = self._height(y, state)
        best = max(self._height(centre[None], own)[0] for centre, own, _ in starts)
        scores = np.linalg.solve(nested.roots[0], (y - nested.centres[0]).T).T
        for side in np.vstack([scores.T > 2, scores.T < -2, np.ones(len(y), bool)]):
            top = np.argmax(np.where(side, logp, -np.inf))
            apart = abs(scores[top]).max() > 2 or not np.array_equal(state[top], nested.top.state)
            if side[top] and apart and logp[top] > best - 0.5:
                starts.append((y[top], state[top], nested.roots[0]))
        return starts
