"""Where a model keeps its mass, found from the model alone.

The search runs on the unconstrained scale with the Jacobian, where a proper density has no pole at
a bound. All starts climb together, so each step is one batch of points.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescheck.analytic.posterior import Point
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.validation import costs, points
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.modes.coordinates import ascend_by_coordinates
from bayescheck.validation.tolerances import LEAST_DIP

_STEP_LENGTHS = np.array([1 / 256, 1 / 32, 1 / 6, 1 / 2, 1, 2, 6, 32, 256])
_DISTANCES = 2.0 ** np.arange(-40, 41)
_MOST_STATES = 64  # that each get a climb of their own
BLURRED = 1e-8  # rounding for each element of a model, which marks a point as far down a funnel


@dataclass(frozen=True)
class Mode:
    """A local maximum of `logp_at`. The columns of `axes` reach about one sd from `centre`.

    `smooth` says that a Gaussian fits it; otherwise it may be a kink, a wall or a funnel's neck.
    One that stands in for a neck has `draws` from the typical set.
    """

    centre: Floats
    state: Floats
    height: float
    axes: Floats
    smooth: bool
    draws: Floats | None = None

    def at(self, offsets: Floats) -> Floats:
        """The coordinates that lie `offsets` sds away."""
        return self.centre + offsets @ self.axes.T

    def point(self, density: LogDensity) -> Point:
        """The centre on the variables' own scale, as a batch of one."""
        return density.constrain(self.centre[None], self.state)

    @property
    def log_mass(self) -> float:
        """Laplace's approximation."""
        log_volume = np.linalg.slogdet(np.sqrt(2 * np.pi) * self.axes).logabsdet
        return float(self.height + log_volume)


def scattered(density: LogDensity, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
    """`z` and `state` of the model's start, of prior draws, and of points at all distances."""
    z, state = density.unconstrain(density.start)
    prior_z, prior_state = density.unconstrain(density.prior_points(count, rng))
    z, state = np.vstack([z, prior_z]), np.vstack([state, prior_state])
    z = np.nan_to_num(z, posinf=30, neginf=-30)
    spread = np.geomspace(0.3, 100, len(z))[:, None] * rng.standard_normal(z.shape)
    far = np.geomspace(1, 1e12, len(z))[:, None] * rng.standard_normal(z.shape)
    marked_z, marked_state = _at_landmarks(density)
    return np.vstack([z, z + spread, z[0] + far, marked_z]), np.vstack([*[state] * 3, marked_state])


def constants(density: LogDensity) -> Floats:
    """The model's own few numbers, such as a mixture's means: a narrow mode may sit on one."""
    few = [number.ravel() for number in density.numbers if number.size <= 16]
    return np.unique(np.concatenate([[0.0], *few]))[:64]


def _arrays_like(density: LogDensity, shape: tuple[int, ...]) -> Floats:
    """The model's own arrays, and their rows, that have this shape."""
    alike = (x for x in density.numbers if x.shape[-len(shape) :] == shape)
    rows = [x.reshape(-1, *shape) for x in alike if x.size <= 16 * np.prod(shape)]
    return np.concatenate([np.empty((0, *shape)), *rows])[:32]


def _at_landmarks(density: LogDensity) -> tuple[Floats, Floats]:
    """The start with one variable at a time moved to each of the model's own numbers."""
    ranges = [(x.min(), x.max()) for x in density.data.values() if x.size]
    of_data = np.reshape(ranges, (-1, 2)) @ [[1, 0.5, 0], [0, 0.5, 1]]  # a support may hug these
    marks = np.append(constants(density), of_data[:4])
    moved = [name for name in density.shapes if name not in density.discrete][:4]
    batches = [points.take(density.start, [])]
    for name in moved:
        values = np.multiply.outer(marks, np.ones(density.shapes[name]))
        if density.shapes[name]:
            values = np.concatenate([values, _arrays_like(density, density.shapes[name])])
        batches.append(points.take(density.start, [0] * len(values)) | {name: values})
    z, state = density.unconstrain(points.join(batches))
    reached = np.isfinite(z).all(axis=1)
    return z[reached], state[reached]


@quiet()
def find_modes(density: LogDensity, rng: np.random.Generator, starts: int = 12) -> list[Mode]:
    """The distinct peaks reached from up to `starts` places, the heaviest first."""
    starts = costs.affordable(costs.QUICK_STEP, costs.newton_step(density), min(2, starts), starts)
    places, states = _feasible(density, *scattered(density, rng, 4 * starts))
    z, state = _promising(density, places, states, starts)
    z, height, scale = climb(density, z, state)
    far = np.flatnonzero(abs(z).max(axis=1, initial=0) > 20)
    if len(far) and (density.rounding_at(z[far], state[far]) > 1 + 1e-9 * abs(height[far])).any():
        # Far out, cancellation raises peaks of its own, as in a beta-binomial's gamma functions.
        real = np.argsort(density.rounding_at(places, states))[: 1 + len(places) // 3]
        z, state = _promising(density, places[real], states[real], starts)
        z, height, scale = climb(density, z, state, wary=True)
    if density.discrete and density.all_states(_MOST_STATES) is None:
        for _ in range(8):
            highest = np.argsort(-height)[:4]
            better = np.array([better_state(density, z[i], state[i]) for i in highest])
            if np.array_equal(better, state[highest]):
                break
            state[highest] = better
            z[highest], height[highest], scale[highest] = climb(density, z[highest], better)
    return distinct(density, [], z, state, height, scale)


def better_state(density: LogDensity, z: Floats, state: Floats) -> Floats:
    """Where the states are too many to try, they are climbed too."""

    lower, upper = density.state_bounds

    def height(states: Floats) -> Floats:
        inside = density.allows(states)
        heights = np.full(len(states), -np.inf)
        heights[inside] = density.logp_at(np.tile(z, (len(states[inside]), 1)), states[inside])
        return heights

    near = np.arange(1, costs.affordable(costs.STATE_SWEEP, len(state) ** 2 * density.size, 4, 512))
    lengths = np.union1d(near, 4.0 ** np.arange(8))
    steps = np.tile(lengths[lengths <= max(1, np.max(upper - lower))], (len(state), 1)).astype(
        float
    )
    return ascend_by_coordinates(height, state, steps, density.size)


def distinct(
    density: LogDensity, known: list[Mode], z: Floats, state: Floats, height: Floats, scale: Floats
) -> list[Mode]:
    """The `known` peaks and those of `climb`'s summits that are new, the heaviest first."""
    peaks = list(known)
    for i in np.argsort(-height):
        if not any(_same_hill(density, peak, z[i], state[i]) for peak in peaks):
            peaks.append(_measured(density, z[i], state[i], height[i], scale[i]))
    return sorted(peaks, key=lambda peak: -peak.log_mass)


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
    best_of_state = order[np.sort(first)[:_MOST_STATES]]
    chosen = np.unique([*order[: (count + 1) // 2], *range(len(z))[: count // 2], *best_of_state])
    return z[chosen], state[chosen]


def slope_and_curvature(
    density: LogDensity, z: Floats, state: Floats, scale: Floats, jacobian: bool = True
) -> tuple[Floats, Floats]:
    """The gradient and minus the Hessian at each row of `z`, in units of `scale`."""
    count, d = z.shape
    h = (z + np.maximum(1e-3 * scale, 64 * np.spacing(abs(z)))) - z
    stencil = np.vstack([np.zeros(d), np.eye(d), -np.eye(d)])

    def around(z: Floats, h: Floats) -> Floats:
        return (z[:, None] + h[:, None] * stencil).reshape(-1, d)

    places, states = around(z, h), np.repeat(state, 2 * d + 1, axis=0)
    if density.differentiable:
        gradients = density.gradient_at(places, states, jacobian)[1]
    else:
        steps, states = np.repeat(h, 2 * d + 1, axis=0), np.repeat(states, 2 * d + 1, axis=0)
        heights = density.logp_at(around(places, steps), states, jacobian).reshape(-1, 2 * d + 1)
        gradients = (heights[:, 1 : d + 1] - heights[:, d + 1 :]) / (2 * steps)
    gradients = gradients.reshape(count, 2 * d + 1, d) * scale[:, None]
    curvature = (gradients[:, d + 1 :] - gradients[:, 1 : d + 1]) * (scale / (2 * h))[..., None]
    curvature = (curvature + curvature.mT) / 2
    return tuple(np.where(np.isfinite(a), a, 0) for a in (gradients[:, 0], curvature))  # type: ignore[return-value]


def climb(
    density: LogDensity,
    z: Floats,
    state: Floats,
    wary: bool = False,
    jacobian: bool = True,
    held: Any = False,
) -> tuple[Floats, Floats, Floats]:
    """Newton's method from each row of `z`: the summits, their heights and each axis's scale.

    A `wary` climb takes no step to where rounding could account for the gain. Coordinates
    stay put where `held` is true.
    """
    z, height = z.copy(), density.logp_at(z, state, jacobian)
    free = ~np.broadcast_to(held, z.shape)
    scale, reach = np.maximum(1, 1e-3 * abs(z)), np.ones(len(z))
    active = np.arange(len(z) if density.dimension else 0)
    heaviest, widths = np.full(len(z), -np.inf), scale.copy()
    for _ in range(60):
        if not active.size:
            break
        slope, curvature = slope_and_curvature(
            density, z[active], state[active], scale[active], jacobian
        )
        slope, moves = slope * free[active], free[active, None] & free[active, :, None]
        curvature = np.where(moves, curvature, np.eye(density.dimension))
        rescale = np.clip(abs(np.diagonal(curvature, axis1=1, axis2=2)) ** -0.5, 1e-12, 10)
        scale[active] *= rescale
        values, vectors = np.linalg.eigh(curvature * rescale[:, None] * rescale[..., None])
        along = np.vecmat(slope * rescale, vectors) / np.maximum(abs(values), 1e-13)
        # Down a proper funnel the scales collapse and Laplace's mass falls. On the way to a true
        # narrow mode, or down an improper funnel, it rises.
        volumes = np.log(scale[active]) - np.log(np.maximum(abs(values), 1e-13)) / 2
        log_mass = height[active] + volumes.sum(axis=1)
        heavier = active[log_mass > heaviest[active]]
        heaviest[active], widths[heavier] = np.fmax(heaviest[active], log_mass), scale[heavier]
        step = np.matvec(vectors, along) * scale[active] * reach[active, None] * free[active]
        # Where there is no curvature Newton's step has no length to trust.
        longest = np.max(abs(step) / np.maximum(abs(z[active]), scale[active]), axis=1)
        step /= np.maximum(1, longest / (1e3 * reach[active]))[:, None]

        trials = z[active, None] + _STEP_LENGTHS[:, None] * step[:, None]
        states = np.repeat(state[active], len(_STEP_LENGTHS), axis=0)
        heights = density.logp_at(np.vstack(trials), states, jacobian).reshape(len(active), -1)
        heights[heights == np.inf] = -np.inf
        if wary:
            rounding = density.rounding_at(np.vstack(trials), states).reshape(heights.shape)
            heights[rounding > np.maximum(1e-3, (heights - height[active, None]) / 1e4)] = -np.inf
        best = np.arange(len(active)), heights.argmax(axis=1)
        gain = heights[best] - height[active]
        up = gain > 0
        z[active[up]], height[active[up]] = trials[best][up], heights[best][up]
        reach[active] = np.where(up, np.minimum(1, 30 * reach[active]), reach[active] / 1e3)
        expected = np.sum(along**2 * abs(values), axis=1) + np.sum((slope * rescale) ** 2, axis=1)
        going = np.where(up, gain > 1e-5, (expected > 1e-5) & (reach[active] > 1e-13))
        collapsed = (gain > 1) & (scale[active] < 1e-2 * widths[active]).any(axis=1)
        # Quadrature, which reaches three dimensions, needs to know where a funnel ends.
        if jacobian and density.dimension > 3 and collapsed.any():
            rows = active[collapsed]
            going[collapsed] = density.rounding_at(z[rows], state[rows]) <= BLURRED * density.size
        active = active[going]
    return z, height, scale


def _same_hill(density: LogDensity, peak: Mode, z: Floats, state: Floats) -> bool:
    """Whether the straight path from a lower summit up to `peak` has no dip."""
    if not np.array_equal(peak.state, state):
        return False
    if np.linalg.norm(np.linalg.lstsq(peak.axes, z - peak.centre)[0]) < 0.1:
        return True
    return dip(density, z, peak.centre, state) <= LEAST_DIP


def dip(density: LogDensity, z: Floats, top: Floats, state: Floats, jacobian: bool = True) -> float:
    """How far the log density falls below that at `z`, on the straight path up to `top`."""
    path = z + np.array([0, 0.01, 0.05, 0.2, 0.35, 0.5, 0.8, 0.95])[:, None] * (top - z)
    heights = density.logp_at(path, state, jacobian)
    return float(heights[0] - heights.min())


def _measured(density: LogDensity, z: Floats, state: Floats, height: float, scale: Floats) -> Mode:
    """The peak's axes from its curvature, stretched where the density does not fall as promised."""
    d = density.dimension
    if not d:
        return Mode(z, state, height, np.empty((0, 0)), smooth=True)
    values, vectors = np.linalg.eigh(
        slope_and_curvature(density, z[None], state[None], scale[None])[1][0]
    )
    axes = scale[:, None] * vectors / np.sqrt(np.where(values > 1e-14, values, 1))

    def fall(offsets: Floats) -> Floats:
        both = density.logp_at(np.vstack([z + offsets, z - offsets]), state)
        return height - both.reshape(2, -1)

    falls = fall(axes.T)
    rough = ~((falls.min(axis=0) > 0.15) & (falls.min(axis=0) < 1) & (falls.max(axis=0) < 10))
    for i in np.flatnonzero(rough):
        fallen = fall(np.outer(_DISTANCES, axes[:, i])).min(axis=0) > 0.3
        axes[:, i] *= _DISTANCES[fallen.argmax()] if fallen.any() else 1
    return Mode(z, state, height, axes, smooth=not rough.any())
