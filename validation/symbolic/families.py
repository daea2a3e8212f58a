"""The families of a rule: each one's log density, its numbers and its SciPy source."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp
from scipy import special, stats
from sympy import Expr, S, log, oo, pi

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.distributions import truncated
from bayescheck.inputs.arrays import Floats, positive, require
from bayescheck.validation.algebra.expressions import Array, Index, LogGamma, fresh
from bayescheck.validation.algebra.simplify import inverse_at, log_det, total

type Vector = Array
type Matrix = Array

_AXES = {Expr: 0, Vector: 1, Matrix: 2}
_POSITIVE = S.Zero, oo
ENDS = "lower", "upper"


@dataclass(frozen=True)
class RuleFamily:
    """`parameters` has each one's number of axes, and `ndim` the variable's.

    `law` gives its distribution, and `source` the same in SciPy. One that can be truncated has a
    `support`, and the source of a form that `stats.truncate` takes.
    """

    name: str
    parameters: Mapping[str, int]
    law: Callable[..., Any] = field(compare=False)
    source: str = ""
    support: tuple[Expr, ...] = ()
    truncatable: str = ""
    ndim: int = 0
    log_density: Any = field(default=None, compare=False)


def _family(
    law: Callable[..., Any], source: str, support: tuple[Expr, ...] = (), truncatable: str = ""
) -> Callable[[Callable[..., Expr]], RuleFamily]:
    """The family of a log density, whose signature gives the names and the axes."""

    def described(log_density: Callable[..., Expr]) -> RuleFamily:
        axes = {name: _AXES[kind] for name, kind in log_density.__annotations__.items()}
        ndim, _ = axes.pop("x"), axes.pop("return")
        name = log_density.__name__
        return RuleFamily(name, axes, law, source, support, truncatable, ndim, log_density)

    return described


def _sd(precision: Floats) -> Floats:
    return positive(precision, "precision") ** -0.5


def _symmetrised(matrix: Floats) -> Floats:
    """An inverse is symmetric only to rounding."""
    near = np.allclose(matrix, matrix.T, 0, 1e-8 * abs(matrix).max())
    return (matrix + matrix.T) / 2 if near else matrix


def _gig(p: Floats, a: Floats, b: Floats) -> Any:
    a, b = positive(a, "a"), positive(b, "b")
    return stats.geninvgauss(p, np.sqrt(a * b), scale=np.sqrt(b / a))


def _labels(logit_p: Floats) -> laws.Categorical:
    logits = np.where(np.isnan(logit_p), -np.inf, logit_p)
    top = logits.max(-1)
    require(np.isfinite(top), top, "the largest log probability", "finite")
    return laws.Categorical(special.log_softmax(logits, axis=-1))


@_family(
    lambda mu, precision: laws.Normal(mu, _sd(precision)),
    "stats.norm({mu}, 1 / np.sqrt({precision}))",
    (-oo, oo),
    "stats.Normal(mu={mu}, sigma=1 / np.sqrt({precision}))",
)
def Normal(x: Expr, mu: Expr, precision: Expr) -> Expr:
    return (log(precision) - log(2 * pi) - precision * (x - mu) ** 2) / 2


@_family(
    lambda mu, precision: truncated.LogNormal(mu, _sd(precision)),
    "stats.lognorm(1 / np.sqrt({precision}), scale=np.exp({mu}))",
    _POSITIVE,
    f"stats.exp({Normal.truncatable})",
)
def LogNormal(x: Expr, mu: Expr, precision: Expr) -> Expr:
    return Normal.log_density(log(x), mu, precision) - log(x)


@_family(
    laws.Gamma,
    "stats.gamma({shape}, scale=1 / {rate})",
    _POSITIVE,
    "stats.make_distribution(stats.gamma)(a={shape}) / {rate}",
)
def Gamma(x: Expr, shape: Expr, rate: Expr) -> Expr:
    return shape * log(rate) - LogGamma(shape) + (shape - 1) * log(x) - rate * x


@_family(
    laws.InverseGamma,
    "stats.invgamma({shape}, scale={scale})",
    _POSITIVE,
    "stats.make_distribution(stats.invgamma)(a={shape}) * {scale}",
)
def InverseGamma(x: Expr, shape: Expr, scale: Expr) -> Expr:
    return Gamma.log_density(1 / x, shape, scale) - 2 * log(x)


@_family(
    laws.Beta,
    "stats.beta({alpha}, {beta})",
    (S.Zero, S.One),
    "stats.make_distribution(stats.beta)(a={alpha}, b={beta})",
)
def Beta(x: Expr, alpha: Expr, beta: Expr) -> Expr:
    log_beta = LogGamma(alpha) + LogGamma(beta) - LogGamma(alpha + beta)
    return (alpha - 1) * log(x) + (beta - 1) * log(1 - x) - log_beta


@_family(laws.Pareto, "stats.pareto({shape}, scale={minimum})")
def Pareto(x: Expr, shape: Expr, minimum: Expr) -> Expr:
    return log(shape) + shape * log(minimum) - (shape + 1) * log(x)


@_family(
    laws.PowerLaw,
    "stats.loguniform({lower}, {upper}) if np.all({exponent} == 1) else "
    "stats.truncpareto({exponent} - 1, {upper} / {lower}, scale={lower})",
)
def PowerLaw(x: Expr, exponent: Expr, lower: Expr, upper: Expr) -> Expr:
    if exponent == 1:
        return -log(x) - log(log(upper / lower))
    mass = (lower ** (1 - exponent) - upper ** (1 - exponent)) / (exponent - 1)
    return -exponent * log(x) - log(mass)


@_family(
    lambda lower, upper: stats.uniform(lower, positive(upper - lower, "upper − lower")),
    "stats.uniform({lower}, {upper} - {lower})",
)
def Uniform(x: Expr, lower: Expr, upper: Expr) -> Expr:
    return -log(upper - lower)


@_family(
    lambda mu, lam: stats.invgauss(positive(mu, "mu") / positive(lam, "lam"), scale=lam),
    "stats.invgauss({mu} / {lam}, scale={lam})",
)
def Wald(x: Expr, mu: Expr, lam: Expr) -> Expr:
    return (log(lam) - log(2 * pi) - 3 * log(x) - lam * (x - mu) ** 2 / (mu**2 * x)) / 2


@_family(_gig, "stats.geninvgauss({p}, np.sqrt({a} * {b}), scale=np.sqrt({b} / {a}))")
def GIG(x: Expr, p: Expr, a: Expr, b: Expr) -> Expr:
    constant = p / 2 * log(a / b) - log(2 * sp.besselk(p, sp.sqrt(a * b)))
    return constant + (p - 1) * log(x) - (a * x + b / x) / 2


@_family(laws.VonMises, "stats.vonmises({kappa}, loc={mu})")
def VonMises(x: Expr, mu: Expr, kappa: Expr) -> Expr:
    return kappa * sp.cos(x - mu) - log(2 * pi) - log(sp.besseli(0, kappa))


@_family(
    lambda logit_p: _labels(np.stack([np.minimum(-logit_p, 0), np.minimum(logit_p, 0)], -1)),
    "stats.bernoulli(special.expit({logit_p}))",
)
def Bernoulli(x: Expr, logit_p: Expr) -> Expr:
    return x * logit_p - log(1 + sp.exp(logit_p))


@_family(_labels, "bc.categorical(logits={logit_p})")
def Categorical(x: Expr, logit_p: Vector) -> Expr:
    body, (k,) = logit_p.opened()
    return logit_p.at(x) - log(total(sp.exp(body), k))


@_family(laws.Dirichlet, "stats.dirichlet({alpha})")
def Dirichlet(x: Vector, alpha: Vector) -> Expr:
    a, (k,) = alpha.opened()
    return LogGamma(total(a, k)) - total(LogGamma(a), k) + total((a - 1) * log(x.at(k)), k)


@_family(
    lambda mu, precision: laws.MvNormal(mu, _symmetrised(np.linalg.inv(precision))),
    "stats.multivariate_normal({mu}, np.linalg.inv({precision}))",
)
def MvNormal(x: Vector, mu: Vector, precision: Matrix) -> Expr:
    p, (j, k) = precision.opened()
    distance = total((x.at(j) - mu.at(j)) * p * (x.at(k) - mu.at(k)), j, k)
    return (log_det(precision) - j.length * log(2 * pi) - distance) / 2


def _log_wishart_constant(df: Expr, side: Expr) -> Expr:
    k = Index.over(side)
    multigamma = side * (side - 1) / 4 * log(pi) + total(LogGamma((df - k) / 2), k)
    return -df * side / 2 * log(2) - multigamma


@_family(lambda df, scale: laws.Wishart(df, _symmetrised(scale)), "stats.wishart({df}, {scale})")
def Wishart(x: Matrix, df: Expr, scale: Matrix) -> Expr:
    j, k = fresh(x.lengths)
    trace = total(inverse_at(scale, j, k) * x.at(j, k), j, k)
    kernel = (df - j.length - 1) * log_det(x) - trace - df * log_det(scale)
    return kernel / 2 + _log_wishart_constant(df, j.length)


@_family(
    lambda df, scale: laws.InverseWishart(df, _symmetrised(scale)),
    "stats.invwishart({df}, {scale})",
)
def InverseWishart(x: Matrix, df: Expr, scale: Matrix) -> Expr:
    j, k = fresh(x.lengths)
    trace = total(scale.at(j, k) * inverse_at(x, j, k), j, k)
    kernel = df * log_det(scale) - (df + j.length + 1) * log_det(x) - trace
    return kernel / 2 + _log_wishart_constant(df, j.length)


@dataclass(frozen=True)
class RuleFactor:
    """The law of `variable` to the `power`, with parameters that depend on the `batch` indices.

    With an `element` index, it is the law of that one element. A parameter called `lower` or
    `upper` that the family does not have truncates it.
    """

    variable: str
    family: RuleFamily
    parameters: Mapping[str, Expr]
    batch: tuple[Index, ...] = ()
    power: Expr = S.One
    element: Index | None = None

    @property
    def is_truncated(self) -> bool:
        return len(self.parameters) > len(self.family.parameters)

    @property
    def family_name(self) -> str:
        return f"Truncated{self.family.name}" if self.is_truncated else self.family.name

    @property
    def indices(self) -> tuple[Index, ...]:
        return self.batch if self.element is None else (self.element,)

    @property
    def formulas(self) -> list[Expr]:
        return [*self.parameters.values(), self.power]
