"""PyTensor's elementwise operations as formulas, by the names of their classes."""

from collections.abc import Callable
from typing import Any

import sympy as sp
from pytensor.graph import Apply, clone_replace
from pytensor.tensor.elemwise import Elemwise
from sympy import Expr, S

from bayescheck.validation.algebra.expressions import Above, AtLeast, Delta, LogGamma, negated
from bayescheck.validation.model.structure import Variable

_ASYMPTOTIC = 1e10  # from here on PyMC swaps a formula for its limit, to spare rounding


def name_of(op: Any) -> str:
    op = getattr(op, "core_op", op)
    return type(op.scalar_op if isinstance(op, Elemwise) else op).__name__


def inner_graph(node: Apply, output: int = 0) -> Variable:
    """What an operation that wraps a graph computes."""
    op = node.op
    if not hasattr(op, "fgraph") or name_of(op) == "Scan":
        raise NotImplementedError(f"it uses the operation {name_of(op)}")
    inner = op.fgraph.unfreeze()
    return clone_replace(inner.outputs[output], dict(zip(inner.inputs, node.inputs, strict=True)))


def _greater(a: Expr, b: Expr) -> Expr:
    return S.Zero if b == _ASYMPTOTIC or b == int(_ASYMPTOTIC) else Above(a - b)


def _log(x: Expr) -> Expr:
    return S.NegativeInfinity if x == 0 else sp.log(x)


ELEMENTWISE: dict[str, Callable[..., Expr]] = {
    "Add": sp.Add,
    "Mul": sp.Mul,
    "Sub": lambda a, b: a - b,
    "TrueDiv": lambda a, b: a / b,
    "Pow": sp.Pow,
    "Neg": lambda x: -x,
    "Reciprocal": lambda x: 1 / x,
    "Sqr": lambda x: x**2,
    "Sqrt": sp.sqrt,
    "Cast": lambda x: x,
    "Identity": lambda x: x,
    "Abs": sp.Abs,
    "Sign": sp.sign,
    "Floor": sp.floor,
    "Maximum": sp.Max,
    "Minimum": sp.Min,
    "Clip": lambda x, lower, upper: sp.Min(sp.Max(x, lower), upper),
    "Exp": sp.exp,
    "Expm1": lambda x: sp.exp(x) - 1,
    "Log": _log,
    "Log1p": lambda x: _log(1 + x),
    "Log1mexp": lambda x: _log(1 - sp.exp(x)),
    "Softplus": lambda x: sp.log(1 + sp.exp(x)),
    "Sigmoid": lambda x: 1 / (1 + sp.exp(-x)),
    "Cos": sp.cos,
    "Sin": sp.sin,
    "Tanh": sp.tanh,
    "GammaLn": LogGamma,
    "Erf": sp.erf,
    "Erfc": sp.erfc,
    "Erfcx": lambda x: sp.exp(x**2) * sp.erfc(x),
    "I0": lambda x: sp.besseli(0, x),
    "I0e": lambda x: sp.besseli(0, x) * sp.exp(-x),
    "GT": _greater,
    "LT": lambda a, b: _greater(b, a),
    "GE": lambda a, b: AtLeast(a - b),
    "LE": lambda a, b: AtLeast(b - a),
    "NEQ": lambda a, b: 1 - Delta(a, b),
    "IsNan": lambda x: S.Zero,
    "IsInf": lambda x: S(int(x.is_infinite is True)),
    "AND": sp.Mul,
    "OR": lambda a, b: negated(negated(a) * negated(b)),
    "Invert": negated,
}
