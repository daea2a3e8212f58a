"""Where a sampler would go: short Metropolis runs towards the posterior, and prior draws.

These are only places at which to test an identity, so the chains need not have converged.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.validation import costs, points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.search import scattered

_CHAINS, _THINNING = 5, 3
_ROUND, _LEAST_ROUNDS, _MOST_ROUNDS = 10, 3, 16  # of warm-up, in sweeps and in rounds
_SHARES = np.array([1, 1 / 2, 1 / 4, 1 / 16, 0])  # of the accepted moves that are made at once
_MOST_DRAWS = 500  # that are searched for extremes
_PATIENCE = 20  # rounds of repair with no progress
# A prior draw is too extreme for a book's formula if it is this many nats below the posterior, or
# its scales are this many e-folds away.
_DEEPEST, _FARTHEST = 1e5, 12
_PULLS = np.append(0.5 ** np.arange(10), 0)


class Place(NamedTuple):
    """Values of all the variables, as a batch of one."""

    source: str
    point: Point


def near_the_posterior(density: LogDensity, rng: np.random.Generator) -> Iterator[Place]:
    """As many as are wanted, from chains that run side by side."""
    space = _Space(density, rng)
    x = space.starts()
    logp, steps = space.logp(x), np.sign(rng.standard_normal(x.shape))
    for rounds in range(1, _MOST_ROUNDS + 1):
        before = logp
        for _ in range(_ROUND):
            x, logp = space.sweep(x, logp, steps)
        if rounds >= _LEAST_ROUNDS and np.mean(logp - before) < 1 + np.sqrt(x.shape[1]) / 2:
            break  # they have stopped climbing
    while True:
        yield from (Place("near the posterior", point) for point in space.points(x))
        for _ in range(_THINNING):
            x, logp = space.sweep(x, logp, steps)


def extremes(density: LogDensity, rng: np.random.Generator) -> Point:
    """Of many prior draws, those in which each discrete variable comes nearest to its bounds.

    Slips hide there: at the last change point, in the empty model or in an empty cluster.
    """
    count = costs.affordable(costs.PRIOR_EXTREMES, density.size, 1, _MOST_DRAWS)
    draws, rows = density.prior_points(count, rng), list[int]()
    for name in sorted(density.discrete, key=density.sizes.__getitem__):
        totals = draws[name].reshape(count, -1).sum(axis=1)
        bounded = np.isfinite(density.bounds(name)).all(axis=1)
        rows += np.array([totals.argmin(), totals.argmax()])[bounded].tolist()
    return points.take(draws, [*dict.fromkeys(rows)])


def from_the_prior(
    density: LogDensity, prior: Point, typical: Point, rng: np.random.Generator
) -> list[Place]:
    """The `prior` draws that can be made to fit the data's hard constraints.

    One that is extreme, as a vague prior's are, is pulled towards the one `typical` point.
    """
    space = _Space(density, rng)
    anchor, d = space.coordinates(typical), density.dimension
    x = space.coordinates(prior)
    # A variable with no sampler was left at its start, which may be a special value such as 0.
    unmoved = (x == space.coordinates(density.start))[:, :d]
    x[:, :d] += unmoved * rng.standard_normal(unmoved.shape)
    least, usual = space.logp(anchor) - _DEEPEST, density.log_jacobian(*space.split(anchor))
    found: dict[int, Place] = {}
    for pull in _PULLS:
        if not (rows := [row for row in range(len(x)) if row not in found]):
            break
        pulled = np.hstack([anchor[:, :d] + pull * (x[rows, :d] - anchor[:, :d]), x[rows, d:]])
        if pull == 1:
            x[rows] = pulled = space.repaired(pulled)
        mild = abs(density.log_jacobian(*space.split(pulled)) - usual) < _FARTHEST
        mild &= space.logp(pulled) > least
        source = "from the prior" if pull == 1 else "towards the prior"
        for row, point, kept in zip(rows, space.points(pulled), mild, strict=True):
            if kept:
                found[row] = Place(source, point)
    return [found[row] for row in sorted(found)]


class _Space:
    """Rows of unconstrained coordinates, followed by the discrete values."""

    def __init__(self, density: LogDensity, rng: np.random.Generator) -> None:
        self.density, self.rng, self.d = density, rng, density.dimension
        unbounded = np.full((2, self.d), [[-np.inf], [np.inf]])
        self.lower, self.upper = np.hstack([unbounded, density.state_bounds])
        self.discrete = np.arange(len(self.lower)) >= self.d
        labels = [name for name in density.discrete for _ in range(density.sizes[name])]
        self.owners = np.array([*density.coordinates, *labels])

    def split(self, x: Floats) -> tuple[Floats, Floats]:
        return x[:, : self.d], x[:, self.d :]

    def coordinates(self, point: Point) -> Floats:
        return np.nan_to_num(np.hstack(self.density.unconstrain(point)), posinf=30, neginf=-30)

    def points(self, x: Floats) -> list[Point]:
        batch = self.density.constrain(*self.split(x))
        return [points.take(batch, [row]) for row in range(len(x))]

    def logp(self, x: Floats) -> Floats:
        logp = self.density.logp_at(*self.split(x.reshape(-1, x.shape[-1])))
        return np.where(logp < np.inf, logp, -np.inf).reshape(x.shape[:-1])

    def proposed(self, x: Floats, steps: Floats) -> Floats:
        """A move of every coordinate in its step's direction. Labels also jump anywhere."""
        jump, span = steps * abs(self.rng.standard_normal(x.shape)), self.upper - self.lower + 1
        moved = x + np.where(self.discrete, np.sign(jump) * np.ceil(abs(jump)), jump)
        anywhere = self.lower + np.floor(span * self.rng.random(x.shape))
        moved = np.where((span < np.inf) & (self.rng.random(x.shape) < 2 / 3), anywhere, moved)
        return np.where((self.lower <= moved) & (moved <= self.upper), moved, x)

    def starts(self) -> Floats:
        """Around the model's own start, since a vague prior's draws are far from everything."""
        density, rng = self.density, self.rng
        x = np.repeat(self.coordinates(density.start), _CHAINS, axis=0)
        x[:, : self.d] += rng.standard_normal((_CHAINS, self.d)) / 2
        if density.discrete:
            x[:, self.d :] = density.unconstrain(density.prior_points(_CHAINS, rng))[1]
        x = self.repaired(x)
        if not np.isfinite(self.logp(x)).any():
            x = np.hstack(scattered(density, rng, 48))
            x = x[np.argsort(-self.logp(x))[:_CHAINS]]
        if not (allowed := np.isfinite(self.logp(x))).any():
            raise InputError(
                "no values of the variables were found that the model allows: give the variables "
                "an initval that it does, or pass at="
            )
        return np.resize(x[allowed], (_CHAINS, x.shape[1]))

    def sweep(self, x: Floats, logp: Floats, steps: Floats) -> tuple[Floats, Floats]:
        """A Metropolis step for each coordinate alone, all in one batch. It tunes the `steps`.

        Each keeps its direction until it is rejected (Gustafson 1998), and so runs up a slope.
        The accepted ones are made together, or as many of them as do not spoil each other.
        """
        width, chains = x.shape[1], np.arange(len(x))
        each = len(x) * (self.density.size + width)
        columns = self.rng.permutation(width)[: costs.affordable(costs.SWEEP, each, 1, width)]
        alone = columns[:, None] == np.arange(width)
        moved = self.proposed(x, steps)
        gains = self.logp(np.where(alone, moved[:, None], x[:, None])) - logp[:, None]
        accepted = gains > -self.rng.exponential(size=gains.shape)
        steps[:, columns] *= np.where(accepted & (moved != x)[:, columns], 2, -0.5)

        most = np.maximum(1, np.outer(accepted.sum(axis=1), _SHARES))
        made = accepted[:, None] & (accepted.cumsum(axis=1)[:, None] <= most[..., None])
        together = np.where(made @ alone, moved[:, None], x[:, None])
        promised, reached = np.sum(gains[:, None] * made, axis=2, where=made), self.logp(together)
        kept = reached - logp[:, None] >= np.minimum(promised - 1, promised / 2)
        first = kept.argmax(axis=1)
        return together[chains, first], reached[chains, first]

    def repaired(self, x: Floats) -> Floats:
        """Rows with fewer terms of zero density, and if possible none.

        Such a term moves the elements that line up with it, as a label does its latent score.
        """
        x, idle = x.copy(), 0
        if np.isfinite(self.logp(x)).all():
            return x
        while idle < _PATIENCE and _total(broken := self._broken(x)).any():
            idle += 1
            for name in self.density.shapes:
                steps = np.exp(self.rng.uniform(-2, 1, (len(x), 1)))
                steps = steps * np.sign(self.rng.standard_normal(x.shape)) * (1 + abs(x))
                moved, blamed = self.proposed(x, steps), self._blamed(name, broken)
                trial = np.where(blamed if blamed.any() else self.owners == name, moved, x)
                trial = np.where(self._blamed(name, self._broken(trial)), x, trial)
                if (better := _total(self._broken(trial)) < _total(broken)).any():
                    x[better], idle = trial[better], 0
                    broken = self._broken(x)
        return x

    def _broken(self, x: Floats) -> list[Floats]:
        terms = self.density.terms(self.density.constrain(*self.split(x)), summed=False)
        return [1.0 - np.isfinite(term) for term in terms.values()]

    def _blamed(self, name: str, broken: list[Floats]) -> Floats:
        """Nonzero in the columns of `name` whose elements line up with a broken term."""
        shape = (len(broken[0]), *self.density.shapes[name])
        lined_up = (term for term in broken if term.ndim > 1 and term.shape == shape[: term.ndim])
        blamed = np.zeros((shape[0], len(self.owners)))
        if not self.density.is_tied(name):
            elements = sum((term.T for term in lined_up), np.zeros(shape).T).T
            blamed[:, self.owners == name] = elements.reshape(shape[0], -1)
        return blamed


def _total(terms: list[Floats]) -> Floats:
    return np.sum([term.reshape(len(term), -1).sum(axis=1) for term in terms], axis=0)
