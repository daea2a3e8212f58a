"""Each factor's rules, against SciPy's own moments, entropies and draws."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from sweeps import swept

from bayescheck.analytic import distributions as laws
from bayescheck.validation.model.density import Density
from bayescheck.validation.variational import rules
from bayescheck.validation.variational.blocks import NormalBlock
from bayescheck.validation.variational.factors import places_of, read_pieces
from bayescheck.validation.variational.variation import varied

S = np.array([[1.3, 0.4], [0.4, 0.7]])
LAWS = [
    ("x", stats.norm(0.7, 2.2)),
    ("x", stats.gamma(2.6, scale=0.3)),
    ("x", stats.gamma(a=0.4, scale=7)),
    ("x", stats.invgamma(4.5, scale=1.7)),
    ("x", stats.beta(2.5, 0.9)),
    ("x", stats.invgauss(0.8, scale=2)),
    ("x", stats.truncnorm(-0.5, 3, 1, 2)),
    ("x", stats.t(7, 1, 3)),
    ("k", stats.poisson(6.5)),
    ("v", stats.multivariate_normal([1, -2], S)),
    ("v", stats.dirichlet([2.5, 1.2])),
    ("m", stats.wishart(4.5, S)),
    ("m", stats.invwishart(8.5, S)),
]


@pytest.fixture(scope="module")
def density():
    with pm.Model() as model:
        pm.Flat("x"), pm.Flat("v", shape=2), pm.Flat("m", shape=(2, 2)), pm.Poisson("k", 3)
    return Density(model)


def block_of(density, names, law):
    with np.errstate(all="ignore"):
        (piece,) = read_pieces(density, places_of(density, names), law)
    return piece.block


def entropy_of(law):
    if not isinstance(law, type(stats.invwishart(3, S))):
        return law.entropy()
    # SciPy's own formula for this one has a slip, so it is taken from the Wishart's.
    inverse = stats.wishart(law.df, np.linalg.inv(law.scale))
    log_det = sum(stats.chi2(law.df - i).expect(np.log) for i in (0, 1))
    return inverse.entropy() - 3 * (log_det + np.linalg.slogdet(inverse.scale)[1])


@pytest.mark.parametrize(("name", "law"), LAWS)
def test_a_block_is_the_law_that_was_written_and_so_is_its_variation(density, name, law):
    rng, places = np.random.default_rng(0), places_of(density, [name])
    other = varied(density, places, law, rng.normal(size=8), rng)
    assert type(other) is type(law)
    assert hasattr(law, "dist") or entropy_of(other) != entropy_of(law)
    for each in law, other:
        block = block_of(density, [name], each)
        assert block.entropy(rng) == pytest.approx(entropy_of(each), abs=1e-7)
        z = stats.norm.ppf(stats.qmc.Sobol(block.dimension, rng=rng).random(4096))
        mean = each.mean() if callable(each.mean) else each.mean
        assert block.from_normal(z).mean(axis=0) == pytest.approx(np.ravel(mean), 0.01, 0.01)


@pytest.mark.parametrize("wide", [False, True])
def test_a_normal_wisharts_rule_has_the_statistics_of_its_draws(density, wide):
    rng, law = np.random.default_rng(1), laws.NormalWishart([1, -2], 0.8, 4.5, S)

    def statistics(mu, precision):
        pulled = np.matvec(precision, mu)
        scalars = [np.vecdot(mu, pulled), np.linalg.slogdet(precision)[1]]
        return np.column_stack([pulled, precision.reshape(-1, 4), *scalars])

    x, weights = block_of(density, ["v", "m"], law).signed(rng, wide)
    draws = statistics(*law.joint_sample(40_000, rng).values())
    error = weights @ statistics(x[:, :2], x[:, 2:].reshape(-1, 2, 2)) - draws.mean(axis=0)
    assert np.all(abs(error) < 4.5 * stats.sem(draws))


@pytest.mark.parametrize("seed", [0, 1, *map(swept, range(2, 20))])
def test_a_rule_of_some_order_is_exact_for_just_that_many_blocks(seed):
    rng = np.random.default_rng(seed)
    means, sds = rng.normal(size=6), rng.uniform(0.5, 2, 6)
    blocks = [NormalBlock(np.array([m]), np.array([[s]])) for m, s in zip(means, sds, strict=True)]
    for scheme in rules.schemes(blocks, rng):
        if scheme.order and scheme.signed and not scheme.elementwise:
            for k in (scheme.order, scheme.order + 1):
                x, weights = scheme.pair[0]
                found = weights @ np.prod(x[:, :k] ** 2, axis=1)
                assert np.isclose(found, np.prod((means**2 + sds**2)[:k]), 1e-10) == (
                    k == scheme.order
                )
