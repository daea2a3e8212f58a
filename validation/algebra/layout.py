"""How a formula is laid out, once for all of `notations`: its order, fractions and brackets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import sympy as sp
from sympy import Expr

from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra import matrices
from bayescheck.validation.algebra.expressions import At, Index, Sum
from bayescheck.validation.algebra.matrices import Product
from bayescheck.validation.algebra.notations import Box, equation, fenced, joined, listing, row

_SPARE_LETTERS = "jklmhrstuvw"
_WORDS = {ex.LogGamma: "log Γ", sp.Max: "max", sp.Min: "min", matrices.Diagonal: "diag"}
_WORDS |= {matrices.Trace: "tr"}


def addends(x: Expr) -> list[Expr]:
    """As books order them: the prior's part before the data's, and what is taken away last."""

    def place(term: Expr) -> tuple[object, ...]:
        counts = any(s.is_integer and s.is_positive for s in ex.leaves(term))
        summed = term.has(Sum, Product)
        negative = ex.is_negated(term)
        name = min((s.name.casefold() for s in term.free_symbols), default="")
        kinds = term.is_Number and negative, negative, summed, counts, term.is_Number
        return kinds, name if term.is_Symbol else "~", sp.default_sort_key(term)

    return sorted(sp.Add.make_args(x), key=place)


def is_product(x: Expr) -> bool:
    """Whether it is laid out by `fraction`."""
    return bool(x.is_Mul or x.is_Rational or (x.is_Pow and x.exp.is_Number and x.exp < 0))


def fraction(x: Expr) -> tuple[list[Expr], list[Expr]]:
    """The factors above and below the line, in order."""
    above, below = [], []
    for factor in sp.Mul.make_args(x):
        base, power = factor.as_base_exp()
        if factor.is_Rational and decimal(factor) is None:
            above += [] if factor.p == 1 else [sp.Integer(factor.p)]
            below.append(sp.Integer(factor.q))
        elif factor.is_Pow and power.is_negative and power.is_Number:
            below.append(sp.Pow(base, -power, evaluate=power == -1))
        else:
            above.append(factor)

    def place(factor: Expr) -> tuple[object, ...]:
        last = isinstance(factor, Sum | ex.Greatest | Product) or factor == matrices.IDENTITY
        count = factor.is_Symbol and factor.is_integer and factor.is_positive
        kinds = (factor.has(sp.Function), factor.has(sp.Add), factor.has(At), not count)
        first = not factor.is_Number, not isinstance(factor, ex.Indicator)
        return last, first, kinds, sp.default_sort_key(factor)

    return sorted(above, key=place), sorted(below, key=place)


def decimal(x: Expr) -> str | None:
    """2.5 and 0.1 as they were typed, but ½ and ⅓ as fractions."""
    if x.q == 1:
        return str(x) if abs(x) < 10**15 else repr(float(x))
    if abs(x.p) == 1 and x.q < 10 and x.q != 5:
        return None
    return repr(float(x)) if sp.Rational(repr(float(x))) == x or x.q > 10**4 else None


@dataclass(frozen=True)
class Notation:
    """`letters` has the index letter for each length, and `taken` the names not to use."""

    letters: Mapping[Expr, str]
    taken: frozenset[str] = frozenset()
    names: Mapping[Expr, str] = field(default_factory=dict)  # of the indices in scope

    def lettered(self, length: Expr, letter: str) -> "Notation":
        return replace(self, letters={**self.letters, length: letter})

    def within(self, indices: Sequence[Index]) -> "Notation":
        names = dict(self.names)
        for index in (i for i in indices if i not in names):
            usual = (self.letters.get(length, "") for length in index.length.free_symbols)
            wanted = [*usual, *_SPARE_LETTERS]
            unused = (n for n in wanted if n and n not in self.taken and n not in names.values())
            names[index] = next(unused, f"i{len(names)}")
        return replace(self, names=names)

    def formula(self, x: Expr) -> Box:
        return self.within(ex.free_indices(x)).box(matrices.with_matrices(x))

    def box(self, x: Expr) -> Box:
        if isinstance(x, Index):
            return "name", self.names[x]
        if x.is_Symbol or x == sp.pi:
            return "name", x.name if x.is_Symbol else "pi"
        if x.is_infinite:
            return "number", "∞" if x > 0 else "−∞"
        if x.is_Add:
            return self._sum_of(addends(x))
        if ex.is_negated(x):
            return row(("sign", "−"), self._factor(-x, last=True) if (-x).is_Add else self.box(-x))
        if x.is_Rational and (digits := decimal(x)):
            return "number", digits
        if is_product(x):
            return self._product(x)
        if x.is_Pow:
            if x.exp == sp.S.Half:
                return "root", self.box(x.base)
            return "power", self._tight(x.base), self.box(x.exp)
        if isinstance(x, At):
            return "index", self._tight(x.base), self.subscript(x.indices)
        if isinstance(x, ex.Binder):
            return self._binder(x)
        return self._function(x)

    def subscript(self, indices: Sequence[Expr]) -> Box:
        return joined(map(self.box, indices), ("comma", ""))

    def _sum_of(self, parts: Sequence[Expr]) -> Box:
        boxes = [self.box(parts[0])]
        for part in parts[1:]:
            negative = ex.is_negated(part)
            shown = sp.Mul(-1, part) if negative else part
            boxes += [("operator", "−" if negative else "+"), self._factor(shown, True, False)]
        return row(*boxes)

    def _product(self, x: Expr) -> Box:
        above, below = fraction(x)

        def line(factors: Sequence[Expr]) -> Box:
            if len(factors) < 2:
                return self.box(factors[0] if factors else sp.S.One)
            return joined((self._factor(f, f is factors[-1]) for f in factors), ("times",))

        if not below:
            return line(above)
        runs_on = above and isinstance(above[-1], Sum | sp.log | ex.LogDet | Product)
        if runs_on and all(f.is_Number for f in below):
            number = above.pop(0) if above[0].is_Number else sp.S.One
            return row(("over", self.box(number), line(below)), ("times",), line(above))
        if len(above) == 1 and isinstance(above[0], Sum) and above[0].args[0].is_Mul:
            return "over", row(self.box(above[0])), line(below)
        return "over", line(above), line(below)

    def _factor(self, x: Expr, last: bool, tight: bool = True) -> Box:
        runs_on = isinstance(x, Sum | ex.Greatest | sp.log) and not last and tight
        return fenced(self.box(x)) if x.is_Add or runs_on else self.box(x)

    def _tight(self, x: Expr) -> Box:
        box = self.box(x)
        return box if box[0] in ("name", "number", "index", "fenced") else fenced(box)

    def _binder(self, x: ex.Binder) -> Box:
        body, indices = x.opened()
        inner = self.within(indices)
        below = inner.subscript(indices)
        if isinstance(x, ex.Array):
            return "index", fenced(inner.box(body), "[]"), below
        others = [f for f in sp.Mul.make_args(body) if isinstance(f, ex.Other)]
        if len(others) == len(indices) == 1 and indices[0] in others[0].args:
            (left_out,) = set(others[0].args) - set(indices)
            below, body = row(below, ("sign", "≠"), inner.box(left_out)), body / others[0]
        elif not all(index.length.is_Symbol for index in indices):  # it may stop short of the end
            ranges = (row(inner.box(i), ("sign", "<"), inner.box(i.length)) for i in indices)
            below = listing(ranges)
        shown = fenced(inner.box(body)) if body.is_Add else inner.box(body)
        return "big", "Σ" if isinstance(x, Sum) else "max", below, shown

    def _function(self, x: Expr) -> Box:
        args = [*map(self.box, x.args)]
        if isinstance(x, ex.Delta | ex.Other):
            sign = "=" if isinstance(x, ex.Delta) else "≠"
            ordered = sorted(x.args, key=lambda a: (not isinstance(a, At), a.is_Number))
            return fenced(joined(map(self.box, ordered), ("operator", sign)), "[]")
        if isinstance(x, ex.Above | ex.AtLeast):
            right = -sp.Add(*(t for t in addends(x.args[0]) if ex.is_negated(t)))
            sign = ">" if isinstance(x, ex.Above) else "≥"
            return fenced(equation(self.box(x.args[0] + right), self.box(right), sign), "[]")
        if isinstance(x, Product):
            return joined((self._factor(f, False) for f in x.args), ("times",))
        if isinstance(x, matrices.Transpose):
            return "power", self._tight(x.args[0]), ("word", "T")
        if isinstance(x, matrices.Inverted | ex.Inverse | ex.GeneralInverse):
            return "power", self._tight(x.args[0]), ("number", "−1")
        if isinstance(x, sp.Abs):
            return fenced(args[0], "||")
        if isinstance(x, ex.LogDet):
            return row(("word", "log"), ("space",), fenced(args[0], "||"))
        if isinstance(x, sp.besseli | sp.besselk):
            return row(("index", ("word", x.func.__name__[-1].upper()), args[0]), fenced(args[1]))
        word = ("word", _WORDS.get(type(x), x.func.__name__))
        if isinstance(x, sp.log | sp.cos | sp.sin) and args[0][0] in ("name", "index", "number"):
            return row(word, ("space",), args[0])
        return row(word, fenced(listing(args)))
