"""Models of changing dimension, held in one PyMC model whose spare variables keep their priors.

A variable that does not exist in the current model integrates out, so its term is dropped.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import require_known
from bayescheck.validation.steps.block import Indices
from bayescheck.validation.steps.conditional import Conditional
from bayescheck.validation.steps.step import Step
from bayescheck.validation.tolerances import TWO_ROUTES

type Masks = dict[str, Any]


class Active:
    """The user's function says, by name, which variables or elements exist. The rest always do."""

    def __init__(self, step: Step, function: Any) -> None:
        self.step, self.given = step, function is not None
        if self.given and (step.removed or any(piece.change for piece in step.block.pieces)):
            raise InputError("active= takes free variables only, with none integrated out")
        self._function = step.function(function or (lambda: {}), "active", [*step.joint.shapes])

    def masks(self, point: Point, indices: Indices) -> Masks:
        whole, answer = self.step.whole, self.step.call(self._function, point, indices)
        if not isinstance(answer, Mapping):
            raise InputError("active must return a dict by variable name, such as {'b': k == 2}")
        require_known(whole, answer, "active")
        masks = {}
        for name, mask in answer.items():
            shape, mask = whole.shapes[name], np.asarray(mask, bool)
            if mask.shape != shape[: mask.ndim]:
                raise InputError(f"active gives {name} the shape {mask.shape}, but it has {shape}")
            if name in whole.unknown_mass:
                raise InputError(f"{name} cannot be inactive: {whole.unknown_mass[name]}")
            masks[name] = np.broadcast_to(mask.T, shape[::-1]).T
        return masks

    def of_block(self, target: Conditional, point: Point, indices: Indices) -> Masks:
        masks = self.masks(point, indices)
        return {n: masks[p.free][p.index] for n, p in target.pieces.items() if p.free in masks}

    def terms(self, target: Conditional, values: Point, indices: Indices) -> dict[str, Floats]:
        """Those of the variables that exist, at both ends of a move."""
        outside = {"": np.where(np.isnan(target.unconstrain(values)[0]).any(axis=1), -np.inf, 0)}
        if not self.given:
            return target.terms(values) | outside
        ends = target.embedded(values)[0]
        first, second = (self.masks(points.take(ends, [row]), indices) for row in (0, 1))
        masks = {}
        for name in first | second:
            always = np.ones(self.step.whole.shapes[name], bool)
            masks[name] = np.array([first.get(name, always), second.get(name, always)])
            changed = np.array(masks[name][0] != masks[name][1])
            for piece in target.pieces.values():
                if piece.free == name:
                    changed[piece.index] = False
            if changed.any():
                raise InputError(f"the move adds or removes {name}, so variable must name it too")
        terms = self._kept(ends, masks)
        for name, mask in masks.items():
            other = np.where(mask, ends[name], self.step.setting.prior[name][:2])
            moved = self._kept(ends | {name: other}, masks)
            totals = sum(terms.values()), sum(moved.values())
            if not np.allclose(*totals, TWO_ROUTES, TWO_ROUTES, equal_nan=True):
                raise InputError(f"active says that {name} does not exist where the model uses it")
        return terms | outside

    def _kept(self, ends: Point, masks: Masks) -> dict[str, Floats]:
        kept = {}
        for name, term in self.step.whole.terms(ends, summed=False).items():
            if name in masks:
                within = tuple(range(term.ndim, masks[name].ndim))
                if np.any(masks[name].any(axis=within) != masks[name].all(axis=within)):
                    raise InputError(f"{name} has a joint prior, so only all of it can be inactive")
                term = np.where(masks[name].any(axis=within), term, 0)
            kept[name] = term.reshape(2, -1).sum(axis=1)
        return kept
