"""Each difficulty is met within the target, and within the error that is claimed."""

import numpy as np
import pymc as pm
import pytest
from hard_models import HARD, misses
from random_integrals import KINDS, random_model
from sweeps import sample, swept

import bayescheck as bc
from bayescheck.validation.model.density import Density
from bayescheck.validation.quadrature.integrate import TARGETS

# A pole, a tail, a second mode, a kink, a wall and a funnel, in one to three dimensions.
DEFAULT = [
    "mass_below_the_smallest_double",
    "pole_inside_the_support",
    "no_mean",
    "light_spike_on_a_slab",
    "modes_far_apart",
    "steps",
    "on_a_circle",
    "funnel_with_a_neck",
    "slanted_kink",
    "sparse_simplex",
    "slanted_wall_in_space",
    "label_and_location",
    "only_discrete",
]


@pytest.mark.parametrize("name", sample(HARD, DEFAULT))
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


def random_cases():
    """The first seed of each kind on a line runs by default."""
    for kind, (dimensions, count) in KINDS.items():
        for seed in range(count):
            case = pytest.param if (dimensions, seed) == (1, 0) else swept
            yield case(kind, seed, dimensions, id=f"{kind.__name__}-{seed}")


@pytest.mark.parametrize(("kind", "seed", "dimensions"), list(random_cases()))
def test_the_error_estimate_holds_on_random_models(kind, seed, dimensions):
    model, known = random_model(kind, seed)
    posterior = bc.integrate(model)
    assert max(misses(posterior, known).values()) <= min(posterior.error, TARGETS[dimensions])


def banana_from_its_tail():
    """Here the order that loses a branch comes first."""
    with pm.Model() as model:
        b, a = pm.Flat("b"), pm.Normal("a")
        pm.Potential("ridge", pm.logp(pm.Normal.dist(a**2, 0.1), b))
    return model, HARD["banana"]()[1]


CURVED = ["banana", "mirrored_branches", "uneven_branches", "ring_off_centre", "banana_in_space"]
RIDGES = {name: HARD[name] for name in CURVED} | {"banana_from_its_tail": banana_from_its_tail}


@pytest.mark.parametrize("seed", sample(range(4), [1]))
@pytest.mark.parametrize("name", sample(RIDGES, ["banana", "banana_from_its_tail"]))
def test_no_branch_of_a_curved_ridge_is_lost(name, seed):
    model, known = RIDGES[name]()
    posterior, target = bc.integrate(model, seed=seed), TARGETS[Density(model).dimension]
    assert max(misses(posterior, known).values()) <= posterior.error < target
