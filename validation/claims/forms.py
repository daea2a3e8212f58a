"""The forms that a distribution can take. `_FORMS` lists them, each with its reader."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from scipy import stats

from bayescheck.analytic.curvature import OnRows
from bayescheck.analytic.distributions.numerical import Stacked
from bayescheck.analytic.from_scipy import (
    SingularNormal,
    as_marginal,
    element_marginal,
    multivariate_family,
)
from bayescheck.analytic.frozen import Frozen
from bayescheck.analytic.mixture import Mixture
from bayescheck.analytic.posterior import Marginal, Point, Posterior
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import OUT_OF_RANGE, batch_or_loop
from bayescheck.validation import points
from bayescheck.validation.claims.deterministics import Variables
from bayescheck.validation.claims.distribution import Law, mistake, require_shape, totals
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.distribution import Symbolic, is_symbolic
from bayescheck.validation.tolerances import SMALLEST


@dataclass(frozen=True)
class Subject:
    """What a distribution is about: variables of `density`, or Deterministics, or a row of one."""

    density: Density
    shapes: dict[str, tuple[int, ...]]

    @classmethod
    def of(cls, variables: Variables, names: tuple[str, ...]) -> "Subject":
        density, free = variables.density, {name: variables.free(name) for name in names}
        if len(set(free.values())) < len(names):
            raise mistake(density, f"the claim about {', '.join(names)} gives one variable twice")
        return cls(density, {name: density.shapes[free[name]] for name in names})

    def __str__(self) -> str:
        return ", ".join(self.shapes)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.shapes)

    @property
    def only(self) -> tuple[str, tuple[int, ...]]:
        if len(self.shapes) > 1:
            raise InputError(
                f"the claim about {self} must be a posterior or a multivariate distribution"
            )
        return next(iter(self.shapes.items()))

    @property
    def row(self) -> "Subject":
        name, shape = self.only
        return replace(self, shapes={name: shape[1:]})

    def require_kind(self, name: str, discrete: bool) -> None:
        if discrete != (name in self.density.discrete):
            said, actual = ("discrete", "continuous") if discrete else ("continuous", "discrete")
            problem = f"the claim about {name} is {said}, but the variable is {actual}"
            raise mistake(self.density, problem)

    def require(self, name: str, shape: tuple[int, ...], discrete: bool) -> None:
        self.require_kind(name, discrete)
        require_shape(self.density, name, shape, self.shapes[name], f"the claim about {name}")

    def require_size(self, shape: tuple[int, ...], discrete: bool) -> None:
        if np.prod(shape) != sum(map(np.prod, self.shapes.values())):
            raise mistake(self.density, f"the claim about {self} has shape {shape}")
        for name in self.shapes:
            self.require_kind(name, discrete)


def elementwise(subject: Subject, marginal: Marginal, source: Any) -> Law:
    name, shape = subject.only
    return Law(
        (name,),
        source,
        lambda point: totals(marginal.logpdf(point[name]), point),
        lambda count, rng, _: {name: marginal.ppf(rng.random((count, *shape)))},
        {name: marginal},
    )


def _aligned(subject: Subject, distribution: Any) -> Any:
    """A frozen SciPy distribution, with any labelled parameters in the model's order."""
    args, kwds = getattr(distribution, "args", ()), getattr(distribution, "kwds", {})
    if not any(hasattr(x, "to_numpy") for x in [*args, *kwds.values()]):
        return distribution
    aligned = partial(subject.density.coords.aligned, *subject.only)
    return distribution.dist(*map(aligned, args), **{key: aligned(x) for key, x in kwds.items()})


def _univariate(subject: Subject, distribution: Any) -> Law:
    distribution = _aligned(subject, distribution)
    marginal: Any = as_marginal(distribution)
    # SciPy answers NaN if it rejects the parameters, and its quantiles can be slow.
    probe = marginal.cdf(-np.inf) if isinstance(marginal, Frozen) else marginal.median()
    subject.require(subject.only[0], np.shape(probe), marginal.discrete)
    if np.isnan(probe).any():
        raise InputError(f"the claim about {subject} has parameters that SciPy rejects")
    return elementwise(subject, marginal, distribution)


def _posterior(subject: Subject, posterior: Posterior) -> Law:
    names = subject.names
    if len(names) != len(posterior.names):
        problem = f"the claim about {subject} is over {', '.join(posterior.names)}"
        raise mistake(subject.density, problem)
    own = dict(zip(names, posterior.names, strict=True))
    marginals = {name: posterior[own[name]] for name in names}
    for name, marginal in marginals.items():
        subject.require(name, np.shape(marginal.mean()), marginal.discrete)

    def logpdf(point: Point) -> Floats:
        return totals(posterior.joint_logpdf({own[name]: point[name] for name in names}), point)

    def sampler(law: Posterior, count: int, rng: np.random.Generator, _: Point) -> Point:
        draws = law.joint_sample(count, rng)
        return {name: draws[own[name]].reshape(count, *subject.shapes[name]) for name in names}

    law = Law(names, posterior, logpdf, partial(sampler, posterior), marginals)
    if not isinstance(posterior, Mixture):
        return law
    parts = compress(posterior.components, posterior.weights > SMALLEST)
    return replace(law, components=tuple(partial(sampler, part) for part in parts))


def _flat(subject: Subject, source: Any, logpdf: OnRows, draw: Callable[..., Any]) -> Law:
    """From `logpdf(x)` and `draw(count, rng)`, with all of a point's elements in one row."""

    def sampler(count: int, rng: np.random.Generator, _: Point) -> Point:
        return points.unflatten(np.reshape(draw(count, rng), (count, -1)), subject.shapes)

    def on_points(point: Point) -> Floats:
        return totals(logpdf(points.flatten(point, subject.shapes)), point)

    return Law(subject.names, source, on_points, sampler)


def _pymc(subject: Subject, distribution: Any) -> Law:
    symbolic = Symbolic(distribution, subject.density.model)
    if len(subject.shapes) == 1:
        subject.require(subject.names[0], symbolic.shape, symbolic.discrete)
    subject.require_size(symbolic.shape, symbolic.discrete)
    return _flat(subject, distribution, symbolic.terms, symbolic.draws)


def _rows(subject: Subject, rows: Any) -> Law:
    name, shape = subject.only
    if shape[:1] != (len(rows),):
        problem = f"the claim about {name} lists {len(rows)} distributions, not one for each row"
        raise mistake(subject.density, problem)
    try:
        laws = [read_law(subject.row, row) for row in rows]
    except InputError as error:
        raise InputError(f"in a row of {name}, {error}") from error

    def logpdf(point: Point) -> Floats:
        return np.sum([law.logpdf({name: point[name][:, i]}) for i, law in enumerate(laws)], axis=0)

    def sampler(count: int, rng: np.random.Generator, _: Point) -> Point:
        return {name: np.stack([(law.sample(count, rng) or {})[name] for law in laws], axis=1)}

    return Law((name,), rows, logpdf, sampler)


def _multivariate(subject: Subject, distribution: Any) -> Law:
    example = distribution.rvs(random_state=np.random.default_rng(0))
    discrete = hasattr(distribution, "logpmf")
    shape = subject.only[1] if len(subject.shapes) == 1 else (np.size(example),)
    subject.require_size(np.shape(np.squeeze(example)), discrete)
    method = distribution.logpmf if discrete else distribution.logpdf
    apart = isinstance(example, tuple)  # such a law takes one argument for each variable

    def at(x: Floats) -> Any:
        x = x.astype(int) if discrete else x
        return method(*x.T) if apart else method(x.reshape(x.shape[:-1] + shape))

    def singly(batch: Point) -> Floats:
        values = np.full(len(batch["x"]), np.nan)
        for row, x in enumerate(batch["x"]):
            with suppress(*OUT_OF_RANGE):
                values[row] = np.sum(at(x))
        return values

    def logpdf(x: Floats) -> Floats:
        return batch_or_loop(lambda batch: totals(at(batch["x"]), batch), singly, {"x": x})

    def draw(count: int, rng: np.random.Generator) -> Any:
        draws = distribution.rvs(size=count, random_state=rng)
        return np.transpose(draws) if apart else draws

    return _flat(subject, distribution, logpdf, draw)


def _singular_normal(subject: Subject, distribution: Any) -> Law:
    subject.require_size(distribution.mean.shape, discrete=False)
    law = SingularNormal(distribution)
    return _flat(subject, distribution, law.logpdf, law.sample)


def _multinomial(subject: Subject, distribution: Any) -> Law:
    name, n, p = subject.names[0], distribution.n, distribution.p
    shape = np.broadcast_shapes((*np.shape(n), 1), p.shape)
    labels = subject.density.holds_labels(name)
    if np.all(n == 1) and (labels or (len(subject.shapes) == 1 and shape != subject.shapes[name])):
        raise InputError(
            f"the claim about {name} is a multinomial, whose draws are one-hot vectors, but {name} "
            "holds labels: claim pm.Categorical.dist(p), with a row of p for each label"
        )
    if len(shape) == 1:
        return _multivariate(subject, distribution)
    pairs = zip(np.broadcast_to(n, shape[:-1]), np.broadcast_to(p, shape), strict=True)
    return _rows(subject, [stats.multinomial(*pair) for pair in pairs])


def _is_list(claim: Any) -> bool:
    return isinstance(claim, list | tuple) and not any(map(np.isscalar, claim))


# The first entry that recognises a claim reads it.
_FORMS: list[tuple[Callable[[Any], Any], Callable[[Subject, Any], Law]]] = [
    (lambda claim: isinstance(claim, Posterior), _posterior),
    (is_symbolic, _pymc),
    (_is_list, _rows),
    (as_marginal, _univariate),
    (SingularNormal.fits, _singular_normal),
    (lambda claim: multivariate_family(claim) == "multinomial", _multinomial),
    (lambda claim: hasattr(claim, "rvs") and not callable(claim), _multivariate),
]


def read_law(subject: Subject, distribution: Any) -> Law:
    """One distribution over one variable, or a multivariate one over several in order."""
    for recognises, read in _FORMS:
        if recognises(distribution):
            return read(subject, distribution)
    raise InputError(
        f"the claim about {subject} is a {type(distribution).__name__}, but must be a posterior, "
        "or a SciPy or PyMC distribution with its parameters, such as stats.beta(9, 3)"
    )


def read_batch(subject: Subject, distribution: Any) -> Law:
    """A distribution with parameters for each of many points, whose draws have a row for each."""
    if is_symbolic(distribution):
        law = Symbolic(distribution, subject.density.model)
        return _flat(subject, distribution, law.terms, lambda _, rng: law.draws(1, rng))
    if marginal := as_marginal(_aligned(subject, distribution)):
        return elementwise(subject, marginal, distribution)
    raise TypeError("only univariate distributions broadcast")


def of_elements(subject: Subject, distribution: Any) -> Marginal | None:
    """The law of each element of one variable, if it is known. It costs more than `read_law`."""
    name, shape = subject.only
    marginal = read_law(subject, distribution).marginals.get(name)
    if _is_list(distribution):
        rows = [of_elements(subject.row, row) for row in distribution]
        return Stacked([*filter(None, rows)], shape) if all(rows) else None
    if is_symbolic(distribution):
        marginal = Symbolic(distribution, subject.density.model).marginal()
    elif marginal:
        return marginal
    else:
        marginal = element_marginal(distribution)
    return marginal if marginal and np.shape(marginal.cdf(0.5)) == shape else None
