"""Priors as users type them. The text is parsed and never evaluated."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.syntax import arguments, by_name, distribution_name, tree

PYMC_PRIORS: dict[str, Callable[..., Any]] = {
    name: getattr(pm, name).dist
    for name in [
        *pm.distributions.continuous.__all__,
        *pm.distributions.discrete.__all__,
        *("Mixture", "NormalMixture", "Truncated"),
    ]
    if name != "PolyaGamma"  # its density needs a package that we do not install
}
_PROPER_PRIORS = {name: make for name, make in PYMC_PRIORS.items() if not name.endswith("Flat")}


@dataclass(frozen=True)
class WrittenPrior:
    """A distribution's name and its arguments by name: numbers, lists or other terms."""

    name: str
    arguments: dict[str, Any]

    def __str__(self) -> str:
        shown = ", ".join(f"{name}={_text(value)}" for name, value in self.arguments.items())
        return f"{self.name}({shown})" if shown else self.name

    def build(self, makers: Mapping[str, Callable[..., Any]]) -> Any:
        arguments = {name: _built(value, makers) for name, value in self.arguments.items()}
        try:
            return makers[self.name](**arguments)
        except (TypeError, ValueError, AttributeError, NotImplementedError) as error:
            raise InputError(f"the prior {self} is invalid: {error}") from None


def parse(text: str, makers: Mapping[str, Callable[..., Any]]) -> dict[str | None, WrittenPrior]:
    """`Beta(7, 2)` is a term under None; `mu=Flat, sd=HalfCauchy(5)` is a term under each name."""
    try:
        match tree(f"priors({text.replace('~', '=').replace(';', ',')})").body:
            case [ast.Expr(ast.Call(ast.Name("priors"), [only], []))]:
                return {None: _term(only, makers)}
            case [ast.Expr(ast.Call(ast.Name("priors"), [], [*named]))] if named:
                return {name: _term(node, makers) for name, node in by_name(named).items()}
        raise SyntaxError
    except (SyntaxError, ArithmeticError, InputError) as error:
        problem = error if isinstance(error, InputError) else 'write it like "Beta(7, 2)"'
        raise InputError(f"cannot read the prior {text[:200]!r}: {problem}") from None


def _term(node: ast.expr, makers: Mapping[str, Callable[..., Any]]) -> WrittenPrior:
    name = distribution_name(node, makers)
    given = arguments(node, name, makers[name])

    def value(key: str, node: ast.expr) -> Any:
        if isinstance(node, ast.List | ast.Tuple):
            return [value(key, item) for item in node.elts]
        if key in ("dist", "comp_dists"):
            return _term(node, _PROPER_PRIORS)
        if name.startswith("Truncated") and key in ("lower", "upper"):
            return None if ast.unparse(node) in ("None", "inf", "-inf") else _number(node)
        return _number(node)

    return WrittenPrior(name, {key: value(key, node) for key, node in given.items()})


def _number(node: ast.expr) -> float:
    match node:
        case ast.Constant(int(number) | float(number)) if isfinite(number):
            return float(number)
        case ast.UnaryOp(ast.USub(), operand):
            return -_number(operand)
        case ast.BinOp(numerator, ast.Div(), denominator):
            return _number(numerator) / _number(denominator)
    raise InputError(f"{ast.unparse(node)!r} is not a finite number")


def _built(value: Any, makers: Mapping[str, Callable[..., Any]]) -> Any:
    match value:
        case WrittenPrior():
            return value.build(makers)
        case list():
            items = [_built(item, makers) for item in value]
            return np.array(items) if all(isinstance(item, float) for item in value) else items
        case float():
            return np.float64(value)  # PyTensor would store a plain 0.5 in single precision
    return value


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return f"{value:.15g}" if isinstance(value, float) else str(value)
