import pytest
import random_models
from sweeps import sample

import bayescheck as bc

# Naive formulas overflow in the far tails, and NumPy says so.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
# Small enough to be quick. Between them they have each link, groups and discrete variables.
STRUCTURES = [0, 1, 3, 4, 6, 15, 44, 58]


@pytest.mark.parametrize(
    ("slip", "verdict"), [(False, "agrees"), (True, "disagrees")], ids=["right", "slip"]
)
@pytest.mark.parametrize("structure", sample(STRUCTURES, [0, 3]))
@pytest.mark.one_in(2)
def test_the_verdict_on_the_first_joint_claim_of_a_structure(structure, slip, verdict):
    first = structure * random_models.PER_STRUCTURE
    cases = (random_models.build(first + i, slip) for i in range(random_models.PER_STRUCTURE))
    label, model, claims = next(case for case in cases if "claim" in case[2])
    report = bc.check(model, **claims, witnesses=["density"])
    assert report.verdict == verdict, f"{label}: {report.reason}"


@pytest.mark.sweep
def test_a_survival_term_on_its_last_digit_is_not_convicted():
    """It has log(1 - cdf), which is flat where one digit is left."""
    label, model, claims = random_models.build(244)
    assert bc.check(model, **claims, witnesses=["density"], seed=244), label
