"""Bayes factors by integration, and whether a prior has mass one, as they need.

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
from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConverged
from bayescheck.inputs.seeds import stream
from bayescheck.validation import points
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.graphs import with_fixed
from bayescheck.validation.model.nested import descendants, log_density_of_constants
from bayescheck.validation.priors.null import read_null
from bayescheck.validation.reference.posteriors import integrate
from bayescheck.validation.results.display import Block, Displayable, Heading, Table, plain
from bayescheck.validation.results.wording import brief, listed
from bayescheck.validation.tolerances import UNIT_MASS

_TRIED = 16  # prior draws
_PRINTED = 1e-6  # the last digit of a factor
_LARGEST_LOG = 700  # whose exponential is still a float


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
    if abs(prior.log_evidence) > UNIT_MASS + prior.error:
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
        blocks: list[Block] = [
            Heading(f"The data favour {sides[0]} over {sides[1]} by a factor of {odds}"),
            Table(("Hypothesis", "Log evidence"), rows),
        ]
        if self.caveat:
            blocks.append(f"On both sides {self.caveat}.")
        if self.error > _PRINTED:
            blocks.append(f"The factor may be off by {brief(100 * self.error)}%.")
        return blocks

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self) | {"log_bf10": self.log_bf10, "bf10": self.bf10, "bf01": self.bf01})


def bayes_factor(model: pm.Model, null: Mapping[str, ArrayLike], *, seed: int = 0) -> BayesFactor:
    """The evidence for `model` over the same model with the values in `null`.

    Its keys are variables, elements such as "b[1]" or "b[age]", or Deterministics that are linear
    contrasts or one-to-one. What they concern takes its prior given those values, and its parents
    keep theirs. A scale of zero puts what it scales at its centre. A prior may be improper if the
    null does not touch it.

    `seed` is as for `integrate`.

    >>> model = models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2))
    >>> round(bc.bayes_factor(model, {"p": 0.5}).bf10, 3)
    0.905
    """
    density = Density(model)
    hypothesis = read_null(density, null)
    if not hypothesis.tested:
        raise InputError(f"{points.describe(hypothesis.stated)} holds whatever the parameters are")
    doubtful = [*density.unknown_mass, *(potential.name for potential in model.potentials)]
    touched = {*hypothesis.tested, *descendants(model, hypothesis.tested)}
    shared = not touched.intersection(doubtful)
    if not shared and (reason := why_no_evidence(density, seed)):
        unshared = listed([name for name in doubtful if name in touched])
        raise InputError(
            f"the model has no Bayes factor: {reason}. That would cancel only if the null did not "
            f"bear on {unshared}"
        )
    nested, prior = hypothesis.models()
    if not shared and nested.free_RVs and (reason := why_no_evidence(Density(nested), seed)):
        raise InputError(f"the null has no Bayes factor: {reason}")
    log_mass, of_mass = _log_integral(prior, seed, "the prior given the null") if prior else (0, 0)
    if log_mass == -np.inf:
        raise InputError(f"the null {points.describe(hypothesis.stated)} is outside its range")
    under_null, of_null = _log_integral(nested, seed, "the null")
    posterior = integrate(model, seed=seed)
    caveats = [density.likelihood_caveat]
    if shared and doubtful:
        caveats.append(f"{listed(doubtful)} may add the same arbitrary constant")
    return BayesFactor(
        hypothesis.stated,
        posterior.log_evidence,
        under_null - log_mass,
        posterior.error + of_null + of_mass,
        ", and ".join(filter(None, caveats)),
    )


def _log_integral(model: pm.Model, seed: int, called: str) -> tuple[float, float]:
    """With its error."""
    if not model.free_RVs:
        return log_density_of_constants(model), 0
    try:
        _require_densities(Density(model))
        integral = integrate(model, seed=seed)
    except ImproperPosterior:
        raise InputError(
            f"the model has no Bayes factor: {called} has infinite mass. An improper prior must be "
            "on what the data inform under both hypotheses, and a contrast's density must be finite"
        ) from None
    except (InputError, NotConverged) as error:
        kind = InputError if isinstance(error, InputError) else NotConverged
        raise kind(f"under {called}, {error}") from None
    return integral.log_evidence, integral.error


def _require_densities(density: Density) -> None:
    """The null may cut a flat variable off from the data, or leave one a partial point mass."""
    if any(not descendants(density.model, [name]) for name in density.improper):
        raise ImproperPosterior
    terms = density.terms(density.prior_points(_TRIED, stream(0, "null")))
    for name in density.shapes:
        if not np.isfinite(terms[name]).any():
            raise InputError(
                f"{name} has no density. If its scale is zero, write it as that scale times a "
                "standard variable"
            )
