"""The log likelihoods of rival hypotheses, with differences that can be trusted or a refusal."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayescheck.analytic.frozen import Frozen
from bayescheck.analytic.special import log_normal
from bayescheck.inputs.arrays import Floats, finite, require
from bayescheck.inputs.errors import InputError

_ACCURACY = 1e-6  # of a log likelihood ratio; relative, for one beyond ±1
_ROUNDING = 2 * np.finfo(float).eps
_UNDERFLOW = -690  # a density near exp(−708) starts to lose digits
_OUT_OF_CONTENTION = 40  # a likelihood ratio of exp(−40) is under the last digit of a probability


def log_likelihoods(laws: Sequence[Frozen], data: ArrayLike) -> tuple[Floats, Floats]:
    """log p(data | h) as a sum: a part with h on its last axis, and a part that all h share."""
    data = np.atleast_1d(finite(data))
    with np.errstate(all="ignore"):
        each = np.stack([law.logpdf(data) for law in laws], axis=-1)
        highest = each.max(axis=-1)
        require(highest > -np.inf, data, "data", "possible under some hypothesis")
        require(highest < np.inf, data, "data", "a point where every density is finite")
        shared, doubtful = np.zeros_like(data), False
        if np.any(each < _UNDERFLOW):
            if shifted := _gaussian_shifts(laws, data):
                each, shared = shifted
            else:
                doubtful = _underflow_matters(laws, data, each)
        totals = each.sum(axis=-2)
        if np.any(totals.max(axis=-1) == -np.inf):
            raise InputError("no one hypothesis allows all of these data")
        doubtful = doubtful | _rounding_matters(each, totals)
    if np.any(doubtful):
        furthest = doubtful[..., None] & (highest == highest.min(axis=-1, keepdims=True))
        require(~furthest, data, "data", "near enough for floating point to compare the hypotheses")
    return totals, shared.sum(axis=-1)


def _gaussian_shifts(laws: Sequence[Frozen], data: Floats) -> tuple[Floats, Floats] | None:
    """For normals with one sd: log ratios to the nearest, whose squares cancel on paper."""
    normals = [normal for law in laws if (normal := law.gaussian())]
    if len(normals) < len(laws) or len({sd for _, sd in normals}) > 1:
        return None
    means, sd = np.array([mean for mean, _ in normals]), normals[0][1]
    x = data[..., None]
    nearest = means[abs(x - means).argmin(axis=-1, keepdims=True)]
    ratios = (means - nearest) / sd * (((x - means) + (x - nearest)) / sd) / 2
    return ratios, log_normal(data, nearest[..., 0], sd)


def _rounding_matters(each: Floats, totals: Floats) -> Any:
    errors, doubtful = _ROUNDING * abs(each).sum(axis=-2), np.zeros(totals.shape[:-1], bool)
    for i, j in combinations(range(totals.shape[-1]), 2):
        gap = abs(totals[..., i] - totals[..., j])
        doubtful = doubtful | (errors[..., i] + errors[..., j] > _ACCURACY * np.maximum(gap, 1))
    return doubtful


def _underflow_matters(laws: Sequence[Frozen], data: Floats, each: Floats) -> Any:
    """Whether a hypothesis whose density underflowed could be among the likeliest."""
    lost = each < _UNDERFLOW
    for h, law in enumerate(laws):
        lost[..., h][lost[..., h]] = _underflows(law, data[lost[..., h]])
    at_most, unknown = np.where(lost, _UNDERFLOW, each).sum(axis=-2), lost.any(axis=-2)
    best_known = np.where(unknown, -np.inf, at_most).max(axis=-1, keepdims=True)
    return (unknown & (at_most > best_known - _OUT_OF_CONTENTION)).any(axis=-1)


def _underflows(law: Frozen, x: Floats) -> Any:
    """Some of SciPy's log densities are the log of the density, and so end inside the support."""
    (lower, upper), median = law.source.support(), law.ppf(0.5)
    further = 2 * x - median
    further = np.where((lower < further) & (further < upper), further, x)
    in_a_tail = (lower < x) & (x < upper) & (np.minimum(law.cdf(x), law.sf(x)) < _ROUNDING)
    return in_a_tail & (law.logpdf(further) == -np.inf)
