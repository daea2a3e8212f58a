"""A report's later parts see the claim as its verdict did."""

import pickle
from functools import partial

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.validation.claims.detached import detached

SD = 5**-0.5


def log_density(mu, centre):
    return stats.norm.logpdf(mu, centre, SD)


FORMS = {
    "frozen": lambda centre: stats.norm(centre, SD),
    "method": lambda centre: {"mu": lambda mu, f=stats.norm(centre, SD).logpdf: f(mu)},  # noqa: B008
    "closure": lambda centre: bc.unnormalised(lambda mu: log_density(mu, centre)),
    "partial": lambda centre: partial(log_density, centre=centre),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_array_changed_in_place_does_not_reach_the_diagnosis(form):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=[1.0, 2, 4, 5])
    centre = np.array(2.5)
    report = bc.check(model, FORMS[form](centre), witnesses=["density"])
    centre += 6
    for kept in pickle.loads(pickle.dumps(report)), report:
        assert kept.diagnosis.messages[0] == "mu is 2.5, the model implies 2.4"


def test_a_scripts_next_turn_of_a_loop_does_not_reach_a_claim():
    script = {"y": [1, 2], "n": 10}
    source = """
def total(i): return y[i - 1] + total(i - 1) if i else 0
def claim(x): return (lambda: x + n + total(len(y)))()
"""
    exec(source, script)
    claim = detached(script["claim"])
    script["y"].append(4)
    script["n"] = 20
    assert (claim(100), script["claim"](100)) == (113, 127)
