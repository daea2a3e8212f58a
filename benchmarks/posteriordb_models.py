"""PyMC versions of 29 posteriors of posteriordb. Each takes the data, and builds in a model."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pytensor.graph import Apply, Op
from pytensor.graph.replace import _vectorize_node

POSITIVE_ORDERED = transforms.Chain([transforms.log, transforms.ordered])

# Regressions


def regression(y, *columns, cauchy=False):
    X = np.column_stack([np.ones(len(y)), *columns])
    sigma = pm.HalfCauchy("sigma", 2.5) if cauchy else pm.HalfFlat("sigma")
    pm.Normal("y", X @ pm.Flat("beta", shape=X.shape[1]), sigma, observed=y)


def interaction(y, one, other, **options):
    regression(y, one, other, one * other, **options)


def centred(x):
    return x - x.mean()


def standard(x):
    return centred(x) / x.std(ddof=1)


def autoregression(d):
    lags = np.column_stack([d.y[d.K - k : -k] for k in range(1, d.K + 1)])
    mu = pm.Normal("alpha", 0, 10) + lags @ pm.Normal("beta", 0, 10, shape=d.K)
    pm.Normal("y", mu, pm.HalfCauchy("sigma", 2.5), observed=d.y[d.K :])


def diamonds(d):
    X = d.X[:, 1:] - d.X[:, 1:].mean(axis=0)
    mu = pm.StudentT("Intercept", 3, mu=8, sigma=10) + X @ pm.Normal("b", 0, 1, shape=d.K - 1)
    pm.Normal("y", mu, pm.HalfStudentT("sigma", 3, 10), observed=d.Y)


def kilpisjarvi(d):
    mu = pm.Normal("alpha", d.pmualpha, d.psalpha) + pm.Normal("beta", d.pmubeta, d.psbeta) * d.x
    pm.Normal("y", mu, pm.HalfFlat("sigma"), observed=d.y)


def blr(d):
    beta = pm.Normal("beta", 0, 10, shape=d.D)
    pm.Normal("y", d.X @ beta, pm.HalfNormal("sigma", 10), observed=d.y)


# Hierarchies, processes and mixtures


def eight_schools(d):
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=d.J))
    pm.Normal("y", theta, d.sigma, observed=d.y)


def gp_regression(d):
    rho, alpha, sigma = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2), pm.HalfNormal("sigma", 1)
    K = alpha**2 * pt.exp(-(np.subtract.outer(d.x, d.x) ** 2) / (2 * rho**2))
    pm.MvNormal("y", np.zeros(d.N), K + sigma * np.eye(d.N), observed=d.y)


def garch(d):
    mu, alpha0, alpha1 = pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Beta("alpha1", 1, 2)
    beta1 = pm.Uniform("beta1", 0, 1 - alpha1)  # the two are uniform on their triangle
    variance = pt.concatenate([[d.sigma1**2], alpha0 + alpha1 * (d.y[:-1] - mu) ** 2])
    for lag in 2 ** np.arange(int(np.log2(d.T)) + 1):  # the recursion, by doubling
        variance += pt.concatenate([np.zeros(lag), beta1**lag * variance[:-lag]])
    pm.Normal("y", mu, pt.sqrt(variance), observed=d.y)


def mixture(d):
    mu = pm.Normal("mu", 0, 2, shape=2, transform=transforms.ordered, initval=[-1, 1])
    sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
    pm.NormalMixture("y", [theta, 1 - theta], mu, sigma, observed=d.y)


def hidden_markov(emissions, length, alpha):
    """The forward algorithm for two states, as a product of matrices taken in pairs, in logs."""
    moves = pt.log(pt.stack([pm.Dirichlet(f"theta{k + 1}", alpha[k]) for k in range(2)]))
    first, steps, count = emissions[0], moves + emissions[1:, None, :], length - 1
    while count:
        if count % 2:
            first = pt.logaddexp(first[0] + steps[0, 0], first[1] + steps[0, 1])
            steps = steps[1:]
        if count := count // 2:
            a, b = steps[::2], steps[1::2]
            steps = pt.logaddexp(a[:, :, :1] + b[:, :1, :], a[:, :, 1:] + b[:, 1:, :])
    pm.Potential("y", pt.logaddexp(first[0], first[1]))


def hmm_example(d):
    mu = pm.Normal("mu", [3, 10], 1, transform=POSITIVE_ORDERED)
    hidden_markov(pm.logp(pm.Normal.dist(mu, 1), d.y[:, None]), d.N, np.ones((2, 2)))


def drive(d, exponential):
    transform = POSITIVE_ORDERED if exponential else transforms.ordered
    phi, lam = (
        pm.Normal(name, [0, 3], 1, transform=transform, initval=[1, 3])
        for name in ("phi", "lambda")
    )
    if exponential:
        u, v = pm.Exponential.dist(phi), pm.Exponential.dist(lam)
    else:
        u, v = pm.Normal.dist(phi, d.tau), pm.Normal.dist(lam, d.rho)
    hidden_markov(pm.logp(u, d.u[:, None]) + pm.logp(v, d.v[:, None]), d.N, d.alpha)


# Differential equations


class Solution(Op):
    """The states at even `times`, by the classical Runge-Kutta rule, for a batch of parameters."""

    def __init__(self, slope, times, steps):
        self.slope, self.times, self.steps = slope, times, steps

    def make_node(self, start, parameters):
        start, parameters = pt.as_tensor(start), pt.as_tensor(parameters)
        shape = *parameters.type.shape[:-1], len(self.times), start.type.shape[-1]
        return Apply(self, [start, parameters], [pt.tensor(shape=shape)])

    def perform(self, node, inputs, outputs):
        start, parameters = inputs
        y = np.broadcast_to(start, parameters.shape[:-1] + start.shape[-1:]).T
        f, h, path = partial(self.slope, *parameters.T.copy()), self.times[0] / self.steps, []
        for t in h * np.arange(len(self.times) * self.steps):
            k1 = f(t, y)
            k2 = f(t + h / 2, y + h / 2 * k1)
            k3 = f(t + h / 2, y + h / 2 * k2)
            path.append(y := y + h / 6 * (k1 + 2 * (k2 + k3) + f(t + h, y + h * k3)))
        outputs[0][0] = np.stack(path[self.steps - 1 :: self.steps], axis=1).T


@_vectorize_node.register(Solution)
def _in_batches(op, node, *inputs):
    return op.make_node(*inputs)


def lotka_volterra(d):
    def slope(alpha, beta, gamma, delta, t, z):
        return np.array([alpha - beta * z[1], delta * z[0] - gamma]) * z

    theta = pm.TruncatedNormal("theta", [1, 0.05, 1, 0.05], [0.5, 0.05, 0.5, 0.05], lower=0)
    start = pm.LogNormal("z_init", np.log(10), 1, shape=2)
    path = pt.concatenate([start[None], Solution(slope, d.ts, 5)(start, theta)])
    sigma = pm.LogNormal("sigma", -1, 1, shape=2)
    pm.LogNormal("y", pt.log(path), sigma, observed=np.vstack([d.y_init, d.y]))


def one_compartment(d):
    def slope(k_a, K_m, V_m, t, c):
        return (np.exp(-k_a * t) * d.D * k_a - V_m * c / (K_m + c)) / d.V

    *rates, sigma = (pm.HalfCauchy(name, 1) for name in ("k_a", "K_m", "V_m", "sigma"))
    path = Solution(slope, d.times, 8)(np.zeros(1), pt.stack(rates))
    pm.LogNormal("y", pt.log(path[:, 0]), sigma, observed=d.C_hat)


MODELS = {
    "arK": autoregression,
    "diamonds": diamonds,
    "earn_height": lambda d: regression(d.earn, d.height),
    "log10earn_height": lambda d: regression(np.log10(d.earn), d.height),
    "logearn_height": lambda d: regression(np.log(d.earn), d.height),
    "logearn_height_male": lambda d: regression(np.log(d.earn), d.height, d.male),
    "logearn_interaction": lambda d: interaction(np.log(d.earn), d.height, d.male),
    "logearn_interaction_z": lambda d: interaction(np.log(d.earn), standard(d.height), d.male),
    "logearn_logheight_male": lambda d: regression(np.log(d.earn), np.log(d.height), d.male),
    "kidscore_momhs": lambda d: regression(d.kid_score, d.mom_hs, cauchy=True),
    "kidscore_momiq": lambda d: regression(d.kid_score, d.mom_iq, cauchy=True),
    "kidscore_momhsiq": lambda d: regression(d.kid_score, d.mom_hs, d.mom_iq, cauchy=True),
    "kidscore_interaction": lambda d: interaction(d.kid_score, d.mom_hs, d.mom_iq, cauchy=True),
    "kidscore_interaction_c": lambda d: interaction(
        d.kid_score, centred(d.mom_hs), centred(d.mom_iq)
    ),
    "kidscore_interaction_c2": lambda d: interaction(d.kid_score, d.mom_hs - 0.5, d.mom_iq - 100),
    "kidscore_interaction_z": lambda d: interaction(
        d.kid_score, standard(d.mom_hs) / 2, standard(d.mom_iq) / 2
    ),
    "kidscore_mom_work": lambda d: regression(d.kid_score, *(d.mom_work == k for k in (2, 3, 4))),
    "kilpisjarvi": kilpisjarvi,
    "blr": blr,  # on two sets of data
    "eight_schools_noncentered": eight_schools,
    "gp_regr": gp_regression,
    "garch11": garch,
    "low_dim_gauss_mix": mixture,
    "hmm_example": hmm_example,
    "hmm_drive_0": partial(drive, exponential=True),
    "hmm_drive_1": partial(drive, exponential=False),
    "lotka_volterra": lotka_volterra,
    "one_comp_mm_elim_abs": one_compartment,
}


def build(posterior, data):
    """`posterior` is named as "data-model"."""
    arrays = {k: np.array(v, float) if isinstance(v, list) else v for k, v in data.items()}
    with pm.Model() as model:
        MODELS[posterior.partition("-")[2]](SimpleNamespace(**arrays))
    return model
