"""How far an element lies from the centre of its full conditional, in that conditional's sds.

The offset is −f′/√|f″|, where f is the log density along the element. For a Gaussian conditional it
is standard normal however vague the prior, so it shows errors that the prior's spread would hide.
For any other it is still a fixed function of the state and the data, which is all the test needs.
A positive variable is taken on the log scale, where its conditional is nearer to a Gaussian.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.model.density import Density

type Indices = NDArray[np.intp]

_SIDES = np.array([-1, 1])[:, None, None]
_STEP = 1e-3  # relative, so that it never crosses zero
_FLAT = 1e-11  # a second difference below this is rounding
_DEEPEST = 30.0  # nats; stands in for a count that is impossible


def has_offsets(density: Density, name: str) -> bool:
    """Not if its elements cannot move alone, or if it has an atom."""
    is_free = name in density.simplices or not density.is_tied(name)
    return is_free and name not in density.point_masses


def log_joint(density: Density, rows: Point) -> Floats:
    return np.sum([*density.terms_with_data(rows).values()], axis=0)


def offsets(
    density: Density, rows: Point, logp: Floats, name: str, elements: Indices, on_log_scale: bool
) -> tuple[Floats, Floats]:
    """For each row and element: Φ(offset), and the conditional's variance. Either may be NaN."""
    values = rows[name].reshape(len(logp), -1)[:, elements].T
    if name in density.discrete:
        moved = values + _SIDES
        lower, upper = density.bounds(name)[:, elements, None]
        allowed = (lower <= moved) & (moved <= upper)  # a label out of range is slow to evaluate
        there = _log_joint_at(density, rows, name, elements, np.where(allowed, moved, values))
        down, up = np.fmax(np.where(allowed, there - logp, -np.inf), -_DEEPEST)
        if density.holds_labels(name):  # its mid-rank between its two neighbours
            below, here, above = special.softmax([down, np.zeros_like(up), up], axis=0)
            return (below + here / 2).T, (below + above - (below - above) ** 2).T
        step = np.ones_like(up)
    else:
        step = _STEP * abs(values)
        moved = values * np.exp(_STEP * _SIDES) if on_log_scale else values + step * _SIDES
        log_jacobian = _STEP * _SIDES * on_log_scale
        down, up = _log_joint_at(density, rows, name, elements, moved) + log_jacobian - logp
    bend = np.sqrt(abs(down + up) + _FLAT)
    return special.ndtr((down - up) / 2 / bend).T, ((step / bend) ** 2).T


def _log_joint_at(
    density: Density, rows: Point, name: str, elements: Indices, moved: Floats
) -> Floats:
    """`moved` has new values by side, element and row. Each is put in alone."""
    many = points.take(rows, np.tile(np.arange(moved.shape[-1]), 2 * len(elements)))
    flat = many[name].reshape(*moved.shape, -1)
    for place, element in enumerate(elements):
        flat[:, place, :, element] = moved[:, place]
    many[name] = flat.reshape(many[name].shape)
    if name in density.simplices:
        many[name] /= many[name].sum(axis=-1, keepdims=True)
    return log_joint(density, many).reshape(moved.shape)
