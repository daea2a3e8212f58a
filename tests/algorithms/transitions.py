"""Samplers as their authors write them. Each gives a model and its step, right or with a slip.

Some have namesakes among the conditionals. These draw by NumPy, which is quick enough for thousands
of simulations, from priors that can be simulated, and most have other slips.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special

X = np.random.default_rng(7).normal(size=(12, 3))
N, P = X.shape
SAMPLERS = {}


def sampler(build):
    SAMPLERS[build.__name__] = build
    return build


def gaussian(precision, shift, rng):
    root = np.linalg.cholesky(precision)
    return np.linalg.solve(root.T, np.linalg.solve(root, shift) + rng.normal(size=shift.shape))


def label(log_weights, rng):
    return np.argmax(log_weights + rng.gumbel(size=np.shape(log_weights)), axis=-1)


@sampler
def rate_as_scale(slip=False):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 1, 10), tau=pm.Gamma("tau", 3, 2), observed=np.zeros(N))

    def step(state, y, rng):
        precision = 0.01 + N * state["tau"]
        mu = rng.normal((0.01 + state["tau"] * y.sum()) / precision, precision**-0.5)
        rate = 2 + ((y - mu) ** 2).sum() / 2
        return {"mu": mu, "tau": rng.gamma(3 + N / 2, rate if slip else 1 / rate)}

    return model, step


@sampler
def stale_value(slip=False):
    """The slope is drawn given the old intercept. Each marginal stays right."""
    x = X[:, 0] + 1
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5) * x, 2, observed=np.zeros(N))

    def step(state, y, rng):
        first, second = 0.04 + N / 4, 0.04 + x @ x / 4
        a = rng.normal((y - state["b"] * x).sum() / 4 / first, first**-0.5)
        b = rng.normal(x @ (y - (state["a"] if slip else a)) / 4 / second, second**-0.5)
        return {"a": a, "b": b}

    return model, step


@sampler
def wrong_order(slip=False):
    """Mu is drawn with theta integrated out, so theta must be drawn after it and not before."""
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), 2, shape=8)
        pm.Normal("y", theta, 3, observed=np.zeros(8))

    def step(state, y, rng):
        outer, inner = 1 / 25 + 8 / 13, 1 / 4 + 1 / 9
        mu = rng.normal(y.sum() / 13 / outer, outer**-0.5)
        theta = rng.normal(((state["mu"] if slip else mu) / 4 + y / 9) / inner, inner**-0.5)
        return {"mu": mu, "theta": theta}

    return model, step


@sampler
def indicators_too_early(slip=False):
    """Primiceri's (2005) slip: mixture indicators drawn before a step that sums them out."""
    x, shifts, sds = X[:, 0], np.array([-1.5, 1.5]), np.array([1.0, 0.6])
    with pm.Model() as model:
        b, h, s = pm.Normal("b", 0, 2), pm.Normal("h", 0, 2), pm.Bernoulli("s", 0.5, shape=N)
        mean = b * x + h + pt.as_tensor(shifts)[s]
        pm.Normal("y", mean, pt.as_tensor(sds)[s], observed=np.zeros(N))

    def step(state, y, rng):
        def parts(b):
            return -np.log(sds) - (((y - b * x - state["h"])[:, None] - shifts) / sds) ** 2 / 2

        def collapsed(b):
            return np.logaddexp(*parts(b).T).sum() - b**2 / 8

        old = state["b"]
        new = old + 0.7 * rng.normal()
        b = new if np.log(rng.random()) < collapsed(new) - collapsed(old) else old
        s = label(parts(old if slip else b), rng)
        precision = 1 / 4 + (sds[s] ** -2).sum()
        h = rng.normal(((y - b * x - shifts[s]) / sds[s] ** 2).sum() / precision, precision**-0.5)
        return {"b": b, "h": h, "s": s}

    return model, step


@sampler
def left_at_one(slip=False):
    """NIMBLE's crossLevel slip: finding a conjugate update's coefficient left the node at 1."""
    hours = np.array([2.0, 0.5, 4, 1.5])
    with pm.Model() as model:
        theta = pm.Gamma("theta", 3, pm.Gamma("beta", 4, 2), shape=4)
        pm.Poisson("y", theta * hours, observed=np.zeros(4))

    def step(state, y, rng):
        def log_marginal(beta):
            kept, state["theta"] = state["theta"], np.ones(4)
            exposure = state["theta"] * hours
            if not slip:
                state["theta"] = kept
            return 16 * np.log(beta) - 2 * beta - (3 + y) @ np.log(beta + exposure)

        new = state["beta"] * np.exp(0.3 * rng.normal())
        if np.log(rng.random()) < log_marginal(new) - log_marginal(state["beta"]):
            state.update(beta=new, theta=rng.gamma(3 + y, 1 / (new + hours)))
        return state

    return model, step


@sampler
def horseshoe(slip=False):
    """With auxiliary inverse gammas. The slip, pecotmr's, divides one by its scale."""
    with pm.Model() as model:
        lam2 = pm.InverseGamma("lam2", 0.5, 1 / pm.InverseGamma("nu", 0.5, 1, shape=P))
        tau2 = pm.InverseGamma("tau2", 0.5, 1 / pm.InverseGamma("xi", 0.5, 1))
        pm.Normal("y", X @ pm.Normal("b", 0, (lam2 * tau2) ** 0.5), 1.5, observed=np.zeros(N))

    def step(state, y, rng):
        prior = np.diag(1 / (state["lam2"] * state["tau2"]))
        b = gaussian(X.T @ X / 2.25 + prior, X.T @ y / 2.25, rng)
        lam2 = (1 / state["nu"] + b**2 / 2 / state["tau2"]) / rng.gamma(1, size=P)
        tau2 = (1 / state["xi"] + (b**2 / lam2).sum() / 2) / rng.gamma((P + 1) / 2)
        nu = (1 + 1 / lam2) / rng.gamma(1, size=P)
        xi = (1 + 1 / tau2) ** (-1 if slip else 1) / rng.gamma(1)
        return {"b": b, "lam2": lam2, "tau2": tau2, "nu": nu, "xi": xi}

    return model, step


@sampler
def lasso(slip=False):
    """The slip leaves the coefficients' prior out of the shape of the variance's conditional."""
    with pm.Model() as model:
        s2, t2 = pm.InverseGamma("s2", 3, 2), pm.Exponential("t2", 1.5**2 / 2, shape=P)
        b = pm.Normal("b", 0, (s2 * t2) ** 0.5)
        pm.Normal("y", pm.Data("X", X) @ b, s2**0.5, observed=np.zeros(N))

    def step(state, X, y, rng):
        s2, t2 = state["s2"], state["t2"]
        b = gaussian((X.T @ X + np.diag(1 / t2)) / s2, X.T @ y / s2, rng)
        squares = ((y - X @ b) ** 2).sum() + (b**2 / t2).sum()
        s2 = (2 + squares / 2) / rng.gamma(3 + (N if slip else N + P) / 2)
        return {"b": b, "s2": s2, "t2": 1 / rng.wald(1.5 * s2**0.5 / abs(b), 1.5**2)}

    return model, step


@sampler
def albert_chib(slip=False):
    """The latent utilities live inside the step. The slip takes a precision for a covariance."""
    with pm.Model() as model:
        pm.Bernoulli(
            "y", pm.math.invprobit(X @ pm.Normal("b", 0, 0.8, shape=P)), observed=np.zeros(N)
        )
    precision = X.T @ X + np.eye(P) * (0.64 if slip else 1 / 0.64)

    def step(state, y, rng):
        mean, sign = X @ state["b"], 2 * y - 1
        z = mean - sign * special.ndtri(rng.random(N) * special.ndtr(sign * mean))
        return {"b": gaussian(precision, X.T @ z, rng)}

    return model, step


@sampler
def polya_gamma(slip=False):
    """By its series of gammas, with the tail replaced by its mean. The slip does not centre y."""
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=X @ pm.Normal("b", 0, 1.5, shape=P), observed=np.zeros(N))

    def step(state, y, rng):
        c = X @ state["b"]
        weights = 1 / (2 * np.pi**2 * (np.arange(30)[:, None] + 0.5) ** 2 + c**2 / 2)
        omega = (weights * (rng.exponential(size=(30, N)) - 1)).sum(0) + np.tanh(c / 2) / (2 * c)
        shift = X.T @ (y if slip else y - 0.5)
        return {"b": gaussian(X.T * omega @ X + np.eye(P) / 2.25, shift, rng)}

    return model, step


@sampler
def ssvs(slip=False):
    """The slip drops the prior odds of inclusion."""
    sds = np.array([0.2, 2.0])
    with pm.Model() as model:
        b = pm.Normal("b", 0, pt.as_tensor(sds)[pm.Bernoulli("g", 0.3, shape=P)])
        pm.Normal("y", X @ b, 1.5, observed=np.zeros(N))

    def step(state, y, rng):
        b = gaussian(X.T @ X / 2.25 + np.diag(sds[state["g"]] ** -2), X.T @ y / 2.25, rng)
        prior = 0 if slip else np.log([0.7, 0.3])
        return {"b": b, "g": label(prior - np.log(sds) - (b[:, None] / sds) ** 2 / 2, rng)}

    return model, step


@sampler
def change_point(slip=False):
    """The slip is off by one in the count of early years."""
    with pm.Model() as model:
        k, rates = pm.DiscreteUniform("k", 1, N - 1), pm.Gamma("rates", 3, 0.7, shape=2)
        pm.Poisson("y", pt.where(np.arange(N) < k, rates[0], rates[1]), observed=np.zeros(N))

    def step(state, y, rng):
        k, ks = state["k"], np.arange(1, N)
        a, b = rng.gamma([3 + y[:k].sum(), 3 + y[k:].sum()], 1 / (0.7 + np.array([k, N - k])))
        early = (y.cumsum() - y)[:-1] if slip else y.cumsum()[:-1]
        return {"rates": [a, b], "k": 1 + label(early * np.log(a / b) - ks * (a - b), rng)}

    return model, step


@sampler
def mixture(slip=False):
    """The slip leaves the weights out of the labels' conditional."""
    with pm.Model() as model:
        z = pm.Categorical("z", pm.Dirichlet("w", np.full(3, 1.5)), shape=N)
        pm.Normal("y", pm.Normal("mu", 0, 3, shape=3)[z], 1.2, observed=np.zeros(N))

    def step(state, y, rng):
        prior = 0 if slip else np.log(state["w"])
        z = label(prior - (y[:, None] - state["mu"]) ** 2 / 2.88, rng)
        counts = np.bincount(z, minlength=3)
        precision = 1 / 9 + counts / 1.44
        mu = rng.normal(np.bincount(z, y, 3) / 1.44 / precision, precision**-0.5)
        return {"z": z, "w": rng.dirichlet(1.5 + counts), "mu": mu}

    return model, step


@sampler
def collapsed_lda(slip=False):
    """What was integrated out is drawn at the end. The slip drops the topics' totals."""
    docs = np.repeat([0, 1], 4)
    with pm.Model() as model:
        theta = pm.Dirichlet("theta", np.full((2, 2), 0.7))
        phi = pm.Dirichlet("phi", np.full((2, 3), 0.5))
        pm.Categorical("w", phi[pm.Categorical("z", theta[docs])], observed=np.zeros(8, int))

    def step(state, w, rng):
        z, by_doc, by_word = state["z"], np.full((2, 2), 0.7), np.full((2, 3), 0.5)
        np.add.at(by_doc, (docs, z), 1)
        np.add.at(by_word, (z, w), 1)
        for i, (doc, word) in enumerate(zip(docs, w, strict=True)):
            own = np.arange(2) == z[i]
            p = (
                (by_doc[doc] - own)
                * (by_word[:, word] - own)
                / (1 if slip else by_word.sum(1) - own)
            )
            for topic, change in (z[i], -1), (new := int(rng.random() * p.sum() > p[0]), 1):
                by_doc[doc, topic] += change
                by_word[topic, word] += change
            z[i] = new
        theta, phi = ([rng.dirichlet(row) for row in counts] for counts in (by_doc, by_word))
        return {"z": z, "theta": theta, "phi": phi}

    return model, step


@sampler
def factorisation(slip=False):
    """The slip draws the second factor given the old first."""
    with pm.Model() as model:
        U, V = pm.Normal("U", 0, 1.3, shape=(2, 4)), pm.Normal("V", 0, 1.3, shape=(2, 3))
        pm.Normal("R", U.T @ V, 0.5, observed=np.zeros((4, 3)))

    def step(state, R, rng):
        def given(other, R):
            return gaussian(4 * other @ other.T + np.eye(2) / 1.69, 4 * other @ R, rng)

        U = given(state["V"], R.T)
        return {"U": U, "V": given(state["U"] if slip else U, R)}

    return model, step


@sampler
def ffbs(slip=False):
    """A local level. The slip samples backwards with the filter's variance, not the smoother's."""
    with pm.Model() as model:
        q = pm.InverseGamma("q", 4, 3)
        x = pm.GaussianRandomWalk("x", 0, q**0.5, init_dist=pm.Normal.dist(0, 3), steps=N - 1)
        pm.Normal("y", x, 1.5, observed=np.zeros(N))

    def step(state, y, rng):
        q, mean, variance, filtered = state["q"], 0.0, 9.0, []
        for value in y:
            gain = variance / (variance + 2.25)
            mean, variance = mean + gain * (value - mean), (1 - gain) * variance
            filtered.append((mean, variance))
            variance += q
        x = rng.normal(size=N)
        for t, (mean, variance) in reversed([*enumerate(filtered)]):
            if t < N - 1:
                gain = variance / (variance + q)
                mean, variance = mean + gain * (x[t + 1] - mean), variance * (1 - gain * (not slip))
            x[t] = mean + variance**0.5 * x[t]
        return {"x": x, "q": (3 + (np.diff(x) ** 2).sum() / 2) / rng.gamma(4 + (N - 1) / 2)}

    return model, step


@sampler
def no_jacobian(slip=False):
    """A random walk on the log of a rate. The slip drops the Jacobian."""
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("lam", 3, 2), observed=np.zeros(N))

    def step(state, y, rng):
        old = state["lam"]
        new = old * np.exp(0.5 * rng.normal())
        log_ratio = (3 - slip + y.sum()) * np.log(new / old) - (2 + N) * (new - old)
        return {"lam": new if np.log(rng.random()) < log_ratio else old}

    return model, step
