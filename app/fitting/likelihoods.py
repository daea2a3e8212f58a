"""The likelihoods that `fit` offers, and how a prior becomes a model and perhaps a closed form."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
from pytensor.compile.mode import Mode
from pytensor.tensor.random.op import RandomVariable

from bayescheck import analytic, models
from bayescheck.fitting.syntax import PYMC_PRIORS, WrittenPrior, parse
from bayescheck.inputs.errors import InputError
from bayescheck.models.priors import shape_of

_SPREADS = ("variance", "sd", "precision")


@dataclass(frozen=True)
class Prior:
    """One prior twice over: as the model builder's arguments and, if conjugate, as a family."""

    text: str
    arguments: dict[str, Any]
    family: Any = None

    def overhangs(self, names: tuple[str, ...]) -> list[str]:
        """The parameters that it gives impossible values to, as a Normal prior does for p."""
        found = []
        for name in sorted(set(names) - {"mu"}):
            prior = self.arguments[name if name in self.arguments else "prior"]
            beyond = np.array([1e-9, 1] if prior.dtype.startswith("float") else [1])
            impossible = np.append(-beyond, 1 + beyond) if name == "p" else -beyond
            logp = pm.logp(prior, impossible).eval(mode=Mode("py", "fast_compile"))
            if np.isfinite(logp).any():
                found.append(name)
        return found


@dataclass(frozen=True)
class Likelihood:
    """A likelihood of one parameter. `known` holds its constants, such as the noise's sd."""

    story: str
    build: Callable[..., pm.Model]
    family: Any
    jeffreys: Callable[[], Any]
    jeffreys_text: str
    known: dict[str, float] = field(default_factory=dict)

    def mle(self, *data: Any) -> dict[str, Any]:
        return {self.family.names[0]: self.family.flat(**self.known).mle(*data)}

    def prior(self, text: str) -> Prior:
        [name] = self.family.names
        makers = PYMC_PRIORS | {"Jeffreys": self.jeffreys, "Haldane": models.haldane}
        terms = parse(text, makers)
        if list(terms) not in ([None], [name]):
            raise InputError(f"the prior {text!r} must be on {name}, the only parameter")
        [term] = terms.values()
        return Prior(
            self._described(term),
            {"prior": _distribution(term, makers), **self.known},
            self._conjugate(term, makers),
        )

    def _described(self, term: WrittenPrior) -> str:
        reference = f"{self.jeffreys_text}, the reference prior"
        return reference if term.name == "Jeffreys" else str(term)

    def _conjugate(self, term: WrittenPrior, makers: Mapping[str, Any]) -> Any:
        if term.name == "Mixture":
            return self._mixture(term.arguments["w"], term.arguments["comp_dists"], makers)
        match self.family.names[0], *_canonical(term.build(makers)):
            case ("p", "uniform", 0, 1) | ("lam" | "mu" | "theta", "flat"):
                return self.family.flat(**self.known)
            case ("lam" | "theta", "half_flat"):
                return self.family.flat()
            case ("p", "beta", alpha, beta):
                return self.family(alpha, beta)
            case ("p", "haldane"):
                return self.family.haldane()
            case ("lam", "gamma", shape, scale):
                return self.family(shape, 1 / scale)
            case ("lam", "exponential", scale):
                return self.family(1, 1 / scale)
            case ("lam" | "theta", "power_law", _):
                return self.family.jeffreys()
            case ("mu", "normal", mu, sigma):
                return self.family(mu, sigma, **self.known)
            case ("theta", "pareto", shape, minimum):
                return self.family(shape, minimum)
            case ("theta", "uniform", lower, upper) if lower >= 0:
                return analytic.UniformUniform(lower, upper)
        return None

    def _mixture(self, weights: Any, terms: Any, makers: Mapping[str, Any]) -> Any:
        if not isinstance(terms, list):
            return None
        parts = [self._conjugate(term, makers) for term in terms]
        alike = all(part is not None and type(part) is type(parts[0]) for part in parts)
        plain = all(term.name != "Mixture" for term in terms)
        return analytic.Mixture(parts, weights) if alike and plain else None


class _Gaussian(Likelihood):
    """Unknown mean and spread."""

    def mle(self, *data: Any) -> dict[str, Any]:
        estimate = self.family.flat().mle(*data)
        return estimate | {"sd": estimate["variance"] ** 0.5, "precision": 1 / estimate["variance"]}

    def prior(self, text: str) -> Prior:
        makers: dict[str, Any] = PYMC_PRIORS | {
            "Jeffreys": self.jeffreys,
            "NormalInverseGamma": lambda mu, kappa, shape, scale: None,
        }
        terms = parse(text, makers)
        match terms:
            case {None: WrittenPrior("Jeffreys") as term}:
                arguments = {"mu": pm.Flat.dist(), "variance": self.jeffreys()}
                return Prior(self._described(term), arguments, self.family.jeffreys())
            case {None: WrittenPrior("NormalInverseGamma", given) as term}:
                return self._coupled(term, given)
            case {"mu": WrittenPrior() as mean, **others} if len(others) == 1 and set(others) < {
                *_SPREADS
            }:
                [name] = (name for name in _SPREADS if name in others)
                spread = others[name]
                # Jeffreys' rule gives a flat prior on a mean, and 1/x on any measure of spread.
                mean = WrittenPrior("Flat", {}) if mean.name == "Jeffreys" else mean
                arguments = {"mu": _distribution(mean, makers), name: _distribution(spread, makers)}
                conjugate = mean.name == "Flat" and name == "variance"
                family = self._flat_in_the_mean(arguments["variance"]) if conjugate else None
                return Prior(f"mu ~ {mean}, {name} ~ {spread}", arguments, family)
        raise InputError(
            f"the prior {text!r} must cover mu and one of {', '.join(_SPREADS)}, as in "
            '"mu=Normal(0, 10), sd=HalfCauchy(5)" or "NormalInverseGamma(mu=0, kappa=1, shape=3, '
            'scale=2)". For a prior on mu alone, give the known --noise-sigma'
        )

    def _coupled(self, term: WrittenPrior, given: dict[str, Any]) -> Prior:
        if not all(isinstance(value, float) for value in given.values()):
            raise InputError(f"the prior {term} takes four numbers")
        variance = WrittenPrior("InverseGamma", {"alpha": given["shape"], "beta": given["scale"]})
        arguments = {
            "mu": models.coupled(given["mu"], given["kappa"]),
            "variance": _distribution(variance, PYMC_PRIORS),
        }
        return Prior(str(term), arguments, self.family(**given))

    def _flat_in_the_mean(self, variance: Any) -> Any:
        match _canonical(variance):
            case ["power_law", _]:
                return self.family.jeffreys()
            case ["flat" | "half_flat"]:
                return self.family.flat()
            case ["invgamma", shape, scale]:
                return self.family(0, 0, shape - 1 / 2, scale)  # kappa = 0 keeps a factor 1/sd
        return None


def _distribution(term: WrittenPrior, makers: Mapping[str, Any]) -> Any:
    distribution = term.build(makers)
    try:
        scalar = distribution is not None and shape_of(distribution) == ()
    except ValueError as error:  # Ours describes PyMC's graph, where a rate has become a scale.
        raise InputError(f"the prior {term} is invalid: {str(error).split(': ', 1)[-1]}") from None
    if not scalar:
        raise InputError(f"the prior {term} must be a distribution of one number")
    return distribution


def _canonical(distribution: Any) -> list[Any]:
    """A plain distribution's name and parameters, however the user parametrised it."""
    node = distribution.owner
    if not isinstance(node.op, RandomVariable) or any(node.op.ndims_params):
        return [None]
    values = (p.eval(mode=Mode("py", None)) for p in node.op.dist_params(node))
    return [node.op.name, *(value.item() for value in values)]


def likelihood_named(name: str, noise_sigma: float | None = None) -> Likelihood:
    if noise_sigma is not None:
        story = f"y ~ Normal(mu, sigma={noise_sigma:.15g})"
        known = {"noise_sigma": noise_sigma}
        return Likelihood(
            story, models.normal_mean, analytic.NormalNormal, pm.Flat.dist, "flat", known
        )
    return _LIKELIHOODS[name]


_ARCSINE = (lambda: pm.Beta.dist(0.5, 0.5), "Beta(1/2, 1/2)")
_LIKELIHOODS = {
    "bernoulli": Likelihood(
        "y ~ Bernoulli(p)", models.bernoulli, analytic.BetaBernoulli, *_ARCSINE
    ),
    "binomial": Likelihood(
        "y ~ Binomial(trials, p)", models.binomial, analytic.BetaBinomial, *_ARCSINE
    ),
    "exponential": Likelihood(
        "y ~ Exponential(rate lam)",
        models.exponential,
        analytic.GammaExponential,
        models.reciprocal,
        "1/lam",
    ),
    "poisson": Likelihood(
        "y ~ Poisson(lam)",
        models.poisson,
        analytic.GammaPoisson,
        lambda: models.power_law(-1 / 2),
        "1/√lam",
    ),
    "normal": _Gaussian(
        "y ~ Normal(mu, σ²), with variance σ²",
        models.normal,
        analytic.NormalInverseGamma,
        models.reciprocal,
        "1/σ²",
    ),
    "uniform": Likelihood(
        "y ~ Uniform(0, theta)",
        models.uniform,
        analytic.ParetoUniform,
        models.reciprocal,
        "1/theta",
    ),
}
