"""Values at which a user holds some of a model's free variables."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import finite, require
from bayescheck.inputs.errors import InputError
from bayescheck.validation.claims.laws import require_known, require_shape
from bayescheck.validation.density import Density
from bayescheck.validation.density.states import bounds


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
