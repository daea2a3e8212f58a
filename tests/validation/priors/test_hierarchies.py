"""Eight schools, held to sums over a grid of tau, given which all else is Gaussian."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats
from sweeps import swept

import bayescheck as bc

Y, S = np.array([[28.0, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])


def schools(prior, centre=0.0, centred=True):
    with pm.Model(coords={"school": [*"ABCDEFGH"]}) as model:
        mu, tau = pm.Normal("mu", pm.Data("centre", centre), 5), model.register_rv(prior, "tau")
        if centred:
            theta = pm.Normal("theta", mu, tau, dims="school")
        else:
            theta = pm.Deterministic(
                "theta", mu + tau * pm.Normal("z", dims="school"), dims="school"
            )
        pm.Deterministic("gap", theta[0] - theta[2])
        pm.Normal("y", theta, S, observed=Y)
    return model


class Grid:
    def __init__(self, prior):
        nodes, weights = special.roots_legendre(400)
        self.tau = tau = prior.ppf((nodes + 1) / 2)[:, None, None]
        before = 25 + tau**2 * np.eye(8)
        gain = before @ np.linalg.inv(before + np.diag(S**2))
        self.means, self.covariances = gain @ Y, gain * S**2
        masses = (
            weights / 2 * [stats.multivariate_normal(cov=V + np.diag(S**2)).pdf(Y) for V in before]
        )
        self.log_evidence, self.weights = np.log(masses.sum()), masses / masses.sum()

    def at(self, function, row, x):
        sds = np.sqrt(self.covariances @ row @ row)
        return function(x[:, None], self.means @ row, sds) @ self.weights

    def draws(self, count, rng):
        rows = rng.choice(len(self.weights), count, p=self.weights)
        noise = np.linalg.cholesky(self.covariances)[rows] @ rng.normal(size=(count, 8, 1))
        return self.means[rows] + noise[..., 0]


@pytest.fixture(scope="module")
def grids():
    return Grid(stats.halfcauchy(0, 5)), Grid(stats.gamma(4, scale=3))


@pytest.mark.parametrize("centred", [True, swept(False)])
def test_priors_are_compared_on_any_quantity(grids, centred):
    priors = {"Cauchy": pm.HalfCauchy.dist(5), "Gamma": pm.Gamma.dist(4, 1 / 3)}
    found = bc.compare_priors(
        lambda prior: schools(prior, centred=centred), priors, quantities=["theta[0]", "gap"]
    )
    assert found.names == ["theta[A]", "gap"]
    x = np.linspace(-100, 100, 2001)
    for name, row in zip(found.names, [np.eye(8)[0], np.eye(8)[0] - np.eye(8)[2]], strict=True):
        estimate = found["Gamma"].estimates[name]
        one, other = (np.diff(grid.at(stats.norm.cdf, row, x)) for grid in grids)
        assert estimate.mean == pytest.approx(grids[1].weights @ grids[1].means @ row, abs=1e-4)
        assert estimate.distance == pytest.approx(abs(one - other).sum() / 2, abs=0.005)
    log_factor = grids[1].log_evidence - grids[0].log_evidence
    assert found["Gamma"].log_bayes_factor == pytest.approx(log_factor, abs=1e-5)
    assert not any(result.conflict for result in found.results.values())
    assert "MAP" not in repr(found)
    x, density = found.plot().axes[0].lines[1].get_data()
    assert density == pytest.approx(grids[1].at(stats.norm.pdf, np.eye(8)[0], x), rel=1e-3)
    with pytest.raises(bc.InputError, match="quantities names 'sigma'"):
        bc.compare_priors(schools, priors, quantities="sigma")


@pytest.mark.sweep
def test_a_conflict_at_the_top_of_a_hierarchy():
    """With tau all but known, the mean of the data is Gaussian under the prior."""
    found = bc.compare_priors(
        lambda centre: schools(pm.Gamma.dist(1e4, 5e3), centre), {"near": 2.0, "far": -22.0}
    )
    precision = 1 / (S**2 + 4)
    z = (precision @ Y / precision.sum() + 22) / np.sqrt(25 + 1 / precision.sum())
    assert stats.norm.isf(found["far"].conflict_p_value / 6) == pytest.approx(z, abs=0.15)
    assert [result.conflict for result in found.results.values()] == [False, True]
    assert found.names == ["mu", "tau"]
    assert "To compare theta too" in repr(found)


@pytest.mark.sweep
@pytest.mark.parametrize("centred", [True, False])
def test_whether_the_schools_differ(grids, centred):
    found = bc.bayes_factor(schools(pm.HalfCauchy.dist(5), centred=centred), {"tau": 0})
    pooled = stats.multivariate_normal(cov=25 + np.diag(S**2)).logpdf(Y)
    assert found.log_bf10 == pytest.approx(grids[0].log_evidence - pooled, abs=1e-5)


@pytest.mark.sweep
def test_draws_under_another_prior_are_caught(grids):
    model, rng = schools(pm.HalfCauchy.dist(5)), np.random.default_rng(0)
    right, wrong = (grid.draws(2000, rng) for grid in grids)
    assert bc.check(model, draws={"theta": right, "gap": right[:, 0] - right[:, 2]})
    assert bc.check(model, draws={"theta": wrong}).verdict == "disagrees"
    assert "dependence" in bc.check(model, draws={"theta": rng.permuted(right, axis=0)}).reason


@pytest.mark.sweep
def test_a_right_sampler_that_sticks_in_the_funnel_is_not_convicted():
    """Centred Gibbs sampling, with the half-Cauchy as a mixture of inverse gammas."""
    rng, runs = np.random.default_rng(0), 12
    mu, variance, trace = np.zeros((4 * runs, 1)), np.full((4 * runs, 1), 9.0), []
    for _ in range(6000):
        precision = 1 / S**2 + 1 / variance
        theta = rng.normal((Y / S**2 + mu / variance) / precision, precision**-0.5)
        precision = 8 / variance + 1 / 25
        mu = rng.normal(theta.sum(axis=1, keepdims=True) / variance / precision, precision**-0.5)
        mixing = rng.exponential(1 / (1 / variance + 1 / 25))
        squares = ((theta - mu) ** 2).sum(axis=1, keepdims=True)
        variance = (mixing + squares / 2) / rng.gamma(4.5, size=mu.shape)
        trace.append(np.hstack([mu, variance**0.5, theta]))
    model, verdicts = schools(pm.HalfCauchy.dist(5)), []
    for x in np.split(np.stack(trace[1000:], axis=1), runs):
        draws = {"mu": x[..., 0], "tau": x[..., 1], "theta": x[..., 2:]}
        verdicts.append(bc.check(model, draws=draws).verdict)
    assert {"agrees"} <= {*verdicts} <= {"agrees", "inconclusive"}, verdicts
