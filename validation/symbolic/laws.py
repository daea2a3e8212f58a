"""A factor's numbers: its distribution at given values, and several factors as one posterior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from sympy import Expr

from bayescheck.analytic import distributions as laws
from bayescheck.analytic.distributions import factor as numerical
from bayescheck.analytic.distributions.preimage import Preimage
from bayescheck.analytic.distributions.truncated import Truncated
from bayescheck.analytic.from_scipy import as_marginal
from bayescheck.inputs.arrays import Floats
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import OUT_OF_RANGE
from bayescheck.validation import points
from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.evaluate import Evaluation
from bayescheck.validation.symbolic import families as fam
from bayescheck.validation.symbolic.families import RuleFactor
from bayescheck.validation.symbolic.joint import LogJoint

type Values = dict[Expr, Any]


class Invalid(InputError):
    """The parameters give no distribution, as a negative shape does."""


class Undefined(Invalid):
    """A parameter is 0/0 or the like, as the mean of an empty group is."""


@dataclass
class _Power:
    power: Floats
    shape: tuple[int, ...]
    sign: Floats
    bounds: tuple[Any, Any] = (0.0, np.inf)

    def forward(self, x: Floats) -> Floats:
        return x**self.power

    def backward(self, y: Floats) -> Floats:
        return y ** (1 / self.power)

    def log_slope(self, x: Floats) -> Floats:
        return np.log(abs(self.power)) + (self.power - 1) * np.log(x)


@dataclass(frozen=True)
class _Named(numerical.Factor):
    """A law that has no name or parameters of its own."""

    name: str
    numbers: dict[str, Any]

    @property
    def family(self) -> str:
        return self.name

    @property
    def parameters(self) -> dict[str, Any]:
        return self.numbers


def numbers(factor: RuleFactor, evaluate: Evaluation) -> dict[str, Floats]:
    try:
        found = {name: evaluate(value, factor.batch) for name, value in factor.parameters.items()}
    except OUT_OF_RANGE as error:
        raise Undefined(f"a parameter of {factor.variable} has no value: {error}") from None
    for name, value in found.items():
        masked = name == "logit_p" and factor.family == fam.Categorical
        undefined = np.isnan(value).all(-1) if masked else ~np.isfinite(value)
        is_open = name in ("lower", "upper", "logit_p") and np.isinf(value).any()
        if undefined.any() and not is_open:
            raise Undefined(f"the {name} of {factor.variable} has no finite value")
    return found


def distribution(factor: RuleFactor, evaluate: Evaluation) -> Any:
    """A `Marginal`, a `Joint`, or a list of those with one for each row."""
    found, family = numbers(factor, evaluate), factor.family
    own = {name: found[name] for name in family.parameters}
    try:
        law = _by_rows(family, own, len(factor.batch) if family.ndim else 0)
    except (InputError, np.linalg.LinAlgError) as error:
        raise Invalid(f"in the {family.name} of {factor.variable}, {error}") from None
    if factor.is_truncated:
        least, most = law.support()
        lower = np.maximum(found.get("lower", least), least)
        upper = np.minimum(found.get("upper", most), most)
        law = Truncated(law, *np.broadcast_arrays(lower, upper, law.mean())[:2])
    if factor.power == 1:
        return law
    power = evaluate(factor.power, factor.batch)
    return Preimage(_Power(power, np.shape(power), np.sign(power)), law)


def _by_rows(family: fam.RuleFamily, found: Mapping[str, Floats], depth: int) -> Any:
    if not depth:
        return as_marginal(law := family.law(**found)) or law
    rows = zip(*found.values(), strict=True)
    return [_by_rows(family, dict(zip(found, row, strict=True)), depth - 1) for row in rows]


def draw(law: Any, rng: np.random.Generator) -> Floats:
    if isinstance(law, list):
        return np.array([draw(row, rng) for row in law])
    if isinstance(law, laws.Joint):
        return next(iter(law.joint_sample((), rng).values()))
    return law.sample((), rng)


def log_density(law: Any, x: Floats) -> float:
    if isinstance(law, list):
        return sum(map(log_density, law, x))
    joint = isinstance(law, laws.Joint)
    return float(np.sum(law.joint_logpdf({law.labels[0]: x}) if joint else law.logpdf(x)))


def parents(
    joint: LogJoint, factors: Sequence[RuleFactor], named: Mapping[Expr, Expr]
) -> list[str]:
    """The variables and data that their parameters have."""
    formulas = [x for factor in factors for x in factor.formulas]
    return joint.used([*formulas, *needed(formulas, named).values()])


def needed(formulas: Sequence[Expr], definitions: Mapping[Expr, Expr]) -> dict[Expr, Expr]:
    """The definitions that they rest on, in order."""
    wanted = set().union(*map(ex.leaves, formulas))
    for symbol in reversed([*definitions]):
        if symbol in wanted:
            wanted |= ex.leaves(definitions[symbol])
    return {symbol: value for symbol, value in definitions.items() if symbol in wanted}


@dataclass(frozen=True)
class FactorsAt:
    """Factors at `values`, as the independent blocks that a posterior is made of."""

    joint: LogJoint
    factors: Sequence[RuleFactor]
    definitions: Mapping[Expr, Expr]
    values: Values

    def shape(self, factor: RuleFactor) -> tuple[int, ...]:
        return () if factor.element else self.joint.shape(factor.variable, self.values)

    def blocks(self) -> list[numerical.Factor]:
        groups: list[list[RuleFactor]] = []
        for factor in self.factors:
            above = parents(self.joint, [factor], self.definitions)
            linked = [g for g in groups if any(f.variable in above for f in g)]
            groups = [g for g in groups if g not in linked]
            groups.append([*(f for g in linked for f in g), factor])
        return [self._alone(*group) if len(group) == 1 else self._linked(group) for group in groups]

    def _at(self, point: Mapping[str, Any]) -> Evaluation:
        given = {self.joint.symbol(name): value for name, value in point.items()}
        return Evaluation(self.values | given, self.definitions)

    def _alone(self, factor: RuleFactor) -> numerical.Factor:
        name, found = factor.variable, numbers(factor, self._at({}))
        slots = ({name: self.shape(factor)},)
        if factor.family == fam.Dirichlet:
            return numerical.Factor(factor.family.law(**found), slots)
        if factor.family == fam.MvNormal and factor.batch:
            return numerical.Factor(laws.MvNormal(*self._moments([factor], slots[0], {})), slots)
        if isinstance(law := distribution(factor, self._at({})), list):
            raise InputError(f"each of {name} has its own {factor.family.name}: use code()")
        if isinstance(law, laws.Distribution | laws.Joint | laws.Categorical | Truncated):
            return numerical.Factor(law, slots)
        root = "" if factor.power == 1 else f"Power({1 / factor.power})Of"
        return _Named(law, slots, root + factor.family_name, found)

    def _linked(self, group: list[RuleFactor]) -> numerical.Factor:
        """Gaussians whose means are linear in each other, and at most one spread for them."""
        first, gaussian = group[0], (fam.Normal, fam.MvNormal)
        spread = None if first.family in gaussian else first
        chain = group[1:] if spread else group
        slot = {factor.variable: self.shape(factor) for factor in chain}
        refusal = InputError(
            f"the posterior of {', '.join(f.variable for f in group)} is in no one family: give a "
            f"value of {first.variable} for the posterior of the rest, or use code()"
        )
        plain = all(f.power == 1 and not f.is_truncated for f in group)
        if not plain or any(factor.family not in gaussian for factor in chain):
            raise refusal
        if spread is None:
            return numerical.Factor(laws.MvNormal(*self._moments(chain, slot, {})), (slot,))
        if spread.family.name not in _WITH_SPREAD:
            raise refusal
        shape, slots = self.shape(spread), (slot, {spread.variable: self.shape(spread)})
        unit = np.eye(shape[-1]) if spread.family.ndim else np.ones(shape)
        (mu, covariance), (moved, doubled) = (
            self._moments(chain, slot, {spread.variable: scale * unit}) for scale in (1, 2)
        )
        growth, *joints = _WITH_SPREAD[spread.family.name]
        if not np.allclose(mu, moved) or not np.allclose(doubled / growth, covariance):
            raise refusal
        own = numbers(spread, self._at({})).values()
        if spread.family.ndim:
            return numerical.Factor(joints[0](mu, 1 / covariance[0, 0], *own), slots)
        if [*slot.values()] == [shape] and chain[0].family == fam.Normal:
            kappa = 1 / np.diag(covariance).reshape(shape)
            return numerical.Factor(joints[0](mu.reshape(shape), kappa, *own), slots)
        if shape:
            raise refusal
        return numerical.Factor(joints[1](mu, covariance, *own), slots)

    def _moments(
        self, chain: list[RuleFactor], slot: points.Shapes, spread: Mapping[str, Any]
    ) -> tuple[Floats, Floats]:
        """Of x = c + A x + noise, with A read off at the unit vectors."""

        def at(x: Floats) -> list[dict[str, Floats]]:
            evaluate = self._at({**points.take(points.unflatten(x[None], slot), 0), **spread})
            return [numbers(factor, evaluate) for factor in chain]

        def means(x: Floats) -> Floats:
            return np.concatenate([np.ravel(found["mu"]) for found in at(x)])

        eye = np.eye(sum(int(np.prod(shape)) for shape in slot.values()))
        centre, blocks = means(0 * eye[0]), []
        for factor, found in zip(chain, at(0 * eye[0]), strict=True):
            side = found["mu"].shape[-1] if factor.family.ndim else 1
            blocks += [*np.linalg.inv(np.reshape(found["precision"], (-1, side, side)))]
        slopes = np.column_stack([means(e) - centre for e in eye]) if len(chain) > 1 else 0
        solve = np.linalg.inv(eye - slopes)
        covariance = solve @ block_diag(*blocks) @ solve.T
        return solve @ centre, (covariance + covariance.T) / 2


# What doubling the spread does to a covariance, and the joint family for one mean and for a vector.
_WITH_SPREAD: dict[str, tuple[Any, ...]] = {
    "InverseGamma": (2, laws.NormalInverseGammaDistribution, laws.MvNormalInverseGamma),
    "Gamma": (0.5, laws.NormalGammaDistribution, laws.MvNormalGamma),
    "InverseWishart": (2, laws.NormalInverseWishartDistribution),
    "Wishart": (0.5, laws.NormalWishart),
}
