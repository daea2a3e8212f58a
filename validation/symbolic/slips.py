"""How a refuted formula differs from the model's rule, in symbols and at its counterexample."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from sympy import Expr

from bayescheck.validation.algebra.evaluate import Evaluation
from bayescheck.validation.algebra.tidy import size, tidy
from bayescheck.validation.results.display import cell
from bayescheck.validation.results.wording import apart, listed
from bayescheck.validation.symbolic import families as fam
from bayescheck.validation.symbolic import writing
from bayescheck.validation.symbolic.cases import Instance
from bayescheck.validation.symbolic.proof import Proof
from bayescheck.validation.symbolic.typed import Written
from bayescheck.validation.symbolic.writing import Formula
from bayescheck.validation.tolerances import FLOOR

_LONGEST_INLINED = 22


def slips(proof: Proof, case: Instance) -> Iterator[tuple[str, str]]:
    """For each parameter that differs at `case`: the two formulas, and the two numbers."""
    if not proof.rule:
        return
    derivation, several = proof.rule.derivation, len(proof.statements) > 1
    for said, true in proof.pairs():
        factor = said.factor
        if true is None:
            own = next(f for f in proof.rule.factors if f.variable == factor.variable)
            shown = writing.law(proof.joint, own)
            yield f"family: yours is {factor.family_name}, the model's is {shown}", ""
            continue
        evaluate = case.evaluation(derivation.definitions, factor)
        layout = proof.joint.layout.within(factor.indices)
        for name, value in true.parameters.items():
            written = said.written.get(name)
            word = written.spelling.word if written else name
            word = f"{word} of {factor.variable}" if several else word
            ours = written.spelling.write(value) if written else value
            if size(whole := derivation.inlined(ours)) <= _LONGEST_INLINED:
                ours = tidy(whole)
            shown = Formula(writing.value_box(layout, ours))
            if written is None:
                implied = factor.parameters.get(name)
                if implied is None or _numbers(evaluate, factor, implied, ours):
                    yield f"{word}: yours is {implied or 'missing'}, the model's is {shown}", ""
            elif numbers := _gap(evaluate, factor, written, value):
                numbers = f"{word} {numbers}"
                yield f"{word}: yours is {written.text}, the model's is {shown}", numbers


def _gap(evaluate: Evaluation, factor: fam.RuleFactor, written: Written, true: Expr) -> str:
    if factor.family == fam.Categorical:
        return _numbers(evaluate, factor, factor.parameters["logit_p"], true)
    return _numbers(evaluate, factor, written.value, written.spelling.write(true))


def _numbers(evaluate: Evaluation, factor: fam.RuleFactor, said: Expr, true: Expr) -> str:
    """The two at the element where they differ most; empty if they do not."""
    with suppress(np.linalg.LinAlgError, IndexError, ValueError), np.errstate(all="ignore"):
        pair = [np.array(evaluate(x, factor.batch)) for x in (said, true)]
        if factor.family == fam.Categorical:
            pair = [np.exp(factor.family.law(logits).log_masses) for logits in pair]
        gaps = np.nan_to_num(abs(pair[0] - pair[1]), nan=0)
        if gaps.max() > FLOOR / 100 * np.nanmax(abs(pair[1])):
            yours, models = apart(*(x.flat[gaps.argmax()] for x in pair))
            return f"is {yours}, the model implies {models}"
    return ""


def where(proof: Proof, case: Instance) -> str:
    """The values that the claim and the rule use."""
    joint, question = proof.joint, proof.question
    others = proof.rule.symbols if proof.rule else joint.leaves.keys() - joint.free
    names = [n for n in joint.leaves if n in {*proof.used, *others} and n not in question.drawn]
    unseen = proof.varied - {length for name in names for length in joint.axes(name)}
    shown = [f"{n} = {case.sizes[n]}" for n in joint.sizes if n in unseen]
    shown += [f"{n} = {cell(case.values[n], 3)}" for n in names if n not in proof.held]
    if question.letter:
        shown.append(f"{question.letter} = {case.element(question.variables[0])}")
    return listed(shown, 10)
