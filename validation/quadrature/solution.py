"""One nested integral for each element of the model, with that element outermost.

Each gives the evidence anew, and their spread is added to the error.
"""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayescheck.analytic.optimize import Maximum, ranked
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConverged
from bayescheck.validation import points
from bayescheck.validation.modes.search import Mode
from bayescheck.validation.quadrature.adaptive import Lines
from bayescheck.validation.quadrature.branches import learn_branches
from bayescheck.validation.quadrature.budget import EvaluationBudget
from bayescheck.validation.quadrature.coordinates import (
    CoordinateChooser,
    Coordinates,
    Frame,
    Solved,
)
from bayescheck.validation.quadrature.marginal import PanelMarginal
from bayescheck.validation.quadrature.modes import polish
from bayescheck.validation.quadrature.nested import Effort, NestedIntegral, nodes
from bayescheck.validation.quadrature.outer import find_tail, first_guess
from bayescheck.validation.quadrature.panels import log_sum
from bayescheck.validation.quadrature.survey import cutoffs, in_frame
from bayescheck.validation.quadrature.tails import Axis


class Enumeration:
    """The exact sum over a model that has only discrete variables."""

    def __init__(self, budget: EvaluationBudget, states: Floats) -> None:
        self.states, self.marginals = states, dict[int, PanelMarginal]()
        logp = budget.logp(np.empty((len(states), 0)), states)
        if logp.max() == -np.inf:
            raise InputError("the model gives every value of its variables zero probability")
        if logp.max() == np.inf:
            raise ImproperPosterior("the posterior is improper: one state has infinite mass")
        self.log_evidence = float(log_sum(logp))
        self.log_state_masses = logp - self.log_evidence
        top = budget.density.constrain(np.empty((1, 0)), states[logp.argmax()])
        self.error = float(budget.density.rounding(top)[0]) + 1e-15

    def nodes(self, finer: bool = False) -> tuple[Floats, Floats, Floats]:
        return np.empty((len(self.states), 0)), self.states, np.exp(self.log_state_masses)

    def maxima(self) -> list[Maximum]:
        """The likeliest states."""
        logp, nowhere = self.log_state_masses, np.empty(0)
        best, axes, slack = np.argsort(-logp)[:8], np.eye(0), 10 * self.error
        return ranked([Maximum(nowhere, self.states[i], logp[i], axes, False, slack) for i in best])


class Solution:
    """The evidence, the marginals and their error, for a model with continuous variables."""

    def __init__(
        self, budget: EvaluationBudget, modes: list[Mode], states: Floats, effort: Effort
    ) -> None:
        self.states, self._budget, self._modes, self._effort = states, budget, modes, effort
        chooser = CoordinateChooser(budget.density, modes[0], states)
        self._by_frame: dict[Frame | Solved, tuple[list[Mode], list[Axis]]] = {}
        labels = points.labels(budget.density.shapes)
        passes = {element: self._nested(c) for element, c in chooser.by_element.items() if c}
        self.marginals: dict[int, PanelMarginal] = {}
        # Each is held to those before it, and in a second round to those after it.
        for element, nested in [*passes.items(), *[*passes.items()][:-1]]:
            others = [passes[other] for other in self.marginals if other != element]
            if learn_branches(nested, others) or element not in self.marginals:
                self.marginals[element] = self._marginal(nested, labels[element])
        # The joint posterior is read in coordinates that need no root finding.
        marginals = self.marginals.values()
        explicit = (m for m in marginals if isinstance(m.nested.coordinates.frame, Frame))
        self._first = first = next(explicit, None)
        self._main = first.nested if first else self._nested(Coordinates(chooser.frame))

        evidences = [marginal.log_mass for marginal in marginals]
        errors = [marginal.error for marginal in marginals]
        self.log_evidence, self.log_state_masses = evidences[np.argmin(errors)], np.zeros(1)
        if budget.density.discrete:
            evidences.append(float(log_sum(self._by_state.log_mass)))
            errors.append(float(np.exp(log_sum(self._by_state.log_error) - evidences[-1])))
            self.log_state_masses = self._by_state.log_mass - evidences[-1]
        self.error = float(np.max(errors) + np.ptp(evidences))
        self.rounding = float(self._main.axes[0].noise.min())
        self.axes = [axis for _, axes in self._by_frame.values() for axis in axes]

    def _marginal(self, nested: NestedIntegral, name: str) -> PanelMarginal:
        tail = find_tail(nested, name)
        centre, spread = first_guess(nested)
        marginal = PanelMarginal(nested, tail, name, centre, spread)
        # Errors were weighted by a guess of the spread, which must not have been too wide.
        if 0 < 3 * marginal.unit < spread and marginal.error > 30 * self._effort.tolerance:
            marginal = PanelMarginal(nested, tail, name, centre, marginal.unit)
        return marginal

    def _nested(self, coordinates: Coordinates) -> NestedIntegral:
        if (frame := coordinates.frame) not in self._by_frame:
            modes = [in_frame(frame, mode) for mode in self._modes]
            self._by_frame[frame] = modes, cutoffs(self._budget.density, frame, modes)
        modes, axes = self._by_frame[frame]
        if (rounding := axes[0].noise.min()) > 0.01:
            raise NotConverged(
                f"rounding moves the model's log density by up to {rounding:.1g} at its mode, so "
                "it cannot be integrated: centre or rescale the data"
            )
        return NestedIntegral(self._budget, coordinates, modes, axes, self.states, self._effort)

    @cached_property
    def _by_state(self) -> Lines:
        if self._first and not self._budget.density.discrete:
            return self._first.line
        return self._main.along(self.states, self._main.exact)

    @cached_property
    def _rows(self) -> tuple[Floats, Floats, Floats]:
        return self._rule(finer=False)

    def _rule(self, finer: bool) -> tuple[Floats, Floats, Floats]:
        shares = np.exp(self.log_state_masses)
        rows, weights = nodes(self._main, self.states, shares, self._by_state, finer)
        return rows[:, self._main.width :], rows[:, : self._main.width], weights

    def nodes(self, finer: bool = False) -> tuple[Floats, Floats, Floats]:
        """`z`, `state` and probabilities; if `finer`, by the next longer rule on every panel."""
        y, state, weights = self._rule(finer) if finer else self._rows
        return self._z(y, state), state, weights

    def maxima(self) -> list[Maximum]:
        """The local maxima of the joint density, with their places as `z`."""
        found = []
        for y, state, axes in self._starts():
            logp = partial(self._logp, state=state)
            maximum = polish(logp, y, axes, self._main.axes, self.rounding)
            found.append(replace(maximum, state=state))
        return [replace(m, centre=self._z(m.centre[None], m.state)[0]) for m in ranked(found)]

    def _z(self, y: Floats, state: Floats) -> Floats:
        return self._main.coordinates.to_z(y, np.broadcast_to(state, (len(y), state.shape[-1])))[0]

    def _logp(self, y: Floats, state: Floats) -> Floats:
        return self._budget.density.logp_at(self._z(y, state), state, jacobian=False)

    def _starts(self) -> list[tuple[Floats, Floats, Floats]]:
        """Every maximum along a lone coordinate; otherwise the modes and the highest nodes."""
        nested = self._main
        if len(nested.axes) == 1 and not nested.width and self._first:
            return [(y, np.empty(0), axes) for y, axes in self._first.near_maxima()]
        starts = list(zip(nested.centres, nested.mode_states, nested.roots, strict=True))
        y, state, weights = self._rows
        # The highest node on each side of the mode, since a pole or a tie may lie in any of them.
        heavy = np.argsort(-weights)[:: 1 + len(y) // int(1e7 / self._budget.density.size + 100)]
        y, state = y[heavy], state[heavy]
        logp = self._logp(y, state)
        best = max(self._logp(centre[None], own)[0] for centre, own, _ in starts)
        scores = np.linalg.solve(nested.roots[0], (y - nested.centres[0]).T).T
        for side in np.vstack([scores.T > 2, scores.T < -2, np.ones(len(y), bool)]):
            top = np.argmax(np.where(side, logp, -np.inf))
            apart = abs(scores[top]).max() > 2 or not np.array_equal(state[top], nested.top.state)
            if side[top] and apart and logp[top] > best - 0.5:
                starts.append((y[top], state[top], nested.roots[0]))
        return starts
