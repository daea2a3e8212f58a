"""Claims whose verdict is known: planted slips, and right claims on random models."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
import pymc as pm
from scipy import special, stats

import bayescheck as bc
from bayescheck import analytic, models
from bayescheck.analytic.distributions import Joint
from bayescheck.inputs.seeds import stream
from bayescheck.validation.catalogue import CASES

SIZES = (0.3, 1e-2, 1e-4, 1e-6)
SUPPORT_ENDS = ("minimum", "lower", "upper")


@dataclass(frozen=True)
class Slip:
    """A wrong claim about a case of the catalogue. `claims` are arguments for `check`."""

    case: str
    kind: str
    what: str
    size: float
    claims: dict

    def __str__(self):
        return f"{self.case}: {self.what} ({self.size:g})"

    def check(self, **options):
        return bc.check(CASES[self.case].model(), **self.claims, **options)


def slips():
    """Each parameter of each family is made wrong once. The other kinds take the cases in turn."""
    sizes, kinds, seen = cycle(SIZES), cycle(OTHER_KINDS), set()
    for name, case in CASES.items():
        claim = case.claim()
        if (type(case), type(claim)) in seen or not hasattr(claim, "distribution"):
            continue
        seen.add((type(case), type(claim)))
        law = claim.distribution
        for key, value in law.parameters.items():
            if key not in ("trials", "start"):
                size, kind = next(sizes), "support" if key in SUPPORT_ENDS else "parameter"
                wrong = replace(law, **{key: value * (1 + size)})
                wrong = wrong if isinstance(law, Joint) else {claim.names[0]: wrong}
                yield Slip(name, kind, key, size, {"claim": wrong})
        for size in () if claim[claim.names[0]].discrete else (next(sizes), SIZES[-1]):
            kind = next(kinds)
            yield Slip(name, kind, kind, size, OTHER_KINDS[kind](case, claim, size))
    yield from _structural_slips()


def _scaled(values, size):
    return {name: value * (1 + size) for name, value in values.items()}


def _wrong_marginal(case, claim, size):
    name = claim.names[0]
    law = claim[name]
    if not hasattr(law, "parameters"):  # the entries of a matrix
        return {"mean": {name: law.mean() * (1 + size)}}
    key = list(law.parameters)[1]
    return {"marginals": {name: replace(law, **{key: law.parameters[key] * (1 + size)})}}


OTHER_KINDS = {
    "normalisation": lambda case, claim, size: {
        "claim": lambda **point: np.sum(claim.joint_logpdf(point)) + np.log1p(size)
    },
    "mode": lambda case, claim, size: {"mode": _scaled(claim.joint_mode(), size)},
    "mean": lambda case, claim, size: {
        "mean": _scaled({name: law.mean() for name, law in claim.marginals.items()}, size)
    },
    "evidence": lambda case, claim, size: {
        "claim": claim,
        "log_evidence": case.log_evidence() * (1 + size),
    },
    "marginal": _wrong_marginal,
}


def _structural_slips():
    def slip(case, kind, what, claim, size=1):
        return Slip(case, kind, what, size, {"claim": claim})

    mixture, case = CASES["robust-drug-trial"].claim(), CASES["submarine"]
    lighter = int(np.argmin(mixture.weights))
    yield slip("robust-drug-trial", "missing mode", "one component", mixture.components[lighter])
    for size in SIZES:
        weights = mixture.weights * [1 + size, 1]
        wrong = analytic.Mixture(mixture.components, weights / weights.sum())
        yield slip("robust-drug-trial", "parameter", "a weight", wrong, size)
        wrong = stats.bernoulli(case.claim().mean() * (1 + size))
        yield slip("submarine", "parameter", "the probability", wrong, size)

    for name in ("drug-trial-50", "gamma-poisson", "normal-variance", "von-mises"):
        claim = CASES[name].claim()
        yield slip(name, "family", "a matching Gaussian", stats.norm(claim.mean(), claim.sd()))
    for name in ("normal", "normal-gamma", "regression-known-noise", "regression"):
        yield slip(name, "dependence", "independent marginals", CASES[name].claim().marginals)

    def logit_normal(size):
        case = CASES["drug-trial-logit-normal"]
        exact = bc.integrate(case.model())
        return bc.unnormalised(lambda p: exact.logpdf(p) + size * np.log(p * (1 - p)))

    for size in (1, *SIZES[1:]):
        yield slip("drug-trial-logit-normal", "Jacobian", "log p(1 − p)", logit_normal(size), size)


# Right claims, as users write them


def _between(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _bernoulli(rng, n):
    a, b, y = _between(rng, 0.3, 200), _between(rng, 0.3, 200), rng.random(n) < rng.random()
    model, prior = models.bernoulli(y, prior=pm.Beta.dist(a, b)), analytic.BetaBernoulli(a, b)
    return model, prior, y, stats.beta(a + y.sum(), b + n - y.sum())


def _poisson(rng, n):
    a, b, y = (
        _between(rng, 0.3, 50),
        _between(rng, 0.01, 50),
        rng.poisson(_between(rng, 0.1, 1e4), n),
    )
    model, prior = models.poisson(y, prior=pm.Gamma.dist(a, b)), analytic.GammaPoisson(a, b)
    return model, prior, y, stats.gamma(a + y.sum(), scale=1 / (b + n))


def _exponential(rng, n):
    unit = _between(rng, 1e-6, 1e6)
    a, b, y = _between(rng, 0.3, 50), unit * _between(rng, 0.1, 10), rng.exponential(unit, n)
    model, prior = models.exponential(y, prior=pm.Gamma.dist(a, b)), analytic.GammaExponential(a, b)
    return model, prior, y, stats.gamma(a + n, scale=1 / (b + y.sum()))


def _normal_mean(rng, n):
    sigma = _between(rng, 1e-3, 1e3)
    mu, tau = sigma * rng.normal(0, _between(rng, 0.1, 1e4)), sigma * _between(rng, 0.03, 100)
    y = rng.normal(rng.normal(mu, tau), sigma, n)
    model = models.normal_mean(y, noise_sigma=sigma, prior=pm.Normal.dist(mu, tau))
    precision = tau**-2 + n / sigma**2
    law = stats.Normal(mu=(mu / tau**2 + y.sum() / sigma**2) / precision, sigma=precision**-0.5)
    return model, analytic.NormalNormal(mu, tau, sigma), y, law


def _normal(rng, n):
    mu, kappa, a, b = rng.normal(0, 10), *(_between(rng, low, 20) for low in (0.05, 0.7, 0.05))
    y = rng.normal(mu + rng.normal(), _between(rng, 0.1, 10), n)
    model = models.normal(y, mu=models.coupled(mu, kappa), variance=pm.InverseGamma.dist(a, b))
    centre = (kappa * mu + y.sum()) / (kappa + n)
    scale = b + (np.sum((y - centre) ** 2) + kappa * (centre - mu) ** 2) / 2
    factors = {
        "variance": stats.invgamma(a + n / 2, scale=scale),
        "mu": lambda variance: stats.norm(centre, np.sqrt(variance / (kappa + n))),
    }
    return model, analytic.NormalInverseGamma(mu, kappa, a, b), y, factors


def _pareto(rng, n):
    a, least = _between(rng, 0.5, 10), _between(rng, 0.01, 100)
    y = rng.uniform(0, least * _between(rng, 0.5, 5), n)
    model, prior = (
        models.uniform(y, prior=pm.Pareto.dist(a, least)),
        analytic.ParetoUniform(a, least),
    )
    return model, prior, y, stats.pareto(a + n, scale=y.max(initial=least))


def _categorical(rng, n):
    alpha, y = np.array([_between(rng, 0.5, 30) for _ in range(3)]), rng.integers(3, size=n)
    model = models.categorical(y, prior=pm.Dirichlet.dist(alpha))
    law = stats.dirichlet(alpha + np.bincount(y, minlength=3))
    return model, analytic.DirichletCategorical(alpha), y, law


def _regression(rng, n):
    n, tau, sigma = max(n, 2), _between(rng, 0.3, 30), _between(rng, 0.1, 10)
    x = rng.normal(rng.normal(0, 2, 5), 1, (n, 5))
    y = x @ rng.normal(0, tau, 5) + rng.normal(0, sigma, n)
    with pm.Model() as model:
        pm.Normal("y", x @ pm.Normal("b", 0, tau, shape=5), sigma, observed=y)
    covariance = np.linalg.inv(np.eye(5) / tau**2 + x.T @ x / sigma**2)
    return model, None, y, stats.multivariate_normal(covariance @ x.T @ y / sigma**2, covariance)


def _logit_normal(rng, n):
    mu, tau, y = rng.normal(), _between(rng, 0.2, 2), rng.random(n) < rng.random()

    def log_density(p):
        prior = stats.norm.logpdf(special.logit(p), mu, tau) - np.log(p) - np.log1p(-p)
        return prior + y.sum() * np.log(p) + (n - y.sum()) * np.log1p(-p)

    model = models.bernoulli(y, prior=pm.LogitNormal.dist(mu, tau))
    return model, None, y, bc.unnormalised(log_density)


STORIES = (
    *(_bernoulli, _poisson, _exponential, _normal_mean, _normal),
    *(_pareto, _categorical, _regression, _logit_normal),
)


def right_claim(index, seed=0):
    """A label, a random model, and right arguments for `check`, in a form picked at random."""
    rng, story = stream(seed, "right claim", index), STORIES[index % len(STORIES)]
    n = int(rng.choice([0, 1, 2, 3, 5, 10, 30, 100, 1000]))
    model, prior, y, by_hand = story(rng, n)
    form = (
        "by hand" if prior is None else rng.choice(["by hand", "update", "function", "summaries"])
    )
    claims = {"claim": by_hand}
    if form != "by hand":
        posterior = prior.update(y)
        claims = {"claim": posterior, "log_evidence": prior.log_evidence(y)}
    if form == "function":
        claims = {"claim": lambda **point: posterior.joint_logpdf(point)}
    if form == "summaries":
        claims = {"marginals": posterior.marginals, "log_evidence": prior.log_evidence(y)}
        claims["mean"] = {name: law.mean() for name, law in posterior.marginals.items()}
        with suppress(bc.NoUniqueMode):
            claims["mode"] = posterior.joint_mode()
    return f"{index}: {story.__name__[1:]}, n = {n}, {form}", model, claims
