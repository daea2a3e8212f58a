"""An update is right if its log density less E log p, under the other factors, is constant.

All the blocks of the answer move at once. Where that shows an error they are halved, down to the
one block at fault, and there each error is weighted by the mass that it moves.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.results.verdict import Finding, Verdict
from bayescheck.validation.tolerances import FLOOR, REACH, SAFETY
from bayescheck.validation.variational import slips
from bayescheck.validation.variational.blocks import Probes, Rng
from bayescheck.validation.variational.expectation import Estimate, Expectation, Joint
from bayescheck.validation.variational.factors import Columns, Factor
from bayescheck.validation.variational.judging import Outcome, judge, unknown

_UNDERFLOW = -600  # a smaller log mass has lost its digits, or is -inf
_LEAST_ROWS = 24
_UNIT = "log units"


def check_update(
    subject: str, joint: Joint, answer: Factor, others: Sequence[Factor], tolerance: float, rng: Rng
) -> Outcome:
    typical, terms = joint.typical([answer, *others]), joint.involving(answer.names)
    expectation = Expectation(joint, terms, others, typical, rng, _LEAST_ROWS)
    outcome = _Comparison(subject, expectation, answer, tolerance, rng).outcome()
    return replace(outcome, method=expectation.method)


@dataclass(frozen=True)
class _Comparison:
    subject: str
    expectation: Expectation
    answer: Factor
    tolerance: float
    rng: Rng

    @cached_property
    def probes(self) -> list[Probes]:
        return [block.probes(self.rng) for block in self.answer.blocks]

    @cached_property
    def centre(self) -> Floats:
        x = self.expectation.typical[0].copy()
        x[self.answer.columns] = np.concatenate([probes.x[0] for probes in self.probes])
        return x

    @cached_property
    def choices(self) -> list[Columns]:
        """For each block, the probe that it is at in each row; in the first, its centre."""
        usable = [np.flatnonzero(p.logq - p.logq[0] > _UNDERFLOW) for p in self.probes]
        count = max(map(len, usable))
        count = max(count, _LEAST_ROWS // 2) if len(usable) > 1 else count
        return [np.append(0, self.rng.permutation(np.resize(rows, count))) for rows in usable]

    def rows(self, choices: dict[int, Columns]) -> tuple[Floats, Floats]:
        """Flat points with some blocks moved, and how the claimed log density changes."""
        x = np.tile(self.centre, (len(next(iter(choices.values()))), 1))
        rise = np.zeros(len(x))
        for b, rows in choices.items():
            x[:, self.answer.pieces[b].columns] = self.probes[b].x[rows]
            rise += self.probes[b].logq[rows] - self.probes[b].logq[0]
        return x, rise

    def together(self, group: range) -> tuple[Estimate, Floats]:
        x, rise = self.rows({b: self.choices[b] for b in group})
        return self.expectation(x, relative=True), rise

    def outcome(self) -> Outcome:
        if not all(np.isfinite(probes.logq[0]) for probes in self.probes):
            return Outcome(unknown(self.subject, "its answer is too extreme for floating point"))
        every = range(len(self.probes))
        estimate, rise = self.together(every)
        if estimate.total[0] == -np.inf:
            message = f"{self.subject} puts its mass on values that the model rules out"
            return Outcome(Finding(self.subject, Verdict.DISAGREES, message, np.inf, unit=_UNIT))
        found = [self.within(every, estimate, rise)]
        if found[0].finding.verdict is not Verdict.DISAGREES and not found[0].finding.veto:
            found.append(self.where_it_has_no_mass())
        return _worst(found)

    def within(self, group: range, estimate: Estimate, rise: Floats) -> Outcome:
        error, rounding = abs(estimate.total - rise), self.rounding(estimate, rise)
        finding = judge(self.subject, error, estimate.error, rounding, self.tolerance, _UNIT)
        if finding.verdict is not Verdict.DISAGREES and np.isfinite(error + estimate.error).all():
            return Outcome(finding)
        if len(group) == 1:
            return self.alone(group[0])
        halves = group[: len(group) // 2], group[len(group) // 2 :]
        (left, _), (right, _) = parts = [self.together(half) for half in halves]
        slack = sum(e.error + e.rounding for e in (estimate, left, right)) + rounding
        interaction = abs(estimate.total - left.total - right.total)
        if np.any((interaction > slack + self.tolerance) & np.isfinite(interaction)):
            name = self.answer.names[0]
            why = (
                f"{self.subject} makes the elements of {self.answer} independent, but in "
                f"exp E[log p] they are not: return their joint law or, if each has a factor of "
                f"its own, give the update of '{name}[i]'"
            )
            return Outcome(unknown(self.subject, why, veto=True))
        found = []
        for half, part in zip(halves, parts, strict=True):
            found.append(self.within(half, *part))
            if found[-1].finding.verdict is Verdict.DISAGREES:
                break
        return _worst(found)

    def alone(self, b: int) -> Outcome:
        piece, probes = self.answer.pieces[b], self.probes[b]
        x, rise = self.rows({b: np.arange(len(probes.x))})
        estimate = self.expectation(x, relative=True)
        excess = rise - estimate.total

        def fault(row: int) -> str:
            place = points.describe(points.take(points.unflatten(probes.x, piece.shapes), row))
            if np.isinf(excess[row]):
                sides = ["it", "the model"][:: int(np.sign(excess[row]))]
                difference = f"{sides[0]} allows {place}, which {sides[1]} rules out"
                return f"{self.subject} has the wrong support: {difference}"
            return (
                f"{self.subject} is not exp E[log p]: at {place} its log density is "
                f"{abs(excess[row]):.3g} too {'high' if excess[row] > 0 else 'low'}"
            )

        def explain() -> list[str]:
            used = np.isfinite(excess) & (rise + probes.log_volume > np.log(FLOOR))
            used[0] = True
            contrast = np.eye(used.sum()) - np.eye(used.sum())[0]
            causes = slips.in_update(self.expectation, x[used], contrast, rise[used])
            return slips.with_parameters(self.subject, self.expectation, piece, x, causes)

        finding = self.weighted(estimate, rise, probes.log_volume, fault)
        return Outcome(finding, explain=explain)

    def where_it_has_no_mass(self) -> Outcome:
        """The values that no row has tried, since they would swamp all the others."""
        empty = [
            (b, row)
            for b, probes in enumerate(self.probes)
            for row in np.flatnonzero(~(probes.logq - probes.logq[0] > _UNDERFLOW))
        ]
        if not empty:
            return Outcome(Finding(self.subject, Verdict.AGREES, "it holds", 0, unit=_UNIT))
        x = np.vstack([self.centre, *(self.rows({b: np.array([row])})[0] for b, row in empty)])
        masses = np.exp(self.expectation(x, relative=True).total[1:])
        return self.alone(empty[np.argmax(np.nan_to_num(masses))][0])

    def weighted(
        self, estimate: Estimate, rise: Floats, log_volume: Floats, fault: Callable[[int], str]
    ) -> Finding[str]:
        mass = np.exp(np.fmax(rise, estimate.total) + log_volume).clip(max=1)
        matters = mass > FLOOR / 10
        gap = abs(estimate.total - rise)
        gap = np.where(mass < 0.99, np.minimum(gap, 1 + 2 * estimate.error), gap)
        error, blur, rounding = (
            np.where(matters, mass * x, 0)
            for x in (gap, estimate.error, self.rounding(estimate, rise) - REACH * FLOOR)
        )
        return judge(
            self.subject, error, blur, rounding + REACH * FLOOR, self.tolerance, _UNIT, fault
        )

    def rounding(self, estimate: Estimate, rise: Floats) -> Floats:
        own = SAFETY * np.spacing(abs(np.where(np.isfinite(rise), rise, 0)))
        return REACH * FLOOR + estimate.rounding + own


def _worst(outcomes: Sequence[Outcome]) -> Outcome:
    order = [Verdict.AGREES, Verdict.INCONCLUSIVE, Verdict.DISAGREES]
    return max(
        outcomes, key=lambda o: (order.index(o.finding.verdict), o.finding.veto, o.finding.measured)
    )
