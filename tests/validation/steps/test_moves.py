import numpy as np
import pymc as pm
import pytest
from algorithms import build
from scipy import special, stats
from sweeps import swept

import bayescheck as bc
from bayescheck.analytic.jacobian import jacobian

Y = np.random.default_rng(0).normal(1, 2, 20)


@pytest.fixture(scope="module")
def check():
    with pm.Model() as model:
        sd = pm.HalfNormal("sd", 3)
        pm.Deterministic("log_sd", pm.math.log(sd))
        pm.Normal("y", pm.Normal("mu", 0.5, 3), sd, observed=Y)
    return lambda *arguments, **options: bc.check_move(model, *arguments, cases=8, **options)


def likelihood(new, sd, mu):
    return np.sum((Y - mu) ** 2) / 2 * (sd**-2 - new**-2) - 20 * np.log(abs(new) / sd)


def metropolis(new, sd, mu):
    return likelihood(new, sd, mu) - (new**2 - sd**2) / 18


def walk(sd):
    return stats.norm(sd, 0.2)


def stretch(u, sd):
    return sd * np.exp(u), -u


@pytest.mark.parametrize(
    ("ratio", "words"),
    [
        (metropolis, "holds in all 8 cases"),
        (lambda proposed, sd, mu: min(0, metropolis(proposed, sd, mu)), "holds"),
        (lambda new, sd, mu: special.log_expit(metropolis(new, sd, mu)), "holds"),  # Barker's
        (likelihood, "leaves out the prior ratio"),
        (lambda new, sd, mu: -metropolis(new, sd, mu), "every factor upside down"),
        (lambda new, sd, mu: np.exp(metropolis(new, sd, mu)), "not its log"),
        (lambda new, sd, mu: metropolis(new, sd, mu) * (1 + 1e-6), "the model implies"),
        (lambda: -np.inf, "the log ratio is -inf"),
    ],
)
def test_a_random_walk(check, ratio, words):
    result = check("sd", walk, ratio)
    assert words in result.reason
    assert result.verdict == ("agrees" if "holds" in words else "disagrees")


def test_a_proposal_beyond_the_priors_support_is_left_to_the_sampler(check):
    result = check("sd", lambda sd: stats.norm(sd, 9), metropolis, at={"sd": [1.5] * 8})
    assert (result.verdict, "must reject them" in result.notes[-1]) == ("agrees", True)


def test_a_move_with_no_way_back(check):
    assert "never be proposed" in check("sd", lambda sd: stats.uniform(sd, 0.1), metropolis).reason


def test_a_move_that_stays_put_confirms_nothing(check):
    result = check("sd", None, lambda: 0.0, involution=lambda sd: (sd, None))
    assert (result.verdict, "the current value" in result.reason) == ("inconclusive", True)


@pytest.mark.parametrize(("power", "verdict"), [(1, "agrees"), (1.00001, "disagrees")])
def test_metropolised_gibbs_may_round_one_minus_p(power, verdict):
    """Liu (1996)."""
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 9) * pm.Categorical("z", [1 / 3] * 3), observed=0)

    def p(mu):
        return special.softmax(-((mu * np.arange(3)) ** 2) / 2)

    def other(z, mu):
        return bc.categorical(p(mu) * (np.arange(3) != z))

    def ratio(new, z, mu):
        return power * np.log((1 - p(mu)[z]) / (1 - p(mu)[new]))

    at = {"z": 0, "mu": [1, 2, 3, 7, 7.3, 7.6]}
    assert bc.check_move(model, "z", other, ratio, at=at, cases=6).verdict == verdict


def test_moves_that_are_never_accepted_confirm_nothing(check):
    result = check("sd", stats.uniform(1e-3, 1e-3), lambda new, sd: -np.inf)
    assert result.verdict == "inconclusive"


@pytest.mark.parametrize(("power", "words"), [(1, "holds"), (0, "leaves out the Jacobian")])
def test_an_involution(check, power, words):
    def ratio(new, u, sd, mu):
        return metropolis(new, sd, mu) + power * u

    assert words in check("sd", stats.norm(0, 0.2), ratio, involution=stretch).reason


@pytest.mark.parametrize(("power", "words"), [swept(1, "holds"), swept(0, "of the Deterministic")])
def test_a_walk_on_a_deterministic(check, power, words):
    def ratio(new, sd, mu):
        return metropolis(np.exp(new), sd, mu) + power * (new - np.log(sd))

    assert words in check("log_sd", lambda log_sd: walk(log_sd), ratio).reason


@pytest.mark.parametrize(
    ("involution", "words"),
    [
        (lambda u, sd: (sd * np.exp(u), u), "not an involution: made twice, it takes sd from"),
        (lambda u, sd: (sd * np.exp(u), -u * (1 + 1e-5)), "not an involution"),
        (lambda u, sd: (sd * np.exp(u), None), "the involution gives none"),
    ],
)
def test_a_map_that_is_no_involution(check, involution, words):
    result = check("sd", stats.norm(0, 0.2), metropolis, involution=involution)
    assert (result.verdict, words in result.reason) == ("disagrees", True)


@pytest.mark.parametrize(
    ("proposal", "ratio", "options", "message"),
    [
        (lambda sd: sd + 0.1, metropolis, {}, "in what proposal returns"),
        (lambda step: None, metropolis, {}, "proposal takes 'step'"),
        (walk, lambda new, old: 0, {}, "log_ratio takes 'old'"),
        (walk, lambda new: Y * new, {}, r"log_ratio returned shape \(20,\)"),
        (walk, metropolis, {"involution": lambda u, sd: sd + u}, "must return a pair"),
        (walk, metropolis, {"involution": lambda u: ([u, u], u)}, r"gives sd the shape \(2,\)"),
        (walk, metropolis, {"active": dict}, "needs an involution"),
    ],
)
def test_misuse_is_named(check, proposal, ratio, options, message):
    with pytest.raises(bc.InputError, match=message):
        check("sd", proposal, ratio, **options)


@pytest.mark.sweep
def test_a_jump_must_say_truly_what_exists():
    model, move, _ = build("split_merge")
    assert "pass active=" in bc.check_move(model, **move | {"active": None}).reason
    with pytest.raises(bc.InputError, match="mu does not exist where the model uses it"):
        bc.check_move(model, **move | {"active": lambda two: dict.fromkeys(["mu", "w"], two)})


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_the_jacobian_of_polar_coordinates(scale):
    def polar(x):
        return np.array([np.log(np.hypot(*x)), np.arctan2(x[1], x[0])])

    for x in np.random.default_rng(0).normal(0, scale, (20, 2)):
        assert np.linalg.det(jacobian(polar, x)[0]) == pytest.approx(1 / (x @ x), rel=1e-8)


@pytest.mark.sweep
@pytest.mark.parametrize("law", [stats.dirichlet([2, 3, 4]), pm.Dirichlet.dist([2, 3, 4])])
@pytest.mark.parametrize(("hastings", "verdict"), [(1, "agrees"), (0, "disagrees")])
def test_a_simplex_may_change_places_with_an_auxiliary_one(law, hastings, verdict):
    with pm.Model() as model:
        pm.Multinomial("y", 9, pm.Dirichlet("p", [1.5, 2, 2.5]), observed=[1, 3, 5])

    def ratio(new, p):
        return (np.array([1.5, 4, 6.5]) - hastings * np.array([1, 2, 3])) @ np.log(new / p)

    result = bc.check_move(model, "p", law, ratio, involution=lambda u, p: (u, p), cases=12)
    assert result.verdict == verdict


@pytest.mark.sweep
@pytest.mark.parametrize(("power", "verdict"), [(1, "agrees"), (2, "disagrees")])
def test_a_step_of_a_count_may_leave_its_range(power, verdict):
    with pm.Model() as model:
        pm.Poisson("y", pm.DiscreteUniform("k", 1, 3), observed=2)

    def ratio(new, k):
        return power * (2 * np.log(new / k) - (new - k))

    sign, options = bc.categorical([1, 1], values=[-1, 1]), {"cases": 20}
    result = bc.check_move(model, "k", sign, ratio, involution=lambda u, k: (k + u, -u), **options)
    assert result.verdict == verdict
