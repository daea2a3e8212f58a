"""A claim as a product of factors: distributions, functions that return one, and log densities."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import OUT_OF_RANGE, batch_or_loop, verified_batch
from bayescheck.validation import points
from bayescheck.validation.claims.deterministics import Variables
from bayescheck.validation.claims.distribution import Law, mistake, totals
from bayescheck.validation.claims.forms import Subject, of_elements, read_batch, read_law
from bayescheck.validation.claims.functions import ClaimFunction, Unnormalised, is_function
from bayescheck.validation.model.distribution import is_symbolic
from bayescheck.validation.model.template import building


def read_factor(
    variables: Variables, names: tuple[str, ...], claim: Any
) -> tuple[Law, tuple[str, ...]]:
    """The law of the free variables behind `names`, and the free variables that it is given."""
    subject = Subject.of(variables, names)
    if not is_function(claim):
        law = _distribution(subject, claim)
        return variables.of_free(law, law), ()
    function = ClaimFunction(variables, claim, names)
    own = [variables.free(name) for name in names]
    given = [variables.free(name) for name in function.names]
    if set(names) & set(function.names):
        others = tuple(name for name in given if name not in own)
        law = _log_density(subject, function, claim, others)
        return variables.of_free(law, None), others
    if isinstance(claim, Unnormalised) or set(own) & set(given):
        raise InputError(f"the claim about {subject} is a log density, so it must take {subject}")
    if not given:
        return read_factor(variables, names, function.function({}))
    typical = None
    if variables.changes(names):  # a Deterministic needs the conditional's law at some point
        (typical,) = function.at_each(subject.density.start, lambda x, _: _distribution(subject, x))
    return variables.of_free(_conditional(subject, function, claim, given), typical), tuple(given)


def _distribution(subject: Subject, claim: Any) -> Law:
    law = read_law(subject, claim)
    if is_symbolic(claim):
        _require_valid(subject, law)
    if len(law.names) > 1 or law.marginals or hasattr(claim, "rvs"):
        return law
    marginal = of_elements(subject, claim)
    return replace(law, marginals={law.names[0]: marginal}) if marginal else law


def _require_valid(subject: Subject, law: Law) -> None:
    """A few draws, since one may round onto a bound."""
    problem = f"the claim about {subject} has parameters that PyMC rejects, or it has no sampler"
    try:
        values = law.logpdf(law.sample(8, np.random.default_rng(0)) or {})
    except (*OUT_OF_RANGE, NotImplementedError) as error:
        raise InputError(f"{problem}: {str(error).splitlines()[0]}") from error
    if not np.any(values > -np.inf):
        raise InputError(problem)


def _log_density(
    subject: Subject, function: ClaimFunction, claim: Any, given: tuple[str, ...]
) -> Law:
    if missing := [name for name in subject.names if name not in function.names]:
        raise InputError(f"the log density of {subject} must take {', '.join(missing)} too")
    up_to_constant = isinstance(claim, Unnormalised)
    if up_to_constant and given:
        raise InputError(
            f"the claim about {subject} is unnormalised and takes {', '.join(given)}, on which its "
            "missing constant may depend. Normalise it, or claim the whole joint density in one "
            "bc.unnormalised; for a full conditional, use check_conditional"
        )
    return Law(subject.names, claim, function.log_density, up_to_constant=up_to_constant)


def _conditional(subject: Subject, rule: ClaimFunction, source: Any, given: list[str]) -> Law:
    """The factor whose distribution `rule` returns."""
    shapes = {name: subject.density.shapes[name] for name in given}

    def at_once(point: Point) -> Law:
        return read_batch(subject, rule.at_once(point, len(subject.only[1])))

    def many(point: Point) -> Floats:
        return at_once(point).logpdf(point)

    def singly(point: Point) -> Floats:
        """Points that differ only in other variables, as along a ray, share a distribution."""
        parents, values = points.flatten(point, shapes), np.full(points.count(point), np.nan)
        _, first, which = np.unique(parents, axis=0, return_index=True, return_inverse=True)

        def read(answer: Any, k: int) -> None:
            values[which == k] = read_law(subject, answer).logpdf(points.take(point, which == k))

        with building():
            rule.at_each(points.take(point, first), read)
        return values

    def sampler(count: int, rng: np.random.Generator, known: Point) -> Point:
        draws = None
        with suppress(Exception):  # Written for one point. A real fault shows again in the loop.
            draws = at_once(known).sample(count, rng)
        if draws and verified_batch(many, singly, known | draws) is not None:
            return draws
        missing = {name: np.full((1, *shape), np.nan) for name, shape in subject.shapes.items()}
        rows = rule.at_each(known, lambda answer, _: read_law(subject, answer).sample(1, rng))
        return points.join([points.take(missing, []), *(row or missing for row in rows)])

    return Law(subject.names, source, lambda point: batch_or_loop(many, singly, point), sampler)


def in_order(parents: Mapping[str, Sequence[str]], called: str = "factors") -> list[str]:
    """The variables of a claim, each after those that it is given."""
    try:
        return [name for name in TopologicalSorter(parents).static_order() if name in parents]
    except CycleError as error:
        raise InputError(
            f"the claim's {called} depend on each other in a circle ({' → '.join(error.args[1])}), "
            "so they are not a joint density; for full conditionals use check_conditional"
        ) from None


def of_factors(variables: Variables, claim: Mapping[Any, Any]) -> Law:
    density, factors, parents = variables.density, {}, {}
    for key, value in claim.items():
        law, given = read_factor(variables, key if isinstance(key, tuple) else (key,), value)
        for name in law.names:
            if name in factors:
                raise mistake(density, f"the claim gives {name} twice")
            factors[name], parents[name] = law, given
    order = in_order(parents)
    laws = [factors[name] for name in order if name == factors[name].names[0]]
    samplers = [law.sampler for law in laws if law.sampler]

    def sampler(count: int, rng: np.random.Generator, _: Point) -> Point:
        point: Point = {}
        for draw in samplers:
            draws = draw(count, rng, point)
            answered = ~np.any([totals(np.isnan(x), draws) for x in draws.values()], axis=0)
            point, count = points.take(point | draws, answered), int(answered.sum())
        return variables.values(point, point)

    def logpdf(point: Point) -> Floats:
        return np.sum([law.logpdf(point) for law in laws], axis=0)

    return Law(
        tuple(factors),
        claim,
        logpdf,
        sampler if len(samplers) == len(laws) else None,
        {name: marginal for law in laws for name, marginal in law.marginals.items()},
        any(law.up_to_constant for law in laws),
        tuple(change for law in laws for change in law.changes),
    )
