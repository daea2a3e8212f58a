"""A statement of a lecture, the evidence about it, and the verdict that follows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayescheck.validation.results.display import Block, cell

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNCONFIRMED = "unconfirmed"


@dataclass(frozen=True)
class Evidence:
    """One computed test: what it should show, whether it did, and its numbers."""

    what: str
    passed: bool | np.bool | NDArray[np.bool]
    numbers: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "passed", bool(self.passed))  # NumPy's own is not JSON


def close(
    what: str, computed: ArrayLike, expected: ArrayLike, tolerance: float = 1e-10
) -> Evidence:
    """Two routes give the same values, to `tolerance` (relative, for values above 1)."""
    gap = np.max(np.abs(np.subtract(computed, expected)) / np.maximum(np.abs(expected), 1))
    shown = cell(np.asarray(computed, dtype=float))
    match = f"off by {gap:.1g}" if gap else "an exact match"
    return Evidence(what, gap <= tolerance, f"{shown} ({match})")


def differs(what: str, one: Any, other: Any) -> Evidence:
    """Two numbers are apart by more than 1%, which no rounding explains."""
    apart = abs(one - other) > 0.01 * max(abs(one), abs(other))
    return Evidence(what, bool(apart), f"{one:.4g} against {other:.4g}")


def vanishes(what: str, sizes: ArrayLike, values: ArrayLike) -> Evidence:
    """Over `sizes`, the values fall at every step, and a hundredfold in all."""
    magnitudes = np.abs(values)
    falls = np.all(np.diff(magnitudes) < 0) and magnitudes[-1] < magnitudes[0] / 100
    return Evidence(what, bool(falls), f"{cell(values, 3)} at n = {cell(sizes)}")


@dataclass(frozen=True)
class Outcome:
    """`supporting` tests the statement. `against` holds counterexamples to it."""

    supporting: Sequence[Evidence] = ()
    against: Sequence[Evidence] = ()
    blocks: Sequence[Block] = ()
    figures: Sequence[tuple[str, "Figure"]] = ()

    def verdict(self, kind: str = "holds") -> str:
        evidence = [*self.supporting, *self.against]
        if not evidence or not all(item.passed for item in evidence):
            return UNCONFIRMED
        if self.against:
            return "conditional" if self.supporting else "wrong"
        return kind


@dataclass(frozen=True)
class Statement:
    """What a lecture says, in our words, and how to test it from a seed.

    `kind` is the verdict if the evidence supports it and there is no counterexample. The errata in
    `refuted_by` count as counterexamples once confirmed; those in `see` are only related.
    """

    id: str
    compute: Callable[[int], Outcome]
    where: str
    says: str
    uses: Sequence[Any] = ()
    kind: str = "holds"
    title: str = ""
    refuted_by: Sequence[str] = ()
    see: Sequence[str] = ()


def statement(id: str, **fields: Any) -> Callable[[Callable[[int], Outcome]], Statement]:
    """Make a `Statement` of the function that computes its outcome."""
    return lambda compute: Statement(id, compute, **fields)


erratum = partial(statement, kind="confirmed")


def statements_of(*modules: ModuleType) -> list[Statement]:
    """The statements that these modules define, in the order written."""
    return [item for m in modules for item in vars(m).values() if isinstance(item, Statement)]
