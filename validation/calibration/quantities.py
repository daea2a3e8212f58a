"""What is ranked: every parameter, the log likelihood and whatever the user adds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import Failure, UserFunction, copies
from bayescheck.validation import points
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.distribution import is_symbolic

LOG_LIKELIHOOD = "log_likelihood"
_MOST_SEPARATE_LIKELIHOODS = 10
# A weight that is one minus the others, and the log of one near 1, err by ε however small they are.
# Right samplers differ down there, so such values are rounded into ties.
_DECIMALS = 12

type Added = Mapping[str, Any] | Sequence[str]


def likelihoods(density: Density) -> dict[str, list[str]]:
    """The terms that make up the log likelihood, and if there are a few, each on its own."""
    names = [term.name for term in density.model.observed_RVs + density.model.potentials]
    apart = names if 1 < len(names) <= _MOST_SEPARATE_LIKELIHOODS else []
    return {LOG_LIKELIHOOD: names} | {f"{LOG_LIKELIHOOD}({name})": [name] for name in apart}


class Quantities:
    """`added` names variables of the model, or maps names to functions or to PyMC expressions."""

    def __init__(self, density: Density, added: Added) -> None:
        observed, deterministics = [*density.data], density.deterministics
        if not isinstance(added, Mapping):
            names = [added] if isinstance(added, str) else added
            if unknown := set(names) - deterministics.keys() - density.shapes.keys():
                raise InputError(
                    f"quantities names {min(unknown)!r}, which is not a pm.Deterministic"
                )
            added = {name: deterministics[name] for name in names if name in deterministics}

        self._likelihoods = likelihoods(density)
        if taken := added.keys() & {*density.shapes, *self._likelihoods}:
            raise InputError(
                f"quantities has {min(taken)!r}, which is ranked already: rename yours"
            )

        self._simplices = density.simplices
        self.added = [*added]
        expressions = {name: value for name, value in added.items() if is_symbolic(value)}
        variables = [*density.shapes, *observed]
        self.functions = {
            name: UserFunction(value, f"quantity {name!r}", variables, deterministics)
            for name, value in added.items()
            if name not in expressions
        }
        needed = {name for function in self.functions.values() for name in function.names}
        expressions = {n: v for n, v in deterministics.items() if n in needed} | expressions
        self._expressions = [*expressions]
        self._evaluate = density.evaluator([*expressions.values()])

    def __call__(self, point: Point, density: Density) -> Point:
        """Each quantity at each row of `point`, given the data that `density` holds."""
        terms = density.terms(point)
        # Outside the support the likelihood is zero, whatever its formula gives.
        values = point | {
            label: np.fmax(sum(terms[name] for name in names), -np.inf).round(_DECIMALS)
            for label, names in self._likelihoods.items()
        }
        values |= {name: point[name].round(_DECIMALS) for name in self._simplices}
        known = point | dict(zip(self._expressions, self._evaluate(point, density), strict=True))
        for name in self.added:
            function = self.functions.get(name)
            values[name] = _row_by_row(function, known, density) if function else known[name]
            if np.isnan(values[name]).any():
                raise Failure(f"quantity {name!r} was NaN")
        return values


def _row_by_row(function: UserFunction, known: Point, density: Density) -> Floats:
    data, columns = copies(density.data), copies(known)
    names = columns.keys() & function.names
    rows = range(points.count(known))
    results = function.each(data | {name: columns[name][row] for name in names} for row in rows)
    if results[0] is None:
        raise InputError(f"{function.role} returned None, but must return numbers")
    try:
        return np.array(results, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{function.role} must return numbers of one shape: {error}") from None
