"""Local maxima of a density on its variables' own scale: smooth, or on a kink, bound or pole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import minimize

from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NoUniqueMode
from bayescheck.validation.quadrature.tails import SIDES, Axis
from bayescheck.validation.results.display import cell

type Height = Callable[[Floats], Floats]

_AT_BOUND = 800.0  # exp(-800) is zero


@dataclass(frozen=True)
class Summit:
    """A local maximum about `scale` wide, whose `height` is known to within `slack`."""

    place: Floats
    height: float
    scale: Floats
    slack: float
    flat: bool = False
    state: Floats = field(default_factory=lambda: np.empty(0))


def polish(f: Height, start: Floats, axes: Floats, limits: Sequence[Axis], noise: float) -> Summit:
    """The local maximum of `f` near `start`. The columns of `axes` are about one sd long."""
    ends = np.array([axis.ends for axis in limits]).T
    noise = max(noise, 1e-15)
    slack, scale = 10 * noise + 1e-12, np.linalg.norm(axes, axis=1)

    def within(y: Floats) -> Floats:
        return np.fmax(f(np.clip(y, *ends)), -np.inf)

    place = _newton(within, start, axes, noise)
    smooth = place is not None
    if place is None:
        place = np.clip(_simplex_search(within, start, axes), *ends)
        again = _newton(within, place, axes, noise)
        place, smooth = (place, False) if again is None else (again, True)
    height = float(within(place[None])[0])
    if smooth:
        return Summit(place, height, scale, slack)

    free = np.ones(len(place), bool)
    pole: Any = False
    for k, axis in enumerate(limits):
        if axis.unit is None:
            side, along = int(place[k] > axis.origin), np.tile(place, (4, 1))
            along[:3, k] = axis.at(axis.cutoff[side] * np.array([1, 0.75, 0]), SIDES[side])
            edge, near, middle, here = within(along)
            rounding = np.interp(along[0, k], axis.noise_at, axis.noise) * (1 + abs(edge - middle))
            blur = slack + 10 * rounding
            if edge >= here - blur and edge > middle + blur:
                place, free[k] = along[0], False
                pole |= edge - near > 1e-3 + blur
            elif abs(place[k] - axis.origin) > 25 and here > middle + 10:
                free[k], pole = False, True  # down a funnel's neck, as far as doubles could follow
    radius = max(0.01, 10 * np.sqrt(slack))
    directions = np.vstack([np.diag(scale)[free], axes.T[: free.all() * len(free)]])
    around = within(place + radius * np.vstack([directions, -directions]))
    # A pole away from the bounds keeps rising however closely it is approached.
    closer = within(place + radius * 1e-6 * np.vstack([directions, -directions]))
    pole |= bool(len(closer)) and -np.inf < closer.max() < height - 0.01 - slack
    flat = not pole and bool((around >= height - slack).any())
    place = np.where(free, place, np.sign(place - [axis.origin for axis in limits]) * _AT_BOUND)
    return Summit(place, np.inf if pole else height, scale, slack, flat)


def _newton(f: Height, place: Floats, axes: Floats, noise: float) -> Floats | None:
    """Newton's method on differences, or None unless it ends on a smooth, curved maximum."""
    d, h = len(place), max(2e-3, noise**0.2)
    first, second = np.triu_indices(d)
    pairs = (np.eye(d)[first] + np.eye(d)[second]) / 2
    stencil = np.vstack([np.zeros(d), *(k * h * pairs for k in (1, -1, 2, -2))])
    for _ in range(20):
        values = f(place + stencil @ axes.T)
        up, down, up2, down2 = (values[1:] - values[0]).reshape(4, -1)
        bend, wide_bend = -(up + down) / h**2, -(up2 + down2) / (2 * h) ** 2
        if not (abs(bend - wide_bend) < 0.02 * bend).all():
            return None
        slope = ((8 * (up - down) - (up2 - down2)) / (12 * h))[first == second]
        diagonal, curvature = bend[first == second], np.empty((d, d))
        curvature[first, second] = 2 * bend - (diagonal[first] + diagonal[second]) / 2
        curvature[second, first] = curvature[first, second]
        if np.linalg.eigvalsh(curvature)[0] < 1e-3:
            return None
        step = np.linalg.solve(curvature, slope)
        place = place + axes @ step / max(1, np.linalg.norm(step))
        if np.linalg.norm(step) < 1e-6 + 10 * noise / h:
            return place
    return None


def _simplex_search(f: Height, place: Floats, axes: Floats) -> Floats:
    """Nelder and Mead's search, restarted because it stalls against a slanted wall."""
    d, best = len(place), f(place[None])[0]

    def depth(u: Floats, origin: Floats) -> float:
        return -min(f((origin + axes @ u)[None])[0], 1e300)

    for size in [0.1] if d == 1 else [0.3, -0.1, 1e-2, -1e-3, 1e-4, -1e-5]:
        simplex = size * np.vstack([np.zeros(d), np.eye(d)])
        options = {"initial_simplex": simplex, "xatol": 1e-14, "fatol": np.inf, "maxfev": 150 * d}
        found = minimize(depth, np.zeros(d), (place,), method="Nelder-Mead", options=options)
        place, gain, best = place + axes @ found.x, -found.fun - best, -found.fun
        if gain < 1e-13:
            break
    return place


def ranked(summits: list[Summit]) -> list[Summit]:
    """The distinct summits, highest first."""
    distinct: list[Summit] = []
    for summit in sorted(summits, key=lambda summit: -summit.height):
        if summit.height > -np.inf and not any(_same(summit, other) for other in distinct):
            distinct.append(summit)
    return distinct


def _same(one: Summit, other: Summit) -> bool:
    near = np.minimum(one.scale, other.scale) * max(0.01, 10 * np.sqrt(one.slack))
    return np.array_equal(one.state, other.state) and bool(
        (abs(one.place - other.place) <= near).all()
    )


def only_mode[T](summits: list[Summit], value: Callable[[Summit], T], what: str) -> T:
    """The value of the highest summit, if it has no equal."""
    top = summits[0]
    ties = [summit for summit in summits if summit.height >= top.height - top.slack]
    if len(ties) > 1:
        places = " and ".join(_shown(value(summit)) for summit in ties[:4])
        raise NoUniqueMode(f"the mode is not unique: {what} is highest at {places}")
    if top.flat:
        raise NoUniqueMode(f"the mode is not unique: {what} is flat around {_shown(value(top))}")
    return value(top)


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return f"({', '.join(f'{name} = {cell(x)}' for name, x in value.items())})"
    return cell(value)
