"""The finite discrete distribution, against SciPy's."""

import numpy as np
import pytest
from scipy import stats

from bayescheck.analytic.distributions import Categorical
from bayescheck.inputs.errors import NoUniqueMode

VALUES = np.array([-4.0, -1, 0, 3, 8])
MASSES = np.array([[0, 0.1, 0.6, 0.3, 0], [0.45, 0, 0.05, 0.2, 0.3]])
LOG_MASSES = np.log(MASSES, where=MASSES > 0, out=np.full(MASSES.shape, -np.inf))


@pytest.mark.parametrize("row", [0, 1])
def test_one_row_and_a_batch_match_scipy(row):
    known = stats.rv_discrete(values=(VALUES, MASSES[row]))
    one, batch = Categorical(LOG_MASSES[row], VALUES), Categorical(LOG_MASSES, VALUES)
    x, q = np.array([-9, -4, -1, 0.5, 3, 8, 9]), np.array([0.01, 0.4, 0.48, 0.69, 0.99])
    for method, at, expected in [
        ("cdf", x, known.cdf(x)),
        ("logpdf", x, known.logpmf(x)),
        ("ppf", q, known.ppf(q)),
        ("ppf", np.array([0, 1]), VALUES[MASSES[row] > 0][[0, -1]]),
    ]:
        assert getattr(one, method)(at) == pytest.approx(expected)
        assert getattr(batch, method)(at[:, None])[:, row] == pytest.approx(expected)
    assert [one.mean(), batch.sd()[row]] == pytest.approx([known.mean(), known.std()])
    assert one.mode() == batch.mode()[row] == [0, -4][row]


def test_masses_within_the_slack_are_tied():
    with pytest.raises(NoUniqueMode, match="-4 and 8 are tied"):
        Categorical(LOG_MASSES[1], VALUES, slack=0.5).mode()
