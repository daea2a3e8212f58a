"""Two values side by side, with enough digits to show how they differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayescheck.validation import points


def contrast(what: str, claimed: float, implied: float) -> str:
    """Such as "beta is 4, the model implies 3" or "scale is 12.578, the model implies 13.000"."""
    size, gap = max(abs(claimed), abs(implied)), abs(claimed - implied)
    values = [0.0 if abs(v) < 1e-12 * size < np.inf else float(v) for v in (claimed, implied)]
    if all(v.is_integer() for v in values) and size < 1e15:
        texts = [f"{v:.0f}" for v in values]
    elif not 0 < gap < np.inf or all(abs(float(f"{v:.4g}") - v) < 1e-7 * gap for v in values):
        texts = [f"{v:.4g}" for v in values]
    else:
        digits = int(np.clip(np.floor(np.log10(size)) - np.floor(np.log10(gap)) + 2, 5, 17))
        texts = [f"{v:#.{digits}g}".rstrip(".") for v in values]
    return "{} is {}, the model implies {}".format(what, *texts)


def worst_element(name: str, claimed: Any, implied: Any, errors: Any, prefix: str = "") -> str:
    """`contrast` at the element with the largest error."""
    claimed, implied, errors = np.broadcast_arrays(claimed, implied, errors)
    at = np.unravel_index(np.argmax(errors), errors.shape)
    return contrast(prefix + points.label(name, at), claimed[at], implied[at])


def listed(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(points.abridged(names, most))


def brief(number: float) -> str:
    return f"{float(f'{number:.2g}'):g}"
