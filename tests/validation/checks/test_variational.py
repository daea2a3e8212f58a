import json
import pickle
import re

import mean_field
import numpy as np
import pymc as pm
import pytest
from mean_field import EXACT, SLIPS, gaussian, logistic
from scipy import integrate, stats
from scipy.special import gammaln
from sweeps import sample, swept

import bayescheck as bc
from bayescheck.analytic.distributions import NormalGammaDistribution

QUICK = {
    "square",
    "millionth",
    "entropy",
    "constant",
    "extra E",
    "reciprocal",
    "pasted",
    "no prior",
}


@pytest.mark.parametrize("build", sample(EXACT, [gaussian, mean_field.variances, mean_field.ising]))
def test_textbook_algorithms_agree_to_rounding(build):
    report = build().check(starts=2)
    assert report, report.reason
    assert max(outcome.finding.measured for outcome in report.outcomes.values()) < 1e-9


@pytest.mark.parametrize(
    ("build", "slip"),
    [
        case if case[1] in QUICK and case[0] in (gaussian, mean_field.variances) else swept(*case)
        for case in SLIPS
    ],
)
def test_a_slip_is_caught_and_named(build, slip):
    subject, words = SLIPS[build, slip]
    report = build(slip).check(starts=2)
    assert report.verdicts[subject] == report.verdict == "disagrees"
    assert words in " ".join(report.messages)
    others = {s: v for s, v in report.verdicts.items() if s not in (subject, "the ELBO")}
    assert build is mean_field.factorisation or set(others.values()) <= {"agrees"}


def test_the_report_gives_the_q_at_which_a_function_fails():
    report = gaussian("square").check(starts=2)
    ((subject, q),) = report.failed_at.items()
    right = 1 / gaussian().updates["tau"](q).kwds["scale"]
    assert subject == "the update of tau"
    assert f"the model implies {right:.5g}" in report.messages[0]


def test_no_classic_slip_is_named_unless_it_explains_the_error():
    assert "looks like" not in repr(gaussian("N/2").check(starts=2))


def test_a_bound_may_be_claimed_up_to_a_constant():
    off, wrong = gaussian("constant"), gaussian("entropy")
    report = off.check(elbo=bc.unnormalised(off.elbo), starts=2)
    assert report
    assert report.constant == pytest.approx(13 / 2 * np.log(2 * np.pi))
    assert wrong.check(elbo=bc.unnormalised(wrong.elbo), starts=2).verdict == "disagrees"


def test_a_bound_that_was_simplified_with_the_updates_is_not_called_wrong():
    def simplified(mu, tau):  # Murphy (2012), section 21.5.1.6
        a, b = tau.args[0], 1 / tau.kwds["scale"]
        return np.log(mu.std()) + gammaln(a) - a * np.log(b)

    report = gaussian().check(elbo=bc.unnormalised(simplified), starts=3)
    assert report.verdict == "inconclusive"
    assert "anywhere=False" in report.reason
    assert gaussian().check(elbo=bc.unnormalised(simplified), starts=3, anywhere=False)


def test_a_bound_up_to_a_constant_is_not_confirmed_at_one_q():
    model = bc.models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2))
    options = {"q": {}, "elbo": bc.unnormalised(lambda p: p.mean()), "anywhere": False}
    report = bc.check_variational(model, {"p": lambda: stats.beta(9, 3)}, **options)
    assert (report.verdicts["the ELBO"], report.constant) == ("inconclusive", None)


def test_a_slip_is_found_from_a_start_at_the_fixed_point_and_at_unit_values():
    with pm.Model() as model:
        pm.Normal("y", 0, tau=pm.Gamma("tau", 2.5, 2.5), observed=[1.0, -1.0])

    def elbo(tau, power=1):
        log = mean_field.mean_log(tau)
        fit = log - np.log(2 * np.pi) - tau.mean() ** power
        return fit + mean_field.gamma_term(2.5, 2.5, tau.mean(), log) + tau.entropy()

    q = {"tau": stats.gamma(3.5, scale=1 / 3.5)}
    assert elbo(q["tau"]) == pytest.approx(elbo(q["tau"], 2))
    assert bc.check_variational(model, {}, q=q, elbo=elbo)
    assert (
        bc.check_variational(model, {}, q=q, elbo=lambda tau: elbo(tau, 2)).verdict == "disagrees"
    )


def test_the_kl_gap_is_the_integral_of_q_log_q_over_the_posterior():
    algorithm = gaussian()
    q = dict(algorithm.q)
    for _ in range(30):
        for name, update in algorithm.updates.items():
            q[name] = update(q)
    mu, tau = np.linspace(-1, 4.5, 401)[:, None], np.linspace(1e-3, 12, 601)
    log_q = q["mu"].logpdf(mu) + q["tau"].logpdf(tau)
    terms = np.exp(log_q) * (log_q - bc.derive(algorithm.model).logpdf(mu=mu, tau=tau))
    kl = integrate.trapezoid(integrate.trapezoid(terms, tau), mu[:, 0])
    assert algorithm.check(starts=2).kl_gap == pytest.approx(kl, abs=1e-6)
    assert gaussian("square").check(starts=2).kl_gap is None


def test_a_joint_factor_that_is_the_posterior_has_no_gap():
    model = gaussian().model
    exact = NormalGammaDistribution(**bc.derive(model).parameters)
    report = bc.check_variational(model, {("mu", "tau"): lambda: exact}, q={}, starts=2)
    assert report
    assert report.kl_gap == pytest.approx(0, abs=1e-8)
    wrong = exact.replace(kappa=exact.kappa + 1)
    assert "kappa is" in repr(bc.check_variational(model, {("mu", "tau"): lambda: wrong}, q={}))


@pytest.mark.sweep
def test_random_points_refute_a_formula_but_confirm_it_only_to_a_tolerance():
    report = logistic().check()
    assert report.verdict == "inconclusive"
    assert "tolerance=" in report.reason
    assert logistic().check(tolerance=0.01)
    assert logistic("square").check(tolerance=0.01).verdict == "disagrees"


@pytest.mark.sweep
def test_factors_may_be_pymcs():
    algorithm = gaussian()

    def parameters(law):
        return [x.eval(mode="FAST_COMPILE") for x in law.owner.inputs[2:]]

    def update_tau(mu):
        law = algorithm.updates["tau"]({"mu": stats.norm(*parameters(mu))})
        return pm.Gamma.dist(law.args[0], 1 / law.kwds["scale"])

    def update_mu(tau, power=1):
        shape, scale = parameters(tau)
        law = algorithm.updates["mu"]({"tau": stats.gamma(shape, scale=scale)})
        return pm.Normal.dist(law.mean(), law.std() ** power)

    q, updates = {"tau": pm.Gamma.dist(1, 1)}, {"mu": update_mu, "tau": update_tau}
    assert bc.check_variational(algorithm.model, updates, q=q, starts=2)
    updates["mu"] = lambda tau: update_mu(tau, 2)
    assert "a variance taken for an sd" in repr(bc.check_variational(algorithm.model, updates, q=q))


@pytest.mark.sweep
def test_independent_elements_that_should_not_be_are_neither_confirmed_nor_refuted():
    algorithm = mean_field.regression()

    def update(alpha, beta):
        joint = algorithm.updates["w"](alpha, beta)
        return stats.norm(joint.mean, np.diag(np.linalg.inv(joint.cov)) ** -0.5)

    report = bc.check_variational(algorithm.model, {"w": update}, q=algorithm.q)
    assert report.verdict == "inconclusive"
    assert "'w[i]'" in report.reason


@pytest.mark.sweep
def test_a_start_at_a_vague_prior_and_data_far_from_zero():
    assert gaussian().check(q={"tau": stats.gamma(1e-3, scale=1e3)})
    assert gaussian(offset=1e6).check()
    assert gaussian("square", offset=1e6).check().verdict == "disagrees"


@pytest.mark.sweep
def test_a_sparse_dirichlet_and_a_beta():
    counts = np.array([7, 0, 3, 0])
    with pm.Model() as model:
        pm.Multinomial("y", 10, pm.Dirichlet("p", np.full(4, 1e-3)), observed=counts)
        pm.Binomial("k", 9, pm.Beta("r", 0.05, 0.03), observed=9)
    updates = {"p": lambda: stats.dirichlet(counts + 1e-3), "r": lambda: stats.beta(9.05, 0.03)}
    assert bc.check_variational(model, updates, q={})
    updates["p"] = lambda: stats.dirichlet(counts + 1.001e-3)
    assert bc.check_variational(model, updates, q={}).verdict == "disagrees"


@pytest.mark.sweep
def test_an_interaction_that_only_one_state_shows_is_not_missed():
    with pm.Model() as model:
        pm.Normal("x", 3 * pm.math.prod(pm.Bernoulli("s", 0.6, shape=12)), 1)
    q = {"s": stats.bernoulli(np.full(12, 0.45))}
    assert bc.check_variational(model, {"x": lambda s: stats.norm(3 * s.mean().prod())}, q=q)
    assert bc.check_variational(model, {"x": lambda: stats.norm(0)}, q=q).verdict == "disagrees"
    report = bc.check_variational(model, {"s": lambda: stats.bernoulli([0.6] * 12)}, q={"x": 9.0})
    assert report.verdict == "inconclusive"


@pytest.mark.sweep
@pytest.mark.parametrize(("added", "verdict"), [(1e-10, "agrees"), (1e-5, "disagrees")])
def test_an_error_in_a_probability_counts_by_its_size(added, verdict):
    algorithm = mean_field.em()

    def update(w, mu, v):
        return bc.categorical(algorithm.updates["z"](w, mu, v).p + added)

    q = algorithm.q | {"v": 0.05}
    assert bc.check_variational(algorithm.model, {"z": update}, q=q).verdict == verdict


@pytest.mark.sweep
def test_a_support_that_is_cut_far_out_in_a_tail():
    with pm.Model() as model:
        pm.Poisson("y", pm.Truncated("x", pm.Gamma.dist(2, 1), upper=9), observed=[3, 2])
    report = bc.check_variational(model, {"x": lambda: stats.gamma(7, scale=1 / 3)}, q={})
    assert "wrong support" in report.reason


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tau": lambda mu, sigma: None}, "the update of tau takes 'sigma'"),
        (
            {"tau": lambda q: None},
            "the answer of the update of tau cannot be used: it is a NoneType",
        ),
        ({"tau": lambda q: stats.gamma([2, 3])}, r"of tau .* shape \(2,\), but tau has shape \(\)"),
        ({"tau": lambda q: stats.gamma(2, scale=-1)}, "of tau .* its scale is -1"),
        ({"tau": lambda q: stats.poisson(2)}, "of tau .* it is discrete, but tau is continuous"),
        ({"mu": lambda q: stats.norm(np.nan)}, "of mu .* its mu is nan"),
        ({"mu": lambda q: q["tau"].rate}, "the update of mu raised AttributeError.*line"),
        ({"mu": stats.norm()}, "the update of mu is a .*, but must be a function"),
        ({"sigma": lambda q: 1}, "names 'sigma', which is not a free variable"),
        ({("mu", "tau"): lambda q: 1}, "mu is in two factors"),
        ({"elbo": lambda q: np.ones(3)}, r"the ELBO returned an array of shape \(3,\)"),
        ({"elbo": lambda q: np.nan}, "the ELBO returned nan"),
        ({"q": {"mu": stats.norm()}}, "the update of mu raised KeyError.*needs a start"),
        ({"q": [stats.norm()]}, "q is a list, but must be a dict"),
    ],
)
def test_a_misused_function_is_named(change, message):
    algorithm = gaussian()
    options = {key: change[key] for key in ("q", "elbo") if key in change}
    with pytest.raises(bc.InputError, match=message):
        algorithm._replace(updates=algorithm.updates | ({} if options else change)).check(**options)


def test_a_report_prints_pickles_and_is_json():
    report = pickle.loads(pickle.dumps(gaussian("square").check(starts=2)))
    assert not report
    assert report.reason.startswith("the update of tau is not exp E[log p]")
    assert repr(report).startswith("disagrees: in the update of tau, rate is")
    functions = json.loads(json.dumps(report.to_dict(), allow_nan=False))["functions"]
    assert [f["verdict"] for f in functions] == ["agrees", "disagrees", "agrees"]


def test_em_for_a_zero_inflated_poisson():
    """Most q give mass to z = 0 where y > 0."""
    y = np.array([0, 0, 3, 0, 1, 4])
    with pm.Model() as model:
        z = pm.Bernoulli("z", pm.Uniform("p"), shape=6)
        pm.Poisson("y", pm.HalfFlat("lam") * z, observed=y)

    def masses(p, lam):
        return np.array([(1 - p) * (y == 0), p * stats.poisson.pmf(y, lam)])

    def e_step(p, lam):
        return stats.bernoulli(masses(p, lam)[1] / masses(p, lam).sum(axis=0))

    m_step = {"p": lambda z: z.mean().mean(), "lam": lambda z: y.sum() / z.mean().sum()}
    report = bc.check_variational(model, {"z": e_step} | m_step, q={"p": 0.4, "lam": 2}, starts=2)
    assert report, report.reason


def test_a_bound_for_the_middle_of_a_sweep_is_not_refuted():
    """EM's log likelihood is the ELBO just after the E-step."""
    y = np.array([4.1, 5.3, 9.0, 4.8, 6.2])
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), tau=pm.Gamma("w", 2, 2, shape=5), observed=y)
    e_step = {"w": lambda mu: stats.gamma(2.5, scale=2 / (4 + (y - mu) ** 2))}
    m_step = {"mu": lambda w: np.average(y, weights=w.mean())}

    def check(updates, df, **options):
        start = {"mu": 0.0, "w": stats.gamma(np.full(5, 2.0))}
        return bc.check_variational(
            model,
            updates,
            q=start,
            elbo=lambda mu: stats.t.logpdf(y, df, mu).sum(),
            starts=2,
            **options,
        )

    report = check(e_step | m_step, 4)
    assert report.verdict == "inconclusive"
    assert "holds just after the update of w" in report.reason
    assert check(m_step | e_step, 4, anywhere=False)
    assert check(e_step | m_step, 5).verdict == "disagrees"


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("answer", "verdict", "words"),
    [
        (2.0, "inconclusive", "no smooth maximum"),
        (1.5, "disagrees", "higher at|the model implies"),
        (2.5, "disagrees", "the model rules out"),
    ],
)
def test_an_m_step_whose_maximum_is_on_a_bound(answer, verdict, words):
    with pm.Model() as model:
        pm.Normal("y", pm.Uniform("mu", 0, 2), 1, observed=[3.0, 4])
    report = bc.check_variational(model, {"mu": lambda: answer}, q={}, starts=2)
    assert report.verdict == verdict
    assert re.search(words, repr(report))


@pytest.mark.sweep
@pytest.mark.parametrize(("root", "verdict"), [(0, "disagrees"), (2, "inconclusive")])
def test_an_m_step_must_find_the_higher_maximum(root, verdict):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0.5, 2) ** 2, 1, observed=3.0)
    stationary = np.sort(np.roots([-2, 0, 5.75, 0.125]))
    report = bc.check_variational(model, {"mu": lambda: stationary[root]}, q={}, starts=2)
    assert (report.verdict, "local maximum" in report.reason) == (verdict, True)


@pytest.mark.sweep
@pytest.mark.parametrize(("count", "verdict"), [(3, "agrees"), (2, "disagrees")])
def test_a_joint_m_step_may_return_a_dict(count, verdict):
    y = np.array([1.0, 2.5, 4.3])
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("v") ** 0.5, observed=y)
    answer = {"v": 3 * y.var() / count, "mu": y.mean()}
    report = bc.check_variational(model, {("mu", "v"): lambda: answer}, q={}, starts=2)
    assert report.verdict == verdict
    assert not report or report.reason == "the model confirms the update of (mu, v)"
