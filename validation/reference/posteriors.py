"""`integrate` and `derive`: a PyMC model's posterior by integration, and in closed form."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import finite, require, whole_number
from bayescheck.inputs.errors import InputError, NotConjugate
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.claims.distribution import require_known, require_shape
from bayescheck.validation.conjugacy.closed_form import ClosedForm, closed_form
from bayescheck.validation.model.density import Density
from bayescheck.validation.reference.collapsed import collapsed
from bayescheck.validation.reference.integral import Integral
from bayescheck.validation.reference.reference import Reference
from bayescheck.validation.reference.routes import integrate_density
from bayescheck.validation.results.wording import listed


def integrate(model: pm.Model, *, seed: int = 0) -> Integral:
    """The posterior of `model`, by integrating its own log density.

    Variables that are Gaussian, conjugate or independent given the rest are integrated out.
    Quadrature takes up to three remaining dimensions, and importance sampling up to 30. It needs
    no bounds or grid. `seed` fixes the search for modes, and the scrambling of any Sobol points.

    Raises
    ------
    ImproperPosterior
        If the density has infinite mass.
    NotConverged
        If the error could not be made small.
    InputError
        If too many dimensions or discrete states remain.

    >>> model = models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2))
    >>> print(round(bc.integrate(model).mean(), 6))
    0.75
    """
    return integrate_density(Density(model), seed=seed)


@quiet()
def derive(
    model: pm.Model,
    *,
    given: Mapping[str, ArrayLike] | None = None,
    integrate_out: str | Sequence[str] | None = None,
    seed: int = 0,
) -> ClosedForm:
    """The posterior of `model` in closed form, or `NotConjugate` if it has none that we know.

    With `given`, a dict of values for some free variables, it is the conditional of the rest.
    Variables named in `integrate_out` are removed first, which leaves the marginal of the rest.

    `seed` chooses the points at which the result is confirmed.

    >>> bc.derive(models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2))).family
    'Beta'
    """
    held = Density(model, _read_given(model, given))
    density = collapsed(held, integrate_out, whole_number(seed, "seed"))
    reference = Reference(density, seed)
    try:
        posterior = closed_form(reference)
    except NotConjugate as error:
        if reference.may_be_improper:
            raise NotConjugate(f"{error}; its mass seems infinite") from None
        raise
    if density.given:
        return replace(posterior, caveat=f"given {listed([*density.given])}")
    return replace(
        posterior, caveat=density.caveat and f"{density.caveat}, so there is no evidence"
    )


def _read_given(model: pm.Model, given: Mapping[str, ArrayLike] | None) -> Point:
    """Checked for names and shapes. PyMC itself would cut 0.9 down to a discrete 0."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"given is {given!r}, but must be a dict by variable name")
    whole, values = Density(model), {}
    require_known(whole, given, "given")
    for name, value in given.items():
        array = finite(value, where := f"given[{name!r}]")
        require_shape(whole, name, array.shape, whole.shapes[name], where)
        values[name] = array = array.reshape(whole.shapes[name])
        if name in whole.discrete:
            require(array == np.floor(array), array, where, "a whole number")
            lower, upper = whole.bounds(name).reshape(2, *array.shape)
            require((lower <= array) & (array <= upper), array, where, "in the variable's range")
    if len(values) == len(whole.shapes):
        raise InputError("given holds every free variable: leave out the one to derive")
    return values
