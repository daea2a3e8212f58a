import gallery
import pytest
from sweeps import sample

import bayescheck as bc

# Naive formulas overflow in the far tails, and NumPy says so.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
# Right on paper, but NaN in floating point on too much of the mass to vouch for.
MAY_BE_INCONCLUSIVE = {("bioassay_flat", "agrees")}
# One of each kind of model. The bioassay overflows as it is printed.
DEFAULT = [
    "seven_scalars",
    "bioassay_flat",
    "eight_schools_non_centred",
    "labelled_mixture",
]


@pytest.mark.parametrize(
    ("slip", "verdict"), [(False, "agrees"), (True, "disagrees")], ids=["right", "slip"]
)
@pytest.mark.parametrize("name", sample(gallery.GALLERY, DEFAULT))
def test_the_verdict_on_a_real_model(name, slip, verdict):
    if not gallery.has_data(name):
        pytest.skip("../shared is absent")
    model, claims = gallery.build(name, slip)
    report = bc.check(model, **claims, witnesses=["density"])
    allowed = [verdict, "inconclusive"] if (name, verdict) in MAY_BE_INCONCLUSIVE else [verdict]
    assert report.verdict in allowed, report.reason
