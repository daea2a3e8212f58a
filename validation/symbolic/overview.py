"""All that can be said of a model in formulas: its rule, or failing that its full conditionals."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import pymc as pm

from bayescheck.inputs.errors import NotConjugate
from bayescheck.validation.results.display import Block, Displayable, Heading, Verbatim
from bayescheck.validation.results.verdict import Verdict
from bayescheck.validation.symbolic.elimination import MOST_VARIABLES
from bayescheck.validation.symbolic.question import Names
from bayescheck.validation.symbolic.rule import Rule, derive_rule


@dataclass(frozen=True, repr=False, eq=False)
class RuleSheet(Displayable):
    """`found` has a rule, or why there is none, under each title."""

    found: Mapping[str, Rule | str]
    only_latex: bool = False

    @property
    def rules(self) -> dict[str, Rule]:
        return {title: rule for title, rule in self.found.items() if isinstance(rule, Rule)}

    @property
    def verdict(self) -> Verdict | None:
        return None if self.rules else Verdict.INCONCLUSIVE

    @property
    def sources(self) -> list[tuple[str, list[Block], None]]:
        rules = self.rules.items()
        return [(f"{title}, in Python", [Verbatim(rule.code())], None) for title, rule in rules]

    def as_latex(self) -> Self:
        return replace(self, only_latex=bool(self.rules))

    def blocks(self) -> Iterator[Block]:
        if self.only_latex:
            yield from (Verbatim(rule.latex()) for rule in self.rules.values())
            return
        for title, rule in self.found.items():
            yield Heading(title)
            if isinstance(rule, str):
                yield f"{rule}."
                continue
            yield from rule.blocks()
            if len(self.found) == 1:
                parts = {"Steps": rule.steps, "Evidence": rule.log_evidence}
                parts["Predictive"] = rule.predictive
                for name, part in parts.items():
                    yield from [Heading(name), *part.blocks()] if part else []

    def to_dict(self) -> dict[str, Any]:
        return {
            "rules": [{"of": title} | rule.to_dict() for title, rule in self.rules.items()],
            "no_rule": {title: why for title, why in self.found.items() if isinstance(why, str)},
        }


def overview(model: pm.Model, variable: Names, integrate_out: Names, seed: int) -> RuleSheet:
    def tried(variable: Names) -> Rule | str:
        try:
            return derive_rule(model, variable, integrate_out=integrate_out, seed=seed)
        except NotConjugate as error:
            return str(error)

    def title(names: Names) -> str:
        return f"The conditional of {names if isinstance(names, str) else ', '.join(names or ())}"

    found = {title(variable) if variable else "The posterior": (first := tried(variable))}
    others = [rv.name for rv in model.free_RVs if rv.name not in (integrate_out or ())]
    if variable is None and isinstance(first, str) and 1 < len(others) <= 4 * MOST_VARIABLES:
        found |= {title(name): tried(name) for name in others}
    return RuleSheet(found)
