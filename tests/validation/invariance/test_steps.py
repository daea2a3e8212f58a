"""Steps as users write them: each gets the right verdict, or words that name the cause."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from sweeps import swept

import bayescheck as bc

HOURS = np.array([2.0, 0.5, 4])


def poisson(shape=3, rate=2):
    """`counts` is the pm.Data, and `obs` the variable."""
    with pm.Model() as model:
        lam, k = pm.Gamma("lam", shape, rate), pm.Bernoulli("k", 0.3, shape=2)  # noqa: F841
        pm.Poisson("obs", lam * pm.Data("hours", HOURS), observed=pm.Data("counts", [9, 0, 4]))
    return model


MODEL = poisson()


def right(state, obs, rng):
    return {"lam": rng.gamma(3 + obs.sum(), 1 / 8.5), "k": rng.random(2) < 0.3}


def check(step, model=MODEL, simulations=200, **options):
    return bc.check_sampler(model, step, simulations=simulations, **{"executor": 1} | options)


def changed(**new):
    return lambda state, obs, rng: right(state, obs, rng) | new


def in_place(state, obs, rng):
    new = right(state, obs, rng)
    state["lam"], state["k"][:] = new["lam"], new["k"]
    obs.sort()
    return state


def with_covariates(state, counts, hours, rng):
    return right(state, counts, rng) | {"lam": rng.gamma(3 + counts.sum(), 1 / (2 + hours.sum()))}


def with_scipy(state, y):
    return {"lam": stats.gamma.rvs(3 + y.sum(), scale=1 / 8.5), "k": stats.bernoulli.rvs([0.3] * 2)}


def with_floats(state, obs, seed):
    new = right(state, obs, np.random.default_rng(seed))
    return {"lam": np.float32(new["lam"]), "k": [*map(float, new["k"])]}


def with_a_count(state, data, rng):
    return right(state, data, rng) | {"sweeps": state.get("sweeps", 0) + 1}


@pytest.mark.parametrize(
    "step", [in_place, with_covariates, swept(with_scipy), with_floats, swept(with_a_count)]
)
def test_ways_to_write_a_right_step(step):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    result = check(step)
    assert result, result
    assert "of its own" not in repr(result)
    assert np.array_equal(before, np.random.get_state()[1])  # noqa: NPY002


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (3, "step is a int, but must be a function"),
        (lambda state, rng: state, "step does not take obs"),
        (lambda state, obs, x, rng: state, "takes 'x', but can be given only state, obs"),
        (lambda state, obs: None, "returned None, but must return the next state"),
        (lambda state, obs: (1.0, [0, 1]), "returned a tuple"),
        (lambda state, obs: {"lam": 1.0, "K": [0, 1]}, "returned lam, K, with no k"),
        (lambda state, obs: state["z"], "KeyError: 'z'.*free variables alone: lam, k"),
        (changed(lam=np.ones(1)), r"lam has shape \(1,\), but the model's has \(\)"),
        (changed(lam=stats.gamma(3)), "lam is a rv_continuous_frozen, but must be real numbers"),
        (changed(lam=np.nan), "failed from all .* returned lam = nan"),
        (changed(k=[1, 0.3]), r"k\[1\] is 0.3, but must be a whole number"),
    ],
)
def test_a_step_that_cannot_be_used_is_refused(step, words):
    with pytest.raises(bc.InputError, match=words):
        check(step)


@pytest.mark.parametrize("bad", [{"steps": 0}, {"simulations": 5}, {"seed": -1}, {"executor": 0}])
def test_bad_options_are_refused(bad):
    with pytest.raises(bc.InputError, match=f"{next(iter(bad))} is"):
        check(right, **bad)


def test_data_that_are_their_own_covariate_are_refused():
    with pm.Model() as model:
        y = pm.Data("y", [0.3, 1.2, 0.8])
        pm.Normal("next", pm.Normal("rho") * y[:-1], observed=y[1:])
    with pytest.raises(bc.InputError, match=r"step takes y, a pm\.Data that .* take next"):
        check(lambda state, y, rng: state, model)


def reseeding(state, obs):
    np.random.seed(1)  # noqa: NPY002
    return with_scipy(state, obs)


def raising(state, obs, rng):
    if state["lam"] > 2.5:
        raise np.linalg.LinAlgError("Singular matrix")
    return right(state, obs, rng)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (reseeding, "the same move whatever the seed"),
        (lambda state, obs: right(state, obs, np.random.default_rng(0)), "whatever the seed"),
        (raising, "LinAlgError: Singular matrix (test_steps.py, line"),
        (lambda state, obs, rng: right(state, obs, rng) | {"k": state["k"]}, "k never moved"),
        (lambda state, obs, rng: state | {"lambda": 1.0}, "is lambda in the state a misspelling"),
        (
            lambda state, obs, rng: (
                right(state, obs, rng) | {"k": [rng.random() < 0.3, state["k"][1]]}
            ),
            "k[1] never moved",
        ),
    ],
)
def test_a_step_that_cannot_be_judged_is_inconclusive(step, words):
    result = check(step, simulations=100)
    assert result.verdict == "inconclusive"
    assert words in result.reason


def test_a_step_that_leaves_the_support_is_named_although_the_next_one_raises():
    def from_one(state, obs, rng):
        np.eye(2)[state["k"]]
        return right(state, obs, rng) | {"k": 1 + (rng.random(2) < 0.3)}

    assert check(from_one).reason == "k leaves its support"


@pytest.mark.sweep
def test_a_step_with_its_own_generator_is_judged_in_this_process():
    own = np.random.default_rng(0)
    result = check(lambda s, obs: right(s, obs, own), executor=2)
    assert "of its own" in repr(result)
    assert result
    assert check(lambda s, obs: right(s, obs + 1, own), simulations=1000).verdict == "disagrees"


def test_a_right_step_that_remembers_its_last_state_is_not_convicted():
    last = {"lam": 1.0}

    def step(state, obs, rng):
        old, new = last["lam"], last["lam"] * np.exp(0.2 * rng.normal())
        if np.log(rng.random()) < (3 + obs.sum()) * np.log(new / old) - 8.5 * (new - old):
            last["lam"] = new
        return right(state, obs, rng) | last

    result = check(step, simulations=1000)
    assert result.verdict == "inconclusive"
    assert "may remember an earlier simulation" in result.reason


@pytest.mark.sweep
def test_a_prior_beyond_floating_point_is_blamed():
    def step(state, obs, rng):
        return right(state, obs, rng) | {"lam": rng.gamma(1e-3 + obs.sum(), 1 / 6.501)}

    result = check(step, poisson(1e-3, 1e-3), simulations=4000)
    assert (result.verdict, result.simulations < 200) == ("inconclusive", True)
    assert "narrow any very vague prior" in result.reason


@pytest.mark.sweep
def test_a_latent_variable_that_no_start_holds_convicts_no_right_step():
    def step(state, obs, rng):
        """Slice sampling of k, whose level must be drawn first for the start to be exact."""
        k = (state.get("level", 0.0) < 0.3) & (rng.random(2) < 0.5)
        return right(state, obs, rng) | {"k": k, "level": rng.uniform(0, np.where(k, 0.3, 0.7))}

    result = check(step, simulations=2000, steps=1)
    assert result.verdict == "inconclusive"
    assert "depends on what it left in level" in result.reason


@pytest.mark.sweep
def test_a_step_that_spoils_its_covariates_is_told_so():
    def step(state, counts, hours, rng):
        hours += 2 / 3
        return right(state, counts, rng) | {"lam": rng.gamma(3 + counts.sum(), 1 / hours.sum())}

    assert check(step, simulations=1000).reason.endswith("the step changes hours in place")


def test_ctrl_c_keeps_what_was_done():
    calls = iter(range(1000))

    def step(state, obs, rng):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return right(state, obs, rng)

    result = check(step, simulations=1000)
    assert (result.verdict, result.simulations > 100) == ("inconclusive", True)
    assert "interrupted" in result.reason


SERIES = np.random.default_rng(0).normal(size=12)


def test_a_model_with_lagged_data_as_constants_does_not_convict_a_right_step():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("r", 0, 0.5) * SERIES[:-1], 1, observed=SERIES[1:])

    def step(state, y, rng):
        x = np.append(SERIES[0], y[:-1])
        return {"r": rng.normal(x @ y / (4 + x @ x), (4 + x @ x) ** -0.5)}

    result = bc.check_sampler(model, step, executor=1)
    assert result.verdict == "inconclusive"
    assert "holds lagged values of y fixed" in result.reason


@pytest.mark.sweep
def test_nor_does_an_empirical_prior():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", SERIES.mean(), 0.2), 1, observed=SERIES)
    result = bc.check_sampler(
        model, lambda state, y, rng: {"mu": rng.normal(y.mean(), 37**-0.5)}, executor=1
    )
    assert result.verdict == "inconclusive"
    assert "holds the mean of y fixed" in result.reason
