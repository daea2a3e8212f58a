"""The three seams: a log density with no PyMC, witnesses as data, and results that travel."""

import pickle
from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats
from specimens import coin, gaussian, gaussian_factors

import bayescheck as bc
from bayescheck.inputs.quiet import quiet
from bayescheck.validation.checks.weigh import weigh
from bayescheck.validation.claims.parts import DISTRIBUTION, MODE, Part
from bayescheck.validation.logdensity import LogDensity
from bayescheck.validation.reference.reference import Reference
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.witnesses.witness import Witness, WitnessResult


class Formula(LogDensity):
    def __init__(self, formula, shape=()):
        self.formula, self.shapes, self.start = formula, {"x": shape}, {"x": np.ones((1, *shape))}

    def logp(self, point):
        return self.formula(np.asarray(point["x"]))


@quiet()
def test_a_plain_formula_has_modes_and_an_integral():
    def quartic(x):
        return x - x**4 / 4

    reference = Reference(Formula(quartic))
    assert reference.modes[0].centre == pytest.approx([1], abs=1e-3)
    assert reference.closed_form is None
    mass = integrate.quad(lambda x: np.exp(quartic(x)), -9, 9, epsabs=1e-13)[0]
    assert reference.exact.log_evidence == pytest.approx(np.log(mass), abs=1e-10)


@quiet()
def test_a_plain_formula_has_its_closed_form():
    law = stats.multivariate_normal(np.arange(5.0), np.eye(5) + 0.7)
    found = Reference(Formula(lambda x: np.atleast_1d(law.logpdf(x)) + 3, (5,))).exact
    assert (found.family, found.log_evidence) == ("MvNormal", pytest.approx(3, abs=1e-9))
    assert found.parameters["covariance"] == pytest.approx(law.cov, abs=1e-9)


def saying(verdict, kind):
    budgets = []

    def run(inquiry):
        budgets.append(inquiry.false_alarms)
        return WitnessResult([Finding(DISTRIBUTION, verdict, "so it says", resolution=0.1)])

    return Witness("own", run, kind, "SMC"), budgets


def test_a_witness_is_weighed_by_its_kind_and_not_its_name():
    for kind, verdict in [("draws", "agrees"), ("exact", "disagrees")]:
        witness, _ = saying(Verdict.DISAGREES, kind)
        assert bc.check(coin(), stats.beta(9, 3), witnesses=["density", witness]).verdict == verdict


def test_witnesses_that_draw_share_the_false_alarm_budget():
    witness, budgets = saying(Verdict.AGREES, "draws")
    bc.check(coin(), stats.beta(9, 3), witnesses=[witness, replace(witness, name="twin")])
    assert budgets == [5e-4, 5e-4]


def test_a_mistaken_witness_is_refused_or_named():
    with pytest.raises(bc.InputError, match="kind is 'draw'"):
        saying(Verdict.AGREES, "draw")
    broken = Witness("broken", lambda inquiry: inquiry.modle, "exact", "a slip")
    silent = Witness("silent", lambda _: WitnessResult([]), "exact", "nothing")
    report = bc.check(coin(), mean=0.75, witnesses=[broken, silent])
    assert report.verdict == "inconclusive"
    assert "broken witness did not run: it failed with AttributeError" in report.reason
    assert "silent witness did not run: it tests no part" in str(report)


EXACT = Finding(MODE, Verdict.AGREES, "exact")
COARSE = replace(EXACT, exact=False, resolution=0.1)


@pytest.mark.parametrize(
    ("findings", "kinds", "tolerance", "verdict"),
    [
        ([EXACT], {"exact"}, 0, "agrees"),
        ([], {"exact"}, 0, "inconclusive"),
        ([replace(EXACT, part=Part("mean", "x"))], {"exact"}, 0, "inconclusive"),
        ([EXACT, replace(EXACT, verdict=Verdict.DISAGREES)], {"exact"}, 0, "disagrees"),
        ([EXACT, EXACT.in_doubt("failed")], {"exact"}, 0, "agrees"),
        ([EXACT, EXACT.in_doubt("rounding", veto=True)], {"exact"}, 0, "inconclusive"),
        ([COARSE], {"exact", "draws"}, 0.05, "inconclusive"),
        ([COARSE], {"exact", "draws"}, 0.2, "agrees"),
        ([COARSE], {"draws"}, 0, "agrees"),
    ],
)
def test_the_verdict_is_a_function_of_the_findings(findings, kinds, tolerance, verdict):
    assert weigh([MODE], findings, kinds, tolerance)[0] == verdict


def with_prior(prior):
    with pm.Model() as model:
        pm.Bernoulli("y", model.register_rv(prior, "p"), observed=[1, 0, 1])
    return model


RESULTS = {
    "right": lambda: bc.check(gaussian(), gaussian_factors()),
    "wrong": lambda: bc.check(gaussian(), gaussian_factors(12), witnesses=["density"]),
    "conditional": lambda: bc.check_conditional(
        gaussian(), "mu", lambda s2: stats.norm(2, s2 / 6), cases=2
    ),
    "integral": lambda: bc.integrate(gaussian()),
    "closed form": lambda: bc.derive(gaussian()),
    "Bayes factor": lambda: bc.bayes_factor(coin(), {"p": 0.5}),
    "priors": lambda: bc.compare_priors(with_prior, {k: pm.Beta.dist(k, 3) for k in (2, 7)}),
    "calibration": lambda: bc.calibrate(
        coin(), inference=lambda y: stats.beta(7 + y.sum(), 5 - y.sum()), simulations=20
    ),
    "study": lambda: bc.study_estimator(np.mean, stats.norm(), 0, sizes=[5], replications=100),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_can_be_pickled_before_it_is_read(name):
    result = RESULTS[name]()
    twin = pickle.loads(pickle.dumps(result))
    assert (str(twin), twin.to_dict(), bool(twin)) == (str(result), result.to_dict(), bool(result))
