"""A user's distribution as a family and its parameters, under the names that `analytic` uses."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

from bayescheck.analytic.distributions import Categorical
from bayescheck.analytic.family import Family
from bayescheck.analytic.from_scipy import multivariate_family
from bayescheck.analytic.record import Record
from bayescheck.inputs.arrays import Floats
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.distribution import Symbolic, is_symbolic
from bayescheck.validation.model.families import family_of

# Our name for each of SciPy's parameters
_UNIVARIATE = {
    "norm": ("Normal", {"mu": "loc", "sigma": "scale"}),
    "gamma": ("Gamma", {"shape": "a", "scale": "scale"}),
    "invgamma": ("InverseGamma", {"shape": "a", "scale": "scale"}),
    "beta": ("Beta", {"alpha": "a", "beta": "b"}),
    "bernoulli": ("Bernoulli", {"chance": "p"}),
}
_MULTIVARIATE = {
    "multivariate_normal": ("MvNormal", {"mu": "mean", "covariance": "cov"}),
    "dirichlet": ("Dirichlet", {"alpha": "alpha"}),
    "wishart": ("Wishart", {"df": "df", "scale": "scale"}),
    "invwishart": ("InverseWishart", {"df": "df", "scale": "scale"}),
}
_DEFAULTS = {"loc": 0.0, "scale": 1.0}


@dataclass(frozen=True)
class Parametric:
    """`remake` takes new `parameters` in order, and gives a distribution in the user's form."""

    family: str
    parameters: dict[str, Floats]
    remake: Callable[..., Any]


def parametric(law: Any, density: Density) -> Parametric | None:
    """None for a form whose parameters we cannot read."""
    if is_symbolic(law):
        found = family_of(Symbolic(law, density.model))
        return found and Parametric(*found)
    if isinstance(law, Categorical):
        masses = {"p": np.exp(law.log_masses)}
        return Parametric("Categorical", masses, lambda p: replace(law, log_masses=np.log(p)))
    if isinstance(law, Record):
        own = law.distribution if isinstance(law, Family) else law

        def remade(*values: Floats) -> Any:
            new = zip(own.parameters, values, strict=True)
            return law.replace(**{name: x for name, x in new if name in law.parameters})

        return Parametric(own.printed_name, own.parameters, remade)
    if isinstance(law, stats.Normal):
        values = _floats({"mu": law.mu, "sigma": law.sigma})
        return Parametric("Normal", values, lambda mu, sigma: stats.Normal(mu=mu, sigma=sigma))
    if (name := multivariate_family(law)) == "normal_inverse_gamma":
        given = law._shapes  # it has no public parameters
        values = dict(zip(["mu", "kappa", "shape", "scale"], given, strict=True))
        return Parametric("NormalInverseGamma", _floats(values), stats.normal_inverse_gamma)
    if name in _MULTIVARIATE:
        family, names = _MULTIVARIATE[name]
        values = {ours: getattr(law, theirs) for ours, theirs in names.items()}
        return Parametric(family, _floats(values), getattr(stats, name))
    return _frozen(law) if hasattr(getattr(law, "dist", None), "freeze") else None


def _frozen(law: Any) -> Parametric:
    """A family that we do not know, or a shifted one, keeps SciPy's names."""
    shapes = (law.dist.shapes or "").replace(",", " ").split()
    order = [*shapes, *(["loc"] if hasattr(law.dist, "pmf") else _DEFAULTS)]
    positional = dict(zip(order, law.args, strict=False))
    given = _DEFAULTS | positional | law.kwds
    family, names = _UNIVARIATE.get(law.dist.name, ("", {}))
    moved = (np.any(given[key] != x) for key, x in _DEFAULTS.items() if key not in names.values())
    if not family or any(moved):
        family, names = "", {name: name for name in order}

    def remade(*values: Floats) -> Any:
        new = dict(zip(names.values(), (x[()] for x in values), strict=True))
        arguments = [new.pop(name, old) for name, old in positional.items()]
        return law.dist(*arguments, **law.kwds | new)

    return Parametric(family, _floats({ours: given[key] for ours, key in names.items()}), remade)


def _floats(values: dict[str, Any]) -> dict[str, Floats]:
    return {name: np.asarray(value, float) for name, value in values.items()}
