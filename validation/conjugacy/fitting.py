"""Recognising a product of known distributions by its full conditionals.

Each variable is fitted while the others are held. A joint family is known by those full
conditionals, and fresh points say whether the guess holds.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.distributions.factor import Factor
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError, NotConjugate
from bayescheck.validation import points
from bayescheck.validation.conjugacy.scalars import fit_elements, fit_table
from bayescheck.validation.conjugacy.slice import LogDensitySlice
from bayescheck.validation.conjugacy.vectors import fit_gaussian, fit_tied
from bayescheck.validation.results.wording import listed

_STRETCHES = np.array([1, 1, 3, 30, 1e3])
# The power that makes it a variance, and the joint law with a spread for each mean or one for all
_SCALAR_SPREADS: dict[type, tuple[int, Any, Any]] = {
    laws.Gamma: (-1, laws.NormalGammaDistribution, laws.MvNormalGamma),
    laws.InverseGamma: (1, laws.NormalInverseGammaDistribution, laws.MvNormalInverseGamma),
}


def fit(target: LogDensitySlice) -> list[Factor]:
    """Independent factors whose product is proportional to the density, or `NotConjugate`."""
    if not np.isfinite(target.origin_logp):
        raise NotConjugate("the density is not finite at its mode")
    conditionals = {name: conditional(target, name) for name in target.density.shapes}
    factors = [_factor(target, {n: conditionals[n] for n in group}) for group in groups(target)]
    _confirm(target, factors)
    return factors


def conditional(target: LogDensitySlice, name: str) -> Any:
    """The law of one variable, or of each of its elements, with all else held at the origin."""
    if name in target.density.discrete:
        return fit_table(target, name)
    return (fit_tied if target.density.is_tied(name) else fit_elements)(target, name)


def groups(target: LogDensitySlice) -> list[list[str]]:
    """The variables, split wherever moving two together does no more than moving each."""
    names = list(target.density.shapes)
    if len(names) == 1:
        return [names]
    masks = np.array(names)[:, None] == target.owners
    both = np.zeros((len(names), len(names)))
    for i, mask in enumerate(masks):
        moved = np.where(mask | masks[i:], target.other, target.origin)
        both[i, i:] = both[i:, i] = target.at(moved) - target.origin_logp
    linked = abs(both - both.diagonal() - both.diagonal()[:, None]) > 100 * target.noise_at(both)
    count, group = connected_components(linked)
    return [[n for n, g in zip(names, group, strict=True) if g == k] for k in range(count)]


def _factor(target: LogDensitySlice, conditionals: dict[str, Any]) -> Factor:
    shapes = target.density.shapes
    means = {n: shapes[n] for n, law in conditionals.items() if isinstance(law, laws.Normal)}
    others = {name: shapes[name] for name in conditionals if name not in means}
    if not means and len(others) == 1:
        return Factor(conditionals[next(iter(others))], (others,))
    if means and len(others) <= 1:
        gaussian = _gaussian(target, {name: conditionals[name] for name in means})
        if not others:
            return Factor(gaussian, (means,))
        (name,) = others
        at_mean = target.moved(target.columns([*means]), np.ravel(gaussian.mu))
        spread = target.origin[target.columns([name])].reshape(shapes[name])
        try:
            if joint := _coupled(gaussian, conditional(at_mean, name), spread):
                return Factor(joint, (means, others))
        except InputError:  # the conditional of the spread was proper only thanks to the means
            raise NotConjugate(f"the posterior of {name} seems to have infinite mass") from None
    raise _only_conditionally([*conditionals])


def _gaussian(target: LogDensitySlice, conditionals: dict[str, Any]) -> Any:
    """A Normal if the elements are independent, and otherwise an MvNormal."""
    columns = target.columns([*conditionals])
    first, *more = conditionals.values()
    mu = np.concatenate([np.ravel(law.mu) for law in conditionals.values()])
    sigma = np.concatenate([np.ravel(law.sigma) for law in conditionals.values()])
    flat = laws.Normal(mu, sigma)
    x = mu + sigma * np.random.default_rng(0).normal(0, 1e3, (8, len(mu)))
    logp = target.varying(columns[None], x[None])[0]
    expected = flat.logpdf(x).sum(axis=1) - flat.logpdf(target.origin[columns]).sum()
    allowed = 1e3 * target.noise_at(logp) + 1e6 * target.noise
    if len(mu) == 1 or (abs(logp - target.origin_logp - expected) <= allowed).all():
        return flat if more else first
    return fit_gaussian(target, columns, sigma)


def _coupled(gaussian: Any, spread_at_mean: Any, spread: Floats) -> Any:
    """The joint law of Gaussian elements and the variance, precision or matrix that scales them.

    Given the elements, each of them adds 1/2 to the spread's shape, and a vector 1 to its df.
    """
    law, mu = spread_at_mean, np.ravel(gaussian.mu)
    if isinstance(law, laws.Gamma | laws.InverseGamma):
        power, elementwise, shared = _SCALAR_SPREADS[type(law)]
        (shape, size), variance = law.parameters.values(), spread**power
        if isinstance(gaussian, laws.Normal) and mu.size == spread.size:
            mu, sigma = (np.reshape(value, spread.shape) for value in (mu, gaussian.sigma))
            return elementwise(mu, variance / sigma**2, shape - 1 / 2, size)
        if spread.size == 1:
            rest = type(law)(shape.item() - mu.size / 2, size.item()).parameters
            return shared.from_root(_root(gaussian) * np.sqrt(variance.item()), mu=mu, **rest)
    if isinstance(law, laws.Wishart | laws.InverseWishart) and mu.size == len(spread):
        is_variance = isinstance(law, laws.InverseWishart)
        variance = spread if is_variance else np.linalg.inv(spread)
        kappa = np.mean(np.diagonal(_root(gaussian) @ variance @ _root(gaussian).T))
        joint = laws.NormalInverseWishartDistribution if is_variance else laws.NormalWishart
        return joint(mu, kappa, law.df - 1, law.scale)
    return None


def _root(gaussian: Any) -> Floats:
    """The triangular root of the precision, which holds digits that the covariance has lost."""
    if isinstance(gaussian, laws.Normal):
        return np.diag(1 / np.ravel(gaussian.sigma))
    return gaussian.root


def _confirm(target: LogDensitySlice, factors: list[Factor]) -> None:
    """Hold the fit to fresh points: its own draws, stretched far into the tails."""
    shapes, rng = target.density.shapes, np.random.default_rng(1)
    draws = {n: x for factor in factors for n, x in factor.sample(40, rng).items()}
    x = points.flatten(draws, shapes)
    discrete = np.isin(target.owners, target.density.discrete)
    stretches = np.where(discrete, 1, np.resize(_STRETCHES, (len(x), 1)))
    x = np.vstack([target.origin, target.origin + stretches * (x - target.origin)])
    fitted = np.sum([factor.logpdf(points.unflatten(x, shapes)) for factor in factors], axis=0)
    x, fall = x[np.isfinite(fitted)], (fitted - fitted[0])[np.isfinite(fitted)]
    logp = target.at(x)
    left_over = (logp - target.origin_logp - fall)[np.isfinite(logp)]
    allowed = (1e-5 + 1e3 * target.noise) * (1 + abs(fall[np.isfinite(logp)]))
    if not np.isfinite(fitted[0]) or (abs(left_over) > allowed).any():
        raise _only_conditionally([*shapes])


def _only_conditionally(names: Sequence[str]) -> NotConjugate:
    return NotConjugate(
        f"each element of {listed(names)} is in a known family given the others, "
        "but together they are not"
    )
