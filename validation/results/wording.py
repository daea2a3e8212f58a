"""Two values side by side, with enough digits to show how they differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayescheck.validation import points


def apart(one: Any, other: Any) -> list[str]:
    """Two numbers with enough digits to show how they differ."""
    values, size, gap = (float(one), float(other)), max(abs(one), abs(other)), abs(one - other)
    if all(v.is_integer() for v in values) and size < 1e15:
        return [f"{v:.0f}" for v in values]
    if not 0 < gap < np.inf or all(abs(float(f"{v:.4g}") - v) < 1e-7 * gap for v in values):
        return [f"{v:.4g}" for v in values]
    digits = int(np.clip(np.floor(np.log10(size)) - np.floor(np.log10(gap)) + 2, 5, 17))
    return [f"{v:#.{digits}g}".rstrip(".") for v in values]


def contrast(what: str, claimed: float, implied: float) -> str:
    """Such as "beta is 4, the model implies 3" or "scale is 12.578, the model implies 13.000"."""
    if np.isnan(implied):
        return f"{what} is {claimed:.6g}, but under the model it does not exist"
    rounding = 1e-12 * max(abs(claimed), abs(implied))
    said, true = apart(*(0 if abs(v) < rounding < np.inf else v for v in (claimed, implied)))
    return f"{what} is {said}, the model implies {true}"


def worst_element(name: str, claimed: Any, implied: Any, errors: Any, prefix: str = "") -> str:
    """`contrast` at the element with the largest error."""
    claimed, implied, errors = np.broadcast_arrays(claimed, implied, errors)
    at = np.unravel_index(np.argmax(errors), errors.shape)
    return contrast(prefix + points.label(name, at), claimed[at], implied[at])


def listed(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(points.abridged(names, most))


def rank(ndim: int) -> str:
    return (
        ("one number", "a vector", "a matrix")[ndim] if ndim < 3 else f"an array with {ndim} axes"
    )


def brief(number: float) -> str:
    return f"{float(f'{number:.2g}'):g}"
