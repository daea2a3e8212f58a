"""A typed claim, such as `lam ~ Gamma(a + sum(y), b + n)`, read into factors."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import sympy as sp
from sympy import Expr, S

from bayescheck.inputs import syntax
from bayescheck.inputs.errors import InputError
from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.tensors import Tensor, Unreadable
from bayescheck.validation.claims.factors import in_order
from bayescheck.validation.results.wording import listed, rank
from bayescheck.validation.symbolic import spellings
from bayescheck.validation.symbolic.families import ENDS, RuleFactor
from bayescheck.validation.symbolic.functions import Masked
from bayescheck.validation.symbolic.joint import LogJoint
from bayescheck.validation.symbolic.language import Scope
from bayescheck.validation.symbolic.question import Question
from bayescheck.validation.symbolic.spellings import Form, Spelling

MOST_PARTS = 2000  # of a formula, once its helper definitions are written out
_EXAMPLE = 'write it like "lam ~ Gamma(a + sum(y), b + n)"'
_SIGNS = {"−": "-", "×": "*", "·": "*", "^": "**", "²": "**2", "∼": "~", "½": "(1/2)"}


@dataclass(frozen=True)
class Written:
    """One argument: how it was spelled, its text, and its formula."""

    spelling: Spelling
    text: str
    value: Expr


@dataclass(frozen=True)
class TypedLine:
    factor: RuleFactor
    written: Mapping[str, Written]  # by the family's name for each parameter


def read(question: Question, text: str) -> list[TypedLine]:
    """In an order in which each depends only on those before it."""
    try:
        statements = [*_statements(question, text)]
    except SyntaxError as error:
        raise InputError(f"cannot read the claim {text[:200]!r}: {error.msg}; {_EXAMPLE}") from None
    except (InputError, Unreadable, RecursionError) as error:
        problem = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"cannot read the claim {text[:200]!r}: {problem}") from None
    return _in_order(question, statements)


def _statements(question: Question, text: str) -> Iterator[TypedLine]:
    source = text[: syntax.MOST_CHARACTERS + 1].translate(str.maketrans(_SIGNS))
    source = re.sub(r"\blambda\b", "λ", "\n".join(line.strip() for line in source.splitlines()))
    # `is` binds more loosely than arithmetic, as ~ must.
    source = re.sub(r"(\|[^~\n;]{0,200})?~", " is ", source)
    lines = syntax.tree(text if len(text) > syntax.MOST_CHARACTERS else source).body
    scope, sizes, laws = Scope(question.joint), dict[str, int](), []
    for line in lines:
        match line:
            case ast.Assign([ast.Name(name)], value):
                if name in scope.helpers or name in question.joint.free:
                    raise InputError(f"{name} has a meaning already: give the helper another name")
                sizes[name] = _size(value, sizes)
                scope = replace(scope, helpers={**scope.helpers, name: value})
            case ast.Expr(ast.Compare(subject, [ast.Is()], [law])):
                laws.append((subject, law))
            case ast.Expr(ast.Call() as law) if len(question.variables) == 1:
                laws.append((ast.Name(question.variables[0]), law))
            case _:
                raise SyntaxError(f"line {line.lineno} is neither 'x ~ Family(…)' nor 'name = …'")
    for subject, law in laws:
        _size(law, sizes)
        yield _statement(question, scope, subject, law, source)


def _size(node: ast.expr, helpers: Mapping[str, int]) -> int:
    parts = (part for part in ast.walk(node) if isinstance(part, ast.expr))
    if (size := sum(helpers.get(getattr(part, "id", ""), 1) for part in parts)) > MOST_PARTS:
        raise InputError(f"written out in full it passes the limit of {MOST_PARTS:,} parts")
    return size


def _subject(question: Question, scope: Scope, node: ast.expr) -> tuple[str, Expr, Scope]:
    """The variable, its power, and a scope with the letters of its indices."""
    joint, letters = question.joint, dict[str, Tensor]()
    for part in ast.walk(node):
        if isinstance(part, ast.Subscript):
            keys = part.slice.elts if isinstance(part.slice, ast.Tuple) else [part.slice]
            for key, length in zip(keys, scope.read(part.value).lengths, strict=False):
                if not isinstance(key, ast.Name):
                    array = ast.unparse(part.value)
                    raise InputError(f"index {array} by a letter, for each element")
                letters[key.id] = Tensor.of(question.element or ex.Index.over(joint.length(length)))
    scope = replace(scope, bound=letters)
    base, power = joint.translated(scope.read(node).opened()[0]).as_base_exp()
    name = str(ex.base_of(base))
    if name not in question.variables or (power != 1 and not base.is_positive):
        raise InputError(
            f"it is about {ast.unparse(node)}, but must be about {', '.join(question.variables)}, "
            "or a power of a positive variable"
        )
    return name, power, scope


def _form(joint: LogJoint, node: ast.expr) -> tuple[str, Form, dict[str, ast.expr]]:
    name = syntax.distribution_name(node, {*spellings.FORMS, *spellings.IN_PYMC})
    form, named = spellings.FORMS.get(name), {k.arg for k in getattr(node, "keywords", ())}
    if form and (named <= set(form.arguments) or name not in spellings.IN_PYMC):
        return name, form, syntax.arguments(node, name, form.signature)
    given = syntax.arguments(node, name, spellings.IN_PYMC[name])
    return name, spellings.in_pymc(name, [*given], joint.model), given


def _statement(
    question: Question, scope: Scope, subject: ast.expr, law: ast.expr, source: str
) -> TypedLine:
    joint = question.joint
    variable, power, scope = _subject(question, scope, subject)
    name, form, given = _form(joint, law)
    axes, family = joint.axes(variable), form.family
    lettered = [index.at() for index in scope.bound.values()]
    if question.letter and not lettered:
        lettered = [question.element]
        scope = replace(scope, bound={question.letter: Tensor.of(lettered[0])})
    if len(axes) - len(lettered) < family.ndim:
        kind = "a vector" if family.ndim == 1 else "a matrix"
        raise InputError(f"a {name} is the law of {kind}, and {ast.unparse(subject)} is none")
    others = ex.fresh(axes[len(lettered) : len(axes) - family.ndim])
    batch, parameters, written = (*lettered, *others), dict(form.implied), {}
    for argument, node in given.items():
        spelling = form.arguments[argument]
        if spelling.parameter in written:
            raise InputError(f"{name} is given its {spelling.parameter} twice")
        ndim = family.parameters.get(spelling.parameter, 0)
        own = axes[-1:] * ndim if family.ndim else (joint.ranges.get(variable),) * ndim
        what = f"the {spelling.word} of {variable}"
        value = _laid_over(joint, scope.read(node), others, own, what)
        shown = scope.helpers.get(getattr(node, "id", ""), node)
        text = " ".join((ast.get_source_segment(source, shown) or "").split())
        written[spelling.parameter] = Written(spelling, text, value)
        parameters[spelling.parameter] = spelling.read(value)
    if missing := [p for p in family.parameters if p not in parameters]:
        names = (a for a, spelling in form.arguments.items() if spelling.parameter == missing[0])
        raise InputError(f"{name} needs {' or '.join(names)}")
    for side, end in zip(ENDS, family.support, strict=False):
        if parameters.get(side) == end:
            del parameters[side]
    factor = RuleFactor(variable, family, parameters, () if question.letter else batch, power)
    return TypedLine(replace(factor, element=question.element), written)


def _laid_over(
    joint: LogJoint,
    tensor: Tensor,
    batch: Sequence[ex.Index],
    own: tuple[Expr | None, ...],
    what: str,
) -> Expr:
    """Its formula at the `batch` indices, as an `Array` over the parameter's `own` axes."""
    lengths, least = joint.reading.lengths, 0 if own[:1] != (None,) and len(own) < 2 else len(own)
    if isinstance(tensor, Masked) or not least <= tensor.ndim <= len(batch) + len(own):
        found = "a selection" if isinstance(tensor, Masked) else rank(tensor.ndim)
        raise InputError(f"{what} is {found}, but must be {rank(len(batch) + len(own))}")
    wanted = [*(index.length for index in batch), *(n or tensor.lengths[-1] for n in own)]
    lengths.common([Tensor(tuple(wanted), tensor.at), tensor])
    indices = ex.fresh(wanted[len(batch) :])
    value = ex.array(tensor.broadcast_at([*batch, *indices]), *indices)
    for length in joint.length(value).atoms(sp.Dummy):
        joint.sizes[length] = S(lengths.value(length))
        lengths.fixed.add(length)
    value = joint.translated(value)
    if value.has(S.NaN, S.ComplexInfinity, S.ImaginaryUnit):
        raise InputError(f"{what} is not a real number")
    return value


def _in_order(question: Question, statements: list[TypedLine]) -> list[TypedLine]:
    joint, by_variable = question.joint, {s.factor.variable: s for s in statements}
    if len(by_variable) < len(statements):
        raise InputError("the claim gives a variable twice")
    if missing := [name for name in question.variables if name not in by_variable]:
        raise InputError(f"the claim leaves out {listed(missing)}: give a line for each variable")
    parents = {n: set(joint.used(s.factor.parameters.values())) for n, s in by_variable.items()}
    if gone := set().union(*parents.values()) & set(question.removed):
        raise InputError(f"the claim uses {min(gone)}, which is integrated out")
    if question.letter:
        return statements
    order = in_order({name: sorted(above) for name, above in parents.items()}, "lines")
    return [by_variable[name] for name in order]
