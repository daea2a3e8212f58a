"""Sums, maxima, inverses and determinants that simplify as they are built; and substitution."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy as sp
from sympy import Expr, Symbol

from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.expressions import Array, At, Delta, Index, Sum, leaves, split


def total(body: Expr, *indices: Index) -> Expr:
    """The sum of `body`, with constants taken out and Kronecker deltas contracted."""
    if not indices or body == 0:
        return body
    if fixed := contraction(body, indices):
        return total(rewrite(body.xreplace(fixed)), *(i for i in indices if i not in fixed))
    outside, inside = split(body, indices)
    if unused := [i for i in indices if i not in leaves(inside)]:
        count = sp.Mul(*(i.length for i in unused))
        return count * total(body, *(i for i in indices if i not in unused))
    if inside.is_Add and any(set(indices) - leaves(t) or ex.deltas(t) for t in inside.args):
        alone = [t for t in inside.args if set(indices) - leaves(t) or t.has(Delta)]
        rest = total(sp.Add(*(t for t in inside.args if t not in alone)), *indices)
        return outside * sp.Add(rest, *(total(term, *indices) for term in alone))
    linked = {indices[0]}
    for _ in indices:
        linked |= leaves(split(inside, linked)[1]) & set(indices)
    if len(linked) < len(indices):
        others, own = split(inside, linked)
        first = total(own, *(i for i in indices if i in linked))
        return outside * first * total(others, *(i for i in indices if i not in linked))
    if isinstance(inside, ex.Other) and len(indices) == 1:
        return outside * (indices[0].length - 1)
    return outside * Sum.of(inside, *indices)


def contraction(body: Expr, indices: Sequence[Index]) -> dict[Index, Expr]:
    """One of the indices, if a Kronecker delta fixes it, with its value."""
    pairs = (pair for delta in ex.deltas(body) for pair in (delta.args, delta.args[::-1]))
    return next(({i: x} for i, x in pairs if i in indices and _is_value_of(x, i)), {})


def _is_value_of(value: Expr, index: Index) -> bool:
    if isinstance(value, Index):
        return bool(value.length == index.length)
    in_range = ex.base_of(value).assumptions0.get(f"below {index.length}")
    return bool(value.is_Integer or (in_range and index not in leaves(value)))


def greatest(body: Expr, *indices: Index) -> Expr:
    used = [i for i in indices if i in leaves(body)]
    outside, inside = split(body, used)
    if used and outside.is_positive:
        return outside * ex.Greatest.of(inside, *used)
    return ex.Greatest.of(body, *used) if used else body


def _scaled(matrix: Array) -> tuple[Expr, Expr, Index, Index]:
    body, (i, j) = matrix.opened()
    scale, rest = split(body, (i, j))
    return scale, rest, i, j


def diagonal(body: Expr, i: Index, j: Index) -> Expr | None:
    """The entry at i, if the matrix is diagonal."""
    if all(Delta(i, j) in sp.Mul.make_args(term) for term in sp.Add.make_args(body)):
        return body.xreplace({j: i})
    return None


def inverse_at(matrix: Array, a: Expr, b: Expr) -> Expr:
    scale, rest, i, j = _scaled(matrix)
    if (entry := diagonal(rest, i, j)) is not None:
        return Delta(a, b) / scale / entry.xreplace({i: a})
    if isinstance(ex.base_of(rest), ex.Inverse) and set(rest.indices) == {i, j}:
        return rest.base.args[0].at(a, b) / scale
    if isinstance(ex.base_of(rest), ex.Root) and set(rest.indices) == {i, j}:
        indices = (a, b) if rest.indices[0] == i else (b, a)
        return At(ex.InverseRoot(*rest.base.args), *indices) / scale
    off = sp.Add(*(t for t in sp.Add.make_args(rest) if diagonal(t, i, j) is None))
    kind = ex.Inverse if off.xreplace({i: j, j: i}) == off else ex.GeneralInverse
    return At(kind(Array.of(rest, i, j)), a, b) / scale


def log_det(matrix: Array) -> Expr:
    scale, rest, i, j = _scaled(matrix)
    if (entry := diagonal(rest, i, j)) is not None:
        inner = total(sp.log(entry), i)
    elif isinstance(ex.base_of(rest), ex.Inverse) and set(rest.indices) == {i, j}:
        inner = -ex.LogDet(*rest.base.args)
    else:
        inner = ex.LogDet(Array.of(rest, i, j))
    return i.length * sp.log(scale) + inner


def rewrite(x: Expr, step: Callable[[Expr], Expr] = lambda x: x) -> Expr:
    """Rebuild from the leaves up, simplifying, with `step` applied to each part."""
    if isinstance(x, Index) or not x.args:
        return step(x)
    if isinstance(x, ex.Binder):
        body, indices = x.opened()
        build: Any = {Sum: total, ex.Greatest: greatest, Array: Array.of}[type(x)]
        return step(build(rewrite(body, step), *indices))
    if isinstance(x, At):
        indices = tuple(rewrite(index, step) for index in x.indices)
        if not x.base.args:
            return step(At(x.base, *indices))
        matrix = rewrite(x.base.args[0], step)
        if isinstance(x.base, ex.Inverse | ex.GeneralInverse):
            return step(inverse_at(matrix, *indices))
        return step(At(x.base.func(matrix), *indices))
    args = [rewrite(arg, step) for arg in x.args]
    return step(log_det(*args) if isinstance(x, ex.LogDet) else x.func(*args))


def substituted(x: Expr, values: Mapping[Symbol, Expr]) -> Expr:
    """With each symbol's formula in its place. An array's formula is an `Array`."""

    def step(part: Expr) -> Expr:
        if (value := values.get(ex.base_of(part))) is None:
            return part
        value = value.at(*part.indices) if isinstance(part, At) else value
        return rewrite(value, step)

    return rewrite(x, step) if ex.involves(x, values) else x
