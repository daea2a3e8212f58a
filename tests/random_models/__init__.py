"""Seeded random models of up to several hundred dimensions, with a right claim and a slip each."""

from bayescheck.inputs.seeds import stream
from random_models.composed import compose, pick
from random_models.solved import STORIES, solve

# Neighbouring indices differ only in their numbers, so that they can share compiled code.
PER_STRUCTURE = 10


def build(index, slip=False, seed=0):
    """A label, a model, and arguments for `check`. A quarter of the structures are solved ones."""
    structure = index // PER_STRUCTURE
    plan, rng = stream(seed, "structure", structure), stream(seed, "random model", index)
    n = pick(rng, [3, 5, 10, 30, 100, 300, 1000])
    if structure % 4 == 3:
        what, model, claims = solve(STORIES[structure // 4 % len(STORIES)], plan, rng, n, slip)
    else:
        what, model, claims = compose(plan, rng, n, slip)
    return f"n = {n}, {what}", model, claims
