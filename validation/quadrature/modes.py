"""Modes of an integrated density, by Newton's method or else a direct search.

They are on the variables' own scale, so they may lie on a kink, a bound, a pole or a plateau.
"""

from collections.abc import Callable, Sequence

import numpy as np

from bayescheck.analytic.curvature import OnRows
from bayescheck.analytic.optimize import Maximum, differential_evolution, nelder_mead, newton, ties
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import NoUniqueMode
from bayescheck.validation.quadrature.tails import SIDES, Axis
from bayescheck.validation.results.display import cell

_AT_BOUND = 800.0  # exp(-800) is zero


def polish(f: OnRows, start: Floats, axes: Floats, limits: Sequence[Axis], noise: float) -> Maximum:
    """The local maximum of `f` near `start`. The columns of `axes` are about one sd long."""
    ends = np.array([axis.ends for axis in limits]).T
    noise = max(noise, 1e-15)
    slack, scale = 10 * noise + 1e-12, np.linalg.norm(axes, axis=1)

    def within(y: Floats) -> Floats:
        return np.fmax(f(np.clip(y, *ends)), -np.inf)

    if (located := newton(within, start, axes, noise)) is None:
        place = np.clip(nelder_mead(within, start, axes, 0.3), *ends)
        if len(place) > 1:  # the simplex may have stalled against a slanted wall
            place = np.clip(differential_evolution(within, place, axes, noise), *ends)
        located = newton(within, place, axes, noise)
    if located is not None:
        return Maximum(located, np.empty(0), within(located[None])[0], axes, True, slack)

    logp = within(place[None])[0]
    free, pole = np.ones(len(place), bool), False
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
                free[k], pole = False, True  # `test_a_funnel_whose_centre_no_double_holds`
    radius = max(0.01, 10 * np.sqrt(slack))
    directions = np.vstack([np.diag(scale), axes.T]) if free.all() else np.diag(scale)[free]
    around = within(place + radius * np.vstack([directions, -directions]))
    # A pole away from the bounds keeps rising however closely it is approached.
    closer = within(place + radius * 1e-6 * np.vstack([directions, -directions]))
    pole |= bool(-np.inf < closer.max(initial=-np.inf) < logp - 0.01 - slack)
    flat = not pole and bool((around >= logp - slack).any())
    place = np.where(free, place, np.sign(place - [axis.origin for axis in limits]) * _AT_BOUND)
    return Maximum(place, np.empty(0), np.inf if pole else logp, axes, False, slack, flat)


def only_mode[T](maxima: list[Maximum], value: Callable[[Maximum], T], what: str) -> T:
    """The value of the first of `ranked` maxima, if it has no equal."""
    top, *others = ties(maxima)
    if others:
        places = " and ".join(_shown(value(maximum)) for maximum in [top, *others[:3]])
        raise NoUniqueMode(f"the mode is not unique: {what} is highest at {places}")
    if top.flat:
        raise NoUniqueMode(f"the mode is not unique: {what} is flat around {_shown(value(top))}")
    return value(top)


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return f"({', '.join(f'{name} = {cell(x)}' for name, x in value.items())})"
    return cell(value)
