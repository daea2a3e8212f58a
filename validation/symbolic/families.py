"""The families of a rule: each one's log density, its numbers and its SciPy source."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp
from scipy import special, stats
from sympy import Expr, S, log, oo, pi

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.distributions.truncated import LogNormal
from bayescheck.analytic.from_scipy import as_marginal
from bayescheck.inputs.arrays import Floats, positive, require
from bayescheck.validation.algebra.expressions import (
    Array,
    Index,
    LogGamma,
    fresh,
    inverse_at,
    log_det,
    total,
)


@dataclass(frozen=True)
class Family:
    """`parameters` has each one's number of axes, and `ndim` the variable's.

    `log_density(x, **parameters)` takes an `Array` wherever there are axes.
    """

    name: str
    parameters: Mapping[str, int]
    log_density: Callable[..., Expr] | None
    law: Callable[..., Any] = field(repr=False)
    source: str = ""
    support: tuple[Expr, Expr] | None = None  # if it can be truncated
    ndim: int = 0


def _normal(x: Expr, mu: Expr, precision: Expr) -> Expr:
    return (log(precision) - log(2 * pi) - precision * (x - mu) ** 2) / 2


def _gamma(x: Expr, shape: Expr, rate: Expr) -> Expr:
    return shape * log(rate) - LogGamma(shape) + (shape - 1) * log(x) - rate * x


def _beta(x: Expr, alpha: Expr, beta: Expr) -> Expr:
    log_beta = LogGamma(alpha) + LogGamma(beta) - LogGamma(alpha + beta)
    return (alpha - 1) * log(x) + (beta - 1) * log(1 - x) - log_beta


def _power_law(x: Expr, exponent: Expr, lower: Expr, upper: Expr) -> Expr:
    if exponent == 1:
        return -log(x) - log(log(upper / lower))
    mass = (lower ** (1 - exponent) - upper ** (1 - exponent)) / (exponent - 1)
    return -exponent * log(x) - log(mass)


def _inverse_gaussian(x: Expr, p: Expr, a: Expr, b: Expr) -> Expr:
    constant = p / 2 * log(a / b) - log(2 * sp.besselk(p, sp.sqrt(a * b)))
    return constant + (p - 1) * log(x) - (a * x + b / x) / 2


def _wald(x: Expr, mu: Expr, lam: Expr) -> Expr:
    return (log(lam) - log(2 * pi) - 3 * log(x) - lam * (x - mu) ** 2 / (mu**2 * x)) / 2


def _von_mises(x: Expr, mu: Expr, kappa: Expr) -> Expr:
    return kappa * sp.cos(x - mu) - log(2 * pi) - log(sp.besseli(0, kappa))


def _categorical(x: Expr, logit_p: Array) -> Expr:
    body, (k,) = logit_p.opened()
    return logit_p.at(x) - log(total(sp.exp(body), k))


def _dirichlet(x: Array, alpha: Array) -> Expr:
    a, (k,) = alpha.opened()
    return LogGamma(total(a, k)) - total(LogGamma(a), k) + total((a - 1) * log(x.at(k)), k)


def _mv_normal(x: Array, mu: Array, precision: Array) -> Expr:
    p, (j, k) = precision.opened()
    distance = total((x.at(j) - mu.at(j)) * p * (x.at(k) - mu.at(k)), j, k)
    return (log_det(precision) - j.length * log(2 * pi) - distance) / 2


def _log_wishart_constant(df: Expr, side: Expr) -> Expr:
    k = Index.over(side)
    multigamma = side * (side - 1) / 4 * log(pi) + total(LogGamma((df - k) / 2), k)
    return -df * side / 2 * log(2) - multigamma


def _wishart(x: Array, df: Expr, scale: Array) -> Expr:
    j, k = fresh(x.lengths)
    trace = total(inverse_at(scale, j, k) * x.at(j, k), j, k)
    kernel = (df - j.length - 1) * log_det(x) - trace - df * log_det(scale)
    return kernel / 2 + _log_wishart_constant(df, j.length)


def _inverse_wishart(x: Array, df: Expr, scale: Array) -> Expr:
    j, k = fresh(x.lengths)
    trace = total(scale.at(j, k) * inverse_at(x, j, k), j, k)
    kernel = df * log_det(scale) - (df + j.length + 1) * log_det(x) - trace
    return kernel / 2 + _log_wishart_constant(df, j.length)


def _sd(precision: Floats) -> Floats:
    return positive(precision, "precision") ** -0.5


def _symmetrised(matrix: Floats) -> Floats:
    """An inverse is symmetric only to rounding."""
    near = np.allclose(matrix, matrix.T, 0, 1e-8 * abs(matrix).max())
    return (matrix + matrix.T) / 2 if near else matrix


def _labels(logit_p: Floats) -> laws.Categorical:
    logits = np.where(np.isnan(logit_p), -np.inf, logit_p)
    top = logits.max(-1)
    require(np.isfinite(top), top, "the largest log probability", "finite")
    return laws.Categorical(special.log_softmax(logits, axis=-1))


def _uniform(lower: Floats, upper: Floats) -> Any:
    return as_marginal(stats.uniform(lower, positive(upper - lower, "upper − lower")))


def _inverse_gaussian_law(p: Floats, a: Floats, b: Floats) -> Any:
    a, b = positive(a, "a"), positive(b, "b")
    return as_marginal(stats.geninvgauss(p, np.sqrt(a * b), scale=np.sqrt(b / a)))


def _scalars(*names: str) -> dict[str, int]:
    return dict.fromkeys(names, 0)


_POSITIVE = S.Zero, oo
NORMAL = Family(
    "Normal",
    _scalars("mu", "precision"),
    _normal,
    lambda mu, precision: laws.Normal(mu, _sd(precision)),
    "stats.norm({mu}, 1 / np.sqrt({precision}))",
    (-oo, oo),
)
LOG_NORMAL = Family(
    "LogNormal",
    _scalars("mu", "precision"),
    lambda x, mu, precision: _normal(log(x), mu, precision) - log(x),
    lambda mu, precision: LogNormal(mu, _sd(precision)),
    "stats.lognorm(1 / np.sqrt({precision}), scale=np.exp({mu}))",
    _POSITIVE,
)
GAMMA = Family(
    "Gamma",
    _scalars("shape", "rate"),
    _gamma,
    laws.Gamma,
    "stats.gamma({shape}, scale=1 / {rate})",
    _POSITIVE,
)
INVERSE_GAMMA = Family(
    "InverseGamma",
    _scalars("shape", "scale"),
    lambda x, shape, scale: _gamma(1 / x, shape, scale) - 2 * log(x),
    laws.InverseGamma,
    "stats.invgamma({shape}, scale={scale})",
    _POSITIVE,
)
BETA = Family(
    "Beta",
    _scalars("alpha", "beta"),
    _beta,
    laws.Beta,
    "stats.beta({alpha}, {beta})",
    (S.Zero, S.One),
)
PARETO = Family(
    "Pareto",
    _scalars("shape", "minimum"),
    lambda x, shape, minimum: log(shape) + shape * log(minimum) - (shape + 1) * log(x),
    laws.Pareto,
    "stats.pareto({shape}, scale={minimum})",
)
POWER_LAW = Family(
    "PowerLaw",
    _scalars("exponent", "lower", "upper"),
    _power_law,
    laws.PowerLaw,
    "stats.loguniform({lower}, {upper}) if np.all({exponent} == 1) else "
    "stats.truncpareto({exponent} - 1, {upper} / {lower}, scale={lower})",
)
UNIFORM = Family(
    "Uniform",
    _scalars("lower", "upper"),
    lambda x, lower, upper: -log(upper - lower),
    _uniform,
    "stats.uniform({lower}, {upper} - {lower})",
)
WALD = Family(
    "Wald",
    _scalars("mu", "lam"),
    _wald,
    lambda mu, lam: as_marginal(
        stats.invgauss(positive(mu, "mu") / positive(lam, "lam"), scale=lam)
    ),
    "stats.invgauss({mu} / {lam}, scale={lam})",
)
GIG = Family(
    "GIG",
    _scalars("p", "a", "b"),
    _inverse_gaussian,
    _inverse_gaussian_law,
    "stats.geninvgauss({p}, np.sqrt({a} * {b}), scale=np.sqrt({b} / {a}))",
)
VON_MISES = Family(
    "VonMises",
    _scalars("mu", "kappa"),
    _von_mises,
    laws.VonMises,
    "stats.vonmises({kappa}, loc={mu})",
)
BERNOULLI = Family(
    "Bernoulli",
    _scalars("logit_p"),
    lambda x, logit_p: x * logit_p - log(1 + sp.exp(logit_p)),
    lambda logit_p: _labels(np.stack([np.minimum(-logit_p, 0), np.minimum(logit_p, 0)], -1)),
    "stats.bernoulli(special.expit({logit_p}))",
)
CATEGORICAL = Family(
    "Categorical", {"logit_p": 1}, _categorical, _labels, "bc.categorical(logits={logit_p})"
)
DIRICHLET = Family(
    "Dirichlet", {"alpha": 1}, _dirichlet, laws.Dirichlet, "stats.dirichlet({alpha})", ndim=1
)
MV_NORMAL = Family(
    "MvNormal",
    {"mu": 1, "precision": 2},
    _mv_normal,
    lambda mu, precision: laws.MvNormal(mu, _symmetrised(np.linalg.inv(precision))),
    "stats.multivariate_normal({mu}, np.linalg.inv({precision}))",
    ndim=1,
)
WISHART = Family(
    "Wishart",
    {"df": 0, "scale": 2},
    _wishart,
    lambda df, scale: laws.Wishart(df, _symmetrised(scale)),
    "stats.wishart({df}, {scale})",
    ndim=2,
)
INVERSE_WISHART = Family(
    "InverseWishart",
    {"df": 0, "scale": 2},
    _inverse_wishart,
    lambda df, scale: laws.InverseWishart(df, _symmetrised(scale)),
    "stats.invwishart({df}, {scale})",
    ndim=2,
)


@dataclass(frozen=True)
class Factor:
    """The law of `variable` to the `power`, with parameters that depend on the `batch` indices.

    With an `element` index, it is the law of that one element. A parameter called `lower` or
    `upper` that the family does not have truncates it.
    """

    variable: str
    family: Family
    parameters: Mapping[str, Expr]
    batch: tuple[Index, ...] = ()
    power: Expr = S.One
    element: Index | None = None

    @property
    def is_truncated(self) -> bool:
        return len(self.parameters) > len(self.family.parameters)

    @property
    def family_name(self) -> str:
        return "Truncated" * self.is_truncated + self.family.name
