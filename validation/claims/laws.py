"""A claimed distribution, from `analytic` or SciPy, as something to evaluate and draw from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayescheck.analytic.distributions import VonMises
from bayescheck.analytic.frozen import Frozen, is_univariate
from bayescheck.analytic.posterior import Marginal, Point, Posterior
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.validation import points
from bayescheck.validation.claims.batching import on_batches, totals
from bayescheck.validation.density import Density

type Sampler = Callable[[int, np.random.Generator, Point], Point]


@dataclass(frozen=True)
class Law:
    """A distribution over `names`. `marginals` holds those that are known exactly.

    If it is claimed only `up_to_constant`, `logpdf` need not have mass 1.
    """

    names: tuple[str, ...]
    source: Any
    logpdf: Callable[[Point], Floats]
    sampler: Sampler | None = None
    marginals: Mapping[str, Marginal] = field(default_factory=dict)
    up_to_constant: bool = False

    def sample(self, count: int, rng: np.random.Generator) -> Point | None:
        return self.sampler(count, rng, {}) if self.sampler else None

    @property
    def is_function(self) -> bool:
        """Nothing but the user's word says that a function has mass 1."""
        return self.sampler is None


def as_marginal(distribution: Any) -> Marginal | None:
    """The same law as a `Marginal`, or None if it is not univariate."""
    if isinstance(distribution, Marginal):
        return distribution
    family = getattr(distribution, "dist", None)
    if getattr(family, "name", "") == "vonmises":
        # SciPy's repeats along the whole line, where PyMC's variable lives between -π and π.
        given = dict(zip(["kappa", "loc", "scale"], distribution.args, strict=False))
        given |= distribution.kwds
        if np.all(given.get("scale", 1) == 1):
            return VonMises(np.angle(np.exp(1j * np.asarray(given.get("loc", 0)))), given["kappa"])
    return Frozen(distribution) if is_univariate(distribution) else None


def mistake(density: Density, problem: str) -> InputError:
    variables = (f"{name} with shape {s}" if s else name for name, s in density.shapes.items())
    return InputError(f"{problem}. The model's free variables are: {', '.join(variables)}")


def require_known(density: Density, names: Any, where: str) -> None:
    for name in names:
        if name not in density.shapes:
            raise mistake(density, f"{where} names {name!r}, which is not a free variable")


def require_shape(density: Density, name: str, shape: tuple[int, ...], where: str) -> None:
    wanted = density.shapes[name]
    if shape != wanted and not np.prod(shape) == np.prod(wanted) == 1:
        raise mistake(density, f"{where} has shape {shape}, but {name} has shape {wanted}")


def read_law(density: Density, names: tuple[str, ...], distribution: Any) -> Law:
    """One distribution over one variable, or a multivariate one over several in order."""
    require_known(density, names, "the claim")
    if isinstance(distribution, Posterior):
        return of_posterior(density, names, distribution)
    marginal = as_marginal(distribution)
    if marginal and len(names) == 1:
        law = elementwise(density, names[0], marginal, distribution)
        median = marginal.median()
        require_shape(density, names[0], np.shape(median), f"the claim about {names[0]}")
        if np.isnan(median).any():
            raise InputError(f"the claim about {names[0]} has parameters that SciPy rejects")
        return law
    if hasattr(distribution, "rvs") and not callable(distribution) and not marginal:
        return _multivariate(density, names, distribution)
    raise InputError(
        f"the claim about {', '.join(names)} is a {type(distribution).__name__}, but must be a "
        "posterior or a SciPy distribution with its parameters, such as stats.beta(9, 3)"
    )


def _require_same_kind(density: Density, name: str, discrete: bool) -> None:
    if discrete != (name in density.discrete):
        claimed, actual = ("discrete", "continuous")[:: 1 if discrete else -1]
        raise mistake(density, f"the claim about {name} is {claimed}, but the variable is {actual}")


def elementwise(density: Density, name: str, marginal: Marginal, source: Any) -> Law:
    _require_same_kind(density, name, marginal.discrete)
    shape = density.shapes[name]
    return Law(
        (name,),
        source,
        lambda point: totals(marginal.logpdf(point[name]), point),
        lambda count, rng, _: {name: marginal.ppf(rng.random((count, *shape)))},
        {name: marginal},
    )


def of_posterior(density: Density, names: tuple[str, ...], posterior: Posterior) -> Law:
    require_known(density, names, "the claim")
    if len(names) != len(posterior.names):
        raise mistake(density, f"the claim about {names[0]} is over {', '.join(posterior.names)}")
    own = dict(zip(names, posterior.names, strict=True))
    marginals = {name: posterior[own[name]] for name in names}
    for name, marginal in marginals.items():
        require_shape(density, name, np.shape(marginal.mean()), f"the claim about {name}")
        _require_same_kind(density, name, marginal.discrete)

    def logpdf(point: Point) -> Floats:
        return totals(posterior.joint_logpdf({own[name]: point[name] for name in names}), point)

    def sampler(count: int, rng: np.random.Generator, _: Point) -> Point:
        draws = posterior.joint_sample(count, rng)
        return {name: draws[own[name]].reshape(count, *density.shapes[name]) for name in names}

    return Law(names, posterior, logpdf, sampler, marginals)


def _multivariate(density: Density, names: tuple[str, ...], distribution: Any) -> Law:
    shapes = {name: density.shapes[name] for name in names}
    example = distribution.rvs(random_state=np.random.default_rng(0))
    if np.size(example) != len(points.labels(shapes)):
        problem = f"the claim about {', '.join(names)} has shape {np.shape(np.squeeze(example))}"
        raise mistake(density, problem)
    discrete = hasattr(distribution, "logpmf")
    _require_same_kind(density, names[0], discrete)
    method = distribution.logpmf if discrete else distribution.logpdf

    def at(**values: Any) -> Any:
        if isinstance(example, tuple):
            return method(*values.values())
        return method(values[names[0]] if len(names) == 1 else np.stack([*values.values()], -1))

    def sampler(count: int, rng: np.random.Generator, _: Point) -> Point:
        draws = distribution.rvs(size=count, random_state=rng)
        draws = np.transpose(draws) if isinstance(example, tuple) else draws
        return points.unflatten(np.reshape(draws, (count, -1)), shapes)

    return Law(names, distribution, on_batches(at, names), sampler)
