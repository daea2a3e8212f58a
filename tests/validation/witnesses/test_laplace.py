import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit, gammaln

import bayescheck as bc

X = np.random.default_rng(0).normal(0.4, 1, (30, 3))
Y = np.random.default_rng(1).integers(2, size=30)


@pytest.fixture(scope="module")
def logistic():
    """The model, and its mode and Hessian by iteratively reweighted least squares."""
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=X @ pm.Normal("w", 0.2, 1.5, shape=3), observed=Y)
    w = np.zeros(3)
    for _ in range(20):
        p = expit(X @ w)
        hessian = -(X.T * p * (1 - p)) @ X - np.eye(3) / 1.5**2
        w = w - np.linalg.solve(hessian, X.T @ (Y - p) - (w - 0.2) / 1.5**2)
    return model, w, hessian


@pytest.fixture(scope="module")
def counts():
    """Its posterior is Gamma(12.5, 4.7)."""
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("lam", 2.5, 1.7), observed=[3, 5, 2])
    return model


def test_a_gaussian_or_a_mode_and_a_hessian(logistic):
    model, w, hessian = logistic
    assert bc.check(model, laplace=stats.multivariate_normal(w, np.linalg.inv(-hessian)))
    assert bc.check(model, laplace=({"w": w}, hessian))


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda w, h: (w, -h), "a negated Hessian"),
        (lambda w, h: (w, np.linalg.inv(h)), "an inverted Hessian"),
        (lambda w, h: stats.multivariate_normal(w, -h), "not inverted"),
        (lambda w, h: stats.norm(w, np.diag(-h) ** -0.5), "cross terms left out"),
        (
            lambda w, h: (w, h * (1 + 1e-6)),
            "the mode is right on the variables' own scale, but Hes",
        ),
        (lambda w, h: (w + np.array([0, 1e-6, 0]), h), "the mode of w[1] is"),
    ],
)
def test_a_slip_is_named(logistic, slip, words):
    model, w, hessian = logistic
    report = bc.check(model, laplace=slip(w, hessian))
    assert report.verdict == "disagrees"
    assert words in report.reason


def test_an_optimisers_answer_needs_a_tolerance(logistic):
    model, w, hessian = logistic
    assert bc.check(model, laplace=(w.round(4), hessian.round(3)), tolerance=1e-3)
    assert not bc.check(model, laplace=(w.round(2), hessian), tolerance=1e-3)
    assert "needs a tolerance=" in bc.check(model, laplace=(w.round(4), hessian)).reason
    assert "a negated Hessian" in bc.check(model, laplace=(w.round(4), -hessian)).reason


def test_laplaces_evidence_of_a_gamma_integral_is_stirlings_formula(counts):
    a, b = 12.5, 4.7
    stirling = (a - 0.5) * np.log(a) - a + np.log(2 * np.pi) / 2
    estimate = stirling - a * np.log(b) + 2.5 * np.log(1.7) - gammaln([2.5, 4, 6, 3]).sum()
    assert bc.check(counts, laplace=(np.log(a / b), -a), log_evidence=estimate)
    wrong = bc.check(counts, laplace=(np.log(a / b), -a), log_evidence=estimate + 1e-5)
    assert wrong.verdict == "disagrees"
    assert "but Laplace's estimate of the log evidence is" in wrong.reason


def test_a_simplex_on_its_textbook_scales():
    with pm.Model() as model:
        pm.Dirichlet("p", a := np.array([7.0, 12, 17]))
    p, n = (a - 1) / (a - 1).sum(), a.sum()
    hessian = -np.diag((a - 1)[:2] / p[:2] ** 2) - (a[2] - 1) / p[2] ** 2
    assert "p without its last element" in bc.check(model, laplace=(p[:2], hessian)).reason
    assert bc.check(model, laplace=(p[:2], hessian))
    assert bc.check(model, laplace=(p[:2], np.diag(np.diag(hessian)))).verdict == "disagrees"
    ratios = np.log(a[:2] / a[2]), np.outer(a[:2], a[:2]) / n - np.diag(a[:2])
    assert bc.check(model, laplace=ratios)


def test_each_variable_may_have_a_scale_of_its_own():
    y = X[:, 0]
    with pm.Model() as model:
        pm.Normal("y", pm.Uniform("mu", -9, 9), pm.Uniform("sigma", 0, 50), observed=y)
    mode, sd = [y.mean(), np.log(y.std(ddof=1))], np.array([y.std(ddof=1) / 30**0.5, 58**-0.5])
    report = bc.check(model, laplace=stats.norm(mode, sd))
    assert report
    assert "on the scale of log sigma" in report.reason
    wrong = bc.check(model, laplace=stats.norm(mode, sd * [1, 1 + 1e-5]))
    assert wrong.verdict == "disagrees"
    assert "the mode is right on the scale of log sigma, but" in wrong.reason


def test_the_report_says_on_which_scale(counts):
    own = bc.check(counts, laplace=stats.norm(11.5 / 4.7, 11.5**0.5 / 4.7))
    assert own
    assert "on the variables' own scale" in own.reason
    logs = bc.check(counts, laplace=stats.norm(np.log(12.5 / 4.7), 12.5**-0.5))
    assert logs
    assert "on PyMC's unconstrained scale" in repr(logs)
    bare = bc.check(counts, laplace=stats.norm(np.log(11.5 / 4.7), 11.5**-0.5))
    assert bare.verdict == "disagrees"
    assert "the Jacobian left out" in bare.reason


@pytest.mark.sweep
def test_a_local_mode_and_a_kink_are_inconclusive():
    with pm.Model() as mixture:
        pm.NormalMixture("x", [0.3, 0.7], [-20, 20], 1.5)
    assert bc.check(mixture, laplace=stats.norm(20, 1.5))
    local = bc.check(mixture, laplace=stats.norm(-20, 1.5))
    assert local.verdict == "inconclusive"
    assert "local mode" in local.reason
    with pm.Model() as kink:
        pm.Laplace("x", 0.7, 2)
    assert bc.check(kink, laplace=stats.norm(0.7, 2)).verdict == "inconclusive"
    assert bc.check(kink, laplace=stats.norm(1, 2)).verdict == "disagrees"


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        (stats.gamma(2), "must be a Gaussian"),
        (stats.multivariate_normal([0, 0]), "mode of length 2 .* must be in 1 dimensions"),
        ((1.0, np.nan), "the Hessian is nan"),
        (({"rate": 1}, -1), "names rate"),
    ],
)
def test_bad_input_is_named(counts, claim, message):
    with pytest.raises(bc.InputError, match=message):
        bc.check(counts, laplace=claim)


@pytest.mark.sweep
def test_a_mode_above_a_funnel_is_only_local():
    y = np.array([-3.0, 1.5, 0.4, 3.3, -1.2, -2.1])
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Flat("mu"), pm.HalfFlat("tau"), shape=6)
        pm.Normal("y", theta, observed=y + 100)
    # With mu and theta at their best, the slope in tau is −6/tau + tau S/(1 + tau²)².
    squares = 6 * y.var()
    tau = np.roots([6, 12 - squares, 6]).max() ** 0.5
    offsets = (y - y.mean()) * tau**2 / (1 + tau**2)
    hessian = np.diag([-6 / tau**2, (6 - 3 * offsets @ offsets / tau**2) / tau**2, *np.zeros(6)])
    hessian[2:, 2:] = -(1 + tau**-2) * np.eye(6)
    hessian[0, 2:] = hessian[2:, 0] = tau**-2
    hessian[1, 2:] = hessian[2:, 1] = 2 * offsets / tau**3
    centre = 100 + y.mean()
    report = bc.check(model, laplace=([centre, tau, *centre + offsets], hessian))
    assert report.verdict == "inconclusive"
    assert "are right on the variables' own scale, but it is a local mode" in report.reason
