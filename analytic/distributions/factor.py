"""One distribution, laid over named variables of any shapes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic.distributions import Categorical, Joint
from bayescheck.analytic.distributions.truncated import Truncated
from bayescheck.analytic.posterior import Marginal, Point, Size
from bayescheck.inputs.arrays import Floats

type Slot = Mapping[str, tuple[int, ...]]  # the names and shapes of some variables


@dataclass(frozen=True)
class Factor:
    """`law` is a `Marginal` or a `Joint`. `slots` has the variables that each of its parts covers.

    Several variables in one slot, such as an intercept and a slope, are one vector to the law.
    """

    law: Any
    slots: tuple[Slot, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for slot in self.slots for name in slot)

    @property
    def family(self) -> str:
        if isinstance(self.law, Truncated):
            return f"Truncated{type(self.law.whole).__name__}"
        return "Categorical" if isinstance(self.law, Categorical) else self.law.printed_name

    @property
    def parameters(self) -> dict[str, Any]:
        if isinstance(self.law, Categorical):
            return {"p": np.exp(self.law.log_masses)}
        return self.law.parameters

    @property
    def marginals(self) -> dict[str, Marginal]:
        found: dict[str, Marginal] = {}
        for slot, marginal in zip(self.slots, self.parts, strict=True):
            if list(slot.values()) == [np.shape(marginal.mean())]:
                found |= dict.fromkeys(slot, marginal)
                continue
            pieces = {key: _split(slot, value, ()) for key, value in marginal.parameters.items()}
            for name in slot:
                found[name] = replace(marginal, **{key: p[name] for key, p in pieces.items()})
        return found

    def mode(self) -> Point:
        modes = self.law.joint_mode().values() if self._is_joint else [self.law.mode()]
        return self._by_name(modes, ())

    def sample(self, size: Size, rng: np.random.Generator) -> Point:
        law = self.law
        draws = law.joint_sample(size, rng).values() if self._is_joint else [law.sample(size, rng)]
        return self._by_name(draws, tuple(np.atleast_1d(size).tolist()))

    def logpdf(self, point: Mapping[str, ArrayLike]) -> Floats:
        """One value for each index of the point's leading axes."""
        leads = {
            name: np.shape(point[name])[: np.ndim(point[name]) - len(shape)]
            for slot in self.slots
            for name, shape in slot.items()
        }
        lead = np.broadcast_shapes(*leads.values())

        def stacked(slot: Slot, part: Marginal) -> Floats:
            pieces = (np.broadcast_to(point[n], lead + shape) for n, shape in slot.items())
            flat = [x.reshape(*lead, prod(x.shape[len(lead) :])) for x in pieces]
            return np.concatenate(flat, axis=-1).reshape(lead + np.shape(part.mean()))

        values = list(map(stacked, self.slots, self.parts))
        if self._is_joint:
            terms = self.law.joint_logpdf(dict(zip(self.law.labels, values, strict=True)))
        else:
            terms = self.law.logpdf(*values)
        return np.sum(terms, axis=tuple(range(len(lead), np.ndim(terms))))

    @property
    def _is_joint(self) -> bool:
        return isinstance(self.law, Joint)

    @cached_property
    def parts(self) -> list[Any]:
        """The marginal of each slot."""
        return [*self.law.marginals.values()] if self._is_joint else [self.law]

    def _by_name(self, values: Any, lead: tuple[int, ...]) -> Point:
        pieces = (_split(slot, v, lead) for slot, v in zip(self.slots, values, strict=True))
        return {name: value for piece in pieces for name, value in piece.items()}


def _split(slot: Slot, values: Floats, lead: tuple[int, ...]) -> Point:
    ends = np.cumsum([prod(shape) for shape in slot.values()])
    blocks = np.split(np.reshape(values, (*lead, ends[-1])), ends[:-1], axis=-1)
    return {n: b.reshape(lead + slot[n])[()] for n, b in zip(slot, blocks, strict=True)}
