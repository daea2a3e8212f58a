"""The trapezoid rule on a lattice, which converges geometrically on one smooth peak.

The lattice is even in asinh of the sds from the mode, and spreads from there for as long as it
finds mass. So it takes a hundredth of the points of nested quadrature. It is laid several times,
shifted and with each coordinate first, and the differences are its error. A kink, a wall or a
moment that diverges keeps it from settling, and it then gives way to the other methods.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from bayescheck.analytic.optimize import Maximum, newton
from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.search import Mode
from bayescheck.validation.quadrature.integrated import Integrated
from bayescheck.validation.quadrature.nodes import Nodes, moments
from bayescheck.validation.quadrature.sliced import Sliced, Slices


@dataclass(frozen=True)
class Fineness:
    target: float  # the error to reach
    step: float  # the first, in sds
    depth: float  # the nats to follow the mass down
    usual_points: int


# By dimensions
FINENESS = {
    2: Fineness(3e-7, 0.45, 26, 2000),
    3: Fineness(5e-5, 0.8, 18, 6000),
    4: Fineness(2e-4, 0.95, 17, 40_000),
}
# In three dimensions, as good as nested quadrature. Skewed quantiles may need the second.
FINEST = Fineness(5e-6, 0.5, 24, 30_000), Fineness(5e-6, 0.35, 24, 90_000)
_STRETCH, _FARTHEST = 4.0, 18.0  # the lattice is even out to the first, and gives up at 180 sds
_FINER = 0.72
_NEAR = 10  # times the target: an error that will do, if a finer lattice is too dear
_RIM = 2.0  # nats to each side of the cut, whose mass stands for what lies beyond it
_NESTED = 1e-6  # the least error that a nested integral leaves in a log density
_SAFETY = 3  # over the differences between lattices
_INDEPENDENCE_STEPS = 6


@dataclass(frozen=True)
class Lattice:
    """The places `t = step × (index + shift)`, of which the first moves one coordinate alone."""

    centre: Floats
    root: Floats
    step: float
    shift: Floats
    depth: float

    def z(self, index: Floats) -> Floats:
        return self.centre + _STRETCH * np.sinh(self._t(index) / _STRETCH) @ self.root.T

    def nearest(self, z: Floats) -> NDArray[np.int_]:
        t = _STRETCH * np.arcsinh(np.linalg.solve(self.root, (z - self.centre).T).T / _STRETCH)
        return np.rint(t / self.step - self.shift).astype(int)

    def log_volume(self, index: Floats) -> Floats:
        cells = np.log(self.step * np.cosh(self._t(index) / _STRETCH)).sum(axis=1)
        return np.asarray(cells + np.linalg.slogdet(self.root).logabsdet)

    def _t(self, index: Floats) -> Floats:
        return self.step * (index + self.shift)


@dataclass(frozen=True)
class LatticeRule:
    """The points of a lattice that hold mass, and those on the `rim` of them."""

    lattice: Lattice
    index: Floats
    logw: Floats
    rim: NDArray[np.bool_]
    evaluations: int


def _spread(
    density: LogDensity, mode: Mode, lattice: Lattice, most: float, earlier: LatticeRule | None
) -> LatticeRule | None:
    """Grow outwards while a point adds to the mass or a variance; None if that does not end.

    It starts from wherever an `earlier` rule found mass, which saves many small batches.
    """
    d = density.dimension
    around = density.constrain(mode.at(np.vstack([np.zeros(d), np.eye(d)])))
    centre, *beside = points.flatten(around, density.shapes)
    scale = np.linalg.norm(beside - centre, axis=0) + 1e-13 * abs(centre) + 1e-300
    reach = int(4 / lattice.step)
    front = np.array([*product(range(-reach, reach + 1), repeat=d)])
    front = front[np.linalg.norm(front, axis=1) <= reach]
    moves, place = np.vstack([np.eye(d), -np.eye(d)]).astype(int), 4096 ** np.arange(d)
    if earlier:
        known = lattice.nearest(earlier.lattice.z(earlier.index[~earlier.rim]))
        front = np.vstack([front, known[abs(known).max(axis=1) * lattice.step <= _FARTHEST]])
        front = front[np.unique(front @ place, return_index=True)[1]]
    index, logw, log_shares = front[:0], np.empty(0), np.empty(0)
    while len(front):
        if len(index) + len(front) > most or abs(front).max() * lattice.step > _FARTHEST:
            return None
        z = lattice.z(front)
        if (logp := density.logp_at(z)).max() > mode.logp + 1:  # another mode, or cancellation
            return None
        new = logp + lattice.log_volume(front)
        scores = (points.flatten(density.constrain(z), density.shapes) - centre) / scale
        # Of the mass or, far out, of a variance
        log_share = np.fmax(new + np.log1p(np.max(scores**2, axis=1) / 36), -np.inf)
        index, logw = np.vstack([index, front]), np.append(logw, new)
        log_shares = np.append(log_shares, log_share)
        near = (front[log_share > logw.max() - lattice.depth, None] + moves).reshape(-1, d)
        keys, first = np.unique(near @ place, return_index=True)
        front = near[first[~np.isin(keys, index @ place)]]
    if not np.isfinite(logw.max()):
        return None
    log_shares -= logw.max() - lattice.depth
    rows = log_shares > -_RIM
    return LatticeRule(lattice, index[rows], logw[rows], log_shares[rows] < _RIM, len(index))


class Trapezoid(Integrated):
    exact, method = True, "quadrature"
    nested: Callable[[], Integrated] | None = None

    def __init__(self, density: LogDensity, rules: list[LatticeRule], evaluations: int) -> None:
        self.density, self._rules, self.evaluations = density, rules, evaluations
        z = np.vstack([rule.lattice.z(rule.index) for rule in rules])
        own = np.concatenate([softmax(rule.logw) for rule in rules])
        which = np.repeat(range(len(rules)), [len(rule.logw) for rule in rules])
        weights, rim = own * (which == 0), np.concatenate([rule.rim for rule in rules])
        differences = [_SAFETY * (own * (which == k) - weights) for k in range(1, len(rules))]
        contrasts = np.vstack([*differences, weights * rim])
        self._nodes = Nodes(z, z[:, :0], weights, contrasts)
        self._point = density.constrain(z)

        masses = [logsumexp(rule.logw) for rule in rules]
        self.log_evidence = float(masses[0])
        found = moments(self._nodes, points.flatten(self._point, density.shapes))
        typical = z[np.searchsorted(np.cumsum(weights), (np.arange(16) + 0.5) / 16)]
        rounding = float(np.median(density.rounding_at(typical)))
        errors = [_SAFETY * np.ptp(masses) + weights @ rim, *found.error]
        self.rounding = rounding
        self.error = float(np.max(errors)) + rounding if np.isfinite(found.sd).all() else np.inf

    def stand_for(self, nested: Callable[[], Integrated]) -> None:
        """Its marginals then call on that integral, and its error covers their quantiles too."""
        self.nested = nested
        self.error = max(self.error, _NESTED, *(m.quantile_error for m in self.marginals.values()))

    @cached_property
    @quiet()
    def marginals(self) -> Mapping[str, Sliced]:
        """Of the variables whose every element follows one coordinate, unlike a simplex's."""
        density, slices = self.density, dict[int, Slices]()
        for rule in self._rules[: density.dimension]:
            slices |= self._slices(rule)
        found, owners = {}, points.owners(density.shapes)
        for name, values in self._point.items():
            own = [slices.get(element) for element in np.flatnonzero(owners == name).tolist()]
            if all(own):
                found[name] = Sliced(name, self._nodes, values, [*filter(None, own)], self.nested)
        return found

    def _slices(self, rule: LatticeRule) -> dict[int, Slices]:
        """By each element that is constant on the slices of this lattice, and no others."""

        def elements(index: Floats) -> Floats:
            point = self.density.constrain(rule.lattice.z(index))
            return points.flatten(point, self.density.shapes)

        levels, which = np.unique(rule.index[:, 0], return_inverse=True)
        masses = np.bincount(which, softmax(rule.logw))
        kept = np.flatnonzero(masses > 1e-3 * np.exp(-rule.lattice.depth))
        fine = np.linspace(levels[kept[0]], levels[kept[-1]], 32 * len(kept))
        line = np.outer(fine, np.eye(self.density.dimension)[0])
        on = elements(line)
        off = elements(line + np.append(0, np.full(self.density.dimension - 1, 1.3)))
        monotone = abs(np.sign(np.diff(on, axis=0)).mean(axis=0)) == 1
        follows = np.flatnonzero(monotone & (on == off).all(axis=0)).tolist()
        return {k: Slices(levels[kept], np.log(masses[kept]), fine, on[:, k]) for k in follows}

    def only_maximum(self) -> Maximum | None:
        """That of the density on the variables' own scale, if it is smooth and has no rival."""
        lattice, index = self._rules[0].lattice, self._rules[0].index
        logp, z = partial(self.density.logp_at, jacobian=False), lattice.z(index)
        logps = logp(z)
        top = newton(logp, z[logps.argmax()], lattice.root, max(self.rounding, 1e-15))
        if top is None:
            return None
        maximum = Maximum(top, np.empty(0), logp(top[None])[0], lattice.root, True)
        far = np.linalg.norm(maximum.offsets(z), axis=1) > 3
        return maximum if (logps[far] < maximum.logp - 0.5).all() else None

    def nodes(self, most: float = np.inf) -> Nodes:
        return self._nodes

    @quiet()
    def draws(self, count: int, rng: np.random.Generator) -> Point:
        """Independence Metropolis, whose proposal is a cell by its weight and a place within it."""
        rule = self._rules[0]
        rows = rng.choice(len(rule.logw), (_INDEPENDENCE_STEPS, count), p=softmax(rule.logw))
        drawn, current = np.zeros((count, self.density.dimension)), np.full(count, -np.inf)
        for cells in rows:
            index = rule.index[cells] + rng.uniform(-0.5, 0.5, drawn.shape)
            z = rule.lattice.z(index)
            ratio = self.density.logp_at(z) + rule.lattice.log_volume(index) - rule.logw[cells]
            moves = ~(ratio - current < -rng.exponential(size=count))
            drawn[moves], current[moves] = z[moves], ratio[moves]
        return self.density.constrain(drawn)


@quiet()
def by_trapezoid(
    density: LogDensity,
    mode: Mode,
    rng: np.random.Generator,
    fineness: Fineness,
    most: float = np.inf,
) -> Trapezoid | None:
    """None unless it comes near its target within `most` evaluations."""
    d, spent, last = density.dimension, 0, np.inf
    step, count, most = fineness.step, max(d, 3), min(most, 12 * fineness.usual_points)
    rule: LatticeRule | None = None
    while True:
        rules: list[LatticeRule] = []
        for k in range(count):
            order = np.roll(np.arange(d), -k)
            root = np.linalg.qr(mode.axes[order].T, mode="r").T[np.argsort(order)]
            lattice = Lattice(mode.centre, root, step, rng.uniform(-0.5, 0.5, d), fineness.depth)
            if not (rule := _spread(density, mode, lattice, (most - spent) / (count - k), rule)):
                return None
            rules, spent = [*rules, rule], spent + rule.evaluations
        found = Trapezoid(density, rules, spent)
        if found.error <= max(fineness.target, 10 * found.rounding):
            return found
        if not found.error < last / 3:  # which is no geometric convergence
            return None
        if spent + sum(rule.evaluations for rule in rules) / _FINER**d > most:
            return found if last < np.inf and found.error < _NEAR * fineness.target else None
        step, last = step * _FINER, found.error
