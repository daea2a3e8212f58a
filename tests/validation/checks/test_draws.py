"""`check(model, draws=...)`: right draws pass, planted errors are named, and few draws say so."""

import json
import pickle
import re

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import signal, stats
from specimens import coin, two_modes
from sweeps import swept

import bayescheck as bc
from bayescheck.validation.witnesses.scores import Ranks, weigh_scores

COVARIANCE = np.array([[4.0, 1.8], [1.8, 2.25]])
MEAN = np.array([1.5, -3.0])


@pytest.fixture(scope="module")
def pair():
    with pm.Model(coords={"arm": ["drug", "placebo"]}) as model:
        b = pm.MvNormal("b", MEAN, COVARIANCE, dims="arm")
        pm.Deterministic("gap", b[0] - b[1])
        pm.Deterministic("nothing", (b - b.mean()).sum())
        pm.Deterministic("better", b[0] > b[1])
    return model


def markov(shape, seed=0, rho=0.6):
    """Standard normal chains, along the second axis, with this autocorrelation."""
    noise = np.random.default_rng(seed).standard_normal(shape)
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=1)


def chains(covariance=COVARIANCE, draws=1000, count=4, **options):
    return MEAN + markov((count, draws, 2), **options) @ np.linalg.cholesky(covariance).T


def tree(b, arms=("drug", "placebo"), **others):
    posterior = {"posterior": {"b": b, **others}}
    return az.from_dict(posterior, dims={"b": ["arm"]}, coords={"arm": [*arms]})


def test_right_draws_agree_and_the_headline_gives_the_resolution(pair):
    b = chains()
    derived = {"gap": b @ [1, -1], "nothing": 0 * b[..., 0], "better": b @ [1, -1] > 0}
    report = bc.check(pair, draws=tree(b.astype("float32"), **derived, stray=b))
    assert report, report
    assert 0.15 < report.resolution < 0.3
    assert f"to within {report.resolution:.2g} sds" in report.reason
    assert report.summary.loc["b[placebo]", "exact_sd"] == pytest.approx(1.5)
    assert report.summary.loc["gap", "ess"] == pytest.approx(4000 * 0.4 / 1.6, rel=0.3)
    assert "stray were not tested" in repr(report)
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["verdict"] == "agrees"
    assert pickle.loads(pickle.dumps(report))
    assert len(report.plot().axes) == 5


@pytest.mark.parametrize(
    ("draws", "named"),
    [
        (
            {"b": chains() + np.array([0, 0.45])},
            r"location of b\[placebo\]: its mean is .* \(\+0.[23]\d sd",
        ),
        ({"b": chains(COVARIANCE * [[1.69, 1.3], [1.3, 1]])}, r"spread of b\[drug\].*\(\+[23]\d%"),
        ({"b": chains(COVARIANCE * np.eye(2))}, r"dependence between b\[drug\] and b\[placebo\]"),
        ({"gap": chains() @ [1, 1]}, "location of gap"),
        ({"b[placebo]": chains()[..., 0]}, r"b\[placebo\]"),
        ({"b": chains(), "nothing": chains().sum(axis=2)}, "of nothing"),
        ({"b": chains() + 100}, "is off too"),
    ],
)
def test_a_planted_error_is_named(pair, draws, named):
    report = bc.check(pair, draws=draws)
    assert report.verdict == "disagrees"
    assert re.search(named, report.reason), report.reason


@pytest.mark.parametrize(
    "form",
    [
        lambda b: tree(b[..., ::-1], ["placebo", "drug"]),
        lambda b: tree(b).posterior.to_dataset().transpose("arm", "draw", "chain"),
        lambda b: tree(b).sel(arm=["placebo"]),
        lambda b: tree(b).sel(chain=2),
        lambda b: az.extract(tree(b), keep_dataset=True),
        lambda b: az.from_dict({"posterior": {"b": b}}),
        lambda b: b.reshape(-1, 2),
        lambda b: pd.DataFrame(b.reshape(-1, 2), columns=["b[0]", "b['placebo']"]),
    ],
)
@pytest.mark.one_in(2)
def test_the_forms_that_draws_take(pair, form):
    b = chains(rho=0.2)
    assert bc.check(pair, draws=form(b))
    assert bc.check(pair, draws=form(b + np.array([0, 0.6]))).verdict == "disagrees"


@pytest.mark.parametrize(
    ("b", "why"),
    [
        (chains(rho=0.99), "worth only"),
        (chains(draws=20), "worth only"),
        (chains()[:1, :1], "worth only"),
        (chains() + 3 * np.array([-1, 1, -1, 1])[:, None, None], "worth only"),
        (chains() * [1, 0], r"b[placebo] never moves"),
        (
            np.random.default_rng(0).permutation(chains(draws=25).reshape(-1, 2).repeat(40, 0)),
            "only",
        ),
        (chains(draws=200, count=32, rho=0.9999).swapaxes(0, 1).reshape(-1, 2), "interleaved"),
        (chains() + 60 * (np.arange(1000) < 2)[:, None], "lie far out"),
    ],
)
def test_poor_draws_are_inconclusive(pair, b, why):
    report = bc.check(pair, draws={"b": b})
    assert (report.verdict, why in report.reason) == ("inconclusive", True), report
    assert why in repr(report).replace("\n", " ")


def test_a_tolerance_forgives_less_and_must_be_resolved(pair):
    off = {"b": chains(draws=10_000, rho=0) + np.array([0.2, 0])}
    verdicts = [bc.check(pair, draws=off, tolerance=t).verdict for t in (0.01, 0.08, 0.25)]
    assert verdicts == ["disagrees", "inconclusive", "agrees"]
    assert "times as many" in bc.check(pair, draws={"b": chains()}, tolerance=0.05).reason


def test_chains_that_all_miss_a_mode():
    model, law = two_modes()
    x = law.icdf(stats.norm.cdf(markov((4, 1000))))
    assert bc.check(model, draws=x)
    assert bc.check(model, draws=4 + markov((4, 1000))).verdict == "disagrees"


@pytest.mark.sweep
def test_heavy_tails_and_rare_values():
    with pm.Model() as model:
        pm.Cauchy("x", 2, 3)
        pm.Bernoulli("z", [0.3, 1e-5])
    u = stats.norm.cdf(markov((4, 1000, 3)))
    x, z = stats.cauchy(2, 3).ppf(u[..., 0]), u[..., 1:] < [0.3, 1e-5]
    assert bc.check(model, draws={"x": x, "z": z})
    assert "quartiles" in bc.check(model, draws={"x": 2 * x - 2}).reason
    assert "location of z[1]" in bc.check(model, draws={"z": u[..., 1:] < 0.3}).reason


def test_an_impossible_draw_is_never_passed():
    p = np.random.default_rng(0).beta(9, 3, 4000)
    assert bc.check(coin(), draws={"p": p})
    p[17] = 1.01
    assert "1 of the draws no density" in bc.check(coin(), draws={"p": p}).reason


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        ({"c": np.zeros(9)}, "draws names 'c', but the free variables are b, and the Det"),
        ({"b[2]": np.zeros(9)}, r"b has only b\[drug\], b\[placebo\]"),
        ({"b": np.zeros((2, 9))}, r"has shape \(2, 9\), but must have \(draws, 2\)"),
        ({"b": np.zeros((9, 4, 2))}, "put the chains first"),
        ({"b": np.zeros((9, 2)), "gap": np.zeros(8)}, "each row must be one joint draw"),
        ({"gap": [0, np.nan]}, r"draws\['gap'\]\[1\] is nan"),
        (tree(chains(), ["drug", "sugar"]), "along arm has drug, sugar, but the model has"),
        (1000, "of type int"),
        ({}, "no posterior draws"),
    ],
)
def test_bad_draws_are_refused(pair, draws, message):
    with pytest.raises(bc.InputError, match=message):
        bc.check(pair, draws=draws)


@pytest.mark.parametrize("claim", [chains(), {"b": chains()}, tree(chains())])
def test_draws_given_as_the_claim_point_to_the_keyword(pair, claim):
    with pytest.raises(bc.InputError, match=r"bc.check\(model, draws="):
        bc.check(pair, claim)
    with pytest.raises(bc.InputError, match="checked alone"):
        bc.check(pair, mean=MEAN, draws=claim)


@pytest.mark.parametrize("runs", [60, swept(5000)])
def test_false_alarms_and_power_are_as_stated(runs):
    def finding(x):
        u = stats.norm.cdf(x)
        return weigh_scores(None, Ranks(x, u, u).scores("x"), 0.05 / 4, 0)

    alarms = caught = 0
    for seed in range(runs):
        found = finding(x := markov((4, 400), seed, rho=0.7))
        alarms += found.verdict == "disagrees"
        caught += finding(x + found.resolution).verdict == "disagrees"
    assert alarms <= stats.binom.isf(1e-3, runs, 0.05)
    assert caught >= stats.binom.ppf(1e-3, runs, 0.88)
