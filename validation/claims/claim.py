"""Everything that a user claims about a posterior, checked for names and shapes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from bayescheck.analytic.posterior import Marginal, Point, Posterior
from bayescheck.inputs.arrays import finite, numbers
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.claims.factors import of_factors
from bayescheck.validation.claims.functions import is_function, of_function
from bayescheck.validation.claims.laws import (
    Law,
    mistake,
    of_posterior,
    read_law,
    require_known,
    require_shape,
)
from bayescheck.validation.claims.marginals import read_marginal
from bayescheck.validation.density import Density

DISTRIBUTION, NORMALISATION, MODE, EVIDENCE = (
    "distribution",
    "normalisation",
    "mode",
    "log_evidence",
)


@dataclass(frozen=True)
class Claim:
    """`laws` holds the joint distribution and the marginals, by the name of their part."""

    laws: dict[str, Law] = field(default_factory=dict)
    mode: Point = field(default_factory=dict)
    mean: Point = field(default_factory=dict)
    log_evidence: float | None = None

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
    ) -> Self:
        laws = {} if claim is None else {DISTRIBUTION: _joint(density, claim)}
        for name, law in _by_name(density, marginals, "marginals").items():
            laws |= read_marginal(density, name, law)
        if log_evidence is not None:
            if finite(log_evidence, "log_evidence").size != 1:
                raise InputError("log_evidence must be one number: sum it over the groups")
            log_evidence = finite(log_evidence).item()
        return cls(
            laws, _values(density, mode, "mode"), _values(density, mean, "mean"), log_evidence
        )

    @property
    def joint(self) -> Law | None:
        return self.laws.get(DISTRIBUTION)

    @property
    def marginals(self) -> dict[str, Marginal]:
        """Those that are claimed outright or follow from the joint claim."""
        return {name: m for law in self.laws.values() for name, m in law.marginals.items()}

    @property
    def parts(self) -> list[str]:
        """What must be confirmed before the verdict can be *agrees*."""
        joint = self.joint
        promised = joint and joint.is_function and not joint.up_to_constant
        return [
            *self.laws,
            *[NORMALISATION] * bool(promised),
            *[MODE] * bool(self.mode),
            *(f"mean of {name}" for name in self.mean),
            *[EVIDENCE] * (self.log_evidence is not None),
        ]


def _by_name(density: Density, given: Any, where: str) -> Mapping[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        if len(density.shapes) > 1:
            raise mistake(density, f"{where} must be a dict by variable name")
        return dict.fromkeys(density.shapes, given)
    require_known(density, given, where)
    return given


def _values(density: Density, given: Any, where: str) -> Point:
    values = {}
    for name, value in _by_name(density, given, where).items():
        array = numbers(value, f"{where}[{name!r}]")
        require_shape(density, name, array.shape, f"{where}[{name!r}]")
        values[name] = array.reshape(density.shapes[name])
    return values


def _joint(density: Density, claim: Any) -> Law:
    names = tuple(density.shapes)
    if isinstance(claim, Mapping):
        law = of_factors(density, claim)
    elif isinstance(claim, Posterior):
        law = of_posterior(
            density, names if len(names) == len(claim.names) == 1 else claim.names, claim
        )
    elif is_function(claim):
        law = of_function(density, claim)
    elif type(claim).__name__ == "normal_inverse_gamma_frozen" and len(names) == 2:
        transforms = density.model.rvs_to_transforms
        variance_last = sorted(names, key=lambda n: transforms[density.variables[n]] is not None)
        law = read_law(density, tuple(variance_last), claim)
    elif len(names) > 1:
        raise mistake(density, "the claim is one distribution: give a dict by variable name")
    else:
        law = read_law(density, names, claim)
    if missing := [name for name in names if name not in law.names]:
        raise mistake(
            density,
            f"the claim leaves out {', '.join(missing)}; "
            "a claim about only some variables goes in marginals=",
        )
    return law
