"""Univariate exponential families, fitted to each element of a variable while the rest are held."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import log_softmax

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.distributions.truncated import LogNormal, Truncated
from bayescheck.analytic.posterior import Marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import ImproperPosterior, InputError, NotConjugate
from bayescheck.validation.conjugacy.regression import MOST_MISFIT, regress
from bayescheck.validation.conjugacy.slice import LogDensitySlice, support

MOST_TABLE_ENTRIES = 20_000
_UNDERFLOW = 600
_NEAR = np.array([0, -0.6, 0.6, -2, 2])  # in units of the element's scale
_TOWARDS_AN_END = np.array([0.8, 0.4, 0.1, 1e-2, 1e-4, 1e-7])  # the share of the way left
_TOWARDS_INFINITY = np.array([4, 10, 50, 1e3, 1e6, 1e30])


@dataclass(frozen=True)
class ExponentialFamily:
    """`law(*coefficients, origin)` is the member with those coefficients on `statistics`.

    Statistics are measured from the origin, so that they keep their digits far from 0.
    """

    support: tuple[float, float]
    statistics: Callable[[Floats, Floats], Sequence[Floats]]
    law: Callable[..., Any]


def _log_ratio(x: Floats, origin: Floats) -> Floats:
    return np.log(x / origin)


def _gaussian(law: Any, slope: Floats, curve: Floats, origin: Floats) -> Any:
    return law(origin - slope / (2 * curve), np.sqrt(-0.5 / curve))


_POSITIVE = (0, np.inf)
POWER_LAW = ExponentialFamily(_POSITIVE, lambda x, o: [_log_ratio(x, o)], lambda power, _: -power)
VON_MISES = ExponentialFamily(
    (-np.pi, np.pi),
    lambda x, _: [np.cos(x), np.sin(x)],
    lambda c, s, _: laws.VonMises(np.arctan2(s, c), np.hypot(c, s)),
)
FAMILIES = (
    POWER_LAW,
    ExponentialFamily(
        (-np.inf, np.inf), lambda x, o: [x - o, (x - o) ** 2], partial(_gaussian, laws.Normal)
    ),
    ExponentialFamily(
        (0, 1),
        lambda x, o: [_log_ratio(x, o), np.log1p(-x) - np.log1p(-o)],
        lambda a, b, _: laws.Beta(a + 1, b + 1),
    ),
    ExponentialFamily(
        _POSITIVE,
        lambda x, o: [_log_ratio(x, o), x - o],
        lambda power, slope, _: laws.Gamma(power + 1, -slope),
    ),
    ExponentialFamily(
        _POSITIVE,
        lambda x, o: [_log_ratio(x, o), (o - x) / o / x],
        lambda power, slope, _: laws.InverseGamma(-power - 1, -slope),
    ),
    ExponentialFamily(
        _POSITIVE,
        lambda x, o: [_log_ratio(x, o), _log_ratio(x, o) ** 2],
        lambda power, curve, o: _gaussian(LogNormal, power + 1, curve, np.log(o)),
    ),
    VON_MISES,
)


def fit_elements(target: LogDensitySlice, name: str) -> Marginal:
    """The law of each element of a variable, given every other element."""
    columns, shape = target.columns([name]), target.density.shapes[name]
    origin, scale = target.origin[columns][:, None], target.scale[columns][:, None]
    ends = np.column_stack(support(target, columns))
    lower, upper = ends[:, :1], ends[:, 1:]
    outwards = (_outwards(origin, scale, end) for end in (lower, upper))
    x = np.hstack([origin + scale * _NEAR, *outwards])
    logp = target.along(columns, x)
    # An end this far down holds no mass, and may only be where a formula underflows.
    depths = target.origin_logp - target.along(columns, np.where(np.isinf(ends), origin, ends))
    deep = (depths > _UNDERFLOW) & np.isfinite(depths)
    trusted = np.where(deep, origin + 0.7 * (ends - origin), ends)
    used = (trusted[:, :1] < x) & (x < trusted[:, 1:])
    floor = np.where(deep, target.origin_logp - depths + 100, -np.inf).max(axis=1, keepdims=True)
    used &= logp >= floor
    noise = np.where(used, target.noise_at(logp), np.inf)

    def is_whole(family: ExponentialFamily) -> bool:
        return bool((deep | (ends == family.support)).all())

    def holds(family: ExponentialFamily) -> bool:
        within = (family.support[0] <= lower).all() and (upper <= family.support[1]).all()
        return is_whole(family) if family is VON_MISES else bool(within)

    rise = logp - target.origin_logp
    families = sorted(filter(holds, FAMILIES), key=is_whole, reverse=True)
    fits = {f: regress(np.stack(f.statistics(x, origin), -1), rise, noise) for f in families}
    least = min(fit.misfit for fit in fits.values())
    if least > MOST_MISFIT or np.isinf(logp[used]).any():
        raise NotConjugate(f"the density of {name} is in no known family")
    family = next(family for family, fit in fits.items() if fit.misfit <= max(30, 4 * least))
    *coefficients, origin, lower, upper = (
        values.reshape(shape)[()] for values in (*fits[family].coefficients, origin, lower, upper)
    )
    try:
        law = family.law(*coefficients, origin)
        if family is POWER_LAW:
            pareto = (deep[:, 1] | np.isinf(ends[:, 1])).all()
            return laws.Pareto(law - 1, lower) if pareto else laws.PowerLaw(law, lower, upper)
    except InputError:
        if (is_whole(family) or family is POWER_LAW) and not deep.any():
            raise ImproperPosterior(f"the posterior of {name} has infinite mass") from None
        raise NotConjugate(f"the density of {name} is in no known family") from None
    if not is_whole(family):
        law = Truncated(law, lower, upper)
        if not np.all(law.mass > 1e-250):
            raise NotConjugate(f"{name} is confined too far out in the tail of a known family")
    return law


def _outwards(origin: Floats, scale: Floats, end: Floats) -> Floats:
    away = origin + np.sign(end) * scale * _TOWARDS_INFINITY
    return np.where(np.isinf(end), away, end + (origin - end) * _TOWARDS_AN_END)


def fit_table(target: LogDensitySlice, name: str) -> laws.Categorical:
    """The masses of each element of a discrete variable: its statistics are the indicators."""
    columns, ends = target.columns([name]), target.density.bounds(name)
    if ends[0].min() < 0 or (ends[1] + 1).sum() > MOST_TABLE_ENTRIES:
        raise NotConjugate(
            f"{name} is discrete, and its values do not fit in a table of "
            f"{MOST_TABLE_ENTRIES:,} entries that counts from 0"
        )
    lower, upper = (end[:, None] for end in ends)
    values = np.arange(upper.max() + 1)
    logp = target.along(columns, np.clip(values, lower, upper))
    logp[(values < lower) | (values > upper)] = -np.inf
    return laws.Categorical(log_softmax(logp, axis=1).reshape(*target.density.shapes[name], -1))
