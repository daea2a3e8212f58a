"""Every public call: its first time, a repeat, and with each of its sizes ten times as large.

Times are CPU seconds with the libraries loaded. Each size runs in a fresh fork, with no graph kept
on disk but Numba's code, and is stopped at `--limit`. A claim is right unless it is called a slip.
"""

import argparse
import resource
import sys
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pymc as pm
from scipy import stats

import bayescheck as bc
from bayescheck import analytic, models
from bayescheck.validation.model import store

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import by_hand
import gallery
import mean_field

CALLS = {}


def call(name, **sizes):
    """Lists a function that, given `sizes`, sets a call up and returns it."""
    return lambda job: CALLS.setdefault(name, (job, sizes))[0]


def regression(rows, columns, sigma=None):
    """The model, with the mean of its coefficients and their covariance over the noise's."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = X @ rng.normal(size=columns) + rng.normal(0, 1.5, rows)
    with pm.Model() as model:
        sigma = sigma or pm.InverseGamma("s2", 3, 5) ** 0.5
        pm.Normal(
            "y", pm.Data("X", X) @ pm.Normal("b", 0, 2 * sigma, shape=columns), sigma, observed=y
        )
    V = np.linalg.inv(X.T @ X + np.eye(columns) / 4)
    m = V @ X.T @ y
    return model, m, V, stats.invgamma(3 + rows / 2, scale=5 + (y @ y - m @ X.T @ y) / 2)


def arms(count):
    """Scalar variables made in a loop, and their posteriors."""
    wins = np.random.default_rng(0).binomial(40, 0.3, count)
    with pm.Model() as model:
        for j, y in enumerate(wins):
            pm.Binomial(f"y{j}", 40, pm.Beta(f"p{j}", 2, 3), observed=y)
    return model, {f"p{j}": stats.beta(2 + y, 43 - y) for j, y in enumerate(wins)}


def hierarchy(groups, each, scale=None):
    """Group means with an unknown centre and spread, and the conditionals of a Gibbs sampler."""
    rng, group = np.random.default_rng(0), np.repeat(np.arange(groups), each)
    y = rng.normal(rng.normal(1, 0.8, groups)[group], 1.5)
    with pm.Model() as model:
        mu, t2 = pm.Normal("mu", 0, 5), pm.InverseGamma("t2", 3, scale or 2)
        pm.Normal("y", pm.Normal("theta", mu, t2**0.5, shape=groups)[group], 1.5, observed=y)

    def gaussian(precision, shift):
        return stats.norm(shift / precision, precision**-0.5)

    return model, {
        "theta": lambda mu, t2, y: gaussian(
            1 / t2 + each / 2.25, mu / t2 + np.bincount(group, y) / 2.25
        ),
        "mu": lambda theta, t2: gaussian(1 / 25 + groups / t2, theta.sum() / t2),
        "t2": lambda theta, mu: stats.invgamma(
            3 + groups / 2, 0, 2 + np.sum((theta - mu) ** 2) / 2
        ),
    }


def gibbs_step(state, y, rng):
    """For `hierarchy`, in NumPy alone, so that the time is mostly the checker's."""
    groups, t2 = len(state["theta"]), state["t2"]
    precision = 1 / t2 + len(y) / groups / 2.25
    shift = state["mu"] / t2 + y.reshape(groups, -1).sum(axis=1) / 2.25
    theta = rng.normal(shift / precision, precision**-0.5)
    precision = 1 / 25 + groups / t2
    mu = rng.normal(theta.sum() / t2 / precision, precision**-0.5)
    t2 = (2 + np.sum((theta - mu) ** 2) / 2) / rng.gamma(3 + groups / 2)
    return {"theta": theta, "mu": mu, "t2": t2}


def counts(data, a=2.5):
    return models.poisson(data, prior=pm.Gamma.dist(a, 1.5))


def integrated(model, *names):
    posterior = bc.integrate(model)
    return f"error {max([posterior.error, *map(posterior.error_of, names)]):.0e}"


@call("check: regression", rows=200, columns=5)
def factored(rows, columns, law=stats.multivariate_normal, slip=1):
    model, m, V, s2 = regression(rows, columns)
    return lambda: bc.check(model, {"s2": s2, "b": lambda s2: law(m, slip * s2 * V)})


call("check: a slip in it", rows=200, columns=5)(partial(factored, slip=1.01))
call("check: a PyMC factor", rows=200, columns=5)(partial(factored, law=pm.MvNormal.dist))


@call("check: tolerance on a regression", columns=30)
def _(columns):
    model, m, V, _ = regression(3 * columns, columns, 1.5)
    return partial(bc.check, model, stats.multivariate_normal(m.round(3), 2.25 * V), tolerance=0.05)


@call("check: tolerance on rates", count=30)
def _(count):
    hits = np.random.default_rng(0).binomial(300, 0.27, count)
    with pm.Model() as model:
        pm.Binomial("hits", 300, pm.Beta("p", 81, 219, shape=count), observed=hits)
    return partial(bc.check, model, stats.beta(81.1 + hits, 519 - hits), tolerance=0.05)


@call("check: scalars in a loop", count=20)
def _(count):
    return partial(bc.check, *arms(count))


@call("check: a slip in the means of a hierarchy", groups=30, each=10)
def _(groups, each):
    model = hierarchy(groups, each)[0]
    return partial(bc.check, model, mean={"theta": np.zeros(groups)})


@call("check: draws", groups=30, draws=1000)
def _(groups, draws):
    model, state = hierarchy(groups, 10)[0], {"theta": np.zeros(groups), "mu": 1.0, "t2": 1.0}
    rng, y = np.random.default_rng(0), model.rvs_to_values[model["y"]].data
    chain = [state := gibbs_step(state, y, rng) for _ in range(draws + 50)][50:]
    return partial(bc.check, model, draws={n: np.array([x[n] for x in chain]) for n in state})


@call("check: a formula", rows=1000)
def _(rows):
    return partial(bc.check, counts(np.arange(rows) % 7), "lam ~ Gamma(shape + sum(y), rate + n)")


@call("derive: regression", rows=200, columns=5)
def _(rows, columns):
    return partial(bc.derive, regression(rows, columns)[0])


@call("derive: scalars in a loop", count=20)
def _(count):
    return partial(bc.derive, arms(count)[0])


@call("derive_rule: a conditional", groups=30, each=10)
def _(groups, each):
    return partial(bc.derive_rule, hierarchy(groups, each)[0], "theta")


@call("derive_rule: scalars in a loop", count=5)
def _(count):
    return partial(bc.derive_rule, arms(count)[0])


for build, sizes in {
    by_hand.rats: {"groups": 71},
    by_hand.glmm: {"groups": 30},
    by_hand.state_space: {"steps": 100},
    by_hand.labelled_mixture: {"count": 80},
    by_hand.logistic: {"columns": 3, "rows": 200},
}.items():
    call(f"integrate: {build.__name__}", **sizes)(
        lambda build=build, **sizes: partial(integrated, build(**sizes).model)
    )


@call("integrate: radon", counties=85, each=11)
def _(counties, each):
    return partial(integrated, by_hand.radon(counties, each * counties).model)


@call("integrate: scalars in a loop", count=20)
def _(count):
    return partial(integrated, arms(count)[0])


@call("integrate: a hierarchy in a loop", groups=8)
def _(groups):
    rng = np.random.default_rng(0)
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2)
        for j, centre in enumerate(rng.normal(1, 0.8, groups)):
            y = rng.normal(centre, 1.5, rng.integers(5, 15))
            pm.Normal(f"y{j}", pm.Normal(f"theta{j}", mu, tau), 1.5, observed=y)
    return partial(integrated, model)


@call("integrate: the largest rate, printed", groups=20)
def _(groups):
    with by_hand.rats(groups).model as model:
        pm.Deterministic("largest", model["theta"].max())
    return lambda: repr(bc.integrate(model)).rpartition(". ")[2]


@call("bayes_factor", groups=30, each=10)
def _(groups, each):
    return partial(bc.bayes_factor, hierarchy(groups, each)[0], {"mu": 0})


@call("compare_priors", groups=30, each=10)
def _(groups, each):
    return partial(bc.compare_priors, lambda s: hierarchy(groups, each, s)[0], {"a": 2, "b": 6})


@call("check_conditional: each element", groups=30, each=10)
def _(groups, each):
    model, conditionals = hierarchy(groups, each)

    def element(i, mu, t2, y):
        law = conditionals["theta"](mu, t2, y)
        return stats.norm(law.args[0][i], law.args[1])

    return partial(bc.check_conditional, model, "theta[i]", element)


@call("check_gibbs", groups=30, each=10)
def _(groups, each):
    return partial(bc.check_gibbs, *hierarchy(groups, each))


@call("check_move", groups=30, each=10)
def _(groups, each):
    def log_ratio(new, mu, theta, t2):
        return (mu**2 - new**2) / 50 + np.sum((theta - mu) ** 2 - (theta - new) ** 2) / (2 * t2)

    model = hierarchy(groups, each)[0]
    return partial(bc.check_move, model, "mu", lambda mu: stats.norm(mu, 0.3), log_ratio)


@call("check_sampler", groups=30, each=10)
def _(groups, each):
    return partial(bc.check_sampler, hierarchy(groups, each)[0], gibbs_step, executor=1)


@call("check_variational: regression", n=50, d=3)
def _(n, d):
    return mean_field.regression(n=n, d=d).check


@call("check_variational: mixture", n=20)
def _(n):
    return mean_field.mixture(n=n).check


@call("check_rule", most=100)
def _(most):
    def rule(data, a):
        return stats.gamma(a + np.sum(data), scale=1 / (1.5 + len(data)))

    return partial(bc.check_rule, counts, rule, {"a": (1, 9)}, sizes=[0, 1, 3, most // 10, most])


@call("check_family", rows=100)
def _(rows):
    return partial(bc.check_family, analytic.GammaPoisson(2.5, 1.5), counts, np.arange(rows) % 7)


@call("calibrate", rows=100)
def _(rows):
    return partial(
        bc.calibrate,
        counts(np.arange(rows) % 7),
        inference=analytic.GammaPoisson(2.5, 1.5),
        executor=1,
    )


@call("calibrate: NUTS", groups=8)
def _(groups):
    return partial(bc.calibrate, hierarchy(groups, 10)[0], simulations=100, executor=1)


@call("study_estimator", most=1000)
def _(most):
    claims = {"sizes": [10, most // 10, most], "bias": lambda n: -1 / n, "executor": 1}
    return partial(bc.study_estimator, np.var, stats.norm(), 1, **claims)


@call("compare_classifiers", rows=200, columns=50)
def _(rows, columns):
    y = np.arange(rows) % 4
    X = np.random.default_rng(0).normal(0.2 * y[:, None], 1, (rows, columns))
    return partial(bc.compare_classifiers, X, y)


for name in filter(gallery.has_data, gallery.GALLERY):

    @call(f"gallery: {name}")
    def _(name=name):
        model, claims = gallery.build(name)
        return partial(bc.check, model, **claims)


def measure(name, sizes, repeats, limit, pipe):
    """Sends the seconds and outcome of each call, and the peak of memory so far."""
    job = CALLS[name][0](**sizes)
    resource.setrlimit(resource.RLIMIT_CPU, (stop := int(process_time() + limit), stop))
    for _ in range(repeats):
        start = process_time()
        try:
            result = job()
            outcome = result if isinstance(result, str) else str(getattr(result, "verdict", "done"))
        except (bc.InputError, bc.NotConverged, bc.NotConjugate):
            outcome = "refused"
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        pipe.send(f"{process_time() - start:.2f} s ({outcome}, {megabytes} MB)")


def forked(name, sizes, repeats, limit):
    context = get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=measure, args=(name, sizes, repeats, limit, theirs))
    with TemporaryDirectory() as empty:
        store._folder = partial(Path, empty)
        child.start()
        child.join()
    return [ours.recv() if ours.poll() else "STOPPED" for _ in range(repeats)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", default=[""], help="calls whose names have these words"
    )
    parser.add_argument("--limit", type=int, default=60, help="CPU seconds for each size")
    options = parser.parse_args()
    for name in bc.__all__:  # loaded before any fork
        getattr(bc, name)
    for name, (_, sizes) in CALLS.items():
        if any(word in name for word in options.only):
            first, again = forked(name, sizes, 2, options.limit)
            print(f"{name}\n    first {first}; again {again}", flush=True)
            for key, size in sizes.items():
                (larger,) = forked(name, sizes | {key: 10 * size}, 1, options.limit)
                print(f"    {key} {size} → {10 * size}: {larger}", flush=True)


if __name__ == "__main__":
    main()
