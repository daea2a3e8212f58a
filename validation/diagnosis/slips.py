"""The classic slips, each recognised by working out the wrong value that it would give."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import betaln, gammaln

from bayescheck.analytic.distributions import Beta, Dirichlet, Gamma, InverseGamma, Pareto, StudentT
from bayescheck.analytic.posterior import Point, Posterior
from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.conjugacy.regression import regress
from bayescheck.validation.conjugacy.slice import LogDensitySlice
from bayescheck.validation.tolerances import EPSILON

type Parameters = Mapping[str, Any]
type Suspects = Iterator[tuple[str, Any]]  # a slip in words, and the value that it leads to

_MOST_TRIED = 6  # variables, each of which costs three more evaluations of the claim
_ROUNDING = 1e-9  # of a fitted parameter, in sds
_CLOSE = 1e-3  # as a share of the error, so that a value typed to a few digits still matches


def explaining(claimed: Any, implied: Any, suspects: Suspects) -> list[str]:
    """The slips that lead to the claimed value."""
    gap = np.max(abs(claimed - implied))
    return [slip for slip, value in suspects if np.max(abs(claimed - value)) < _CLOSE * gap]


def is_matrix(key: str, parameters: Parameters) -> bool:
    return key == "covariance" or (key == "scale" and "df" in parameters)


def in_parameter(
    key: str, claimed: Parameters, implied: Parameters, prior: Parameters, observations: int
) -> Suspects:
    """`prior` is empty if it is of another family. In a slip, {} stands for the wrong keys."""
    value = implied[key]
    if is_matrix(key, implied):
        yield "a matrix taken for its inverse", np.linalg.inv(value)
    elif key in ("rate", "scale"):
        mixed_up = "rate taken for a scale" if key == "rate" else "scale taken for a rate"
        yield f"a {mixed_up}", 1 / value
        if prior:
            yield f"the prior's {mixed_up}", value - prior[key] + 1 / prior[key]
    elif key in ("mu", "sigma") and "sigma" in implied:
        other = "sigma" if key == "mu" else "mu"
        error = abs(claimed[other] - implied[other])
        for slip, law in _in_gaussian(implied, prior, observations):
            # A slip that would have moved the other parameter too is not the one.
            if np.all(abs(claimed[other] - law[other]) <= error + _ROUNDING * implied["sigma"]):
                yield slip, law[key]
        if prior:
            yield "the prior left out of {}", _without_prior(implied, prior)[key]
    elif key in ("alpha", "beta") and "beta" in implied:
        yield "alpha and beta swapped", implied["beta" if key == "alpha" else "alpha"]
    if prior:
        yield "the data left out of {}", prior[key]
        if key in ("alpha", "beta", "shape", "rate", "kappa"):
            yield "the prior left out of {}", value - prior[key]


def _without_prior(implied: Parameters, prior: Parameters) -> Point:
    """The normal that the likelihood alone gives."""
    precision, of_prior = implied["sigma"] ** -2, prior["sigma"] ** -2
    mu = (implied["mu"] * precision - prior["mu"] * of_prior) / (precision - of_prior)
    return {"mu": mu, "sigma": abs(precision - of_prior) ** -0.5}


def _in_gaussian(
    implied: Parameters, prior: Parameters, observations: int
) -> Iterator[tuple[str, Point]]:
    """A slip in the prior's or the noise's precision moves the mean as well as the sd."""
    mu, sd = implied["mu"], implied["sigma"]
    for slip, power in [("variance taken for an sd", 2), ("sd taken for a variance", 1 / 2)]:
        yield f"{'a' if power == 2 else 'an'} {slip}", {"mu": mu, "sigma": sd**power}
        if not (prior and observations):
            continue
        data = _without_prior(implied, prior)
        from_prior, from_data = prior["sigma"] ** -2, data["sigma"] ** -2
        for whose, of_prior, of_data in [
            ("prior's", from_prior**power, from_data),
            ("noise's", from_prior, observations * (from_data / observations) ** power),
        ]:
            precision = of_prior + of_data
            mean = (of_prior * prior["mu"] + np.nan_to_num(of_data * data["mu"])) / precision
            yield f"the {whose} {slip}", {"mu": mean, "sigma": precision**-0.5}
    yield "a precision taken for an sd", {"mu": mu, "sigma": sd**-2}
    yield "a precision taken for a variance", {"mu": mu, "sigma": 1 / sd}


def common(explanations: Sequence[tuple[str, list[str]]]) -> list[str]:
    """The slips that explain every wrong parameter, given each one's key and its own slips."""
    keys = " and ".join(dict.fromkeys(key for key, _ in explanations))
    candidates = (slip for _, found in explanations[:1] for slip in found)
    return [s.format(keys) for s in candidates if all(s in found for _, found in explanations)]


def in_t_scale(law: StudentT) -> Suspects:
    yield "the t's squared scale taken for its scale", law.scale**2
    yield "the t's sd taken for its scale", law.sd()
    yield "the t's variance taken for its scale", law.sd() ** 2


def in_summary(wanted: str, name: str, implied: Posterior, with_jacobian: Point) -> Suspects:
    """Other points that get taken for the `wanted` one, the mode or the mean.

    `with_jacobian` is the mode on the unconstrained scale, or empty if no Jacobian is to blame.
    """
    marginal, several = implied[name], len(implied.names) > 1
    rivals: dict[str, Callable[[], Floats]] = {
        "the mean": marginal.mean,
        "the marginal mode" if several else "the mode": marginal.mode,
        "the median": marginal.median,
    }
    if several and wanted == "mode":
        wanted = "joint mode"
    elif several:
        rivals["the joint mode"] = lambda: implied.joint_mode()[name]
    for rival, value in rivals.items():
        with suppress(ValueError, ArithmeticError):  # it may not be unique
            yield f"{rival} taken for the {wanted}", value()
    if wanted != "mean" and name in with_jacobian:
        slip = "a Jacobian left in, which gives the mode on the unconstrained scale"
        yield slip, with_jacobian[name]


# The logs of the integrals of x^(alpha − 1) (1 − x)^(beta − 1) and its like.
_LOG_NORMALISERS: dict[type, Callable[..., Any]] = {
    Beta: betaln,
    Gamma: lambda shape, rate: gammaln(shape) - shape * np.log(rate),
    InverseGamma: lambda shape, scale: gammaln(shape) - shape * np.log(scale),
    Dirichlet: lambda alpha: gammaln(alpha).sum() - gammaln(alpha.sum(-1)).sum(),
    Pareto: lambda shape, minimum: -np.log(shape) - shape * np.log(minimum),
}


def in_evidence(exact: float, posterior: Any, prior: Any, observations: int) -> Suspects:
    """`posterior` and `prior` are laws, or None."""
    yield "the evidence taken for its logarithm", np.exp(exact)
    yield "a logarithm to base 10", exact / np.log(10)
    yield "the sign reversed", -exact
    for count in sorted({1, observations} - {0}):
        yield f"a dropped constant, (2π)^(−{count}/2)", exact + count / 2 * np.log(2 * np.pi)
    if type(posterior) is type(prior) and (normaliser := _LOG_NORMALISERS.get(type(prior))):
        after, before = (np.sum(normaliser(*law.parameters.values())) for law in (posterior, prior))
        likelihood = "the likelihood's (such as a binomial coefficient or a factorial)"
        yield f"a dropped constant, {likelihood}", after - before
        if min(abs(before), abs(after - before - exact)) > 1e-9:
            yield "dropped constants, the prior's and the likelihood's", after
        yield "a dropped constant, the prior's normaliser", exact + before


class Residual:
    """The claim's log density less the model's, near the model's mode."""

    def __init__(self, model: LogDensitySlice, claim: LogDensitySlice) -> None:
        self.model, self.claim = model, claim
        x = np.vstack([model.origin, model.neighbours])
        self.x, self.logp = x, model.at(x)
        self.values = claim.at(x) - self.logp
        self.noise = 1e-9 + 100 * model.noise_at(self.logp).max()

    def _is_constant(self, values: Floats) -> bool:
        spread = np.ptp(values) + EPSILON * abs(values).max()  # huge values swallow a difference
        return len(values) > 8 and bool(spread < 100 * self.noise)

    def changes_of_variable(self) -> Iterator[str]:
        density = self.model.density
        if self._is_constant(self.values):
            return
        point = points.unflatten(self.x, density.shapes)
        jacobian = density.log_jacobian(*density.unconstrain(point))
        if self._is_constant(self.values - jacobian):
            yield "a Jacobian left in, that of PyMC's unconstrained scale"
        if self._is_constant(self.values + jacobian):
            yield "a Jacobian left out"
        for name in [n for n in self.variables if n not in density.discrete][:_MOST_TRIED]:
            columns = self.model.columns([name])
            for power, slip in [
                (2, f"a variance taken for an sd: the claim is the law of {name}²"),
                (1 / 2, f"an sd taken for a variance: the claim is the law of √{name}"),
                (-1, f"a rate or a precision mixed up with its inverse: it is the law of 1/{name}"),
            ]:
                x = self.x.copy()
                x[:, columns] **= power
                log_slope = (power - 1) * np.log(self.x[:, columns]).sum(axis=1)
                if not np.isfinite(log_slope).all():
                    continue
                if self._is_constant(self.claim.at(x) + log_slope - self.logp):
                    yield slip

    @cached_property
    def variables(self) -> list[str]:
        """Those that the residual moves with."""
        model, names = self.model, list(self.model.density.shapes)
        x = np.tile(model.origin, (len(names), 1))
        for row, columns in zip(x, (model.columns([name]) for name in names), strict=True):
            row[columns] = model.other[columns]
        change = abs(self.claim.at(x) - model.at(x) - self.values[0])
        return [name for name, size in zip(names, change, strict=True) if size > self.noise]

    def extra_term(self, name: str) -> str | None:
        """The one simple term in `name` that accounts for the whole residual, if there is one."""
        x, shape = self.x[:, self.model.columns([name])], self.model.density.shapes[name]
        terms = {"log({})": np.log(x), "log(1 − {})": np.log1p(-x), "{}": x, "{}²": x**2}
        for text, term in (terms | {"(1/{})": 1 / x}).items():
            noise = np.full((1, len(x)), self.noise / 100)
            fit = regress(term.sum(axis=1)[None, :, None], self.values[None], noise)
            if len(x) > 8 and fit.misfit < min(100, np.ptp(self.values) / self.noise / 10):
                summed = "Σ " if shape else ""
                return f"{fit.coefficients.item():.6g} × {summed}{text.format(name)}"
        return None
