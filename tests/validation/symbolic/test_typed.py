"""Typed claims: right ones are never refuted, and slips always are."""

import json

import numpy as np
import pymc as pm
import pytest
from rule_models import COUNTS, MODELS, autoregression
from scipy import stats
from sweeps import sample
from typed_claims import RIGHT, SLIPS, judged

import bayescheck as bc
from bayescheck import models
from bayescheck.cli import main

# Gamma by its mean and sd, and the Woodbury identity.
ONLY_TESTED = [row for row in RIGHT if "Gamma(mu=" in row[1] or "eye(n)" in row[1]]


@pytest.mark.parametrize("row", sample(RIGHT, [RIGHT[2], ONLY_TESTED[0]]), ids=str)
def test_a_right_formula_agrees(row):
    report = judged(*row)
    assert report.verdict == "agrees"
    assert report.proved == (row not in ONLY_TESTED)
    assert ("tested, not proved" in report.reason) != report.proved


@pytest.mark.parametrize("row", sample(SLIPS, SLIPS[::12]), ids=str)
def test_a_slip_has_a_counterexample(row):
    report = judged(*row)
    assert report.verdict == "disagrees"
    assert report.counterexample
    assert not report.proved


def test_a_formula_for_these_data_only_disagrees_and_its_counterexample_is_real():
    report = bc.check(MODELS["exposure"](), "lam ~ Gamma(a + sum(y), b + n)", witnesses=["density"])
    assert report.reason == "rate: yours is b + n, the model's is b + Σᵢ tᵢ"
    assert "holds for the model's own data, but not in general" in repr(report)
    y, a, b, t = map(report.counterexample.get, "yabt")
    model = models.poisson(y, exposure=t, prior=pm.Gamma.dist(a, b))
    assert not bc.check(model, stats.gamma(a + y.sum(), scale=1 / (b + len(y))))


def test_text_that_is_all_numbers_is_about_these_data():
    report = bc.check(MODELS["binomial"](), "Beta(13, 6)")
    assert report
    assert not report.proved
    assert not bc.check(MODELS["binomial"](), "Beta(13, 7)")


def test_counts_are_not_taken_for_labels():
    text = "Gamma(a + sum(k * sum(y == k) for k in range(6)), b + n)"  # no count here is above 5
    assert bc.check(MODELS["poisson"](), text).counterexample["y"].max() > 5


def test_data_that_give_a_length_stay_with_it():
    with pm.Model() as model:
        lam = pm.Gamma("lam", 2, 3)
        pm.Poisson("y", lam, observed=COUNTS, shape=pm.Data("N", np.array(6)).astype(int))
    assert not bc.check(model, "Gamma(2 + sum(y), 3 + N)").counterexample


def test_a_length_that_the_claim_fixes_is_named():
    report = bc.check(MODELS["poisson"](), "Gamma(a + sum(y[i] for i in range(6)), b + n)")
    assert report.reason == "proved for all y, a, b, with n = 6 only"


RANGES = [
    ("max(a, 1) + sum(y)", False),  # the model's own a is above 1
    ("a + sum(y[i - 1] for i in range(1, n + 1))", True),
    ("a + sum(y[i] for i in range(1, n))", False),
    ("a + sum(y[i] for i in range(n - 1))", False),
    ("a + sum(y[:n - 1]) + y[n - 1]", True),
    ("a + sum(x for x in y[y > 0])", True),
]


@pytest.mark.parametrize("row", sample(RANGES, RANGES[:2]), ids=str)
def test_the_whole_range_counts(row):
    shape, right = row
    report = bc.check(MODELS["poisson"](), f"Gamma({shape}, b + n)")
    assert report.verdict == ("agrees" if right else "disagrees")


# Each is the sum of y, or is not, by what Python and NumPy would make of it.
CONDITIONS = [
    ("m = y != 0; S = sum(y[m])", True),
    ("S = sum(x for x in y if x)", True),
    ("S = sum(delete(y, -1))", False),
    ("m = mean(y); S = sum(m for y in range(n))", True),
    ("w = y[i]; S = sum(w for i in range(n))", True),
    ("S = sum([y for i in range(n)])[0] - n*y[0] + sum(y)", True),
    ("S = sum(y) + len(y[y > 2].T) - sum(y > 2)", True),
    ("m = (y > 0) & (y < 3); S = sum(y[m]) + sum(y[np.array(y >= 3)])", True),
    ("m = y > 0; S = sum(y[:-1][m[:-1]]) + y[-1]", True),
    ("S = sum(where(y, y, 5)) - 5*sum(not x for x in y)", True),
    ("S = sum(x and x for x in y)", True),
    ("S = sum(delete(y, -1)) + y[-1]", True),
    ("S = sum(y[2:]) + y[0] + y[1]", True),
]


@pytest.mark.parametrize("row", sample(CONDITIONS, CONDITIONS[:4]), ids=str)
def test_conditions_and_indices_mean_what_they_do_in_numpy(row):
    helpers, right = row
    report = bc.check(MODELS["poisson"](), f"{helpers}; Gamma(a + S, b + n)")
    assert report.verdict == ("agrees" if right else "disagrees")


def test_a_conditional_that_is_no_distribution_is_reported():
    sweep = bc.check_gibbs(MODELS["semi_conjugate"](), {"tau": "Gamma(a + n/2, -b)"}, cases=2)
    assert sweep.reason.startswith("for tau, rate: yours is -b, the model's is b + ")
    assert "With the model's data, " in repr(sweep)


SUMS = [
    ("sum(y[k:])", True),
    ("sum(y[k + 1:])", False),
    ("sum(y[k - n:])", True),
    ("sum(y) - sum(y[:k])", True),
    ("sum(y[i] for i in range(k, n))", True),
]


@pytest.mark.parametrize("row", sample(SUMS, SUMS[:1]), ids=str)
def test_a_slice_may_end_at_a_change_point(row):
    late, right = row
    with pm.Model() as model:
        rates, k = [pm.Gamma(name, 2, 3) for name in "ab"], pm.DiscreteUniform("k", 1, 5)
        pm.Poisson("y", pm.math.switch(np.arange(6) < k, *rates), observed=COUNTS)
    report = bc.check_conditional(model, "b", f"Gamma(2 + {late}, 3 + n - k)", cases=3)
    assert report.verdict == ("agrees" if right else "disagrees")


@pytest.mark.sweep
@pytest.mark.parametrize(("count", "verdict"), [("len(y) - 1", "agrees"), ("5", "disagrees")])
def test_the_length_of_a_series_varies(count, verdict):
    text = f"InverseGamma(3 + ({count})/2, 2 + sum((y[1:] - phi*y[:-1])**2)/2)"
    assert bc.check_conditional(autoregression(), "s2", text).verdict == verdict


def test_one_observation_does_not_hide_n():
    model = models.poisson([3], prior=pm.Gamma.dist(2, 3))
    assert bc.check(model, "Gamma(2 + sum(y), 4)").verdict == "disagrees"


def test_a_built_in_models_hyperparameters_may_be_named_or_numbers():
    model = models.poisson(COUNTS, prior=pm.Gamma.dist(2, 3))
    assert bc.check(model, "Gamma(shape + sum(y), rate + n)").proved
    assert bc.check(model, "Gamma(2 + sum(y), 3 + n)").reason == "proved for all n, y"


def test_a_proved_formula_is_not_blamed_for_cancellation():
    with pm.Model() as model:
        y = 1e8 + np.array([0.3, -0.2, 0.4])
        pm.Normal("y", 1e8, tau=pm.Gamma("tau", 2, 3), observed=y)
    assert bc.check(model, "Gamma(2 + n/2, 3 + (sum(y**2) - 2e8*sum(y) + n*1e16)/2)").proved


def test_a_model_with_no_rule_still_refutes():
    with pm.Model() as model:
        pm.Poisson("y", pm.LogNormal("lam", 0, 1), observed=COUNTS)
    assert bc.check(model, "Gamma(1 + sum(y), 1 + n)").counterexample


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Gamma(a + sum(x), b)", "'x' is not a known symbol. These are: lam, y, a, b, n"),
        ("Gama(1, 2)", "did you mean Gamma"),
        ("Gamma(open('made', 'w'), 2)", "not a known function"),
        ("Gamma(y.__class__, 2)", "cannot be part of a formula"),
        ("Gamma(9**9**9, 1)", "the limit is 100"),
        ("Gamma((n**90)**90, 1)", "limit of 100"),
        ("Gamma(" + "-" * 100 + "1, 1)", "nested too deeply"),
        ("Gamma(1, 1)" + " " * 10_000, "characters"),
        ("x0 = n\n" + "".join(f"x{k + 1} = x{k} + x{k}\n" for k in range(40)), "parts"),
        ("Gamma(a + y, b)", "is a vector, but must be one number"),
        ("Gamma(a + sum(y[arange(n)[y > 2]]), b)", "a selection cannot be an index"),
        ("Gamma(a + trace(diag(y[y > 2])), b)", "takes a whole array"),
        ("Gamma(a + sum(outer(y, y)[:, y > 2]), b)", "can select only rows"),
        ("Gamma(a + sum(outer(y[y > 2], y)), b)", "takes a whole array"),
        ("Gamma(a)", "needs beta"),
        ("Gamma(1/0, b)", "not a real number"),
        ("Gamma(a + lam, b)", "circle"),
        ("y ~ Poisson(lam)", "must be about lam"),
        ("import os", "is neither"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_text_is_refused(text, message):
    with pytest.raises(bc.InputError, match=message):
        bc.check(MODELS["poisson"](), text)


def test_check_rule_shows_the_general_formula():
    def model(data, a):
        with pm.Model() as found:
            pm.Poisson("y", pm.Gamma("lam", a, 2), observed=data)
        return found

    def claim(data, a):
        return stats.gamma(a + sum(data), scale=1 / (3 + len(data)))

    result = bc.check_rule(model, claim, {"a": (1, 3)}, sizes=[2], cases=1)
    assert "lam ~ Gamma(shape = a + Σᵢ yᵢ, rate = 2 + n)" in repr(result)


def test_the_command_line(tmp_path, capfd):
    file, page = tmp_path / "model.py", tmp_path / "rule.html"
    file.write_text("from rule_models import MODELS\nmodel = MODELS['poisson']()\n")
    assert main(["derive", str(file), "--json", "--report", str(page)]) == 0
    assert json.loads(capfd.readouterr().out)["rules"][0]["factors"][0]["family"] == "Gamma"
    assert "<math" in page.read_text()
    assert "<script" not in page.read_text()
    assert main(["derive", str(file), "--latex"]) == 0
    assert capfd.readouterr().out.startswith(r"\begin{aligned}")
    for rate, code in ("b + n", 0), ("b + 6", 1):
        claim = f"lam ~ Gamma(a + sum(y), {rate})"
        assert (
            main(["check", str(file), "--claim", claim, "--witness", "density", "--json"]) == code
        )
        assert json.loads(capfd.readouterr().out)["proved"] == (not code)
