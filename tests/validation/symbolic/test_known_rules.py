"""The catalogue's documented updates and conjugate pairs, NIMBLE's among them, each proved."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from rule_models import COUNTS, GROUPS, REALS, ROWS, WAITS, data
from sweeps import sample

import bayescheck as bc
from bayescheck import models
from bayescheck.validation.catalogue import CASES
from bayescheck.validation.symbolic.joint import LogJoint
from bayescheck.validation.symbolic.proof import Proof
from bayescheck.validation.symbolic.question import Question


def is_proved(model, text):
    proof = Proof(Question.read(LogJoint(model), None, None), text, seed=0)
    return proof.by_algebra and proof.evidence.passed and not proof.evidence.counterexample


def coupled(x, spread, law, width, prior):
    return (
        f"x = {x}; kn = kappa + n; mu ~ Normal((kappa*mu_0 + n*mean(x))/kn, {width})\n"
        f"{spread} ~ {law}(shape + n/2, {prior} + sum((x - mean(x))**2)/2"
        " + kappa*n*(mean(x) - mu_0)**2/(2*kn))"
    )


# As docs/families.md gives them.
DOCUMENTED = {
    "drug-trial-15": "Beta(alpha + sum(y), beta + n - sum(y))",
    "beta-binomial": "Beta(alpha + sum(y), beta + sum(trials - y))",
    "gamma-exponential": "Gamma(shape + n, rate + sum(y))",
    "exponential-censored": "Gamma(shape + sum(y != limit), rate + sum(y))",
    "gamma-poisson": "Gamma(shape + sum(y), rate + n)",
    "poisson-exposure": "Gamma(shape + sum(y), rate + sum(exposure))",
    "normal-mean": "t = 1/sigma**2 + n/noise_sigma**2\n"
    "Normal((mu_0/sigma**2 + n*mean(y)/noise_sigma**2)/t, tau=t)",
    "normal": coupled("y", "variance", "InverseGamma", "sqrt(variance/kn)", "scale"),
    "log-normal": coupled("log(y)", "variance", "InverseGamma", "sqrt(variance/kn)", "scale"),
    "normal-gamma": coupled("y", "precision", "Gamma", "tau=kn*precision", "rate"),
    "uniform-10": "PowerLaw(n, max(lower, max(y)), upper)",
    "pareto-uniform": "Pareto(shape + n, max(minimum, max(y)))",
    "beta-geometric": "Beta(alpha + n, beta + sum(y - 1))",
    "beta-negative-binomial": "Beta(alpha + n*successes, beta + sum(y))",
    "dirichlet-categorical": "Dirichlet(alpha + bincount(y))",
    "dirichlet-multinomial": "Dirichlet(alpha + sum(y, axis=0))",
    "gamma-rate": "Gamma(shape + n*data_shape, rate + sum(y))",
    "inverse-gamma-scale": "Gamma(shape + n*data_shape, rate + sum(1/y))",
    "pareto-shape": "Gamma(shape + n, rate + sum(log(y/minimum)))",
    "normal-precision": "Gamma(shape + n/2, rate + sum((y - mu)**2)/2)",
    "normal-variance": "InverseGamma(shape + n/2, scale + sum((y - mu)**2)/2)",
    "weibull-scale": "InverseGamma(shape + n, scale + sum(y**power))",
    "von-mises": "c = kappa*cos(mu_0) + noise_kappa*sum(cos(y))\n"
    "s = kappa*sin(mu_0) + noise_kappa*sum(sin(y)); VonMises(atan2(s, c), hypot(c, s))",
    "mv-normal-mean": "P = precision + n*inv(noise_covariance)\n"
    "MvNormal(solve(P, precision @ mu_0 + solve(noise_covariance, sum(y, axis=0))), tau=P)",
    "mv-normal-covariance": "InverseWishart(df + n, scale + (y - mu).T @ (y - mu))",
    "mv-normal": "m = mean(y, axis=0); d = m - mu_0; kn = 1.5 + n\n"
    "mu ~ MvNormal((1.5*mu_0 + n*m)/kn, covariance/kn)\n"
    "covariance ~ InverseWishart(df + n, scale + (y - m).T @ (y - m) + 1.5*n*outer(d, d)/kn)",
    "regression-known-noise": "P = precision + X.T @ X/noise_sigma**2\n"
    "MvNormal(solve(P, precision @ mu + X.T @ y/noise_sigma**2), tau=P)",
    "regression": "L = inv(covariance); P = L + X.T @ X; b = solve(P, L @ mu + X.T @ y)\n"
    "coefficients ~ MvNormal(b, variance*inv(P))\n"
    "least = norm(y - X @ b)**2 + (b - mu) @ L @ (b - mu)\n"
    "variance ~ InverseGamma(shape + n/2, scale + least/2)",
}


@pytest.mark.parametrize("name", sample(DOCUMENTED, ["normal", "weibull-scale", "von-mises"]))
def test_a_documented_update_is_proved(name):
    case = CASES[name]
    assert is_proved(case.model(), DOCUMENTED[name])
    ours, theirs = bc.derive_rule(case.model())(), case.claim()
    for variable in ours.names:
        true = theirs[variable] if len(ours.names) > 1 else theirs
        assert ours[variable].mean() == pytest.approx(true.mean())


def test_no_family_is_left_out():
    families = {type(case.prior).__name__ for case in CASES.values() if case.prior is not None}
    covered = {type(CASES[name].prior).__name__ for name in DOCUMENTED}
    others = {"BetaHypergeometric", "Mixture", "Hypotheses", "NaiveBayesPrior"}
    assert families - covered <= others


PRIORS = {
    "beta": lambda: pm.Beta("x", *data(a=2.5, b=1.5)),
    "gamma": lambda: pm.Gamma("x", *data(a=2.5, b=1.5)),
    "invgamma": lambda: pm.InverseGamma("x", *data(a=2.5, b=1.5)),
    "norm": lambda: pm.Normal("x", pm.Data("a", 2.5), tau=pm.Data("b", 1.5)),
    "flat": lambda: pm.Flat("x"),
    "halfflat": lambda: pm.HalfFlat("x"),
    "dirch": lambda: pm.Dirichlet("x", pm.Data("a", [2.5, 1.5, 3])),
    "mnorm": lambda: pm.MvNormal("x", pm.Data("a", [2.5, 1]), tau=pm.Data("b", np.eye(2) + 0.5)),
    "wish": lambda: pm.Wishart("x", 4, pt.constant(np.eye(2) + 0.5, "b")),
    "invwish": lambda: pm.modelcontext(None).register_rv(models.inverse_wishart(4, np.eye(2)), "x"),
}
SQUARES, LOG_SQUARES = "sum((y - 2)**2)/2", "sum((log(y) - 2)**2)/2"
# Each likelihood has the variable times c, and gives the two numbers that the posterior adds.
RATES = {
    "pois": (lambda x: pm.Poisson("y", x, observed=COUNTS), "sum(y)", "c*n"),
    "norm": (lambda x: pm.Normal("y", 2, tau=x, observed=REALS), "n/2", f"c*{SQUARES}"),
    "lnorm": (lambda x: pm.LogNormal("y", 2, tau=x, observed=WAITS), "n/2", f"c*{LOG_SQUARES}"),
    "gamma": (lambda x: pm.Gamma("y", 3, x, observed=WAITS), "3*n", "c*sum(y)"),
    "invgamma": (lambda x: pm.InverseGamma("y", 3, x, observed=WAITS), "3*n", "c*sum(1/y)"),
    "exp": (lambda x: pm.Exponential("y", x, observed=WAITS), "n", "c*sum(y)"),
    "dexp": (lambda x: pm.Laplace("y", 2, 1 / x, observed=REALS), "n", "c*sum(abs(y - 2))"),
    "weib": (lambda x: pm.Weibull("y", 2, x**-0.5, observed=WAITS), "n", "c*sum(y**2)"),
}
MEANS = {"norm": (pm.Normal, REALS, "y"), "lnorm": (pm.LogNormal, WAITS, "log(y)")}
SCATTER = "(y - 2).T @ (y - 2)"
# The 29 in NIMBLE's MCMC_conjugacy.R, by its names. Its dmnormAD is the same law as dmnorm.
PAIRS = {
    ("beta", "bern"): (
        lambda x, c: pm.Bernoulli("y", x, observed=COUNTS % 2),
        "Beta(a + sum(y), b + n - sum(y))",
    ),
    ("beta", "bin"): (
        lambda x, c: pm.Binomial("y", 7, x, observed=COUNTS),
        "Beta(a + sum(y), b + 7*n - sum(y))",
    ),
    ("beta", "negbin"): (
        lambda x, c: pm.NegativeBinomial("y", n=c, p=x, observed=COUNTS),
        "Beta(a + c*n, b + sum(y))",
    ),
    ("beta", "cat"): (  # one break of a stick
        lambda x, c: pm.Categorical(
            "y", pt.stack([x, (1 - x) / 4, (1 - x) * 0.75]), observed=GROUPS
        ),
        "Beta(a + sum(y == 0), b + sum(y == 1) + sum(y == 2))",
    ),
    ("dirch", "cat"): (
        lambda x, c: pm.Categorical("y", x, observed=GROUPS),
        "Dirichlet(a + bincount(y))",
    ),
    ("dirch", "multi"): (
        lambda x, c: pm.Multinomial("y", 5, x, observed=[[1, 1, 3], [0, 5, 0]]),
        "Dirichlet(a + sum(y, axis=0))",
    ),
    ("mnorm", "mnorm"): (
        lambda x, c: pm.MvNormal("y", 1 + c * x, np.eye(2), observed=ROWS),
        "P = b + n*c**2*eye(2); MvNormal(solve(P, b @ a + c*sum(y - 1, axis=0)), tau=P)",
    ),
    ("wish", "mnorm"): (
        lambda x, c: pm.MvNormal("y", 2, tau=c * x, observed=ROWS),
        f"Wishart(4 + n, inv(inv(b) + c*{SCATTER}))",
    ),
    ("invwish", "mnorm"): (
        lambda x, c: pm.MvNormal("y", 2, c * x, observed=ROWS),
        f"InverseWishart(4 + n, eye(2) + {SCATTER}/c)",
    ),
}
BEYOND = {}
for name, (observe, shape, rate) in RATES.items():
    PAIRS["gamma", name] = lambda x, c, f=observe: f(c * x), f"Gamma(a + {shape}, b + {rate})"
    BEYOND["halfflat", name, "rate"] = (
        lambda x, c, f=observe: f(c * x),
        f"Gamma(1 + {shape}, {rate})",
    )
    (BEYOND if name in ("pois", "weib") else PAIRS)["invgamma", name] = (
        lambda x, c, f=observe: f(c / x),
        f"InverseGamma(a + {shape}, b + {rate})",
    )
for name, (law, values, t) in MEANS.items():

    def linear(x, c, law=law, values=values):
        return law("y", 1 + c * x, 2, observed=values)

    PAIRS["norm", name] = linear, f"t = b + n*c**2/4; Normal((a*b + c*sum({t} - 1)/4)/t, tau=t)"
    PAIRS["flat", name] = linear, f"Normal((mean({t}) - 1)/c, tau=n*c**2/4)"
    PAIRS["halfflat", name] = (
        lambda x, c, law=law, values=values: law("y", 2, c * x, observed=values),
        f"x**2 ~ InverseGamma((n - 1)/2, sum(({t} - 2)**2)/(2*c**2))",
    )


@pytest.mark.parametrize(
    "pair", sample(PAIRS | BEYOND, [("gamma", "dexp"), ("invwish", "mnorm")]), ids=str
)
def test_a_conjugate_pair_is_proved(pair):
    observe, text = (PAIRS | BEYOND)[pair]
    with pm.Model() as model:
        observe(PRIORS[pair[0]](), pm.Data("c", 1.7))
    assert is_proved(model, text)
