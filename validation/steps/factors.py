"""Naming the slip in an acceptance ratio: a factor left out, inverted or counted twice."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.steps.conditional import Conditional
from bayescheck.validation.steps.jump import Jump

_SLIPS = {-1: "leaves out {}", -2: "has {} upside down", 1: "counts {} twice"}
_HASTINGS, _WHOLE, _STRETCH = "the Hastings term", "every factor", "stretch"
_SAME = 1e-6


class Miss(NamedTuple):
    """The claimed log ratio less the true one, and the log of each factor of the true one."""

    error: float
    factors: dict[str, float]


def factors(jump: Jump, target: Conditional) -> dict[str, float]:
    """The coarse ones first, so that they are preferred."""
    ratios = {name: float(term[1] - term[0]) for name, term in jump.terms.items() if name}
    moved = {*target.shapes, *(piece.free for piece in target.pieces.values())}
    own = {name: ratio for name, ratio in ratios.items() if name in moved}
    others = {name: ratio for name, ratio in ratios.items() if name not in own}
    stretch = np.diff(target.log_jacobian(*target.unconstrain(jump.values)))[0]
    return {
        _HASTINGS: sum(jump.hastings.values()),
        "the Jacobian": jump.log_jacobian,
        "the Jacobian of the Deterministic": -float(np.diff(target.embedded(jump.values)[1])[0]),
        "the prior ratio": sum(own.values()),
        "the likelihood ratio": sum(others.values()),
        **{f"the prior ratio of {name}": ratio for name, ratio in own.items()},
        **{f"the density of {name}": ratio for name, ratio in others.items()},
        **{f"the proposal ratio of {name}": r for name, r in jump.hastings.items() if name},
        _WHOLE: jump.log_ratio,
        _STRETCH: float(stretch),
    }


def named_slip(misses: Sequence[Miss]) -> str:
    """A phrase that follows "log_ratio", or none if no simple slip accounts for all the misses."""
    if len(misses) < 2:
        return ""
    errors = np.array([miss.error for miss in misses])
    names = dict.fromkeys(name for miss in misses for name in miss.factors)
    logs = {name: np.array([miss.factors.get(name, 0) for miss in misses]) for name in names}
    stretch = logs.pop(_STRETCH)
    for phrase, expected in _candidates(logs):
        if np.allclose(errors, expected, _SAME, _SAME):
            if _HASTINGS in phrase and np.allclose(logs[_HASTINGS], stretch, _SAME, _SAME):
                return f"{phrase} (the Jacobian, for a walk on the log or logit scale)"
            return phrase
    if np.allclose(np.minimum(errors + logs[_WHOLE], 1), np.exp(np.minimum(logs[_WHOLE], 0))):
        return "is the ratio itself, and not its log"
    if np.allclose(abs(errors), abs(errors[0]), _SAME, 0):
        return f"is off by the constant factor {np.exp(abs(errors[0])):.8g}"
    return ""


def _candidates(logs: dict[str, Floats]) -> Iterator[tuple[str, Floats]]:
    logs = {name: log for name, log in logs.items() if abs(log).max() > _SAME}
    for name, log in logs.items():
        yield from ((slip.format(name), times * log) for times, slip in _SLIPS.items())
    for one, other in combinations(logs, 2):
        yield f"leaves out {one} and {other}", -logs[one] - logs[other]
