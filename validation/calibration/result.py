"""The verdict of a calibration, and its report.

A fit with even one divergence, or with no ranks, is suspect. A run agrees only if the bands would
hold wherever the suspects' ranks had fallen. Divergent fits' ranks do count towards *disagrees*,
since the sampler is what is being tested.
"""

from collections import Counter
from dataclasses import asdict, replace
from math import nan
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayescheck.inputs.errors import InputError
from bayescheck.validation import points
from bayescheck.validation.calibration.ranks import slack
from bayescheck.validation.calibration.record import RunRecord
from bayescheck.validation.calibration.uniformity import (
    Bands,
    DetectableErrors,
    Distortion,
    RankFinding,
    counts,
    judge,
)
from bayescheck.validation.results.display import Block, Heading, Result, Table, plain
from bayescheck.validation.results.verdict import Verdict
from bayescheck.validation.tolerances import COARSEST_BIAS, LEAST_RANKED_ESS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INTERRUPTED = "it was interrupted"
_CONSTANT = "constant up to rounding, so it tests nothing: leave it out of quantities"
_MOST_FAILURES_SHOWN, _PLOTTED = 5, 4


class Calibration(Result):
    """The result of `calibrate`.

    `ranks` has each quantity's ranks, from 0 to 1, by simulation, with NaN where a fit gave none.
    `findings` has a `Finding` for each quantity. `stopped` says why a run ended early, if it did.

    >>> model = models.bernoulli([1, 0, 1], prior=pm.Beta.dist(7, 2))
    >>> result = bc.calibrate(model, inference=analytic.BetaBernoulli(7, 2), simulations=100)
    >>> result.ranks["p"].shape
    (100,)
    """

    verdict: Verdict

    def __init__(self, record: RunRecord, stopped: str = "") -> None:
        self._record, self.stopped, self.simulations = record, stopped, record.simulations
        planned = record.table[: self.simulations]
        fits = planned[planned["done"]]
        ranks = np.where(planned["done"][:, None], planned["ranks"], np.nan)
        ranked = ~np.isnan(ranks[:, 0])
        self.ranks = dict(zip(record.labels, ranks.T, strict=True))

        self.finished, self.ranked = len(fits), int(ranked.sum())
        self.failures = {i: why for i, why in sorted(record.failures.items()) if i < len(planned)}
        self.unmixed = self.finished - self.ranked - len(self.failures)
        self.divergent = int(np.count_nonzero(fits["divergences"]))
        self.divergences = int(fits["divergences"].sum())
        self.kept = int(np.median(planned["kept"][ranked])) if self.ranked else 0

        # Among slow chains, those that pass for mixed are the ones that happened to move least.
        # Leaving the others out would make a right sampler look too narrow, so they are unknowns.
        chains = planned[ranked & (planned["kept"] < planned["draws"])]
        allowed = float(slack(chains["ess"]).sum()) / max(self.ranked, 1)
        self._bands = Bands(self.ranked, len(record.labels), self.unmixed, allowed)
        self._constant = {record.labels[column] for column in record.constant}
        self._sound = ranks[ranked & (planned["divergences"] == 0)]
        self.resolution = DetectableErrors(nan, nan, nan)
        self.findings: dict[str, RankFinding] = {}
        if self.ranked:
            distortion = Distortion(planned["kept"][ranked])
            self.resolution = distortion.resolution(self._bands)
            columns = {label: column[ranked] for label, column in self.ranks.items()}
            within = Verdict.INCONCLUSIVE if self._doubt() else Verdict.AGREES
            findings = judge(columns, self._bands, distortion, within)
            self.findings = {label: self._qualified(f) for label, f in findings.items()}
        self.verdict, self.message = self._conclusion()

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """The result of a saved run. It needs neither the model nor any code in the file."""
        return cls(RunRecord.read(Path(path)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write what `load` reads, and what `calibrate(..., save=path)` carries on from."""
        self._record.write(Path(path))

    def plot(self, names: list[str] | str | None = None) -> "Figure":
        """ECDFs of the ranks within their bands: for `names`, or the four worst quantities."""
        from bayescheck.validation.calibration.figure import plot_ranks

        if not self.ranked:
            raise InputError("no fit gave ranks, so there is nothing to plot")
        labels = [finding.part for finding in self._worst_first()[:_PLOTTED]]
        if names is not None:
            names = [names] if isinstance(names, str) else names
            labels = [label for name in names for label in self._labels_of(name)]
        ranks = {label: self.ranks[label][~np.isnan(self.ranks[label])] for label in labels}
        return plot_ranks(ranks, self.findings, self._bands)

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [Heading(self.message, self.verdict)]
        if self.findings:
            columns = ["quantity", "verdict", "truth below median", "in 90% interval", "ranks"]
            blocks.append(Table(columns, [*map(self._row, self._record.shapes)]))
        return [*blocks, *filter(None, [self._fits(), self._detectable(), *self._failures()])]

    def to_dict(self) -> dict[str, Any]:
        outcome = "verdict", "message", "stopped", "simulations", "finished", "ranked"
        fits = "unmixed", "divergent", "divergences", "kept", "failures"
        findings = {label: asdict(finding) for label, finding in self.findings.items()}
        details = {"resolution": asdict(self.resolution), "settings": self._record.settings}
        named = {name: getattr(self, name) for name in outcome + fits}
        return plain(named | details | {"findings": findings})

    def _qualified(self, finding: RankFinding) -> RankFinding:
        if self._record.fixed_seed:
            return replace(finding, verdict=Verdict.INCONCLUSIVE)
        if finding.part in self._constant:
            return replace(finding, verdict=Verdict.INCONCLUSIVE, message=_CONSTANT, measured=0.0)
        return finding

    def _conclusion(self) -> tuple[Verdict, str]:
        wrong = [f for f in self._worst_first() if f.verdict == Verdict.DISAGREES]
        if wrong and not self.stopped:
            others = f" (and {len(wrong) - 1} more outside the bands)" if len(wrong) > 1 else ""
            return Verdict.DISAGREES, f"{wrong[0].part}: {wrong[0].message}{others}"
        if doubt := self._doubt():
            return Verdict.INCONCLUSIVE, doubt
        varying = len(self.ranks) - len(self._constant)
        return Verdict.AGREES, f"the ranks of all {varying} quantities look uniform"

    def _doubt(self) -> str:
        """Why ranks that stay within the bands would not be enough."""
        if self.stopped or self.finished < self.simulations:
            ended = f"the run ended after {self.finished:,} of {self.simulations:,} simulations"
            return f"{ended}: {self.stopped}" if self.stopped else ended
        if self._record.fixed_seed:
            return self._record.fixed_seed
        if self.failures:
            return f"{len(self.failures):,} of {self.finished:,} simulations failed"
        suspect = self.finished - len(self._sound)
        bands = replace(self._bands, ranks=len(self._sound), unknown=suspect)
        if suspect and not bands.surely_hold(counts(self._sound)):
            counted = {"diverged": self.divergent, "mixed too slowly": self.unmixed}
            faults = [fault for fault, count in counted.items() if count]
            remedy = "raise target_accept" if self.divergent else "take more draws"
            return (
                f"{suspect:,} of {self.finished:,} fits {' or '.join(faults)}, which is enough "
                f"to bias the ranks: reparameterise the model, or {remedy}"
            )
        if not self.resolution.bias <= COARSEST_BIAS:
            return f"{self.ranked} simulations are too few to see even a gross error"
        return ""

    def _worst_first(self) -> list[RankFinding]:
        """A parameter that is wrong says more than the log likelihood that it drags along."""
        parameters = {name for name, _ in self._record.settings["variables"]}
        return sorted(
            self.findings.values(),
            key=lambda f: (
                f.verdict != Verdict.DISAGREES or f.part.partition("[")[0] not in parameters,
                -f.measured,
            ),
        )

    def _labels_of(self, name: str) -> list[str]:
        shapes = self._record.shapes
        if name not in shapes and name not in self.ranks:
            raise InputError(f"no quantity is named {name!r}; there are {', '.join(shapes)}")
        return points.labels({name: shapes.get(name, ())})

    def _row(self, name: str) -> list[object]:
        """An array is shown by its worst element."""
        findings = [self.findings[label] for label in self._labels_of(name)]
        worst = max(findings, key=lambda finding: finding.measured)
        label = f"{worst.part}, worst of {len(findings)}" if len(findings) > 1 else worst.part
        shares = f"{worst.below_median:.1%}", f"{worst.coverage_90:.1%}"
        return [label, worst.verdict, *shares, worst.message]

    def _fits(self) -> str:
        in_all = f" ({self.divergences:,} divergences in all)" if self.divergent else ""
        typical = f" A typical rank is among {self.kept} draws." if self.ranked else ""
        return (
            f"Of {self.finished:,} fits, {len(self.failures):,} failed, {self.divergent:,} "
            f"diverged{in_all} and {self.unmixed:,} mixed too slowly to rank "
            f"(effective size under {LEAST_RANKED_ESS}).{typical}"
        )

    def _detectable(self) -> str:
        bias, narrow, wide = self.resolution.bias, self.resolution.narrow, self.resolution.wide
        seen = [f"a bias of {bias:.2g} posterior sd"] if bias > 0 else []
        seen += [f"an sd {factor:.3g}× the right one" for factor in (narrow, wide) if factor > 0]
        return f"Smallest errors it would catch 9 times in 10: {'; '.join(seen)}." if seen else ""

    def _failures(self) -> list[str]:
        first = {why: index for index, why in reversed(self.failures.items())}
        commonest = Counter(self.failures.values()).most_common(_MOST_FAILURES_SHOWN)
        return [f"{n:,} failed, first simulation {first[why]}: {why}" for why, n in commonest]
