"""Holding our compiled log density to PyMC's own, since every witness rests on it."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from pymc.pytensorf import rewrite_pregrad

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NotConverged
from bayescheck.validation import points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.model.graphs import Graphs, unevaluable
from bayescheck.validation.model.program import BAD_POINT
from bayescheck.validation.model.structure import Graph
from bayescheck.validation.model.template import AS_WRITTEN, compile_graph
from bayescheck.validation.results.wording import apart

_COMPARED = 3
# Distances from the start, in unconstrained units. The far ones serve if the near have no density.
_DISTANCES = np.geomspace(0.2, 20, 12)
_RELATIVE_TOLERANCE = 1e-10
# Room over the first-order rounding bound, which covers neither PyMC's transforms nor its sums.
_SAFETY = 1000


def require_pymcs_density(density: LogDensity, graphs: Graphs) -> None:
    """Raise `NotConverged` if the two differ by more than rounding at any of a few points."""
    rng = np.random.default_rng(0)
    z, state = density.unconstrain(density.start)
    z = np.nan_to_num(z) + _DISTANCES[:, None] * rng.uniform(-1, 1, (len(_DISTANCES), z.shape[1]))
    if density.discrete:
        state = np.vstack([state, density.unconstrain(density.prior_points(len(z) - 1, rng))[1]])
    candidates = density.constrain(z, state)
    try:
        inputs, outputs = graphs.by_pymc()
        finite = dict(islice(_finite_values(density, (inputs, outputs), candidates), _COMPARED))
    except Exception as error:
        raise unevaluable(graphs.model, error) from error
    if not finite:
        return
    point, theirs = points.take(candidates, [*finite]), np.array([*finite.values()])
    ours = np.array([density.logp(point), density.logp_at(z, state, jacobian=False)[[*finite]]])
    tolerance = _RELATIVE_TOLERANCE * (1 + abs(theirs))
    if np.all(abs(ours - theirs) <= tolerance):
        return
    # Only now is it worth the time to stabilise PyMC's graph, as PyMC does, and bound the rounding.
    tolerance += _SAFETY * density.rounding(point)
    for row, stable in _finite_values(density, (inputs, rewrite_pregrad(outputs)), point):
        for value in ours[:, row]:
            if not np.min(abs(value - np.array([stable, theirs[row]]))) <= tolerance[row]:
                said, implied = apart(value, stable)
                raise NotConverged(
                    f"our compiled log density is {said} at "
                    f"{points.describe(points.take(point, row))}, but PyMC's own is {implied}. "
                    "No verdict can rest on it: please report this model as a fault of bayescheck"
                )


def _finite_values(density: LogDensity, graph: Graph, point: Point) -> Iterator[tuple[int, Floats]]:
    logp: Any = compile_graph(*graph, AS_WRITTEN)
    for row in range(points.count(point)):
        values = [*(np.asarray(x[row]) for x in point.values()), *density.data.values()]
        try:
            (value,) = logp(*values)
        except BAD_POINT:
            continue
        if np.isfinite(value):
            yield row, value
