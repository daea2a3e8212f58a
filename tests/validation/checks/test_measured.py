"""The quick part of benchmarks/bench_checker.py: the exact witnesses, and no sampling."""

import planted
import pytest
from sweeps import sample, swept

import bayescheck as bc
from bayescheck.validation.catalogue import CASES

SLIPS = list(planted.slips())
# Each further kind of model costs a compilation; the benchmark takes them all.
FURTHER = {"dirichlet-categorical", "von-mises", "regression-known-noise", "robust-drug-trial"}
QUICK = [s for s in SLIPS if s.size in (1, 1e-6) and (CASES[s.case].default or s.case in FURTHER)]
FIRST_OF_EACH_KIND = {slip.kind: slip for slip in reversed(QUICK)}


def exact_witnesses(claims):
    return ["density", *["map"] * ("mode" in claims)]


@pytest.mark.parametrize(
    "slip", [s if s is FIRST_OF_EACH_KIND[s.kind] else swept(s) for s in QUICK], ids=str
)
def test_the_subtlest_and_the_structural_slips_are_caught(slip):
    report = slip.check(witnesses=exact_witnesses(slip.claims))
    assert report.verdict == "disagrees"
    if slip.kind == "parameter" and slip.what.isidentifier():
        (named,) = (m for m in report.diagnosis.messages if ", the model implies" in m)
        assert named.startswith(slip.what)


@pytest.mark.parametrize(
    "index", sample(range(4 * len(planted.STORIES)), range(len(planted.STORIES)))
)
@pytest.mark.one_in(3)
def test_right_claims_agree(index):
    label, model, claims = planted.right_claim(index)
    report = bc.check(model, **claims, witnesses=exact_witnesses(claims), seed=index)
    assert report, f"{label}\n{report}"
