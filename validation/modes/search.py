"""Multistart Newton's method, for the modes of a log density.

It runs on the unconstrained scale with the Jacobian, where a proper density has no pole at a
bound. All starts climb together, so each step is one batch of points. The starts are prior
draws, plain and jittered. Each further stage is there for a kind of model, here with its test:

- far starts, for a support far from everything: `test_a_support_far_from_every_constant`
- starts on the model's arrays, for a spike: `test_a_small_mode_of_a_vector`
- starts on the data's range, for a narrow support: `narrow_support_set_by_the_data`
- the diagonal, where several variables must move at once: `test_a_support_that_no_start_lies_in`
- the wary climb, where cancellation raises false modes: `test_rat_tumours_have_infinite_means`
- the climb over states, for a change point: `test_where_climbs_are_dear_states_are_climbed`
- the stop in a funnel: `test_a_climb_down_a_funnel_stops_early_and_is_replaced`
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bayescheck.analytic import curvature
from bayescheck.analytic.optimize import Maximum, compass_search, dips
from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import costs, points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.tolerances import DEEPEST_START, LEAST_DIP

MOST_DIMENSIONS = 2000
_STEP_LENGTHS = np.array([1 / 256, 1 / 32, 1 / 6, 1 / 2, 1, 2, 6, 32, 256])
_MOST_STEPS, _MOST_SWEEPS = 60, 200
_LEAST_GAIN = 1e-5  # in nats, for a climb to go on
_FAR = 20  # in a coordinate that may be a logarithm: digits are being lost by then
_MOST_STATES = 64
BLURRED = 1e-8  # rounding for each element of a model, which numbers a point as far down a funnel


@dataclass(frozen=True)
class Mode(Maximum):
    """A local maximum of `logp_at`. One that stands in for a funnel has typical `draws`."""

    draws: Floats | None = None

    def point(self, density: LogDensity) -> Point:
        """The centre on the variables' own scale, as a batch of one."""
        return density.constrain(self.centre[None], self.state)

    def values(self, density: LogDensity) -> Point:
        """The same, with no leading axis."""
        return points.take(self.point(density), 0)


def objective(density: LogDensity, z: Floats, state: Floats, jacobian: bool = False) -> Floats:
    """What every optimiser climbs: `logp_at`, but -inf on a pole, so that they stop short of it.

    Without the Jacobian a pole may lie on a bound. Coordinates could follow it until no digits were
    left to place the others, so the way ends where the point itself rounds onto the bound.
    """
    logp = density.logp_at(z, state, jacobian)
    allowed = np.isfinite(logp)
    if not jacobian and (far := allowed & (abs(z) > _FAR).any(axis=1)).any():
        allowed[far] = np.isfinite(density.logp(points.take(density.constrain(z, state), far)))
    return np.where(allowed, logp, -np.inf)


def unconstrained(density: LogDensity, point: Point) -> tuple[Floats, Floats]:
    """`z` and `state` to start from. A value that is on a bound moves just inside it."""
    z, state = density.unconstrain(point)
    return np.nan_to_num(z, posinf=30, neginf=-30), state


def scattered(density: LogDensity, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
    """`z` and `state` of the model's start, of prior draws, and of points at all distances."""
    z, state = unconstrained(
        density, points.join([density.start, density.prior_points(count, rng)])
    )
    spread = np.geomspace(0.3, 100, len(z))[:, None] * rng.standard_normal(z.shape)
    far = np.geomspace(1, 1e12, len(z))[:, None] * rng.standard_normal(z.shape)
    named_z, named_state = at_constants(density, density.start, constants(density))
    return np.vstack([z, z + spread, z[0] + far, named_z]), np.vstack([*[state] * 3, named_state])


def constants(density: LogDensity) -> Floats:
    """The model's own few numbers, such as a mixture's means: a narrow mode may sit on one."""
    few = [number.ravel() for number in density.numbers if number.size <= 16]
    return np.unique(np.concatenate([[0.0], *few]))[:64]


def _arrays_like(density: LogDensity, shape: tuple[int, ...]) -> Floats:
    """The model's own arrays, and their rows, that have this shape."""
    alike = (x for x in density.numbers if x.shape[-len(shape) :] == shape)
    rows = [x.reshape(-1, *shape) for x in alike if x.size <= 16 * np.prod(shape)]
    return np.concatenate([np.empty((0, *shape)), *rows])[:32]


def at_constants(density: LogDensity, point: Point, numbers: Floats) -> tuple[Floats, Floats]:
    """`point` with one variable, or element of a short one, moved to each of `numbers` in turn."""
    ranges = [(x.min(), x.max()) for x in density.data.values() if x.size]
    of_data = np.reshape(ranges, (-1, 2)) @ [[1, 0.5, 0], [0, 0.5, 1]]  # a support may hug these
    numbers, batches = np.append(numbers, of_data[:4]), [points.take(point, [])]
    for name in [name for name in density.shapes if name not in density.discrete][:4]:
        shape = density.shapes[name]
        values = np.multiply.outer(numbers, np.ones(shape))
        if shape:
            singly = np.eye(point[name].size).reshape(-1, *shape) if density.dimension <= 3 else ()
            moved = [np.where(element, values, point[name]) for element in singly]
            values = np.concatenate([values, _arrays_like(density, shape), *moved])
        batches.append(points.take(point, [0] * len(values)) | {name: values})
    z, state = density.unconstrain(points.join(batches))
    reached = np.isfinite(z).all(axis=1)
    return z[reached], state[reached]


def require_searchable(density: LogDensity) -> None:
    """Newton's method, and all that builds on it, works with dense matrices."""
    if density.dimension > MOST_DIMENSIONS:
        raise InputError(
            f"the model has {density.dimension:,} continuous dimensions, and the limit is "
            f"{MOST_DIMENSIONS:,}: check a smaller instance of it"
        )


@quiet()
def find_modes(density: LogDensity, rng: np.random.Generator, starts: int = 12) -> list[Mode]:
    """The distinct modes reached from up to `starts` places, the heaviest first."""
    require_searchable(density)
    starts = costs.affordable(costs.QUICK_STEP, costs.newton_step(density), min(2, starts), starts)
    places, states = _feasible(density, *scattered(density, rng, 4 * starts))
    z, state = _promising(density, places, states, starts)
    z, logp, scale = climb(density, z, state)
    far = np.flatnonzero(abs(z).max(axis=1, initial=0) > _FAR)
    if len(far) and (density.rounding_at(z[far], state[far]) > 1 + 1e-9 * abs(logp[far])).any():
        # Far out, cancellation raises modes of its own, as in a beta-binomial's gamma functions.
        real = np.argsort(density.rounding_at(places, states))[: 1 + len(places) // 3]
        z, state = _promising(density, places[real], states[real], starts)
        z, logp, scale = climb(density, z, state, wary=True)
    if not _has_few_states(density):
        for _ in range(8):
            highest = np.argsort(-logp)[:4]
            better = np.array([better_state(density, z[i], state[i]) for i in highest])
            rows = highest[(better != state[highest]).any(axis=1)]
            if not len(rows):
                break
            state[highest] = better
            z[rows], logp[rows], scale[rows] = climb(density, z[rows], state[rows])
    return distinct(density, [], z, state, logp, scale)


def _has_few_states(density: LogDensity) -> bool:
    """Whether each can have a climb of its own. In up to three dimensions quadrature needs that."""
    least = _MOST_STATES if density.dimension <= 3 else 1
    most = costs.affordable(costs.THOROUGH_STEP, costs.newton_step(density), least, _MOST_STATES)
    return density.all_states(most) is not None


def logp_by_state(density: LogDensity, z: Floats, states: Floats) -> Floats:
    """At each row of `states`, with one `z` or a row for each. Those out of range are not tried."""
    inside, logp = density.allows(states), np.full(len(states), -np.inf)
    z = np.broadcast_to(z, (len(states), density.dimension))
    logp[inside] = objective(density, z[inside], states[inside], jacobian=True)
    return logp


def better_state(density: LogDensity, z: Floats, state: Floats) -> Floats:
    """Where the states are too many to try, they are climbed too."""
    near = np.arange(1, costs.affordable(costs.STATE_SWEEP, len(state) ** 2 * density.size, 4, 512))
    lengths = np.union1d(near, 4.0 ** np.arange(8))
    lengths = lengths[lengths <= max(1, np.ptp(density.state_bounds, axis=0).max())]
    return coordinate_ascent(density, partial(logp_by_state, density, z), state, 1, lengths)


def coordinate_ascent(
    density: LogDensity,
    logp: curvature.OnRows,
    x: Floats,
    scale: Floats | float,
    lengths: Floats,
    sweeps: int = _MOST_SWEEPS,
) -> Floats:
    """As much of a compass search as is affordable."""
    work = 2 * len(lengths) * len(x) * (density.size + len(x))
    sweeps = costs.affordable(costs.COORDINATE_ASCENT, work, 0, sweeps)
    return compass_search(logp, x, scale * np.eye(len(x)), lengths, sweeps)


def distinct(
    density: LogDensity, known: list[Mode], z: Floats, state: Floats, logp: Floats, scale: Floats
) -> list[Mode]:
    """The `known` modes and those ends of a `climb` that are new, the heaviest first."""
    modes = list(known)
    for i in np.argsort(-logp):
        if not any(_belongs_to(density, mode, z[i], state[i]) for mode in modes):
            modes.append(mode_at(density, z[i], state[i], logp[i], scale[i]))
    return sorted(modes, key=lambda mode: -mode.log_mass)


def with_modes_above(
    density: LogDensity, known: list[Mode], z: Floats, state: Floats
) -> list[Mode]:
    """The `known` modes, and those reached from the rows of `z` in one `state`."""
    state = np.tile(state, (len(z), 1))
    z, logp, scale = climb(density, z, state)
    real = density.rounding_at(z, state) < 0.01  # far out, cancellation leaves only noise
    return distinct(density, known, z[real], state[real], logp[real], scale[real])


def _belongs_to(density: LogDensity, mode: Mode, z: Floats, state: Floats) -> bool:
    if not np.array_equal(mode.state, state):
        return False
    if np.linalg.norm(mode.offsets(z)) < 0.1:
        return True
    return bool(dips(partial(density.logp_at, state=state), z[None], mode.centre)[0] <= LEAST_DIP)


def mode_at(
    density: LogDensity, z: Floats, state: Floats, logp: float, scale: Floats, jacobian: bool = True
) -> Mode:
    """The mode at which a climb has ended."""
    if not density.dimension:
        return Mode(z, state, logp, np.empty((0, 0)), smooth=True)
    _, (hessian,) = gradient_and_hessian(density, z[None], state[None], scale[None], jacobian)
    in_state = partial(density.logp_at, state=state, jacobian=jacobian)
    return Mode(z, state, logp, *curvature.laplace_axes(in_state, z, hessian, scale))


def _feasible(density: LogDensity, z: Floats, state: Floats) -> tuple[Floats, Floats]:
    """The points of positive density, looking further along the diagonal if there are none."""
    states = density.all_states(_MOST_STATES)
    if states is not None and density.discrete:
        z, state = np.tile(z, (len(states), 1)), np.repeat(states, len(z), axis=0)
    inside = np.isfinite(density.logp_at(z, state))
    if not inside.any():
        shifts = np.outer(np.geomspace(0.05, 700, 400), [1, -1]).reshape(-1, 1)
        z, state = z[0] + shifts, np.resize(state, (len(shifts), state.shape[1]))
        inside = np.isfinite(density.logp_at(z, state))
    if not inside.any():
        raise InputError(f"the model has zero density wherever we looked{_culprit(density)}")
    return z[inside], state[inside]


def _culprit(density: LogDensity) -> str:
    for name, logp in density.terms(density.start, summed=False).items():
        for index in np.argwhere(~np.isfinite(logp[0])):
            place = f"{name}[{', '.join(map(str, index))}]" if len(index) else name
            data = density.data.get(name)
            if data is not None and data.shape == logp[0].shape:
                return f": {place} is {data[tuple(index)]:g}, which the model rules out"
            return f": the log density of {place} is {logp[0][tuple(index)]}"
    return ""


def _promising(density: LogDensity, z: Floats, state: Floats, count: int) -> tuple[Floats, Floats]:
    """The highest points and the first few as they came; and the highest of each discrete state."""
    order = np.argsort(-density.logp_at(z, state))
    _, first = np.unique(state[order], axis=0, return_index=True)
    best_of_state = order[np.sort(first)]
    if not _has_few_states(density):  # and then more climbs would prove nothing
        most = costs.affordable(costs.QUICK_STEP, costs.newton_step(density), count, _MOST_STATES)
        best_of_state = best_of_state[:most]
    chosen = np.unique([*order[: (count + 1) // 2], *range(len(z))[: count // 2], *best_of_state])
    return z[chosen], state[chosen]


def gradient_and_hessian(
    density: LogDensity, z: Floats, state: Floats, scale: Floats, jacobian: bool = True
) -> tuple[Floats, Floats]:
    """At each row of `z`, in units of `scale`. What is not finite counts as zero."""

    def logp(rows: Floats) -> Floats:
        return density.logp_at(rows, np.repeat(state, len(rows) // len(z), axis=0), jacobian)

    def exact(rows: Floats) -> Floats:
        return density.gradient_at(rows, np.repeat(state, len(rows) // len(z), axis=0), jacobian)[1]

    h = (z + np.maximum(1e-3 * scale, 64 * np.spacing(abs(z)))) - z  # so that z + h is exact
    slope, bend = curvature.gradient_and_hessian(
        logp, z, h, exact if density.differentiable else None
    )
    steps = scale / h
    slope, bend = slope * steps, bend * steps[:, None] * steps[..., None]
    return np.where(np.isfinite(slope), slope, 0), np.where(np.isfinite(bend), bend, 0)


def climb(
    density: LogDensity,
    z: Floats,
    state: Floats,
    wary: bool = False,
    jacobian: bool = True,
    held: NDArray[np.bool_] | bool = False,
) -> tuple[Floats, Floats, Floats]:
    """Newton's method from each row of `z`: the ends, their `logp` and each coordinate's scale.

    A `wary` climb takes no step to where rounding could account for the gain. Coordinates
    stay put where `held` is true. A climb down a funnel ends once it is `BLURRED`. Where steps
    are dear, so does one that at its pace would never catch up with that in another state.
    """
    z, logp = z.copy(), density.logp_at(z, state, jacobian)
    free = ~np.broadcast_to(held, z.shape)
    scale, reach = np.maximum(1, 1e-3 * abs(z)), np.ones(len(z))
    active = np.arange(len(z) if density.dimension else 0)
    heaviest, widths = np.full(len(z), -np.inf), scale.copy()
    for _ in range(_MOST_STEPS):
        if not active.size:
            break
        slope, hessian = gradient_and_hessian(
            density, z[active], state[active], scale[active], jacobian
        )
        slope, moves = slope * free[active], free[active, None] & free[active, :, None]
        precision = np.where(moves, -hessian, np.eye(density.dimension))
        rescale = np.clip(abs(np.diagonal(precision, axis1=1, axis2=2)) ** -0.5, 1e-12, 10)
        scale[active] *= rescale
        values, vectors = curvature.eigh(precision * rescale[:, None] * rescale[..., None])
        along = np.vecmat(slope * rescale, vectors) / np.maximum(abs(values), 1e-13)
        # Down a proper funnel the scales collapse and Laplace's mass falls. On the way to a true
        # narrow mode, or down an improper funnel, it rises.
        volumes = np.log(scale[active]) - np.log(np.maximum(abs(values), 1e-13)) / 2
        log_mass = logp[active] + volumes.sum(axis=1)
        heavier = active[log_mass > heaviest[active]]
        heaviest[active], widths[heavier] = np.fmax(heaviest[active], log_mass), scale[heavier]
        step = np.matvec(vectors, along) * scale[active] * reach[active, None] * free[active]
        # Where there is no curvature Newton's step has no length to trust.
        longest = np.max(abs(step) / np.maximum(abs(z[active]), scale[active]), axis=1)
        step /= np.maximum(1, longest / (1e3 * reach[active]))[:, None]

        trials = z[active, None] + _STEP_LENGTHS[:, None] * step[:, None]
        states = np.repeat(state[active], len(_STEP_LENGTHS), axis=0)
        tried = objective(density, np.vstack(trials), states, jacobian).reshape(len(active), -1)
        if wary:
            rounding = density.rounding_at(np.vstack(trials), states).reshape(tried.shape)
            tried[rounding > np.maximum(1e-3, (tried - logp[active, None]) / 1e4)] = -np.inf
        best = np.arange(len(active)), tried.argmax(axis=1)
        gain = tried[best] - logp[active]
        up = gain > 0
        z[active[up]], logp[active[up]] = trials[best][up], tried[best][up]
        reach[active] = np.where(up, np.minimum(1, 30 * reach[active]), reach[active] / 1e3)
        expected = np.sum(along**2 * abs(values), axis=1) + np.sum((slope * rescale) ** 2, axis=1)
        going = np.where(up, gain > _LEAST_GAIN, (expected > _LEAST_GAIN) & (reach[active] > 1e-13))
        collapsed = (gain > 1) & (scale[active] < 1e-2 * widths[active]).any(axis=1)
        # Quadrature, which reaches three dimensions, needs to know where a funnel ends.
        if jacobian and density.dimension > 3 and collapsed.any():
            rows = active[collapsed]
            going[collapsed] = density.rounding_at(z[rows], state[rows]) <= BLURRED * density.size
        if jacobian and len(active) * costs.newton_step(density) > costs.QUICK_STEP:
            leader = logp.argmax()
            behind = logp[active] + _MOST_STEPS * gain < logp[leader] - DEEPEST_START
            going &= ~(up & behind & (state[active] != state[leader]).any(axis=1))
        active = active[going]
    return z, logp, scale
