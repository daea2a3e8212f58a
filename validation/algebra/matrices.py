"""Index notation back into matrix notation, for printing: Σᵢ Xᵢⱼ Xᵢₖ is (XᵀX)ⱼₖ."""

from collections.abc import Sequence

import sympy as sp
from sympy import Expr

from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.expressions import At, Delta, Index, Node, Sum, leaves, split


class Product(Node):
    """Of matrices and vectors, in order."""


class Transpose(Node):
    """Aᵀ."""


class Inverted(Node):
    """A⁻¹."""


class Diagonal(Node):
    """diag(v)."""


class Trace(Node):
    """tr(A)."""


IDENTITY = sp.Symbol("I")


def with_matrices(x: Expr, axes: Sequence[Index] = ()) -> Expr | None:
    """The vector or matrix whose element at `axes` is `x`; with no axes, `x` itself."""
    if not axes:
        return _scalar(x)
    scale, x = split(x, axes)
    whole = _array(x, axes)
    return None if whole is None else sp.Mul(_scalar(scale), whole)


def _scalar(x: Expr) -> Expr:
    if isinstance(x, Index) or not x.args:
        return x
    if isinstance(x, Sum):
        body, bound = x.opened()
        if len(row := ex.free_indices(x)) == 1 and not body.has(ex.Indicator):
            whole = _chain(body, bound, row)
            if isinstance(whole, Product):
                return At(whole, *row)
        return _summed(body, bound, ()) or x
    if isinstance(x, ex.LogDet):
        whole = with_matrices(*x.args[0].opened())
        return x if whole is None else ex.LogDet(whole)
    if isinstance(x, At) and x.base.args:
        whole = _array(At(x.base, *(axes := ex.fresh(x.base.args[0].lengths))), axes)
        return x if whole is None else At(whole, *x.indices)
    return x if isinstance(x, ex.Binder) else x.func(*map(_scalar, x.args))


def _array(x: Expr, axes: Sequence[Index]) -> Expr | None:
    if x == 1:
        return None
    if x.is_Add:
        parts = [with_matrices(part, axes) for part in x.args]
        return None if None in parts else sp.Add(*parts)
    if isinstance(x, Sum):
        return _summed(*x.opened(), axes)
    if isinstance(x, At) and set(x.indices[-len(axes) :]) == set(axes):
        base = x.base
        if isinstance(base, ex.Inverse | ex.GeneralInverse):
            inner = with_matrices(*base.args[0].opened())
            if inner is None or len(axes) < 2:
                return None
            base = Inverted(inner)
        if any(ex.involves(index, axes) for index in x.indices[: -len(axes)]):
            return None
        whole = At(base, *x.indices[: -len(axes)])
        turned = x.indices[-len(axes) :] != tuple(axes)
        return Transpose(whole) if turned and not ex.is_symmetric(x.base) else whole
    if len(axes) == 2 and Delta(*axes) in sp.Mul.make_args(x):
        rest = (x / Delta(*axes)).xreplace({axes[1]: axes[0]})
        inner = with_matrices(rest, axes[:1])
        return IDENTITY if rest == 1 else None if inner is None else Diagonal(inner)
    if len(axes) == 2:
        return _chain(x, (), axes)
    if x.is_Pow or x.is_Mul or isinstance(x, sp.Function):  # element by element
        parts = [with_matrices(a, axes) if ex.involves(a, axes) else _scalar(a) for a in x.args]
        several = sum(ex.involves(a, axes) and not a.is_Pow for a in x.args) > 1
        return None if None in parts or several else x.func(*parts)
    return None


def _summed(body: Expr, bound: tuple[Index, ...], axes: Sequence[Index]) -> Expr | None:
    """A product of matrices if the indices line up, with perhaps one sum left outside it."""
    arrays = body.atoms(At)
    if any(len(a.indices) > 1 for a in arrays) and (whole := _chain(body, bound, axes)) is not None:
        return whole
    for outer in bound:
        inner = [i for i in bound if i != outer]
        whole = _chain(body, inner, axes) if inner else with_matrices(body, axes)
        if whole is not None:
            return Sum.of(whole, outer)
    return None


def _chain(x: Expr, bound: Sequence[Index], axes: Sequence[Index]) -> Expr | None:
    """Factors as a path from the first axis to the last, through each bound index once."""
    if not all(index.length.is_Symbol for index in bound):  # a product would hide where it stops
        return None
    every = {*bound, *axes}
    scale, x = split(x, every)
    groups: dict[frozenset[Expr], list[Expr]] = {}
    for factor in sp.Mul.make_args(x):
        groups.setdefault(leaves(factor) & every, []).append(factor)
    if any(len(key) > 2 for key in groups):
        return None
    ends = sorted((i for key in groups if len(key) == 1 for i in key), key=lambda i: i.tag)
    links = [key for key in groups if len(key) == 2]
    if not axes and not ends and len(links) == 1 and len(factors := groups[links[0]]) == 2:
        i, j = bound
        pair = with_matrices(factors[0], (i, j)), with_matrices(factors[1], (j, i))
        return None if None in pair else _scalar(scale) * Trace(Product(*pair))
    if not links:  # an outer product
        sides = [with_matrices(sp.Mul(*groups.get(frozenset([i]), [])), [i]) for i in axes]
        if bound or None in sides:
            return None
        return _scalar(scale) * Product(sides[0], Transpose(sides[1]))
    path = [axes[0] if axes else next(iter(ends), bound[0])]
    while link := next((key for key in links if path[-1] in key), None):
        links.remove(link)
        path += link - {path[-1]}
    if len(path) == 2 and len(axes) == 2:
        return None
    if len(axes) == 2 and len(groups.get(frozenset(path[:2]), ())) > 1:
        return None
    if links or set(path) != every or len(path) != len(every) or [*axes[1:]] not in ([], path[-1:]):
        return None
    parts: list[Expr | None] = []
    for step, index in enumerate(path):
        if step:
            edge = path[step - 1 : step + 1]
            parts.append(with_matrices(sp.Mul(*groups[frozenset(edge)]), edge))
        at_end = index in bound and step in (0, len(path) - 1)
        if at_end or frozenset([index]) in groups:
            vector = with_matrices(sp.Mul(*groups.get(frozenset([index]), [])), [index])
            if vector is not None and not (at_end and step):
                vector = Transpose(vector) if at_end else Diagonal(vector)
            parts.append(vector)
    return None if None in parts else _scalar(scale) * Product(*parts)
