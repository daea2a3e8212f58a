import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck.analytic import ExponentialRate, Proportion

NORMAL = stats.norm(1, 2)


def study(estimator=np.mean, distribution=NORMAL, truth=1, **options):
    return bc.study_estimator(estimator, distribution, truth, **{"sizes": (10, 200)} | options)


def test_the_measures_and_the_rate():
    found = study(epsilon=0.5, variance=lambda n: 4 / n)
    first = found.rows[0]
    assert found.verdict == "agrees"
    assert abs(first.miss.z(2 * stats.norm.sf(0.5 / np.sqrt(0.4)))) < 4
    assert first.bias.error == pytest.approx(np.sqrt(0.4 / 10_000), rel=0.05)
    assert first.variance.error == pytest.approx(0.4 * np.sqrt(2 / 10_000), rel=0.1)
    assert abs(found.rate.z(0.5)) < 4
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["rows"][1]["n"] == 200
    assert "P(|error| > 0.5)" in repr(found)
    assert all(ax.get_xlabel() and ax.get_ylabel() for ax in found.plot().axes)


@pytest.mark.parametrize(
    "slip",
    [{"bias": lambda n: 1 / n}, {"variance": lambda n: 4 / (n + 2)}, {"mse": lambda n: 2 / n}],
)
def test_a_wrong_formula_is_caught(slip):
    assert study(**slip).verdict == "disagrees"


@pytest.mark.parametrize(
    ("estimator", "distribution", "truth", "expected"),
    [
        (np.mean, stats.cauchy(), 0, "iid"),
        (np.median, stats.cauchy(), 0, "aaa"),
        (lambda x: x.mean(-1) + 5, NORMAL, 1, "ddd"),
        (lambda x: x.mean(-1) + 0.02, NORMAL, 1, "dii"),  # a small bias that never leaves
        (lambda x: x.mean(-1) + 20 * (x[..., 0] > 4.3), NORMAL, 1, "dii"),  # wild one time in 20
        (Proportion(9e4, 1e5), stats.bernoulli(0.3), 0.3, "dii"),  # consistent, but not yet
        (np.mean, stats.bernoulli(1e-7), 1e-7, "iii"),  # no success is ever seen
    ],
)
def test_simulation_claims_no_more_than_it_shows(estimator, distribution, truth, expected):
    found = study(estimator, distribution, truth).properties.values()
    for finding, letter in zip(found, expected, strict=True):
        # Where the property is false, saying so is as good as staying undecided.
        truly_false = expected == "dii" and not isinstance(estimator, Proportion)
        assert finding.verdict[0] in (letter, "d" if truly_false else letter), finding


@pytest.mark.parametrize(
    ("estimator", "theta", "n"), [(ExponentialRate(), 2, 3), (Proportion(), 0.5, 1)], ids=str
)
def test_a_right_formula_is_not_called_wrong_in_awkward_cases(estimator, theta, n):
    options = {"sizes": n, "variance": lambda n: estimator.variance(theta, n)}
    law = estimator.population(theta)
    verdicts = {study(estimator, law, theta, seed=seed, **options).verdict for seed in range(100)}
    assert "disagrees" not in verdicts


def test_too_few_replications_confirm_nothing():
    assert study(variance=lambda n: 4 / n, replications=100).verdict == "inconclusive"


def test_estimates_that_are_not_finite_are_counted():
    found = study(lambda x: 1 / x.mean(-1), stats.poisson(0.1), 10, sizes=10, bias=lambda n: 0)
    assert found.rows[0].failures == pytest.approx(10_000 / np.e, rel=0.06)
    assert found.verdict == "inconclusive"
    assert "not finite" in repr(found)


def test_every_way_to_write_an_estimator_gives_the_same_study():
    def sorts_in_place(x):
        x.sort()
        return x[-1]

    ways = np.max, max, lambda x: x.max(), lambda x: x.max(axis=-1), sorts_in_place
    results = [study(way, sizes=[7, 16], replications=300).to_dict() for way in ways]
    assert all(result == results[0] for result in results)


def test_a_users_own_sampler():
    def pairs(rng, shape):
        return rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], shape)

    found = study(
        lambda xy: np.mean(xy[:, 0] * xy[:, 1]), pairs, 0.5, sizes=10, mse=lambda n: 1.25 / n
    )
    assert found.verdict == "agrees"


def test_the_seed_decides_the_result_and_the_executor_does_not():
    options = {"sizes": [10, 5000], "replications": 1000}
    with ThreadPoolExecutor(3) as pool:
        assert study(executor=pool, **options).to_dict() == study(executor=1, **options).to_dict()
    assert study(seed=1).to_dict() != study(seed=2).to_dict()


def test_memory_does_not_grow_with_the_samples():
    tracemalloc.start()
    study(sizes=100_000, replications=200, executor=1)  # 160 MB of samples
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": [10, 2.5]}, r"sizes\[1\] is 2.5"),
        ({"sizes": [0]}, r"sizes\[0\] is 0"),
        ({"sizes": []}, "0 sizes"),
        ({"replications": 10**9}, "10 million"),
        ({"truth": np.nan}, "truth is nan"),
        ({"bias": 0}, "function of n"),
        ({"estimator": np.sort}, "one real number"),
        ({"distribution": stats.norm(0, -1)}, "invalid parameters"),
        ({"distribution": lambda rng, shape: rng.random(3)}, r"shape \(3,\)"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(bc.InputError, match=message):
        study(**options)
