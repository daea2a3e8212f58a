"""A factor of q as independent blocks, each laid over some columns of a flattened point."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.family import Family
from bayescheck.analytic.from_scipy import as_marginal
from bayescheck.inputs.arrays import Floats, counts, finite, positive, probabilities
from bayescheck.inputs.errors import InputError
from bayescheck.validation import points
from bayescheck.validation.claims.parameters import Parametric, parametric
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.distribution import Symbolic, is_symbolic
from bayescheck.validation.variational import blocks, rules, tables
from bayescheck.validation.variational.blocks import QBlock, Rng
from bayescheck.validation.variational.families import FAMILIES

type Columns = NDArray[np.intp]  # indices into a flattened point
type Place = tuple[str, tuple[int, ...], Columns]  # a variable, an index into it, and its columns


@dataclass(frozen=True, eq=False)
class QPiece:
    """The law of some elements or rows."""

    block: QBlock
    places: Sequence[Place]

    @cached_property
    def columns(self) -> Columns:
        return np.concatenate([np.ravel(columns) for *_, columns in self.places])

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """By labels such as "mu[2]"."""
        return {points.label(name, index): np.shape(at) for name, index, at in self.places}

    def __str__(self) -> str:
        return ", ".join(self.shapes)


@dataclass(frozen=True, eq=False)
class QFactor:
    """The law of the variables `names`, or of some of their rows. `rng` makes its rules."""

    names: tuple[str, ...]
    pieces: Sequence[QPiece]
    rng: Rng

    @property
    def blocks(self) -> list[QBlock]:
        return [piece.block for piece in self.pieces]

    @cached_property
    def columns(self) -> Columns:
        return np.concatenate([piece.columns for piece in self.pieces])

    @property
    def is_point_mass(self) -> bool:
        return all(isinstance(block, blocks.Atom) for block in self.blocks)

    @cached_property
    def schemes(self) -> list[rules.Scheme]:
        return rules.schemes(self.blocks, self.rng)

    @cached_property
    def entropy(self) -> float:
        return sum(block.entropy(self.rng) for block in self.blocks)

    @cached_property
    def typical(self) -> Floats:
        """A few values at which a model can be evaluated, however extreme the factor is."""
        nodes = (block.signed(self.rng, wide=False).x for block in self.blocks)
        return np.hstack([x[self.rng.integers(len(x), size=8)] for x in nodes])

    @cached_property
    def states(self) -> Floats:
        """Of a discrete factor, values from one extreme to the other; of any other, none."""
        values = [b.x[b.masses > 0] for b in self.blocks if type(b) is tables.MassTable]
        if len(values) < len(self.blocks):
            return np.empty((0, len(self.columns)))
        ranks = rules.leaning([*map(len, values)], 24, self.rng)
        return np.transpose([x[rank] for x, rank in zip(values, ranks.T, strict=True)])

    @property
    def dimension(self) -> int:
        return sum(block.dimension for block in self.blocks)

    def from_normal(self, z: Floats) -> Floats:
        parts = np.split(z, np.cumsum([block.dimension for block in self.blocks]), axis=1)
        return np.hstack([b.from_normal(part) for b, part in zip(self.blocks, parts, strict=False)])

    def without(self, row: int) -> Self:
        """The factor of all the other rows."""
        return replace(self, pieces=[p for p in self.pieces if p.places[0][1][:1] != (row,)])

    def __str__(self) -> str:
        return ", ".join(self.names)


def places_of(density: Density, names: Sequence[str]) -> list[Place]:
    owners, shapes = points.owners(density.shapes), density.shapes
    return [(name, (), np.flatnonzero(owners == name).reshape(shapes[name])) for name in names]


def row_of(places: Sequence[Place], index: tuple[int, ...]) -> list[Place]:
    return [(name, at + index, columns[index]) for name, at, columns in places]


def is_numbers(law: Any) -> bool:
    """Whether it stands for a point mass."""
    if isinstance(law, Mapping | list | tuple):
        return all(map(is_numbers, law.values() if isinstance(law, Mapping) else law))
    return isinstance(law, int | float | np.number | np.ndarray) and np.asarray(law).dtype != object


def read_pieces(density: Density, places: Sequence[Place], law: Any) -> list[QPiece]:
    """Errors speak of the distribution as "it"."""
    if is_numbers(law):
        return [QPiece(_atom(density, places, law), places)]
    if isinstance(law, list | tuple | np.ndarray):
        if any(columns.shape[:1] != (len(law),) for *_, columns in places):
            raise _misshapen(f"lists {len(law)} distributions, one for each row", places)
        rows = (read_pieces(density, row_of(places, (i,)), row) for i, row in enumerate(law))
        return [piece for row in rows for piece in row]
    written = parametric(law, density)
    if written and written.family in FAMILIES:
        _require_kind(density, places, discrete=False)
        return [*_of_family(written, places)]
    return _of_elements(density, places, law, written)


def _atom(density: Density, places: Sequence[Place], law: Any) -> QBlock:
    if isinstance(law, Mapping):
        if law.keys() != {name for name, *_ in places}:
            raise _misshapen(f"has values for {', '.join(map(str, law))}", places)
        law = [law[name] for name, *_ in places]
    elif len(places) == 1:
        law = [law]
    if np.isscalar(law) or len(law) != len(places):
        raise _misshapen("must hold one value for each variable", places)
    values = []
    for (name, _, columns), value in zip(places, law, strict=True):
        values.append((counts if name in density.discrete else finite)(value, name))
        if np.squeeze(values[-1]).shape != np.squeeze(columns).shape:
            raise _misshapen(f"has shape {values[-1].shape}", places)
    return blocks.Atom(np.concatenate([*map(np.ravel, values)]))


def _of_elements(
    density: Density, places: Sequence[Place], law: Any, written: Parametric | None
) -> list[QPiece]:
    marginal: Any = as_marginal(law.distribution if isinstance(law, Family) else law)
    if written and written.family == "Categorical" and is_symbolic(law):
        marginal = laws.Categorical(np.log(probabilities(written.parameters["p"], "its p")))
    elif is_symbolic(law):
        marginal = Symbolic(law, density.model).marginal()
    if marginal is None or len(places) > 1:
        raise InputError(
            f"it is a {written.family if written and written.family else type(law).__name__}, but "
            "must be numbers, a univariate distribution of one variable, a Gaussian, Dirichlet, "
            "Wishart or normal-Wishart, or a list with one of those for each row"
        )
    _require_kind(density, places, marginal.discrete)
    ((name, _, columns),), probe = places, marginal.cdf(0.5)
    if np.squeeze(probe).shape != np.squeeze(columns).shape:
        raise _misshapen(f"has shape {np.shape(probe)}", places)
    if np.isnan(probe).any():
        raise InputError("it has parameters that are out of range or NaN")
    if marginal.discrete:
        first = places_of(density, [name])[0][2].min()
        bounds = density.bounds(name)[:, np.ravel(columns) - first]
        found = tables.tables(marginal, np.shape(probe), bounds)
    else:
        found = tables.grids(marginal, np.shape(probe))
    indices = np.ndindex(columns.shape)
    return [QPiece(table, row_of(places, i)) for table, i in zip(found, indices, strict=True)]


def _of_family(written: Parametric, places: Sequence[Place]) -> Iterator[QPiece]:
    """Parameters may have leading axes, for independent elements or rows."""
    make, axes = FAMILIES[written.family]
    values = written.parameters
    if written.family == "Gamma" and "scale" in values:
        values = {"shape": values["shape"], "rate": 1 / positive(values["scale"], "its scale")}
    for (name, x), own in zip(values.items(), axes, strict=True):
        (finite if name == "mu" or own == 2 else positive)(x, f"its {name}")
    pairs = [(np.asarray(x), own) for x, own in zip(values.values(), axes, strict=True)]
    leading = np.broadcast_shapes(*(x.shape[: max(x.ndim - own, 0)] for x, own in pairs))
    is_batch = np.prod(leading) > 1
    if is_batch and any(columns.shape[: len(leading)] != leading for *_, columns in places):
        raise _misshapen(f"has parameters of shape {leading}", places)
    arrays = [np.broadcast_to(x, leading + x.shape[max(x.ndim - own, 0) :]) for x, own in pairs]
    for index in np.ndindex(leading):
        try:
            block, widths = make(*(x[index] for x in arrays))
        except np.linalg.LinAlgError:
            raise InputError("its matrix is not positive definite") from None
        row = row_of(places, index) if is_batch else places
        *means, last = (np.size(columns) for *_, columns in row)
        if widths != ([sum(means), last] if len(widths) > 1 else [sum(means) + last]):
            said = " and ".join(map(str, widths))
            raise _misshapen(f"is a {written.family} of size {said}", row)
        yield QPiece(block, row)


def _require_kind(density: Density, places: Sequence[Place], discrete: bool) -> None:
    for name, *_ in places:
        if discrete != (name in density.discrete):
            said, actual = ("discrete", "continuous") if discrete else ("continuous", "discrete")
            raise InputError(f"it is {said}, but {name} is {actual}")


def _misshapen(problem: str, places: Sequence[Place]) -> InputError:
    shapes = (f"{points.label(name, i)} has shape {np.shape(at)}" for name, i, at in places)
    return InputError(f"it {problem}, but {' and '.join(shapes)}")
