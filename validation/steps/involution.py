"""Moves that draw auxiliary variables u and map (x, u) to (x′, u′), as reversible jump does.

The map must be its own inverse, and the ratio is p(x′) q(u′) |det ∂(x′, u′)/∂(x, u)| / p(x) q(u)
(Green 1995; Tierney 1998).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayescheck.analytic.jacobian import jacobian
from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import OUT_OF_RANGE, copies
from bayescheck.validation import points
from bayescheck.validation.results.wording import apart
from bayescheck.validation.steps.active import Active
from bayescheck.validation.steps.auxiliary import LONE, Drawn, auxiliaries
from bayescheck.validation.steps.block import Indices
from bayescheck.validation.steps.conditional import Conditional
from bayescheck.validation.steps.jump import BrokenMove, Jump, Move
from bayescheck.validation.steps.step import Step
from bayescheck.validation.tolerances import EPSILON, FLOOR, SAFETY

type Key = tuple[str, str]  # "x" or "u", and a name
type Arrays = dict[Key, Any]


@dataclass(frozen=True)
class _Side:
    """(x, u) at one end. `used` marks the elements that exist, and `free` its coordinates."""

    arrays: Arrays
    used: Arrays
    free: Arrays
    simplices: list[Key]
    in_dict: bool

    def vector(self, arrays: Arrays) -> Floats:
        parts = (np.reshape(arrays[key], free.shape)[free] for key, free in self.free.items())
        return np.concatenate([np.empty(0), *parts])

    def moved(self, vector: Floats) -> Arrays:
        arrays, start = {key: np.array(x) for key, x in self.arrays.items()}, 0
        for key, free in self.free.items():
            arrays[key][free], start = vector[start:][: free.sum()], start + free.sum()
            if key in self.simplices:
                arrays[key][..., -1] = 1 - arrays[key][..., :-1].sum(axis=-1)
        return arrays

    def auxiliary(self, arrays: Arrays) -> Any:
        """As the user's functions get it."""
        u = copies({name: x for (kind, name), x in arrays.items() if kind == "u"})
        return u if self.in_dict else u.get(LONE)


class Involution(Move):
    """`proposal` gives the law of u, and `involution` gives (x′, u′)."""

    extras = ("u", "u_new")

    def __init__(
        self, step: Step, proposal: Any, involution: Callable[..., Any], active: Any
    ) -> None:
        super().__init__(step, proposal)
        self.involution = self.function(involution, "involution", "u")
        if "u_new" in self.involution.names:
            raise InputError("involution takes u_new, but it is what must return that")
        self.active = Active(step, active)
        for name in (piece.free for piece in step.block.pieces):
            if step.whole.is_tied(name) and name not in step.whole.simplices:
                raise InputError(f"an involution cannot move {name}, whose elements are tied")

    def jump(self, target: Conditional, indices: Indices, rng: np.random.Generator) -> Jump:
        before, forward = self._side(target, target.start, indices, rng)
        image = self._image(target, before, before.arrays, indices)
        values = points.join([target.start, _batch(target, image)])
        ends = target.embedded(values)[0]
        # These are for the ratio of a move that has no way back.
        given = [{"u": before.auxiliary(before.arrays), "u_new": before.auxiliary(image)}]
        discrete = np.isin(points.owners(target.shapes), target.discrete)
        if not target.allows(points.flatten(values, target.shapes)[1:, discrete])[0]:
            return Jump(ends, values, {"": np.array([0, -np.inf])}, extras=given)
        # What does not exist at the far end keeps its old value, whatever the involution put there.
        for name, used in self.active.of_block(target, points.take(ends, [1]), indices).items():
            values[name][1] = np.where(used, values[name][1], values[name][0])
        ends = target.embedded(values)[0]
        found = Jump(ends, values, self.active.terms(target, values, indices), extras=given)
        if found.log_target_ratio == -np.inf:
            return found

        u_new = {name: x for (kind, name), x in image.items() if kind == "u"}
        after, backward = self._side(target, points.take(values, [1]), indices, u_new)
        hastings = {name: drawn.logpdf for name, drawn in backward.items()}
        for name, drawn in forward.items():
            hastings[name] = hastings.get(name, 0) - drawn.logpdf
        found = replace(found, hastings=hastings)
        if found.log_ratio == -np.inf:
            return found
        matrix, errors = self._jacobian(target, before, after, indices)
        inverse = np.linalg.inv(matrix)
        self._require_return(target, before, after, indices, inverse)
        u = before.auxiliary(before.arrays), after.auxiliary(after.arrays)
        return replace(
            found,
            log_jacobian=float(np.linalg.slogdet(matrix).logabsdet),
            error=float(np.sum(abs(inverse.T) * errors)),
            extras=({"u": u[0], "u_new": u[1]}, {"u": u[1], "u_new": u[0]}),
        )

    def _side(
        self, target: Conditional, values: Point, indices: Indices, source: Any
    ) -> tuple[_Side, dict[str, Drawn]]:
        point = target.embedded(values)[0]
        laws = self.step.call(self.proposal, point, indices)
        drawn = auxiliaries(target.model, laws, source)
        arrays: Arrays = {("x", name): x[0] for name, x in values.items()}
        arrays |= {("u", name): u.value for name, u in drawn.items()}
        masks = self.active.of_block(target, point, indices)
        used = {key: np.ones(np.shape(x), bool) for key, x in arrays.items()}
        used |= {("x", name): mask for name, mask in masks.items()}
        discrete = [("x", name) for name in target.discrete]
        discrete += [("u", name) for name, u in drawn.items() if u.discrete]
        simplices = [("x", name) for name in target.simplices]
        simplices += [("u", name) for name, u in drawn.items() if u.simplex]
        free = {key: np.array(mask) for key, mask in used.items() if key not in discrete}
        for key in simplices:
            free[key][..., -1] = False
        return _Side(arrays, used, free, simplices, isinstance(laws, Mapping)), drawn

    def _image(self, target: Conditional, side: _Side, arrays: Arrays, indices: Indices) -> Arrays:
        """The involution, applied to `arrays` that are laid out as `side` is."""
        point = target.embedded(_batch(target, arrays))[0]
        answer = self.step.call(self.involution, point, indices, u=side.auxiliary(arrays))
        if not (isinstance(answer, tuple) and len(answer) == 2):
            raise InputError("involution must return a pair: the new value, and u_new (or None)")
        new, u_new = answer
        if not isinstance(new, Mapping):
            if len(target.shapes) > 1:
                raise InputError(f"involution must give {self.step.block} as a dict by name")
            new = dict.fromkeys(target.shapes, new)
        image: Arrays = {key: x for key, x in arrays.items() if key[0] == "x"}
        for name, value in self.step.block.by_name(new, indices).items():
            image["x", name] = _checked(target, name, value)
        given = u_new if isinstance(u_new, Mapping) else {LONE: u_new}
        return image | {("u", name): x for name, x in given.items() if x is not None}

    def _jacobian(
        self, target: Conditional, before: _Side, after: _Side, indices: Indices
    ) -> tuple[Floats, Floats]:
        x, y = before.vector(before.arrays), after.vector(after.arrays)
        if len(x) != len(y):
            advice = "" if self.active.given else "; for a jump between models, pass active="
            raise BrokenMove(
                f"the dimensions do not match: the involution maps {len(x)} continuous numbers to "
                f"{len(y)}, counting the auxiliary ones{advice}"
            )

        def mapped(vector: Floats) -> Floats:
            try:
                return after.vector(self._image(target, before, before.moved(vector), indices))
            except (*OUT_OF_RANGE, KeyError):  # a step may leave the domain, or change the branch
                return np.full(len(y), np.nan)

        matrix, errors = jacobian(mapped, x) if len(x) else (np.eye(0), np.eye(0))
        if not np.isfinite(matrix).all():
            raise OverflowError("the involution could not be differentiated")
        if not np.linalg.slogdet(matrix).sign:
            self._require_return(target, before, after, indices, np.eye(len(x)))
        return matrix, errors

    def _require_return(
        self, target: Conditional, before: _Side, after: _Side, indices: Indices, inverse: Floats
    ) -> None:
        """`inverse` shows how much the way back magnifies the rounding of the far end."""
        back = self._image(target, after, after.arrays, indices)
        far = abs(after.vector(after.arrays))
        noise = SAFETY**2 * EPSILON * np.max(abs(inverse) @ (1 + far), initial=0)
        for key, x in before.arrays.items():
            if np.size(back.get(key, ())) != np.size(x):
                raise BrokenMove(f"the move is not an involution: made twice, it loses {key[1]}")
            returned = np.reshape(back[key], np.shape(x)).astype(float)
            off = ~(abs(returned - x) <= FLOOR * abs(x) + noise) & before.used[key]
            if off.any():
                at = np.unravel_index(off.argmax(), off.shape)
                was, now = apart(np.asarray(x)[at], returned[at])
                raise BrokenMove(
                    "the move is not an involution: made twice, it takes "
                    f"{points.label(key[1], at)} from {was} to {now}"
                )


def _batch(target: Conditional, arrays: Arrays) -> Point:
    return {name: np.asarray(arrays["x", name])[None] for name in target.shapes}


def _checked(target: Conditional, name: str, value: Any) -> Any:
    if name not in target.shapes:
        raise InputError(f"involution gives {name!r}, but moves only {', '.join(target.shapes)}")
    array = np.asarray(value, float)
    if array.shape != (shape := target.shapes[name]):
        raise InputError(f"involution gives {name} the shape {array.shape}, but it has {shape}")
    if name in target.discrete and np.any(array % 1):
        raise InputError(f"involution gives {name} the value {array}, but it is discrete")
    return array.astype(int) if name in target.discrete else array
