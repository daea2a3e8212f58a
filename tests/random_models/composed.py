"""Regression models composed from parts, each part written once in PyMC and once in NumPy."""

import numpy as np
import pymc as pm
from scipy import special, stats

import bayescheck as bc

# A PyMC variable of location m and scale s, and the log density of z = (x - m) / s.
REAL_PRIORS = {
    "normal": (pm.Normal, lambda z: -(z**2) / 2),
    "laplace": (pm.Laplace, lambda z: -np.abs(z)),
    "cauchy": (pm.Cauchy, lambda z: -np.log(1 + z**2)),
    "logistic": (pm.Logistic, lambda z: np.log(np.exp(-z) / (1 + np.exp(-z)) ** 2)),
    "student": (
        lambda name, m, s, **shape: pm.StudentT(name, nu=4, mu=m, sigma=s, **shape),
        lambda z: -2.5 * np.log(1 + z**2 / 4),
    ),
}
# The same with a scale alone.
POSITIVE_PRIORS = {
    "half-normal": (pm.HalfNormal, lambda z: -(z**2) / 2),
    "half-cauchy": (pm.HalfCauchy, lambda z: -np.log(1 + z**2)),
    "exponential": (lambda name, s: pm.Exponential(name, 1 / s), lambda z: -z),
    "gamma": (lambda name, s: pm.Gamma(name, 3, 3 / s), lambda z: 2 * np.log(z) - 3 * z),
    "inverse gamma": (
        lambda name, s: pm.InverseGamma(name, 4, 3 * s),
        lambda z: -5 * np.log(z) - 3 / z,
    ),
    "log-normal": (
        lambda name, s: pm.LogNormal(name, np.log(s), 0.5),
        lambda z: -2 * np.log(z) ** 2 - np.log(z),
    ),
}


def pick(rng, options):
    return list(options)[rng.integers(len(options))]


class Draft:
    """A model being written. `plan` decides its graph, and `rng` its numbers.

    Each prior and effect is a function of a dict of the variables' values.
    """

    def __init__(self, plan, rng, n):
        self.plan, self.rng, self.n = plan, rng, n
        self.truth, self.priors, self.scales, self.positives = {}, {}, {}, []
        self.effects, self.predictor, self.parts = [], 0, []
        self.may_saturate = False

    def real(self, name, location, scale, shape=(), family=None):
        variable, log_density = REAL_PRIORS[family or pick(self.plan, REAL_PRIORS)]
        self.truth[name] = location + scale * self.rng.uniform(-1, 1, shape)
        self.priors[name] = lambda v: np.sum(log_density((v[name] - location) / scale))
        self.scales[name] = scale
        return variable(name, location, scale, shape=shape)

    def positive(self, name, scale):
        variable, log_density = POSITIVE_PRIORS[pick(self.plan, POSITIVE_PRIORS)]
        self.truth[name] = scale * self.rng.uniform(0.5, 1.5)
        self.priors[name] = lambda v: log_density(v[name] / scale)
        self.positives.append(name)
        return variable(name, scale)

    def pooled(self, name, size):
        """Effects with a scale of their own: in PyMC, and as a function of the variables."""
        scale = f"{name}_sd"
        sd = self.positive(scale, self.rng.uniform(0.3, 0.8))
        if pick(self.plan, ["centred", "non-centred"]) == "non-centred":
            effects = pm.Deterministic(name, sd * self.real(f"{name}_z", 0, 1, size, "normal"))
            return effects, lambda v: v[scale] * v[f"{name}_z"]
        self.truth[name] = self.rng.normal(0, self.truth[scale], size)
        self.priors[name] = lambda v: (
            -size * np.log(v[scale]) - np.sum(v[name] ** 2) / (2 * v[scale] ** 2)
        )
        return pm.Normal(name, 0, sd, shape=size), lambda v: v[name]

    def add(self, part, in_pymc, effect):
        self.parts.append(part)
        self.predictor = self.predictor + in_pymc
        self.effects.append(effect)

    def eta(self, values):
        return sum(effect(values) for effect in self.effects)

    def x_log_y(self, x, y):
        """As printed, unless the data leave the predictor so free that 0 × log(0) has real mass."""
        dimensions = sum(np.size(value) for value in self.truth.values())
        if self.may_saturate or self.n < 30 * dimensions:
            return special.xlogy(x, y)
        return x * np.log(y)


# Parts of the linear predictor. Covariates are scaled so that each part has an sd of 1 or less.


def scalars(draft):
    count = pick(draft.plan, [1, 2, 3, 6, 12, 28])
    names, scale = [f"b{j}" for j in range(count)], draft.rng.uniform(0.5, 5)
    columns = draft.rng.normal(size=(count, draft.n)) / (scale * np.sqrt(count))
    slopes = [draft.real(name, scale * draft.rng.normal(0, 0.3), scale) for name in names]
    draft.add(
        f"{count} scalars",
        sum(slope * x for slope, x in zip(slopes, columns, strict=True)),
        lambda v: sum(v[name] * x for name, x in zip(names, columns, strict=True)),
    )


def _design(draft, size):
    return draft.rng.normal(size=(draft.n, size)) / np.sqrt(size)


def vector(draft):
    size, scale = pick(draft.plan, [2, 5, 20, 100, 300]), draft.rng.uniform(0.5, 5)
    X = _design(draft, size) / scale
    beta = draft.real("beta", 0, scale, size)
    draft.add(f"vector of {size}", pm.Data("X", X) @ beta, lambda v: X @ v["beta"])


def shrunk_vector(draft):
    size = pick(draft.plan, [3, 10, 60])
    X, (gamma, value) = _design(draft, size), draft.pooled("gamma", size)
    draft.add(f"shrunk vector of {size}", pm.math.dot(X, gamma), lambda v: X @ value(v))


def groups(draft):
    size = pick(draft.plan, [4, 12, 50, 200])
    group, (u, value) = draft.rng.integers(size, size=draft.n), draft.pooled("u", size)
    draft.add(f"{size} groups", u[group], lambda v: value(v)[group])
    draft.may_saturate = True


def indicators(draft):
    size, p = pick(draft.plan, [2, 5, 12]), draft.rng.uniform(0.2, 0.8)
    X, slab = _design(draft, size), draft.real("slab", 0, draft.rng.uniform(0.8, 2), size)
    draft.truth["on"] = draft.rng.binomial(1, p, size)
    draft.priors["on"] = lambda v: np.sum(np.log(p ** v["on"] * (1 - p) ** (1 - v["on"])))
    in_pymc = X @ (pm.Bernoulli("on", p, shape=size) * slab)
    draft.add(f"{size} indicators", in_pymc, lambda v: X @ (v["on"] * v["slab"]))


def labels(draft):
    size, classes = pick(draft.plan, [3, 8, 25]), pick(draft.plan, [2, 3])
    unit, alpha = draft.rng.integers(size, size=draft.n), draft.rng.uniform(1.5, 5, classes)
    level = draft.real("level", 0, draft.rng.uniform(0.8, 2), classes)
    label = pm.Categorical("label", pm.Dirichlet("w", alpha), shape=size)
    draft.truth["label"] = draft.rng.integers(classes, size=size)
    draft.priors["w"] = lambda v: np.sum((alpha - 1) * np.log(v["w"]))
    draft.priors["label"] = lambda v: np.sum(np.log(v["w"][v["label"]]))
    draft.add(f"{size} labels", level[label[unit]], lambda v: v["level"][v["label"][unit]])
    draft.may_saturate = True


def change_point(draft):
    last = int(draft.rng.integers(5, 60))
    time = draft.rng.uniform(0, last, draft.n)
    jump = draft.real("jump", 0, draft.rng.uniform(0.8, 2))
    draft.truth["change"] = draft.rng.integers(1, last)
    in_pymc = pm.math.switch(pm.DiscreteUniform("change", 0, last) < time, jump, 0)
    draft.add("change point", in_pymc, lambda v: v["jump"] * (v["change"] < time))
    draft.may_saturate = True


# Likelihoods. Each simulates its data, and returns the log likelihood of each observation.


def _noise(draft):
    sigma = draft.positive("sigma", draft.rng.uniform(0.3, 3))
    return sigma, draft.rng.normal(draft.eta(draft.truth), draft.truth["sigma"], draft.n)


def normal(draft):
    sigma, y = _noise(draft)
    pm.Normal("y", draft.predictor, sigma, observed=y)
    return lambda v: np.log(stats.norm.pdf(y, draft.eta(v), v["sigma"]))


def normal_by_raw_squares(draft):
    sigma, y = _noise(draft)
    pm.Normal("y", draft.predictor, sigma, observed=y)

    def log_likelihood(v):
        mu = draft.eta(v)
        return -np.log(v["sigma"]) - (y**2 - 2 * y * mu + mu**2) / (2 * v["sigma"] ** 2)

    return log_likelihood


def student(draft):
    (sigma, y), nu = _noise(draft), draft.rng.uniform(2.5, 10)
    pm.StudentT("y", nu=nu, mu=draft.predictor, sigma=sigma, observed=y)
    return lambda v: np.log(
        (1 + ((y - draft.eta(v)) / v["sigma"]) ** 2 / nu) ** (-(nu + 1) / 2) / v["sigma"]
    )


def censored(draft):
    sigma, y = _noise(draft)
    limit = np.quantile(y, draft.rng.uniform(0.6, 0.9))
    y = np.minimum(y, limit)
    pm.Censored("y", pm.Normal.dist(draft.predictor, sigma), lower=None, upper=limit, observed=y)

    def log_likelihood(v):
        z = (y - draft.eta(v)) / v["sigma"]
        return np.log(np.where(y < limit, stats.norm.pdf(z) / v["sigma"], 1 - stats.norm.cdf(z)))

    return log_likelihood


def _successes(draft, trials):
    link = pick(draft.plan, ["logit", "logit_p", "probit"])
    draft.parts.append(link)
    inverse = stats.norm.cdf if link == "probit" else lambda eta: 1 / (1 + np.exp(-eta))
    y = draft.rng.binomial(trials, inverse(draft.eta(draft.truth)), draft.n)
    in_pymc = {
        "logit": {"p": pm.math.invlogit(draft.predictor)},
        "logit_p": {"logit_p": draft.predictor},
        "probit": {"p": pm.math.invprobit(draft.predictor)},
    }

    def log_likelihood(v):
        p = inverse(draft.eta(v))
        return draft.x_log_y(y, p) + draft.x_log_y(trials - y, 1 - p)

    return in_pymc[link] | {"observed": y}, log_likelihood


def bernoulli(draft):
    arguments, log_likelihood = _successes(draft, 1)
    pm.Bernoulli("y", **arguments)
    return log_likelihood


def binomial(draft):
    trials = draft.rng.integers(2, 40, draft.n)
    arguments, log_likelihood = _successes(draft, trials)
    pm.Binomial("y", trials, **arguments)
    return log_likelihood


def poisson(draft):
    exposure = draft.rng.uniform(0.5, 4, draft.n)
    y = draft.rng.poisson(exposure * np.exp(draft.eta(draft.truth)))
    pm.Poisson("y", exposure * pm.math.exp(draft.predictor), observed=y)

    def log_likelihood(v):
        mu = exposure * np.exp(draft.eta(v))
        return draft.x_log_y(y, mu) - mu - special.gammaln(y + 1)

    return log_likelihood


def _overdispersed(draft):
    k = draft.positive("k", draft.rng.uniform(2, 8))
    mean, shape = np.exp(draft.eta(draft.truth)), draft.truth["k"]
    return k, draft.rng.gamma(shape, mean / shape, draft.n)


def negative_binomial(draft):
    k, rates = _overdispersed(draft)
    y = draft.rng.poisson(rates)
    pm.NegativeBinomial("y", mu=pm.math.exp(draft.predictor), alpha=k, observed=y)

    def log_likelihood(v):
        k = v["k"]
        p = k / (k + np.exp(draft.eta(v)))
        ways = special.gammaln(y + k) - special.gammaln(k) - special.gammaln(y + 1)
        return ways + k * np.log(p) + draft.x_log_y(y, 1 - p)

    return log_likelihood


def gamma(draft):
    k, y = _overdispersed(draft)
    pm.Gamma("y", k, k / pm.math.exp(draft.predictor), observed=y)

    def log_likelihood(v):
        k = v["k"]
        rate = k / np.exp(draft.eta(v))
        return k * np.log(rate) - special.gammaln(k) + (k - 1) * np.log(y) - rate * y

    return log_likelihood


# Each with the intercepts that it is tried at. Raw squares lose their digits further from 0.
LIKELIHOODS = {
    normal: [-3, 40, 2e3, 1e5],
    normal_by_raw_squares: [-3, 10, 100],
    student: [-3, 40, 2e3, 1e5],
    censored: [-3, 40, 2e3],
    bernoulli: [-0.5, 0.3],
    binomial: [-1, 0.3],
    poisson: [-0.5, 1.5, 5],
    negative_binomial: [0.5, 2, 5],
    gamma: [-4, 0.5, 9],
}
SHARES = {scalars: 0.55, vector: 0.3, shrunk_vector: 0.12, groups: 0.35}
SHARES |= {indicators: 0.08, labels: 0.08, change_point: 0.08}


def _slip(draft, log_likelihood, right):
    """A wrong log density, with its description. The small ones move a mean or sd by about 1e-4."""
    twice, moved = pick(draft.rng, draft.priors), pick(draft.rng, draft.scales)
    step = 1e-4 * draft.scales[moved]
    slips = {
        f"the prior of {twice} counted twice": lambda v: right(v) + draft.priors[twice](v),
        "an observation left out": lambda v: right(v) - log_likelihood(v)[-1],
        "the likelihood to the power 1.0001": lambda v: right(v) + 1e-4 * log_likelihood(v).sum(),
        f"{moved} moved by 1e-4 prior scales": lambda v: right(v | {moved: v[moved] - step}),
    }
    if draft.positives:
        logged = pick(draft.rng, draft.positives)
        slips[f"the Jacobian of log({logged}) left in"] = lambda v: right(v) + np.log(v[logged])
    return pick(draft.rng, slips.items())


def compose(plan, rng, n, slip):
    """A description, a model, and arguments for `check`."""
    draft, likelihood = Draft(plan, rng, n), pick(plan, LIKELIHOODS)
    with pm.Model() as model:
        intercept = draft.real(
            "a", float(pick(rng, LIKELIHOODS[likelihood])), rng.uniform(0.5, 1.5)
        )
        draft.add(likelihood.__name__, intercept, lambda v: v["a"])
        for part in [part for part, share in SHARES.items() if plan.random() < share]:
            part(draft)
        log_likelihood = likelihood(draft)

    def right(v):
        return sum(prior(v) for prior in draft.priors.values()) + np.sum(log_likelihood(v))

    what, log_density = _slip(draft, log_likelihood, right) if slip else ("right", right)
    claim = bc.unnormalised(lambda **values: log_density(values))
    return f"{', '.join(draft.parts)}; {what}", model, {"claim": claim}
