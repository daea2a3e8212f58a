"""Bayes factors by quadrature, and whether a prior has mass one, as they need.

Against a point null, each side's evidence is its own integral, so no density is estimated in a tail
that has no draws.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import finite, require
from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConverged
from bayescheck.validation import points
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.graphs import with_fixed
from bayescheck.validation.quadrature.integrate import integrate_density
from bayescheck.validation.reference.posteriors import integrate
from bayescheck.validation.results.display import Block, Displayable, Heading, Table, plain

_LARGEST_LOG = 700  # whose exponential is still a float
_NEAR_ONE = 1e-6  # in the log mass: a constant typed to seven digits is a normalising constant


def why_no_evidence(density: Density, seed: int) -> str:
    """Empty if the model's prior is known, or else measured, to have mass one."""
    if density.improper:
        return "its prior is improper, so its evidence holds an arbitrary constant"
    if density.has_potentials:
        return "it has a pm.Potential, which may leave its prior without mass one"
    doubts = "; ".join(density.unknown_mass.values())
    if not doubts:
        return ""
    try:
        prior = integrate(prior_of(density, {}), seed=seed)
    except ImproperPosterior:
        return f"{doubts}, and the prior's integral is infinite"
    except (InputError, NotConverged):
        return f"{doubts}, and the prior could not be integrated"
    if abs(prior.log_evidence) > _NEAR_ONE + prior.error:
        return f"{doubts}, and the log of the prior's integral is {prior.log_evidence:.8g}, not 0"
    return ""


def prior_of(density: Density, fixed: Mapping[str, ArrayLike]) -> pm.Model:
    """The model with no likelihood and no potentials, and with some variables fixed."""
    return with_fixed(density.model, {**density.data, **fixed}, potentials=False)


def factor(log_factor: float) -> float:
    """exp, which may overflow to inf."""
    with np.errstate(over="ignore"):
        return float(np.exp(log_factor))


@dataclass(frozen=True, repr=False)
class BayesFactor(Displayable):
    """The model (1) against its `null` (0). `error` bounds the error of `log_bf10`.

    `caveat` says why the two log evidences may share a constant, which the factor does not hold.
    """

    null: Point
    log_evidence: float
    null_log_evidence: float
    error: float
    caveat: str = ""

    @property
    def log_bf10(self) -> float:
        return self.log_evidence - self.null_log_evidence

    @property
    def bf10(self) -> float:
        return factor(self.log_bf10)

    @property
    def bf01(self) -> float:
        return factor(-self.log_bf10)

    def blocks(self) -> list[Block]:
        null, size = points.describe(self.null), abs(self.log_bf10)
        odds = f"{factor(size):,.6g}" if size < _LARGEST_LOG else f"exp({size:.6g})"
        sides = ("the model", null) if self.log_bf10 >= 0 else (null, "the model")
        rows = [["the model", self.log_evidence], [null, self.null_log_evidence]]
        return [
            Heading(f"The data favour {sides[0]} over {sides[1]} by a factor of {odds}"),
            Table(("Hypothesis", "Log evidence"), rows),
            *([f"On both sides {self.caveat}."] if self.caveat else []),
        ]

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self) | {"log_bf10": self.log_bf10, "bf10": self.bf10, "bf01": self.bf01})


def bayes_factor(model: pm.Model, null: Mapping[str, ArrayLike], *, seed: int = 0) -> BayesFactor:
    """The evidence for `model` over the same model with the variables in `null` fixed.

    The other variables keep their priors, given those values.

    `seed` is as for `integrate`.

    >>> model = models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2))
    >>> round(bc.bayes_factor(model, {"p": 0.5}).bf10, 3)
    0.905
    """
    density = Density(model)
    if reason := why_no_evidence(density, seed):
        raise InputError(f"the model has no Bayes factor: {reason}")
    fixed = _checked(null, density)
    posterior = integrate_density(density, seed=seed)
    if len(fixed) < len(density.variables):
        under_null = integrate(with_fixed(model, fixed), seed=seed)
        evidence, error = under_null.log_evidence, under_null.error
    else:
        point = {name: value[None] for name, value in fixed.items()}
        terms = density.terms(point)
        evidence, error = float(sum(terms[name][0] for name in density.data)), 0.0
    error += posterior.error
    return BayesFactor(fixed, posterior.log_evidence, evidence, error, density.likelihood_caveat)


def _checked(null: Mapping[str, ArrayLike], density: Density) -> Point:
    free = ", ".join(density.variables)
    if not isinstance(null, Mapping) or not null:
        raise InputError(f"null is {null!r}, but must be a dict of values for some of {free}")
    fixed = {}
    for name, value in null.items():
        if name not in density.variables:
            raise InputError(f"null names {name!r}, but the free variables are {free}")
        value, shape = finite(value, f"null[{name!r}]"), density.shapes[name]
        if value.shape not in ((), shape):
            raise InputError(f"null[{name!r}] has shape {value.shape}, but must have {shape}")
        if name in density.discrete:
            require(value % 1 == 0, value, f"null[{name!r}]", "a whole number")
        fixed[name] = np.broadcast_to(value, shape).astype(density.dtypes[name])
    # A bound has infinite coordinates, and what lies past it has none.
    point = density.start | {name: value[None] for name, value in fixed.items()}
    without_coordinates = np.array(density.coordinates)[np.isnan(density.unconstrain(point)[0][0])]
    for name, value in fixed.items():
        if name in without_coordinates and density.terms(point)[name][0] == -np.inf:
            raise InputError(f"the null {points.describe({name: value})} is outside its range")
    return fixed
