"""A derivation written out: its formulas, its result and its steps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy import Expr

from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra import notations
from bayescheck.validation.algebra.expressions import At, Index
from bayescheck.validation.algebra.layout import Notation
from bayescheck.validation.algebra.matrices import with_matrices
from bayescheck.validation.algebra.notations import Box, equation, fenced, listing, row
from bayescheck.validation.algebra.simplify import total
from bayescheck.validation.algebra.terms import Term
from bayescheck.validation.algebra.tidy import tidy
from bayescheck.validation.results.display import Block, Displayable, Math, cell
from bayescheck.validation.symbolic import families as fam
from bayescheck.validation.symbolic import laws
from bayescheck.validation.symbolic.elimination import Derivation, Stage
from bayescheck.validation.symbolic.families import RuleFactor
from bayescheck.validation.symbolic.joint import LogJoint


@dataclass(frozen=True, repr=False)
class Formula:
    """It prints as text, and is typeset in a notebook."""

    box: Box

    def __repr__(self) -> str:
        return cell(notations.text(self.box))

    def latex(self) -> str:
        return " ".join(notations.latex(self.box).split())

    def _repr_latex_(self) -> str:
        return f"${self.latex()}$"

    @property
    def block(self) -> Math:
        return Math(repr(self), notations.mathml(self.box))


@dataclass(frozen=True, repr=False, eq=False)
class Steps(Displayable):
    """A derivation: sentences, each with its formulas."""

    steps: Sequence[tuple[str, Sequence[Formula]]]

    def __iter__(self) -> Iterator[tuple[str, Sequence[Formula]]]:
        return iter(self.steps)

    def blocks(self) -> Iterator[Block]:
        for number, (words, formulas) in enumerate(self.steps, 1):
            yield f"{number}. {words}"
            yield from (formula.block for formula in formulas)

    def latex(self) -> str:
        lines = []
        for words, formulas in self.steps:
            plain = "".join(c if c.isalnum() or c in " .,:()" else "-" for c in words)
            lines += [rf"\text{{{plain}}}", *(rf"\quad {f.latex()}" for f in formulas)]
        return aligned(lines)

    def to_dict(self) -> dict[str, Any]:
        return {"steps": [{"says": w, "formulas": [*map(repr, fs)]} for w, fs in self.steps]}


def aligned(lines: Sequence[str]) -> str:
    return "\\begin{aligned}\n" + " \\\\\n".join(f"& {line}" for line in lines) + "\n\\end{aligned}"


def value_box(layout: Notation, x: Expr) -> Box:
    """A vector or a matrix in matrix notation where it has one, and otherwise by its element."""
    body, axes = ex.opened(x)
    whole = with_matrices(body, axes) if axes else None
    return layout.formula(body) if whole is None else layout.within(ex.free_indices(x)).box(whole)


def names(some: Sequence[str]) -> Box:
    return listing(("name", name) for name in some)


def log_p(of: Box) -> Box:
    return row(("word", "log"), ("space",), ("name", "p"), fenced(of))


def law(joint: LogJoint, factor: RuleFactor, given: Sequence[str] = ()) -> Formula:
    layout = joint.layout.within(factor.indices)
    left = layout.box(At(joint.symbol(factor.variable), *factor.indices) ** factor.power)
    if given:
        left = equation(left, names(given), "|")
    if factor.family == fam.Categorical:
        logit, (k,) = factor.parameters["logit_p"].opened()
        layout = layout.within([k])
        weights = layout.formula(exponential(logit))
        shown = [equation(layout.box(At(sp.Symbol("p"), k)), weights, "∝")]
    else:
        shown = [_parameter(layout, name, value) for name, value in factor.parameters.items()]
    right = row(("word", factor.family_name), fenced(listing(shown)))
    return Formula(equation(left, right, "~"))


def _parameter(layout: Notation, name: str, value: Expr) -> Box:
    body, axes = ex.opened(value)
    if axes and with_matrices(body, axes) is None:
        layout = layout.within(axes)
        return equation(("index", ("word", name), layout.subscript(axes)), layout.formula(body))
    return equation(("word", name), value_box(layout, value))


def exponential(x: Expr) -> Expr:
    """With each log's argument as a factor."""
    logs = [t for t in sp.Add.make_args(x) if isinstance(t.as_coeff_Mul()[1], sp.log)]
    rest = x - sp.Add(*logs)
    return sp.Mul(*map(sp.exp, logs), sp.exp(rest, evaluate=rest == 0))


def definitions(joint: LogJoint, named: Mapping[Expr, Expr]) -> list[Formula]:
    lines = []
    for symbol, value in named.items():
        body, axes = ex.opened(value)
        # Its last axes go into matrix notation, if it is a matrix or is made from one.
        has_matrices = any(len(element.indices) > 1 for element in body.atoms(At))
        last = axes[-2:] if isinstance(symbol, ex.Symmetric) else axes[-1:] if has_matrices else ()
        whole = with_matrices(body, last) if last else None
        axes = axes if whole is None else axes[: -len(last)]
        layout = joint.layout.within([*ex.free_indices(value), *axes])
        right = layout.formula(body) if whole is None else layout.box(whole)
        lines.append(Formula(equation(layout.box(At(symbol, *axes)), right)))
    return lines


def result(derivation: Derivation, factors: Sequence[RuleFactor]) -> list[Formula]:
    """Each factor, and then the helper quantities."""
    joint, named = derivation.joint, derivation.definitions
    own = [factor.variable for factor in factors]
    lines = []
    for factor in factors:
        above = laws.parents(joint, [factor], named)
        lines.append(law(joint, factor, [n for n in own if n in above and n != factor.variable]))
    used = laws.needed([x for factor in factors for x in factor.parameters.values()], named)
    return lines + definitions(joint, used)


def _kernel(joint: LogJoint, stage: Stage) -> Box:
    """Coefficient times statistic, term by term."""
    own = stage.factor.indices
    layout, parts = joint.layout.within(own), list[Box]()
    for term in (term for term in stage.kernel if term.coefficient != 0):
        parts += _term(layout, term, [index for index in term.bound if index not in own], not parts)
    return row(*parts) if parts else ("number", "0")


def _term(layout: Notation, term: Term, bound: Sequence[Index], first: bool) -> list[Box]:
    coefficient = term.coefficient
    negative = term.statistic != 1 and all(map(ex.is_negated, sp.Add.make_args(coefficient)))
    coefficient = -coefficient if negative else coefficient
    if bound or term.statistic == 1 or coefficient.is_Number:
        box = layout.formula(total(coefficient * term.statistic, *bound))
    elif term.statistic.is_Pow and term.statistic.exp == -1:
        box = "over", layout.formula(coefficient), layout.formula(term.statistic.base)
    else:
        box = layout.formula(coefficient)
        box = fenced(box) if coefficient.args and not isinstance(coefficient, At) else box
        box = row(box, ("times",), layout.formula(term.statistic))
    sign = "−" if negative else "+"
    return [box] if first and not negative else [("sign" if first else "operator", sign), box]


def steps(derivation: Derivation, terms: Sequence[str], is_whole: bool) -> Steps:
    joint, named = derivation.joint, derivation.definitions
    lines = []
    for name in terms:
        left: Box = "name", name
        if joint.model[name] not in joint.model.potentials:
            left = log_p(left)
        lines.append(Formula(equation(left, joint.layout.formula(tidy(joint.terms[name])))))
    opening = "The log joint density is the sum of these terms."
    if not is_whole:
        opening = "These terms of the log joint density matter; the others are constant."
    found: list[tuple[str, Sequence[Formula]]] = [(opening, lines)]
    shown: set[Expr] = set()
    for number, stage in enumerate(derivation.stages):
        factor = stage.factor
        name = factor.variable
        if factor.indices:
            name = f"one {'row' if factor.family.ndim else 'element'} of {name}"
        lead = f"Integrate {derivation.stages[number - 1].factor.variable} out, and collect"
        words = f"{lead if number else 'Collect'} the terms in {name}."
        found.append((words, [Formula(_kernel(joint, stage))]))
        used = laws.needed([*factor.parameters.values()], named)
        new = {symbol: value for symbol, value in used.items() if symbol not in shown}
        shown |= set(new)
        words = f"Up to a constant, that is the log of this {factor.family_name} density."
        found.append((words, [law(joint, factor), *definitions(joint, new)]))
    return Steps(found)
