"""The log Jacobian of one variable's transform, before it is summed."""

import numpy as np
import pytensor.tensor as pt

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.variables import transform_of


def log_jacobian_by_element(density: Density, name: str, point: Point) -> Floats:
    """At each point: a term for each element, or for each row where its elements are tied."""
    rv = density.variables[name]
    if not (transform := transform_of(density.model, rv)):
        return np.zeros(points.count(point))
    terms = transform.log_jac_det(transform.forward(rv, *rv.owner.inputs), *rv.owner.inputs)
    return density.evaluator([pt.as_tensor(terms, allow_xtensor_conversion=True)])(point)[0]
