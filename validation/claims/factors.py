"""A claim as a dict of factors, each a distribution or a function that returns one."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.validation import points
from bayescheck.validation.claims.batching import batch_or_loop
from bayescheck.validation.claims.functions import arguments, is_function
from bayescheck.validation.claims.laws import (
    Law,
    as_marginal,
    elementwise,
    mistake,
    read_law,
    require_known,
)
from bayescheck.validation.density import Density


def _conditional(
    density: Density, names: tuple[str, ...], given: tuple[str, ...], rule: Any
) -> Law:
    """The factor whose distribution is `rule(**values of given)`."""

    def at_row(point: Point, row: int) -> Law:
        return read_law(density, names, rule(**{name: point[name][row] for name in given}))

    def at_once(point: Point) -> Law:
        (name,) = names
        spread = (..., *[None] * len(density.shapes[name]))
        source = rule(**{n: point[n] if density.shapes[n] else point[n][spread] for n in given})
        marginal = as_marginal(source)
        if marginal is None:
            raise TypeError("only univariate distributions broadcast")
        return elementwise(density, name, marginal, source)

    def one(point: Point, row: int) -> float:
        try:
            source = rule(**{name: point[name][row] for name in given})
        except (ValueError, ArithmeticError, IndexError):  # the given values are out of range
            return np.nan
        marginal = as_marginal(source) if len(names) == 1 else None
        law = elementwise(density, names[0], marginal, source) if marginal else at_row(point, row)
        return float(law.logpdf(points.take(point, [row]))[0])

    def sampler(count: int, rng: np.random.Generator, known: Point) -> Point:
        def draw(law: Law, count: int) -> Point:
            return law.sample(count, rng) or {}

        first = draw(at_row(known, 0), 1)
        try:
            law = at_once(known)
            point = known | (drawn := draw(law, count))
            if np.allclose(law.logpdf(point)[-3:], [one(point, row) for row in (-3, -2, -1)]):
                return drawn
        except Exception:  # Written for one point. A real fault shows again in the loop.
            pass
        return points.join([first, *(draw(at_row(known, row), 1) for row in range(1, count))])

    def logpdf(point: Point) -> Floats:
        return batch_or_loop(lambda batch: at_once(batch).logpdf(batch), one, point)

    return Law(names, rule, logpdf, sampler)


def of_factors(density: Density, claim: Mapping[Any, Any]) -> Law:
    factors, parents = {}, {}
    for key, value in claim.items():
        names = key if isinstance(key, tuple) else (key,)
        require_known(density, names, "the claim")
        given = arguments(density, value) if is_function(value) else ()
        if given:
            law = _conditional(density, names, given, value)
        else:
            law = read_law(density, names, value() if is_function(value) else value)
        for name in names:
            if name in factors:
                raise mistake(density, f"the claim gives {name} twice")
            factors[name], parents[name] = law, given
    try:
        order = [name for name in TopologicalSorter(parents).static_order() if name in factors]
    except CycleError as error:
        raise InputError(
            f"the claim's factors depend on each other in a circle ({' → '.join(error.args[1])}), "
            "so they are not a joint density; for full conditionals use check_conditional"
        ) from None
    laws = [factors[name] for name in order if name == factors[name].names[0]]

    def sampler(count: int, rng: np.random.Generator, _: Point) -> Point:
        point: Point = {}
        for law in laws:
            draws = law.sampler(count, rng, point) if law.sampler else {}
            point |= {n: x.astype(int) if n in density.discrete else x for n, x in draws.items()}
        return point

    def logpdf(point: Point) -> Floats:
        return np.sum([law.logpdf(point) for law in laws], axis=0)

    marginals = {name: marginal for law in laws for name, marginal in law.marginals.items()}
    return Law(tuple(factors), claim, logpdf, sampler, marginals)
