"""Models that each hold one difficulty, with marginals that are known by another route."""

from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats
from scipy.special import betaln, gammaln

HARD = {}
# These take seconds each, so the benchmark times them.
SLOW = (
    "correlated_heavy_tails_in_space",
    "covariance_matrix",
    "kink_pole_and_wall",
    "simplex_of_four",
)


@dataclass
class Known:
    """`laws` are by name, or by name and index. `mode` is a dict, or "tie"."""

    laws: dict
    log_evidence: float = 0
    mode: object = None
    within: float | None = None


def hard(build):
    def model_and_answer():
        with pm.Model() as model:
            return model, build()

    HARD[build.__name__] = model_and_answer
    return build


class Mixed:
    def __init__(self, weights, laws):
        self.parts = list(zip(weights, laws, strict=True))

    def mean(self):
        return sum(w * law.mean() for w, law in self.parts)

    def std(self):
        return np.sqrt(
            sum(w * (law.var() + (law.mean() - self.mean()) ** 2) for w, law in self.parts)
        )

    def cdf(self, x):
        return sum(w * law.cdf(x) for w, law in self.parts)


class Mirrored:
    """The law of `centre` minus a draw from `law`."""

    def __init__(self, law, centre):
        self.mean, self.var = lambda: centre - law.mean(), law.var
        self.cdf = lambda x: law.sf(centre - x)


class Moments:
    """A law of which only the mean and sd are known."""

    def __init__(self, mean, sd):
        self.mean, self.std = lambda: mean, lambda: sd


def normals(weights, means, sds):
    return Mixed(weights, [stats.norm(m, s) for m, s in zip(means, sds, strict=True)])


# One dimension


@hard
def strong_poles_at_both_bounds():
    pm.Beta("p", 0.1, 0.2)
    return Known({"p": stats.beta(0.1, 0.2)}, mode="tie", within=1e-5)


@hard
def mass_below_the_smallest_double():
    pm.Gamma("x", 0.001, 1)
    return Known({"x": stats.gamma(0.001)}, mode={"x": 0})


@hard
def pole_inside_the_support():
    x = pm.Flat("x", initval=1.0)
    pm.Potential("pole", -0.5 * pt.log(abs(x)) - abs(x))
    return Known({"x": stats.dgamma(0.5)}, np.log(2) + gammaln(0.5), {"x": 0})


@hard
def no_mean():
    pm.Cauchy("x", 3, 0.2)
    return Known({"x": stats.cauchy(3, 0.2)}, mode={"x": 3})


@hard
def barely_finite_variance():
    pm.StudentT("x", nu=2.05, mu=1, sigma=3)
    return Known({"x": stats.t(2.05, 1, 3)}, mode={"x": 1})


@hard
def barely_finite_mass():
    pm.Pareto("x", 0.02, 3)
    return Known({"x": stats.pareto(0.02, scale=3)}, mode={"x": 3})


@hard
def variance_far_out_in_the_tail():
    pm.LogNormal("x", 0, 5)
    return Known({"x": stats.lognorm(5)})


@hard
def narrow_peak_far_from_the_prior():
    pm.Normal("y", pm.Normal("x", 0, 1), 1e-3, observed=300)
    evidence = stats.norm(0, np.sqrt(1 + 1e-6)).logpdf(300)
    return Known({"x": stats.norm(300 / (1 + 1e-6), (1 + 1e6) ** -0.5)}, evidence)


@hard
def light_spike_on_a_slab():
    weights, means, sds = [0.999, 0.001], [0, 3.3], [10, 1e-6]
    pm.NormalMixture("x", weights, means, sds)
    return Known({"x": normals(weights, means, sds)}, mode={"x": 3.3})


@hard
def modes_far_apart():
    weights, means, sds = [0.6, 0.3, 0.1], [-1e4, 0, 777], [0.01, 5, 1e-3]
    pm.NormalMixture("x", weights, means, sds)
    return Known({"x": normals(weights, means, sds)}, mode={"x": 777})


@hard
def narrow_component_of_a_beta_mixture():
    pm.Mixture("p", [0.998, 0.002], [pm.Beta.dist(2, 2), pm.Beta.dist(3e6, 7e6)])
    return Known(
        {"p": Mixed([0.998, 0.002], [stats.beta(2, 2), stats.beta(3e6, 7e6)])}, within=1e-6
    )


@hard
def steps():
    parts = [pm.Uniform.dist(0, 1), pm.Uniform.dist(0.3, 0.4), pm.Uniform.dist(2, 5)]
    pm.Mixture("x", [0.5, 0.2, 0.3], parts, default_transform=None)
    laws = [stats.uniform(0, 1), stats.uniform(0.3, 0.1), stats.uniform(2, 3)]
    return Known({"x": Mixed([0.5, 0.2, 0.3], laws)}, mode="tie")


@hard
def narrow_support_set_by_the_data():
    x = pm.Flat("x")
    pm.Uniform("y", x - 0.5, x + 0.5, observed=[7.21, 8.2, 7.6])
    return Known({"x": stats.uniform(7.7, 0.01)}, np.log(0.01), "tie")


@hard
def bounded_above():
    pm.Truncated("x", pm.Normal.dist(5, 2), upper=1)
    return Known({"x": stats.truncnorm(-np.inf, -2, 5, 2)}, mode={"x": 1})


@hard
def on_a_circle():
    pm.VonMises("x", 0, 0.7)
    return Known({"x": stats.vonmises_line(0.7)}, mode={"x": 0})


# Two dimensions


@hard
def heavy_tailed_funnel():
    variance = pm.InverseGamma("variance", 0.8, 2)
    pm.Normal("mu", 1, pt.sqrt(variance))
    laws = {"variance": stats.invgamma(0.8, scale=2), "mu": stats.t(1.6, 1, np.sqrt(2.5))}
    return Known(laws, mode={"variance": 2 / 2.3, "mu": 1})


@hard
def funnel_with_a_neck():
    variance = pm.Exponential("variance", 0.5)
    pm.Normal("x", 1, pt.sqrt(variance))
    return Known({"variance": stats.expon(scale=2), "x": stats.laplace(1, 1)})


@hard
def nearly_collinear():
    pm.Normal("b", pm.Normal("a", 2, 1e3) * 3, 1e-3)
    laws = {"a": stats.norm(2, 1e3), "b": stats.norm(6, np.hypot(3e3, 1e-3))}
    return Known(laws, mode={"a": 2, "b": 6})


@hard
def banana():
    pm.Normal("b", pm.Normal("a", 0, 1) ** 2, 0.1)
    return Known({"a": stats.norm(), "b": Moments(1, np.sqrt(2.01))}, mode={"a": 0, "b": 0})


@hard
def mirrored_branches():
    pm.Normal("b", abs(pm.Normal("a", 0, 1)), 0.05)
    mean = np.sqrt(2 / np.pi)
    return Known({"a": stats.norm(), "b": Moments(mean, np.sqrt(1.0025 - mean**2))})


@hard
def uneven_branches():
    a = pm.Normal("a", 0.5, 1)
    pm.Normal("b", a**3 - 3 * a, 0.2)
    powers = [stats.norm(0.5).moment(k) for k in range(7)]
    mean, square = powers[3] - 3 * powers[1], powers[6] - 6 * powers[4] + 9 * powers[2]
    return Known({"a": stats.norm(0.5), "b": Moments(mean, np.sqrt(square - mean**2 + 0.04))})


@hard
def slanted_kink():
    pm.Laplace("b", pm.Laplace("a", 1, 2), 0.5)
    laws = {
        "a": stats.laplace(1, 2),
        "b": Mixed([16 / 15, -1 / 15], [stats.laplace(1, 2), stats.laplace(1, 0.5)]),
    }
    return Known(laws, mode={"a": 1, "b": 1})


@hard
def wall_from_a_potential():
    a, b = pm.Uniform("a", 0, 1), pm.Uniform("b", 0, 1)
    pm.Potential("order", pt.switch(a < b, 0, -np.inf))
    return Known({"a": stats.beta(1, 2), "b": stats.beta(2, 1)}, np.log(0.5), "tie")


@hard
def cone_of_support():
    centre, half = pm.Flat("centre"), pm.HalfFlat("half")
    pm.Uniform("y", centre - half, centre + half, observed=[1, 3, 2.2, 1.4, 2.9, 1.7, 2])
    # With h = half, the density is (2h)^-7 on |centre - 2| < h - 1.
    laws = {
        "half": stats.betaprime(2, 5, loc=1),
        "centre": Mixed([0.5, 0.5], [stats.lomax(5, 2), Mirrored(stats.lomax(5), 2)]),
    }
    return Known(laws, betaln(2, 5) - 6 * np.log(2), {"centre": 2, "half": 1})


@hard
def thin_slanted_band():
    a, b = pm.Normal("a", 0, 1), pm.Flat("b")
    pm.Uniform("y", b - 2 * a - 0.01, b - 2 * a + 0.01, observed=0)
    return Known({"a": stats.norm(), "b": Moments(0, np.sqrt(4 + 1e-4 / 3))}, mode="tie")


@hard
def ring_off_centre():
    x = pm.Flat("x", shape=2, initval=[1.0, 1.0])
    pm.Potential("radius", pm.logp(pm.Normal.dist(25, 1), (((x - [7, -2]) / [1, 3]) ** 2).sum()))
    laws = {("x", 0): Moments(7, 12.5**0.5), ("x", 1): Moments(-2, 3 * 12.5**0.5)}
    return Known(laws, np.log(3 * np.pi))


@hard
def ring():
    x = pm.Flat("x", shape=2, initval=[1.0, 1.0])
    pm.Potential("radius", pm.logp(pm.Normal.dist(25, 1), (x**2).sum()))
    return Known(
        {("x", 0): Moments(0, 12.5**0.5), ("x", 1): Moments(0, 12.5**0.5)}, np.log(np.pi), "tie"
    )


@hard
def two_modes_in_the_plane():
    parts = [
        pm.MvNormal.dist([-5, 4], [[0.01, 0.009], [0.009, 0.01]]),
        pm.MvNormal.dist([6, 3], np.eye(2)),
    ]
    pm.Mixture("x", [0.2, 0.8], parts)
    laws = {
        ("x", 0): normals([0.2, 0.8], [-5, 6], [0.1, 1]),
        ("x", 1): normals([0.2, 0.8], [4, 3], [0.1, 1]),
    }
    return Known(laws, mode={"x": [-5, 4]})


@hard
def spike_and_slab_beside_another():
    pm.NormalMixture("x", [0.99, 0.01], [0, 0.7], [3, 1e-4])
    pm.Gamma("g", 3, 2)
    laws = {"x": normals([0.99, 0.01], [0, 0.7], [3, 1e-4]), "g": stats.gamma(3, scale=0.5)}
    return Known(laws, mode={"x": 0.7, "g": 1})


@hard
def bound_set_by_another_variable():
    pm.Uniform("b", 0, pm.Gamma("a", 2, 1.5))
    return Known({"a": stats.gamma(2, scale=1 / 1.5), "b": stats.expon(scale=1 / 1.5)})


@hard
def ordered_pair():
    pm.Exponential("x", 1, shape=2, transform=pm.distributions.transforms.ordered, initval=[0.5, 1])
    return Known(
        {("x", 0): stats.expon(scale=0.5), ("x", 1): stats.exponweib(2, 1)},
        np.log(0.5),
        {"x": [0, 0]},
    )


@hard
def sparse_simplex():
    pm.Multinomial("y", 6, pm.Dirichlet("p", np.full(3, 0.004)), observed=[4, 0, 2])
    laws = {("p", i): stats.beta(a, 6.012 - a) for i, a in enumerate([4.004, 0.004, 2.004])}
    return Known(laws, stats.dirichlet_multinomial([0.004] * 3, 6).logpmf([4, 0, 2]))


@hard
def two_poles():
    pm.Beta("p", [0.5, 3], [2, 0.5])
    return Known({("p", 0): stats.beta(0.5, 2), ("p", 1): stats.beta(3, 0.5)}, mode={"p": [0, 1]})


@hard
def correlated_with_infinite_variance():
    pm.MvStudentT("x", nu=1.5, mu=[1, -2], scale=np.array([[1, 1.9], [1.9, 4]]))
    return Known({("x", 0): stats.t(1.5, 1, 1), ("x", 1): stats.t(1.5, -2, 2)}, mode={"x": [1, -2]})


@hard
def summing_to_zero():
    pm.ZeroSumNormal("x", sigma=2, shape=3)
    return Known({("x", i): stats.norm(0, 2 * np.sqrt(2 / 3)) for i in range(3)})


# Three dimensions


@hard
def correlated_heavy_tails_in_space():
    scale = np.array([[1, 0.99, 0], [0.99, 1, 0.1], [0, 0.1, 4]])
    pm.MvStudentT("x", nu=3, mu=[0, 5, -1], scale=scale)
    laws = {("x", i): stats.t(3, m, s) for i, (m, s) in enumerate([(0, 1), (5, 1), (-1, 2)])}
    return Known(laws, mode={"x": [0, 5, -1]})


@hard
def kink_pole_and_wall():
    pm.Laplace("a", 1, 2)
    pm.Beta("p", 0.5, 3)
    pm.Uniform("y", 0, pm.Pareto("theta", 3, 1), observed=[2.5])
    laws = {"a": stats.laplace(1, 2), "p": stats.beta(0.5, 3), "theta": stats.pareto(4, scale=2.5)}
    return Known(laws, np.log(3 / 4 / 2.5**4))


@hard
def two_modes_in_space():
    parts = [pm.MvNormal.dist([-5, 4, 0], 0.01 * np.eye(3)), pm.MvNormal.dist([6, 3, 0], np.eye(3))]
    pm.Mixture("x", [0.3, 0.7], parts)
    means = [[-5, 6], [4, 3], [0, 0]]
    return Known(
        {("x", i): normals([0.3, 0.7], means[i], [0.1, 1]) for i in range(3)},
        mode={"x": [-5, 4, 0]},
    )


@hard
def simplex_of_four():
    pm.Dirichlet("p", [2, 0.7, 5, 3])
    return Known({("p", i): stats.beta(a, 10.7 - a) for i, a in enumerate([2, 0.7, 5, 3])})


@hard
def slanted_wall_in_space():
    x = pm.Normal("x", 0, 1, shape=3)
    pm.Potential("half", pt.switch(x.sum() > 0, 0, -np.inf))
    return Known(
        {("x", i): stats.skewnorm(0.5**0.5) for i in range(3)}, np.log(0.5), {"x": [0, 0, 0]}
    )


@hard
def funnel_in_space():
    variance = pm.InverseGamma("variance", 1.5, 2)
    pm.Normal("x", [1, -3], pt.sqrt(variance))
    laws = {("x", i): stats.t(3, m, np.sqrt(4 / 3)) for i, m in enumerate([1, -3])}
    return Known({"variance": stats.invgamma(1.5, scale=2), **laws})


@hard
def banana_in_space():
    x = pm.Flat("x", shape=3)
    pm.Potential("ridge", pm.logp(pm.Normal.dist([0, 0, x[0] ** 2 + x[1]], [1, 1, 0.2]), x))
    return Known({("x", 0): stats.norm(), ("x", 1): stats.norm(), ("x", 2): Moments(1, 3.04**0.5)})


@hard
def covariance_matrix():
    pm.Wishart("W", 9, np.array([[2, 0.6], [0.6, 0.5]]))
    laws = {("W", (0, 0)): stats.chi2(9, scale=2), ("W", (1, 1)): stats.chi2(9, scale=0.5)}
    return Known({**laws, ("W", (0, 1)): Moments(9 * 0.6, np.sqrt(9 * (0.36 + 1)))})


# Discrete variables


@hard
def label_and_location():
    weights, means, sds = np.array([0.2, 0.3, 0.5]), np.array([-40, 0, 9.0]), np.array([0.01, 1, 3])
    k = pm.Categorical("k", weights)
    pm.Normal("x", pt.as_tensor(means)[k], pt.as_tensor(sds)[k])
    laws = {"k": stats.rv_discrete(values=(range(3), weights)), "x": normals(weights, means, sds)}
    return Known(laws, mode={"k": 0, "x": -40})


@hard
def only_discrete():
    n = pm.Truncated("n", pm.Poisson.dist(4), upper=60)
    pm.Binomial("y", n, 0.25, observed=2)
    pm.Bernoulli("b", [0.2, 0.9])
    laws = {"n": stats.poisson(3, loc=2), ("b", 1): stats.bernoulli(0.9)}
    return Known(laws, stats.poisson(1).logpmf(2), "tie")


def misses(integral, known):
    """The error of each summary: moments in sds, quantiles by the true cdf at them."""
    found = {"log evidence": integral.log_evidence - known.log_evidence}
    for key, law in known.laws.items():
        name, index = key if isinstance(key, tuple) else (key, ())
        ours, levels = integral[name], np.array([0.025, 0.3, 0.55, 0.975])
        mean, sd = (np.asarray(moment)[index] for moment in (ours.mean(), ours.sd()))
        places = np.array([np.asarray(ours.ppf(q))[index] for q in levels])
        true_sd = np.nan_to_num(law.std(), nan=np.inf, posinf=np.inf)
        unit = true_sd if true_sd < np.inf else places[2] - places[1]
        for what, got, true in ("mean", mean, law.mean()), ("sd", sd, true_sd):
            # SciPy is not consistent on whether a two-sided infinite mean is inf or NaN.
            same = got == true or (np.isnan(got) and not np.isfinite(true))
            found[f"{what} of {key}"] = 0 if same else (got - true) / unit
        if hasattr(law, "cdf"):
            ranks = np.array([np.asarray(ours.cdf(x))[index] for x in places])
            found[f"cdf of {key}"] = abs(ranks - law.cdf(places)).max()
            # A quantile that rounds to a bound, or is an atom, does not return its level.
            beside = law.cdf(np.nextafter(places, [[-np.inf], [np.inf]]))
            found[f"quantiles of {key}"] = np.max(
                [beside[0] - levels, levels - beside[1], 0 * levels]
            )
    return {what: np.nan_to_num(abs(miss), nan=np.inf) for what, miss in found.items()}
