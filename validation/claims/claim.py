"""Everything that a user claims about a posterior, checked for names and shapes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bayescheck.analytic.from_scipy import multivariate_family
from bayescheck.analytic.posterior import Marginal, Point, Posterior
from bayescheck.inputs.arrays import Floats, finite, numbers
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.claims.derived import derived_marginal, derived_shape
from bayescheck.validation.claims.deterministics import Variables
from bayescheck.validation.claims.distribution import Law, mistake, require_known, require_shape
from bayescheck.validation.claims.factors import of_factors, read_factor
from bayescheck.validation.claims.forms import Subject, elementwise, of_elements
from bayescheck.validation.claims.functions import ClaimFunction, is_function
from bayescheck.validation.claims.laplace import Laplace
from bayescheck.validation.claims.linear import LinearMap
from bayescheck.validation.claims.parts import (
    DISTRIBUTION,
    EVIDENCE,
    LAPLACE,
    MODE,
    NORMALISATION,
    Part,
)
from bayescheck.validation.model.density import Density


@dataclass(frozen=True)
class Claim:
    """`laws` holds the joint distribution and the marginals, by their part.

    `derived` holds the marginals and means of single elements and of Deterministics.
    """

    laws: dict[Part, Law] = field(default_factory=dict)
    mode: Point = field(default_factory=dict)
    mean: Point = field(default_factory=dict)
    log_evidence: float | None = None
    derived: dict[Part, Marginal | Floats] = field(default_factory=dict)
    laplace: Laplace | None = None

    @classmethod
    @quiet()
    def read(
        cls,
        density: Density,
        claim: Any = None,
        *,
        marginals: Mapping[str, Any] | None = None,
        mode: Any = None,
        mean: Any = None,
        log_evidence: Any = None,
        laplace: Any = None,
    ) -> Self:
        variables = Variables(density)
        laws = {} if claim is None else {DISTRIBUTION: _joint(variables, claim)}
        derived: dict[Part, Marginal | Floats] = {}
        for name, law in _by_name(density, marginals, "marginals").items():
            if marginal := derived_marginal(variables, name, law):
                derived[Part("marginal", name)] = marginal
            else:
                laws |= read_marginal(variables, name, law)
        if log_evidence is not None:
            if finite(log_evidence, "log_evidence").size != 1:
                raise InputError("log_evidence must be one number: sum it over the groups")
            log_evidence = finite(log_evidence).item()
        mode, mean = _values(density, mode, "mode"), _values(density, mean, "mean")
        derived |= {Part("mean", n): mean.pop(n) for n in [*mean] if n not in density.shapes}
        if laplace is not None:
            laplace, log_evidence = Laplace.read(density, laplace, log_evidence), None
        return cls(laws, mode, mean, log_evidence, derived, laplace)

    @property
    def joint(self) -> Law | None:
        return self.laws.get(DISTRIBUTION)

    @property
    def marginals(self) -> dict[str, Marginal]:
        """Those that are claimed outright or follow from the joint claim."""
        return {name: m for law in self.laws.values() for name, m in law.marginals.items()}

    @property
    def parts(self) -> list[Part]:
        """What must be confirmed before the verdict can be *agrees*."""
        joint = self.joint
        claimed = {
            NORMALISATION: joint and joint.is_function and not joint.up_to_constant,
            MODE: self.mode,
            **{Part("mean", name): True for name in self.mean},
            EVIDENCE: self.log_evidence is not None,
            LAPLACE: self.laplace,
        }
        return [
            *self.laws,
            *self.derived,
            *(part for part, is_claimed in claimed.items() if is_claimed),
        ]


def _by_name(density: Density, given: Any, where: str) -> Mapping[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        if len(density.shapes) > 1:
            raise mistake(density, f"{where} must be a dict by variable name")
        return dict.fromkeys(density.shapes, given)
    require_known(density, [name for name in given if derived_shape(density, name) is None], where)
    return given


def _values(density: Density, given: Any, where: str) -> Point:
    values = {}
    for name, value in _by_name(density, given, where).items():
        if name not in density.shapes and where == "mode":
            raise mistake(
                density,
                f"mode names {name!r}, but a mode does not carry over to a Deterministic or to "
                "one element: claim its law in marginals= instead",
            )
        shape = density.shapes.get(name) or derived_shape(density, name) or ()
        value = density.coords.aligned(name, shape, value)
        array = numbers(value, f"{where}[{name!r}]")
        require_shape(density, name, array.shape, shape, f"{where}[{name!r}]")
        values[name] = array.reshape(shape)
    return values


def _joint(variables: Variables, claim: Any) -> Law:
    if isinstance(claim, Mapping):
        law = of_factors(variables, claim)
    else:
        law, _ = read_factor(variables, _about(variables, claim), claim)
    if missing := [name for name in variables.density.shapes if name not in law.names]:
        raise mistake(
            variables.density,
            f"the claim leaves out {', '.join(missing)}; "
            "a claim about only some variables goes in marginals=",
        )
    return law


def _about(variables: Variables, claim: Any) -> tuple[str, ...]:
    """The variables that a claim in one piece is about, in its own order."""
    density = variables.density
    names = tuple(density.shapes)
    if isinstance(claim, Posterior):
        named = len(claim.names) > 1 or claim.names[0] in density.deterministics
        return claim.names if named or len(names) > 1 else names
    if is_function(claim):
        return ClaimFunction(variables, claim, names).names or names
    if multivariate_family(claim) == "normal_inverse_gamma" and len(names) == 2:
        positive = [name for name in names if _is_positive(density, name)]
        if len(positive) != 1:
            raise mistake(
                density,
                "the supports do not show which variable is the normal_inverse_gamma's variance: "
                "name them in order, as in {('mean', 'variance'): claim}",
            )
        return tuple(sorted(names, key=positive.count))
    if len(names) > 1:
        raise mistake(
            density, "the claim is one distribution: give a dict by variable name, or marginals="
        )
    # `pm.gp.Latent` makes the user's f a Deterministic of a variable that they never see.
    stands_for = [name for name in density.deterministics if names[0] == f"{name}_rotated_"]
    return tuple(stands_for) or names


def _is_positive(density: Density, name: str) -> bool:
    negative = density.start | {name: -1 - abs(density.start[name])}
    return not density.logp(negative)[0] > -np.inf


def read_marginal(variables: Variables, name: str, claim: Any) -> dict[Part, Law]:
    """Laws by their part. Right elements must not vouch for a wrong correlation."""
    subject, part = Subject.of(variables, (name,)), Part("marginal", name)
    if any(isinstance(change, LinearMap) for change in variables.changes([name])):
        raise InputError(
            f"{name} mixes the elements of {variables.free(name)}, so only its joint law can be "
            f"claimed, as in bc.check(model, {{{name!r}: law}})"
        )
    law, given = read_factor(variables, (name,), claim)
    if given:
        raise InputError(
            f"the {part} takes {', '.join(given)}, but can depend on no other variable"
        )
    marginal = None if law.is_function or is_function(claim) else of_elements(subject, claim)
    if marginal is None:
        return {part: law}
    apart = elementwise(subject, marginal, claim)
    apart = variables.of_free(apart, apart)
    if np.prod(subject.shapes[name]) == 1 or (law.marginals and _are_alike(law, apart)):
        return {part: apart}
    return {part: apart, Part("dependence", name): replace(law, marginals={})}


def _are_alike(law: Law, other: Law) -> bool:
    draws = law.sample(2, np.random.default_rng(0)) or {}
    return np.allclose(law.logpdf(draws), other.logpdf(draws), 1e-12, 1e-12, equal_nan=True)
