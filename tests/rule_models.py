"""Models whose rules are in the books, written as users write them."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

RNG = np.random.default_rng(0)
REALS = np.array([1.3, -0.4, 2.2, 0.7, 3.1, 1.8])
WAITS = np.array([1.3, 0.4, 2.2, 0.7, 3.1, 1.8])
COUNTS = np.array([3, 0, 2, 5, 1, 4])
GROUPS = np.array([0, 1, 1, 2, 0, 1])
DESIGN = np.round(RNG.normal(size=(6, 3)), 1)
ROWS = np.round(RNG.normal(size=(6, 2)), 1)
MODELS = {}


def model(build):
    def built():
        with pm.Model() as found:
            build()
        return found

    MODELS[build.__name__] = built
    return built


def data(**values):
    return [pm.Data(name, value) for name, value in values.items()]


@model
def poisson():
    lam = pm.Gamma("lam", *data(a=2.5, b=1.5))
    pm.Poisson("y", lam, observed=COUNTS)


@model
def exposure():
    lam = pm.Gamma("lam", *data(a=2.5, b=1.5))
    pm.Poisson("y", lam * pm.Data("t", np.ones(6)), observed=COUNTS)


@model
def bernoulli():
    pm.Bernoulli("y", pm.Beta("p", *data(a=7, b=2)), observed=[1, 0, 1, 1, 0, 1])


@model
def binomial():
    pm.Binomial("k", pm.Data("N", 10), pm.Beta("p", *data(a=7, b=2)), observed=6)


@model
def normal_mean():
    m0, s0, s = data(m0=0.7, s0=2.5, s=1.5)
    pm.Normal("y", pm.Normal("mu", m0, s0), s, observed=REALS)


@model
def normal_variance():
    s2 = pm.InverseGamma("s2", *data(a=3, b=2))
    pm.Normal("y", pm.Data("m", 0.7), pt.sqrt(s2), observed=REALS)


@model
def flat_sd():
    pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sigma"), observed=REALS)


@model
def semi_conjugate():
    m0, t0, a, b = data(m0=0.7, t0=0.4, a=3, b=2)
    pm.Normal("y", pm.Normal("mu", m0, tau=t0), tau=pm.Gamma("tau", a, b), observed=REALS)


@model
def normal_inverse_gamma():
    m0, k0, a, b = data(m0=0.7, k0=2.5, a=3, b=2)
    s2 = pm.InverseGamma("s2", a, b)
    pm.Normal("y", pm.Normal("mu", m0, pt.sqrt(s2 / k0)), pt.sqrt(s2), observed=REALS)


@model
def uniform():
    pm.Uniform("y", 0, pm.Pareto("theta", *data(a=3, m=2)), observed=WAITS)


@model
def line():
    x, s = data(x=WAITS, s=1.5)
    pm.Normal("y", pm.Normal("a", 0, 10) + pm.Normal("b", 0, 5) * x, s, observed=REALS)


@model
def grouped_counts():
    theta = pm.Gamma("theta", *data(a=2.5, b=1.5), shape=3)
    pm.Poisson("y", theta[pm.Data("g", GROUPS)], observed=COUNTS)


@model
def grouped_means():
    mu, tau, s = pm.Normal("mu", 0, 10), pm.HalfNormal("tau", 3), pm.Data("s", 1.5)
    pm.Normal("y", pm.Normal("theta", mu, tau, shape=3)[pm.Data("g", GROUPS)], s, observed=REALS)


@model
def schools():
    mu, tau = pm.Normal("mu", *data(m0=0.7, s0=5.0)), pm.HalfCauchy("tau", 5)
    pm.Normal("y", pm.Normal("theta", mu, tau, shape=6), pm.Data("s", WAITS), observed=REALS)


@model
def categorical():
    p = pm.Dirichlet("p", pm.Data("alpha", [2.0, 3.5, 1.5]))
    pm.Categorical("y", p, observed=GROUPS)


@model
def regression():
    X, m0, L0, s = data(X=DESIGN, m0=[0.5, -1, 2], L0=np.eye(3) + 0.5, s=1.5)
    pm.Normal("y", X @ pm.MvNormal("beta", m0, tau=L0), s, observed=REALS)


@model
def ridge():
    X, lam = data(X=DESIGN, lam=2.5)
    s2 = pm.InverseGamma("s2", *data(a=3, b=2))
    beta = pm.Normal("beta", 0, pt.sqrt(s2 / lam), shape=3)
    pm.Normal("y", pt.dot(X, beta), pt.sqrt(s2), observed=REALS)


@model
def conjugate_regression():
    X, m0, L0 = data(X=DESIGN, m0=[0.5, -1, 2], L0=np.eye(3) + 0.5)
    s2 = pm.InverseGamma("s2", *data(a=3, b=2))
    pm.Normal("y", X @ pm.MvNormal("beta", m0, tau=L0 / s2), pt.sqrt(s2), observed=REALS)


@model
def wishart():
    m, V = pm.Data("m", [0.5, -1]), pt.constant(np.eye(2) + 0.5, "V")  # PyMC fails on a pm.Data
    pm.MvNormal("y", m, tau=pm.Wishart("W", 4, V), observed=ROWS)


@model
def normal_wishart():
    m0, k0 = data(m0=[0.5, -1], k0=2.5)
    W = pm.Wishart("W", 4, pt.constant(np.eye(2) + 0.5, "V"))
    pm.MvNormal("y", pm.MvNormal("mu", m0, tau=k0 * W), tau=W, observed=ROWS)


@model
def lasso():
    """Park and Casella's."""
    X, r, d = data(X=DESIGN, r=1.5, d=2.5)
    lam2, s2 = pm.Gamma("lam2", r, d), pm.InverseGamma("s2", *data(a=3, b=2))
    tau2 = pm.Exponential("tau2", lam2 / 2, shape=3)
    beta = pm.Normal("beta", 0, pt.sqrt(s2 * tau2))
    pm.Normal("y", X @ beta, pt.sqrt(s2), observed=REALS)


@model
def horseshoe():
    """With Makalic and Schmidt's auxiliary variables."""
    X, s2 = pm.Data("X", DESIGN), pm.InverseGamma("s2", *data(a=3, b=2))
    nu, xi = pm.InverseGamma("nu", 0.5, 1, shape=3), pm.InverseGamma("xi", 0.5, 1)
    lam2, tau2 = pm.InverseGamma("lam2", 0.5, 1 / nu), pm.InverseGamma("tau2", 0.5, 1 / xi)
    beta = pm.Normal("beta", 0, pt.sqrt(lam2 * tau2 * s2))
    pm.Normal("y", X @ beta, pt.sqrt(s2), observed=REALS)


@model
def mixture():
    alpha, m0, s0, a, b = data(alpha=[2.0, 3.5, 1.5], m0=0.7, s0=2.5, a=3, b=2)
    w, mu = pm.Dirichlet("w", alpha), pm.Normal("mu", m0, s0, shape=3)
    s2, z = pm.InverseGamma("s2", a, b, shape=3), pm.Categorical("z", w, shape=6)
    pm.Normal("y", mu[z], pt.sqrt(s2[z]), observed=REALS)


@model
def change_point():
    k = pm.DiscreteUniform("k", 0, 5)
    early, late = pm.Gamma("early", 2, 1.5), pm.Gamma("late", 3, 0.5)
    pm.Poisson("y", pt.switch(pm.Data("t", np.arange(6)) <= k, early, late), observed=COUNTS)


def autoregression():
    with pm.Model() as model:
        y, phi, s2 = pm.Data("y", REALS), pm.Normal("phi"), pm.InverseGamma("s2", 3, 2)
        pm.Normal("next", phi * y[:-1], s2**0.5, observed=y[1:])
    return model
