"""The numbers that a comparison of priors shows, and how far each prior moves them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from bayescheck.analytic.posterior import Marginal, Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError, NoUniqueMode
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.elements import Elements
from bayescheck.validation.quadrature.averaged import Averaged
from bayescheck.validation.reference.integral import Integral
from bayescheck.validation.reference.routes import is_small

_MOST_COMPARED = 8  # numbers of a large model, unless the user names them
# Cells for a distance. An average over nodes is dear, and may have noise that small cells add up.
_CELLS, _AVERAGED_CELLS = 1000, 20

type Chosen = dict[str, dict[str, int]]  # by variable, the column of each element's label
type Side = tuple[Integral, Chosen]


@dataclass(frozen=True)
class MarginalSummary:
    """One number under one prior. `map` is its value at the joint mode, if that is unique.

    `shift` is the change of the mean in the baseline's sds, and `distance` the total variation from
    the baseline's marginal. Both are None if the baseline has no such number.
    """

    map: float | None
    mean: float
    sd: float
    interval: tuple[float, float]
    shift: float | None
    distance: float | None


def choose(densities: Mapping[str, Density], quantities: Sequence[str] | None) -> dict[str, Chosen]:
    """For each prior, those of the `quantities` that its model has."""
    if quantities is None:
        quantities = [name for density in densities.values() for name in _smallest(density)]
    if not (keys := dict.fromkeys([quantities] if isinstance(quantities, str) else quantities)):
        raise InputError("quantities is empty, but must name something to compare")
    models = {prior: Elements(density) for prior, density in densities.items()}
    chosen: dict[str, Chosen] = {prior: {} for prior in models}
    for key in keys:
        errors = []
        for prior, elements in models.items():
            try:
                name, columns = elements.find(key, "quantities")
            except InputError as error:
                errors.append(error)
                continue
            labels = elements.labels(name)
            chosen[prior].setdefault(name, {}).update({labels[i]: i for i in columns.tolist()})
        if len(errors) == len(models):
            raise errors[0]
    return chosen


def _smallest(density: Density) -> list[str]:
    """All of a small model's variables; or a hierarchy's top, in the model's order."""
    if is_small(density, np.inf):
        return [*density.shapes]
    sizes = {name: prod(shape) for name, shape in density.shapes.items()}
    names = sorted(sizes, key=sizes.__getitem__)
    count = np.sum(np.cumsum([sizes[name] for name in names]) <= _MOST_COMPARED)
    return [name for name in sizes if name in names[: max(int(count), 1)]]


@quiet()
def estimates(side: Side, baseline: Side | None, probability: float) -> dict[str, MarginalSummary]:
    """With no `baseline`, this is it."""
    (posterior, chosen), found = side, {}
    (base, base_chosen), modes = baseline or side, _joint_mode(posterior)
    for name, columns in chosen.items():
        law, theirs = posterior[name], base_chosen.get(name, {})
        means, sds, lower, upper = map(np.ravel, (law.mean(), law.sd(), *law.interval(probability)))
        shifts, distances = {}, {}
        if common := [label for label in columns if label in theirs]:
            own, other = ([of[label] for label in common] for of in (columns, theirs))
            centre, unit = np.reshape([base[name].mean(), base[name].sd()], (2, -1))[:, other]
            moved = zip(common, ((means[own] - centre) / unit).tolist(), unit, strict=True)
            shifts = {label: shift for label, shift, sd in moved if 0 < sd < np.inf}
            distances = dict.fromkeys(common, 0.0)
            if baseline:
                apart = _total_variation((law, own), (base[name], other))
                distances = dict(zip(common, apart.tolist(), strict=True))
        for label, i in columns.items():
            mode = float(modes[name].flat[i]) if name in modes else None
            numbers = float(means[i]), float(sds[i]), (float(lower[i]), float(upper[i]))
            found[label] = MarginalSummary(mode, *numbers, shifts.get(label), distances.get(label))
    return found


def _joint_mode(posterior: Integral) -> Point:
    """A hierarchy's lies down its funnel, or depends on how it is written."""
    try:
        return posterior.joint_mode() if posterior.exhaustive else {}
    except NoUniqueMode:
        return {}


def _total_variation(*sides: tuple[Marginal, list[int]]) -> Floats:
    """Half the summed difference in mass, over cells that are small under both laws."""
    cells = _AVERAGED_CELLS if any(isinstance(law, Averaged) for law, _ in sides) else _CELLS
    levels = np.linspace(0, 1, cells + 1).clip(1 / _CELLS, 1 - 1 / _CELLS)
    quantiles = [law.ppf(levels.reshape(-1, *[1] * np.ndim(law.mean()))) for law, _ in sides]
    chosen = (x.reshape(len(x), -1)[:, own] for x, (_, own) in zip(quantiles, sides, strict=True))
    edges, cdfs = np.sort(np.vstack([*chosen]), axis=0), []
    for x, (law, own) in zip(quantiles, sides, strict=True):
        whole = np.concatenate([x, x], dtype=float).reshape(len(edges), -1)
        whole[:, own] = edges
        cdfs.append(law.cdf(whole.reshape(-1, *x.shape[1:])).reshape(whole.shape)[:, own])
    return abs(np.diff(cdfs[0] - cdfs[1], axis=0, prepend=0, append=0)).sum(axis=0) / 2
