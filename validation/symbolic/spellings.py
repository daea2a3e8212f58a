"""The ways to type each family: PyMC's names and order, and the books' names beside them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from inspect import Parameter, Signature
from typing import Any

import numpy as np
import pymc as pm
import sympy as sp
from sympy import Expr, S

from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.expressions import Array
from bayescheck.validation.algebra.simplify import inverse_at
from bayescheck.validation.algebra.terms import split_log
from bayescheck.validation.model.distribution import Symbolic
from bayescheck.validation.symbolic import families as fam

type Change = Callable[[Expr], Expr]


@dataclass(frozen=True)
class Spelling:
    """A typed argument gives the family's `parameter` by `read`, and is got from it by `write`."""

    parameter: str
    word: str
    read: Change = lambda x: x
    write: Change = lambda x: x


@dataclass(frozen=True)
class Form:
    """The first `positional` of the `arguments` may go without their names."""

    family: fam.RuleFamily
    positional: int
    arguments: Mapping[str, Spelling]
    implied: Mapping[str, Expr] = field(default_factory=dict)

    @property
    def signature(self) -> Callable[..., None]:
        def call() -> None: ...

        kinds = Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY
        names = enumerate(self.arguments)
        own = [Parameter(name, kinds[i >= self.positional], default=None) for i, name in names]
        call.__signature__ = Signature(own)  # type: ignore[attr-defined]
        return call


def _same(parameter: str, *names: str) -> dict[str, Spelling]:
    return dict.fromkeys(names or [parameter], Spelling(parameter, parameter))


def _powered(parameter: str, word: str, power: Any, *names: str) -> dict[str, Spelling]:
    """The parameter is the argument to this power."""
    spelling = Spelling(parameter, word, lambda x: x ** S(power), lambda x: x ** (1 / S(power)))
    return dict.fromkeys(names or [word], spelling)


def _inverted(matrix: Array) -> Array:
    i, j = ex.fresh(matrix.lengths)
    return Array.of(inverse_at(matrix, i, j), i, j)


def _each(function: Change) -> Change:
    def mapped(vector: Array) -> Array:
        body, indices = vector.opened()
        return Array.of(function(body), *indices)

    return mapped


_PRECISION = {
    **_powered("precision", "sigma", -2, "sigma", "sd"),
    **_same("precision", "tau", "precision"),
    **_powered("precision", "variance", -1, "variance", "var"),
}
_ENDS = _same("lower") | _same("upper")
_MEAN = {"mu": Spelling("mu", "mean")}
_NORMAL = _MEAN | _PRECISION | {"mean": _MEAN["mu"]}
_SCALE = _powered("rate", "scale", -1)
_GAMMA = _same("shape", "alpha") | _same("rate", "beta") | _same("shape") | _same("rate") | _SCALE
_PARETO = _same("shape", "alpha") | _same("minimum", "m", "minimum") | _same("shape")
_INVERSE_GAMMA = _same("shape", "alpha") | _same("scale", "beta") | _same("shape") | _same("scale")
_COVARIANCE = {"cov": Spelling("precision", "covariance", _inverted, _inverted)}
_WISHART = _same("df", "nu") | _same("scale", "V", "Psi") | _same("df") | _same("scale")
_ODDS = Spelling("logit_p", "p", lambda p: sp.log(p / (1 - p)), lambda x: 1 / (1 + sp.exp(-x)))
_WEIGHTS = Spelling("logit_p", "p", _each(split_log), _each(sp.exp))
_HALVED = Spelling("shape", "nu", lambda nu: nu / 2, lambda shape: 2 * shape)

FORMS = {
    "Normal": Form(fam.Normal, 2, _NORMAL),
    "TruncatedNormal": Form(fam.Normal, 2, _NORMAL | _ENDS),
    "HalfNormal": Form(fam.Normal, 1, _PRECISION, {"mu": S.Zero, "lower": S.Zero}),
    "LogNormal": Form(fam.LogNormal, 2, _NORMAL | _same("mu")),
    "Gamma": Form(fam.Gamma, 2, _GAMMA),
    "TruncatedGamma": Form(fam.Gamma, 2, _GAMMA | _ENDS),
    "Exponential": Form(fam.Gamma, 1, _same("rate", "lam", "rate") | _SCALE, {"shape": S.One}),
    "ChiSquared": Form(fam.Gamma, 1, {"nu": _HALVED}, {"rate": S.Half}),
    "InverseGamma": Form(fam.InverseGamma, 2, _INVERSE_GAMMA),
    "TruncatedInverseGamma": Form(fam.InverseGamma, 2, _INVERSE_GAMMA | _ENDS),
    "Beta": Form(fam.Beta, 2, _same("alpha") | _same("beta")),
    "TruncatedBeta": Form(fam.Beta, 2, _same("alpha") | _same("beta") | _ENDS),
    "Pareto": Form(fam.Pareto, 2, _PARETO),
    "PowerLaw": Form(fam.PowerLaw, 3, _same("exponent") | _ENDS),
    "Uniform": Form(fam.Uniform, 2, _ENDS),
    "Wald": Form(fam.Wald, 2, _same("mu") | _same("lam")),
    "GIG": Form(fam.GIG, 3, _same("p") | _same("a") | _same("b")),
    "VonMises": Form(fam.VonMises, 2, _same("mu") | _same("kappa")),
    "Bernoulli": Form(fam.Bernoulli, 1, {"p": _ODDS} | _same("logit_p")),
    "Categorical": Form(fam.Categorical, 1, {"p": _WEIGHTS} | _same("logit_p")),
    "Dirichlet": Form(fam.Dirichlet, 1, _same("alpha", "a", "alpha")),
    "MvNormal": Form(fam.MvNormal, 2, _MEAN | _COVARIANCE | _same("precision", "tau", "precision")),
    "Wishart": Form(fam.Wishart, 2, _WISHART),
    "InverseWishart": Form(fam.InverseWishart, 2, _WISHART),
}
FORMS |= {"InvGamma": FORMS["InverseGamma"], "InverseGaussian": FORMS["Wald"]}

# Any other of PyMC's univariate distributions can be tested, but not proved.
IN_PYMC = {
    name: getattr(pm, name).dist
    for name in (*pm.distributions.continuous.__all__, *pm.distributions.discrete.__all__)
    if not name.startswith(("Flat", "HalfFlat", "PolyaGamma", "Interpolated", "Ordered"))
}


def in_pymc(name: str, arguments: list[str], model: pm.Model) -> Form:
    def law(**values: Any) -> "_Drawn":
        return _Drawn(IN_PYMC[name](**{k: np.array(v, float) for k, v in values.items()}), model)

    family = fam.RuleFamily(name, dict.fromkeys(arguments, 0), law)
    return Form(family, 0, {argument: Spelling(argument, argument) for argument in arguments})


class _Drawn(Symbolic):
    def sample(self, size: Any = (), rng: Any = None) -> Any:
        return self.draws(1, rng)[0]
