"""What a rule or a typed claim is about: which variables, and which are integrated out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from bayescheck.inputs.errors import InputError
from bayescheck.validation.algebra.expressions import Index
from bayescheck.validation.symbolic.elimination import Derivation, derive, log_joint
from bayescheck.validation.symbolic.joint import Joint

type Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Question:
    """With a `letter`, as in "z[i]", it is about one element of a vector, given the others."""

    joint: Joint
    variables: list[str]
    removed: list[str]
    letter: str | None = None

    @classmethod
    def read(cls, joint: Joint, variable: Names, integrate_out: Names) -> Self:
        def names(given: Names, where: str) -> list[str]:
            found = [given] if isinstance(given, str) else given
            if not isinstance(found, list | tuple):
                raise InputError(f"{where} is {given!r}, but must be a name or a list of names")
            for name in found:
                if name not in joint.free:
                    known = f"The model's free variables are: {', '.join(joint.free)}"
                    raise InputError(
                        f"{where} names {name!r}, which is not a free variable. {known}"
                    )
            return [*dict.fromkeys(found)]

        element = isinstance(variable, str) and re.fullmatch(
            r"(.+)\[\s*([^\W\d]\w*)\s*\]", variable
        )
        letter = None
        if element and variable not in joint.free:
            variable, letter = element.groups()
        removed = [] if integrate_out is None else names(integrate_out, "integrate_out")
        rest = [name for name in joint.free if name not in removed]
        variables = rest if variable is None else names(variable, "variable")
        if not variables or set(variables) & set(removed):
            raise InputError("a rule needs a free variable that is not integrated out")
        if letter and len(joint.axes(variables[0])) != 1:
            raise InputError(
                f"{variable}[{letter}] is an element of a vector, but {variable} is none"
            )
        if letter:
            joint.layout = joint.layout.lettered(joint.axes(variables[0])[0], letter)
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
        return (
            [*self.joint.terms]
            if self.is_whole
            else self.joint.terms_with(self.variables + self.removed)
        )

    def derivation(self, order: Sequence[str] | None = None) -> Derivation:
        """With the factors in this `order`, or in any that works."""
        groups = [self.variables] if order is None else [[name] for name in reversed(order)]
        start = Derivation(self.joint, log_joint(self.joint, self.terms), self.joint.conditions)
        return derive(start, [self.removed, *groups], self.element)
