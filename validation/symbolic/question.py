"""What a rule or a typed claim is about: which variables, and which are integrated out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.syntax import lettered
from bayescheck.validation.algebra.expressions import Index
from bayescheck.validation.symbolic.elimination import Derivation, beginning, derive
from bayescheck.validation.symbolic.joint import LogJoint

type Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Question:
    """With a `letter`, as in "z[i]", it is about one element of a vector, given the others."""

    joint: LogJoint
    variables: list[str]
    removed: list[str]
    letter: str = ""

    @classmethod
    def read(cls, joint: LogJoint, variable: Names, integrate_out: Names) -> Self:
        known = ", ".join(joint.free)

        def names(given: Names, where: str) -> list[str]:
            found = [given] if isinstance(given, str) else given
            if not isinstance(found, list | tuple):
                raise InputError(f"{where} is {given!r}, but must be a name or a list of names")
            if unknown := [name for name in found if name not in joint.free]:
                problem = f"{where} names {unknown[0]!r}, which is not a free variable"
                raise InputError(f"{problem}. The model's free variables are: {known}")
            return [*dict.fromkeys(found)]

        variable, letter = lettered(variable, joint.free)
        removed = [] if integrate_out is None else names(integrate_out, "integrate_out")
        rest = [name for name in joint.free if name not in removed]
        variables = rest if variable is None else names(variable, "variable")
        if not variables or set(variables) & set(removed):
            raise InputError("a rule needs a free variable that is not integrated out")
        if letter:
            if len(axes := joint.axes(variables[0])) != 1:
                raise InputError(f"{variable} is no vector, so it has no element {letter}")
            joint.layout = joint.layout.lettered(axes[0], letter)
        return cls(joint, variables, removed, letter)

    @cached_property
    def element(self) -> Index | None:
        return Index.over(self.joint.axes(self.variables[0])[0]) if self.letter else None

    @property
    def is_whole(self) -> bool:
        """Whether nothing is held."""
        return not self.letter and len(self.variables + self.removed) == len(self.joint.free)

    @property
    def terms(self) -> list[str]:
        own = self.variables + self.removed
        return [*self.joint.terms] if self.is_whole else self.joint.terms_with(own)

    @property
    def drawn(self) -> list[str]:
        """The variables of which nothing is held."""
        return [] if self.letter else self.variables

    def derivation(self, order: Sequence[str] | None = None) -> Derivation:
        """With the factors in this `order`, or in any that works."""
        groups = [self.variables] if order is None else [[name] for name in reversed(order)]
        return derive(beginning(self.joint, self.terms), [self.removed, *groups], self.element)
