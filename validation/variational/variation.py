"""Other values of a factor, in the form that the user wrote, so that their code can read them.

Shapes only grow, since a smaller one may have no mean.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.claims.parameters import Parametric, parametric
from bayescheck.validation.model.density import Density
from bayescheck.validation.variational.blocks import Rng
from bayescheck.validation.variational.factors import Place, is_numbers, row_of

_LENGTHS = np.geomspace(1e-9, 1e9, 55)


def varied(density: Density, places: Sequence[Place], law: Any, centre: Floats, rng: Rng) -> Any:
    """Like `law`, with its location or its point mass taken from the flat point `centre`."""
    if is_numbers(law):
        values = {name: centre[at].astype(density.dtypes[name])[()] for name, _, at in places}
        if isinstance(law, Mapping):
            return values
        return tuple(values.values()) if len(places) > 1 else values.popitem()[1]
    if isinstance(law, list | tuple | np.ndarray):
        return [varied(density, row_of(places, (i,)), x, centre, rng) for i, x in enumerate(law)]
    if (written := parametric(law, density)) is None:
        return law
    location = np.concatenate([np.ravel(centre[columns]) for *_, columns in places])
    moved = {
        name: np.asarray(_moved(written.family, name, value, location, rng))[()]
        for name, value in written.parameters.items()
    }
    return written.remake(*(moved if written.family else _on_support(law, written, moved)).values())


def _moved(family: str, name: str, value: Floats, location: Floats, rng: Rng) -> Floats:
    shape = np.shape(value)
    if name == "loc" or (name == "mu" and family):
        return np.resize(location, shape)
    if name == "covariance" or (name == "scale" and family.endswith("Wishart")):
        root, size = np.linalg.cholesky(np.atleast_2d(value)), np.atleast_2d(value).shape[-1]
        twist = np.tril(rng.normal(0, 0.5 / np.sqrt(size), root.shape), -1)
        root = root @ (twist + np.eye(size) * rng.lognormal(0, 0.3, root.shape))
        return (root @ root.mT).reshape(shape)
    if name == "p" and family:
        return 0.4 * value + 0.6 * softmax(rng.normal(0, 1.5, shape), axis=-1)
    if name in ("chance", "p"):
        return 0.4 * value + 0.6 * rng.uniform(0.05, 0.95, shape)
    if name in ("shape", "df", "alpha", "beta"):
        return value * rng.uniform(1, 1.8, shape) + rng.uniform(0.2, 1.5, shape)
    return value * rng.lognormal(0, 0.5, shape)


def _on_support(law: Any, written: Parametric, moved: dict[str, Floats]) -> dict[str, Floats]:
    """Those of the changes to one of SciPy's families that leave its support as it was."""
    kept = written.parameters
    for name, value in moved.items():
        support = written.remake(*(kept | {name: value}).values()).support()
        if all(np.all(new == old) for new, old in zip(support, law.support(), strict=True)):
            kept = kept | {name: value}
    return kept


def shaken(density: Density, x: Floats, names: Sequence[str], rng: Rng) -> Floats:
    """The flat point `x`, with each of these variables moved about as far as the model allows."""
    z, state = density.unconstrain(points.unflatten(x[None], density.shapes))
    x, owners = x.copy(), points.owners(density.shapes)
    for name in names:
        direction = rng.standard_normal(z.shape) * np.isin(density.coordinates, name)
        steps = np.outer([0, *_LENGTHS, *-_LENGTHS], direction)
        logp = density.logp_at(z + steps, state, jacobian=False)
        changes = abs(logp[1:].reshape(2, -1) - logp[0]).max(axis=0)
        near = np.cumprod(changes < 3 * density.sizes[name])
        moved = points.flatten(density.constrain(z + steps[[near.sum()]], state), density.shapes)[0]
        x = np.where((owners == name) & np.isfinite(moved), moved, x)
    return x
