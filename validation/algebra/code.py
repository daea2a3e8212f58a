"""A formula as NumPy source, for the user to read and keep. Nothing here runs it."""

import keyword
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_lowercase

import sympy as sp
from sympy import Expr

from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.evaluate import FUNCTIONS, OF_MATRICES, grouping
from bayescheck.validation.algebra.expressions import At, Index, Sum, free_indices
from bayescheck.validation.algebra.layout import addends, decimal, fraction, is_product

_SUM, _PRODUCT, _POWER, _ATOM = range(4)  # how tightly a piece of source binds
_RESERVED = {"bc", "np", "special", "stats", "len", *keyword.kwlist}
_COMPARISONS = {ex.Delta: "==", ex.Other: "!=", ex.Above: ">", ex.AtLeast: ">="}


def identifiers(names: Iterable[str]) -> dict[str, str]:
    """A distinct Python name for each, whatever it holds."""
    found: dict[str, str] = {}
    for name in sorted(dict.fromkeys(names), key=lambda name: not name.isidentifier()):
        safe = unicodedata.normalize("NFKC", name)
        safe = safe if safe.isidentifier() else re.sub(r"\W|^(?=\d)|^$", "_", safe, flags=re.ASCII)
        while safe in _RESERVED or safe in found.values():
            safe += "_"
        found[name] = safe
    return found


@dataclass(frozen=True)
class Source:
    """`names` has each symbol's identifier, and that of any index which is an argument.

    `shapes` has the lengths of each named array.
    """

    names: Mapping[Expr, str]
    shapes: Mapping[Expr, Sequence[Expr]]

    def array(self, x: Expr, axes: Sequence[Index] = ()) -> str:
        """The whole array along `axes`, and then those of an `Array`."""
        if isinstance(x, ex.Array):
            x, axes = x.args[0], [*axes, *x.args[1:]]
        if set(axes) <= set(self._axes(x)):
            return self._along(x, axes)
        shape = ", ".join(self._along(index.length) for index in axes)
        return f"np.full({shape if len(axes) == 1 else f'({shape})'}, {self._along(x, axes)})"

    def _axes(self, x: Expr) -> list[Index]:
        return [index for index in free_indices(x) if index not in self.names]

    def _along(self, x: Expr, axes: Sequence[Index] = (), tightness: int = _SUM) -> str:
        """Source that broadcasts against `axes`."""
        own = [axis for axis in axes if axis in self._axes(x)]
        source, binds = self._whole(x, own)
        if own and own != [*axes[-len(own) :]]:
            slots = (":" if axis in own else "None" for axis in axes[axes.index(own[0]) :])
            source = source if binds == _ATOM else f"({source})"
            return f"{source}[{', '.join(slots)}]"
        return source if binds >= tightness else f"({source})"

    def _whole(self, x: Expr, axes: list[Index]) -> tuple[str, int]:
        if x in self.names:
            return self.names[x], _ATOM
        if isinstance(x, Index):
            return f"np.arange({self._along(x.length)})", _ATOM
        if x == sp.pi or x == sp.oo:
            return "np.pi" if x == sp.pi else "np.inf", _ATOM
        if x.is_Add and (guard := next(filter(_is_guard, x.args), None)):
            condition, value = self._condition(guard.args[0], axes), self._along(x - guard, axes)
            return f"np.where({condition}, {value}, -np.inf)", _ATOM
        if x.is_Add:
            first, *rest = addends(x)
            line = self._along(first, axes)
            for term in rest:
                sign, term = ("-", -term) if ex.is_negated(term) else ("+", term)
                line += f" {sign} {self._along(term, axes, _PRODUCT if term.is_Add else _SUM)}"
            return line, _SUM
        if ex.is_negated(x):
            return f"-{self._along(-x, axes, _PRODUCT)}", _SUM
        if x.is_Rational and (digits := decimal(x)):
            return digits, _ATOM
        if is_product(x):
            above, below = fraction(x)
            line = " * ".join(self._along(f, axes, _PRODUCT) for f in above) or "1"
            return line + "".join(f" / {self._along(f, axes, _POWER)}" for f in below), _PRODUCT
        if x.is_Pow and x.exp != sp.S.Half:
            return " ** ".join(self._along(part, axes, _ATOM) for part in x.args), _POWER
        if isinstance(x, Sum):
            return self._sum(x, axes)
        return self._call(x, axes), _ATOM

    def _call(self, x: Expr, axes: list[Index]) -> str:
        if isinstance(x, At):
            return self._element(x, axes)
        if isinstance(x, ex.Greatest):
            return self._reduced("np.max", x, axes, ", initial=-np.inf")
        if type(x) in OF_MATRICES:
            return OF_MATRICES[type(x)][1].format(self.array(x.args[0], axes))
        if isinstance(x, ex.Delta) and {*x.args} == {*axes} and axes[0].length == axes[1].length:
            return f"np.eye({self._along(axes[0].length)})"
        if isinstance(x, ex.Indicator):
            return f"np.where({self._condition(x, axes)}, 1, 0)"
        args = [self._along(arg, axes) for arg in x.args]
        if x.is_Pow:
            return f"np.sqrt({args[0]})"
        while len(args) > 2:
            args[-2:] = [f"{FUNCTIONS[type(x)]}({args[-2]}, {args[-1]})"]
        return f"{FUNCTIONS[type(x)]}({', '.join(args)})"

    def _condition(self, x: ex.Indicator, axes: list[Index]) -> str:
        left, right, *_ = *(self._along(arg, axes) for arg in x.args), "0"
        return f"{left} {_COMPARISONS[type(x)]} {right}"

    def _element(self, x: At, axes: list[Index]) -> str:
        lead = self._axes(x.base)
        base, indices = self._whole(x.base, lead)[0] + self._cut(x, axes), [*lead, *x.indices]
        turned = [*indices[:-2], *indices[-2:][::-1]]
        if indices == axes or (ex.is_symmetric(x.base) and turned == axes):
            return base
        if indices == axes[::-1]:
            return f"{base}.T"
        while indices[-1:] == axes[-1:] and not any(i.has(*axes[-1:]) for i in indices[:-1]):
            indices, axes = indices[:-1], axes[:-1]
        return f"{base}[{', '.join(self._along(i, axes) for i in indices)}]"

    def _cut(self, x: At, axes: list[Index]) -> str:
        """The slice that is needed if an index stops short of its array's end."""
        stops = [
            self._along(i.length) if i in axes and i.length != length else ""
            for i, length in zip(x.indices, self.shapes.get(x.base, ()), strict=False)
        ]
        return f"[{', '.join(f':{stop}' for stop in stops)}]" if any(stops) else ""

    def _reduced(self, function: str, x: Expr, axes: list[Index], options: str = "") -> str:
        body, *bound = x.args
        if axes:
            options = f", axis={0 if len(bound) == 1 else (*range(len(bound)),)}{options}"
        return f"{function}({self._along(body, [*bound, *axes])}{options})"

    def _sum(self, x: Sum, axes: list[Index]) -> tuple[str, int]:
        body, *bound = x.args
        if axes and (found := grouping(x)):
            labels, group, weights = found
            given = "" if weights == 1 else f", {self.array(weights, bound)}"
            count = self._along(group.length)
            return f"np.bincount({self.array(labels, bound)}{given}, minlength={count})", _ATOM
        groups: dict[tuple[Index, ...], Expr] = {}
        for factor in sp.Mul.make_args(body):
            key = tuple(i for i in [*axes, *bound] if i in self._axes(factor))
            groups[key] = groups.get(key, sp.S.One) * factor
        if len(groups) == 1:
            return self._reduced("np.sum", x, axes), _ATOM
        outer = [[i for i in key if i not in bound] for key in groups]
        is_a_product = len(groups) == 2 and len(bound) == 1 and max(map(len, outer)) == 1
        if is_a_product and outer[0] != outer[1]:
            sides = zip(outer, groups.values(), strict=True)
            (rows, left), (columns, right) = sorted(sides, key=lambda side: side[0] != axes[:1])
            first = self._along(left, rows + bound, _POWER)
            return f"{first} @ {self._along(right, bound + columns, _POWER)}", _SUM
        letter = dict(zip([*axes, *bound], ascii_lowercase[8:], strict=False))
        ins = ",".join("".join(map(letter.__getitem__, key)) for key in groups)
        operands = ", ".join(self._along(factor, key) for key, factor in groups.items())
        return f'np.einsum("{ins}->{"".join(map(letter.__getitem__, axes))}", {operands})', _ATOM


def _is_guard(term: Expr) -> bool:
    """The log of a condition. Where that fails, the terms beside it may be NaN."""
    return isinstance(term, sp.log) and isinstance(term.args[0], ex.Indicator)
