"""Conditionals of elements, rows, Deterministics and collapsed blocks, and whole sweeps."""

import pickle

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from sweeps import swept

import bayescheck as bc

Y, EXPOSURE = np.array([5, 1, 0, 14]), 3


@pytest.fixture(scope="module")
def pumps():
    with pm.Model(coords={"pump": ["north", "east", "south", "west"]}) as model:
        lam = pm.Gamma("lam", 1.8, pm.Gamma("b", 3, 2), dims="pump")
        pm.Deterministic("life", 1 / lam)
        pm.Deterministic("total", lam.sum())
        pm.Poisson("y", lam * EXPOSURE, observed=Y)
    return model


def rate(i, b, y):
    return stats.gamma(1.8 + y[i], scale=1 / (b + EXPOSURE))


def rates(b):
    return rate(..., b, Y)


def scale(total):
    return stats.gamma(3 + 4 * 1.8, scale=1 / (2 + total))


def test_a_slip_of_a_millionth_in_one_element_is_found_and_placed(pumps):
    def slip(i, b, y):
        return rate(i, b + 4e-6 * (i == 3), y)

    right = bc.check_conditional(pumps, "lam[i]", rate, cases=2)
    assert right.reason == "the conditional of lam[i] holds in all 8 cases"
    wrong = bc.check_conditional(pumps, "lam[i]", slip, cases=2)
    assert (wrong.verdict, wrong.failure.values["i"]) == ("disagrees", 3)
    assert wrong.hints == ["It held for every element that was tried, except at i = 3."]


@pytest.mark.parametrize(
    ("part", "index"),
    [("lam[-1]", 3), ("lam[1:3]", [1, 2]), ("lam[south]", 2), swept("lam[:]", ...)],
)
def test_a_part_by_number_or_label(pumps, part, index):
    assert bc.check_conditional(pumps, part, lambda b: rate(index, b, Y), cases=2)
    assert not bc.check_conditional(pumps, part, lambda b: rate(index, b, Y + 1), cases=2)


@pytest.mark.parametrize(("excess", "verdict"), [(0, "agrees"), (1e-5, "disagrees")])
def test_the_mass_of_an_elements_log_density(pumps, excess, verdict):
    def claim(b):
        return lambda value: rate(0, b, Y).logpdf(value) + excess

    assert bc.check_conditional(pumps, "lam[0]", claim, cases=1).verdict == verdict


@pytest.mark.sweep
@pytest.mark.parametrize("witnesses", [None, ["density"], ["quadrature"]])
def test_a_deterministic_needs_its_jacobian(pumps, witnesses):
    def check(shape):
        def life(b):
            return stats.invgamma(shape, scale=b + EXPOSURE)

        return bc.check_conditional(pumps, "life[1]", life, cases=2, witnesses=witnesses).verdict

    assert (check(2.8), check(3.8)) == ("agrees", "disagrees")


@pytest.mark.parametrize(
    ("at", "tried"),
    [
        ({"b": 2.5}, [2.5]),
        ({"b": np.arange(1, 6), "lam": np.ones((5, 4))}, [1, 3, 5]),
        ([{"b": 0.1}, {"b": 7}], [0.1, 7]),
        ([{"lam": 2, "b": 1}, {"b": 2}, {"b": 3}, {"b": 4}], [1, 2, 3, 4]),
        ({"b": [3, 4], "lam": np.ones(4), "life": np.ones(4)}, [3, 4]),
        ({"b": 1.0, "b_log__": 0.0}, [1]),  # as from find_MAP
    ],
)
def test_the_users_own_points(pumps, at, tried):
    result = bc.check_conditional(pumps, "lam", rates, at=at, cases=3)
    assert (result.verdict, [trial.values["b"] for trial in result.trials]) == ("agrees", tried)


def test_a_later_point_may_give_more_variables_than_the_first(pumps):
    result = bc.check_conditional(pumps, "b", scale, at=[{"b": 1}, {"lam": [1, 2, 3, 4]}])
    assert result.trials[1].values["lam"].tolist() == [1, 2, 3, 4]


def test_a_slip_at_the_last_change_point_or_in_the_empty_model():
    y = np.random.default_rng(0).poisson(np.repeat([3, 1], 30))
    with pm.Model() as model:
        k, g = pm.DiscreteUniform("k", 1, 60), pm.Bernoulli("g", 0.5, shape=6)
        early = pm.Gamma("early", 2 + g.sum(), 3)
        pm.Poisson("y", pm.math.switch(np.arange(60) < k, early, 1.2), observed=y)

    def check(last, least):
        def law(k, g):
            k = min(k, last)
            return stats.gamma(2 + max(g.sum(), least) + y[:k].sum(), scale=1 / (3 + k))

        return bc.check_conditional(model, "early", law).verdict

    assert [check(60, 0), check(59, 0), check(60, 1)] == ["agrees", "disagrees", "disagrees"]


def test_a_sweep_is_one_table(pumps):
    result = bc.check_gibbs(pumps, {"lam[i]": rate, "b": lambda total: scale(total + 1)}, cases=2)
    assert (result["lam[i]"].verdict, result["b"].verdict) == ("agrees", "disagrees")
    assert repr(result).startswith("disagrees: 1 of 2 conditionals is wrong: b")
    assert "the model implies" in repr(result)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    assert "No conditional was given for lam." in repr(bc.check_gibbs(pumps, {"b": scale}, cases=2))


@pytest.mark.parametrize(
    ("variable", "claim", "options", "message"),
    [
        ("lam[4]", rates, {}, "a number from 0 to 3"),
        ("lam[i, j]", rates, {}, "more indices than lam has axes"),
        ("lam[b]", rates, {}, "indexed by a variable"),
        (["lam", "life"], rates, {}, "once each"),
        (
            "lam[i]",
            rates,
            {},
            r"conditional of lam\[i\], the claim about lam\[.\] has shape \(4,\)",
        ),
        ("lam[i]", lambda k: None, {}, r"conditional of lam\[i\] takes 'k'"),
        ("lam", lambda total: None, {}, "other than lam"),
        ("b", lambda lam: 3.0, {}, "conditional of b, the claim about b is a float"),
        ("lam", rates, {"integrate_out": "lam"}, "both updated and integrated out"),
        ("b", scale, {"integrate_out": "lam[0]"}, r"as the block \['b', 'lam\[0\]'\]"),
        ("lam", rates, {"at": {"b": -2}}, "point 0 of at= has zero density under the model, in b"),
        ("lam", rates, {"at": {"b": 2, "lam": [1, 2]}}, r"at\['lam'\] has shape \(2,\)"),
        ("b", scale, {"at": {"b": 2, "life": np.ones(4)}}, "Deterministic life: give lam"),
        ("lam", rates, {"at": {"c": [1, 2]}}, "at=.* names 'c'"),
    ],
)
def test_misuse_is_named(pumps, variable, claim, options, message):
    with pytest.raises(bc.InputError, match=message):
        bc.check_conditional(pumps, variable, claim, cases=2, **options)


def test_a_collapsed_formula_gets_a_hint():
    """Gelman and others (2013), equation 5.20."""
    y, s = np.array([28, 8, -3, 7]), np.array([15, 10, 16, 11])
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=4)
        pm.Normal("y", theta, s, observed=y)

    def mu(tau, power=2):
        precision = 1 / 25 + np.sum(1 / (s**2 + tau**power))
        return stats.norm(np.sum(y / (s**2 + tau**power)) / precision, precision**-0.5)

    def slip(tau):
        return mu(tau, 1)

    assert bc.check_conditional(model, "mu", mu, integrate_out="theta", cases=4)
    assert "right with theta integrated out" in bc.check_conditional(model, "mu", mu).hints[0]
    assert not bc.check_conditional(model, "mu", slip, integrate_out="theta", cases=4)
    assert "depends on theta, which" in bc.check_conditional(model, "mu", slip).hints[0]
    with pytest.raises(bc.InputError, match="needs theta, which is integrated out"):
        bc.check_conditional(model, "mu", lambda theta: None, integrate_out="theta")


@pytest.mark.sweep
@pytest.mark.parametrize("witnesses", [None, ["density", "quadrature"]])
def test_an_element_of_an_ordered_vector(witnesses):
    y, ordered = np.array([0.2, 0, 1]), pm.distributions.transforms.ordered
    with pm.Model() as model:
        c = pm.Normal("c", 0, 2, shape=3, transform=ordered, initval=[-1, 0, 1])
        pm.Normal("y", c, 1, observed=y)

    def cut(j, c, gap=0):
        ends = np.concatenate([[-np.inf], c, [np.inf]])[[j, j + 2]] + [gap, 0]
        return stats.truncnorm(*(ends - 0.8 * y[j]) / 0.8**0.5, 0.8 * y[j], 0.8**0.5)

    options = {"cases": 4, "witnesses": witnesses}
    assert bc.check_conditional(model, "c[j]", cut, **options)
    slip = bc.check_conditional(model, "c[j]", lambda j, c: cut(j, c, 1e-4), **options)
    assert slip.verdict == "disagrees"


@pytest.mark.sweep
def test_rows_of_a_simplex_and_a_block_of_elements():
    counts = np.array([[3, 0, 1], [2, 5, 1]])
    with pm.Model() as model:
        p = pm.Dirichlet("p", np.full((2, 3), 0.6))
        pm.Multinomial("counts", counts.sum(axis=1), p, observed=counts)
        pm.Normal("b", 2 * pm.Bernoulli("g", 0.3, shape=2), 1.5)
    assert bc.check_conditional(model, "p[d]", lambda d: stats.dirichlet(0.6 + counts[d]))
    assert not bc.check_conditional(model, "p[d]", lambda d: stats.dirichlet(0.6 + counts[0]))
    pair = {"g[j]": stats.bernoulli(0.3), "b": lambda g: stats.norm(2 * g, 1.5)}
    assert bc.check_conditional(model, ["g[j]", "b[j]"], pair, cases=4)
    assert not bc.check_conditional(model, ["g[j]", "b[j]"], pair | {"b": stats.norm(0, 1.5)})
    with pytest.raises(bc.InputError, match="a constraint ties them"):
        bc.check_conditional(model, "p[0, 1]", stats.beta(2, 3))


@pytest.mark.sweep
def test_a_claim_that_leaves_out_a_narrow_spike():
    with pm.Model() as model:
        b = pm.NormalMixture("b", [0.999, 0.001], [0, 7], [1, 0.001])
        pm.Normal("y", b, pm.Gamma("s", 40, 8), observed=4)

    def slab(s):
        return stats.norm(4 / (1 + s**2), s / np.hypot(1, s))

    assert bc.check_conditional(model, "b", slab).verdict == "disagrees"
    assert bc.check(pm.do(model, {"s": 5.0}), slab(5)).verdict == "disagrees"


@pytest.mark.sweep
def test_the_last_of_many_elements_is_among_those_tried():
    with pm.Model() as model:
        pm.Normal("x", pm.Normal("m", 0, 3), 2, shape=250)
    right = bc.check_conditional(model, "x[i]", lambda m: stats.norm(m, 2))
    assert (right.verdict, right.notes[0][:14]) == ("agrees", "200 of the 250")
    slip = bc.check_conditional(model, "x[i]", lambda i, m: stats.norm(m + (i == 249) / 1e3, 2))
    assert slip.verdict == "disagrees"


@pytest.mark.sweep
def test_a_case_at_which_a_factorisation_fails_is_replaced():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), tau=pm.Gamma("tau", 1e-3, 1e-3), observed=Y / 9)

    def mu(tau):
        np.linalg.cholesky([[tau - 0.01]])
        return stats.norm(Y.mean() / 9, (4 * tau) ** -0.5)

    result = bc.check_conditional(model, "mu", mu)
    assert (result.verdict, "were replaced" in result.notes[0]) == ("agrees", True)


def test_categorical_normalises_and_sorts():
    law = bc.categorical([[6, 2], [0, 5]], values=[7, -1])
    np.testing.assert_allclose(np.exp(law.logpdf([-1, 7])), [0.25, 0])
    clipped = bc.categorical([[1, 2, 5], [0, 1, 0]], values=[4, 3, 4])
    np.testing.assert_allclose(clipped.pmf(4), [0.75, 0])
    draws = bc.categorical(logits=[-900, -900 + np.log(3)]).rvs(4000, random_state=0)
    assert (draws.dtype.kind, draws.mean()) == ("i", pytest.approx(0.75, abs=0.025))
    for arguments in {}, {"p": [0, 0]}, {"p": [1, -1]}, {"p": 0.3}, {"p": [1, 2], "values": [1]}:
        with pytest.raises(bc.InputError):
            bc.categorical(**arguments)
