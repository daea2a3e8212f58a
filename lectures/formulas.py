"""The lectures' posteriors, typed as they are printed, and held to each model's rule."""

from collections.abc import Callable
from dataclasses import replace

import pymc as pm

from bayescheck.lectures.statements import Evidence, Outcome
from bayescheck.models.priors import new_model
from bayescheck.validation.results.display import Block


def _beta_prior() -> None:
    pm.Binomial(
        "k", pm.Data("N", 15), pm.Beta("rho", pm.Data("alpha", 7), pm.Data("beta", 2)), observed=11
    )


def _flat_prior() -> None:
    pm.Binomial("k", pm.Data("n", 15), pm.Uniform("theta", 0, 1), observed=11)


def _uniform() -> None:
    pm.Uniform("x", 0, pm.Uniform("theta", 0, 1), observed=0.4)


def _gaussian() -> None:
    theta = pm.Normal("theta", 0, pm.Data("sigma_0", 0.5))
    pm.Normal("x", theta, pm.math.sqrt(pm.Data("nu", 0.1)), observed=[0.9, 0.3, 0.7])


# For each statement, its model and the lecture's posterior.
POSTERIORS: dict[str, tuple[Callable[[], None], str]] = {
    "beta-bernoulli": (_beta_prior, "rho ~ Beta(k + alpha, N - k + beta)"),
    "add-one": (_flat_prior, "theta ~ Beta(k + 1, n - k + 1)"),
    "uniform-posterior": (_uniform, "theta ~ PowerLaw(1, x, 1)"),
    "gaussian-posterior": (
        _gaussian,
        "theta ~ Normal(sigma_0**2 / (sigma_0**2 + nu/n) * mean(x), tau=1/sigma_0**2 + n/nu)",
    ),
}


def with_rule(outcome: Outcome, build: Callable[[], None], text: str, seed: int) -> Outcome:
    """With the lecture's posterior beside the derived rule, and the proof as further evidence."""
    from bayescheck.validation.symbolic import writing  # SymPy is slow to load
    from bayescheck.validation.symbolic.joint import LogJoint
    from bayescheck.validation.symbolic.proof import Proof
    from bayescheck.validation.symbolic.question import Question

    with new_model() as model:
        build()
    proof = Proof(Question.read(LogJoint(model), None, None), text, seed)
    blocks: list[Block] = [
        "The lecture's posterior:",
        writing.law(proof.joint, proof.factors[0]).block,
    ]
    if proof.rule:
        blocks += ["The rule derived from the PyMC model:", *proof.rule.blocks()]
    proved = proof.by_algebra and not proof.evidence.counterexample
    what = "Algebra shows the two formulas below equal, for all data and hyperparameters"
    found = Evidence(what, proved, f"tested too, in {proof.evidence.passed} cases")
    return replace(
        outcome, supporting=[*outcome.supporting, found], blocks=[*blocks, *outcome.blocks]
    )
