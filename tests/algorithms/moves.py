"""Metropolis–Hastings moves."""

import numpy as np
import pymc as pm
from scipy import stats

import bayescheck as bc


def log_normal(x, mean, sd):
    return np.sum(-(((x - mean) / sd) ** 2) / 2 - np.log(sd) - np.log(2 * np.pi) / 2)


def log_scale_walk(rng, slip):
    """A hierarchy's scale. Slip: the walk taken to be symmetric."""
    with pm.Model() as model:
        theta = pm.Normal("theta", 0.5, pm.HalfCauchy("tau", 2), shape=8)
        pm.Normal("y", theta, 1.5, observed=rng.normal(0.5, 2.5, 8))

    def log_ratio(new, tau, theta):
        def target(tau):
            return log_normal(theta, 0.5, tau) - np.log1p(tau**2 / 4)

        return target(new) - target(tau) + (0 if slip else np.log(new / tau))

    move = {"variable": "tau", "proposal": lambda tau: stats.lognorm(0.4, scale=tau)}
    return model, move | {"log_ratio": log_ratio}, "leaves out the Hastings term"


def langevin(rng, slip):
    """Roberts and Tweedie (1996). Slip: the two proposal densities exchanged."""
    X = rng.normal(size=(20, 3))
    y = rng.poisson(np.exp(X @ [0.5, -0.3, 0.1]))
    with pm.Model() as model:
        pm.Poisson("y", pm.math.exp(X @ pm.Normal("beta", 0, 0.7, shape=3)), observed=y)

    def target(beta):
        return y @ X @ beta - np.exp(X @ beta).sum() + log_normal(beta, 0, 0.7)

    def drift(beta):
        return beta + 0.15**2 / 2 * (X.T @ (y - np.exp(X @ beta)) - beta / 0.49)

    def log_ratio(new, beta):
        hastings = log_normal(beta, drift(new), 0.15) - log_normal(new, drift(beta), 0.15)
        return min(0, target(new) - target(beta) + (-hastings if slip else hastings))

    move = {"variable": "beta", "proposal": lambda beta: stats.norm(drift(beta), 0.15)}
    return model, move | {"log_ratio": log_ratio}, "has the Hastings term upside down"


def joint_rescaling(rng, slip):
    """A scale and its effects stretched together. Slip: the Jacobian left out."""
    y = rng.normal(0, 2.5, 4)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("theta", 0, pm.Gamma("tau", 3, 2), shape=4), 1.5, observed=y)

    def target(tau, theta):
        return 2 * np.log(tau) - 2 * tau + log_normal(theta, 0, tau) + log_normal(y, theta, 1.5)

    move = {
        "variable": ["tau", "theta"],
        "proposal": stats.norm(0, 0.3),
        "involution": lambda u, tau, theta: ({"tau": tau * np.e**u, "theta": theta * np.e**u}, -u),
        "log_ratio": lambda new, u, tau, theta: (
            target(**new) - target(tau, theta) + (0 if slip else 5 * u)
        ),
    }
    return model, move, "leaves out the Jacobian"


def split_merge(rng, slip):
    """Richardson and Green (1997), between one component and two, matching the mean.

    Slip: the Jacobian left out.
    """
    y = rng.normal(np.repeat([-0.6, 1.2], [6, 9]), 1)
    with pm.Model() as model:
        two, mu = pm.Bernoulli("two", 0.4), pm.Normal("mu", 0.5, 2)
        w, mus = pm.Beta("w", 2, 3), pm.Normal("mus", 0.5, 2, shape=2)
        pm.NormalMixture("y", [w, 1 - w], pm.math.switch(two, mus, mu), 1, observed=y)

    def proposal(two):
        return None if two else {"weight": stats.beta(2, 2), "gap": stats.norm(0, 0.8)}

    def involution(u, two, mu, w, mus):
        if two:
            gap = (mus[1] - mus[0]) * np.sqrt(w * (1 - w))
            return {"two": 0, "mu": w * mus[0] + (1 - w) * mus[1]}, {"weight": w, "gap": gap}
        odds = np.sqrt(u["weight"] / (1 - u["weight"]))
        return {
            "two": 1,
            "w": u["weight"],
            "mus": mu + u["gap"] * np.array([-1 / odds, odds]),
        }, None

    def of_split(mu, u, w, mus):
        mixed = np.log(np.exp(-((y[:, None] - mus) ** 2) / 2) @ [w, 1 - w]).sum()
        likelihood = mixed + np.sum((y - mu) ** 2) / 2
        prior = np.log(0.4 / 0.6) + stats.beta.logpdf(w, 2, 3)
        prior += log_normal(mus, 0.5, 2) - log_normal(mu, 0.5, 2)
        drawn = stats.beta.logpdf(w, 2, 2) + log_normal(u["gap"], 0, 0.8)
        return likelihood + prior - drawn - (0 if slip else np.log(w * (1 - w)) / 2)

    def log_ratio(new, u, u_new, two, mu, w, mus):
        return -of_split(new["mu"], u_new, w, mus) if two else of_split(mu, u, new["w"], new["mus"])

    move = {
        "variable": ["two", "mu", "w", "mus"],
        "proposal": proposal,
        "involution": involution,
        "log_ratio": log_ratio,
        "active": lambda two: {"mu": not two, "w": two, "mus": two},
    }
    return model, move, "leaves out the Jacobian"


def birth_death(rng, slip):
    """The order of a polynomial. Slip: birth and death taken as equally likely at the ends too."""
    X = np.vander(np.linspace(-1, 1, 15), 4, increasing=True)
    y = X @ [0.5, 1, -0.8, 0] + rng.normal(0, 0.7, 15)
    with pm.Model() as model:
        k, b = pm.DiscreteUniform("k", 1, 4), pm.Normal("b", 0, 1.5, shape=4)
        pm.Normal("y", X @ (b * (np.arange(4) < k)), 0.7, observed=y)
    births = {1: 1, 2: 0.5, 3: 0.5, 4: 0}

    def proposal(k):
        birth = bc.categorical([1 - births[k], births[k]])
        return {"birth": birth, "value": lambda birth: stats.norm(0, 0.6) if birth else None}

    def involution(u, k, b):
        if not u["birth"]:
            return {"k": k - 1}, {"birth": 1, "value": b[k - 1]}
        b[k] = u["value"]
        return {"k": k + 1, "b": b}, {"birth": 0}

    def of_birth(k, b):
        fits = [log_normal(y, X[:, :order] @ b[:order], 0.7) for order in (k, k + 1)]
        choice = 0 if slip else np.log((1 - births[k + 1]) / births[k])
        return fits[1] - fits[0] + log_normal(b[k], 0, 1.5) - log_normal(b[k], 0, 0.6) + choice

    move = {
        "variable": ["k", "b"],
        "proposal": proposal,
        "involution": involution,
        "log_ratio": lambda new, u, k, b: (
            of_birth(k, new["b"]) if u["birth"] else -of_birth(k - 1, b)
        ),
        "active": lambda k: {"b": np.arange(4) < k},
    }
    return model, move, "leaves out the proposal ratio of birth"


ROWS = log_scale_walk, langevin, joint_rescaling, split_merge, birth_death
