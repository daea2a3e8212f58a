"""`derive`: the closed-form posterior that a model has."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import finite, require, whole_number
from bayescheck.inputs.errors import InputError, NotConjugate
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.claims.claim import Claim
from bayescheck.validation.claims.distribution import require_known, require_shape
from bayescheck.validation.conjugacy.closed_form import ClosedForm, closed_form
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.mass import evidence_caveat
from bayescheck.validation.model.states import bounds
from bayescheck.validation.reference.reference import Inquiry
from bayescheck.validation.results.wording import listed


@quiet()
def derive(
    model: pm.Model, *, given: Mapping[str, ArrayLike] | None = None, seed: int = 0
) -> ClosedForm:
    """The posterior of `model` in closed form, or `NotConjugate` if it has none that we know.

    With `given`, a dict of values for some free variables, it is the conditional of the rest.
    """
    density = Density(model, read_given(model, given))
    inquiry = Inquiry(density, Claim(), whole_number(seed, "seed"))
    try:
        return replace(closed_form(density, inquiry.peaks, seed), caveat=_caveat(density))
    except NotConjugate as error:
        if inquiry.may_be_improper:
            raise NotConjugate(f"{error}; its mass seems infinite") from None
        raise


def _caveat(density: Density) -> str:
    if density.given:
        return f"given {listed([*density.given])}"
    reason = evidence_caveat(density)
    return reason and f"{reason}, so there is no evidence"


def read_given(model: pm.Model, given: Mapping[str, ArrayLike] | None) -> Point:
    """Checked for names and shapes. PyMC itself would cut 0.9 down to a discrete 0."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"given is {given!r}, but must be a dict by variable name")
    whole, values = Density(model), {}
    require_known(whole, given, "given")
    for name, value in given.items():
        array = finite(value, where := f"given[{name!r}]")
        require_shape(whole, name, array.shape, where)
        values[name] = array = array.reshape(whole.shapes[name])
        if name in whole.discrete:
            require(array == np.floor(array), array, where, "a whole number")
            if ends := bounds(whole, name):
                lower, upper = (end.reshape(array.shape) for end in ends)
                require(
                    (lower <= array) & (array <= upper), array, where, "in the variable's range"
                )
    if len(values) == len(whole.shapes):
        raise InputError("given holds every free variable: leave out the one to derive")
    return values
