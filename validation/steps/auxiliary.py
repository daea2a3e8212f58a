"""A move's auxiliary variables: drawing them, and their density."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm

from bayescheck.analytic.from_scipy import as_marginal, multivariate_family
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import OUT_OF_RANGE, UserFunction
from bayescheck.validation.claims.functions import is_function
from bayescheck.validation.model.distribution import Symbolic, is_symbolic
from bayescheck.validation.model.variables import is_dirichlet
from bayescheck.validation.steps.jump import BrokenMove

LONE = "u"  # the name of an auxiliary variable that is not in a dict
_MULTIVARIATE = "multivariate_normal", "multivariate_t", "dirichlet"


@dataclass(frozen=True)
class Drawn:
    """One auxiliary variable."""

    value: Any
    logpdf: float
    discrete: bool
    simplex: bool


@dataclass(frozen=True)
class _AuxiliaryLaw:
    shape: tuple[int, ...]
    discrete: bool
    draw: Callable[[np.random.Generator], Any]
    logpdf: Callable[[Any], Any]
    simplex: bool = False


def auxiliaries(
    model: pm.Model, laws: Any, source: np.random.Generator | Mapping[str, Any]
) -> dict[str, Drawn]:
    """With values that are drawn by the generator `source`, or else looked up in it.

    `laws` is a distribution or None, or a dict of these or of functions of the earlier entries.
    """
    found: dict[str, Drawn] = {}
    values: dict[str, Any] = {}
    for name, given in (laws if isinstance(laws, Mapping) else {LONE: laws}).items():
        if is_function(given):
            given = UserFunction(given, f"the proposal of {name}", [*values])(values)
        values[name] = None
        if given is None:
            continue
        law = _read(model, given, name)
        value = source.get(name) if isinstance(source, Mapping) else law.draw(source)
        if value is None:
            raise BrokenMove(f"the reverse move draws {name}, but the involution gives none")
        if np.size(value) != np.prod(law.shape):
            raise InputError(
                f"the involution gives {name} the shape {np.shape(value)}, but the proposal of "
                f"the reverse move has the shape {law.shape}"
            )
        value = np.reshape(value, law.shape).astype(float)
        try:
            logpdf = float(np.fmax(np.sum(law.logpdf(value)), -np.inf))
        except OUT_OF_RANGE:  # as SciPy's multivariate laws say of a point outside their support
            logpdf = -np.inf
        values[name] = value.astype(int)[()] if law.discrete else value[()]
        found[name] = Drawn(values[name], logpdf, law.discrete, law.simplex)
    return found


def _read(model: pm.Model, law: Any, name: str) -> _AuxiliaryLaw:
    if is_symbolic(law):
        own = Symbolic(law, model)
        simplex = is_dirichlet(law)
        return _AuxiliaryLaw(
            own.shape, own.discrete, lambda rng: own.draws(1, rng)[0], own.terms, simplex
        )
    if marginal := as_marginal(law):
        if np.isnan(probe := marginal.cdf(0)).any():
            raise InputError(f"the proposal of {name} has parameters that SciPy rejects")
        shape, quantile = np.shape(probe), marginal.ppf
        return _AuxiliaryLaw(
            shape, marginal.discrete, lambda r: quantile(r.random(shape)), marginal.logpdf
        )
    if (family := multivariate_family(law)) in _MULTIVARIATE:
        shape, simplex = np.shape(np.squeeze(law.rvs(random_state=0))), family == "dirichlet"
        return _AuxiliaryLaw(
            shape, False, lambda rng: law.rvs(random_state=rng), law.logpdf, simplex
        )
    raise InputError(
        f"the proposal of {name} is a {type(law).__name__}, but must be a distribution such as "
        "stats.norm(0, 1), a dict of them, or None"
    )
