"""A derivation with a slip in it: the posterior of a Poisson rate, from counts in three weeks.

Run `bayescheck check examples/wrong_derivation.py` to have the slip named.
"""

import numpy as np
import pymc as pm
from scipy import stats

counts = np.array([2, 3, 4])

with pm.Model() as model:
    pm.Poisson("counts", pm.Gamma("lam", alpha=3, beta=4), observed=counts)

claim = stats.gamma(3 + counts.sum(), scale=1 / (1 / 4 + len(counts)))
