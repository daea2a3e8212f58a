"""The first look at each line: panels where its mass is expected, and scouts out to its ends."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.quadrature.adaptive import Demand, Lines, refine
from bayescheck.validation.quadrature.panels import (
    DEGREE,
    GAPS,
    NODES,
    Panels,
    ceilings,
    floors,
    log_sum,
    log_sum_by,
)
from bayescheck.validation.quadrature.subdivision import ROUGHLY, Integrand, Open
from bayescheck.validation.quadrature.tails import SIDES


def scout_and_refine(
    f: Integrand, breaks: Floats, ends: Floats, rungs: int, demand: Demand
) -> tuple[Lines, Any]:
    """Integrate each line between `ends`, and say on which sides its mass may go on past them.

    The panels between `breaks` are evaluated with a ladder of scouts from there to each end.
    """
    count = len(breaks)
    line, k = np.nonzero(breaks[:, 1:] > breaks[:, :-1])
    core = Panels(line, breaks[line, k], breaks[line, k + 1], np.zeros(len(line)))
    edge = breaks[:, [0, -1], None]
    reach = np.maximum((edge[:, 1:] - edge[:, :1]) / 2, np.spacing(abs(edge)))
    span = np.log1p(abs(ends[:, None] - edge) / reach)
    # Distances from the middle, in logs: the first rung doubles it and the last is at the end.
    logs = span * np.minimum(np.log(2) / span, 1 / rungs) ** np.linspace(1, 0, rungs)
    logs = np.concatenate([0 * span, logs], axis=2)
    ladder = edge + SIDES[:, None] * reach * np.expm1(logs)
    ladder[..., -1] = ends

    nodes = core.at(NODES)
    owners = np.concatenate([np.repeat(line, DEGREE + 1), np.repeat(range(count), 2 * rungs)])
    aims = np.where(np.arange(len(owners)) < nodes.size, demand.tolerance[owners], ROUGHLY)
    values, errors = f(owners, np.concatenate([nodes.ravel(), ladder[..., 1:].ravel()]), aims)
    first = values[: nodes.size], errors[: nodes.size]
    inside, scouts = first[0].reshape(nodes.shape), values[nodes.size :].reshape(count, 2, rungs)

    # Each ladder continues the two outermost nodes on its side.
    outermost = np.searchsorted(line, np.arange(count)[:, None] + [-0.5, 0.5]) - [0, 1]
    pair: Any = (
        np.clip(outermost, 0, max(len(line) - 1, 0))[..., None],
        [[1, 0], [DEGREE - 1, DEGREE]],
    )
    heights = np.concatenate([inside[pair] if len(line) else scouts[..., [0, 0]], scouts], axis=2)
    gaps = abs(np.diff(ladder, prepend=nodes[pair][..., :1] if len(line) else edge))
    steps = np.concatenate([gaps[..., :1] / reach, np.diff(logs)], axis=2)
    bounds = ceilings(heights.reshape(2 * count, -1), steps.reshape(2 * count, -1))
    bounds = np.fmax(bounds.reshape(gaps.shape) + np.log(gaps), -np.inf)[..., 1:]
    if demand.emphasis:
        bounds += demand.emphasis(ladder[..., 1:])

    least = log_sum_by(line, log_sum(floors(inside, GAPS) + np.log(np.diff(nodes))), count)
    negligible = (demand.allowance(least) - demand.depth)[:, None, None]
    needed = np.cumsum((bounds > negligible)[..., ::-1], axis=2)[..., ::-1] > 0
    skipped = log_sum(np.where(needed, -np.inf, bounds).reshape(count, -1))

    line, side = np.nonzero(needed[..., 0])
    last = line, side, needed.sum(axis=2)[line, side]
    lower, upper = np.sort([edge[line, side, 0], ladder[last]], axis=0)
    excess = (log_sum(bounds) - negligible[..., 0])[line, side] - demand.depth
    wings = Open(line, lower, upper, SIDES[side] * logs[last], excess)
    lines = refine(f, core, first, wings, demand)
    # The slowest tail worth the name, exp(-w / 1e6), holds this much past the end.
    past = scouts[..., -1] + np.log(reach[..., 0]) + span[..., 0] + 14
    trifle = lines.log_mass - 1e-9 * abs(lines.log_mass) + np.log(demand.tolerance) - demand.depth
    open_ended = past > trifle[:, None]
    return replace(lines, log_error=np.logaddexp(lines.log_error, skipped)), open_ended
