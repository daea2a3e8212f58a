"""Typed expressions, read from their syntax tree into formulas. Nothing is evaluated as Python."""

import ast
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from inspect import signature
from math import isfinite
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr, S

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.syntax import by_name
from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.notations import SPELLED
from bayescheck.validation.algebra.tensors import Tensor, exact
from bayescheck.validation.symbolic import functions
from bayescheck.validation.symbolic.functions import Functions, Masked, number, truth
from bayescheck.validation.symbolic.joint import LogJoint

HIGHEST_POWER = 100
_MOST_BITS = 4000
_MODULES = "np", "numpy", "np.linalg", "numpy.linalg", "linalg", "math", "pm.math", "pt", "special"


def _power(base: Expr, exponent: Expr) -> Expr:
    if exponent.is_number and not abs(exponent) <= HIGHEST_POWER:
        raise InputError(f"a power is {sp.N(exponent, 3)}, and the limit is {HIGHEST_POWER}")
    found = base**exponent
    powers = (p.exp for p in found.atoms(sp.Pow) if p.exp.is_number)
    bits = (max(abs(r.p), r.q).bit_length() for r in found.atoms(sp.Rational))
    if any(abs(p) > HIGHEST_POWER for p in powers) or any(b > _MOST_BITS for b in bits):
        raise InputError(f"powers of powers pass the limit of {HIGHEST_POWER}")
    return found


_OPERATORS: dict[type, Callable[..., Expr]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: _power,
    ast.BitAnd: operator.mul,
    ast.And: lambda a, b: truth(a) * b,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: lambda a: ex.negated(truth(a)),
    ast.Eq: ex.Delta,
    ast.NotEq: lambda a, b: 1 - ex.Delta(a, b),
    ast.Gt: lambda a, b: ex.Above(a - b),
    ast.Lt: lambda a, b: ex.Above(b - a),
    ast.GtE: lambda a, b: ex.AtLeast(a - b),
    ast.LtE: lambda a, b: ex.AtLeast(b - a),
}


def _varies(key: Any) -> bool:
    ends = (key.start, key.stop) if isinstance(key, slice) else ()
    return any(end is not None and not end.is_Integer for end in ends)


@dataclass(frozen=True)
class Scope:
    """The model's names, the claim's `helpers`, and the letters in `bound`, some from `loops`."""

    joint: LogJoint
    helpers: Mapping[str, ast.expr] = field(default_factory=dict)
    bound: Mapping[str, Tensor] = field(default_factory=dict)
    loops: tuple[str, ...] = ()

    @property
    def functions(self) -> Functions:
        return Functions(self.joint.reading.lengths)

    def read(self, node: ast.expr) -> Tensor:
        apply = self.functions.map
        match node:
            case ast.Constant(int(value) | float(value)) if abs(value) < 1e300 and isfinite(value):
                return number(exact(value))
            case ast.Name(name):
                return self._named(name)
            case ast.BinOp(left, ast.MatMult(), right):
                return self.functions.dot(self.read(left), self.read(right))
            case (
                ast.BinOp(left, op, right)
                | ast.Compare(left, [op], [right])
                | ast.BoolOp(op, [left, right])
            ) if type(op) in _OPERATORS:
                return apply(_OPERATORS[type(op)], self.read(left), self.read(right))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return apply(_OPERATORS[type(op)], self.read(operand))
            case ast.Call():
                return self._call(node)
            case ast.Attribute(value, "pi" | "inf" as name) if ast.unparse(value) in _MODULES:
                return number(sp.pi if name == "pi" else sp.oo)
            case ast.Attribute(value, "T"):
                return self.functions.transpose(self.read(value))
            case ast.Attribute(value, "size"):
                return self.functions.size(self.read(value))
            case ast.Subscript(ast.Attribute(value, "shape"), axis):
                array = self.read(value)
                (at,) = self.functions.axes(array, self.read(axis)) or [0]
                return number(array.lengths[at]) if at else self.functions.len(array)
            case ast.Subscript(value, key):
                keys = key.elts if isinstance(key, ast.Tuple) else [key]
                return self._indexed(self.read(value), keys)
            case ast.List(items) | ast.Tuple(items) if items:
                return self._list(items)
            case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]):
                return self._comprehension(item, loop)
        raise InputError(f"{ast.unparse(node)[:60]!r} cannot be part of a formula")

    def _named(self, name: str) -> Tensor:
        joint, lengths = self.joint, self._lengths
        if name in self.bound:
            return self.bound[name]
        if name in self.helpers:
            return self._before(name).read(self.helpers[name])
        if name in joint.leaves:
            return joint.leaves[name].tensor
        if name in joint.model.named_vars:
            return joint.reading.read(joint.model[name])
        if name in lengths or name in ("pi", "inf"):
            return number(lengths.get(name, sp.pi if name == "pi" else sp.oo))
        if name in SPELLED:
            spelled = SPELLED[name]
            return self._named("lam" if spelled == "lambda" and "lam" in joint.leaves else spelled)
        known = [*dict.fromkeys([*joint.leaves, *joint.model.named_vars, *lengths, *self.helpers])]
        raise InputError(f"{name!r} is not a known symbol. These are: {', '.join(known)}")

    def _before(self, helper: str) -> "Scope":
        """Where that helper was defined. A later loop does not hide a name that it had there."""
        earlier = dict([*self.helpers.items()][: [*self.helpers].index(helper)])
        had = {*earlier, *self.joint.leaves, *self.joint.model.named_vars, *self._lengths}
        bound = {n: x for n, x in self.bound.items() if n not in self.loops or n not in had}
        return replace(self, helpers=earlier, bound=bound)

    @property
    def _lengths(self) -> dict[str, Expr]:
        return {str(length): length for length in self.joint.sizes} | self.joint.reading.dims

    def _call(self, node: ast.Call) -> Tensor:
        args, function = [*node.args], node.func
        name = getattr(function, "id", getattr(function, "attr", ast.unparse(function)))
        if isinstance(function, ast.Attribute) and ast.unparse(function.value) not in _MODULES:
            args.insert(0, function.value)
        name = {"range": "arange", "identity": "eye", "Σ": "sum"}.get(name, name)
        if name not in functions.NAMES:
            close = get_close_matches(name, functions.NAMES) or functions.NAMES
            raise InputError(f"{name[:60]!r} is not a known function. Try: {', '.join(close)}")
        values = [*map(self.read, args)]
        options = {key: self.read(value) for key, value in by_name(node.keywords).items()}
        if name in functions.OF_WHOLE_ARRAYS and any(isinstance(x, Masked) for x in values):
            raise InputError(f"{name}() takes a whole array, not a selection")
        own = functions.ELEMENTWISE.get(name) or getattr(self.functions, name)
        try:
            bound = signature(own).bind(*values, **options)
        except TypeError as error:
            raise InputError(f"in {name}(), {error}") from None
        if name in functions.ELEMENTWISE:
            return self.functions.map(own, *bound.args)
        kinds = [*map(type, args)] if name == "sum" and not options else []
        if kinds == [ast.GeneratorExp] or (kinds == [ast.ListComp] and type(function) is ast.Name):
            options = {"axis": number(0)}  # Python's own sum adds up the items
        return own(*values, **options)

    def _indexed(self, array: Tensor, nodes: list[ast.expr]) -> Tensor:
        lengths = self.joint.reading.lengths
        if isinstance(array, Masked):
            raise InputError("a selection cannot be indexed again")
        added = [ast.unparse(node) in ("None", "np.newaxis") for node in nodes]
        keys = [self._key(node) for node, is_new in zip(nodes, added, strict=True) if not is_new]
        if any(isinstance(key, Masked) for key in keys):
            raise InputError("a selection cannot be an index: select after indexing")
        selects = [*map(self._is_condition, nodes)]
        if any(selects) and any(key.ndim for key in keys if isinstance(key, Tensor)):
            if any(selects[1:]) or any(added):
                raise InputError("a condition can select only rows, as in X[g == k]")
            rest = lengths.indexed(array, [slice(None), *keys[1:]])
            return self.functions.select(rest, keys[0])
        if keys and _varies(keys[0]) and not any(added):
            rest = lengths.indexed(array, [slice(None), *keys[1:]])
            if not any(map(_varies, keys[1:])) and keys[0].step is None:
                return self.functions.between(rest, keys[0].start, keys[0].stop)
        if any(map(_varies, keys)):
            raise InputError("only a slice of rows, with no step, can have an end that varies")
        for key, length in zip(keys, array.lengths, strict=False):
            index = key.opened()[0] if isinstance(key, Tensor) else S.Zero
            if isinstance(index, ex.Index):
                if not self._is_shorter(index.length, length):
                    lengths.same(index.length, length)
            elif not index.is_integer:
                raise InputError("an index must be a whole number")
        found = lengths.indexed(array, keys)
        if not any(added):
            return found
        if any(isinstance(key, Tensor) for key in keys):
            raise InputError("None adds an axis among slices only")
        axes = iter(range(found.ndim))
        return found.shuffled([*("x" if is_new else next(axes) for is_new in added), *axes])

    def _is_shorter(self, a: Expr, b: Expr) -> bool:
        """By the same amount at every size, as n - 1 is than n."""
        gap = self.joint.length(b - a)
        return bool(gap.is_Integer and gap > 0)

    def _is_condition(self, node: ast.expr) -> bool:
        """Whether NumPy would hold it as true and false. Zeros and ones are indices."""
        match node:
            case ast.Name(name) if name in self.helpers:
                return self._before(name)._is_condition(self.helpers[name])
            case ast.Name(name):
                leaf, named = self.joint.leaves.get(name), self.joint.model.named_vars
                return getattr(leaf.variables[0] if leaf else named.get(name), "dtype", 0) == "bool"
            case ast.BinOp(left, ast.BitAnd() | ast.Mult(), right) | ast.BoolOp(_, [left, right]):
                return self._is_condition(left) and self._is_condition(right)
            case ast.Call(function, [inner]) if ast.unparse(function).endswith("array"):
                return self._is_condition(inner)
            case ast.Subscript(inner) | ast.Attribute(inner, "T") | ast.ListComp(inner):
                return self._is_condition(inner)
        return isinstance(node, ast.Compare) or isinstance(getattr(node, "op", None), ast.Not)

    def _key(self, node: ast.expr) -> Any:
        if not isinstance(node, ast.Slice):
            return self.read(node)
        parts = node.lower, node.upper, node.step
        ends: list[Any] = [end and self.functions.scalar(self.read(end)) for end in parts]
        if any(end is not None and not end.is_integer for end in ends):
            raise InputError("a slice runs between whole numbers")
        return slice(*ends)

    def _list(self, items: list[ast.expr]) -> Tensor:
        try:
            return self.joint.reading.literal(np.array(ast.literal_eval(ast.List(items)), float))
        except (ValueError, TypeError, OverflowError):
            return self.joint.reading.lengths.stacked([*map(self.read, items)])

    def _comprehension(self, item: ast.expr, loop: ast.comprehension) -> Tensor:
        whole = self.read(loop.iter)
        if not isinstance(loop.target, ast.Name) or not whole.ndim:
            raise InputError("write a loop as 'for i in range(n)' or 'for x in y'")
        name = loop.target.id

        def at(node: ast.expr, index: Expr) -> Tensor:
            row = Tensor(whole.lengths[1:], lambda *rest: whole.at(index, *rest))
            inner = replace(self, bound={**self.bound, name: row}, loops=(*self.loops, name))
            return inner.read(node)

        # Read once, at an index of its own, which each use then replaces.
        own = ex.Index.over(whole.lengths[0])
        row = at(item, own)
        tests = [truth(self.functions.scalar(at(test, own))) for test in loop.ifs]
        tests += [whole.mask.at(own)] if isinstance(whole, Masked) else []
        if isinstance(row, Masked):
            raise InputError("a selection within a loop must be summed there")
        lengths = (own.length, *row.lengths)
        found = Tensor(lengths, lambda i, *rest: row.at(*rest).xreplace({own: i}))
        mask = Tensor(lengths[:1], lambda i: sp.Mul(*tests).xreplace({own: i}))
        return self.functions.select(found, mask) if tests else found
