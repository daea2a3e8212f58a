"""Priors whose log density in PyMC is not the normalised density of their draws.

One has a point mass, where PyMC's log density is a log probability. Another has a transform that
leaves part of it out, as `ordered` does: PyMC neither renormalises it nor heeds that in its draws.
A third is not known to have mass one. The integral of such a model is no probability of the data.
"""

from collections.abc import Mapping

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike, NDArray

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.model.private import default_transform
from bayescheck.validation.model.variables import is_flat, is_normalised

_DRAWS, _TRIED = 1000, 200


def left_out(
    model: pm.Model, density: LogDensity, point: Mapping[str, ArrayLike]
) -> dict[str, NDArray[np.bool_]]:
    """For each variable with a transform, the rows of `point` that no coordinates lead to."""
    z, owners = density.unconstrain(point)[0], np.array(density.coordinates)
    # A simplex's coordinates are NaN where a weight underflows.
    names = [name for name in dict.fromkeys(owners.tolist()) if name not in density.simplices]
    transformed = (name for name in names if model.rvs_to_transforms[model[name]])
    return {name: np.isnan(z[:, owners == name]).any(axis=1) for name in transformed}


@quiet()
def narrowed(model: pm.Model, density: LogDensity) -> dict[str, bool]:
    """The variables whose transform leaves out prior draws, and whether the data allow any such.

    If they allow none, the transform only marks where the likelihood of these data ends.
    """
    rvs = [model[name] for name in left_out(model, density, density.start)]
    if all(model.rvs_to_transforms[rv] is default_transform(rv) for rv in rvs):
        return {}  # PyMC's own log or logit covers the support
    drawn, found = density.prior_points(_DRAWS, stream(0, "narrowing")), {}
    for name, outside in left_out(model, density, drawn).items():
        if outside.any():
            terms = density.terms(points.take(drawn, np.flatnonzero(outside)[:_TRIED]))
            found[name] = bool(np.isfinite([*terms.values()]).all(axis=0).any())
    return found


def of_unknown_mass(model: pm.Model, density: LogDensity) -> dict[str, str]:
    """The variables whose prior may not have mass one, each with the reason."""
    reasons = {}
    cut = narrowed(model, density)
    for name in density.shapes:
        rv = model[name]
        transform = model.rvs_to_transforms[rv]
        unusual = transform is not None and type(transform) is not type(default_transform(rv))
        if is_flat(model, rv):
            reasons[name] = f"the prior of {name} is improper"
        elif not is_normalised(model, rv):
            reasons[name] = f"the prior of {name} is not known to have mass one"
        elif cut.get(name) or (density.is_tied(name) and unusual):
            reasons[name] = f"the transform of {name} cuts off part of its prior"
    return reasons


def require_simulable(model: pm.Model, has_simulator: bool = False) -> None:
    """Refuse a model with no data, or whose forward draws would not follow its density."""
    if model.potentials and not has_simulator:
        raise InputError(
            f"{model.potentials[0].name} is a pm.Potential, which cannot be simulated: "
            "write it as a distribution, such as pm.Truncated, pm.Censored or pm.CustomDist, "
            "or if it is the likelihood, keep its data in a pm.Data and pass simulator="
        )
    if not model.observed_RVs and not model.potentials:
        raise InputError("the model has no observed variable, so there are no data to simulate")
    for rv in model.basic_RVs:
        if is_flat(model, rv) or isinstance(rv.owner.op, pm.ICAR):
            raise InputError(
                f"{rv.name} has an improper prior, which cannot be simulated: give it a proper one"
            )
        if isinstance(rv.owner.op, pm.CAR):
            raise InputError(
                f"{rv.name} is a pm.CAR, whose draws do not follow its density: "
                "write it as a pm.MvNormal with the same precision"
            )
