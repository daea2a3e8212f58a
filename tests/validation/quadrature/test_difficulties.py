"""Each difficulty is met within the target, and within the error that is claimed."""

import numpy as np
import pytest
from hard_models import HARD, SLOW, misses
from random_integrals import KINDS, random_model

import bayescheck as bc
from bayescheck.validation.model.density import Density
from bayescheck.validation.quadrature.integrate import TARGETS


@pytest.mark.parametrize("name", [name for name in HARD if name not in SLOW])
def test_difficulty(name):
    model, known = HARD[name]()
    posterior, target = bc.integrate(model), TARGETS.get(Density(model).dimension, 1e-12)
    assert posterior.error < (known.within or target)
    assert max(misses(posterior, known).values()) <= min(posterior.error, target)
    if known.mode == "tie":
        with pytest.raises(bc.NoUniqueMode):
            posterior.mode()
    elif known.mode:
        for variable, value in posterior.joint_mode().items():
            assert value == pytest.approx(np.array(known.mode[variable]), abs=10 * target)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_the_error_estimate_holds_on_random_models(kind):
    dimensions, count = KINDS[kind]
    for seed in range(count):
        model, known = random_model(kind, seed)
        posterior = bc.integrate(model)
        worst = max(misses(posterior, known).values())
        assert worst <= min(posterior.error, TARGETS[dimensions]), f"seed {seed}"


def test_there_are_two_hundred_random_models():
    assert sum(count for _, count in KINDS.values()) >= 200
