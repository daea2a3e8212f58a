"""One step of a sampler: its cases, its target in each, and what its functions are given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import UserFunction, copies
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import require_known
from bayescheck.validation.claims.functions import Unnormalised, is_function
from bayescheck.validation.model.density import Evaluator
from bayescheck.validation.steps.block import Indices, Names, StepBlock
from bayescheck.validation.steps.conditional import Conditional
from bayescheck.validation.steps.places import Place
from bayescheck.validation.steps.setting import Setting

_MOST_ELEMENTS = 200  # unless more cases are asked for


@dataclass(frozen=True)
class StepCase:
    """An element of the block, at the place with this number."""

    number: int
    indices: Indices


class Step:
    """The update of `variable`, with the variables `removed` integrated out."""

    def __init__(self, setting: Setting, variable: Names, removed: Names | None = None) -> None:
        self.setting, self.whole = setting, setting.whole
        self.block = StepBlock(self.whole, variable)
        self.removed = [removed] if isinstance(removed, str) else [*(removed or ())]
        for part in self.removed:
            if part not in self.whole.shapes and str(part).split("[")[0] in self.whole.shapes:
                block = [*(piece.text for piece in self.block.pieces), part]
                raise InputError(
                    f"integrate_out takes whole variables. If {part} is drawn straight after "
                    f"{self.block}, check the two as the block {block}"
                )
        require_known(self.whole, self.removed, "integrate_out")
        if both := [piece.free for piece in self.block.pieces if piece.free in self.removed]:
            raise InputError(f"{both[0]} cannot be both updated and integrated out")
        self.joint = setting.joint(self.removed)
        self.held = [name for name in self.joint.shapes if name not in self.block.whole]
        self._evaluators: dict[str, Evaluator] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_evaluators": {}}

    def cases(self, least: int = 1) -> tuple[list[StepCase], list[str]]:
        """Each place, and each element at two of them; and a note if some are left out."""
        elements, count = self.block.elements(), len(self.setting.places)
        notes, most = [], max(self.setting.cases, _MOST_ELEMENTS)
        if (total := len(elements)) > most:
            inner = stream(self.setting.seed, "elements").permutation(range(2, total - 2))
            tried = sorted([0, 1, *inner[: most - 4], total - 2, total - 1])
            elements = [elements[i] for i in tried]
            notes.append(
                f"{most} of the {total:,} elements were tried, with the first and the last: "
                f"cases={total} tries them all."
            )
        repeats = min(count, 2 if 2 * len(elements) <= most else 1)
        numbers = range(max(least, count, repeats * len(elements)))
        return [StepCase(k % count, elements[k // repeats % len(elements)]) for k in numbers], notes

    def target(self, place: Place, indices: Indices) -> Conditional:
        pieces = self.block.at(indices)
        return Conditional(self.whole, self.joint, pieces, place.point, self.setting.prior)

    def function(
        self,
        function: Callable[..., Any],
        role: str,
        variables: Sequence[str],
        leading: Sequence[str] = (),
        extras: Sequence[str] = (),
    ) -> UserFunction:
        """It may take the `variables`, the block's letters, the data and any Deterministics."""
        model = self.whole.model
        named = [*self.whole.shapes, *self.whole.data, *self.whole.deterministics]
        named += [data.name for data in model.data_vars]
        others = [name for name in named if name not in variables]
        offered = [*variables, *self.block.letters]
        read = UserFunction(function, role, offered, extras, if_required=others, leading=leading)
        if gone := [name for name in self.reads(read) if name in self.removed]:
            raise InputError(f"{role} needs {gone[0]}, which is integrated out")
        return read

    def reads(self, function: UserFunction) -> list[str]:
        """The free variables that it takes, perhaps by way of a Deterministic."""
        derived = [x for name, x in self.whole.deterministics.items() if name in function.names]
        parents = self.whole.parents(derived)
        return [name for name in self.whole.shapes if name in (*function.names, *parents)]

    def call(self, function: UserFunction, point: Point, indices: Indices, **extras: Any) -> Any:
        """At the one `point` of the whole model."""
        known = {**self.whole.data, **points.take(point, 0)}
        for name in function.names:
            if name not in (*known, *indices, *extras):
                known[name] = self._evaluator(name)(point)[0][0]
        taken = copies({name: known[name] for name in function.names if name in known})
        return function({**taken, **indices, **extras})

    def as_claim(self, answer: Any, indices: Indices) -> Any:
        """A function's answer, about the variables of the `target`."""
        if isinstance(answer, dict):
            return self.block.by_name(answer, indices)
        if not is_function(answer) or len(self.block.pieces) > 1 or self.block.whole:
            return answer
        # An element's log density calls it what it likes, since the vector has the name already.
        inner = answer.function if isinstance(answer, Unnormalised) else answer
        name = self.block.at(indices)[0].name

        def log_density(**values: Any) -> Any:
            return inner(values[name])

        return Unnormalised(log_density) if isinstance(answer, Unnormalised) else log_density

    def shown(self, place: Place) -> dict[str, Any]:
        """The values that are held."""
        return {name: np.asarray(place.point[name][0]) for name in self.held}

    def _evaluator(self, name: str) -> Evaluator:
        if name not in self._evaluators:
            expression = self.whole.deterministics.get(name, self.whole.model[name])
            self._evaluators[name] = self.whole.evaluator([expression])
        return self._evaluators[name]
