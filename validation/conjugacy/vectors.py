"""The families of a whole vector or matrix, fitted while the other variables are held."""

from contextlib import suppress
from typing import Any

import numpy as np

from bayescheck.analytic import distributions as laws
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError, NotConjugate
from bayescheck.validation.conjugacy.regression import MOST_MISFIT, regress
from bayescheck.validation.conjugacy.slice import Columns, LogDensitySlice
from bayescheck.validation.tolerances import EPSILON

MOST_CORRELATED = 300  # a Gaussian in d dimensions takes d²/2 evaluations


def fit_tied(target: LogDensitySlice, name: str) -> Any:
    """The law of a variable whose elements cannot move alone: a simplex or a covariance matrix."""
    columns, shape = target.columns([name]), target.density.shapes[name]
    origin, other = (x[columns].reshape(shape) for x in (target.origin, target.other))
    with suppress(InputError, np.linalg.LinAlgError, NotConjugate):
        if np.allclose([origin.sum(axis=-1), other.sum(axis=-1)], 1):
            return _dirichlet(target, columns, origin)
        if origin.ndim == 2 and len(origin) == len(origin.T) and np.allclose(other, other.T):
            return _wishart(target, columns, origin)
    raise NotConjugate(f"the density of {name} is in no known family")


def _coefficients(target: LogDensitySlice, statistics: Floats, logp: Floats) -> Floats:
    fit = regress(statistics, logp - target.origin_logp, target.noise_at(logp))
    if fit.misfit > MOST_MISFIT or not np.isfinite(logp).all():
        raise NotConjugate
    return fit.coefficients


def _dirichlet(target: LogDensitySlice, columns: Columns, origin: Floats) -> Any:
    k = origin.shape[-1]
    rows = origin.reshape(-1, 1, k)
    x = rows * np.vstack([np.ones(k), 1e-8 ** np.eye(k), 0.1 ** np.eye(k), 1e-3 ** np.tri(k)])
    x /= x.sum(axis=-1, keepdims=True)
    logp = target.varying(columns.reshape(-1, k), x)
    powers = _coefficients(target, np.log(x / rows), logp)
    return laws.Dirichlet(powers.T.reshape(origin.shape) + 1)


def _wishart(target: LogDensitySlice, columns: Columns, origin: Floats) -> Any:
    """The statistics are log|W| and the entries of W or of its inverse; W is 1 at the origin."""
    p, root, rng = len(origin), np.linalg.cholesky(origin), np.random.default_rng(0)
    upper = np.triu_indices(p)
    count = 2 * len(upper[0]) + 12
    factors = rng.standard_normal((count, p, 3 * p))
    w = factors @ factors.mT / (3 * p) * np.geomspace(1e-3, 1e3, count)[:, None, None]
    x = root @ w @ root.T
    logp = target.varying(columns[None], ((x + x.mT) / 2).reshape(1, count, -1))

    def power_and_matrix(entries: Floats) -> tuple[Floats, Floats]:
        """For the log density power · log|W| − trace(matrix · entries) / 2."""
        statistics = np.column_stack([np.linalg.slogdet(w).logabsdet, entries[:, *upper]])
        power, *slopes = _coefficients(target, statistics[None], logp)[:, 0]
        half = np.zeros((p, p))
        half[upper] = slopes
        return power, -(half + half.T)

    try:
        power, matrix = power_and_matrix(w)
        return laws.Wishart(2 * power + p + 1, _sandwich(root, np.linalg.inv(matrix)))
    except NotConjugate:
        power, matrix = power_and_matrix(np.linalg.inv(w))
        return laws.InverseWishart(-2 * power - p - 1, _sandwich(root, matrix))


def fit_gaussian(target: LogDensitySlice, columns: Columns, sd: Floats) -> laws.MvNormal:
    """The law of correlated elements, whose sds given each other are `sd`.

    There is one evaluation for each statistic, along each axis and each pair of axes, so the
    regression solves by differences. A second pass along the axes that the first found keeps the
    digits of an ill-conditioned covariance.
    """
    d = len(columns)
    if d > MOST_CORRELATED:
        raise NotConjugate(f"{d} elements are correlated, and the limit is {MOST_CORRELATED}")
    mean, axes = target.origin[columns], np.diag(sd)
    reach = max(64, np.sqrt(target.noise / EPSILON))

    def logp(steps: Floats) -> Floats:
        return target.varying(columns[None], (mean + steps)[None])[0]

    for _ in range(3):
        steps = reach * axes.T
        (centre,), up, down = np.split(logp(np.vstack([0 * mean, steps, -steps])), [1, d + 1])
        precision = np.diag(2 * centre - up - down)
        pairs = np.tril_indices(d, -1)
        for chunk in np.array_split(np.transpose(pairs), 1 + d**3 // 2**22):
            i, j = chunk.T
            both = logp(steps[i] + steps[j]) if i.size else 0
            precision[i, j] = precision[j, i] = up[i] + up[j] - both - centre
        values, vectors = np.linalg.eigh(np.nan_to_num(precision / reach**2, posinf=0, neginf=0))
        if not values[0] > 0:
            raise NotConjugate("the curvature is singular: the posterior may be improper")
        whitening = vectors / np.sqrt(values)
        axes = axes @ whitening
        mean = mean + axes @ ((up - down) / (2 * reach) @ whitening)
        if values[-1] < 100 * values[0]:
            break
    return laws.MvNormal.from_root(np.linalg.qr(np.linalg.inv(axes), mode="r"), mu=mean)


def _sandwich(bread: Floats, filling: Floats) -> Floats:
    product = bread @ filling @ bread.T
    return (product + product.T) / 2
