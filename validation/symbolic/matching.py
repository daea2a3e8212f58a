"""The family whose sufficient statistics are those of a variable's terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import sympy as sp
from sympy import Expr, S, log, oo, pi

from bayescheck.inputs.errors import NotConjugate
from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.expressions import Array, At, Delta, Index, base_of
from bayescheck.validation.algebra.simplify import diagonal, inverse_at, rewrite, total
from bayescheck.validation.algebra.terms import Term
from bayescheck.validation.algebra.tidy import tidy
from bayescheck.validation.model.variables import is_simplex
from bayescheck.validation.symbolic import families as fam
from bayescheck.validation.symbolic.families import RuleFactor
from bayescheck.validation.symbolic.statistics import Target, summands

type Ends = tuple[Expr, Expr]


@dataclass(frozen=True)
class Match:
    """`kernel` is the variable's terms, collected. A Gaussian's `mu` is still precision × mean."""

    factor: RuleFactor
    kernel: Sequence[Term]


def continuous(target: Target, terms: Sequence[Term], ends: Callable[[], Ends]) -> Match:
    if isinstance(target.symbol, ex.Symmetric):
        return _matrix(target, terms)
    if any(target.only_use(term.statistic) is None for term in terms):
        return _gaussian_vector(target, terms, ends())
    x, found = target.element, dict[Expr, Expr]()
    for term in terms:
        use = target.only_use(term.statistic)
        statistic = term.statistic.xreplace({use: x})
        if ex.involves(statistic, term.bound):
            raise target.in_the_way(term.whole)
        found[statistic] = found.get(statistic, 0) + target.coefficient(term, use, target.axes)
    found = {statistic: c for statistic, raw in found.items() if (c := tidy(raw)) != 0}
    kernel = [Term(c, statistic, target.axes) for statistic, c in found.items()]
    if is_simplex(target.joint.model, target.joint.model[target.name]):
        if not target.axes or set(found) - {log(x)}:
            raise _misfit(target, kernel, {log(x)})
        alpha = Array.of(found.get(log(x), S.Zero) + 1, target.axes[-1])
        return _matched(target, kernel, fam.Dirichlet, alpha)
    lower, upper = ends()
    if not (matched := _scalar(x, found, lower, upper)):
        usual = [x, x**2] if lower != 0 else [log(x), log(1 - x)] if upper == 1 else [log(x)]
        if len(usual) == 1:
            usual += [s for s in found if s.as_base_exp()[0] == x][:1]
        raise _misfit(target, kernel, set(usual))
    family, values, power = matched
    parameters = dict(zip(family.parameters, map(tidy, values), strict=True))
    for side, end, whole in zip(fam.ENDS, (lower, upper), family.support, strict=False):
        if end**power != whole:
            parameters[side] = end**power
    return Match(RuleFactor(target.name, family, parameters, target.axes, power), kernel)


def _matched(target: Target, kernel: list[Term], family: fam.RuleFamily, *values: Expr) -> Match:
    parameters = dict(zip(family.parameters, values, strict=True))
    batch = target.axes[: len(target.axes) - family.ndim]
    return Match(RuleFactor(target.name, family, parameters, batch), kernel)


def _misfit(target: Target, kernel: Sequence[Term], usual: set[Expr]) -> NotConjugate:
    odd = [term for term in kernel if term.statistic not in usual]
    if not odd:
        return target.no_rule("no family has its terms and its support")
    why = "fits no family beside the others" if len(odd) < len(kernel) else "fits no family"
    return target.in_the_way(odd[-1].whole, why)


def _scalar(
    x: Expr, found: dict[Expr, Expr], lower: Expr, upper: Expr
) -> tuple[fam.RuleFamily, Sequence[Expr], Expr] | None:
    """The family, its parameters, and the power of x that has it."""

    def of(statistic: Expr) -> Expr:
        return found.get(statistic, S.Zero)

    def only(*statistics: Expr) -> bool:
        return set(found) <= set(statistics)

    if only(x, x**2) and x**2 in found:
        return fam.Normal, [of(x), -2 * of(x**2)], S.One
    if only(sp.cos(x), sp.sin(x)) and found and (lower, upper) == (-pi, pi):
        c, s = of(sp.cos(x)), of(sp.sin(x))
        return fam.VonMises, [sp.atan2(s, c, evaluate=False), sp.sqrt(c**2 + s**2)], S.One
    if only(log(x), log(1 - x)) and (log(1 - x) in found or (lower, upper) == (0, 1)):
        return fam.Beta, [of(log(x)) + 1, of(log(1 - x)) + 1], S.One
    if not found and lower != -oo and upper != oo:
        return fam.Uniform, [lower, upper], S.One
    if not lower.is_nonnegative:
        return None
    order = of(log(x)) + 1
    if only(log(x)) and upper != oo:
        return fam.PowerLaw, [1 - order, lower, upper], S.One
    if only(log(x)):
        return (fam.Pareto, [-order, lower], S.One) if lower != 0 else None
    if only(log(x), log(x) ** 2):
        return fam.LogNormal, [order, -2 * of(log(x) ** 2)], S.One
    powers = [s.as_base_exp()[1] for s in found if s.as_base_exp()[0] == x]
    power = abs(powers[0]) if powers else S.One
    if not power.is_positive or not only(log(x), x**power, x**-power):
        return None
    order, rate, scale = order / power, -of(x**power), -of(x**-power)
    if scale == 0:
        return fam.Gamma, [order, rate], power
    if rate == 0:
        return fam.InverseGamma, [-order, scale], power
    if (lower, upper) != (0, oo):
        return None
    if order == S.Half:
        return fam.Wald, [sp.sqrt(rate / scale), 2 * rate], -power
    if order == -S.Half:
        return fam.Wald, [sp.sqrt(scale / rate), 2 * scale], power
    return fam.GIG, [order, 2 * rate, 2 * scale], power


def _gaussian_vector(target: Target, terms: Sequence[Term], ends: Ends) -> Match:
    """Elements may meet in products along the last axis only."""
    j = target.axes[-1]
    k, linear, quadratic = Index.over(j.length), S.Zero, S.Zero
    for term in terms:
        powers = [factor.as_base_exp() for factor in sp.Mul.make_args(term.statistic)]
        uses = [use for use, power in powers for _ in range(power if power in (1, 2) else 3)]
        if len(uses) > 2 or any(base_of(use) != target.symbol for use in uses):
            raise target.in_the_way(term.whole)
        if len(uses) == 1:
            linear += target.coefficient(term, uses[0], target.axes)
            continue
        if uses[0].indices[:-1] != uses[1].indices[:-1]:
            raise target.in_the_way(term.whole, "ties its rows together")
        for first, second in (uses, uses[::-1]):
            paired = replace(term, coefficient=term.coefficient * Delta(second.indices[-1], k))
            quadratic -= target.coefficient(paired, first, target.axes)
    if ends != (-oo, oo):
        raise target.no_rule("it is a Gaussian vector with bounds")
    linear, quadratic = tidy(linear), tidy(quadratic)
    x = target.element
    kernel = [Term(linear, x, target.axes)]
    kernel += [Term(-quadratic / 2, x * x.xreplace({j: k}), (*target.axes, k))]
    if (precision := diagonal(quadratic, j, k)) is not None:
        return _matched(target, kernel, fam.Normal, linear, precision)
    return _matched(target, kernel, fam.MvNormal, Array.of(linear, j), Array.of(quadratic, j, k))


def _matrix(target: Target, terms: Sequence[Term]) -> Match:
    *batch, j, k = target.axes
    whole = Array.of(target.element, j, k)
    found = dict.fromkeys([ex.LogDet(whole), target.element, At(ex.Inverse(whole), j, k)], S.Zero)
    for term in terms:
        statistic, uses = term.statistic, target.uses(term.statistic)
        use = uses.pop()
        own = statistic.xreplace(dict(zip(use.indices[:-2], batch, strict=True)))
        weight = term.coefficient * target.weight(use, batch)
        if isinstance(own, At) and (base := At(own.base, *own.indices[:-2], j, k)) in found:
            a, b = statistic.indices[-2:]
            pairs = (Delta(a, j) * Delta(b, k), Delta(a, k) * Delta(b, j))
            found[base] += sum(total(weight * pair, *term.bound) for pair in pairs) / 2
        elif own in found and not uses:
            found[own] += total(weight, *term.bound)
        else:
            raise target.in_the_way(term.whole)
    order, direct, inverse = map(tidy, found.values())
    axes = [tuple(batch), target.axes, target.axes]
    kernel = [*map(Term, (order, direct, inverse), found, axes)]
    if direct != 0 and inverse != 0:
        raise target.in_the_way(kernel[-1].whole, "fits no family beside the others")
    if inverse == 0:
        family, df = fam.Wishart, 2 * order + j.length + 1
        scale = inverse_at(Array.of(tidy(-2 * direct), j, k), j, k)
    else:
        family, df, scale = fam.InverseWishart, -2 * order - j.length - 1, tidy(-2 * inverse)
    return _matched(target, kernel, family, tidy(df), Array.of(scale, j, k))


def discrete(target: Target, log_density: Expr, ends: Callable[[], Ends]) -> Match:
    """A variable with finitely many values, whose statistics are the indicators of those."""
    lower, upper = ends()
    count = S(2) if isinstance(target.symbol, ex.Binary) else upper + 1
    if upper == oo or not lower.is_nonnegative or ex.involves(count, target.axes):
        raise target.no_rule("its values are not a list from 0 to a bound")
    k, logit = Index.over(count), S.Zero
    for term in summands(log_density, target.symbol):
        if (use := target.only_use(term.statistic)) is None:
            advice = f"ties its elements together; ask for one at a time, as '{target.name}[i]'"
            raise target.in_the_way(term.whole, advice)
        body, bound = (term.coefficient * term.statistic).xreplace({use: k}), term.bound
        for label in term.bound:
            if k not in ex.leaves(without := body.xreplace({Delta(k, label): S.Zero})):
                # Only the chosen label's addend changes.
                body = (body.xreplace({Delta(k, label): S.One}) - without).xreplace({label: k})
                bound = tuple(index for index in bound if index != label)
                break
        logit += total(rewrite(body) * target.weight(use, target.axes), *bound)
    logit = tidy(sp.Add(*(t.whole for t in summands(_stepped(logit), k))))
    if lower != 0:
        logit += log(ex.AtLeast(k - lower))
    kernel = [Term(logit.xreplace({k: target.element}), S.One, target.axes)]
    if not isinstance(target.symbol, ex.Binary):
        return _matched(target, kernel, fam.Categorical, Array.of(logit, k))
    odds = logit.xreplace({k: S.One}) - logit.xreplace({k: S.Zero})
    if odds.has(S.ComplexInfinity, S.NaN):
        raise target.in_the_way(kernel[0].whole, "has log 0 at one of its values")
    return _matched(target, kernel, fam.Bernoulli, tidy(odds))


def _stepped(x: Expr) -> Expr:
    """log Γ(u + 1) − log Γ(u) is log u."""
    arguments = {gamma.args[0] for gamma in x.atoms(ex.LogGamma)}
    steps = (u for u in arguments if u + 1 in arguments)
    return x.xreplace({ex.LogGamma(u + 1): ex.LogGamma(u) + log(u) for u in steps})
