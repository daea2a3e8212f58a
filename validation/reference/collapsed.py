"""A model without the variables that a user names in `integrate_out=`."""

from collections.abc import Iterable
from typing import Any

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.errors import InputError
from bayescheck.validation import points
from bayescheck.validation.claims.distribution import require_known
from bayescheck.validation.marginalised.density import Marginalised
from bayescheck.validation.marginalised.structure import marginalise
from bayescheck.validation.model.density import Density


class Collapsed(Marginalised):
    """`named` has the same free variables, and only their Deterministics: claims are read by it."""

    def __init__(self, whole: Density, names: list[str], seed: int) -> None:
        vars(self).update(vars(marginalise(whole, names, seed)))
        self._seed = seed
        self.named = whole.given_also(points.take({n: whole.start[n] for n in names}, 0))
        self.named.deterministics = self.deterministics = {
            name: expression
            for name, expression in whole.deterministics.items()
            if not set(whole.parents([expression])) & set(names)
        }
        self.given = whole.given

    def given_also(self, values: Point) -> "Collapsed":
        return Collapsed(self.whole.given_also(values), [*self.removed], self._seed)


type Modelled = Density | Collapsed


def collapsed(density: Density, integrate_out: Any, seed: int) -> Modelled:
    """`density` itself, if `integrate_out` names nothing."""
    if integrate_out is None:
        return density
    many = isinstance(integrate_out, Iterable) and not isinstance(integrate_out, str)
    names = [*integrate_out] if many else [integrate_out]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"integrate_out is {integrate_out!r}, but must be names of variables")
    require_known(density, names, "integrate_out")
    if set(names) == set(density.shapes):
        raise InputError("integrate_out holds every free variable: leave out those of the claim")
    return Collapsed(density, [*dict.fromkeys(names)], seed) if names else density


def named(density: Modelled) -> Density:
    """The one that knows its variables as PyMC does."""
    return density.named if isinstance(density, Collapsed) else density
