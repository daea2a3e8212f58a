"""An update is right if its log density less E log p, under the other factors, is constant.

All the blocks of the answer move at once. If that shows an error each moves alone, and its errors
are weighted by the mass that they move.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from bayescheck.inputs.arrays import Floats
from bayescheck.validation import points
from bayescheck.validation.results.verdict import Finding, Verdict, worst
from bayescheck.validation.tolerances import FLOOR, REACH, SAFETY, SMALLEST
from bayescheck.validation.variational import slips
from bayescheck.validation.variational.algorithm import Call
from bayescheck.validation.variational.blocks import ProbeSet, Rng
from bayescheck.validation.variational.expectation import Average, Expectation, Terms
from bayescheck.validation.variational.factors import Columns, QFactor
from bayescheck.validation.variational.judging import Diagnosis, Judgement, judge, unknown
from bayescheck.validation.variational.rules import leaning

_LEAST_ROWS, _BLOCKS_AT_ONCE = 24, 64
_UNIT = "log units"


def check_update(call: Call, joint: Terms, tolerance: float, rng: Rng) -> Judgement:
    subject, answer, others = call.update.subject, call.answer, call.others
    typical, terms = joint.typical([answer, *others]), joint.involving(answer.names)
    expectation = Expectation(joint, terms, others, typical, rng, _LEAST_ROWS)
    outcome = _Comparison(subject, expectation, answer, tolerance, rng).outcome()
    return replace(outcome, method=expectation.method)


@dataclass(frozen=True)
class _Comparison:
    subject: str
    expectation: Expectation
    answer: QFactor
    tolerance: float
    rng: Rng

    @cached_property
    def probes(self) -> list[ProbeSet]:
        return [block.probes(self.rng) for block in self.answer.blocks]

    @cached_property
    def centre(self) -> Floats:
        x = self.expectation.typical[0].copy()
        x[self.answer.columns] = np.concatenate([probes.x[0] for probes in self.probes])
        return x

    @cached_property
    def choices(self) -> list[Columns]:
        """For each block, the probe that it is at in each row; in the first, its centre."""
        usable = [np.flatnonzero(_has_mass(probes)) for probes in self.probes]
        count = max(map(len, usable))
        if len(usable) == 1:
            return usable
        ranks = leaning([*map(len, usable)], _LEAST_ROWS // 4, self.rng)
        found = []
        for probes, rows, rank in zip(self.probes, usable, ranks.T, strict=True):
            mixed = self.rng.permutation(np.resize(rows, max(count, _LEAST_ROWS // 2)))
            found.append(np.hstack([0, mixed, rows[np.argsort(probes.x[rows, 0])][rank]]))
        return found

    def rows(self, choices: dict[int, Columns]) -> tuple[Floats, Floats]:
        """Flat points with some blocks moved, and how the claimed log density changes."""
        x = np.tile(self.centre, (len(next(iter(choices.values()))), 1))
        rise = np.zeros(len(x))
        for b, rows in choices.items():
            x[:, self.answer.pieces[b].columns] = self.probes[b].x[rows]
            rise += self.probes[b].logq[rows] - self.probes[b].logq[0]
        return x, rise

    def outcome(self) -> Judgement:
        if not all(np.isfinite(probes.logq[0]) for probes in self.probes):
            return Judgement(unknown(self.subject, "its answer is too extreme for floating point"))
        x, rise = self.rows(dict(enumerate(self.choices)))
        together = self.expectation(x, relative=True)
        if together.total[0] == -np.inf:
            message = f"{self.subject} puts its mass on values that the model rules out"
            return Judgement(Finding(self.subject, Verdict.DISAGREES, message, np.inf, unit=_UNIT))
        error, rounding = abs(together.total - rise), REACH * FLOOR + _rounding(together, rise)
        finding = judge(self.subject, error, together.error, rounding, self.tolerance, _UNIT)
        if finding.verdict is not Verdict.DISAGREES and np.isfinite(error + together.error).all():
            # A value with no mass was in none of those rows, as it would swamp all the others.
            empty = [b for b, probes in enumerate(self.probes) if not _has_mass(probes).all()]
            return _worst([Judgement(finding), *map(self.judged, empty, self.alone(empty))])
        every = range(len(self.probes))
        alone = [*self.alone(every)]
        if self.interact(together, alone):
            why = (
                f"{self.subject} makes the elements of {self.answer} independent, but in "
                f"exp E[log p] they are not: return their joint law or, if each has a factor of "
                f"its own, give the update of '{self.answer.names[0]}[i]'"
            )
            return Judgement(unknown(self.subject, why, veto=True))
        return _worst([*map(self.judged, every, alone)])

    def each_probe(self, b: int) -> tuple[Floats, Floats]:
        return self.rows({b: np.arange(len(self.probes[b].x))})

    def alone(self, blocks: Sequence[int]) -> Iterator[Average]:
        """How E log p changes as each block in turn goes through its probes."""
        for batch in batched(blocks, _BLOCKS_AT_ONCE):
            rows = [self.each_probe(b)[0] for b in batch]
            found = self.expectation(np.vstack(rows), relative=True)
            table = np.array([found.total, found.error, found.rounding])
            for total, *errors in np.split(table, np.cumsum([*map(len, rows)])[:-1], axis=1):
                yield Average({"": total}, *errors)

    def interact(self, together: Average, alone: Sequence[Average]) -> bool:
        """Whether moving all the blocks does more than moving each."""
        pairs = [*zip(alone, self.choices, strict=True)]
        change = together.total - sum(one.total[rows] for one, rows in pairs)
        slack = sum((one.error + one.rounding)[rows] for one, rows in pairs)
        slack += together.error + together.rounding + REACH * FLOOR + self.tolerance
        return bool(np.any(np.isfinite(change) & (abs(change) > slack)))

    def judged(self, b: int, estimate: Average) -> Judgement:
        piece, probes = self.answer.pieces[b], self.probes[b]
        rise = probes.logq - probes.logq[0]
        excess = rise - estimate.total

        def fault(row: int) -> str:
            place = points.describe(points.take(points.unflatten(probes.x, piece.shapes), row))
            if np.isinf(excess[row]):
                one, other = ("it", "the model") if excess[row] > 0 else ("the model", "it")
                difference = f"{one} allows {place}, which {other} rules out"
                return f"{self.subject} has the wrong support: {difference}"
            return (
                f"{self.subject} is not exp E[log p]: at {place} its log density is "
                f"{abs(excess[row]):.3g} too {'high' if excess[row] > 0 else 'low'}"
            )

        def explain() -> Diagnosis:
            x = self.each_probe(b)[0]
            used = np.isfinite(excess) & (rise + probes.log_volume > np.log(FLOOR))
            contrasts = np.eye(used.sum()) - np.eye(used.sum())[0]
            causes = slips.in_update(self.expectation, x[used], contrasts, rise[used])
            return slips.with_parameters(self.subject, self.expectation, piece, x, causes)

        mass = np.exp(np.fmax(rise, estimate.total) + probes.log_volume).clip(max=1)
        gap = np.where(mass < 0.99, np.minimum(abs(excess), 1 + 2 * estimate.error), abs(excess))
        error, blur, rounding = (
            np.where(mass > FLOOR / 10, mass * x, 0)
            for x in (gap, estimate.error, _rounding(estimate, rise))
        )
        rounding += REACH * FLOOR
        finding = judge(self.subject, error, blur, rounding, self.tolerance, _UNIT, fault)
        return Judgement(finding, explain=explain)


def _has_mass(probes: ProbeSet) -> NDArray[np.bool_]:
    return probes.logq - probes.logq[0] > np.log(SMALLEST)


def _rounding(estimate: Average, rise: Floats) -> Floats:
    return estimate.rounding + SAFETY * np.spacing(abs(np.where(np.isfinite(rise), rise, 0)))


def _worst(outcomes: Sequence[Judgement]) -> Judgement:
    verdict = worst(outcome.verdict for outcome in outcomes)
    alike = (outcome for outcome in outcomes if outcome.verdict is verdict)
    return max(alike, key=lambda outcome: outcome.finding.measured)
