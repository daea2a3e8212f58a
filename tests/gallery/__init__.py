"""Real models as their authors write them, each with a right claim and a planted slip.

A row is a function of `(rng, slip)` that gives the model and the claim. Claims are in NumPy and
SciPy, in the form that a book prints: their overflow and cancellation are part of the test.
"""

import warnings

from pymc.exceptions import ImputationWarning

from bayescheck.inputs.seeds import stream
from gallery import glms, hierarchies, latent_classes, posteriordb, processes, regressions, survival

KINDS = (regressions, glms, hierarchies, latent_classes, survival, processes, posteriordb)
GALLERY = {row.__name__: row for kind in KINDS for row in kind.ROWS}


def has_data(name):
    return GALLERY[name] not in posteriordb.ROWS or posteriordb.FOLDER.is_dir()


def build(name, slip=False, seed=0):
    """A row's model, and arguments for `check`."""
    with warnings.catch_warnings(action="ignore", category=ImputationWarning):
        model, claim = GALLERY[name](stream(seed, "gallery", name), slip)
    return model, {"claim": claim}
