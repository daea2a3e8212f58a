"""The one way to seed: every call takes `seed=0`, and each use of it draws its own stream."""

from zlib import crc32

import numpy as np

from bayescheck.inputs.arrays import whole_number


def stream(seed: int, *purpose: str | int) -> np.random.Generator:
    """The generator for one purpose, such as `stream(seed, "simulation", 17)`.

    It does not depend on which other streams are used, in what order or in which process.
    """
    key = [crc32(part.encode()) if isinstance(part, str) else part for part in purpose]
    return np.random.default_rng(np.random.SeedSequence(whole_number(seed, "seed"), spawn_key=key))
