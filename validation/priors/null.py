"""A null hypothesis as the user writes it, and the model that it makes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats, finite, require
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.claims.deterministics import Deterministic
from bayescheck.validation.claims.linear import linear_form
from bayescheck.validation.model import nested
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.elements import Columns, Elements
from bayescheck.validation.model.nested import Contrasts
from bayescheck.validation.results.wording import listed

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Null:
    """`stated` is by the user's keys. `pinned` is NaN at the elements that it leaves free."""

    density: Density
    stated: Point
    pinned: Point
    contrasts: Contrasts | None

    @property
    def tested(self) -> list[str]:
        return [*self.pinned, *(self.contrasts.shapes if self.contrasts else ())]

    def models(self) -> tuple[pm.Model, pm.Model | None]:
        """The nested model; and one whose integral is its prior's mass, unless that is one."""
        original, contrasts, prior = self.density.model, self.contrasts, None
        model = nested.without_spread(original, self.pinned)
        if contrasts:
            names, free = [*contrasts.shapes], {rv.name for rv in model.free_RVs}
            if not free >= {*names} or {*nested.descendants(model, names)} & {*names}:
                raise InputError(
                    f"the null relates {listed(names)}, whose priors depend on each other or on a "
                    "scale of zero: make the contrast a variable of the model"
                )
            if all(nested.is_gaussian(model, name) for name in names):
                model = nested.given_gaussian(model, contrasts)
            elif all(self._is_separable(model, name) for name in names):
                model, prior = nested.given_independent(model, contrasts)
            else:
                raise InputError(
                    f"the prior of {listed(names)} given the null is not known. It is for Gaussian "
                    "variables, and for continuous ones with independent elements and no parents: "
                    "make what you test a variable of its own"
                )
        return nested.without_idle(model, original, self.density.unknown_mass), prior

    def _is_separable(self, model: pm.Model, name: str) -> bool:
        is_root = name not in nested.descendants(model, [rv.name for rv in model.free_RVs])
        is_continuous = name not in self.density.discrete
        return is_root and is_continuous and nested.has_independent_elements(model, name)


@quiet()
def read_null(density: Density, null: Mapping[str, ArrayLike]) -> Null:
    """Every part becomes rows of one linear system in the free variables' elements."""
    if not isinstance(null, Mapping) or not null:
        free = listed([*density.shapes])
        raise InputError(f"null is {null!r}, but must be a dict of values for some of {free}")
    elements, stated, systems = Elements(density), {}, []
    for key, value in null.items():
        name, columns = elements.find(key, "null")
        shape = elements.shapes[name] if key == name else ()
        value = finite(density.coords.aligned(name, shape, value), where := f"null[{key!r}]")
        if value.shape not in ((), shape):
            raise InputError(f"{where} has shape {value.shape}, but must have {shape}")
        if name in density.discrete:
            require(value % 1 == 0, value, where, "a whole number")
        stated[key] = np.broadcast_to(value, shape).astype(density.dtypes.get(name, float))
        systems.append(_rows(density, name, columns, stated[key].ravel()))
    matrix, values = map(np.concatenate, zip(*systems, strict=True))

    x, single = np.full(matrix.shape[1], np.nan), np.count_nonzero(matrix, axis=1) == 1
    x[abs(matrix[single]).argmax(axis=1)] = values[single] / matrix[single].sum(axis=1)
    pinned = points.take(points.unflatten(x[None], density.shapes), 0)
    _require_in_range(density, pinned)
    # The rest of a variable with dependent elements, or in a contrast, must be conditioned.
    related = {*points.owners(density.shapes)[matrix[~single].any(axis=0)]}
    for name, own in [*pinned.items()]:
        apart = name not in related and nested.has_independent_elements(density.model, name)
        if np.isnan(own).all() or (np.isnan(own).any() and not apart):
            del pinned[name]
    x[~np.isin(points.owners(density.shapes), [*pinned])] = np.nan
    values = values - matrix @ np.nan_to_num(x)
    return Null(density, stated, pinned, _contrasts(density, matrix * np.isnan(x), values))


def _rows(density: Density, name: str, columns: Columns, values: Floats) -> tuple[Floats, Floats]:
    owners = points.owners(density.shapes)
    if name not in density.shapes:
        if linear := linear_form(density, name, columns):
            return linear[0], values - linear[1]
        name, values = _inverted(density, name, columns, values)
    return 1.0 * (np.flatnonzero(owners == name)[columns, None] == np.arange(len(owners))), values


def _inverted(density: Density, name: str, columns: Columns, values: Floats) -> tuple[str, Floats]:
    """The variable that a one-to-one Deterministic is a function of, and its values."""
    try:
        change = Deterministic(density, name)
    except InputError:
        raise InputError(
            f"the null names {name}, which is neither linear in the continuous free variables nor "
            "a one-to-one function of one. The prior given its value would depend on how it is "
            "written: test a linear contrast, or make it a variable of the model"
        ) from None
    lower, upper = change.range.reshape(2, -1)[:, columns]
    require((lower <= values) & (values <= upper), values, f"null[{name!r}]", "in its range")
    wanted = change.forward(density.start[change.free]).copy()
    wanted.flat[columns] = values
    # Bisection finds the first of the floats that round to a value, and not a zero among them.
    at_zero = change.forward(0 * wanted) == wanted
    return change.free, np.where(at_zero, 0, change.backward(wanted)).ravel()[columns]


def _require_in_range(density: Density, pinned: Point) -> None:
    """A bound has infinite coordinates, and what lies past it has none."""
    held = {n: x for n, x in pinned.items() if not (density.is_tied(n) and np.isnan(x).any())}
    point = density.start | {n: np.where(np.isnan(x), density.start[n], x) for n, x in held.items()}
    without_coordinates = np.array(density.coordinates)[np.isnan(density.unconstrain(point)[0][0])]
    for name, value in held.items():
        named = name in without_coordinates and not np.isnan(value).all()
        if named and density.terms(point)[name][0] == -np.inf:
            pairs = zip(density.coords.rows({name: value.shape}), value.flat, strict=True)
            null = points.describe({label: np.array(x) for label, x in pairs if not np.isnan(x)})
            raise InputError(f"the null {null} is outside its range")


def _contrasts(density: Density, matrix: Floats, values: Floats) -> Contrasts | None:
    """The same system with orthonormal rows, over the variables that it holds."""
    owners = points.owners(density.shapes)
    shapes = {n: s for n, s in density.shapes.items() if matrix[:, owners == n].any()}
    lengths = np.where(matrix.any(axis=1), np.linalg.norm(matrix, axis=1), 1)
    matrix, values = matrix / lengths[:, None], values / lengths
    for name in shapes:
        if nested.sums_to_zero(density.model, name):
            matrix[:, owners == name] -= matrix[:, owners == name].mean(axis=1, keepdims=True)
    left, sizes, right = np.linalg.svd(matrix[:, np.isin(owners, [*shapes])], full_matrices=False)
    kept = sizes > _ROUNDING
    along = left[:, kept].T @ values
    if not np.allclose(left[:, kept] @ along, values, _ROUNDING, _ROUNDING):
        raise InputError("the parts of the null contradict each other, or the model")
    return Contrasts(shapes, right[kept], along / sizes[kept]) if kept.any() else None
