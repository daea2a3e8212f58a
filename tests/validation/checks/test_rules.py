import json

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck import analytic, models

RANGES = {"mu0": (-10, 10), "tau": (0.1, 10), "sigma": (0.1, 10)}
FEW = {"sizes": [0, 1, 2, 5], "cases": 8}


def model(y, mu0, tau, sigma):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", mu0, tau), sigma, observed=y)
    return model


def right(y, mu0, tau, sigma):
    precision = 1 / tau**2 + len(y) / sigma**2
    return stats.norm((mu0 / tau**2 + y.sum() / sigma**2) / precision, precision**-0.5)


def test_a_right_rule_holds_at_every_size():
    seen = []
    result = bc.check_rule(model, lambda y, **h: seen.append(y) or right(y, **h), RANGES, cases=16)
    assert result
    assert result.failure is None
    assert sorted({len(y) for y in seen}) == [0, 1, 2, 3, 5, 10, 30, 100]
    assert repr(result).startswith("agrees: the rule holds in all 16 cases")


def test_right_only_for_one_observation():
    result = bc.check_rule(model, lambda y, **h: right(y[:1], **h), RANGES, **FEW)
    assert not result
    assert len(result.failure.values["data"]) == 2
    assert result.counts["n = 1"] == {"agrees": 2, "disagrees": 0, "inconclusive": 0}


def test_right_only_for_a_zero_prior_mean():
    result = bc.check_rule(model, lambda y, tau, sigma: right(y, 0, tau, sigma), RANGES, **FEW)
    assert repr(result).startswith("disagrees: mu is 0, the model implies 1\n")
    assert "has n = 0: data = [], mu0 = 1, tau = 1, sigma = 1." in repr(result)
    assert result.notes == ["This case passes if mu0 is 0."]


def test_right_only_for_a_unit_variance():
    def rule(y, mu0, tau, sigma):
        return right(y, mu0, tau, np.sqrt(sigma))

    result = bc.check_rule(model, rule, RANGES, **FEW)
    failure = json.loads(json.dumps(result.to_dict()))["failure"]
    assert (len(failure["values"]["data"]), failure["values"]["sigma"]) == (1, 2)
    assert "It looks like the noise's sd taken for a variance." in failure["messages"]
    assert result.notes == ["This case passes if sigma is 1."]


def test_the_smallest_size_is_found_between_those_tried():
    result = bc.check_rule(model, lambda y, **h: right(y[:6], **h), RANGES, sizes=[2, 10], cases=2)
    assert result.failure.group == "n = 7"


def test_a_formula_with_no_answer_for_no_data_fails_there():
    def rule(y, **values):
        return right(np.full(len(y), float(y.sum()) / len(y)), **values)

    result = bc.check_rule(model, rule, RANGES, **FEW)
    assert result.failure.group == "n = 0"
    assert "the formula gives no answer" in repr(result)


@pytest.mark.sweep
def test_other_parts_and_sources():
    def coin(y, a, b):
        return models.bernoulli(y, prior=pm.Beta.dist(a, b))

    def check(**parts):
        return bc.check_rule(
            coin, None, {"a": range(2, 9), "b": stats.uniform(2, 5)}, **parts, **FEW
        )

    assert check(mean=lambda y, a, b: (a + y.sum()) / (a + b + len(y)))
    assert check(log_evidence=lambda y, a, b: analytic.BetaBernoulli(a, b).log_evidence(y))
    assert "the mean taken for the mode" in repr(
        check(mode=lambda y, a, b: (a + y.sum()) / (a + b + len(y)))
    )


def test_the_users_own_data_and_design():
    def line(y, x):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("slope") * x, observed=y)
        return model

    def rule(y, x):
        y *= x  # in place, which must not reach the model
        return stats.norm(y.sum() / (1 + x @ x), (1 + x @ x) ** -0.5)

    ranges = {"x": lambda n, rng: rng.normal(size=n)}
    assert bc.check_rule(line, rule, ranges, data=lambda x, rng: rng.normal(2 * x), **FEW)


def test_cases_with_no_posterior_are_left_out_and_said_so():
    result = bc.check_rule(
        lambda y: models.normal_mean(y, noise_sigma=2, prior=pm.Flat.dist()),
        lambda y: stats.norm(y.mean(), 2 / np.sqrt(len(y))),
        **FEW,
    )
    assert result
    assert result.notes == ["Cases with no proper posterior were left out, at n = 0."]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"claim": None}, "needs a claim"),
        ({"claim": stats.norm()}, "claim is a rv_continuous_frozen, but must be a function"),
        ({"claim": lambda y: None}, "returned None"),
        ({"claim": lambda y: {"m": stats.norm()}}, "'m', which is not a free variable"),
        ({"claim": lambda y, nu: stats.t(nu)}, "claim takes 'nu', but can be given only data"),
        ({"hyperparameters": RANGES | {"nu": 3}}, "no function takes the hyperparameter 'nu'"),
        ({"hyperparameters": RANGES | {"tau": (2, 1)}}, r"tau is \(2, 1\)"),
        ({"hyperparameters": {"tau": 1}}, "model takes 'mu0', but can be given only data, tau"),
        ({"sizes": [-1]}, "sizes is -1"),
        ({"cases": 1}, "each size needs at least one case"),
    ],
)
def test_misuse_is_an_input_error(changes, message):
    arguments = {"claim": right, "hyperparameters": RANGES, "sizes": [1, 2], "cases": 2}
    with pytest.raises(bc.InputError, match=message):
        bc.check_rule(model, **arguments | changes)
