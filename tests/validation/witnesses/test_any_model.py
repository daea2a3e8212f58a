"""The density witness on models that use the less common parts of PyMC."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py
from scipy import stats

import bayescheck as bc

# Each builds a model and returns its posterior, with one parameter multiplied by k.


def named_dimensions(k):
    import pymc.dims as pmd

    pm.modelcontext(None).add_coord("group", ["a", "b"])
    y = pmd.as_xtensor(np.array([1.0, 2.0]), dims=("group",))
    pmd.Normal("y", 0, pmd.Gamma("tau", 2, 3, dims="group") ** -0.5, observed=y)
    return stats.gamma([2.5, 2.5 * k], scale=[1 / 3.5, 1 / 5])


def indexed_by_data(k):
    lam = pm.Gamma("lam", 2, 3, shape=2)
    pm.Poisson("y", lam[pm.Data("group", [0, 1, 1])], observed=[1, 2, 3])
    return stats.gamma([3, 7 * k], scale=[1 / 4, 1 / 5])


def prior_with_no_sampler(k):
    pm.CustomDist("x", logp=lambda value: -(value**2) / 2)
    return stats.norm(0, k)


def censored(k):
    wait = pm.Exponential.dist(pm.Gamma("lam", 2, 1))
    pm.Censored("y", wait, lower=None, upper=2, observed=[1, 2, 2])
    return stats.gamma(3 * k, scale=1 / 6)


def scanned(k):
    drift = pm.Normal("drift")
    path = pytensor.scan(
        lambda at, step: at + step, None, pt.zeros(()), drift, n_steps=2, return_updates=False
    )
    pm.Normal("y", path, 1, observed=[1, 1])
    return stats.norm(k / 2, 6**-0.5)


def black_box_with_no_gradient(k):
    likelihood = wrap_py([pt.dscalar], [pt.dscalar])(lambda x: np.array(-((1 - x) ** 2) / 2))
    pm.Potential("likelihood", likelihood(pm.Normal("x")))
    return stats.norm(k / 2, 0.5**0.5)


def zero_sum(k):
    pm.ZeroSumNormal("x", shape=3)
    return stats.multivariate_normal(np.zeros(3), k * (np.eye(3) - 1 / 3), allow_singular=True)


def discrete_parent(k):
    pm.Normal("x", pt.as_tensor([0.0, 1.0])[pm.Bernoulli("which", 0.3)])
    return {"which": stats.bernoulli(0.3 * k), "x": lambda which: stats.norm([0, 1][which])}


def ordered(k):
    pm.Normal("x", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
    return bc.unnormalised(lambda x: -k * x @ x / 2 if x[0] <= x[1] else -np.inf)


def angle_near_the_cut(k):
    pm.VonMises("angle", 3, 2)
    return stats.vonmises(2 * k, loc=3)


def tiny_scale(k):
    pm.Normal("y", pm.Normal("x", 0, 1e-20), 1e-20, observed=[1e-20])
    return stats.norm(k * 0.5e-20, 0.5**0.5 * 1e-20)


def mass_below_the_smallest_double(k):
    pm.Gamma("x", 0.001, 0.001)
    return stats.gamma(0.001 * k, scale=1000)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "build",
    [
        named_dimensions,
        indexed_by_data,
        prior_with_no_sampler,
        censored,
        scanned,
        black_box_with_no_gradient,
        zero_sum,
        discrete_parent,
        ordered,
        angle_near_the_cut,
        tiny_scale,
        mass_below_the_smallest_double,
    ],
)
@pytest.mark.one_in(3)
def test_the_right_posterior_agrees_and_a_near_one_does_not(build):
    for k, verdict in [(1, "agrees"), (1 + 1e-5, "disagrees")]:
        with pm.Model() as model:
            claim = build(k)
        assert bc.check(model, claim, witnesses=["density"]).verdict == verdict
