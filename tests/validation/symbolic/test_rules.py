"""`derive_rule`, held to the numerical route, to `analytic`, and to its own source code."""

import pickle
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pymc as pm
import pytest
from rule_models import COUNTS, GROUPS, MODELS, REALS, ROWS, WAITS, autoregression
from scipy import stats
from sweeps import sample

import bayescheck as bc
from bayescheck import analytic
from bayescheck.validation.symbolic.rule import Rule

WHOLE = [
    *("poisson", "exposure", "bernoulli", "binomial", "normal_mean", "normal_variance", "uniform"),
    *("normal_inverse_gamma", "line", "grouped_counts", "categorical", "regression", "ridge"),
    *("conjugate_regression", "wishart", "normal_wishart"),
]


def function_in(source):
    names = {}
    exec(source, names)
    return [value for value in names.values() if callable(value)][-1]


def own_arguments(model, function, given=()):
    values = {v.name: v.get_value() for v in model.data_vars} | dict(given)
    values |= {rv.name: model.rvs_to_values[rv].data for rv in model.observed_RVs}
    values.setdefault("V", np.eye(2) + 0.5)
    code = function.__code__
    return {name: values[name] for name in code.co_varnames[: code.co_argcount] if name in values}


@pytest.mark.parametrize(
    ("name", "variable", "removed", "line"),
    [
        ("poisson", None, None, "lam ~ Gamma(shape = a + Σᵢ yᵢ, rate = b + n)"),
        ("uniform", None, None, "theta ~ Pareto(shape = a + n, minimum = max(m, maxᵢ yᵢ))"),
        ("semi_conjugate", "tau", None, "rate = b + ½ Σᵢ (yᵢ − mu)²"),
        ("normal_inverse_gamma", None, None, "kappa_n = k0 + n"),
        ("grouped_counts", None, None, "shape = a + Σᵢ [gᵢ = k] yᵢ"),
        ("regression", None, None, "Lambda_n = L0 + Xᵀ X/s²"),
        ("wishart", None, None, "(V⁻¹ + Σᵢ (yᵢ − m) (yᵢ − m)ᵀ)⁻¹"),
        ("schools", "mu", "theta", "1/s0² + Σᵢ 1/(tau² + sᵢ²)"),
        ("mixture", "z[i]", "w", "(alphaₖ + Σ[j≠i] [zⱼ = k])"),
    ],
)
def test_it_reads_like_a_textbook(name, variable, removed, line):
    assert line in repr(bc.derive_rule(MODELS[name](), variable, integrate_out=removed))


@pytest.mark.parametrize("name", sample(WHOLE, ["normal_inverse_gamma"]))
def test_the_numbers_and_the_code_agree_with_the_numerical_route(name):
    model = MODELS[name]()
    rule = bc.derive_rule(model)
    posterior, function = rule(), function_in(rule.code())
    options = {"witnesses": ["density"]}
    assert bc.check(model, posterior, **options)
    assert bc.check(model, function(**own_arguments(model, function)), **options)
    assert posterior.log_evidence == pytest.approx(bc.derive(model).log_evidence, abs=1e-7)


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["lasso", "horseshoe", "mixture", "change_point"])
def test_the_code_of_every_conditional_is_a_right_gibbs_sampler(name):
    model, conditionals = MODELS[name](), {}
    for variable in (rv.name for rv in model.free_RVs):
        rule = bc.derive_rule(model, variable)
        if (name, variable) != ("lasso", "tau2"):  # which is the law of its reciprocal
            conditionals[variable] = function_in(rule.code())
    assert bc.check_gibbs(model, conditionals, cases=3)


def test_other_values_and_the_predictive_agree_with_the_closed_form():
    rule, rng = bc.derive_rule(MODELS["normal_inverse_gamma"]()), np.random.default_rng(0)
    for n in (1, 4, 300):
        y, (m0, k0, a, b) = rng.normal(3, 2, n), rng.uniform(1.5, 4, 4)
        prior, given = (
            analytic.NormalInverseGamma(m0, k0, a, b),
            {"m0": m0, "k0": k0, "a": a, "b": b},
        )
        posterior, true = rule(y=y, **given), prior.update(y)
        assert posterior["mu"].sd() == pytest.approx(true["mu"].sd())
        assert posterior["s2"].mean() == pytest.approx(true["variance"].mean())
        assert posterior.log_evidence == pytest.approx(prior.log_evidence(y))
        new = rule.predictive(y=y, y_new=0.3, **given)
        assert new == pytest.approx(true.predictive().logpdf(0.3))


def test_a_predictive_is_a_distribution():
    predictive = bc.derive_rule(MODELS["poisson"]()).predictive
    assert np.exp([predictive(y_new=k) for k in range(-1, 40)]).sum() == pytest.approx(1)


def test_a_predictive_takes_one_observation():
    predictive = bc.derive_rule(MODELS["ridge"]()).predictive
    with pytest.raises(bc.InputError, match=r"X_new has shape \(9,\), but one observation has"):
        predictive(y_new=1, X_new=np.ones(9))


def test_a_sum_that_stops_short_says_so_in_print_and_in_code():
    rule, y = bc.derive_rule(autoregression(), "phi"), np.array([1.0, 2, -1, 3])
    assert "Σ[j<J − 1] yⱼ²" in repr(rule)
    law = function_in(rule.code())(s2=2, y=y)
    assert (law.mean(), law.var()) == pytest.approx((-1.5 / 4, 1 / 4))


def test_an_element_keeps_its_letter():
    rule = bc.derive_rule(MODELS["mixture"](), "mu[m]")
    assert repr(rule).startswith("muₘ ~")
    assert "_given(m, " in rule.code()


def test_greek_names_are_commands_in_latex():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("θ", pm.Data("α_0", 2.5), 3), observed=COUNTS)
    assert bc.derive_rule(model).latex().isascii()


def test_one_element_is_given_the_others():
    z, mu, s2 = GROUPS, np.array([0.0, 1, 3]), np.array([1.0, 2, 0.5])
    rule = bc.derive_rule(MODELS["mixture"](), "z[i]", integrate_out="w")
    weights = np.add([2, 3.5, 1.5], np.bincount(z[1:])) * stats.norm(mu, s2**0.5).pdf(REALS[0])
    found = rule(i=0, z=z, mu=mu, s2=s2).parameters["p"]
    assert found == pytest.approx(weights / weights.sum())
    in_code = function_in(rule.code())(i=0, z=z, mu=mu, s2=s2, y=REALS, alpha=[2, 3.5, 1.5])
    assert np.exp(in_code.logpdf(np.arange(3))) == pytest.approx(found)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"y": [1, 2]}, r"t has shape \(6,\), but y makes n = 2: give it too"),
        ({"y": COUNTS + 0.5}, "whole number"),
        ({"a": -1}, "positive"),
        ({"c": 1}, "'c' is not one of the rule's symbols"),
    ],
)
def test_bad_values_are_refused(given, message):
    with pytest.raises(bc.InputError, match=message):
        bc.derive_rule(MODELS["exposure"]())(**given)


def test_more_successes_than_trials_are_refused():
    with pytest.raises(bc.InputError, match="needs N ≥ k"):
        bc.derive_rule(MODELS["binomial"]())(k=10, N=3)


def test_the_term_in_the_way_is_named():
    with pm.Model() as model:
        pm.Normal("y", pm.Laplace("mu", 0, pm.Data("b", 2.0)), 1, observed=REALS)
    with pytest.raises(bc.NotConjugate, match=r"the term −\|mu\|/b fits no family"):
        bc.derive_rule(model)


def test_a_switch_that_can_make_a_rate_zero_is_refused():
    with pm.Model() as model:
        pm.Poisson("y", pm.Bernoulli("z", 0.3, shape=6) * pm.Gamma("lam", 2, 3), observed=COUNTS)
    with pytest.raises(bc.NotConjugate, match="log 0"):
        bc.derive_rule(model, "z")


def test_a_wrong_rule_is_not_confirmed_though_it_is_right_for_these_data():
    rule = bc.derive_rule(MODELS["poisson"]())
    (stage,), (n,) = rule.derivation.stages, rule.question.joint.observations
    parameters = {
        name: x.subs(n, 6) if name == "rate" else x for name, x in stage.factor.parameters.items()
    }
    stage = replace(stage, factor=replace(stage.factor, parameters=parameters))
    with pytest.raises(bc.NotConjugate, match="PyMC's log density does not"):
        Rule(rule.question, replace(rule.derivation, stages=[stage])).confirm(0)


def test_a_transform_that_narrows_the_support_counts():
    with pm.Model() as model:
        mu = pm.Normal("mu", 2, default_transform=pm.distributions.transforms.Interval(0, 1.5))
        pm.Normal("y", mu, 1, observed=REALS)
    rule = bc.derive_rule(model)
    assert rule.family == "TruncatedNormal"
    assert rule().mean() == pytest.approx(bc.integrate(model).mean())


def test_names_stay_text():
    name = "y<b>\\input{x}\n'); import os #"
    with pm.Model() as model:
        pm.Exponential(name, pm.Gamma("class", pm.Data("np", 2.5), 3), observed=WAITS)
    rule = bc.derive_rule(model)
    assert function_in(rule.code())(WAITS, 2.5).mean() == pytest.approx(8.5 / (3 + WAITS.sum()))
    assert "import os" not in rule.code()
    assert "\\input" not in rule.latex() + rule.steps.latex()
    page = ElementTree.fromstring(rule.steps._repr_html_().replace("<br>", ""))
    assert not list(page.iter("b"))
    assert list(page.iter("math"))


def test_latex_and_pickling():
    rule = pickle.loads(pickle.dumps(bc.derive_rule(MODELS["normal_variance"]())))
    assert r"a + \frac{n}{2}" in rule.latex()
    assert rule(y=[0.7, 0.7]).parameters == pytest.approx({"shape": 4, "scale": 2})


def test_a_family_is_still_known_after_pickling():
    rule = bc.derive_rule(MODELS["change_point"](), "k")
    assert repr(pickle.loads(pickle.dumps(rule))) == repr(rule)


@pytest.mark.sweep
def test_sympy_is_loaded_only_for_formulas():
    code = (
        "import sys, bayescheck as bc; bc.check, bc.check_gibbs, bc.check_rule; print(*sys.modules)"
    )
    assert "sympy" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def scaled(law, **parameters):
    return lambda: pm.Normal("y", 0.5, law("x", **parameters) ** 0.5, observed=REALS)


def by_rows():
    p = pm.Dirichlet("x", np.full((3, 2), 1.5))
    pm.Categorical("y", p[pm.Data("g", GROUPS)], observed=COUNTS % 2)


def vectors():
    x = pm.MvNormal("x", np.zeros(2), np.eye(2) + 0.5, shape=(3, 2))
    pm.Normal("y", x[pm.Data("g", GROUPS)], 1.5, observed=ROWS)


RARE = {
    "LogNormal": lambda: pm.Normal("y", pm.math.log(pm.LogNormal("x", 0.3, 2)), 2, observed=REALS),
    "Uniform": lambda: pm.Uniform("y", (x := pm.Uniform("x", -3, 3)), x + 4, observed=WAITS),
    "PowerLaw": lambda: pm.Uniform("y", 0, pm.Uniform("x", 1, 9), observed=2.5),
    "GIG": scaled(pm.Gamma, alpha=2.2, beta=1.5),
    "Bernoulli": lambda: pm.Normal("y", 2 * pm.Bernoulli("x", 0.3, shape=6), 1.5, observed=REALS),
    "Categorical": lambda: pm.Poisson("y", pm.DiscreteUniform("x", 2, 7), observed=COUNTS),
    "TruncatedNormal": lambda: pm.Normal("y", pm.HalfNormal("x", 2), 3, observed=REALS),
    "TruncatedGamma": lambda: pm.Poisson("y", pm.Uniform("x", 1, 3), observed=COUNTS),
    "TruncatedInverseGamma": scaled(pm.Uniform, lower=0.5, upper=3),
    "TruncatedBeta": lambda: pm.Binomial("y", 9, pm.Uniform("x", 0.2, 0.5), observed=COUNTS),
    "Pareto": lambda: pm.Uniform("y", 0, pm.Pareto("x", 3, 1, shape=3)[GROUPS], observed=WAITS),
    "Dirichlet": by_rows,
    "MvNormal": vectors,
}


@pytest.mark.sweep
@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # a table starts at 0, which has no log
@pytest.mark.parametrize("family", RARE)
def test_the_rarer_families_agree_with_the_numerical_route(family):
    with pm.Model() as model:
        RARE[family]()
    rule = bc.derive_rule(model)
    function = function_in(rule.code())
    arguments = own_arguments(
        model, function, {"c1": GROUPS if family == "Pareto" else np.eye(2) + 0.5}
    )
    assert rule.family == family
    assert family in repr(rule.steps) + str(rule.to_dict())
    assert bc.check(model, rule(), witnesses=["density"])
    if rule.log_evidence and model["x"].type.ndim == 0:
        assert rule.log_evidence() == pytest.approx(bc.integrate(model).log_evidence)
    assert bc.check(model, function(**arguments), witnesses=["density"])


RATES = {
    "from 2": lambda: pm.DiscreteUniform("x", 2, 7),
    "from 0": lambda: 1 + pm.DiscreteUniform("x", 0, 7),
    "switch": lambda: 2 + 2 * pm.Bernoulli("x", 0.3),
    "label": lambda: pm.Data("m", [1.0, 3, 4])[pm.Categorical("x", [0.2, 0.3, 0.5])],
}


@pytest.mark.parametrize("rate", sample(RATES, ["from 2"]))
def test_the_evidence_of_a_discrete_variable_does_not_overflow(rate):
    with pm.Model() as model:
        pm.Poisson("y", RATES[rate](), observed=np.random.default_rng(0).poisson(4, 2000))
    true = bc.integrate(model).log_evidence
    assert bc.derive_rule(model)().log_evidence == pytest.approx(true, abs=1e-7)
