import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayescheck.fitting.likelihoods import likelihood_named
from bayescheck.fitting.syntax import PYMC_PRIORS, parse
from bayescheck.inputs.errors import InputError
from bayescheck.validation.model.density import Density

DATA = {
    "bernoulli": [1, 0, 1],
    "exponential": [0.5, 2.5],
    "poisson": [3, 0],
    "uniform": [0.3, 0.7],
    "normal": [1.5, -2.0, 0.25, 4.0],
}


@pytest.mark.parametrize(
    "text",
    ["Beta(7, 2)", " beta(7.0,beta=4/2) ", "pm.Beta.dist(alpha=7, beta=2)", "p ~ Beta(7, 2)"],
)
def test_spellings(text):
    assert likelihood_named("bernoulli").prior(text).text == "Beta(alpha=7, beta=2)"


@pytest.mark.sweep
def test_nested_priors_have_pymcs_density():
    text = "Mixture([1/4, 3/4], [Truncated(StudentT(3, -1, sigma=2), lower=0), Gamma(2, 5)])"
    ours = likelihood_named("poisson").prior(text).arguments["prior"]
    tail = pm.Truncated.dist(pm.StudentT.dist(3.0, -1.0, sigma=2.0), lower=0.0)
    theirs = pm.Mixture.dist([0.25, 0.75], [tail, pm.Gamma.dist(2.0, 5.0)])
    heights = [pm.logp(prior, 0.7).eval(mode="FAST_COMPILE") for prior in (ours, theirs)]
    assert heights[0] == pytest.approx(heights[1], rel=1e-6)


@pytest.mark.parametrize(
    ("name", "noise", "text"),
    [
        *((name, None, "Jeffreys") for name in DATA),
        ("bernoulli", None, "Beta(mu=0.7, sigma=0.1)"),
        ("bernoulli", None, "Uniform(0, 1)"),
        ("bernoulli", None, "Haldane"),
        ("bernoulli", None, "Mixture([0.9, 0.1], [Beta(100, 16), Uniform()])"),
        ("exponential", None, "Gamma(2.5, 0.7)"),
        ("exponential", None, "Exponential(3)"),
        ("poisson", None, "Gamma(mu=3, sigma=2)"),
        ("poisson", None, "Flat"),
        ("uniform", None, "Pareto(3, 0.5)"),
        ("uniform", None, "Uniform(0.2, 4)"),
        ("uniform", None, "HalfFlat"),
        ("normal", 2.0, "Jeffreys"),
        ("normal", 2.0, "Normal(1, tau=0.3)"),
        ("normal", None, "NormalInverseGamma(1, 2, 3, 4)"),
        ("normal", None, "mu=Flat, variance=InverseGamma(3, 2)"),
        ("normal", None, "mu=Jeffreys; variance=Flat"),
    ],
)
@pytest.mark.one_in(3)
def test_a_conjugate_prior_gets_the_closed_form_of_its_own_model(name, noise, text):
    likelihood = likelihood_named(name, noise)
    prior = likelihood.prior(text)
    posterior = prior.family.update(DATA[name])
    point = posterior.joint_sample(8, np.random.default_rng(0))
    joint = Density(likelihood.build(DATA[name], **prior.arguments)).logp(point)
    assert np.ptp(joint - posterior.joint_logpdf(point)) < 1e-9


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bernoulli", "Uniform(0.2, 1)"),
        ("bernoulli", "Gamma(2, 3)"),
        ("bernoulli", "Truncated(Beta(2, 3), upper=0.5)"),
        ("bernoulli", "Mixture([0.5, 0.5], [Beta(2, 3), LogitNormal(0, 1)])"),
        ("poisson", "Beta(2, 3)"),
        ("uniform", "Uniform(-1, 3)"),
        ("normal", "mu=Normal(0, 1), variance=InverseGamma(3, 2)"),
        ("normal", "mu=Flat, sd=InverseGamma(3, 2)"),
    ],
)
def test_a_nearly_conjugate_prior_gets_no_closed_form(name, text):
    assert likelihood_named(name).prior(text).family is None


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("bernoulli", "Betta(7, 2)", "did you mean Beta"),
        ("bernoulli", "Beta(7, 2", "write it like"),
        ("bernoulli", "Beta(7, 2)) + (1", "write it like"),
        ("bernoulli", "", "write it like"),
        ("bernoulli", "Beta(7/0, 2)", "write it like"),
        ("bernoulli", "Beta(9**9**9, 2)", "not a finite number"),
        ("bernoulli", "Beta(1e999, 2)", "not a finite number"),
        ("bernoulli", "Beta(Gamma(1, 1), 2)", "not a finite number"),
        ("bernoulli", "Beta(7, 2, shape=3)", "unexpected keyword argument 'shape'"),
        ("bernoulli", "Beta([7, 8], 2)", "one number"),
        ("bernoulli", "Beta(7)", "invalid"),
        ("bernoulli", "lam=Beta(7, 2)", "must be on p"),
        ("poisson", "Gamma(2, -3)", r"Gamma\(alpha=2, beta=-3\) is invalid: it needs .*beta > 0"),
        ("poisson", "Categorical(1)", "invalid"),
        ("poisson", "HalfCauchy(0, 5)", r"too many positional .* HalfCauchy\(beta\)"),
        ("poisson", "Mixture([0.5, 0.6], [Gamma(1, 1), Gamma(2, 2)])", r"sum\(weights\)"),
        ("poisson", "Mixture([0.5, 0.5], [Gamma(1, 1), HalfFlat()])", "'HalfFlat' is not"),
        ("normal", "Normal(0, 1)", "--noise-sigma"),
        ("normal", "mu=Flat, sigma=HalfCauchy(1)", "one of variance, sd, precision"),
        ("normal", "mu=Flat, sd=Flat, variance=Flat", "one of variance, sd, precision"),
        ("normal", "mu=Flat, mu=Flat, sd=Flat", "once"),
        ("normal", "NormalInverseGamma(0, -1, 3, 2)", "kappa is -1"),
    ],
)
def test_a_faulty_prior_is_refused(name, text, message):
    with pytest.raises(InputError, match=message):
        likelihood_named(name).prior(text)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("bernoulli", "LogNormal(0, 1)", ["p"]),
        ("bernoulli", "LogitNormal(0, 1)", []),
        ("uniform", "DiscreteUniform(0, 4)", []),
        ("uniform", "Uniform(-0.1, 4)", ["theta"]),
        ("bernoulli", "TruncatedNormal(0, 1, lower=0, upper=1)", []),
        ("normal", "mu=Normal(0, 1), sd=Cauchy(0, 1)", ["sd"]),
        ("poisson", "Interpolated([0, 1, 5], [0, 1, 0])", []),
    ],
)
def test_a_prior_that_allows_impossible_values_is_noticed(name, text, expected):
    likelihood = likelihood_named(name)
    prior = likelihood.prior(text)
    model = likelihood.build(DATA[name], **prior.arguments)
    assert prior.overhangs([variable.name for variable in model.free_RVs]) == expected


def test_a_prior_is_never_evaluated(tmp_path):
    call = f"open({str(tmp_path / 'made')!r}, 'w')"
    for text in [call, f"Beta({call}, 2)", f"Truncated({call})", f"Beta(**{call})"]:
        with pytest.raises(InputError):
            parse(text, PYMC_PRIORS)
    assert not list(tmp_path.iterdir())


@given(st.lists(st.sampled_from(["Beta", "Mixture", *"()[],=-/*1 p\0"]) | st.text(max_size=2)))
def test_any_text_is_parsed_or_refused(pieces):
    try:
        terms = parse("".join(pieces), PYMC_PRIORS)
    except InputError:
        return
    assert all(parse(str(term), PYMC_PRIORS) == {None: term} for term in terms.values())
