"""The features whose means a right step keeps: each score, its square, and products of scores.

Every feature lies from −1 to 1, so half its change over the steps does too. A variable with several
elements also has their mean feature, which shows an error that they share much sooner.
"""

from dataclasses import dataclass

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.invariance.scores import Column, Kind


@dataclass(frozen=True)
class Fault:
    kind: Kind
    name: str
    message: str
    of_spread: bool = False


class Features:
    """In order: the location of each of `singles`, their spread, and then the pairs."""

    def __init__(self, columns: list[Column], paired: np.ndarray) -> None:
        self._columns, self._paired = columns, paired
        self.groups: dict[tuple[Kind, str], list[int]] = {}
        for place, column in enumerate(columns):
            self.groups.setdefault((column.kind, column.name), []).append(place)
        self._pooled = {key: places for key, places in self.groups.items() if len(places) > 1}
        self.singles = columns + [Column(kind, name, name) for kind, name in self._pooled]
        self._pairs = np.triu_indices(len(paired), 1)

    @property
    def shares(self) -> Floats:
        """Of the false alarms: a third for whole variables, for elements, and for pairs."""
        is_whole = [c.label == c.name or c.kind is Kind.DENSITY for c in self.singles]
        family = np.concatenate([is_whole, is_whole, np.full(len(self._pairs[0]), 2)]).astype(int)
        sizes = np.bincount(family)
        return 1 / sizes[family] / np.count_nonzero(sizes)

    def changes(self, before: Floats, after: Floats) -> tuple[Floats, Floats]:
        """Over the rows, the sum of each feature's half change, and of its square."""
        location, spread = (after - before) / 2, after**2 - before**2
        single = np.hstack([self._with_means(location), self._with_means(spread)])
        a, b = after[:, self._paired], before[:, self._paired]
        sums = (a.T @ a - b.T @ b) / 2
        squares = ((a * a).T @ (a * a) - 2 * (a * b).T @ (a * b) + (b * b).T @ (b * b)) / 4
        return (
            np.concatenate([single.sum(axis=0), sums[self._pairs]]),
            np.concatenate([(single**2).sum(axis=0), squares[self._pairs].clip(min=0)]),
        )

    def fault(self, feature: int, rose: bool) -> Fault:
        """What it means that the mean of this feature rose, or fell."""
        count = len(self.singles)
        if feature >= 2 * count:
            one, other = (self._columns[self._paired[i[feature - 2 * count]]] for i in self._pairs)
            return _dependence(one, other)
        column = self.singles[feature % count]
        if column.kind is Kind.SUPPORT:
            where = f"{column.name} leaves its support" if column.name else "a state has no density"
            return Fault(column.kind, column.name, where)
        words = ("low", "high") if feature < count else ("concentrated", "spread out")
        has_others = sum(kind is Kind.VALUE for kind, _ in self.groups) > 1
        given = ", given the other variables" if column.kind is Kind.OFFSET and has_others else ""
        message = f"{column.label} comes out too {words[rose]}{given}"
        return Fault(column.kind, column.name, message, of_spread=feature >= count)

    def _with_means(self, changes: Floats) -> Floats:
        means = (changes[:, places].mean(axis=1) for places in self._pooled.values())
        return np.column_stack([changes, *means])


def _dependence(one: Column, other: Column) -> Fault:
    if one.label == other.label:
        message = f"the error in {one.label} depends on its size, as with the wrong shrinkage"
    else:
        message = f"{one.label} and {other.label} come out with the wrong dependence"
    kind = Kind.DENSITY if Kind.DENSITY in (one.kind, other.kind) else Kind.DEPENDENCE
    return Fault(kind, one.name, message)
