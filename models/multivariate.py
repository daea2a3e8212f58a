"""Models with a vector or a matrix for a parameter, and the priors that PyMC lacks for them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions import transforms
from pymc.distributions.distribution import Continuous
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from bayescheck.inputs.arrays import finite, positive, require
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.observations import (
    positive_definite,
    responses,
    same_dimension,
    table,
    vector,
)
from bayescheck.models.gaussian import MeanPrior, given_spread, spread_parameter
from bayescheck.models.priors import Prior, new_model, shape_of, whole_parameter


def mv_normal(data: ArrayLike, *, mu: MeanPrior, covariance: Prior | ArrayLike) -> pm.Model:
    """Each row y ~ MvNormal(mu, covariance). Either is a prior or a known value.

    `mu` may also be a function that gives a prior from an argument called `covariance`.

    `data` holds a row for each observation.

    >>> mu = pm.MvNormal.dist([1, 1], np.eye(2))
    >>> models.mv_normal([[3, 5], [2, 1]], mu=mu, covariance=np.eye(2)).free_RVs
    [mu]
    """
    with new_model() as model:
        if isinstance(covariance, TensorVariable):
            p = max(shape_of(covariance, "covariance"), default=1)
            spread = whole_parameter("covariance", covariance, (p, p))
        else:
            spread = pt.constant(positive_definite(covariance, "covariance"), "noise_covariance")
            p = len(spread.data)
        mean = given_spread(mu, {"covariance": spread})
        if isinstance(mean, TensorVariable):
            mean = whole_parameter("mu", mean, (p,))
        else:
            same_dimension(mu=(mean := vector(mean, "mu")), covariance=np.empty(p))
            mean = pt.constant(mean, "mu")
        pm.MvNormal("y", mean, spread, observed=table(data, p))
    return model


def linear_regression(
    data: ArrayLike,
    design: ArrayLike,
    *,
    coefficients: Prior | Callable[..., Prior],
    noise_sigma: float | None = None,
    **spread: Prior,
) -> pm.Model:
    """y ~ Normal(design · coefficients, noise). An intercept is a column of ones.

    The noise is a known `noise_sigma`, or has a prior on one of `variance`, `sd` and `precision`.
    `coefficients` may be a function that gives a prior from an argument with one of those names.

    `data` holds a response y for each row of `design`. `spread` is the noise's prior, by its name.

    >>> design, b = [[1, 0], [1, 1], [1, 2]], pm.Normal.dist(0, 10, shape=2)
    >>> models.linear_regression([3, 5, 7], design, coefficients=b, noise_sigma=2).free_RVs
    [coefficients]
    """
    x = finite(design, "design")
    x = table(x, x.shape[-1] if x.ndim else 1, "design")
    y = responses(data, x)
    if (noise_sigma is None) == (not spread):
        raise InputError("give either noise_sigma or a prior on variance, sd or precision")
    with new_model() as model:
        if noise_sigma is None:
            spreads = spread_parameter(y, **spread)
        else:
            spreads = {"sd": pt.constant(positive(noise_sigma, "noise_sigma"), "noise_sigma")}
        b = whole_parameter("coefficients", given_spread(coefficients, spreads), x.shape[1:])
        pm.Normal("y", pt.dot(pt.constant(x, "X"), b), spreads["sd"], observed=y)
    return model


class InverseWishartRV(RandomVariable):
    name = "inverse_wishart"
    signature = "(),(p,p)->(p,p)"
    dtype = "floatX"
    _print_name = ("InverseWishart", "\\operatorname{InverseWishart}")

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, df: Any, scale: Any, size: Any) -> Any:
        from scipy.stats import invwishart

        def draw(df: float, scale: Any) -> Any:
            return np.reshape(invwishart.rvs(df, scale, random_state=rng), scale.shape)

        df = df if size is None else np.broadcast_to(df, size)
        return np.vectorize(draw, signature=cls.signature)(df, scale)


class _InverseWishart(Continuous):
    rv_op = InverseWishartRV()

    def support_point(rv: Any, size: Any, df: Any, scale: Any) -> Any:
        return pt.zeros_like(rv) + scale / df[..., None, None]

    def logp(value: Any, df: Any, scale: Any) -> Any:
        """The Wishart density with its two matrices swapped, but for their determinants.

        Inverting `value` instead would raise on a singular matrix, and lose the whole batch.
        """
        root = pt.linalg.cholesky(value)
        above, below = (pt.diagonal(r, 0, -2, -1) for r in (pt.linalg.cholesky(scale), root))
        log_ratio = (value.shape[-1] + 1) * pt.log(above / below).sum(-1)
        return pm.Wishart.logp(scale, df, root) + log_ratio


@transforms._default_transform.register(InverseWishartRV)
def _positive_definite_transform(op: Any, rv: Any) -> Any:
    # With constant indices in place of symbolic ones, the graph is far quicker to compile.
    p = rv.type.shape[-1]
    transform = transforms.CholeskyCovTransform(n=p)
    transform.diag_idxs, transform.tril_idxs = np.arange(1, p + 1).cumsum() - 1, np.tril_indices(p)
    return transform


def inverse_wishart(df: float, scale: ArrayLike) -> Prior:
    """The prior on a covariance whose inverse is Wishart(df, scale⁻¹).

    >>> prior = models.inverse_wishart(4, 2 * np.eye(2))
    >>> models.mv_normal([[2, 3]], mu=[1, 1], covariance=prior).free_RVs
    [covariance]
    """
    freedom, matrix = finite(df, "df"), positive_definite(scale, "scale")
    require(freedom > len(matrix) - 1, freedom, "df", f"above {len(matrix) - 1}")
    return _InverseWishart.dist([freedom, matrix])
